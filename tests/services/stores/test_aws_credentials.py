"""Each way to AWS credentials, checked by MinIO. Every service that hands out credentials is a mock on loopback."""

import hashlib
import json
import os
import socketserver
import threading
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from support import servers
from support.certificates import make_certificate
from support.command import run
from support.mock_catalog import attach
from support.proxy import Handler, Proxy, Reply, server_context
from support.warehouses import rows

import lakewake

ROLE = "arn:aws:iam::123456789012:role/reader"
KEY = f"aws_access_key_id = testing\naws_secret_access_key = {servers.SECRET}\n"
pytestmark = pytest.mark.usefixtures("filled")


def in_seconds(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


def sts_reply(action, session):
    fields = "".join(f"<{name}>{text}</{name}>" for name, text in session.items())
    result = f"<{action}Result><Credentials>{fields}</Credentials></{action}Result>"
    return Reply(200, f"<{action}Response>{result}</{action}Response>".encode())


def signers(s3):
    reads = [request for request in s3.requests if request.method == "GET"]
    return {request.headers["authorization"].split("=")[1].split("/")[0] for request in reads}


@pytest.fixture
def config(filled, tmp_path, monkeypatch):
    """The file of profiles, on a machine whose variables hold no key."""
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    return tmp_path / "config"


@pytest.fixture
def session(s3_port):
    """Temporary credentials that MinIO accepts."""
    granted = servers.aws_client("sts", s3_port).assume_role(RoleArn=ROLE, RoleSessionName="test")["Credentials"]
    return granted | {"Expiration": in_seconds(3600)}


def read(con, catalog, options=None):
    # A bucket is cached with its credentials, and each test has an endpoint of its own.
    attach(con, catalog, options or {})
    return rows(con, "FROM lake.n.t")


@pytest.mark.parametrize("group", ["s3", "client"])
def test_a_named_profile_comes_before_the_variables(con, catalog, config, group, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "machine")
    config.write_text(f"# Ours\n[ profile  ada ] ; a comment\ns3 =\n  aws_access_key_id = nested\n{KEY}")
    assert read(con, catalog, {f"{group}.profile-name": "ada"}) == [(7,)]


def test_a_profiles_key_may_be_named_in_capitals(con, catalog, config, s3):
    config.write_text(f"[default]\nAWS_ACCESS_KEY_ID=testing\nAWS_SECRET_ACCESS_KEY={servers.SECRET}\n")
    assert read(con, catalog) == [(7,)]
    assert signers(s3) == {"testing"}


@pytest.mark.parametrize(
    "setting", ["", "region = us-east-1", "credential_process = false", "aws_access_key_id = half"]
)
def test_a_profile_that_fails_is_not_replaced(con, catalog, config, s3, setting):
    text = setting and f"[profile ada]\n{setting}"
    config.write_text(f"[default]\n{KEY}{text}\n")
    with pytest.raises(lakewake.ServiceError, match="profile 'ada'"):
        read(con, catalog, {"s3.profile-name": "ada"})
    assert s3.requests == []


@pytest.mark.parametrize("text", [KEY, f"[default]\n{KEY}stray\n"])
def test_a_malformed_file_of_profiles_is_not_passed_over(con, catalog, config, s3, text):
    config.write_text(text)
    with pytest.raises(lakewake.ServiceError, match=r"Cannot read the AWS profiles in '.*config'"):
        read(con, catalog)
    assert s3.requests == []


def test_a_process_is_asked_again_when_its_credentials_are_due(con, catalog, config, s3, session, tmp_path):
    output = tmp_path / "output"
    output.write_text(json.dumps(session | {"Version": 1, "Expiration": in_seconds(-1)}))
    config.write_text(f"[default]\ncredential_process = cat {output}\n")
    assert read(con, catalog) == [(7,)]
    assert signers(s3) == {session["AccessKeyId"]}
    output.write_text(json.dumps({"Version": 1, "AccessKeyId": "testing", "SecretAccessKey": servers.SECRET}))
    s3.requests.clear()
    assert rows(con, "FROM lake.n.t") == [(7,)]
    assert signers(s3) == {"testing"}


@pytest.mark.parametrize("way", ["option", "source_profile = default", "credential_source = Environment"])
def test_a_role_is_assumed_once(con, catalog, config, s3, way, monkeypatch):
    ada = "" if way == "option" else f"[profile ada]\nrole_arn = {ROLE}\nrole_session_name = night\n{way}\n"
    config.write_text(f"[default]\n{KEY}{ada}")
    if "Environment" in way:
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "testing")
    options = {"s3.role-arn": ROLE, "s3.role-session-name": "night"} if way == "option" else {"s3.profile-name": "ada"}
    assert read(con, catalog, options) == [(7,)]
    [asked] = [request for request in s3.requests if request.method == "POST"]
    assert b"role%2Freader&RoleSessionName=night" in asked.body
    assert len(signers(s3) - {"testing"}) == len(signers(s3)) == 1


def test_a_chain_of_roles_uses_the_chosen_profiles_endpoint(con, catalog, config, s3, session, monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    with Proxy(None) as sts:
        sts.hook = lambda _: sts_reply("AssumeRole", session)
        config.write_text(
            f"[default]\n{KEY}[profile bo]\nrole_arn = {ROLE}\nsource_profile = default\n"
            f"[profile ada]\nrole_arn = {ROLE}\nsource_profile = bo\nendpoint_url = {sts.url}\n"
        )
        assert read(con, catalog, {"s3.profile-name": "ada", "s3.endpoint": s3.url}) == [(7,)]
    assert len(sts.requests) == 2


def test_a_catalogs_role_is_assumed_with_the_given_key(con, catalog, s3, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "machine")
    catalog.vended = {"s3.role-arn": ROLE}
    assert read(con, catalog, {"s3.access-key-id": "testing", "s3.secret-access-key": servers.SECRET}) == [(7,)]
    assert not signers(s3) & {"testing", "machine"}


def test_a_role_that_is_refused_is_not_replaced(con, catalog, s3):
    s3.hook = lambda _: Reply(403, b"<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>")
    with pytest.raises(lakewake.ServiceError, match=r"assume the role .*AccessDenied"):
        read(con, catalog, {"client.role-arn": ROLE})
    assert signers(s3) == set()


@pytest.mark.usefixtures("config")
@pytest.mark.parametrize("way", ["container", "machine"])
def test_the_role_of_a_container_or_a_machine(con, catalog, s3, session, way, tmp_path, monkeypatch):
    def answer(request):
        if request.path.endswith(("/token", "/security-credentials/")):
            return Reply(200, b"reader")
        return Reply(200, json.dumps(session | {"Code": "Success", "Token": session["SessionToken"]}).encode())

    with Proxy(None) as service:
        service.hook = answer
        if way == "container":
            monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{service.url}/credentials")
        else:
            monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", service.url)
            monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
        assert read(con, catalog) == [(7,)]
        # A forked child asks for itself, though it has none of its parent's threads.
        asked = len(service.requests)
        if (child := os.fork()) == 0:
            try:
                os._exit(len(rows(lakewake.connect(tmp_path / "child"), f"FROM '{s3.root}/data/*.parquet'")) - 1)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
        assert len(service.requests) == 2 * asked
    assert signers(s3) == {session["AccessKeyId"]}


@pytest.fixture
def amazon(tmp_path, monkeypatch):
    """A proxy that answers by itself, over TLS, as the host `aws.invalid`."""

    class Tunnel(socketserver.StreamRequestHandler):
        def handle(self):
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            with server_context(*files).wrap_socket(self.connection, server_side=True) as inner:
                Handler(inner, self.client_address, mock)

    files = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make_certificate(*files, host="aws.invalid")
    mock = SimpleNamespace(requests=[], hook=None)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        for name in ("https_proxy", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.server_address[1]}")
        monkeypatch.setenv("AWS_ENDPOINT_URL_STS", "https://aws.invalid")
        monkeypatch.setenv("AWS_ENDPOINT_URL_SSO", "aws.invalid")
        for name in ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("AWS_CA_BUNDLE", str(files[1]))
        yield mock
        proxy.shutdown()


@pytest.mark.parametrize("way", ["variables", "profile", "untrusted"])
def test_web_identity(con, catalog, config, s3, session, amazon, tmp_path, monkeypatch, way):
    amazon.hook = lambda _: sts_reply("AssumeRoleWithWebIdentity", session)
    (tmp_path / "token").write_text("pod-token\n")
    monkeypatch.delenv("AWS_REGION")
    if way == "profile":
        config.write_text(f"[default]\nrole_arn = {ROLE}\nweb_identity_token_file = {tmp_path / 'token'}\n")
    else:
        monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "token"))
        monkeypatch.setenv("AWS_ROLE_ARN", ROLE)
    if way == "untrusted":
        monkeypatch.setenv("LAKEWAKE_RETRIES", "0")
        monkeypatch.delenv("AWS_CA_BUNDLE")
        with pytest.raises(lakewake.ServiceError, match="assume the role"):
            read(con, catalog)
        assert amazon.requests + s3.requests == []
        return
    assert read(con, catalog) == [(7,)]
    [asked] = amazon.requests
    assert asked.body.startswith(b"Action=AssumeRoleWithWebIdentity&")
    assert asked.body.endswith(b"role%2Freader&RoleSessionName=lakewake&WebIdentityToken=pod-token")
    assert "authorization" not in asked.headers
    assert signers(s3) == {session["AccessKeyId"]}


def test_single_sign_on(config, s3, session, amazon, tmp_path):
    granted = {name[0].lower() + name[1:]: text for name, text in session.items()} | {"expiration": 4_000_000_000_000}
    amazon.hook = lambda _: Reply(200, json.dumps({"roleCredentials": granted}).encode())
    config.write_text(
        "[profile work]\nsso_session = work\nsso_account_id = 123456789012\nsso_role_name = reader\n"
        "[sso-session work]\nsso_region = us-east-1\nsso_start_url = https://aws.invalid/start\n"
    )
    cached = tmp_path / f".aws/sso/cache/{hashlib.sha1(b'work').hexdigest()}.json"
    cached.parent.mkdir(parents=True)
    cached.write_text(json.dumps({"accessToken": "login-token", "expiresAt": in_seconds(3600)}))
    query = f"FROM '{s3.root}/data/*.parquet'"
    environment = os.environ | {"HOME": str(tmp_path), "AWS_PROFILE": "work"}
    result = run("sql", tmp_path / "w", "--format=csv", "-c", query, env=environment)
    assert result.stdout == "id\n7\n", result.stderr
    assert amazon.requests[0].headers["x-amz-sso_bearer_token"] == "login-token"
    assert signers(s3) == {session["AccessKeyId"]}


def test_virtual_addressing(con, catalog, s3):
    options = {"s3.endpoint": f"http://localhost:{s3.server_port}", "s3.force-virtual-addressing": "true"}
    assert read(con, catalog, options) == [(7,)]
    assert {request.headers["host"] for request in s3.requests} == {f"lake.localhost:{s3.server_port}"}


@pytest.mark.parametrize(
    ("options", "algorithm"),
    [
        ({"s3.sse.type": "s3"}, "AES256"),
        ({"s3.sse.type": "kms", "s3.sse.key": "lake-key"}, "aws:kms"),
        ({"s3.server-side-encryption": "aws:kms", "s3.sse-kms-key-id": "lake-key"}, "aws:kms"),
    ],
)
def test_files_are_encrypted_as_asked(con, catalog, s3, s3_client, options, algorithm):
    attach(con, catalog, options)
    con.execute("INSERT INTO lake.n.t VALUES (8)")
    written = [request.path.removeprefix("/lake/") for request in s3.requests if request.method == "PUT"]
    stored = [s3_client.head_object(Bucket="lake", Key=key) for key in written]
    key = "arn:aws:kms:lake-key" if "kms" in algorithm else None
    assert {(head["ServerSideEncryption"], head.get("SSEKMSKeyId")) for head in stored} == {(algorithm, key)}


def test_a_later_connection_never_encrypts_under_another_key(con, warehouse, catalog, s3):
    attach(con, catalog, {"s3.sse.type": "kms", "s3.sse.key": "lake-key"})
    with pytest.raises(lakewake.Error, match=r"needs 's3\.sse\.key'"):
        lakewake.connect(warehouse).execute("INSERT INTO lake.n.t VALUES (8)")
    assert s3.requests == []
