"""Who pays for numba, and where its work is kept."""

import os
import shutil
import subprocess
import sys

import pytest

from tests import releases
from tests.programs import ROOT, long

JUNK = shutil.ignore_patterns("__pycache__")
JUDGE = "from deciban import *; print(Tracker(Model.load('tub')).throw('red', [6] * 20).throws)"
ONE_LOOP = "from deciban.inference.intervals import log_rising; log_rising(1.0, 1)"
THE_RULE_ALONE = """
import numpy as np
from deciban import Model
from deciban.inference.planning.simulation import play
sixes = np.eye(6)[5:]
print(play(Model.load("tub"), sixes, np.zeros(2, int), np.random.default_rng()).throws[0])
"""
SEND = """
import asyncio, sys
from deciban import Model, Producer
async def main():
    async with Producer(sys.argv[1], Model.load("tub")) as rig:
        await rig.throw("red", [6, 2])
asyncio.run(main())
"""


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


def imports_numba(*arguments):
    return "numba" in python("-X", "importtime", *arguments).stderr.split()


def test_what_judges_no_throw_does_not_import_numba(serve, broker):
    serve()
    assert imports_numba("-c", JUDGE)
    assert not imports_numba("-c", SEND, broker.url)
    for command in (
        ["--help"],
        ["get", "red", "--broker", broker.url],
        ["reset", "red", "--broker", broker.url],
        ["ask", "burglary", ROOT / "examples/tables/burglary.csv"],
    ):
        assert not imports_numba("-m", "deciban", *command), command


@pytest.mark.long
def test_an_install_that_cannot_be_written_works(tmp_path):
    package = shutil.copytree(ROOT / "service/deciban", tmp_path / "deciban", ignore=JUNK)
    for folder in [package, *(each for each in package.rglob("*") if each.is_dir())]:
        (folder / "__pycache__").touch()  # Not even root can write under a file.
    (cache := tmp_path / "cache").touch()
    variables = {"PATH": os.environ["PATH"], "XDG_CACHE_HOME": str(cache), "HOME": str(cache)}
    assert python("-c", JUDGE, cwd=tmp_path, env=variables).stdout == "14\n"

    cache.unlink()
    python("-c", ONE_LOOP, cwd=tmp_path, env=variables)
    assert any(cache.rglob("*.nbc"))


def test_the_loops_also_run_as_plain_python():
    both = f"{JUDGE}; print(Tracker(Model.load('d6')).throw('red', [6] * 20).throws)"
    assert python("-c", both, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}).stdout == "14\n10\n"


class Install:
    """A copy of the package, with its compiled loops beside it."""

    def __init__(self, folder, source=ROOT / "service" / "deciban", ignore=JUNK):
        self.folder = folder
        self.package = shutil.copytree(source, folder / "deciban", ignore=ignore)

    def judge(self, code=THE_RULE_ALONE, **options):
        """At which throw sixes decide, and whether any loop was compiled and saved for that."""
        variables, before = {"PATH": os.environ["PATH"]}, self._kept()
        printed = python("-B", "-c", code, cwd=self.folder, env=variables, **options).stdout
        return int(printed), self._kept() != before

    def _kept(self):
        return {path: path.stat().st_mtime_ns for path in self.package.rglob("*.nbc")}

    def widen_the_slack(self):
        """The loop of `tub` has this constant of another file built in. It now ends at throw 11."""
        for path in (self.package / "inference").rglob("*.py"):
            if "SLACK = 1e-9" in path.read_text():
                path.write_text(path.read_text().replace("SLACK = 1e-9", "SLACK = 2.0"))


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    install = Install(tmp_path_factory.mktemp("compiled"))
    assert install.judge() == (14, True)
    return install


@pytest.fixture
def install(compiled, tmp_path):
    """Elsewhere, but with the same times on its files, so that the cache holds there too."""
    return Install(tmp_path, compiled.package, ignore=None)


def no_room():
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000, 2_000))  # No machine code fits.


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_an_upgrade_in_place_never_runs_the_old_code_even_on_a_full_disk(install):
    assert install.judge() == (14, False)
    install.widen_the_slack()
    assert install.judge(preexec_fn=no_room)[0] == 11
    assert install.judge() == (11, True)


@pytest.mark.parametrize("damage", [long("cut"), "flipped"])
def test_a_damaged_cache_costs_only_time(install, damage):
    kept = list(install.package.rglob("*.nbc"))
    assert kept
    for path in kept:
        data = bytearray(path.read_bytes())
        data[len(data) // 4] ^= 1  # One bit, in the machine code.
        path.write_bytes(data[:100] if damage == "cut" else data)
    assert install.judge() == (14, True)
    assert install.judge() == (14, False)


@pytest.mark.long
def test_the_cache_of_the_last_release_is_not_used(tmp_path):
    old = Install(tmp_path, releases.checked_out("0.2.0").folder / "service" / "deciban")
    old.widen_the_slack()
    assert old.judge() == (11, True)
    shutil.copytree(ROOT / "service/deciban", old.package, ignore=JUNK, dirs_exist_ok=True)
    assert old.judge(JUDGE) == (14, True)
