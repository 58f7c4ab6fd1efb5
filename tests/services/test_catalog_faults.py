"""Commits to every catalog that is reached over HTTP, while requests fail and rivals come between."""

import pytest
from support import catalogs, faults
from support.catalogs import before, ids, interfere
from support.warehouses import rows, value

import lakewake


@pytest.fixture(params=catalogs.OVER_HTTP)
def lake(request, con):
    with catalogs.opened(request.param, request) as catalog:
        con.execute(catalog.attach)
        yield catalog


@pytest.fixture
def t(lake):
    return lake.name("t")


def test_a_conflict_is_retried_or_reported(con, lake, t):
    before(lake.proxy, lake.is_commit, lambda: lake.writer.append("t", 9))
    assert rows(con, f"INSERT INTO {t} VALUES (1); FROM {t} ORDER BY id") == [(1,), (9,)]
    before(lake.proxy, lake.is_commit, lambda: lake.writer.append("t", 9))
    with pytest.raises(lakewake.ConflictError):
        con.execute(f"TRUNCATE {t}")
    assert value(con, f"SELECT count(*) FROM {t}") == 3


def test_a_flaky_catalog_changes_no_result(con, lake, t):
    faults.check_flaky_delivery(con, t, lake.proxy, lake.throttled)


def test_a_commit_whose_reply_is_lost_lands_once(con, lake, t):
    faults.make_stream(con)
    interfere(lake.proxy, lake.is_commit, lambda: None, status=None)
    con.execute(faults.CONSUME.format(t))
    assert (lake.proxy.hook, lake.writer.scan("t"), rows(con, "FROM s")) == (None, [1, 2], [])


@pytest.mark.parametrize("arrives", faults.ARRIVALS)
def test_a_commit_that_arrives_late_delivers_nothing_twice(con, lake, t, arrives, monkeypatch):
    faults.check_late_commit(con, t, lake.proxy, lake.is_commit, arrives, monkeypatch)


@pytest.mark.parametrize("acts", [True, False])
def test_an_unanswered_commit_that_a_rival_followed_or_overtook_lands_once(con, lake, t, acts):
    interfere(lake.proxy, lake.is_commit, lambda: lake.writer.append("t", 9), acts)
    con.execute(f"INSERT INTO {t} VALUES (1)")
    assert lake.writer.scan("t") == [1, 9]


def test_a_commit_that_conflicts_with_a_gateways_repeat_of_it_keeps_its_files(con, lake, t, monkeypatch):
    monkeypatch.setenv("LAKEWAKE_RETRIES", "1")

    def repeat_and_go_silent(request):
        if lake.is_commit(request):
            lake.proxy.hook = lambda request: None
            lake.proxy.forward(request)
        return lake.proxy.forward(request)

    lake.proxy.hook = repeat_and_go_silent
    with pytest.raises(lakewake.UnknownOutcomeError):
        con.execute(f"INSERT INTO {t} VALUES (1)")
    assert lake.writer.scan("t") == [1]


def test_a_commit_to_a_table_that_was_renamed_since_keeps_its_files(con, lake, t):
    lake.skip_if_flawed("rename")

    def swap():
        lake.writer.catalog.rename_table((lake.schema, "t"), (lake.schema, "old"))
        lake.writer.create("t")
        lake.writer.append("t", 9)

    interfere(lake.proxy, lake.is_commit, swap)
    with pytest.raises(lakewake.UnknownOutcomeError):
        con.execute(f"INSERT INTO {t} VALUES (1)")
    assert (lake.writer.scan("old"), lake.writer.scan("t")) == ([1], [9])


def test_vacuum_keeps_the_files_of_a_branch_that_was_made_meanwhile(con, lake, t):
    if "vacuum" in lake.lacks:
        pytest.skip("The catalog does its own maintenance.")
    con.execute(f"INSERT INTO {t} VALUES (1)")
    theirs = lake.writer.load("t")
    old = theirs.current_snapshot().snapshot_id
    con.execute(f"INSERT OVERWRITE {t} VALUES (2)")

    def branch():
        theirs.refresh().manage_snapshots().create_branch(old, "audit").commit()
        theirs.refresh().append(ids(3), branch="audit")

    before(lake.proxy, lake.is_commit, branch)
    con.execute(f"VACUUM {t} RETAIN 1 VERSIONS")
    assert rows(con, f"FROM {t} FOR VERSION AS OF audit ORDER BY id") == [(1,), (3,)]
