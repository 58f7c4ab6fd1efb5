"""Unity Catalog's real server, with a writer that decides when commits are published. A proxy makes the races."""

import json
import shutil
import time
from pathlib import Path
from urllib.parse import parse_qs

import pyarrow as pa
import pytest
from support import manual, parts, servers, unity
from support.command import output
from support.delta_builder import DeltaBuilder, protocol, remove
from support.proxy import Proxy, Reply
from support.warehouses import rows, value

import lakewake

COLUMNS = pa.schema({"id": pa.int64()})
TOKEN = "unity-token-83ac"


def ids(*numbers):
    return pa.table({"id": numbers}, COLUMNS)


def append(table, *numbers):
    added = table.add(ids(*numbers))
    table.commit(added)
    return added


def read(con, source="t"):
    return [number for (number,) in rows(con, f"SELECT id FROM {source} ORDER BY id")]


def as_json(body, status=200):
    return Reply(status, json.dumps(body).encode())


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


class Front(Proxy):
    """Stands before the server. `rules` maps a part of a URL to what answers such requests."""

    def __init__(self, server):
        super().__init__(server.port)
        self.server, self.schema, self.rules = server, server.create_schema(), {}
        self.t = f"uc.{self.schema}.t"
        self.hook = lambda request: next((v for k, v in self.rules.items() if k in request.path), self.forward)(request)
        # information_schema opens every listed table, and those of other tests lie in stores that this test lacks.
        self.edit("schemas?", lambda reply: reply.update(schemas=[{"name": self.schema}], next_page_token=None))

    def attach(self, con, options=f", TOKEN '{TOKEN}'"):
        con.execute(f"ATTACH '{self.url}' AS uc (TYPE unity, WAREHOUSE '{unity.CATALOG}' {options})")

    def use(self, con, *options):
        self.attach(con, *options)
        con.execute(f"USE SCHEMA uc.{self.schema}")

    def edit(self, part, change):
        """Lets `change` alter the server's replies."""

        def answer(request):
            reply = self.forward(request)
            if reply.status != 200:
                return reply
            change(body := json.loads(reply.body))
            return as_json(body)

        self.rules[part] = answer

    def hide_delta_api(self):
        self.rules["delta/v1"] = lambda request: Reply(404)

    def asked(self, part):
        return [request for request in self.requests if part in request.path]


@pytest.fixture
def uc(tmp_path, monkeypatch):
    with Front(unity.shared_server()) as front:
        settings = {"type": "unity", "uri": front.url, "warehouse": unity.CATALOG, "token": TOKEN}
        (tmp_path / ".pyiceberg.yaml").write_text(json.dumps({"catalog": {"conf": settings}}))
        monkeypatch.setenv("PYICEBERG_HOME", str(tmp_path))
        yield front


@pytest.fixture(params=["delta-api", "preview"])
def any_api(request, uc):
    if request.param == "preview":
        uc.hide_delta_api()
    return request.param


@pytest.fixture
def managed(uc):
    """Version 1 is published, and versions 2 and 3 are not."""
    table = uc.server.create_managed(uc.schema, "t", COLUMNS)
    table.first = append(table, 1, 2)
    table.publish()
    append(table, 3)
    append(table, 4)
    return table


@pytest.fixture
def external(uc, tmp_path):
    table = DeltaBuilder(tmp_path / "external", COLUMNS)
    append(table, 1, 2)
    uc.server.create_external(uc.schema, "t", table.path.as_uri())
    return table


@pytest.fixture
def in_s3(uc, s3, s3_client, tmp_path):
    table = DeltaBuilder(tmp_path / "copied", COLUMNS)
    append(table, 1, 2)
    table.upload = lambda: servers.upload(s3_client, table.path, "lake", s3.prefix)
    uc.server.create_external(uc.schema, "t", table.upload())
    return table


def test_only_ratified_commits_are_read(uc, any_api, managed, con):
    managed.stage(managed.add(ids(90)))
    # The catalog's commit wins over a published one, and nothing after its newest version counts.
    for version in (2, 4):
        managed.commit_file(version).write_text(json.dumps(managed.add(ids(91))))
    (managed.path / f"_delta_log/{5:020}.checkpoint.parquet").write_text("unreadable")
    (managed.path / f"_delta_log/{4:020}.crc").write_text("{}")
    uc.use(con)
    assert read(con) == [1, 2, 3, 4]
    assert read(con, "t AT (VERSION => 2)") == [1, 2, 3]
    assert read(con, f"t AT (TIMESTAMP => epoch_ms({managed.times[2]}))") == [1, 2, 3]
    with pytest.raises(lakewake.HistoryError, match="no version 4"):
        read(con, "t AT (VERSION => 4)")
    assert bool(uc.asked("preview/commits")) == (any_api == "preview")
    assert {request.headers["authorization"] for request in uc.requests} == {f"Bearer {TOKEN}"}


def test_a_new_table_is_empty_in_the_preview_api(uc, con):
    uc.hide_delta_api()
    uc.server.create_managed(uc.schema, "t", COLUMNS)
    uc.use(con)
    assert read(con) == []


def test_streams_dynamic_tables_and_history(uc, managed, con):
    uc.attach(con)
    con.execute(
        f"""ALTER TABLE {uc.t} ADD PRIMARY KEY (id); CREATE STREAM s ON TABLE {uc.t};
        CREATE TABLE seen (id BIGINT, action TEXT);
        CREATE DYNAMIC TABLE total TARGET_LAG = '1 minute' AS SELECT sum(id) AS id FROM {uc.t}"""
    )
    consume = "INSERT INTO seen SELECT id, metadata$action FROM s; ALTER DYNAMIC TABLE total REFRESH"
    managed.commit(remove(managed.first), managed.with_vector(managed.first, [0]))
    con.execute(consume)
    assert read(con, "total") == [9]
    managed.publish()
    con.execute(consume)
    append(managed, 5)
    con.execute(consume)
    assert rows(con, "FROM seen ORDER BY id") == [(1, "DELETE"), (5, "INSERT")]
    assert read(con, "total") == [14]
    assert read(con, f"row_history('{uc.t}')") == [1, 1, 2, 3, 4, 5]
    assert read(con, f"blame('{uc.t}')") == [2, 3, 4, 5]
    assert "USING delta" in value(con, f"SHOW CREATE TABLE {uc.t}")
    assert rows(con, f"DESCRIBE {uc.t}")[0][:2] == ("id", "BIGINT")
    listed = "SELECT table_format, row_count FROM uc.information_schema.tables WHERE table_schema = ?"
    con.execute(f"USE SCHEMA uc.{uc.schema}")
    assert rows(con, listed, uc.schema) == [("delta", 4)]


def test_a_stream_has_data_as_soon_as_a_commit_is_ratified(uc, managed, con):
    uc.attach(con)
    con.execute(f"CREATE STREAM s ON TABLE {uc.t} KEY (id)")
    managed.publish()
    managed.stage(managed.add(ids(90)))
    assert not value(con, "SELECT SYSTEM$STREAM_HAS_DATA('s')")
    append(managed, 5)
    assert value(con, "SELECT SYSTEM$STREAM_HAS_DATA('s')")


def test_a_table_that_is_dropped_and_made_again(uc, managed, con):
    uc.attach(con)
    con.execute(
        f"""CREATE STREAM s ON TABLE {uc.t} KEY (id);
        CREATE DYNAMIC TABLE total TARGET_LAG = '1 minute' AS SELECT sum(id) AS id FROM {uc.t}"""
    )
    uc.server.drop(uc.schema, "t")
    successor = uc.server.create_managed(uc.schema, "t", COLUMNS)
    for number in (10, 20, 30):
        append(successor, number)
    assert successor.version == managed.version
    assert read(con, uc.t) == [10, 20, 30]
    con.execute("ALTER DYNAMIC TABLE total REFRESH")
    assert read(con, "total") == [60]
    with pytest.raises(lakewake.Error, match="replaced"):
        read(con, "s")


def test_history_and_parts(uc, managed):
    name = [f"{uc.schema}.t", "--catalog=conf"]
    append(managed, 5)
    assert len(output("history", *name, "--format=jsonl").splitlines()) == 5
    division = parts.divide(lakewake.open_table(name[0], catalog="conf"), 1, 4, shuffles=False)
    assert sorted(parts.run(division)[0]["id"].to_pylist()) == [3, 4, 5]


def test_a_sink(uc, managed, database):
    def sync():
        return lakewake.open_table(f"{uc.schema}.t", catalog="conf").sync(database, table="copy", key="id")

    assert sync().inserted == 4
    managed.publish()
    managed.commit(remove(managed.first))
    counts = sync()
    assert (counts.inserted, counts.deleted) == (0, 2)


def test_commits_that_are_published_between_requests(uc, any_api, managed, con):
    part = "preview/commits" if any_api == "preview" else "/tables/t"
    uc.edit(part, lambda reply: managed.staged and managed.publish())
    uc.use(con)
    assert read(con) == [1, 2, 3, 4]
    assert not managed.staged


def test_a_staged_commit_that_is_removed_after_the_table_was_opened(uc, managed, con):
    uc.use(con)
    con.execute("BEGIN")
    assert read(con) == [1, 2, 3, 4]
    managed.publish()
    assert "USING delta" in value(con, "SHOW CREATE TABLE t")


@pytest.mark.parametrize("publishes", [False, True])
def test_pages_of_commits(uc, managed, con, publishes):
    def one_at_a_time(reply):
        reply["commits"] = sorted(reply["commits"], key=lambda commit: commit["version"])[:1]
        if publishes and len(uc.asked("preview/commits")) == 1:
            managed.publish(3)
            append(managed, 6)

    append(managed, 5)
    uc.hide_delta_api()
    uc.edit("preview/commits", one_at_a_time)
    table = lakewake.open_table(f"{uc.schema}.t", catalog="conf")
    assert sorted(pa.table(table.scan())["id"].to_pylist()) == [1, 2, 3, 4, 5]


def test_the_next_statement_reads_only_new_commits(uc, managed, con):
    uc.use(con)
    assert read(con) == [1, 2, 3, 4]
    for file in [managed.commit_file(1), *managed.staged.values()]:
        file.write_text("damaged")
    append(managed, 5)
    assert read(con) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("is_published", [False, True])
def test_a_lost_commit_is_an_error(uc, managed, con, is_published):
    if is_published:
        managed.publish()
    managed.staged.get(3, managed.commit_file(3)).unlink()
    uc.use(con)
    with pytest.raises(lakewake.Error, match=f"{3:020}"):
        read(con)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda reply: reply["commits"][0].update({"file-name": f"../{1:020}.json"}), "not a staged commit"),
        (lambda reply: reply["commits"][0].update({"file-name": reply["commits"][1]["file-name"]}), "not a staged"),
        (lambda reply: reply["commits"].pop(), f"{2:020}.json"),
        (lambda reply: reply.update({"latest-table-version": 4}), f"{4:020}.json"),
        (lambda reply: reply.update({"latest-table-version": "3"}), "not that of a Unity catalog"),
        (lambda reply: reply["metadata"].update({"table-uuid": "another"}), "taken the name"),
    ],
)
def test_odd_commits(uc, managed, con, change, message):
    uc.edit("/tables/t", change)
    uc.use(con)
    with pytest.raises(lakewake.Error, match=message):
        read(con)


def test_a_folder_that_holds_another_table(uc, managed, con):
    other = uc.server.create_managed(uc.schema, "other", COLUMNS)
    shutil.copyfile(other.commit_file(0), managed.commit_file(0))
    uc.use(con)
    with pytest.raises(lakewake.Error, match="does not have that id"):
        read(con)


def test_the_preview_feature_on_a_server_that_does_not_mention_it(uc, managed, con):
    first = managed.commit_file(0)
    text = first.read_text().replace("catalogManaged", "catalogOwned-preview")
    first.write_text(text.replace("io.unitycatalog.tableId", "ucTableId"))
    uc.hide_delta_api()
    uc.edit(f"{uc.schema}.t", lambda reply: reply.pop("properties"))
    uc.use(con)
    assert read(con) == [1, 2, 3, 4]
    append(managed, 5)
    assert read(con) == [1, 2, 3, 4, 5]


def test_a_managed_table_is_refused_by_its_folder(managed):
    with pytest.raises(lakewake.UnsupportedError, match=r"(?s)'catalogManaged'.*ATTACH .*TYPE unity"):
        managed.open()


def test_a_managed_table_whose_log_is_not(uc, managed, con):
    managed.commit(protocol())
    uc.use(con)
    with pytest.raises(lakewake.Error, match="is not catalog-managed"):
        read(con)


def test_a_compacted_log(uc, managed, con):
    managed.publish(2)
    texts = [managed.commit_file(version).read_text() for version in (1, 2)]
    for version in (1, 2):
        managed.commit_file(version).unlink()
    for last, text in ((2, "".join(texts)), (4, json.dumps(managed.add(ids(90))))):
        (managed.path / f"_delta_log/{1:020}.{last:020}.compacted.json").write_text(text)
    uc.use(con)
    assert read(con) == [1, 2, 3, 4]


def test_writes_are_refused(uc, external, con):
    uc.attach(con)
    con.execute("CREATE TABLE source (id BIGINT, seq INT); INSERT INTO source VALUES (7, 1)")
    before = files_in(external.path)
    for statement in (
        "INSERT INTO {t} VALUES (9)",
        "UPDATE {t} SET id = 9",
        "DELETE FROM {t}",
        "TRUNCATE TABLE {t}",
        "MERGE INTO {t} t USING source s ON t.id = s.id WHEN NOT MATCHED THEN INSERT VALUES (s.id)",
        "APPLY CHANGES INTO {t} FROM source KEYS (id) SEQUENCE BY seq",
        "ALTER TABLE {t} ADD COLUMN more INT",
        "ALTER TABLE {t} SET TBLPROPERTIES ('a' = 'b')",
        "ALTER TABLE {t} RENAME TO {t}2",
        "RESTORE TABLE {t} TO VERSION AS OF 0",
        "OPTIMIZE {t}",
        "VACUUM {t} RETAIN 1 VERSIONS",
        "VACUUM {t} DRY RUN",
        "DROP TABLE {t}",
        "CREATE TABLE {t}2 (id INT)",
        "CREATE SCHEMA uc.more",
    ):
        with pytest.raises(lakewake.UnsupportedError, match=r"Cannot .*uc\..*only reads"):
            con.execute(statement.format(t=uc.t))
    with pytest.raises(lakewake.UnsupportedError, match="CREATE TABLE AS"):
        con.execute(f"CREATE TABLE twin CLONE {uc.t}")
    assert files_in(external.path) == before
    assert {request.method for request in uc.requests} == {"GET"}
    append(external, 3)
    assert read(con, uc.t) == [1, 2, 3]


def test_listings_come_in_pages_and_leave_out_other_formats(uc, external, con, tmp_path):
    for name, data_format in (("a", "CSV"), ("b", "DELTA"), ("Mixed", "DELTA")):
        uc.server.create_external(uc.schema, name, DeltaBuilder(tmp_path / name, COLUMNS).path.as_uri(), data_format)
    uc.use(con, ", REST_PAGE_SIZE 1")
    listed = "SELECT table_name FROM information_schema.tables WHERE table_schema = ? ORDER BY 1"
    assert rows(con, listed, uc.schema) == [("Mixed",), ("b",), ("t",)]
    assert uc.asked("page_token")
    assert read(con, "mixed") == []
    with pytest.raises(lakewake.UnsupportedError, match="format CSV"):
        read(con, "a")
    uc.edit("tables?", lambda reply: reply.update(next_page_token="b"))
    with pytest.raises(lakewake.Error, match="not that of a Unity catalog"):
        rows(con, listed, uc.schema)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"table_type": "VIEW", "storage_location": None}, "is a VIEW"),
        ({"table_type": "STREAMING_TABLE"}, "is a STREAMING_TABLE"),
        ({"table_type": "MANAGED_SHALLOW_CLONE"}, "is a MANAGED_SHALLOW_CLONE"),
        ({"properties": {"delta.coordinatedCommits.commitCoordinator-preview": "uc"}}, "commit coordinator"),
        ({"row_filter": {"function_name": "f"}}, "row filter"),
        ({"columns": [{"name": "id", "mask": {"function_name": "f"}}]}, "'id' has a mask"),
        ({"storage_location": "~/table"}, "absolute path"),
    ],
)
def test_what_cannot_be_read(uc, external, con, more, message):
    uc.use(con)
    assert read(con) == [1, 2]
    uc.edit(f"{uc.schema}.t", lambda reply: reply.update(more))
    with pytest.raises(lakewake.UnsupportedError, match=message):
        read(con)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "WAREHOUSE 'main'"),
        (", WAREHOUSE 'shop', CATALOG_NAME 'other'", "one catalog"),
        (", CATALOG_NAME 'absent'", "no catalog 'absent'"),
        (", WAREHOUSE 'shop', PREFIX 'p'", "(?i)option '?prefix"),
        (", WAREHOUSE 'shop', SCOPE 'all'", "'scope', which needs"),
        (", WAREHOUSE 'shop', TOKEN 't', CREDENTIAL 'me:hush'", "one or the other"),
        (", WAREHOUSE 'shop', CLIENT_ID 'you', CREDENTIAL 'me:hush'", "stands for CLIENT_ID"),
        (", WAREHOUSE 'shop', CLIENT_SECRET 'psst', CREDENTIAL 'me:hush'", "stands for CLIENT_ID"),
        (", WAREHOUSE 'shop', REST_PAGE_SIZE 0", "positive"),
    ],
)
def test_bad_options(uc, con, options, message):
    with pytest.raises(lakewake.Error, match=message):
        con.execute(f"ATTACH '{uc.url}' AS uc (TYPE unity {options})")


@pytest.mark.parametrize("kind", ["STREAMING_TABLE", "MATERIALIZED_VIEW"])
def test_what_the_api_would_describe_as_a_managed_table(uc, external, con, kind):
    def describe(request):
        tells_kind = f"read_{kind.lower()}_as_managed=false" in request.path
        return as_json(json.loads(uc.forward(request).body) | {"table_type": kind if tells_kind else "MANAGED"})

    uc.use(con)
    uc.rules[f"{uc.schema}.t"] = describe
    with pytest.raises(lakewake.UnsupportedError, match=kind):
        read(con)


def test_one_unreadable_table_hides_no_other(uc, external, con, tmp_path):
    uc.server.create_external(uc.schema, "lost", (tmp_path / "nowhere").as_uri())
    uc.use(con)
    assert len(rows(con, "SHOW TABLES")) == 2
    listed = "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = ?"
    with pytest.warns(lakewake.LakewakeWarning, match="lost.*no Delta log"):
        assert rows(con, listed, uc.schema) == [("t", "id")]


def test_the_servers_information_schema_is_left_out(uc, con):
    uc.rules["information_schema"] = lambda request: as_json({"name": "information_schema"})
    uc.edit("schemas?", lambda reply: reply["schemas"].append({"name": "information_schema"}))
    uc.attach(con)
    with pytest.raises(lakewake.Error, match="SHOW SCHEMAS"):
        con.execute("USE SCHEMA uc.information_schema")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"<html>", "Check its address"),
        (b'{"error_code": "ENDPOINT_NOT_FOUND"}', "Check its address"),
        (b'{"error_code": "FEATURE_DISABLED"}', "Check its address"),
        (b'{"error_code": "TABLE_DOES_NOT_EXIST"}', "SHOW TABLES"),
    ],
)
def test_not_every_404_is_a_dropped_table(uc, external, con, body, message):
    uc.use(con)
    uc.rules["/tables"] = lambda request: Reply(404, body)
    with pytest.raises(lakewake.Error, match=message):
        read(con)


def test_an_oauth_client(uc, con):
    uc.rules["/oidc/v1/token"] = lambda request: as_json({"access_token": "granted"})
    uc.attach(con, ", CLIENT_ID 'me', CLIENT_SECRET 'hush'")
    form = {"grant_type": ["client_credentials"], "client_id": ["me"], "client_secret": ["hush"], "scope": ["all-apis"]}
    assert parse_qs(uc.requests[0].body.decode()) == form
    assert uc.requests[-1].headers["authorization"] == "Bearer granted"


def keys_used(s3):
    return {request.headers["authorization"].split("Credential=")[1].split("/")[0] for request in s3.requests}


def test_vended_credentials(uc, in_s3, s3, con):
    uc.use(con)
    assert read(con) == read(con) == [1, 2]
    assert keys_used(s3) == {unity.VENDED_KEY}
    assert {request.headers["x-amz-security-token"] for request in s3.requests} == {unity.VENDED_TOKEN}
    assert [json.loads(request.body)["operation"] for request in uc.asked("credentials")] == ["READ"]


def test_a_managed_table_in_a_store(uc, managed, s3, s3_client, con):
    def publish_the_older_commit(reply):
        name = f"_delta_log/_staged_commits/{managed.staged[2].name}"
        s3_client.put_object(
            Bucket="lake", Key=f"{s3.prefix}/_delta_log/{2:020}.json", Body=managed.staged[2].read_bytes()
        )
        s3_client.delete_object(Bucket="lake", Key=f"{s3.prefix}/{name}")

    location = servers.upload(s3_client, managed.path, "lake", s3.prefix)
    uc.edit(f"{uc.schema}.t", lambda reply: reply.update(storage_location=location))
    uc.edit("/tables/t", publish_the_older_commit)
    keys = {"access_key_id": "VENDED", "secret_access_key": "hush"}
    uc.rules["credentials"] = lambda request: as_json({"aws_temp_credentials": keys})
    uc.use(con)
    assert read(con) == [1, 2, 3, 4]
    assert keys_used(s3) == {"VENDED"}


def test_vended_credentials_are_renewed(uc, in_s3, s3, con):
    def first_is_brief(reply):
        is_first = len(uc.asked("credentials")) == 1
        reply["aws_temp_credentials"]["access_key_id"] = "EXPIRED" if is_first else "RENEWED"
        reply["expiration_time"] = int(time.time() + (-1 if is_first else 3600)) * 1000

    uc.edit("credentials", first_is_brief)
    uc.use(con)
    assert read(con) == [1, 2]
    assert keys_used(s3) == {"RENEWED"}


@pytest.mark.parametrize("reply", [as_json({}), as_json({"message": "not granted"}, 403)], ids=["empty", "refused"])
def test_the_machines_credentials_are_never_used(uc, in_s3, s3, con, reply):
    uc.rules["credentials"] = lambda request: reply
    uc.attach(con)
    with pytest.raises(lakewake.Error, match="vends no credentials"):
        read(con, uc.t)
    assert not s3.requests
    con.execute("DETACH uc")
    uc.attach(con, ", S3_ACCESS_KEY_ID 'GIVEN', S3_SECRET_ACCESS_KEY 'hush'")
    assert read(con, uc.t) == [1, 2]
    assert keys_used(s3) == {"GIVEN"}


@pytest.mark.parametrize(
    ("location", "option", "vended", "sign"),
    [
        ("gs://lake/t", "'gcs.service.host' '{}'", {"gcp_oauth_token": {"oauth_token": "vended"}}, "Bearer vended"),
        (
            "abfss://lake@account.dfs.core.windows.net/t",
            "'adls.connection-string' 'AccountName=account;BlobEndpoint={}/account'",
            {"azure_user_delegation_sas": {"sas_token": "sv=2024-05-04&sig=vended"}},
            "sig=vended",
        ),
    ],
    ids=["gcs", "azure"],
)
def test_tokens_for_other_stores(uc, external, con, location, option, vended, sign):
    uc.edit(f"{uc.schema}.t", lambda reply: reply.update(storage_location=location))
    uc.rules["credentials"] = lambda request: as_json(vended)
    with Proxy(0) as store:
        store.hook = lambda request: Reply(403)
        uc.use(con, ", " + option.format(store.url))
        with pytest.raises(lakewake.Error):
            read(con)
    assert store.requests
    assert all(sign in request.path + request.headers.get("authorization", "") for request in store.requests)


def test_a_table_in_a_store_cannot_name_local_files(uc, in_s3, con):
    added = in_s3.add(ids(3))
    in_s3.commit({"add": added["add"] | {"path": (in_s3.path / added["add"]["path"]).as_uri()}})
    in_s3.upload()
    uc.use(con)
    with pytest.raises(lakewake.UnsupportedError, match="files on this machine"):
        read(con)


def test_the_manual(uc, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    orders = uc.server.create_managed(uc.schema, "orders", COLUMNS)
    append(orders, 1)
    append(orders, 2)
    page = manual.copy_with(manual.ROOT / "docs/unity.md", {"https://unity.example.com": uc.url, "sales": uc.schema})
    Path(".pyiceberg.yaml").write_text(page.read_text().split("```text\n")[1].split("```")[0])
    manual.run_page(page, "unity")
    with lakewake.connect("warehouse") as con:
        assert rows(con, "FROM order_count") == [(2,)]
