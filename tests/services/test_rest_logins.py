"""Logging in to a REST catalog. Iceberg's own servlet has no logins, prefix or credentials, so the proxy adds those."""

import json

import pytest
from support import servers
from support.aws_fronts import as_json, is_signed
from support.catalogs import attach_rest, ids
from support.command import output, run
from support.proxy import Reply
from support.rest_gate import Gate
from support.warehouses import rows, value

import lakewake


def test_oauth_logs_in_again_and_no_secret_is_stored(con, rival, warehouse, rest, other):
    rest.hook = gate = Gate(rest)
    options = ", WAREHOUSE 'sales', CREDENTIAL 'ada:s&cret word'"
    attach_rest(con, rest, options)
    count = f"SELECT count(*) FROM lake.{rest.schema}.t"
    assert (value(con, count), gate.logins) == (0, 1)
    gate.tokens, gate.life = set(), 0
    assert value(con, count) == 0
    assert gate.logins > 2
    assert b"cret" not in (warehouse / "catalog.db").read_bytes()
    with pytest.raises(lakewake.ServiceError, match="refused the credentials"):
        rival.execute(count)
    attach_rest(rival, rest, options)
    assert value(rival, count) == 0
    assert rows(con, "DETACH lake; SHOW DATABASES") == [("main",)]


def test_a_login_that_fails_between_two_attempts_hides_no_commit(con, rest, other):
    rest.hook = gate = Gate(rest)
    attach_rest(con, rest, ", WAREHOUSE 'sales', CREDENTIAL 'ada:s&cret word'")

    def revoke_after_the_commit(request):
        if not gate.tokens:
            return Reply(404 if "oauth" in request.path else 401)
        reply = gate(request)
        if request.method != "POST" or "/tables/" not in request.path:
            return reply
        gate.tokens = set()
        return Reply(503)

    rest.hook = revoke_after_the_commit
    with pytest.raises(lakewake.UnknownOutcomeError):
        con.execute(f"INSERT INTO lake.{rest.schema}.t VALUES (1)")
    assert other.load_table(f"{rest.schema}.t").scan().to_arrow()["id"].to_pylist() == [1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (", TOKEN 'hunter22'", "refused the credentials"),
        (", CLIENT_ID 'ada', CLIENT_SECRET 'hunter22'", "invalid_client"),
        (" TOKEN 'hunter22'", "Syntax error"),
        (", TOKEN 'a' 'hunter22'", "Syntax error"),
        (", TOKEN 'hunter22", "never closed"),
        (", TOKN 'hunter22'", "no such option"),
    ],
)
def test_no_error_shows_a_secret(con, rest, options, message):
    rest.hook = Gate(rest)
    with pytest.raises(lakewake.Error, match=message) as caught:
        attach_rest(con, rest, options)
    assert ("hunter22" in str(caught.value), rows(con, "SHOW DATABASES")) == (False, [("main",)])


def test_the_configuration_of_pyiceberg_names_catalogs(rest, other, tmp_path, warehouse, monkeypatch):
    rest.hook = Gate(rest)
    name = f"{rest.schema}.t"
    other.load_table(name).append(ids(5))
    (tmp_path / ".pyiceberg.yaml").write_bytes(
        f"\ufeffcatalog:\r\n  Prod:\r\n    uri: {rest.url}/\r\n    warehouse: sales\r\n".encode()
    )
    monkeypatch.setenv("PYICEBERG_HOME", str(tmp_path))
    monkeypatch.setenv("PYICEBERG_CATALOG__PROD__TOKEN", "fixed-token")
    assert output("changes", name, "--catalog=prod", "--format=csv") == "id,_change_type\n5,insert\n"
    assert '"id":5' in output("follow", name, "--catalog=prod", "--once", "--from=beginning")
    assert output("sql", warehouse, "--catalog=prod", "--format=csv", "-c", f"FROM prod.{name}") == "id\n5\n"
    assert len(lakewake.open_table(name, catalog="prod").versions()) == 1
    assert "has no table" in run("history", name + "x", "--catalog=prod").stderr
    assert "no catalog 'test'" in run("history", name, "--catalog=test").stderr


def test_requests_are_signed_as_botocore_signs_them(con, rest, other):
    rest.hook = lambda request: rest.forward(request) if is_signed(request, "glue", "eu-west-1") else Reply(403)
    attach_rest(con, rest, ", SIGV4 true, SIGNING_NAME 'glue', SIGNING_REGION 'eu-west-1', WAREHOUSE 'arn:aws:a/b'")
    con.execute(f"CREATE SCHEMA lake.{rest.schema}.inner; CREATE TABLE lake.{rest.schema}.inner.u AS SELECT 1 AS id")
    assert (f"{rest.schema}.inner",) in rows(con, "SHOW SCHEMAS IN lake")


def test_vended_credentials_reach_the_store(con, rest, s3, other):
    attach_rest(con, rest)
    t = f"lake.{rest.schema}.t"

    def vend(request):
        reply = rest.forward(request)
        if request.method != "GET" or "/tables/" not in request.path:
            return reply
        keys = [
            {"s3.access-key-id": name, "s3.secret-access-key": "x", "s3.session-token": "y"}
            for name in ("WIDE", "NARROW")
        ]
        vended = [{"prefix": "s3", "config": keys[0]}, {"prefix": "s3://lake/rest", "config": keys[1]}]
        return as_json(200, json.loads(reply.body) | {"storage-credentials": vended})

    rest.hook = vend
    s3.requests.clear()
    assert rows(con, f"INSERT INTO {t} VALUES (1); FROM {t}") == [(1,)]
    assert {request.headers["authorization"].split("=")[1].split("/")[0] for request in s3.requests} == {"NARROW"}


def test_a_catalog_that_is_down(con):
    with pytest.raises(lakewake.ServiceError, match=r"Cannot reach the catalog 'lake' at http://127\.0\.0\.1:"):
        con.execute(f"ATTACH 'http://127.0.0.1:{servers.free_port()}' AS lake (TYPE iceberg_rest)")
