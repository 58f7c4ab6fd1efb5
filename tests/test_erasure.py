"""The recipe of docs/erasure.md leaves no byte of a person in the warehouse's folder."""

import warnings
import zlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from support.manual import ROOT, examples
from support.warehouses import KINDS, contents, rows, value

import lakewake

pytestmark = pytest.mark.filterwarnings("ignore::lakewake.LakewakeWarning")
# It is short and sorts last, so that it is the upper bound of its files.
MARKER = "zz9erased"
PEOPLE = f"SELECT range AS id, if(range = 7, '{MARKER}', 'p' || range) AS email, 0 AS visits FROM range(40)"


def avro_blocks(data):
    for block in data.split(data[-16:])[1:-1]:
        numbers = [place for place, byte in enumerate(block[:20]) if byte < 128]
        payload = block[numbers[1] + 1 :]
        yield zlib.decompress(payload, -15) if b"deflate" in data else payload


def readable(path, data):
    """The file's bytes, followed by all that is compressed in them."""
    if path.endswith(".parquet"):
        return data + repr(pq.ParquetFile(path).read().to_pylist()).encode()
    return data + b"".join(avro_blocks(data)) if path.endswith(".avro") else data


def traces(folder):
    return sorted(path for path, data in contents(folder).items() if MARKER.encode() in readable(path, data))


def checks(con):
    """The queries under "Checking it"."""
    _, text = examples(ROOT / "docs/erasure.md", "")[1]
    text = text.replace("members", "t").replace("ada@example.com", MARKER)
    return [value(con, query) for query in text.splitlines()]


def create(con, kind):
    con.execute(f"CREATE TABLE t (id BIGINT, email TEXT, visits INT) {KINDS[kind]}")
    con.execute("ALTER TABLE t SET TBLPROPERTIES ('write.parquet.compression-codec' = 'uncompressed')")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("is_alone", [False, True])
def test_a_table_forgets_a_person(con, warehouse, kind, is_alone):
    create(con, kind)
    con.execute(f"INSERT INTO t {PEOPLE}" + (" WHERE range <> 7" if is_alone else ""))
    if is_alone:
        con.execute(f"INSERT INTO t VALUES (7, '{MARKER}', 0)")
    con.execute(f"UPDATE t SET visits = 1 WHERE email = '{MARKER}'; UPDATE t SET visits = 2 WHERE id = 8")
    assert {".parquet", ".db", ".json" if "delta" in kind else ".avro"} <= {Path(p).suffix for p in traces(warehouse)}

    con.execute(f"DELETE FROM t WHERE email = '{MARKER}'; OPTIMIZE t")
    assert checks(con)[0] >= 3
    con.execute("VACUUM t RETAIN 1 VERSIONS")
    assert traces(warehouse) == []
    assert checks(con) == [0, 0, 1]
    assert value(con, "SELECT count(*) FROM t") == 39


@pytest.mark.parametrize("kind", ["iceberg-v2-mor", "iceberg-v3-mor", "delta-mor"])
def test_the_checks_notice_a_row_that_is_only_marked(con, warehouse, kind):
    create(con, kind)
    con.execute(f"INSERT INTO t {PEOPLE}; DELETE FROM t WHERE id = 7; VACUUM t RETAIN 1 VERSIONS")
    assert traces(warehouse) != []
    assert checks(con) == [0, 1, 1]


def test_a_manifest_that_stays_keeps_no_bounds_of_a_removed_file(con, warehouse):
    con.execute(f"CREATE TABLE t PARTITIONED BY (id) AS {PEOPLE} WHERE range IN (6, 7)")
    con.execute("DELETE FROM t WHERE id = 7; OPTIMIZE t; VACUUM t RETAIN 1 VERSIONS")
    assert traces(warehouse) == []
    assert rows(con, "SELECT id FROM t") == [(6,)]


@pytest.mark.parametrize("kind", ["iceberg-v3-mor", "delta-feed"])
def test_a_pipeline_forgets_a_person(con, warehouse, tmp_path, kind):
    create(con, kind)
    (tmp_path / "late.csv").write_text(f"id,email,visits\n50,p50,1\n51,{MARKER},many\n52,p52,{MARKER}\n")
    con.execute(f"""
        INSERT INTO t {PEOPLE};
        COPY INTO t FROM '{tmp_path}/late.csv' ON_ERROR = CONTINUE;
        CREATE STREAM s ON TABLE t;
        CREATE TABLE audit (id BIGINT);
        CREATE TABLE trial CLONE t;
        CREATE TABLE old AS FROM t WHERE email = '{MARKER}'; DROP TABLE old;
        APPLY CHANGES INTO latest FROM t KEYS (email) SEQUENCE BY id COLUMNS * EXCEPT (id);
        CREATE DYNAMIC TABLE d TARGET_LAG = '1 hour' AS SELECT email, avg(visits) AS mean FROM t GROUP BY email""")
    holders = {Path(path).relative_to(warehouse).as_posix() for path in traces(warehouse)}
    assert all(any(name in path for path in holders) for name in ("loaded", "applied", "state", "old"))

    for table in ("t", "trial", "latest"):
        con.execute(f"DELETE FROM {table} WHERE email = '{MARKER}'")
    for table in ("t$loaded", "trial$loaded"):
        con.execute(f"UPDATE {table} AS l SET record = NULL, reason = NULL WHERE contains(l::TEXT, '{MARKER}')")
    con.execute(f"""
        DELETE FROM latest$applied AS a WHERE contains(a::TEXT, '{MARKER}');
        UNDROP TABLE old; DROP TABLE old PURGE;
        ALTER DYNAMIC TABLE d REFRESH;
        OPTIMIZE;
        ALTER DYNAMIC TABLE d REFRESH;
        INSERT INTO audit SELECT id FROM s;
        VACUUM RETAIN 1 VERSIONS""")
    assert traces(warehouse) == []
    con.execute("INSERT INTO t VALUES (60, 'p60', 1); ALTER DYNAMIC TABLE d REFRESH")
    assert value(con, "SELECT count(*) FROM d") == value(con, "SELECT count(*) FROM t") == 41


def test_the_errors_of_failed_runs_are_erased(con, warehouse):
    con.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, email TEXT); CREATE TASK k AS SELECT sum(email::INT) FROM t;
        CREATE DYNAMIC TABLE d TARGET_LAG = '1 hour' AS SELECT email::INT AS n FROM t""")
    con.execute(f"INSERT INTO t VALUES (1, '{MARKER}')")
    for statement in ("EXECUTE TASK k", "ALTER DYNAMIC TABLE d REFRESH"):
        with pytest.raises(lakewake.Error, match=MARKER):
            con.execute(statement)
    con.execute("DELETE FROM t; OPTIMIZE; VACUUM; VACUUM RETAIN 1 VERSIONS DRY RUN")
    assert MARKER in value(con, "SELECT error_message FROM task_history()")
    con.execute("ALTER DYNAMIC TABLE d REFRESH; VACUUM RETAIN 1 VERSIONS")
    assert traces(warehouse) == []
    assert rows(con, "SELECT state, error_message LIKE '%erased%' FROM task_history()") == [("FAILED", True)]


def vacuum_warnings(con, table=""):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        con.execute(f"VACUUM {table} RETAIN 1 VERSIONS")
    return "\n".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize("format", ["iceberg", "delta"])
@pytest.mark.parametrize("query", ["SELECT id, email FROM {}", "SELECT avg(id) AS id, email FROM {} GROUP BY email"])
def test_a_chain_of_dynamic_tables_forgets_a_person(con, warehouse, format, query):
    refresh = "ALTER DYNAMIC TABLE d REFRESH; ALTER DYNAMIC TABLE e REFRESH"
    con.execute(f"""
        CREATE TABLE t PRIMARY KEY (id) AS {PEOPLE};
        CREATE DYNAMIC TABLE d USING {format} TARGET_LAG = '1 hour' AS {query.format("t")};
        CREATE DYNAMIC TABLE e USING {format} TARGET_LAG = '1 hour' AS {query.format("d")};
        DELETE FROM t WHERE id = 7; {refresh}; OPTIMIZE; {refresh}""")
    assert vacuum_warnings(con) == ""
    assert traces(warehouse) == []
    con.execute(f"INSERT INTO t VALUES (60, 'p60', 1); {refresh}")
    assert value(con, "SELECT count(*) FROM e") == 40


@pytest.mark.parametrize(
    ("kind", "holder", "expected"),
    [
        (kind, holder, expected)
        for kind in ("iceberg-v3", "delta-plain")
        for holder, expected in [
            ("CREATE STREAM s ON TABLE t", "and not 1, for the stream main.public.s."),
            ("CREATE DYNAMIC TABLE d TARGET_LAG = '1 hour' AS FROM t", "for the dynamic table main.public.d."),
            ("CREATE TABLE c CLONE t", "keeps 1 old file of main.public.t for the clone main.public.c."),
            ("CREATE TABLE c CLONE t; DROP TABLE c", "for the dropped clone main.public.c."),
        ]
    ]
    + [("iceberg-v3", "ALTER TABLE t CREATE TAG audit", "keeps 2 versions of main.public.t, and not 1, for the tag")],
)
def test_vacuum_says_what_it_keeps_and_for_whom(con, kind, holder, expected):
    create(con, kind)
    con.execute(f"INSERT INTO t {PEOPLE}; {holder}; DELETE FROM t WHERE id = 7")
    assert expected in vacuum_warnings(con, "t")
    assert expected in vacuum_warnings(con)


def test_vacuum_is_silent_about_a_clone_that_it_frees(con, warehouse):
    con.execute(f"CREATE TABLE t AS {PEOPLE}; CREATE TABLE z CLONE t")
    con.execute("DELETE FROM t WHERE id = 7; DELETE FROM z WHERE id = 7; OPTIMIZE")
    assert vacuum_warnings(con) == ""
    assert traces(warehouse) == []


def test_vacuum_says_that_it_leaves_a_registered_log(con, tmp_path):
    write_deltalake(tmp_path / "theirs", pa.table({"email": [MARKER, "bo"]}))
    con.execute("CREATE TABLE t LOCATION ?", [str(tmp_path / "theirs")])
    con.execute(f"DELETE FROM t WHERE email = '{MARKER}'")
    assert "leaves 1 older version in the log of main.public.t" in vacuum_warnings(con, "t")
