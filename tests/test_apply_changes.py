"""APPLY CHANGES against plain DuckDB SQL over all events at once."""

import sqlite3
from contextlib import closing
from itertools import count

import duckdb
import pyarrow as pa
import pytest
from support.seeds import seeded
from support.warehouses import FORMATS, KINDS, bag, observed, rows, value

import lakewake

TARGETS = ["iceberg-v3", "iceberg-v2-mor", "delta-plain", "delta-mor"]
SCHEMA = pa.schema({"id": pa.int32(), "city": pa.string(), "seen": pa.int32(), "op": pa.string(), "seq": pa.int64()})

# An event opens a version unless the one just before it is a row with the same city. The version lasts until the first
# later delete or other city, and has the `seen` of the last event inside it.
HISTORY = """
    WITH e AS (SELECT DISTINCT * FROM events),
    spans AS (
        SELECT id, city, seq AS valid_from,
            (SELECT min(x.seq) FROM e x WHERE x.id = e.id AND x.seq > e.seq AND (x.op = 'D' OR x.city IS
            DISTINCT FROM e.city)) AS valid_to
        FROM e WHERE op <> 'D' AND NOT EXISTS (
            FROM e p WHERE p.id = e.id AND p.op <> 'D' AND p.city IS NOT DISTINCT FROM e.city
            AND p.seq = (SELECT max(q.seq) FROM e q WHERE q.id = e.id AND q.seq < e.seq)))
    SELECT id, city, (SELECT arg_max_null(seen, seq) FROM e WHERE e.id = spans.id AND seq < coalesce(valid_to, 1e9)),
        valid_from, valid_to, valid_to IS NULL
    FROM spans
"""
NEWEST = "SELECT DISTINCT {} FROM events e WHERE op <> 'D' AND seq = (SELECT max(seq) FROM events x WHERE x.id = e.id)"
APPLY = "APPLY CHANGES INTO t FROM batch KEYS (id) APPLY AS DELETE WHEN op = 'D' SEQUENCE BY seq "
TYPE_2 = APPLY + "COLUMNS * EXCEPT (op, seq) STORED AS SCD TYPE 2 TRACK HISTORY ON (city)"
HISTORY_COLUMNS = "id INT, city TEXT, seen INT, valid_from BIGINT, valid_to BIGINT, is_current BOOLEAN"


def batches(seed):
    """Shuffled, overlapping and repeated."""
    pick = seeded(seed)
    events = [
        (id, pick.choice(["a", "a", "b", None]), pick.choice([1, 2, None]), pick.choice("UUUD"), seq)
        for id in range(6)
        for seq in pick.sample(range(100), 12)
    ]
    for _ in range(8):
        batch = pa.Table.from_pylist(
            [dict(zip(SCHEMA.names, event, strict=True)) for event in pick.choices(events, k=pick.choice([2, 25]))],
            SCHEMA,
        )
        yield from [batch] * pick.choice([1, 1, 2])


@pytest.mark.parametrize(
    ("columns", "statement", "model"),
    [
        (HISTORY_COLUMNS, TYPE_2, HISTORY),
        ("id INT, city TEXT, seen INT", APPLY + "COLUMNS * EXCEPT (op, seq)", NEWEST.format("id, city, seen")),
        ("id INT", APPLY + "COLUMNS (id, city, seq) STORED AS SCD TYPE 1", NEWEST.format("id, city, seq")),
    ],
    ids=["type 2", "type 1", "type 1 with its sequence"],
)
@pytest.mark.parametrize("kind", TARGETS)
def test_any_batches_give_the_result_of_all_events_in_order(con, kind, columns, statement, model):
    con.execute(f"CREATE TABLE t ({columns}) {KINDS[kind]}")
    plain, seen = duckdb.connect(), []
    for number, batch in enumerate(batches(kind)):
        con.register("batch", batch)
        con.execute(f"BEGIN; {statement}; {'ROLLBACK' if number % 5 == 3 else 'COMMIT'}")
        seen += [] if number % 5 == 3 else [batch]
        plain.register("events", pa.concat_tables(seen))
        assert bag(con, "FROM t") == bag(plain, model)
    assert rows(con, statement)
    assert rows(con, statement) == [(0, 0, 0)]


@pytest.mark.parametrize("kind", FORMATS)
def test_a_batch_that_fails_to_commit_leaves_no_memory(con, tmp_path, kind):
    def apply(connection, *events):
        connection.register(
            "batch", pa.Table.from_pylist([dict(zip(SCHEMA.names, event, strict=True)) for event in events], SCHEMA)
        )
        connection.execute(TYPE_2)

    for number in count():
        con.execute(f"CREATE OR REPLACE TABLE t ({HISTORY_COLUMNS}) USING {kind}")
        writes = count()

        def fail(path, is_done, writes=writes, number=number):
            if next(writes) == number:
                raise OSError("Input/output error")

        with observed(tmp_path / "warehouse", fail) as faulty:
            try:
                apply(faulty, (1, None, None, "D", 5))
                valid_to = 5
            except lakewake.FileError:
                valid_to = None
        apply(con, (1, "a", 0, "U", 1))
        assert rows(con, "SELECT valid_from, valid_to FROM t") == [(1, valid_to)]
        if next(writes) <= number:
            break
    assert rows(con, "DROP TABLE t; SHOW TABLES") == []


@pytest.mark.parametrize("kind", ["iceberg-v3", "iceberg-v2-mor", "delta-plain"])
def test_an_every_commit_stream_gives_every_version(con, kind):
    con.execute(
        f"CREATE TABLE src (id INT PRIMARY KEY, n INT) {KINDS[kind]}; CREATE STREAM s ON TABLE src EVERY_COMMIT = TRUE"
    )
    pick, states = seeded(kind), []
    for step in range(20):
        id = pick.randrange(3)
        con.execute(
            f"MERGE INTO src USING (SELECT {id} AS id) s ON src.id = s.id WHEN MATCHED AND {step % 4} = 0 THEN DELETE "
            f"WHEN MATCHED THEN UPDATE SET n = {step} WHEN NOT MATCHED THEN INSERT VALUES ({id}, {step})"
        )
        states.append((id, value(con, f"SELECT max(n) FROM src WHERE id = {id}")))
        if step % 7 == 5:
            con.execute("APPLY CHANGES INTO t FROM s KEYS (id) STORED AS SCD TYPE 2")
    assert rows(con, "SELECT id, n FROM t ORDER BY id, valid_from") == sorted(
        state for state in states if state[1] is not None
    )
    assert bag(con, "SELECT id, n FROM t WHERE is_current") == bag(con, "FROM src")
    assert rows(con, "FROM scd2_violations('t', ['id'])") == []
    if kind != "delta-plain":
        assert rows(con, "SELECT valid_from FROM t EXCEPT SELECT committed_at FROM src$snapshots") == []


def test_the_stale_error_prints_steps_that_recover(con):
    con.execute(
        "CREATE TABLE src AS FROM (VALUES (1, 'a'), (2, 'b'), (3, 'c')) v(id, v); "
        "CREATE STREAM s ON TABLE src SHOW_INITIAL_ROWS = TRUE"
    )
    apply = "APPLY CHANGES INTO t FROM s KEYS (id) STORED AS SCD TYPE 2"
    con.execute(f"{apply}; CREATE OR REPLACE TABLE src AS FROM (VALUES (1, 'a'), (2, 'B'), (4, 'd')) v(id, v)")
    with pytest.raises(lakewake.HistoryError) as stale:
        con.execute(apply)
    steps = (
        str(stale.value)
        .split("\n", 1)[1]
        .replace("<target>", "t")
        .replace("<key>", "id")
        .replace("[", "")
        .replace("]", "")
    )
    assert rows(con, steps) == [(2, 2, 0)]
    assert rows(con, f"DELETE FROM src WHERE id = 4; {apply}; SELECT v FROM t WHERE is_current ORDER BY id") == [
        ("a",),
        ("B",),
    ]


@pytest.mark.parametrize(
    ("statement", "model"),
    [
        (TYPE_2, HISTORY),
        (APPLY + "COLUMNS * EXCEPT (op, seq)", NEWEST.format("id, city, seen")),
        (APPLY + "COLUMNS (id, city, seq)", NEWEST.format("id, city, seq")),
    ],
    ids=["type 2", "type 1", "type 1 with its sequence"],
)
def test_late_rows_are_ordered_against_a_first_load(con, statement, model):
    plain, seen = duckdb.connect(), []
    for number, (seq, city) in enumerate([(50, "a"), (20, "b"), (70, "b"), (60, "c")]):
        events = [(id, city, id, "D" if (id + number) % 3 == 0 else "U", seq) for id in range(9)]
        seen.append(pa.Table.from_pylist([dict(zip(SCHEMA.names, event, strict=True)) for event in events], SCHEMA))
        con.register("batch", seen[-1])
        con.execute(statement)
        plain.register("events", pa.concat_tables(seen))
        assert bag(con, "FROM t") == bag(plain, model)
        con.execute('OPTIMIZE "t$applied"')


def test_the_two_zeros_are_one_key(con):
    with pytest.raises(lakewake.DataError, match="one key"):
        con.execute("APPLY CHANGES INTO t FROM (FROM (VALUES ('0'::DOUBLE, 1), ('-0'::DOUBLE, 2)) v(k, n)) KEYS (k)")


def test_two_first_loads_conflict(con, rival):
    load = "APPLY CHANGES INTO t FROM (SELECT 1 AS id) KEYS (id)"
    con.execute(f"CREATE TABLE t (id INT); BEGIN; {load}")
    rival.execute(load)
    with pytest.raises(lakewake.ConflictError):
        con.execute("COMMIT")
    assert rows(con, "FROM t") == [(1,)]


def test_the_rows_that_are_remembered_count_when_others_are_deleted(con):
    apply = "APPLY CHANGES INTO t FROM (SELECT ? AS id, ? AS n) KEYS (id) APPLY AS DELETE WHEN n = 5 SEQUENCE BY n"
    for id in (1, 2, 3):
        con.execute(apply, [id, 5])
    con.execute('DELETE FROM "t$applied" WHERE column_1 = 2')
    assert [rows(con, apply, id, 4) for id in (1, 2, 3)] == [[(0, 0, 0)], [(1, 0, 0)], [(0, 0, 0)]]


def test_a_target_and_a_side_table_from_before_rules_were_recorded(con, warehouse):
    """The first release kept every column in the side table, and had no revisions, marks or links there."""
    apply = "APPLY CHANGES INTO t FROM (VALUES {}) v({}) KEYS (id) SEQUENCE BY n STORED AS SCD TYPE 2"
    con.execute(apply.format("(1, 'a', 'x', 1), (1, 'a', 'x', 7), (1, 'a', 'y', 9)", "id, v, w, n"))
    con.execute(
        'DELETE FROM "t$applied" WHERE is_link; ALTER TABLE "t$applied" ADD COLUMN column_2 TEXT, column_3 TEXT;'
        'ALTER TABLE "t$applied" DROP COLUMN is_link, revision, mark, lacking, follows_gap, is_forgotten'
    )
    with closing(sqlite3.connect(warehouse / "catalog.db")) as catalog, catalog:
        catalog.execute("UPDATE lakewake_table_options SET options = json_remove(options, '$.apply_record')")
    con.execute(apply.format("(1, 'b', 4)", "id, v, n"))
    assert rows(con, "SELECT v, w, valid_from FROM t ORDER BY 3") == [
        ("a", "x", 1),
        ("b", "x", 4),
        ("a", "x", 7),
        ("a", "y", 9),
    ]


@pytest.mark.filterwarnings("ignore:src has neither a key nor row lineage")
@pytest.mark.parametrize("clauses", ["", "STORED AS SCD TYPE 2"], ids=["type 1", "type 2"])
@pytest.mark.parametrize("options", ["", "EVERY_COMMIT = TRUE"])
@pytest.mark.parametrize("kind", ["iceberg-v3", "delta-mor"])
def test_a_key_stays_while_a_row_of_the_streams_table_has_it(con, kind, options, clauses):
    con.execute(f"CREATE TABLE src (id INT, k TEXT, v TEXT) {KINDS[kind]}; CREATE STREAM s ON TABLE src {options}")
    for change, wanted in [
        ("INSERT INTO src VALUES (1, 'x', 'a'), (1, 'y', 'c'), (2, 'x', 'd'), (2, 'y', 'e')", "acde"),
        ("INSERT INTO src VALUES (1, 'x', 'b')", "bcde"),
        ("DELETE FROM src WHERE v IN ('b', 'e'); ALTER TABLE src RENAME COLUMN id TO n", "acd"),
        ("DELETE FROM src WHERE v = 'a'", "cd"),
    ]:
        con.execute(change)
        con.execute(f"APPLY CHANGES INTO t FROM s KEYS ({'id' if 'INSERT' in change else 'n'}, k) {clauses}")
        assert value(con, f"SELECT string_agg(v, '' ORDER BY v) FROM t {'WHERE is_current' * bool(clauses)}") == wanted


@pytest.mark.filterwarnings("ignore:The new table")
@pytest.mark.parametrize("clauses", ["", "STORED AS SCD TYPE 2"], ids=["type 1", "type 2"])
@pytest.mark.parametrize("is_behind", [False, True])
def test_a_key_stays_while_a_row_of_the_streams_view_has_it(con, is_behind, clauses):
    con.execute("""
        CREATE TABLE orders (id INT); INSERT INTO orders VALUES (1), (2); CREATE TABLE lines (id INT, "The v" TEXT);
        CREATE VIEW "a view" AS FROM orders JOIN lines USING (id);
        CREATE STREAM "it's" ON VIEW "a view" MAX_COMMITS = 1""")
    steps = [
        ("INSERT INTO lines VALUES (1, 'a'), (2, 'c')", "ac"),
        ("INSERT INTO lines VALUES (1, 'b')", "bc"),
        ("""DELETE FROM lines WHERE "The v" > 'a'""", "a"),
        ("INSERT INTO lines VALUES (2, 'd'), (2, 'd')", "ad"),
        ("DELETE FROM lines WHERE id = 1", "d"),
        ("DELETE FROM lines", None),
    ]
    if is_behind:
        con.execute("; ".join(change for change, _ in steps))
    for change, wanted in steps:
        if not is_behind:
            con.execute(change)
        con.execute(f"""APPLY CHANGES INTO t FROM "it's" KEYS (id) {clauses}""")
        current = f"""SELECT string_agg("The v", '' ORDER BY "The v") FROM t {"WHERE is_current" * bool(clauses)}"""
        assert value(con, current) == wanted


@pytest.mark.parametrize("source", ["TABLE src", "VIEW v"])
def test_a_remaining_row_is_found_by_the_sources_own_spelling_of_its_key(con, source):
    con.execute(f"""
        CREATE TABLE src (id TEXT, v TEXT); CREATE VIEW v AS FROM src; CREATE STREAM s ON {source};
        CREATE TABLE t (id BIGINT, v TEXT)""")
    for change in (
        "INSERT INTO src VALUES ('01', 'a')",
        "INSERT INTO src VALUES ('01', 'b')",
        "DELETE FROM src WHERE v = 'b'",
    ):
        con.execute(f"{change}; APPLY CHANGES INTO t FROM s KEYS (id)")
    assert rows(con, "FROM t") == [(1, "a")]


def test_a_remaining_row_is_found_among_more_deleted_keys_than_fit_in_memory(con):
    apply = "APPLY CHANGES INTO t FROM s KEYS (id)"
    con.execute(f"""
        CREATE TABLE src (id BIGINT, n INT); CREATE STREAM s ON TABLE src;
        INSERT INTO src SELECT range * 10000, 0 FROM range(110); {apply};
        INSERT INTO src SELECT range, 1 FROM range(1100000); {apply};
        DELETE FROM src WHERE n = 1; SET memory_limit = '400MB'; {apply}""")
    assert rows(con, "FROM t ORDER BY id") == [(id * 10000, 0) for id in range(110)]


@pytest.mark.parametrize(
    ("type", "key"),
    [
        ("UUID", "'00000000-0000-0000-0000-000000000001'"),
        ("DECIMAL(20, 2)", "1.5"),
        ("TIMESTAMPTZ", "'2026-01-01'"),
        ("DOUBLE", "0.1"),
    ],
)
def test_the_rows_that_remain_of_a_key_must_agree(con, type, key):
    apply = "APPLY CHANGES INTO t FROM s AS x KEYS (id) APPLY AS DELETE WHEN x.n < 0"
    con.execute(f"CREATE TABLE src (id {type}, n INT); CREATE STREAM s ON TABLE src")
    for n in range(3):
        con.execute(f"INSERT INTO src VALUES ({key}, {n}); {apply}")
    with pytest.raises(lakewake.DataError, match="Two different rows have one key"):
        con.execute(f"DELETE FROM src WHERE n = 2; {apply}")
    assert rows(con, f"DELETE FROM src WHERE n = 0; {apply}; SELECT n FROM t") == [(1,)]


@pytest.mark.parametrize("clauses", ["COLUMNS (id, v)", "COLUMNS (id, v, s)", "COLUMNS (id, v) STORED AS SCD TYPE 2"])
@pytest.mark.parametrize("kind", FORMATS)
def test_restore_brings_back_what_was_remembered_then(con, rival, kind, clauses):
    def apply(id, v, s):
        con.execute(
            f"APPLY CHANGES INTO t FROM (SELECT {id} AS id, '{v}' AS v, {s} AS s) KEYS (id) "
            f"APPLY AS DELETE WHEN v = 'gone' SEQUENCE BY s {clauses}"
        )

    def current():
        return rows(con, f"SELECT id, v FROM t WHERE id < 9 {'AND is_current' * ('SCD' in clauses)} ORDER BY id")

    con.execute(f"CREATE TABLE t (id INT) USING {kind}")
    apply(1, "a", 1)
    apply(1, "gone", 5)
    con.execute("INSERT INTO t (id) VALUES (9); RESTORE t TO VERSION AS OF 'latest~1'")
    apply(1, "late", 2)
    assert current() == []

    # The version that is restored lies between the start of a run and its commit.
    apply(3, "gone", 5)
    con.execute("BEGIN")
    apply(2, "gone", 5)
    rival.execute("INSERT INTO t (id) VALUES (9)")
    con.execute("COMMIT")
    apply(4, "gone", 5)
    con.execute("RESTORE t TO VERSION AS OF 'latest~2'")
    for id in (1, 2, 3, 4):
        apply(id, "late", 3)
    assert current() == [(2, "late"), (4, "late")]


@pytest.mark.filterwarnings("ignore:The sequence values are numbers")
@pytest.mark.parametrize("clauses", ["", "COLUMNS (id)", "STORED AS SCD TYPE 2"])
@pytest.mark.parametrize("values", [("9", "10"), ("10.5", "9.5")])
@pytest.mark.parametrize("cut", [0, 1])
def test_numbers_that_sort_wrongly_as_text_are_refused(con, cut, values, clauses):
    def apply(*events):
        con.register("e", pa.table({"j": [f'{{"id": {id}, "s": {s}}}' for id, s in events]}))
        con.execute(
            f"APPLY CHANGES INTO t FROM (SELECT j:id::INT AS id, j:s AS s FROM e) KEYS (id) SEQUENCE BY s {clauses}"
        )

    events = [(1, s) for s in values]
    apply((2, 1), (2, 10), (3, 9), (4, 202601011200), (4, 20260102), *events[:cut])
    with pytest.raises(lakewake.DataError, match=r"Cast them to a number.*id = 1"):
        apply(*events[cut:])
