"""Every statement that writes reads text into a column's type by the same rule."""

import json

import pyarrow as pa
import pytest
from support.warehouses import rows, value

import lakewake

SOURCE = "(SELECT 1 AS id, ?::TEXT AS v)"
WRITES = [
    "INSERT INTO t VALUES (1, ?)",
    f"INSERT INTO t FROM {SOURCE}",
    "INSERT INTO t (id) VALUES (1); UPDATE t SET v = ?",
    f"MERGE INTO t USING {SOURCE} s ON t.id = s.id WHEN NOT MATCHED THEN INSERT *",
    f"MERGE INTO t USING {SOURCE} s ON t.id = s.id WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.v)",
]


def writers(con, tmp_path, text):
    """Each writes `text` into the column `v`."""
    (tmp_path / "x.csv").write_text(f'id,v\n1,"{text}"\n')
    (tmp_path / "x.json").write_text(json.dumps({"id": 1, "v": text}))
    con.execute(f"COPY {SOURCE} TO '{tmp_path}/x.parquet'", [text])
    for statement in WRITES:
        yield lambda statement=statement: con.execute(statement, [text])
    for kind in ("csv", "json", "parquet"):
        yield lambda kind=kind: con.execute(f"COPY t FROM '{tmp_path}/x.{kind}'")
    yield lambda: con.append("t", pa.table({"id": [1], "v": pa.array([text]).dictionary_encode()}))


@pytest.mark.parametrize(
    ("zone", "column", "text", "stored"),
    [
        ("UTC", "TIMESTAMP", "2026-01-01 10:00+09:00", "2026-01-01 01:00:00"),
        ("UTC", "TIMESTAMPTZ", "2026-01-01 10:00:00.000 -0930", "2026-01-01 19:30:00+00"),
        ("UTC", "TIMESTAMP_NS", "2026-07-01T12:00:00.000000001 Europe/London", "2026-07-01 11:00:00.000000001"),
        ("Asia/Tokyo", "TIMESTAMP", "2026-01-01T00:00:00Z", "2026-01-01 09:00:00"),
        ("Asia/Tokyo", "TIMESTAMP", "2026-01-01 00:00:00", "2026-01-01 00:00:00"),
        ("Asia/Tokyo", "TIMESTAMPTZ", "2026-01-01 00:00:00", "2026-01-01 00:00:00+09"),
        ("Asia/Tokyo", "DATE", "2026-01-31T00:00:00+09:00", "2026-01-31"),
        ("UTC", "DATE", "Thursday, January 15th, 2026", "2026-01-15"),
        ("UTC", "TIMESTAMP", "-infinity", "-infinity"),
        ("UTC", "INT", " 1.50e1 ", "15"),
        ("UTC", "DECIMAL(5,1)", "1.26", "1.3"),
    ],
)
def test_text_means_the_same_to_every_statement(con, tmp_path, zone, column, text, stored):
    con.execute(f"SET TimeZone = '{zone}'; CREATE TABLE t (id INT, v {column})")
    for write in writers(con, tmp_path, text):
        con.execute("BEGIN")
        write()
        assert value(con, "SELECT v::TEXT FROM t") == stored
        con.execute("ROLLBACK")


@pytest.mark.parametrize(
    ("column", "text", "message"),
    [
        ("TIMESTAMPTZ", "2026-07-01 12:00:00 BST", "has the zone BST"),
        ("TIMESTAMP", "2026-07-01 12:00:00 Mars/Olympus", "zone that is not known"),
        ("DATE", "2026-01-31T00:00:00+09:00", "on another day"),
        ("DATE", "31/01/26", "is no date"),
        ("DATE", "01/02/2026", "day or its month first"),
        ("TIME", "12:00:00+02", "is no time of day"),
        ("INT", "1.5", "would be rounded"),
        ("NUMBER", "15e-1", "would be rounded"),
    ],
)
def test_no_statement_guesses(con, tmp_path, column, text, message):
    con.execute(f"CREATE TABLE t (id INT, v {column})")
    for write in writers(con, tmp_path, text):
        con.execute("BEGIN")
        with pytest.raises(lakewake.DataError, match=f"column 'v' .*{message}"):
            write()
        con.execute("ROLLBACK")


@pytest.mark.parametrize(
    ("column", "given", "stored"),
    [
        ("TIMESTAMP[]", "['2026-01-01 10:00+09', NULL]", "['2026-01-01 01:00:00', NULL]"),
        ("TIMESTAMP[]", "'[2026-01-01 10:00+09]'", "['2026-01-01 01:00:00']"),
        ("STRUCT(n INT, t TIMESTAMP)", "{t: '2026-01-01 10:00+09', n: 1.5}", "{'n': 2, 't': '2026-01-01 01:00:00'}"),
        ("MAP(TEXT, TIMESTAMP)", "MAP {'k': '2026-01-01 10:00+09'}", "{k='2026-01-01 01:00:00'}"),
        ("TIMESTAMP", """'"2026-01-01 10:00+09"'::JSON""", "2026-01-01 01:00:00"),
        ("STRUCT(t TIMESTAMP)", """'{"t": "2026-01-01 10:00+09"}'::JSON""", "{'t': '2026-01-01 01:00:00'}"),
        ("TIMESTAMP", "'2026-01-01 10:00+09'::VARIANT", "2026-01-01 01:00:00"),
        ("TIMESTAMP", "'null'::JSON", None),
        ("INT", "1.5", "2"),
        ("BLOB", "'ff'", "ff"),
    ],
)
def test_text_inside_a_value_is_read_alike_and_a_number_is_cast(con, column, given, stored):
    assert value(con, f"CREATE TABLE t (v {column}); INSERT INTO t VALUES ({given}); SELECT v::TEXT FROM t") == stored


def test_a_named_index_is_a_column(con):
    frame = pa.table({"id": [1, 1, 2], "total": [1, 2, 4]}).to_pandas()
    con.execute("CREATE TABLE t (id INT, total INT)")
    con.append("t", frame.groupby("id").sum())
    con.append("t", frame[frame.total == 4].set_index("id", drop=False))
    con.append("t", frame[frame.total == 2])
    assert rows(con, "FROM t ORDER BY ALL") == [(1, 2), (1, 3), (2, 4), (2, 4)]


@pytest.mark.parametrize(
    "write",
    [
        "UPDATE t SET v = coalesce(v, {})",
        "UPDATE t SET v = CASE WHEN id = 1 THEN {} ELSE v END",
        "UPDATE t SET v = greatest(v, {})",
        "UPDATE t SET v = [v, {}][2]",
        "INSERT INTO t FROM (VALUES (2, (SELECT v FROM t)), (3, {}))",
    ],
)
@pytest.mark.parametrize("is_parameter", [False, True])
def test_a_cast_that_nobody_wrote_reads_text_alike(con, write, is_parameter):
    def run(column, text):
        con.execute(f"CREATE OR REPLACE TABLE t (id INT, v {column}); INSERT INTO t (id) VALUES (1)")
        con.execute(write.format("?"), [text]) if is_parameter else con.execute(write.format(f"'{text}'"))
        return value(con, "SELECT max(v)::TEXT FROM t")

    assert run("TIMESTAMP", "2026-01-01 10:00+09:00") == "2026-01-01 01:00:00"
    assert run("INT", "2.0") == "2"
    for column, text in [("INT", "1.5"), ("TIMESTAMPTZ", "2026-07-01 12:00:00 BST")]:
        with pytest.raises(lakewake.DataError, match=r"would be rounded|has the zone BST"):
            run(column, text)


@pytest.mark.parametrize("zone", ["UTC", "America/Lima"])
def test_a_row_is_found_by_the_text_that_it_was_stored_from(con, zone):
    text = "'2026-01-01 10:00+09:00'"
    con.execute(f"SET TimeZone = '{zone}'; CREATE TABLE t (v TIMESTAMP); CREATE TABLE s AS SELECT {text} AS v")
    con.execute("MERGE INTO t USING s ON t.v = s.v WHEN NOT MATCHED THEN INSERT *;" * 2)
    for rest in (
        "",
        f"WHERE v = {text}",
        f"WHERE v BETWEEN {text} AND {text}",
        f"WHERE v IN ({text}, '2000-01-01')",
        "WHERE EXISTS (FROM s WHERE s.v = t.v)",
        "JOIN s USING (v)",
    ):
        assert value(con, f"SELECT count(*) FROM t {rest}") == 1, rest


@pytest.mark.parametrize(
    "cast",
    ["{}::TIMESTAMP", "CAST({} AS TIMESTAMP)", "TIMESTAMP {}", "[{}][1]::TIMESTAMP::TIME", "v::TIMESTAMP::TIME"],
)
def test_a_written_cast_is_duckdbs(con, cast):
    text = "'2026-01-01 10:00+09:00'"
    assert value(con, f"SELECT hour({cast.format(text)}) FROM (SELECT {text} AS v)") == 10


@pytest.mark.parametrize(
    "subquery", ["SELECT v FROM s", "SELECT max(v) FROM s", "SELECT v FROM s WHERE t.v IS NOT NULL"]
)
def test_a_subquerys_zone_is_never_dropped_unasked(con, subquery):
    con.execute("CREATE TABLE t AS SELECT TIMESTAMP '2026-01-01 01:00' AS v")
    con.execute("CREATE TABLE s AS SELECT '2026-01-01 01:00:00Z' AS v")
    query = f"SELECT count(*) FROM t WHERE v = ({subquery})"
    assert value(con, query) == 1
    con.execute("UPDATE s SET v = '2026-01-01 10:00+09:00'")
    with pytest.raises(lakewake.Error, match="Cast it inside the subquery"):
        value(con, query)
    assert value(con, "SELECT count(*) FROM t WHERE v = (SELECT v::TIMESTAMPTZ FROM s)") == 1


def test_the_changes_of_a_query_read_text_as_the_query_does(con):
    text = "'2026-01-01 10:00+09:00'"
    query = f"SELECT id FROM t JOIN s ON v = spelled WHERE v = {text}"
    con.execute(f"""
        CREATE TABLE t (id INT, v TIMESTAMP); CREATE TABLE s AS SELECT {text} AS spelled;
        CREATE VIEW w AS {query}; CREATE STREAM changes_of_w ON VIEW w;
        CREATE DYNAMIC TABLE d TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS {query};
        INSERT INTO t VALUES (1, {text}), (2, '2026-01-01 10:00'); ALTER DYNAMIC TABLE d REFRESH""")
    assert [rows(con, f"SELECT id FROM {name}") for name in ("w", "changes_of_w", "d")] == [[(1,)]] * 3
    table = lakewake.open_table(value(con, "SELECT location FROM t$metadata"))
    assert table.scan(where=f"v = {text}").read_all()["id"].to_pylist() == [1]
