"""Unity Catalog's real server, with a writer that decides when commits are published. A proxy makes the races."""

import json

import pytest
from support import servers, unity
from support.delta_builder import DeltaBuilder
from support.unity_front import COLUMNS, TOKEN, Front, append


@pytest.fixture
def uc(tmp_path, monkeypatch):
    with Front(unity.shared_server()) as front:
        settings = {"type": "unity", "uri": front.url, "warehouse": unity.CATALOG, "token": TOKEN}
        (tmp_path / ".pyiceberg.yaml").write_text(json.dumps({"catalog": {"conf": settings}}))
        monkeypatch.setenv("PYICEBERG_HOME", str(tmp_path))
        yield front


@pytest.fixture(params=["delta-api", "preview"])
def any_api(request, uc):
    if request.param == "preview":
        uc.hide_delta_api()
    return request.param


@pytest.fixture
def managed(uc):
    """Version 1 is published, and versions 2 and 3 are not."""
    table = uc.server.create_managed(uc.schema, "t", COLUMNS)
    table.first = append(table, 1, 2)
    table.publish()
    append(table, 3)
    append(table, 4)
    return table


@pytest.fixture
def external(uc, tmp_path):
    table = DeltaBuilder(tmp_path / "external", COLUMNS)
    append(table, 1, 2)
    uc.server.create_external(uc.schema, "t", table.path.as_uri())
    return table


@pytest.fixture
def in_s3(uc, s3, s3_client, tmp_path):
    table = DeltaBuilder(tmp_path / "copied", COLUMNS)
    append(table, 1, 2)
    table.upload = lambda: servers.upload(s3_client, table.path, "lake", s3.prefix)
    uc.server.create_external(uc.schema, "t", table.upload())
    return table
