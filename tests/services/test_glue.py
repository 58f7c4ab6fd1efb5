"""What only Glue has, against moto. GlueFront adds the checks that moto leaves out."""

import json

import pytest
from support import catalogs, servers
from support.aws_fronts import as_json, glue_action, glue_error
from support.catalogs import ACCOUNT, before, interfere
from support.warehouses import rows

import lakewake


@pytest.fixture
def lake(request, con):
    with catalogs.opened("glue", request) as catalog:
        con.execute(catalog.attach)
        yield catalog


@pytest.fixture
def glue(moto_port):
    return servers.aws_client("glue", moto_port)


def record(glue, lake, table="t"):
    return glue.get_table(DatabaseName=lake.schema, Name=table)["Table"]


def sent(lake, action):
    return [json.loads(request.body) for request in lake.proxy.requests if glue_action(request) == action]


def asks(action):
    return lambda request: glue_action(request) == action


def test_a_commit_keeps_what_others_noted(con, lake, glue):
    lake.writer.load("t").transaction().set_properties(a="1", b="2").commit_transaction()
    old = record(glue, lake)
    noted = {"Name": "t", "Owner": "ann", "Description": "Orders", "Retention": 3, "TableType": "EXTERNAL_TABLE"}
    descriptor = old["StorageDescriptor"] | {"AdditionalLocations": ["s3://lake/more"]}
    descriptor["Columns"][0] |= {"Comment": "The key"}
    descriptor["Columns"][0]["Parameters"]["pii"] = "no"
    change = noted | {"Parameters": old["Parameters"] | {"team": "x"}, "StorageDescriptor": descriptor}
    before(lake.proxy, lake.is_commit, lambda: glue.update_table(DatabaseName=lake.schema, TableInput=change))
    con.execute(f"INSERT INTO {lake.name('t')} VALUES (1)")
    new = record(glue, lake)
    assert (new.items() >= noted.items(), new["StorageDescriptor"]) == (True, descriptor)
    assert new["Parameters"]["previous_metadata_location"] == old["Parameters"]["metadata_location"]
    con.execute(
        f"USE lake.{lake.schema}; ALTER TABLE t SET TBLPROPERTIES ('a' = '3'); ALTER TABLE t UNSET TBLPROPERTIES ('b')"
    )
    assert [record(glue, lake)["Parameters"].get(name) for name in ("team", "a", "b")] == ["x", "3", None]


def test_the_columns_are_those_that_pyiceberg_writes(con, lake, glue):
    con.execute(f"""
        USE lake.{lake.schema};
        CREATE TABLE u (id BIGINT NOT NULL, gone INT, a DECIMAL(9, 2), b TIMESTAMPTZ, c TIMESTAMP, d TIME, e UUID,
                        f BLOB, g STRUCT(x INT[], y MAP(TEXT, DOUBLE)), h BOOLEAN, i DATE, j FLOAT);
        ALTER TABLE u DROP COLUMN gone; ALTER TABLE u RENAME COLUMN a TO price; COMMENT ON COLUMN u.id IS 'The key'
    """)
    ours = record(glue, lake, "u")["StorageDescriptor"]
    lake.writer.load("u").transaction().set_properties(a="1").commit_transaction()
    assert ours == record(glue, lake, "u")["StorageDescriptor"]
    con.execute("COMMENT ON COLUMN u.id IS '" + "ä\n" * 200 + "'")
    assert record(glue, lake, "u")["StorageDescriptor"]["Columns"][0]["Comment"] == ("ä " * 200)[:255]


def test_a_commit_never_hits_a_new_table_that_has_reached_the_same_version(con, lake):
    interfere(lake.proxy, lake.is_commit, lambda: (lake.writer.drop("t"), lake.writer.create("t")), acts=False)
    with pytest.raises(lakewake.UnknownOutcomeError):
        con.execute(f"INSERT INTO {lake.name('t')} VALUES (1)")
    assert lake.writer.scan("t") == []


def test_a_timeout_that_glue_reports_may_have_acted(con, lake):
    def time_out(request):
        reply = lake.proxy.forward(request)
        return glue_error("OperationTimeoutException") if lake.is_commit(request) else reply

    lake.proxy.hook = time_out
    con.execute(f"INSERT INTO {lake.name('t')} VALUES (1); CREATE TABLE {lake.name('u')} AS SELECT 2 AS id")
    assert (lake.writer.scan("t"), lake.writer.scan("u")) == ([1], [2])


def test_the_log_of_metadata_files_shows_an_alter_that_was_overtaken(con, rival, lake):
    t = lake.name("t")
    interfere(lake.proxy, lake.is_commit, lambda: rival.execute(f"ALTER TABLE {t} ADD COLUMN theirs INT"))
    con.execute(f"ALTER TABLE {t} ADD COLUMN ours INT")
    assert con.execute(f"FROM {t}").arrow().column_names == ["id", "ours", "theirs"]


def test_a_create_or_a_drop_leaves_a_rivals_table_alone(con, lake):
    before(lake.proxy, lake.is_commit, lambda: lake.writer.create("u"))
    with pytest.raises(lakewake.ConflictError, match="first"):
        con.execute(f"CREATE TABLE {lake.name('u')} AS SELECT 1 AS id")
    interfere(lake.proxy, asks("DeleteTable"), lambda: lake.writer.create("t"))
    con.execute(f"DROP TABLE {lake.name('t')}")
    assert (lake.writer.tables(), lake.writer.scan("u")) == (["t", "u"], [])


@pytest.mark.parametrize("acts", [True, False])
def test_changes_by_name_survive_a_lost_request_or_reply(con, lake, acts):
    schema = f"lake.{lake.schema}_2"
    for action, statement in {
        "CreateDatabase": f"CREATE SCHEMA {schema}",
        "CreateTable": f"CREATE TABLE {schema}.u (id INT)",
        "DeleteTable": f"DROP TABLE {schema}.u",
        "DeleteDatabase": f"DROP SCHEMA {schema}",
    }.items():
        interfere(lake.proxy, asks(action), lambda: None, acts, status=None)
        con.execute(statement)
        assert len(sent(lake, action)) == (1 if acts else 2)
    assert (lake.schema + "_2",) not in lake.writer.catalog.list_namespaces()


def test_other_tables_are_neither_listed_nor_read_nor_dropped_with_their_database(con, lake, glue):
    lake.writer.drop("t")
    glue.create_table(DatabaseName=lake.schema, TableInput={"Name": "hive", "Parameters": {"classification": "csv"}})
    assert rows(con, f"SHOW TABLES IN lake.{lake.schema}") == []
    for statement in ("FROM {}", "DROP TABLE {}", "CREATE TABLE {} (id INT)"):
        with pytest.raises(lakewake.UnsupportedError, match=r"hive is in Glue, but is neither"):
            con.execute(statement.format(lake.name("hive")))
    with pytest.raises(lakewake.Error, match="still holds hive"):
        con.execute(f"DROP SCHEMA lake.{lake.schema}")
    assert record(glue, lake, "hive")
    glue.delete_table(DatabaseName=lake.schema, Name="hive")
    lake.proxy.functions.append("mask")
    with pytest.raises(lakewake.Error, match="still holds the function mask"):
        con.execute(f"DROP SCHEMA lake.{lake.schema}")
    assert sent(lake, "DeleteDatabase") == []


def test_a_federated_table_is_written_only_if_it_is_in_s3_tables(con, lake):
    source = {"ConnectionName": "aws:s3tables"}

    def federate(request):
        reply = lake.proxy.forward(request)
        if glue_action(request) != "GetTable" or reply.status != 200:
            return reply
        return as_json(200, {"Table": json.loads(reply.body)["Table"] | {"FederatedTable": source}})

    lake.proxy.hook = federate
    con.execute(f"USE lake.{lake.schema}; INSERT INTO t VALUES (1)")
    source["ConnectionName"] = "metastore"
    for statement in ("INSERT INTO t VALUES (2)", "DROP TABLE t"):
        with pytest.raises(lakewake.UnsupportedError, match="federated table"):
            con.execute(statement)
    assert rows(con, "FROM t") == [(1,)]


@pytest.mark.filterwarnings("ignore::lakewake.LakewakeWarning")
def test_listings_are_paged_and_pass_over_a_forbidden_database(con, lake):
    lake.proxy.page_size = 2
    for name in "uvwx":
        con.execute(f"CREATE TABLE {lake.name(name)} (id INT); CREATE SCHEMA lake.{lake.schema}{name}")
    assert rows(con, f"SHOW TABLES IN lake.{lake.schema}") == [(name,) for name in "tuvwx"]
    assert sum(name.startswith(lake.schema) for (name,) in rows(con, "SHOW SCHEMAS IN lake")) == 5
    denied = glue_error("AccessDeniedException", "Insufficient Lake Formation permission(s)")
    lake.proxy.hook = lambda request: denied if "Table" in glue_action(request) else lake.proxy.forward(request)
    with pytest.warns(lakewake.LakewakeWarning, match="Insufficient Lake Formation"):
        assert rows(con, f"SHOW TABLES IN lake.{lake.schema}") == []
    for statement in (f"FROM {lake.name('t')}", f"DROP SCHEMA lake.{lake.schema}u"):
        with pytest.raises(lakewake.ServiceError, match="refused the credentials"):
            con.execute(statement)


def test_a_resource_link_leads_to_its_table(con, lake, glue):
    target = {"CatalogId": ACCOUNT, "DatabaseName": lake.schema, "Name": "t"}
    glue.create_table(DatabaseName=lake.schema, TableInput={"Name": "link", "TargetTable": target})
    con.execute(f"USE lake.{lake.schema}; INSERT INTO link VALUES (1)")
    assert (rows(con, "SHOW TABLES"), lake.writer.scan("t")) == ([("link",), ("t",)], [1])
    assert rows(con, "DROP TABLE link; SHOW TABLES") == [("t",)]
    glue.create_table(
        DatabaseName=lake.schema, TableInput={"Name": "far", "TargetTable": target | {"Region": "eu-north-1"}}
    )
    with pytest.raises(lakewake.UnsupportedError, match="link to a table in eu-north-1"):
        con.execute("FROM far")


def test_a_new_table_has_a_plain_name_and_lies_in_its_databases_folder(con, lake, glue, s3):
    for statement in (f'CREATE TABLE lake.{lake.schema}."Big" (id INT)', f"CREATE SCHEMA lake.{lake.schema}.inner"):
        with pytest.raises(lakewake.UnsupportedError, match="lower-case letters"):
            con.execute(statement)
    glue.update_database(Name=lake.schema, DatabaseInput={"Name": lake.schema, "LocationUri": f"{s3.root}/own/"})
    con.execute(f"CREATE TABLE {lake.name('Big')} (id INT)")
    assert lake.writer.load("big").location().startswith(f"{s3.root}/own/big-")


def test_delta_tables_are_only_read(con, request, glue, s3):
    with catalogs.opened("glue_delta", request) as lake:
        lake.writer.append("t", 1)
        for name, location in {"athena": f"{s3.root}/t/", "lost": f"{s3.root}/t-__PLACEHOLDER__"}.items():
            table = {"Name": name, "Parameters": {"table_type": "delta"}, "StorageDescriptor": {"Location": location}}
            glue.create_table(DatabaseName=lake.schema, TableInput=table)
        assert rows(con, f"{lake.attach}; USE lake.{lake.schema}; FROM athena") == [(1,)]
        with pytest.raises(lakewake.Error, match="names no folder"):
            con.execute("FROM lost")
        s3.requests.clear()
        for statement in (
            "INSERT INTO t VALUES (2)",
            "DELETE FROM t",
            "ALTER TABLE t ADD n INT",
            "VACUUM t",
            "DROP TABLE t",
        ):
            with pytest.raises(lakewake.UnsupportedError, match="only reads"):
                con.execute(statement)
        assert {request.method for request in s3.requests} <= {"GET", "HEAD"}


@pytest.mark.parametrize(
    ("source", "catalog_id"), [("", None), (":", None), (f"{ACCOUNT}:nested/x", f"{ACCOUNT}:nested/x")]
)
def test_the_id_and_the_settings_reach_glue(con, lake, source, catalog_id, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_GLUE", lake.proxy.url)
    con.execute(f"INSERT INTO {lake.name('t')} VALUES (1)")
    con.execute(f"ATTACH '{source}' AS g (TYPE glue, GLUE_SKIP_ARCHIVE false, GLUE_MAX_RETRIES 2)")
    con.execute(f"INSERT INTO g.{lake.schema}.t VALUES (2)")
    updates = [(update.get("CatalogId"), update["SkipArchive"]) for update in sent(lake, "UpdateTable")]
    assert updates == [(ACCOUNT, True), (catalog_id, False)]
    lake.proxy.requests.clear()
    lake.proxy.hook = lambda request: lake.throttled if lake.is_commit(request) else lake.proxy.forward(request)
    with pytest.raises(lakewake.ServiceError, match="ThrottlingException") as caught:
        con.execute(f"INSERT INTO g.{lake.schema}.t VALUES (3)")
    assert (type(caught.value), len(sent(lake, "UpdateTable"))) == (lakewake.ServiceError, 3)


def test_s3_tables_behind_glue_are_not_dropped_by_accident(con, lake):
    con.execute(f"ATTACH '{ACCOUNT}:s3tablescatalog/sales' AS g (TYPE glue, GLUE_ENDPOINT '{lake.proxy.url}')")
    for statement, message in {"DROP TABLE t": "add PURGE", "CREATE TABLE u (id INT)": "attach the ARN"}.items():
        with pytest.raises(lakewake.Error, match=message):
            con.execute(f"USE g.{lake.schema}; {statement}")
    assert lake.writer.tables() == ["t"]


def test_a_wrong_id_or_address_fails_at_once(con, lake):
    for reply, message in [
        (glue_error("EntityNotFoundException"), "EntityNotFound"),
        (as_json(200, []), "not that of AWS Glue"),
    ]:
        lake.proxy.hook = lambda request, reply=reply: reply
        with pytest.raises(lakewake.Error, match=message):
            con.execute(lake.attach.replace("AS lake", "AS g"))


def test_a_delta_table_that_is_replaced_or_moved_is_opened_anew(con, request, glue, s3, s3_client):
    with catalogs.opened("glue_delta", request) as lake:
        lake.writer.append("t", 1)
        assert rows(con, f"{lake.attach}; USE lake.{lake.schema}; FROM t") == [(1,)]
        lake.writer.drop("t")
        for item in s3_client.list_objects_v2(Bucket="lake", Prefix=s3.prefix)["Contents"]:
            s3_client.delete_object(Bucket="lake", Key=item["Key"])
        lake.writer.create("t")
        lake.writer.append("t", 22, 33)
        assert rows(con, "FROM t ORDER BY id") == [(22,), (33,)]
        lake.writer.create("u")
        moved = {name: record(glue, lake, "u")[name] for name in ("Parameters", "StorageDescriptor")}
        glue.update_table(DatabaseName=lake.schema, TableInput=moved | {"Name": "t"})
        assert rows(con, "FROM t") == []


def test_a_later_process_keeps_the_region_of_the_attachment(con, warehouse, lake, monkeypatch):
    lake.writer.append("t", 1)
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    lake.proxy.requests.clear()
    with lakewake.connect(warehouse) as later:
        assert rows(later, f"FROM {lake.name('t')}") == [(1,)]
    assert "/us-east-1/glue/" in lake.proxy.requests[0].headers["authorization"]


def test_a_table_is_not_created_on_this_machine(con, lake, tmp_path):
    with pytest.raises(lakewake.Error, match="other users cannot reach"):
        con.execute(f"CREATE TABLE {lake.name('u')} (id INT) LOCATION '{tmp_path}/u'")
    assert not (tmp_path / "u").exists()


def test_errors_name_what_is_missing(con, lake):
    with pytest.raises(lakewake.Error, match=r'\.ordrs" does not exist\. SHOW SCHEMAS'):
        con.execute(f"FROM {lake.name('ordrs')}")
    con.execute(f"CREATE STREAM s ON TABLE {lake.name('t')}; DETACH lake")
    lake.writer.append("t", 1)
    with pytest.raises(lakewake.HistoryError, match="ATTACH it again"):
        con.execute("FROM s")
    assert rows(con, f"{lake.attach}; SELECT id FROM s") == [(1,)]
