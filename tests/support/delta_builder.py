"""Writes a Delta table action by action, so that a test controls every file."""

import json
from itertools import count

import pyarrow as pa
import pyarrow.parquet as pq

import lakewake

from .vectors import framed_vector

VARIANT = pa.struct([("metadata", pa.binary()), ("value", pa.binary())])
PRIMITIVES = {
    pa.bool_(): "boolean",
    pa.int8(): "byte",
    pa.int16(): "short",
    pa.int32(): "integer",
    pa.int64(): "long",
    pa.float32(): "float",
    pa.float64(): "double",
    pa.string(): "string",
    pa.binary(): "binary",
    pa.date32(): "date",
    pa.timestamp("us", "UTC"): "timestamp",
    pa.timestamp("us"): "timestamp_ntz",
}
ROW_TRACKING = {
    "delta.enableRowTracking": "true",
    "delta.rowTracking.materializedRowIdColumnName": "_id",
    "delta.rowTracking.materializedRowCommitVersionColumnName": "_version",
}


def delta_type(kind):
    if kind == VARIANT:
        return "variant"
    if pa.types.is_decimal(kind):
        return f"decimal({kind.precision},{kind.scale})"
    if pa.types.is_map(kind):
        return {"type": "map", "keyType": delta_type(kind.key_type), "valueType": delta_type(kind.item_type)}
    if pa.types.is_list(kind):
        return {"type": "array", "elementType": delta_type(kind.value_type)}
    if pa.types.is_struct(kind):
        fields = [{"name": f.name, "type": delta_type(f.type), "nullable": True, "metadata": {}} for f in kind]
        return {"type": "struct", "fields": fields}
    return PRIMITIVES[kind]


def metadata(schema, configuration=None, partition_columns=()):
    text = json.dumps(delta_type(pa.struct(schema)))
    body = {"schemaString": text, "partitionColumns": list(partition_columns), "configuration": configuration or {}}
    return {"metaData": {"id": "test", "format": {"provider": "parquet", "options": {}}, **body}}


def protocol(version=3, features=("deletionVectors", "timestampNtz")):
    return {
        "protocol": {
            "minReaderVersion": version,
            "minWriterVersion": 7,
            "writerFeatures": list(features),
            "readerFeatures": list(features),
        }
    }


def remove(action, **changed):
    return {"remove": {**action["add"], **changed}}


class DeltaBuilder:
    """Version 0 is the empty table."""

    def __init__(self, path, schema, configuration=None, partition_columns=()):
        self.path = path
        self.version = -1
        self._names = count()
        self._next_row_id = 0
        (path / "_delta_log").mkdir(parents=True)
        self.commit(protocol(), metadata(schema, configuration, partition_columns))

    def open(self):
        return lakewake.open_table(self.path)

    def commit_file(self, version):
        return self.path / "_delta_log" / f"{version:020}.json"

    def commit(self, *actions):
        self.version += 1
        self.commit_file(self.version).write_text("".join(json.dumps(action) + "\n" for action in actions))
        return self.version

    def add(self, rows, writer_options=None, **fields):
        name = f"{next(self._names)}.parquet"
        pq.write_table(rows, self.path / name, **(writer_options or {}))
        lineage = {"baseRowId": self._next_row_id, "defaultRowCommitVersion": self.version + 1}
        self._next_row_id += rows.num_rows
        size = (self.path / name).stat().st_size
        return {"add": {"path": name, "size": size, "dataChange": True, "partitionValues": {}, **lineage, **fields}}

    def change_file(self, rows, kind):
        rows = rows.append_column("_change_type", pa.array([kind] * rows.num_rows, pa.string()))
        return {"cdc": self.add(rows, dataChange=False)["add"]}

    def with_vector(self, action, positions):
        """The same file with these rows deleted."""
        path = self.path / f"{next(self._names)}.bin"
        framed = framed_vector(positions)
        path.write_bytes(b"\1" + framed)
        sizes = {"offset": 1, "sizeInBytes": len(framed) - 8, "cardinality": len(positions)}
        descriptor = {"storageType": "p", "pathOrInlineDv": path.as_uri(), **sizes}
        return {"add": {**action["add"], "dataChange": True, "deletionVector": descriptor}}
