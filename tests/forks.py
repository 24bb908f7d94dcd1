"""Starts `python -m deciban` as a fork of a process that has imported everything already.

A fork is a real process, with its own signals, state and exit status, but it starts in a twentieth
of the time. The README's test starts its processes afresh, so a missing import is still found.
"""

import contextlib
import io
import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

DECIBAN = [sys.executable, "-m", "deciban"]
MODELS = ["tub", "d6:mean", "d6", str(Path(__file__).parent / "arms.toml")]
NUMBERS = [str(Path(__file__).parent.parent / "examples" / "models" / "bore.toml")]
"""One of each kind."""
THRIFTY = "SIMULATE_A_TENTH"
"""A variable that cuts these budgets, for a plan whose figures the manual does not show."""
SIMULATED = [("plan", "BUDGET"), ("plan", "MOST_TUBS"), ("delay", "BUDGET")]
CAN_FORK = "forkserver" in multiprocessing.get_all_start_methods()


def suits(command, options):
    """Benchmarks measure whole processes, and so must a test that sets limits on one."""
    is_a_test = "PYTEST_CURRENT_TEST" in os.environ
    is_plain = options.keys() <= {"env", "cwd"}
    code = (options.get("env") or {}).get("PYTHONPATH")
    is_plain &= code is None or Path(code, "deciban").is_dir()
    return CAN_FORK and is_a_test and is_plain and command[:3] == DECIBAN


def run(command, input="", timeout=120, **options):
    """As `subprocess.run`, with the output captured as text."""
    command = [str(word) for word in command]
    if not suits(command, options):
        options |= {"capture_output": True, "text": True, "timeout": timeout}
        return subprocess.run(command, input=input, **options)
    with tempfile.TemporaryDirectory() as folder:
        out, err = Path(folder, "out"), Path(folder, "err")
        fork = Fork(command, out, err, input=input, **options)
        try:
            status = fork.wait(timeout)
        finally:
            fork.kill()
        return subprocess.CompletedProcess(command, status, out.read_text(), err.read_text())


class Fork:
    """As much of `subprocess.Popen` as the tests use. `out` and `err` are paths to append to."""

    def __init__(self, command, out, err, input="", env=None, cwd=None):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["tests.preloaded"])
        reader, writer = context.Pipe(duplex=False)
        environment = dict(os.environ if env is None else env)
        place = cwd or Path.cwd()
        self.args = command
        self._process = context.Process(
            target=_become, args=(command[3:], reader, out, err, environment, place)
        )
        self._process.start()
        self.pid = self._process.pid
        reader.close()
        threading.Thread(target=_write, args=(writer, input), daemon=True).start()

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _write(pipe, text):
    with (
        pipe,
        contextlib.suppress(BrokenPipeError),
        open(pipe.fileno(), "w", closefd=False) as file,
    ):
        file.write(text)


def _become(arguments, pipe, out, err, environment, place):
    os.dup2(pipe.fileno(), 0)
    for number, path in ((1, out), (2, err)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    sys.stdin = io.TextIOWrapper(io.BufferedReader(io.FileIO(0)))
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(place)
    if "PYTHONPATH" in environment:
        _switch_to(environment["PYTHONPATH"])
    if THRIFTY in environment:
        for name, constant in SIMULATED:
            module = sys.modules[f"deciban.inference.planning.{name}"]
            setattr(module, constant, getattr(module, constant) // 10)
    sys.argv = ["deciban", *arguments]
    runpy.run_module("deciban", run_name="__main__")


def _switch_to(folder):
    """The libraries stay as they are, and deciban is that of another folder."""
    from tests import preloaded

    preloaded.take_out_deciban()
    sys.modules.update(preloaded.RELEASED.get(folder, {}))
    sys.path.insert(0, folder)
