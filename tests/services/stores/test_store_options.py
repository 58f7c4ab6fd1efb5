"""Storage options, credentials and retries, against moto and mocks of a catalog and of the other stores."""

import signal
import time
from base64 import b64encode
from email.utils import formatdate
from hashlib import md5, sha256

import pytest
from support.mock_catalog import attach, metadata_at
from support.proxy import Proxy, Reply
from support.warehouses import rows

import lakewake

KEYS = {"s3.access-key-id": "GIVEN", "s3.secret-access-key": "given-secret"}
AZURE = "abfss://box@lake.dfs.core.windows.net/t"


@pytest.fixture
def s3_port(moto_port):
    """moto takes any key, so a request shows whose it was."""
    return moto_port


@pytest.fixture
def store():
    """Stands for Azure or Google, and refuses everybody."""
    with Proxy(None) as mock:
        mock.hook = lambda _: Reply(403)
        yield mock


def test_an_option_that_is_not_honoured_is_refused_before_any_request(con, catalog, s3, tmp_path, monkeypatch):
    names = """
        client.assume-role.arn s3.sse.type s3.sse.key s3.sse-kms-key-id
        s3.server-side-encryption s3.signer s3.proxy-uri s3.force-virtual-addressing s3.anonymous s3.endpiont
        adls.token adls.client-id adls.client-secret adls.account-host gcs.requester-pays ssl.cabundle ssl.client.cert
        py-io-impl io-impl s3.access-key-id s3.secret-access-key s3.session-token
    """
    monkeypatch.setenv("PYICEBERG_HOME", str(tmp_path))
    for name in names.split():
        (tmp_path / ".pyiceberg.yaml").write_text(f"catalog:\n  filed:\n    uri: {catalog.url}\n    {name}: hunter22\n")
        direct = f"ATTACH '{catalog.url}' AS lake (TYPE iceberg, '{name}' 'hunter22')"
        for statement in ["ATTACH 'filed'", direct] if "." in name else ["ATTACH 'filed'"]:
            with pytest.raises(lakewake.Error, match=f"option '{name}'") as caught:
                con.execute(statement)
            assert "hunter22" not in str(caught.value)
    assert catalog.requests + s3.requests == []


@pytest.mark.usefixtures("filled")
def test_harmless_settings_break_nothing_and_a_key_takes_no_other_token(con, catalog, s3, monkeypatch):
    other = {"client.access-key-id": "OTHER", "client.secret-access-key": "other", "client.session-token": "other"}
    monkeypatch.setenv("PYICEBERG_CATALOG__LAKE__URI", catalog.url)
    monkeypatch.setenv("PYICEBERG_CATALOG__LAKE__PY_IO_IMPL", "pyiceberg.io.pyarrow.PyArrowFileIO")
    attach(con, catalog, other | {"s3.connect-timeout": "9"})
    catalog.vended = KEYS | {
        "s3.session-token-expires-at-ms": "1",
        "client.refresh-credentials-endpoint": "v1/credentials",
        "s3.path-style-access": "true",
        "s3.remote-signing-enabled": "true",
        "s3.sse.type": "none",
        "adls.token": "for another store",
    }
    assert rows(con, "FROM lake.n.t") == [(7,)]
    assert {("=GIVEN/" in r.headers["authorization"], "x-amz-security-token" in r.headers) for r in s3.requests} == {
        (True, False)
    }


@pytest.mark.usefixtures("filled")
def test_anonymous_requests_are_not_signed(con, catalog, s3):
    def serve_publicly(request):
        signed.append("authorization" in request.headers)
        headers = request.headers | {
            "authorization": "AWS4-HMAC-SHA256 Credential=a/20260101/us-east-1/s3/aws4_request"
        }
        return s3.forward(type(request)(request.method, request.path, headers, request.body))

    signed, s3.hook = [], serve_publicly
    attach(con, catalog, {"s3.anonymous": "true"})
    assert rows(con, "FROM lake.n.t") == [(7,)]
    own = len(signed)
    con.execute("INSERT INTO lake.n.t VALUES (8)")
    assert any(request.method == "PUT" for request in s3.requests[own:])
    assert set(signed) == {False}


@pytest.mark.parametrize(
    "name", ["client.assume-role.arn", "client.credentials-provider", "s3.signer", "s3.access-key-id"]
)
def test_a_vended_identity_is_not_replaced_by_the_machines(con, catalog, s3, name):
    attach(con, catalog, {})
    catalog.vended = {name: "true"}
    with pytest.raises(lakewake.Error, match=f"setting '{name}'"):
        rows(con, "FROM lake.n.t")
    assert s3.requests == []


@pytest.mark.usefixtures("filled")
def test_a_table_with_unknown_encryption_is_read_but_not_written(con, catalog, s3):
    attach(con, catalog, {})
    catalog.vended = {"s3.sse.type": "quantum"}
    assert rows(con, "FROM lake.n.t") == [(7,)]
    with pytest.raises(lakewake.Error, match=r"setting 's3\.sse\.type'"):
        con.execute("INSERT INTO lake.n.t VALUES (8)")
    assert not {request.method for request in s3.requests} & {"PUT", "POST"}


def test_a_vended_token_reaches_google(con, catalog, store):
    attach(con, catalog, {"gcs.service.host": store.url})
    catalog.metadata, catalog.vended = metadata_at("gs://box/t"), {"gcs.oauth2.token": "vended-token"}
    with pytest.raises(lakewake.ServiceError, match="refused access"):
        rows(con, "FROM lake.n.t")
    assert {request.headers.get("authorization") for request in store.requests} == {"Bearer vended-token"}


def test_a_host_without_a_scheme_gets_no_token_unencrypted(con, catalog, store, monkeypatch):
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, store.url)
    monkeypatch.setenv("LAKEWAKE_RETRIES", "0")
    attach(con, catalog, {"gcs.service.host": "google.invalid"})
    catalog.metadata, catalog.vended = metadata_at("gs://box/t"), {"gcs.oauth2.token": "vended-token"}
    with pytest.raises(lakewake.ServiceError, match="Cannot reach"):
        rows(con, "FROM lake.n.t")
    assert store.requests == []


@pytest.mark.parametrize("way", ["key", "connection string", "suffix", "vended", "anonymous", "another account"])
def test_azure_variables_do_not_override_what_was_given(con, catalog, store, monkeypatch, way):
    where = f"AccountName=lake;BlobEndpoint={store.url}/lake"
    monkeypatch.setenv("AZURE_STORAGE_SAS_TOKEN", "sv=1&sig=machine")
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", f"{where};SharedAccessSignature=sv=1&sig=machine")
    suffix = f"DefaultEndpointsProtocol=http;AccountName=lake;EndpointSuffix=localhost:{store.server_port}"
    options = {
        "key": {"adls.account-key": "a2V5"},
        "connection string": {"adls.connection-string": f"{where};AccountKey=a2V5"},
        "suffix": {"adls.connection-string": f"{suffix};AccountKey=a2V5"},
        "anonymous": {"adls.anon": "true"},
        "another account": {"adls.sas-token.pond": "sv=1&sig=pond"},
    }
    attach(con, catalog, options.get(way, {}))
    catalog.metadata = metadata_at(AZURE)
    if way == "vended":
        catalog.vended = {"adls.sas-token.lake.blob.core.windows.net": "sv=1&sig=vended"}
    with pytest.raises(lakewake.Error, match="not for the account" if way == "another account" else "Cannot|refused"):
        rows(con, "FROM lake.n.t")
    seen = {("sig=" in r.path, "machine" in r.path or "authorization" in r.headers) for r in store.requests}
    assert seen == (set() if way == "another account" else {(way != "anonymous", False)})


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_a_server_that_asks_for_too_long_a_wait_is_left_alone(con, catalog, form):
    wait = "3600" if form == "seconds" else formatdate(time.time() + 3600, usegmt=True)
    catalog.hook = lambda _: Reply(429, headers={"retry-after": wait})
    with pytest.raises(lakewake.ServiceError):
        attach(con, catalog, {})
    assert len(catalog.requests) == 1


def test_the_wait_that_a_server_asks_for_is_kept_and_not_held_against_it(con, catalog, monkeypatch):
    def throttle(request):
        arrivals.append(time.monotonic())
        return Reply(429, headers={"retry-after": waits.pop(0)}) if waits else answer(request)

    monkeypatch.setenv("LAKEWAKE_RETRIES", "2")
    arrivals, waits, answer, catalog.hook = [], ["6", "0"], catalog.hook, throttle
    attach(con, catalog, {})
    assert arrivals[1] - arrivals[0] >= 6


def test_a_wait_can_be_interrupted(con, catalog):
    def throttle(_):
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        return Reply(429, headers={"retry-after": "100"})

    catalog.hook = throttle
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            attach(con, catalog, {})
    finally:
        signal.signal(signal.SIGALRM, before)
    assert len(catalog.requests) == 1


def test_every_request_that_times_out_once_is_sent_again(con, s3):
    def time_out_once(request):
        if request.method != "PUT" or request.path in seen:
            return s3.forward(request)
        seen.add(request.path)
        return Reply(400, b"<Error><Code>RequestTimeout</Code><Message>Idle.</Message></Error>")

    seen, s3.hook = set(), time_out_once
    con.execute(f"CREATE TABLE t USING delta LOCATION '{s3.root}' AS SELECT 7 AS id")
    assert rows(con, "FROM t") == [(7,)]
    assert {path.rpartition(".")[2] for path in seen} >= {"json", "parquet"}


def test_every_put_has_the_checksum_that_object_lock_wants(con, s3):
    con.execute(f"CREATE TABLE t USING delta LOCATION '{s3.root}' AS SELECT 7 AS id")
    puts = [request for request in s3.requests if request.method == "PUT"]
    assert any("if-none-match" in put.headers for put in puts)
    for put in puts:
        assert put.headers["x-amz-checksum-sha256"] == b64encode(sha256(put.body).digest()).decode()


def test_a_store_is_given_the_wait_that_it_asks_for(con, s3):
    def throttle(request):
        arrivals.append(time.monotonic())
        return s3.forward(request) if arrivals[1:] else Reply(503, headers={"retry-after": "1"})

    arrivals, s3.hook = [], throttle
    con.execute(f"COPY (SELECT 1) TO '{s3.root}/a.csv'")
    assert arrivals[1] - arrivals[0] >= 1


def test_a_change_by_name_heeds_retry_after(con, catalog):
    answer = catalog.hook
    attach(con, catalog, {})
    catalog.hook = lambda r: Reply(503, headers={"retry-after": "3600"}) if r.method == "DELETE" else answer(r)
    with pytest.raises(lakewake.UnknownOutcomeError):
        con.execute("DROP TABLE lake.n.t")
    assert [request.method for request in catalog.requests].count("DELETE") == 1


@pytest.mark.usefixtures("filled")
def test_a_customers_key_goes_with_reads_and_writes(con, catalog, s3):
    key = b"k" * 32
    attach(con, catalog, {"s3.sse.type": "custom", "s3.sse.key": b64encode(key).decode(), "s3.acl": "private"})
    con.execute("FROM lake.n.t; INSERT INTO lake.n.t VALUES (8)")
    sent = {
        (r.method, r.headers.get("x-amz-server-side-encryption-customer-key-md5"), r.headers.get("x-amz-acl"))
        for r in s3.requests
    }
    digest = b64encode(md5(key).digest()).decode()
    assert sent == {("GET", digest, None), ("PUT", digest, "private")}


@pytest.mark.parametrize("cloud", ["gcs", "adls"])
@pytest.mark.parametrize("is_covered", [True, False])
def test_azure_and_google_take_the_token_of_the_longest_prefix(con, catalog, store, cloud, is_covered):
    root, name = ("gs://box/t", "gcs.oauth2.token") if cloud == "gcs" else (AZURE, "adls.sas-token.lake")
    where = f"AccountName=lake;BlobEndpoint={store.url}/lake"
    attach(con, catalog, {"gcs.service.host": store.url, "adls.connection-string": where})
    prefixes = {f"{root}/data": "beside"} | ({root[:-1]: "wide", f"{root}/": "narrow"} if is_covered else {})
    catalog.metadata = metadata_at(root)
    catalog.more["storage-credentials"] = [
        {"prefix": prefix, "config": {name: f"sv=1&sig={token}"}} for prefix, token in prefixes.items()
    ]
    with pytest.raises(lakewake.Error, match="Cannot|refused" if is_covered else "none of the credentials"):
        rows(con, "FROM lake.n.t")
    seen = {"sig=narrow" in request.path + request.headers.get("authorization", "") for request in store.requests}
    assert seen == ({True} if is_covered else set())


def test_a_vended_azure_key_hides_the_one_in_a_connection_string(con, catalog, store):
    where = f"AccountName=lake;BlobEndpoint={store.url}/lake"
    attach(con, catalog, {"adls.connection-string": f"{where};SharedAccessSignature=sv=1&sig=given"})
    catalog.metadata, catalog.vended = metadata_at(AZURE), {"adls.auth.shared-key.account.key": "a2V5"}
    with pytest.raises(lakewake.Error, match=r"Cannot|refused"):
        rows(con, "FROM lake.n.t")
    assert {("sig=" in request.path, "given" in request.path) for request in store.requests} == {(True, False)}
