"""Throws typed by hand, with the odds after each."""

import sys
from contextlib import suppress

from deciban.errors import InputError
from deciban.files.cells import Faces
from deciban.inference.models.model import Model
from deciban.present.report_text import counted, headline, odds, percent
from deciban.present.terminal import say
from deciban.protocol.reports import Report
from deciban.tracking.tracker import Tracker

DIE = "stdin"


def take_typed(model: Model, kind: type[Tracker] = Tracker) -> Tracker:
    """Ask for faces until the die is decided, or the person stops."""
    say(f"Type each face of your {model.name} ({model.faces}), then Enter.")
    say("`undo` takes back the last throw. `quit` or Ctrl-D stops early.")
    trial = _after([model.faces.names[0]], model, Tracker).report(DIE)
    if trial.posterior is None:
        say(f"It is called {_suspect(model)} once the odds for that reach {odds(trial.upper)}.")
    thrown: list[str] = []
    tracker = _after(thrown, model, kind)
    with suppress(KeyboardInterrupt):
        while model.repeat or not thrown or tracker.open:
            print("> ", end="", file=sys.stderr, flush=True)
            line = sys.stdin.buffer.readline().decode(errors="replace")
            word = "" if model.faces.find(line) is not None else line.strip().casefold()
            if not line or word in ("q", "quit", "exit"):
                break
            if word in ("u", "undo"):
                del thrown[-1:]
                tracker = _after(thrown, model, kind)
                say(_standing(tracker.report(DIE), model) if thrown else "No throws yet.")
                continue
            try:
                faces = _faces(line, model)
            except InputError as error:
                say(f"{error} Nothing on that line was counted; type it again.")
                continue
            for face in faces:
                if model.repeat or not thrown or tracker.open:
                    say(_standing(tracker.throw(DIE, face), model))
                else:
                    tracker.throw(DIE, face)
                thrown.append(face)
    say("")
    return tracker


def _after(thrown: list[str], model: Model, kind: type[Tracker]) -> Tracker:
    tracker = kind(model, keep_rounds=True)
    if thrown:
        tracker.throw(DIE, thrown)
    return tracker


def _faces(line: str, model: Model) -> list[str]:
    if model.faces.find(line) is not None and not Faces([model]).is_run(line):
        faces = [line]
    else:
        words = line.replace(",", " ").split()
        runs = (word if Faces([model]).is_run(word) else [word] for word in words)
        faces = [face for run in runs for face in run]
    model.symbols(faces)
    return faces


def _suspect(model: Model) -> str:
    return model.verdicts[1] if len(model.verdicts) == 2 else f"not {model.verdicts[0]}"


def _standing(report: Report, model: Model) -> str:
    if report.decision != "open":
        return headline(report)
    side = "for" if report.log_odds > 0 else "against"
    text = f"{counted(report.throws, 'throw')}: {odds(report.log_odds)} {side} {_suspect(model)}"
    if report.posterior is not None:
        return f"{text}, a chance of {percent(report.posterior)}"
    return f"{text}; {report.cleared:.0%} of the way to fair"
