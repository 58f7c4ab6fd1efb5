"""What tests and benchmarks fetch once, and keep between runs."""

import os
import subprocess
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "lakewake"


def jar(artifact):
    """The file of a Maven artifact."""
    _, name, version = artifact.split(":")
    path = CACHE / "jars" / f"{name}-{version}.jar"
    if not path.exists():
        copy = ["mvn", "-q", "dependency:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={path.parent}"]
        subprocess.run(copy, check=True)
    return path
