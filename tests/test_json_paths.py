"""Snowflake's paths and FLATTEN, against Python's own JSON, and DuckDB's colons against plain DuckDB."""

import json
from collections import Counter
from decimal import Decimal

import duckdb
import pytest
from support.seeds import seeded
from support.server import PASSWORD, Server, query
from support.warehouses import bag, rows, value

import lakewake

EVENT = (
    '{"id": 7, "op": "c", "end": 1, "from": "x", "case": 2, "a b": null, "after": {"id": 8, "l": [[5, 6], {"k": "é"}]}}'
)
KEYS = ["a", "B", "b", "a b", "it's", 'q"', "é", "", "0"]


@pytest.fixture
def con(con):
    con.execute("CREATE TABLE t (id INT, payload TEXT)")
    con.execute("INSERT INTO t VALUES (1, ?)", [EVENT])
    return con


def random_json(pick, depth=3):
    kind = pick.randrange(4 if depth else 2)
    if kind == 2:
        return [random_json(pick, depth - 1) for _ in range(pick.randrange(4))]
    if kind == 3:
        return {key: random_json(pick, depth - 1) for key in pick.sample(KEYS, pick.randrange(5))}
    return pick.choice([None, True, False, -3, 2**70, 0.5, "", "null", 'a "b"\n\\', "😀", "a long text of many bytes"])


def as_text(node):
    return node if node is None or isinstance(node, str) else json.dumps(node, ensure_ascii=False, separators=",:")


def children(node):
    return list(node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else [])


def literal(text):
    return "'" + text.replace("'", "''") + "'"


@pytest.fixture
def documents(con):
    pick = seeded("documents")
    made = [node for _ in range(400) if isinstance(node := random_json(pick), list | dict)]
    con.execute(
        "CREATE TABLE d AS SELECT unnest(range(?)) AS id, unnest(?) AS j", [len(made), list(map(json.dumps, made))]
    )
    return made


def test_paths_follow_the_model(con, documents):
    steps = [*KEYS, 0, 1, 2]
    for path in [*([step] for step in steps), *([first, second] for first in ("a", 0) for second in steps)]:
        expected = documents
        for step in path:
            expected = [dict(children(node)).get(step) for node in expected]
        brackets = "".join(f"[{literal(step) if isinstance(step, str) else step}]" for step in path)
        assert rows(con, f"SELECT j:{brackets} AS v FROM d ORDER BY id") == [(as_text(node),) for node in expected]


@pytest.mark.parametrize("mode", ["both", "object", "array"])
@pytest.mark.parametrize(("outer", "recursive"), [(False, False), (True, False), (True, True)])
def test_flatten_follows_the_model(con, documents, mode, outer, recursive):
    opened = {"both": list | dict, "object": dict, "array": list}[mode]

    def flatten(node, path):
        for step, child in children(node) if isinstance(node, opened) else []:
            if isinstance(step, int):
                key, index, inner = None, step, f"{path}[{step}]"
            else:
                key, index = step, None
                inner = f"{path}.{step}".lstrip(".") if step in "aBb" and step else f"{path}[{literal(step)}]"
            yield key, inner, index, as_text(child), as_text(node)
            yield from flatten(child, inner) if recursive else []

    expected = Counter()
    for number, node in enumerate(documents):
        padding = (None, "", None, None, as_text(node)) if isinstance(node, opened) else (None,) * 5
        expected.update(repr((number, *row)) for row in list(flatten(node, "")) or [padding] * outer)
    arguments = f"mode => '{mode}', input => j, outer => {outer}, recursive => {recursive}"
    assert bag(con, f"SELECT id, f.* FROM d, LATERAL FLATTEN({arguments}) f") == expected


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT payload:after.id::int FROM t", 8),
        ("SELECT t.payload:id::int + main.public.t.payload:after.id::int FROM t", 15),
        ("SELECT payload:id::int AS id FROM t", 7),
        ("SELECT payload:id::int n FROM t", 7),
        ("SELECT (payload:id) FROM t", "7"),
        ("SELECT DISTINCT ON (payload:id) payload:op FROM t", "c"),
        ("SELECT n: payload:op FROM t", "c"),
        ("SELECT payload:after:l[1].k.upper() FROM t", "É"),
        ('SELECT "payload":"after"[\'l\'][id - 1][id] FROM t', "6"),
        ("SELECT payload:OP FROM t", None),
        (
            "SELECT [p:n = 7, p:n > 7, 10 > p:n, p:n IN (7, 8), p:n NOT BETWEEN -1 AND 7] "
            "FROM (SELECT '{\"n\": 7.4}' AS p)",
            [False, True, True, False, True],
        ),
        ("SELECT list(value) FROM TABLE(FLATTEN([6.6, 7, 10])) WHERE value >= 7 AND value <> 10", ["7.0"]),
        ("SELECT payload:op.x FROM t", None),
        ("SELECT '[7.5]':[0]::int", 8),
        ("SELECT '[\"01/02/2026\"]':[0]::date::text", "2026-01-02"),
        ("SELECT TRY_CAST(payload:op AS date) FROM t", None),
        ("SELECT count(*) FROM TABLE(FLATTEN(['[draft] x', '[1'])) f, FLATTEN(f.value, outer => true) g", 2),
        ('SELECT list(value:k ORDER BY index) FROM TABLE(FLATTEN(\'["{x", {"k": 1}]\'))', [None, "1"]),
        ("SELECT [try_parse_json('[\"a\"]')[0], try_parse_json('[a'):[0]]", ["a", None]),
        ("SELECT value > 1 FROM (SELECT 1e30 AS value), (SELECT key FROM TABLE(FLATTEN([1])))", True),
        ("SELECT payload:from || payload:end || payload:case FROM t", "x12"),
        ("SELECT CASE WHEN payload:end = 1 THEN payload:from END FROM t", "x"),
        ("SELECT count(*) FROM t WHERE payload:op IS DISTINCT FROM payload:from", 1),
        ("SELECT trim('x' FROM payload:from) FROM t", ""),
        ("SELECT count(*) FROM t JOIN range(1) ON payload:end = id, u:range(1)", 1),
        ("SELECT payload:op::string FROM t GROUP BY payload:op::string ORDER BY payload:op::string", "c"),
        ("SELECT max(payload):op FROM t", "c"),
        ("SELECT DISTINCT [payload:op::string] FROM t WHERE [payload:op] = ['c'] AND NOT [payload:op] IS NULL", ["c"]),
        ("SELECT count(*) FROM t GROUP BY [payload:op::string] ORDER BY [payload:op::string]", 1),
        ("SELECT payload:op IN ['c', 'd'] AND list_contains([payload:op], 'c') FROM t", True),
        ("SELECT (SELECT payload FROM t):op", "c"),
        ("SELECT CAST(payload AS JSON):op || payload::json:op FROM t", "cc"),
        ("SELECT [payload:op, payload:from] FROM t", ["c", "x"]),
        ("SELECT {k:payload:op, 'l': payload:from} FROM t", {"k": "c", "l": "x"}),
        ("SELECT list_transform([payload], lambda p:p:op) FROM t", ["c"]),
        ("SELECT {'a': [{'b': 'x'}]}.a:[0].b", "x"),
        ("SELECT parse_json('{\"n\": 12345678901.12345678}'):n::number(38, 8)", Decimal("12345678901.12345678")),
        ("SELECT parse_json('[1.10, NaN]')[0] || parse_json('[NaN]')[0]", "1.10NaN"),
        ("SELECT parse_json('\"x\"')::string || CAST(parse_json('\"y\"') AS TEXT)", "xy"),
        ("SELECT to_json(parse_json('{ \"a\" : null }'))", '{"a":null}'),
        ("SELECT [parse_json('null') IS NULL, parse_json(' ') IS NULL, parse_json(NULL) IS NULL]", [False, True, True]),
        ("SELECT parse_json('[\"2026-01-01 10:00+09:00\"]')[0]::timestamp::text", "2026-01-01 01:00:00"),
        (
            "SELECT CAST(parse_json('[\"2026-01-01 10:00:00.123456789+09\"]')[0] AS timestamp_ntz(9))::text",
            "2026-01-01 01:00:00.123456789",
        ),
        ("SELECT TRY_CAST(payload:op AS timestamp) FROM t", None),
        ("SELECT value::timestamp::text FROM TABLE(FLATTEN(['2026-01-01 10:00+09:00']))", "2026-01-01 01:00:00"),
        ("SELECT list(f.value[0] ORDER BY index) FROM t, TABLE(FLATTEN(payload:after.l)) AS f", ["5", None]),
        ("SELECT list(path ORDER BY path) FROM t, FLATTEN(payload, 'after.l[0]')", ["after.l[0][0]", "after.l[0][1]"]),
        (
            "SELECT sum(b.value::int) FROM t, FLATTEN(payload:after.l) a, FLATTEN(a.value, mode => 'array') b",
            11,
        ),
        ("SELECT value[0]:a FROM TABLE(FLATTEN('[[{\"a\": 1}]]'))", "1"),
        ("SELECT count(*) FROM t LEFT JOIN LATERAL FLATTEN(input => payload:nothing) f ON true", 1),
        ("SELECT count(*) FROM TABLE(FLATTEN(input => NULL, outer => true))", 1),
        ("SELECT max(value) FROM TABLE(FLATTEN(input => string_split('a,b', ',')))", "b"),
        ("CREATE MACRO op(p) AS (SELECT p:op); SELECT op(payload) FROM t", "c"),
        ("CREATE MACRO ops() AS TABLE SELECT payload:op FROM t; CREATE VIEW v AS FROM ops(); FROM v", "c"),
        ("CREATE TEMP TABLE m AS SELECT payload:op FROM t; FROM m", "c"),
        ("UPDATE t SET id = payload:id WHERE payload:end = 1; SELECT id FROM t", 7),
        ("UPDATE t SET payload = payload:from; SELECT payload FROM t", "x"),
        ("INSERT INTO t SELECT payload:case::int, payload:op FROM t; SELECT payload FROM t WHERE id = 2", "c"),
        (
            "MERGE INTO t USING t s ON t.id = s.payload:end WHEN MATCHED AND s.payload:case = 2 THEN "
            "UPDATE SET id = s.payload:after.id::int; SELECT id FROM t",
            8,
        ),
        (
            "CREATE TASK k AS BEGIN UPDATE t SET id = 1 + payload:case::int; SELECT payload:end FROM t; "
            "END; EXECUTE TASK k; SELECT id FROM t",
            3,
        ),
    ],
)
def test_a_path_works_wherever_a_value_does(con, sql, expected):
    assert value(con, sql) == expected


NUMBERS = ["7", "7.4", "6.5", "0", "0.4", "-0.4", "7.0", "7e0", "7.0000000000000000004", "9007199254740993"]
EQUAL_TO_NUMBER = [
    "p:n = {}",
    "{} = x",
    "NOT (x IS DISTINCT FROM {})",
    "x >= {0} AND NOT (p:n > {0})",
    "x BETWEEN {0} AND {0}",
    "x IN (-1, {})",
    "{} IN (x, p:n)",
    "x IN (SELECT {})",
    "CASE p:n WHEN {} THEN true END",
    "DECODE(p:n, {}, true)",
    "NULLIF(p:n, {}) IS NULL",
    "NVL(p:n, 0) = {}",
    "coalesce(x, '0') = {}",
    "list_contains([{}], x)",
]


def test_a_path_meets_a_number_exactly(con):
    con.execute("CREATE TABLE d AS SELECT '{\"n\": ' || unnest(?) || '}' AS p", [NUMBERS])
    con.execute("CREATE VIEW v AS SELECT p, p:n AS x FROM d; CREATE TABLE k AS FROM (VALUES (7), (0), (2 ** 53)) k(id)")
    con.execute("CREATE TABLE ids AS SELECT id::BIGINT AS id FROM k")
    for condition in EQUAL_TO_NUMBER:
        for operand, numbers in (("7", [7]), ("id", [7, 0, 2**53])):
            found = rows(con, f"SELECT DISTINCT x::string FROM v, ids WHERE {condition.format(operand)}")
            assert sorted(found) == sorted((text,) for text in NUMBERS if Decimal(text) in numbers), condition


def test_a_dynamic_table_compares_a_path_exactly(con):
    joined = "SELECT id, max(p:s) AS s, count(*) AS n FROM d JOIN t ON p:n = id WHERE p:s <> 'z' GROUP BY id"
    con.execute(f"""
        CREATE TABLE d AS SELECT '{{"n": 1, "s": "a"}}' AS p;
        CREATE DYNAMIC TABLE j TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS {joined};
        INSERT INTO d VALUES ('{{"n": 1.4, "s": "c"}}'), ('{{"n": 1.0, "s": "b"}}'); ALTER DYNAMIC TABLE j REFRESH""")
    assert rows(con, "FROM j") == [(1, "b", 2)]
    with pytest.raises(lakewake.Error, match="Cast the path"):
        con.execute("""INSERT INTO d VALUES ('{"n": 1, "s": 10}'); ALTER DYNAMIC TABLE j REFRESH""")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT value FROM f ORDER BY value",
        "SELECT value FROM f ORDER BY value DESC LIMIT 1",
        "SELECT max(value) FROM f",
        "SELECT min(value) OVER () FROM f",
        "SELECT max_by(index, value) FROM f",
        "SELECT list(index ORDER BY value) FROM f",
        "SELECT value FROM f QUALIFY row_number() OVER (ORDER BY value) = 1",
        "SELECT DISTINCT ON (key) index FROM f ORDER BY key, value",
        "SELECT a.index FROM f a JOIN f b ON a.value < b.value",
        "SELECT greatest(a.value, b.value) FROM f a, f b",
    ],
)
def test_paths_sort_strings_and_refuse_numbers(con, sql):
    def result(values, column="value"):
        return rows(con, f"WITH f AS (SELECT key, index, {column} AS value FROM TABLE(FLATTEN({values}))) {sql}")

    assert result("['b', 'a', '09']") == result("['b', 'a', '09']", "value::string")
    with pytest.raises(lakewake.Error, match="sorts differently"):
        result("[9, 10]")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT value, count(*) FROM f GROUP BY value",
        "SELECT value, count(*) FROM f GROUP BY ROLLUP (value)",
        "SELECT DISTINCT value FROM f",
        "SELECT DISTINCT ON (value) value FROM f",
        "SELECT count(DISTINCT value) FROM f",
        "SELECT count(DISTINCT value) OVER () FROM f",
        "SELECT count(*) OVER (PARTITION BY value) FROM f",
        "SELECT mode(value) FROM f",
        "SELECT value FROM f UNION (SELECT value FROM f LIMIT 0)",
        "SELECT value FROM f EXCEPT SELECT value FROM f WHERE index = 0",
        "SELECT value FROM f INTERSECT ALL (WITH g AS MATERIALIZED (FROM f) SELECT value FROM g WHERE index = 0)",
    ],
)
def test_paths_are_grouped_unless_a_number_has_two_spellings(con, sql):
    def result(values, column="value"):
        return bag(con, f"WITH f AS (SELECT index, {column} AS value FROM TABLE(FLATTEN('{values}'))) {sql}")

    assert result('["a", 1, 1.5, 1]') == result('["a", 1, 1.5, 1]', "value::string")
    with pytest.raises(lakewake.Error, match=r"gives 1\.0, which is a number that has other spellings"):
        result("[1, 1.0]")


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT list_sort(list(x)) FROM f", [9, 10]),
        ("SELECT list_max(list(x)) FROM f", 10),
        ("SELECT max([x]) FROM f", [10]),
        ("SELECT {k: x} AS s FROM f ORDER BY s LIMIT 1", {"k": 9}),
        ("SELECT count(*) FROM f a, f b WHERE [a.x] < [b.x] AND a.index = 1", 1),
        ("SELECT count(DISTINCT (x, index)) FROM f", 2),
        ("SELECT count(*) FROM f a, f b WHERE a.x IN [b.x]", 2),
        ("SELECT sum(list_position([a.x], b.x)) FROM f a, f b", 2),
        ("SELECT count(*) FROM f a, f b WHERE list_has_any([a.x], [b.x])", 2),
    ],
)
def test_paths_inside_a_list_or_a_struct_need_a_cast_to_be_compared(con, sql, expected):
    flattened = "WITH f AS (SELECT index, {} AS x FROM TABLE(FLATTEN([10, 9]))) "
    assert value(con, flattened.format("value::int") + sql) == expected
    with pytest.raises(lakewake.Error, match="Cast the paths"):
        con.execute(flattened.format("value") + sql)


@pytest.mark.parametrize("mode", ["INCREMENTAL", "FULL"])
def test_pipelines_carry_any_value_of_a_path(con, mode):
    con.execute(f"""
        CREATE TABLE d (id INT PRIMARY KEY, p TEXT); INSERT INTO d VALUES (1, '{{"n": 1.50, "s": "a"}}');
        CREATE VIEW v AS SELECT id, p:n AS n, [p:n] AS l FROM d;
        CREATE STREAM s ON VIEW v; CREATE TABLE merged AS FROM v;
        CREATE DYNAMIC TABLE kept TARGET_LAG = '1 minute' REFRESH_MODE = {mode} AS FROM v;
        CREATE DYNAMIC TABLE groups TARGET_LAG = '1 minute' REFRESH_MODE = {mode} AS
          SELECT DISTINCT p:s AS s, count(*) AS c FROM d GROUP BY p:s;
        UPDATE d SET p = '{{"n": 2.50, "s": "b"}}'; INSERT INTO d VALUES (2, '{{"n": 1e2, "s": "b"}}');
        ALTER DYNAMIC TABLE kept REFRESH; ALTER DYNAMIC TABLE groups REFRESH;
        APPLY CHANGES INTO applied FROM s KEYS (id); APPLY CHANGES INTO snapped FROM SNAPSHOT (FROM v) KEYS (id);
        MERGE INTO merged USING v ON merged.id = v.id
          WHEN MATCHED THEN UPDATE SET n = v.n, l = v.l WHEN NOT MATCHED THEN INSERT VALUES (v.id, v.n, v.l)""")
    for table in ("kept", "applied", "snapped", "merged"):
        assert rows(con, f"SELECT n, l FROM {table} ORDER BY id") == [("2.50", ["2.50"]), ("1e2", ["1e2"])], table
    assert rows(con, "FROM groups") == [("b", 2)]
    with pytest.raises(lakewake.Error, match="Cast the path"):
        con.execute("""INSERT INTO d VALUES (3, '{"s": 1.0}'); ALTER DYNAMIC TABLE groups REFRESH""")


def test_a_paths_value_is_plain_text_elsewhere(con):
    con.execute("SET TimeZone = 'Asia/Tokyo'; CREATE TEMP TABLE m AS SELECT payload:id AS x, [payload:op] AS l FROM t")
    assert rows(con, "FROM m ORDER BY x") == [("7", ["c"])]
    assert [row[1] for row in rows(con, "DESCRIBE SELECT payload:id AS x FROM t")] == ["VARCHAR"]
    assert value(con, """SELECT epoch('["1970-01-01 09:00"]':[0]::timestamptz)""") == 0
    functions = "upper(x), x || 1, concat(x, 1), x LIKE 'c%', to_json([x]), json_valid(x), if(true, x, 'y')"
    texts = "array_to_string([x], ','), x = 'c'::text, length(x), x IN ('c', 'd'), string_agg(x) OVER ()"
    sql = f"SELECT {functions}, {texts} FROM (SELECT {{}} AS x FROM t)"
    assert rows(con, sql.format("payload:op")) == rows(con, sql.format("'c'"))


def test_parameters_beside_paths(con):
    sql = "SELECT payload:after[(:key)] FROM t WHERE id = :id"
    assert con.execute(sql, {"key": "id", "id": 1}).fetchall() == [("8",)]
    assert value(con, "SELECT parse_json(?):a", '{"a": "b"}') == "b"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT total: a + b, other:a + b, a:b, s:upper(s), l2:l[a:b], n:NULL, c:CASE WHEN a = 1 THEN b END FROM u",
        "SELECT DISTINCT x:a, y:[a, b], z:DATE '2026-01-01' FROM u",
        "SELECT * FROM (SELECT x:a FROM u) UNION ALL SELECT y:b FROM u ORDER BY x",
        "SELECT v.a FROM v:u JOIN w:u ON v.a = w.a, x:u, (y:u CROSS JOIN z:u), (VALUES (1)), r:range(1)",
        "FROM v:u SELECT x:v.a",
        "SELECT l[a:b], l[:b], l[a:b:a], s[a:b], (l)[a:b], [l][a][a:b], list_sort(l)[a:b] FROM u",
        "SELECT CASE WHEN true THEN l END[a:b] FROM u",
        "SELECT {a:b, s:l[a:b]}, MAP {s:b, 'k':a}, {'x': {a:b}} FROM u",
        "SELECT list_transform(l, lambda s:s + a), list_reduce(l, lambda x, s:s + x), [l[a:b] FOR x IN l[a:b]] FROM u",
        "SELECT flatten([l, l]), (SELECT flatten([l])), struct_pack(s := a) FROM u",
        "SELECT value[1], this[1:2] FROM (SELECT l AS value, l AS this FROM u)",
        "FROM (SELECT a, b FROM u) PIVOT (n:sum(b) FOR a IN (one:1))",
        "PIVOT u ON a IN (1) USING n:sum(b) GROUP BY s",
        "CREATE MACRO m(p) AS TABLE SELECT x:a + p FROM u; FROM m(1)",
        "CREATE VIEW v AS SELECT a:b FROM u; FROM v",
    ],
)
def test_duckdbs_colons_keep_their_meaning(con, sql):
    table = "CREATE TABLE u AS SELECT 1 AS a, 2 AS b, [4, 5, 6] AS l, 'xyz' AS s;"
    ours, theirs = con.execute(table + sql).arrow(), duckdb.connect().execute(table + sql).to_arrow_table()
    assert (ours.column_names, ours.to_pylist()) == (theirs.column_names, theirs.to_pylist())


@pytest.mark.parametrize(
    ("sql", "message", "place"),
    [
        ("SELECT payload:id FROM t", "name the result with AS", "payload"),
        ("CREATE MACRO m() AS TABLE SELECT payload:id FROM t", "name the result with AS", "payload"),
        ("SELECT total:nope FROM t", '"nope" not found', "nope"),
        ("SELECT payload:op, nope FROM t", '"nope" not found', "nope"),
        ("SELECT 1, nope:a.b AS x FROM t", '"nope" not found', "nope"),
        ("SELECT id:a AS x FROM t", "this is INTEGER", "id"),
        ("SELECT payload:a[1.5] AS x FROM t", "a key or a whole number", "1.5"),
        ("SELECT payload:op::int AS x FROM t", "Could not convert", "::int"),
        ("SELECT x[1] FROM (SELECT payload:after.l AS x FROM t)", "put a colon before", None),
        ("SELECT payload['id'] FROM t", "put a colon before", None),
        ("SELECT j['op']::string FROM (SELECT parse_json(payload) AS j FROM t)", "keep its quotes", None),
        ("SELECT payload:after::variant AS x FROM t", "no VARIANT", None),
        ("SELECT '[1e-25]':[0] = 0", "too many decimals", None),
        ("SELECT '[1.0]':[0] = '[1]':[0]", "has other spellings", None),
        ("FROM t WHERE payload:op = TIMESTAMP '2026-01-01'", "Cast the path", None),
        ("SELECT payload:after.l[-1] FROM t", "count from 0", None),
        ("SELECT '{\"a\": 1':a", "not valid JSON", None),
        ("SELECT parse_json('[\"\\udc00\"]')", "not valid JSON", None),
        ("SELECT parse_json('1' || chr(0) || '2')", "not valid JSON", None),
        ("SELECT parse_json(repeat('[', 100000))", "limit of 500", None),
        ('SELECT parse_json(\'[{"a": 1, "a": 2}]\')', '"a" twice', None),
        ("SELECT parse_json('1', 'd')", r"PARSE_JSON\(text\)", "parse_json"),
        ("FROM t, LATERAL FLATTEN(input => nope)", '"nope" not found', "nope"),
        ("FROM t, LATERAL FLATTEN(input => payload, deep => true)", "FLATTEN takes", "deep"),
        ("FROM t, LATERAL FLATTEN(path => 'a')", "needs an INPUT", "FLATTEN"),
        ("FROM t, LATERAL FLATTEN(payload, path => 'a b')", "no path like", "'a b'"),
        ("FROM t, LATERAL FLATTEN(payload, outer => id = 1)", "TRUE or FALSE", "id"),
        ("FROM t, LATERAL FLATTEN(payload, mode => 'list')", "MODE", "'list'"),
        ("FROM t, LATERAL FLATTEN(payload) f(seq, k)", "no column SEQ", "(seq"),
    ],
)
def test_an_error_points_at_what_was_written(con, sql, message, place):
    with pytest.raises(lakewake.Error, match=message) as caught:
        con.execute(sql).fetchall()
    assert "lakewake_" not in str(caught.value)
    if place:
        *_, line, mark = str(caught.value).splitlines()
        assert line[mark.index("^") :].startswith(place)


def test_views_of_views_try_each_reading_once(con):
    con.execute("CREATE VIEW v0 AS SELECT 1 AS n, DATE '2026-01-01' AS at_day")
    for level in range(1, 17):
        con.execute(
            f"CREATE VIEW v{level} AS SELECT n + DATEDIFF(day, at_day, at_day + 1) AS n, at_day FROM v{level - 1}"
        )
    assert value(con, "SELECT n FROM v16") == 17


PIPELINE = """
    SELECT payload:id::int AS id, f.index, f.value:sku::string AS sku, DIV0(f.value:n, payload:id) AS share,
           DATEADD(day, f.index, TO_DATE(payload:at)) AS due, payload:at::timestamp AS at_time,
           DATEDIFF(week, payload:at, '2026-03-01') AS weeks, NVL(TRY_TO_NUMBER(f.value:n), 0) AS n,
           DECODE(f.value:sku, 'a', 1, NULL, 2, 3) AS kind, TO_TIMESTAMP(payload:id::int, 3) AS since,
           PARSE_JSON(f.this)[0] AS first_item
    FROM events, LATERAL FLATTEN(input => payload, path => 'items', outer => true) f"""


def test_streams_and_dynamic_tables_follow_a_flattened_query(con, warehouse):
    totals = f"SELECT sku, sum(n) AS n, count(*) AS items FROM ({PIPELINE}) GROUP BY sku"
    con.execute(f"""
        CREATE TABLE events (k INT PRIMARY KEY, payload TEXT); CREATE VIEW v AS {PIPELINE}; CREATE STREAM s ON VIEW v;
        CREATE DYNAMIC TABLE items TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS {PIPELINE};
        CREATE DYNAMIC TABLE totals TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS {totals};
        CREATE TABLE sink (n INT)""")
    pick, state = seeded("events"), Counter()
    for step in range(4):
        for key in pick.sample(range(20), 20 if step == 0 else 2):
            items = [{"sku": pick.choice(["a", "b", None]), "n": pick.randrange(3)} for _ in range(pick.randrange(4))]
            event = {"id": key % 3, "at": f"2026-01-0{step + 1} 03:00+09:00", "items": items}
            con.execute(
                "DELETE FROM events WHERE k = ?; INSERT INTO events VALUES (?, ?)", [key, key, json.dumps(event)]
            )
        # A new connection has none of the functions until a statement names one.
        with lakewake.connect(warehouse) as other:
            for name, defined_as in (("items", PIPELINE), ("totals", totals)):
                [report] = other.execute(f"ALTER DYNAMIC TABLE {name} REFRESH").arrow().to_pylist()
                assert step == 0 or report["refresh_action"] == "INCREMENTAL"
                assert bag(con, f"FROM {name}") == bag(con, defined_as)
        for *row, action, _, _ in rows(con, "FROM s"):
            state[repr(tuple(row))] += 1 if action == "INSERT" else -1
        assert +state == bag(con, "FROM v")
        con.execute("INSERT INTO sink SELECT 1 FROM s")


def test_a_servers_user_has_it_all_and_no_more_rights(con, warehouse):
    con.execute(f"""
        CREATE USER ann PASSWORD = '{PASSWORD}';
        CREATE VIEW v AS SELECT f.key, DATEDIFF(day, '2026-01-01', '2026-01-03') AS n, payload:op
        FROM t, LATERAL FLATTEN(payload:after, mode => 'object') f WHERE f.value = '8';
        GRANT SELECT ON VIEW v TO ann""")
    with Server(warehouse) as server, server.connect() as client:
        assert query(client, "FROM v") == [("id", 2, "c")]
        assert query(client, "SELECT NVL(value:a, 'none') FROM TABLE(FLATTEN(PARSE_JSON(?)))", "[{}]") == [("none",)]
        with pytest.raises(Exception, match="denied"):
            query(client, "SELECT payload:op FROM t")
