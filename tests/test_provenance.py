"""Commits record who made them, with which statement, and how many rows really changed."""

import csv
import io
import json
import sqlite3
from contextlib import closing

import pyarrow as pa
import pytest
from adbc_driver_manager import Error
from deltalake import DeltaTable, write_deltalake
from support.command import output, run
from support.corpus import Case, case_names
from support.delta_builder import DeltaBuilder, remove
from support.seeds import repeats, seeded
from support.server import PASSWORD, Server, query
from support.warehouses import FORMATS, KINDS, contents, folder_of, pyiceberg_catalog, rows, value

import lakewake

COUNTS = "rows_inserted, rows_updated, rows_deleted"


def last(con, columns, table="t"):
    return rows(con, f"SELECT {columns} FROM {table}$snapshots")[-1]


def history(*arguments):
    return list(csv.DictReader(io.StringIO(output("history", *arguments, "--format", "csv"))))


def stored_texts(warehouse):
    with closing(sqlite3.connect(warehouse / "catalog.db")) as catalog:
        return sorted(text for (text,) in catalog.execute("SELECT statement FROM lakewake_statements"))


def random_statement(random, fresh):
    some = f"id % {random.randint(2, 5)} = {random.randint(0, 1)}"
    number = random.randint(0, 2)
    source = f"(SELECT range AS id, {number} AS n FROM range({random.randint(5, 30)}))"
    return random.choice(
        [
            f"INSERT INTO t VALUES ({fresh}, 0), ({fresh + 1}, NULL)",
            f"UPDATE t SET n = {number} WHERE {some}",
            f"UPDATE t SET id = id, n = nullif(n, {number})",
            f"DELETE FROM t WHERE {some}",
            f"MERGE INTO t USING {source} s ON t.id = s.id WHEN MATCHED AND s.{some} THEN DELETE "
            "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
            f"INSERT OVERWRITE t FROM {source}",
            "RESTORE t TO VERSION AS OF 'latest~1'",
            "OPTIMIZE t",
        ]
    )


@pytest.mark.parametrize("kind", KINDS)
def test_counts_are_those_of_a_plain_comparison(con, kind):
    random = seeded(f"provenance {kind}")
    con.execute(f"CREATE TABLE t (id BIGINT PRIMARY KEY, n INT) {KINDS[kind]} UPKEEP = FALSE")
    con.execute("INSERT INTO t SELECT range, 0 FROM range(9); INSERT INTO t VALUES (9, 1)")
    for step in range(repeats(15, soak=300)):
        before, version = dict(rows(con, "FROM t")), last(con, "version")
        statements = [random_statement(random, 100 + 10 * step + 2 * n) for n in range(random.choice([1, 1, 2, 3]))]
        con.execute(f"BEGIN; {'; '.join(statements)}; COMMIT")
        after = dict(rows(con, "FROM t"))
        updated = sum(before[id] != after[id] for id in before.keys() & after.keys())
        expected = (len(after.keys() - before.keys()), updated, len(before.keys() - after.keys()))
        assert expected == (last(con, COUNTS) if last(con, "version") != version else (0, 0, 0)), statements


@pytest.mark.parametrize("kind", KINDS)
def test_a_transaction_without_a_key_counts_its_net_change(con, rival, kind):
    con.execute(f"CREATE TABLE t {KINDS[kind]} AS SELECT range AS id, 0 AS n FROM range(9)")
    assert last(con, COUNTS) == (9, 0, 0)
    con.execute("BEGIN; INSERT INTO t VALUES (20, 0), (21, 0); DELETE FROM t WHERE id IN (0, 20); COMMIT")
    assert last(con, COUNTS) == (1, 0, 1)
    con.execute("BEGIN; UPDATE t SET n = id - 1 WHERE id IN (1, 2)")
    rival.execute("DELETE FROM t WHERE id = 5")
    con.execute("COMMIT")
    assert last(con, f"statement, {COUNTS}") == ("UPDATE t SET n = id - 1 WHERE id IN (1, 2)", 0, 1, 0)


@pytest.mark.parametrize("format", FORMATS)
def test_literals_stay_in_the_catalog_as_long_as_the_rows(con, warehouse, format):
    con.execute(f"CREATE TABLE t USING {format} AS SELECT 1 AS id, 'first' AS note")
    con.execute("UPDATE t /* remark */ SET note = 'plain' || ?\n  WHERE id = 1", ["bound"])
    texts = [f"CREATE TABLE t USING {format} AS SELECT 1 AS id, 'first' AS note"]
    texts.append("UPDATE t SET note = 'plain' || ? WHERE id = 1")
    assert [text for (text,) in rows(con, "SELECT statement FROM t$snapshots")] == stored_texts(warehouse) == texts
    assert history("t", "--warehouse", warehouse)[-1]["statement"] == texts[1]
    version = lakewake.open_table(folder_of(con, "t")).versions()[-1]
    assert version.statement == "UPDATE t SET note = ? || ? WHERE id = ?"
    assert (version.engine, version.job, version.rows_updated) == ("lakewake", None, 1)
    assert (version.user,) == last(con, "user")
    assert version.user.startswith("administrator (")
    assert not any(b"remark" in data for data in contents(warehouse).values())

    con.execute("VACUUM t; DROP TABLE t; UNDROP TABLE t; ALTER TABLE t RENAME TO u; DELETE FROM u WHERE id = 1")
    assert last(con, "statement", "u") == ("DELETE FROM u WHERE id = 1",)
    assert len(stored_texts(warehouse)) == 3
    con.execute("VACUUM u RETAIN 2 VERSIONS")
    assert stored_texts(warehouse) == ["DELETE FROM u WHERE id = 1"]
    con.execute("DROP TABLE u PURGE")
    assert stored_texts(warehouse) == []


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO t VALUES ('postgresql://ann:hunter2@db/shop')",
        "INSERT INTO t VALUES ('https://store/file?code=hunter2')",
        "INSERT INTO t VALUES ('host=db password=hunter2')",
        "INSERT INTO t VALUES ('Server=db;Uid=ann;Pass=hunter2')",
        "INSERT INTO t SELECT 'hunter2' AS api_key",
        "INSERT INTO t FROM (VALUES ('hunter2')" + ", ('x')" * 900 + ") AS v (password)",
    ],
    ids=range(6),
)
def test_secrets_are_not_recorded(con, warehouse, statement):
    con.execute(f"CREATE TABLE t (note TEXT); {statement}")
    [text] = last(con, "statement")
    assert text.startswith("INSERT INTO t")
    assert "hunter2" not in text
    assert b"hunter2" not in (warehouse / "catalog.db").read_bytes()


def test_long_statements_are_cut(con):
    con.execute("CREATE TABLE t (note TEXT); INSERT INTO t VALUES ('é')" + ", ('é')" * 900)
    assert len(last(con, "statement")[0]) == 2000
    assert len(lakewake.open_table(folder_of(con, "t")).versions()[-1].statement) == 200


@pytest.mark.parametrize("format", FORMATS)
def test_jobs_and_owners_are_named(con, format):
    con.execute(f"""
        CREATE TABLE t USING {format} AS SELECT 1 AS id, 0 AS n;
        CREATE DYNAMIC TABLE d TARGET_LAG = '1 hour' AS FROM t;
        CREATE USER ann PASSWORD 'long enough to pass';
        CREATE TASK k AS INSERT INTO t VALUES (2, 0);
        GRANT INSERT ON t TO ann; GRANT OWNERSHIP ON TASK k TO ann;
        EXECUTE TASK k; ALTER DYNAMIC TABLE d REFRESH; CREATE TABLE c CLONE t; OPTIMIZE t""")
    assert rows(con, "SELECT user, job FROM t$snapshots WHERE job IS NOT NULL") == [("ann", "task main.public.k")]
    assert last(con, f"job, {COUNTS}", "d") == ("dynamic table main.public.d", 1, 0, 0)
    assert last(con, "statement", "c") == ("CREATE TABLE c CLONE t",)
    assert last(con, f"is_compaction, files_removed, {COUNTS}") == (True, 2, 0, 0, 0)
    assert value(con, "SELECT count(*) FROM t$snapshots a JOIN t$snapshots b ON a.version = b.parent_version") == 2


def test_exact_counts_the_commits_of_other_engines(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": [1, 2, 3], "n": [0, 5, 0]}))
    DeltaTable(tmp_path).update({"n": "5"}, predicate="id < 3")
    log = tmp_path / "_delta_log" / f"{1:020}.json"
    actions = [json.loads(line) for line in log.read_text().splitlines()]
    next(action["commitInfo"] for action in actions if "commitInfo" in action).update(
        userName="ann@example.com", job={"jobId": "7", "jobName": "nightly"}
    )
    log.write_text("".join(json.dumps(action) + "\n" for action in actions))

    def counts(*options):
        return [",".join(row[name] for name in COUNTS.split(", ")) for row in history(tmp_path, *options)]

    assert counts() == [",,", ",,"]
    assert counts("--exact") == ["3,0,0", "1,0,1"]
    assert counts("--exact", "--key=id") == ["3,0,0", "0,1,0"]
    assert "nope" in run("history", tmp_path, "--exact", "--key=nope").stderr
    newest = history(tmp_path)[-1]
    assert (newest["user"], newest["job"], newest["engine"][:8]) == ("ann@example.com", "nightly", "delta-rs")


def test_a_bad_update_stands_out(con, warehouse):
    con.execute("CREATE TABLE t AS SELECT range AS id, 1 AS n FROM range(500); UPDATE t SET n = 0")
    titles, _, update = output("history", "t", "--warehouse", warehouse).splitlines()
    assert titles.split() == ["version", "committed_at", "operation", *COUNTS.split(", "), "refs", "user", "statement"]
    assert update.endswith("UPDATE t SET n = 0")
    assert " 500 " in update


def test_a_server_records_its_users_and_shows_statements_only_to_readers(con, warehouse):
    con.execute("CREATE TABLE t (n INT); CREATE USER ann PASSWORD :p; GRANT INSERT ON t TO ann", {"p": PASSWORD})
    with Server(warehouse) as server, server.connect() as ann:
        query(ann, "INSERT INTO t VALUES (41)")
        with pytest.raises(Error, match="Access denied"):
            query(ann, "SELECT statement FROM t$snapshots")
        con.execute("GRANT SELECT ON t TO ann")
        assert query(ann, "SELECT user, statement FROM t$snapshots") == [("ann", "INSERT INTO t VALUES (41)")]


def test_a_commit_that_only_takes_a_deletion_vector_away_is_a_change(con, tmp_path):
    builder = DeltaBuilder(tmp_path / "t", pa.schema([("id", pa.int64())]))
    file = builder.add(pa.table({"id": [1, 2, 3]}))
    builder.commit(file)
    thinned = builder.with_vector(file, [0])
    builder.commit(remove(file), thinned)
    con.execute(f"""
        CREATE TABLE t LOCATION '{builder.path}'; CREATE STREAM s ON TABLE t;
        CREATE DYNAMIC TABLE d TARGET_LAG = '1 minute' AS SELECT sum(id) AS total FROM t""")
    builder.commit(remove(thinned), file)
    assert rows(con, "SELECT SYSTEM$STREAM_HAS_DATA('s')") == [(True,)]
    assert rows(con, "ALTER DYNAMIC TABLE d REFRESH; FROM d") == [(6,)]
    assert history(builder.path, "--exact")[-1]["rows_inserted"] == "1"


def has_plain_history(case):
    return len(case.readable) == len(case.versions) > 2 and not case.off_ancestry


@pytest.mark.parametrize("name", case_names(has_plain_history)[:: repeats(15, soak=1)])
def test_exact_counts_add_up_to_the_rows_of_real_tables(name):
    case = Case(name)
    sizes = {str(version["id"]): len(case.rows(version)) for version in case.versions}
    listed = history(case.location, "--exact")
    assert len(listed) > 1
    counted = sizes[listed[0]["version"]]
    for commit in listed[1:]:
        inserted, updated, deleted = (int(commit[name]) for name in COUNTS.split(", "))
        counted += inserted - deleted
        # The first part of a split overwrite shows zeros, and leaves its rows to the last.
        if inserted or updated or deleted or commit is listed[-1]:
            assert counted == sizes[commit["version"]]


@pytest.mark.parametrize(
    ("summary", "expected"),
    [
        ({"trino_query_id": "q1", "trino_user": "bo"}, ("bo", "trino", "q1")),
        ({"engine-name": "spark", "engine-version": "4.1", "app-id": "local-1"}, (None, "spark 4.1", "local-1")),
        ({"flink.job-id": "f1", "lakewake.rows": "1,2"}, (None, "flink", "f1")),
    ],
)
def test_the_summaries_of_other_engines(con, warehouse, summary, expected):
    con.execute("CREATE TABLE t (n BIGINT) TBLPROPERTIES ('format-version' = '2')")
    pyiceberg_catalog(warehouse).load_table("main.public.t").append(pa.table({"n": [1]}), snapshot_properties=summary)
    assert last(con, "user, engine, job, rows_inserted") == (*expected, None)


def test_a_commit_that_would_have_to_read_much_leaves_the_counting_to_exact(con, warehouse):
    con.execute(f"""
        CREATE TABLE t {KINDS["iceberg-v3-mor"]} AS SELECT range AS id, sha256(range::TEXT) AS note FROM range(50000);
        MERGE INTO t USING (SELECT range AS id, if(range = 1, 'new', sha256(range::TEXT)) AS note FROM range(3)) s
        ON t.id = s.id WHEN MATCHED THEN UPDATE SET *""")
    assert last(con, COUNTS) == (None, None, None)
    assert history("t", "--warehouse", warehouse, "--exact")[-1]["rows_updated"] == "1"


def test_a_refresh_pairs_the_rows_of_a_key(con):
    con.execute("""
        CREATE TABLE t AS SELECT range AS id, 0 AS n FROM range(5);
        CREATE DYNAMIC TABLE d (id, n, PRIMARY KEY (id)) TARGET_LAG = '1 hour' AS FROM t;
        UPDATE t SET n = 1 WHERE id = 2; DELETE FROM t WHERE id = 3; ALTER DYNAMIC TABLE d REFRESH""")
    assert last(con, COUNTS, "d") == (0, 1, 1)


@pytest.mark.parametrize("format", FORMATS)
def test_log_and_blame_name_the_user_of_each_commit(con, format):
    con.execute(f"""
        CREATE TABLE t USING {format} PRIMARY KEY (id) AS SELECT range AS id, 0 AS n FROM range(2);
        CREATE USER ann PASSWORD 'long enough to pass';
        CREATE TASK k AS UPDATE t SET n = 1 WHERE id = 1;
        GRANT SELECT, UPDATE ON t TO ann; GRANT OWNERSHIP ON TASK k TO ann; EXECUTE TASK k""")
    [(first,), _] = rows(con, "SELECT user FROM t$snapshots")
    assert rows(con, "SELECT n, _commit_user FROM row_history('t') WHERE id = 1") == [(0, first), (1, "ann")]
    assert rows(con, "SELECT id, _commit_user FROM blame('t') ORDER BY id") == [(0, first), (1, "ann")]


def test_texts_are_read_only_for_the_column_that_shows_them(con, warehouse):
    con.execute("CREATE TABLE t AS SELECT 1 AS id")
    with closing(sqlite3.connect(warehouse / "catalog.db")) as catalog:
        catalog.execute("ALTER TABLE lakewake_statements RENAME TO aside")
    assert last(con, COUNTS) == (1, 0, 0)
    with pytest.raises(lakewake.Error, match="lakewake_statements"):
        last(con, "statement")


@pytest.mark.parametrize("address", [None, "relative"])
def test_texts_are_found_in_memory_and_from_another_working_folder(tmp_path, monkeypatch, address):
    monkeypatch.chdir(tmp_path)
    with lakewake.connect(address, location="tables") as con:
        con.execute("CREATE TABLE t AS SELECT 1 AS id")
        monkeypatch.chdir(tmp_path / "tables")
        assert last(con, "statement") == ("CREATE TABLE t AS SELECT 1 AS id",)


def test_exact_counts_a_split_overwrite_as_one_write(con, warehouse):
    con.execute(f"CREATE TABLE t {KINDS['iceberg-v2']} AS SELECT range AS id, 0::BIGINT AS n FROM range(4)")
    theirs = pyiceberg_catalog(warehouse).load_table("main.public.t")
    for changed in ([0, 0, 0, 1], [2, 2, 0, 1]):
        theirs.overwrite(pa.table({"id": range(4), "n": changed}, theirs.schema().as_arrow()))
    listed = history("t", "--warehouse", warehouse, "--exact", "--key=id")
    counts = [",".join(row[name] for name in COUNTS.split(", ")) for row in listed]
    assert counts == ["4,0,0", "0,0,0", "0,1,0", "0,0,0", "0,2,0"]


def test_a_harmless_word_is_no_sign_of_a_secret(con):
    con.execute("CREATE TABLE t AS SELECT 'clerk' AS s; UPDATE t SET s = 'Secretary'")
    assert last(con, "statement") == ("UPDATE t SET s = 'Secretary'",)
    con.execute("UPDATE t SET s = 'Secretary clientsecretkey hunter2'")
    assert last(con, "statement") == ("UPDATE t SET s = ?",)


def test_the_table_records_the_version_that_was_reverted(con, warehouse):
    con.execute("CREATE TABLE t USING delta AS SELECT 1 AS version; UPDATE t SET version = 7; REVERT TABLE t VERSION 1")
    statements = [row["statement"] for row in history(folder_of(con, "t"))]
    assert statements[1:] == ["UPDATE t SET version = ?", "REVERT TABLE t VERSION 1"]
