"""`lakewake serve`, through the ADBC Flight SQL driver."""

import signal
import subprocess
import sys
import threading
import time
from datetime import date

import pyarrow as pa
import pytest
from adbc_driver_flightsql import ConnectionOptions, DatabaseOptions
from adbc_driver_manager import Error
from pyarrow import flight
from support import flight_sql
from support.command import run
from support.flight_sql import command, field
from support.server import PASSWORD, Server, query
from support.warehouses import rows, value

ENDLESS = "SELECT count(*) FROM range(100000000000000) WHERE hash(range) = 1"
CONSUME = "INSERT INTO sink SELECT id FROM s WHERE METADATA$ACTION = 'INSERT'"


@pytest.fixture(autouse=True)
def objects(con):
    con.execute(
        "CREATE TABLE t (id INT PRIMARY KEY, note TEXT); INSERT INTO t VALUES (1, 'tea'); CREATE STREAM s ON TABLE t;"
        "UPDATE t SET note = 'jam'; CREATE TABLE sink (id INT); CREATE USER ann PASSWORD = ?;"
        "GRANT ALL ON SCHEMA public TO ann",
        [PASSWORD],
    )


@pytest.fixture
def server(warehouse):
    with Server(warehouse) as running:
        yield running


@pytest.fixture
def client(server):
    with server.connect() as connection:
        yield connection


def test_listings(client, con):
    con.execute("CREATE SCHEMA hidden; CREATE TABLE hidden.x (id INT); CREATE MACRO twice(n) AS 2 * n")
    [database] = client.adbc_get_objects().read_all().to_pylist()
    [schema] = database["catalog_db_schemas"]
    tables = {table["table_name"]: table for table in schema["db_schema_tables"]}
    assert {name: table["table_type"] for name, table in tables.items()} == {
        "s": "STREAM",
        "sink": "TABLE",
        "t": "TABLE",
    }
    assert [column["column_name"] for column in tables["t"]["table_columns"]] == ["id", "note"]
    assert client.adbc_get_table_schema("t").types == [pa.int32(), pa.string()]
    assert client.adbc_get_table_types() == ["STREAM", "TABLE", "VIEW"]
    assert client.adbc_get_info()["vendor_name"] == "lakewake"


def test_a_backslash_escapes_a_wildcard_in_a_listing(server, con):
    con.execute('CREATE TABLE a_b (id INT); CREATE TABLE axb (id INT); CREATE TABLE "a%b" (id INT)')
    with flight.connect(server.uri) as channel:
        login = flight_sql.log_in(channel)
        for pattern, names in ((r"a\_b", ["a_b"]), (r"a\%b", ["a%b"]), ("a_b", ["a%b", "a_b", "axb"]), ("a\\", [])):
            tables = flight_sql.fetch(channel, login, command("CommandGetTables", field(3, pattern)))
            assert sorted(table["table_name"] for table in tables) == names


def test_the_functions_that_the_server_announces_exist(server, con):
    with flight.connect(server.uri) as channel:
        answers = flight_sql.fetch(channel, flight_sql.log_in(channel), command("CommandGetSqlInfo"))
    info = {answer["info_name"]: answer["value"] for answer in answers}
    assert set(range(500, 577)) <= set(info)
    announced = {name.lower() for kind in range(509, 513) for name in info[kind]}
    known = {name for (name,) in rows(con, "SELECT function_name FROM duckdb_functions()")}
    assert (announced - known, value(con, "SELECT ifnull(NULL, 1)")) == ({"ifnull"}, 1)


def test_the_current_database_and_schema_are_session_options(client, con):
    con.execute("CREATE DATABASE d; CREATE SCHEMA d.e; CREATE TABLE d.e.t AS SELECT 7; GRANT SELECT ON d.e.t TO ann")
    client.adbc_current_catalog = "d"
    client.adbc_current_db_schema = "e"
    assert (client.adbc_current_catalog, client.adbc_current_db_schema, query(client, "FROM t")) == ("d", "e", [(7,)])
    with pytest.raises(Error, match="absent"):
        client.adbc_current_catalog = "absent"
    with pytest.raises(Error, match="invalid name"):
        client.adbc_connection.set_options(**{ConnectionOptions.OPTION_SESSION_OPTION_PREFIX.value + "colour": "red"})


def test_warnings_can_be_queried_by_their_own_session(server, client, con):
    con.execute("CREATE TABLE gone (id INT); INSERT INTO gone VALUES (1); INSERT INTO gone VALUES (2); TRUNCATE gone")
    [(first,), *_, (last,)] = rows(con, "SELECT version FROM gone$snapshots ORDER BY committed_at")
    assert query(client, "FROM lakewake$warnings") == []
    query(client, f"SELECT id FROM gone FOR INCREMENTAL BETWEEN SNAPSHOT {first} AND SNAPSHOT {last}")
    [(message,)] = query(client, "SELECT message FROM lakewake$warnings")
    assert "never looks at _change_type" in message
    with server.connect() as other:
        assert query(other, "FROM lakewake$warnings") == []


def test_queries_and_parameters(client):
    assert query(client, "FROM UPDATED('t', ?, ?)", "latest~1", "latest") == [(1, "jam")]
    assert query(client, "SELECT :day + :n, :n", date(2026, 1, 1), pa.scalar(1, pa.int32())) == [(date(2026, 1, 2), 1)]
    with client.cursor() as cursor:
        assert cursor.adbc_execute_schema("SELECT note FROM t").names == ["note"]
        assert cursor.adbc_prepare("INSERT INTO t VALUES (?, ?)").types == [pa.int32(), pa.string()]
        cursor.executemany("INSERT INTO t VALUES (?, ?)", [(2, "x'; --"), (3, None)])
        assert cursor.rowcount == 2
        with pytest.raises(Error, match="NULL"):
            cursor.executemany("INSERT INTO t VALUES (?, ?)", [(4, "lost"), (None, "bad")])
    assert query(client, "FROM t ORDER BY id") == [(1, "jam"), (2, "x'; --"), (3, None)]
    with pytest.raises(Error, match="LINE 1"):
        query(client, "SELECT nope FROM t")


def test_a_large_result_streams_in_messages_that_fit(client):
    with client.cursor() as cursor:
        cursor.execute("SELECT repeat('x', 1000) || range FROM range(100000000000)")
        reader = cursor.fetch_record_batch()
        assert all(0 < reader.read_next_batch().nbytes < 4_000_000 for _ in range(50))
    assert query(client, "SELECT 1") == [(1,)]


def test_bulk_ingest(client):
    frame = pa.table({"Id": [1, 2], "a b": ["x", None]})
    with client.cursor() as cursor:
        for mode, total in (("create", 2), ("append", 4), ("create_append", 6), ("replace", 2)):
            assert cursor.adbc_ingest('odd"name', frame, mode) == 2
            assert query(client, 'SELECT count(*) FROM "odd""name"') == [(total,)]
        for name, mode, message in (("t", "create", "exists already"), ("absent", "append", "no table")):
            with pytest.raises(Error, match=message):
                cursor.adbc_ingest(name, frame, mode)
        cursor.adbc_ingest("scratch", frame, temporary=True)
    assert query(client, "FROM temp.scratch") == [(1, "x"), (2, None)]


@pytest.mark.parametrize("autocommit", [False, True], ids=["the driver's transaction", "BEGIN"])
def test_an_ingest_never_commits_a_transaction(server, con, autocommit):
    frame = pa.table({"id": [5]})
    with server.connect(autocommit=autocommit) as client, client.cursor() as cursor:
        query(client, f"BEGIN; {CONSUME}")
        for name, mode in (("fresh", "create"), ("fresh", "create_append"), ("sink", "replace")):
            with pytest.raises(Error, match="commits the open transaction"):
                cursor.adbc_ingest(name, frame, mode)
        cursor.adbc_ingest("scratch", frame, temporary=True)
        cursor.adbc_ingest("sink", frame, "create_append")
        assert query(client, "FROM sink ORDER BY id") == [(1,), (5,)]
        query(client, "ROLLBACK") if autocommit else client.rollback()
        assert query(client, "SHOW TABLES") == [("sink",), ("t",)]
    assert (rows(con, "FROM sink"), value(con, "SELECT count(*) FROM s")) == ([], 2)


@pytest.mark.parametrize("has_transaction", [False, True])
def test_a_command_for_an_unknown_transaction_is_refused(server, con, has_transaction):
    insert = field(1, "INSERT INTO sink VALUES (1)"), field(2, "unknown")
    ingest = command("CommandStatementIngest", field(1, b"\x10\x02"), field(2, "sink"), field(6, "unknown"))
    prepare = ("CreatePreparedStatement", command("ActionCreatePreparedStatementRequest", *insert))
    with flight.connect(server.uri) as channel:
        login = flight_sql.log_in(channel)
        if has_transaction:
            list(channel.do_action(("BeginTransaction", command("ActionBeginTransactionRequest")), login))
        for call in (
            lambda: flight_sql.fetch(channel, login, command("CommandStatementQuery", *insert)),
            lambda: flight_sql.put(channel, login, command("CommandStatementUpdate", *insert)),
            lambda: flight_sql.put(channel, login, ingest, pa.table({"id": [1]})),
            lambda: list(channel.do_action(prepare, login)),
        ):
            with pytest.raises(pa.ArrowInvalid, match="no such transaction"):
                call()
        assert flight_sql.run(channel, login, "FROM sink") == []


def test_a_stream_is_consumed_only_by_a_commit(server, con):
    with server.connect(autocommit=False) as client:
        query(client, CONSUME)
        client.rollback()
        query(client, CONSUME)
        assert (len(query(client, "FROM s")), rows(con, "FROM sink")) == (2, [])
        client.commit()
        assert (query(client, "FROM s"), rows(con, "FROM sink")) == ([], [(1,)])


def test_the_loser_of_a_race_for_a_stream_carries_on(server, con):
    with server.connect(autocommit=False) as client:
        query(client, CONSUME)
        con.execute(CONSUME)
        with pytest.raises(Error, match="nother transaction"):
            query(client, "COMMIT")
        query(client, CONSUME)
        client.commit()
    assert rows(con, "FROM sink") == [(1,)]


def test_a_client_that_vanishes_is_rolled_back(server, con):
    script = (
        "import os, sys; from adbc_driver_flightsql import dbapi;"
        "c = dbapi.connect(sys.argv[1], {'username': 'ann', 'password': sys.argv[2]});"
        "c.cursor().executescript(sys.argv[3]); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, server.uri, PASSWORD, CONSUME], check=True)
    server.wait_for("ann  rolled back: the connection was lost")
    assert (value(con, "SELECT count(*) FROM s"), rows(con, "FROM sink")) == (2, [])


def test_nothing_commits_by_itself_after_an_idle_transaction_was_lost(warehouse, con):
    with Server(warehouse, "--idle-timeout=1") as server, server.connect() as client:
        query(client, f"BEGIN; {CONSUME}")
        server.wait_for("rolled back: it was idle")
        for statement in ("INSERT INTO sink VALUES (9)", "COMMIT"):
            with pytest.raises(Error, match="was rolled back"):
                query(client, statement)
        assert query(client, "ROLLBACK; FROM sink") == []


def test_a_lost_temporary_table_does_not_become_the_permanent_one(server, con):
    with flight.connect(server.uri) as channel:
        plain, with_table = flight_sql.log_in(channel), flight_sql.log_in(channel)
        flight_sql.run(channel, with_table, "CREATE TEMP TABLE t (id INT)")
        for login in (plain, with_table):
            flight_sql.run(channel, login, "BEGIN")  # So that the log tells when each session has ended.
    server.wait_for(r"(?s)(the connection was lost.*){2}")
    with flight.connect(server.uri) as channel:
        for _ in range(2):
            with pytest.raises(flight.FlightUnauthenticatedError, match="temporary objects"):
                flight_sql.run(channel, with_table, "ROLLBACK; DELETE FROM t")
        assert flight_sql.run(channel, plain, "ROLLBACK; SELECT id FROM t") == [{"id": 1}]


def test_temporary_tables_outlast_an_idle_transaction(warehouse, con):
    with Server(warehouse, "--idle-timeout=1") as server, server.connect() as client:
        query(client, f"CREATE TEMP TABLE t AS SELECT 7; BEGIN; {CONSUME}")
        server.wait_for("rolled back: it was idle")
        with pytest.raises(Error, match="was rolled back"):
            query(client, "COMMIT")
        assert (query(client, "ROLLBACK; DELETE FROM t"), query(client, "FROM sink")) == ([(1,)], [])
    assert rows(con, "SELECT id FROM t") == [(1,)]


def test_cancellation(server, client):
    with client.cursor() as cursor:
        threading.Timer(0.5, cursor.adbc_cancel).start()
        with pytest.raises(Exception, match=r"(?i)cancel"):
            cursor.execute(ENDLESS).fetchall()
    server.wait_for(r"ann  cancelled .* range\(1000")
    assert query(client, "SELECT 1") == [(1,)]


def test_limits_on_time_memory_size_and_connections(warehouse):
    flags = ["--query-timeout=2", "--memory-limit=64mb", "--max-statement-size=1kb", "--max-connections=1"]
    with Server(warehouse, *flags) as server:
        with server.connect() as client:
            for statement, message in (
                (ENDLESS, "limit of 2 seconds"),
                ("SELECT length(list(range)) FROM range(100000000)", "limit of memory"),
                (f"SELECT '{'x' * 1000}'", "limit of 1 kB"),
            ):
                with pytest.raises(Error, match=message):
                    query(client, statement)
            with client.cursor() as cursor, pytest.raises(Error, match=r"limit of 64|EOF"):
                cursor.adbc_ingest("big", pa.table({"id": pa.repeat(1, 9_000_000)}).to_reader(100_000))
            with pytest.raises(Error, match="limit of 1 connection"):
                server.connect()
        with server.connect() as client:
            assert query(client, "SHOW TABLES") == [("sink",), ("t",)]


def test_a_client_spills_within_its_limit_and_cannot_change_it(warehouse):
    groups = "SELECT count(*) FROM (SELECT DISTINCT hash(range), range, -range FROM range(3000000))"
    with Server(warehouse, "--memory-limit=1GB", "--query-memory-limit=64mb") as server, server.connect() as client:
        for statement in ("SET memory_limit = '4GB'", "RESET memory_limit", "PRAGMA memory_limit = '8MB'"):
            with pytest.raises(Error, match="only the administrator"):
                query(client, statement)
        assert query(client, groups) == [(3_000_000,)]
        with pytest.raises(Error, match="limit of memory"):
            query(client, "SELECT length(list(range)) FROM range(20000000)")


def test_logins_fail_alike_and_then_wait(server):
    for user in ("nobody", *["ann"] * 5):
        with pytest.raises(Error, match="user name or the password is wrong"):
            server.connect(user, "guess")
    with pytest.raises(Error, match="Too many failed logins"):
        server.connect()
    with flight.connect(server.uri) as anonymous, pytest.raises(flight.FlightUnauthenticatedError):
        anonymous.get_flight_info(flight.FlightDescriptor.for_command(b""))


def test_a_token_expires_and_ends_with_its_password(warehouse):
    with Server(warehouse, "--token-lifetime=3") as server:
        with server.connect("ANN") as client:
            query(client, "ALTER USER ann SET PASSWORD = 'new'")
            with pytest.raises(Error, match="password has changed"):
                query(client, "SELECT 1")
        with server.connect(password="new") as client:
            time.sleep(3.1)
            with pytest.raises(Error, match="token has expired"):
                query(client, "SELECT 1")


def test_passwords_reach_neither_the_log_nor_the_catalog(server, client, warehouse):
    for statement in (
        "ALTR USER ann PASSWORD 'hunter2'",
        "ALTER USER ann 'hunter2",
        "ATTACH 'http://a:hunter2@b' AS x",
    ):
        with pytest.raises(Error):
            query(client, statement)
    query(client, "SELECT 'a\nb\x1b[2J' -- hunter2")
    query(client, "ALTER USER ann SET PASSWORD = 'hunter2'")
    server.wait_for("ok .* ALTER USER ann")
    assert len(server.lines) == 6
    assert not any(word in "".join(server.lines) for word in ("hunter2", "\x1b"))
    stored = (warehouse / "catalog.db").read_bytes()
    assert b"$argon2id$" in stored
    assert b"hunter2" not in stored


def test_sigterm_lets_a_transaction_end_and_takes_nothing_new(server, client, con):
    with server.connect() as other:
        query(client, f"BEGIN; {CONSUME}")
        server.process.send_signal(signal.SIGTERM)
        server.wait_for("Draining")
        with pytest.raises(Error, match="shutting down"):
            query(other, "SELECT 1")
        client.cursor().executescript("COMMIT")
    assert (server.wait(), rows(con, "FROM sink")) == (0, [(1,)])


def test_another_address_needs_tls(warehouse):
    result = run("serve", warehouse, "--host", "0.0.0.0")
    assert (result.returncode, "--tls-cert" in result.stderr) == (2, True)


def test_tls(warehouse, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    subject = ["-subj", "/CN=lakewake", "-addext", "subjectAltName=IP:127.0.0.1"]
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate, *subject]
    subprocess.run(make, check=True, capture_output=True)
    trust = {DatabaseOptions.TLS_ROOT_CERTS.value: certificate.read_text()}
    with Server(warehouse, "--tls-cert", certificate, "--tls-key", key) as server, server.connect(**trust) as client:
        assert (server.uri[:8], query(client, "SELECT id FROM t")) == ("grpc+tls", [(1,)])
        large = pa.table({"text": [f"{n:01000}" for n in range(20_000)]})
        with client.cursor() as cursor:
            cursor.adbc_ingest("large", large.to_reader(5000), temporary=True)
            assert cursor.execute("FROM large ORDER BY text").fetch_arrow_table() == large
        anonymous = flight.connect(server.uri, tls_root_certs=certificate.read_bytes())
        with anonymous, pytest.raises(flight.FlightUnavailableError):
            list(anonymous.do_action(("any", bytes(100_000))))
        server.wait_for("it sent too much before it logged in")


def test_a_failure_has_no_doubled_full_stop(server, con):
    con.execute("CREATE TASK hidden AS SELECT 1")
    with flight.connect(server.uri) as channel, pytest.raises(flight.FlightError, match="Access denied") as failure:
        flight_sql.run(channel, flight_sql.log_in(channel), "EXECUTE TASK hidden")
    assert ".. " not in str(failure.value)
