"""Throws typed by hand, with the odds after each."""

import sys
from contextlib import suppress

from deciban.errors import InputError
from deciban.inference.models.model import Model
from deciban.present.report_text import progress
from deciban.present.terminal import say
from deciban.protocol import commands
from deciban.sources.files.cells import KnownFaces
from deciban.tracking.tracker import Tracker
from deciban.words import odds

DIE = "stdin"


def take_typed(final: Tracker) -> None:
    """Ask for faces until the die is decided, or the person stops. Then give them to `final`."""
    model = final.catalogue.named(None)
    arms = model.arms
    first = f"the arm ({arms}) and then " if arms else ""
    what = "value" if model.takes_numbers else "face"
    say(f"Type {first}each {what} of your {model.name} ({model.faces}), then Enter.")
    say("`undo` takes back the last throw. `quit` or Ctrl-D stops early.")
    if model.rule.explain(None).axis == "evidence":
        needed = odds(model.bounds.upper)
        say(f"It is called {model.verdicts.suspicion} once the odds for that reach {needed}.")
    thrown, tracker = list[commands.Command](), Tracker(model)
    with suppress(KeyboardInterrupt):
        while model.repeat or not thrown or tracker.open:
            print("> ", end="", file=sys.stderr, flush=True)
            line = sys.stdin.buffer.readline().decode(errors="replace")
            word = "" if model.faces.find(line) is not None else line.strip().casefold()
            if not line or word in ("q", "quit", "exit"):
                break
            if word in ("u", "undo"):
                thrown, tracker = thrown[:-1], Tracker(model)
                tracker.apply(thrown)
                say(progress(tracker.report(DIE), model) if thrown else "No throws yet.")
                continue
            try:
                arm, _, line = line.strip().partition(" ") if arms else (None, "", line)
                model.first_symbol(arm)
                faces = _faces(line, model)
            except InputError as error:
                say(f"{error} Nothing on that line was counted; type it again.")
                continue
            for face in faces:
                if model.repeat or not thrown or tracker.open:
                    say(progress(tracker.throw(DIE, face, arm=arm), model))
                thrown.append(commands.Command(DIE, commands.Faces([face]), arm=arm))
    say("")
    final.apply(thrown)


def _faces(line: str, model: Model) -> list[str]:
    if model.takes_numbers:
        faces = line.split()
    elif model.faces.find(line) is not None and not KnownFaces([model]).is_run(line):
        faces = [line]
    else:
        words = line.replace(",", " ").split()
        runs = (word if KnownFaces([model]).is_run(word) else [word] for word in words)
        faces = [face for run in runs for face in run]
    model.symbols(faces)
    return faces
