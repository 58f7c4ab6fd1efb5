"""A mock of a catalog signs with botocore, and MinIO checks the signatures."""

import json

import pytest
from support.mock_catalog import attach
from support.proxy import Proxy, Reply
from support.signing import signed_headers
from support.warehouses import rows

import lakewake

JAVA = {"s3.remote-signing-enabled": "true"}


def sign(request):
    asked = json.loads(request.body)
    headers = {name: text for name, [text] in asked["headers"].items()}
    signed = signed_headers(asked["method"], asked["uri"], headers, asked["region"]) | {"Cache-Control": "private"}
    return Reply(200, json.dumps({"uri": asked["uri"], "headers": {name: [signed[name]] for name in signed}}).encode())


def signings(server):
    return [request for request in server.requests if request.path.endswith("/sign")]


@pytest.fixture
def signer(catalog, filled, monkeypatch):
    """The catalog, which signs for the bearer of `token`. The machine's own key is wrong."""

    def answer(request):
        if request.path.endswith("/oauth/tokens"):
            return Reply(200, json.dumps({"access_token": catalog.token}).encode())
        if not request.path.endswith("/sign"):
            return serve(request)
        return sign(request) if request.headers.get("authorization") == f"Bearer {catalog.token}" else Reply(401)

    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "machine")
    serve, catalog.hook, catalog.token = catalog.hook, answer, "first-token"
    return catalog


@pytest.mark.parametrize(
    ("vended", "path"),
    [
        (JAVA, "/v1/aws/s3/sign"),
        ({"s3.signer": "S3V4RestSigner", "s3.signer.endpoint": "v1/old/sign"}, "/v1/old/sign"),
        (JAVA | {"signer.endpoint": "/v1/new/sign", "s3.signer.endpoint": "v1/old/sign"}, "/v1/new/sign"),
    ],
)
def test_reads_and_writes_are_signed_by_the_catalog(con, signer, s3, vended, path):
    signer.vended = vended
    attach(con, signer, {"header.realm": "west", "header.authorization": "Bearer first-token"})
    assert rows(con, "FROM lake.n.t") == [(7,)]
    con.execute("INSERT INTO lake.n.t VALUES (8)")
    assert {request.method for request in s3.requests} == {"GET", "PUT"}
    assert [(r.path, r.headers["realm"]) for r in signings(signer)] == [(path, "west")] * len(s3.requests)
    assert not [
        r for r in s3.requests if "first-token" in str(r.headers) or {"realm", "cache-control"} & set(r.headers)
    ]


def test_a_large_file_is_signed_part_by_part_under_the_current_token(con, signer, s3):
    def revoke(request):
        if "uploads" in request.path:
            signer.token = "second-token"
        return s3.forward(request)

    s3.hook = revoke
    signer.metadata["schemas"][0]["fields"].append({"id": 2, "name": "text", "type": "string", "required": False})
    signer.metadata["last-column-id"] = 2
    con.execute(f"ATTACH '{signer.url}' AS lake (TYPE iceberg, CREDENTIAL 'a:b', 's3.remote-signing-enabled' 'true')")
    con.execute("INSERT INTO lake.n.t SELECT range, sha256(range::TEXT) FROM range(400000)")
    assert any("partNumber=2" in request.path for request in s3.requests)
    assert sum(request.path.endswith("/oauth/tokens") for request in signer.requests) == 2
    loads = [request for request in signer.requests if request.path.endswith("/tables/t")]
    assert {request.headers["x-iceberg-access-delegation"] for request in loads} == {"remote-signing"}


def test_the_tables_own_signer_gets_its_configuration_and_its_token(con, signer):
    signer.more["remote-signing-config"] = {"headers": {"X-Grant": ["a", "b"]}, "properties": {"grant": "c"}}
    signer.vended = {"token": "first-token"}
    con.execute(f"ATTACH '{signer.url}' AS lake (TYPE iceberg, TOKEN 'of-the-catalog')")
    assert rows(con, "FROM lake.n.t") == [(7,)]
    assert {(r.path, r.headers["x-grant"], json.loads(r.body)["properties"]["grant"]) for r in signings(signer)} == {
        ("/v1/namespaces/n/tables/t/sign", "a, b", "c")
    }


def test_a_signer_may_live_elsewhere(con, signer):
    with Proxy(None) as other:
        other.hook, signer.vended = sign, JAVA | {"s3.signer.uri": f"{other.url}/base/"}
        attach(con, signer, {})
        assert rows(con, "FROM lake.n.t") == [(7,)]
        assert ({request.path for request in other.requests}, signings(signer)) == ({"/base/v1/aws/s3/sign"}, [])


def test_a_refusal_is_not_answered_with_the_machines_key(con, signer, s3):
    signer.vended = JAVA
    attach(con, signer, {})
    with pytest.raises(lakewake.ServiceError, match=r"signer did not sign GET .*401"):
        rows(con, "FROM lake.n.t")
    assert s3.requests == []
