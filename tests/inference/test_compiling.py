"""Who pays for numba, and where its work is kept."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.programs import ROOT

JUDGE = "from deciban import *; print(Tracker(Model.load('tub')).throw('red', [6] * 20).throws)"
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


@pytest.mark.parametrize("has_a_cache", [True, False])
def test_an_install_that_cannot_be_written_works(tmp_path, has_a_cache):
    junk = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(ROOT / "service/deciban", tmp_path / "deciban", ignore=junk)
    (package / "inference/rules/__pycache__").touch()  # Not even root can write under a file.
    cache = tmp_path / "cache"
    (cache.mkdir if has_a_cache else cache.touch)()
    variables = {"PATH": os.environ["PATH"], "XDG_CACHE_HOME": str(cache), "HOME": str(cache)}
    assert python("-c", JUDGE, cwd=tmp_path, env=variables).stdout == "14\n"
    assert any(tmp_path.rglob("*.nbc")) == has_a_cache


def test_the_loops_also_run_as_plain_python():
    both = f"{JUDGE}; print(Tracker(Model.load('d6')).throw('red', [6] * 20).throws)"
    assert python("-c", both, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}).stdout == "14\n10\n"
