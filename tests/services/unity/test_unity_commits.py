"""Only the commits that the catalog has ratified are read, whether or not they are published."""

import json
import shutil

import pyarrow as pa
import pytest
from support import parts
from support.command import output
from support.delta_builder import protocol, remove
from support.unity_front import COLUMNS, TOKEN, append, ids, read
from support.warehouses import rows, value

import lakewake


def test_only_ratified_commits_are_read(uc, any_api, managed, con):
    managed.stage(managed.add(ids(90)))
    # The catalog's commit wins over a published one, and nothing after its newest version counts.
    for version in (2, 4):
        managed.commit_file(version).write_text(json.dumps(managed.add(ids(91))))
    (managed.path / f"_delta_log/{5:020}.checkpoint.parquet").write_text("unreadable")
    (managed.path / f"_delta_log/{4:020}.crc").write_text("{}")
    uc.use(con)
    assert read(con) == [1, 2, 3, 4]
    assert read(con, "t AT (VERSION => 2)") == [1, 2, 3]
    assert read(con, f"t AT (TIMESTAMP => epoch_ms({managed.times[2]}))") == [1, 2, 3]
    with pytest.raises(lakewake.HistoryError, match="no version 4"):
        read(con, "t AT (VERSION => 4)")
    assert bool(uc.asked("preview/commits")) == (any_api == "preview")
    assert {request.headers["authorization"] for request in uc.requests} == {f"Bearer {TOKEN}"}


def test_a_new_table_is_empty_in_the_preview_api(uc, con):
    uc.hide_delta_api()
    uc.server.create_managed(uc.schema, "t", COLUMNS)
    uc.use(con)
    assert read(con) == []


def test_streams_dynamic_tables_and_history(uc, managed, con):
    uc.attach(con)
    con.execute(
        f"""ALTER TABLE {uc.t} ADD PRIMARY KEY (id); CREATE STREAM s ON TABLE {uc.t};
        CREATE TABLE seen (id BIGINT, action TEXT);
        CREATE DYNAMIC TABLE total TARGET_LAG = '1 minute' AS SELECT sum(id) AS id FROM {uc.t}"""
    )
    consume = "INSERT INTO seen SELECT id, metadata$action FROM s; ALTER DYNAMIC TABLE total REFRESH"
    managed.commit(remove(managed.first), managed.with_vector(managed.first, [0]))
    con.execute(consume)
    assert read(con, "total") == [9]
    managed.publish()
    con.execute(consume)
    append(managed, 5)
    con.execute(consume)
    assert rows(con, "FROM seen ORDER BY id") == [(1, "DELETE"), (5, "INSERT")]
    assert read(con, "total") == [14]
    assert read(con, f"row_history('{uc.t}')") == [1, 1, 2, 3, 4, 5]
    assert read(con, f"blame('{uc.t}')") == [2, 3, 4, 5]
    assert "USING delta" in value(con, f"SHOW CREATE TABLE {uc.t}")
    assert rows(con, f"DESCRIBE {uc.t}")[0][:2] == ("id", "BIGINT")
    listed = "SELECT table_format, row_count FROM uc.information_schema.tables WHERE table_schema = ?"
    con.execute(f"USE SCHEMA uc.{uc.schema}")
    assert rows(con, listed, uc.schema) == [("delta", 4)]


def test_a_stream_has_data_as_soon_as_a_commit_is_ratified(uc, managed, con):
    uc.attach(con)
    con.execute(f"CREATE STREAM s ON TABLE {uc.t} KEY (id)")
    managed.publish()
    managed.stage(managed.add(ids(90)))
    assert not value(con, "SELECT SYSTEM$STREAM_HAS_DATA('s')")
    append(managed, 5)
    assert value(con, "SELECT SYSTEM$STREAM_HAS_DATA('s')")


def test_a_table_that_is_dropped_and_made_again(uc, managed, con):
    uc.attach(con)
    con.execute(
        f"""CREATE STREAM s ON TABLE {uc.t} KEY (id);
        CREATE DYNAMIC TABLE total TARGET_LAG = '1 minute' AS SELECT sum(id) AS id FROM {uc.t}"""
    )
    uc.server.drop(uc.schema, "t")
    successor = uc.server.create_managed(uc.schema, "t", COLUMNS)
    for number in (10, 20, 30):
        append(successor, number)
    assert successor.version == managed.version
    assert read(con, uc.t) == [10, 20, 30]
    con.execute("ALTER DYNAMIC TABLE total REFRESH")
    assert read(con, "total") == [60]
    with pytest.raises(lakewake.Error, match="replaced"):
        read(con, "s")


def test_history_and_parts(uc, managed):
    name = [f"{uc.schema}.t", "--catalog=conf"]
    append(managed, 5)
    assert len(output("history", *name, "--format=jsonl").splitlines()) == 5
    division = parts.divide(lakewake.open_table(name[0], catalog="conf"), 1, 4, shuffles=False)
    assert sorted(parts.run(division)[0]["id"].to_pylist()) == [3, 4, 5]


def test_a_sink(uc, managed, database):
    def sync():
        return lakewake.open_table(f"{uc.schema}.t", catalog="conf").sync(database, table="copy", key="id")

    assert sync().inserted == 4
    managed.publish()
    managed.commit(remove(managed.first))
    counts = sync()
    assert (counts.inserted, counts.deleted) == (0, 2)


def test_commits_that_are_published_between_requests(uc, any_api, managed, con):
    part = "preview/commits" if any_api == "preview" else "/tables/t"
    uc.edit(part, lambda reply: managed.staged and managed.publish())
    uc.use(con)
    assert read(con) == [1, 2, 3, 4]
    assert not managed.staged


def test_a_staged_commit_that_is_removed_after_the_table_was_opened(uc, managed, con):
    uc.use(con)
    con.execute("BEGIN")
    assert read(con) == [1, 2, 3, 4]
    managed.publish()
    assert "USING delta" in value(con, "SHOW CREATE TABLE t")


@pytest.mark.parametrize("publishes", [False, True])
def test_pages_of_commits(uc, managed, con, publishes):
    def one_at_a_time(reply):
        reply["commits"] = sorted(reply["commits"], key=lambda commit: commit["version"])[:1]
        if publishes and len(uc.asked("preview/commits")) == 1:
            managed.publish(3)
            append(managed, 6)

    append(managed, 5)
    uc.hide_delta_api()
    uc.edit("preview/commits", one_at_a_time)
    table = lakewake.open_table(f"{uc.schema}.t", catalog="conf")
    assert sorted(pa.table(table.scan())["id"].to_pylist()) == [1, 2, 3, 4, 5]


def test_the_next_statement_reads_only_new_commits(uc, managed, con):
    uc.use(con)
    assert read(con) == [1, 2, 3, 4]
    for file in [managed.commit_file(1), *managed.staged.values()]:
        file.write_text("damaged")
    append(managed, 5)
    assert read(con) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("is_published", [False, True])
def test_a_lost_commit_is_an_error(uc, managed, con, is_published):
    if is_published:
        managed.publish()
    managed.staged.get(3, managed.commit_file(3)).unlink()
    uc.use(con)
    with pytest.raises(lakewake.Error, match=f"{3:020}"):
        read(con)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda reply: reply["commits"][0].update({"file-name": f"../{1:020}.json"}), "not a staged commit"),
        (lambda reply: reply["commits"][0].update({"file-name": reply["commits"][1]["file-name"]}), "not a staged"),
        (lambda reply: reply["commits"].pop(), f"{2:020}.json"),
        (lambda reply: reply.update({"latest-table-version": 4}), f"{4:020}.json"),
        (lambda reply: reply.update({"latest-table-version": "3"}), "not that of a Unity catalog"),
        (lambda reply: reply["metadata"].update({"table-uuid": "another"}), "taken the name"),
    ],
)
def test_odd_commits(uc, managed, con, change, message):
    uc.edit("/tables/t", change)
    uc.use(con)
    with pytest.raises(lakewake.Error, match=message):
        read(con)


def test_a_folder_that_holds_another_table(uc, managed, con):
    other = uc.server.create_managed(uc.schema, "other", COLUMNS)
    shutil.copyfile(other.commit_file(0), managed.commit_file(0))
    uc.use(con)
    with pytest.raises(lakewake.Error, match="does not have that id"):
        read(con)


def test_the_preview_feature_on_a_server_that_does_not_mention_it(uc, managed, con):
    first = managed.commit_file(0)
    text = first.read_text().replace("catalogManaged", "catalogOwned-preview")
    first.write_text(text.replace("io.unitycatalog.tableId", "ucTableId"))
    uc.hide_delta_api()
    uc.edit(f"{uc.schema}.t", lambda reply: reply.pop("properties"))
    uc.use(con)
    assert read(con) == [1, 2, 3, 4]
    append(managed, 5)
    assert read(con) == [1, 2, 3, 4, 5]


def test_a_managed_table_is_refused_by_its_folder(managed):
    with pytest.raises(lakewake.UnsupportedError, match=r"(?s)'catalogManaged'.*ATTACH .*TYPE unity"):
        managed.open()


def test_a_managed_table_whose_log_is_not(uc, managed, con):
    managed.commit(protocol())
    uc.use(con)
    with pytest.raises(lakewake.Error, match="is not catalog-managed"):
        read(con)


def test_a_compacted_log(uc, managed, con):
    managed.publish(2)
    texts = [managed.commit_file(version).read_text() for version in (1, 2)]
    for version in (1, 2):
        managed.commit_file(version).unlink()
    for last, text in ((2, "".join(texts)), (4, json.dumps(managed.add(ids(90))))):
        (managed.path / f"_delta_log/{1:020}.{last:020}.compacted.json").write_text(text)
    uc.use(con)
    assert read(con) == [1, 2, 3, 4]
