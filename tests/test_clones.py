"""A clone shares its source's files, and neither table's VACUUM or DROP takes a file that the other needs."""

import shutil
from collections import Counter
from pathlib import Path

import pytest
from deltalake import write_deltalake
from support.command import output
from support.seeds import repeats, seeded
from support.warehouses import (
    KINDS,
    bag,
    data_files,
    ddl,
    each_format,
    files_in,
    folder_of,
    observed,
    pyiceberg_catalog,
    read_elsewhere,
    rows,
    value,
)

import lakewake

each_kind = pytest.mark.parametrize("kind", KINDS)
EXPIRE = "VACUUM {} RETAIN 1 VERSIONS"


def fill(con, clauses, name="t"):
    con.execute(f"CREATE TABLE {name} (id BIGINT PRIMARY KEY, part TEXT, n BIGINT) PARTITIONED BY (part) {clauses}")
    con.execute(f"INSERT INTO {name} SELECT range, 'a b/' || range % 2, 0 FROM range(40)")
    con.execute(f"DELETE FROM {name} WHERE id = 3; UPDATE {name} SET n = 1 WHERE id = 4")
    return bag(con, f"FROM {name}")


@each_kind
def test_a_clone_copies_no_rows_and_then_goes_its_own_way(con, warehouse, kind):
    before = fill(con, KINDS[kind])
    files = data_files(warehouse)
    con.execute("CREATE TABLE c CLONE t")
    assert (bag(con, "FROM c"), data_files(warehouse)) == (before, files)
    assert ddl(con, "c") == ddl(con, "t")
    assert value(con, "SELECT count(*) FROM c$snapshots") == 1

    con.execute("CREATE STREAM news ON TABLE c; DELETE FROM t WHERE id = 5")
    for n in range(2, 7):
        con.execute(f"UPDATE c SET n = {n} WHERE id = 4")
    con.execute("DELETE FROM c WHERE id = 6")
    changes = [(4, 1, "DELETE"), (4, 6, "INSERT"), (6, 0, "DELETE")]
    assert rows(con, "SELECT id, n, METADATA$ACTION FROM news ORDER BY ALL") == changes
    assert rows(con, "SELECT id, n FROM t WHERE id BETWEEN 3 AND 6 ORDER BY 1") == [(4, 1), (6, 0)]
    assert sorted(tuple(row.values()) for row in read_elsewhere(con, warehouse, "c").to_pylist()) == rows(
        con, "FROM c ORDER BY 1"
    )


def test_an_update_is_seen_when_it_takes_the_version_that_the_source_gave_the_row(con):
    con.execute("CREATE TABLE t (id INT, n INT) USING delta TBLPROPERTIES ('delta.enableRowTracking' = 'true')")
    con.execute("INSERT INTO t VALUES (1, 0), (2, 0); UPDATE t SET n = 1 WHERE id = 2; CREATE TABLE c CLONE t")
    con.execute("CREATE STREAM news ON TABLE c; UPDATE c SET n = 7 WHERE id = 1")
    assert rows(con, "SELECT id, n, METADATA$ISUPDATE FROM news ORDER BY n") == [(1, 0, True), (1, 7, True)]


@each_format
def test_a_clone_of_an_earlier_version_has_its_columns(con, kind):
    before = fill(con, f"USING {kind}")
    version = value(con, "SELECT current_version('t')")
    con.execute("CREATE STREAM s ON TABLE t; ALTER TABLE t ADD COLUMN late INT; ALTER TABLE t CLUSTER BY (late)")
    con.execute("ALTER TABLE t DROP PRIMARY KEY; ALTER TABLE t ADD PRIMARY KEY (late); UPDATE t SET late = id")
    for point in (f"AT (VERSION => {version})", "AT (STREAM => 's')"):
        con.execute(f"CREATE OR REPLACE TABLE c CLONE t {point}")
        assert bag(con, "FROM c") == before
        con.execute("ALTER TABLE c ADD COLUMN other TEXT; INSERT INTO c VALUES (99, 'x', 0, 'y'); OPTIMIZE c")
    con.execute("CREATE TABLE empty CLONE t AT (VERSION => 'beginning'); CREATE TABLE now CLONE t AT (OFFSET => 0)")
    assert (rows(con, "FROM empty"), bag(con, "FROM now")) == ([], bag(con, "FROM t"))


@each_format
def test_a_table_is_replaced_by_its_own_past(con, kind):
    before = fill(con, f"USING {kind} DATA_RETENTION_TIME_IN_DAYS = 0")
    con.execute("UPDATE t SET n = -1; CREATE OR REPLACE TABLE t CLONE t BEFORE (VERSION => 'latest'); VACUUM")
    assert bag(con, "FROM t") == before


@each_format
def test_files_go_when_the_last_clone_lets_go(con, warehouse, clock, kind):
    before = fill(con, f"USING {kind}")
    shared = {path for (path,) in rows(con, "SELECT file_path FROM t$files")}
    con.execute("CREATE TABLE c CLONE t; CREATE TABLE cc CLONE c; UPDATE t SET n = 9; UPDATE c SET n = 8")
    assert not shared & {path for path, _ in rows(con, EXPIRE.format("t") + " DRY RUN")}
    con.execute(f"{EXPIRE.format('t')}; VACUUM t ORPHANS OLDER THAN 0 HOURS; DROP TABLE c PURGE; DROP TABLE cc; VACUUM")
    con.execute("UNDROP TABLE cc")
    assert bag(con, "FROM cc") == before
    con.execute(f"UPDATE cc SET n = 7; {EXPIRE.format('')}")
    assert not shared & data_files(warehouse)
    clock.advance(days=8)
    con.execute("DROP TABLE t PURGE; DROP TABLE cc PURGE")
    assert list((warehouse / "main/public").iterdir()) == []


@each_format
def test_a_clone_remembers_what_was_applied_to_its_source(con, kind):
    apply = "APPLY CHANGES INTO {} FROM (VALUES {}) x(id, n, s) KEYS ({}) APPLY AS DELETE WHEN n IS NULL SEQUENCE BY s"
    con.execute(f"CREATE TABLE t (id INT, n INT, s INT) USING {kind}")
    con.execute(apply.format("t", "(1, NULL, 5), (2, 2, 5)", "id"))
    con.execute("CREATE TABLE c CLONE t; CREATE OR REPLACE TABLE c CLONE c; DROP TABLE t PURGE")
    con.execute(apply.format("c", "(1, 1, 4), (3, 3, 4)", "id"))
    assert rows(con, "SELECT id FROM c ORDER BY id") == [(2,), (3,)]
    with pytest.raises(lakewake.Error, match="KEYS"):
        con.execute(apply.format("c", "(1, 1, 6)", "n"))


def test_an_expired_version_is_not_cloned(con):
    fill(con, "USING delta TBLPROPERTIES ('delta.logRetentionDuration' = 'interval 30 days')")
    con.execute(f"UPDATE t SET n = 2; {EXPIRE.format('t')}")
    with pytest.raises(lakewake.HistoryError, match="expired"):
        con.execute("CREATE TABLE c CLONE t AT (VERSION => 1)")


@each_format
@pytest.mark.parametrize("rival_does", [f"UPDATE t SET n = 9; {EXPIRE.format('t')}", "DROP TABLE t PURGE"])
@pytest.mark.filterwarnings("ignore::lakewake.LakewakeWarning")
def test_a_source_that_is_emptied_during_the_cloning_keeps_the_files(con, warehouse, kind, rival_does):
    def intrude(path, is_done):
        if pending:
            con.execute(pending.pop())

    before, pending = fill(con, f"USING {kind}"), [rival_does]
    with observed(warehouse, intrude) as slow:
        slow.execute("CREATE TABLE c CLONE t")
    con.execute(EXPIRE.format(""))
    assert (pending, bag(con, "FROM c")) == ([], before)


@each_format
@pytest.mark.filterwarnings("ignore::lakewake.LakewakeWarning")
def test_a_reader_of_a_clone_keeps_its_sources_files(con, rival, kind):
    before = fill(con, f"USING {kind}")
    con.execute("CREATE TABLE c CLONE t; DROP TABLE t PURGE")
    rival.execute("BEGIN; DESCRIBE c")
    con.execute("DROP TABLE c PURGE; VACUUM")
    assert bag(rival, "FROM c") == before


def clone_while_source_is_purged(con, warehouse, source, clone):
    """Leaves the removal of the source's files waiting for a transaction that has ended."""
    pending = [f"DROP TABLE {source} PURGE"]
    with observed(warehouse, lambda *_: pending and con.execute(pending.pop())) as slow:
        slow.execute(f"CREATE TABLE {clone} CLONE {source}")
    assert not pending


@each_format
@pytest.mark.filterwarnings("ignore::lakewake.LakewakeWarning")
def test_a_clone_that_came_late_keeps_the_files_for_its_readers(con, rival, warehouse, kind):
    before = fill(con, f"USING {kind}")
    clone_while_source_is_purged(con, warehouse, "t", "c")
    rival.execute("BEGIN; DESCRIBE c")
    con.execute("DROP TABLE c PURGE")
    assert bag(rival, "FROM c") == before
    rival.execute("COMMIT; VACUUM")
    assert not data_files(warehouse)


@each_format
@pytest.mark.filterwarnings("ignore::lakewake.LakewakeWarning")
def test_a_clone_that_is_purged_during_its_cloning_leaves_no_broken_table(con, warehouse, kind):
    fill(con, f"USING {kind}")
    clone_while_source_is_purged(con, warehouse, "t", "c")
    with pytest.raises(lakewake.ConflictError, match="purged"):
        clone_while_source_is_purged(con, warehouse, "c", "cc")
    con.execute("VACUUM")
    assert (rows(con, "SHOW TABLES"), data_files(warehouse)) == ([], set())


def test_a_clone_never_takes_the_files_in_its_sources_data_path(con, warehouse, tmp_path):
    data_path = f"TBLPROPERTIES ('format-version' = '2', 'write.data.path' = '{tmp_path}/data')"
    before = fill(con, data_path)
    con.execute("CREATE TABLE c CLONE t")
    with pytest.raises(lakewake.Error, match="A clone cannot have"):
        con.execute(f"ALTER TABLE c SET {data_path}")
    with pyiceberg_catalog(warehouse).load_table("main.public.c").transaction() as theirs:
        theirs.set_properties({"write.data.path": f"{tmp_path}/data"})
    con.execute("DROP TABLE c PURGE")
    assert bag(con, "FROM t") == before


def test_a_clone_has_no_properties_for_columns_that_it_lacks(con):
    con.execute("""
        CREATE TABLE t AS SELECT 1 AS id; ALTER TABLE t ADD COLUMN late INT; INSERT INTO t VALUES (2, 2);
        ALTER TABLE t SET TBLPROPERTIES (
          'write.metadata.metrics.column.id' = 'full', 'write.metadata.metrics.column.late' = 'full');
        CREATE TABLE c CLONE t BEFORE (VERSION => 'latest')""")
    assert [key for key, _ in rows(con, "SHOW TBLPROPERTIES c") if ".column." in key] == [
        "write.metadata.metrics.column.id"
    ]


@each_format
def test_a_backup_lets_borrowed_files_go_with_the_last_clone(con, warehouse, tmp_path, kind):
    before = fill(con, f"USING {kind}")
    con.execute("CREATE TABLE c CLONE t; DROP TABLE t PURGE")
    output("backup", warehouse, tmp_path / "backup")
    with lakewake.connect(tmp_path / "backup") as restored:
        restored.execute("VACUUM")
        assert bag(restored, "FROM c") == before
        restored.execute("DROP TABLE c PURGE")
    assert (data_files(tmp_path / "backup"), bag(con, "FROM c")) == (set(), before)


def test_a_clone_that_cannot_be_read_keeps_all_the_files(con):
    before = fill(con, "")
    con.execute("CREATE TABLE c CLONE t; UPDATE t SET n = 9")
    [manifest] = (folder_of(con, "c") / "metadata").glob("snap-*")
    hidden = manifest.rename(manifest.with_name("hidden"))
    with lakewake.connect(folder_of(con, "c").parents[2]) as fresh, pytest.warns(lakewake.LakewakeWarning):
        fresh.execute(EXPIRE.format("t"))
    hidden.rename(manifest)
    assert bag(con, "FROM c") == before


@pytest.mark.parametrize("kind", ["iceberg-v2-mor", "iceberg-v3-mor", "delta-mor"])
@pytest.mark.parametrize("way", ["move", "backup", "backup of another location"])
def test_clones_go_with_their_warehouse(tmp_path, kind, way):
    first = tmp_path / "first"
    with lakewake.connect(first / "w", location=first / "tables" if "location" in way else None) as con:
        before = fill(con, KINDS[kind])
        con.execute("CREATE SCHEMA dev; CREATE TABLE dev.c CLONE t; DROP TABLE t PURGE")
    shutil.move(first / "w", tmp_path / "second") if way == "move" else output(
        "backup", first / "w", tmp_path / "second"
    )
    shutil.rmtree(first)
    with lakewake.connect(tmp_path / "second") as con:
        assert bag(con, "FROM dev.c") == before
        con.execute("DELETE FROM dev.c WHERE id = 7; CREATE TABLE cc CLONE dev.c; DELETE FROM cc WHERE id = 9")
    with lakewake.connect((tmp_path / "second").rename(tmp_path / "third")) as con:
        assert value(con, "SELECT count(*) FROM cc") == before.total() - 2


@each_format
def test_a_table_at_a_location_lends_its_files_too(con, tmp_path, kind):
    before = fill(con, f"USING {kind} LOCATION '{tmp_path}/else where%41'")
    con.execute("CREATE TABLE c CLONE t; DROP TABLE t PURGE")
    assert bag(con, "FROM c") == before
    con.execute("DROP TABLE c PURGE")
    assert not files_in(tmp_path / "else where%41")


def test_other_engines_are_told_not_to_remove_a_clones_files(con):
    fill(con, "")
    con.execute("CREATE TABLE c CLONE t")
    assert ("gc.enabled", "false") in rows(con, "SHOW TBLPROPERTIES c")
    con.execute("ALTER TABLE c SET TBLPROPERTIES ('gc.enabled' = 'false')")
    with pytest.raises(lakewake.Error, match=r"gc\.enabled"):
        con.execute("VACUUM c")


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("CREATE TABLE c CLONE registered", "not this warehouse's own"),
        ("CREATE TABLE c CLONE v", "view"),
        ("CREATE TABLE c CLONE t USING delta", "takes all else from its source"),
        ("CREATE TABLE c CLONE t COPY GRANTS", "needs OR REPLACE"),
        ("CREATE TABLE t CLONE t", "exists already"),
    ],
)
def test_what_cannot_be_cloned_is_refused(con, tmp_path, statement, cause):
    fill(con, "")
    write_deltalake(tmp_path / "theirs", con.execute("FROM t").arrow())
    con.execute(f"CREATE TABLE registered LOCATION '{tmp_path}/theirs'; CREATE VIEW v AS FROM t")
    with pytest.raises(lakewake.Error, match=cause):
        con.execute(statement)


@each_kind
def test_a_family_of_clones_follows_its_model(con, rival, warehouse, kind):
    random = seeded(f"clones {kind}")
    fill(con, KINDS[kind], "t0")
    model = {"t0": dict(rows(con, "SELECT id, n FROM t0"))}
    for step in range(1, repeats(30, soak=400)):
        name, other, remainder = random.choice(list(model)), random.choice(list(model)), random.randrange(9)
        chosen = [key for key in model[name] if key % 9 == remainder]
        action = random.choice(["clone", "clone", "update", "update", "delete", "compact", "vacuum", "drop", "swap"])
        if action == "clone":
            con.execute(f"CREATE TABLE t{step} CLONE {name}")
            model[f"t{step}"] = dict(model[name])
        elif action == "update":
            con.execute(f"UPDATE {name} SET n = {step} WHERE id % 9 = {remainder}")
            model[name] |= dict.fromkeys(chosen, step)
        elif action == "delete":
            con.execute(f"DELETE FROM {name} WHERE id % 9 = {remainder}")
            model[name] = {key: n for key, n in model[name].items() if key not in chosen}
        elif action == "compact":
            con.execute(f"OPTIMIZE {name}; {EXPIRE.format(name)}")
        elif action == "vacuum":
            con.execute(EXPIRE.format(""))
        elif action == "drop" and len(model) > 1:
            con.execute(f"DROP TABLE {name} PURGE")
            del model[name]
        elif action == "swap" and name != other:
            con.execute(f"ALTER TABLE {name} SWAP WITH {other}")
            model[name], model[other] = model[other], model[name]
        for table, expected in model.items():
            assert Counter(rows(rival, f"SELECT id, n FROM {table}")) == Counter(expected.items()), (step, action)
    for table in model:
        con.execute(f"DROP TABLE {table} PURGE")
    assert list(Path(warehouse, "main/public").iterdir()) == []
