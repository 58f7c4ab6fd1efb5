"""Runs a page's examples in order, in the working folder.

A block that is unmarked, or marked `text`, is a form or a picture. A second word, as in `python spark`, says what an
example needs, and so which test runs it.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import lakewake

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RECIPES = sorted((ROOT / "docs" / "recipes").glob("*.md"))
RUN_BY = {
    "dbt": "adapter/test_example.py",
    "kafka": "services/test_kafka_sink.py",
    "make": "test_cpp_library.py, and CI itself",
    "server": "test_manual.py",
    "services": "the tests in services that name the page",
    "ui": "test_ui_server.py",
    "unity": "services/unity/test_unity_catalog.py",
    "spark": "interop/test_spark_source.py",
}


def examples(page, *needs):
    """The language and text of each example with one of these needs. "" stands for none."""
    found = []
    for language, need, text in re.findall(r"^```(\w*) ?(.*)\n((?s:.*?))^```", page.read_text(), re.MULTILINE):
        need = "make" if text.startswith("make ") else need
        assert need in ("", *RUN_BY), f"no test runs the examples of {page.name} that need {need}"
        if language not in ("", "text") and need in needs:
            found.append((language, text))
    return found


def replaced(text, substitutes):
    """A substitute that finds nothing fails, or the example would run against the address that it shows."""
    for old, new in substitutes.items():
        assert old in text, old
        text = text.replace(old, str(new))
    return text


def copy_with(page, substitutes):
    """The page in the working folder, with the test's own addresses and paths."""
    copy = Path(page.name)
    copy.write_text(replaced(page.read_text(), substitutes))
    return copy


def make_orders(location):
    with lakewake.connect() as con:
        con.execute("CREATE TABLE orders (id INT, total INT) LOCATION ?", [location])
        for number in range(7):
            con.execute("INSERT INTO orders VALUES (?, 5)", [number])
        con.execute("ALTER TABLE orders CREATE TAG audit")


def lay_out_files():
    shutil.copytree(Path(lakewake.__file__).with_name("demo"), "lake/pantry")
    Path("orders.csv").write_text("id,placed,total\n1,2026-01-31 12:00:00,-5\n")
    Path("drops").mkdir()
    Path("drops/monday.csv").write_text("id,sold,total\n1,2026-01-26,9.50\n2,2026-01-26,4.00\n")
    Path("late").mkdir()
    Path("late/tuesday.csv").write_text("id;sold;total\n3;2026-01-27;2.25\n4;2026-01-27;free\n")
    make_orders("lake/orders")


def shell(command):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", command], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def run_in_shell(language, text):
    """In a `console` block, each command must print exactly the lines below it. A backslash continues a command."""
    if language == "sh":
        shell(text)
        return
    assert language == "console", language
    before, *steps = re.split(r"^\$ ", text, flags=re.MULTILINE)
    assert not before, f"no command prints {before}"
    for step in steps:
        command, shown = re.split(r"(?<!\\)\n", step, maxsplit=1)
        assert (printed := shell(command)) == shown, f"{command}\n{printed}"


def run_page(page, need="", **names):
    """Runs the examples that need nothing, or `need`. Those in Python see `names`."""
    lay_out_files()
    names |= {"lakewake": lakewake, "publish": print}
    with lakewake.connect("warehouse") as con:
        for language, text in examples(page, "", need):
            if language == "sql":
                list(con.execute(text))
            elif language == "python":
                exec(text, names)
            else:
                run_in_shell(language, text)


def run_recipe(page, need=""):
    """A recipe has only shell commands, and is given no files. It must show results, so that it can fail."""
    steps = examples(page, "", need)
    assert steps == examples(page, "", *RUN_BY), f"{page.name} has steps that would not run"
    assert any(language == "console" for language, _ in steps), f"{page.name} shows no result"
    for language, text in steps:
        run_in_shell(language, text)
