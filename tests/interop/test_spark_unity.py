"""lakewake reads what Spark has written to a catalog-managed table through Unity Catalog's real server."""

import json
import time
from collections import Counter
from pathlib import Path

from support import unity
from support.proxy import Proxy
from support.spark import with_unity
from support.warehouses import rows

CHECKPOINT = 2
STATEMENTS = [
    "INSERT INTO {t} SELECT id, 'new' FROM range(0, 6, 1, 1)",
    "UPDATE {t} SET item = 'changed' WHERE id < 2",
    "DELETE FROM {t} WHERE id = 3",
    "INSERT INTO {t} VALUES (6, 'late')",
    "UPDATE {t} SET item = 'again' WHERE id IN (1, 6)",
]


def test_published_and_unpublished_commits(local_spark, con):
    server = unity.shared_server()
    schema = server.create_schema()
    name = f"{unity.CATALOG}.{schema}.t"

    def keep_later_commits_in_the_catalog(request):
        body = json.loads(request.body or "{}")
        for update in body.get("updates", []):
            if "latest-published-version" in update:
                update["latest-published-version"] = min(update["latest-published-version"], CHECKPOINT)
                request.body = json.dumps(body).encode()
        # The proxy speaks only HTTP/1.1.
        request.headers = {
            key: text for key, text in request.headers.items() if key not in ("upgrade", "http2-settings")
        }
        return proxy.forward(request)

    with Proxy(server.port) as proxy:
        proxy.hook = keep_later_commits_in_the_catalog
        spark = with_unity(local_spark, unity.CATALOG, proxy.url)
        spark.sql(
            f"""CREATE TABLE {name} (id BIGINT, item STRING) USING delta TBLPROPERTIES (
            'delta.feature.catalogManaged' = 'supported', 'delta.enableChangeDataFeed' = 'true',
            'delta.checkpointInterval' = '{CHECKPOINT}')"""
        )
        versions = [[]]
        for statement in STATEMENTS:
            spark.sql(statement.format(t=name))
            versions.append(sorted(map(tuple, spark.table(name).collect())))
        feed = spark.sql(f"SELECT id, item, _change_type, _commit_version FROM table_changes('{name}', 1)").collect()

    # Spark publishes each commit in the background. Without those copies, the log is as if Spark had died first.
    newest = len(STATEMENTS)
    loaded = server.call("GET", f"delta/v1/catalogs/{unity.CATALOG}/schemas/{schema}/tables/t")
    assert sorted(commit["version"] for commit in loaded["commits"]) == list(range(CHECKPOINT + 1, newest + 1))
    log = Path(loaded["metadata"]["location"].removeprefix("file://"), "_delta_log")
    deadline = time.monotonic() + 60
    while not (log / f"{newest:020}.json").exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    for file in log.glob("0*"):
        if int(file.name[:20]) > CHECKPOINT and file.suffix != ".crc":
            file.unlink()
    assert list(log.glob(f"{CHECKPOINT:020}.checkpoint*"))

    con.execute(f"ATTACH '{server.url}' AS {unity.CATALOG} (TYPE unity, WAREHOUSE '{unity.CATALOG}')")
    assert sorted(rows(con, f"FROM {name}")) == versions[-1]
    for version, expected in enumerate(versions):
        assert sorted(rows(con, f"FROM {name} AT (VERSION => {version})")) == expected
    ours = rows(con, f"SELECT id, item, _change_type, _commit_version FROM table_changes('{name}', 1)")
    assert Counter(ours) == Counter(map(tuple, feed))
