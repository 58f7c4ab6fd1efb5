"""Listings, options and refusals."""

import json
from pathlib import Path

import pytest
from support import manual
from support.delta_builder import DeltaBuilder
from support.proxy import Reply
from support.unity_front import COLUMNS, append, as_json, files_in, read
from support.warehouses import rows

import lakewake


def test_writes_are_refused(uc, external, con):
    uc.attach(con)
    con.execute("CREATE TABLE source (id BIGINT, seq INT); INSERT INTO source VALUES (7, 1)")
    before = files_in(external.path)
    for statement in (
        "INSERT INTO {t} VALUES (9)",
        "UPDATE {t} SET id = 9",
        "DELETE FROM {t}",
        "TRUNCATE TABLE {t}",
        "MERGE INTO {t} t USING source s ON t.id = s.id WHEN NOT MATCHED THEN INSERT VALUES (s.id)",
        "APPLY CHANGES INTO {t} FROM source KEYS (id) SEQUENCE BY seq",
        "ALTER TABLE {t} ADD COLUMN more INT",
        "ALTER TABLE {t} SET TBLPROPERTIES ('a' = 'b')",
        "ALTER TABLE {t} RENAME TO {t}2",
        "RESTORE TABLE {t} TO VERSION AS OF 0",
        "OPTIMIZE {t}",
        "VACUUM {t} RETAIN 1 VERSIONS",
        "VACUUM {t} DRY RUN",
        "DROP TABLE {t}",
        "CREATE TABLE {t}2 (id INT)",
        "CREATE SCHEMA uc.more",
    ):
        with pytest.raises(lakewake.UnsupportedError, match=r"Cannot .*uc\..*only reads"):
            con.execute(statement.format(t=uc.t))
    with pytest.raises(lakewake.UnsupportedError, match="CREATE TABLE AS"):
        con.execute(f"CREATE TABLE twin CLONE {uc.t}")
    assert files_in(external.path) == before
    assert {request.method for request in uc.requests} == {"GET"}
    append(external, 3)
    assert read(con, uc.t) == [1, 2, 3]


def test_listings_come_in_pages_and_leave_out_other_formats(uc, external, con, tmp_path):
    for name, data_format in (("a", "CSV"), ("b", "DELTA"), ("Mixed", "DELTA")):
        uc.server.create_external(uc.schema, name, DeltaBuilder(tmp_path / name, COLUMNS).path.as_uri(), data_format)
    uc.use(con, ", REST_PAGE_SIZE 1")
    listed = "SELECT table_name FROM information_schema.tables WHERE table_schema = ? ORDER BY 1"
    assert rows(con, listed, uc.schema) == [("Mixed",), ("b",), ("t",)]
    assert uc.asked("page_token")
    assert read(con, "mixed") == []
    with pytest.raises(lakewake.UnsupportedError, match="format CSV"):
        read(con, "a")
    uc.edit("tables?", lambda reply: reply.update(next_page_token="b"))
    with pytest.raises(lakewake.Error, match="not that of a Unity catalog"):
        rows(con, listed, uc.schema)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"table_type": "VIEW", "storage_location": None}, "is a VIEW"),
        ({"table_type": "STREAMING_TABLE"}, "is a STREAMING_TABLE"),
        ({"table_type": "MANAGED_SHALLOW_CLONE"}, "is a MANAGED_SHALLOW_CLONE"),
        ({"properties": {"delta.coordinatedCommits.commitCoordinator-preview": "uc"}}, "commit coordinator"),
        ({"row_filter": {"function_name": "f"}}, "row filter"),
        ({"columns": [{"name": "id", "mask": {"function_name": "f"}}]}, "'id' has a mask"),
        ({"storage_location": "~/table"}, "absolute path"),
    ],
)
def test_what_cannot_be_read(uc, external, con, more, message):
    uc.use(con)
    assert read(con) == [1, 2]
    uc.edit(f"{uc.schema}.t", lambda reply: reply.update(more))
    with pytest.raises(lakewake.UnsupportedError, match=message):
        read(con)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "WAREHOUSE 'main'"),
        (", WAREHOUSE 'shop', CATALOG_NAME 'other'", "one catalog"),
        (", CATALOG_NAME 'absent'", "no catalog 'absent'"),
        (", WAREHOUSE 'shop', PREFIX 'p'", "(?i)option '?prefix"),
        (", WAREHOUSE 'shop', SCOPE 'all'", "'scope', which needs"),
        (", WAREHOUSE 'shop', TOKEN 't', CREDENTIAL 'me:hush'", "one or the other"),
        (", WAREHOUSE 'shop', CLIENT_ID 'you', CREDENTIAL 'me:hush'", "stands for CLIENT_ID"),
        (", WAREHOUSE 'shop', CLIENT_SECRET 'psst', CREDENTIAL 'me:hush'", "stands for CLIENT_ID"),
        (", WAREHOUSE 'shop', REST_PAGE_SIZE 0", "positive"),
    ],
)
def test_bad_options(uc, con, options, message):
    with pytest.raises(lakewake.Error, match=message):
        con.execute(f"ATTACH '{uc.url}' AS uc (TYPE unity {options})")


@pytest.mark.parametrize("kind", ["STREAMING_TABLE", "MATERIALIZED_VIEW"])
def test_what_the_api_would_describe_as_a_managed_table(uc, external, con, kind):
    def describe(request):
        tells_kind = f"read_{kind.lower()}_as_managed=false" in request.path
        return as_json(json.loads(uc.forward(request).body) | {"table_type": kind if tells_kind else "MANAGED"})

    uc.use(con)
    uc.rules[f"{uc.schema}.t"] = describe
    with pytest.raises(lakewake.UnsupportedError, match=kind):
        read(con)


def test_one_unreadable_table_hides_no_other(uc, external, con, tmp_path):
    uc.server.create_external(uc.schema, "lost", (tmp_path / "nowhere").as_uri())
    uc.use(con)
    assert len(rows(con, "SHOW TABLES")) == 2
    listed = "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = ?"
    with pytest.warns(lakewake.LakewakeWarning, match="lost.*no Delta log"):
        assert rows(con, listed, uc.schema) == [("t", "id")]


def test_the_servers_information_schema_is_left_out(uc, con):
    uc.rules["information_schema"] = lambda request: as_json({"name": "information_schema"})
    uc.edit("schemas?", lambda reply: reply["schemas"].append({"name": "information_schema"}))
    uc.attach(con)
    with pytest.raises(lakewake.Error, match="SHOW SCHEMAS"):
        con.execute("USE SCHEMA uc.information_schema")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"<html>", "Check its address"),
        (b'{"error_code": "ENDPOINT_NOT_FOUND"}', "Check its address"),
        (b'{"error_code": "FEATURE_DISABLED"}', "Check its address"),
        (b'{"error_code": "TABLE_DOES_NOT_EXIST"}', "SHOW TABLES"),
    ],
)
def test_not_every_404_is_a_dropped_table(uc, external, con, body, message):
    uc.use(con)
    uc.rules["/tables"] = lambda request: Reply(404, body)
    with pytest.raises(lakewake.Error, match=message):
        read(con)


def test_the_manual(uc, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    orders = uc.server.create_managed(uc.schema, "orders", COLUMNS)
    append(orders, 1)
    append(orders, 2)
    page = manual.copy_with(manual.ROOT / "docs/unity.md", {"https://unity.example.com": uc.url, "sales": uc.schema})
    Path(".pyiceberg.yaml").write_text(page.read_text().split("```text\n")[1].split("```")[0])
    manual.run_page(page, "unity")
    with lakewake.connect("warehouse") as con:
        assert rows(con, "FROM order_count") == [(2,)]
