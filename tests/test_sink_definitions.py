"""CREATE SINK and its like, as far as they need no target. services/test_sink_statements.py has the rest."""

import socket
import sqlite3
from contextlib import closing

import pytest
from support.server import PASSWORD, Server, query
from support.tasks import once, runner, runner_command, wait_until
from support.warehouses import FORMATS, contents, data_files, folder_of, rows, value

import lakewake


@pytest.fixture
def port():
    """A socket of the test's own, which refuses connections until it is told to listen."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


@pytest.fixture
def into(con, port):
    con.execute("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a')")
    return f"INTO 'postgresql://app@127.0.0.1:{port.getsockname()[1]}/shop' TABLE 'mirror'"


def show(con, columns):
    return rows(con, f"SELECT {columns} FROM (SHOW SINKS IN ACCOUNT)")


def fail(con, name):
    with pytest.raises(lakewake.Error, match="refused"):
        con.execute(f"ALTER SINK {name} REFRESH")


def test_an_erasure_takes_the_messages_of_failed_runs(con, warehouse, into):
    con.execute(f"CREATE SINK s FROM t {into}")
    fail(con, "s")
    assert any(b"refused" in data for data in contents(warehouse).values())
    con.execute("VACUUM RETAIN 1 VERSIONS")
    assert not any(b"refused" in data for data in contents(warehouse).values())
    assert "erased" in str(show(con, "*"))


def test_a_sink_is_made_altered_and_dropped(con, rival, into):
    con.execute(f"CREATE SINK s FROM t {into} KEY (ID) TARGET_LAG = '120 seconds' TAKE OVER COMMENT = 'for the shop'")
    con.execute(f"CREATE SINK IF NOT EXISTS s FROM t {into}")
    columns = "name, source_name, target, key, target_lag, takes_over, state, comment"
    assert show(rival, columns) == [
        ("s", "main.public.t", "mirror", "id", "2 minutes", True, "started", "for the shop")
    ]
    con.execute("ALTER SINK s SUSPEND; ALTER SINK s SET TARGET_LAG = '1 hour'")
    assert rows(rival, "SELECT state, target_lag FROM (DESCRIBE SINK S)") == [("suspended", "1 hour")]
    con.execute("ALTER SINK s RESUME; ALTER SINK s UNSET TARGET_LAG")
    assert show(con, "state, target_lag") == [("started", None)]
    con.execute(f"CREATE OR REPLACE SINK s FROM t {into}")
    assert show(con, "key, takes_over, comment") == [(None, False, "")]
    con.execute("DROP SINK s; DROP SINK IF EXISTS s; ALTER SINK IF EXISTS s REFRESH")
    assert show(con, "name") == []


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("CREATE SINK s FROM t {}", "exists already"),
        ("CREATE SINK other FROM t {}", "main.public.s has the same target"),
        ("CREATE OR REPLACE SINK s FROM absent {}", "absent"),
        ("CREATE OR REPLACE SINK s FROM news {}", "is a stream"),
        ("CREATE OR REPLACE SINK s FROM scratch {}", "in memory"),
        ("CREATE OR REPLACE SINK s FROM keyless {}", "Add KEY"),
        ("CREATE OR REPLACE SINK s FROM t {} KEY (absent)", "absent"),
        ("CREATE OR REPLACE SINK s FROM t {} KEY (id) KEY (v)", "KEY is given twice"),
        ("CREATE OR REPLACE SINK s FROM t {} TARGET_LAG = 'DOWNSTREAM'", "whole number"),
        ("CREATE OR REPLACE SINK s FROM t {} FORMAT upsert", "(?i)format"),
        ("CREATE OR REPLACE SINK s FROM t {} OPTIONS ('colour' = 'red')", "colour"),
        ("CREATE OR REPLACE SINK s FROM t INTO 'ftp://127.0.0.1/x' TABLE 'x'", "starts with"),
        ("CREATE OR REPLACE SINK s FROM stamped {}", r"now\(\)"),
        ("CREATE OR REPLACE SINK s FROM drawn {}", r"random\(\)"),
        ("CREATE OR REPLACE SINK s FROM clashing {}", "its changes need that name"),
        ("CREATE TASK makes AS CREATE SINK other FROM t {}", "CREATE SINK"),
        ("ALTER SINK s PAUSE", "REFRESH, VERIFY"),
        ("DROP SINK absent", "There is no sink absent"),
    ],
)
def test_mistakes_change_nothing(con, into, statement, message):
    con.execute(f"""
        CREATE SINK s FROM t {into}; CREATE STREAM news ON TABLE t; CREATE TABLE keyless (id INT);
        CREATE TEMP TABLE scratch (id INT); CREATE VIEW stamped AS SELECT id, now() AS seen FROM t;
        CREATE VIEW drawn AS SELECT id, random() AS luck FROM t;
        CREATE VIEW clashing AS SELECT id, v AS _change_type FROM t""")
    before = show(con, "*")
    with pytest.raises(lakewake.Error, match=message):
        con.execute(statement.format(into))
    assert show(con, "*") == before


@pytest.mark.parametrize(
    "target",
    [
        "'postgresql://app:hunter2@127.0.0.1/shop' TABLE 'x'",
        "'postgresql://app@127.0.0.1/shop?password=hunter2' TABLE 'x'",
        "'postgresql://app:hunter2@127.0.0.1/shop' TABEL 'x'",
        "'mysql://app:hunter2@127.0.0.1/shop' TABLE 'x'",
        "'kafka://127.0.0.1' TOPIC 'x' OPTIONS ('sasl.password' = 'hunter2')",
    ],
)
def test_no_secret_is_stored_or_shown(con, warehouse, into, target):
    with pytest.raises(lakewake.Error) as refusal:
        con.execute(f"CREATE SINK s FROM t INTO {target}")
    assert "hunter2" not in str(refusal.value)
    assert not any(b"hunter2" in stored for stored in contents(warehouse).values())


def test_a_sinks_metrics_need_select_on_its_schema_and_its_source(con, warehouse, into):
    con.execute(f"""
        CREATE USER ann PASSWORD = '{PASSWORD}'; CREATE SCHEMA feeds;
        CREATE SINK feeds.s FROM public.t {into}; ALTER SINK feeds.s SUSPEND""")
    fail(con, "feeds.s")
    with Server(warehouse) as server, server.connect() as client:
        for change, expected in [
            ("GRANT SELECT ON SCHEMA feeds TO ann; GRANT INSERT ON t TO ann", []),
            ("GRANT SELECT ON t TO ann", [("sink", "s", 1, 1)]),
            ("REVOKE SELECT ON SCHEMA feeds FROM ann", []),
            ("GRANT SELECT ON SCHEMA feeds TO ann; ALTER TABLE t RENAME TO u", []),
        ]:
            con.execute(change)
            measured = "SELECT kind, name, commits_pending, consecutive_failures FROM lakewake_metrics()"
            assert query(client, measured) == expected, change


def test_sinks_are_the_administrators(con, warehouse, into):
    con.execute(f"""
        CREATE USER ann PASSWORD = '{PASSWORD}'; CREATE SCHEMA hers; GRANT OWNERSHIP ON SCHEMA hers TO ann;
        GRANT ALL ON SCHEMA public TO ann; CREATE SINK hers.s FROM t {into}; ALTER SINK hers.s SUSPEND""")
    fail(con, "hers.s")
    with Server(warehouse) as server, server.connect() as client:
        assert query(client, "SHOW SINKS IN ACCOUNT") == query(client, "FROM SINK_HISTORY()") == []
        alterations = [f"ALTER SINK hers.s {action}" for action in ("REFRESH", "VERIFY", "RESUME", "UNSET TARGET_LAG")]
        others = ["DESCRIBE SINK hers.s", "DROP SINK hers.s", "DROP SCHEMA hers CASCADE"]
        others += ["SHOW CREATE SINK hers.s", "FROM SINK_HISTORY(NAME => 'hers.s')"]
        for statement in [f"CREATE SINK mine FROM t {into}", *alterations, *others]:
            with pytest.raises(Exception, match="only the administrator"):
                query(client, statement)
    assert show(con, "name, state") == [("s", "suspended")]


def test_a_sink_goes_and_returns_with_its_schema(con, into):
    con.execute(f"CREATE SCHEMA exports; CREATE SINK exports.s FROM t {into}")
    with pytest.raises(lakewake.Error, match="still holds s"):
        con.execute("DROP SCHEMA exports")
    con.execute(f"DROP SCHEMA exports CASCADE; CREATE SINK successor FROM t {into}; UNDROP SCHEMA exports")
    assert show(con, "name, state") == [("s", "suspended"), ("successor", "started")]
    with pytest.raises(lakewake.Error, match="same target"):
        con.execute("ALTER SINK exports.s RESUME")


def test_a_sink_keeps_its_latest_runs(con, warehouse, into):
    con.execute(f"CREATE SCHEMA x; CREATE SINK s FROM t {into}; CREATE SINK x.s FROM t {into.replace('mirror', 'x')}")
    for name in ["s"] * 102 + ["x.s"]:
        fail(con, name)
    runs = "SELECT schema_name, state, action, error_message, end_time, rows_inserted FROM SINK_HISTORY"
    [(error, ended)] = rows(con, "SELECT last_error, last_run_time FROM (DESCRIBE SINK s)")
    kept = rows(con, f"{runs}(NAME => 's', ERROR_ONLY => TRUE, RESULT_LIMIT => 1000)")
    assert (len(kept), kept[0]) == (100, ("public", "FAILED", None, error, ended, None))
    assert [run[0] for run in rows(con, f"{runs}(RESULT_LIMIT => 2)")] == ["x", "public"]
    with pytest.raises(lakewake.Error, match="SINK_HISTORY takes NAME"):
        con.execute(f"{runs}(SINK => 's')")
    con.execute(f"DROP SINK x.s; CREATE OR REPLACE SINK s FROM t {into}")
    assert rows(con, "FROM TABLE(INFORMATION_SCHEMA.SINK_HISTORY())") == []
    with closing(sqlite3.connect(warehouse / "catalog.db")) as catalog:
        assert catalog.execute("SELECT * FROM lakewake_sink_runs").fetchall() == []


@pytest.mark.parametrize(
    "clauses",
    [
        "INTO 'postgresql://app@127.0.0.1/shop' TABLE 'it''s' KEY (id, v) TARGET_LAG = '2 minutes' TAKE OVER",
        "INTO 'kafka://127.0.0.1:9092' TOPIC 'news' FORMAT = 'debezium' OPTIONS ('linger.ms' = '5') COMMENT = 'a''b'",
    ],
)
def test_a_sink_gives_its_definition(con, into, clauses):
    statement = f'CREATE SINK "Odd one" FROM t {clauses};'
    con.execute(statement)
    assert (
        value(con, 'SHOW CREATE SINK "Odd one"') == value(con, """SELECT GET_DDL('sink', '"Odd one"')""") == statement
    )


def test_a_target_that_is_down_shows(con, warehouse, into, clock):
    con.execute(f"CREATE SINK s FROM t {into} TARGET_LAG = '1 hour'")
    with pytest.raises(lakewake.Error):
        con.execute("ALTER SINK s REFRESH")
    done = once(runner_command(warehouse))
    assert (done.returncode, "sink main.public.s  FAILED" in done.stderr) == (1, True)
    assert show(con, "consecutive_failures, last_error LIKE '%refused%', data_timestamp") == [(2, True, None)]
    clock.advance(1)
    measured = "SELECT kind, stale, commits_pending, lag_seconds // 3600, consecutive_failures FROM lakewake_metrics()"
    [(kind, stale, commits, hours, failures)] = rows(con, measured)
    assert (kind, stale, commits, int(hours), failures) == ("sink", True, 1, 24, 2)


@pytest.mark.parametrize("table_format", FORMATS)
def test_a_stuck_sink_holds_up_nothing_but_its_own_history(con, warehouse, into, port, table_format):
    con.execute(f"""
        CREATE OR REPLACE TABLE t (id INT PRIMARY KEY, v TEXT) USING {table_format}; INSERT INTO t VALUES (1, 'a');
        CREATE TABLE other USING {table_format} AS SELECT 1 AS n; CREATE SINK s FROM t {into}""")
    read = data_files(folder_of(con, "t"))
    port.listen()
    with runner(runner_command(warehouse)), port.accept()[0]:
        con.execute("UPDATE t SET v = 'b'; UPDATE other SET n = 2")
        wait_until(lambda: con.execute("VACUUM RETAIN 1 VERSIONS") and len(data_files(folder_of(con, "other"))) == 1)
        assert read < data_files(folder_of(con, "t"))
        con.execute("CREATE TASK tick WHEN (SELECT max(n) FROM other) = 2 AS UPDATE other SET n = 3")
        con.execute("ALTER TASK tick RESUME")
        wait_until(lambda: value(con, "FROM other") == 3)
        assert show(con, "is_running, consecutive_failures") == [(True, 0)]
        con.execute("ALTER SINK s SUSPEND")
        wait_until(lambda: show(con, "is_running, consecutive_failures") == [(False, 0)])
    con.execute("DROP SINK s; VACUUM t RETAIN 1 VERSIONS")
    assert not read & data_files(folder_of(con, "t"))
