"""`replay` for Python: the command's own readers, and a result that shows well in a notebook."""

import html
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from itertools import chain
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from deciban.errors import InputError, shown
from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import Model, overridden, overrides_from
from deciban.inference.reports import Report
from deciban.present import plan_plot
from deciban.present.output import flat
from deciban.present.summary import answer, ranked_rows, summarise
from deciban.present.tape import Tape
from deciban.present.terminal import say
from deciban.sources.files.formats.frames import frame
from deciban.sources.files.formats.rows import Table, typed
from deciban.sources.files.input_file import Found, InputFile
from deciban.sources.files.judging import judge, judge_what_waits
from deciban.sources.files.objects import read_json
from deciban.sources.files.options import Doubt, Mark, Options, Shape
from deciban.sources.files.replay import replay_files, usual_faces
from deciban.sources.files.tables import read_table
from deciban.tracking.tracker import Tracker

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

_SEVERAL = ("die_column", "face_column", "value_column", "count_column", "sheet", "where", "arm")


class Replay(Sequence[Report]):
    """A detailed report of each round."""

    def __init__(self, tracker: Tracker, tape: Tape) -> None:
        self.reports, self._models, self._tape = list(tracker.rounds()), tracker.models, tape

    def __len__(self) -> int:
        return len(self.reports)

    @overload
    def __getitem__(self, place: int) -> Report: ...
    @overload
    def __getitem__(self, place: slice) -> list[Report]: ...
    def __getitem__(self, place: int | slice) -> Report | list[Report]:
        return self.reports[place]

    def __repr__(self) -> str:
        return summarise(self.reports, self._models)

    def _repr_html_(self) -> str:
        def tags(tag: str, texts: Any) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        (names, *rows), notes = ranked_rows(self.reports, self._models)
        body = "".join(f"<tr>{tags('td', row)}</tr>" for row in rows)
        table = f"<table><thead><tr>{tags('th', names)}</tr></thead><tbody>{body}</tbody></table>"
        parts = tags("p", answer(self.reports, self._models)), table, tags("p", notes)
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each round, with the columns of `--csv`."""
        import pandas

        return pandas.DataFrame([flat(each, self._models[each.model_digest]) for each in self])

    def plot(self, path: str | PathLike[str] | None = None) -> "Figure":
        """The odds and the faces. With a path, it is saved too."""
        plan_plot.check(Path(path or "plot.png"))
        from deciban.present.throw_plot import save

        figure = self._tape.figure(self.reports, self._models)
        if path:
            save(figure, Path(path))
        return figure


def replay(source: Any, model: Model | str | PathLike[str] | None = None, **options: Any) -> Replay:
    """Judge a file, a DataFrame, a Series or a list. The keywords are the command's options."""
    reading = {
        each.name: options.pop(each.name) for each in fields(Options) if each.name in options
    }
    for name in reading.keys() & _SEVERAL:
        given = reading[name]
        reading[name] = [*map(str, given if isinstance(given, list | tuple) else [given])]
    for name, kind in (("layout", Shape), ("decimal", Mark)):
        if (choice := reading.get(name)) is not None:
            if choice not in list(kind):
                raise InputError(f"{name} is {shown(choice)}; there are {', '.join(kind)}.")
            reading[name] = kind(choice)
    overrides, tracker = overrides_from(**options), Tracker(keep_rounds=True)
    if isinstance(model, Model):
        model = Model(model.name, overridden(model.definition, overrides)) if overrides else model
        tracker.serve(Catalogue([model], overrides))
    else:
        tracker.serve(Catalogue.load([fspath(model)] if model else [], overrides))
    tape = Tape(tracker)
    try:
        _judge(source, tracker, Options(**reading))
    except Doubt as doubt:
        ways = (
            f"- {way.meaning}\n  " + ", ".join(f"{k}={_plain(v)!r}" for k, v in way.options.items())
            for way in doubt.ways
        )
        cells = (f"    {line}" for line in doubt.cells)
        raise InputError("\n".join([str(doubt), *cells, *ways])) from None
    return Replay(tracker, tape)


def _judge(source: Any, tracker: Tracker, options: Options) -> None:
    if isinstance(source, str | PathLike) or (source is None and options.arm):
        return replay_files([fspath(source)] if source else [], tracker, options, say)
    is_named = hasattr(source, "to_frame") and source.name not in (None, "count")
    die = str(source.name) if is_named else "die"
    infile = InputFile("the data", options, say, die, tracker.catalogue, unit="item")
    judge(partial(_read, source), tracker, infile)
    return judge_what_waits(tracker)


def _read(source: Any, infile: InputFile) -> Found:
    faces = usual_faces(infile)
    if hasattr(source, "to_frame") or hasattr(source, "itertuples"):
        infile.unit = "row"
        return read_table(frame(source, faces), infile, faces)
    if isinstance(source, np.ndarray):
        source = source.tolist()
    if not isinstance(source, list | tuple):
        raise InputError(
            f"replay takes a path, a DataFrame, a Series or a list, not {shown(source)}."
        )
    if source and isinstance(source[0], dict):
        return read_json(enumerate(source, 1), infile, faces)
    if source and isinstance(source[0], list | tuple):
        table = Table("a list of rows", typed(source))
    else:
        table = Table("a list", typed(chain([["face"]], zip(source)), first=0), headed=True)
    return read_table(table, infile, faces)


def _plain(value: object) -> object:
    return str(value) if isinstance(value, Shape | Mark) else value
