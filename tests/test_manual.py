"""The manual's examples run, its links lead somewhere, and the pipelines in examples/ do what they say."""

import re
import shutil

import pytest
from support import manual
from support.command import output
from support.server import Server

pytestmark = pytest.mark.filterwarnings("ignore::lakewake.LakewakeWarning")


@pytest.mark.parametrize("page", [p for p in manual.PAGES if manual.examples(p, "")], ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual.run_page(page)


# tests/services/test_sink_statements.py runs the recipe that needs PostgreSQL.
@pytest.mark.parametrize("page", [p for p in manual.RECIPES if p.stem != "postgres-copy"], ids=lambda page: page.name)
def test_recipes(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual.run_recipe(page)


@pytest.mark.parametrize("block", ["$ echo 1\n2\n", "$ echo 1\n", "$ echo 1\n1\n\n2\n", "$ false\n", "1\n$ true\n"])
def test_a_console_block_fails_unless_it_shows_what_is_printed(block):
    with pytest.raises(AssertionError):
        manual.run_in_shell("console", block)


def test_the_server_and_its_client(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = manual.ROOT / "docs" / "server.md"
    manual.run_page(page)
    [(_, command), (_, client)] = manual.examples(page, "server")
    # The default port may be taken, so the test's server gets another.
    assert "(default: 32010)" in output("serve", "--help")
    with Server(*command.removeprefix("lakewake serve ").split()) as server:
        exec(manual.replaced(client, {"grpc://127.0.0.1:32010": server.uri}), {})
    assert capsys.readouterr().out == "[(1, 'open', 'INSERT')]\n"


def test_links():
    for page in [*manual.PAGES, *manual.RECIPES, manual.ROOT / "CHANGELOG.md"]:
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in headings], (page, anchor)


@pytest.mark.parametrize(
    ("command", "ending"),
    [
        ("lakewake sql warehouse -f mirror.sql --format csv", "id,item\n1,fig\n3,oil\n"),
        ("lakewake sql warehouse -f history.sql --format csv", "1,Oslo,false\n1,Rome,true\n2,Lima,false\n"),
        ("python publish.py", "INSERT 1 tea\nINSERT 2 jam\nthe broker is down\nDELETE 2 jam\n"),
    ],
)
def test_pipelines(tmp_path, monkeypatch, command, ending):
    monkeypatch.chdir(shutil.copytree(manual.ROOT / "examples" / "pipelines", tmp_path / "pipelines"))
    assert manual.shell(command).endswith(ending)
