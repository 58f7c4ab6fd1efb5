"""Variants are read in any encoding or shredding, compared by value, and shown as JSON."""

import csv
import io
import json
import math
import random
from fractions import Fraction

import fastavro
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from support.command import output, run
from support.delta_builder import DeltaBuilder, protocol, remove
from support.iceberg_builder import IcebergBuilder, avro_record, field, optional
from support.seeds import repeats, seeded
from support.variants import (
    LEAVES,
    VARIANT,
    Typed,
    as_json,
    encoded,
    parse_exactly,
    random_value,
    shredded,
    variant_table,
)
from support.warehouses import rows, value

import lakewake

EMPTY = b"\1\0\0"
ONE_KEY = b"\1\1\0\1a"
SEVEN = b"\x0c\7"
ORDER = {
    "id": Fraction(7),
    "total": Fraction("12345678901234567890.123456789"),
    "tags": ["new", None],
    "day": Typed("date", 1),
}
ORDER_JSON = '{"day":"1970-01-02","id":7,"tags":["new",null],"total":12345678901234567890.123456789}'


def numbered(column):
    return pa.table({"id": range(len(column)), "v": column})


def scanned(path, column, **writer_options):
    builder = IcebergBuilder(path, [field(1, "id", "long"), field(2, "v", "variant")], **{"format-version": 3})
    builder.commit(builder.data(numbered(column), writer_options))
    read = builder.open().scan().read_all().sort_by("id")
    read.validate(full=True)
    assert read["v"].type == VARIANT
    return read["v"].to_pylist()


def changed_ids(table, **options):
    return sorted(set(table.changes(**options).read_all()["id"].to_pylist()))


@pytest.mark.parametrize("seed", range(repeats(12, soak=300)))
def test_any_shredding_gives_the_canonical_bytes_and_the_json(tmp_path, con, seed):
    rng = seeded(seed)
    values = [random_value(rng) for _ in range(150)]
    options = {"store_schema": rng.random() < 0.5, "store_decimal_as_integer": rng.random() < 0.5, "row_group_size": 70}
    assert scanned(tmp_path / "t", shredded(values, rng), **options) == [encoded(one) for one in values]
    con.execute("CREATE TABLE t LOCATION ?", [str(tmp_path / "t")])
    texts = rows(con, "SELECT v::JSON FROM t ORDER BY id")
    assert [parse_exactly(text) for (text,) in texts] == list(map(as_json, values))


@pytest.mark.parametrize("leaf", LEAVES, ids=str)
def test_each_shredded_type_without_a_value_column(tmp_path, leaf):
    rng = random.Random(1)
    values = [random_value(rng, 0) for _ in range(400)]
    column = shredded(values, rng, [("value", pa.binary()), ("typed_value", leaf)])
    is_typed = column.field("typed_value").is_valid().to_pylist()
    assert any(is_typed)
    typed_only = pa.StructArray.from_arrays(
        [column.field("typed_value"), column.field("metadata")], ["typed_value", "metadata"]
    )
    assert scanned(tmp_path, typed_only) == [
        encoded(one if fits else None) for one, fits in zip(values, is_typed, strict=True)
    ]


def test_large_containers(tmp_path):
    values = [{f"key {n}": "x" * n for n in range(400)}, [None] * 256, [None] * 255]
    assert scanned(tmp_path, shredded(values, random.Random(1))) == list(map(encoded, values))


def test_missing_and_null(tmp_path):
    def stored(**parts):
        return {"metadata": ONE_KEY, **parts}

    group = pa.struct([("value", pa.binary()), ("typed_value", pa.list_(pa.struct([("value", pa.binary())])))])
    kind = pa.struct([*VARIANT, ("typed_value", pa.struct([("a", group)])), ("_later", pa.int8())])
    fields = [{}, None, {"value": b"\0"}, {"typed_value": []}, {"typed_value": [{}, None, {"value": SEVEN}]}]
    column = pa.array([None, stored(), *(stored(typed_value={"a": one}) for one in fields)], kind)
    expected = [None, {}, {}, {"a": None}, {"a": []}, {"a": [None, None, Fraction(7)]}]
    assert scanned(tmp_path, column) == [None, *map(encoded, expected)]


def test_variants_inside_other_values(tmp_path, con):
    rng = random.Random(2)
    values = [ORDER, *(random_value(rng) for _ in range(39))]
    offsets = pa.array(range(41), pa.int32())
    nested = pa.StructArray.from_arrays(
        [
            shredded(values, rng),
            pa.ListArray.from_arrays(offsets, shredded(values, rng)),
            pa.MapArray.from_arrays(offsets, pa.array(["k"] * 40), shredded(values, rng)),
        ],
        ["one", "many", "named"],
    )
    kind = pa.struct([("one", VARIANT), ("many", pa.list_(VARIANT)), ("named", pa.map_(pa.string(), VARIANT))])
    builder = DeltaBuilder(tmp_path / "t", pa.schema([("id", pa.int64()), ("v", kind)]))
    builder.commit(builder.add(numbered(nested)))
    expected = [{"one": one, "many": [one], "named": [("k", one)]} for one in map(encoded, values)]
    assert builder.open().scan().read_all().sort_by("id")["v"].to_pylist() == expected
    con.execute("CREATE TABLE t LOCATION ?", [str(builder.path)])
    [texts] = rows(
        con,
        "SELECT v.one:id, v.many[1]:id, v::JSON ->> '$.named.k.id', to_json(v.many) ->> '$[0].id' FROM t WHERE id = 0",
    )
    assert texts == ("7",) * 4
    with pytest.raises(lakewake.Error, match="Start the path at the variant"):
        con.execute("SELECT v:one.id AS id FROM t")
    for cast in ("v::VARIANT", "v.many::VARIANT[]"):
        with pytest.raises(lakewake.Error, match="Cast the variant itself"):
            con.execute(f"SELECT variant_typeof({cast}::VARIANT) FROM t")


@pytest.mark.parametrize("form", ["PARQUET", "ORC", "AVRO"])
def test_a_required_variant_in_a_null_struct(tmp_path, form):
    def write(path):
        if form == "AVRO":
            parts = {"type": "record", "name": "parts", "fields": [{"name": f.name, "type": "bytes"} for f in VARIANT]}
            outer = avro_record("outer", (2, "inner", avro_record("inner", (3, "v", parts))))
            with open(path, "wb") as file:
                fastavro.writer(file, avro_record("row", (1, "s", optional(outer))), stored)
            return
        variant = required(3, "v", pa.struct(f.with_nullable(False) for f in VARIANT))
        outer = required(1, "s", pa.struct([required(2, "inner", pa.struct([variant]))])).with_nullable(True)
        (pq if form == "PARQUET" else pyarrow.orc).write_table(pa.Table.from_pylist(stored, pa.schema([outer])), path)

    def required(id, name, kind):
        return pa.field(name, kind, False, {"PARQUET:field_id" if form == "PARQUET" else "iceberg.id": str(id)})

    def struct_of(id, name, kind):
        return {"type": "struct", "fields": [field(id, name, kind, required=True)]}

    stored = [{"s": None}, {"s": {"inner": {"v": encoded(ORDER, random.Random(1))}}}]
    columns = [field(1, "s", struct_of(2, "inner", struct_of(3, "v", "variant")))]
    builder = IcebergBuilder(tmp_path, columns, **{"format-version": 3})
    builder.commit(builder.file(write, form, record_count=2))
    assert builder.open().scan().read_all()["s"].to_pylist() == [None, {"inner": {"v": encoded(ORDER)}}]


def test_equality_deletes_compare_by_value(tmp_path):
    builder = IcebergBuilder(tmp_path, [field(1, "id", "long"), field(2, "v", "variant")], **{"format-version": 3})
    builder.commit(builder.data(numbered(shredded([ORDER, "tea"], random.Random(1)))))
    builder.commit(builder.equality_delete(pa.table({"v": shredded([ORDER], random.Random(2))})))
    assert builder.open().scan().read_all()["id"].to_pylist() == [1]


def test_change_data_files_compare_by_value(tmp_path):
    def stored(values, seed):
        return numbered(shredded(values, random.Random(seed)))

    schema = pa.schema([("id", pa.int64()), ("v", VARIANT)])
    builder = DeltaBuilder(tmp_path / "t", schema, {"delta.enableChangeDataFeed": "true"})
    same = [f"row {n}" for n in range(2000)]  # These make the change data files the shorter way.
    stats = json.dumps({"numRecords": 2002})
    builder.commit(first := builder.add(stored([ORDER, "tea", *same], 1), stats=stats))
    builder.commit(
        {"commitInfo": {"engineInfo": "Apache-Spark/4.1.4 Delta-Lake/4.4.1", "operation": "MERGE"}},
        remove(first),
        builder.add(stored([ORDER, "jam", *same], 1), stats=stats),
        builder.change_file(stored([ORDER, "tea"], 2), "update_preimage"),
        builder.change_file(stored([ORDER, "jam"], 3), "update_postimage"),
    )
    (builder.path / first["add"]["path"]).unlink()
    assert changed_ids(builder.open()) == [1]


def nested_arrays(depth):
    data = b"\0"
    for _ in range(depth):
        data = b"\7\1\0\0" + len(data).to_bytes(2, "little") + data
    return data


def shared_halves(depth):
    """Both elements of each array are the same bytes, so the tree doubles with each level."""
    data = b"\0"
    for _ in range(depth):
        data = b"\7\2\0\0\0\0" + len(data).to_bytes(2, "little") + data
    return data


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ({"value": SEVEN, "typed_value": 7}, "both a value and a typed_value"),
        ({"value": SEVEN, "typed_value": [{"value": SEVEN}]}, "both a value and a typed_value"),
        ({"value": SEVEN, "typed_value": {"a": {"value": SEVEN}}}, "both a value and a typed_value"),
        ({"value": b"\2\1\0\0\1\0", "typed_value": {"a": {"value": SEVEN}}}, "key 'a', which is also shredded"),
        ({"typed_value": pa.scalar(7, pa.uint32())}, "shredded as uint32"),
        ({"typed_value": pa.scalar(7, pa.timestamp("ms"))}, "shredded as timestamp"),
        ({"typed_value": pa.scalar(b"abcd", pa.binary(4))}, "shredded as fixed_size_binary"),
        ({"typed_value": {"a": 7}}, "not a group"),
        ({"value": SEVEN, "other": 7}, "unexpected field 'other'"),
        ({}, "neither"),
        ({"value": 7}, "must be binary"),
        ({"metadata": pa.scalar(None, pa.binary()), "value": SEVEN}, "metadata is null"),
        ({"metadata": b"\2\0\0", "value": SEVEN}, "unknown version 2"),
        ({"metadata": b"\1\2\0\1\0a", "value": SEVEN}, "ends in the middle"),
        ({"metadata": EMPTY, "value": b"\2\1\0\0\1\0"}, "key that its metadata lacks"),
        ({"value": b""}, "ends in the middle"),
        ({"value": b"\x13\xff\xff\xff\xff"}, "ends in the middle"),
        ({"value": b"\xfc"}, "unknown type 63"),
        ({"value": b"\5\xff"}, "not UTF-8"),
        ({"value": b"\x20\x27\1\0\0\0"}, "more than 38 digits"),
        ({"value": b"\x44" + b"\xff" * 8}, "outside the day"),
        ({"value": b"\2\2\0\0\0\1\2\0\0"}, "key 'a' twice"),
        ({"value": nested_arrays(1001)}, "deeper than the limit"),
        ({"value": shared_halves(100)}, "overlap"),
    ],
)
def test_what_is_not_a_variant_is_refused(tmp_path, stored, message):
    parts = {name: pa.array([part]) for name, part in ({"metadata": ONE_KEY} | stored).items()}
    with pytest.raises(lakewake.Error, match=f"variant 'v'.*{message}"):
        scanned(tmp_path, pa.StructArray.from_arrays(list(parts.values()), list(parts)))


def test_a_long_key_in_many_objects_is_refused(tmp_path, con):
    objects = [{"k" * 2**20: None}] * 1025
    elements = [("typed_value", pa.list_(pa.struct([("value", pa.binary())])))]
    with pytest.raises(lakewake.Error, match="limit of 1 GiB"):
        scanned(tmp_path / "t", shredded([objects], None, elements))
    con.register("t", pa.table({"v": [encoded(objects)]}))
    with pytest.raises(lakewake.Error, match="limit of 1 GiB"):
        rows(con, "SELECT v::JSON FROM t")


def test_int96_is_refused(tmp_path):
    column = shredded([Typed("instant", 0)], None, [("typed_value", pa.timestamp("us", "UTC"))])
    with pytest.raises(lakewake.UnsupportedError, match="'v' as INT96"):
        scanned(tmp_path, column, use_deprecated_int96_timestamps=True)


def test_the_deepest_variant(tmp_path, con):
    scanned(tmp_path / "t", pa.array([{"metadata": EMPTY, "value": nested_arrays(1000)}]))
    con.execute("CREATE TABLE t LOCATION ?", [str(tmp_path / "t")])
    assert value(con, "SELECT v::VARCHAR FROM t") == "[" * 1000 + "null" + "]" * 1000


@pytest.mark.parametrize("seed", range(repeats(1, soak=30)))
def test_damaged_bytes_are_read_or_refused(seed):
    rng = seeded(seed)
    damaged = [encoded(random_value(rng), rng) for _ in range(1000)]
    for one in damaged:
        data = bytearray(one[part := rng.choice(["metadata", "value", "value"])])
        data[rng.randrange(len(data))] = rng.randrange(256)
        one[part] = bytes(data)
    with lakewake.connect() as con:
        con.register("t", pa.table({"v": damaged}))
        texts = [text for (text,) in rows(con, "SELECT TRY_CAST(v AS JSON) FROM t")]
    assert 100 < len([json.loads(text) for text in texts if text is not None]) < 900


@pytest.mark.parametrize("seed", range(repeats(3, soak=100)))
def test_only_a_new_value_is_a_change(tmp_path, con, seed):
    rng = seeded(seed)
    before = [random_value(rng) for _ in range(120)]
    after = [random_value(rng) if rng.random() < 0.2 else one for one in before]
    expected = [id for id in range(120) if encoded(before[id]) != encoded(after[id])]
    builder = variant_table(tmp_path / "t")
    builder.commit(first := builder.add(numbered(shredded(before, rng))))
    con.execute("CREATE TABLE t LOCATION ?", [str(builder.path)])
    con.execute("CREATE STREAM s ON TABLE t KEY (id)")
    con.execute(
        "CREATE DYNAMIC TABLE d TARGET_LAG = DOWNSTREAM REFRESH_MODE = INCREMENTAL "
        "AS SELECT id, v, v:a AS a, to_json(v) AS j, [to_json([one]) FOR one IN [v]] AS l FROM t"
    )
    builder.commit(remove(first), second := builder.add(numbered(shredded(before, rng))))
    assert changed_ids(builder.open()) == rows(con, "FROM s") == []
    builder.commit(remove(second), builder.add(numbered(shredded(after, rng))))
    assert changed_ids(builder.open()) == changed_ids(builder.open(), key="id") == expected
    assert rows(con, "SELECT DISTINCT id FROM s ORDER BY id") == [(id,) for id in expected]
    con.execute("ALTER DYNAMIC TABLE d REFRESH")
    query = "SELECT id, v, v:a AS a, v::JSON, ['[' || v::VARCHAR || ']'] FROM t ORDER BY id"
    assert rows(con, "FROM d ORDER BY id") == rows(con, query)
    other = variant_table(tmp_path / "other", before)
    lines = output("diff", other.path, builder.path, "--format", "jsonl").splitlines()
    assert sorted({json.loads(line)["id"] for line in lines}) == expected


def test_look_alikes_differ(tmp_path):
    values = [None, False, True, "1", Fraction(1), Fraction(1, 10), [], {}, [None], {"a": None}, Typed("binary", b"1")]
    values += [Typed(kind, 1000) for kind in ("float", "double", "date", "time", "instant", "local")]
    values += [Typed("double", real) for real in (0.0, -0.0, 1.0, math.nan)]
    pairs = [(old, new) for old in values for new in values]
    builder = variant_table(tmp_path / "t")
    builder.commit(first := builder.add(numbered(shredded([old for old, _ in pairs], random.Random(1)))))
    builder.commit(remove(first), builder.add(numbered(shredded([new for _, new in pairs], random.Random(2)))))
    assert changed_ids(builder.open()) == [id for id, (old, new) in enumerate(pairs) if old is not new]


@pytest.mark.parametrize("suffix", ["", "-preview"])
def test_delta_features(tmp_path, suffix):
    builder = variant_table(tmp_path / "t", [ORDER])
    builder.commit(protocol(features=["variantType" + suffix, "variantShredding" + suffix]))
    assert builder.open().scan().read_all()["v"].to_pylist() == [encoded(ORDER)]


def test_the_command_line_shows_json(tmp_path):
    path = variant_table(tmp_path / "t", [ORDER, "tea", None]).path
    assert ORDER_JSON in output("changes", path, "--format", "table")
    assert ORDER_JSON in output("log", path, "--where", "id = 0")
    as_csv = csv.DictReader(io.StringIO(output("changes", path, "--format", "csv")))
    assert [row["v"] for row in as_csv] == [ORDER_JSON, '"tea"', "null"]
    lines = output("changes", path, "--format", "jsonl").splitlines()
    assert [parse_exactly(line)["v"] for line in lines] == [as_json(ORDER), "tea", None]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("v::JSON", ORDER_JSON),
        ("v::VARCHAR", ORDER_JSON),
        ("v:total", "12345678901234567890.123456789"),
        ("v:tags[0]", "new"),
        ("v:day::date::varchar", "1970-01-02"),
        ("v ->> '$.id'", "7"),
        ("json_extract_string(v, '$.tags[0]')", "new"),
        ("json_type(v, '$.tags[1]')", "NULL"),
        ("to_json(v)", ORDER_JSON),
        ("json_object('order', v, 'more', [v, NULL])", f'{{"order":{ORDER_JSON},"more":[{ORDER_JSON},null]}}'),
        ("{'order': v}::JSON", f'{{"order":{ORDER_JSON}}}'),
        ("variant_typeof((v::VARIANT).day)", "DATE"),
        ("list_transform([v], lambda one: to_json(one))[1]", ORDER_JSON),
        ("[[json_array(one, v) FOR one IN many] FOR many IN [[v]]][1][1]", f"[{ORDER_JSON},{ORDER_JSON}]"),
        ("[variant_typeof((one::VARIANT).day) FOR one IN [v]][1]", "DATE"),
        ("to_json(map([v], [1]))", json.dumps({ORDER_JSON: 1}, separators=",:")),
        ("json_group_array(v) ->> '$[0].id'", "7"),
        ("(SELECT count(*) FROM LATERAL FLATTEN(v:tags))", 2),
        ("v.value", encoded(ORDER)["value"]),
        ("v", encoded(ORDER)),
    ],
)
def test_sql(tmp_path, con, expression, expected):
    con.execute("CREATE TABLE t LOCATION ?", [str(variant_table(tmp_path / "t", [ORDER]).path)])
    con.execute("CREATE TABLE copied AS FROM t")
    for table in ("t", "copied"):
        assert con.execute(f"SELECT {expression} AS x FROM {table}").arrow()["x"].to_pylist() == [expected]


def test_copies_and_exports(tmp_path, con):
    con.execute("CREATE TABLE t LOCATION ?", [str(variant_table(tmp_path / "t", [ORDER]).path)])
    con.execute(
        f"CREATE TABLE copied AS FROM t; COPY (FROM t) TO '{tmp_path}/t.json'; COPY (FROM t) TO '{tmp_path}/t.csv'"
    )
    assert (tmp_path / "t.json").read_text() == f'{{"id":0,"v":{ORDER_JSON}}}\n'
    assert [row["v"] for row in csv.DictReader(io.StringIO((tmp_path / "t.csv").read_text()))] == [ORDER_JSON]
    for source in ("t.json", "t.csv"):
        with pytest.raises(lakewake.DataError, match="'v'"):
            con.execute(f"COPY copied FROM '{tmp_path / source}'")
    con.execute("DELETE FROM copied")
    assert ORDER_JSON in str(rows(con, "REVERT TABLE copied VERSION 'latest' DRY RUN"))


def test_a_struct_that_only_has_the_shape(con):
    shaped = "{'metadata': 'a'::BLOB, 'value': 'b'::BLOB}"
    assert '{"metadata":"61","value":"62"}' in output("sql", "-c", f"SELECT {shaped} AS s", "--format", "jsonl")
    with pytest.raises(lakewake.Error, match="Cast its fields one by one"):
        rows(con, f"SELECT {shaped}::JSON")


@pytest.mark.parametrize(
    "statement", ["DELETE FROM t", "INSERT INTO t FROM t", "OPTIMIZE t", "REVERT TABLE t VERSION 1"]
)
def test_writes_are_refused(tmp_path, con, statement):
    builder = variant_table(tmp_path / "t", [ORDER])
    con.execute("CREATE TABLE t LOCATION ?", [str(builder.path)])
    with pytest.raises(lakewake.UnsupportedError, match="'v' is a variant"):
        con.execute(statement)


@pytest.mark.parametrize("form", ["iceberg", "delta"])
def test_a_diff_with_a_copy(tmp_path, con, form):
    con.execute("CREATE TABLE t LOCATION ?", [str(variant_table(tmp_path / "t", [ORDER, "a", "b"]).path)])
    con.execute(f"CREATE TABLE cp USING {form} AS FROM t")
    for sides in ("'t', 'cp'", "'cp', 't'"):
        assert rows(con, f"FROM diff({sides}, key := 'id')") == []
    con.execute("UPDATE cp SET v = (SELECT v FROM t WHERE id = 2) WHERE id = 1")
    assert sorted(rows(con, "SELECT id, v::TEXT FROM diff('t', 'cp', key := 'id')")) == [(1, '"a"'), (1, '"b"')]


def test_errors_say_how_to_look_inside(tmp_path, con):
    path = variant_table(tmp_path / "t", [ORDER, "a"]).path
    con.execute("CREATE TABLE t LOCATION ?", [str(path)])
    for part in ("v.id", "v['id']"):
        with pytest.raises(lakewake.Error, match="as in v:name"):
            rows(con, f"SELECT {part} FROM t")
    assert "(v->>'n')" in run("changes", path, "--where", "v:id::INT = 7").stderr


@pytest.mark.parametrize("where", ["(v->>'id')::INT = 7", "v::TEXT LIKE '%new%'", "(to_json([v])->>'$[0].id') = '7'"])
def test_a_condition_sees_the_json(tmp_path, where):
    path = variant_table(tmp_path / "t", [ORDER, "a"]).path
    assert output("changes", path, "--where", where, "--columns", "id", "--format", "csv").split()[1:] == ["0,insert"]
