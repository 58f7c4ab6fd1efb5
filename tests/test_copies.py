"""A copy of a warehouse changes nothing outside its own folder, and a backup is one moment of the original."""

import shutil
import sqlite3
import threading
import warnings
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from pyiceberg.catalog.sql import SqlCatalog
from support.command import output, run
from support.seeds import repeats
from support.warehouses import KINDS, bag, contents, each_format, folder_of, rows, value

import lakewake

TAKE_OVER = "ALTER WAREHOUSE TAKE OVER"
FORMAT_1_CATALOG = Path(__file__).parent / "fixtures/warehouse-1/catalog.db"
CHANGES = [
    "INSERT INTO t VALUES (3)",
    "DELETE FROM t",
    "OPTIMIZE t",
    "ALTER TABLE t ADD n INT",
    "VACUUM t RETAIN 0 HOURS",
    "VACUUM t ORPHANS OLDER THAN 0 HOURS",
    "DROP TABLE t PURGE",
]


def create(con, clause):
    con.execute(f"CREATE TABLE t (id INT) {clause}; INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)")


def refuses(copy, statement):
    with pytest.raises(lakewake.UnsupportedError, match=TAKE_OVER):
        copy.execute(statement)


@each_format
@pytest.mark.parametrize("place", ["LOCATION", "--location", "a link"])
def test_a_copy_leaves_outside_tables_alone(tmp_path, clock, kind, place):
    (outside := tmp_path / "outside").mkdir()
    with lakewake.connect(tmp_path / "prod", location=outside if place == "--location" else None) as prod:
        if place == "a link":
            (tmp_path / "prod" / "main").symlink_to(outside)
        create(prod, f"USING {kind} " + (f"LOCATION '{outside}/t'" if place == "LOCATION" else ""))
        shutil.copytree(tmp_path / "prod", tmp_path / "copy", symlinks=True)
        prod.execute("DELETE FROM t WHERE id = 1")
        before = contents(outside)
        clock.advance(days=4)
        with lakewake.connect(tmp_path / "copy") as copy:
            for statement in [*CHANGES, f"CREATE TABLE u USING {kind} LOCATION '{outside}/u' AS SELECT 1"]:
                refuses(copy, statement)
            copy.execute(f"DROP TABLE t; CREATE TABLE own LOCATION '{tmp_path}/copy/own' AS SELECT 1")
            clock.advance(days=8)
            copy.execute("VACUUM own")
        assert (contents(outside), rows(prod, "FROM t")) == (before, [(2,)])


def test_a_copy_leaves_attached_catalogs_and_data_paths_alone(con, warehouse, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    SqlCatalog("other", uri=f"sqlite:///{outside}/other.db").create_namespace("shop")
    con.execute(f"ATTACH 'sqlite:///{outside}/other.db' AS other (TYPE iceberg_sql, WAREHOUSE '{outside}')")
    create(con, f"TBLPROPERTIES ('write.data.path' = '{outside}/data')")
    con.execute("CREATE SCHEMA other.empty; CREATE TABLE other.shop.a AS FROM t")
    shutil.copytree(warehouse, tmp_path / "copy")
    before = contents(outside)
    with lakewake.connect(tmp_path / "copy") as copy:
        for statement in (
            "INSERT INTO t VALUES (3)",
            "INSERT INTO other.shop.a VALUES (3)",
            "CREATE TABLE other.shop.b (id INT)",
            "ALTER TABLE other.shop.a RENAME TO b",
            "DROP TABLE other.shop.a",
            "CREATE SCHEMA other.more",
            "DROP SCHEMA other.empty",
            "CREATE STREAM s ON TABLE other.shop.a PIN = TRUE",
        ):
            refuses(copy, statement)
        copy.execute("TRUNCATE t; VACUUM t RETAIN 0 HOURS; DROP TABLE t PURGE")
    assert (contents(outside), value(con, "SELECT count(*) FROM t")) == (before, 2)


@pytest.mark.parametrize("route", ["moved", "restored in place", "copied"])
def test_only_a_warehouse_that_was_moved_is_still_the_original(tmp_path, route):
    with lakewake.connect(tmp_path / "prod") as prod:
        create(prod, f"LOCATION '{tmp_path}/t'")
    (shutil.move if route == "moved" else shutil.copytree)(tmp_path / "prod", folder := tmp_path / "new")
    if route == "restored in place":
        shutil.rmtree(tmp_path / "prod")
        folder = folder.rename(tmp_path / "prod")
    with lakewake.connect(folder) as con, lakewake.connect(folder) as other:
        if route != "moved":
            refuses(con, "DELETE FROM t")
            other.execute(TAKE_OVER)
        assert rows(con, "DELETE FROM t") == [(2,)]


@pytest.mark.parametrize("is_copy", [False, True])
def test_a_catalog_of_format_1_is_the_original_only_in_its_first_folder(tmp_path, is_copy):
    with lakewake.connect(tmp_path / "prod") as prod:
        create(prod, f"LOCATION '{tmp_path}/t'")
    (spare := tmp_path / "prod/main/public/gone-0123456789abcdef").mkdir(parents=True)
    (spare / "file").touch()
    with closing(sqlite3.connect(tmp_path / "prod" / "catalog.db")) as catalog:
        for (trigger,) in catalog.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            catalog.execute(f"DROP TRIGGER {trigger}")
        tables = "SELECT name FROM sqlite_master WHERE type = 'table'"
        with closing(sqlite3.connect(f"file:{FORMAT_1_CATALOG}?immutable=1", uri=True)) as released:
            for (table,) in set(catalog.execute(tables)) - set(released.execute(tables)):
                catalog.execute(f"DROP TABLE {table}")
        catalog.executescript(
            f"CREATE TABLE lakewake_spare_folders AS SELECT '{spare}' AS folder, '0' AS since_ms;"
            "PRAGMA user_version = 1"
        )
    with lakewake.connect(
        shutil.copytree(tmp_path / "prod", tmp_path / "copy") if is_copy else tmp_path / "prod"
    ) as con:
        refuses(con, "DELETE FROM t") if is_copy else con.execute("DELETE FROM t")
        con.execute("CREATE TABLE u (id INT); VACUUM u")
    assert spare.exists() == is_copy


@pytest.mark.parametrize("location", [None, "tables"])
def test_a_backup_stands_alone(tmp_path, location):
    source = tmp_path / "source"
    versions = "SELECT committed_at FROM {}$snapshots"
    with lakewake.connect(source / "prod", location=location and source / location) as con:
        for number, clause in enumerate(
            [*KINDS.values(), f"LOCATION '{source}/i'", f"USING delta LOCATION '{source}/d'"]
        ):
            create(con, clause)
            con.execute(
                f"CREATE STREAM s{number} ON TABLE t; DELETE FROM t WHERE id = 1; ALTER TABLE t RENAME TO t{number}"
            )
        create(con, "")
        con.execute("DROP TABLE t; CREATE VIEW v AS FROM t0; CREATE ROLE r; GRANT SELECT ON t1 TO r")
        con.execute("CREATE TASK k AS INSERT INTO t8 SELECT id FROM s9")
        queries = ["SHOW GRANTS", "SHOW TABLES HISTORY", "SHOW TASKS", "FROM v"]
        for n in range(number + 1):
            queries += [f"FROM t{n}", f"FROM s{n}", f"FROM t{n} VERSION AS OF 'latest~1'", versions.format(f"t{n}")]
        expected = [bag(con, query) for query in queries]
    output("backup", source / "prod", tmp_path / "first")
    shutil.rmtree(source)
    output("backup", tmp_path / "first", tmp_path / "backup")
    shutil.rmtree(tmp_path / "first")
    with lakewake.connect(tmp_path / "backup") as con:
        assert [bag(con, query) for query in queries] == expected
        assert rows(con, "EXECUTE TASK k; VACUUM t8 RETAIN 0 HOURS; FROM t8 ORDER BY id") == [(1,), (2,)]
        assert lakewake.open_table(folder_of(con, "t8")).scan().read_all().num_rows == 2
        assert value(con, "UNDROP TABLE t; CREATE TABLE new AS FROM t; SELECT count(*) FROM new") == 2
    assert not source.exists()


def test_a_backup_agrees_with_itself_while_writers_and_vacuum_run(con, warehouse, tmp_path):
    con.execute(
        "CREATE TABLE a (n INT PRIMARY KEY); CREATE TABLE b (n INT); CREATE TABLE log (n INT) USING delta;"
        "CREATE STREAM s ON TABLE a; INSERT INTO a VALUES (0); INSERT INTO b VALUES (0)"
    )
    is_over, failures = threading.Event(), []

    def repeat(statements):
        with lakewake.connect(warehouse) as own:
            while not is_over.is_set():
                try:
                    own.execute(statements)
                except lakewake.ConflictError:
                    continue
                except lakewake.Error as error:
                    failures.append(error)

    work = [
        "BEGIN; INSERT INTO a SELECT max(n) + 1 FROM a; UPDATE b SET n = n + 1; COMMIT;INSERT INTO log SELECT n FROM s",
        "OPTIMIZE log; VACUUM b RETAIN 1 VERSIONS; VACUUM log RETAIN 1 VERSIONS; VACUUM a RETAIN 1 VERSIONS",
    ]
    threads = [threading.Thread(target=repeat, args=[statements]) for statements in work]
    with warnings.catch_warnings(action="ignore"):
        for thread in threads:
            thread.start()
        results = [run("backup", warehouse, tmp_path / f"backup{n}") for n in range(repeats(4, soak=100))]
        is_over.set()
        for thread in threads:
            thread.join()
    assert (failures, [result.stderr for result in results if result.returncode]) == ([], [])
    for n in range(len(results)):
        with lakewake.connect(tmp_path / f"backup{n}") as backup:
            assert rows(backup, "SELECT max(n) FROM a") == rows(backup, "FROM b")
            assert bag(backup, "INSERT INTO log SELECT n FROM s; FROM log") == bag(backup, "FROM a")
    assert value(con, "FROM b") > 1


def test_a_backup_names_what_it_does_not_hold_and_overwrites_nothing(con, warehouse, tmp_path):
    write_deltalake(tmp_path / "d", pa.table({"id": [1]}))
    con.execute("CREATE TABLE t LOCATION ?", [str(tmp_path / "d")])
    assert "main.public.t" in run("backup", warehouse, tmp_path / "backup").stderr
    with lakewake.connect(tmp_path / "backup") as backup:
        refuses(backup, "DELETE FROM t")
    for target, cause in [(tmp_path / "d", "not an empty folder"), (warehouse / "b", "inside the warehouse")]:
        result = run("backup", warehouse, target)
        assert (result.returncode, cause in result.stderr) == (2, True)


def test_a_backup_refers_to_a_registered_table_inside_the_warehouse(con, warehouse, tmp_path):
    write_deltalake(warehouse / "raw", pa.table({"id": [7]}))
    con.execute(f"CREATE TABLE raw LOCATION '{warehouse}/raw'")
    assert run("backup", warehouse, tmp_path / "backup").returncode == 0
    with lakewake.connect(tmp_path / "backup") as backup:
        assert (folder_of(backup, "raw"), rows(backup, "FROM raw")) == (warehouse / "raw", [(7,)])
        refuses(backup, "DELETE FROM raw")
