"""Logging in, and the credentials that the catalog vends."""

import json
import time
from urllib.parse import parse_qs

import pytest
from support import servers, unity
from support.proxy import Proxy, Reply
from support.unity_front import as_json, ids, read

import lakewake


def test_an_oauth_client(uc, con):
    uc.rules["/oidc/v1/token"] = lambda request: as_json({"access_token": "granted"})
    uc.attach(con, ", CLIENT_ID 'me', CLIENT_SECRET 'hush'")
    form = {"grant_type": ["client_credentials"], "client_id": ["me"], "client_secret": ["hush"], "scope": ["all-apis"]}
    assert parse_qs(uc.requests[0].body.decode()) == form
    assert uc.requests[-1].headers["authorization"] == "Bearer granted"


def keys_used(s3):
    return {request.headers["authorization"].split("Credential=")[1].split("/")[0] for request in s3.requests}


def test_vended_credentials(uc, in_s3, s3, con):
    uc.use(con)
    assert read(con) == read(con) == [1, 2]
    assert keys_used(s3) == {unity.VENDED_KEY}
    assert {request.headers["x-amz-security-token"] for request in s3.requests} == {unity.VENDED_TOKEN}
    assert [json.loads(request.body)["operation"] for request in uc.asked("credentials")] == ["READ"]


def test_a_managed_table_in_a_store(uc, managed, s3, s3_client, con):
    def publish_the_older_commit(reply):
        name = f"_delta_log/_staged_commits/{managed.staged[2].name}"
        s3_client.put_object(
            Bucket="lake", Key=f"{s3.prefix}/_delta_log/{2:020}.json", Body=managed.staged[2].read_bytes()
        )
        s3_client.delete_object(Bucket="lake", Key=f"{s3.prefix}/{name}")

    location = servers.upload(s3_client, managed.path, "lake", s3.prefix)
    uc.edit(f"{uc.schema}.t", lambda reply: reply.update(storage_location=location))
    uc.edit("/tables/t", publish_the_older_commit)
    keys = {"access_key_id": "VENDED", "secret_access_key": "hush"}
    uc.rules["credentials"] = lambda request: as_json({"aws_temp_credentials": keys})
    uc.use(con)
    assert read(con) == [1, 2, 3, 4]
    assert keys_used(s3) == {"VENDED"}


def test_vended_credentials_are_renewed(uc, in_s3, s3, con):
    def first_is_brief(reply):
        is_first = len(uc.asked("credentials")) == 1
        reply["aws_temp_credentials"]["access_key_id"] = "EXPIRED" if is_first else "RENEWED"
        reply["expiration_time"] = int(time.time() + (-1 if is_first else 3600)) * 1000

    uc.edit("credentials", first_is_brief)
    uc.use(con)
    assert read(con) == [1, 2]
    assert keys_used(s3) == {"RENEWED"}


@pytest.mark.parametrize("reply", [as_json({}), as_json({"message": "not granted"}, 403)], ids=["empty", "refused"])
def test_the_machines_credentials_are_never_used(uc, in_s3, s3, con, reply):
    uc.rules["credentials"] = lambda request: reply
    uc.attach(con)
    with pytest.raises(lakewake.Error, match="vends no credentials"):
        read(con, uc.t)
    assert not s3.requests
    con.execute("DETACH uc")
    uc.attach(con, ", S3_ACCESS_KEY_ID 'GIVEN', S3_SECRET_ACCESS_KEY 'hush'")
    assert read(con, uc.t) == [1, 2]
    assert keys_used(s3) == {"GIVEN"}


@pytest.mark.parametrize(
    ("location", "option", "vended", "sign"),
    [
        ("gs://lake/t", "'gcs.service.host' '{}'", {"gcp_oauth_token": {"oauth_token": "vended"}}, "Bearer vended"),
        (
            "abfss://lake@account.dfs.core.windows.net/t",
            "'adls.connection-string' 'AccountName=account;BlobEndpoint={}/account'",
            {"azure_user_delegation_sas": {"sas_token": "sv=2024-05-04&sig=vended"}},
            "sig=vended",
        ),
    ],
    ids=["gcs", "azure"],
)
def test_tokens_for_other_stores(uc, external, con, location, option, vended, sign):
    uc.edit(f"{uc.schema}.t", lambda reply: reply.update(storage_location=location))
    uc.rules["credentials"] = lambda request: as_json(vended)
    with Proxy(0) as store:
        store.hook = lambda request: Reply(403)
        uc.use(con, ", " + option.format(store.url))
        with pytest.raises(lakewake.Error):
            read(con)
    assert store.requests
    assert all(sign in request.path + request.headers.get("authorization", "") for request in store.requests)


def test_a_table_in_a_store_cannot_name_local_files(uc, in_s3, con):
    added = in_s3.add(ids(3))
    in_s3.commit({"add": added["add"] | {"path": (in_s3.path / added["add"]["path"]).as_uri()}})
    in_s3.upload()
    uc.use(con)
    with pytest.raises(lakewake.UnsupportedError, match="files on this machine"):
        read(con)
