"""A table's layout, from its first rows; or else a doubt, with the readings to try."""

import contextlib
from dataclasses import dataclass, replace
from itertools import islice

from deciban.errors import InputError, shown
from deciban.sources.files.cells import Row, extent
from deciban.sources.files.formats.rows import Numbered
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.layouts.candidates import MOST_COLUMNS, candidates
from deciban.sources.files.layouts.choice import layout_of
from deciban.sources.files.layouts.doubts import check, refuse_marks
from deciban.sources.files.layouts.layout import Layout
from deciban.sources.files.layouts.measurements import candidates_of_numbers, layout_of_numbers
from deciban.sources.files.layouts.survey import Survey
from deciban.sources.files.layouts.units import scale_of
from deciban.sources.files.options import Doubt, Shape, Way


@dataclass
class Sample:
    header: Row | None
    rows: list[Numbered]
    labelled: bool
    infile: InputFile

    def layout(self) -> Layout:
        try:
            rows, infile = [row for _, row in self.rows], self.infile
            survey = Survey(self.header, rows, infile.options, infile.catalogue, self.labelled)
            try:
                return self._checked(survey)
            except Doubt as doubt:
                if doubt.ways:
                    raise Doubt(str(infile.error(doubt)), doubt.ways) from None
                raise self._question(survey, str(doubt)) from None
        except Doubt:
            raise
        except InputError as error:
            raise self.infile.error(error) from None

    def _checked(self, survey: Survey) -> Layout:
        options = survey.options
        if options.layout in (None, Shape.TALLY):
            refuse_marks(survey)
        stray = [each for each in survey.columns[survey.width :] if each.filled]
        if stray and not options.count_column and not (options.layout and options.face_column):
            with contextlib.suppress(Doubt):
                layout = layout_of(survey)
                stray = [] if layout.open_ended or (options.layout and not survey.headed) else stray
            for line, row in self.rows if stray else ():
                if extent(row) > survey.width:
                    cells = f"{extent(row)} cells, and the table only {survey.width}"
                    raise Doubt(f"{self.infile.unit} {line} has {cells}.")
        if survey.faces.models[0].takes_numbers:
            layout = layout_of_numbers(survey)
        elif survey.exposure or (options.value_column and not survey.faces.models[0].faces.limits):
            raise InputError("--value-column and --exposure-column are for a model of numbers.")
        else:
            layout = layout_of(survey)
        check(layout, survey)
        return replace(layout, scale=1 if options.as_is else scale_of(layout, self.infile.units))

    def _question(self, survey: Survey, reason: str) -> Doubt:
        found = candidates_of_numbers if survey.faces.models[0].takes_numbers else candidates
        given, ways = survey.options, []
        for each in islice(found(survey), 4 + 2_000 // len(survey.columns)):
            more = {
                name: value
                for name, value in each.items()
                if value and value != getattr(given, name)
            }
            if (
                more
                and not any(getattr(given, name) for name in more)
                and Way("", more) not in ways
            ):
                ways.append(Way("", more))
        cells = [
            f"{each}: {', '.join(shown(cell)[:24] for cell in each.filled[:4]) or 'empty'}"
            for each in survey.columns[:MOST_COLUMNS]
        ]
        return Doubt(str(self.infile.error(reason)), ways, cells)
