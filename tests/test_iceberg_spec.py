"""Rules of the Iceberg specification that the corpus does not reach."""

import json
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from support import model
from support.iceberg_builder import IcebergBuilder, avro_record, field, optional, with_id

import lakewake

ID = field(1, "id", "long")
UUID = uuid.UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7")
MOMENT = datetime(1969, 12, 31, 23, 59, 59, 999999, UTC)
POINT = {"type": "struct", "fields": [field(11, "x", "int", **{"initial-default": 4}), field(12, "y", "int")]}
NUMBERS = {"type": "list", "element-id": 13, "element": "int"}
LOOKUP = {"type": "map", "key-id": 14, "key": "int", "value-id": 15, "value": "string"}


def ids(*values):
    return pa.table({"id": pa.array(values, pa.int64())})


def only_value(builder):
    (row,) = builder.open().scan().read_all().to_pylist()
    return row["c"]


def logical(kind, name, **extra):
    base = {"type": "fixed", "name": name, "size": kind} if isinstance(kind, int) else {"type": kind}
    return base | {"logicalType": name} | extra


AVRO_VALUES = [
    ("boolean", "boolean", False, False),
    ("int", "int", 0, 0),
    ("long", "int", -7, -7),
    ("double", "float", 0.5, 0.5),
    ("double", "double", 0.1, 0.1),
    ("decimal(12, 2)", logical(4, "decimal", precision=9, scale=2), Decimal("-1.25"), Decimal("-1.25")),
    ("date", logical("int", "date"), date(1969, 1, 2), date(1969, 1, 2)),
    ("timestamp", logical("int", "date"), date(2020, 1, 2), datetime(2020, 1, 2)),
    ("time", logical("long", "time-micros"), time(1, 2, 3, 4), time(1, 2, 3, 4)),
    ("timestamptz", logical("long", "timestamp-micros"), MOMENT, MOMENT),
    ("string", "string", "", ""),
    ("uuid", logical(16, "uuid"), UUID.bytes, str(UUID)),
    ("fixed[2]", {"type": "fixed", "name": "pair", "size": 2}, b"\0\xff", b"\0\xff"),
    ("binary", "bytes", b"\xff", b"\xff"),
    ("string", "string", None, None),
]


@pytest.mark.parametrize(("kind", "stored_as", "stored", "expected"), AVRO_VALUES)
def test_an_identity_partition_value_fills_an_absent_column(tmp_path, kind, stored_as, stored, expected):
    spec = [{"source-id": 2, "field-id": 1000, "name": "c", "transform": "identity"}]
    builder = IcebergBuilder(tmp_path, [ID, field(2, "c", kind)], spec, [(1000, "c", optional(stored_as))])
    builder.commit(builder.data(ids(1), partition={"c": stored}))
    assert only_value(builder) == expected
    assert builder.open().plan()[0].partition == {"c": expected}


@pytest.mark.parametrize(
    ("kind", "stored_as", "stored", "expected"),
    [
        *AVRO_VALUES,
        (POINT, avro_record("point", (12, "renamed", "int")), {"renamed": 2}, {"x": 4, "y": 2}),
        (NUMBERS, {"type": "array", "items": optional("int")}, [1, None], [1, None]),
        (LOOKUP | {"key": "string"}, {"type": "map", "values": "string"}, {"a": "b"}, [("a", "b")]),
        (
            LOOKUP,
            logical("array", "map", items=avro_record("pair", (14, "key", "int"), (15, "value", "string"))),
            [{"key": 1, "value": "b"}],
            [(1, "b")],
        ),
    ],
)
def test_avro_data_files(tmp_path, kind, stored_as, stored, expected):
    def write(path):
        with open(path, "wb") as file:
            schema = avro_record("row", (9, "dropped", "string"), (2, "old_name", optional(stored_as)))
            fastavro.writer(file, schema, [{"dropped": "x", "old_name": stored}])

    builder = IcebergBuilder(tmp_path, [field(2, "c", kind)])
    builder.commit(builder.file(write, "AVRO"))
    assert only_value(builder) == expected


@pytest.mark.parametrize(
    ("kind", "stored", "expected"),
    [
        ("time", pa.array([3_723_000_004]), time(1, 2, 3, 4)),
        (
            "timestamptz",
            pa.array([1_500_001_000], pa.timestamp("ns", "UTC")),
            datetime(1970, 1, 1, 0, 0, 1, 500001, UTC),
        ),
        ("timestamp", pa.array([datetime(2020, 6, 1, 12)]), datetime(2020, 6, 1, 12)),
        ("uuid", pa.array([UUID.bytes]), str(UUID)),
        ("fixed[2]", pa.array([b"ab"]), b"ab"),
        ("int", pa.array([-3], pa.int8()), -3),
        ("decimal(20,2)", pa.array([Decimal("1.50")]), Decimal("1.50")),
    ],
)
def test_orc_data_files(tmp_path, kind, stored, expected):
    builder = IcebergBuilder(tmp_path, [field(2, "c", kind)])
    builder.commit(builder.file(lambda path: pyarrow.orc.write_table(pa.table({"c": stored}), path), "ORC"))
    assert only_value(builder) == expected


def test_orc_bounds_of_nanoseconds_may_be_microseconds(tmp_path):
    builder = IcebergBuilder(tmp_path, [field(2, "c", "timestamp_ns")], **{"format-version": 3})
    rows = pa.table({"c": pa.array([1_700_000_000 * 10**9], pa.timestamp("ns"))})
    micros = [{"key": 2, "value": (1_700_000_000 * 10**6).to_bytes(8, "little")}]
    builder.commit(
        builder.file(lambda path: pyarrow.orc.write_table(rows, path), "ORC", lower_bounds=micros, upper_bounds=micros)
    )
    assert builder.open().scan(where="c > '2020-01-01'").read_all().num_rows == 1


def test_equal_rows_cancel_across_file_formats_and_promotions(tmp_path):
    fields = [ID, field(2, "x", "double"), field(3, "s", "string")]
    rows = [{"id": n, "x": n / 4, "s": str(n) if n % 9 else None} for n in range(50_000)]
    narrow = pa.Table.from_pylist(rows, pa.schema({"id": pa.int32(), "x": pa.float32(), "s": pa.string()}))

    def write_avro(path):
        with open(path, "wb") as file:
            schema = avro_record("row", (1, "id", "long"), (2, "x", "double"), (3, "s", optional("string")))
            fastavro.writer(file, schema, rows[1:], codec="deflate")

    builder = IcebergBuilder(tmp_path, fields)
    parquet, avro = builder.data(narrow), builder.file(write_avro, "AVRO")
    orc = builder.file(lambda path: pyarrow.orc.write_table(narrow[2:], path, stripe_size=99_999), "ORC")
    builder.commit(parquet)
    builder.commit(avro, removed=[parquet])
    builder.commit(orc, builder.vector(orc, [45_000]), removed=[avro])
    deleted = builder.open().changes(101, mode="commits").read_all()
    assert sorted(deleted["id"].to_pylist()) == [0, 1, 45_002]


@pytest.mark.parametrize(
    ("kind", "default", "expected"),
    [
        ("decimal(30,2)", "2E+20", Decimal("2E+20")),
        ("timestamptz", "1969-12-31T23:59:59.999999+00:00", MOMENT),
        ("binary", "00FF", b"\0\xff"),
        ("double", 1, 1.0),
        (POINT, {}, {"x": 4, "y": None}),
        (POINT, None, None),
        (NUMBERS, [1, 2], [1, 2]),
        (LOOKUP, {"keys": [1], "values": ["a"]}, [(1, "a")]),
        ("unknown", None, None),
    ],
)
def test_initial_defaults(tmp_path, kind, default, expected):
    builder = IcebergBuilder(tmp_path, [ID, field(2, "c", kind, **{"initial-default": default, "write-default": 9})])
    builder.commit(builder.data(ids(1)))
    assert only_value(builder) == expected


def test_the_types_of_format_3(tmp_path):
    variant = pa.array([{"metadata": b"\1\0\0", "value": b"\x0c\x2a"}])
    columns = {
        "variant": variant,
        "timestamp_ns": pa.array([1], pa.timestamp("ns")),
        "timestamptz_ns": pa.array([-1], pa.timestamp("ns", "UTC")),
        "geometry(srid:4326)": pa.array([b"\1"]),
        "geography": pa.array([b"\2"]),
    }
    fields = [field(id, kind, kind) for id, kind in enumerate(columns, 1)]
    builder = IcebergBuilder(tmp_path, fields, **{"format-version": 3})
    builder.commit(builder.data(pa.table(columns)))
    assert builder.open().scan().read_all().equals(pa.table(columns))


@pytest.mark.parametrize(
    "kind",
    [pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())],
    ids=lambda kind: str(kind)[:12],
)
def test_layouts_that_arrow_remembers_in_a_file(tmp_path, kind):
    builder = IcebergBuilder(tmp_path, [field(1, "s", "string"), field(2, "c", NUMBERS | {"element": "string"})])
    builder.commit(builder.data(pa.table({"s": pa.array(["a"], kind), "c": pa.array([["a"]], pa.large_list(kind))})))
    assert model.rows_of(builder.open().scan()) == [("a", ("a",))]


def test_a_file_without_ids_goes_by_the_name_mapping(tmp_path):
    mapping = [{"field-id": 1, "names": ["old", "id"]}, {"field-id": 2, "names": ["c"], "fields": []}]
    # Its nested ids contradict the schema's, so names decide there.
    mapping[1]["fields"] = [{"field-id": 1, "names": ["x"]}, {"field-id": 11, "names": ["y"]}]
    fields = [ID, field(2, "c", POINT), field(3, "unmapped", "long")]
    builder = IcebergBuilder(tmp_path, fields, properties={"schema.name-mapping.default": json.dumps(mapping)})
    rows = pa.table({"OLD": [5], "c": [{"x": 1, "y": 2}], "unmapped": [9]})
    builder.commit(builder.file(lambda path: pq.write_table(rows, path)))
    assert builder.open().scan().read_all().to_pylist() == [{"id": 5, "c": {"x": 1, "y": 2}, "unmapped": None}]


def test_a_type_that_cannot_be_converted_is_refused(tmp_path):
    builder = IcebergBuilder(tmp_path, [ID])
    builder.commit(builder.data(pa.table([["1"]], schema=pa.schema([with_id(1, "id", pa.string())]))))
    with pytest.raises(lakewake.UnsupportedError, match=r"data/0.*column 'id' as string"):
        builder.open().scan().read_all()


def test_only_position_deletes_reach_rows_of_their_own_commit(tmp_path):
    builder = IcebergBuilder(tmp_path, [ID])
    file = builder.data(ids(1, 2))
    builder.commit(file, builder.position_delete(file, [0]), builder.equality_delete(ids(2)))
    assert model.changes_of(builder.open().changes()) == {("insert", (2,)): 1}


def test_rolling_back_an_equality_delete_restores_only_its_rows(tmp_path):
    builder = IcebergBuilder(tmp_path, [ID])
    file = builder.data(ids(1, 2, 2, 3))
    builder.commit(file)
    by_key = builder.equality_delete(ids(2, 3))
    builder.commit(by_key)
    builder.commit(builder.position_delete(file, [0, 3]), removed=[by_key])
    table = builder.open()
    assert [task.kind for task in table.plan()] == ["DeletedRows", "RestoredRows"]
    assert model.changes_of(table.changes()) == {("delete", (1,)): 1, ("insert", (2,)): 2}


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2"])
def test_manifest_codecs(tmp_path, codec):
    builder = IcebergBuilder(tmp_path, [ID])
    builder.commit(builder.data(ids(1)), codec=codec)
    assert model.rows_of(builder.open().scan()) == [(1,)]


@pytest.mark.parametrize(
    ("metadata", "named"),
    [
        ({"format-version": 4}, "format version 4"),
        ({"schemas": [{"schema-id": 0, "type": "struct", "fields": [field(1, "c", "hologram")]}]}, "type 'hologram'"),
        ({"encryption-keys": [{"key-id": "k"}]}, "encryption"),
    ],
)
def test_what_is_unknown_is_refused_by_name(tmp_path, metadata, named):
    with pytest.raises(lakewake.UnsupportedError, match=named):
        IcebergBuilder(tmp_path, [ID], **metadata).open()


@pytest.mark.parametrize(
    ("entry", "named"),
    [
        ({"key_metadata": b"key"}, "encryption"),
        ({"file_format": "VORTEX"}, "VORTEX"),
        ({"file_path": "gs://b/x"}, "gs:"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_by_name(tmp_path, entry, named):
    builder = IcebergBuilder(tmp_path, [ID])
    builder.commit(builder.data(ids(1)) | entry)
    with pytest.raises(lakewake.UnsupportedError, match=named):
        builder.open().scan().read_all()


def test_a_table_without_snapshots_is_empty(tmp_path):
    table = IcebergBuilder(tmp_path, [ID], **{"current-snapshot-id": -1}).open()
    assert (table.versions(), table.plan(), table.scan().read_all()) == ([], [], ids())
    assert table.changes().read_all().column_names == ["id", "_change_type"]
