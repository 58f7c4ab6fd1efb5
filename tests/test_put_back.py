"""A Delta table that is put back from a copy uses its version numbers again, for other commits."""

import shutil

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from support.command import run
from support.warehouses import rows

import lakewake


class Source:
    def __init__(self, parent):
        self.folder, self.copy = parent / "source", parent / "copy"
        self.append(1)
        shutil.copytree(self.folder, self.copy)
        self.append(2)

    def append(self, number):
        write_deltalake(self.folder, pa.table({"id": [number]}), mode="append")

    def put_back_and_append(self, *numbers):
        shutil.rmtree(self.folder)
        shutil.copytree(self.copy, self.folder)
        for number in numbers:
            self.append(number)


@pytest.fixture
def source(tmp_path):
    return Source(tmp_path)


@pytest.mark.parametrize("later", [[3], [3, 4]])
@pytest.mark.parametrize(
    "arrival",
    [
        "CREATE STREAM s ON TABLE t KEY (id)",
        "CREATE STREAM s ON TABLE t AT (VERSION => 0) KEY (id); CREATE TABLE got AS SELECT id FROM s",
        """CREATE STREAM s ON TABLE t AT (VERSION => 0) KEY (id);
        CREATE TABLE got (id INT) USING delta; INSERT INTO got SELECT id FROM s""",
        "CREATE STREAM s ON TABLE t AT (VERSION => 0) KEY (id); ALTER STREAM s SET OFFSET AT (VERSION => 1)",
    ],
)
def test_a_stream_becomes_stale(warehouse, source, arrival, later):
    with lakewake.connect(warehouse) as con:
        con.execute(f"CREATE TABLE t LOCATION '{source.folder}'; {arrival}")
        assert rows(con, "FROM s") == []
        source.put_back_and_append(*later)
        for query in ("FROM s", "SELECT SYSTEM$STREAM_HAS_DATA('s')"):
            with pytest.raises(lakewake.HistoryError, match="put back from a copy"):
                rows(con, query)


def test_a_follower_stops(source, tmp_path):
    follow = "follow", source.folder, "--once", "--from=beginning", f"--checkpoint={tmp_path}/at"
    assert len(run(*follow).stdout.splitlines()) == 2
    source.put_back_and_append(3, 4)
    done = run(*follow)
    assert (done.returncode, done.stdout, "put back from a copy" in done.stderr) == (1, "", True)


@pytest.mark.parametrize("later", [[], [3], [3, 4]])
def test_the_offset_of_such_a_stream_is_no_starting_point(con, source, later):
    con.execute(f"CREATE TABLE t LOCATION '{source.folder}'; CREATE STREAM s ON TABLE t KEY (id)")
    source.put_back_and_append(*later)
    for statement in (
        "CREATE OR REPLACE STREAM s ON TABLE t AT (STREAM => 's') KEY (id)",
        "ALTER STREAM s SET OFFSET AT (STREAM => 's')",
        "FROM t CHANGES (INFORMATION => DEFAULT) AT (STREAM => 's')",
        "FROM s",
    ):
        with pytest.raises(lakewake.HistoryError, match="put back from a copy"):
            rows(con, statement)


def test_a_follower_names_the_cause_of_a_shorter_history(source, tmp_path):
    follow = "follow", source.folder, "--once", "--from=beginning", f"--checkpoint={tmp_path}/at"
    run(*follow)
    source.put_back_and_append()
    assert "put back from a copy" in run(*follow).stderr
