"""Names and values stay text wherever they go, and input as people type it gives the clean result."""

import csv
import io
import json
import os

import pyarrow as pa
import pytest
from support.command import output, run
from support.warehouses import files_in, folder_of, rows

import lakewake

AWKWARD = [
    "a'b\"c",
    "x; DROP TABLE t; --",
    "../../up",
    "/root",
    "tab\tline\n\x1b[2J",
    "{0} %s $1 :a ?",
    "表 ü 🙂",
    "\\",
]


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


@pytest.mark.parametrize("table_format", ["iceberg", "delta"])
@pytest.mark.parametrize("text", AWKWARD)
def test_as_a_name_a_partition_and_a_value(con, warehouse, table_format, text):
    table, column, stream, history = (quoted(text + ending) for ending in ("", "c", "s", "h"))
    con.execute(f"CREATE TABLE {table} (id INT, {column} TEXT) USING {table_format} PARTITIONED BY ({column})")
    con.execute(f"CREATE STREAM {stream} ON TABLE {table} KEY ({column}); INSERT INTO {table} VALUES (1, ?)", [text])
    apply = f"APPLY CHANGES INTO {history} FROM {stream} KEYS ({column}) STORED AS SCD TYPE 2"
    con.execute(f"{apply}; UPDATE {table} SET id = 2; {apply}")
    assert rows(con, f"SELECT id, {column} FROM {history} ORDER BY id") == [(1, text), (2, text)]
    assert list(warehouse.parent.iterdir()) == [warehouse]

    def printed(form):
        return output("sql", warehouse, "--format", form, "-c", f"FROM {table}", text=False).decode()

    assert json.loads(printed("jsonl")) == {"id": 2, text + "c": text}
    assert list(csv.reader(io.StringIO(printed("csv")))) == [["id", text + "c"], ["2", text]]
    assert "\x1b" not in printed("table")


def test_excel_finds_no_formula_and_keeps_numbers():
    query = """SELECT -5 AS "=head", -1.5, '-inf'::DOUBLE, '=1+1', ' @x', '-2', 'a-b', 'a;+b', 'ü'"""
    head, row = csv.reader(io.StringIO(output("sql", "--format=csv", "--excel", "-c", query)))
    assert head[0] == "\ufeff'=head"
    assert row == ["-5", "-1.5", "'-Infinity", "'=1+1", " '@x", "'-2", "a-b", "a;'+b", "ü"]
    assert run("sql", "--excel", "-c", "SELECT 1").returncode == 2


@pytest.mark.parametrize(
    "typed",
    [
        ["~/my pantry/", "--memory-limit", "2gb"],
        ["./my pantry//", "--memory-limit", "2 GB", "--key", " ID "],
        ["my pantry", "--to", "2999-01-01T00:00:00+02:00", "--from", "1", "--mode", "NET"],
        ["my pantry", "--to", "2999-01-01 00:00", "--from", "Latest~1"],
    ],
)
def test_ways_to_type_a_command(pantry, typed):
    home = pantry.path.parent
    key = [] if "--key" in typed else ["--key", "id"]
    shown = output("changes", *typed, *key, "--format=CSV", cwd=home, env=os.environ | {"HOME": str(home)})
    assert shown == output("changes", pantry.path, "--key=id", "--format=csv")


def test_an_export_for_excel_is_guarded_too(con, tmp_path):
    con.execute("CREATE TABLE t (note TEXT)")
    con.append("t", pa.table({"note": ["=cmd()"]}))
    before = files_in(folder_of(con, "t"))
    output("changes", folder_of(con, "t"), "--excel", "-o", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8-sig") == "note,_change_type\n'=cmd(),insert\n"
    assert files_in(folder_of(con, "t")) == before
    assert lakewake.open_table(folder_of(con, "t")).scan().read_all()["note"].to_pylist() == ["=cmd()"]


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("340282366920938463463374607431768211455::UHUGEINT", "340282366920938463463374607431768211455"),
        ("TIMETZ '12:00:00+02'", "12:00:00+02"),
        ("'101'::BIT", "101"),
        ("-5::BIGNUM", "-5"),
        ("'infinity'::DATE", "infinity"),
        ("'-infinity'::TIMESTAMPTZ", "-infinity"),
        ("[1, NULL]::INT[2]", "[1,null]"),
        ("union_value(k := 'a')::UNION(j INT, k TEXT)", '{"k":"a"}'),
        ("{'bits': ['01'::BIT]}", '{"bits":["01"]}'),
    ],
)
def test_sqls_rarer_types_keep_their_meaning(expression, text):
    printed = output("sql", "--format=csv", "-c", f"SELECT {expression} AS v FROM range(2) ORDER BY range")
    assert list(csv.reader(io.StringIO(printed))) == [["v"], [text], [text]]


def test_python_gets_them_as_text_too(con):
    assert rows(con, "SELECT '101'::BIT, TIMETZ '12:00:00+02', 7") == [("101", "12:00:00+02", 7)]


def test_json_loses_no_column_that_shares_a_name():
    printed = output("sql", "--format=jsonl", "-c", "SELECT 1 AS a, 2 AS a, 3 AS a_1")
    assert json.loads(printed) == {"a": 1, "a_2": 2, "a_1": 3}


def test_json_cannot_reorder_a_terminals_text():
    assert output("sql", "--format=jsonl", "-c", "SELECT 'a\u202eb' AS v") == '{"v":"a\\u202eb"}\n'


def test_like_counts_characters(con):
    con.execute('CREATE TABLE "表ü" (id INT); CREATE TABLE abcde (id INT)')
    assert rows(con, "SHOW TABLES LIKE '__'") == [("表ü",)]


@pytest.mark.parametrize("name", ["My", "my", '"My"', "public.my", 'main.public."My"'])
def test_a_tasks_history_by_any_form_of_its_name(con, name):
    con.execute('CREATE TASK "My" AS SELECT 1; CREATE TASK other AS SELECT 1; EXECUTE TASK "My"; EXECUTE TASK other')
    assert rows(con, "SELECT name FROM task_history(task_name => ?)", name) == [("My",)]
