"""Input past a stated limit is refused by name, without the memory that it asks for."""

import gzip
import json
import os
import resource

import pytest
from support.command import run
from support.warehouses import folder_of, value

import lakewake


def refusal(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    result = run(*arguments, preexec_fn=cap, env=os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"})
    assert result.returncode in (1, 2), result.stderr
    return result.stderr


def test_a_huge_commit_file(pantry):
    commit = max((pantry.path / "_delta_log").glob("*.json"))
    os.truncate(commit, 3 << 30)
    message = refusal("changes", pantry.path)
    assert commit.name in message
    assert "limit of 2 GB" in message


@pytest.mark.parametrize("encode", [bytes, gzip.compress])
def test_deep_metadata(tmp_path, encode):
    file = tmp_path / "v1.metadata.json"
    file.write_bytes(encode(b"[" * 1_000_000))
    assert "limit of 300 levels" in refusal("history", file)


def test_a_deep_delta_schema(pantry):
    deep = '{"type":"array","elementType":' * 5000 + '"long"' + "}" * 5000
    schema = f'{{"type":"struct","fields":[{{"name":"a","type":{deep}}}]}}'
    pantry.commit({"metaData": {"id": "test", "format": {"provider": "parquet"}, "schemaString": schema}})
    assert "limit of 300 levels" in refusal("changes", pantry.path)


def test_a_footer_that_declares_gigabytes(con):
    con.execute("CREATE TABLE t AS SELECT 1 AS id")
    with open(path := value(con, "SELECT file_path FROM t$files"), "r+b") as file:
        file.seek(-8, os.SEEK_END)
        file.write((2**31 - 1).to_bytes(4, "little"))
    assert os.path.basename(path) in refusal("changes", folder_of(con, "t"))


def test_a_deletion_vector_that_declares_gigabytes(con):
    con.execute("CREATE TABLE t USING delta TBLPROPERTIES ('delta.enableDeletionVectors' = 'true') AS FROM range(9)")
    con.execute("DELETE FROM t WHERE range = 1")
    commit = max((folder_of(con, "t") / "_delta_log").glob("*.json"))
    actions = [json.loads(line) for line in commit.read_text().splitlines()]
    next(action for action in actions if "add" in action)["add"]["deletionVector"]["sizeInBytes"] = 2**31 - 9
    commit.write_text("\n".join(map(json.dumps, actions)))
    assert "deletion_vector" in refusal("changes", folder_of(con, "t"))


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        (lambda: " " * (257 << 20), "limit of 256 MiB"),
        (lambda: "FROM t AT (VERSION => (" * 200 + "1" + "))" * 200, "limit of 100"),
        (lambda: "SELECT " + "(" * 100_000 + "1" + ")" * 100_000, "(?i)depth|deep|limit"),
        (lambda: "FROM TABLE(" * 1000 + ")" * 1000, "limit of 100"),
    ],
)
def test_long_and_deep_sql(con, sql, message):
    with pytest.raises(lakewake.Error, match=message):
        con.execute(sql())


def test_a_manifest_that_goes_on_for_gigabytes(con):
    con.execute("CREATE TABLE t AS SELECT 1 AS id")
    manifest = next(folder_of(con, "t").rglob("*-m0.avro"))
    os.truncate(manifest, 3 << 30)
    assert manifest.name in refusal("changes", folder_of(con, "t"))


@pytest.mark.parametrize("table_format", ["iceberg", "delta"])
@pytest.mark.parametrize(("opening", "closing"), [("STRUCT(a ", ")"), ("MAP(INT, ", ")"), ("", "[]")])
def test_the_deepest_type_works_and_a_deeper_one_is_never_stored(con, table_format, opening, closing):
    def nested(levels):
        return opening * levels + "INT" + closing * levels

    con.execute(f"CREATE TABLE t (id INT, deep {nested(30)}) USING {table_format}; INSERT INTO t VALUES (1, NULL)")
    for statement in ("ALTER TABLE t ADD COLUMN c {}", f"CREATE TABLE u (c {{}}) USING {table_format}"):
        with pytest.raises(lakewake.Error, match="column 'c' nests deeper than the limit of 30"):
            con.execute(statement.format(nested(31)))
    assert con.execute("UPDATE t SET id = 2; FROM t").fetchall() == [(2, None)]
    assert lakewake.open_table(folder_of(con, "t")).changes().read_all().num_rows == 2


def test_a_deep_condition(pantry):
    assert "limit of 1,000 levels" in refusal("changes", pantry.path, "--where", "NOT " * 5000 + "id = 1")
