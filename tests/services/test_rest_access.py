"""Logins, listings and vended credentials of a REST catalog."""

import base64
import json
import time
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from support.proxy import Proxy, Reply
from support.warehouses import rows

import lakewake


def as_json(body):
    return Reply(200, json.dumps(body).encode())


def attach(con, server, options=""):
    con.execute(f"ATTACH '{server.url}' AS lake (TYPE iceberg_rest {options})")


@pytest.fixture
def mock():
    """A catalog of empty namespaces, listed one to a page. `failures` maps a part of a URL to a status."""

    def answer(request):
        for part, status in server.failures.items():
            if part in request.path:
                return Reply(status)
        url = urlsplit(request.path)
        query, route = parse_qs(url.query), url.path.split("/")[2:]
        if route in (["config"], ["oauth", "tokens"]):
            return as_json({"access_token": "granted"})
        if route == ["namespaces"] and request.method == "POST":
            server.namespaces.append(json.loads(request.body)["namespace"])
            return as_json({})
        if route == ["namespaces"]:
            parent = query["parent"][0].split("\x1f") if "parent" in query else []
            key, items = "namespaces", [levels for levels in server.namespaces if levels[:-1] == parent]
        elif route[0] != "namespaces" or unquote(route[1]).split("\x1f") not in server.namespaces or route[3:]:
            return Reply(404)
        else:
            key, items = "identifiers", []
        page = int(query.get("pageToken", [0])[0])
        return as_json({key: items[page : page + 1], "next-page-token": str(page + 1) if items[page + 1 :] else None})

    with Proxy(0) as server:
        server.hook, server.failures, server.namespaces = answer, {}, [["a"], ["b"], ["b", "c"]]
        yield server


def schemas(con):
    return [name for (name,) in rows(con, "SHOW SCHEMAS IN lake")]


def test_basic_authentication_is_sent_and_not_stored(con, warehouse, mock):
    attach(con, mock, ", 'auth.type' 'basic', 'auth.basic.username' 'ada', 'auth.basic.password' 'hunter22'")
    assert schemas(con) == ["a", "b", "b.c"]
    expected = "Basic " + base64.b64encode(b"ada:hunter22").decode()
    assert {request.headers.get("authorization") for request in mock.requests} == {expected}
    assert b"hunter22" not in (warehouse / "catalog.db").read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("'auth.type' 'google'", "'google', which lakewake does not support"),
        ("'rest.auth.type' 'custom'", "'custom', which lakewake does not support"),
        ("'auth.type' 'basic'", "needs 'auth.basic.username'"),
        ("'auth.type' 'oauth2'", "needs a TOKEN"),
        ("'auth.type' 'noop', TOKEN 'x'", "sends no TOKEN"),
    ],
)
def test_a_login_that_cannot_be_honoured_is_refused(con, mock, options, message):
    with pytest.raises(lakewake.Error, match=message):
        attach(con, mock, f", {options}")
    assert mock.requests == []


def test_headers_go_on_the_token_request(con, mock):
    attach(con, mock, ", CREDENTIAL 'a:b', 'header.Polaris-Realm' 'west'")
    sent = [(request.path, request.headers.get("polaris-realm")) for request in mock.requests]
    assert sent[:2] == [("/v1/oauth/tokens", "west"), ("/v1/config", "west")]


@pytest.mark.parametrize(
    ("part", "status", "listed"),
    [
        ("pageToken=1", 404, "SCHEMAS IN lake"),
        ("pageToken=1", 403, "SCHEMAS IN lake"),
        ("/namespaces?", 404, "SCHEMAS IN lake"),
        ("/tables?", 404, "TABLES IN lake.a"),
    ],
)
def test_a_listing_that_fails_is_no_short_list(con, mock, part, status, listed):
    attach(con, mock)
    mock.failures[part] = status
    with pytest.raises(lakewake.Error, match=f"{status}|serves nothing"):
        con.execute(f"SHOW {listed}")


def test_a_wrong_prefix_is_refused(con, mock):
    with pytest.raises(lakewake.ServiceError, match="prefix 'wrong'"):
        attach(con, mock, ", PREFIX 'wrong'")


def test_a_forbidden_namespace_hides_no_other(con, mock):
    attach(con, mock)
    mock.failures = {"parent=a": 403, "namespaces/a": 403}
    con.execute("CREATE SCHEMA lake.d")
    assert schemas(con) == ["a", "b", "b.c", "d"]
    with pytest.raises(lakewake.ServiceError, match="403"):
        con.execute("SHOW TABLES IN lake.a")
    mock.requests.clear()
    with pytest.warns(lakewake.LakewakeWarning, match=r"listing the tables of lake\.a"):
        rows(con, "SHOW TABLES IN DATABASE lake")
    assert any(request.path.startswith("/v1/namespaces/d/tables?") for request in mock.requests)


def test_a_level_may_hold_a_dot(con, mock):
    mock.namespaces += [["v1.0"], ["v1.0", "x.y"]]
    attach(con, mock)
    con.execute('CREATE SCHEMA lake."v1.0"."x.y".z')
    assert mock.namespaces[-1] == ["v1.0", "x.y", "z"]
    assert rows(con, 'SHOW TABLES IN lake."v1.0"') == []
    assert any(request.path.startswith("/v1/namespaces/v1.0/tables?") for request in mock.requests)
    assert schemas(con)[3:] == ["v1.0", "v1.0.x.y", "v1.0.x.y.z"]
    mock.namespaces.append(["b.c"])
    with pytest.raises(lakewake.Error, match="two namespaces"):
        con.execute('SHOW TABLES IN lake."b.c"')


class Vendor:
    """Vends a key for each of `folders`, named after the folder and the `generation`."""

    def __init__(self, rest):
        self.rest, self.folders, self.generation, self.life, self.uuid = rest, ["data", "metadata"], 0, 3600, None

    def __call__(self, request):
        reply = self.rest.forward(request)
        if reply.status != 200 or "metadata" not in (body := json.loads(reply.body)):
            return reply
        body["metadata"]["table-uuid"] = self.uuid or body["metadata"]["table-uuid"]
        common = {"s3.secret-access-key": "x", "s3.session-token": "y"}
        common["s3.session-token-expires-at-ms"] = str(int((time.time() + self.life) * 1000))
        body["storage-credentials"] = [
            {
                "prefix": f"{body['metadata']['location']}/{folder}",
                "config": common | {"s3.access-key-id": f"{folder}{self.generation}"},
            }
            for folder in self.folders
        ]
        return as_json(body)


@pytest.fixture
def vendor(con, rest, s3):
    attach(con, rest)
    con.execute(f"CREATE SCHEMA lake.{rest.schema}; USE lake.{rest.schema}; CREATE TABLE t AS SELECT 1 AS id")
    rest.hook = Vendor(rest)
    s3.requests.clear()
    return rest.hook


def keys_used(s3):
    """Pairs of a folder and the key that signed a request for it."""
    return {
        (
            "data" if "/data/" in request.path else "metadata",
            request.headers["authorization"].split("=")[1].split("/")[0],
        )
        for request in s3.requests
    }


@pytest.mark.parametrize("folders", [["data", "metadata"], ["", "metadata", "d", "data"]])
def test_each_file_has_the_credentials_of_its_longest_prefix(con, s3, vendor, folders):
    vendor.folders = folders
    con.execute("INSERT INTO t VALUES (2); CREATE TABLE u AS FROM t; DELETE FROM u WHERE id = 1")
    assert rows(con, "FROM u") == [(2,)]
    assert keys_used(s3) == {("data", "data0"), ("metadata", "metadata0")}


@pytest.mark.filterwarnings("ignore:Gave up removing an uncommitted file")
@pytest.mark.parametrize("statement", ["FROM t", "INSERT INTO t VALUES (2)"])
def test_a_file_that_no_credential_covers_is_left_alone(con, s3, vendor, statement):
    vendor.folders = ["metadata"]
    with pytest.raises(lakewake.Error, match="none of the credentials"):
        rows(con, statement)
    assert keys_used(s3) <= {("metadata", "metadata0")}


def outlast_the_credentials(con, s3, vendor):
    vendor.life = 0
    con.execute("BEGIN; SELECT * FROM t")
    vendor.generation, vendor.life = 1, 3600
    time.sleep(1.1)  # Renewals are at least a second apart.
    s3.requests.clear()


def test_a_transaction_renews_its_credentials(con, s3, vendor):
    outlast_the_credentials(con, s3, vendor)
    con.execute("INSERT INTO t VALUES (2); COMMIT")
    assert keys_used(s3) == {("data", "data1"), ("metadata", "metadata1")}
    assert rows(con, "FROM t ORDER BY id") == [(1,), (2,)]


def test_credentials_are_not_renewed_from_another_table(con, s3, vendor):
    outlast_the_credentials(con, s3, vendor)
    vendor.uuid = "00000000-0000-4000-8000-000000000000"
    with pytest.raises(lakewake.Error, match="Another table has taken its name"):
        rows(con, "SELECT sum(id) FROM t")
    assert s3.requests == []


def test_vacuum_needs_credentials_for_the_whole_folder(con, vendor):
    con.execute("INSERT INTO t VALUES (2); OPTIMIZE t")
    with pytest.raises(lakewake.ServiceError, match="none of the credentials"):
        con.execute("VACUUM t RETAIN 1 VERSIONS")
    vendor.folders = [""]
    con.execute("VACUUM t RETAIN 1 VERSIONS")
    assert rows(con, "FROM t ORDER BY id") == [(1,), (2,)]


def test_a_long_upload_goes_on_under_renewed_credentials(con, s3, vendor):
    def expire(request):
        if "uploads" in request.path:
            vendor.generation, vendor.life = 1, 3600
            time.sleep(1.1)
        return s3.forward(request)

    con.execute("ALTER TABLE t ADD COLUMN text TEXT")
    vendor.life, s3.hook = 0, expire
    con.execute("INSERT INTO t SELECT range, sha256(range::TEXT) FROM range(400000)")
    assert rows(con, "SELECT count(DISTINCT text) FROM t") == [(400000,)]
    begun, *rest = [r.headers["authorization"].split("=")[1][:5] for r in s3.requests if "upload" in r.path]
    assert (begun, set(rest)) == ("data0", {"data1"})


def test_a_staged_table_renews_at_the_credentials_endpoint(con, rest, s3, vendor):
    def answer(request):
        if not request.path.endswith("/u/credentials"):
            return vendor(request)
        key = {"s3.access-key-id": "renewed", "s3.secret-access-key": "x"}
        return as_json({"storage-credentials": [{"prefix": "s3://lake/", "config": key}]})

    def outlast_the_first(request):
        s3.hook = None
        time.sleep(1.1)
        return s3.forward(request)

    vendor.life, rest.hook, s3.hook = 2, answer, outlast_the_first
    con.execute("CREATE TABLE u AS SELECT 2 AS id")
    assert keys_used(s3) >= {("data", "data0"), ("metadata", "renewed")}
    assert ("metadata", "metadata0") not in keys_used(s3)
    assert rows(con, "FROM u") == [(2,)]


def test_sigv4_signs_with_the_given_key_and_encodes_the_path_twice(con, mock):
    key = "'rest.access-key-id' 'GIVEN', 'rest.secret-access-key' 'given-secret'"
    mock.namespaces.append(["arn:aws:a/b c"])
    attach(con, mock, f", 'auth.type' 'sigv4', SIGNING_NAME 's3tables', SIGNING_REGION 'eu-west-1', TOKEN 'x', {key}")
    rows(con, 'SHOW TABLES IN lake."arn:aws:a/b c"')
    assert any("arn%3Aaws%3Aa%2Fb%20c/tables" in request.path for request in mock.requests)
    signer = SigV4Auth(Credentials("GIVEN", "given-secret"), "s3tables", "eu-west-1")
    for request in mock.requests:
        _, names, signature = (part.split("=")[1] for part in request.headers["authorization"].split(", "))
        copy = AWSRequest(request.method, mock.url + request.path, {n: request.headers[n] for n in names.split(";")})
        copy.context["timestamp"] = request.headers["x-amz-date"]
        assert signature == signer.signature(signer.string_to_sign(copy, signer.canonical_request(copy)), copy)
        assert request.headers["original-authorization"] == "Bearer x"


def test_half_a_key_for_sigv4_is_refused(con, mock):
    with pytest.raises(lakewake.Error, match=r"'rest\.access-key-id' comes without"):
        attach(con, mock, ", 'auth.type' 'sigv4', 'rest.access-key-id' 'GIVEN'")
    assert mock.requests == []


def test_an_address_that_has_no_catalog_is_explained(con):
    with Proxy(None) as server:
        server.hook = lambda request: Reply(404)
        with pytest.raises(lakewake.ServiceError, match=r"HTTP status 404.*the part before /v1"):
            con.execute(f"ATTACH '{server.url}' AS lake")
