import json
import uuid
from base64 import b64encode
from dataclasses import replace

import pytest
from azure.storage.blob import BlobServiceClient
from support import commit_faults, servers
from support.mock_catalog import attach
from support.proxy import Proxy, Reply
from support.warehouses import FORMATS, rows

import lakewake

KEY = b64encode(b"a key for the emulator").decode()


def connection_string(port, key):
    return f"DefaultEndpointsProtocol=http;AccountName=lake;AccountKey={key};BlobEndpoint=http://127.0.0.1:{port}/lake;"


@pytest.fixture(scope="module")
def azurite():
    if not (program := servers.azurite_program()):
        pytest.skip("Azurite did not install; it needs Node.js and npm")
    port = servers.free_port()
    options = ["--blobHost=127.0.0.1", f"--blobPort={port}", "--inMemoryPersistence", "--skipApiVersionCheck"]
    with servers.serving(["env", f"AZURITE_ACCOUNTS=lake:{KEY}", program, *options, "--disableTelemetry"], port):
        yield port


@pytest.fixture
def container(azurite):
    service = BlobServiceClient.from_connection_string(connection_string(azurite, KEY))
    return service.create_container(uuid.uuid4().hex)


@pytest.fixture
def root(azurite, container, monkeypatch):
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", connection_string(azurite, KEY))
    return f"abfss://{container.container_name}@lake.dfs.core.windows.net/tables"


@pytest.fixture
def proxy(azurite, root, monkeypatch):
    with Proxy(azurite) as proxy:
        monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", connection_string(proxy.server_port, KEY))
        yield proxy


@pytest.mark.parametrize("kind", FORMATS)
def test_a_warehouse_on_azure(root, warehouse, kind):
    con, rival = lakewake.connect(warehouse, location=root), lakewake.connect(warehouse)
    con.execute(f"CREATE TABLE t (id INT PRIMARY KEY, n TEXT) USING {kind}")
    con.execute("INSERT INTO t SELECT range, md5(range::TEXT) FROM range(50000); CREATE STREAM s ON TABLE t")
    con.execute("BEGIN; UPDATE t SET n = 'new' WHERE id = 7")
    rival.execute("INSERT INTO t VALUES (-1, 'rival')")
    assert rows(con, "COMMIT; SELECT id, n FROM s WHERE METADATA$ACTION = 'INSERT' ORDER BY id") == [
        (-1, "rival"),
        (7, "new"),
    ]
    assert rows(con, "DROP STREAM s; VACUUM t RETAIN 1 VERSIONS")[0][1] > 0
    assert rows(con, "SELECT count(n) FROM t") == [(50001,)]


@pytest.mark.parametrize("fault", commit_faults.FAULTS)
def test_however_the_put_of_a_commit_fails_the_outcome_is_true(root, azurite, con, rival, fault, monkeypatch):
    def prepare(number):
        con.execute(f"CREATE TABLE t{number} (id INT) USING delta LOCATION '{root}/{number}'")
        return f"INSERT INTO t{number} VALUES (1), (2)"

    def landed(number):
        return commit_faults.has_new_rows(rows(rival, f"FROM t{number}"))

    def is_commit(request):
        return request.method == "PUT" and "_delta_log" in request.path and ".json?" in request.path

    with Proxy(azurite) as proxy:
        monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", connection_string(proxy.server_port, KEY))
        broken = commit_faults.FAULTS[fault]
        commit_faults.check_each_request(con, [proxy], broken, prepare, landed, monkeypatch, is_counted=is_commit)


def test_each_mistake_has_its_own_error(root, azurite, monkeypatch):
    with pytest.raises(lakewake.Error, match="no table at"):
        lakewake.open_table(root)
    with pytest.raises(lakewake.ServiceError, match="no bucket 'nowhere'"):
        lakewake.open_table("abfss://nowhere@lake.dfs.core.windows.net/t")
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", connection_string(azurite, "d3Jvbmc="))
    with pytest.raises(lakewake.ServiceError, match="refused access") as caught:
        lakewake.open_table(root)
    assert "sig=" not in str(caught.value)


def test_a_large_file_is_uploaded_in_blocks(root, con):
    source = "SELECT range AS id, repeat(md5(range::TEXT), 30) AS text FROM range(21000)"
    con.execute(f"COPY ({source}) TO '{root}/big.csv'")
    total = "SELECT sum(hash(id, text)) FROM "
    assert rows(con, f"{total} '{root}/big.csv'") == rows(con, f"{total} ({source})")


def test_a_blob_that_its_snapshot_holds_does_not_count_as_removed(root, container, con):
    con.execute(f"CREATE TABLE t USING delta LOCATION '{root}' AS SELECT 7 AS id; DELETE FROM t")
    for name in list(container.list_blob_names()):
        container.get_blob_client(name).create_snapshot()
    with pytest.raises(lakewake.Error, match=r"did not remove .*SnapshotsPresent"):
        con.execute("VACUUM t RETAIN 1 VERSIONS")


@pytest.mark.parametrize("options", [{}, {"adls.anon": "true"}], ids=["own client", "Arrow's client"])
def test_a_file_that_is_replaced_while_it_is_read_gives_an_error(root, container, con, proxy, options):
    def overwrite(request):
        if request.method == "GET" and ".parquet" in request.path:
            container.upload_blob(data, container.download_blob(data).readall(), overwrite=True)
        return proxy.forward(request)

    container.set_container_access_policy({}, public_access="container")
    con.execute(f"CREATE TABLE own USING iceberg LOCATION '{root}' AS SELECT 7 AS id")
    names = list(container.list_blob_names())
    [data] = [name for name in names if name.endswith(".parquet")]
    newest = max(name for name in names if name.endswith(".metadata.json"))
    table = {
        "metadata-location": root.removesuffix("tables") + newest,
        "metadata": json.loads(container.download_blob(newest).readall()),
    }
    listing = {"namespaces": [["n"]], "identifiers": [{"namespace": ["n"], "name": "t"}]}
    with Proxy(None) as catalog:
        catalog.hook = lambda request: Reply(200, json.dumps(table if "/tables/" in request.path else listing).encode())
        attach(con, catalog, options)
        assert rows(con, "FROM lake.n.t") == [(7,)]
        proxy.hook = overwrite
        with pytest.raises(lakewake.Error, match="replaced while it was being read"):
            rows(con, "FROM lake.n.t")


def test_a_folder_is_found_beside_a_like_name_and_listed_in_pages(root, container, con, proxy):
    for number, name in enumerate(["new-old/a.csv", "new/a b+c&é.csv", "new/inner.csv/c.csv", "new/z.csv"]):
        container.upload_blob(f"tables/{name}", f"id\n{number}\n".encode())
    container.upload_blob("tables/new/inner.csv", b"", metadata={"hdi_isfolder": "true"})

    def list_one_at_a_time(request):
        return proxy.forward(replace(request, path=request.path.replace("delimiter=", "maxresults=1&delimiter=")))

    proxy.hook = list_one_at_a_time
    con.execute("CREATE TABLE t (id INT)")
    assert len(rows(con, f"COPY INTO t FROM '{root}/new'")) == 3
    assert rows(con, "FROM t ORDER BY id") == [(1,), (2,), (3,)]
    assert any("marker=" in request.path for request in proxy.requests)


@pytest.mark.parametrize(
    ("beside", "location", "ids"),
    [
        (b"", "in", [1, 2]),
        (b"id\n9\n", "in/", [1, 2]),
        (b"", "in//b.csv", [2]),
        (b"", "in/?.csv", [1]),
    ],
)
def test_names_that_only_an_object_store_has_hide_no_file(root, container, con, beside, location, ids):
    for name, content in {"in": beside, "in/a.csv": b"id\n1\n", "in//b.csv": b"id\n2\n"}.items():
        container.upload_blob(f"tables/{name}", content)
    con.execute(f"CREATE TABLE t (id INT); COPY INTO t FROM '{root}/{location}'")
    assert rows(con, "FROM t ORDER BY id") == [(id,) for id in ids]
    con.execute(f"COPY INTO t FROM '{root}/in/'")
    assert rows(con, "FROM t ORDER BY id") == [(1,), (2,)]


def test_a_signature_for_one_folder_is_enough_for_a_table(root, con, proxy):
    proxy.hook = lambda request: proxy.forward(request) if "tables" in request.path else Reply(403)
    con.execute(f"CREATE TABLE t USING delta LOCATION '{root}/t' AS SELECT 7 AS id; INSERT INTO t VALUES (8)")
    assert rows(con, "FROM t ORDER BY id") == [(7,), (8,)]


@pytest.mark.parametrize("variable", ["AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_SAS_TOKEN"])
def test_credentials_go_to_no_host_outside_azure(variable, monkeypatch):
    monkeypatch.setenv(variable, KEY)
    with Proxy(None) as outside:
        outside.hook = lambda _: Reply(403)
        monkeypatch.setenv("https_proxy", outside.url)
        with pytest.raises(lakewake.Error, match=r"not in one of Azure's clouds.*EndpointSuffix=other\.invalid"):
            lakewake.open_table("abfss://box@lake.dfs.other.invalid/t")
    assert outside.requests == []


def test_a_fault_in_the_aws_profiles_does_not_stop_azure(root, container, con, tmp_path, monkeypatch):
    (tmp_path / "config").write_text("[default]\nservices = missing\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    container.upload_blob("tables/a.csv", b"id\n1\n")
    assert rows(con, f"FROM '{root}/a.csv'") == [(1,)]
