"""Each value arrives in PostgreSQL exactly, or is refused by name."""

import json
import math
import random
from decimal import Decimal

import pyarrow as pa
import pytest
from support.delta_builder import DeltaBuilder
from support.postgres_target import Database, table_in
from support.seeds import seeded
from support.variants import Typed, as_json, parse_exactly, random_value, variant_table

import lakewake

# A type in the source, its type in PostgreSQL, and constants that both read.
SCALARS = [
    ("BOOLEAN", "boolean", ["true", "false"]),
    ("INT", "integer", ["-2147483648", "2147483647"]),
    ("BIGINT", "bigint", ["-9223372036854775808", "9223372036854775807"]),
    ("FLOAT", "real", ["0.1", "-0.0", "NaN", "-Infinity", "3.4028235e38", "1e-45"]),
    ("DOUBLE", "double precision", ["0.1", "-0.0", "NaN", "Infinity", "1.7976931348623157e308", "5e-324"]),
    ("DECIMAL(38,0)", "numeric(38,0)", ["0", "9" * 38, "-" + "9" * 38, "10000", str(2**64)]),
    ("DECIMAL(38,38)", "numeric(38,38)", ["0", "0." + "9" * 38, "-0." + "0" * 37 + "1"]),
    ("DATE", "date", ["1970-01-01", "0001-01-01", "1582-10-10", "5874897-12-31", "infinity", "-infinity"]),
    ("TIME", "time without time zone", ["00:00:00", "23:59:59.999999"]),
    ("TIMESTAMP", "timestamp without time zone", ["1969-12-31 23:59:59.999999", "294000-01-01 00:00:00", "infinity"]),
    ("TIMESTAMPTZ", "timestamp with time zone", ["2026-01-31 12:00:00.000001+05:30", "-infinity"]),
    ("TIMESTAMP_NS", "timestamp without time zone", ["1969-12-31 23:59:59.999999"]),
    ("TEXT", "text", ["", " é😀\t\n\\.\n", "\\N", "NULL"]),
    ("BLOB", "bytea", ["", "tea"]),
    ("UUID", "uuid", ["00112233-4455-6677-8899-aabbccddeeff"]),
]


@pytest.fixture
def db(database):
    return Database(database)


def table_of(tmp_path, column, name="v"):
    rows = pa.table({"id": range(len(column)), name: column})
    builder = DeltaBuilder(tmp_path / "source", rows.schema)
    builder.commit(builder.add(rows))
    return builder.open()


def test_scalars_have_the_bytes_that_the_server_makes_of_their_text(con, db):
    for number, (ours, theirs, texts) in enumerate(SCALARS):
        name = f"t{number}"
        con.execute(f"CREATE TABLE {name} (id INT, v {ours})")
        table_in(con, name).sync(db.address, table=name, key="id")
        values = ", ".join(f"({key}, ?::TEXT::{ours})" for key in range(len(texts) + 1))
        con.execute(f"INSERT INTO {name} VALUES {values}", [*texts, None])
        table_in(con, name).sync(db.address, table=name, key="id")
        expected = db.run(f"SELECT unnest(%s)::{theirs}::text", [*texts, None])
        assert db.run(f"SELECT v::text FROM {name} ORDER BY id") == expected, ours
        kind = "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = %s::regclass AND attnum = 2"
        assert db.run(kind, name) == [(theirs,)]
        assert not table_in(con, name).verify(db.address, table=name, key="id")


def test_decimals_of_every_scale(db, tmp_path):
    rng = seeded("decimals")

    def column(scale):
        digits = [rng.choice([-1, 1]) * rng.randrange(10**size) for size in range(39)]
        return pa.array([Decimal(f"{number}e-{scale}") for number in digits], pa.decimal128(38, scale))

    rows = pa.table({"id": range(39)} | {f"d{scale}": column(scale) for scale in range(39)})
    builder = DeltaBuilder(tmp_path / "source", rows.schema)
    builder.commit(builder.add(rows))
    builder.open().sync(db.address, table="t", key="id")
    assert db.run("SELECT * FROM t ORDER BY id") == [tuple(row.values()) for row in rows.to_pylist()]


@pytest.mark.parametrize(
    ("column", "texts"),
    [
        (pa.array([-128, 127], pa.int8()), ["-128", "127"]),
        (pa.array([b"\0\xff", b"x" * 3_000_000]), ["\\x00ff", "\\x" + "78" * 3_000_000]),
        (pa.array([-2_440_588], pa.date32()), ["4714-11-24 BC"]),
        (pa.array([-2_440_588 * 86_400 * 10**6], pa.timestamp("us")), ["4714-11-24 00:00:00 BC"]),
    ],
    ids=["bytes", "binary", "first date", "first timestamp"],
)
def test_extremes(db, tmp_path, column, texts):
    table_of(tmp_path, column).sync(db.address, table="t", key="id")
    assert db.run("SELECT v::text FROM t ORDER BY id") == [(text,) for text in texts]


def test_nested_values(con, db):
    con.execute(r"""
        CREATE TABLE t AS SELECT 1 AS id, {
            'reals': [0.1::DOUBLE, 5e-324, '-0.0'::DOUBLE, 'NaN'::DOUBLE, '-inf'::DOUBLE, NULL],
            'exact': [1e-20::DECIMAL(38, 20), 123456789012345678.12345678901234567891::DECIMAL(38, 20)],
            'big': 9223372036854775807, 'bytes': '\x00\xff'::BLOB, 'a"b': E'"\\\n\x01é', 'yes': true,
            'day': DATE '2026-01-31', 'at': '1969-12-31 23:59:59.999999999'::TIMESTAMP_NS,
            'instant': TIMESTAMPTZ '2026-01-31 12:00:00+01', 'uuid': '00112233-4455-6677-8899-aabbccddeeff'::UUID,
            'named': MAP {'b': [1], 'a': []}, 'numbered': MAP {2: 'x', 1: NULL}} AS v
        UNION ALL SELECT 2, NULL""")
    table_in(con, "t").sync(db.address, table="t", key="id")
    [(text,), (null,)] = db.run("SELECT v::text FROM t ORDER BY id")
    assert null is None
    assert json.loads(text, parse_float=Decimal) == {
        "reals": [Decimal("0.1"), Decimal("5e-324"), "-0.0", "NaN", "-Infinity", None],
        "exact": [Decimal("1e-20"), Decimal("123456789012345678.12345678901234567891")],
        "big": 2**63 - 1,
        "bytes": "\\x00ff",
        'a"b': '"\\\n\x01é',
        "yes": True,
        "day": "2026-01-31",
        "at": "1969-12-31T23:59:59.999999999",
        "instant": "2026-01-31T11:00:00Z",
        "uuid": "00112233-4455-6677-8899-aabbccddeeff",
        "named": {"a": [], "b": [1]},
        "numbered": [{"key": 2, "value": "x"}, {"key": 1, "value": None}],
    }
    assert not table_in(con, "t").verify(db.address, table="t", key="id")


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pa.array(["é", "a\0b"]), "text with a zero byte"),
        (pa.array([b"a", b"\xff"]).view(pa.string()), "text that is not UTF-8"),
        (pa.array([[], ["\0"]]), "text with a zero byte"),
        (pa.array([[], [("k", 1), ("k", 2)]], pa.map_(pa.string(), pa.int64())), "the key 'k' twice"),
        (pa.array([0, -2_440_589], pa.date32()), "the date -4713-11-23"),
        (pa.array([0, 2**31 - 2], pa.date32()), "the date 5881580-07-10"),
        (pa.array([0, -(2**63) + 5], pa.timestamp("us")), "the timestamp -290308"),
    ],
)
def test_a_value_that_does_not_fit_is_refused_with_its_column_and_key(db, tmp_path, column, message):
    with pytest.raises(lakewake.DataError, match=f"{message}.*column 'v'.*where id = 1"):
        table_of(tmp_path, column).sync(db.address, table="t", key="id")
    assert db.contents() is None


def test_nanoseconds_are_refused(con, db):
    con.execute("CREATE TABLE t AS SELECT 1 AS id, '2026-01-31 12:00:00.000000001'::TIMESTAMP_NS AS v")
    with pytest.raises(lakewake.DataError, match=r"nanoseconds.*column 'v'"):
        table_in(con, "t").sync(db.address, table="t", key="id")


@pytest.mark.parametrize(("name", "message"), [("é" * 32, "longer than 63 bytes"), ("xmin", "system column")])
def test_a_name_that_does_not_fit_is_refused(db, tmp_path, name, message):
    with pytest.raises(lakewake.UnsupportedError, match=f"'{name}'.*{message}"):
        table_of(tmp_path, [1], name).sync(db.address, table="t", key="id")


def test_zeros_of_two_signs_are_different_values_but_one_key(con, db):
    con.execute("CREATE TABLE t AS SELECT unnest(['0', 'NaN']::DOUBLE[]) AS v")
    table_in(con, "t").sync(db.address, table="t", key="v")
    con.execute("UPDATE t SET v = '-0.0'::DOUBLE WHERE v = 0")
    table_in(con, "t").sync(db.address, table="t", key="v")
    assert math.copysign(1, db.run("SELECT min(v) FROM t")[0][0]) == -1
    db.run("UPDATE t SET v = 0 WHERE v = 0")
    assert table_in(con, "t").verify(db.address, table="t", key="v").different == 1
    con.execute("INSERT INTO t VALUES (0)")
    with pytest.raises(lakewake.DataError, match="not unique: v = "):
        table_in(con, "t").sync(db.address, table="u", key="v")


def test_widened_values_equal_those_of_a_fresh_copy(con, db):
    con.execute("CREATE TABLE t (id INT, f FLOAT, d DECIMAL(5,2), n INT, day DATE) USING delta")
    con.execute("ALTER TABLE t SET TBLPROPERTIES ('delta.enableTypeWidening' = 'true')")
    con.execute("INSERT INTO t VALUES (1, 0.1, 1.5, -7, DATE '2026-01-31')")
    table_in(con, "t").sync(db.address, table="t", key="id")
    for change in (
        "id TYPE BIGINT",
        "f TYPE DOUBLE",
        "d TYPE DECIMAL(9,4)",
        "n TYPE DECIMAL(12,1)",
        "day TYPE TIMESTAMP",
    ):
        con.execute(f"ALTER TABLE t ALTER COLUMN {change}")
    assert table_in(con, "t").sync(db.address, table="t", key="id").updated == 0
    table_in(con, "t").sync(db.address, table="fresh", key="id")
    assert db.run("SELECT t::text FROM t") == db.run("SELECT fresh::text FROM fresh")


def test_variants(tmp_path, db):
    rng = random.Random(1)
    values = [Typed("double", -0.0), None, *(random_value(rng) for _ in range(60))]
    variant_table(tmp_path / "t", values).open().sync(db.address, table="t", key="id")
    texts = db.run("SELECT v::text FROM t ORDER BY id")
    assert [parse_exactly(text) for (text,) in texts] == ["-0.0", *map(as_json, values[1:])]
    with pytest.raises(lakewake.DataError, match="zero byte"):
        variant_table(tmp_path / "u", [{"a": "\0"}]).open().sync(db.address, table="u", key="id")
