"""Pruning by the statistics that real engines wrote, against the same filter on rows in memory."""

import pyarrow as pa
import pytest
from support.corpus import Case, case_names
from support.warehouses import rows, value

import lakewake

pytestmark = pytest.mark.filterwarnings("ignore::lakewake.LakewakeWarning")


def conditions(con, schema):
    """Each flat column at its extremes, which is where a rounded or truncated bound shows.

    Each condition comes with a cast that may follow it, and that changes no answer.
    """
    for field in schema:
        if pa.types.is_nested(field.type):
            continue
        column = '"' + field.name.replace('"', '""') + '"'
        yield f"{column} IS NULL", ""
        yield f"{column} IS NOT NULL", ""
        extremes = f"SELECT min({column})::VARCHAR, max({column})::VARCHAR, any_value(typeof({column})) FROM all_rows"
        least, most, sql_type = con.execute(extremes).fetchone()
        for operator, bound in (("<=", least), (">=", most)):
            if bound is not None:
                yield f"""{column} {operator} '{bound.replace("'", "''")}'""", f"::{sql_type}"


def digest(con, relation, condition):
    return rows(con, f"SELECT count(*), sum(hash(r)) FROM {relation} r WHERE {condition}")[0]


@pytest.mark.parametrize("name", case_names())
def test_pruning_changes_no_answer(name):
    case = Case(name)
    table = case.open()
    with lakewake.connect() as con:
        con.execute("CREATE TABLE t LOCATION ?; CREATE TEMP TABLE all_rows AS FROM t", [case.location])
        assert value(con, "SELECT count(*) FROM all_rows") == case.versions[-1]["rows"]
        for condition, cast in conditions(con, case.schema):
            plain = digest(con, "all_rows", condition + cast)
            for form in {condition, condition + cast}:
                assert digest(con, "t", form) == plain, form
            assert table.scan(columns=[], where=condition).read_all().num_rows == plain[0], condition

        key = f", key := {case.key}" if case.key else ""
        changes = f"changes('t', {case.readable[0]['id']}, {case.readable[-1]['id']}{key})"
        con.execute(f"CREATE OR REPLACE TEMP TABLE all_rows AS FROM {changes}")
        for condition, cast in conditions(con, case.schema):
            assert digest(con, changes, condition + cast) == digest(con, "all_rows", condition + cast), condition
