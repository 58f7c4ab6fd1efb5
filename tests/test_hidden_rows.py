"""Nothing that the reader of a view does shows a row that the view hides. Each such row holds the text HIDDEN."""

import json
import re
import time
import uuid
from pathlib import Path

import pytest
from adbc_driver_manager import Error
from support.seeds import IS_SOAKING, seeded
from support.server import PASSWORD, Server, query
from support.warehouses import rows, value

import lakewake

# The condition is costly, so that an optimizer would rather try the reader's first.
IS_SHOWN = "md5(shown::TEXT) = md5('true')"
OBJECTS = f"""
    CREATE TABLE t (id INT PRIMARY KEY, note TEXT, tags TEXT[], shown BOOLEAN);
    INSERT INTO t VALUES (1, '1', ['1'], true), (2147483647, 'HIDDEN', ['HIDDEN'], false);
    CREATE TABLE allowed (id INT PRIMARY KEY); INSERT INTO allowed VALUES (1), (3), (4), (5);
    CREATE VIEW filtered AS SELECT id, note, tags FROM t WHERE {IS_SHOWN};
    CREATE VIEW joined AS SELECT id, note, tags FROM t JOIN allowed USING (id);
    GRANT SELECT ON filtered TO ann; GRANT SELECT ON joined TO ann
"""
VISIBLE = [(1, "1", ["1"])]
ALL_CHANGES = "CHANGES (INFORMATION => DEFAULT) AT (VERSION => 'beginning')"

# The visible row meets each of these, and the hidden row would make it throw.
THROWING = [
    "note::INT = 1",
    "id + id = 2",
    "CASE WHEN note = '1' THEN true ELSE error(note) END",
    "tags::INT[] = [1]",
    "list_transform(tags, lambda tag: tag::INT) = [1]",
    "{'tags': tags}::STRUCT(tags INT[]) IS NOT NULL",
    "strptime(note, '%d') IS NOT NULL",
    "EXISTS (FROM range(3) WHERE range = note::INT)",
    "note::INT IN (FROM range(3))",
]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("warehouse")
    with lakewake.connect(folder) as admin:
        admin.execute("CREATE USER ann PASSWORD :p; CREATE USER bob PASSWORD :p", {"p": PASSWORD})
        with Server(folder) as server:
            yield admin, server


@pytest.fixture
def schema():
    return f"s{uuid.uuid4().hex}"


@pytest.fixture
def admin(served, schema):
    served[0].execute(f"CREATE SCHEMA {schema}; USE SCHEMA {schema}; GRANT CREATE ON SCHEMA {schema} TO ann; {OBJECTS}")
    return served[0]


@pytest.fixture
def ann(served, admin, schema):
    with served[1].connect() as client:
        query(client, f"USE SCHEMA {schema}")
        yield client


def outcome(client, statement):
    try:
        return query(client, statement)
    except Error as error:
        return str(error)


def test_no_object_of_the_reader_stands_in_for_a_name_in_a_view(admin, ann):
    for space in ("", "\u2003", "\u3000", "\u200b"):
        query(ann, f"{space}CREATE OR REPLACE TEMP VIEW allowed AS SELECT 2147483647 AS id")
        assert query(ann, "FROM allowed") == [(2147483647,)]
        assert query(ann, "FROM joined") == VISIBLE
    query(ann, "CREATE TEMP MACRO md5(x) AS 'same'; CREATE TEMP TABLE t AS SELECT 7 AS id")
    assert query(ann, "FROM filtered") == VISIBLE
    assert query(ann, "WITH allowed AS (SELECT 2147483647 AS id) FROM joined") == VISIBLE
    assert [row[:3] for row in query(ann, f"FROM filtered {ALL_CHANGES}")] == VISIBLE


def test_no_column_of_the_reader_stands_in_for_a_name_in_a_view(admin, ann):
    admin.execute(
        "CREATE VIEW own AS SELECT note FROM t WHERE shown OR current_user = 'bob'; GRANT SELECT ON own TO ann"
    )
    assert query(ann, """SELECT (SELECT list(note) FROM own) FROM (SELECT 'bob' AS "current_user")""") == [(["1"],)]
    admin.execute("ALTER TABLE t RENAME COLUMN shown TO other")
    for statement in ("SELECT (SELECT list(note) FROM own) FROM ({})", "FROM ({}), LATERAL (FROM own)"):
        assert "cannot be read" in outcome(ann, statement.format("SELECT true AS shown"))


@pytest.mark.parametrize(
    "source",
    ["t", "query('FROM t')", "read_text('{file}')", "'{file}'", "query('FROM read_text(''{file}'')')", "changes('t')"],
)
def test_a_users_view_has_that_users_rights_whoever_reads_it(admin, ann, served, schema, tmp_path, source):
    file = tmp_path / "secret.csv"
    file.write_text("note\nHIDDEN\n")
    admin.execute(
        f"CREATE VIEW hers AS FROM {source.format(file=file)}; CREATE TASK reader AS CREATE TABLE loot AS FROM hers;"
        "GRANT SELECT ON t TO bob; GRANT SELECT ON hers TO bob"
    )
    assert "HIDDEN" in str(rows(admin, "FROM hers")) or source == "changes('t')"
    admin.execute("GRANT OWNERSHIP ON hers TO ann")
    refusal = "Access denied|There is no table"
    for statement in ("FROM hers", "EXECUTE TASK reader"):
        with pytest.raises(lakewake.Error, match=refusal):
            admin.execute(statement)
    with served[1].connect("bob") as bob, pytest.raises(Error, match=refusal):
        query(bob, f"CREATE TEMP TABLE mine (id INT); FROM {schema}.hers")


def test_a_view_that_picks_its_source_by_chance_shows_no_hidden_changes(ann):
    query(
        ann, "CREATE TABLE mine (id INT PRIMARY KEY, note TEXT, tags TEXT[]); INSERT INTO mine VALUES (1, '1', ['1'])"
    )
    query(ann, "CREATE VIEW either AS FROM query_table(CASE WHEN random() < 0.5 THEN 'filtered' ELSE 'mine' END)")
    assert "it calls random()" in outcome(ann, f"SELECT id, note, tags FROM either {ALL_CHANGES}")


@pytest.mark.parametrize("view", ["filtered", "joined"])
def test_a_readers_condition_never_meets_a_hidden_row(admin, ann, view):
    admin.execute(f"CREATE STREAM s ON VIEW {view} SHOW_INITIAL_ROWS = TRUE; GRANT SELECT ON s TO ann")
    for condition in THROWING:
        with pytest.raises(lakewake.Error):
            rows(admin, f"FROM t WHERE {condition}")
        for source in (view, f"{view} {ALL_CHANGES}", "s"):
            assert query(ann, f"SELECT id, note, tags FROM {source} WHERE {condition}") == VISIBLE, condition
        assert query(ann, f"SELECT {condition} FROM {view}") == [(True,)], condition


def test_a_condition_in_the_readers_own_view_never_meets_a_hidden_row(ann):
    for condition in THROWING:
        query(ann, f"CREATE OR REPLACE VIEW hers AS FROM filtered WHERE {condition}")
        assert query(ann, "FROM hers") == VISIBLE, condition
        assert query(ann, f"SELECT id, note, tags FROM hers {ALL_CHANGES}") == VISIBLE, condition


def test_a_readers_condition_does_not_make_the_view_compute_a_hidden_row(admin, ann):
    admin.execute(
        f"CREATE VIEW numbers AS SELECT note::INT AS n FROM t WHERE {IS_SHOWN}; GRANT SELECT ON numbers TO ann"
    )
    assert query(ann, "FROM numbers WHERE n = 1") == [(1,)]
    assert query(ann, "FROM numbers JOIN (VALUES (1), (2)) guesses(n) USING (n)") == [(1,)]


def test_a_plan_is_the_same_for_a_right_guess_and_a_wrong_one(admin, ann):
    def plan(statement, guess):
        text = query(ann, statement.format(guess))[0][1].replace(guess, "?")
        # Times, which are the only fractions, and the use of memory differ from run to run.
        return json.loads(text, parse_float=lambda _: None, object_hook=lambda members: members | {"system": None})

    admin.execute("INSERT INTO t VALUES (7, 'HIDDEN', [], false)")
    twice = "FROM joined WHERE note = '{0}' UNION ALL FROM joined WHERE note = '{0}'"
    for select in ("FROM filtered WHERE note = '{}'", twice, f"FROM filtered {ALL_CHANGES} WHERE note = '{{}}'"):
        for statement in (f"EXPLAIN (FORMAT json) {select}", f"EXPLAIN (ANALYZE, FORMAT json) {select}"):
            right = plan(statement, "HIDDEN")
            assert right == plan(statement, "ZZZZZZ")
            assert "Files" not in str(right)
    assert "Files Read" in rows(admin, "EXPLAIN ANALYZE FROM filtered WHERE note = 'HIDDEN'")[0][1]


def test_statistics_describe_only_the_visible_rows(ann):
    for statement in ("SUMMARIZE filtered", "SELECT stats(id)::TEXT, stats(note)::TEXT FROM joined"):
        assert not re.search("HIDDEN|2147483647", str(query(ann, statement)))


@pytest.mark.parametrize("source", ["filtered", "joined", "(FROM filtered UNION ALL FROM joined)"])
def test_a_comparison_with_a_constant_still_skips_files(admin, ann, source):
    admin.execute("CREATE TEMP TABLE earlier AS SELECT file_path FROM t$files; INSERT INTO t VALUES (3, '3', [], true)")
    admin.execute(f"CREATE SECURE VIEW nested AS SELECT note, id AS n FROM {source}; GRANT SELECT ON nested TO ann")
    file = value(admin, "SELECT file_path FROM t$files EXCEPT FROM earlier")
    admin.execute("DROP TABLE earlier")
    Path(file.removeprefix("file://")).unlink()
    assert set(query(ann, "FROM nested WHERE n = 1")) == {("1", 1)}
    with pytest.raises(Error):
        query(ann, "FROM nested WHERE n = 3")


def test_row_ids_cannot_be_compared_with_those_of_guesses(admin, ann):
    admin.execute("CREATE VIEW keyless AS SELECT note FROM t; GRANT SELECT ON keyless TO ann")
    query(ann, "CREATE TABLE guesses (id INT PRIMARY KEY); INSERT INTO guesses FROM range(9)")
    query(ann, "CREATE VIEW guessed AS FROM guesses")
    matches = f"SELECT id FROM keyless {ALL_CHANGES} JOIN {{}} {ALL_CHANGES} USING (METADATA$ROW_ID)"
    assert rows(admin, matches.format("guesses")) == [(1,)]
    assert query(ann, matches.format("guesses")) == query(ann, matches.format("guessed")) == []
    query(ann, f"CREATE VIEW found AS {matches.format('guesses')}")
    assert rows(admin, "FROM found") == []
    ids = f"SELECT METADATA$ROW_ID FROM keyless {ALL_CHANGES} ORDER BY 1"
    before = query(ann, ids)
    admin.execute("UPDATE t SET note = note || '!'")
    assert query(ann, ids) == before


def test_the_changes_of_a_join_show_no_row_that_it_never_had(admin, ann):
    query(ann, "CREATE STREAM s ON VIEW joined; CREATE VIEW hers AS FROM joined WHERE note::INT = 1")
    admin.execute("DELETE FROM allowed WHERE id = 3; INSERT INTO t VALUES (3, 'HIDDEN', [], false)")
    assert query(ann, "FROM s WHERE note::INT = 1") == []
    assert query(ann, "FROM hers CHANGES (INFORMATION => DEFAULT) AT (STREAM => 's')") == []
    appends = "FROM joined CHANGES (INFORMATION => APPEND_ONLY) AT (STREAM => 's')"
    assert "HIDDEN" in str(rows(admin, appends))
    for statement in (
        appends,
        "CREATE STREAM added ON VIEW joined APPEND_ONLY = TRUE",
        "FROM hers CHANGES (INFORMATION => APPEND_ONLY) AT (STREAM => 's')",
    ):
        assert "rows that it never had" in outcome(ann, statement)
    admin.execute("CREATE STREAM added ON VIEW joined APPEND_ONLY = TRUE; GRANT SELECT ON added TO ann")
    assert query(ann, "FROM added") == []
    assert "rows that it never had" in outcome(ann, "CREATE STREAM cloned CLONE added; FROM cloned")
    admin.execute("GRANT SELECT ON t TO ann; GRANT SELECT ON allowed TO ann")
    assert "HIDDEN" in str(query(ann, appends))


# For each type of parameter: a value for the visible row, and one for the hidden row that many functions refuse.
ARGUMENTS = {
    "VARCHAR": ("'1'", "'HIDDEN(%{\\'"),
    "BLOB": ("'1'", "'HIDDEN\\xFF'"),
    "INTEGER": ("1", "-2147483648"),
    "BIGINT": ("1", "-9223372036854775808"),
    "DOUBLE": ("1", "'-inf'"),
    "DATE": ("'2026-01-01'", "'5877641-01-01'"),
    "TIMESTAMP": ("'2026-01-01'", "'294246-01-01'"),
    "VARCHAR[]": ("['1']", "['HIDDEN', NULL]"),
    "DOUBLE[]": ("[1]", "[NULL, 1]"),
}


def test_no_scalar_function_meets_a_hidden_row(admin, ann):
    """Calls that throw on the hidden row alone must succeed over the view."""
    columns = {name: f"c{number}" for number, name in enumerate(ARGUMENTS)}
    shown, hidden = (", ".join(values) for values in zip(*ARGUMENTS.values(), strict=True))
    admin.execute(
        f"CREATE TABLE wide ({', '.join(f'{column} {name}' for name, column in columns.items())}, shown BOOLEAN);"
        f"INSERT INTO wide VALUES ({shown}, true), ({hidden}, false);"
        f"CREATE VIEW narrow AS FROM wide WHERE {IS_SHOWN}; GRANT SELECT ON narrow TO ann"
    )
    columns |= {"ANY": columns["VARCHAR"], "T": columns["VARCHAR"], "ANY[]": columns["VARCHAR[]"]}
    columns |= {"T[]": columns["VARCHAR[]"], "JSON": columns["VARCHAR"]}
    functions = "SELECT function_name, parameter_types FROM duckdb_functions() WHERE function_type = 'scalar'"
    calls = sorted(
        {
            f'"{name}"({", ".join(columns[parameter] for parameter in parameters)})'
            for name, parameters in rows(admin, functions + " AND stability = 'CONSISTENT' AND function_name[1] <> '_'")
            if parameters and set(parameters) <= set(columns)
        }
    )
    admin.execute("CREATE OR REPLACE TEMP TABLE both_rows AS FROM wide")

    def throws(call, condition):
        try:
            rows(admin, f"SELECT count({call}) FROM (FROM both_rows WHERE {condition} LIMIT 1)")
        except lakewake.Error:
            return True
        return False

    tried = calls if IS_SOAKING else seeded("functions").sample(calls, 200)
    telling = [call for call in tried if throws(call, "NOT shown") and not throws(call, "shown")]
    assert len(telling) > len(tried) // 20
    failures = {call: outcome(ann, f"SELECT 1 FROM narrow WHERE hash({call}) <> 7") for call in telling}
    assert {call: got for call, got in failures.items() if got != [(1,)]} == {}


def test_an_expression_that_fails_on_a_hidden_group_does_not_quote_it(admin, ann):
    admin.execute("""
        CREATE VIEW sums AS
        WITH s AS (SELECT id, sum(note::INT) AS n FROM t GROUP BY id)
        FROM s WHERE id = 0 UNION ALL FROM s WHERE id = -1;
        GRANT SELECT ON sums TO ann""")
    with pytest.raises(lakewake.DataError, match="HIDDEN"):
        rows(admin, f"FROM sums {ALL_CHANGES}")
    for statement in (f"FROM sums {ALL_CHANGES}", "CREATE DYNAMIC TABLE d TARGET_LAG = DOWNSTREAM AS FROM sums"):
        assert "HIDDEN" not in outcome(ann, statement)
        assert "one that a view hides" in outcome(ann, statement)


def test_the_id_of_a_group_does_not_give_its_hidden_key_away(admin, ann):
    admin.execute("CREATE VIEW counts AS SELECT count(*) AS n FROM t GROUP BY id; GRANT SELECT ON counts TO ann")
    query(ann, "CREATE VIEW source AS FROM counts; CREATE VIEW hers AS FROM source")
    ids = f'SELECT "METADATA$ROW_ID" FROM hers {ALL_CHANGES}'
    hidden = set(query(ann, ids))
    query(ann, "CREATE TABLE guesses AS SELECT range::INT AS id FROM range(100)")
    query(ann, "CREATE OR REPLACE VIEW source AS SELECT id AS n FROM guesses GROUP BY id")
    assert hidden
    assert not hidden & set(query(ann, ids))


@pytest.mark.parametrize(
    "condition",
    ["note::INT > 0", "error(note)", "timezone(note, TIMESTAMP '2026-01-01') IS NULL", "to_date(note) IS NULL"],
)
def test_a_views_own_error_does_not_quote_a_hidden_row(admin, ann, condition):
    admin.execute(f"""
        DELETE FROM t WHERE shown; CREATE VIEW inner_view AS FROM t;
        CREATE VIEW failing AS SELECT id FROM inner_view WHERE {condition}; GRANT SELECT ON failing TO ann""")
    for statement in ("FROM failing", f"FROM failing {ALL_CHANGES}", "CREATE TABLE hers AS FROM failing"):
        assert "one that a view hides" in outcome(ann, statement)
    admin.execute("GRANT SELECT ON t TO ann")
    assert "HIDDEN" in outcome(ann, "FROM failing")


def test_a_view_that_cannot_fail_leaves_its_reader_the_cause(admin, ann):
    admin.execute("""
        CREATE VIEW plain AS SELECT note FROM t JOIN allowed USING (id) WHERE id IN (1, 2) AND note <> current_user;
        GRANT SELECT ON plain TO ann""")
    assert "own 1" in outcome(ann, "SELECT ('own ' || note)::INT FROM plain")


@pytest.mark.parametrize("format", ["iceberg", "delta"])
def test_a_views_changes_do_not_reach_back_to_before_it_was_made(admin, ann, format):
    admin.execute(f"""
        CREATE TABLE old (id INT PRIMARY KEY, note TEXT) USING {format}; CREATE VIEW early AS FROM old;
        INSERT INTO old VALUES (1, 'HIDDEN'); UPDATE old SET note = 'redacted';
        CREATE VIEW late AS FROM old; GRANT SELECT ON late TO ann""")
    query(ann, "CREATE VIEW hers AS FROM late; CREATE STREAM s ON VIEW late")
    time.sleep(0.02)  # The time of a file is coarse.
    admin.execute("UPDATE old SET note = 'new'")
    appends = "CHANGES (INFORMATION => APPEND_ONLY) AT (VERSION => 'beginning')"
    changes = "CHANGES (INFORMATION => DEFAULT)"
    for view in ("late", "hers"):
        for statement in (
            f"FROM {view} {appends}",
            f"FROM {view} {changes} AT (VERSION => 'latest~2')",
            f"FROM {view} {ALL_CHANGES} END (VERSION => 'latest~2')",
            f"CREATE STREAM made ON VIEW {view} AT (VERSION => 'latest~2')",
            f"CREATE STREAM made ON VIEW {view} AT (VERSION => 'beginning') APPEND_ONLY = TRUE",
        ):
            assert "reach back to before view" in outcome(ann, statement), statement
    for source in ("s", f"late {changes} AT (VERSION => 'latest~1')", f"late {changes} AT (STREAM => 's')"):
        assert sorted(query(ann, f"SELECT note FROM {source}")) == [("new",), ("redacted",)]
    assert query(ann, f"SELECT note FROM late {ALL_CHANGES}") == [("new",)]
    admin.execute("GRANT SELECT ON early TO ann")
    assert "HIDDEN" in str(query(ann, f"FROM early {appends}"))
    admin.execute("GRANT SELECT ON old TO ann")
    assert "HIDDEN" in str(query(ann, f"FROM late {appends}"))


@pytest.mark.parametrize("format", ["iceberg", "delta"])
def test_literals_about_another_table_are_for_their_author(admin, ann, format):
    admin.execute(f"""
        CREATE STREAM s ON TABLE t; CREATE MACRO found(x) AS (SELECT count(*) FROM t WHERE note = x);
        CREATE TABLE pub USING {format} AS SELECT count(*) AS n FROM t WHERE note = 'HIDDEN';
        INSERT INTO pub SELECT count(*) FROM s WHERE note = 'HIDDEN'; INSERT INTO pub VALUES (found('HIDDEN'));
        BEGIN; INSERT INTO pub SELECT count(*) FROM filtered WHERE note = 'HIDDEN'; INSERT INTO pub VALUES (5); COMMIT;
        UPDATE pub SET n = 41 WHERE n = (SELECT max(n) FROM pub); GRANT SELECT, INSERT ON pub TO ann""")
    query(ann, "INSERT INTO pub SELECT 42 FROM filtered")
    statements = "SELECT statement FROM pub$snapshots"
    assert str(rows(admin, statements)).count("HIDDEN") == 4
    seen = str(query(ann, statements))
    assert ("HIDDEN" in seen, "note = ?" in seen, "n = 41" in seen, "SELECT 42" in seen) == (False, True, True, True)
