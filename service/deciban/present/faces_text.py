"""How often each face came up, beside how often it should."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from deciban.inference.models.model import Model
from deciban.inference.reports import Report, Share
from deciban.inference.rules.number_words import summary_table
from deciban.present.stretches import (
    all_counts,
    current,
)
from deciban.present.terminal import table
from deciban.words import counted, decimals, rate

MOST_FACES = 8


@dataclass(frozen=True)
class Face:
    name: str
    seen: Share
    fair: float

    def written(self, share: float) -> str:
        """With enough digits for a rare face."""
        if share and not self.fair:
            return rate(share, 2)
        return f"{share:.{min(max(1, decimals(100 * min(self.fair, 1 - self.fair), 2)), 5)}%}"

    @property
    def surprise(self) -> float:
        return abs(self.seen.share - self.fair) / math.sqrt(self.fair * (1 - self.fair) + 1e-12)

    @property
    def surely_off(self) -> bool:
        is_forbidden = self.seen.share > 0 and not self.fair
        return is_forbidden or not self.seen.low - 1e-6 <= self.fair <= self.seen.high + 1e-6

    @property
    def worst_case(self) -> float:
        return max(self.seen.high - self.fair, self.fair - self.seen.low)


def face_table(
    report: Report, model: Model, faces: Sequence[Face] | None = None
) -> list[list[str]]:
    """With its header. Of all the faces in order, unless some are given."""
    if report.summary is not None:
        return summary_table(model.number_rule.question, report.summary, bool(model.arms))
    if arms := current(report).arms:
        by_arm = arms.items()
        return [
            ["arm", *report.counts],
            *([arm, *map("{:,}".format, n.values())] for arm, n in by_arm),
        ]
    is_stated = model.rule.scenarios[0].stated
    counts = dict(zip(report.counts, all_counts(report), strict=True))
    rows = [["face", "throws", "came up", "should be", "true share (95% sure)", ""]]
    for face in _faces(report, model) if faces is None else faces:
        seen, note = face.seen, "too often" if face.seen.share > face.fair else "too seldom"
        share, fair, low, high = map(face.written, (seen.share, face.fair, seen.low, seen.high))
        rows.append(
            [
                face.name,
                f"{counts[face.name]:,}",
                share,
                fair,
                f"{low} to {high}",
                note * face.surely_off,
            ]
        )
    return [row if is_stated else [*row[:3], row[4]] for row in rows] if report.throws else []


def faces_most_off(report: Report, model: Model) -> list[Face]:
    """None of them, if the model does not say how often each should come up."""
    faces = _faces(report, model) if model.rule.scenarios[0].stated else []
    # Of two faces equally far off, as a coin's are, the one that comes too often says more.
    return sorted(
        faces, key=lambda f: (not f.surely_off, -round(f.surprise, 3), f.seen.share < f.fair)
    )


def bias_lines(report: Report, model: Model) -> Iterator[str]:
    faces = faces_most_off(report, model)
    sure = sum(face.surely_off for face in faces)
    named = faces[: min(max(sure, 3), MOST_FACES)]
    rows = [[row[0], *row[2:]] for row in face_table(report, model, named)]
    yield f"  The faces most off, over {counted(report.throws + report.late, 'throw')}:"
    yield from (f"    {line}" for line in table(rows, "rrrll"))
    if sure > len(named):
        yield f"    and {sure - len(named):,} more that are surely off"
    worst = max(face.worst_case for face in faces)
    yield f"  At worst, a face is off by {worst * 100:.1f} percentage points."


def _faces(report: Report, model: Model) -> list[Face]:
    shares, healthy = (report.shares or {}).items(), model.healthy.tolist()
    return [Face(*pair, fair) for pair, fair in zip(shares, healthy, strict=False)]
