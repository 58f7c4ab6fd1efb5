"""FORMAT debezium on events written by hand. tests/services/test_debezium.py has those of a real connector."""

import base64
import json
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from support.seeds import seeded
from support.warehouses import FORMATS, rows

import lakewake

LEFT_OUT = "__debezium_unavailable_value"
APPLY = "APPLY CHANGES INTO t FROM landing KEYS (id) FORMAT debezium "


def event(op, lsn, row=None, **source):
    position = {"connector": "postgresql", "table": "t", "lsn": lsn, "ts_ms": 1000 * lsn}
    return {"op": op, "before" if op == "d" else "after": row, "source": position | source}


def with_schema(payload, *fields):
    return {"schema": {"fields": [{"field": "after", "fields": fields}]}, "payload": payload}


def apply(con, events, clauses=""):
    texts = [one if one is None or isinstance(one, str) else json.dumps(one) for one in events]
    con.register("landing", pa.table({"event": pa.array(texts, pa.string())}))
    return rows(con, APPLY + clauses)


def unscaled(number):
    return base64.b64encode(number.to_bytes(number.bit_length() // 8 + 1, "big", signed=True)).decode()


@pytest.mark.parametrize("keeps_history", [False, True], ids=["type 1", "type 2"])
@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.filterwarnings("ignore:An event leaves out")
def test_events_in_any_order_give_the_table(con, kind, keeps_history):
    pick, table, events, states = seeded(f"{kind} {keeps_history}"), {}, [], {}
    for lsn in range(1, 80):
        id = pick.randrange(8)
        if lsn % 30 == 0:
            table.clear()
            events.append(event("t", lsn))
        elif id in table and pick.random() < 0.2:
            del table[id]
            events += [event("d", lsn, {"id": id, "n": 0, "body": ""}), None]
        else:
            is_kept = id in table and pick.random() < 0.6
            op, table[id] = "u" if id in table else "c", (id, lsn, table[id][2] if is_kept else f"text {lsn}")
            events.append(event(op, lsn, {"id": id, "n": lsn, "body": LEFT_OUT if is_kept else table[id][2]}))
        states[lsn] = sorted(table.values())
    con.execute(f"CREATE TABLE t (id INT, n INT, body TEXT) USING {kind}")
    events = pick.sample(events, len(events)) + pick.sample(events, 15)
    for start in range(0, len(events), 15):
        apply(con, events[start : start + 15], "STORED AS SCD TYPE 2" * keeps_history)
    assert rows(con, f"SELECT id, n, body FROM t {'WHERE is_current' * keeps_history} ORDER BY id") == states[79]
    for lsn in range(4, 80, 9) if keeps_history else []:
        valid = "epoch(valid_from.time) <= $1 AND coalesce(epoch(valid_to.time) > $1, true)"
        assert rows(con, f"SELECT id, n, body FROM t WHERE {valid} ORDER BY id", lsn) == states[lsn]


@pytest.mark.parametrize("clauses", ["", "STORED AS SCD TYPE 2"])
@pytest.mark.parametrize("cut", [0, 1])
def test_a_value_that_is_left_out_moves_with_its_key(con, cut, clauses):
    con.execute("CREATE TABLE t (id INT, body TEXT)")
    events = [event("c", 1, {"id": 1, "body": "long"})]
    for id in (1, 2):
        events += [event("d", id + 1, {"id": id}), event("c", id + 1, {"id": id + 1, "body": LEFT_OUT})]
    for batch in (events[:cut], events[cut:], events[cut:]):
        apply(con, batch, clauses)
    assert rows(con, f"SELECT id, body FROM t {'WHERE is_current' * bool(clauses)}") == [(3, "long")]


def test_a_value_that_no_event_gave_is_reported(con):
    con.execute("CREATE TABLE t (id INT, body TEXT)")
    with pytest.warns(lakewake.LakewakeWarning, match="leaves out 'body'"):
        apply(con, [event("u", 1, {"id": 1, "body": "?"})], "('unavailable.value.placeholder' = '?')")
    assert rows(con, "FROM t") == [(1, None)]


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ({"lsn": 20, "sequence": '["5","20"]'}, {"lsn": 10, "sequence": '["30","10"]'}),
        (
            {"connector": "mysql", "file": "b.999999", "pos": 9, "row": 0},
            {"connector": "mysql", "file": "b.1000000", "pos": 4, "row": 0},
        ),
        (
            {"connector": "mysql", "file": "b.01", "pos": 9, "row": 0},
            {"connector": "mysql", "file": "b.01", "pos": 9, "row": 1},
        ),
        (
            {"connector": "sqlserver", "commit_lsn": "01:0f:01", "change_lsn": "01:0e:01", "event_serial_no": 2},
            {"connector": "sqlserver", "commit_lsn": "01:10:01", "change_lsn": "01:02:01", "event_serial_no": 1},
        ),
    ],
)
def test_positions_order_events_whatever_their_times(con, older, newer):
    con.execute("CREATE TABLE t (id INT, v TEXT)")
    for name, source, time in [("new", newer, 1), ("old", older, 2)]:
        one = event("u", time, {"id": 1, "v": name})
        one["source"] |= source
        apply(con, [one])
    assert rows(con, "FROM t") == [(1, "new")]


def logged(op, commit, lsn, id, v=None, **source):
    """An event with PostgreSQL's `sequence`, which has the last commit that the connector has seen."""
    one = event(op, lsn, {"id": id, "v": v}, sequence=json.dumps([commit and str(commit), str(lsn)]))
    one["source"] |= source
    return one


@pytest.mark.parametrize("clauses", ["", "STORED AS SCD TYPE 2"])
@pytest.mark.parametrize("cut", [0, 1, 3, 5])
def test_a_transaction_that_was_open_during_the_snapshot_follows_it(con, cut, clauses):
    con.execute("CREATE TABLE t (id INT, v TEXT)")
    events = [logged("r", None, 100, id, "read") for id in (1, 2, 3)]
    events += [logged("u", None, 80, 1, "first"), logged("d", None, 88, 2), logged("u", 120, 96, 3, "second")]
    current = f"SELECT id, v FROM t {'WHERE is_current' * bool(clauses)} ORDER BY id"
    for batch in (events[:cut], events[cut:]):
        apply(con, batch, clauses)
    assert rows(con, current) == [(1, "first"), (3, "second")]
    apply(con, [*events, logged("r", None, 500, 1, "read again")], clauses)
    assert rows(con, current) == [(1, "read again"), (3, "second")]


def test_a_snapshot_after_other_events_follows_them_all(con):
    con.execute("CREATE TABLE t (id INT, v TEXT)")
    apply(con, [logged("c", None, 8, 1, "old"), logged("c", 16, 24, 2, "old"), logged("r", None, 100, 1, "read")])
    assert rows(con, "FROM t ORDER BY id") == [(1, "read"), (2, "old")]


def test_an_incremental_snapshot_lies_between_the_changes_around_it(con):
    con.execute("CREATE TABLE t (id INT, v TEXT)")
    reads = [logged("r", 40, 48, id, "read", snapshot="incremental", ts_ms=10**9) for id in (1, 2)]
    for read in reads:
        read["source"]["lsn"] = None
    apply(con, [logged("u", 16, 24, 1, "before"), *reads, logged("u", 40, 48, 2, "after")])
    assert rows(con, "FROM t ORDER BY id") == [(1, "read"), (2, "after")]


@pytest.mark.parametrize("clauses", ["", "SEQUENCE BY (event ->> '$.source.lsn')::INT"])
@pytest.mark.parametrize("kind", FORMATS)
def test_the_target_keeps_to_its_table(con, kind, clauses):
    con.execute(f"CREATE TABLE t (id INT) USING {kind}")
    apply(con, [event("c", 1, {"id": 1})], clauses)
    for other in (event("d", 2, {"id": 1}, table="orders"), event("t", 2, table="orders")):
        with pytest.raises(lakewake.DataError, match="of the table orders, and the target's other events are of t"):
            apply(con, [other], clauses)
    apply(con, [event("c", 3, {"id": 2}, table="renamed")], "('several.tables' = 'true') " + clauses)
    apply(con, [event("c", 4, {"id": 3}, table="renamed")], clauses)
    assert rows(con, "FROM t ORDER BY id") == [(1,), (2,), (3,)]


def typed(lsn, **row):
    fields = [{"field": name, "type": "string" if isinstance(v, str) else "int32"} for name, v in row.items()]
    return with_schema(event("u", lsn, row), *fields)


@pytest.mark.parametrize("has_schemas", [False, True])
@pytest.mark.parametrize("kind", FORMATS)
def test_events_from_before_a_rename_go_into_the_renamed_column(con, kind, has_schemas):
    def land(*events):
        apply(con, [one if has_schemas else one["payload"] for one in events])

    con.execute(f"CREATE TABLE t (id INT, v TEXT) USING {kind}")
    land(typed(1, id=1, v="a"))
    con.execute("ALTER TABLE t RENAME COLUMN v TO name")
    land(typed(2, id=1, v="b"), typed(4, id=2, name="c"))
    land(typed(3, id=3, v="d"))
    assert rows(con, "FROM t ORDER BY id") == [(1, "b"), (2, "c"), (3, "d")]
    apply(con, [typed(5, id=1, name="e", v="new")])
    assert rows(con, "FROM t WHERE id = 1") == [(1, "e", "new")]


def test_a_column_that_becomes_text_is_not_parsed_unasked(con):
    apply(con, [typed(1, id=1, p=5)])
    with pytest.raises(lakewake.ProgrammingError, match="'p' was INTEGER and is now text"):
        apply(con, [typed(2, id=1, p="007")])
    apply(con, [typed(2, id=1, p="007")], "(p = 'text')")
    assert rows(con, "FROM t") == [(1, 7)]


def test_times_that_delta_has_no_type_for_become_text(con):
    con.execute("CREATE TABLE t (id INT) USING delta")
    fields = [
        {"field": name, "type": "int64", "name": f"io.debezium.time.{name}"} for name in ("MicroTime", "NanoTimestamp")
    ]
    for lsn in (1, 2):
        row = {"id": 1, "MicroTime": lsn, "NanoTimestamp": lsn}
        apply(con, [with_schema(event("u", lsn, row), {"field": "id", "type": "int32"}, *fields)])
    assert rows(con, "FROM t") == [(1, "00:00:00.000002", "1970-01-01 00:00:00.000000002")]


def test_schemas_make_and_widen_the_target(con):
    def price(precision):
        parameters = {"scale": "2", "connect.decimal.precision": str(precision)}
        return {
            "field": "price",
            "type": "bytes",
            "name": "org.apache.kafka.connect.data.Decimal",
            "parameters": parameters,
        }

    key, day = {"field": "id", "type": "int32"}, {"field": "day", "type": "int32", "name": "io.debezium.time.Date"}
    apply(con, [with_schema(event("r", 1, {"id": 1, "price": unscaled(-5)}), key, price(4))])
    apply(con, [with_schema(event("c", 2, {"id": 2, "price": unscaled(10**29), "day": -1}), key, price(30), day)])
    assert rows(con, "FROM t ORDER BY id") == [(1, Decimal("-0.05"), None), (2, Decimal(10**27), date(1969, 12, 31))]


@pytest.mark.parametrize(
    ("type", "given", "options", "wanted"),
    [
        ("DECIMAL(9, 2)", json.dumps(unscaled(-12345)), "", "does not tell its scale"),
        ("DECIMAL(9, 4)", json.dumps(unscaled(-12345)), "(v = 'scale 2')", Decimal("-123.45")),
        ("DOUBLE", json.dumps(unscaled(125)), "(v = 'scale 1')", 12.5),
        ("DECIMAL(9, 1)", json.dumps(unscaled(125)), "(v = 'scale 2')", r"1\.25"),
        ("INT", '"007"', "", "would drop its spelling"),
        ("INT", '"007"', "(v = 'text')", 7),
        ("DECIMAL(9, 2)", '"123.45"', "", Decimal("123.45")),
        ("DECIMAL(9, 2)", '"1234"', "", "may be a decimal in Base64"),
        ("DECIMAL(9, 2)", '"1234"', "(v = 'text')", Decimal(1234)),
        ("DECIMAL(30, 8)", "12345678901234.12345678", "", Decimal("12345678901234.12345678")),
        ("DECIMAL(9, 1)", '{"scale": 2, "value": "Cw=="}', "", r"0\.11"),
        ("TIMESTAMP", "1767225600000001", "", datetime(2026, 1, 1, microsecond=1)),
        ("TIMESTAMP", "1767225600000", "", "column 'v'.*could be 'milliseconds' or 'microseconds'"),
        ("TIMESTAMP", "1767225600000", "(v = 'milliseconds')", datetime(2026, 1, 1)),
        ("TIMESTAMP", "1", "(v = 'hex')", "an encoding that its type cannot have"),
        ("TIMESTAMP", "1", "(w = 'hex')", "no column of the target"),
        ("BLOB", '"AAE="', "", b"\0\1"),
        ("BLOB", '"00ff"', "", "could be 'base64' or 'hex'"),
        ("DATE[]", "[1, null]", "", [date(1970, 1, 2), None]),
        ("BIGINT", '"1234"', "", "may be a decimal in Base64"),
    ],
)
def test_without_a_schema_nothing_is_guessed(con, type, given, options, wanted):
    con.execute(f"CREATE TABLE t (id INT, v {type})")
    events = [json.dumps(event("c", 1, {"id": 1, "v": "?"})).replace('"?"', given)]
    if isinstance(wanted, str):
        with pytest.raises(lakewake.Error, match=wanted):
            apply(con, events, options)
    else:
        apply(con, events, options)
        assert rows(con, "SELECT v FROM t") == [(wanted,)]


@pytest.mark.parametrize(
    ("second", "problem"),
    [
        (event("c", 2, {"id": 2, "extra": 1}), "type of its column 'extra' is not known"),
        (event("c", 2, {"id": 2}, connector="oracle"), "'oracle'.*Add SEQUENCE BY"),
        (event("c", 2, {"id": 2}, table="other"), "of the table other"),
        (event("c", 2, {"id": None}), "A key or the sequence value is NULL"),
        (event("d", 2), "has no 'before'"),
        ({"id": 2}, "has no 'op'"),
        ("{", "no JSON"),
    ],
)
def test_an_event_is_refused_by_name(con, second, problem):
    con.execute("CREATE TABLE t (id INT)")
    with pytest.raises(lakewake.DataError, match=problem):
        apply(con, [event("c", 1, {"id": 1}), second])
    assert rows(con, "FROM t") == []


def test_other_clauses_and_a_landing_table_of_columns(con, tmp_path):
    events = [
        event("c", 0, {"id": id, "gone": gone, "secret": {}}, connector="oracle") | {"n": n}
        for n, (id, gone) in enumerate([(1, False), (2, False), (1, True)])
    ]
    (tmp_path / "events.json").write_text("\n".join(map(json.dumps, events)))
    con.execute(
        "CREATE TABLE t (id INT); CREATE TABLE log (n INT, op TEXT, before JSON, after JSON, source JSON);"
        f"CREATE STREAM landing ON TABLE log; COPY log FROM '{tmp_path}/events.json'"
    )
    statement = APPLY + "APPLY AS DELETE WHEN gone SEQUENCE BY n COLUMNS * EXCEPT (gone, secret)"
    assert rows(con, f"{statement}; DELETE FROM log; {statement}; FROM t") == [(2,)]
    assert rows(con, "FROM landing") == []


HOUR = 3_600_000


@pytest.mark.parametrize("clauses", ["", "STORED AS SCD TYPE 2"])
@pytest.mark.parametrize(("first", "cut"), [("c", 0), ("r", 1), ("d", 1)])
@pytest.mark.parametrize(
    "position",
    [
        lambda n: {},
        lambda n: {"connector": "mysql", "file": f"b.{n}", "pos": 4, "row": 0},
        lambda n: {"connector": "sqlserver", "commit_lsn": f"{n}:1:1", "change_lsn": "1:1:1", "event_serial_no": 1},
    ],
    ids=["postgresql", "mysql", "sqlserver"],
)
def test_positions_that_start_again_are_refused(con, position, cut, first, clauses):
    con.execute("CREATE TABLE t (id INT, v TEXT)")
    events = [
        event(first, 900, {"id": 1, "v": "old"}, ts_ms=HOUR),
        event("u", 5, {"id": 1, "v": "new"}, ts_ms=30 * HOUR),
    ]
    for one in events:
        one["source"] |= position(one["source"]["lsn"])
    apply(con, events[:cut], clauses)
    with pytest.raises(lakewake.DataError, match=r"after a failover.*SEQUENCE BY.*v = new"):
        apply(con, events[cut:], clauses)
    con.execute("CREATE OR REPLACE TABLE t (id INT, v TEXT)" if clauses else "INSERT OVERWRITE t FROM t")
    apply(con, events, "SEQUENCE BY (event ->> '$.source.ts_ms')::BIGINT " + clauses)
    assert rows(con, f"SELECT v FROM t {'WHERE is_current' * bool(clauses)}") == [("new",)]


@pytest.mark.parametrize(
    ("older", "newer", "options"),
    [
        (event("u", 5, ts_ms=HOUR + 50_000), event("u", 9, ts_ms=HOUR), ""),
        (event("r", 5, ts_ms=99 * HOUR), event("u", 9, ts_ms=HOUR), ""),
        (event("u", 5, ts_ms=99 * HOUR), event("r", 9, ts_ms=0), ""),
        (event("u", 5, ts_ms=99 * HOUR), event("u", 9, ts_ms=HOUR), "('trust.positions' = 'true')"),
    ],
    ids=["a clock is set back", "a snapshot beside a lagging stream", "a snapshot without a time", "on trust"],
)
def test_times_that_go_back_are_no_failover(con, older, newer, options):
    con.execute("CREATE TABLE t (id INT, v TEXT)")
    events = [older | {"after": {"id": 1, "v": "old"}}, newer | {"after": {"id": 1, "v": "new"}}]
    for batch in (events, events[:1], events):
        apply(con, batch, options)
    assert rows(con, "FROM t") == [(1, "new")]


def test_a_delete_with_a_placeholder_for_its_key_is_refused(con):
    con.execute("CREATE TABLE t (id INT, serial INT)")
    apply(con, [event("c", 1, {"id": 7, "serial": 1})])
    with pytest.raises(lakewake.DataError, match="placeholders for the columns of KEYS"):
        apply(con, [event("d", 2, {"id": 0, "serial": 1})])


@pytest.mark.parametrize("clauses", ["", "STORED AS SCD TYPE 2"])
@pytest.mark.parametrize("cut", [0, 1])
def test_zero_may_be_a_true_key(con, cut, clauses):
    con.execute("CREATE TABLE t (id INT, v TEXT)")
    events = [event(op, lsn, {"id": 0, "v": "whole row"}) for op, lsn in [("c", 1), ("d", 2)]]
    for batch in (events[:cut], events[cut:], events[1:]):
        apply(con, batch, clauses)
    assert rows(con, f"FROM t {'WHERE is_current' * bool(clauses)}") == []


@pytest.mark.parametrize("cut", [0, 1])
@pytest.mark.parametrize(
    ("type", "true", "blank"),
    [
        ("INT", 3, 0),
        ("TEXT", "x", ""),
        ("DATE", 20000, 0),
        ("DOUBLE", 1.5, 0.0),
        ("BOOLEAN", True, False),
        ("TIME", "10:00:00", "00:00:00"),
    ],
)
def test_a_delete_with_a_placeholder_for_part_of_its_key_is_refused(con, cut, type, true, blank):
    def apply_by_both(*events, options=""):
        con.register("landing", pa.table({"event": pa.array(map(json.dumps, events), pa.string())}))
        con.execute("APPLY CHANGES INTO t FROM landing KEYS (id, part) FORMAT debezium " + options)

    con.execute(f"CREATE TABLE t (id INT, part {type})")
    # These are true keys: that of a row which arrived, and that of a row which is like no other.
    apply_by_both(event("c", 1, {"id": 8, "part": blank}), event("c", 2, {"id": 8, "part": true}))
    apply_by_both(event("d", 3, {"id": 8, "part": blank}), event("d", 4, {"id": 9, "part": blank}))
    assert rows(con, "SELECT id FROM t") == [(8,)]
    events = [event("c", 5, {"id": 7, "part": true}), event("d", 6, {"id": 7, "part": blank})]
    apply_by_both(*events[:cut])
    with pytest.raises(lakewake.DataError, match=r"placeholders for the columns of KEYS.*id = 7"):
        apply_by_both(*events[cut:])
    apply_by_both(*events[cut:], options="('trust.keys' = 'true')")
    apply_by_both(event("c", 4, {"id": 7, "part": blank}))
    assert rows(con, "SELECT id FROM t ORDER BY id") == [(7,), (8,)]
