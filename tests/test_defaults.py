"""A column's DEFAULT fills what a write leaves out."""

import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from support.warehouses import KINDS, ddl, folder_of, pyiceberg_catalog, read_elsewhere, rows, value

import lakewake

each_kind = pytest.mark.parametrize("kind", ["iceberg-v3", "iceberg-v2", "delta-plain"])

CONSTANTS = {
    "BOOLEAN DEFAULT true": True,
    "BIGINT DEFAULT -9007199254740993 NOT NULL": -9007199254740993,
    "FLOAT DEFAULT 0.5": 0.5,
    "DOUBLE DEFAULT (1e300)": 1e300,
    "NUMBER(20, 2) NOT NULL DEFAULT 123456789012345678.9": Decimal("123456789012345678.90"),
    "TEXT DEFAULT 'it''s); DROP TABLE t' COMMENT 'x'": "it's); DROP TABLE t",
    "TEXT DEFAULT ''": "",
    "TEXT DEFAULT NULL": None,
    "BLOB DEFAULT '\\x00\\xFF'::BLOB": b"\x00\xff",
    "DATE DEFAULT DATE '9999-12-31'": date(9999, 12, 31),
    "TIMESTAMP DEFAULT CAST('2026-01-02 03:04:05.5' AS TIMESTAMP)": datetime(2026, 1, 2, 3, 4, 5, 500_000),
    "TIMESTAMP_LTZ DEFAULT '2026-01-01 09:00:00+09:00'": datetime(2026, 1, 1, tzinfo=UTC),
}
WRITES = [
    "INSERT INTO t (id) VALUES (1)",
    "INSERT INTO t BY NAME SELECT 2 AS id",
    "MERGE INTO t USING (SELECT 3 AS id) s ON t.id = s.id WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)",
    "COPY t FROM '{folder}/4.csv'",
    "APPLY CHANGES INTO t FROM (SELECT 5 AS id) KEYS (id)",
]


def write_in_every_way(con, folder):
    (folder / "4.csv").write_text("id\n4\n")
    for statement in WRITES:
        con.execute(statement.format(folder=folder))
    con.append("t", pa.table({"id": [6, 7]}))


@each_kind
def test_constants_reach_every_write_and_every_copy_of_the_table(con, rival, warehouse, tmp_path, kind):
    columns = ", ".join(f"c{place} {column}" for place, column in enumerate(CONSTANTS))
    con.execute(f"CREATE TABLE t (id INT, {columns}) {KINDS[kind]}")
    write_in_every_way(rival, tmp_path)
    con.execute(f"INSERT INTO t VALUES (8{', DEFAULT' * len(CONSTANTS)})")
    expected = [tuple(CONSTANTS.values())]
    assert rows(con, "SELECT * EXCLUDE id FROM t") == expected * 8
    assert read_elsewhere(con, warehouse, "t").num_rows == 8
    con.execute(f"CREATE TABLE alike LIKE t; CREATE TABLE cloned CLONE t; {ddl(con, 't')}")
    for table in ("alike", "cloned", "x"):
        con.execute(f"INSERT INTO {table} (id) VALUES (9)")
        assert rows(con, f"SELECT * EXCLUDE id FROM {table} WHERE id = 9") == expected


@each_kind
def test_functions_are_worked_out_at_each_write(con, tmp_path, kind):
    con.execute(f"""
        CREATE TABLE t (id INT, at_utc TIMESTAMP_LTZ DEFAULT now() NOT NULL, key UUID DEFAULT uuid_string(),
          here TIMESTAMP_NTZ DEFAULT CAST(CURRENT_TIMESTAMP() AS TIMESTAMP_NTZ), plain TIMESTAMP DEFAULT sysdate(),
          day DATE DEFAULT current_date, who TEXT DEFAULT current_user) {KINDS[kind]};
        SET TimeZone = 'Asia/Tokyo'""")
    start = datetime.now(UTC)
    write_in_every_way(con, tmp_path)
    con.execute("INSERT INTO t (id) VALUES (8); UPDATE t SET key = DEFAULT WHERE id < 3")
    found = rows(con, "SELECT at_utc, key, date_part('hour', here - plain + INTERVAL 1 MINUTE), who FROM t")
    assert all(start <= at <= datetime.now(UTC) for at, *_ in found)
    assert len({uuid.UUID(str(key)) for _, key, *_ in found}) == 8
    assert {row[2:] for row in found} == {(9, value(con, "SELECT current_user"))}
    listed = "SELECT column_default FROM information_schema.columns WHERE table_name = 't' ORDER BY ordinal_position"
    assert rows(con, listed)[:3] == [(None,), ("current_timestamp",), ("uuid()",)]


@each_kind
def test_a_default_follows_its_column_and_changes_no_old_row(con, kind):
    con.execute(f"CREATE TABLE t (id INT, n INT DEFAULT 1) {KINDS[kind]}; INSERT INTO t (id) VALUES (1)")
    steps = [
        "RENAME COLUMN n TO m",
        "ALTER COLUMN m TYPE BIGINT",
        "ALTER m SET DEFAULT 5",
        "ALTER COLUMN m DROP DEFAULT",
    ]
    for number, step in enumerate(steps, 2):
        con.execute(f"ALTER TABLE t {step}; INSERT INTO t (id) VALUES ({number})")
    assert rows(con, "SELECT list(m ORDER BY id) FROM t") == [([1, 1, 1, 5, None],)]
    con.execute("ALTER TABLE t ALTER m SET DEFAULT 6; ALTER TABLE t DROP COLUMN m; ALTER TABLE t ADD COLUMN m INT")
    con.execute("INSERT INTO t (id) VALUES (6)")
    assert value(con, "SELECT count(m) FROM t") == 0


@each_kind
def test_old_rows_get_a_new_columns_default_or_it_is_refused(con, warehouse, kind):
    con.execute(f"CREATE TABLE t (id INT) {KINDS[kind]}; ALTER TABLE t ADD COLUMN a TEXT DEFAULT current_user")
    con.execute("INSERT INTO t VALUES (1, 'x')")
    refused = ["b DATE DEFAULT current_date"]
    if kind == "iceberg-v3":
        con.execute("ALTER TABLE t ADD COLUMN n INT NOT NULL DEFAULT 7, at_noon TIME DEFAULT '12:00'")
        con.execute("ALTER TABLE t ALTER n SET DEFAULT 8; INSERT INTO t (id) VALUES (2)")
        assert rows(con, "SELECT n, at_noon FROM t ORDER BY id") == [(7, time(12)), (8, time(12))]
        field = pyiceberg_catalog(warehouse).load_table("main.public.t").schema().find_field("n")
        assert (field.initial_default, field.write_default, field.required) == (7, 8, True)
    else:
        refused += ["n INT DEFAULT 7", "n INT DEFAULT 7 NOT NULL"]
    for column in refused:
        with pytest.raises(lakewake.Error, match="SET DEFAULT"):
            con.execute(f"ALTER TABLE t ADD COLUMN {column}")


def test_rows_on_their_way_into_an_empty_table_get_a_new_columns_default(con, rival):
    con.execute("CREATE TABLE t (id INT)")
    rival.execute("BEGIN; INSERT INTO t VALUES (1)")
    con.execute("ALTER TABLE t ADD COLUMN n INT DEFAULT 7")
    rival.execute("COMMIT")
    assert rows(con, "FROM t") == [(1, 7)]


@pytest.mark.parametrize(
    ("kind", "column"),
    [("iceberg-v2", "INT DEFAULT 7"), ("delta-plain", "INT DEFAULT 7"), ("iceberg-v3", "TEXT DEFAULT uuid()")],
)
def test_rows_on_their_way_conflict_with_a_default_that_they_cannot_get(con, rival, kind, column):
    con.execute(f"CREATE TABLE t (id INT) {KINDS[kind]}")
    rival.execute("BEGIN; INSERT INTO t VALUES (1)")
    con.execute(f"ALTER TABLE t ADD COLUMN n {column}")
    with pytest.raises(lakewake.ConflictError, match="changed its columns"):
        rival.execute("COMMIT")
    assert rows(con, "FROM t") == []


def test_streams_and_dynamic_tables_see_the_default_in_old_rows(con):
    con.execute("""
        CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2); CREATE STREAM s ON TABLE t;
        CREATE DYNAMIC TABLE d TARGET_LAG = DOWNSTREAM AS FROM t; ALTER TABLE t ADD COLUMN n INT DEFAULT 7""")
    assert rows(con, "FROM s") == []
    con.execute("UPDATE t SET n = 8 WHERE id = 1; ALTER DYNAMIC TABLE d REFRESH")
    assert rows(con, "SELECT id, n, METADATA$ACTION FROM s ORDER BY n") == [(1, 7, "DELETE"), (1, 8, "INSERT")]
    assert rows(con, "FROM d ORDER BY id") == [(1, 8), (2, 7)]


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ("DOUBLE DEFAULT random()", "a constant, or one of these"),
        ("TEXT DEFAULT getenv('HOME')", "a constant, or one of these"),
        ("INT DEFAULT (SELECT 1)", "a constant, or one of these"),
        ("TIMESTAMP DEFAULT now() + INTERVAL 1 DAY", "a constant, or one of these"),
        ("TIMESTAMP DEFAULT current_timestamp(3)", "a constant, or one of these"),
        ("DOUBLE DEFAULT 1::INT + random()", "(?i)syntax error"),
        ("TIMESTAMP DEFAULT now()::DATE", "only to its column's type"),
        ("INT DEFAULT 'many'", "many"),
        ("INT DEFAULT now()", "INT"),
        ("INT[] DEFAULT '[1]'", "cannot have a default"),
        ("DOUBLE DEFAULT 'nan'", "finite"),
        ("DATE DEFAULT 'infinity'", "9999|infinit"),
        ("INT DEFAULT 1 DEFAULT 2", "a constant, or one of these"),
    ],
)
def test_a_default_that_cannot_be_honoured_is_refused(con, column, cause):
    with pytest.raises(lakewake.Error, match=cause):
        con.execute(f"CREATE TABLE t (c {column})")
    assert rows(con, "SHOW TABLES") == []


def test_a_default_that_another_engine_has_edited_is_never_run(con, rival):
    con.execute("CREATE TABLE t (id INT, c TEXT DEFAULT current_user) USING delta")
    write_deltalake(folder_of(con, "t"), pa.table({"id": pa.array([1], pa.int32()), "c": ["x"]}), mode="append")
    log = folder_of(con, "t") / "_delta_log"
    for checksum in log.glob("*.crc"):
        checksum.unlink()
    first = log / f"{0:020}.json"
    first.write_text(first.read_text().replace("current_user", "version()"))
    with pytest.raises(lakewake.Error, match="does not know"):
        rival.execute("INSERT INTO t (id) VALUES (2)")
    rival.execute("ALTER TABLE t ALTER c DROP DEFAULT; INSERT INTO t (id) VALUES (2)")
    assert rows(rival, "FROM t ORDER BY id") == [(1, "x"), (2, None)]
