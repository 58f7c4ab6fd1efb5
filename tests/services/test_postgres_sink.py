"""A PostgreSQL table follows its source: rows, columns, and what its users do to it."""

import subprocess
import warnings

import pytest
from support import manual
from support.certificates import make_certificate
from support.command import run
from support.postgres_target import Database, History, table_in
from support.seeds import repeats, seeded
from support.servers import postgres_server

import lakewake

pytestmark = pytest.mark.filterwarnings("error::lakewake.LakewakeWarning")


@pytest.fixture
def db(database):
    return Database(database)


@pytest.fixture
def sync(con, database):
    """Syncs the table `t`, which has three rows, and gives the counts."""
    con.execute("CREATE TABLE t (id INT, item TEXT, n INT)")
    con.execute("INSERT INTO t VALUES (1, 'tea', 10), (2, 'jam', 20), (3, 'oil', 30)")

    def sync(table="t", key="id", source="t", address=database, **options):
        counts = table_in(con, source).sync(address, table=table, key=key, **options)
        return counts.inserted, counts.updated, counts.deleted

    return sync


ROWS = [(1, "tea", 10), (2, "jam", 20), (3, "oil", 30)]


def rows_of(db, table="t"):
    return db.run(f"SELECT * FROM {table} ORDER BY 1")


def warns(text):
    return pytest.warns(lakewake.LakewakeWarning, match=text)


@pytest.mark.parametrize("seed", range(repeats(1, soak=20)))
@pytest.mark.parametrize("kind", ["iceberg-v3", "iceberg-v2-mor", "delta-plain", "delta-mor"])
def test_random_histories_need_no_repair(con, db, kind, seed, monkeypatch):
    monkeypatch.setenv("LAKEWAKE_SINK_PIECE_BYTES", "1")
    history = History(con, kind, seeded(f"{kind} {seed}"))
    for _ in range(15):
        history.sync(db.address)
        assert db.contents() == history.contents()
        assert not table_in(con, "t").verify(db.address, table="t", key="id")
        for _ in range(history.rng.randrange(5)):
            history.step()
    assert db.tables() == {"t", "lakewake_sinks"}


def test_only_changed_rows_are_written(con, db, sync):
    assert sync() == (3, 0, 0)
    untouched = db.run("SELECT xmin FROM t WHERE id = 1")
    con.execute("UPDATE t SET n = 0 WHERE id = 2; DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (4, NULL, 4)")
    assert (sync(), sync()) == ((1, 1, 1), (0, 0, 0))
    assert rows_of(db) == [ROWS[0], (2, "jam", 0), (4, None, 4)]
    assert db.run("SELECT xmin FROM t WHERE id = 1") == untouched


def test_an_empty_source_whose_columns_are_all_key(con, db, sync):
    con.execute("CREATE TABLE pairs (a INT, b TEXT)")
    sync(source="pairs", key=["b", "a"])
    assert rows_of(db) == []
    con.execute("INSERT INTO pairs VALUES (1, 'x'), (1, 'X'), (1, 'x ')")
    sync(source="pairs", key=["b", "a"])
    con.execute("UPDATE pairs SET a = 2 WHERE b = 'x'")
    sync(source="pairs", key=["b", "a"])
    assert sorted(rows_of(db)) == [(1, "X"), (1, "x "), (2, "x")]


def test_what_users_build_on_the_table_survives(con, db, sync):
    sync()
    db.run("CREATE INDEX mine ON t (item); CREATE VIEW items AS SELECT id, item FROM t; GRANT SELECT ON t TO PUBLIC")
    db.run("ALTER TABLE t ADD note text DEFAULT 'new'; UPDATE t SET note = 'old'")
    con.execute("ALTER TABLE t RENAME COLUMN item TO x; ALTER TABLE t RENAME COLUMN n TO item")
    con.execute("ALTER TABLE t RENAME COLUMN x TO n; ALTER TABLE t ALTER COLUMN item TYPE BIGINT")
    con.execute("INSERT INTO t VALUES (4, 'ham', 5000000000)")
    assert sync() == (1, 0, 0)
    assert db.run("SELECT n, item, note FROM t WHERE id > 2 ORDER BY id") == [("oil", 30, "old"), ("ham", 5e9, "new")]
    db.run("DELETE FROM t WHERE id = 1; UPDATE lakewake_sinks SET position = NULL")
    assert sync() == (1, 0, 0)
    assert rows_of(db, "items") == [(1, "tea"), (2, "jam"), (3, "oil"), (4, "ham")]
    assert db.run("SELECT note FROM t ORDER BY id") == [("new",), ("old",), ("old",), ("new",)]
    assert db.run(
        "SELECT pg_get_indexdef('mine'::regclass, 1, true), has_table_privilege('public', 't', 'SELECT')"
    ) == [("n", True)]


def test_a_column_that_cannot_follow_changes_nothing(con, db, sync):
    sync()
    db.run("CREATE VIEW numbers AS SELECT n FROM t; ALTER TABLE t ADD note text DEFAULT 'mine'")
    con.execute("ALTER TABLE t DROP COLUMN n; ALTER TABLE t ADD COLUMN note TEXT; DELETE FROM t WHERE id = 1")
    with pytest.raises(lakewake.Error, match=r"'note'.*which the sink did not add"):
        sync()
    db.run("ALTER TABLE t RENAME note TO remark")
    with pytest.raises(lakewake.Error, match=r'DROP COLUMN "n".*view numbers depends'):
        sync()
    assert rows_of(db) == [(*row, "mine") for row in ROWS]
    db.run("DROP VIEW numbers")
    sync()
    assert rows_of(db) == [(2, "jam", "mine", None), (3, "oil", "mine", None)]


def test_new_defaults_and_nested_fields_reach_the_old_rows(con, db, sync):
    con.execute("ALTER TABLE t ADD COLUMN s STRUCT(a INT); UPDATE t SET s = {'a': id}")
    sync()
    con.execute("ALTER TABLE t ADD COLUMN state TEXT DEFAULT 'open'; ALTER TABLE t RENAME COLUMN s.a TO b")
    with warns("repaired"):
        assert sync() == (0, 3, 0)
    assert rows_of(db) == [(*row, {"b": row[0]}, "open") for row in ROWS]


def test_a_replaced_source_keeps_the_columns_by_name(con, db, sync):
    sync()
    db.run("CREATE VIEW items AS SELECT item FROM t")
    con.execute("CREATE OR REPLACE TABLE t AS SELECT 'k' || id AS id, n / 4 AS share, item, 'x' AS n FROM t")
    with warns("replaced"):
        sync()
    assert db.run("SELECT id, share, item, n FROM t ORDER BY 1") == [(f"k{k}", n / 4, s, "x") for k, s, n in ROWS]
    assert rows_of(db, "items") == [("jam",), ("oil",), ("tea",)]


@pytest.mark.parametrize(
    ("edit", "warning"),
    [
        ("DROP TABLE t", "was dropped"),
        ("DROP TABLE t; CREATE TABLE t (id int, item text, n int)", "was dropped"),
        ("TRUNCATE t", "truncated"),
        ("TRUNCATE t; INSERT INTO t VALUES (9, 'ham', 9)", "truncated"),
        ("ALTER TABLE t DROP n; ALTER TABLE t ADD n int", "rewritten"),
        ("ALTER TABLE t DROP n", "rewritten"),
    ],
)
def test_a_table_that_lost_its_rows_gets_them_back_though_the_source_is_still(db, sync, edit, warning):
    sync()
    db.run(edit)
    with warns(warning):
        sync()
    assert (rows_of(db), sync(), db.tables()) == (ROWS, (0, 0, 0), {"t", "lakewake_sinks"})


def test_the_position_follows_a_renamed_table(con, db, sync):
    sync()
    db.run("ALTER TABLE t RENAME TO old")
    con.execute("DELETE FROM t WHERE id = 1")
    with warns("renamed to 'old'"):
        assert sync() == (2, 0, 0)
    assert rows_of(db, "old") == ROWS
    assert sync("old") == (0, 0, 1)
    assert rows_of(db, "old") == rows_of(db) == ROWS[1:]


@pytest.mark.parametrize("only", [[], ["--table=t"]], ids=["database", "table"])
def test_a_restored_dump_catches_up(con, db, sync, only):
    sync()
    dump = subprocess.check_output(["pg_dump", "--clean", *only, db.address])
    con.execute("DELETE FROM t WHERE id = 1")
    sync()
    subprocess.run(["psql", "--set=ON_ERROR_STOP=1", db.address], input=dump, check=True, capture_output=True)
    assert rows_of(db) == ROWS
    with warns("restored"):
        sync()
    assert rows_of(db) == ROWS[1:]


def test_a_physical_copy_of_the_database_goes_on_from_its_position(con, db, sync):
    sync()
    server, name = db.address.rsplit("/", 1)
    Database(f"{server}/postgres").run(f"CREATE DATABASE {name}_copy TEMPLATE {name}")
    con.execute("DELETE FROM t WHERE id = 1")
    assert sync() == sync(address=f"{db.address}_copy") == (0, 0, 1)


def test_a_lookalike_is_not_ours(con, db, sync):
    sync()
    db.run("CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u VALUES (9, 'mine', 9)")
    db.run("DROP TABLE t; ALTER TABLE u RENAME TO t")
    with pytest.raises(lakewake.Error, match="rows that this sink did not write"):
        sync()
    assert rows_of(db) == [(9, "mine", 9)]


def test_another_source_may_not_use_a_table_whose_position_was_lost(con, db, sync):
    sync()
    con.execute("CREATE TABLE u AS FROM t WHERE id = 1")
    db.run("VACUUM FULL t")
    with warns("rewritten"), pytest.raises(lakewake.Error, match=r"another source, '.*t'"):
        sync(source="u")
    con.execute("CREATE SCHEMA dev; CREATE TABLE dev.t AS FROM t WHERE id = 1")
    with warns("rewritten"), pytest.raises(lakewake.Error, match="another source"):
        sync(source="dev.t")
    assert rows_of(db) == ROWS
    with warns("rewritten"):
        sync()
    assert rows_of(db) == ROWS


@pytest.mark.parametrize(
    "definition",
    [
        "(item text, id int); INSERT INTO t VALUES ('tea', 1), ('tea', 1), ('x', 2), ('y', NULL), ('z', 9)",
        "(item text, id int PRIMARY KEY); INSERT INTO t VALUES ('x', 2), ('z', 9)",
        "(item text, id int, own serial PRIMARY KEY); INSERT INTO t VALUES ('x', 2), ('y', 2)",
    ],
)
def test_take_over(con, db, sync, definition):
    db.run(f"CREATE TABLE t {definition}")
    before, constraints = db.contents(), set(db.run("SELECT conname FROM pg_constraint WHERE conrelid = 't'::regclass"))
    with pytest.raises(lakewake.Error, match="take it over"):
        sync()
    assert (db.contents(), db.tables()) == (before, {"t"})
    sync(take_over=True)
    con.execute("INSERT INTO t VALUES (4, 'ham', 4)")
    assert sync() == (1, 0, 0)
    assert db.run("SELECT id, item, n FROM t ORDER BY id") == [*ROWS, (4, "ham", 4)]
    assert constraints <= set(db.run("SELECT conname FROM pg_constraint"))


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("CREATE TABLE t (id int, item varchar(2))", r"'item'.*character varying\(2\).*need text"),
        ('CREATE TABLE t (id int, "Item" text)', "spelled 'item'"),
        ("CREATE UNLOGGED TABLE t (id int)", "ordinary table"),
        ("CREATE TABLE t (id int) PARTITION BY HASH (id)", "ordinary table"),
        ("CREATE VIEW t AS SELECT 1 AS id", "ordinary table"),
        (
            "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);"
            "CREATE TABLE t (id int, item text COLLATE blind)",
            "COLLATE blind",
        ),
        (
            "CREATE TABLE t (id int, item text, n int); CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS "
            "'BEGIN NEW.n = 0; RETURN NEW; END'; CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()",
            "A trigger or a rule",
        ),
    ],
)
def test_a_table_that_cannot_hold_the_rows_is_refused(db, sync, statement, message):
    db.run(statement)
    with pytest.raises(lakewake.Error, match=message):
        sync(take_over=True)


def test_another_key_needs_a_take_over(con, db, sync):
    sync()
    with pytest.raises(lakewake.Error, match="take"):
        sync(key="item")
    with warns("repaired"):
        sync(key="item", take_over=True)
    con.execute("UPDATE t SET id = NULL")
    assert sync(key="item") == (0, 3, 0)


@pytest.mark.parametrize(
    ("edit", "change"),
    [
        ("DELETE FROM t WHERE id = 1", "DELETE FROM t WHERE id = 1"),
        ("DELETE FROM t WHERE id = 1", "UPDATE t SET n = 0 WHERE id = 1"),
        ("INSERT INTO t VALUES (4, 'ham', 4)", "INSERT INTO t VALUES (4, 'fig', 4)"),
    ],
)
def test_a_change_that_does_not_fit_has_everything_repaired(con, db, sync, edit, change):
    sync()
    db.run(f"{edit}; UPDATE t SET n = -1 WHERE id = 3")
    con.execute(change)
    with warns("not as the sink left it"):
        sync()
    assert rows_of(db) == con.execute("FROM t ORDER BY id").fetchall()


def test_an_expired_position_is_repaired(con, db, sync):
    sync()
    untouched = db.run("SELECT xmin FROM t WHERE id = 3")
    con.execute("DELETE FROM t WHERE id = 1; UPDATE t SET n = 0 WHERE id = 2; VACUUM t RETAIN 1 VERSIONS")
    with warns("expired"):
        assert sync() == (0, 1, 1)
    assert rows_of(db) == [(2, "jam", 0), ROWS[2]]
    assert db.run("SELECT xmin FROM t WHERE id = 3") == untouched


def test_verify(con, db, sync):
    def verify():
        found = table_in(con, "t").verify(db.address, table="t", key="id")
        return found.missing, found.extra, found.different, found.keys

    assert verify()[:3] == (3, 0, 0)
    assert db.tables() == set()
    sync()
    db.run("DELETE FROM t WHERE id = 1; UPDATE t SET item = NULL WHERE id = 2")
    db.run("INSERT INTO t SELECT generate_series(10, 159)")
    before = db.contents(), db.contents("lakewake_sinks")
    extra = [("extra", f"id = {key}") for key in range(10, 108)]
    assert verify() == (1, 150, 1, [("missing", "id = 1"), ("different", "id = 2"), *extra])
    assert (db.contents(), db.contents("lakewake_sinks")) == before
    db.run("DROP TABLE t; CREATE TABLE t (n smallint, id int, item text)")
    db.run("INSERT INTO t VALUES (10, 1, 'tea'), (10, 1, 'tea'), (20, 2, 'jam'), (30, 3, 'oil'), (1, NULL, '')")
    assert verify() == (0, 2, 0, [("extra", "id = 1"), ("extra", "id = NULL")])


BAD_ROWS = [
    ("(2, 'jam', 0)", "not unique: id = 2, item = 'jam'"),
    ("(7, 'it''s', 0), (7, 'it''s', 0)", "not unique: id = 7, item = 'it''s'"),
    ("(7, NULL, 0)", "NULL in its key: id = 7, item = NULL"),
]


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize(("values", "message"), BAD_ROWS)
def test_a_bad_key_is_refused_until_it_is_corrected(con, db, sync, monkeypatch, is_first, values, message):
    monkeypatch.setenv("LAKEWAKE_SINK_PIECE_BYTES", "1")
    # A key that the target has already looks like an edit by hand, until the repair sees it twice.
    warnings.filterwarnings("ignore", ".*could not be inserted")
    if not is_first:
        sync(key=["id", "item"])
    before = db.contents()
    con.execute(f"INSERT INTO t VALUES {values}")
    with pytest.raises(lakewake.DataError, match=message):
        sync(key=["id", "item"])
    assert db.contents() == before
    con.execute("DELETE FROM t WHERE n = 0")
    sync(key=["id", "item"])
    assert (rows_of(db), db.tables()) == (ROWS, {"t", "lakewake_sinks"})


def test_a_deferrable_constraint_sees_only_whole_versions(con, db, sync):
    sync()
    db.run("ALTER TABLE t ADD UNIQUE (n) DEFERRABLE")
    con.execute("UPDATE t SET n = 40 - n")
    assert sync() == (0, 2, 0)


def test_a_trigger_may_fill_your_columns_but_not_the_sinks(con, db, sync):
    sync()
    function = "CREATE OR REPLACE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.{} = 0; RETURN NEW; END'"
    db.run(f"ALTER TABLE t ADD own int; {function.format('own')}")
    db.run("CREATE TRIGGER g BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION f()")
    con.execute("UPDATE t SET n = 11 WHERE id = 1; DELETE FROM t WHERE id = 3")
    assert sync() == (0, 1, 1)
    db.run(function.format("n"))
    con.execute("UPDATE t SET n = 21 WHERE id = 2")
    with pytest.raises(lakewake.Error, match=r"A trigger or a rule .* id = 2"):
        sync()
    assert rows_of(db) == [(1, "tea", 11, 0), (2, "jam", 20, None)]


@pytest.mark.parametrize("action", ["ON DELETE CASCADE", "ON DELETE SET NULL", "ON UPDATE CASCADE"])
def test_a_foreign_key_may_not_change_the_sinks_rows(con, db, sync, action):
    sync()
    db.run("CREATE TABLE p AS SELECT n FROM t; ALTER TABLE p ADD PRIMARY KEY (n)")
    db.run("ALTER TABLE t ADD own int REFERENCES p ON DELETE SET NULL")
    db.run(f"ALTER TABLE t ADD CONSTRAINT up FOREIGN KEY (n) REFERENCES p {action}")
    con.execute("DELETE FROM t WHERE id = 3")
    with pytest.raises(lakewake.Error, match="foreign key 'up'"):
        sync()
    db.run("ALTER TABLE t DROP CONSTRAINT up, ADD FOREIGN KEY (n) REFERENCES p")
    assert sync() == (0, 0, 1)


def test_a_repair_after_a_rewrite_counts_what_differed(con, db, sync):
    sync()
    db.run("VACUUM FULL t")
    con.execute("UPDATE t SET n = 11 WHERE id = 1")
    with warns("rewritten"):
        assert sync() == (0, 1, 0)


def test_a_login_over_tls_checks_the_server(sync, tmp_path):
    with postgres_server("word", has_tls=True) as server:
        address = f"postgresql://lake:word@127.0.0.1:{server.port}/postgres"
        make_certificate(tmp_path / "other.key", tmp_path / "other.crt")
        with pytest.raises(lakewake.Error, match="certificate"):
            sync(address=address, options={"sslmode": "verify-full", "sslrootcert": str(tmp_path / "other.crt")})
        trusting = {"sslmode": "verify-full", "sslrootcert": str(server.certificate)}
        assert sync(address=address, options=trusting) == (3, 0, 0)


def test_names_stay_text(con, db, sync):
    odd = 'x"; DROP TABLE t; -- {0} $1 %s é'
    quoted = '"' + odd.replace('"', '""') + '"'
    db.run(f"CREATE SCHEMA {quoted}")
    con.execute(f"ALTER TABLE t RENAME COLUMN id TO {quoted}; ALTER TABLE t RENAME COLUMN n TO action")
    for statement in ("SELECT 1", "UPDATE t SET action = 0 WHERE item = 'tea'; DELETE FROM t WHERE item = 'oil'"):
        con.execute(statement)
        sync(f"{quoted}.{quoted}", key=[odd])
    assert db.run(f"SELECT {quoted}, action FROM {quoted}.{quoted} ORDER BY 1") == [(1, 0), (2, 20)]
    assert not table_in(con, "t").verify(db.address, table=f"{quoted}.{quoted}", key=[odd])
    sync("Public.Orders", key=[odd])
    assert db.tables() == {"orders", "lakewake_sinks"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": None}, "needs the name of a table"),
        ({"table": "a.b.c"}, "not the name"),
        ({"table": "é" * 32}, "longer than 63 bytes"),
        ({"table": "lakewake_sinks"}, "positions"),
        ({"table": "nowhere.t"}, '"nowhere" does not exist'),
        ({"topic": "x"}, "no topic"),
        ({"format": "upsert"}, "no format"),
        ({"options": {"colour": "secret"}}, "no option 'colour'"),
        ({"options": {"password": "wrong-secret"}}, "password authentication failed"),
        ({"options": {"sslmode": "require"}}, "does not support SSL"),
        ({"address": "postgresql://lake:a@secret@127.0.0.1/x"}, "not valid"),
        ({"address": "postgresql://127.0.0.1?user=me@shop&password=secret"}, "not valid"),
        ({"address": "postgresql://127.0.0.1?password=secret@127.0.0.1"}, "not valid"),
        ({"address": "postgresql://127.0.0.1/shop&password=secret"}, "not valid"),
        ({"options": {"dbname": "password=secret"}}, "not valid"),
    ],
)
def test_each_mistake_has_its_own_error(sync, options, message):
    with pytest.raises(lakewake.Error, match=message) as caught:
        sync(**options)
    assert "secret" not in str(caught.value)


def test_a_database_must_be_in_utf8(db, sync):
    db.run(f"CREATE DATABASE {db.address.rsplit('/', 1)[1]}_old ENCODING 'LATIN1' TEMPLATE template0")
    with pytest.raises(lakewake.UnsupportedError, match="LATIN1"):
        sync(address=f"{db.address}_old")


def test_an_ordinary_user_logs_in_by_a_password_file(db, sync, warehouse, tmp_path, monkeypatch):
    place = db.address.split("@")[1]
    user = place.split("/")[1]
    db.run(f"CREATE USER {user} PASSWORD 'word'; ALTER USER {user} SET statement_timeout = 1000")
    (tmp_path / "pgpass").write_text(f"*:*:*:{user}:word\n")
    (tmp_path / "pgpass").chmod(0o600)
    monkeypatch.setenv("PGPASSFILE", str(tmp_path / "pgpass"))
    command = ["sync", "t", f"postgresql://{user}@{place}", f"--warehouse={warehouse}", "--table=public.t", "--key=id"]
    db.run("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    assert "permission denied for schema public" in run(*command, "--once").stderr
    db.run(f"GRANT CREATE ON SCHEMA public TO {user}")
    assert (run(*command, "--once").returncode, run(*command, "--verify").returncode, rows_of(db)) == (0, 0, ROWS)


def test_the_manuals_examples(db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = manual.copy_with(
        manual.ROOT / "docs" / "postgres-sink.md", {"postgresql://app@db.example.com/shop": db.address}
    )
    manual.run_page(page, "services")
    assert rows_of(db, "stock") == [(1, "fig", {"aisle": 4})]
