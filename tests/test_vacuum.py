"""VACUUM removes a file only with a proof, and keeps what each format's specification says."""

import json
import os
import signal
import subprocess
import sys
import time
import warnings
from contextlib import suppress
from itertools import count
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog
from support.delta_builder import DeltaBuilder, remove
from support.warehouses import (
    KINDS,
    contents,
    data_files,
    each_format,
    files_in,
    folder_of,
    observed,
    pyiceberg_catalog,
    rows,
    value,
)

import lakewake

ONE_ROW = pa.table({"id": pa.array([7], pa.int32())})


def create(con, clause="", updates=0):
    con.execute(f"CREATE TABLE t (id INT PRIMARY KEY, n INT) {clause}; INSERT INTO t VALUES (1, 0)")
    for _ in range(updates):
        con.execute("UPDATE t SET n = n + 1")
    return folder_of(con, "t")


def stray_file(folder, name="stray.parquet"):
    path = Path(next(iter(data_files(folder)))).with_name(name)
    path.touch()
    return path


def edit_metadata(con, edit):
    """Another engine's change to an Iceberg table, which a new connection sees."""
    path = max(folder_of(con, "t").glob("metadata/*.metadata.json"))
    document = json.loads(path.read_text())
    edit(document)
    path.write_text(json.dumps(document))
    return document


def snapshots(con):
    return [snapshot["snapshot-id"] for snapshot in edit_metadata(con, lambda _: None)["snapshots"]]


@each_format
def test_a_file_that_nothing_names_stays_until_it_is_swept(con, clock, kind):
    stray = stray_file(create(con, f"USING {kind}", 1))
    assert rows(con, "VACUUM t ORPHANS") == [(0, 0, 0)]
    clock.advance(days=400)
    assert rows(con, "VACUUM t")[0][1] > 0
    assert (rows(con, "VACUUM t ORPHANS DRY RUN"), stray.exists()) == ([(str(stray), 0)], True)
    assert rows(con, "VACUUM t ORPHANS OLDER THAN 401 DAYS") == [(0, 0, 0)]
    assert (rows(con, "VACUUM t ORPHANS"), stray.exists(), rows(con, "FROM t")) == ([(0, 1, 0)], False, [(1, 1)])


@pytest.mark.parametrize("kind", KINDS)
def test_a_sweep_takes_nothing_that_a_version_needs(con, kind):
    folder = create(con, KINDS[kind], 4)
    before = files_in(folder)
    assert (rows(con, "VACUUM t ORPHANS OLDER THAN 0 HOURS"), files_in(folder)) == ([(0, 0, 0)], before)


@pytest.mark.parametrize("attached", [True, False])
def test_two_tables_in_one_folder_keep_their_files(con, warehouse, tmp_path, clock, attached):
    """PyIceberg gives a new table the folder of one that was renamed."""
    if attached:
        theirs = SqlCatalog("other", uri=f"sqlite:///{tmp_path}/other.db", warehouse=f"file://{tmp_path}/other")
        theirs.create_namespace(schema := "shop")
        con.execute(f"ATTACH 'sqlite:///{tmp_path}/other.db' AS other (TYPE iceberg_sql); USE other.shop")
    else:
        theirs, schema = pyiceberg_catalog(warehouse), "main.public"
    theirs.create_table(f"{schema}.t", ONE_ROW.schema).append(ONE_ROW)
    theirs.rename_table(f"{schema}.t", f"{schema}.t_backup")
    theirs.create_table(f"{schema}.t", ONE_ROW.schema).append(ONE_ROW)
    assert folder_of(con, "t") == folder_of(con, "t_backup")
    con.execute("INSERT INTO t_backup VALUES (8); UPDATE t SET id = 9")
    clock.advance(days=4)
    assert rows(con, "VACUUM t RETAIN 0 DAYS")[0][1] > 0
    with pytest.raises(lakewake.UnsupportedError, match="folder is shared"):
        con.execute("VACUUM t ORPHANS")
    assert (rows(con, "FROM t"), rows(con, "FROM t_backup ORDER BY id")) == ([(9,)], [(7,), (8,)])
    assert theirs.load_table(f"{schema}.t_backup").scan().to_arrow().num_rows == 2


@pytest.mark.parametrize("statement", ["VACUUM {} RETAIN 0 HOURS", "VACUUM {} ORPHANS OLDER THAN 0 HOURS"])
def test_a_folder_of_both_formats_is_left_alone(con, statement):
    folder = create(con, updates=1)
    write_deltalake(folder, ONE_ROW)
    con.execute("CREATE TABLE d LOCATION ?", [str(folder / "_delta_log")])
    before = files_in(folder)
    for table in ("t", "d"):
        with pytest.raises(lakewake.UnsupportedError, match="table too"):
            con.execute(statement.format(table))
    assert files_in(folder) == before


@each_format
def test_a_sweep_refuses_a_folder_with_a_table_inside(con, kind):
    write_deltalake(create(con, f"USING {kind}") / "data" / "inner", ONE_ROW)
    with pytest.raises(lakewake.UnsupportedError, match=r"shared with another table.*inner"):
        con.execute("VACUUM t ORPHANS OLDER THAN 0 HOURS")


def test_files_outside_the_folder_go_only_from_the_data_path(con, warehouse, tmp_path):
    create(con, f"TBLPROPERTIES ('format-version' = '2', 'write.data.path' = '{tmp_path}/outside')")
    [first] = data_files(tmp_path / "outside")
    borrowed = tmp_path / "borrowed.parquet"
    con.execute("ALTER TABLE t DROP PRIMARY KEY; CREATE TABLE u (id INT) TBLPROPERTIES ('format-version' = '2')")
    con.execute(f"COPY (SELECT 7 AS id) TO '{borrowed}'")
    pyiceberg_catalog(warehouse).load_table("main.public.u").add_files([str(borrowed)])
    con.execute("UPDATE t SET n = 1; VACUUM t RETAIN 0 HOURS; TRUNCATE u; VACUUM u RETAIN 0 HOURS")
    assert (os.path.exists(first), borrowed.exists(), rows(con, "FROM t")) == (False, True, [(1, 1)])


def test_old_metadata_and_statistics_files_go(con, rival):
    folder = create(con, "TBLPROPERTIES ('write.metadata.previous-versions-max' = '2')", 8)
    first, *_, last = snapshots(con)
    entries = []
    for snapshot in (first, last):
        (path := folder / "metadata" / f"{snapshot}.stats").touch()
        sizes = {"file-size-in-bytes": 0, "file-footer-size-in-bytes": 0, "blob-metadata": []}
        entries.append({"snapshot-id": snapshot, "statistics-path": str(path), **sizes})
    edit_metadata(con, lambda document: document.update(statistics=entries))
    rival.execute("VACUUM t RETAIN 0 HOURS; VACUUM t RETAIN 0 HOURS")
    assert [path.stem for path in folder.glob("metadata/*.stats")] == [str(last)]
    assert edit_metadata(rival, lambda _: None)["statistics"] == entries[1:]
    assert len(list(folder.glob("metadata/*.json"))) == 3


def test_superseded_metadata_goes_once_nobody_reads_it(con, rival):
    properties = "'write.metadata.previous-versions-max' = '1', 'write.metadata.delete-after-commit.enabled' = 'true'"
    folder = create(con, f"TBLPROPERTIES ({properties})")
    rival.execute("BEGIN")
    con.execute("UPDATE t SET n = 1; UPDATE t SET n = 2; UPDATE t SET n = 3")
    assert rows(rival, "FROM t") == [(1, 0)]
    rival.rollback()
    con.execute("UPDATE t SET n = 4")
    assert len(list(folder.glob("metadata/*.json"))) == 2


@pytest.mark.parametrize(
    ("branch", "settings", "kept"),
    [
        ("main", {"min-snapshots-to-keep": 10}, [0, 1, 2, 3, 4, 5]),
        ("main", {"min-snapshots-to-keep": 2}, [4, 5]),
        ("main", {"max-snapshot-age-ms": 31 * 86_400_000}, [0, 1, 2, 3, 4, 5]),
        ("audit", {"min-snapshots-to-keep": 10}, [0, 1, 2, 3, 5]),
        ("audit", {"min-snapshots-to-keep": 2}, [2, 3, 5]),
        ("audit", {"max-snapshot-age-ms": 31 * 86_400_000}, [0, 1, 2, 3, 5]),
        ("audit", {}, [3, 5]),
    ],
)
def test_a_branch_keeps_what_its_settings_say(con, rival, clock, branch, settings, kept):
    create(con, updates=5)
    ids = snapshots(con)
    ref = {"snapshot-id": ids[5 if branch == "main" else 3], "type": "branch", **settings}
    edit_metadata(con, lambda document: document["refs"].update({branch: ref}))
    clock.advance(days=30)
    rival.execute("VACUUM t")
    assert snapshots(rival) == [ids[place] for place in kept]
    assert [value(rival, "SELECT n FROM t VERSION AS OF ?", ids[place]) for place in kept] == kept


def test_a_staged_snapshot_stays_for_the_retention(con, rival, clock):
    create(con, updates=1)
    first, staged = snapshots(con)

    def unpublish(document):
        document["current-snapshot-id"] = document["refs"]["main"]["snapshot-id"] = first
        document["snapshot-log"].pop()

    edit_metadata(con, unpublish)
    assert rows(rival, "VACUUM t RETAIN 100 VERSIONS") == rows(rival, "VACUUM t RETAIN 1 VERSIONS") == [(0, 0, 0)]
    assert rows(rival, "FROM t VERSION AS OF ?", staged) == [(1, 1)]
    clock.advance(days=8)
    assert rows(rival, "VACUUM t RETAIN 100 VERSIONS")[0][0] == 1


@pytest.mark.parametrize("setting", ["history.expire.max-snapshot-age-ms", "history.expire.min-snapshots-to-keep"])
def test_an_iceberg_retention_that_cannot_be_read_stops_vacuum(con, rival, setting):
    folder = create(con, updates=1)
    edit_metadata(con, lambda document: document.update(properties={setting: "30 days"}))
    before = files_in(folder)
    with pytest.raises(lakewake.Error, match=setting):
        rival.execute("VACUUM t RETAIN 0 HOURS")
    assert files_in(folder) == before


def overwritten_delta_table(con, folder, properties):
    builder = DeltaBuilder(folder, ONE_ROW.schema, properties)
    old = builder.add(ONE_ROW)
    builder.commit(old)
    builder.commit(remove(old, deletionTimestamp=int(time.time() * 1000)), builder.add(ONE_ROW))
    con.execute("CREATE TABLE t LOCATION ?", [str(folder)])
    return folder / old["add"]["path"]


@pytest.mark.parametrize(
    "text", ["interval 4 weeks 2 days", "interval 29 days 24 hours", "interval 2592000000 milliseconds"]
)
def test_a_delta_retention_is_read_in_every_form(con, tmp_path, clock, text):
    old = overwritten_delta_table(con, tmp_path / "d", {"delta.deletedFileRetentionDuration": text})
    clock.advance(days=29.9)
    assert rows(con, "VACUUM t") == [(0, 0, 0)]
    clock.advance(days=0.2)
    assert (rows(con, "VACUUM t")[0][1], old.exists()) == (1, False)


@pytest.mark.parametrize("setting", ["delta.deletedFileRetentionDuration", "delta.logRetentionDuration"])
def test_a_delta_retention_that_cannot_be_read_stops_vacuum(con, tmp_path, setting):
    old = overwritten_delta_table(con, tmp_path / "d", {setting: "a while"})
    with pytest.raises(lakewake.Error, match=setting):
        con.execute("VACUUM t RETAIN 0 HOURS")
    assert old.exists()


@pytest.mark.parametrize("first_kept", [1, 2])
def test_a_tombstone_keeps_its_file_when_the_log_is_cleaned_up(con, tmp_path, clock, first_kept):
    folder = tmp_path / "d"
    write_deltalake(folder, ONE_ROW)
    [old] = data_files(folder)
    os.utime(old, (0, 0))
    write_deltalake(folder, ONE_ROW, mode="overwrite")
    write_deltalake(folder, ONE_ROW, mode="append")
    DeltaTable(folder).create_checkpoint()
    for version in range(first_kept):
        (folder / "_delta_log" / f"{version:020}.json").unlink()
    con.execute("CREATE TABLE t LOCATION ?", [str(folder)])
    clock.advance(days=6)
    assert rows(con, "VACUUM t") == rows(con, "VACUUM t ORPHANS") == [(0, 0, 0)]
    clock.advance(days=2)
    assert (rows(con, "VACUUM t")[0][1], os.path.exists(old), rows(con, "FROM t")) == (1, False, [(7,), (7,)])


@pytest.mark.parametrize(
    ("setting", "is_ever_cut"),
    [
        ("'delta.logRetentionDuration' = 'interval 365 days'", True),
        ("'delta.enableExpiredLogCleanup' = 'false'", False),
    ],
)
def test_a_delta_log_has_its_own_retention(con, clock, setting, is_ever_cut):
    folder = create(con, f"USING delta TBLPROPERTIES ({setting})", 2)
    log = files_in(folder / "_delta_log")
    clock.advance(days=364)
    assert (rows(con, "VACUUM t")[0][:2], files_in(folder / "_delta_log")) == ((0, 2), log)
    clock.advance(days=2)
    con.execute("VACUUM t")
    assert (log <= files_in(folder / "_delta_log"), rows(con, "FROM t")) == (not is_ever_cut, [(1, 2)])


def test_a_partition_may_start_with_an_underscore(con, tmp_path):
    for mode in ("error", "overwrite"):
        write_deltalake(tmp_path / "d", pa.table({"id": [1], "_day": ["mon"]}), partition_by="_day", mode=mode)
    stray = stray_file(tmp_path / "d")
    (other := tmp_path / "d" / "_checkpoints").touch()
    con.execute("CREATE TABLE t LOCATION ?", [str(tmp_path / "d")])
    assert (rows(con, "VACUUM t RETAIN 0 HOURS")[0][1], rows(con, "VACUUM t ORPHANS OLDER THAN 0 DAYS")[0][1]) == (1, 1)
    assert (stray.exists(), other.exists(), len(data_files(tmp_path / "d"))) == (False, True, 1)


@each_format
@pytest.mark.parametrize("days", [-1 / 24, -400, 400])
def test_an_open_transaction_keeps_its_files_whatever_the_clock_does(con, rival, clock, kind, days):
    folder = create(con, f"USING {kind}")
    [first] = data_files(folder)
    rival.execute("BEGIN; INSERT INTO t VALUES (2, 0)")
    clock.advance(days=days)
    con.execute("UPDATE t SET n = 1; UPDATE t SET n = 2; UPDATE t SET n = 3")
    clock.advance(days=max(days, 0) * -2)
    with warnings.catch_warnings(action="ignore"):
        con.execute("VACUUM t RETAIN 1 VERSIONS; VACUUM t RETAIN 0 HOURS; VACUUM t ORPHANS OLDER THAN 0 HOURS")
    assert rows(rival, "FROM t ORDER BY id") == [(1, 0), (2, 0)]
    rival.commit()
    con.execute("VACUUM t RETAIN 1 VERSIONS")
    assert (os.path.exists(first), rows(con, "FROM t ORDER BY id")) == (False, [(1, 3), (2, 0)])


@each_format
def test_files_wait_only_for_transactions_that_began_before(con, rival, warehouse, kind):
    folder = create(con, f"USING {kind}", 3)
    rival.execute("BEGIN")
    with pytest.warns(lakewake.LakewakeWarning, match="next VACUUM removes"):
        assert rows(con, "VACUUM t RETAIN 1 VERSIONS")[0][1] == 0
    rival.execute("COMMIT; BEGIN")
    assert rows(con, "VACUUM t")[0][1] > 0
    assert (len(data_files(folder)), rows(rival, "FROM t")) == (2, [(1, 3)])


@each_format
def test_a_commit_under_a_clock_that_ran_ahead_spoils_no_later_time(con, clock, kind):
    clock.advance(days=365)
    create(con, f"USING {kind}")
    clock.advance(days=-365)
    assert rows(con, "FROM t AT (OFFSET => 0)") == [(1, 0)]
    with pytest.raises(lakewake.HistoryError, match="clock that ran ahead"):
        con.execute("FROM t AT (OFFSET => -60)")
    for n in (1, 2):
        con.execute("UPDATE t SET n = ?", [n])
        assert rows(con, "FROM t AT (OFFSET => 0)") == [(1, n)]
        clock.advance(days=1)
    assert rows(con, "FROM t AT (TIMESTAMP => '36 hours ago')") == [(1, 1)]
    clock.advance(days=7)
    assert rows(con, "VACUUM t")[0][0] >= 2


class Stop:
    """Fails every write from one on, as a crash would."""

    def __init__(self, number):
        self.left = number

    def __call__(self, path, is_done):
        self.left -= 1
        if self.left < 0:
            raise OSError("stopped")


@each_format
def test_the_next_vacuum_finishes_one_that_was_stopped(con, warehouse, kind):
    for number in count(step=3):
        folder = create(con, f"USING {kind}", 2)
        before = data_files(folder)
        with observed(warehouse, stop := Stop(number)) as stopped, suppress(lakewake.FileError):
            stopped.execute("VACUUM t RETAIN 1 VERSIONS")
        # Once it has begun to remove files, even a VACUUM with a longer retention goes on with them.
        con.execute("VACUUM t" if data_files(folder) != before else "VACUUM t RETAIN 1 VERSIONS")
        assert (len(data_files(folder)), rows(con, "FROM t")) == (1, [(1, 2)])
        assert rows(con, "VACUUM t ORPHANS OLDER THAN 0 HOURS DRY RUN") == []
        con.execute("DROP TABLE t PURGE")
        assert not folder.exists()
        if stop.left >= 0:
            break
    assert number >= 9


KILLED_WHEN_WRITING = """
import os, signal, sys, lakewake
def kill(path, is_done):
    if path.endswith(sys.argv[3]) and is_done == (sys.argv[4] == "after"):
        os.kill(os.getpid(), signal.SIGKILL)
lakewake.Connection(lakewake._core.Session(os.fsencode(sys.argv[1]), b"", kill)).execute(sys.argv[2])
"""


def run_killed(warehouse, statement, when, ending):
    command = [sys.executable, "-c", KILLED_WHEN_WRITING, warehouse, statement, ending, when]
    assert subprocess.run(command).returncode == -signal.SIGKILL


@pytest.mark.parametrize(("kind", "ending"), [("iceberg", ".json"), ("delta", ".parquet")])
def test_what_a_killed_transaction_wrote_goes_at_once(con, warehouse, kind, ending):
    folder = create(con, f"USING {kind}")
    before = contents(folder)
    run_killed(warehouse, "UPDATE t SET n = 1", "after", ending)
    assert rows(con, "VACUUM t")[0][1] > 0
    assert contents(folder) == before


def test_the_files_of_a_commit_that_was_sent_wait_until_it_cannot_land(con, warehouse):
    folder = create(con, "USING delta")
    run_killed(warehouse, "INSERT INTO t VALUES (2, 0)", "after", ".json")
    run_killed(warehouse, "INSERT INTO t VALUES (3, 0)", "before", ".json")
    assert (rows(con, "VACUUM t"), len(data_files(folder))) == ([(0, 0, 0)], 3)
    assert rows(con, "INSERT INTO t VALUES (4, 0); VACUUM t")[0][1] == 1
    assert rows(con, "SELECT id FROM t ORDER BY id") == [(1,), (2,), (4,)]


def test_the_folder_of_a_table_that_was_never_created_goes(con, warehouse):
    folder = create(con)
    run_killed(warehouse, "CREATE TABLE u AS FROM t", "after", ".json")
    assert len(list(folder.parent.iterdir())) == 2
    con.execute("VACUUM t")
    assert list(folder.parent.iterdir()) == [folder]


def test_a_task_can_vacuum(con):
    folder = create(con, updates=2)
    con.execute("CREATE TASK tidy AS VACUUM t RETAIN 1 VERSIONS; EXECUTE TASK tidy")
    assert len(data_files(folder)) == 1


@pytest.mark.parametrize(
    ("kind", "log"), [("iceberg", ".hoodie"), ("iceberg", "data/_delta_log"), ("delta", ".hoodie")]
)
def test_the_log_of_any_other_format_stops_vacuum(con, kind, log):
    folder = create(con, f"USING {kind}", 1)
    (folder / log).mkdir()
    (folder / log / "commit").touch()
    with pytest.raises(lakewake.UnsupportedError, match="table too"):
        con.execute("VACUUM t RETAIN 0 HOURS")


@pytest.mark.parametrize("stays", [True, False])
def test_old_metadata_files_stay_if_the_table_says_so(con, stays):
    removes = "'write.metadata.delete-after-commit.enabled'"
    folder = create(con, f"TBLPROPERTIES ({removes} = 'false', 'write.metadata.previous-versions-max' = '1')", 4)
    first = min(folder.glob("metadata/*.metadata.json"))
    if not stays:
        con.execute(f"ALTER TABLE t UNSET TBLPROPERTIES ({removes})")
    con.execute("VACUUM t RETAIN 0 HOURS")
    assert first.exists() == stays


def test_no_commit_name_is_freed_under_another_engine(con, clock):
    con.execute("CREATE TABLE t (id INT) USING delta; INSERT INTO t VALUES (1)")
    folder = folder_of(con, "t")
    write_deltalake(folder, ONE_ROW, mode="append")
    con.execute("UPDATE t SET id = id + 1; UPDATE t SET id = id + 1")
    assert rows(con, "VACUUM t RETAIN 1 VERSIONS")[0][1] > 0
    assert len(list(folder.glob("_delta_log/*.json"))) == 5
    clock.advance(days=31)
    con.execute("VACUUM t RETAIN 1 VERSIONS")
    assert (len(list(folder.glob("_delta_log/*.json"))), rows(con, "FROM t ORDER BY id")) == (1, [(3,), (9,)])


def test_a_compaction_file_that_stands_in_for_a_kept_commit_stays(con):
    log = create(con, "USING delta", 6) / "_delta_log"
    actions = {}
    for version in range(1, 6):
        for line in map(json.loads, (log / f"{version:020}.json").read_text().splitlines()):
            if file := line.get("add") or line.get("remove"):
                actions[file["path"]] = line
    (log / f"{1:020}.{5:020}.compacted.json").write_text("\n".join(map(json.dumps, actions.values())))
    (log / f"{4:020}.json").unlink()
    con.execute("VACUUM t RETAIN 5 VERSIONS")
    assert rows(con, "FROM t") == [(1, 6)]


def test_a_stream_whose_files_went_is_stale_although_the_log_stays(con, clock):
    create(con, "USING delta TBLPROPERTIES ('delta.logRetentionDuration' = '365 days')")
    con.execute("CREATE STREAM s ON TABLE t")
    clock.advance(days=15)
    con.execute("UPDATE t SET n = 1; VACUUM t RETAIN 0 HOURS")
    with pytest.raises(lakewake.HistoryError, match="Stream s is stale"):
        rows(con, "FROM s")
