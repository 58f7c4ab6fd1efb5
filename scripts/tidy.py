#!/usr/bin/env python3
"""Run clang-tidy on the project's own sources, leaving out those that passed before and have not changed.

usage: tidy.py BUILD_FOLDER
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "lakewake" / "tidy"
TIDY = "clang-tidy-22"


def by_source(entry: dict[str, str]) -> Iterator[dict[str, str]]:
    """Takes a unity file apart. Some checks see only the main file, and each source must compile on its own."""
    unit = entry["file"]
    sources = re.findall(r'#include "(.+)"', Path(unit).read_text()) if Path(unit).parent.name == "Unity" else [unit]
    for source in sources:
        yield entry | {"file": source, "command": entry["command"].replace(unit, source)}


def digest(entry: dict[str, str], settings: bytes) -> str:
    """Covers everything that the source includes, comments too, but not where the checkout lies."""
    words = shlex.split(entry["command"])
    del words[words.index("-o") : words.index("-o") + 2]
    expanded = subprocess.run(
        [*words, "-E", "-P", "-C", "-fdirectives-only"], cwd=entry["directory"], capture_output=True, check=True
    )
    whole = settings + shlex.join(words).encode() + expanded.stdout
    return hashlib.sha256(whole.replace(bytes(ROOT), b"")).hexdigest()


def passes(entry: dict[str, str], database: Path, settings: bytes) -> bool:
    mark = PASSED / digest(entry, settings)
    if mark.exists():
        return True
    result = subprocess.run([TIDY, "--quiet", "-p", database, entry["file"]], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    mark.touch()
    return True


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    own = [ROOT / folder for folder in ("src", "tests", "bench", "examples")]
    entries = [part for unit in json.loads((build / "compile_commands.json").read_text()) for part in by_source(unit)]
    entries = [entry for entry in entries if any(Path(entry["file"]).is_relative_to(folder) for folder in own)]
    configurations = [ROOT / ".clang-tidy", *sorted(path for folder in own for path in folder.rglob(".clang-tidy"))]
    settings = subprocess.check_output([TIDY, "--version"]) + b"".join(path.read_bytes() for path in configurations)
    (database := build / "tidy").mkdir(exist_ok=True)
    (database / "compile_commands.json").write_text(json.dumps(entries))
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda entry: passes(entry, database, settings), entries))
    print(f"clang-tidy: {results.count(False)} of {len(results)} files have findings")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
