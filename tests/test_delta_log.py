"""Delta logs that are unusual, incomplete or damaged."""

import json
import os
import shutil
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from support import model
from support.corpus import Case
from support.delta_builder import ROW_TRACKING, DeltaBuilder, metadata, protocol, remove

import lakewake


def ids(*values):
    return pa.table({"id": pa.array(values, pa.int64())})


def sorted_ids(reader):
    return sorted(reader.read_all()["id"].to_pylist())


@pytest.fixture
def builder(tmp_path):
    return DeltaBuilder(tmp_path / "t", ids().schema)


@pytest.fixture
def log(tmp_path):
    """Version n appends the id n. Versions 2 and 5 have checkpoints."""
    for n in range(7):
        write_deltalake(tmp_path, ids(n), mode="append")
        if n in (2, 5):
            DeltaTable(tmp_path).create_checkpoint()
    return tmp_path / "_delta_log"


def commit(log, version):
    return log / f"{version:020}.json"


def checkpoint(log, version):
    return log / f"{version:020}.checkpoint.parquet"


@pytest.mark.parametrize(
    ("action", "named"),
    [
        (protocol(4), "reader version 4"),
        (protocol(3, ["deletionVectors", "timeMachine"]), "feature 'timeMachine'"),
        (protocol(3, ["catalogManaged"]), "feature 'catalogManaged'"),
        (metadata(ids().schema, {"delta.columnMapping.mode": "guess"}), "mode 'guess'"),
    ],
)
def test_what_is_unknown_is_refused_by_name(builder, action, named):
    builder.commit(action)
    with pytest.raises(lakewake.UnsupportedError, match=named):
        builder.open()


@pytest.mark.parametrize(("stored_name", "number", "cause"), [("a", 2, "stored as 'a'"), ("b", 1, "with the id 1")])
def test_two_columns_that_map_to_one_are_refused(builder, stored_name, number, cause):
    def column(name, stored_as, field_id):
        notes = {"delta.columnMapping.physicalName": stored_as, "delta.columnMapping.id": field_id}
        return {"name": name, "type": "long", "metadata": notes}

    action = metadata(ids().schema, {"delta.columnMapping.mode": "id"})
    fields = [column("id", "a", 1), column("qty", stored_name, number)]
    action["metaData"]["schemaString"] = json.dumps({"type": "struct", "fields": fields})
    version = builder.commit(action)
    with pytest.raises(lakewake.Error, match=f"two fields {cause}"):
        builder.open().scan(version)


def test_an_old_version_with_an_unknown_feature_is_refused(builder):
    builder.commit(protocol(3, ["timeMachine"]), builder.add(ids(1)))
    builder.commit(protocol())
    with pytest.raises(lakewake.UnsupportedError, match="timeMachine"):
        builder.open().scan(1)


def test_opening_needs_only_the_newest_checkpoint_and_what_follows(log):
    for version in range(5):
        commit(log, version).write_text("not read")
    checkpoint(log, 2).write_text("not read")
    assert sorted_ids(lakewake.open_table(log.parent).scan()) == list(range(7))


@pytest.mark.parametrize("content", [None, "", "{", '{"version": 99, "size": 1}', '{"version": 2, "size": 5}'])
def test_last_checkpoint_does_not_matter(log, content):
    (log / "_last_checkpoint").unlink()
    if content is not None:
        (log / "_last_checkpoint").write_text(content)
    assert sorted_ids(lakewake.open_table(log.parent).changes(1)) == [2, 3, 4, 5, 6]


def test_a_damaged_checkpoint_is_passed_over(log):
    checkpoint(log, 5).write_bytes(checkpoint(log, 5).read_bytes()[:-20])
    with pytest.warns(lakewake.LakewakeWarning, match="checkpoint of version 5"):
        assert sorted_ids(lakewake.open_table(log.parent).scan()) == list(range(7))


def test_a_checkpoint_that_lacks_a_part_is_passed_over(log):
    shutil.copy(checkpoint(log, 2), log / f"{6:020}.checkpoint.{1:010}.{2:010}.parquet")
    assert sorted_ids(lakewake.open_table(log.parent).scan()) == list(range(7))


def test_a_gap_before_the_newest_version(log):
    checkpoint(log, 5).unlink()
    commit(log, 4).unlink()
    with pytest.raises(lakewake.HistoryError, match=r"Version 6 .*0004\.json' is missing.* still readable is 0"):
        lakewake.open_table(log.parent)


def test_a_gap_that_a_checkpoint_spans(log):
    commit(log, 3).unlink()
    table = lakewake.open_table(log.parent)
    assert sorted_ids(table.changes(1, 6)) == [2, 3, 4, 5, 6]
    with pytest.raises(lakewake.HistoryError, match=r"Version 4 .*0003\.json' is missing"):
        table.scan(4)
    with pytest.warns(lakewake.LakewakeWarning, match="between version 2 and version 5"):
        rows = table.changes(1, mode="commits").read_all()
    assert sorted(zip(*rows.select(["id", "_commit_version"]).to_pydict().values(), strict=True)) == [
        (2, 2),
        (3, 5),
        (4, 5),
        (5, 5),
        (6, 6),
    ]


@pytest.mark.parametrize("tear", [lambda text: text[:-30], lambda text: "", lambda text: text[:40] + "\0" * 99])
def test_a_torn_commit(log, tear):
    commit(log, 6).write_text(tear(commit(log, 6).read_text()))
    with pytest.raises(lakewake.HistoryError, match=r"Version 6 .*0006\.json' is damaged.* still readable is 0"):
        lakewake.open_table(log.parent)


def test_a_commit_as_an_editor_saves_it(log):
    commit(log, 6).write_bytes(b"\xef\xbb\xbf" + commit(log, 6).read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert sorted_ids(lakewake.open_table(log.parent).changes()) == [6]


def test_a_compaction_file_stands_in_for_lost_commits(builder):
    files = [builder.add(ids(n)) for n in range(4)]
    for file in files:
        builder.commit(file)
    compacted = builder.commit_file(0).with_name(f"{1:020}.{3:020}.compacted.json")
    compacted.write_text("\n".join(map(json.dumps, files[:3])))
    builder.commit_file(2).unlink()
    table = builder.open()
    assert [sorted_ids(table.scan(version)) for version in (1, 3, 4)] == [[0], [0, 1, 2], [0, 1, 2, 3]]
    assert sorted_ids(table.changes(1, 4)) == [1, 2, 3]
    with pytest.raises(lakewake.HistoryError, match=r"Version 2 .*0002\.json' is missing"):
        table.scan(2)


def test_a_bad_vector_checksum(builder):
    file = builder.add(ids(1, 2, 3))
    builder.commit(file)
    builder.commit(remove(file), builder.with_vector(file, [1]))
    (vector,) = builder.path.glob("*.bin")
    vector.write_bytes(vector.read_bytes()[:-5] + b"\2" + vector.read_bytes()[-4:])
    with pytest.raises(lakewake.FileError, match=rf"Version 2 .*{vector.name}.*checksum.* still readable is 0"):
        builder.open().changes().read_all()


def test_a_vacuumed_data_file(tmp_path):
    for n in range(3):
        write_deltalake(tmp_path, ids(n), mode="overwrite")
    DeltaTable(tmp_path).vacuum(retention_hours=0, dry_run=False, enforce_retention_duration=False)
    table = lakewake.open_table(tmp_path)
    with pytest.raises(lakewake.FileError, match=r"Version 1 .*\.parquet' is missing.* still readable is 2"):
        table.changes(1, 2).read_all()
    with pytest.warns(lakewake.LakewakeWarning, match="between the beginning and version 2"):
        assert model.changes_by_commit(table.changes("beginning", mode="commits")) == {(0, 2): {("insert", (2,)): 1}}


def test_the_file_diff_takes_over_from_vacuumed_change_files(tmp_path):
    case = Case("delta/made-cdf-on-off")
    path = case.copy_to(tmp_path)
    with_feed = model.changes_by_commit(lakewake.open_table(path).changes(0, mode="commits", key="id"))
    shutil.rmtree(path / "_change_data")
    assert model.changes_by_commit(lakewake.open_table(path).changes(0, mode="commits", key="id")) == with_feed


@pytest.mark.parametrize(
    ("new", "conflict"),
    [({"id": pa.string()}, "'id' was int64 and is now string"), ({"other": pa.int64()}, "'id' is gone")],
)
def test_a_replaced_schema(builder, new, conflict):
    file = builder.add(ids(1))
    builder.commit(file)
    builder.commit(metadata(pa.schema(new)), remove(file))
    with pytest.raises(lakewake.HistoryError, match=f"Version 1 .*{conflict}"):
        builder.open().changes()
    assert sorted_ids(builder.open().scan(1)) == [1]


def test_auto_does_not_trust_row_ids_that_a_commit_broke(tmp_path):
    builder = DeltaBuilder(tmp_path, ids().schema, ROW_TRACKING)
    file = builder.add(ids(1, 2))
    builder.commit(file)
    broke = {"commitInfo": {"tags": {"delta.rowTracking.preserved": "false"}}}
    builder.commit(broke, remove(file), builder.add(ids(1)))
    assert model.changes_of(builder.open().changes()) == {("delete", (2,)): 1}
    with pytest.warns(lakewake.LakewakeWarning, match="did not keep row ids"):
        assert sorted_ids(builder.open().changes(identity="lineage")) == [1, 1, 2]


def test_a_time_is_refused_where_a_copy_has_lost_the_files_times(log):
    for version in range(7):
        lines = [json.loads(line) for line in commit(log, version).read_text().splitlines()]
        for line in lines:
            if "commitInfo" in line:
                line["commitInfo"]["timestamp"] = 86_400_000 * (version + 1)
        commit(log, version).write_text("\n".join(map(json.dumps, lines)))
        if version < 3:
            os.utime(commit(log, version), (0, 86_400 * (version + 1) + 60))
    table = lakewake.open_table(log.parent)
    assert sorted_ids(table.scan("1970-01-01 12:00")) == []
    assert sorted_ids(table.scan("1970-01-03 00:00:30")) == [0]
    assert sorted_ids(table.scan("1970-01-04 12:00")) == [0, 1, 2]
    assert sorted_ids(table.scan(table.versions()[4].timestamp)) == [0, 1, 2, 3, 4]
    with pytest.raises(lakewake.HistoryError, match=r"version 3 was written at 1970-01-05.*Give a version"):
        table.scan("1970-01-06 12:00")
    os.utime(commit(log, 0))
    with pytest.raises(lakewake.HistoryError, match="version 0 was written"):
        lakewake.open_table(log.parent).scan("1970-01-04 12:00")


def test_times_are_those_of_the_commit_files(log):
    for version in range(7):
        os.utime(commit(log, version), (0, 3600 * (version + 1)))
    table = lakewake.open_table(log.parent)
    assert table.versions()[1].timestamp == datetime(1970, 1, 1, 2, tzinfo=UTC)
    assert sorted_ids(table.changes("1970-01-01 02:30", "1970-01-01 05:00")) == [2, 3, 4]
    assert sorted_ids(table.changes("1969-01-01", 0)) == [0]
    commit(log, 0).unlink()
    with pytest.raises(lakewake.HistoryError, match="has expired"):
        lakewake.open_table(log.parent).changes("1970-01-01 01:30")


def test_in_commit_timestamps_win_over_file_times():
    case = Case("delta/spark-cdf-ict")
    table = case.open()
    # Version 0 has a later time than version 1, so no time leads to it.
    for version, about in zip(table.versions()[1:], case.versions[1:], strict=True):
        first_line = commit(case.path / "_delta_log", version.id).read_text().splitlines()[0]
        assert round(version.timestamp.timestamp() * 1000) == json.loads(first_line)["commitInfo"]["inCommitTimestamp"]
        assert sorted(model.rows_of(table.scan(version.timestamp))) == sorted(case.rows(about))


def test_a_uniform_folder_is_delta_and_its_metadata_file_iceberg():
    case = Case("iceberg/databricks-uniform")
    assert (lakewake.open_table(case.path).format, case.open().format) == ("delta", "iceberg")
