"""Unity Catalog's open-source server on loopback, and a writer that decides when its commits are published."""

import atexit
import functools
import json
import os
import shutil
import tempfile
import time
import urllib.request
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.error import HTTPError

import pyarrow as pa

from . import servers
from .delta_builder import DeltaBuilder, delta_type, metadata
from .downloads import SHORT_LIVED_JAVA

PROJECT = servers.SERVICES / "unity"
CATALOG = "shop"
API = "/api/2.1/unity-catalog"
VENDED_KEY, VENDED_TOKEN = "VENDEDBYUNITY", "unity-session-5e0b"
# On a busy machine, the server's first requests outlast its own limits, and it then drops their connections.
PATIENCE = [f"-Dcom.linecorp.armeria.default{limit}TimeoutMillis=300000" for limit in ("Request", "ServerIdle")]


@functools.cache
def shared_server():
    """One server for all tests of a run, since it takes long to start. It ends with this process."""
    running = server()
    unity = running.__enter__()
    atexit.register(running.__exit__, None, None, None)
    return unity


@contextmanager
def server():
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "server.env": "test",  # Keeps its database in memory.
            "server.authorization": "disable",
            "server.managed-table.enabled": "true",
            "storage-root.tables": Path(folder, "managed").as_uri(),
            # With a session token, the server vends these as they are, and asks AWS for nothing.
            "s3.bucketPath.0": "s3://lake",
            "s3.region.0": servers.OFFLINE["AWS_REGION"],
            "s3.accessKey.0": VENDED_KEY,
            "s3.secretKey.0": servers.SECRET,
            "s3.sessionToken.0": VENDED_TOKEN,
        }
        Path(folder, "etc/conf").mkdir(parents=True)
        Path(folder, "etc/conf/server.properties").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        port = servers.free_port()
        java = ["java", *SHORT_LIVED_JAVA, *PATIENCE, "-cp", servers.java_libraries(PROJECT)]
        java += [PROJECT / "UnityServer.java", port]
        offline = servers.OFFLINE | {"AWS_ENDPOINT_URL": "http://127.0.0.1:1", "NO_GCE_CHECK": "true"}
        with servers.serving(java, port, cwd=folder, env=os.environ | offline):
            unity = Unity(port)
            unity.await_answer()
            unity.call("POST", "catalogs", {"name": CATALOG})
            yield unity


class Unity:
    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}"

    def call(self, method, route, body=None):
        data = None if body is None else json.dumps(body).encode()
        headers = {"content-type": "application/json"}
        request = urllib.request.Request(f"{self.url}{API}/{route}", data, headers, method=method)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
                text = reply.read()
        except HTTPError as error:
            raise RuntimeError(f"{method} {route}: {error.read().decode()}") from error
        return json.loads(text) if text.startswith(b"{") else None

    def await_answer(self):
        """The server opens its port before it can serve."""
        for _ in range(30):
            with suppress(OSError, RuntimeError):
                self.call("GET", "catalogs")
                return
            time.sleep(1)

    def create_schema(self, name=None):
        name = name or f"s{uuid.uuid4().hex}"
        self.call("POST", "schemas", {"name": name, "catalog_name": CATALOG})
        return name

    def create_external(self, schema, name, location, data_format="DELTA"):
        """Registers a folder. The server does not compare the columns that it is given with those in the folder."""
        field = {"name": "id", "type": "long", "nullable": True, "metadata": {}}
        column = {"name": "id", "type_name": "LONG", "type_text": "bigint", "type_json": json.dumps(field)}
        table = {"name": name, "catalog_name": CATALOG, "schema_name": schema, "columns": [column | {"position": 0}]}
        kind = {"table_type": "EXTERNAL", "data_source_format": data_format, "storage_location": str(location)}
        self.call("POST", "tables", table | kind)

    def create_managed(self, schema, name, columns, configuration=None):
        return ManagedTable(self, schema, name, columns, configuration or {})

    def drop(self, schema, name):
        self.call("DELETE", f"tables/{CATALOG}.{schema}.{name}")


class ManagedTable(DeltaBuilder):
    """A catalog-managed table. A commit is staged and ratified, and stays unpublished until `publish`."""

    def __init__(self, unity, schema, name, columns, configuration):
        self.unity, self.staged, self.times = unity, {}, {}
        parent = f"delta/v1/catalogs/{CATALOG}/schemas/{schema}"
        self.route = f"{parent}/tables/{name}"
        staging = unity.call("POST", f"{parent}/staging-tables", {"name": name})
        self.id, required = staging["table-id"], staging["required-protocol"]
        properties = staging["required-properties"] | configuration
        super().__init__(Path(staging["location"].removeprefix("file://")), columns)
        protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
        protocol |= {"readerFeatures": required["reader-features"], "writerFeatures": required["writer-features"]}
        described = metadata(columns, properties)
        described["metaData"]["id"] = str(uuid.uuid4())
        self.commit_file(0).write_text(self._text(0, {"protocol": protocol}, described))
        table = {"name": name, "table-type": "MANAGED", "location": staging["location"], "protocol": required}
        table |= {"columns": delta_type(pa.struct(columns)), "properties": properties}
        unity.call("POST", f"{parent}/tables", table | {"last-commit-timestamp-ms": self.times[0]})

    def _text(self, version, *actions):
        self.times[version] = max(time.time_ns() // 1_000_000, self.times.get(version - 1, 0) + 1)
        info = {"inCommitTimestamp": self.times[version], "operation": "WRITE", "txnId": str(uuid.uuid4())}
        return "".join(json.dumps(action) + "\n" for action in ({"commitInfo": info}, *actions))

    def _update(self, update):
        requirements = [{"type": "assert-table-uuid", "uuid": self.id}]
        self.unity.call("POST", self.route, {"requirements": requirements, "updates": [update]})

    def stage(self, *actions):
        """Proposes nothing, like a writer that loses the race or dies."""
        file = self.path / "_delta_log/_staged_commits" / f"{self.version + 1:020}.{uuid.uuid4()}.json"
        file.parent.mkdir(exist_ok=True)
        file.write_text(self._text(self.version + 1, *actions))
        return file

    def commit(self, *actions):
        if self.version < 0:  # Version 0 is written with the table.
            self.version = 0
            return 0
        file, version = self.stage(*actions), self.version + 1
        commit = {"version": version, "timestamp": self.times[version], "file-name": file.name}
        commit |= {"file-size": file.stat().st_size, "file-modification-timestamp": self.times[version]}
        self._update({"action": "add-commit", "commit": commit})
        self.version, self.staged[version] = version, file
        return version

    def publish(self, through=None):
        """Copies the commits into the log, has the catalog forget them, and removes their staged files."""
        versions = [version for version in self.staged if version <= (through or self.version)]
        for version in versions:
            shutil.copyfile(self.staged[version], self.commit_file(version))
        self._update({"action": "set-latest-backfilled-version", "latest-published-version": max(versions)})
        for version in versions:
            self.staged.pop(version).unlink()
