"""Typing by hand, and the progress bar, on a real terminal."""

import os
import select
import subprocess
import sys
from contextlib import suppress

import pytest

from deciban import Model, Tracker
from deciban.present.report_text import progress
from tests.programs import until

pty = pytest.importorskip("pty")


class Terminal:
    def __init__(self, *arguments):
        self._own, theirs = pty.openpty()
        self.screen = ""
        self.process = subprocess.Popen(
            [sys.executable, "-m", "deciban", "replay", *map(str, arguments)],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env=os.environ | {"TERM": "xterm"},
        )
        os.close(theirs)

    def type(self, keys):
        os.write(self._own, keys.encode())

    def shows(self, text):
        def look():
            with suppress(OSError):  # The program has ended.
                if select.select([self._own], [], [], 0)[0]:
                    self.screen += os.read(self._own, 2**16).decode(errors="replace")
            return text in self.screen

        until(look)
        self.screen = self.screen.partition(text)[2]
        return True

    def kill(self):
        self.process.kill()
        self.process.wait()
        os.close(self._own)


def test_the_odds_move_survive_a_typo_and_stop_at_the_decision(started):
    terminal = started(Terminal("-", "--model", "tub"))
    for keys, answer in [
        ("6\n", "1 throw: 47 to 1 against loaded"),  # 99 / 2.1
        ("6 66\n", "66 is not a face of tub (1 to 6)"),
        ("6\n", "2 throws: 22 to 1 against loaded"),
        ("1\n", "3 throws: 75 to 1 against loaded"),  # 99 / 2.1 / 2.1 / 0.3
        ("undo\n", "2 throws: 22 to 1 against loaded"),
        ("6, 6 6\n", "5 throws: 2.4 to 1 against loaded"),
        ("666666666\n", "loaded at throw 14"),
    ]:
        assert terminal.shows("> ")
        terminal.type(keys)
        assert terminal.shows(answer)
    assert terminal.shows("The faces most off")
    assert terminal.process.wait(30) == 0


def test_stopping_early_says_what_is_known(started):
    terminal = started(Terminal("-", "--model", "d6"))
    terminal.type("3\n4\n")
    assert terminal.shows("called loaded once the odds for that reach 1,000 to 1.")
    assert terminal.shows("2 throws: ")
    assert terminal.shows("of the way to fair")
    terminal.type("\x04")
    assert terminal.shows("undecided after 2 throws")
    assert terminal.process.wait(30) == 0


def test_a_line_of_progress_fits_80_columns():
    model = Model.load("d6")
    tracker = Tracker(model)
    for face in [1, 2, 3, 4, 5, 6] * 30:
        assert len(f"> {progress(tracker.throw('stdin', face), model)}") < 80


def test_a_long_file_shows_its_progress(started, tmp_path):
    path = tmp_path / "long.csv"
    path.write_text("die,face,note\n" + f"red,6,{'x' * 100}\n" * 30_000)
    terminal = started(Terminal(path, "--model", "tub"))
    assert terminal.shows("100%")
    assert terminal.shows("red: loaded at throw 14 of 30,000")


def test_a_person_picks_one_of_the_readings(started, tmp_path):
    (path := tmp_path / "class.csv").write_text("Ann,Bob\n6,3\n2,3\n6,1\n")
    terminal = started(Terminal(path, "--model", "d6"))
    assert terminal.shows("2. Faces from 'Ann' and 'Bob', row by row")
    assert terminal.shows("Its number")
    terminal.type("2\n")
    assert terminal.shows("class: undecided after 6 throws")
    assert terminal.process.wait(30) == 0
