"""DROP and OR REPLACE can be undone within the retention, and PURGE removes only the table's own files."""

import shutil
from contextlib import suppress
from datetime import timedelta
from itertools import count

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from support.warehouses import KINDS, contents, each_format, files_in, folder_of, observed, rows, value

import lakewake


def create(con, clause=""):
    con.execute(f"CREATE TABLE t (id INT PRIMARY KEY, n INT) {clause}; INSERT INTO t VALUES (1, 0); UPDATE t SET n = 1")
    return folder_of(con, "t")


def history(con, rest=""):
    return [(name, dropped is not None) for name, _, _, dropped, _ in rows(con, f"SHOW TABLES HISTORY {rest}")]


@each_format
def test_a_table_returns_with_its_history_its_streams_and_its_options(con, rival, kind):
    create(con, f"USING {kind} DATA_RETENTION_TIME_IN_DAYS = 90")
    con.execute("CREATE STREAM s ON TABLE t; UPDATE t SET n = 2; DROP TABLE t")
    assert (rows(con, "SHOW TABLES"), history(con)) == ([], [("t", True)])
    rival.execute("UNDROP TABLE T")
    assert (rows(con, "FROM t VERSION AS OF 'latest~2'"), history(con)) == ([(1, 0)], [("t", False)])
    assert rows(con, "SELECT n, METADATA$ISUPDATE FROM s ORDER BY n") == [(1, True), (2, True)]
    [(_, database, schema, dropped_on, kept_until)] = rows(con, "DROP TABLE t; SHOW TABLES HISTORY")
    assert (database, schema, kept_until - dropped_on) == ("main", "public", timedelta(days=90))


@each_format
@pytest.mark.parametrize(("clause", "days"), [("", 7), ("DATA_RETENTION_TIME_IN_DAYS = 90", 90)])
@pytest.mark.parametrize("statement", ["DROP TABLE t", "CREATE OR REPLACE TABLE t (id INT); ALTER TABLE t RENAME TO u"])
def test_the_files_stay_for_the_retention(con, clock, kind, clause, days, statement):
    folder = create(con, f"USING {kind} {clause}")
    before = contents(folder)
    con.execute(f"CREATE TABLE other (id INT); {statement}")
    clock.advance(days=days - 0.1)
    con.execute("VACUUM other")
    assert (contents(folder), history(con, "LIKE 't'")) == (before, [("t", True)])
    clock.advance(days=0.2)
    with pytest.raises(lakewake.ProgrammingError, match="no dropped table t"):
        con.execute("UNDROP TABLE t")
    con.execute("VACUUM other")
    assert (folder.exists(), history(con, "LIKE 't'")) == (False, [])


def test_tables_of_one_name_return_latest_first_whatever_the_clock_says(con, clock):
    for n in range(3):
        con.execute(f"CREATE OR REPLACE TABLE t AS SELECT {n} AS n")
        clock.advance(days=-1)
    assert history(con) == [("t", False), ("t", True), ("t", True)]
    with pytest.raises(lakewake.ProgrammingError, match="ALTER TABLE t RENAME TO"):
        con.execute("UNDROP TABLE t")
    for n in (1, 0):
        assert rows(con, f"ALTER TABLE t RENAME TO after_{n}; UNDROP TABLE t; FROM t") == [(n,)]


def test_a_table_returns_with_what_apply_changes_remembers(con):
    apply = "APPLY CHANGES INTO t FROM (SELECT 1 AS id, {0} AS n) KEYS (id) APPLY AS DELETE WHEN n = 9 SEQUENCE BY n"
    con.execute(f"CREATE TABLE t (id INT, n INT); {apply.format(9)}; DROP TABLE t")
    con.execute(f"CREATE TABLE t (id INT, n INT); {apply.format(5)}; ALTER TABLE t RENAME TO u; UNDROP TABLE t")
    assert (rows(con, f"{apply.format(8)}; FROM t"), rows(con, "FROM u")) == ([], [(1, 5)])


@pytest.mark.parametrize(("what", "name"), [("SCHEMA", "shop.sales"), ("DATABASE", "shop")])
def test_a_schema_or_a_database_returns_with_all_that_it_held(con, what, name):
    con.execute("CREATE DATABASE shop; CREATE SCHEMA shop.sales; USE shop.sales; CREATE TABLE earlier (id INT)")
    create(con)
    con.execute(
        "CREATE TABLE d USING delta AS FROM t; CREATE VIEW v AS FROM d; CREATE STREAM s ON TABLE t; DELETE FROM t;"
        "CREATE TASK k SCHEDULE = '1 MINUTE' AS SELECT 1; ALTER TASK k RESUME; DROP TABLE earlier;"
        "CREATE ROLE readers; GRANT SELECT ON SCHEMA sales TO readers; GRANT INSERT ON t TO readers"
    )
    grants = rows(con, "SHOW GRANTS")
    con.execute(f"USE main.public; DROP {what} {name} CASCADE")
    assert (rows(con, "SHOW GRANTS"), len(history(con, "IN ACCOUNT")), history(con)) == ([], 3, [])
    con.execute(f"UNDROP {what} {name}; USE shop.sales")
    assert (rows(con, "FROM v"), value(con, "SELECT count(*) FROM s"), rows(con, "SHOW GRANTS")) == (
        [(1, 1)],
        1,
        grants,
    )
    assert [(task["name"], task["state"]) for task in con.execute("SHOW TASKS").arrow().to_pylist()] == [
        ("k", "suspended")
    ]
    assert history(con) == [("d", False), ("earlier", True), ("t", False)]


def test_a_replaced_schema_returns_once_its_successor_is_purged(con):
    con.execute(
        "CREATE SCHEMA s; CREATE TABLE s.a AS SELECT 1; CREATE TABLE s.b AS SELECT 2; CREATE OR REPLACE SCHEMA s"
    )
    with pytest.raises(lakewake.ProgrammingError, match="DROP SCHEMA s CASCADE PURGE"):
        con.execute("UNDROP SCHEMA s")
    con.execute(
        "UNDROP TABLE s.a; ALTER TABLE s.a RENAME TO main.public.a; DROP SCHEMA s CASCADE PURGE; UNDROP SCHEMA s"
    )
    assert (rows(con, "FROM a"), rows(con, "SHOW TABLES IN s"), rows(con, "FROM s.b")) == ([(1,)], [("b",)], [(2,)])


def test_a_new_user_of_an_old_name_gets_no_grant_from_a_table_that_returns(con):
    con.execute(
        "CREATE TABLE t (id INT); CREATE ROLE r; GRANT SELECT ON t TO r; DROP TABLE t; DROP ROLE r; CREATE ROLE r"
    )
    assert rows(con, "UNDROP TABLE t; SHOW GRANTS") == []


@pytest.mark.parametrize("kind", KINDS)
def test_purge_frees_the_space_at_once(con, kind):
    folder = create(con, KINDS[kind])
    con.execute("DELETE FROM t; DROP TABLE t PURGE")
    assert (folder.exists(), history(con)) == (False, [])


@each_format
def test_a_table_without_retention_goes_at_once(con, kind):
    folder = create(con, f"USING {kind} DATA_RETENTION_TIME_IN_DAYS = 0")
    con.execute("DROP TABLE t")
    assert not folder.exists()


@each_format
def test_a_purged_table_goes_once_nobody_reads_it(con, rival, clock, kind):
    folder = create(con, f"USING {kind}")
    rival.execute("BEGIN")
    clock.advance(days=-1)
    with pytest.warns(lakewake.LakewakeWarning, match="may still read"):
        con.execute("DROP TABLE t PURGE")
    assert rows(rival, "FROM t") == [(1, 1)]
    rival.rollback()
    con.execute("CREATE TABLE other (id INT); VACUUM other")
    assert not folder.exists()


@each_format
def test_purge_leaves_what_the_table_does_not_name(con, kind):
    folder = create(con, f"USING {kind}")
    (folder / "notes.txt").touch()
    with pytest.warns(lakewake.LakewakeWarning, match="1 file that the table did not name"):
        con.execute("DROP TABLE t PURGE")
    assert files_in(folder) == {str(folder / "notes.txt")}


@each_format
def test_only_purge_removes_the_files_at_a_location(con, tmp_path, clock, kind):
    before = contents(folder := create(con, f"USING {kind} LOCATION '{tmp_path}/kept'"))
    con.execute("DROP TABLE t")
    clock.advance(days=8)
    create(con, f"USING {kind} LOCATION '{tmp_path}/purged'")
    con.execute("DROP TABLE t PURGE")
    assert (contents(folder), list((tmp_path / "purged").iterdir())) == (before, [])


def test_a_purge_that_had_to_wait_spares_a_new_table_at_the_location(con, rival, tmp_path):
    folder = create(con, f"USING delta LOCATION '{tmp_path}/d'")
    rival.execute("BEGIN")
    with pytest.warns(lakewake.LakewakeWarning, match="may still read"):
        con.execute("DROP TABLE t PURGE")
    rival.rollback()
    shutil.rmtree(folder)
    write_deltalake(folder, pa.table({"id": [1]}))
    before = contents(folder)
    con.execute("CREATE TABLE other (id INT); VACUUM other")
    assert contents(folder) == before


def test_a_registered_table_returns_and_is_never_purged(con, tmp_path):
    write_deltalake(tmp_path / "d", pa.table({"id": [1]}))
    con.execute("CREATE TABLE t LOCATION ?", [str(tmp_path / "d")])
    with pytest.raises(lakewake.ProgrammingError, match="only registered"):
        con.execute("DROP TABLE t PURGE")
    assert rows(con, "DROP TABLE t; UNDROP TABLE t; FROM t") == [(1,)]


def test_a_purged_table_stays_while_it_is_registered_under_another_name(con):
    folder = create(con, "USING delta")
    con.execute("CREATE TABLE alias LOCATION ?", [str(folder)])
    with pytest.warns(lakewake.LakewakeWarning, match="main.public.alias uses"):
        con.execute("DROP TABLE t PURGE")
    assert rows(con, "FROM alias") == [(1, 1)]


@each_format
def test_a_purge_that_was_stopped_is_finished(con, warehouse, kind):
    con.execute("CREATE TABLE other (id INT)")
    for number in count(step=5):
        folder, writes = create(con, f"USING {kind}"), count()

        def stop(path, is_done, number=number, writes=writes):
            if next(writes) >= number:
                raise OSError("stopped")

        with observed(warehouse, stop) as stopped, suppress(lakewake.Error):
            stopped.execute("DROP TABLE t PURGE")
        if not folder.exists():
            break
        con.execute("VACUUM other")
        assert (folder.exists(), history(con)) == (False, [("other", False)])
    assert number >= 10


def test_purge_spares_a_table_that_has_taken_the_folder(con, tmp_path):
    con.execute(f"CREATE TABLE t USING delta LOCATION '{tmp_path}/t' AS SELECT 1 AS id")
    shutil.rmtree(tmp_path / "t")
    write_deltalake(tmp_path / "t", pa.table({"other": [7]}))
    before = contents(tmp_path / "t")
    with pytest.warns(UserWarning, match="another table has taken its place"):
        con.execute("DROP TABLE t PURGE")
    assert contents(tmp_path / "t") == before


def test_a_purge_that_another_table_stopped_does_not_come_back(con, tmp_path):
    con.execute(f"CREATE TABLE t USING delta LOCATION '{tmp_path}/t' AS SELECT 1 AS id")
    con.execute(f"CREATE TABLE same LOCATION '{tmp_path}/t' DATA_RETENTION_TIME_IN_DAYS = 0; CREATE TABLE k (id INT)")
    before = contents(tmp_path / "t")
    with pytest.warns(UserWarning, match="stay, because the table main.public.same uses"):
        con.execute("DROP TABLE t PURGE")
    con.execute("DROP TABLE same; VACUUM k")
    assert contents(tmp_path / "t") == before
