import uuid
from base64 import b64encode

import pytest
from azure.storage.blob import BlobServiceClient
from support import commit_faults, servers
from support.proxy import Proxy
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
def root(azurite, monkeypatch):
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", connection_string(azurite, KEY))
    container = uuid.uuid4().hex
    BlobServiceClient.from_connection_string(connection_string(azurite, KEY)).create_container(container)
    return f"abfss://{container}@lake.dfs.core.windows.net/tables"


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


def test_a_blob_that_its_snapshot_holds_does_not_count_as_removed(root, azurite, con):
    con.execute(f"CREATE TABLE t USING delta LOCATION '{root}' AS SELECT 7 AS id; DELETE FROM t")
    service = BlobServiceClient.from_connection_string(connection_string(azurite, KEY))
    container = service.get_container_client(root.removeprefix("abfss://").partition("@")[0])
    for name in list(container.list_blob_names()):
        container.get_blob_client(name).create_snapshot()
    with pytest.raises(lakewake.Error, match=r"did not remove .*SnapshotsPresent"):
        con.execute("VACUUM t RETAIN 1 VERSIONS")


def test_a_file_that_is_replaced_while_it_is_read_gives_an_error(root, azurite, con, monkeypatch):
    service = BlobServiceClient.from_connection_string(connection_string(azurite, KEY))
    blob = service.get_blob_client(root.removeprefix("abfss://").partition("@")[0], "tables/a.csv")
    blob.upload_blob(b"id\n1\n")

    def replace(request):
        if request.method == "GET" and "a.csv" in request.path.partition("?")[0]:
            blob.upload_blob(b"id\n2\n", overwrite=True)
        return proxy.forward(request)

    with Proxy(azurite) as proxy:
        proxy.hook = replace
        monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", connection_string(proxy.server_port, KEY))
        with pytest.raises(lakewake.Error, match="replaced while it was being read"):
            con.execute(f"CREATE TABLE t (id INT); COPY t FROM '{root}/a.csv'")
