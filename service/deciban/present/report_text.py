"""One report in plain words, for a person who knows no statistics."""

import textwrap
from collections.abc import Iterator

import msgspec

from deciban.errors import shown
from deciban.inference.blocks import FEWEST
from deciban.inference.models.model import Model
from deciban.inference.planning.remaining import throws_to_clear
from deciban.inference.reports import Event, Report, is_inexact, noun_of
from deciban.present.faces_text import bias_lines, face_table, faces_most_off
from deciban.present.stretches import (
    as_of,
    current,
    has_recovered,
    has_turned,
    is_contradicted,
)
from deciban.present.terminal import printable, table
from deciban.words import counted, listed, odds, percent

WIDTH = 100

_ALERTS = {
    "changed": "its latest throws look wrong. It may have been swapped or damaged.",
    "recovered": "what was wrong looks right again. A smaller fault would take longer to show.",
    "stuck": "one face came up too many times running to be chance. Check the die or its sensor.",
    "dependent": "a throw repeats the one before it too often or too seldom. The error rates "
    "hold only for independent throws, so check how the die is thrown and recorded.",
    "unpaired": "much of one arm had nothing to be compared with.",
    "unknown": "a face came up that the model lacks.",
    "refused": "its input keeps being refused. The topic `errors` and the log say why.",
    "totals": "its counts look like running totals.",
    "wild": "a value was so far from the rest that it was set aside. Check the sensor.",
}
_OF_ANY_THING = {
    " It may have been swapped or damaged.": "",
    "Check the die or its sensor": "Check its sensor",
    "how the die is thrown and recorded": "how they are recorded",
    " A die can be right on average and still be loaded.": "",
    "A fair die gets": "One that is right gets",
    "A die that far off": "One that far off",
    "its fair share": "its own share",
    "it is loaded, and not yet enough to call it fair": "it is off, and not yet enough to clear it",
}
"""What is said of a die, and what is said in its place of a release, a lot or a part."""
_HOLDS = {
    "unpaired": "over a quarter of an arm could not be compared. Give each message its `time`, and "
    "check that both arms report every period.",
    "unknown": "over 1% of its throws show faces that the model lacks. Add or drop them.",
    "totals": "its counts look like running totals. If so, send `totals`, and reset it.",
    "periods": "a series needs five periods, unless it is closed.",
    "changed": "it has changed, so it cannot be cleared.",
    "silent": "its latest throws are all of one arm, so it cannot be cleared.",
    "wild": "too many wild values are set aside. Mend the sensor, and reset it; or if they are "
    "real, as time-outs are, compare `quantiles`.",
    "values": "each arm needs 300 values, and as many again after a wild one, unless it is closed.",
    "stuck": "one value keeps coming, as from a sensor that has stuck.",
    "flat": "its values must differ from one to the next 20 times, to show how they vary.",
    "runs": "its arms have come in too few turns to compare, unless it is closed.",
    "outlier": "a few values so far out hide all the rest. If they are wrong, reset it.",
    "gap": "hardly any values lie near a quantile, so it cannot be placed. Choose another.",
    "zero": "the first arm's mean is about 0, so no share of it is a tolerance. Give a `margin`.",
}


def describe(report: Report, model: Model) -> str:
    """What is known about one die."""
    lines = [headline(in_its_words(report, model))]
    for sentence in sentences(report, model):
        lines += wrapped(sentence)
    if report.throws and faces_most_off(report, model):
        lines += bias_lines(report, model)
    if report.summary and (report.comparisons or "quantiles" in model.definition):
        rows = face_table(report, model)
        lines += [f"    {line}" for line in table(rows, "l".ljust(len(rows[0]), "r"))]
    return "\n".join(map(printable, lines))


def sentences(report: Report, model: Model) -> Iterator[str]:
    for sentence in _sentences(report, model):
        for of_a_die, plain in _OF_ANY_THING.items() if model.noun != "die" else ():
            sentence = sentence.replace(of_a_die, plain)
        yield sentence


def in_its_words(report: Report, model: Model) -> Report:
    """Only a die is called loaded."""
    verdict = verdict_word(report.verdict, model)
    return report if verdict == report.verdict else msgspec.structs.replace(report, verdict=verdict)


def verdict_word(verdict: str, model: Model) -> str:
    is_ours = "loaded" not in model.definition.get("hypotheses", ())
    return "off" if verdict == "loaded" and model.noun != "die" and is_ours else verdict


def plural_of(noun: str) -> str:
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return f"{noun[:-1]}ies"
    return (
        "dice" if noun == "die" else noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")
    )


def _sentences(report: Report, model: Model) -> Iterator[str]:
    if report.change:
        yield f"Now {report.change}."
    elif report.recent and report.recent.throws and report.recent.estimate and report.now != 1:
        since = model.rule.explain(as_of(report, report.recent)).bias
        if since:
            latest = counted(report.recent.throws, noun_of(report))
            yield f"In the {latest} since it recovered, {since}."
    yield from _gaps(report, model)
    if report.late and has_turned(report) and not (report.estimate or report.comparisons):
        yield f"Of its first {counted(report.throws, 'throw')}:"
        yield from _meaning(report, model)
    else:
        figures = current(report)
        if report.late and has_turned(report):  # What its verdict promised no longer holds.
            if not model.takes_numbers:  # Their own words say over how many.
                yield f"Over all its {counted(figures.throws, 'throw')}:"
            figures = msgspec.structs.replace(figures, code=0)
        elif figures.posterior != report.posterior:  # It is not the chance at the verdict.
            yield f"Over all its {counted(figures.throws, noun_of(report))}:"
        yield from _meaning(report, model, figures)
    is_inside = report.lower is not None and report.lower < report.log_odds < report.upper
    if report.code and is_inside and model.bounds.decides_at_max:
        yield "The round reached max_throws, so its verdict is only the likelier side."
    if is_contradicted(report):
        yield "That speaks against its verdict. To test it afresh, reset it and go on."
    yield from (*_diagnosis(report), *_alerts(report))


def _gaps(report: Report, model: Model) -> Iterator[str]:
    """What its figures leave out, or allow for."""
    if report.held and report.code and not report.silent:
        yield f"It is not known to be right now. Lately, {_HOLDS[report.held]}"
    elif report.held and not report.code and (report.throws or report.held != "periods"):
        yield f"There can be no verdict now: {_HOLDS[report.held]}"
    by_arm = (report.summary or {}).values() if model.arms else [report.summary or {}]
    if aside := sum(each.get("set_aside", 0) for each in by_arm):
        yield f"Set aside as wild, and in no figure: {counted(aside, 'value')}."
    if report.silent:
        yield f"Nothing has come lately from {report.silent}, so the latest throws are not judged."
    if report.waiting:
        yield (
            f"{counted(report.waiting, 'throw waits', 'throws wait')} for later periods. "
            "If there will be none, `deciban close` judges them."
        )
    if report.unpaired:
        arms = (f"{count:,} of {arm}" for arm, count in report.unpaired.items() if count)
        yield f"Not compared, as too late or with none of the other arm's: {listed(arms)}."
    if report.unknown:
        faces = (f"{shown(face)} ({count:,})" for face, count in report.unknown.items())
        yield f"Not counted, since the model lacks them: {listed(faces)}."
    if report.scatter and report.scatter >= 1.5:
        yield (
            f"Its periods vary {report.scatter:,.1f} times as much as independent throws would, "
            "which is allowed for."
        )
    is_brief = report.periods and report.periods < FEWEST and not model.takes_numbers
    if report.code and report.periods and is_brief and not report.late:
        yield (
            f"It has only {counted(report.periods, 'period')}, too few to test across, so this "
            "goes by the exact evidence and the scatter seen. A burst could mislead it."
        )


def progress(report: Report, model: Model) -> str:
    """Where a round stands, in a line."""
    if report.decision != "open":
        return headline(report)
    side = "for" if report.log_odds > 0 else "against"
    standing = f"{odds(report.log_odds)} {side} {model.verdicts.suspicion}"
    so_far = counted(report.throws, noun_of(report))
    return f"{so_far}: {standing}{model.rule.explain(report).progress}"


def title(report: Event) -> str:
    return report.die if report.round == 1 else f"{report.die} (round {report.round:,})"


def headline(report: Report) -> str:
    noun, total = noun_of(report), f" of {report.throws + report.late:,}"
    state = f"undecided after {counted(report.throws, noun)}"
    if report.code:
        state = f"{report.verdict} at {noun} {report.throws:,}{total if report.late else ''}"
    if report.watch == "changed":
        state = f"changed; it {'was' if report.code else 'is'} {state}"
    elif has_recovered(report):
        state = f"recovered; it was {state}"
    if report.silent:
        state += f", but {report.silent} is silent"
    elif report.code and report.held:
        state += ", but its latest throws could not all be judged"
    elif is_contradicted(report):
        state += ", but its later throws disagree"
    return f"{title(report)}: {state} (model {report.model})"


def standing(report: Report) -> str:
    """The verdict, which is never shown alone once the die has turned."""
    verdict = "inconclusive" if report.decision == "inconclusive" else report.verdict
    if report.watch == "changed":
        return f"changed (was {verdict})"
    return f"recovered (was {verdict})" if has_recovered(report) else verdict


def wrapped(text: str, indent: str = "  ") -> list[str]:
    return textwrap.wrap(printable(text), WIDTH, initial_indent=indent, subsequent_indent=indent)


def _meaning(report: Report, model: Model, figures: Report | None = None) -> Iterator[str]:
    rule = model.rule
    yield from rule.explain(figures or report).meaning
    if is_inexact(report):
        yield "It is not exact: the throws prove a difference, but one inside the tolerance."
    if report.decision == "inconclusive":
        end = (
            "reached the model's max_throws" if report.throws >= model.max_throws else "was closed"
        )
        yield f"The round {end} before the evidence was enough."
    elif not report.held and (more := throws_to_clear(model, report)):
        needed = counted(more, "more throw")
        yield f"If it is {rule.verdicts.cleared}, showing that takes about {needed}."
        if report.throws + more > model.max_throws:
            yield f"The model stops at {model.max_throws:,} throws, which may be too few."


def _diagnosis(report: Report) -> Iterator[str]:
    for kind, values in (report.readings or {}).items():
        read = (value + f" ({times:,} times)" * (times > 1) for value, times in values.items())
        yield f"Reading of {kind}: {listed(read)}."
    if report.posteriors:
        ranked = sorted(report.posteriors.items(), key=lambda pair: -pair[1])
        yield f"Likeliest first: {', '.join(f'{name} {percent(p)}' for name, p in ranked)}."
    if report.action and report.utilities:
        worth = ", ".join(f"{name} {value:,.4g}" for name, value in report.utilities.items())
        yield f"Best action: {report.action}. On average each is worth: {worth}."


def _alerts(report: Report) -> Iterator[str]:
    for alert in (each for each in report.alerts or () if each.kind != "arm"):
        meaning = _ALERTS[alert.kind]
        if report.summary is not None:
            meaning = meaning.replace("face came up", "value came")
        yield f"Alert at {noun_of(report)} {alert.throw:,}, {alert.kind}: {meaning}"
