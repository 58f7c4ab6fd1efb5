"""Connection.consume."""

import pytest
from support.warehouses import rows, value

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


@pytest.mark.parametrize("count", [3, 1024, 200_000])
def test_a_block_that_fetches_only_some_records_commits_nothing(con, count):
    con.execute("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE log (n INT); CREATE STREAM s ON TABLE t")

    def consume(read):
        if not value(con, "SELECT count(*) FROM s"):
            con.execute(f"INSERT INTO t SELECT range + (SELECT count(*) FROM t) FROM range({count})")
        with con.consume("s") as changes:
            con.execute("INSERT INTO log VALUES (1)")
            read(changes)

    partial = [lambda c: c.fetchone(), lambda c: c.fetchmany(count - 1), lambda c: (c.fetchone(), c.close())]
    partial += [lambda c: (c.fetchone(), c.execute("SELECT 1").fetchall()), lambda c: (c.fetchone(), c.reader())]
    for read in partial + [lambda c: c.reader().read_next_batch()] * (count > 100_000):
        with pytest.raises(lakewake.UsageError, match="only some of the records of stream s"):
            consume(read)
    with pytest.raises(lakewake.UsageError, match="left a reader unread"):
        consume(lambda c: c.reader().schema)
    assert rows(con, "SELECT count(*), (SELECT count(*) FROM log) FROM s") == [(count, 0)]
    for read in (
        lambda c: c.description,
        lambda c: c.fetchmany(count),
        lambda c: (c.fetchone(), c.arrow(), c.close()),
        lambda c: c.df(),
        lambda c: c.fetchone() and con.execute("INSERT INTO log SELECT count(*) FROM s"),
    ):
        consume(read)
        assert value(con, "SELECT count(*) FROM s") == 0
