"""Each file of a table is damaged in turn. The answer is unchanged, or an error names the file."""

import hashlib
import io
import re

import fastavro
import pyarrow.parquet as pq
import pytest
from support import model
from support.corpus import Case
from support.warehouses import KINDS, folder_of, rows

import lakewake

pytestmark = pytest.mark.filterwarnings("ignore::lakewake.LakewakeWarning")

DAMAGE = {
    "removed": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 | 1]),
}
CASES = [
    "iceberg/made-upgraded-deletes",
    "iceberg/made-equality-global",
    "iceberg/hive-mixed-formats",
    "delta/made-dv-restore",
]


def answer(case, path):
    table = lakewake.open_table(path / case.about.get("metadata", ""))
    return [model.changes_of(table.changes(case.ids[n], case.ids[-1], identity="value")) for n in range(len(case.ids))]


def files_of(path):
    return sorted(file for file in path.rglob("*") if file.is_file())


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", CASES)
def test_a_lost_or_short_file(name, damage, tmp_path):
    case = Case(name)
    path = case.copy_to(tmp_path)
    expected = answer(case, path)
    messages = {}
    for file in files_of(path):
        original = file.read_bytes()
        DAMAGE[damage](file)
        try:
            assert answer(case, path) == expected, file
        except lakewake.Error as error:
            messages[file.name] = str(error)
        file.write_bytes(original)
    # Nothing can tell that the newest commit file ever existed.
    lost_newest = f"no version {case.ids[-1]}"
    assert {name: text for name, text in messages.items() if name not in text and lost_newest not in text} == {}
    assert messages


@pytest.mark.parametrize("name", CASES)
def test_flipped_bytes_never_crash(name, tmp_path):
    case = Case(name)
    path = case.copy_to(tmp_path)
    refused = 0
    for file in files_of(path):
        original = file.read_bytes()
        for at in range(len(original) // 13, len(original), len(original) // 6 + 1):
            file.write_bytes(original[:at] + bytes([original[at] ^ 0x55]) + original[at + 1 :])
            try:
                lakewake.open_table(path).changes("beginning", mode="commits").read_all()
            except lakewake.Error:
                refused += 1
        file.write_bytes(original)
    assert refused > 0


def test_a_flipped_value_fails_its_page_checksum(tmp_path, pantry):
    rows = pantry.open().scan().read_all()
    file = pantry.add(rows, {"compression": "none", "write_page_checksum": True, "write_statistics": False})
    pantry.commit(file)
    path = pantry.path / file["add"]["path"]
    path.write_bytes(path.read_bytes().replace(b"fig", b"fog"))
    with pytest.raises(lakewake.FileError, match="does not match its checksum"):
        pantry.open().changes().read_all()


@pytest.mark.parametrize("name", CASES)
def test_reading_never_writes(name, tmp_path):
    def state():
        return {file: (file.stat().st_mtime_ns, hashlib.sha256(file.read_bytes()).digest()) for file in files_of(path)}

    case = Case(name)
    path = case.copy_to(tmp_path)
    before = state()
    answer(case, path)
    assert state() == before


@pytest.mark.parametrize("kind", ["iceberg-v3-mor", "delta-mor"])
def test_a_flip_in_a_page_or_a_vector_that_we_wrote_changes_no_row(con, kind):
    con.execute(f"CREATE TABLE t {KINDS[kind]} AS SELECT range AS id, 'tea' AS item FROM range(20)")
    con.execute("DELETE FROM t WHERE id = 3")
    table = lakewake.open_table(folder_of(con, "t"))
    expected, refused = model.rows_of(table.scan()), set()
    files = [file for file in files_of(folder_of(con, "t")) if file.suffix in (".parquet", ".puffin", ".bin")]
    for file in files:
        original = file.read_bytes()
        # Parquet's checksums leave out its page headers and its footer, so only the end of each column is taken.
        columns = map(pq.read_metadata(file).row_group(0).column, (0, 1)) if file.suffix == ".parquet" else []
        ends = [
            (column.dictionary_page_offset or column.data_page_offset) + column.total_compressed_size
            for column in columns
        ]
        for at in [end - back for end in ends for back in range(1, 6)] or range(len(original)):
            file.write_bytes(original[:at] + bytes([original[at] ^ 1]) + original[at + 1 :])
            try:
                assert model.rows_of(table.scan()) == expected, (file, at)
            except lakewake.FileError as error:
                refused.add(file.name if file.name in str(error) else str(error))
        file.write_bytes(original)
    assert refused == {file.name for file in files}


def written(con, kind):
    con.execute(f"CREATE TABLE t {KINDS[kind]} AS SELECT range AS id, 'tea' AS item FROM range(5)")
    con.execute("INSERT INTO t VALUES (5, 'jam'); DELETE FROM t WHERE id = 3")
    con.execute("UPDATE t SET id = 9, item = 'a file of another size' WHERE id = 5")
    return folder_of(con, "t")


def every_commit(path):
    return model.changes_by_commit(lakewake.open_table(path).changes("beginning", mode="commits"))


def refused_after(damaged_files, path):
    """Writes each (file, bytes) in turn. Returns the files that were refused; the others changed no row."""
    expected, refused = every_commit(path), []
    for file, damaged in damaged_files:
        original = file.read_bytes()
        file.write_bytes(damaged)
        try:
            assert every_commit(path) == expected, (file, damaged)
        except lakewake.Error as error:
            refused.append(file if file.name in str(error) else str(error))
        file.write_bytes(original)
    return refused


def flips(files, step):
    for file in files:
        original = file.read_bytes()
        for at in range(len(original) - 1, -1, -step):
            yield file, original[:at] + bytes([original[at] ^ 1]) + original[at + 1 :]


def test_a_flip_in_a_manifest_that_we_wrote_changes_no_row(con):
    path = written(con, "iceberg-v3-mor")
    files = sorted(path.rglob("*.avro"))
    assert set(refused_after(flips(files, 17), path)) == set(files)


def test_a_manifest_of_ours_that_lost_a_whole_block(con):
    path = written(con, "iceberg-v3-mor")
    files = {file: file.read_bytes() for file in sorted(path.rglob("*.avro"))}
    headers = [(file, content[: content.index(content[-16:]) + 16]) for file, content in files.items()]
    assert refused_after(headers, path) == list(files)


def test_a_manifest_that_another_tool_encoded_anew_is_not_held_to_our_checksums(con):
    path = written(con, "iceberg-v3-mor")

    def encoded_anew(file):
        reader, out = fastavro.reader(io.BytesIO(file.read_bytes())), io.BytesIO()
        about = {key: text for key, text in reader.metadata.items() if not key.startswith("avro.")}
        fastavro.writer(out, reader.writer_schema, list(reader), metadata=about)
        return file, out.getvalue()

    assert refused_after(map(encoded_anew, sorted(path.rglob("*.avro"))), path) == []


@pytest.mark.parametrize("kind", ["delta-plain", "delta-mor"])
def test_a_delta_commit_of_ours_that_is_cut_between_lines(con, kind):
    path = written(con, kind)
    commits = {file: file.read_bytes().splitlines(keepends=True) for file in sorted(path.rglob("*.json"))}
    # A commit that only trades a file's deletion vector leaves the totals as they were.
    cuts = [
        (file, b"".join(lines[:kept]))
        for file, lines in commits.items()
        for kept in range(1, len(lines))
        if kept > 1 or b"deletionVector" not in lines[-1]
    ]
    assert refused_after(cuts, path) == [file for file, _ in cuts]


def test_a_damaged_delta_checksum_file_is_named_or_passed_over(con):
    path = written(con, "delta-mor")
    files = sorted(path.rglob("*.crc"))
    assert len(files) == 4
    assert refused_after([(file, damaged) for file in files for damaged in (b"", b"[]", b'{"numF')], path) == []
    miscounted = [(file, file.read_bytes().replace(b'"numFiles":', b'"numFiles":1')) for file in files]
    assert refused_after(miscounted, path) == files


def test_nothing_is_written_or_removed_on_top_of_a_cut_delta_commit(con):
    path = written(con, "delta-plain")
    commit = max(path.rglob("*.json"))
    commit.write_bytes(commit.read_bytes().splitlines(keepends=True)[0] + commit.read_bytes().splitlines()[1])
    before = files_of(path)
    for statement in ("INSERT INTO t VALUES (7, 'oil')", "VACUUM t RETAIN 1 VERSIONS"):
        with pytest.raises(lakewake.FileError, match=commit.name):
            con.execute(statement)
    assert files_of(path) == before


def test_a_cut_delta_commit_shows_behind_commits_that_have_no_checksum(con):
    path = written(con, "delta-plain")
    _, cut, *later = sorted(path.rglob("*.json"))
    for commit in later:
        commit.with_suffix(".crc").unlink()
    cut.write_bytes(cut.read_bytes().splitlines(keepends=True)[0])
    for statement in ("FROM t", "INSERT INTO t VALUES (7, 'oil')"):
        with pytest.raises(lakewake.FileError, match=cut.name):
            con.execute(statement).fetchall()


def test_a_lost_newest_delta_commit_shows_in_its_checksum_file(con):
    path = written(con, "delta-plain")
    commit = max(path.rglob("*.json"))
    commit.unlink()
    with pytest.warns(lakewake.LakewakeWarning, match=f"{commit.name}', is lost"):
        assert rows(con, "SELECT max(id) FROM t") == [(5,)]
    for statement in ("INSERT INTO t VALUES (7, 'oil')", "VACUUM t RETAIN 0 HOURS"):
        with pytest.raises(lakewake.Error, match="newest commit is lost"):
            con.execute(statement)
    commit.with_suffix(".crc").unlink()
    assert rows(con, "INSERT INTO t VALUES (7, 'oil'); SELECT max(id) FROM t") == [(7,)]


@pytest.mark.parametrize(
    ("found", "damaged", "cause"),
    [
        (r'"parent-snapshot-id": ?\d+', '"parent-snapshot-id":' + "3" * 40, "out of range"),
        (r'"current-snapshot-id": ?\d+', f'"current-snapshot-id":{2**63}', "out of range"),
        (r'"id": ?2', f'"id":{2**32 + 2}', "out of range"),
        (r'"id": ?2', '"id":2.5', "not whole"),
        (r'"id": ?2', '"id":true', "boolean where a number belongs"),
        (r'"id": ?2', '"id":1', "two fields with the id 1"),
        (r'"name": ?"item"', '"name":"id"', "two fields named 'id'"),
    ],
)
def test_iceberg_metadata_with_an_impossible_number_or_schema(con, found, damaged, cause):
    path = written(con, "iceberg-v2")
    newest = max(path.rglob("*.metadata.json"))
    newest.write_text(re.sub(found, damaged, newest.read_text()))
    with pytest.raises(lakewake.Error, match=f"{newest.name}.*{cause}"):
        every_commit(newest)


def test_a_whole_number_may_be_written_with_a_point(con):
    newest = max(written(con, "iceberg-v2").rglob("*.metadata.json"))
    expected = every_commit(newest)
    text, count = re.subn(r'"id": ?2', '"id":2.0', newest.read_text())
    newest.write_text(text)
    assert count > 0
    assert every_commit(newest) == expected
