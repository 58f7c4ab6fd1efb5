"""What the tests of writing share."""

import os
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, QueryBuilder
from pyiceberg.catalog.sql import SqlCatalog

import lakewake
from lakewake import _core

MERGE_ON_READ = ", ".join(f"'write.{verb}.mode' = 'merge-on-read'" for verb in ("update", "delete", "merge"))

# What to put in CREATE TABLE for each kind of table.
KINDS = {
    "iceberg-v3": "USING iceberg",
    "iceberg-v3-mor": f"TBLPROPERTIES ({MERGE_ON_READ})",
    "iceberg-v2": "TBLPROPERTIES ('format-version' = '2')",
    "iceberg-v2-mor": f"TBLPROPERTIES ('format-version' = '2', {MERGE_ON_READ})",
    "delta-plain": "USING delta",
    "delta-mor": "USING delta TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')",
    "delta-feed": "USING delta TBLPROPERTIES ('delta.enableChangeDataFeed' = 'true', 'delta.checkpointInterval' = '3')",
    "delta-tracked-mor": f"USING delta TBLPROPERTIES ('delta.enableRowTracking' = 'true', {MERGE_ON_READ})",
}
FORMATS = ("iceberg", "delta")
each_format = pytest.mark.parametrize("kind", FORMATS)


class Clock:
    """Sets lakewake's clock ahead or back, in this process."""

    def __init__(self):
        self.lead = 0

    def advance(self, days):
        self.lead += int(days * 86_400)
        _core.set_clock_lead(self.lead)


def observed(warehouse, observer):
    """A connection that calls `observer(path, is_done)` before and after each write. What it raises fails the write."""
    return lakewake.Connection(_core.Session(os.fsencode(warehouse), b"", observer))


def rows(con, sql, *values):
    return con.execute(sql, values).fetchall()


def value(con, sql, *values):
    [(only,)] = rows(con, sql, *values)
    return only


def bag(con, sql, *values):
    return Counter(map(repr, rows(con, sql, *values)))


def ddl(con, table):
    """The statements that would make the table again, under the name x."""
    return value(con, f"SHOW CREATE TABLE {table}").replace(f"TABLE {table} ", "TABLE x ")


def folder_of(con, table):
    return Path(value(con, f"SELECT location FROM {table}$metadata"))


def files_in(folder):
    return {str(path) for path in Path(folder).rglob("*") if path.is_file()}


def data_files(folder):
    return {path for path in files_in(folder) if path.endswith(".parquet") and "_delta_log" not in path}


def contents(folder):
    return {path: Path(path).read_bytes() for path in files_in(folder)}


def describe_stream(con, name):
    return con.execute(f"DESCRIBE STREAM {name}").arrow().to_pylist()[0]


def pyiceberg_catalog(warehouse, settings=()):
    uri = f"sqlite:///{warehouse}/catalog.db"
    return SqlCatalog("lakewake", uri=uri, warehouse=f"file://{warehouse}", **dict(settings))


def read_elsewhere(con, warehouse, table):
    """The table as PyIceberg reads it through the catalog, or deltalake from its folder."""
    folder = folder_of(con, table)
    if (folder / "_delta_log").exists():
        return pa.table(QueryBuilder().register("t", DeltaTable(folder)).execute("SELECT * FROM t").read_all())
    return pyiceberg_catalog(warehouse).load_table(f"main.public.{table}").scan().to_arrow()
