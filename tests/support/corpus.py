"""Tables that real engines wrote, each with the rows of every version. They are read in place."""

import json
import os
import shutil
from functools import cache, cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakewake

from .model import rows_of
from .variants import with_canonical_variants

ROOT = Path(os.environ.get("LAKEWAKE_CORPUS", Path(__file__).resolve().parents[3] / "shared" / "corpus"))


def require_corpus():
    if ROOT.is_dir():
        return
    reason = f"the table corpus is not at {ROOT}; set LAKEWAKE_CORPUS to its folder"
    if os.environ.get("LAKEWAKE_REQUIRE_CORPUS"):
        pytest.fail(reason)
    pytest.skip(reason)


def case_names(wanted=lambda case: True):
    """Never empty, so that a test is skipped without a corpus, and fails if no case suits it."""
    names = sorted(str(path.parent.relative_to(ROOT)) for path in ROOT.glob("*/*/case.json"))
    return [name for name in names if wanted(Case(name))] or ["absent"]


@cache
def _state(path):
    table = pq.read_table(path)
    if "variant" in path.parents[1].name:
        table = pa.Table.from_pylist(with_canonical_variants(table.to_pylist()), table.schema)
    return rows_of(table)


class Case:
    def __init__(self, name):
        require_corpus()
        self.folder = ROOT / name
        self.path = self.folder / "table"
        self.about = json.loads((self.folder / "case.json").read_text())
        self.key = self.about["key"]
        self.versions = self.about["versions"]
        self.ids = [version["id"] for version in self.versions]
        self.readable = [version for version in self.versions if version["state"]]
        self.off_ancestry = self.about.get("off_ancestry", [])
        self.location = str(self.path / self.about.get("metadata", ""))

    @cached_property
    def schema(self):
        return pq.read_schema(self.folder / self.readable[-1]["state"])

    def open(self):
        return lakewake.open_table(self.location)

    def copy_to(self, folder):
        """A copy that a test may damage."""
        target = shutil.copytree(self.path, folder / "table", copy_function=shutil.copyfile)
        for path in (target, *target.rglob("*")):
            path.chmod(0o755)
        return target

    def rows(self, version):
        """`version` is an entry of `versions`, or None for the empty table."""
        return _state(self.folder / version["state"]) if version else []

    def rows_with_ids(self, version):
        """Each row followed by its row id, or None if the version has no lineage."""
        if version is None:
            return []
        if "lineage" not in version:
            return None
        ids = [lineage[0] for lineage in _state(self.folder / version["lineage"])]
        return None if None in ids else [(*row, id) for row, id in zip(self.rows(version), ids, strict=True)]
