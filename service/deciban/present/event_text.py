"""A decision or an alert in a line, for a terminal or a chat."""

import html
from collections.abc import Callable

from deciban.inference.reports import Alert, Event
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
    throws = counted(event.throws, "throw")
    return f"{die}: {quoted(verdict)} after {throws} (model {quoted(event.model)})"


def for_chat(event: Event) -> str:
    """Slack and Markdown make no mention, link or style of what stands in backticks."""
    return told(event, lambda text: text if text.isalnum() else f"`{_defused(text)}`")


def _defused(text: str) -> str:
    plain = printable(text).translate(_DEFUSED).replace("://", f":{_NO_BREAK}//")
    return html.escape(plain, quote=False)
