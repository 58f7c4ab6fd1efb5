"""What every attached catalog must do. The tests that take `readable` never make lakewake write to it."""

import json

import pytest
from support import catalogs, model
from support.command import output, run
from support.warehouses import KINDS, describe_stream, rows, value

import lakewake


@pytest.fixture(params=catalogs.READABLE)
def readable(request, con):
    with catalogs.opened(request.param, request) as catalog:
        con.execute(catalog.attach)
        yield catalog


@pytest.fixture(params=catalogs.WRITABLE)
def writable(request, con):
    with catalogs.opened(request.param, request) as catalog:
        con.execute(catalog.attach)
        yield catalog


def test_tables_are_listed_and_read(con, readable):
    readable.writer.create("u")
    readable.writer.append("t", 1, 2)
    assert (readable.schema,) in rows(con, "SHOW SCHEMAS IN lake")
    assert rows(con, f"SHOW TABLES IN lake.{readable.schema}") == [("t",), ("u",)]
    assert rows(con, f"FROM {readable.name('T').upper()} ORDER BY id") == [(1,), (2,)]
    assert rows(con, f"FROM {readable.name('u')}") == []
    with pytest.raises(lakewake.Error, match="nothing"):
        con.execute(f"FROM {readable.name('nothing')}")


def test_changes_are_those_of_the_other_engine(con, readable):
    readable.writer.append("t", 1, 2)
    readable.writer.append("t", 3)
    readable.writer.delete("t", 1)
    changes = f"SELECT id, _change_type FROM changes('{readable.name('t')}', 'latest~2') ORDER BY id"
    assert rows(con, changes) == [(1, "delete"), (3, "insert")]


def test_a_stream_delivers_each_change_once(con, readable):
    readable.writer.append("t", 1, 2)
    con.execute(f"CREATE STREAM s ON TABLE {readable.name('t')} KEY (id); CREATE TABLE log (id INT, action TEXT)")
    consume = "INSERT INTO log SELECT id, METADATA$ACTION FROM s"
    readable.writer.append("t", 3)
    con.execute(f"BEGIN; {consume}; ROLLBACK; BEGIN; {consume}")
    readable.writer.delete("t", 1)
    con.execute(f"COMMIT; {consume}; {consume}")
    assert rows(con, "FROM log ORDER BY id") == [(1, "DELETE"), (3, "INSERT")]
    readable.writer.drop("t")
    assert "dropped" in describe_stream(con, "s")["invalid_reason"]


def test_a_table_is_followed_through_pyicebergs_configuration(readable, tmp_path, monkeypatch):
    catalogs.configure(tmp_path, "prod", readable.configuration, monkeypatch)
    name = f"{readable.schema}.t"
    follow = ["follow", name, "--catalog=prod", "--once", "--from=beginning", f"--checkpoint={tmp_path}/position"]
    for number in (5, 6):
        readable.writer.append("t", number)
        assert [json.loads(line)["id"] for line in output(*follow).splitlines()] == [number]
    assert "has no table" in run("history", name + "x", "--catalog=prod").stderr


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind.startswith("iceberg")])
def test_tables_are_made_changed_and_dropped(con, writable, kind):
    if kind == "iceberg-v3-mor":
        writable.skip_if_flawed("deletion vectors")
    clause = KINDS[kind] + (" TBLPROPERTIES ('format-version' = '3')" if "v3" in kind else "")
    con.execute(f"""
        USE lake.{writable.schema};
        CREATE TABLE u {clause} PARTITIONED BY (bucket(2, id)) PRIMARY KEY (id) CLUSTER BY (n)
        AS SELECT range AS id, 0 AS n FROM range(5);
        UPDATE u SET n = 1 WHERE id = 1; DELETE FROM u WHERE id > 2;
        MERGE INTO u USING (VALUES (2), (7)) v(id) ON u.id = v.id
        WHEN MATCHED THEN UPDATE SET n = 2 WHEN NOT MATCHED THEN INSERT VALUES (v.id, 7);
        ALTER TABLE u ADD COLUMN note TEXT; ALTER TABLE u RENAME COLUMN n TO m;
        ALTER TABLE u SET TBLPROPERTIES ('a' = 'b', 'c' = 'd'); ALTER TABLE u UNSET TBLPROPERTIES ('c');
        ALTER TABLE u CLUSTER BY (note); ALTER TABLE u DROP CLUSTERING KEY; ALTER TABLE u CLUSTER BY (m, id);
        OPTIMIZE u
    """)
    if "vacuum" not in writable.lacks:
        assert rows(con, "VACUUM u RETAIN 1 VERSIONS")[0][0] >= 2
        assert len(writable.writer.load("u").snapshots()) == 1
    theirs = writable.writer.load("u")
    assert sorted(model.rows_of(theirs.scan().to_arrow())) == [(0, 0, None), (1, 1, None), (2, 2, None), (7, 7, None)]
    assert [field.source_id for field in theirs.sort_order().fields] == [2, 1]
    assert (theirs.properties["a"], "c" in theirs.properties) == ("b", False)
    con.execute("DROP TABLE u" + (" PURGE" if "plain drop" in writable.lacks else ""))
    assert (rows(con, "SHOW TABLES"), writable.writer.tables()) == ([("t",)], ["t"])


def test_a_table_is_renamed_or_stays_as_it_is(con, writable):
    writable.skip_if_flawed("rename")
    writable.writer.append("t", 1)
    name = "v" if "any names" in writable.lacks else "Vü"
    rename = f'USE lake.{writable.schema}; ALTER TABLE t RENAME TO "{name}"'
    if "rename" in writable.lacks:
        with pytest.raises(lakewake.UnsupportedError, match="cannot rename"):
            con.execute(rename)
        name = "t"
    else:
        con.execute(rename)
    assert (writable.writer.tables(), writable.writer.scan(name)) == ([name], [1])
    assert rows(con, f"FROM {writable.name(name.lower())}") == [(1,)]


def test_a_schema_is_made_and_dropped(con, writable):
    schema = writable.schema + "_2"
    con.execute(f"CREATE SCHEMA lake.{schema}")
    assert (schema,) in writable.writer.catalog.list_namespaces()
    con.execute(f"DROP SCHEMA lake.{schema}")
    assert (schema,) not in writable.writer.catalog.list_namespaces()


def test_a_pinned_stream_fills_an_attached_table_once(con, rival, writable, recwarn):
    con.execute(f"CREATE STREAM s ON TABLE {writable.name('t')} KEY (id) PIN = TRUE")
    warned = [warning for warning in recwarn if "expires no version" in str(warning.message)]
    assert len(warned) == ("vacuum" in writable.lacks)
    writable.writer.append("t", 1, 2)
    rival.execute(f"{writable.attach}; CREATE TABLE {writable.name('log')} AS SELECT id FROM s")
    writable.writer.append("t", 3)
    for consumer in (con, rival):
        consumer.execute(f"INSERT INTO {writable.name('log')} SELECT id FROM s")
    assert (writable.writer.scan("log"), len(writable.writer.load("t").refs())) == ([1, 2, 3], 2)


def test_apply_changes_into_an_attached_table(con, writable):
    target = writable.name("history")
    con.execute("CREATE TABLE source (id INT PRIMARY KEY, n INT); CREATE STREAM s ON TABLE source")
    for change in ("INSERT INTO source VALUES (1, 1)", "UPDATE source SET n = 2", "DELETE FROM source"):
        con.execute(f"{change}; APPLY CHANGES INTO {target} FROM s KEYS (id) STORED AS SCD TYPE 2")
    assert rows(con, f"SELECT n, is_current FROM {target} ORDER BY n") == [(1, False), (2, False)]


def test_a_rivals_commit_is_kept(con, writable):
    t = writable.name("t")
    con.execute(f"BEGIN; INSERT INTO {t} VALUES (1)")
    writable.writer.append("t", 2)
    con.execute(f"COMMIT; BEGIN; TRUNCATE {t}")
    writable.writer.append("t", 3)
    with pytest.raises(lakewake.ConflictError):
        con.commit()
    assert (writable.writer.scan("t"), value(con, f"SELECT count(*) FROM {t}")) == ([1, 2, 3], 3)


def test_refusals_leave_the_catalog_alone(con, writable):
    refusals = {
        "CREATE VIEW {0}.v AS SELECT 1": "cannot hold a view",
        "CREATE STREAM {0}.s ON TABLE {0}.t": "cannot hold a stream",
        "CREATE TASK {0}.k AS SELECT 1": "cannot hold a task",
        "CREATE TABLE {0}.d (id INT) USING delta": "only Iceberg",
        "CREATE OR REPLACE TABLE {0}.t (id INT)": "Drop it first",
        "ALTER TABLE {0}.t RENAME TO main.public.t": "out of an attached",
        "DROP SCHEMA {0} CASCADE": "still holds t",
        "DROP DATABASE lake": "Use DETACH",
    }
    if "staging" not in writable.lacks:
        refusals["CREATE TABLE {0}.bad AS SELECT if(random() < 2, error('boom'), 1) AS x"] = "boom"
    if "plain drop" in writable.lacks:
        refusals["DROP TABLE {0}.t"] = "add PURGE"
    else:
        refusals["DROP TABLE {0}.t PURGE"] = "Leave out PURGE"
    if "vacuum" in writable.lacks:
        refusals["VACUUM {0}.t"] = "own maintenance"
    both = "CREATE TABLE a (id INT); BEGIN; INSERT INTO a VALUES (1); INSERT INTO {0}.t VALUES (1)"
    for statement, message in (refusals | {both: "cannot write both"}).items():
        with pytest.raises(lakewake.Error, match=message):
            con.execute(statement.format(f"lake.{writable.schema}"))
        assert writable.writer.tables() == ["t"]
