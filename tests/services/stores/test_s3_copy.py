"""COPY reads and writes object storage."""

import gzip
import uuid

import pytest
from support.proxy import Reply
from support.warehouses import rows

import lakewake

pytestmark = pytest.mark.filterwarnings("ignore::lakewake.LakewakeWarning")


def statuses(con, location):
    return [(file.rsplit("/", 1)[1], status) for file, status, *_ in rows(con, f"COPY INTO t FROM '{location}'")]


def test_each_object_is_loaded_once(con, s3, s3_client):
    def put(name, content):
        s3_client.put_object(Bucket="lake", Key=f"{s3.prefix}/{name}", Body=content)

    con.execute("CREATE TABLE t (id INT, k TEXT)")
    assert statuses(con, s3.root) == []
    put("k=x/a [1].csv", b"id\n1\n")
    put("k=y/b.csv.gz", gzip.compress(b"id\r\n2\n"))
    put("_temporary/c.csv", b"id\n9\n")
    assert statuses(con, s3.root) == [("a [1].csv", "LOADED"), ("b.csv.gz", "LOADED")]
    for location in (f"{s3.root}/", f"{s3.root}/k=x/a [1].csv", s3.root.replace("s3:", "s3a:") + "/*/*.gz"):
        assert statuses(con, location) == []
    put("k=x/a [1].csv", b"id\n1\n3\n")
    assert statuses(con, s3.root) == [("a [1].csv", "CHANGED")]
    con.execute(f"COPY t FROM '{s3.root}/k=x/a [1].csv'")
    assert rows(con, "FROM t ORDER BY ALL") == [(1, "x"), (1, None), (2, "y"), (3, None)]


@pytest.mark.parametrize("kind", ["csv", "json", "parquet"])
def test_exports_load_back(con, s3, kind):
    con.execute("CREATE TABLE source (id INT); CREATE STREAM s ON TABLE source; INSERT INTO source VALUES (1)")
    export = f"COPY (SELECT id FROM s) TO '{s3.root}/feed.{kind}'"
    con.execute(f"{export}; INSERT INTO source VALUES (2)")
    with pytest.raises(lakewake.Error, match="never replaces an earlier batch"):
        con.execute(export)
    con.execute(f"COPY INTO '{s3.root}/' FROM (SELECT id FROM s) FILE_FORMAT = (TYPE = {kind})")
    con.execute(f"COPY (SELECT 3 AS id, 'x' AS k) TO '{s3.root}/parts' (FORMAT {kind}, PARTITION_BY k)")
    con.execute(f"CREATE TABLE t (id INT, k TEXT); COPY INTO t FROM '{s3.root}'")
    assert rows(con, "FROM t ORDER BY id") == [(1, None), (2, None), (3, "x")]
    for number in (4, 5):
        con.execute(f"COPY (SELECT {number} AS id) TO '{s3.root}/feed.{kind}'")
        assert rows(con, f"FROM read_{kind}('{s3.root}/f*')") == [(number,)]


def test_a_failed_export_leaves_the_object_as_it_was(con, s3):
    con.execute(f"COPY (SELECT 1 AS id) TO '{s3.root}/a.csv'")
    with pytest.raises(lakewake.DataError, match="halt"):
        con.execute(f"COPY (SELECT if(range < 300000, range, error('halt')) FROM range(400000)) TO '{s3.root}/a.csv'")
    assert rows(con, f"FROM '{s3.root}/a.csv'") == [(1,)]


def test_a_store_that_refuses_fails_the_statement_and_no_file(con, s3):
    con.execute(f"CREATE TABLE t (id INT); COPY (SELECT 1 AS id) TO '{s3.root}/a.csv'")
    s3.hook = lambda request: Reply(403, b"") if request.path.endswith(".csv") else s3.forward(request)
    with pytest.raises(lakewake.Error, match="refused access"):
        con.execute(f"COPY INTO t FROM '{s3.root}' ON_ERROR = CONTINUE")


@pytest.mark.parametrize(
    ("ending", "first_wins"),
    [(".claim", False), (".csv", True)],
    ids=["before the first claims the name", "while the first holds the name"],
)
def test_of_two_streams_exported_to_one_name_one_keeps_its_records(con, rival, s3, s3_client, ending, first_wins):
    con.execute(
        "CREATE TABLE t (id INT); CREATE STREAM a ON TABLE t; CREATE STREAM b ON TABLE t; INSERT INTO t VALUES (1)"
    )
    name, failures = f"feed-{uuid.uuid4()}.csv", {}

    def export(connection, stream):
        try:
            connection.execute(f"COPY (SELECT '{stream}' AS who FROM {stream}) TO '{s3.root}/{name}'")
        except lakewake.Error as error:
            failures[stream] = str(error)

    def overtake(request):
        if request.method == "PUT" and request.path.endswith(ending):
            s3.hook = None
            export(rival, "b")
        return s3.forward(request)

    s3.hook = overtake
    export(con, "a")
    winner, loser = "ab" if first_wins else "ba"
    assert list(failures) == [loser]
    assert "Another process" in failures[loser]
    assert rows(con, f"FROM read_csv('{s3.root}/{name}', header = true)") == [(winner,)]
    assert [len(rows(con, f"FROM {stream}")) for stream in (winner, loser)] == [0, 1]
    stored = s3_client.list_objects_v2(Bucket="lake", Prefix=s3.prefix)["Contents"]
    assert [item["Key"] for item in stored] == [f"{s3.prefix}/{name}"]
