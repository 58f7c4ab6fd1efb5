"""What only SQL catalogs have. The rest is in test_catalogs.py."""

import socket
import threading
from contextlib import contextmanager, suppress

import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from support import model
from support.warehouses import rows

import lakewake


@pytest.fixture(params=["sqlite", "jdbc:sqlite", "postgres", "jdbc:postgres"])
def uris(request, tmp_path):
    """As PyIceberg is given it, and as ATTACH is."""
    if "sqlite" in request.param:
        uri = f"sqlite:///{tmp_path}/theirs.db"
        return uri, f"jdbc:sqlite:{tmp_path}/theirs.db" if "jdbc" in request.param else uri
    database = request.getfixturevalue("database")
    login, place = database.removeprefix("postgresql://").split("@")
    uri = database.replace("postgresql", "postgresql+psycopg2")
    return uri, f"jdbc:postgresql://{place}?user={login.replace(':', '&password=')}" if "jdbc" in request.param else uri


def test_each_form_of_address_leads_to_the_catalog(con, warehouse, tmp_path, uris):
    theirs = SqlCatalog("default", uri=uris[0], warehouse=f"file://{tmp_path}/theirs")
    theirs.create_namespace("sales.eu")
    theirs.create_table("sales.eu.orders", pa.schema([("id", pa.int64())])).append(pa.table({"id": [1]}))
    con.execute("ATTACH ? AS shop (TYPE iceberg_sql, WAREHOUSE ?)", [uris[1], str(tmp_path / "theirs")])
    con.execute("INSERT INTO shop.sales.eu.orders VALUES (2)")
    assert sorted(model.rows_of(theirs.load_table("sales.eu.orders").scan().to_arrow())) == [(1,), (2,)]
    assert rows(con, "SHOW SCHEMAS IN shop") == [("sales.eu",)]
    assert b"pg-secret" not in (warehouse / "catalog.db").read_bytes()


def test_a_create_leaves_a_rivals_table_alone(con, s3, s3_client, tmp_path, uris):
    theirs = SqlCatalog("default", uri=uris[0], warehouse=f"file://{tmp_path}/theirs")
    theirs.create_namespace("s")
    con.execute("ATTACH ? AS shop (TYPE iceberg_sql, WAREHOUSE ?)", [uris[1], s3.root])
    nine = pa.table({"id": [9]})

    def let_the_rival_in(request):
        if request.method == "PUT":
            s3.hook = None
            theirs.create_table("s.t", nine.schema).append(nine)
        return s3.forward(request)

    s3.hook = let_the_rival_in
    with pytest.raises(lakewake.ConflictError, match="first"):
        con.execute("CREATE TABLE shop.s.t AS SELECT 1 AS id")
    assert rows(con, "FROM shop.s.t") == [(9,)]
    assert "Contents" not in s3_client.list_objects_v2(Bucket="lake", Prefix=s3.prefix)


@contextmanager
def losing_one_reply(port, word, meanwhile):
    """A way to Postgres. The first statement with `word` runs, then `meanwhile`, and the connection breaks."""
    listener, pending = socket.create_server(("127.0.0.1", 0)), [meanwhile]

    def pump(source, sink, is_doomed, is_reply):
        with suppress(OSError), source:
            while data := source.recv(65536):
                if is_reply and is_doomed.is_set():
                    pending.pop()()
                    break
                if pending and word in data:
                    is_doomed.set()
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    def relay():
        with suppress(OSError):
            while client := listener.accept()[0]:
                server, is_doomed = socket.create_connection(("127.0.0.1", port)), threading.Event()
                for ends in ((client, server, is_doomed, False), (server, client, is_doomed, True)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    threading.Thread(target=relay, daemon=True).start()
    with listener:
        yield listener.getsockname()[1]
    assert not pending


@pytest.mark.parametrize(
    ("statement", "word", "left"),
    [
        ("DROP TABLE shop.s.t", b"DELETE FROM iceberg_tables", ["t"]),
        ("ALTER TABLE shop.s.t RENAME TO shop.s.u", b"SET table_namespace", ["t", "u"]),
    ],
)
def test_a_repeat_never_hits_the_table_that_took_the_name(
    con, tmp_path, database, postgres_port, statement, word, left
):
    theirs = SqlCatalog(
        "default", uri=database.replace("postgresql", "postgresql+psycopg2"), warehouse=f"file://{tmp_path}"
    )
    theirs.create_namespace("s")
    nine = pa.table({"id": [9]})
    theirs.create_table("s.t", nine.schema)
    with losing_one_reply(postgres_port, word, lambda: theirs.create_table("s.t", nine.schema).append(nine)) as port:
        con.execute("ATTACH ? AS shop", [database.replace(f":{postgres_port}", f":{port}")])
        con.execute(statement)
    assert (rows(con, "FROM shop.s.t"), sorted(name for _, name in theirs.list_tables("s"))) == ([(9,)], left)


def test_a_missing_file_is_not_created(con, tmp_path):
    with pytest.raises(lakewake.FileError, match=r"absent\.db"):
        con.execute(f"ATTACH 'sqlite:///{tmp_path}/absent.db' AS shop")
    assert not (tmp_path / "absent.db").exists()
