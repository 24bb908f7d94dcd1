"""Many reports in plain words: the answer, then a table with the strongest evidence on top."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal

from deciban.inference.models.model import Model
from deciban.inference.odds_ratio import UNBOUNDED
from deciban.inference.planning.remaining import throws_to_clear
from deciban.inference.reports import Estimate, Report
from deciban.present.faces_text import faces_most_off
from deciban.present.report_text import describe, headline, plural_of, standing, title, wrapped
from deciban.present.stretches import average_of, current, has_recovered
from deciban.present.terminal import table
from deciban.words import counted, decimals, figure, listed

FEW = 3
"""Up to this many rounds are each described in full."""
ROWS = 100


def summarise(reports: Sequence[Report], models: Mapping[str, Model]) -> str:
    """`models` are by digest."""
    if len(reports) < 2:
        return "".join(describe(report, models[report.model_digest]) for report in reports)
    lines = [line for text in answer(reports, models) for line in wrapped(text, indent="")]
    if len(reports) <= FEW:
        details = (_in_full(report, models[report.model_digest]) for report in _ranked(reports))
        return "\n\n".join(["\n".join(lines), *details])
    return "\n\n".join(["\n".join(lines), as_table(_ranked(reports), models)])


def as_table(ranked: Sequence[Report], models: Mapping[str, Model], most: int = ROWS) -> str:
    rows, notes = _rows(ranked, models, most)
    sides = "".join("r" if "throw" in name or name == "at worst" else "l" for name in rows[0])
    return "\n\n".join(["\n".join(table(rows, sides)), *notes])


def _in_full(report: Report, model: Model) -> str:
    mean = None if report.estimate else average_of(report, model)
    return describe(report, model) + (f"\n  Its average is {_interval(mean)}." if mean else "")


def _interval(estimate: Estimate | None, *, may_be_open: bool = False) -> str:
    """With enough digits to tell its ends apart."""
    if estimate is None:
        return ""
    width, ends = estimate.high - estimate.low, (estimate.value, estimate.low, estimate.high)
    value, low, high = map(figure, ends)
    if 0 < width < abs(estimate.value) / 200:
        value, low, high = (f"{each:,.{decimals(width, 2)}f}" for each in ends)
    is_open = may_be_open and estimate.high >= UNBOUNDED
    return f"{value} ({low} {'up' if is_open else f'to {high}'})"


def ranked_rows(
    reports: Sequence[Report], models: Mapping[str, Model]
) -> tuple[list[list[str]], list[str]]:
    """A table with its header and no empty column, and the notes that go under it."""
    return _rows(_ranked(reports), models, ROWS)


def _rows(
    ranked: Sequence[Report], models: Mapping[str, Model], most: int
) -> tuple[list[list[str]], list[str]]:
    notes = []
    urgent = sorted(range(len(ranked)), key=lambda at: (ranked[at].code < 1, not ranked[at].alerts))
    rows = [_row(ranked[at], models[ranked[at].model_digest]) for at in sorted(urgent[:most])]
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    if len(ranked) > most:
        notes.append(f"... and {len(ranked) - most:,} more. --csv and --json give them all.")
    if "more throws" in names:
        notes.append("More throws: about how many it would take to clear the die, if it is fair.")
    if {"average", "odds ratio", "ratio of means", "difference"} & set(names):
        notes.append("In brackets is where the true value lies (95% sure).")
    if "at worst" in names:
        notes.append("At worst: the most that any face can be off, in percentage points.")
    if any(
        each.estimate and each.code < 0 and len(each.counts) > 2 and not each.arms
        for each in ranked
    ):
        notes.append("Within is about the average alone. Such a die can still be loaded.")
    return [names, *([row[name] for name in names] for row in rows)], notes


def _ranked(reports: Sequence[Report]) -> Sequence[Report]:
    one_die = len({report.die for report in reports}) == 1  # Its rounds read best in order.
    return reports if one_die else sorted(reports, key=_evidence)


def _evidence(report: Report) -> tuple[float, float]:
    """What is wrong now comes first, and then the evidence of all the throws decides."""
    now = report.code if report.now is None else report.now
    rank = -0.5 if now == 1 and report.code < 1 else 0.5 if has_recovered(report) else -now
    return rank, report.upper - current(report).log_odds


def answer(reports: Sequence[Report], models: Mapping[str, Model]) -> Iterator[str]:
    if len(ranked := _ranked(reports)) == 1:
        yield headline(ranked[0])
        return
    dice = len({report.die for report in ranked})
    nouns = {models[report.model_digest].definition.get("noun", "die") for report in ranked}
    plural = plural_of(nouns.pop()) if len(nouns) == 1 else "dice"
    everything = f"{len(ranked):,} {plural if dice == len(ranked) else 'rounds'}"
    accepted = [each for each in ranked if each.code == 1 and not has_recovered(each)]
    recovered = [title(report) for report in ranked if has_recovered(report)]
    changed = [report for report in ranked if report.code != 1 and report.watch == "changed"]
    others = [report for report in ranked if report.code != 1 and report.watch != "changed"]
    for verdict in dict.fromkeys(report.verdict for report in accepted):
        found = [report for report in accepted if report.verdict == verdict]
        names = [title(each) if dice > 1 else f"round {each.round:,}" for each in found]
        yield f"{_are(len(names), f' of {everything}')} {verdict}: {listed(names, 12)}."
    if changed:
        names = [title(each) for each in changed]
        after = " after passing" if all(each.code for each in changed) else ""
        yield f"{len(changed):,} of {everything} changed{after}: {listed(names, 12)}."
    if recovered:
        yield f"{len(recovered):,} of {everything} recovered: {listed(recovered, 12)}."
    if others:
        whom = (
            f"the other {len(others):,}"
            if len(others) < len(ranked)
            else f"any of the {everything}"
        )
        verdicts = Counter(report.verdict for report in others)
        parts = (f"{_are(count)} {verdict}" for verdict, count in verdicts.items())
        yield f"No proof against {whom}: {listed(parts)}."
    alarms = sum(models[report.model_digest].rule.bounds.false_alarms for report in ranked)
    shown = format(Decimal(f"{alarms:.2g}"), ",f")
    yield f"Among {everything} with nothing wrong, expect at most {shown} false alarms on average."
    if kinds := Counter(alert.kind for report in ranked for alert in report.alerts or ()):
        parts = (f"{count:,} {kind} ({_MEANINGS[kind]})" for kind, count in kinds.items())
        yield f"{counted(kinds.total(), 'alert')}: {listed(parts)}."


_MEANINGS = {
    "changed": "it went wrong after its decision",
    "recovered": "it looked right again",
    "stuck": "the same too many times running",
    "dependent": "throws are not independent, so the error rates do not hold",
    "unpaired": "much of an arm could not be compared",
    "unknown": "a face that the model lacks",
    "refused": "its input kept being refused",
    "totals": "its counts look like running totals",
    "wild": "a value far from the rest was set aside",
    "arm": "an arm was settled before the others",
}


def _are(count: int, of: str = "") -> str:
    return f"{count:,}{of} {'is' if count == 1 else 'are'}"


def _row(report: Report, model: Model) -> dict[str, str]:
    faces = faces_most_off(report, model) if report.throws else []
    more, mean = throws_to_clear(model, report), average_of(report, model)
    biases = (f"{f.name}: {f.written(f.seen.share)} (fair {f.written(f.fair)})" for f in faces)
    between, comparisons = current(report).estimate, (report.comparisons or {}).items()
    is_of_means, has_margin = (
        model.takes_numbers and model.arms,
        "margin" in model.definition["stop"],
    )
    return {
        "die": title(report),
        "model": report.model,
        "verdict": standing(report),
        "at throw": f"{report.throws:,}" if report.decision != "open" else "",
        "throws": f"{report.throws + report.late:,}",
        "average": _interval(mean),
        "odds ratio": _interval(between if report.arms else None, may_be_open=True),
        "ratio of means": _interval(between if is_of_means and not has_margin else None),
        "difference": _interval(between if is_of_means and has_margin else None),
        "arms that differ": listed(arm for arm, each in comparisons if each.code > 0),
        "face most off": next(biases, ""),
        "at worst": f"{100 * max(face.worst_case for face in faces):.1f}" if mean and faces else "",
        "more throws": f"{more:,}" if more else "",
        "likeliest": report.map or "",
        "action": report.action or "",
        "alerts": ", ".join(f"{each.kind} at {each.throw:,}" for each in report.alerts or ()),
    }
