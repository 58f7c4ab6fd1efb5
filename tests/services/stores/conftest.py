"""These tests run against MinIO, unless they ask for moto by a parameter of `s3_port`."""

import functools
import json

import pytest
from support import servers
from support.mock_catalog import metadata_at
from support.proxy import Proxy, Reply


@pytest.fixture(scope="session")
def minio_port(tmp_path_factory):
    servers.require(servers.minio_program(), "MinIO did not install; it needs micromamba")
    with servers.minio(tmp_path_factory.mktemp("minio")) as port:
        client_for(port).create_bucket(Bucket="lake")
        yield port


@pytest.fixture
def s3_port(request):
    return request.getfixturevalue(f"{getattr(request, 'param', 'minio')}_port")


@functools.cache
def client_for(port):
    return servers.aws_client("s3", port)


@pytest.fixture
def s3_client(s3_port):
    return client_for(s3_port)


@pytest.fixture
def catalog(s3, monkeypatch):
    """Has the table n.t with `metadata`, and vends `vended` with it. `more` has further members of that reply."""
    # Should a setting be ignored, the request must still stay on this machine.
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:1")
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")

    def answer(request):
        body = {"namespaces": [["n"]], "identifiers": [{"namespace": ["n"], "name": "t"}]}
        if "/tables/" in request.path:
            location = f"{mock.metadata['location']}/metadata/1.metadata.json"
            body = {"metadata-location": location, "metadata": mock.metadata, "config": mock.vended} | mock.more
        return Reply(200, json.dumps(body).encode())

    with Proxy(None) as mock:
        mock.hook, mock.metadata, mock.vended = answer, metadata_at(s3.root), {}
        mock.more = {}
        yield mock


@pytest.fixture
def filled(catalog, con, s3, s3_client):
    """Gives the catalog's table real files."""
    con.execute(f"CREATE TABLE own USING iceberg LOCATION '{s3.root}' AS SELECT 7 AS id")
    keys = [item["Key"] for item in s3_client.list_objects_v2(Bucket="lake", Prefix=s3.prefix)["Contents"]]
    newest = max(key for key in keys if key.endswith(".metadata.json"))
    catalog.metadata = json.load(s3_client.get_object(Bucket="lake", Key=newest)["Body"])
    s3.requests.clear()
