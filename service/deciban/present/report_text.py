"""One report in plain words, for a person who knows no statistics."""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from deciban.inference.models.model import Model
from deciban.inference.models.presets import preset_name
from deciban.inference.planning.remaining import throws_to_clear
from deciban.inference.rules.fit import UnknownBias
from deciban.present.terminal import printable
from deciban.protocol.reports import Report, Share

WIDTH = 100
MOST_FACES = 8

_ALERTS = {
    "changed": "the die was cleared, but its later throws look biased. It may have been swapped "
    "or damaged; test it again.",
    "stuck": "one face came up too many times running to be chance. Check the die or its sensor.",
    "dependent": "a throw repeats the one before it too often or too seldom. The error rates "
    "hold only for independent throws, so check how the die is thrown and recorded.",
}


@dataclass(frozen=True)
class Face:
    """How often a face came up, beside how often it should."""

    name: str
    seen: Share
    fair: float

    @property
    def surprise(self) -> float:
        return abs(self.seen.share - self.fair) / math.sqrt(self.fair * (1 - self.fair) + 1e-12)

    @property
    def surely_off(self) -> bool:
        return not self.seen.low - 1e-6 <= self.fair <= self.seen.high + 1e-6

    @property
    def worst_case(self) -> float:
        return max(self.seen.high - self.fair, self.fair - self.seen.low)


def describe(report: Report, model: Model | None) -> str:
    """What is known about one die. Without its model, what only the model can tell is left out."""
    model = model or _preset_of(report)
    lines = [headline(report)]
    for sentence in (*_meaning(report, model), *_diagnosis(report), *_alerts(report)):
        lines += wrapped(sentence)
    if report.shares and report.throws:
        lines += _bias(report, model) if model else _shares(report.shares)
    return "\n".join(map(printable, lines))


def title(report: Report) -> str:
    return report.die if report.round == 1 else f"{report.die} (round {report.round:,})"


def headline(report: Report) -> str:
    name = title(report)
    if not report.code:
        return f"{name}: undecided after {counted(report.throws, 'throw')} (model {report.model})"
    total = f" of {report.throws + report.late:,}" if report.late else ""
    return f"{name}: {report.verdict} at throw {report.throws:,}{total} (model {report.model})"


def faces_most_off(report: Report, model: Model) -> list[Face]:
    shares = (report.shares or {}).items()
    faces = (Face(*pair, fair) for pair, fair in zip(shares, model.pmfs[0].tolist(), strict=False))
    # Of two faces equally far off, as a coin's are, the one that comes too often says more.
    return sorted(
        faces, key=lambda f: (not f.surely_off, -round(f.surprise, 3), f.seen.share < f.fair)
    )


def more_throws(report: Report, model: Model) -> int | None:
    """About how many more throws would clear a fair die, to two figures."""
    more = throws_to_clear(model, list(report.counts.values()), report.log_odds)
    return more and round(more, 2 - len(str(more)))


def counted(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def percent(share: float) -> str:
    """With enough digits that a near certainty does not read as a certainty."""
    if share <= 1e-6 or share >= 1 - 1e-6:
        return "under 0.001%" if share < 0.5 else "over 99.999%"
    return f"{share:.{max(1, -1 - math.floor(math.log10(min(share, 1 - share))))}%}"


def odds(log_odds: float) -> str:
    """The larger side's odds: "12 to 1"."""
    if abs(log_odds) > math.log(1e9):
        return "over a billion to 1"
    ratio = math.exp(abs(log_odds))
    return f"{ratio:,.{1 if ratio < 9.95 else 0}f} to 1"


def wrapped(text: str, indent: str = "  ") -> list[str]:
    return textwrap.wrap(printable(text), WIDTH, initial_indent=indent, subsequent_indent=indent)


def _preset_of(report: Report) -> Model | None:
    preset = Model.load(report.model) if preset_name(report.model) else None
    return preset if preset and preset.digest == report.model_digest else None


def _meaning(report: Report, model: Model | None) -> Iterator[str]:
    if report.posterior is None:
        yield from _unknown_bias(report, model)
    else:
        yield from _known_bias(report, report.posterior, model)
    if report.decision == "inconclusive":
        yield "The round reached the model's max_throws before the evidence was enough."
    elif report.decision == "open" and model and (more := more_throws(report, model)):
        needed = counted(more, "more throw")
        yield f"If it is {model.verdicts[0]}, showing that takes about {needed}."
        if report.throws + more > model.rule.max_throws:
            yield f"The model stops at {model.rule.max_throws:,} throws, which may be too few."


def _unknown_bias(report: Report, model: Model | None) -> Iterator[str]:
    if report.decision == "accept":
        yield (
            "Its faces do not come up as often as they should. A fair die gets this verdict "
            f"at most 1 time in {math.exp(report.upper):,.0f}."
        )
    elif report.decision != "reject":
        yield "There is no proof that it is loaded, and not yet enough to call it fair."
    elif model and isinstance(rule := model.rule, UnknownBias):
        same = rule.tolerance.min() == rule.tolerance.max()
        limit = f"{rule.tolerance[0] * 100:g}% of its fair share" if same else "its tolerance"
        yield (
            f"No face is off by as much as {limit}. A die that far off gets this verdict "
            f"at most 1 time in {math.exp(-rule.edge_bound):,.0f}."
        )


def _known_bias(report: Report, posterior: float, model: Model | None) -> Iterator[str]:
    if model is None:
        yield f"The chance that the model's first hypothesis is wrong is {percent(posterior)}."
    elif len(model.hypotheses) == 2:
        yield f"The chance that it is {model.hypotheses[1]} is {percent(posterior)}."
    if report.decision == "reject":
        yield "The model looks only for the bias that it describes, not for any other."


def _diagnosis(report: Report) -> Iterator[str]:
    if report.posteriors:
        ranked = sorted(report.posteriors.items(), key=lambda pair: -pair[1])
        yield f"Likeliest first: {', '.join(f'{name} {percent(p)}' for name, p in ranked[:6])}."
    if report.action and report.utilities:
        worth = ", ".join(f"{name} {value:,.4g}" for name, value in report.utilities.items())
        yield f"Best action: {report.action}. On average each is worth: {worth}."


def _alerts(report: Report) -> Iterator[str]:
    for alert in report.alerts or ():
        yield f"Alert at throw {alert.throw:,}, {alert.kind}: {_ALERTS[alert.kind]}"


def _bias(report: Report, model: Model) -> Iterator[str]:
    faces = faces_most_off(report, model)
    sure = sum(face.surely_off for face in faces)
    listed = faces[: min(max(sure, 3), MOST_FACES)]
    width = max(4, *(len(face.name) for face in listed))
    yield f"  The faces most off, over {counted(report.throws + report.late, 'throw')}:"
    yield f"    {'face':>{width}}  came up  should be  true share (95% sure)"
    for face in listed:
        seen = face.seen
        note = "too often" if seen.share > face.fair else "too seldom"
        yield (
            f"    {face.name:>{width}}  {seen.share:7.1%}  {face.fair:9.1%}  "
            f"{seen.low:5.1%} to {seen.high:<12.1%}  {note if face.surely_off else ''}"
        ).rstrip()
    if sure > len(listed):
        yield f"    and {sure - len(listed):,} more that are surely off"
    worst = max(face.worst_case for face in faces)
    yield f"  At worst, a face is off by {worst * 100:.1f} percentage points."


def _shares(shares: dict[str, Share]) -> list[str]:
    ranked = sorted(shares.items(), key=lambda pair: -pair[1].share)
    parts = [f"{face} in {s.share:.1%} ({s.low:.1%} to {s.high:.1%})" for face, s in ranked]
    if len(parts) > MOST_FACES:
        parts[MOST_FACES // 2 : -MOST_FACES // 2] = ["..."]
    return wrapped(f"The faces came up, with each true share 95% sure: {', '.join(parts)}.")
