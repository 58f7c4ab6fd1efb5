"""Namespaces and commits as only a REST catalog has them, against Apache Iceberg's own servlet."""

import json

import pytest
from support import commit_faults, faults
from support.catalogs import attach_rest, ids, interfere
from support.proxy import Reply
from support.warehouses import rows

import lakewake


@pytest.fixture
def t(con, rest, other):
    attach_rest(con, rest)
    return f"lake.{rest.schema}.t"


def is_commit(request):
    return request.method == "POST" and "/tables/" in request.path


def scanned(other, name):
    return sorted(other.load_table(name).scan().to_arrow()["id"].to_pylist())


def test_nested_namespaces_and_paged_listings(con, rest, other):
    attach_rest(con, rest, ", REST_PAGE_SIZE 2")
    inner = f"{rest.schema}.a.b"
    con.execute(f"CREATE SCHEMA lake.{inner}")
    for name in "vwxyz":
        con.execute(f"CREATE TABLE lake.{inner}.{name} (id INT)")
    assert rows(con, f"SHOW TABLES IN lake.{inner}") == [(name,) for name in "vwxyz"]
    assert any("pageToken=4" in request.path for request in rest.requests)
    assert (inner,) in rows(con, "SHOW SCHEMAS IN lake")
    other.load_table(f"{inner}.v").append(ids(1))
    for query in (f"FROM lake.{inner}.v", f'FROM lake."{inner}".V', f"USE lake; SELECT id FROM changes('{inner}.v')"):
        assert rows(con, query) == [(1,)]


def test_a_commit_whose_reply_is_lost_twice_lands_once(con, rest, t):
    faults.check_lost_reply(con, t, rest, is_commit)


@pytest.mark.parametrize("fault", commit_faults.FAULTS)
@pytest.mark.parametrize("statement", ["INSERT INTO {} VALUES (1), (2)", "CREATE TABLE {} AS FROM (VALUES (1), (2))"])
def test_whichever_request_of_a_commit_fails_the_outcome_is_true(
    con, rest, s3, other, t, statement, fault, monkeypatch
):
    creates = statement.startswith("CREATE")

    def prepare(number):
        if not creates:
            con.execute(f"CREATE TABLE {t}{number} (id INT)")
        return statement.format(f"{t}{number}")

    def landed(number):
        if creates and not other.table_exists(f"{rest.schema}.t{number}"):
            return False
        has_rows = commit_faults.has_new_rows(rows(con, f"FROM {t}{number}"))
        assert has_rows or not creates
        return has_rows

    commit_faults.check_each_request(con, [rest, s3], commit_faults.FAULTS[fault], prepare, landed, monkeypatch)


def test_a_commit_that_landed_and_has_expired_since_keeps_its_files(con, rest, other, t):
    def append_and_expire():
        theirs = other.load_table(f"{rest.schema}.t")
        ours = theirs.current_snapshot().snapshot_id
        theirs.append(ids(9))
        theirs.maintenance.expire_snapshots().by_id(ours).commit()

    interfere(rest, is_commit, append_and_expire)
    with pytest.raises(lakewake.UnknownOutcomeError):
        con.execute(f"INSERT INTO {t} VALUES (1)")
    assert scanned(other, f"{rest.schema}.t") == [1, 9]


def test_an_alter_that_landed_and_was_overtaken_is_no_plain_failure(con, rival, rest, t):
    interfere(rest, is_commit, lambda: rival.execute(f"ALTER TABLE {t} ADD COLUMN theirs INT"))
    with pytest.raises(lakewake.UnknownOutcomeError):
        con.execute(f"ALTER TABLE {t} ADD COLUMN ours INT")
    assert con.execute(f"FROM {t}").arrow().column_names == ["id", "ours", "theirs"]


def is_post(request):
    return request.method == "POST"


def is_plain_create(request):
    return is_post(request) and json.loads(request.body).get("stage-create") is False


@pytest.fixture
def cannot_stage(rest, monkeypatch):
    """The catalog refuses to stage a table, as Glue does."""
    forward = rest.forward
    monkeypatch.setattr(
        rest,
        "forward",
        lambda request: (
            Reply(400) if is_post(request) and json.loads(request.body).get("stage-create") else forward(request)
        ),
    )


@pytest.mark.parametrize("query", ["SELECT 1 AS id", "SELECT if(random() < 2, error('boom'), 1) AS id"])
@pytest.mark.parametrize("stages", [True, False])
def test_a_create_leaves_a_rivals_table_alone(con, rest, other, t, query, stages, request):
    if not stages:
        request.getfixturevalue("cannot_stage")
    name = f"{rest.schema}.u"
    is_create = is_post if stages else is_plain_create
    interfere(rest, is_create, lambda: other.create_table(name, ids().schema).append(ids(9)), acts=False)
    with pytest.raises(lakewake.ConflictError if stages else lakewake.UnknownOutcomeError):
        con.execute(f"CREATE TABLE lake.{name} AS {query}")
    assert scanned(other, name) == [9]


def test_a_create_that_loses_the_race_removes_only_its_own_files(con, rest, s3, s3_client, other, t):
    name = f"{rest.schema}.u"

    def let_the_rival_in(request):
        if is_commit(request):
            rest.hook = None
            let_the_rival_in.ours = {r.path.removeprefix("/lake/") for r in s3.requests if r.method == "PUT"}
            other.create_table(name, ids().schema).append(ids(9))
        return rest.forward(request)

    rest.hook = let_the_rival_in
    with pytest.raises(lakewake.ConflictError, match="created"):
        con.execute(f"CREATE TABLE lake.{name} AS SELECT 1 AS id")
    left = {
        item["Key"] for item in s3_client.list_objects_v2(Bucket="lake", Prefix=f"rest/{rest.schema}/u")["Contents"]
    }
    assert (scanned(other, name), len(let_the_rival_in.ours) >= 3, left & let_the_rival_in.ours) == ([9], True, set())


def test_a_catalog_that_cannot_stage_gets_the_rows_in_a_second_commit(con, rest, other, t, cannot_stage):
    con.execute(f"CREATE TABLE {t}1 AS SELECT 1 AS id")
    assert scanned(other, f"{rest.schema}.t1") == [1]
    with pytest.raises(lakewake.Error, match=r"(?s)boom.*had been created by then, without rows"):
        con.execute(f"CREATE TABLE {t}2 AS SELECT if(random() < 2, error('boom'), 1) AS id")
    assert rows(con, f"FROM {t}2") == []


def test_a_create_from_a_stream_never_fills_the_table_that_replaced_its_own(con, rest, other, t):
    faults.make_stream(con)
    name = f"{rest.schema}.u"

    def replace_after_the_create(request):
        reply = rest.forward(request)
        if is_commit(request):
            rest.hook = None
            other.drop_table(name)
            other.create_table(name, ids().schema).append(ids(9))
        return reply

    rest.hook = replace_after_the_create
    with pytest.raises(lakewake.ConflictError, match="its own table"):
        con.execute(f"CREATE TABLE lake.{name} AS SELECT id FROM s")
    con.execute(f"CREATE TABLE {t}2 AS SELECT id FROM s")
    assert (scanned(other, name), scanned(other, f"{rest.schema}.t2"), rows(con, "FROM s")) == ([9], [1, 2], [])


def is_change(request):
    return request.method in ("POST", "DELETE")


@pytest.mark.parametrize("status", [503, None])
@pytest.mark.parametrize(
    ("statement", "left"), [("DROP TABLE {0}", ["t"]), ("ALTER TABLE {0} RENAME TO {0}2", ["t", "t2"])]
)
def test_a_repeat_never_hits_the_table_that_took_the_name(con, rest, other, t, statement, left, status):
    name = f"{rest.schema}.t"
    interfere(rest, is_change, lambda: other.create_table(name, ids().schema).append(ids(9)), status=status)
    con.execute(statement.format(t))
    assert (scanned(other, name), sorted(table for _, table in other.list_tables(rest.schema))) == ([9], left)


def test_a_rename_whose_table_a_rival_dropped_is_no_success(con, rest, other, t):
    interfere(rest, is_change, lambda: other.drop_table(f"{rest.schema}.t"), acts=False)
    with pytest.raises(lakewake.UnknownOutcomeError):
        con.execute(f"ALTER TABLE {t} RENAME TO {t}2")


@pytest.mark.parametrize("acts", [True, False])
def test_changes_by_name_survive_a_lost_request_or_reply(con, rest, other, t, acts):
    inner = f"lake.{rest.schema}.inner"
    for statement, tables, schemas in [
        (f"CREATE SCHEMA {inner}", ["t"], 1),
        (f"ALTER TABLE {t} RENAME TO {t}2", ["t2"], 1),
        (f"DROP TABLE {t}2", [], 1),
        (f"CREATE TABLE {t} (id INT)", ["t"], 1),
        (f"DROP SCHEMA {inner}", ["t"], 0),
    ]:
        interfere(rest, is_change, lambda: None, acts, status=None)
        con.execute(statement)
        assert [table for _, table in other.list_tables(rest.schema)] == tables
        assert (len(other.list_namespaces(rest.schema)), rest.hook) == (schemas, None)
