"""A UUID column equals any spelling of its values, although it is read as text."""

import pyarrow as pa
import pytest
from support.warehouses import folder_of, rows, value

import lakewake

UPPER = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"
OTHER = "b0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"


@pytest.fixture(autouse=True)
def _tables(con):
    con.execute(f"""
        CREATE TABLE t (u UUID PRIMARY KEY, n INT, s STRUCT(u UUID), l UUID[]);
        INSERT INTO t VALUES ('{UPPER}', 1, {{u: '{UPPER}'}}, ['{UPPER}']);
        INSERT INTO t VALUES ('{OTHER}', 2, {{u: '{OTHER}'}}, ['{OTHER}']);
        CREATE TABLE texts (x TEXT PRIMARY KEY); INSERT INTO texts VALUES ('{UPPER}'), ('no uuid')""")


@pytest.mark.parametrize("spelling", [UPPER, UPPER.lower(), UPPER.replace("-", ""), "{" + UPPER + "}"])
def test_each_way_to_compare(con, spelling):
    con.execute("CREATE SECURE VIEW v AS SELECT u AS id, n FROM t")
    for source in (
        "t WHERE u = :u",
        "t WHERE u = '%'",
        "t WHERE NOT '%' <> u",
        "t WHERE u IN ('%', 'no uuid')",
        "t WHERE u IN ['%']",
        "t WHERE u = ANY (['%'])",
        "t WHERE u BETWEEN '%' AND '%'",
        "t WHERE u <= '%'",
        "t WHERE u IS NOT DISTINCT FROM '%'",
        "t, (SELECT parse_json('[\"%\"]') AS j) WHERE u = j:[0]",
        "t WHERE (u, n) = ('%', 1)",
        "t WHERE (u, n) IN (('%', 1::BIGINT), ('no uuid', 2))",
        "t WHERE n = 1 AND (SELECT u FROM t WHERE n = 1) = '%'",
        "t WHERE s.u = '%'",
        "t WHERE l[1] = '%'",
        "t WHERE list_contains(l, '%')",
        "(SELECT n, unnest(l) AS e FROM t) WHERE e = '%'",
        "v WHERE id = '%'",
        "t JOIN (VALUES ('%')) o(u) USING (u)",
        "t WHERE u IN (SELECT x FROM texts)",
        "texts LEFT JOIN t ON x = u WHERE n > 0",
        "t WHERE EXISTS (FROM texts WHERE x = u)",
        "(SELECT u, max(n) AS n FROM t GROUP BY u HAVING u = '%')",
        "(WITH c AS MATERIALIZED (FROM t UNION FROM t) FROM c WHERE u = '%')",
        "t CHANGES (INFORMATION => DEFAULT) AT (VERSION => 'beginning') WHERE u = '%'",
        "row_history('t') WHERE u = '%'",
    ):
        parameters = {"u": spelling} if ":u" in source else None
        assert con.execute("SELECT n FROM " + source.replace("%", spelling), parameters).fetchall() == [(1,)], source
    found = lakewake.open_table(folder_of(con, "t")).scan(where=f"u = '{spelling}'").read_all()
    assert found["u"].to_pylist() == [UPPER.lower()]


def test_text_is_still_compared_as_text(con):
    assert con.execute("SELECT u FROM t").arrow().schema.types == [pa.string()]
    assert rows(con, "FROM texts WHERE x = ?", UPPER.lower()) == []
    assert value(con, "SELECT count(*) FROM t WHERE upper(u) = ?", UPPER) == 1
    assert rows(con, "FROM (SELECT u FROM t UNION ALL FROM texts) WHERE u = ?", UPPER) == [(UPPER,)]
    assert rows(con, "SELECT n FROM t WHERE u > 'b'") == [(2,)]


def test_writes_find_the_row(con):
    con.execute(f"""
        MERGE INTO t USING (SELECT '{UPPER}' AS u) o ON t.u = o.u
        WHEN MATCHED THEN UPDATE SET n = 5 WHEN NOT MATCHED THEN INSERT (u) VALUES (o.u);
        UPDATE t SET n = n + 1 FROM texts WHERE u = x""")
    assert rows(con, "SELECT n FROM t ORDER BY n") == [(2,), (6,)]
    assert value(con, "DELETE FROM t WHERE u = ?", UPPER) == 1


def test_an_incremental_join_follows_both_sides(con):
    con.execute("""
        CREATE DYNAMIC TABLE d TARGET_LAG = DOWNSTREAM REFRESH_MODE = INCREMENTAL
        AS SELECT n, x FROM t JOIN texts ON u = x""")
    con.execute(f"INSERT INTO texts VALUES ('{OTHER.upper()}'); ALTER DYNAMIC TABLE d REFRESH")
    con.execute("UPDATE t SET n = 7 WHERE n = 1; ALTER DYNAMIC TABLE d REFRESH")
    assert rows(con, "FROM d ORDER BY n") == [(2, OTHER.upper()), (7, UPPER)]


def test_the_rows_of_a_changelog(con):
    con.execute("UPDATE t SET n = 3 WHERE n = 1")
    for part in ("_after.u", "_before.u", "_after.s.u"):
        assert rows(con, f"SELECT _after.n FROM changelog('t') WHERE {part} = '{UPPER}'") == [(3,)]


def test_a_delta_table_warns_that_it_holds_text(con):
    for statement in ("CREATE TABLE d (a UUID) USING delta", "ALTER TABLE d ADD COLUMN b UUID[]"):
        with pytest.warns(lakewake.LakewakeWarning, match="Delta has no UUID type"):
            con.execute(statement)
    con.execute(f"INSERT INTO d (a) VALUES ('{UPPER}'::UUID)")
    assert rows(con, f"SELECT a FROM d WHERE a = '{UPPER}'::UUID") == [(UPPER.lower(),)]
