"""Google Cloud Storage, against fake-gcs-server. The services that hand out tokens are mocks on loopback."""

import base64
import gzip
import json
import uuid
from dataclasses import replace
from urllib.parse import parse_qs

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from support import commit_faults, faults, servers
from support.certificates import make_certificate
from support.mock_catalog import attach, metadata_at
from support.proxy import Proxy, Reply, Request
from support.warehouses import FORMATS, bag, rows, value

import lakewake

pytestmark = pytest.mark.filterwarnings("ignore::lakewake.LakewakeWarning")
# About 20 MB as CSV, which makes three parts.
LARGE = "SELECT range AS id, repeat(md5(range::TEXT), 30) AS text FROM range(21000)"


@pytest.fixture(scope="module")
def gcs_port():
    servers.require(servers.fake_gcs_program(), "fake-gcs-server did not install; it needs Go")
    with servers.fake_gcs() as port:
        yield port


@pytest.fixture
def gcs(gcs_port, monkeypatch):
    """The proxy through which lakewake reaches the emulator. `root` is a folder in a new bucket."""
    with Proxy(gcs_port) as proxy:
        proxy.bucket = uuid.uuid4().hex
        proxy.root = f"gs://{proxy.bucket}/tables"
        create = Request("POST", "/storage/v1/b", {}, json.dumps({"name": proxy.bucket}).encode())
        assert proxy.forward(create).status == 200
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"127.0.0.1:{proxy.server_port}")
        yield proxy


def objects(gcs):
    listing = json.loads(gcs.forward(Request("GET", f"/storage/v1/b/{gcs.bucket}/o", {}, b"")).body)
    return [item["name"] for item in listing.get("items") or []]


def is_commit(request):
    return "ifGenerationMatch=0" in request.path


@pytest.mark.parametrize("kind", FORMATS)
def test_a_warehouse_on_gcs(gcs, warehouse, kind):
    def list_in_small_pages(request):
        return gcs.forward(replace(request, path=request.path.replace("?delimiter", "?maxResults=2&delimiter")))

    gcs.hook = list_in_small_pages
    con, rival = lakewake.connect(warehouse, location=gcs.root), lakewake.connect(warehouse)
    con.execute(f"CREATE TABLE t (id INT PRIMARY KEY, n TEXT, part TEXT) USING {kind} PARTITIONED BY (part)")
    con.execute("INSERT INTO t SELECT range, md5(range::TEXT), 'a b/%ü+' FROM range(50000); CREATE STREAM s ON TABLE t")
    con.execute("BEGIN; UPDATE t SET n = 'new' WHERE id = 7")
    rival.execute("INSERT INTO t VALUES (-1, 'rival', 'x')")
    changed = rows(con, "COMMIT; SELECT id, n FROM s WHERE METADATA$ACTION = 'INSERT' ORDER BY id")
    assert changed == [(-1, "rival"), (7, "new")]
    assert rows(con, "DROP STREAM s; VACUUM t RETAIN 1 VERSIONS")[0][1] > 0
    assert rows(con, "SELECT count(n) FROM t") == [(50001,)]
    con.execute("DROP TABLE t PURGE")
    assert objects(gcs) == []
    assert any("pageToken" in request.path for request in gcs.requests)


@pytest.fixture
def sink(gcs, con):
    con.execute(f"CREATE TABLE sink (id INT) USING delta LOCATION '{gcs.root}'")
    return "sink"


def test_a_rival_commit_is_not_overwritten(gcs, con, rival, sink):
    def let_the_rival_in(request):
        if is_commit(request):
            gcs.hook = None
            rival.execute("INSERT INTO sink VALUES (2)")
        return gcs.forward(request)

    gcs.hook = let_the_rival_in
    assert bag(con, "INSERT INTO sink VALUES (1); FROM sink") == bag(con, "VALUES (1), (2)")


def test_a_commit_whose_reply_is_lost_lands_once(gcs, con, sink):
    faults.check_lost_reply(con, sink, gcs, is_commit)


@pytest.mark.parametrize("fault", commit_faults.FAULTS)
def test_however_the_put_of_a_commit_fails_the_outcome_is_true(gcs, con, rival, fault, monkeypatch):
    def prepare(number):
        con.execute(f"CREATE TABLE t{number} (id INT) USING delta LOCATION '{gcs.root}/{number}'")
        return f"INSERT INTO t{number} VALUES (1), (2)"

    def landed(number):
        return commit_faults.has_new_rows(rows(rival, f"FROM t{number}"))

    broken = commit_faults.FAULTS[fault]
    commit_faults.check_each_request(con, [gcs], broken, prepare, landed, monkeypatch, is_counted=is_commit)


def test_a_large_file_goes_on_from_what_the_store_kept(gcs, con):
    def keep_a_megabyte(request):
        if request.method != "PUT":
            return gcs.forward(request)
        gcs.hook = None
        headers = request.headers | {"content-range": f"bytes 0-{2**20 - 1}/*"}
        return gcs.forward(replace(request, headers=headers, body=request.body[: 2**20]))

    gcs.hook = keep_a_megabyte
    con.execute(f"COPY ({LARGE}) TO '{gcs.root}/big.csv'")
    assert sum(request.method == "PUT" for request in gcs.requests) == 4
    total = "SELECT sum(hash(id, text)) FROM "
    assert value(con, f"{total} '{gcs.root}/big.csv'") == value(con, f"{total} ({LARGE})")


def upload(gcs, body, query=""):
    path = f"/upload/storage/v1/b/{gcs.bucket}/o?uploadType=media&name=tables%2Fa.csv{query}"
    assert gcs.forward(Request("POST", path, {"content-type": "text/csv"}, body)).status == 200


def test_a_file_that_the_store_unpacks_is_read_whole(gcs, con):
    upload(gcs, gzip.compress(b"id\n" + b"1\n" * 200000), "&contentEncoding=gzip")
    assert value(con, f"SELECT sum(id) FROM '{gcs.root}/a.csv'") == 200000


def test_a_file_that_is_replaced_by_one_of_its_size_is_not_mixed_with_it(gcs, con):
    def replace_after_the_tail(request):
        if not request.headers.get("range", "bytes=-").startswith("bytes=-"):
            upload(gcs, b"id\n" + b"2\n" * 200000)
        return gcs.forward(request)

    upload(gcs, b"id\n" + b"1\n" * 200000)
    gcs.hook = replace_after_the_tail
    with pytest.raises(lakewake.Error, match="replaced while it was being read"):
        con.execute(f"CREATE TABLE t (id INT); COPY INTO t FROM '{gcs.root}/a.csv'")


def test_each_mistake_has_its_own_error(gcs):
    with pytest.raises(lakewake.Error, match="no table at"):
        lakewake.open_table(gcs.root)
    with pytest.raises(lakewake.ServiceError, match="no bucket 'nowhere'"):
        lakewake.open_table("gs://nowhere/t")


@pytest.fixture
def google(gcs, gcs_port, tmp_path, monkeypatch):
    """Hands out numbered tokens that last for `life` seconds. `store` is the emulator behind TLS."""

    def grant(_):
        return Reply(200, json.dumps({"access_token": f"t{len(mock.requests)}", "expires_in": mock.life}).encode())

    files = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make_certificate(*files)
    with Proxy(None) as mock, Proxy(gcs_port, tls=files) as mock.store:
        mock.hook, mock.life = grant, 3600
        monkeypatch.setenv("SSL_CERT_FILE", str(files[1]))
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", mock.store.url)
        monkeypatch.setenv("GCE_METADATA_HOST", f"127.0.0.1:{mock.server_port}")
        monkeypatch.setenv("CLOUDSDK_CONFIG", str(tmp_path))
        yield mock


def tokens_of_a_round_trip(con, gcs, google):
    con.execute(f"CREATE TABLE t USING delta LOCATION '{gcs.root}' AS SELECT 7 AS id")
    assert rows(con, "FROM t") == [(7,)]
    return {request.headers["authorization"] for request in google.store.requests}


def test_a_service_account(con, gcs, google, tmp_path, monkeypatch):
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    account = {"type": "service_account", "client_email": "ada@lake", "token_uri": f"{google.url}/token"}
    (tmp_path / "account.json").write_text(json.dumps(account | {"private_key": pem.decode(), "private_key_id": "k"}))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "account.json"))
    assert tokens_of_a_round_trip(con, gcs, google) == {"Bearer t1"}
    form = parse_qs(google.requests[0].body.decode())
    assert form["grant_type"] == ["urn:ietf:params:oauth:grant-type:jwt-bearer"]
    [assertion] = form["assertion"]
    header, claims, signature = (base64.urlsafe_b64decode(part + "==") for part in assertion.split("."))
    key.public_key().verify(signature, assertion.rpartition(".")[0].encode(), padding.PKCS1v15(), hashes.SHA256())
    assert json.loads(header) == {"alg": "RS256", "typ": "JWT", "kid": "k"}
    assert json.loads(claims).items() >= {"iss": "ada@lake", "aud": account["token_uri"]}.items()


def test_a_user(con, gcs, google, tmp_path):
    secrets = {"client_id": "id", "client_secret": "s&cret", "refresh_token": "1//refresh"}
    user = {"type": "authorized_user", "token_uri": f"{google.url}/token", "quota_project_id": "billed"}
    (tmp_path / "application_default_credentials.json").write_text(json.dumps(user | secrets))
    assert tokens_of_a_round_trip(con, gcs, google) == {"Bearer t1"}
    form = {name: text for name, [text] in parse_qs(google.requests[0].body.decode()).items()}
    assert form == secrets | {"grant_type": "refresh_token"}
    assert {request.headers["x-goog-user-project"] for request in google.store.requests} == {"billed"}


def test_the_machines_token_is_renewed(con, gcs, google):
    google.life = 0
    assert len(tokens_of_a_round_trip(con, gcs, google)) == len(google.store.requests)
    assert {(request.path, request.headers["metadata-flavor"]) for request in google.requests} == {
        ("/computeMetadata/v1/instance/service-accounts/default/token", "Google")
    }


def test_a_key_that_is_missing_is_not_replaced(gcs, google, tmp_path, monkeypatch):
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "absent.json"))
    with pytest.raises(lakewake.ServiceError, match=r"absent\.json"):
        lakewake.open_table(gcs.root)
    assert google.requests + google.store.requests == []


def test_a_vended_token_is_the_only_one(con, catalog, gcs, google):
    catalog.metadata = metadata_at(gcs.root) | {"snapshots": [], "current-snapshot-id": -1}
    catalog.vended = {"gcs.oauth2.token": "vended"}
    attach(con, catalog, {})
    assert rows(con, "BEGIN; INSERT INTO lake.n.t VALUES (8); FROM lake.n.t") == [(8,)]
    con.execute("ROLLBACK")
    assert objects(gcs) == []
    assert {request.headers["authorization"] for request in google.store.requests} == {"Bearer vended"}
    assert google.requests == []
