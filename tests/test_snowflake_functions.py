"""Snowflake's functions, and DuckDB's own of the same names."""

import calendar
import re
from datetime import date, datetime, timedelta

import duckdb
import pytest
from support import manual
from support.command import output
from support.seeds import seeded
from support.warehouses import rows, value

import lakewake

MONTHS = {"year": 12, "quarter": 3, "month": 1}
SPANS = {
    unit: timedelta(**{unit + "s": 1})
    for unit in ("week", "day", "hour", "minute", "second", "millisecond", "microsecond")
}


def added(unit, count, time):
    if unit in SPANS:
        return time + count * SPANS[unit]
    year, month = divmod(time.year * 12 + time.month - 1 + count * MONTHS[unit], 12)
    return time.replace(year, month + 1, min(time.day, calendar.monthrange(year, month + 1)[1]))


def ordinal(unit, time):
    """The year 1 starts on a Monday."""
    return (time - datetime.min) // SPANS[unit] if unit in SPANS else (time.year * 12 + time.month - 1) // MONTHS[unit]


@pytest.mark.parametrize("unit", [*MONTHS, *SPANS])
def test_dateadd_and_datediff_follow_the_model(con, unit):
    pick, cases = seeded(unit), []
    for _ in range(200):
        start = datetime(1970, 1, 1) + timedelta(microseconds=pick.randrange(-(10 ** pick.randrange(3, 16)), 10**15))
        start = pick.choice([start, start.replace(year=1960, month=1, day=31)])
        cases.append(
            (
                start,
                start + timedelta(microseconds=pick.randrange(-(size := 10 ** pick.randrange(1, 15)), size)),
                pick.randrange(-30, 30),
            )
        )
    con.execute(
        "CREATE TEMP TABLE c AS SELECT unnest(?) AS a, unnest(?) AS b, unnest(?) AS n",
        list(map(list, zip(*cases, strict=True))),
    )
    expected = [(added(unit, n, a), ordinal(unit, b) - ordinal(unit, a)) for a, b, n in cases]
    for cast in ("timestamp", "text", "timestamptz"):
        assert (
            rows(con, f"SELECT DATEADD({unit}, n, a::{cast})::timestamp, DATEDIFF({unit}, a::{cast}, b::{cast}) FROM c")
            == expected
        )


@pytest.mark.parametrize(
    ("call", "text", "kind"),
    [
        ("DATEADD('MM', 1, DATE '2023-01-31')", "2023-02-28", "DATE"),
        ("DATEADD(m, 1, DATE '2023-01-31')", "2023-01-31 00:01:00", "TIMESTAMP"),
        ("TIMESTAMPADD(hh, 3, TIME '23:00')", "02:00:00", "TIME"),
        ("DATEADD(s, 1.6, '2026-01-01')", "2026-01-01 00:00:02", "TIMESTAMP"),
        ("DATEADD(ns, 5, DATE '2026-01-01')", "2026-01-01 00:00:00.000000005", "TIMESTAMP_NS"),
        (
            "DATEADD(day, 1, TIMESTAMP_NS '2026-01-01 00:00:00.000000005')",
            "2026-01-02 00:00:00.000000005",
            "TIMESTAMP_NS",
        ),
        ("DATEADD(day, NULL, DATE '2026-01-01')", None, "DATE"),
        ("DATEADD(day, (SELECT 1), max(DATE '2026-01-01'))", "2026-01-02", "DATE"),
        ("DATEADD(day, row_number() OVER (), DATE '2026-01-01')", "2026-01-02", "DATE"),
        ("DATEDIFF('yy', DATE '2025-12-31', DATE '2026-01-01')", "1", "BIGINT"),
        ("DATEDIFF('day', '2026-01-01', '02/01/2026')", "31", "BIGINT"),
        ("DATEDIFF(hour, TIME '01:59', TIME '02:00')", "1", "BIGINT"),
        ("DATEDIFF(ns, '2026-01-01', TIMESTAMP_NS '2026-01-01 00:00:00.000000005')", "5", "BIGINT"),
        ("DATEDIFF(day, NULL, current_date)", None, "BIGINT"),
        ("TO_DATE('2026-01-01 23:00-09:00')", "2026-01-01", "DATE"),
        ("TO_DATE(TIMESTAMP '2026-01-01 23:00')", "2026-01-01", "DATE"),
        ("TO_DATE('17-dec-1980', 'AUTO')", "1980-12-17", "DATE"),
        ("TO_DATE('31536000000')", "1971-01-01", "DATE"),
        ("TO_DATE(20260131, 'yyyymmdd')", "2026-01-31", "DATE"),
        ("TO_DATE('1 March  69', 'DD MON YY')", "2069-03-01", "DATE"),
        ("TO_DATE('x', NULL)", None, "DATE"),
        ("TO_TIMESTAMP('Thu, 21 Dec 2000 04:01:07.5 PM +0200')", "2000-12-21 14:01:07.5", "TIMESTAMP"),
        ("TO_TIMESTAMP('2026-01-31T12:00:00.123456789Z')", "2026-01-31 12:00:00.123456", "TIMESTAMP"),
        (
            "TO_TIMESTAMP('31/1/26 at 12:05am -03:30', 'DD/MM/YY \"at\" HH12:MIAM TZH:TZM')",
            "2026-01-31 03:35:00",
            "TIMESTAMP",
        ),
        ("TO_TIMESTAMP('2026-01-31T01:02:03.45', 'YYYY-MM-DDTHH:MI:SS.FF3')", "2026-01-31 01:02:03.45", "TIMESTAMP"),
        ("TO_TIMESTAMP(DATE '2026-01-31')", "2026-01-31 00:00:00", "TIMESTAMP"),
        ("TO_TIMESTAMP(1000000000456, 3)", "2001-09-09 01:46:40.456", "TIMESTAMP"),
        ("TO_TIMESTAMP(1.5, 0)", "1970-01-01 00:00:01.5", "TIMESTAMP"),
        ("TO_TIMESTAMP(1700000000123456789, 9)", "2023-11-14 22:13:20.123456789", "TIMESTAMP_NS"),
        *[
            (f"TO_TIMESTAMP(parse_json('[31536000{'000' * n}]')[0])", "1971-01-01 00:00:00", "TIMESTAMP")
            for n in range(4)
        ],
        ("TRY_TO_NUMBER(' 2.5 ')", "3", "DECIMAL(38,0)"),
        ("TRY_TO_NUMBER('345.126', 10, 2)", "345.13", "DECIMAL(10,2)"),
        ("TRY_TO_NUMBER('1e2', 3)", "100", "DECIMAL(3,0)"),
        *[
            (f"TRY_TO_NUMBER({text}, 4, 2)", None, "DECIMAL(4,2)")
            for text in ("'345.1'", "'1_0'", "''", "'$1'", "NULL")
        ],
        ("TRY_TO_NUMBER('-$7,543.21', '$9,999.00', 6, 2)", "-7543.21", "DECIMAL(6,2)"),
        ("TRY_TO_NUMBER('43', '9G999D99')", "43", "DECIMAL(38,0)"),
        *[
            (f"TRY_TO_NUMBER('{text}', '9,909.09')", None, "DECIMAL(38,0)")
            for text in ("12345.0", "1,23.0", "1.0", "12")
        ],
        ("TO_NUMBER('$1,234.56', '$9,999.99', 6, 1)", "1234.6", "DECIMAL(6,1)"),
        ("TO_NUMBER(2.5)", "3", "DECIMAL(38,0)"),
        ("TO_NUMBER(NULL)", None, "DECIMAL(38,0)"),
        ("TRY_TO_DATE('31/01/2026', 'DD/MM/YYYY')", "2026-01-31", "DATE"),
        ("TRY_TO_DATE('2026-02-30')", None, "DATE"),
        ("TRY_PARSE_JSON('{')", None, "JSON"),
        ("TO_TIMESTAMP_NTZ(1.5)", "1970-01-01 00:00:01.5", "TIMESTAMP"),
        *[(f"TO_TIMESTAMP('1767225600{'000' * n}')", "2026-01-01 00:00:00", "TIMESTAMP") for n in (1, 2, 3)],
        ("TO_TIMESTAMP_NTZ('1767225600000')", "2026-01-01 00:00:00", "TIMESTAMP"),
        ("DIV0(1, 2)", "0.5", "DOUBLE"),
        ("DIV0(1, 0)", "0.0", "DOUBLE"),
        ("DIV0(NULL, 0)", None, "DOUBLE"),
        ("NVL(NULL::DATE, '2026-01-01')", "2026-01-01", "DATE"),
        ("DECODE(NULL, 1, 'a', NULL, 'b', 'c')", "b", "VARCHAR"),
        ("DECODE(2, 1, 'a', 'c')", "c", "VARCHAR"),
        ("DECODE((SELECT 3), 1, 'a', 2, 'b')", None, "VARCHAR"),
        ("DECODE(count(*), 1, 5, 1, 6)", "5", "INTEGER"),
    ],
)
def test_values_and_types(con, call, text, kind):
    assert rows(con, f"SELECT x::text, typeof(x) FROM (SELECT {call} AS x)") == [(text, kind)]


def test_offsets_meet_the_sessions_zone(con):
    con.execute("SET TimeZone = 'Asia/Tokyo'")
    assert value(con, "SELECT TO_TIMESTAMP('2026-01-01 00:00Z')") == datetime(2026, 1, 1, 9)
    assert value(con, "SELECT TO_TIMESTAMP('2026-01-01 00:00')") == datetime(2026, 1, 1)
    assert value(con, "SELECT DATEDIFF(day, '2026-01-01 14:00Z', TIMESTAMPTZ '2026-01-01 16:00Z')") == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("DATEADD(fortnight, 1, current_date)", "The part is one of"),
        ("DATEADD(day, 1)", r"Write DATEADD\(part, number, time\)"),
        ("DATEADD(day, 1, 5)", "this is INTEGER"),
        ("DATEADD(day, 1, TIME '12:00')", "A TIME takes"),
        ("NVL(1, 2, 3)", "Write NVL"),
        ("TO_DATE(5)", "TO_DATE takes"),
        ("TO_DATE('31/01/26')", "Give TO_DATE or TO_TIMESTAMP its format"),
        ("TO_DATE('2026-02-30')", "no date or time"),
        ("TO_DATE('20260131')", "Give the format 'YYYYMMDD'"),
        ("TO_DATE('2026-01-31 x', 'YYYY-MM-DD')", "in the format"),
        ("TO_DATE('2026', '%Y')", "unknown element at '%Y'"),
        ("TO_DATE(current_date, 'YYYY')", "Only text"),
        ("TO_TIMESTAMP('2026-07-01 12:00:00 BST')", "no date or time"),
        ("TO_TIMESTAMP('x', 'YYYY-MM-DD HH:MM')", "has MM twice"),
        ("TO_TIMESTAMP('x', 'HH24 AM')", "need HH12"),
        ("TO_TIMESTAMP(1, 10)", "scale is a constant from 0 to 9"),
        ("TRY_TO_NUMBER('a', 'XX')", "The format 'XX'"),
        ("TRY_TO_NUMBER('1', 39)", "precision"),
        ("TO_NUMBER('1_0')", "1_0 .not in the format"),
        ("TRY_TO_DATE('{':a)", "not valid JSON"),
        ("DIV0(current_date, 1)", "divides numbers"),
    ],
)
def test_refusals(con, call, message):
    with pytest.raises(lakewake.Error, match=message) as caught:
        rows(con, f"SELECT {call}")
    assert "lakewake_" not in str(caught.value)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT datediff('week', a, b), DATEDIFF('decade', a, b), datediff('day', '2026-01-01', b), a FROM u",
        "SELECT datediff(d, a, b), datediff(u.d, a, b), datediff(part, a, b) FROM (SELECT *, d AS part FROM u) u",
        "CREATE MACRO span(y, s) AS datediff(y, s.a, s.b); SELECT span('day', u) AS n FROM u",
        "SELECT decode('a'::BLOB), decode('a'::BLOB, 'ignore')",
        "SELECT TO_TIMESTAMP(1.5), to_timestamp('1700000000'), to_timestamp(NULL)",
        "CREATE TEMP TABLE m AS FROM (SELECT to_timestamp(1), datediff('day', a, b) FROM u); FROM m",
        "DESCRIBE SELECT to_timestamp(1), to_timestamp(COLUMNS('n')) FROM (SELECT 1 AS n)",
        "WITH x AS (FROM u), nvl(p, q) AS (SELECT 1, 2) FROM nvl",
        "CREATE TEMP TABLE decode(p INT, q INT, r INT); INSERT INTO decode(p, q, r) VALUES (1, 2, 3); FROM decode",
        "CREATE MACRO nvl(p) AS -p; CREATE VIEW v AS SELECT nvl(1) AS n; FROM v",
        "CREATE TEMP MACRO dateadd(p, q, r) AS p || q || r; SELECT dateadd(d, 1, 2) FROM u",
        "CREATE MACRO parse_json(p) AS [p]; SELECT parse_json('x')[1] AS n",
    ],
)
def test_duckdbs_calls_and_a_users_macros_keep_their_meaning(con, sql):
    table = (
        "SET TimeZone = 'UTC'; CREATE TABLE u AS SELECT DATE '2026-01-04' AS a, DATE '2026-02-02' AS b, 'month' AS d;"
    )
    assert con.execute(table + sql).arrow().equals(duckdb.connect().execute(table + sql).to_arrow_table())


def test_a_column_of_numbers_does_not_hide_a_part(con):
    assert value(con, "SELECT DATEDIFF(year, DATE '2025-12-31', DATE '2026-01-01') FROM (SELECT 2026 AS year)") == 1


def test_parameters(con):
    assert rows(
        con,
        "SELECT DATEADD(?, ?, ?), TO_TIMESTAMP(?), epoch(TO_TIMESTAMP(?))",
        "day",
        1,
        date(2026, 1, 1),
        "2026-01-01",
        5,
    ) == [(date(2026, 1, 2), datetime(2026, 1, 1), 5)]


def test_the_command_checks_a_script_with_paths(warehouse):
    sql = "SELECT j:from FROM (SELECT value AS j FROM TABLE(FLATTEN(input => parse_json('[{\"from\": 1}]'))))"
    assert output("sql", warehouse, "-c", sql, "--format", "csv").endswith("\n1\n")


def test_the_manuals_differences_are_true(con):
    page = (manual.ROOT / "docs" / "snowflake.md").read_text().partition("## The same text")[2]
    claims = re.findall(r"^\| `([^`]*)`[^|]* \| [^|]* \| `([^`]*)` \|", page, re.MULTILINE)
    assert len(claims) > 10
    for expression, here in claims:
        assert value(con, f"SELECT ({expression})::TEXT") == here
