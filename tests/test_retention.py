"""VACUUM, and streams that go stale."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from support.warehouses import data_files, describe_stream, each_format, files_in, folder_of, rows, value

import lakewake


def create(con, kind, options=""):
    con.execute(f"CREATE TABLE t (id INT PRIMARY KEY, n INT) USING {kind} {options}; INSERT INTO t VALUES (1, 0)")
    return folder_of(con, "t")


@each_format
def test_vacuum_waits_for_the_retention(con, clock, kind):
    folder = create(con, kind, "DATA_RETENTION_TIME_IN_DAYS = 2")
    [first] = data_files(folder)
    old = value(con, "SELECT current_version('t')")
    con.execute("UPDATE t SET n = 1")
    clock.advance(days=1.5)
    assert rows(con, "VACUUM t") == [(0, 0, 0)]
    clock.advance(days=1)
    before = files_in(folder)
    listed = {path for path, _ in rows(con, "VACUUM t DRY RUN")}
    assert (first in listed, files_in(folder)) == (True, before)
    assert rows(con, "VACUUM t")[0][1] == len(listed)
    assert (listed & files_in(folder), len(data_files(folder)), rows(con, "FROM t")) == (set(), 1, [(1, 1)])
    with pytest.raises(lakewake.HistoryError):
        con.execute("FROM t VERSION AS OF ?", [old])


@each_format
def test_a_week_of_history_is_kept_by_default(con, clock, kind):
    create(con, kind)
    con.execute("UPDATE t SET n = 1")
    for _ in range(6):
        clock.advance(days=1.1)
        assert rows(con, "VACUUM t") == [(0, 0, 0)]
    assert rows(con, "FROM t VERSION AS OF 'latest~1'") == [(1, 0)]
    clock.advance(days=0.5)
    assert rows(con, "VACUUM t")[0][0] >= 1


def test_vacuum_spares_tags_and_tables_inside(con, clock):
    folder = create(con, "iceberg")
    write_deltalake(folder / "data" / "inner", pa.table({"id": [7]}))
    con.execute("ALTER TABLE t CREATE TAG kept; UPDATE t SET n = 1; UPDATE t SET n = 2")
    clock.advance(days=9)
    assert rows(con, "VACUUM t")[0][0] == 1
    assert rows(con, "FROM t VERSION AS OF kept") == [(1, 0)]
    assert DeltaTable(folder / "data" / "inner").to_pyarrow_table().num_rows == 1


@each_format
def test_vacuum_keeps_a_streams_offset_until_it_is_stale(con, clock, kind):
    create(con, kind)
    con.execute("CREATE STREAM s ON TABLE t; UPDATE t SET n = 1")
    about = describe_stream(con, "s")
    assert abs(about["stale_after"] - datetime.now(UTC) - timedelta(days=14)) < timedelta(hours=1)
    clock.advance(days=13)
    assert rows(con, "VACUUM t RETAIN 0 HOURS; SELECT n FROM s ORDER BY n") == [(0,), (1,)]
    clock.advance(days=2)
    con.execute("ALTER TABLE t SET MAX_DATA_EXTENSION_TIME_IN_DAYS = 90")
    for statement in ("FROM s", "SELECT SYSTEM$STREAM_HAS_DATA('s')", "VACUUM t; FROM s"):
        with pytest.raises(lakewake.HistoryError, match=r"(?s)stale.*CREATE OR REPLACE STREAM main.public.s "):
            con.execute(statement)
    assert describe_stream(con, "s")["stale"]


@each_format
def test_polling_keeps_an_idle_stream_fresh(con, clock, kind):
    create(con, kind)
    con.execute("CREATE STREAM s ON TABLE t")
    for _ in range(3):
        clock.advance(days=10)
        assert not value(con, "SELECT SYSTEM$STREAM_HAS_DATA('s')")
    con.execute("UPDATE t SET n = 1")
    clock.advance(days=10)
    assert value(con, "VACUUM t; SELECT count(*) FROM s") == 2


@each_format
def test_without_retention_a_change_makes_a_stream_stale(con, kind):
    create(con, kind)
    con.execute(
        "ALTER TABLE t SET DATA_RETENTION_TIME_IN_DAYS = 0, MAX_DATA_EXTENSION_TIME_IN_DAYS = 0; "
        "CREATE STREAM s ON TABLE t"
    )
    assert not describe_stream(con, "s")["stale"]
    con.execute("UPDATE t SET n = 1")
    assert describe_stream(con, "s")["stale"]


def test_a_foreign_tables_own_vacuum_makes_a_stream_stale(con, tmp_path):
    write_deltalake(tmp_path / "d", pa.table({"id": [1]}))
    con.execute("CREATE TABLE t LOCATION ?", [str(tmp_path / "d")])
    con.execute("CREATE STREAM s ON TABLE t KEY (id)")
    assert describe_stream(con, "s")["stale_after"] is None
    DeltaTable(tmp_path / "d").alter.set_table_properties({"delta.deletedFileRetentionDuration": "interval 2 days"})
    about = describe_stream(con, "s")
    assert abs(about["stale_after"] - about["created_on"] - timedelta(days=2)) < timedelta(hours=1)
    write_deltalake(tmp_path / "d", pa.table({"id": [2]}), mode="overwrite")
    assert value(con, "SELECT count(*) FROM s") == 2
    DeltaTable(tmp_path / "d").vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert describe_stream(con, "s")["stale"]
    with pytest.raises(lakewake.HistoryError, match="stale"):
        con.execute("FROM s")


@pytest.mark.parametrize("option", ["INSERT_ONLY = TRUE", "SHOW_INITIAL_ROWS = TRUE"])
def test_a_stream_whose_files_were_vacuumed_is_stale(con, tmp_path, option):
    write_deltalake(tmp_path / "d", pa.table({"id": [1]}))
    con.execute("CREATE TABLE t LOCATION ?", [str(tmp_path / "d")])
    con.execute(f"CREATE STREAM s ON TABLE t {option} KEY (id); INSERT INTO t VALUES (2); OPTIMIZE t")
    assert not describe_stream(con, "s")["stale"]
    DeltaTable(tmp_path / "d").vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert describe_stream(con, "s")["stale"]


@each_format
def test_show_streams_gives_every_option_and_opens_no_data_file(con, kind):
    folder = create(con, kind)
    offset = value(con, "SELECT current_version('t')")
    con.execute(
        "CREATE STREAM s ON TABLE t APPEND_ONLY = TRUE MAX_COMMITS = 5 KEY (id, n) COMMENT = 'x'; "
        "CREATE STREAM other CLONE s"
    )
    con.execute(
        "ALTER STREAM s SET COMMENT = 'it''s'; INSERT INTO t VALUES (2, 0); INSERT INTO t VALUES (3, 0); OPTIMIZE t"
    )
    for path in data_files(folder):
        open(path, "w").close()
    [about] = con.execute("SHOW STREAMS LIKE 'S%' IN SCHEMA main.public").arrow().to_pylist()
    expected = {
        "name": "s",
        "table_name": "main.public.t",
        "mode": "APPEND_ONLY",
        "max_commits": 5,
        "key": "id, n",
        "comment": "it's",
    }
    expected |= {"stale": False, "pin": False, "offset": str(offset), "commits_pending": 2, "invalid_reason": "N/A"}
    assert about.items() >= expected.items()
    assert value(con, "SELECT SYSTEM$STREAM_HAS_DATA('s')")
