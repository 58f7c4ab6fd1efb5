"""Sinks that a warehouse keeps, with a real PostgreSQL as their target."""

import shutil
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg2
import pytest
from support import manual
from support.command import output
from support.seeds import repeats, seeded
from support.server import Server
from support.tasks import once, runner, runner_command, wait_until
from support.warehouses import FORMATS, rows, value

import lakewake

pytestmark = pytest.mark.filterwarnings("ignore:.*and repaired:lakewake.LakewakeWarning")


class Target:
    """A database, whose password sinks find in their environment."""

    def __init__(self, connection):
        self.connection, info = connection, connection.info
        self.address = f"postgresql://{info.user}@{info.host}:{info.port}/{info.dbname}"
        self.into = f"INTO '{self.address}' TABLE 'mirror'"

    def run(self, sql):
        with self.connection.cursor() as cursor:
            cursor.execute(sql)
            return cursor.description and cursor.fetchall()

    def rows(self):
        exists = self.run("SELECT to_regclass('mirror') IS NOT NULL") == [(True,)]
        return Counter(self.run("SELECT * FROM mirror")) if exists else None

    def equals(self, con, source):
        return self.rows() == Counter(rows(con, f"FROM {source}"))


@pytest.fixture
def target(database, monkeypatch):
    with closing(psycopg2.connect(database)) as connection:
        connection.autocommit = True
        monkeypatch.setenv("PGPASSWORD", connection.info.password)
        yield Target(connection)


def make_table(con, name="t", table_format="iceberg", values="(1, 'a'), (2, 'b')"):
    con.execute(f"CREATE OR REPLACE TABLE {name} (id INT PRIMARY KEY, v TEXT) USING {table_format}")
    con.execute(f"INSERT INTO {name} VALUES {values}")


def refresh(con, name="s"):
    return rows(con, f"ALTER SINK {name} REFRESH")[0]


def shown(con, columns):
    return rows(con, f"SELECT {columns} FROM (DESCRIBE SINK s)")[0]


def pending(con):
    return rows(con, "SELECT commits_pending, lag_seconds > 0 FROM lakewake_metrics() WHERE kind = 'sink'")[0]


@pytest.mark.parametrize("table_format", FORMATS)
def test_a_table_is_copied_and_followed(con, target, table_format):
    make_table(con, table_format=table_format)
    con.execute(f"CREATE SINK s FROM t {target.into}")
    assert (target.rows(), pending(con)) == (None, (1, True))
    assert (refresh(con), pending(con)) == (("COPY", 2, 0, 0), (0, False))
    con.execute("INSERT INTO t VALUES (3, 'c'); UPDATE t SET v = 'x' WHERE id = 1; DELETE FROM t WHERE id = 2")
    assert pending(con) == (3, True)
    assert rows(con, "ALTER SINK s VERIFY") == [(False, True, 0, 0, 0, None)]
    assert (refresh(con), refresh(con)) == (("CHANGES", 1, 1, 1), ("NO_DATA", 0, 0, 0))
    assert target.rows() == Counter([(1, "x"), (3, "c")])
    target.run("UPDATE mirror SET v = 'edited' WHERE id = 3")
    assert rows(con, "ALTER SINK s VERIFY") == [(False, False, 0, 0, 1, "different: id = 3")]


@pytest.mark.parametrize("is_in_postgres", [False, True])
def test_the_history_has_one_row_for_each_idle_stretch(tmp_path, database, target, is_in_postgres):
    opened = lakewake.connect(database, location=tmp_path) if is_in_postgres else lakewake.connect(tmp_path)
    with opened as con:
        make_table(con)
        con.execute(f"CREATE SINK s FROM t {target.into}")
        for change in ["", "", "", "UPDATE t SET v = 'x' WHERE id = 1", "DELETE FROM t", "", ""]:
            con.execute(change)
            refresh(con)
        assert rows(con, "SELECT state, action, rows_inserted, rows_updated, rows_deleted FROM SINK_HISTORY()") == [
            ("SUCCEEDED", "NO_DATA", 0, 0, 0),
            ("SUCCEEDED", "CHANGES", 0, 0, 2),
            ("SUCCEEDED", "CHANGES", 0, 1, 0),
            ("SUCCEEDED", "NO_DATA", 0, 0, 0),
            ("SUCCEEDED", "COPY", 2, 0, 0),
        ]
        assert rows(con, "SELECT max(end_time) FROM SINK_HISTORY()") == [shown(con, "last_run_time")]
        assert rows(con, "FROM SINK_HISTORY(ERROR_ONLY => TRUE)") == []


VIEWS = {
    "FROM a WHERE n % 3 <> 0": "",
    "SELECT a.id, a.n, b.n AS m FROM a LEFT JOIN b ON a.g = b.id": "KEY (id)",
    "SELECT g, count(*) AS c, sum(n) AS total, max(n) AS top FROM a GROUP BY g": "",
    "SELECT n * 100 + id AS moving, g, g AS again FROM a": "KEY (moving)",
    "SELECT DISTINCT g, n FROM (FROM a UNION ALL FROM b)": "KEY (g, n)",
    "FROM a QUALIFY row_number() OVER (PARTITION BY g ORDER BY n, id) = 1": "KEY (g)",
}


@pytest.mark.parametrize("seed", range(repeats(1, soak=20)))
@pytest.mark.parametrize("query", VIEWS)
def test_a_target_equals_its_view(con, target, monkeypatch, query, seed):
    monkeypatch.setenv("LAKEWAKE_SINK_PIECE_BYTES", "40")
    chance = seeded(f"{query} {seed}")
    for name, table_format in zip("ab", FORMATS, strict=True):
        con.execute(f"CREATE TABLE {name} (id INT PRIMARY KEY, g INT, n INT) USING {table_format}")
        con.execute(f"INSERT INTO {name} SELECT range, range % 5, range % 7 FROM range(20)")
    con.execute(f"CREATE VIEW v AS {query}; CREATE SINK s FROM v {target.into} {VIEWS[query]}")
    assert (refresh(con)[0], target.equals(con, "v")) == ("COPY", True)
    for step in range(4):
        for name in chance.choices("aab", k=2):
            con.execute(f"""
                UPDATE {name} SET n = {chance.randrange(9)}, g = {chance.randrange(7)} WHERE id % 6 = {step};
                DELETE FROM {name} WHERE id = {chance.randrange(20)};
                INSERT INTO {name} SELECT max(id) + 1, {chance.randrange(7)}, {chance.randrange(9)} FROM {name}""")
        assert refresh(con)[0] in ("CHANGES", "NO_DATA")
        assert target.equals(con, "v")
    assert value(con, "SELECT is_running FROM (SHOW SINKS)") is False
    assert rows(con, "ALTER SINK s VERIFY")[0][:2] == (True, False)


def test_a_view_pairs_updates_on_the_sinks_key_across_batches(con, target):
    con.execute("CREATE TABLE t AS SELECT range + 1 AS id, 0 AS n FROM range(40000); CREATE VIEW v AS FROM t")
    con.execute(f"CREATE SINK s FROM v {target.into} KEY (id); ALTER SINK s REFRESH")
    con.execute("UPDATE t SET n = 1; INSERT INTO t VALUES (0, 1)")
    assert refresh(con) == ("CHANGES", 1, 40_000, 0)
    assert target.run("SELECT count(*), min(n) FROM mirror") == [(40_001, 1)]


def test_a_view_gives_the_types_that_a_table_would(con, target):
    make_table(con)
    columns = """id, [id, NULL] AS l, {'a': v} AS st, MAP {v: id} AS m, uuid_extract_version(u) AS version, u,
        id::HUGEINT AS huge, TIMESTAMPTZ '2026-01-31 12:00:00+00' + to_days(id) AS moment, v::BLOB AS bytes"""
    con.execute(f"""
        CREATE VIEW v AS SELECT {columns} FROM (SELECT *, '0192d7a5-7f3e-7c11-8a2b-3c4d5e6f7a8b'::UUID AS u FROM t);
        CREATE SINK s FROM v {target.into} KEY (id); SET TimeZone = 'Asia/Tokyo'; ALTER SINK s REFRESH;
        UPDATE t SET v = 'x' WHERE id = 1; ALTER SINK s REFRESH; SET TimeZone = 'UTC'; CREATE TABLE kept AS FROM v;
        CREATE SINK twin FROM kept INTO '{target.address}' TABLE 'twin' KEY (id); ALTER SINK twin REFRESH""")
    assert target.run("SELECT mirror::text FROM mirror ORDER BY id") == target.run(
        "SELECT twin::text FROM twin ORDER BY id"
    )


def test_the_copy_of_a_view_goes_on_at_its_own_versions(con, warehouse, target, monkeypatch):
    monkeypatch.setenv("LAKEWAKE_SINK_PIECE_BYTES", "100")
    con.execute("CREATE TABLE t AS SELECT range AS id, 'old' AS v FROM range(60); CREATE VIEW v AS FROM t")
    con.execute(f"CREATE SINK s FROM v {target.into} KEY (id)")
    # The catalog refuses the run's fifth note, which stops the run between two pieces.
    with closing(sqlite3.connect(warehouse / "catalog.db", isolation_level=None)) as catalog:
        catalog.executescript("""
            CREATE TABLE notes (n INT);
            CREATE TRIGGER stop BEFORE UPDATE ON lakewake_sink_definitions BEGIN
              INSERT INTO notes VALUES (1); SELECT raise(ABORT, 'stopped') FROM notes LIMIT 1 OFFSET 4;
            END""")
        with pytest.raises(lakewake.Error, match="stopped"), pytest.warns(lakewake.LakewakeWarning):
            refresh(con)
        catalog.execute("DROP TRIGGER stop")
    con.execute("DELETE FROM t WHERE id < 3; UPDATE t SET v = 'new' WHERE id = 59; VACUUM t RETAIN 1 VERSIONS")
    _, inserted, updated, deleted = refresh(con)
    assert (0 < inserted < 60, updated, deleted, target.equals(con, "v")) == (True, 1, 3, True)


def test_a_view_reads_with_its_owners_rights(con, target):
    make_table(con)
    con.execute("CREATE USER ann PASSWORD = 'a long secret'; GRANT SELECT ON TABLE t TO ann; CREATE VIEW v AS FROM t")
    con.execute(f"GRANT OWNERSHIP ON VIEW v TO ann; CREATE SINK s FROM v {target.into}; ALTER SINK s REFRESH")
    con.execute("REVOKE SELECT ON TABLE t FROM ann; INSERT INTO t VALUES (3, 'private')")
    with pytest.raises(lakewake.Error, match="'ann', whose view this is, lacks SELECT"):
        refresh(con)
    assert target.rows() == Counter([(1, "a"), (2, "b")])


def test_a_changed_view_is_compared_anew(con, target):
    make_table(con)
    con.execute("CREATE MACRO dress(x) AS x || '!'; CREATE VIEW v AS SELECT id, dress(v) AS v FROM t")
    con.execute(f"CREATE SINK s FROM v {target.into}; ALTER SINK s REFRESH")
    for change, action in [
        ("CREATE OR REPLACE VIEW v AS SELECT id, dress(v) AS v FROM t", "NO_DATA"),
        ("ALTER TABLE t ADD COLUMN unused INT", "NO_DATA"),
        ("CREATE OR REPLACE MACRO dress(x) AS x || '?'", "REPAIR"),
        ("ALTER TABLE t DROP COLUMN v; ALTER TABLE t ADD COLUMN v TEXT", "REPAIR"),
        ("CREATE OR REPLACE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (2, 'x'), (5, 'y')", "REPAIR"),
        ("CREATE OR REPLACE VIEW v AS FROM t WHERE id > 2", "REPAIR"),
    ]:
        con.execute(change)
        assert (refresh(con)[0], target.equals(con, "v")) == (action, True), change


def test_the_source_is_whatever_has_its_name(con, target):
    make_table(con, "staged", "delta", "(2, 'b'), (3, 'c')")
    make_table(con)
    con.execute(f"CREATE SINK s FROM t {target.into} KEY (id); ALTER SINK s REFRESH")
    for away, back in [("DROP TABLE t", "UNDROP TABLE t"), ("ALTER TABLE t RENAME TO u", "ALTER TABLE u RENAME TO t")]:
        con.execute(away)
        with pytest.raises(lakewake.Error, match="was dropped or renamed"):
            refresh(con)
        con.execute(f"{back}; UPDATE t SET v = v || '+' WHERE id = 1")
        assert refresh(con) == ("CHANGES", 0, 1, 0)
    con.execute("ALTER TABLE t SWAP WITH staged")
    assert (pending(con), refresh(con)[0], target.equals(con, "t")) == ((1, True), "REPAIR", True)
    make_table(con, values="(4, 'd')")
    assert (refresh(con)[0], target.equals(con, "t")) == ("REPAIR", True)
    con.execute("ALTER TABLE t RENAME COLUMN id TO code; ALTER SINK s REFRESH; ALTER TABLE t RENAME TO u")
    assert (shown(con, "key"), target.run("SELECT code FROM mirror")) == (("code",), [(4,)])
    con.execute(f"CREATE OR REPLACE SINK s FROM u {target.into}")
    assert refresh(con)[0] == "NO_DATA"


def test_a_new_sink_goes_on_from_a_dropped_one(con, target):
    make_table(con)
    con.execute(f"CREATE SINK s FROM t {target.into}; ALTER SINK s REFRESH; DROP SINK s")
    assert target.equals(con, "t")
    con.execute(f"DELETE FROM t WHERE id = 1; CREATE SINK next FROM t {target.into}")
    assert refresh(con, "next") == ("CHANGES", 0, 0, 1)


def test_two_sinks_do_not_fight_over_one_target(con, target):
    make_table(con)
    make_table(con, "u", values="(7, 'g')")
    con.execute(f"CREATE SINK s FROM t {target.into} TAKE OVER; ALTER SINK s REFRESH")
    second = f"CREATE OR REPLACE SINK second FROM u INTO '{target.address}' TABLE 'public.mirror'"
    with pytest.raises(lakewake.Error, match="another source"):
        con.execute(f"{second}; ALTER SINK second REFRESH")
    assert target.equals(con, "t")
    con.execute(f"{second} TAKE OVER; ALTER SINK second REFRESH")
    with pytest.raises(lakewake.Error, match="another source"):
        refresh(con)
    assert target.equals(con, "u")


def test_a_table_with_rows_of_its_own_must_be_taken_over(con, target):
    make_table(con)
    target.run("CREATE TABLE mirror (id INT PRIMARY KEY, v TEXT); INSERT INTO mirror VALUES (9, 'theirs')")
    with pytest.raises(lakewake.Error, match="TAKE OVER"):
        con.execute(f"CREATE SINK s FROM t {target.into}; ALTER SINK s REFRESH")
    assert target.rows() == Counter([(9, "theirs")])
    con.execute(f"CREATE OR REPLACE SINK s FROM t {target.into} TAKE OVER; ALTER SINK s REFRESH")
    assert (target.equals(con, "t"), shown(con, "takes_over")) == (True, (False,))


def test_only_committed_rows_are_sent(con, rival, target):
    make_table(con)
    con.execute(f"CREATE SINK s FROM t {target.into}")
    rival.execute("BEGIN; INSERT INTO t VALUES (3, 'open')")
    con.execute("BEGIN; INSERT INTO t VALUES (4, 'committed by the ALTER'); ALTER SINK s REFRESH; ROLLBACK")
    rival.execute("ROLLBACK")
    assert (len(target.rows()), target.equals(rival, "t")) == (3, True)


@pytest.mark.parametrize("table_format", FORMATS)
def test_vacuum_keeps_what_a_sink_needs_for_a_time(con, target, clock, table_format):
    make_table(con, table_format=table_format)
    con.execute(f"CREATE SCHEMA exports; CREATE SINK exports.s FROM t {target.into}; ALTER SINK exports.s REFRESH")
    churn = "UPDATE t SET v = v || '+'; UPDATE t SET v = v || '+'; VACUUM t RETAIN 1 VERSIONS"
    for steps in (churn, f"DROP SCHEMA exports CASCADE; {churn}; UNDROP SCHEMA exports"):
        con.execute(steps)
        assert refresh(con, "exports.s") == ("CHANGES", 0, 2, 0)
    assert 13 < value(con, "SELECT seconds_until_stale / 86400 FROM lakewake_metrics()") <= 14
    clock.advance(15)
    con.execute(churn)
    assert (refresh(con, "exports.s")[0], target.equals(con, "t")) == ("REPAIR", True)


@pytest.mark.parametrize("kind", ["backup", "folder"])
def test_a_copy_writes_only_once_it_has_taken_over(con, warehouse, tmp_path, target, kind):
    make_table(con, table_format="delta")
    con.execute(f"CREATE SINK s FROM t {target.into}; ALTER SINK s REFRESH")
    copy = tmp_path / "copy"
    output("backup", warehouse, copy) if kind == "backup" else shutil.copytree(warehouse, copy)
    con.execute("INSERT INTO t VALUES (3, 'original'); INSERT INTO t VALUES (5, 'later'); ALTER SINK s REFRESH")
    with lakewake.connect(copy) as copied:
        copied.execute("INSERT INTO t VALUES (4, 'the same version, with other rows')")
        with pytest.raises(lakewake.Error, match="is a copy"):
            refresh(copied)
        assert (once(runner_command(copy)).returncode, target.equals(con, "t")) == (1, True)
        copied.execute("ALTER WAREHOUSE TAKE OVER")
        with pytest.raises(lakewake.Error, match=r"ahead of the source.*TAKE OVER"):
            refresh(copied)
        copied.execute(f"CREATE OR REPLACE SINK s FROM t {target.into} TAKE OVER")
        assert (refresh(copied)[0], target.equals(copied, "t")) == ("REPAIR", True)


def test_a_sink_refreshes_the_dynamic_tables_that_wait_for_a_reader(con, warehouse, target):
    make_table(con)
    con.execute(f"""
        CREATE DYNAMIC TABLE loud TARGET_LAG = DOWNSTREAM INITIALIZE = ON_SCHEDULE AS SELECT id, upper(v) AS v FROM t;
        CREATE DYNAMIC TABLE slow TARGET_LAG = '1 day' AS SELECT count(*) AS n FROM t;
        CREATE VIEW v AS FROM loud, slow; CREATE SINK s FROM v {target.into} KEY (id);
        ALTER DYNAMIC TABLE loud SUSPEND""")
    with pytest.raises(lakewake.Error, match="has not been filled"):
        refresh(con)
    con.execute("ALTER DYNAMIC TABLE loud RESUME")
    with runner(runner_command(warehouse)):
        wait_until(lambda: target.rows() == Counter([(1, "A", 2), (2, "B", 2)]))
        con.execute("DELETE FROM t WHERE id = 1")
        wait_until(lambda: target.rows() == Counter([(2, "B", 2)]) and pending(con) == (0, False))
    con.execute("DELETE FROM t")
    assert pending(con) == (1, True)


def test_one_round_does_what_is_due(con, warehouse, target):
    make_table(con)
    con.execute(f"CREATE SINK s FROM t {target.into} TARGET_LAG = '1 hour'")
    command = runner_command(warehouse)
    assert "sink main.public.s  SUCCEEDED  COPY, 2 rows inserted" in once(command).stderr
    con.execute("INSERT INTO t VALUES (3, 'c')")
    assert (once(command).returncode, len(target.rows())) == (0, 2)
    con.execute("ALTER SINK s UNSET TARGET_LAG; ALTER SINK s SUSPEND")
    assert (once(command).returncode, len(target.rows())) == (0, 2)
    con.execute(
        "CREATE TASK fill WHEN true AS INSERT INTO t VALUES (4, 'd'); ALTER TASK fill RESUME; ALTER SINK s RESUME"
    )
    assert (once(command).returncode, len(target.rows())) == (0, 4)


def test_a_server_retries_its_sinks_and_leaves_idle_ones_alone(con, warehouse, target):
    make_table(con)
    target.run("CREATE TABLE mirror (id INT PRIMARY KEY, v TEXT); INSERT INTO mirror VALUES (9, 'in the way')")
    con.execute(f"CREATE SINK s FROM t {target.into}; CREATE TASK tick SCHEDULE = '1 SECOND' AS SELECT 1")
    with Server(warehouse):
        wait_until(lambda: shown(con, "consecutive_failures > 1") == (True,))
        target.run("DROP TABLE mirror")
        wait_until(lambda: shown(con, "last_action, last_error, consecutive_failures") == ("COPY", None, 0))
        before = shown(con, "last_run_time")
        con.execute("ALTER TASK tick RESUME")
        wait_until(lambda: value(con, "SELECT count(*) FROM TASK_HISTORY()") > 1)
        assert shown(con, "last_run_time") == before
        con.execute("ALTER TABLE t RENAME COLUMN v TO word")
        wait_until(
            lambda: target.run("SELECT count(*) FROM information_schema.columns WHERE column_name = 'word'")[0][0]
        )


def test_runners_and_statements_take_turns(con, rival, warehouse, target):
    make_table(con)
    con.execute(f"CREATE SINK s FROM t {target.into}")
    with Server(warehouse) as one, Server(warehouse) as two, ThreadPoolExecutor() as pool:
        for number in range(3, repeats(8, soak=100)):
            con.execute("INSERT INTO t VALUES (?, 'n')", [number])
            list(pool.map(refresh, [con, rival]))
            assert target.equals(con, "t")
    assert "FAILED" not in "".join(one.lines + two.lines)


def test_a_catalog_in_postgres_keeps_sinks(database, target, tmp_path):
    with lakewake.connect(database, location=tmp_path / "tables") as con:
        make_table(con)
        con.execute(f"CREATE SINK s FROM t {target.into}; ALTER SINK s REFRESH; DELETE FROM t WHERE id = 1")
        assert (once(runner_command(database)).returncode, target.rows()) == (0, Counter([(2, "b")]))
        assert (shown(con, "last_action, is_running"), pending(con)) == (("CHANGES", False), (0, False))


def test_the_manual(target, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = manual.ROOT / "docs" / "sink-statements.md"
    manual.run_page(manual.copy_with(page, {"postgresql://app@db.example.com/shop": target.address}), "services")
    assert target.run("SELECT * FROM spending") == [("ann", 45)]


def test_the_recipe(target, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = manual.ROOT / "docs" / "recipes" / "postgres-copy.md"
    manual.run_recipe(manual.copy_with(page, {"postgresql://app@db.example.com/shop": target.address}), "services")
    assert target.run("SELECT * FROM products ORDER BY id") == [(1, "tea", 320, None), (3, "oil", 900, 4)]
