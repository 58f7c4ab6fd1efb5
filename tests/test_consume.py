"""Connection.consume."""

import pytest
from support.warehouses import rows

import lakewake


def test_consume_moves_the_offset_only_without_an_exception(con, rival):
    con.execute(
        "CREATE TABLE t (id INT); CREATE TABLE log (n INT); CREATE STREAM s ON TABLE t; INSERT INTO t VALUES (1)"
    )

    def process(then):
        with con.consume("s") as changes:
            con.execute("INSERT INTO log VALUES (?)", [len(changes.fetchall())])
            then()

    with pytest.raises(ZeroDivisionError):
        process(lambda: 1 / 0)
    assert rows(con, "FROM log") == []
    process(lambda: rival.execute("INSERT INTO t VALUES (2); CREATE TABLE other (id INT)"))
    assert rows(rival, "SELECT id, n FROM s, log") == [(2, 1)]
    with pytest.raises(lakewake.UsageError, match="one transaction"):
        process(lambda: con.execute("DROP TABLE other"))
    process(lambda: con.execute("INSERT INTO t VALUES (3)"))
    assert rows(rival, "SELECT id FROM s") == [(3,)]
    with pytest.raises(lakewake.ConflictError):
        process(lambda: rival.execute("CREATE TABLE taken AS FROM s"))
    with pytest.raises(lakewake.ProgrammingError, match="not a stream"), con.consume("t"):
        pass
