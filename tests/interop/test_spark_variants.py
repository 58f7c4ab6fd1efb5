"""lakewake reads the variants that Spark shreds, and sees no change where Spark only shreds them."""

import json
import random

import pyarrow.parquet as pq
import pytest
from support.variants import parse_exactly
from support.warehouses import rows


def documents():
    rng = random.Random(1)
    for id in range(300):
        fields = {
            "id": rng.choice([id, id * 10**12, "seven" if id % 50 == 0 else 0]),
            "price": rng.choice([1, 1.5, 20.25]),
            "real": 1.5e300,
            "tags": rng.choices(["tea", "é", None], k=id % 3),
            "owner": {"name": "x" * id, "ok": id % 2 == 0, "items": [{"n": id}, {}]},
            f"rare {id}": None,
        }
        document = {key: part for key, part in fields.items() if rng.random() < 0.8}
        yield id, json.dumps(document if id % 100 else rng.choice([[1], "text"])) if id != 7 else None


@pytest.mark.parametrize("form", ["delta", "iceberg"])
def test_shredded_by_spark(spark, con, warehouse, tmp_path, form):
    spark.createDataFrame(list(documents()), "id int, text string").coalesce(1).createOrReplaceTempView("documents")
    select = """SELECT id, parse_json(text) AS v,
        to_variant_object(named_struct('day', date_from_unix_date(id), 'moment', timestamp_seconds(id))) AS w
        FROM documents"""
    if form == "delta":
        folder, table = tmp_path / "t", f"delta.`{tmp_path / 't'}`"
        plain, shredding = "'delta.enableVariantShredding' = 'false'", "'delta.enableVariantShredding' = 'true'"
    else:
        folder, table = warehouse, "lakewake.main.public.t"
        plain, shredding = "'format-version' = '3'", "'write.parquet.shred-variants' = 'true'"
    spark.sql(f"CREATE TABLE {table} USING {form} TBLPROPERTIES ({plain}) AS {select}")
    spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ({shredding})")
    spark.sql(f"INSERT OVERWRITE {table} {select.replace('(text)', '(if(id = 5, 5 || space(0), text))')}")
    files = [path for path in folder.rglob("*.parquet") if "_delta_log" not in path.parts]
    assert sorted("typed_value" in str(pq.read_metadata(path).schema) for path in files) == [False, True]

    if form == "delta":
        con.execute("CREATE TABLE t LOCATION ?", [str(folder)])
    in_spark = spark.sql(f"SELECT to_json(v) FROM {table} ORDER BY id").collect()
    read = rows(con, "SELECT v::JSON FROM t ORDER BY id")
    assert [text and parse_exactly(text) for (text,) in read] == [text and parse_exactly(text) for (text,) in in_spark]
    assert rows(con, "SELECT w::JSON FROM t WHERE id = 1") == [
        ('{"day":"1970-01-02","moment":"1970-01-01T00:00:01Z"}',)
    ]
    assert rows(con, "SELECT id FROM t WHERE v IS NULL") == [(7,)]
    assert rows(con, "SELECT id FROM changes('t', identity => 'value')") == [(5,), (5,)]
