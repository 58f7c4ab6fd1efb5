"""The catalogs that tests/services/test_catalog*.py run against, each with another engine as the rival writer.

To add one, write a function that yields a `Catalog`, and list it in `READABLE`, or in `WRITABLE` if lakewake commits.
"""

from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.glue import GlueCatalog
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.catalog.sql import SqlCatalog

from . import servers, unity
from .aws_fronts import GlueFront, S3TablesFront, glue_action, glue_error, without_listing
from .delta_builder import remove
from .proxy import Proxy, Reply

ACCOUNT = "123456789012"


def ids(*values):
    return pa.table({"id": pa.array(values, pa.int32())})


class Writer(Protocol):
    """Another engine, at work in one schema. Its tables have one column, `id INT`."""

    def create(self, table: str) -> None: ...
    def append(self, table: str, *values: int) -> None: ...
    def delete(self, table: str, value: int) -> None: ...
    def drop(self, table: str) -> None: ...


@dataclass
class Catalog:
    attach: str  # The statement that attaches it as `lake`.
    schema: str  # It exists, and is empty.
    writer: Writer
    configuration: dict  # Its entry in .pyiceberg.yaml.
    lacks: set[str] = field(default_factory=set)  # Of "rename", "staging", "vacuum", "any names" and "plain drop".
    proxy: Proxy | None = None  # All of lakewake's requests to the catalog pass it.
    is_commit: Callable = lambda request: request.method == "POST" and "/tables/" in request.path
    throttled: Reply = field(default_factory=lambda: Reply(429))
    flaws: dict[str, str] = field(default_factory=dict)  # Why the server itself fails at a feature.

    def skip_if_flawed(self, feature):
        if feature in self.flaws:
            pytest.skip(self.flaws[feature])

    def name(self, table):
        return f"lake.{self.schema}.{table}"


class IcebergWriter:
    """PyIceberg, which is also the independent reader of what lakewake writes."""

    def __init__(self, catalog, schema):
        self.catalog, self.schema = catalog, schema
        catalog.create_namespace(schema)

    def load(self, table):
        return self.catalog.load_table((self.schema, table))

    def tables(self):
        return sorted(name[-1] for name in self.catalog.list_tables(self.schema))

    def scan(self, table):
        return sorted(self.load(table).scan().to_arrow()["id"].to_pylist())

    def create(self, table):
        self.catalog.create_table((self.schema, table), ids().schema)

    def append(self, table, *values):
        self.load(table).append(ids(*values))

    def delete(self, table, value):
        self.load(table).delete(f"id = {value}")

    def drop(self, table):
        self.catalog.drop_table((self.schema, table))


class GlueDeltaWriter:
    """delta-rs writes the tables, which are registered in Glue as Spark registers them."""

    def __init__(self, glue, schema, s3):
        self.glue, self.schema, self.root = glue, schema, s3.root
        self.options = {"AWS_ENDPOINT_URL": s3.url, "AWS_ALLOW_HTTP": "true"}
        glue.create_database(DatabaseInput={"Name": schema})

    def create(self, table):
        write_deltalake(f"{self.root}/{table}", ids(), storage_options=self.options)
        descriptor = {
            "Location": f"{self.root}/elsewhere/{table}-__PLACEHOLDER__",
            "SerdeInfo": {"Parameters": {"path": f"{self.root}/{table}".replace("s3:", "s3a:")}},
        }
        record = {"Name": table, "Parameters": {"spark.sql.sources.provider": "DELTA"}, "StorageDescriptor": descriptor}
        self.glue.create_table(DatabaseName=self.schema, TableInput=record)

    def append(self, table, *values):
        write_deltalake(f"{self.root}/{table}", ids(*values), mode="append", storage_options=self.options)

    def delete(self, table, value):
        DeltaTable(f"{self.root}/{table}", storage_options=self.options).delete(f"id = {value}")

    def drop(self, table):
        self.glue.delete_table(DatabaseName=self.schema, Name=table)


class UnityWriter:
    """Writes catalog-managed tables. Their commits are never published, so only the catalog knows of them."""

    def __init__(self, server, schema):
        self.server, self.schema, self.tables, self.files = server, server.create_schema(schema), {}, {}

    def create(self, table):
        self.tables[table] = self.server.create_managed(self.schema, table, ids().schema)

    def append(self, table, *values):
        added = self.tables[table].add(ids(*values))
        self.tables[table].commit(added)
        self.files |= {(table, value): (added, position) for position, value in enumerate(values)}

    def delete(self, table, value):
        """It can delete only one row of each append."""
        added, position = self.files.pop((table, value))
        self.tables[table].commit(remove(added), self.tables[table].with_vector(added, [position]))

    def drop(self, table):
        self.server.drop(self.schema, table)


def direct_storage(request):
    """PyIceberg's way to S3, which passes no proxy. Without a region it would ask Amazon where the bucket is."""
    port = request.getfixturevalue("moto_port")
    return {"s3.endpoint": f"http://127.0.0.1:{port}", "s3.region": servers.OFFLINE["AWS_REGION"]}


def rest_writer(request, schema):
    port = request.getfixturevalue("rest_port")
    return IcebergWriter(RestCatalog("other", uri=f"http://127.0.0.1:{port}", **direct_storage(request)), schema)


def iceberg_rest(request, s3, schema):
    proxy = request.getfixturevalue("rest")
    attach = f"ATTACH '{proxy.url}' AS lake (TYPE iceberg_rest)"
    yield Catalog(attach, schema, rest_writer(request, schema), {"uri": proxy.url}, proxy=proxy)


def seaweedfs(request, s3, schema):
    port, s3.target_port = request.getfixturevalue("seaweedfs_ports")
    region = servers.OFFLINE["AWS_REGION"]
    login = {"prefix": "lake", "rest.sigv4-enabled": "true", "rest.signing-name": "s3", "rest.signing-region": region}
    storage = {"s3.endpoint": f"http://127.0.0.1:{s3.target_port}", "s3.region": region}
    writer = IcebergWriter(RestCatalog("other", uri=f"http://127.0.0.1:{port}", **login, **storage), schema)
    flaws = {
        "rename": "SeaweedFS has no route for renaming a table.",
        "deletion vectors": "A table bucket of SeaweedFS refuses Puffin files.",
    }
    with Proxy(port) as proxy:
        attach = f"ATTACH '{proxy.url}' AS lake (PREFIX 'lake', SIGV4 true, SIGNING_NAME 's3')"
        yield Catalog(attach, schema, writer, {"uri": proxy.url} | login, proxy=proxy, flaws=flaws)


def in_database(request, s3, schema, uri):
    settings = {"uri": uri, "warehouse": s3.root}
    writer = IcebergWriter(SqlCatalog("default", **settings, **direct_storage(request)), schema)
    yield Catalog(f"ATTACH '{uri}' AS lake (WAREHOUSE '{s3.root}')", schema, writer, settings)


def sqlite(request, s3, schema):
    yield from in_database(request, s3, schema, f"sqlite:///{request.getfixturevalue('tmp_path')}/theirs.db")


def postgres(request, s3, schema):
    uri = request.getfixturevalue("database").replace("postgresql", "postgresql+psycopg2")
    yield from in_database(request, s3, schema, uri)


def s3_tables(request, s3, schema):
    without_listing(s3)
    with S3TablesFront(request.getfixturevalue("rest_port")) as front:
        attach = f"ATTACH '{front.ARN}' AS lake (S3TABLES_ENDPOINT '{front.url}')"
        settings = {"uri": f"{front.url}/iceberg", "warehouse": front.ARN, "rest.sigv4-enabled": "true"}
        settings |= {"rest.signing-name": "s3tables", "rest.signing-region": front.REGION}
        lacks = {"staging", "vacuum", "any names", "plain drop"}
        yield Catalog(attach, schema, rest_writer(request, schema), settings, lacks, front)


def is_glue_commit(request):
    return glue_action(request) in ("UpdateTable", "CreateTable")


def in_glue(request, s3, schema, writer):
    with GlueFront(request.getfixturevalue("moto_port")) as front:
        attach = f"ATTACH '{ACCOUNT}' AS lake (TYPE glue, GLUE_ENDPOINT '{front.url}', WAREHOUSE '{s3.root}')"
        settings = {"type": "glue", "glue.id": ACCOUNT, "glue.endpoint": front.url}
        lacks, throttled = {"rename", "any names"}, glue_error("ThrottlingException")
        yield Catalog(attach, schema, writer, settings, lacks, front, is_glue_commit, throttled)


def glue(request, s3, schema):
    client = servers.aws_client("glue", request.getfixturevalue("moto_port"))
    catalog = GlueCatalog("other", client, warehouse=s3.root, **direct_storage(request))
    yield from in_glue(request, s3, schema, IcebergWriter(catalog, schema))


def glue_delta(request, s3, schema):
    client = servers.aws_client("glue", request.getfixturevalue("moto_port"))
    yield from in_glue(request, s3, schema, GlueDeltaWriter(client, schema, s3))


def unity_managed(request, s3, schema):
    server = unity.shared_server()
    attach = f"ATTACH '{server.url}' AS lake (TYPE unity, WAREHOUSE '{unity.CATALOG}')"
    settings = {"type": "unity", "uri": server.url, "warehouse": unity.CATALOG}
    yield Catalog(attach, schema, UnityWriter(server, schema), settings)


WRITABLE = {
    "rest": iceberg_rest,
    "seaweedfs": seaweedfs,
    "sqlite": sqlite,
    "postgres": postgres,
    "glue": glue,
    "s3_tables": s3_tables,
}
READABLE = WRITABLE | {"glue_delta": glue_delta, "unity": unity_managed}
OVER_HTTP = ["rest", "seaweedfs", "glue", "s3_tables"]


@contextmanager
def opened(kind, request):
    """A catalog in whose schema the other engine has made the empty table `t`. `request` is pytest's."""
    s3 = request.getfixturevalue("s3")
    with contextmanager(READABLE[kind])(request, s3, f"n{s3.prefix}") as catalog:
        catalog.writer.create("t")
        yield catalog


def configure(folder, name, settings, monkeypatch):
    """Writes a .pyiceberg.yaml with one catalog, in the plain style that PyIceberg can read too."""
    lines = "".join(f"    {key}: '{value}'\n" for key, value in settings.items())
    (folder / ".pyiceberg.yaml").write_text(f"catalog:\n  {name}:\n{lines}")
    monkeypatch.setenv("PYICEBERG_HOME", str(folder))


def interfere(proxy, is_target, meanwhile, acts=True, status=503):
    """The first such request gets `status`, whether or not it `acts`. Before that answer, `meanwhile` runs."""

    def hook(request):
        if not is_target(request):
            return proxy.forward(request)
        proxy.hook = None
        if acts:
            proxy.forward(request)
        meanwhile()
        return status and Reply(status)

    proxy.hook = hook


def before(proxy, is_target, meanwhile):
    """Runs `meanwhile` just before the first such request reaches the server."""

    def hook(request):
        if is_target(request):
            proxy.hook = None
            meanwhile()
        return proxy.forward(request)

    proxy.hook = hook


def attach_rest(con, rest, options=""):
    con.execute(f"ATTACH '{rest.url}' AS lake (TYPE iceberg_rest {options})")
