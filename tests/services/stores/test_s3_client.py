"""The requests of the S3 client: odd keys, listings, uploads in parts and regions."""

import base64
import hashlib
import os
from dataclasses import replace

import pytest
from support.proxy import Reply
from support.signing import signed_again
from support.warehouses import rows, value

import lakewake

# About 20 MB as CSV, which makes three parts.
LARGE = "SELECT range AS id, repeat(md5(range::TEXT), 30) AS text FROM range(21000)"


def error(status, code, more=""):
    return Reply(status, f"<Error><Code>{code}</Code>{more}</Error>".encode())


def is_finish(request):
    return request.method == "POST" and "uploadId" in request.path


def unfinished(s3, s3_client):
    return s3_client.list_multipart_uploads(Bucket="lake", Prefix=f"{s3.prefix}/big.csv").get("Uploads", [])


@pytest.mark.parametrize("s3_port", ["minio", "moto"], indirect=True)
def test_odd_keys_markers_and_pages(con, s3, s3_client):
    names = ["a b+c", "100%25", "ü&<x>", "q#=;,@$~(!)", "sub dir+/inner", "tab\there"]
    s3_client.put_object(Bucket="lake", Key=f"{s3.prefix}/empty/", Body=b"")
    for number, name in enumerate(names):
        s3_client.put_object(Bucket="lake", Key=f"{s3.prefix}/{name}.csv", Body=f"id\n{number}\n".encode())

    def list_in_small_pages(request):
        if "delimiter" not in request.path:
            return s3.forward(request)
        return s3.forward(signed_again(replace(request, path=request.path + "&max-keys=2")))

    s3.hook = list_in_small_pages
    loaded = rows(con, f"CREATE TABLE t (id INT); COPY INTO t FROM '{s3.root}'")
    assert sorted(row[0] for row in loaded) == sorted(f"{s3.root}/{name}.csv" for name in names)
    assert rows(con, "FROM t ORDER BY id") == [(number,) for number in range(len(names))]
    assert sum("continuation-token" in request.path for request in s3.requests) >= 2


@pytest.mark.parametrize(
    "body",
    [
        b"<html>Welcome</html>",
        b"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>",
        b"<ListBucketResult><NextContinuationToken>again</NextContinuationToken></ListBucketResult>",
        b"<ListBucketResult>",
    ],
)
def test_a_strange_listing_is_not_an_empty_one(con, s3, body):
    con.execute(f"CREATE TABLE t (id INT); COPY (SELECT 1 AS id) TO '{s3.root}/a.csv'")
    s3.hook = lambda request: Reply(200, body) if "delimiter" in request.path else s3.forward(request)
    with pytest.raises(lakewake.Error, match="store's reply"):
        con.execute(f"COPY INTO t FROM '{s3.root}'")


@pytest.mark.parametrize("fault", ["short", "shifted", "ignored"])
def test_a_range_is_checked(con, s3, s3_client, fault):
    def spoil(request):
        reply = s3.forward(request)
        if request.headers.get("range", "bytes=-").startswith("bytes=-"):
            return reply
        if fault == "short":
            return replace(reply, body=reply.body[:-1])
        if fault == "shifted":
            return replace(reply, headers=reply.headers | {"content-range": f"bytes 1-{len(reply.body)}/{len(whole)}"})
        return Reply(200, whole)

    con.execute(f"COPY (SELECT range AS id FROM range(100000)) TO '{s3.root}/a.csv'")
    whole, s3.hook = s3_client.get_object(Bucket="lake", Key=f"{s3.prefix}/a.csv")["Body"].read(), spoil
    query = f"SELECT sum(id) FROM '{s3.root}/a.csv'"
    if fault == "ignored":
        assert value(con, query) == sum(range(100000))
    else:
        with pytest.raises(lakewake.Error, match="did not send the bytes"):
            rows(con, query)


def test_a_file_that_is_replaced_by_one_of_its_size_is_not_mixed_with_it(con, s3, s3_client):
    def put(digit):
        s3_client.put_object(Bucket="lake", Key=f"{s3.prefix}/a.csv", Body=b"id\n" + b"%d\n" % digit * 200000)

    def replace_after_the_tail(request):
        if not request.headers.get("range", "bytes=-").startswith("bytes=-"):
            put(2)
        return s3.forward(request)

    put(1)
    s3.hook = replace_after_the_tail
    with pytest.raises(lakewake.Error, match="replaced while it was being read"):
        con.execute(f"CREATE TABLE t (id INT); COPY INTO t FROM '{s3.root}/a.csv'")


def test_a_tail_that_is_refused_is_not_an_empty_file(con, s3):
    con.execute(f"COPY (SELECT 1 AS id) TO '{s3.root}/a.csv'")
    s3.hook = lambda request: error(416, "InvalidRange") if "range" in request.headers else s3.forward(request)
    assert rows(con, f"FROM '{s3.root}/a.csv'") == [(1,)]


def test_a_file_that_the_store_keeps_does_not_count_as_removed(con, s3):
    con.execute(f"CREATE TABLE t USING delta LOCATION '{s3.root}' AS SELECT 7 AS id; DELETE FROM t")
    s3.hook = lambda request: error(409, "OperationAborted") if request.method == "DELETE" else s3.forward(request)
    with pytest.raises(lakewake.Error, match=r"did not remove .*OperationAborted"):
        con.execute("VACUUM t RETAIN 1 VERSIONS")


@pytest.mark.parametrize("fault", ["error under 200", "lost reply"])
def test_an_upload_is_finished_in_spite_of(con, s3, fault):
    def fail_once(request):
        if not is_finish(request):
            return s3.forward(request)
        s3.hook = None
        return error(200, "InternalError") if fault == "error under 200" else s3.forward(request) and None

    s3.hook = fail_once
    con.execute(f"COPY ({LARGE}) TO '{s3.root}/big.csv'")
    assert sum(map(is_finish, s3.requests)) == 2
    total = "SELECT sum(hash(id, text)) FROM "
    assert value(con, f"{total} '{s3.root}/big.csv'") == value(con, f"{total} ({LARGE})")


@pytest.mark.parametrize("fault", ["part", "finish"])
def test_an_upload_that_fails_leaves_nothing(con, s3, s3_client, fault, monkeypatch):
    def refuse(request):
        if fault == "part" and "partNumber=2" in request.path:
            return error(403, "AccessDenied")
        if not is_finish(request):
            return s3.forward(request)
        assert unfinished(s3, s3_client)
        return error(200, "InternalError")

    monkeypatch.setenv("LAKEWAKE_RETRIES", "1")
    s3.hook = refuse
    with pytest.raises(lakewake.Error, match="AccessDenied" if fault == "part" else "InternalError"):
        con.execute(f"COPY ({LARGE}) TO '{s3.root}/big.csv'")
    assert unfinished(s3, s3_client) == []
    assert "Contents" not in s3_client.list_objects_v2(Bucket="lake", Prefix=s3.prefix)


def test_a_bucket_with_object_lock_takes_small_and_large_files(con, s3, s3_client):
    s3_client.create_bucket(Bucket=s3.prefix, ObjectLockEnabledForBucket=True)
    rule = {"ObjectLockEnabled": "Enabled", "Rule": {"DefaultRetention": {"Mode": "GOVERNANCE", "Days": 1}}}
    s3_client.put_object_lock_configuration(Bucket=s3.prefix, ObjectLockConfiguration=rule)
    con.execute(f"COPY ({LARGE}) TO 's3://{s3.prefix}/big.csv'; COPY (SELECT 1) TO 's3://{s3.prefix}/small.csv'")
    puts = [request for request in s3.requests if request.method == "PUT"]
    assert len(puts) == 4
    for put in puts:
        assert put.headers["x-amz-sdk-checksum-algorithm"] == "SHA256"
        assert put.headers["x-amz-checksum-sha256"] == base64.b64encode(hashlib.sha256(put.body).digest()).decode()


def test_checksums_can_be_left_out(con, s3, monkeypatch):
    monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")
    con.execute(f"COPY ({LARGE}) TO '{s3.root}/big.csv'")
    assert not [name for request in s3.requests for name in request.headers if "checksum" in name]


def test_a_bucket_is_followed_to_its_region(con, s3, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    con.execute(f"COPY (SELECT 1 AS id) TO '{s3.root}/a.csv'")
    assert rows(con, f"FROM '{s3.root}/a.csv'") == [(1,)]
    regions = [request.headers["authorization"].split("/")[2] for request in s3.requests]
    assert (regions[0], set(regions[1:])) == ("eu-west-1", {"us-east-1"})


def test_a_forked_child_has_connections_of_its_own(con, s3):
    con.execute(f"CREATE TABLE t USING delta LOCATION '{s3.root}' AS SELECT 7 AS id")
    if (child := os.fork()) == 0:
        try:
            os._exit(lakewake.open_table(s3.root).scan().read_all()["id"][0].as_py())
        finally:
            os._exit(1)
    assert rows(con, "FROM t") == [(7,)]
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
