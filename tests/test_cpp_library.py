"""`cmake --install` gives a library that another project can build against, by the manual's commands."""

import os
import shlex
import subprocess

from support import manual

BUILD = os.environ.get("LAKEWAKE_BUILD", "build")


def test_the_example_builds_against_the_installed_library(tmp_path, pantry, monkeypatch):
    [(_, commands)] = manual.examples(manual.ROOT / "docs" / "architecture.md", "make")
    substitutes = {
        "make test\n": "",
        "/tmp/example": shlex.quote(f"{tmp_path}/example"),
        "~/lakewake": shlex.quote(f"{tmp_path}/prefix"),
        "--install build": f"--install {shlex.quote(BUILD)}",
    }
    monkeypatch.chdir(manual.ROOT)
    manual.shell(manual.replaced(commands, substitutes))
    counts = subprocess.check_output([tmp_path / "example" / "count_changes", pantry.path, "1"], text=True)
    assert counts == "delete 3\ninsert 3\n"
