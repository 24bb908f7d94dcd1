"""The first words on the page. Whatever needs attention comes first."""

from collections import Counter
from collections.abc import Callable, Iterator

from deciban.tracking.standings import Group
from deciban.web.dashboard.rows import Section
from deciban.words import counted

Census = Counter[Group]


def headlines(census: Census, lead: Section | None) -> Iterator[tuple[str, str]]:
    """Each with its tone. `lead` is the row of the die that needs attention most."""
    dice = _those(census, lambda each: each.concern != "past")
    past = _those(census, lambda each: each.concern == "past")
    lots = {each.model for each in past if each.code > 0}
    changed = _those(dice, lambda each: each.concern == "changed").total()
    flagged = _those(dice, lambda each: each.code > 0 and each.model not in lots)
    alerted = _those(dice, lambda each: each.concern == "suspicious" and each.code < 1).total()
    name, tone = (lead["die"], lead["tone"]) if lead else ("", "")

    if changed:
        who = name if changed == 1 and tone == "changed" else counted(changed, "die", "dice")
        yield "changed", f"{who} {'has' if changed == 1 else 'have'} changed"
    if count := flagged.total():
        is_lead = count == 1 and tone == "flagged" and lead and lead["model"] not in lots
        who = f"{name} is" if is_lead else counted(count, "die is", "dice are")
        yield "flagged", f"{who} {_word(flagged, 'flagged')}"
    if lots:
        over = _those(census, lambda g: g.model in lots and (g.concern == "past" or g.code != 0))
        bad = _those(over, lambda each: each.code > 0)
        were = "was" if bad.total() == 1 else "were"
        yield (
            "flagged",
            f"{bad.total():,} of {counted(over.total(), 'round')} {were} {_word(bad, 'flagged')}",
        )
    if alerted:
        is_lead = alerted == 1 and not (changed or flagged or lots) and lead
        who = f"{name} has" if is_lead else counted(alerted, "die has", "dice have")
        yield "alert", f"{who} raised an alert"
    if not (changed or flagged or lots or alerted):
        yield _all_quiet(dice)


def tally(census: Census) -> list[tuple[str, str, int]]:
    """The dice by tone, each with a word and a count."""
    parts: dict[str, Census] = {
        tone: Counter() for tone in ("changed", "flagged", "cleared", "open")
    }
    for group, count in census.items():
        tone = {1: "flagged", -1: "cleared", 0: "open"}[group.code]
        if group.concern != "past":
            parts["changed" if group.concern == "changed" else tone][group] = count
    words = {"changed": "changed", "open": "undecided"}
    return [
        (tone, words.get(tone) or _word(groups, tone), groups.total())
        for tone, groups in parts.items()
        if groups or tone != "changed"
    ]


def _all_quiet(dice: Census) -> tuple[str, str]:
    if not (count := dice.total()):
        return "open", "Waiting for the first throw"
    if any(not each.code for each in dice):
        return (
            "open",
            f"Nothing found so far among {count:,} dice" if count > 1 else "No verdict yet",
        )
    who = "The die is" if count == 1 else f"All {count:,} dice are"
    return "cleared", f"{who} {_word(dice, 'cleared')}"


def _those(census: Census, wanted: Callable[[Group], bool]) -> Census:
    return Counter({group: count for group, count in census.items() if count and wanted(group)})


def _word(groups: Census, otherwise: str) -> str:
    """The models' own, if they agree on one."""
    verdicts = {each.verdict for each in groups}
    return verdicts.pop() if len(verdicts) == 1 else otherwise
