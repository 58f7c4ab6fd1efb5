"""What a Kafka sink sends, and which topics and settings it refuses."""

import json
from base64 import b64encode

import pyarrow as pa
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions
from support import kafka_broker, manual
from support.command import run
from support.delta_builder import DeltaBuilder, metadata, protocol, remove
from support.kafka_topics import PROGRESS_TOPIC, Topic, wait_until
from support.variants import Typed, variant_table
from support.warehouses import FORMATS, bag, folder_of

import lakewake

SCHEMAS = {"schemas": "true"}


@pytest.fixture
def topic(broker):
    return Topic(broker)


@pytest.fixture
def sync(con, broker, topic):
    def sync(key="id", **more):
        return lakewake.open_table(folder_of(con, "t")).sync(
            broker.address, topic=topic.name, key=key.split(","), **more
        )

    return sync


@pytest.fixture
def pantry(con):
    con.execute("CREATE TABLE t (id INT, item TEXT) USING delta; INSERT INTO t VALUES (1, 'tea'), (2, 'jam')")


def by_key(topic):
    """For each id, its events in brief."""
    events = {}
    for key, value in topic.decoded():
        events.setdefault(key["id"], []).append(value and (value["op"], value["before"], value["after"]))
    return events


def row(id, item):
    return {"id": id, "item": item}


@pytest.mark.parametrize("format", FORMATS)
def test_each_commit_arrives_in_an_envelope(con, sync, topic, format):
    con.execute(f"CREATE TABLE t (id INT, item TEXT) USING {format}; INSERT INTO t VALUES (1, 'tea'), (2, 'jam')")
    sync()
    con.execute("UPDATE t SET item = 'fig' WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (2, 'oil')")
    con.execute("BEGIN; DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (1, NULL); COMMIT")
    sync()
    sync()
    assert by_key(topic) == {
        1: [("r", None, row(1, "tea")), ("u", row(1, "tea"), row(1, "fig")), ("u", row(1, "fig"), row(1, None))],
        2: [("r", None, row(2, "jam")), ("d", row(2, "jam"), None), None, ("c", None, row(2, "oil"))],
    }
    sources = sorted((value["source"] for _, value in topic.decoded() if value), key=lambda s: s["commit_number"])
    assert [source["commit_number"] for source in sources] == [1, 1, 2, 3, 4, 5]
    assert [source["snapshot"] for source in sources] == ["true"] * 2 + ["false"] * 4
    assert len({source["commit_version"] for source in sources}) == 5


@pytest.mark.usefixtures("pantry")
def test_upsert_suits_a_compacted_topic(con, broker, sync, topic):
    sync(format="upsert")
    con.execute("UPDATE t SET item = 'fig' WHERE id = 1; DELETE FROM t WHERE id = 2")
    sync(format="upsert")
    assert sorted(topic.decoded(), key=lambda record: record[0]["id"]) == [
        ({"id": 1}, row(1, "tea")),
        ({"id": 1}, row(1, "fig")),
        ({"id": 2}, row(2, "jam")),
        ({"id": 2}, None),
    ]
    assert topic.setting("cleanup.policy") == Topic(broker, PROGRESS_TOPIC).setting("cleanup.policy") == "compact"
    for other in ({}, {"format": "upsert", "options": SCHEMAS}):
        with pytest.raises(lakewake.Error, match="has the format upsert without schemas"):
            sync(**other)


@pytest.mark.usefixtures("pantry")
def test_tombstones_can_be_left_out(con, sync, topic):
    sync()
    con.execute("DELETE FROM t WHERE id = 2")
    sync(options={"tombstones": "false"})
    assert by_key(topic)[2] == [("r", None, row(2, "jam")), ("d", row(2, "jam"), None)]


def digits(number, size):
    return b64encode(number.to_bytes(size, "big", signed=True)).decode()


UUID = "f79c3e09-677c-4bbd-a479-3f349cb785e7"
# A column's type and value, and what is sent without schemas and, if that differs, with them.
VALUES = [
    ("BOOLEAN", "true", True),
    ("BIGINT", "-9007199254740993", -9007199254740993),
    ("FLOAT4", "0.1", 0.1),
    ("DOUBLE", "1.7976931348623157e308", 1.7976931348623157e308),
    ("DECIMAL(10, 2)", "1.28", "1.28", digits(128, 2)),
    ("DECIMAL(10, 4)", "-0.0128", "-0.0128", digits(-128, 1)),
    ("DECIMAL(10, 0)", "0", "0", digits(0, 1)),
    ("DECIMAL(38, 1)", f"'-{'9' * 37}.9'", f"-{'9' * 37}.9", digits(1 - 10**38, 16)),
    ("DATE", "'1969-12-31'", "1969-12-31", -1),
    ("DATE", "'0001-01-01'", "0001-01-01", -719162),
    ("TIME", "'00:00:01.000002'", "00:00:01.000002", 1_000_002),
    ("TIMESTAMP", "'1969-12-31 23:59:59.999999'", "1969-12-31T23:59:59.999999", -1),
    ("TIMESTAMP_NS", "'1970-01-01 00:00:01.000000001'", "1970-01-01T00:00:01.000000001", 1_000_000_001),
    ("TIMESTAMPTZ", "'2026-07-01 10:00:00.5+09'", "2026-07-01T01:00:00.500Z"),
    ("TEXT", """'é "\\' || chr(10) || chr(1) || '😀'""", 'é "\\\n\x01😀'),
    ("UUID", f"'{UUID}'", UUID),
    ("BLOB", r"'\x00\xFF'::BLOB", "AP8="),
    ("INT[]", "[1, NULL]", [1, None]),
    (
        "STRUCT(a INT, b DATE[])",
        "{'a': NULL, 'b': ['1970-01-02']}",
        {"a": None, "b": ["1970-01-02"]},
        {"a": None, "b": [1]},
    ),
    ("MAP(TEXT, INT)", "MAP {'a': 1, 'b': NULL}", {"a": 1, "b": None}),
    ("MAP(INT, TEXT)", "MAP {1: 'a', 2: 'b'}", [[1, "a"], [2, "b"]]),
]


def make_values(con, values):
    columns = ", ".join(f"c{n} {value[0]}" for n, value in enumerate(values))
    con.execute(f"CREATE TABLE t (id INT, {columns}); INSERT INTO t (id) VALUES (1)")
    con.execute(f"INSERT INTO t VALUES (2, {', '.join(value[1] for value in values)})")


@pytest.mark.parametrize("has_schemas", [False, True])
def test_values_are_exact(con, sync, topic, has_schemas):
    make_values(con, VALUES)
    sync(format="upsert", options=SCHEMAS if has_schemas else {})
    rows = sorted((value["payload"] if has_schemas else value for _, value in topic.decoded()), key=lambda r: r["id"])
    assert list(rows[0].values()) == [1] + [None] * len(VALUES)
    assert list(rows[1].values()) == [2] + [value[-1 if has_schemas else 2] for value in VALUES]


@pytest.mark.parametrize("has_schemas", [False, True])
def test_apply_changes_reads_the_events_in_any_order(con, sync, topic, has_schemas):
    make_values(con, [value for value in VALUES if not value[0].startswith(("STRUCT", "MAP", "UUID"))])
    options = SCHEMAS if has_schemas else {}
    sync(options=options)
    con.execute("INSERT INTO t SELECT * REPLACE (3 AS id) FROM t WHERE id = 2; DELETE FROM t WHERE id = 2")
    con.execute("UPDATE t SET c1 = 5; UPDATE t SET c1 = 6 WHERE id = 1")
    sync(options=options)
    con.execute("CREATE TABLE landing (value TEXT)")
    con.execute(
        "INSERT INTO landing SELECT unnest(?)", [[r.value() and r.value().decode() for r in topic.records()][::-1]]
    )
    if not has_schemas:
        con.execute("CREATE TABLE mirror LIKE t")
    con.execute("APPLY CHANGES INTO mirror FROM landing KEYS (id) FORMAT debezium")
    as_text = "SELECT COLUMNS(*)::TEXT FROM {}"
    assert bag(con, as_text.format("mirror")) == bag(con, as_text.format("t"))


def test_a_float_that_connect_would_read_as_zero_needs_consent(con, sync, topic):
    con.execute("CREATE TABLE t (id INT, ratio DOUBLE); INSERT INTO t VALUES (1, 'NaN'), (2, '-Infinity'), (3, '-0.0')")
    with pytest.raises(lakewake.DataError, match="'ratio' holds NaN"):
        sync(options=SCHEMAS)
    sync(options=SCHEMAS | {"nonfinite.floats": "true"})
    assert {str(value["payload"]["after"]["ratio"]) for _, value in topic.decoded()} == {"NaN", "-Infinity", "-0.0"}


def test_text_that_is_not_utf8_is_refused(tmp_path, broker, topic):
    rows = pa.table({"id": [1], "item": pa.array([b"\xff"]).view(pa.string())})
    builder = DeltaBuilder(tmp_path / "t", rows.schema)
    builder.commit(builder.add(rows))
    with pytest.raises(lakewake.Error, match=r"'item'.*UTF-8"):
        builder.open().sync(broker.address, topic=topic.name, key=["id"])


def java_hash(key):
    """Murmur2, as Kafka's Java clients compute it."""
    factor, mask, whole = 0x5BD1E995, 0xFFFFFFFF, len(key) // 4 * 4
    state = 0x9747B28C ^ len(key)
    for start in range(0, whole, 4):
        word = int.from_bytes(key[start : start + 4], "little") * factor & mask
        state = (state * factor ^ (word ^ word >> 24) * factor) & mask
    if key[whole:]:
        state = (state ^ int.from_bytes(key[whole:], "little")) * factor & mask
    state = (state ^ state >> 13) * factor & mask
    return state ^ state >> 15


@pytest.mark.filterwarnings("ignore:.*gained partitions")
def test_a_key_keeps_its_bytes_and_its_partition(con, sync, topic):
    assert java_hash(b"21") == -973932308 % 2**32
    con.execute("CREATE TABLE t (id INT, size FLOAT4, price DECIMAL(5, 2), n INT)")
    con.execute("INSERT INTO t SELECT range, 0.1, 1.5, 0 FROM range(20)")
    sync("id,size,price", options=SCHEMAS)
    topic.admin.create_partitions([NewPartitions(topic.name, 5)])[topic.name].result()
    wait_until(lambda: topic.partitions() == 5)
    for change in ("id TYPE BIGINT", "size TYPE DOUBLE", "price TYPE DECIMAL(9, 2)"):
        con.execute(f"ALTER TABLE t ALTER COLUMN {change}")
    con.execute("ALTER TABLE t RENAME COLUMN id TO number; UPDATE t SET n = 1")
    with pytest.warns(lakewake.LakewakeWarning, match="keeps to the first 3"):
        sync("number,size,price", options=SCHEMAS)
    records = topic.records()
    assert (len(records), len({record.key() for record in records})) == (40, 20)
    assert all(record.partition() == java_hash(record.key()) % 2**31 % 3 for record in records)
    assert list(json.loads(records[-1].value())["payload"]["after"]) == ["number", "size", "price", "n"]
    with pytest.raises(lakewake.Error, match=r"key.*new topic"):
        sync("number", options=SCHEMAS)


@pytest.mark.parametrize("format", FORMATS)
def test_a_key_stays_while_a_row_has_it(con, sync, topic, format):
    con.execute(f"CREATE TABLE t (id INT, item TEXT) USING {format}; INSERT INTO t VALUES (1, 'a'), (2, 'c'), (3, 'd')")
    sync(format="upsert")
    con.execute("INSERT INTO t VALUES (1, 'b'); DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (3, 'e')")
    con.execute("DELETE FROM t WHERE item IN ('b', 'c')")
    sync(format="upsert")
    items = {}
    for key, value in topic.decoded():
        items.setdefault(key["id"], []).append(value and value["item"])
    assert items == {1: ["a", "b", None, "a"], 2: ["c", None], 3: ["d", None, "e"]}


@pytest.mark.parametrize("format", FORMATS)
def test_all_rows_of_a_repeated_key_may_be_deleted_at_once(con, sync, topic, format):
    con.execute(f"CREATE TABLE t (id INT, item TEXT) USING {format}; INSERT INTO t VALUES (1, 'a')")
    sync(format="upsert")
    con.execute("INSERT INTO t VALUES (1, 'b'); DELETE FROM t WHERE id = 1")
    sync(format="upsert")
    assert [value and value["item"] for _, value in topic.decoded()] == ["a", "b", None, None]


@pytest.mark.parametrize(
    ("values", "problem"),
    [("(3, 'a'), (NULL, 'b')", "'id' is NULL"), ("(3, 'a'), (3, 'b')", '{"id":3} is not unique')],
)
@pytest.mark.usefixtures("pantry")
def test_a_bad_key_is_refused_with_its_whole_commit(con, sync, topic, values, problem):
    sync()
    con.execute(f"INSERT INTO t VALUES {values}")
    with pytest.raises(lakewake.DataError, match=f"{problem}.*To start again"):
        sync()
    assert set(by_key(topic)) == {1, 2}


def test_records_may_be_as_large_as_the_topic_allows(con, broker, sync, topic):
    con.execute("CREATE TABLE t (id INT, item TEXT); INSERT INTO t SELECT range, repeat('x', 3000) FROM range(50)")
    topic.create(config={"max.message.bytes": "5000"})
    sync()
    con.execute("INSERT INTO t VALUES (70, repeat('x', 2000000))")
    with pytest.raises(lakewake.DataError, match=r'{"id":70} has 2,000,.* is 4,872 bytes'):
        sync()
    topic.configure({"max.message.bytes": "3000000"})
    sync()
    assert len(topic.records()) == 51


@pytest.mark.usefixtures("pantry")
def test_anothers_records_are_refused_unless_taken_over(con, sync, topic):
    topic.create()
    for copies in (1, 2):
        topic.send(('{"id":9}', None))
        with pytest.raises(lakewake.Error, match=r"records that this sink did not write.*--take-over"):
            sync()
        with pytest.warns(lakewake.LakewakeWarning, match="takes it over"):
            sync(take_over=True)
        sync()
        sync(take_over=True)
        assert by_key(topic)[1] == [("r", None, row(1, "tea"))] * copies


@pytest.mark.parametrize("successor", ["none", "empty", "with aborted records"])
@pytest.mark.usefixtures("pantry")
def test_a_deleted_topic_is_refused_unless_taken_over(sync, topic, successor):
    topic.create(partitions=1)
    sync()
    topic.delete()
    if successor != "none":
        topic.create(partitions=1)
    if successor == "with aborted records":
        topic.open_transaction(records=5).abort_transaction()
    with pytest.raises(lakewake.Error, match=r"has been deleted.*--take-over"):
        sync()
    assert bool(topic.partitions()) == (successor != "none")
    with pytest.warns(lakewake.LakewakeWarning, match="takes it over"):
        sync(take_over=True)
    assert set(by_key(topic)) == {1, 2}


@pytest.mark.usefixtures("pantry")
def test_the_position_outlives_the_records_and_many_other_entries(con, broker, sync, topic):
    progress = Topic(broker)
    options = {"progress.topic": progress.name}
    sync(options=options)
    progress.send(*[(f"other{n}", "{}") for n in range(1500)])
    for deletion in topic.admin.delete_records([TopicPartition(topic.name, n, -1) for n in range(3)]).values():
        deletion.result()
    con.execute("INSERT INTO t VALUES (3, 'oil')")
    sync(options=options)
    assert by_key(topic) == {3: [("c", None, row(3, "oil"))]}
    progress.configure({"cleanup.policy": "compact,delete"})
    with pytest.raises(lakewake.Error, match="position could expire"):
        sync(options=options)


def test_an_expired_position_stops_the_sink(con, clock, sync, topic):
    con.execute("CREATE TABLE t (id INT); INSERT INTO t VALUES (1)")
    sync()
    con.execute("INSERT OVERWRITE t VALUES (2); INSERT OVERWRITE t VALUES (3)")
    clock.advance(days=100)
    con.execute("VACUUM t")
    with pytest.raises(lakewake.HistoryError, match="To start again, use a new topic"):
        sync()
    assert set(by_key(topic)) == {1}


def test_an_unfinished_copy_that_has_expired_stops_the_sink(tmp_path, broker, topic, monkeypatch, recwarn):
    monkeypatch.setenv("LAKEWAKE_SINK_PIECE_BYTES", "1")
    builder = DeltaBuilder(tmp_path / "t", pa.schema({"id": pa.int64()}))
    good, bad = builder.add(pa.table({"id": [1]})), builder.add(pa.table({"id": [2, None]}))
    builder.commit(good, bad)
    with pytest.raises(lakewake.DataError, match="'id' is NULL"):
        builder.open().sync(broker.address, topic=topic.name, key="id")
    builder.commit(remove(bad))
    (builder.path / bad["add"]["path"]).unlink()
    with pytest.raises(lakewake.HistoryError, match=r"has expired.*To start again"):
        builder.open().sync(broker.address, topic=topic.name, key="id")
    assert not [warning for warning in recwarn if "afresh" in str(warning.message)]
    assert set(by_key(topic)) == {1}


def test_an_overwrite_that_changes_the_keys_type_sends_nothing(tmp_path, broker, topic):
    rows, texts = pa.table({"id": [1]}), pa.table({"id": ["1"]})
    builder = DeltaBuilder(tmp_path / "t", rows.schema)
    old = builder.add(rows)
    builder.commit(old)
    builder.open().sync(broker.address, topic=topic.name, key="id")
    builder.commit(metadata(texts.schema), remove(old), builder.add(texts))
    with pytest.raises(lakewake.DataError, match="'id' has become"):
        builder.open().sync(broker.address, topic=topic.name, key="id")
    assert by_key(topic) == {1: [("r", None, {"id": 1})]}


@pytest.mark.parametrize("options", [{}, SCHEMAS])
def test_a_variant_is_sent_as_json(tmp_path, broker, topic, options):
    table = variant_table(tmp_path / "t", [{"tags": ["é", None], "day": Typed("date", 1)}]).open()
    table.sync(broker.address, topic=topic.name, key="id", format="upsert", options=options)
    [(_, sent)] = topic.decoded()
    if options:
        assert sent["schema"]["fields"][1]["name"] == "io.debezium.data.Json"
    variant = json.loads(sent["payload"]["v"]) if options else sent["v"]
    assert variant == {"day": "1970-01-02", "tags": ["é", None]}


def test_a_map_with_a_repeated_key_is_refused(tmp_path, broker, topic):
    rows = pa.table({"id": [1], "tags": pa.array([[("a", 1), ("a", 2)]], pa.map_(pa.string(), pa.int64()))})
    builder = DeltaBuilder(tmp_path / "t", rows.schema)
    builder.commit(builder.add(rows))
    with pytest.raises(lakewake.DataError, match="'tags' holds a map that has the key 'a' twice"):
        builder.open().sync(broker.address, topic=topic.name, key="id")


@pytest.mark.usefixtures("pantry")
def test_upsert_warns_of_a_topic_that_loses_rows(sync, topic):
    topic.create()
    with pytest.warns(lakewake.LakewakeWarning, match="deletes old records"):
        sync(format="upsert")


def test_an_overwrite_may_make_the_keys_column_anew(tmp_path, broker, topic):
    rows = pa.table({"id": [1]})
    builder = DeltaBuilder(tmp_path / "t", rows.schema)
    old = builder.add(rows)
    builder.commit(old)
    builder.open().sync(broker.address, topic=topic.name, key="id")
    mapped = metadata(rows.schema, {"delta.columnMapping.mode": "name"})
    notes = {"delta.columnMapping.physicalName": "col-2", "delta.columnMapping.id": 2}
    field = {"name": "id", "type": "long", "nullable": True, "metadata": notes}
    mapped["metaData"]["schemaString"] = json.dumps({"type": "struct", "fields": [field]})
    features = protocol(3, ["deletionVectors", "timestampNtz", "columnMapping"])
    builder.commit(features, mapped, remove(old), builder.add(pa.table({"col-2": [1]})))
    builder.open().sync(broker.address, topic=topic.name, key="id")
    assert by_key(topic) == {1: [("r", None, {"id": 1}), ("d", {"id": 1}, None), None, ("c", None, {"id": 1})]}


@pytest.mark.usefixtures("pantry")
def test_tls_and_sasl(con, broker, topic, tmp_path):
    login = tmp_path / "kafka.properties"

    def attempt(password, *options):
        login.write_text(f"# A login\nsasl.mechanism=PLAIN\nsasl.username = lake\nsasl.password={password}\nacks=all\n")
        options = [f"--option={option}" for option in (f"properties={login}", "security.protocol=SASL_SSL", *options)]
        address = f"kafka://127.0.0.1:{broker.secure_port}"
        result = run("sync", folder_of(con, "t"), address, "--topic", topic.name, "--key=id", "--once", *options)
        assert password not in result.stdout + result.stderr
        return result

    trust = f"ssl.ca.location={broker.certificate}"
    assert "certificate verify failed" in attempt(kafka_broker.PASSWORD).stderr
    assert "Invalid username or password" in attempt("wrong-secret", trust).stderr
    assert not topic.partitions()
    assert attempt(kafka_broker.PASSWORD, trust, "compression.type=zstd").returncode == 0
    assert set(by_key(topic)) == {1, 2}


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"address": "kafka://me:hunter2@127.0.0.1:1"}, "is kafka://HOST:PORT"),
        ({"address": "kafka://127.0.0.1:1/orders"}, "is kafka://HOST:PORT"),
        ({"topic": None}, "--topic"),
        ({"table": "orders"}, "not to a table"),
        ({"topic": "a b"}, "no name for a topic"),
        ({"topic": PROGRESS_TOPIC}, "keep their progress"),
        ({"format": "avro"}, "debezium.*upsert"),
        ({"format": "upsert", "options": {"tombstones": "false"}}, "only tombstones"),
        ({"options": {"schemas": "maybe"}}, "schemas"),
        ({"options": {"acks": "1"}}, "'acks'"),
        ({"options": {"transactional.id": "mine"}}, "'transactional.id'"),
        ({"options": {"partitioner": "random"}}, "'partitioner'"),
        ({"options": {"bootstrap.servers": "127.0.0.1:2"}}, "'bootstrap.servers'"),
        ({"options": {"compression.type": "zip"}}, "refuses the setting 'compression.type'"),
        ({"options": {"sasl.jaas.config": "hunter2"}}, "refuses the setting 'sasl.jaas.config'"),
        ({"options": {"sasl.kerberos.kinit.cmd": "true"}}, "only from a file"),
        ({"options": {"properties": "missing"}}, "cannot be read"),
        ({"options": {"properties": "broken"}}, "Line 2 of"),
    ],
)
def test_wrong_words_are_refused_without_their_secrets(tmp_path, monkeypatch, given, problem):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "broken").write_text("sasl.password=\nhunter2\n")
    table = lakewake.open_table(manual.ROOT / "python/lakewake/demo")
    with pytest.raises(lakewake.UsageError, match=problem) as refusal:
        table.sync(**{"address": "kafka://127.0.0.1:1", "topic": "orders", "key": ["id"]} | given)
    assert "hunter2" not in str(refusal.value)


def test_the_manuals_examples(broker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    substitutes = {
        "localhost:9092": f"127.0.0.1:{broker.port}",
        "kafka.example.com:9093": f"127.0.0.1:{broker.secure_port}",
        "/etc/kafka/ca.pem": broker.certificate,
        "my-password": kafka_broker.PASSWORD,
    }
    manual.run_page(manual.copy_with(manual.ROOT / "docs" / "kafka-sink.md", substitutes), "kafka")
    assert [len(Topic(broker, name).records()) for name in ("orders", "order-rows", "shop.orders")] == [7, 7, 7]
