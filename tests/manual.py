"""Finds the commands and Python examples in a page of the manual, and runs them as a reader would.

- A `sh` block holds commands, as does an unmarked one with a line that starts with a known
  program. In a `console` block they follow `$ `. A `python` block is a script, or a doctest.
- Output is shown under a `$ ` line, in a comment after `print(...)`, or in the section's next block
  if that is unmarked or `text` (or `json`, with no prose before it). A block of output belongs to
  the last command before it. Spacing is free, and `...` stands for anything.
- A page runs from top to bottom, in a folder and on ports of its own. It gets a broker, a worker
  and a die where it takes those for granted. Whatever reads the keyboard gets sixes.
"""

import contextlib
import getpass
import itertools
import os
import re
import shlex
import shutil
import signal
import sys
from dataclasses import dataclass

from tests import forks
from tests.programs import ROOT, Bus, Process, free_port, listening, program, until

NOT_RUN = {
    r"\bpip install\b|-m venv\b|^install |^uv ": "installs",
    r"^docker\b|^cd deploy$|^\./make-env\.sh$": "starts containers, or prepares for that",
    r"^systemctl |^mosquitto_passwd /etc/": "changes the machine, as root",
    r"^python -m (benchmarks|tests)\.": "a benchmark or a long campaign",
}
RUN = (
    r"(deciban|mosquitto(_pub|_sub)?|nats-server|prometheus|cat|cp|echo|printf)( |$)"
    r"|python3? (-m deciban|examples/)|curl .*(localhost|127\.0\.0\.1)"
)
SERVICES = r"^deciban (serve|cluster (worker|gateway))\b"
LISTENERS = r"--follow\b|^mosquitto_sub |consumer\.py|\basync for\b"
NEED_A_WORKER = (
    r"\bdeciban (get|reset|export|backup|history|feed(?!.*--out)|replay.*--broker)\b"
    r"|\bmosquitto_pub |^curl |\b(Producer|Consumer)\(|" + LISTENERS
)
A_PLAN_OF_A_PRESET = r"^deciban plan(?!.*\.toml)"  # It takes seconds, and is the same on any page.
SEED = 339  # For a search that names none: `feed` then finds the loaded die early.
FENCE = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
SCRIPT = """
import ast, asyncio, sys
running = eval(compile(sys.argv[1], "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT))
running and asyncio.run(running)
"""


@dataclass
class Example:
    code: str
    python: bool = False
    shown: str = ""

    def matches(self, pattern):
        return re.search(pattern, self.code)

    @property
    def excused(self):
        return not self.python and any(map(self.matches, NOT_RUN))

    @property
    def shows_output(self):
        return bool(self.shown) or self.code.startswith(">>>")


def pages(root):
    return [
        path.relative_to(root) for path in [root / "README.md", *sorted(root.glob("docs/*.md"))]
    ]


def all_examples(root):
    return [each for path in pages(root) for each in examples((root / path).read_text())]


def examples(page):
    """Those of a page's text that are to be run."""
    found, previous, end = [], None, 0
    for fence in FENCE.finditer(page):
        indent, language, body = fence.groups()
        body = re.sub(f"(?m)^{indent}", "", body)
        prose, end = page[end : fence.start()], fence.end()
        new = list(_examples_in(language, body))
        is_output = language in ("", "text") or (language == "json" and not prose.strip())
        if not new and previous and is_output and "\n#" not in prose:
            previous.shown = body
        found += new
        previous = new[-1] if new and not new[-1].shows_output else None
    return [each for each in found if not each.excused]


def _examples_in(language, body):
    lines = body.replace("\\\n", " ").splitlines()
    if language in ("python", "py", "pycon") or body.startswith(">>>"):
        comments = re.findall(r"(?m)^ *print\(.*\)  # (.*)", body)
        yield Example(body, True, " ... ".join(["", *comments, ""]) if comments else "")
    elif body.startswith("$ "):
        for part in re.split(r"(?m)^\$ ", "\n".join(lines))[1:]:
            command, _, shown = part.partition("\n")
            yield Example(_uncommented(command), shown=shown.strip())
    elif language in ("sh", "bash", "shell", "console") or (not language and _commands(lines)):
        yield from map(Example, filter(None, map(_uncommented, lines)))


def _commands(lines):
    return any(re.match(RUN, line) or Example(line).excused for line in lines)


def _uncommented(line):
    return re.sub(r"(^|\s)#( .*)?$", "", line).strip()


def assert_shows(shown, done):
    """What a command writes on standard error comes first, and the manual may leave it out."""
    parts = [re.escape(" ".join(part.split())) for part in shown.split("...")]
    printed = [" ".join(text.split()) for text in (done.stdout, done.stderr + done.stdout)]
    assert any(re.fullmatch(".*".join(parts), text) for text in printed), (
        f"{done.args[-1]}\nshould print\n{shown}\nbut printed\n{done.stderr}{done.stdout}"
    )


class Terminal:
    """Where one page is followed, with the `examples` and `deploy` folders of `root`.

    If it is `forked`, deciban's commands go without a shell where they need none.
    """

    def __init__(self, folder, root=ROOT, environment=os.environ, forked=False):
        self.folder, self._forked = folder, forked
        self._mqtt, self._http, self._nats = free_port(), free_port(), free_port()
        self._prometheus, self._service = free_port(), free_port()
        self._is_thrifty = (root / "docs" / "canary.md").exists()  # 0.1.0 has other budgets.
        self._running, self._typed, self._bus = [], "", None
        self._logs = (folder / f"{number}.log" for number in itertools.count())
        self._environment = {
            **environment,
            "PATH": f"{folder / 'bin'}{os.pathsep}{environment['PATH']}",
            "DECIBAN_BROKER": f"mqtt://127.0.0.1:{self._mqtt}",
            "DECIBAN_NATS": f"nats://127.0.0.1:{self._nats}",
            "XDG_STATE_HOME": str(folder / "state"),
            "PYTHONUNBUFFERED": "1",
        }
        for name in ("bin", "docs"):
            (folder / name).mkdir(parents=True)
        for name in ("examples", "deploy"):
            shutil.copytree(root / name, folder / name)
        for path in [*folder.rglob("*.toml"), *folder.rglob("*.py"), *folder.rglob("*.yml")]:
            path.write_text(self._readdressed(path.read_text()))
        with (folder / "deploy" / "mosquitto.conf").open("a") as config:
            config.write(f"listener {self._mqtt} 127.0.0.1\nallow_anonymous true\n")
            config.write(f"user {getpass.getuser()}\n")
        self._alias("deciban", sys.executable, "-m", "deciban")
        self._alias("python", sys.executable)
        self._alias("python3", sys.executable)

    def run(self, example):
        """Returns how it ended, or None if it goes on in the background."""
        assert example.python or re.match(RUN, example.code), (
            f"add this command to RUN or to NOT_RUN: {example.code}"
        )
        self._provide_for(example)
        self._typed += f"{example.code}\n"
        if example.matches(f"{SERVICES}|{LISTENERS}|--live\\b|&$"):
            return self._start(example)
        options = {"cwd": self.folder, "env": self._environment}
        if example.matches("^deciban plan") and not example.shown and self._is_thrifty:
            options["env"] = self._environment | {forks.THRIFTY: "1"}
        done = forks.run(self._command(example), "6\n" * 300, **options)
        assert done.returncode == 0, f"{example.code}\n{done.stdout}{done.stderr}"
        return done

    def stop(self, pattern=""):
        """Ends what runs in the background, newest first, and checks that it ends well."""
        for example, running in self._running[::-1]:
            if example.matches(pattern):
                # Only deciban promises 0 after a signal.
                fine = [0] if example.matches("^deciban ") else [0, 1, -signal.SIGTERM]
                assert running.process.poll() in (None, 0), f"{example.code}\n{running.output()}"
                assert running.stop() in fine, f"{example.code}\n{running.output()}"
                self._running.remove((example, running))

    def kill(self):
        if self._bus:
            self._bus.kill()
        for _, running in self._running:
            with contextlib.suppress(ProcessLookupError):  # A pipeline is several processes.
                os.killpg(running.process.pid, signal.SIGKILL)
            running.kill()

    def _provide_for(self, example):
        for name in re.findall(r"\bmosquitto_[ps]ub\b", example.code):
            self._alias(name, program(name), "-h", "127.0.0.1", "-p", self._mqtt)
        if example.matches("^prometheus "):
            self._alias("prometheus", program("prometheus"))
        if example.matches("^nats-server "):
            options = "-a", "127.0.0.1", "-p", self._nats, "-sd", self.folder
            self._alias("nats-server", program("nats-server"), *options)
        if example.matches("^mosquitto "):
            assert example.matches("-c deploy/mosquitto.conf"), "it would take the usual port"
            self._alias("mosquitto", program("mosquitto"))
            self.stop("^mosquitto ")
        if example.matches(r"^deciban (serve|cluster gateway(?!.*--name))\b"):
            self.stop(r"^deciban (serve|cluster gateway(?!.*--name))\b")
        if example.matches(SERVICES) and not self._has("^mosquitto "):
            self.run(Example("mosquitto -c deploy/mosquitto.conf &"))
        if example.matches(NEED_A_WORKER) and not self._has(SERVICES):
            self.run(Example("deciban serve --model tub --http 8080"))
        named = example.matches(r"\bdeciban (?:get|reset|export|history) (\w+)")
        if named and not re.search(rf"\b{named[1]}\b", self._typed):
            self._decide(named[1])

    def _start(self, example):
        command, options = self._command(example), {"cwd": self.folder, "env": self._environment}
        if not forks.suits(command, options):
            options["start_new_session"] = True
        running = Process(command, next(self._logs), **options).spawn()
        self._running.append((example, running))
        if example.matches(SERVICES):
            running.wait_for('"online"')
        elif example.matches("--live"):
            running.wait_for("http://")
        elif example.matches("^mosquitto "):
            until(lambda: listening(self._mqtt))
        elif example.matches("^nats-server "):
            until(lambda: listening(self._nats))
        elif example.matches(LISTENERS):
            dice = (f"heard-{number}" for number in itertools.count())
            until(lambda: self._decide(next(dice)) and running.output())

    def _has(self, pattern):
        return any(example.matches(pattern) for example, _ in self._running)

    def _decide(self, die):
        self._bus = self._bus or Bus(self._mqtt, "deciban/response/+")
        self._bus.throw(die, *[6] * 14, model="tub")
        return self._bus.ask("get", die=die)

    def _command(self, example):
        code = self._readdressed(example.code).removesuffix("&")
        code = re.sub(r"^deciban (demo|feed)\b(?!.*--seed)", rf"\g<0> --seed {SEED}", code)
        for host in re.findall(r"(?:://(?:[^\s/@]*@)?| -h )([\w.-]+)", code):
            assert host == "127.0.0.1", f"only what stays on loopback can be run: {example.code}"
        if self._forked and re.fullmatch(r"deciban [^|&<>$*~;]*", code):
            return [*forks.DECIBAN, *shlex.split(code)[1:]]
        if not example.python:
            return ["bash", "-o", "pipefail", "-c", code]
        if not code.startswith(">>>"):
            return [sys.executable, "-c", SCRIPT, code]
        (self.folder / "example.txt").write_text(code)
        options = "-oELLIPSIS", "-oNORMALIZE_WHITESPACE"
        return [sys.executable, "-m", "doctest", *options, "example.txt"]

    def _readdressed(self, text):
        text = text.replace("localhost", "127.0.0.1").replace("0.0.0.0", "127.0.0.1")
        text = re.sub(r"mqtt://127\.0\.0\.1(?!:)", r"\g<0>:1883", text)
        text = re.sub(r"nats://127\.0\.0\.1(?!:)", r"\g<0>:4222", text)
        ports = {"1883": self._mqtt, "8080": self._http, "4222": self._nats}
        ports |= {"9090": self._prometheus, "9464": self._service}
        return re.sub(rf"\b({'|'.join(ports)})\b", lambda usual: str(ports[usual[0]]), text)

    def _alias(self, name, *command):
        path = self.folder / "bin" / name
        path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        path.chmod(0o755)
