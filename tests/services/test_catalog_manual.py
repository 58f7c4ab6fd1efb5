"""The examples of the pages on storage and on attached catalogs."""

import pytest
from pyiceberg.catalog.sql import SqlCatalog
from support import catalogs, manual
from support.aws_fronts import GlueFront, S3TablesFront
from support.rest_gate import Gate
from support.warehouses import rows, value

import lakewake

pytestmark = pytest.mark.filterwarnings("ignore::lakewake.LakewakeWarning")


@pytest.fixture
def addresses(request, rest, s3, tmp_path, monkeypatch):
    """Sets up the catalogs that the examples attach, and returns the substitutes for their addresses."""
    monkeypatch.chdir(tmp_path)
    rest.hook = Gate(rest)
    theirs = catalogs.rest_writer(request, rest.schema).catalog
    theirs.create_namespace_if_not_exists(("europe", "shop"))
    theirs.create_table_if_not_exists("europe.shop.orders", catalogs.ids().schema)
    SqlCatalog("default", uri="sqlite:///catalog.db")
    (tmp_path / ".pyiceberg.yaml").write_text(
        f"catalog:\n  staging:\n    uri: {rest.url}\n    warehouse: sales\n    token: fixed-token\n"
    )
    monkeypatch.setenv("PYICEBERG_HOME", str(tmp_path))
    return {"s3://lake": s3.root, "https://catalog.example.com": rest.url, "id:secret": "ada:s&cret word"}


def test_the_page_on_storage(addresses, s3, database):
    page = manual.ROOT / "docs" / "storage.md"
    manual.make_orders(f"{s3.root}/orders")
    substitutes = {shown: real for shown, real in addresses.items() if shown in page.read_text()}
    manual.run_page(
        manual.copy_with(page, substitutes | {"postgresql://lake@db.example.com/lake": database}), "services"
    )
    for warehouse, folder in (("new_warehouse", "tables"), (database, "shared")):
        with lakewake.connect(warehouse) as con:
            assert value(con, "SELECT location FROM stock$metadata").startswith(f"{s3.root}/{folder}/")


def test_the_page_on_attached_catalogs(addresses, moto_port, rest_port, monkeypatch):
    with GlueFront(moto_port) as glue, S3TablesFront(rest_port) as tables:
        glue.region = "eu-west-1"
        monkeypatch.setenv("AWS_ENDPOINT_URL_GLUE", glue.url)
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3TABLES", tables.url)
        manual.run_page(manual.copy_with(manual.ROOT / "docs" / "catalogs.md", addresses), "services")
        with lakewake.connect("warehouse") as con:
            assert {name for (name,) in rows(con, "SHOW DATABASES")} == {"main", "old", "staging", "aws", "bucket"}
            assert rows(con, "FROM aws.shop.orders") == [(1, "tea")]
