"""Clones share objects in a store, whichever database holds the catalog."""

import pytest
from support.warehouses import KINDS, rows

import lakewake


@pytest.mark.parametrize(
    ("kind", "catalog"), [("iceberg-v2-mor", "warehouse"), ("iceberg-v3-mor", "database"), ("delta-mor", "database")]
)
def test_shared_objects_go_with_the_last_clone(request, s3, s3_client, kind, catalog):
    def objects(ending=""):
        listed = s3_client.list_objects_v2(Bucket="lake", Prefix=f"{s3.prefix}/main/").get("Contents", [])
        return {entry["Key"] for entry in listed if entry["Key"].endswith(ending)}

    address = request.getfixturevalue(catalog)
    with lakewake.connect(address, location=s3.root) as con, lakewake.connect(address) as other:
        con.execute(f"""
            CREATE TABLE t {KINDS[kind]} PARTITIONED BY (part) AS SELECT range AS id, 'a b/%ü' AS part FROM range(4);
            DELETE FROM t WHERE id = 0""")
        shared = objects(".parquet")
        con.execute("CREATE TABLE c CLONE t; CREATE SCHEMA dev; CREATE TABLE dev.cc CLONE c")
        assert objects(".parquet") == shared
        other.execute("DELETE FROM dev.cc WHERE id = 1; TRUNCATE t; VACUUM t RETAIN 1 VERSIONS")
        assert rows(con, "SELECT id FROM c ORDER BY id") == [(1,), (2,), (3,)]
        other.execute("DROP TABLE t PURGE; DROP TABLE c PURGE")
        assert rows(con, "FROM dev.cc ORDER BY id") == [(2, "a b/%ü"), (3, "a b/%ü")]
        con.execute("DROP TABLE dev.cc PURGE")
    assert objects() == set()
