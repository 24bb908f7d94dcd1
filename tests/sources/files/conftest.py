import io
from dataclasses import dataclass, field
from functools import partial

import pytest

from deciban.inference.models.catalogue import Catalogue
from deciban.inference.models.model import overrides_from
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.judging import judge, judge_what_waits
from deciban.sources.files.options import Doubt, Options
from deciban.sources.files.replay import read
from deciban.tracking.tracker import Tracker


@dataclass
class Read:
    notes: list = field(default_factory=list)
    reports: list = field(default_factory=list)

    @property
    def said(self):
        return "\n".join(self.notes)

    @property
    def counts(self):
        """By die: how often each face came up, late throws included."""
        return {
            report.die: {
                face: round(seen.share * (report.throws + report.late))
                for face, seen in report.shares.items()
                if seen.share
            }
            for report in self.reports
        }


@pytest.fixture(scope="session")
def replayed():
    """Reads text or bytes as the file `rolls`."""

    def run(content, *models, stop=None, **options):
        data = content.encode() if isinstance(content, str) else content
        tracker, result = Tracker(keep_rounds=True), Read()
        tracker.serve(Catalogue.load(filter(None, models or ["d6"]), overrides_from(**stop or {})))
        infile = InputFile(
            "rolls", Options(**options), result.notes.append, "rolls", tracker.catalogue
        )
        judge(partial(read, io.BufferedReader(io.BytesIO(data))), tracker, infile)
        judge_what_waits(tracker)
        result.reports = list(tracker.rounds())
        return result

    return run


@pytest.fixture(scope="session")
def offered(replayed):
    """The counts that each of a question's answers gives."""

    def run(content, *models, match=None, **options):
        with pytest.raises(Doubt, match=match) as asked:
            replayed(content, *models, **options)
        return [
            replayed(content, *models, **options | way.options).counts for way in asked.value.ways
        ]

    return run
