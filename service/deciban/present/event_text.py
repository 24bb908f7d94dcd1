"""A decision or an alert in a line, for a terminal or a chat."""

import html
from collections.abc import Callable

from deciban.inference.models.model import Model
from deciban.inference.reports import Alert, Event, Report, is_inexact, noun_of
from deciban.inference.rules.base import face_most_off
from deciban.present.terminal import printable
from deciban.words import counted

_NO_BREAK = "\N{WORD JOINER}"
_DEFUSED = str.maketrans({"`": "'", "@": f"@{_NO_BREAK}", "[": "(", "]": ")"})


def told(event: Event, quoted: Callable[[str], str] = str) -> str:
    """`quoted` is given all that a user or a sender wrote."""
    die = quoted(event.die) + (f" (round {event.round:,})" if event.round > 1 else "")
    if isinstance(event, Alert):
        return f"{die}: {event.kind} at throw {event.throw:,}. {quoted(event.message)}"
    verdict = event.verdict if event.code else event.decision
    throws = counted(event.throws, noun_of(event))
    caveat = ", though not exact," if is_inexact(event) else ""
    return f"{die}: {quoted(verdict)}{caveat} after {throws} (model {quoted(event.model)})"


def for_chat(event: Event, model: Model | None = None) -> str:
    """For Slack and its like, which read `<`, `>` and `&` as markup."""
    return html.escape(for_any_service(event, model), quote=False)


def for_any_service(event: Event, model: Model | None = None) -> str:
    """With a finding's `model`, it also says how far off the die is."""
    text = told(event, _defused)
    if model and isinstance(event, Report) and event.throws:
        size = model.rule.explain(event).bias
        if not (size or model.takes_numbers or model.arms):
            size = face_most_off(event, model.healthy)
        text += f". {_defused(size)}" if size else ""
    return text


def _defused(text: str) -> str:
    """Slack and Markdown make no mention, link or style of what stands in backticks."""
    plain = printable(text).translate(_DEFUSED).replace("://", f":{_NO_BREAK}//")
    return text if text.isalnum() else f"`{plain}`"
