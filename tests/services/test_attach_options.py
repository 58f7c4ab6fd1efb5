"""Which options ATTACH takes, and whose credentials a later connection uses."""

import sqlite3
from contextlib import closing

import pytest
from support import catalogs
from support.aws_fronts import SECRET_KEYS, S3TablesFront, is_signed, signer_of
from support.proxy import Reply
from support.warehouses import rows

import lakewake

SECRET = SECRET_KEYS["GIVEN"]


def key(group):
    return {f"{group}.access-key-id": "GIVEN", f"{group}.secret-access-key": SECRET}


def with_options(attach, options):
    return attach.removesuffix(")") + "".join(f", '{name}' '{value}'" for name, value in options.items()) + ")"


@pytest.mark.parametrize(
    ("kind", "group"), [("rest", "s3"), ("sqlite", "s3"), ("glue", "glue"), ("glue", "client"), ("s3_tables", "rest")]
)
def test_the_machines_credentials_never_stand_in_for_given_ones(
    con, rival, warehouse, request, s3, kind, group, tmp_path, monkeypatch
):
    with catalogs.opened(kind, request) as lake:
        lake.writer.append("t", 1)
        query, attach = f"FROM {lake.name('t')}", with_options(lake.attach, key(group))
        requests = (s3 if group == "s3" else lake.proxy).requests
        con.execute(attach)
        with pytest.raises(lakewake.Error, match="other options or credentials"):
            rival.execute(lake.attach.replace("ATTACH", "ATTACH DATABASE"))
        rival.execute(lake.attach.replace("ATTACH", "ATTACH IF NOT EXISTS"))
        requests.clear()
        with pytest.raises(lakewake.ServiceError, match=rf"credentials in its '{group}\.' options.*same ATTACH"):
            rival.execute(query)
        assert rows(rival, f"{attach}; {query}") == [(1,)]
        catalogs.configure(tmp_path, "lake", lake.configuration | key(group), monkeypatch)
        with lakewake.connect(warehouse) as later:
            assert rows(later, query) == [(1,)]
        assert {signer_of(request) for request in requests} == {"GIVEN"}
    stored = b"".join(path.read_bytes() for path in warehouse.glob("catalog.db*"))
    assert (b"credential-kinds" in stored, b"GIVEN" in stored, SECRET.encode() in stored) == (True, False, False)


def test_glue_signs_with_the_named_profile(con, request, tmp_path, monkeypatch):
    (tmp_path / "keys").write_text(f"[etl]\naws_access_key_id = GIVEN\naws_secret_access_key = {SECRET}\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    with catalogs.opened("glue", request) as lake:
        con.execute(with_options(lake.attach, {"glue.profile-name": "etl"}) + f"; FROM {lake.name('t')}")
        assert {signer_of(request) for request in lake.proxy.requests} == {"GIVEN"}


def test_glue_signs_as_the_role_that_the_given_key_assumes(con, request, s3):
    role = {"glue.role-arn": f"arn:aws:iam::{catalogs.ACCOUNT}:role/etl", "glue.role-session-name": "night"}
    granted = f"<AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>{SECRET_KEYS['ROLE']}</SecretAccessKey>"
    granted += "<SessionToken>session</SessionToken><Expiration>2199-01-01T00:00:00Z</Expiration>"
    granted = f"<Reply><AssumeRoleResult><Credentials>{granted}</Credentials></AssumeRoleResult></Reply>"
    with catalogs.opened("glue", request) as lake:
        attach = with_options(lake.attach, key("glue") | role)
        s3.hook = lambda request: Reply(403)  # AWS_ENDPOINT_URL sends requests for STS there too.
        with pytest.raises(lakewake.ServiceError, match=r"assume the role .*role/etl"):
            con.execute(attach)
        assert lake.proxy.requests == []
        s3.requests.clear()
        s3.hook = lambda request: Reply(200, granted.encode()) if request.path == "/" else s3.forward(request)
        assert rows(con, f"{attach}; FROM {lake.name('t')}") == []
        asked, *reads = s3.requests
        assert is_signed(asked, "sts", "us-east-1")
        assert b"role%2Fetl&RoleSessionName=night" in asked.body
        assert (signer_of(asked), {signer_of(read) for read in reads}) == ("GIVEN", {"testing"})
        assert {(signer_of(one), one.headers["x-amz-security-token"]) for one in lake.proxy.requests} == {
            ("ROLE", "session")
        }


@pytest.mark.parametrize("given", [key("glue"), {"glue.profile-name": "etl"}], ids=["key", "profile"])
def test_a_configured_key_neither_replaces_nor_joins_a_given_one(con, request, given, tmp_path, monkeypatch):
    (tmp_path / "keys").write_text(f"[etl]\naws_access_key_id = GIVEN\naws_secret_access_key = {SECRET}\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    other = {"glue.access-key-id": "ROLE", "glue.secret-access-key": SECRET_KEYS["ROLE"], "glue.session-token": "old"}
    with catalogs.opened("glue", request) as lake:
        catalogs.configure(tmp_path, "lake", lake.configuration | other, monkeypatch)
        con.execute(with_options(lake.attach, given))
        assert {(signer_of(one), one.headers.get("x-amz-security-token")) for one in lake.proxy.requests} == {
            ("GIVEN", None)
        }


@pytest.mark.parametrize("option", ["adls.sas-token", "adls.account-key", "gcs.oauth2.token"])
def test_the_credentials_of_other_stores_are_missed_too(con, rival, request, option):
    with catalogs.opened("sqlite", request) as lake:
        con.execute(with_options(lake.attach, {option: "hunter22"}))
        with pytest.raises(lakewake.ServiceError, match="lacks them"):
            rival.execute(f"FROM {lake.name('t')}")


def test_an_attachment_of_format_1_opens_and_is_renewed(con, warehouse, request):
    with catalogs.opened("sqlite", request) as lake:
        attach, query = with_options(lake.attach, key("s3")), f"FROM {lake.name('t')}"
        con.execute(lake.attach)  # Format 1 stored the same, whether or not there were keys.
        with closing(sqlite3.connect(warehouse / "catalog.db")) as database:
            [(stored,)] = database.execute("SELECT settings FROM lakewake_attachments")
        assert "credential" not in stored
        with lakewake.connect(warehouse) as later:
            assert (rows(later, query), rows(later, f"{attach}; {query}")) == ([], [])
        with lakewake.connect(warehouse) as later, pytest.raises(lakewake.ServiceError, match="lacks them"):
            later.execute(query)


@pytest.mark.parametrize(
    ("kind", "difference"),
    [
        ("glue", {"glue.id": "210987654321"}),
        ("glue", {"glue.region": "eu-north-1"}),
        ("glue", {"glue.endpoint": "http://127.0.0.1:1"}),
        ("glue", {"type": "hive"}),
        ("s3_tables", {"warehouse": S3TablesFront.ARN + "2"}),
    ],
)
def test_configured_secrets_go_only_to_their_own_catalog(con, request, kind, difference, tmp_path, monkeypatch):
    with catalogs.opened(kind, request) as lake:
        catalogs.configure(tmp_path, "lake", lake.configuration | key("client") | difference, monkeypatch)
        con.execute(f"{lake.attach}; FROM {lake.name('t')}")
        assert {signer_of(request) for request in lake.proxy.requests} == {"testing"}


@pytest.mark.parametrize(
    ("attached", "message"),
    [
        ("'' AS x (TYPE glue, TOKEN 'hunter22')", "glue does not use the option TOKEN"),
        ("'' AS x (TYPE glue, 'header.a' 'hunter22')", "does not use the option 'header.a'"),
        ("'' AS x (TYPE glue, 'glue.lakeformation-enabled' true)", "cannot honour.*REST endpoint"),
        ("'' AS x (TYPE glue, GLUE_RETRY_MODE adaptive)", "cannot honour the option 'glue.retry-mode'"),
        ("'' AS x (TYPE glue, GLUE_SKIP_ARCHIVE perhaps)", "true or false"),
        ("'' AS x (TYPE glue, GLUE_REGOIN 'a')", "cannot honour the option 'glue.regoin'"),
        ("'' AS x (TYPE glue, GLUE_REGION 'a/b')", "not an AWS region"),
        ("'' AS x (TYPE glue, GLUE_SECRET_ACCESS_KEY 'hunter22')", "Give the whole key"),
        ("'' AS x (TYPE glue, GLUE_ENDPOINT 'http://a:hunter22@127.0.0.1:1')", "no credentials"),
        ("'' AS x (TYPE glue, 'client.access-key-id' '', 'client.secret-access-key' '')", "access-key-id' is empty"),
        ("'' AS x (TYPE glue, GLUE_PROFILE_NAME '')", "'glue.profile-name' is empty"),
        ("'sqlite:///absent.db' AS x (ADLS_SAS_TOKEN ' ')", "'adls.sas-token' is empty"),
        ("'' AS x (TYPE glu)", "A catalog's TYPE is"),
        ("'http://127.0.0.1:1' AS x (TYPE unty)", "A catalog's TYPE is"),
        ("'1234-5678-9012' AS x (TYPE glue)", "attached by its id"),
        ("'arn:aws:s3:::sales' AS x", "not the ARN of a table bucket"),
        ("'' (TYPE glue)", "expected AS"),
        ("'12345:a' AS x (TYPE glue)", "attached by its id"),
        ("'123456789012' AS x (TYPE glue, GLUE_ID '210987654321')", "already gives"),
        ("'arn:aws:s3tables:eu-west-1:123456789012:bucket/a/table/b' AS x", "not the ARN of a table bucket"),
        ("'arn:aws:s3tables:cn-north-1:123456789012:bucket/a' AS x", "partition aws-cn"),
        (f"'{S3TablesFront.ARN}' AS x (SIGNING_REGION 'us-east-1')", "does not use the option SIGNING_REGION"),
        ("'http://127.0.0.1:1' AS x (PASSWORD 'hunter22')", "iceberg_rest does not use the option PASSWORD"),
        ("'http://127.0.0.1:1' AS x (GLUE_ACCESS_KEY_ID 'hunter22')", "does not use the option 'glue.access-key-id'"),
        ("'sqlite:///absent.db' AS x ('header.a' 'hunter22')", "iceberg_sql does not use the option 'header.a'"),
        ("'sqlite:///absent.db' AS x (TOKEN 'hunter22')", "iceberg_sql does not use the option TOKEN"),
        ("'http://127.0.0.1:1' AS x (TYPE unity, SIGV4 true)", "unity does not use the option SIGV4"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(con, attached, message):
    with pytest.raises(lakewake.Error, match=message) as caught:
        con.execute(f"ATTACH {attached}")
    assert ("hunter22" in str(caught.value), rows(con, "SHOW DATABASES")) == (False, [("main",)])


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("<<: {client.access-key-id: GIVEN, client.secret-access-key: hunter22}", "not a valid configuration"),
        ("client.access-key-id:", "'client.access-key-id' is empty"),
        ("aws_secret_access_key: hunter22", "cannot honour the option 'aws_secret_access_key'"),
    ],
)
def test_a_configured_key_is_never_passed_over(con, lines, message, tmp_path, monkeypatch):
    (tmp_path / ".pyiceberg.yaml").write_text(f"catalog:\n  aws:\n    type: glue\n    {lines}\n")
    monkeypatch.setenv("PYICEBERG_HOME", str(tmp_path))
    with pytest.raises(lakewake.Error, match=message) as caught:
        con.execute("ATTACH 'aws'")
    assert "hunter22" not in str(caught.value)
