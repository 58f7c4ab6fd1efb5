import bz2
import gzip
import random
import warnings
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.command import output
from support.warehouses import rows

import lakewake

EXPECTED = [(1, "007", 'ü, "x"\nnext'), (2, "#2", None), (3, "2026-01-01T00:00:00", "")]
CSV = 'id,code,note\n1,007,"ü, ""x""\nnext"\n2,#2,\n3,2026-01-01T00:00:00,""\n'
JSON = [
    '{"id": 1, "code": "007", "NOTE": "ü, \\"x\\"\\nnext"}',
    '{"id": 2, "code": "#2"}',
    '{"NOTE": "", "id": "3", "code": "2026-01-01T00:00:00"}',
]
FILES = {
    "plain.csv": CSV.encode(),
    "no header.csv": CSV.split("\n", 1)[1].encode(),
    "excel.CSV": b"\xef\xbb\xbf" + CSV.replace("\n", "\r\n").replace("\r\nnext", "\nnext").encode(),
    "utf16.txt": CSV.encode("utf-16"),
    "semicolons.csv": CSV.replace(",", ";").replace("ü;", "ü,").encode(),
    "it's.tsv": CSV.replace(",", "\t").replace("ü\t", "ü,").encode(),
    "blank lines.csv": (CSV + "\n\n").encode(),
    "hinted.csv": b"sep=,\n" + CSV.encode(),
    "trailing separator.csv": CSV.replace("\n", ",\n").replace(",\nnext", "\nnext").encode(),
    "unended.csv": CSV.rstrip().encode(),
    "reordered.csv": ' Code ,ID,note\n007,1,"ü, ""x""\nnext"\n#2,2,\n2026-01-01T00:00:00,3,""\n'.encode(),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "packed.CSV.BZ2": bz2.compress(CSV.encode()),
    "packed.csv.zst": pa.compress(CSV.encode(), "zstd", asbytes=True),
    "two members.csv.gz": gzip.compress(CSV[:20].encode()) + gzip.compress(CSV[20:].encode()),
    "big-endian.csv": b"\xfe\xff" + CSV.encode("utf-16-be"),
    "mixed line ends.csv": CSV.replace("\n", "\r\n", 1).replace(",\n", ",\r").encode(),
    "spaced.csv": CSV.replace(",", ", ").replace("ü, ", "ü,").encode(),
    "line of spaces.csv": CSV.replace("\n2,", "\n   \n2,").encode(),
    "marked array.json": b"\xef\xbb\xbf" + f"[{', '.join(JSON)}]".encode(),
    "utf16.json": "\n".join(JSON).encode("utf-16"),
    "spread.json.gz": gzip.compress("".join(JSON).replace(', "', ',\n  "').replace("ü,\n  ", "ü, ").encode()),
    "lines.jsonl": "\n".join(JSON).encode(),
    "windows.ndjson": b"\xef\xbb\xbf" + "\r\n".join([*JSON, ""]).encode(),
    "array.json": f"[{', '.join(JSON)}]".encode(),
}


@pytest.fixture
def load(con, tmp_path):
    con.execute("CREATE TABLE t (id INT, code TEXT, note TEXT)")

    def run(name, content, before="", after=""):
        (tmp_path / name).write_bytes(content)
        con.execute(f"COPY t {before} FROM ? {after}", [str(tmp_path / name)])
        return rows(con, "FROM t ORDER BY id")

    return run


@pytest.mark.parametrize("name", FILES)
def test_files_as_people_save_them(load, name):
    assert load(name, FILES[name]) == EXPECTED


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf\r\n", b"id,code,note\n"])
def test_a_file_without_rows_loads_none(load, content):
    assert load("empty.csv", content) == []


def test_a_spreadsheets_blank_rows_are_left_out_with_a_warning(load):
    with pytest.warns(lakewake.LakewakeWarning, match="2 lines with separators and no value"):
        assert load("sheet.csv", (CSV + ",,\n,,\n").encode()) == EXPECTED


def test_options_and_a_column_list(load):
    content = "a|b\né|1\nNA|2\n".encode("latin-1")
    assert load("x.dat", content, "(note, id)", "(DELIMITER '|', HEADER, NULL 'NA', ENCODING 'latin-1')") == [
        (1, None, "é"),
        (2, None, None),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"id,colour\n1,red\n", "colour"),
        (b"1,2\n", "has 2 columns, for 3"),
        (b"id,code,\n1,a,lost\n", "line 2 .* 3 values, for 2 columns"),
        (b"1,a,b\nx,a,b\n", "convert.*x"),
        (b"1,a,b\n2,a\n3,a,b\n", "bad.csv"),
    ],
)
def test_a_bad_file_loads_nothing(con, load, content, message):
    with pytest.raises(lakewake.Error, match=message):
        load("bad.csv", content)
    assert rows(con, "FROM t") == []


@pytest.mark.parametrize("extension", ["csv", "json", "parquet"])
def test_an_export_loads_back_and_consumes_its_stream(con, load, tmp_path, extension):
    con.execute("CREATE STREAM s ON TABLE t")
    load("plain.csv", CSV.encode())
    path = tmp_path / f"out.{extension}"
    con.execute(f"COPY (SELECT id, code, note FROM s) TO '{path}'")
    assert rows(con, "FROM s") == []
    assert rows(con, f"TRUNCATE t; COPY t FROM '{path}'; FROM t ORDER BY id") == EXPECTED


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_a_pattern_loses_no_column(con, tmp_path, extension):
    con.execute("CREATE TABLE t (id INT, v TEXT, k TEXT)")
    (tmp_path / "k=a").mkdir()
    for name, query in [("1", "SELECT 1 AS id"), ("2", "SELECT 2 AS id, 'kept' AS v")]:
        con.execute(f"COPY ({query}) TO '{tmp_path}/k=a/{name}.{extension}'")
    assert rows(con, f"COPY t FROM '{tmp_path}/*/*.{extension}'; FROM t ORDER BY id") == [
        (1, None, "a"),
        (2, "kept", "a"),
    ]


@pytest.mark.parametrize("first", ["\n1,2\n", "sep=;\n1;2\n", "1;2\n", "b,a\r\n2,1\r\n", "1|2"])
def test_the_files_of_a_pattern_may_be_laid_out_differently(con, tmp_path, first):
    for number, content in enumerate([first, "", "5,6\n"]):
        (tmp_path / f"{number}.csv").write_bytes(content.encode())
    con.execute(f"CREATE TABLE t (a TEXT, b TEXT); COPY t FROM '{tmp_path}/*.csv'")
    assert rows(con, "FROM t") == [("1", "2"), ("5", "6")]


@pytest.mark.parametrize("title", ["Report\n", "Stock of today,,\n,,\n", "Exported,2026-01-31\n\n", "note\n"])
def test_a_title_above_the_header_is_left_out_with_a_warning(load, title):
    with pytest.warns(lakewake.LakewakeWarning, match=f"above its header, from '{title[:4]}"):
        assert load("report.csv", (title + CSV).encode()) == EXPECTED


def test_a_comment_takes_no_row_with_it(con, tmp_path):
    content = b'1,"#"# one\n# two\n2,"b" # three\n3,#\n4,d#\n'
    expected = [("1", "#"), ("2", "b"), ("3", None), ("4", "d")]
    assert loaded(con, tmp_path / "x.csv", "a INT, b TEXT", content, "(COMMENT '#')") == expected


def test_rows_above_a_header_are_no_title(con, tmp_path):
    file = (con, tmp_path / "x.csv", "a TEXT, b TEXT", b"1,2\na,b\n")
    with pytest.raises(lakewake.DataError, match=r"Line 2 has the names of the columns.*SKIP 1.*HEADER false"):
        loaded(*file)
    assert loaded(*file, "(HEADER false)") == [("1", "2"), ("a", "b")]
    assert loaded(*file, "(SKIP 1)") == []


@pytest.mark.parametrize("header", ["Full Name,Home City", "personName,homeCity", "ci ty,Last name"])
def test_a_line_that_is_like_the_columns_names_is_no_row_unasked(con, tmp_path, header):
    file = (con, tmp_path / "x.csv", "name TEXT, city TEXT", f"{header}\nAda,York\n".encode())
    with pytest.raises(lakewake.DataError, match=r"HEADER true.*HEADER false"):
        loaded(*file)
    assert loaded(*file, "(HEADER true)") == [("Ada", "York")]
    assert loaded(*file, "(HEADER false)") == [tuple(header.split(",")), ("Ada", "York")]


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("Ann,Mexico City\n", "HEADER true"),
        ("Ann,Mexico City\nBo,York\n", "HEADER true"),
        ("Mexico City,Kansas City\nBo,York\n", "HEADER true"),
        ("Full Name,Town\nA,B\n", "HEADER true"),
        (",Town\nA,B\n", "HEADER true"),
        ("Report,\nFull Name,Town\nA,B\n", "SKIP 2"),
        ("2026 in figures,\nWho,Town\nA,B\n", "SKIP 2"),
    ],
)
def test_a_line_that_only_may_be_a_header_is_loaded_with_a_warning(con, tmp_path, content, advice):
    with pytest.warns(lakewake.LakewakeWarning, match=advice):
        assert len(loaded(con, tmp_path / "x.csv", "name TEXT, city TEXT", content.encode())) == content.count("\n")


def test_a_line_below_a_title_that_is_like_the_columns_names_is_refused(con, tmp_path):
    file = (con, tmp_path / "x.csv", "name TEXT, city TEXT", b"Report,\nFull Name,Home City\nA,B\n")
    with pytest.raises(lakewake.DataError, match=r"Line 2 looks like a header.*SKIP 2"):
        loaded(*file)
    assert loaded(*file, "(SKIP 2)") == [("A", "B")]


def test_capitals_separate_the_words_of_a_name(con, tmp_path):
    columns = "first_name TEXT, last_name TEXT, http_status TEXT, order_id TEXT"
    content = b"OrderID,HTTPStatus,LastName,firstName\n1,ok,Smith,Ann\n"
    assert loaded(con, tmp_path / "x.csv", columns, content) == [("Ann", "Smith", "ok", "1")]


def test_fields_that_differ_only_in_case_are_refused(con):
    con.execute("CREATE TABLE t (a STRUCT(zip INT), l STRUCT(zip INT)[])")
    for columns in ({"a": [{"zip": 1}, {"ZIP": 2}]}, {"l": [[{"zip": 1}, {"ZIP": 2}]]}):
        with pytest.raises(lakewake.DataError, match="differ only in case"):
            con.append("t", pa.table(columns))
    with pytest.raises(lakewake.DataError, match="differ only in case"):
        con.execute("""INSERT INTO t (a) SELECT '{"zip": 1, "ZIP": 2}'::JSON::VARIANT""")
    assert rows(con, "FROM t") == []


def test_text_without_a_header_goes_by_position(con, tmp_path):
    table = (con, tmp_path / "x.csv", "name TEXT, city TEXT")
    with pytest.warns(lakewake.LakewakeWarning, match="give HEADER true"):
        assert len(loaded(*table, b"Ada,Kansas City\nBo,Mexico City\n")) == 2
    with warnings.catch_warnings(action="error"):
        for content in (b"Ada,York\nBo,York\n", b"Ada,1 City Road\nBo,Leeds\n", b"Ada,York\n"):
            assert len(loaded(*table, content)) == content.count(b"\n")


def test_a_struct_takes_its_fields_in_any_case_and_loses_none(con, tmp_path):
    table = (con, tmp_path / "x.json", "s STRUCT(a INT, b INT)[]")
    assert loaded(*table, b'{"s": [{"A": 1, "b": 2, "c": null}]}') == [("[{'a': 1, 'b': 2}]",)]
    with pytest.raises(lakewake.DataError, match="the key 'a' twice"):
        loaded(*table, b'{"s": [{"A": 1, "a": 2}]}')
    with pytest.raises(lakewake.DataError, match="the field 'c', and the column has not"):
        loaded(*table, b'{"s": [{"A": 1, "b": 2, "c": 3}]}')
    with pytest.raises(lakewake.DataError):
        loaded(con, tmp_path / "x.csv", table[2], b's\n"[{""a"": 1, ""c"": 3}]"\n')

    write(tmp_path / "x.parquet", {"s": [[{"A": 1, "c": None}], [{"A": 2, "c": 3}]]})
    extra = "[{a: 1, c: 3}]"
    for statement in (
        f"COPY t FROM '{tmp_path}/x.parquet'",
        f"INSERT INTO t VALUES ({extra})",
        f"INSERT INTO t SELECT {extra}::VARIANT",
        "INSERT INTO t SELECT [MAP {'a': 1, 'c': 3}]",
        f"MERGE INTO t USING (SELECT {extra} AS s) o ON false WHEN NOT MATCHED THEN INSERT *",
    ):
        with pytest.raises(lakewake.DataError, match="the field 'c', and the column has not"):
            con.execute(statement)
    for document in (f"to_json({extra})", f"{extra}::TEXT"):
        with pytest.raises(lakewake.DataError):
            con.execute(f"INSERT INTO t SELECT {document}")
    with pytest.warns(lakewake.LakewakeWarning, match="1 error"):
        con.execute(f"COPY INTO t FROM '{tmp_path}/x.parquet' ON_ERROR = CONTINUE")
    con.execute(f"INSERT INTO t SELECT {extra}::STRUCT(a INT)[]")
    assert rows(con, "FROM t") == [([{"a": 1, "b": None}],)] * 2
    with pytest.raises(lakewake.DataError, match="the field 'c'"):
        con.execute(f"UPDATE t SET s = {extra}")


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(content), path) if isinstance(content, dict) else path.write_bytes(content)


def test_folders_below_the_named_one_fill_columns_by_name(con, tmp_path):
    folder = tmp_path / "v=above"
    write(folder / "year=2026/month=7/day=2026-07-02/other=1/a.csv", b"x\n")
    write(folder / "year=2025/month=__HIVE_DEFAULT_PARTITION__/b.csv", b"day,year\n2026-01-01,1999\n")
    write(folder / "v=a%2Fb/c.csv", b"year\n1\n")
    with pytest.warns(lakewake.LakewakeWarning, match="Column 'v' is not filled from the path"):
        con.execute(f"CREATE TABLE t (v TEXT, year INT, month INT, day DATE); COPY t FROM '{folder}'")
    assert rows(con, "FROM t ORDER BY year") == [
        ("a/b", 1, None, None),
        (None, 1999, None, date(2026, 1, 1)),
        ("x", 2026, 7, date(2026, 7, 2)),
    ]
    con.execute(f"TRUNCATE t; COPY t FROM '{folder}/year=2025' (HIVE_PARTITIONING true)")
    assert rows(con, "SELECT v, year FROM t") == [("above", 1999)]


def test_the_word_null_in_a_folders_name_is_a_value_only_in_text(con, tmp_path):
    write(tmp_path / "in/word=NULL/number=NULL/a.csv", b"id\n1\n")
    con.execute(f"CREATE TABLE t (id INT, word TEXT, number INT); COPY t FROM '{tmp_path}/in'")
    assert rows(con, "FROM t") == [(1, "NULL", None)]


def test_an_option_for_another_format_is_refused(con, tmp_path):
    with pytest.raises(lakewake.ProgrammingError, match="NULL_IF is for CSV files"):
        loaded(con, tmp_path / "x.json", "a TEXT", b'{"a": "-"}', "(NULL_IF '-')")


def test_a_folder_never_beats_a_files_own_column(con, tmp_path):
    write(tmp_path / "in/dt=2026-01-02/a.parquet", {"dt": [datetime(2026, 1, 2, 13, 45)]})
    con.execute(f"CREATE TABLE t (dt TIMESTAMP); COPY t FROM '{tmp_path}/in/*/*.parquet'")
    assert rows(con, "FROM t") == [(datetime(2026, 1, 2, 13, 45),)]


def test_no_parquet_file_takes_anothers_types(con, tmp_path):
    for number, values in enumerate([pa.nulls(1, pa.float64()), [1234567890123456789], ["7"]]):
        write(tmp_path / f"in/{number}.parquet", {"file_index": values})
    con.execute(f"CREATE TABLE t (file_index BIGINT); COPY t FROM '{tmp_path}/in'")
    assert rows(con, "FROM t") == [(None,), (1234567890123456789,), (7,)]


def test_hidden_files_are_passed_over_and_others_reported(con, tmp_path):
    folder = tmp_path / "_in"
    for name in ("a.csv", "C.CSV", "_k=1/d.csv", "_temporary/a.csv", ".trash/a.csv", ".a.csv", "_SUCCESS", "e.txt"):
        write(folder / name, f"{name}\n".encode())
    write(folder / "b.csv.gz", gzip.compress(b"b.csv.gz\n"))
    with pytest.warns(lakewake.LakewakeWarning, match=r"Left out '.*e\.txt'\. It is not named as a CSV file"):
        con.execute(f"CREATE TABLE t (name TEXT); COPY t FROM '{folder}'")
    assert sorted(rows(con, "FROM t")) == [("C.CSV",), ("_k=1/d.csv",), ("a.csv",), ("b.csv.gz",)]
    assert rows(con, f"TRUNCATE t; COPY t FROM '{folder}/*/*'; COPY t FROM '{folder}/.a*'; FROM t ORDER BY 1") == [
        (".a.csv",),
        ("_k=1/d.csv",),
    ]


@pytest.mark.parametrize(("name", "content"), [("a.csv", b"1\n"), ("a.json", b'{"id": 1}'), ("a.parquet", {"id": [1]})])
def test_the_name_of_the_file_fills_a_column(con, tmp_path, name, content):
    write(tmp_path / name, content)
    con.execute(f"CREATE TABLE t (filename TEXT, id INT); COPY t FROM '{tmp_path / name}' (FILENAME true)")
    assert rows(con, "FROM t") == [(str(tmp_path / name), 1)]


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress])
@pytest.mark.parametrize("cut", [4, 100_000])
def test_a_compressed_file_that_is_cut_short_loads_nothing(con, tmp_path, pack, cut):
    numbers = random.Random(0).choices(range(10**9), k=100_000)
    name = "x.csv.gz" if pack is gzip.compress else "x.csv.bz2"
    with pytest.raises(lakewake.Error, match=name):
        loaded(con, tmp_path / name, "a INT", pack("\n".join(map(str, numbers)).encode())[:-cut])
    assert rows(con, "FROM t") == []


def test_each_file_shows_its_own_order_of_day_and_month(con, tmp_path):
    write(tmp_path / "in/a.csv", b"01/02/2026\n15/02/2026\n")
    write(tmp_path / "in/b.csv", b"03/04/2026\n03/15/2026\n")
    con.execute(f"CREATE TABLE t (day DATE); COPY t FROM '{tmp_path}/in'")
    assert rows(con, "SELECT day::TEXT FROM t") == [("2026-02-01",), ("2026-02-15",), ("2026-03-04",), ("2026-03-15",)]


def test_a_large_file_with_a_late_oddity_loads_each_row_once(con, tmp_path):
    lines = [f"{number},{'x' * 200}\n" for number in range(90_000)]
    write(tmp_path / "x.csv", "".join([*lines, "  \n", "-1,y\r\n"]).encode())
    con.execute(f"CREATE TABLE t (id INT, v TEXT); COPY t FROM '{tmp_path}/x.csv'")
    assert rows(con, "SELECT count(*), count(DISTINCT id) FROM t") == [(90_001, 90_001)]


@pytest.mark.parametrize("options", ["", ", NULL 'a'", ", ESCAPE '\\'", ", NULL_PADDING true"])
def test_a_file_gives_the_same_rows_whichever_reader_takes_it(con, tmp_path, options):
    """DuckDB reads UTF-8, and lakewake's own reader takes the same text in UTF-16."""
    chance = random.Random(options)
    quote = '\\"' if "ESCAPE" in options else '""'

    def field():
        if chance.random() < 0.5:
            return "".join(chance.choices("aaé '\\", k=chance.randrange(3)))
        text = "".join(chance.choices(["a", ",", "\n", "\r\n", " ", "#", quote], k=chance.randrange(4)))
        return chance.choice(["", "", " "]) + f'"{text}"' + chance.choice(["", "", " "])

    def line():
        count = chance.choice([1, 2, 3]) if "PADDING" in options else 2
        text = ",".join([str(chance.randrange(9)), *(field() for _ in range(min(count, 2)))]) + "," * (count > 2)
        return text + chance.choice(["", "\n"])

    text = "a,b,c\n" + "\n".join(line() for _ in range(300))
    ours, theirs = (
        loaded(con, tmp_path / "x.csv", "a TEXT, b TEXT, c TEXT", text.encode(encoding), f"(PARALLEL false{options})")
        for encoding in ("utf-16", "utf-8")
    )
    assert ours == theirs
    assert len(ours) == 300


def test_a_folder_stands_for_its_files(con, tmp_path):
    (folder := tmp_path / "in [1]/inner").mkdir(parents=True)
    for number, content in enumerate(["a\n1\n", "b;a\n2,5;3\n"]):
        (folder / f"{number}.csv").write_text(content)
    con.execute(f"CREATE TABLE t (a INT, b DOUBLE); COPY t FROM '{folder.parent}/' (DECIMAL_SEPARATOR ',')")
    assert rows(con, "FROM t ORDER BY a") == [(1, None), (3, 2.5)]


def test_a_column_list_moves_no_column_from_under_its_name(load):
    for name, content in [("x.csv", b"note,id2,code\na,1,b\n"), ("x.json", b'{"id2": 1, "code": "a", "note": "b"}')]:
        with pytest.raises(lakewake.Error, match="has the column 'id2'"):
            load(name, content, "(id, code, note)")
    assert load("x.csv", b"id2,code,note\n1,a,b\n", "(id, code, note)") == [(1, "a", "b")]


def test_a_point_among_decimal_commas_is_refused(load):
    with pytest.raises(lakewake.DataError, match=r"'12\.500' in column 'id' has a point"):
        load("x.csv", b"12.500;a;b\n", after="(DECIMAL_SEPARATOR ',')")


def loaded(con, path, columns, content, options=""):
    path.write_bytes(content)
    con.execute(f"CREATE OR REPLACE TABLE t ({columns}); COPY t FROM ? {options}", [str(path)])
    return rows(con, "SELECT COLUMNS(*)::TEXT FROM t")


@pytest.mark.parametrize(
    ("name", "columns", "content", "options", "row"),
    [
        ("x.csv", "a TEXT, b DECIMAL(5,2)", b"tea;1,5\n", "(DECIMAL_SEPARATOR ',')", ("tea", "1.50")),
        ("x.tsv", "a TEXT, b TEXT", b"tea\t1,5\n", "", ("tea", "1,5")),
        ("x.csv", "a TEXT", b"a\nx;y\n", "", ("x;y",)),
        ("x.csv", "a TEXT, b TEXT", b'x,"y;z"\n', "", ("x", "y;z")),
        ("x.csv", "a INT, b INT", b"\n\nb,a\n2,1\n", "", ("1", "2")),
        ("x.csv", "a INT, b INT", b"Report\n# made today\nb|a\n2|1\n", "(SKIP 1, COMMENT '#')", ("1", "2")),
        ("x.csv", "a INT, b INT", b"# one\n\n# two\n1,2\n", "(COMMENT '#')", ("1", "2")),
        ("x.csv", "a TEXT, b TEXT", b"b,a\n", "(HEADER 0)", ("b", "a")),
        ("x.csv", "a INT, b BOOLEAN", b"a, b\n1, true\n", "", ("1", "true")),
        ("x.csv", "a DATE, b DATE", b"0001-01-01,\n", "", ("0001-01-01", None)),
        ("x.csv", "a DATE", b"31/01/26\n", "(DATEFORMAT '%d/%m/%y')", ("2026-01-31",)),
        ("x.csv", "a TIMESTAMP", b"31.01.26 10:30\n", "(TIMESTAMPFORMAT '%d.%m.%y %H:%M')", ("2026-01-31 10:30:00",)),
        ("x.csv", "a TIMESTAMP", b"2026-01-31 12:00:00+02:00\n", "", ("2026-01-31 10:00:00",)),
        ("x.csv", "a TIMESTAMP_NS", b"2026-01-31T12:00:00.000000001-01\n", "", ("2026-01-31 13:00:00.000000001",)),
        ("x.json", "a TIMESTAMP", b'{"a": "2026-01-31T12:00:00+02:00"}', "", ("2026-01-31 10:00:00",)),
        ("x.csv", "a TIMESTAMP", b"2026-01-31 12:00:00 America/New_York\n", "", ("2026-01-31 17:00:00",)),
        ("x.csv", "a TIME, b TIME, c TIME", b" 9:05 ,,23:59:59.5Z\n", "", ("09:05:00", None, "23:59:59.5")),
        ("x.json", "a TIME[]", b'{"a": ["12:00+00:00", null]}', "", ("['12:00:00', NULL]",)),
        ("x.csv", "a DATE[]", b'"[31/01/26, NULL]"\n', "(DATEFORMAT '%d/%m/%y')", ("[2026-01-31, NULL]",)),
        (
            "x.json",
            "a TIMESTAMP[][]",
            b'{"a": [["2026-01-31T12:00:00+02"], null]}',
            "",
            ("[['2026-01-31 10:00:00'], NULL]",),
        ),
        (
            "x.json",
            "item STRUCT(n INT, item MAP(DATE, TIMESTAMP)), b STRUCT(d DATE)",
            b'{"item": {"n": 1, "item": {"2026-01-01": "2026-01-31T12:00:00+02"}}, "b": null}',
            "",
            ("{'n': 1, 'item': {2026-01-01='2026-01-31 10:00:00'}}", None),
        ),
        ("x.csv", "a TIMESTAMP", b"2026-01-31 11:30:00 PM\n", "", ("2026-01-31 23:30:00",)),
        ("x.json", "a TIMESTAMP_NS", b'{"a": "1/31/2026 12:30 am"}', "", ("2026-01-31 00:30:00",)),
        ("x.csv", "a TIMESTAMP", b"2026-01-01 10:00:00.000 +0900\n", "", ("2026-01-01 01:00:00",)),
        ("x.csv", "a TIMESTAMP", b"1.1.26 10 +09\n", "(TIMESTAMPFORMAT '%d.%m.%y %H %z')", ("2026-01-01 01:00:00",)),
        ("x.csv", "a DATE, b DATE", b"15 Jan 2026,15.01.2026\n", "", ("2026-01-15", "2026-01-15")),
        ("x.csv", "a INT, b DATE, c INT[], d TEXT", b'"","","",""\n', "", (None, None, None, "")),
        ("x.csv", "a INT, b DOUBLE", b"1.200;1.234,5\n", "(DECIMAL_SEPARATOR ',', THOUSANDS '.')", ("1200", "1234.5")),
        ("x.csv", "a INT, b DOUBLE", b"12,34,567;-1,000.5\n", "(THOUSANDS ',', DELIMITER ';')", ("1234567", "-1000.5")),
        ("x.csv", "a DATE", b"01/02/0026\n", "(DATEFORMAT '%d/%m/%Y')", ("0026-02-01",)),
        ("x.csv", "first_name TEXT, e_mail TEXT", b"E-Mail,First Name\nx,Ann\n", "", ("Ann", "x")),
        ("x.csv", "a TEXT, b TEXT", b"1,2\r\n\x1a", "", ("1", "2")),
        ("x.csv", "a TEXT, b TEXT", b'"\\"",\\N\n', r"(NULL_IF ('\\N'), ESCAPE '\\')", ('"', None)),
        ("x.csv", "a TEXT", b" x\n", r"(TRIM_SPACE false, RECORD_DELIMITER '\n')", (" x",)),
        ("x.csv", "a INT, b INT", b"\n" * 100_000 + b"1,2\n", "", ("1", "2")),
        ("x.csv", "a TEXT", b"\x80 \xe9\n", "(ENCODING 'windows-1252')", ("€ é",)),
        ("x.json", "a TEXT, b TEXT", b'{"a": 12345678901.12345678, "b": 1.10}', "", ("12345678901.12345678", "1.10")),
        ("x.json", "a DECIMAL(19,8)[]", b'{"a": [12345678901.12345678]}', "", ("[12345678901.12345678]",)),
        ("x.json", "a TEXT", b'{"a": {"b": [1.10, "x \\" y"]}}', "", ('{"b":[1.10,"x \\" y"]}',)),
        ("x.json", "a TEXT", b'{"b": 1.0}', "(RECORDS false)", ('{"b":1.0}',)),
        ("x.json", "m MAP(TEXT, TEXT)", b'{"m": {"Accept": "a", "accept": "b"}}', "", ("{Accept=a, accept=b}",)),
        ("x.csv", "a TEXT, b TEXT", b"NULL,null\n", "(NULL NULL)", (None, "null")),
        ("x.csv", "a BLOB", b"ff\n", "(BINARY_FORMAT 'hex')", ("\\xFF",)),
        ("x.csv", "a BLOB", b"ff\n", "(BINARY_FORMAT 'escape')", ("ff",)),
        ("x.csv", "a BLOB", b"\\xFF\n", "", ("\\xFF",)),
    ],
    ids=lambda value: str(value)[:40],
)
def test_values_as_people_write_them(con, tmp_path, name, columns, content, options, row):
    assert loaded(con, tmp_path / name, columns, content, options) == [row]


@pytest.mark.parametrize(
    ("name", "columns", "content", "message"),
    [
        ("x.csv", "a TEXT, b DECIMAL(5,2)", b"tea;1,5\njam;2,5\n", "at ',' or at ';'. Give its DELIMITER"),
        ("x.csv", "a DATE", b"01/02/2026\n", "day or its month first. .*DATEFORMAT"),
        ("x.csv", "a DATE", b"13/01/2026\n01/13/2026\n01/02/2026\n", "line 1 .* day first, and others their month"),
        ("x.csv", "a DATE", b"13/01/2026\n01/13/2026\n", "day first, and others their month"),
        ("x.csv", "a DATE", b"01/02/2026\n31/02/2026\n", "line 1 .* day or its month first"),
        ("x.csv", "a TEXT, b INT", b"Report,2026\n\na,b\n1,2\n", "Line 3 .* give SKIP 2"),
        ("x.csv", "a INT, b INT", b",a,b\n0,1,2\n", "index=False"),
        ("x.csv", "a INT, b INT", b"a,b,c\n0,1,2\n", r"Add it to the table, or load with INSERT and a query\.$"),
        ("x.json", "a INT", b'{"a": "n/a"}', r"for column 'a'\.$"),
        ("x.parquet", "a INT", b"PAR1 and no more", "once it has been written in full"),
        ("x.csv", "a TIMESTAMP", b"2026-07-01 12:00:00 BST\n", "has the zone BST"),
        ("x.csv", "a INT", b"1.5\n", "'1.5' in column 'a' would be rounded"),
        ("x.csv", "a TEXT", "x\n".encode("utf-16-le"), "give ENCODING 'utf-16le'"),
        ("x.csv", "a INT, b INT", b"a,A\n1,2\n", "column 'A' twice"),
        ("x.json", "a INT", b'{"a": 1}\n{"a": 1, "A": 2}', "line 2 .* column 'A' twice"),
        ("x.json", "a INT[]", b'{"a": {"b": 1}}', "no array where its type needs one"),
        ("x.json", "a INT", b'[{"a": 1},\n{"a": 2}', "no valid JSON from line 2"),
        ("x.json", "a TEXT", b'{"a": ' + b"[" * 100_000, "nests deeper"),
        ("x.csv", "a TEXT", b"x,y\n", "has 2 columns, for 1"),
        ("x.csv", "a DATE", b"31/01/26\n", "'31/01/26' in column 'a' .* DATEFORMAT"),
        ("x.json", "a DATE", b'{"a": "31-01-26"}', "'31-01-26' in column 'a' .* DATEFORMAT"),
        ("x.csv", "a TIMESTAMPTZ", b"25/12/26 10:30\n", "TIMESTAMPFORMAT"),
        ("x.csv", "a TIMESTAMP", b"2026-01-31 13:30:00 PM\n", "TIMESTAMPFORMAT"),
        ("x.csv", "a DATE[]", b"[01/02/26]\n", "'01/02/26' in column 'a' .* DATEFORMAT"),
        ("x.csv", "a TIME", b"12:00:00+02\n", "in column 'a' is no time of day"),
        ("x.csv", "a TIME", b"24:00:00\n", "is no time of day"),
        ("x.csv", "a TIME", b"2026-01-31 12:00:00\n", "is no time of day"),
        ("x.json", "a TIME[]", b'{"a": ["11:30:00 PM"]}', "is no time of day"),
        ("x.csv", "a TEXT", b"select 1;\nselect 2;\n", "has 2 columns, for 1"),
        ("x.csv", "a BLOB", b"ff\n", "BINARY_FORMAT"),
        ("x.csv", "a INT, b INT", b"a,b\n1,2\n3\n4,5\n", "line 3 .* 1 value, for 2 columns"),
        ("x.csv", "a INT, b INT", b'a,b\n1,"2\n3,4\n', "unterminated quote"),
        ("x.csv", "a INT, b TEXT", b'a,b\n1,"x"y\n', "text after a closing quote"),
        ("x.csv", "a INT, b TEXT", b"a,b\n1,caf\xe9\n", "Save it as UTF-8"),
        ("x.csv", "a INT, b DOUBLE", b"a;b\n1;1,5\n", "DECIMAL_SEPARATOR"),
        ("x.csv", "a INT, b INT", b"a,b\n1,n/a\n", "give it as NULL"),
        ("x.csv", "id INT, name TEXT", b"1,name\n2,b\n", "HEADER false"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_doubtful_file_is_refused_with_its_remedy(con, tmp_path, name, columns, content, message):
    with pytest.raises(lakewake.Error, match=message) as refusal:
        loaded(con, tmp_path / name, columns, content)
    assert name in str(refusal.value)


@pytest.mark.parametrize("name", ["r[1].csv", "r?.csv", "r*.csv"])
def test_a_file_that_exists_is_no_pattern(con, tmp_path, name):
    (tmp_path / "r1.csv").write_text("8\n")
    assert loaded(con, tmp_path / name, "a INT", b"1\n") == [("1",)]


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_what_the_command_prints_loads_back(con, warehouse, tmp_path, form):
    con.execute(r"""CREATE TABLE t AS SELECT '\xff'::BLOB AS b, ['a' || chr(10) || '"b\', NULL] AS l,
        {'s': 'ü' || chr(9)} AS s, MAP {1: ''} AS m, 1.10::DECIMAL(30,20) AS d, 9007199254740993 AS id,
        'nan'::DOUBLE AS n, '' AS e, NULL::TEXT AS z,
        TIMESTAMPTZ '2026-01-31 12:00:00.25+02' AS t, 'infinity'::DATE AS i; CREATE TABLE u AS FROM t LIMIT 0""")
    path = tmp_path / f"out.{form}"
    path.write_bytes(output("sql", warehouse, "--format", form, "-c", "FROM t", text=False))
    con.execute("COPY u FROM ? (BINARY_FORMAT 'hex')", [str(path)])
    assert rows(con, "SELECT COLUMNS(*)::TEXT FROM u") == rows(con, "SELECT COLUMNS(*)::TEXT FROM t")


@pytest.mark.parametrize(
    ("column", "text", "options", "message"),
    [
        ("DATE", "01/02/26", "DATEFORMAT '%d/%m/%Y'", "does not have the layout"),
        ("TIMESTAMP", "1.2.26 10", "TIMESTAMP_FORMAT 'DD.MM.YYYY HH24'", "does not have the layout"),
        ("DOUBLE", "1.5", "DECIMAL_SEPARATOR ',', THOUSANDS '.'", "groups no thousands"),
        *(
            ("DOUBLE", text, "THOUSANDS ','", "groups no thousands")
            for text in ("2,5", "2,50", "0,125", "1234,567", ",123", "1.234,567", "1,2345", "1,234,")
        ),
        ("TEXT", "x", "RECORDS false", "is for JSON files"),
        ("TEXT", "x", "RECORD_DELIMITER ';'", "only be the end of a line"),
    ],
)
def test_what_contradicts_an_option_is_refused(con, tmp_path, column, text, options, message):
    with pytest.raises(lakewake.Error, match=message):
        loaded(con, tmp_path / "x.csv", f"a {column}", text.encode(), f"(DELIMITER '|', {options})")


@pytest.mark.filterwarnings("ignore::lakewake.LakewakeWarning")
def test_a_json_record_takes_nothing_from_its_neighbours(con, tmp_path):
    records = [
        "{}",
        '{"s": null}',
        '{"s": "x", "k": 2, "n": 3}',
        '{"n": "bad", "s": "y", "key": null}',
        '{"key": null}',
    ]
    write(tmp_path / "together/k=1/a.json", "\n".join([*records, "{}"]).encode())
    for number, record in enumerate([*records, "{}"]):
        write(tmp_path / f"apart/k=1/{number}.json", record.encode())
    write(tmp_path / "empty.json", b"{}")
    con.execute("CREATE TABLE t (s TEXT DEFAULT 'open', k INT, n INT NOT NULL DEFAULT 7, key UUID DEFAULT uuid())")
    expected = [("open", 1, 7), (None, 1, 7), ("x", 2, 3), ("open", 1, 7), ("open", 1, 7)]
    for folder in ("together", "apart"):
        con.execute(f"TRUNCATE t; COPY t FROM '{tmp_path / folder}' (IGNORE_ERRORS true)")
        assert rows(con, "SELECT s, k, n FROM t") == expected
        assert rows(con, "SELECT count(key), count(DISTINCT key) FROM t") == [(4, 4)]
    con.execute(f"TRUNCATE t; COPY t FROM '{tmp_path}/empty.json'")
    assert rows(con, "SELECT s, k, n FROM t") == [("open", None, 7)]


def test_the_index_of_a_data_frame_is_a_column_if_it_has_a_name(con, tmp_path):
    frame = pa.table({"name": ["a", "b", "c", "d"]}).to_pandas()
    named = pa.Table.from_pandas(frame.rename_axis("id")[::-2])
    assert named.column_names == ["name"]
    (tmp_path / "in").mkdir()
    pq.write_table(named, tmp_path / "in/1.parquet", row_group_size=1)
    pq.write_table(pa.Table.from_pandas(frame.iloc[[0, 1, 3]]), tmp_path / "in/2.parquet")
    con.execute(f"CREATE TABLE t (id INT, name TEXT); COPY t FROM '{tmp_path}/in'")
    assert rows(con, "FROM t") == [(3, "d"), (1, "b"), (None, "a"), (None, "b"), (None, "d")]
    pq.write_table(named.slice(1), tmp_path / "part.parquet")
    with pytest.raises(lakewake.DataError, match="index 'id' of a data frame with other rows"):
        con.execute(f"COPY t FROM '{tmp_path}/part.parquet'")
