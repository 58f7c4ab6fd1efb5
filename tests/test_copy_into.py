"""COPY INTO loads each file once, keeps what it rejects, and exports without replacing."""

import itertools
import os
import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from adbc_driver_manager import Error as ClientError
from support.server import PASSWORD, Server, query
from support.warehouses import FORMATS, rows, value

import lakewake

pytestmark = pytest.mark.filterwarnings("ignore::lakewake.LakewakeWarning")


@pytest.fixture
def drops(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("drops").mkdir()
    return Path("drops")


def copy(con, rest="", source="drops/"):
    report = rows(con, f"COPY INTO t FROM '{source}' {rest}")
    return [(Path(file).name, status, loaded) for file, status, _, loaded, *_ in report]


def ids(con, table="t"):
    return [id for (id,) in rows(con, f"SELECT id FROM {table} ORDER BY id")]


def errors(con):
    listing = "SELECT parse_filename(file_name), line, column_name, record FROM COPY_ERRORS(TABLE_NAME => 't')"
    return rows(con, listing)


@pytest.mark.parametrize("using", FORMATS)
def test_each_file_is_loaded_once(con, drops, using):
    con.execute(f"CREATE TABLE t (id INT) USING {using}")
    assert copy(con) == rows(con, "FROM COPY_HISTORY('t')") == []
    (drops / "a.csv").write_text("id\n1\n2\n")
    assert copy(con) == [("a.csv", "LOADED", 2)]
    (drops / "b.csv").write_text("3\n")
    (drops / "notes.txt").write_text("4\n")
    assert copy(con) == [("b.csv", "LOADED", 1), ("notes.txt", "LOAD_SKIPPED", 0)]
    version = value(con, "SELECT current_version('t')")
    Path("link").symlink_to("drops")
    for source in ("drops/a.csv", "./drops/*.csv", "link/b.csv", f"file://{drops.resolve()}/a.csv"):
        assert copy(con, source=source) == []
    assert value(con, "SELECT current_version('t')") == version
    assert copy(con, r"PATTERN = 'b\..*' FORCE = TRUE") == [("b.csv", "LOADED", 1)]
    assert ids(con) == [1, 2, 3, 3]
    history = """SELECT parse_filename(file_name), status, row_count, file_size
        FROM TABLE(INFORMATION_SCHEMA.COPY_HISTORY(TABLE_NAME => 't', START_TIME => now() - INTERVAL 1 HOUR))"""
    assert rows(con, history) == [("a.csv", "Loaded", 2, 7), ("b.csv", "Loaded", 1, 2), ("b.csv", "Loaded", 1, 2)]
    assert rows(con, "FROM COPY_HISTORY(TABLE_NAME => 't', END_TIME => now() - INTERVAL 1 HOUR)") == []


def test_a_changed_file_is_reported_until_it_is_forced(con, drops):
    (file := drops / "a.csv").write_text("1\n")
    (drops / "empty.csv").touch()
    con.execute("CREATE TABLE t (id INT); COPY INTO t FROM 'drops'")
    file.write_text("2\n")
    os.utime(file, (0, 0))
    (drops / "empty.csv").write_text("3\n")
    with pytest.warns(lakewake.LakewakeWarning, match=r"a\.csv'\. It has changed"):
        assert copy(con) == [("a.csv", "CHANGED", 0), ("empty.csv", "LOADED", 1)]
    assert copy(con, "FORCE = TRUE", "drops/a.csv") == [("a.csv", "LOADED", 1)]
    assert (copy(con), ids(con)) == ([], [1, 2, 3])


def test_a_missing_folder_or_a_wrong_pattern_is_an_error(con, drops):
    with pytest.raises(lakewake.Error, match="No file matches 'drosp'"):
        con.execute("CREATE TABLE t (id INT); COPY INTO t FROM 'drosp'")
    with pytest.raises(lakewake.ProgrammingError, match="PATTERN takes a regular expression"):
        copy(con, "PATTERN = '*.csv'")


BAD_FILES = {
    "a.csv": b'id,note\n1,"two\nlines"\n\nx,a\n2\n,b\n3,caf\xe9\n4,d\n',
    "b.json": b'{"id": 5}\n{"id": 6, "note": \n{"id": 7, "more": 1}\n[8]\n{"note": "x"}\n{"id": 9}\n',
    "c.parquet": pa.table({"id": [10, 2**40, 11]}),
    "d.csv": b"id,colour\n12,red\n",
    "e.parquet": b"not a Parquet file",
    "f.csv": b"id\n13\n",
}


@pytest.mark.parametrize(("action", "loaded"), [("CONTINUE", [1, 4, 5, 9, 10, 11, 13]), ("SKIP_FILE", [13])])
def test_rejected_rows_are_kept_with_their_file_line_and_reason(con, drops, action, loaded):
    for name, content in BAD_FILES.items():
        (drops / name).write_bytes(content) if isinstance(content, bytes) else pq.write_table(content, drops / name)
    con.execute("CREATE TABLE t (id INT NOT NULL, note TEXT)")
    with pytest.raises(lakewake.DataError):
        copy(con, source="drops/*")
    assert ids(con) == errors(con) == []
    with pytest.warns(lakewake.LakewakeWarning, match="11 errors in 5 files"):
        report = rows(con, f"COPY INTO t FROM 'drops/*' ON_ERROR = {action}")
    status, count = ("PARTIALLY_LOADED", 2) if action == "CONTINUE" else ("LOAD_FAILED", 0)
    reason = "Could not convert string 'x' to INTEGER, for column 'id'. If that text stands for no value in a CSV"
    assert report[0][1:] == (status, 6, count, 4, reason + " file, give it as NULL '...'.", 5, "id")
    assert [row[1] for row in report] == [status] * 3 + ["LOAD_FAILED"] * 2 + ["LOADED"]
    expected = [
        ("a.csv", 5, "id", "x,a"),
        ("a.csv", 6, None, "2"),
        ("a.csv", 7, "id", ",b"),
        ("a.csv", 8, None, r"3,caf\xE9"),
        ("b.json", 2, None, '{"id": 6, "note":'),
        ("b.json", 3, None, '{"id": 7, "more": 1}'),
        ("b.json", 4, None, "[8]"),
        ("b.json", 5, "id", '{"note": "x"}'),
        ("c.parquet", 2, "id", f'{{"id":{2**40}}}'),
        ("d.csv", None, None, None),
        ("e.parquet", None, None, None),
    ]
    assert (ids(con), errors(con)) == (loaded, expected)
    copy(con, f"ON_ERROR = {action}", "drops/*")
    assert (ids(con), errors(con)) == (loaded, expected)
    con.execute("ALTER TABLE t ADD COLUMN colour TEXT")
    assert ("d.csv", "LOADED", 1) in copy(con, f"ON_ERROR = {action}", "drops/*")


def test_plain_copy_counts_and_keeps_what_it_ignores_and_remembers_no_file(con, drops):
    (drops / "a.csv").write_text("1\nx\n")
    assert rows(con, "CREATE TABLE t (id INT); COPY t FROM 'drops' (IGNORE_ERRORS true)") == [(1, 1)]
    assert errors(con) == [("a.csv", 2, "id", "x")]
    assert copy(con, "ON_ERROR = CONTINUE") == [("a.csv", "PARTIALLY_LOADED", 1)]
    assert rows(con, "COPY t FROM 'drops' (IGNORE_ERRORS true)") == [(1, 1)]


def test_bad_rows_do_not_end_a_transaction_that_has_an_in_memory_table(con, drops):
    (drops / "a.csv").write_text("1\nx\n")
    con.execute("CREATE TABLE t (id INT); BEGIN; CREATE TEMP TABLE notes AS SELECT 2 AS id")
    con.execute("COPY INTO t FROM 'drops' ON_ERROR = CONTINUE; COMMIT")
    assert (ids(con), ids(con, "notes")) == ([1], [2])


def test_a_file_format_in_snowflakes_words(con, drops):
    (drops / "a.dat").write_text("any^thing^else\n1^'a^b'^01/02/26\n2^n/a^\n")
    con.execute("CREATE TABLE t (id INT, note TEXT, day DATE)")
    options = """TYPE = 'CSV' FIELD_DELIMITER = '^', SKIP_HEADER = 1 FIELD_OPTIONALLY_ENCLOSED_BY = ''''
        NULL_IF = ('n/a', 'NULL') DATE_FORMAT = 'DD/MM/YY' COMPRESSION = AUTO"""
    copy(con, f"PATTERN = '.*[.]dat' FILE_FORMAT = ({options})")
    assert rows(con, "SELECT id, note, day::TEXT FROM t") == [(1, "a^b", "2026-02-01"), (2, None, None)]
    with pytest.raises(lakewake.Error, match=r"(?i)trim_space"):
        copy(con, f"FILE_FORMAT = ({options} TRIM_SPACE = TRUE) FORCE = TRUE", "drops/a.dat")


@pytest.mark.parametrize("using", FORMATS)
def test_random_statements_against_a_model(con, drops, using):
    chance, numbers = random.Random(using), itertools.count()
    con.execute(create := f"CREATE OR REPLACE TABLE t (id INT) USING {using}")
    files, stored, loaded = [], [], set()
    forgetting = ["TRUNCATE t", "INSERT OVERWRITE t SELECT 1 LIMIT 0", create]
    keeping = ["ALTER TABLE t RENAME TO u; ALTER TABLE u RENAME TO t", "DROP TABLE t; UNDROP TABLE t", "OPTIMIZE"]
    keeping += ["INSERT OVERWRITE t FROM t", "CREATE OR REPLACE TABLE c CLONE t; ALTER TABLE t SWAP WITH c"]
    undone = ["BEGIN; COPY INTO t FROM 'drops'; ROLLBACK", "BEGIN; TRUNCATE t; COPY INTO t FROM 'drops'; ROLLBACK"]
    for step in chance.sample([*forgetting, *keeping, *undone, "DELETE FROM t"], 11):
        files.append(next(numbers))
        (drops / f"{files[-1]}.csv").write_text(f"{files[-1]}\n")
        con.execute(step)
        if step in [*forgetting, "DELETE FROM t"]:
            stored = []
        if step in forgetting:
            loaded = set()
        con.execute("BEGIN; COPY INTO t FROM 'drops/*0.csv'; COPY INTO t FROM 'drops'; COMMIT")
        stored += [number for number in files if number not in loaded]
        loaded |= set(files)
        assert (ids(con), value(con, "SELECT count(*) FROM COPY_HISTORY('t')")) == (stored, len(loaded)), step


@pytest.mark.parametrize("using", FORMATS)
@pytest.mark.parametrize(
    "undo",
    [
        "TRUNCATE t; RESTORE t TO VERSION AS OF {}",
        "TRUNCATE t; COPY INTO t FROM 'drops'; RESTORE t TO VERSION AS OF {}",
        "TRUNCATE t; CREATE OR REPLACE TABLE t CLONE t AT (VERSION => {})",
        "CREATE TABLE saved AS FROM t; INSERT OVERWRITE t FROM saved; CREATE OR REPLACE TABLE t CLONE t",
    ],
)
def test_rows_that_the_history_does_not_cover_are_never_doubled(con, drops, using, undo):
    (drops / "a.csv").write_text("1\n")
    con.execute(f"CREATE TABLE t (id INT) USING {using}; COPY INTO t FROM 'drops'")
    con.execute(undo.format(value(con, "SELECT current_version('t')")))
    for name, content in [("new.csv", "2\n"), ("old.csv", "3\n")]:
        (drops / name).write_text(content)
    os.utime(drops / "new.csv", (2**32, 2**32))
    os.utime(drops / "old.csv", (1, 1))
    with pytest.raises(lakewake.ProgrammingError, match=r"a\.csv' already.*LOAD_UNCERTAIN_FILES"):
        copy(con)
    assert copy(con, "LOAD_UNCERTAIN_FILES = TRUE", "drops/old.csv") == [("old.csv", "LOADED", 1)]
    assert copy(con, "LOAD_UNCERTAIN_FILES = FALSE") == [("a.csv", "ASSUMED_LOADED", 0), ("new.csv", "LOADED", 1)]
    assert (copy(con), ids(con)) == ([], [1, 2, 3])
    con.execute("TRUNCATE t; COPY INTO t FROM 'drops'")
    assert ids(con) == [1, 2, 3]


@pytest.mark.parametrize("using", FORMATS)
def test_going_back_before_a_load_keeps_the_history_and_says_so(con, drops, using):
    (drops / "a.csv").write_text("1\n")
    con.execute(f"CREATE TABLE t (id INT) USING {using}; INSERT INTO t VALUES (0); COPY INTO t FROM 'drops'")
    for undo in ("CREATE TABLE c CLONE t BEFORE (VERSION => 'latest')", "RESTORE t TO VERSION AS OF 'latest~1'"):
        with pytest.warns(lakewake.LakewakeWarning, match="stay in the load history"):
            con.execute(undo)
    assert copy(con) == rows(con, "COPY INTO c FROM 'drops'") == []


def test_the_history_stays_with_its_table(con, drops):
    (drops / "a.csv").write_text("1\n")
    con.execute("CREATE SCHEMA s; CREATE TABLE s.u (id INT); COPY INTO s.u FROM 'drops'")
    con.execute("ALTER TABLE s.u RENAME TO public.t; DROP SCHEMA s CASCADE; CREATE TABLE other AS FROM t")
    for statement in (
        "DROP TABLE t$loaded",
        "CREATE OR REPLACE TABLE t$loaded (id INT)",
        "ALTER TABLE t$loaded RENAME TO x",
        "ALTER TABLE other SWAP WITH t$loaded",
    ):
        with pytest.raises(lakewake.ProgrammingError, match="holds the load history of t"):
            con.execute(statement)
    assert copy(con) == []
    with pytest.warns(lakewake.LakewakeWarning, match="COPY INTO t would load each file again"):
        con.execute("ALTER TABLE t SWAP WITH other")
    assert value(con, "SELECT count(file_name) FROM other$loaded") == 1
    with pytest.warns(lakewake.LakewakeWarning, match="The new other has no load history"):
        con.execute("CREATE OR REPLACE TABLE other AS FROM other")


def test_files_that_moved_with_the_warehouse_are_known(tmp_path):
    (tmp_path / "0/drops").mkdir(parents=True)
    for number in range(3):
        (tmp_path / f"{number}/drops/{number}.csv").write_text(f"{number}\n")
        with lakewake.connect(tmp_path / f"{number}/warehouse") as con:
            con.execute("CREATE TABLE IF NOT EXISTS t (id INT)")
            assert copy(con, source=tmp_path / f"{number}/drops") == [(f"{number}.csv", "LOADED", 1)]
        (tmp_path / f"{number}").rename(tmp_path / f"{number + 1}")


def test_a_link_to_a_file_and_a_pattern_without_a_match_are_reported(con, drops):
    (drops / "a.csv").write_text("1\n")
    (drops / "latest.csv").symlink_to("a.csv")
    con.execute("CREATE TABLE t (id INT)")
    with pytest.warns(lakewake.LakewakeWarning, match=r"PATTERN matches no file.* 'a\.csv'"):
        copy(con, "PATTERN = '.*/a[.]csv'")
    assert copy(con, r"PATTERN = '.*\\.csv'") == [("a.csv", "LOADED", 1), ("latest.csv", "LOAD_SKIPPED", 0)]


@pytest.mark.parametrize("using", FORMATS)
def test_of_two_rivals_one_loads_a_file(con, rival, drops, using):
    con.execute(f"CREATE TABLE t (id INT) USING {using}")
    for number in range(2):
        (drops / f"{number}.csv").write_text(f"{number}\n")
        con.execute("BEGIN; COPY INTO t FROM 'drops'")
        rival.execute("COPY INTO t FROM 'drops'")
        with pytest.raises(lakewake.ConflictError):
            con.execute("COMMIT")
        assert copy(con) == []
    (drops / "2.csv").write_text("2\n")
    con.execute("BEGIN; COPY INTO t FROM 'drops'")
    rival.execute("INSERT INTO t VALUES (3)")
    con.execute("COMMIT")
    assert (ids(con), value(con, "SELECT count(*) FROM COPY_HISTORY('t')")) == ([0, 1, 2, 3], 3)


@pytest.mark.parametrize("using", FORMATS)
def test_racing_loaders_load_each_file_once(con, warehouse, drops, using):
    con.execute(f"CREATE TABLE t (id INT) USING {using}")

    def drop_and_load(first):
        with lakewake.connect(warehouse) as own:
            for number in range(first, first + 4):
                (drops / f".{number}").write_text(f"{number}\n")
                (drops / f".{number}").rename(drops / f"{number}.csv")
                while True:
                    try:
                        copy(own)
                        break
                    except lakewake.ConflictError:
                        continue

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(drop_and_load, [0, 4, 8]))
    assert ids(con) == list(range(12))


KILLED_AT_WRITE = """
import itertools, os, signal, sys
from lakewake import Connection, _core
writes = itertools.count()
def observe(path, is_done):
    if is_done and path.endswith(".json") and next(writes) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
Connection(_core.Session(os.fsencode(sys.argv[1]), b"", observe)).execute("COPY INTO t FROM 'drops'")
"""


@pytest.mark.parametrize("using", FORMATS)
def test_a_killed_load_keeps_its_rows_and_its_history_or_neither(con, warehouse, drops, using):
    for number in itertools.count():
        con.execute(f"CREATE OR REPLACE TABLE t (id INT) USING {using}")
        (drops / "a.csv").write_text("1\n")
        code = subprocess.run([sys.executable, "-c", KILLED_AT_WRITE, warehouse, str(number)]).returncode
        assert len(ids(con)) == value(con, "SELECT count(*) FROM COPY_HISTORY('t')")
        copy(con)
        assert ids(con) == [1]
        if code != -signal.SIGKILL:
            break
    assert (code, number >= 3) == (0, True)


def test_the_history_is_for_those_who_may_read_the_table(con, warehouse, drops):
    (drops / "a.csv").write_text("1\nsecret\n")
    con.execute("CREATE TABLE t (id INT); COPY INTO t FROM 'drops' ON_ERROR = CONTINUE")
    con.execute("CREATE VIEW v AS SELECT row_count FROM COPY_HISTORY('t')")
    con.execute("CREATE USER ann PASSWORD = ?; GRANT INSERT ON t TO ann; GRANT SELECT ON v TO ann", [PASSWORD])
    with Server(warehouse) as server, server.connect() as ann:
        for denied in ("FROM COPY_HISTORY('t')", "FROM COPY_ERRORS('t')", "FROM t$loaded"):
            with pytest.raises(ClientError, match="Access denied"):
                query(ann, denied)
        assert query(ann, "FROM v") == [(1,)]
        con.execute("GRANT SELECT, UPDATE, DELETE ON t TO ann")
        assert query(ann, "SELECT record FROM COPY_ERRORS('t')") == [("secret",)]
        with pytest.raises(ClientError, match="Access denied"):
            query(ann, "DELETE FROM t$loaded")


def test_of_two_exports_to_one_name_the_later_is_refused(con, rival, drops):
    con.execute("CREATE TABLE source (id INT); CREATE STREAM a ON TABLE source; CREATE STREAM b ON TABLE source")
    con.execute("INSERT INTO source VALUES (1)")
    export = "COPY (SELECT '{0}' AS name FROM {0} WHERE sleep_ms(300 * id) IS NULL) TO 'drops/feed.csv'"
    with ThreadPoolExecutor(2) as pool:
        runs = {name: pool.submit(one.execute, export.format(name)) for name, one in (("a", con), ("b", rival))}
    [(winner,)] = rows(con, "FROM read_csv('drops/feed.csv', header = true)")
    assert runs.pop(winner).exception() is None
    [(loser, run)] = runs.items()
    assert "never replaces an earlier batch" in str(run.exception())
    assert rows(con, f"SELECT id FROM {loser}") == [(1,)]


def test_an_export_of_a_stream_never_replaces_a_batch(con, drops):
    con.execute("CREATE TABLE source (id INT); CREATE STREAM s ON TABLE source; INSERT INTO source VALUES (1)")
    con.execute("COPY (SELECT id FROM s) TO 'drops/feed.csv'; INSERT INTO source VALUES (2)")
    for export in (
        "COPY (SELECT id FROM s) TO 'drops/feed.csv'",
        "COPY s TO 'drops/feed.csv' (FORMAT json)",
        "COPY (SELECT id FROM s) TO 'drops' (PER_THREAD_OUTPUT, OVERWRITE)",
        "COPY INTO 'drops/feed.csv' FROM s OVERWRITE = TRUE",
    ):
        with pytest.raises(lakewake.Error, match="never replaces an earlier batch"):
            con.execute(export)
    assert [count for _, count in rows(con, "COPY INTO 'drops/' FROM (SELECT id FROM s)")] == [1]
    assert rows(con, "COPY INTO 'drops/' FROM (SELECT id FROM s)") == []
    con.execute("INSERT INTO source VALUES (3)")
    con.execute("COPY INTO 'drops/' FROM (SELECT id FROM s) FILE_FORMAT = (COMPRESSION = GZIP FIELD_DELIMITER = ';')")
    assert len(list(drops.iterdir())) == 3
    con.execute("CREATE TABLE t (id INT); COPY INTO t FROM 'drops'")
    assert ids(con) == [1, 2, 3]


@pytest.mark.parametrize("kind", ["csv", "json", "parquet"])
def test_an_export_to_a_file_replaces_it_only_when_asked(con, drops, kind):
    con.execute(f"CREATE TABLE t (id INT); COPY INTO 'new/x.{kind}' FROM (SELECT 1 AS id) HEADER = TRUE")
    with pytest.raises(lakewake.Error, match="OVERWRITE = TRUE"):
        con.execute(f"COPY INTO 'new/x.{kind}' FROM (SELECT 2 AS id)")
    con.execute(f"COPY INTO 'new/x.{kind}' FROM (SELECT 3 AS id) OVERWRITE = TRUE; COPY INTO t FROM 'new'")
    assert ids(con) == [3]
