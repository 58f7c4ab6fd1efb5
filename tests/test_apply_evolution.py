"""A target of APPLY CHANGES follows its source's columns, and ALTER TABLE changes the fields inside columns."""

import pytest
from support.warehouses import FORMATS, bag, read_elsewhere, rows

import lakewake

COLUMNS = "id INT, n INT, place STRUCT(city TEXT, zip INT), lines STRUCT(qty INT)[], stock MAP(TEXT, STRUCT(n INT))"
ROW = "1, 1, {city: 'Oslo', zip: 1}, [{qty: 1}, NULL], MAP {'a': {n: 1}}"
NESTED_CHANGES = [
    "ADD COLUMN place.street TEXT, lines.element.price DECIMAL(9, 2), stock.value.street TEXT",
    "RENAME COLUMN place.city TO town",
    "RENAME COLUMN lines.element.qty TO amount",
    "ALTER COLUMN place.zip TYPE BIGINT",
    "ALTER COLUMN stock.value.n TYPE BIGINT",
]


def types(con, table):
    return [row[:2] for row in rows(con, f"DESCRIBE {table}")]


@pytest.mark.parametrize("kind", FORMATS)
def test_alter_table_changes_nested_fields(con, warehouse, kind):
    con.execute(f"CREATE TABLE t ({COLUMNS}, tags INT[]) USING {kind}; INSERT INTO t VALUES ({ROW}, [1])")
    for change in [
        *NESTED_CHANGES,
        "ALTER COLUMN tags TYPE BIGINT[]",
        "DROP COLUMN place.zip",
        "ALTER COLUMN place TYPE STRUCT(town TEXT, street TEXT, zip INT)",
    ]:
        con.execute(f"ALTER TABLE t {change}")
    con.execute("INSERT INTO t (id, stock, tags) VALUES (2, MAP {'b': {n: 1e12, street: 's'}}, [1e12])")
    assert rows(con, "SELECT place, lines, stock['a'], tags FROM t WHERE id = 1") == [
        (
            {"town": "Oslo", "street": None, "zip": None},
            [{"amount": 1, "price": None}, None],
            {"n": 1, "street": None},
            [1],
        )
    ]
    assert rows(con, "SELECT stock['b'].n, tags FROM t WHERE id = 2") == [(10**12, [10**12])]
    if kind == "iceberg":
        places = read_elsewhere(con, warehouse, "t").sort_by("id")["place"].to_pylist()
        assert places == [{"town": "Oslo", "street": None, "zip": None}, None]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ("ADD COLUMN place.CITY TEXT", "two columns named"),
        ("ADD COLUMN n.more INT", "has no fields"),
        ("ADD COLUMN lines.more INT", r"under 'lines\.element'"),
        ("DROP COLUMN lines.element.qty", "the struct's last"),
        ("DROP COLUMN place.street", "has no field 'street'"),
        ("DROP COLUMN place.zip", "primary key"),
        ("RENAME COLUMN place.zip TO code", "primary key"),
        ("ALTER COLUMN stock.key TYPE BLOB", "keys of the map"),
        ("ALTER COLUMN place.city TYPE INT", "does not hold all its values"),
        ("ALTER COLUMN place TYPE STRUCT(city TEXT)", "does not hold all its values"),
    ],
)
def test_alter_table_refuses(con, change, problem):
    con.execute(f"CREATE TABLE t ({COLUMNS}); ALTER TABLE t ADD PRIMARY KEY (place.zip)")
    with pytest.raises(lakewake.Error, match=problem):
        con.execute(f"ALTER TABLE t {change}")


@pytest.mark.parametrize("clauses", ["", "STORED AS SCD TYPE 2"], ids=["type 1", "type 2"])
@pytest.mark.parametrize(("source", "target"), [FORMATS, FORMATS[::-1]])
def test_the_target_follows_a_stream(con, source, target, clauses):
    con.execute(
        f"CREATE TABLE src ({COLUMNS}) USING {source}; CREATE TABLE t (id INT) USING {target};"
        f"ALTER TABLE src ADD PRIMARY KEY (id); CREATE STREAM s ON TABLE src; INSERT INTO src VALUES ({ROW})"
    )
    key = "id"
    for number, changes in enumerate(
        [
            [],
            NESTED_CHANGES,
            ["ALTER COLUMN id TYPE BIGINT", "RENAME COLUMN id TO code", "ADD COLUMN m INT"],
            ["RENAME COLUMN n TO other", "RENAME COLUMN m TO n", "RENAME COLUMN other TO m"],
            ["RENAME COLUMN place TO site", "RENAME COLUMN site.town TO city"],
        ]
    ):
        for change in changes:
            con.execute(f"ALTER TABLE src {change}")
        key = "code" if number == 2 else key
        con.execute(f"INSERT INTO src ({key}, n) VALUES ({10**12 if number == 2 else number + 2}, {number})")
        con.execute(f"APPLY CHANGES INTO t FROM s KEYS ({key}) {clauses}")
        names = ", ".join(name for name, _ in types(con, "src"))
        assert types(con, f"SELECT {names} FROM t") == types(con, "src")
        assert bag(con, f"SELECT {names} FROM t") == bag(con, "FROM src")
        assert len(types(con, "t")) == len(types(con, "src")) + 3 * bool(clauses)


@pytest.mark.parametrize("kind", FORMATS)
def test_remembered_rows_follow_renamed_and_widened_fields(con, kind):
    apply = (
        "APPLY CHANGES INTO t FROM s KEYS (id) SEQUENCE BY {0} COLUMNS * EXCEPT ({0}) STORED AS SCD TYPE 2 "
        "TRACK HISTORY ON (v)"
    )
    con.execute(
        "CREATE TABLE log (id INT, v TEXT, extra STRUCT(a INT), n INT);"
        f"CREATE STREAM s ON TABLE log APPEND_ONLY = TRUE; CREATE TABLE t (id INT) USING {kind};"
        "INSERT INTO log VALUES (1, 'x', {a: 1}, 1), (1, 'x', {a: 5}, 5), (1, 'x', {a: 9}, 9);"
        f"{apply.format('n')}; ALTER TABLE log RENAME COLUMN extra.a TO b; ALTER TABLE log ALTER extra.b TYPE BIGINT;"
        "ALTER TABLE log RENAME COLUMN n TO seq; ALTER TABLE log ALTER seq TYPE BIGINT;"
        f"INSERT INTO log VALUES (1, 'x', {{b: 1e12}}, 1e12); {apply.format('seq')};"
        f"INSERT INTO log VALUES (1, 'y', NULL, 7); {apply.format('seq')}"
    )
    assert rows(con, "SELECT v, extra.b, valid_from FROM t ORDER BY 3") == [
        ("x", 5, 1),
        ("y", None, 7),
        ("x", 10**12, 9),
    ]


@pytest.mark.parametrize("clauses", ["", "STORED AS SCD TYPE 2"], ids=["type 1", "type 2"])
@pytest.mark.parametrize(("kind", "source"), [("iceberg", "s"), ("iceberg", "(FROM s)"), ("delta", "s")])
def test_old_rows_get_the_default_of_a_new_column(con, kind, source, clauses):
    apply = f"APPLY CHANGES INTO t FROM {source} KEYS (id) {clauses}"
    con.execute(
        f"CREATE TABLE src (id INT PRIMARY KEY); CREATE STREAM s ON TABLE src; CREATE TABLE t (id INT) USING {kind};"
        f"INSERT INTO src VALUES (1); {apply}; ALTER TABLE src ADD COLUMN c TEXT DEFAULT 'eu';"
        "INSERT INTO src VALUES (2, NULL), (3, 'us')"
    )
    if (kind, source) != ("iceberg", "s"):
        with pytest.raises(lakewake.ProgrammingError, match="new column 'c' has a default in its old rows"):
            con.execute(apply)
        con.execute("ALTER TABLE t ADD COLUMN c TEXT; UPDATE t SET c = 'eu'")
    assert rows(con, f"{apply}; SELECT id, c FROM t ORDER BY id") == [(1, "eu"), (2, None), (3, "us")]


@pytest.mark.parametrize("column", ["n", "place.zip", "lines.element.zip"])
@pytest.mark.parametrize("kind", FORMATS)
def test_a_column_that_becomes_text_is_refused(con, kind, column):
    apply = "APPLY CHANGES INTO t FROM src KEYS (id)"
    con.execute(
        "CREATE TABLE src AS SELECT 1 AS id, 1 AS n, {a: 1, zip: 1} AS place, [{a: 1, zip: 1}] AS lines;"
        f"CREATE TABLE t (id INT) USING {kind}; {apply}"
    )
    retype = f"ALTER TABLE {{0}} DROP COLUMN {column}; ALTER TABLE {{0}} ADD COLUMN {column} TEXT"
    con.execute(retype.format("src"))
    with pytest.raises(lakewake.ProgrammingError, match=f"'{column}' was INTEGER and is now text"):
        con.execute(apply)
    con.execute(f"{retype.format('t')}; {apply}")


@pytest.mark.parametrize(
    ("values", "warning", "wanted"),
    [
        ("'1' AS n, {x: 1, y: 2} AS a", "'n' was INTEGER and is now text", 2),
        ("1 AS n, {x: 1} AS a", "field 'a.y'", None),
    ],
)
def test_a_query_that_changes_its_types_is_reported(con, values, warning, wanted):
    apply = "APPLY CHANGES INTO t FROM (SELECT 1 AS id, {}) KEYS (id)"
    con.execute(apply.format("1 AS n, {x: 1, y: 2} AS a"))
    with pytest.warns(lakewake.LakewakeWarning, match=warning):
        con.execute(apply.format(values))
    assert rows(con, f"{apply.format(values)}; SELECT n, a.y FROM t") == [(1, wanted)]


@pytest.mark.filterwarnings("ignore:The source's 'n' was INTEGER")
def test_a_query_whose_column_became_text_loses_no_zeros(con):
    apply = "APPLY CHANGES INTO t FROM (SELECT 1 AS id, {} AS n) KEYS (id)"
    con.execute(apply.format(5))
    for harmless in ("'0'", "'60'"):
        with pytest.raises(lakewake.DataError, match=r"'n' is now text.*leading zeros of 007"):
            con.execute(apply.format("'007'"))
        con.execute(apply.format(harmless))
    assert rows(con, apply.format("'007'::INT") + "; FROM t") == [(1, 7)]


def test_a_new_name_must_be_free_in_the_target(con):
    con.execute(
        "CREATE TABLE src AS SELECT 1 AS id, 2 AS a, 3 AS b; APPLY CHANGES INTO t FROM src KEYS (id);"
        "ALTER TABLE src DROP COLUMN b; ALTER TABLE src RENAME COLUMN a TO b"
    )
    with pytest.raises(lakewake.Error, match="renamed 'a' to 'b'"):
        con.execute("APPLY CHANGES INTO t FROM src KEYS (id)")
    assert rows(con, "ALTER TABLE t DROP COLUMN b; APPLY CHANGES INTO t FROM src KEYS (id); SELECT id, b FROM t") == [
        (1, 2)
    ]


def test_a_stale_stream_of_events_recovers_without_deleting(con):
    clauses = "SEQUENCE BY n"
    con.execute(
        "CREATE TABLE log (id INT, n INT); CREATE STREAM s ON TABLE log APPEND_ONLY = TRUE MAX_COMMITS = 5 "
        "COMMENT = 'it''s mine'; INSERT INTO log VALUES (1, 1), (2, 1);"
        f"APPLY CHANGES INTO t FROM s KEYS (id) {clauses};"
        "CREATE OR REPLACE TABLE log AS FROM (VALUES (2, 2), (2, 3)) v(id, n)"
    )
    before = rows(con, "SELECT GET_DDL('stream', 's')")[0][0]
    with pytest.raises(lakewake.HistoryError) as stale:
        con.execute("FROM s")
    steps = str(stale.value).split("\n", 1)[1]
    con.execute(steps.replace("<target>", "t").replace("<key>", "id").replace("<its other clauses>", clauses))
    assert rows(con, "FROM t ORDER BY id") == [(1, 1), (2, 3)]
    after = rows(con, "SELECT GET_DDL('stream', 's')")[0][0]
    assert after.replace(" SHOW_INITIAL_ROWS = TRUE", "").split(" APPEND_ONLY")[1] == before.split(" APPEND_ONLY")[1]
