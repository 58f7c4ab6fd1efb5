"""`lakewake follow`."""

import json
import subprocess
import sys

import pytest
from support.warehouses import FORMATS, folder_of, value


def command(con, *options):
    return [sys.executable, "-m", "lakewake", "follow", folder_of(con, "t"), "--key=id", *options]


def once(con, *options):
    return [json.loads(line) for line in subprocess.check_output(command(con, "--once", *options)).splitlines()]


@pytest.mark.parametrize("kind", FORMATS)
def test_follow_prints_new_commits_and_resumes(con, tmp_path, kind):
    con.execute(f"CREATE TABLE t USING {kind} AS SELECT 1 AS id, 'old' AS v")
    checkpoint = f"--checkpoint={tmp_path}/at"
    assert once(con, checkpoint) == []
    with subprocess.Popen(command(con, checkpoint), stdout=subprocess.PIPE) as process:
        try:
            for id in (2, 3):
                con.execute("INSERT INTO t VALUES (?, 'new')", [id])
                line = json.loads(process.stdout.readline())
                assert (line["id"], line["_change_type"], line["_commit_version"]) == (
                    id,
                    "insert",
                    value(con, "SELECT current_version('t')"),
                )
        finally:
            process.terminate()
    assert process.returncode == 0
    con.execute("DELETE FROM t WHERE id = 1; OPTIMIZE t")
    assert [line["id"] for line in once(con, checkpoint, "--from=beginning")] in ([1], [3, 1])
    assert once(con, checkpoint) == []


def test_the_checkpoint_stays_if_the_output_fails(con, tmp_path):
    con.execute("CREATE TABLE t AS SELECT 1 AS id")
    options = "--from=beginning", f"--checkpoint={tmp_path}/at"
    with open("/dev/full", "w") as full:
        assert subprocess.run(command(con, "--once", *options), stdout=full, stderr=subprocess.DEVNULL).returncode == 1
    assert len(once(con, *options)) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format": 1, "table_uuid": "x", "version": 0}', "not the one"), ("", "damaged"), ('{"format": 2}', "Upgrade")],
)
def test_a_wrong_checkpoint_is_refused(con, tmp_path, content, message):
    con.execute("CREATE TABLE t USING delta AS SELECT 1 AS id")
    (tmp_path / "at").write_text(content)
    done = subprocess.run(command(con, "--once", f"--checkpoint={tmp_path}/at"), capture_output=True, text=True)
    assert (done.returncode, message in done.stderr, (tmp_path / "at").read_text()) == (1, True, content)


def test_a_commit_that_the_catalog_never_took_is_not_followed(con, tmp_path):
    con.execute("CREATE TABLE t AS SELECT 1 AS id")
    before = (tmp_path / "warehouse/catalog.db").read_bytes()
    con.execute("INSERT INTO t VALUES (2)")
    follow = command(con, "--once", "--from=beginning", "--format=debezium")
    (tmp_path / "warehouse/catalog.db").write_bytes(before)
    done = subprocess.run(follow, capture_output=True, check=True)
    [event] = map(json.loads, done.stdout.splitlines())
    assert (event["after"], event["source"]["table"], done.stderr) == ({"id": 1}, "t", b"")


def test_debezium_envelope(con):
    con.execute("CREATE TABLE t USING delta AS SELECT 1 AS id, 'a' AS v; UPDATE t SET v = 'b'; DELETE FROM t")
    events = once(con, "--from=beginning", "--format=debezium")
    a, b = {"id": 1, "v": "a"}, {"id": 1, "v": "b"}
    assert [(e["op"], e["before"], e["after"], e["source"]["commit_version"]) for e in events] == [
        ("c", None, a, 0),
        ("u", a, b, 1),
        ("d", b, None, 2),
    ]
    assert all(event["ts_ms"] >= event["source"]["ts_ms"] > 0 for event in events)
