import os
import uuid

import psycopg2
import pytest
from support import catalogs, kafka_broker, servers
from support.proxy import Proxy

POSTGRES_PASSWORD = "pg-secret-41d9"


def pytest_configure():
    for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "PYICEBERG_", "PG"))]:
        del os.environ[name]
    os.environ.update(servers.OFFLINE, AWS_ENDPOINT_URL="http://127.0.0.1:1")


@pytest.fixture(scope="session")
def moto_port():
    with servers.moto() as port:
        servers.aws_client("s3", port).create_bucket(Bucket="lake")
        yield port


@pytest.fixture(scope="session")
def s3_client(moto_port):
    return servers.aws_client("s3", moto_port)


@pytest.fixture
def s3_port(moto_port):
    """The tests in stores/ put MinIO in moto's place."""
    return moto_port


@pytest.fixture
def s3(s3_port, monkeypatch):
    """The proxy through which lakewake reaches S3. `root` is a new folder there."""
    with Proxy(s3_port) as proxy:
        proxy.prefix = uuid.uuid4().hex
        proxy.root = f"s3://lake/{proxy.prefix}"
        # Without a region, PyIceberg would ask Amazon where the bucket is.
        proxy.for_pyiceberg = {"s3.endpoint": proxy.url, "s3.region": servers.OFFLINE["AWS_REGION"]}
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        yield proxy


@pytest.fixture(scope="session")
def rest_port(moto_port, tmp_path_factory):
    with servers.rest_catalog(tmp_path_factory.mktemp("rest"), moto_port) as port:
        yield port


@pytest.fixture
def rest(rest_port, s3):
    """The proxy to the REST catalog. `schema` is a name that no other test has."""
    with Proxy(rest_port) as proxy:
        proxy.schema = f"n{s3.prefix}"
        yield proxy


@pytest.fixture(scope="session")
def seaweedfs_ports(tmp_path_factory):
    servers.require(servers.seaweedfs_program(), "SeaweedFS did not install; it needs micromamba")
    with servers.seaweedfs(tmp_path_factory.mktemp("seaweedfs")) as ports:
        yield ports


@pytest.fixture(scope="session")
def postgres_port():
    with servers.postgres(POSTGRES_PASSWORD) as port:
        yield port


@pytest.fixture
def database(postgres_port):
    """The address of an empty database."""
    server, name = f"postgresql://lake:{POSTGRES_PASSWORD}@127.0.0.1:{postgres_port}", f"d{uuid.uuid4().hex}"
    admin = psycopg2.connect(f"{server}/postgres")
    admin.autocommit = True
    admin.cursor().execute(f"CREATE DATABASE {name}")
    yield f"{server}/{name}"
    admin.cursor().execute(f"DROP DATABASE {name} WITH (FORCE)")
    admin.close()


@pytest.fixture(scope="session")
def broker():
    with kafka_broker.broker() as server:
        yield server


@pytest.fixture
def other(request):
    """PyIceberg on the REST catalog, with the table `t` in the test's schema."""
    with catalogs.opened("rest", request) as catalog:
        yield catalog.writer.catalog
