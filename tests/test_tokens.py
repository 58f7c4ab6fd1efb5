"""lakewake and DuckDB agree about where each token ends, so both see the same statements in a text."""

import unicodedata

import duckdb
import pytest
from support.seeds import repeats, seeded
from support.warehouses import rows

import lakewake

ODD_CHARACTERS = [
    chr(code) for code in range(1, 0x10000) if unicodedata.category(chr(code)) in ("Cc", "Cf", "Zs", "Zl", "Zp")
]
PIECES = [
    *("'", "''", '"', "e'", "E'", "x'", "\\", "\\'", "$$", "$a$", "$", "--", "/*", "*/", "\n", "\r", " ", "\t", "\f"),
    *(";", "; SELECT ", "; SELECT 7", ",", "(", ")", "||", "+", "-", "*", "/", "::text", " AS ", "a", "e", "_", "é"),
    *("1", "1.", ".5", "1e", "1_0", "'a'", '"b"', "\u00a0", "\u2003", "\u200b", "\u3000", "\ufeff"),
]


def as_tuple(value):
    """Arrow names the fields of every struct, so lakewake gives a dict where DuckDB gives a tuple."""
    parts = tuple(value.values()) if isinstance(value, dict) else value
    return tuple(map(as_tuple, parts)) if isinstance(parts, tuple) else parts


def outcome(con, text):
    try:
        return [as_tuple(row) for row in con.execute(text).fetchall()]
    except (duckdb.Error, lakewake.Error, UnicodeDecodeError):  # DuckDB's messages may cut a character in two.
        return "refused"


@pytest.fixture(scope="module")
def engines():
    with lakewake.connect() as ours, duckdb.connect(config={"python_enable_replacements": False}) as theirs:
        yield ours, theirs


def test_the_same_characters_are_spaces(engines):
    for character in ODD_CHARACTERS:
        for text in (f"{character}SELECT 1", f"SELECT{character}1", f"SELECT 1 --{character}; SELECT 2"):
            assert outcome(engines[0], text) == outcome(engines[1], text), ascii(text)


def test_no_character_gets_a_statement_past_the_warehouse(con, rival):
    for number, character in enumerate(ODD_CHARACTERS):
        if outcome(con, f"{character}CREATE{character}VIEW v{number} AS SELECT {number}") != "refused":
            assert rows(rival, f"FROM v{number}") == [(number,)]
    assert len(rows(rival, "SHOW VIEWS")) > 15


def test_random_text_gives_the_same_rows(engines):
    choose, accepted = seeded("tokens"), 0
    for _ in range(repeats(2500, soak=100_000)):
        text = "SELECT " + "".join(choose.choices(PIECES, k=choose.randint(1, 7))) + "\n"
        expected = outcome(engines[1], text)
        assert outcome(engines[0], text) == expected, ascii(text)
        accepted += expected != "refused"
    assert accepted > 50


def test_a_wide_space_in_a_string_stays_whatever_comes_before(con):
    text = "SELECT E'it\\'s \\\\', 'a\u00a0b', 1 AS `it's`, 'c\u3000d'"
    assert rows(con, text) == [("it's \\", "a\u00a0b", 1, "c\u3000d")]
