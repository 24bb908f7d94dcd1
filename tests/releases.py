"""The released versions, from this clone's history."""

import contextlib
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.programs import ROOT, program, require

COMMITS = {"0.1.0": "9d1e056", "0.2.0": "c5ff65f"}
HOME = ROOT / ".pytest_cache" / "releases"


@dataclass(frozen=True)
class Release:
    version: str
    folder: Path

    @property
    def environment(self):
        return {"PATH": os.environ["PATH"], "PYTHONPATH": str(self.folder / "service")}


def checked_out(version):
    """Unpacked once, and kept with its compiled loops for all the test processes."""
    folder = HOME / COMMITS[version]
    if not folder.is_dir():
        paths = "README.md", "service", "examples", "docs", "deploy"
        archive = [program("git"), "-C", ROOT, "archive", COMMITS[version], *paths]
        done = subprocess.run(archive, capture_output=True)
        require(done.returncode == 0, f"the history of release {version}")
        HOME.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=HOME))
        subprocess.run(["tar", "-x", "-C", draft], input=done.stdout, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", draft / "service"], check=True)
        with contextlib.suppress(OSError):  # Another test process was first.
            draft.rename(folder)
    return Release(version, folder)
