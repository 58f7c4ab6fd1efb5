import json
import os
import pickle
import time
from collections import Counter

import pyarrow as pa
import pytest
from deltalake import DeltaTable, QueryBuilder
from support import commit_faults, faults, model, servers
from support.command import run
from support.corpus import Case, case_names
from support.delta_builder import DeltaBuilder, remove
from support.iceberg_builder import IcebergBuilder, field
from support.proxy import Reply
from support.signing import signed_again
from support.warehouses import KINDS, bag, pyiceberg_catalog, rows, value

import lakewake

pytestmark = pytest.mark.filterwarnings("ignore::lakewake.LakewakeWarning")
on_both_servers = pytest.mark.parametrize("s3_port", ["minio", "moto"], indirect=True)


def is_delta_commit(request):
    return request.method == "PUT" and request.path.endswith(".json") and "_delta_log" in request.path


def keys(s3_client, s3):
    return [item["Key"] for item in s3_client.list_objects_v2(Bucket="lake", Prefix=s3.prefix).get("Contents", [])]


def bytes_asked(s3):
    spans = [request.headers["range"][6:].split("-") for request in s3.requests if "range" in request.headers]
    return sum(int(last) - int(first) + 1 for first, last in spans if first)


@pytest.mark.parametrize("name", case_names())
def test_the_corpus_reads_as_it_does_locally(s3, s3_client, name):
    case = Case(name)
    uri = servers.upload(s3_client, case.path, "lake", f"{s3.prefix}/{case.path.name}")
    table = lakewake.open_table(f"{uri}/{case.about.get('metadata', '')}")
    first, last = case.readable[0], case.readable[-1]
    assert Counter(model.rows_of(table.scan(last["id"], schema="current"))) == Counter(case.rows(last))
    changes = table.changes(first["id"], last["id"], identity="value")
    assert model.changes_of(changes) == model.difference(case.rows(first), case.rows(last))


@pytest.mark.parametrize("kind", KINDS)
def test_a_warehouse_writes_tables_that_others_read(s3, s3_client, warehouse, kind):
    con = lakewake.connect(warehouse, location=s3.root + "/")
    con.execute(f"CREATE TABLE t {KINDS[kind]} PARTITIONED BY (part) AS SELECT 1 AS id, 'a b/%ü' AS part")
    con.execute("ALTER TABLE t ADD PRIMARY KEY (id); CREATE STREAM s ON TABLE t")
    con.execute(
        "INSERT INTO t VALUES (2, 'x'), (3, 'x'); DELETE FROM t WHERE id = 2; UPDATE t SET part = 'y' WHERE id = 1"
    )
    assert rows(con, "SELECT id, part, METADATA$ISUPDATE FROM s ORDER BY ALL") == [
        (1, "a b/%ü", True),
        (1, "y", True),
        (3, "x", False),
    ]
    assert rows(con, "DROP STREAM s; OPTIMIZE t; VACUUM t RETAIN 1 VERSIONS")[0][1] > 0
    if kind.startswith("delta"):
        # delta-rs holds the interpreter lock while it reads, so it must go round our proxy.
        direct = {"allow_http": "true", "aws_endpoint_url": s3_client.meta.endpoint_url}
        table = DeltaTable(value(con, "SELECT location FROM t$metadata"), storage_options=direct)
        theirs = pa.table(QueryBuilder().register("t", table).execute("SELECT * FROM t").read_all())
    else:
        theirs = pyiceberg_catalog(warehouse, s3.for_pyiceberg).load_table("main.public.t").scan().to_arrow()
    assert (
        sorted(model.rows_of(theirs)) == [(1, "y"), (3, "x")] == rows(lakewake.connect(warehouse), "FROM t ORDER BY id")
    )
    con.execute("DROP TABLE t PURGE")
    assert keys(s3_client, s3) == []


@on_both_servers
def test_every_front_end_takes_a_uri(s3, con):
    con.execute(f"CREATE TABLE t USING delta LOCATION '{s3.root}/t' AS SELECT 1 AS id; INSERT INTO t VALUES (2)")
    uri = s3.root.replace("s3:", "S3A:") + "/t/"
    assert run("changes", uri, "--format=csv").stdout == "id,_change_type\n2,insert\n"
    assert rows(con, "FROM changes(?)", uri) == [(2, "insert")]
    [task] = pickle.loads(pickle.dumps(lakewake.open_table(uri).plan()))
    assert task.read().read_all().to_pylist() == [{"id": 2}]


@on_both_servers
def test_a_large_file_is_uploaded_in_parts_and_read_in_few_requests(s3, con):
    source = "SELECT range AS id, hash(range)::UBIGINT::TEXT AS a, md5(range::TEXT) AS b FROM range(600000)"
    con.execute(f"CREATE TABLE t USING delta LOCATION '{s3.root}' AS {source}")
    assert any("partNumber=2" in request.path for request in s3.requests)
    total = "SELECT sum(hash(id, a, b)) FROM "
    s3.requests.clear()
    assert value(con, total + "t") == value(con, f"{total}({source})")
    assert len(s3.requests) < 30
    whole = bytes_asked(s3)
    for narrow in ("SELECT sum(id) FROM t", "FROM t WHERE id = 300000"):
        s3.requests.clear()
        rows(con, narrow)
        assert bytes_asked(s3) < whole / 4
    limited = lakewake.open_table(s3.root).changes("beginning", memory_limit="16MB").read_all()
    assert limited.num_rows == 600_000


@pytest.mark.parametrize("kind", ["iceberg", "delta"])
def test_planning_one_commit_of_a_thousand_takes_few_requests(s3, s3_client, tmp_path, kind):
    one = pa.table({"id": [1]})
    if kind == "delta":
        builder = DeltaBuilder(tmp_path / "t", one.schema)
        file = builder.add(one, modificationTime=0)
        for version in range(1, 1000):
            builder.commit(file if version % 2 else remove(file))
        DeltaTable(builder.path, version=995).create_checkpoint()
    else:
        builder = IcebergBuilder(tmp_path / "t", [field(1, "id", "long")])
        file = builder.data(one)
        for version in range(1, 1000):
            builder.commit(file) if version % 2 else builder.commit(removed=[file])
        for old in (builder.path / "metadata").glob("*.avro"):
            if "998" not in old.name and "999" not in old.name:
                old.unlink()
        builder.open()
        [newest] = (builder.path / "metadata").glob("*.json")
        newest.rename(newest.with_name("v1000.metadata.json"))
        newest.with_name("version-hint.text").write_text("1000")
    uri = servers.upload(s3_client, builder.path, "lake", s3.prefix)
    assert [task.kind for task in lakewake.open_table(uri).plan()] == ["AddedRows"]
    paths = [request.path for request in s3.requests]
    # These show that the hint is right: the next commit is not compressed either, and no catalog has taken over.
    proofs = [path for path in paths if path.endswith(("v1001.gz.metadata.json", "metadata%2F0"))]
    assert len(proofs) == (2 if kind == "iceberg" else 0)
    assert len(paths) - len(proofs) <= 10, paths


def test_an_iceberg_folder_with_a_lagging_hint_takes_commits(s3, s3_client, con, tmp_path):
    con.execute(f"CREATE TABLE made (id INT) LOCATION '{s3.root}'")
    first = s3_client.get_object(Bucket="lake", Key=keys(s3_client, s3)[0])["Body"].read()
    s3_client.put_object(Bucket="lake", Key=f"{s3.prefix}/metadata/v1.metadata.json", Body=first)
    hint = {"Bucket": "lake", "Key": f"{s3.prefix}/metadata/version-hint.text", "Body": b"1"}
    s3_client.put_object(**hint)
    con.execute(f"CREATE TABLE t LOCATION '{s3.root}'; INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)")
    s3_client.put_object(**hint)
    assert rows(con, "FROM t ORDER BY id") == [(1,), (2,)]


@pytest.fixture
def sink(s3, con):
    con.execute(f"CREATE TABLE sink (id INT) USING delta LOCATION '{s3.root}'")
    return "sink"


def test_a_flaky_store_changes_no_result(s3, con, sink):
    faults.check_flaky_delivery(con, sink, s3, Reply(503, faults.SLOW_DOWN))


@on_both_servers
def test_a_commit_whose_reply_is_lost_lands_once(s3, con, sink):
    faults.check_lost_reply(con, sink, s3, is_delta_commit)


@pytest.mark.parametrize("arrives", faults.ARRIVALS)
def test_a_commit_that_arrives_late_delivers_nothing_twice(s3, con, sink, arrives, monkeypatch):
    faults.check_late_commit(con, sink, s3, is_delta_commit, arrives, monkeypatch)


@pytest.mark.parametrize("fault", commit_faults.FAULTS)
def test_whichever_request_of_a_commit_fails_the_outcome_is_true(s3, con, rival, fault, monkeypatch):
    def prepare(number):
        con.execute(f"CREATE TABLE t{number} (id INT) USING delta LOCATION '{s3.root}/{number}'")
        return f"INSERT INTO t{number} VALUES (1), (2)"

    def landed(number):
        return commit_faults.has_new_rows(rows(rival, f"FROM t{number}"))

    commit_faults.check_each_request(con, [s3], commit_faults.FAULTS[fault], prepare, landed, monkeypatch)


@on_both_servers
def test_a_rival_commit_is_not_overwritten(s3, con, rival, sink):
    def let_the_rival_in(request):
        if is_delta_commit(request):
            s3.hook = None
            rival.execute("INSERT INTO sink VALUES (2)")
        return s3.forward(request)

    s3.hook = let_the_rival_in
    assert bag(con, "INSERT INTO sink VALUES (1); FROM sink") == bag(con, "VALUES (1), (2)")


def test_a_store_that_ignores_conditions_is_refused(s3, s3_client, con):
    s3.hook = lambda request: (request.headers.pop("if-none-match", None), s3.forward(signed_again(request)))[1]
    with pytest.raises(lakewake.UnsupportedError, match="ignores conditional puts"):
        con.execute(f"CREATE TABLE t USING delta LOCATION '{s3.root}' AS SELECT 1")
    assert keys(s3_client, s3) == []


def test_an_outage_is_not_taken_for_damage_or_staleness(s3, con, sink, monkeypatch):
    monkeypatch.setenv("LAKEWAKE_RETRIES", "0")
    con.execute(
        "CREATE STREAM s ON TABLE sink KEY (id); INSERT INTO sink SELECT hash(range) % 2000000000 FROM range(200000)"
    )
    for failing in (lambda r: r.path.endswith(".json"), lambda r: "bytes=-" not in r.headers.get("range", "bytes=-")):
        s3.hook = lambda request, failing=failing: Reply(503) if failing(request) else s3.forward(request)
        with pytest.raises(lakewake.ServiceError, match="Cannot reach"):
            rows(con, "SELECT sum(id) FROM s")
    s3.hook = None
    assert value(con, "SELECT count(*) FROM s") == 200_000


@pytest.mark.parametrize(
    ("uri", "message"),
    [
        ("s3://nowhere/t", "no bucket 'nowhere'"),
        ("s3://lake/nothing", "no table at 's3://lake/nothing'"),
        ("s3://key:hunter22@lake/t", "must not hold credentials"),
        ("s3://lake/t?X-Amz-Signature=hunter22", "must not hold credentials"),
        ("s3:///t", "names no bucket"),
        ("hdfs://node/t", "not hdfs:"),
    ],
)
def test_wrong_locations(s3, uri, message):
    result = run("history", uri)
    assert (message in result.stderr, "hunter22" in result.stderr, result.returncode > 0) == (True, False, True)


def test_a_store_that_is_down_fails_within_seconds():
    start = time.monotonic()
    with pytest.raises(lakewake.ServiceError, match="Cannot reach 's3://lake/t"):
        lakewake.open_table("s3://lake/t")
    assert time.monotonic() - start < 60


@pytest.mark.parametrize(
    "setting", ["endpoint_url = http://127.0.0.1:{port}", "endpoint_url = no address\nservices = local"]
)
def test_signatures_and_profiles_are_checked_by_the_server(tmp_path, setting):
    with servers.moto(INITIAL_NO_AUTH_ACTION_COUNT="4") as port:
        iam = servers.aws_client("iam", port)
        iam.create_user(UserName="ada")
        key = iam.create_access_key(UserName="ada")["AccessKey"]
        policy = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}
        iam.put_user_policy(UserName="ada", PolicyName="all", PolicyDocument=json.dumps(policy))
        servers.aws_client("s3", port).create_bucket(Bucket="lake")
        environment = {
            name: text for name, text in os.environ.items() if "ACCESS_KEY" not in name and "ENDPOINT" not in name
        }
        environment |= {"AWS_PROFILE": "ada", "AWS_CONFIG_FILE": str(tmp_path / "config")}

        def sql(secret, statement):
            (tmp_path / "config").write_text(
                f"[services local]\ns3 =\n  endpoint_url = http://127.0.0.1:{port}\n"
                f"[profile ada]\n{setting.format(port=port)}\n"
                f"aws_access_key_id = {key['AccessKeyId']}\naws_secret_access_key = {secret}\n"
            )
            return run("sql", tmp_path / "w", "--location=s3://lake", "--format=csv", "-c", statement, env=environment)

        assert sql(key["SecretAccessKey"], "CREATE TABLE t AS SELECT 7 AS id; FROM t").stdout.endswith("id\n7\n")
        refused = sql("wrong-secret", "FROM t").stderr
        assert ("refused access" in refused, "wrong-secret" in refused) == (True, False), refused


def test_a_local_copy_never_leads_to_its_original(s3, tmp_path):
    builder = DeltaBuilder(tmp_path / "t", pa.schema([("id", pa.int64())]))
    builder.commit({"add": builder.add(pa.table({"id": [1]}))["add"] | {"path": f"{s3.root}/0.parquet"}})
    with pytest.raises(lakewake.UnsupportedError, match="local files only"):
        builder.open().scan().read_all()
    assert s3.requests == []


def test_diff_takes_one_uri_for_one_file_only_at_one_endpoint(s3, s3_client, tmp_path, monkeypatch):
    def publish(name, client, ids, by_value, by_position):
        builder = IcebergBuilder(tmp_path / name, [field(1, "id", "long")])
        file = builder.data(pa.table({"id": ids}), {"compression": "none"})
        builder.commit(file)
        builder.commit(
            builder.equality_delete(pa.table({"id": [by_value]})), builder.position_delete(file, [by_position])
        )
        builder.open()
        return lakewake.open_table(servers.upload(client, builder.path, "lake", s3.prefix)), file["file_size_in_bytes"]

    here, size = publish("here", s3_client, [1, 2, 3, 4], 1, 1)
    assert here.diff(lakewake.open_table(s3.root)).read_all().num_rows == 0
    assert not any("/data/" in request.path for request in s3.requests)
    with servers.moto() as port:
        client = servers.aws_client("s3", port)
        client.create_bucket(Bucket="lake")
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        there, same_size = publish("there", client, [1, 2, 3, 5], 2, 2)
        assert size == same_size
        assert model.changes_of(here.diff(there)) == model.difference([(3,), (4,)], [(1,), (5,)])
