"""A table's layout, or else a question: the possible readings, each tried on its first rows."""

import contextlib
from dataclasses import dataclass, replace
from itertools import islice

from deciban.errors import InputError, shown
from deciban.files.candidates import MOST_COLUMNS, More, candidates
from deciban.files.cells import Row, extent
from deciban.files.doubts import (
    doubts,
    refuse_marks,
)
from deciban.files.input_file import InputFile
from deciban.files.layout import Layout
from deciban.files.options import Doubt, Options, Shape, Way
from deciban.files.rows import Numbered, chunked
from deciban.files.survey import Survey
from deciban.files.throws import Collector

MOST_WAYS = 20


@dataclass
class Sample:
    header: Row | None
    rows: list[Numbered]
    labelled: bool
    infile: InputFile

    def layout(self) -> Layout:
        try:
            survey = self._survey(self.infile.options)
            try:
                return self._checked(survey)
            except Doubt as doubt:
                raise self._question(survey, str(doubt)) from None
        except Doubt:
            raise
        except InputError as error:
            raise self.infile.error(error) from None

    def _survey(self, options: Options) -> Survey:
        header, rows = self.header, [row for _, row in self.rows]
        if options.header and header is None:
            header, *rows = rows
        return Survey(header, rows, options, self.infile.catalogue, self.labelled)

    def _checked(self, survey: Survey) -> Layout:
        options = survey.options
        if options.layout in (None, Shape.TALLY):
            refuse_marks(survey)
        stray = [each for each in survey.columns[survey.width :] if each.filled]
        if stray and not options.count_column and not (options.layout and options.face_column):
            with contextlib.suppress(Doubt):
                layout = survey.layout()
                stray = [] if layout.open_ended or (options.layout and not survey.headed) else stray
            for line, row in self.rows if stray else ():
                if extent(row) > survey.width:
                    cells = f"{extent(row)} cells, and the table only {survey.width}"
                    raise Doubt(f"{self.infile.unit} {line} has {cells}.")
        layout = survey.layout()
        for reason in doubts(layout, survey):
            raise Doubt(reason)
        return layout

    def _question(self, survey: Survey, reason: str) -> Doubt:
        ways: dict[str, Way] = {}
        for more in islice(candidates(survey), 4 + 2_000 // len(survey.columns)):
            more = {k: v for k, v in more.items() if v and v != getattr(survey.options, k)}
            if len(ways) < MOST_WAYS and (meaning := self._tried(survey.options, more)):
                ways.setdefault(meaning, Way(meaning, more))
        if not ways:
            model = survey.faces.models[0]
            reason += f" No reading gives plain throws of {model.name} ({model.faces})."
        cells = [
            f"{each}: {', '.join(shown(cell)[:24] for cell in each.filled[:4]) or 'empty'}"
            for each in survey.columns[:MOST_COLUMNS]
        ]
        return Doubt(str(self.infile.error(reason)), list(ways.values()), cells)

    def _tried(self, given: Options, more: More) -> str | None:
        """What some further options would make of the table, if its first rows bear them out."""
        if any(getattr(given, name) for name in more):
            return None
        with contextlib.suppress(InputError):
            options = replace(given, **more)
            layout = self._checked(self._survey(options))
            trial = InputFile("", replace(options, skip_invalid=True), die=self.infile.die)
            trial.catalogue = self.infile.catalogue
            collector = Collector(layout, None, trial)
            for chunk in chunked(self.rows[bool(more.get("header")) :]):
                collector.take(chunk)
            if 20 * trial.skipped <= len(self.rows) and collector.has_throws:
                return layout.statement(self.infile.die)
        return None
