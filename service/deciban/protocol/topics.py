"""The topic names. A die id or source in a topic is percent-encoded, so any id is safe."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest
from urllib.parse import quote

from deciban.errors import InputError, shown

SAMPLE = "$sample"
"""The last level of an empty message that a worker sends itself. No encoded id looks like it."""


@dataclass(frozen=True)
class Topics:
    prefix: str

    def __post_init__(self) -> None:
        prefix = self.prefix
        plain = prefix.isprintable() and not set(prefix) & set("+#") and prefix[:1] != "$"
        if not plain or len(prefix) > 200 or not all(prefix.split("/")):
            raise InputError(
                f"--prefix {shown(prefix)} must be plain topic levels, such as lab/dice: "
                "no +, # or $, and no empty level."
            )

    def __call__(self, kind: str, name: str | None = None) -> str:
        """`topics("status")`, or `topics("decisions", die)`."""
        topic = f"{self.prefix}/{kind}"
        return topic if name is None else f"{topic}/{quote(name, safe='')}"

    def split(self, topic: str) -> tuple[str, str] | None:
        """A topic's kind and the still encoded rest, or None if it is not under the prefix."""
        if not topic.startswith(f"{self.prefix}/"):
            return None
        kind, _, rest = topic[len(self.prefix) + 1 :].partition("/")
        return kind, rest


def overlap(one: str, other: str) -> bool:
    """Whether some topic matches both filters. A topic is a filter that matches only itself."""
    return _cover(one, other) is not None


def without_overlap(filters: Iterable[str]) -> list[str]:
    """Filters that cover these, with no topic matching two: a broker may send one copy a match."""
    apart: list[str] = []
    for wanted in filters:
        while other := next((each for each in apart if overlap(each, wanted)), None):
            apart.remove(other)
            wanted = _cover(other, wanted) or wanted
        apart.append(wanted)
    return apart


def _cover(one: str, other: str) -> str | None:
    """The narrowest filter that covers two that overlap, or None if they do not."""
    levels: list[str] = []
    for a, b in zip([*one.split("/"), None], [*other.split("/"), None], strict=False):
        if "#" in (a, b):
            return "/".join([*levels, "#"])
        if a is None or b is None:
            return "/".join(levels) if a == b else None
        if a != b and "+" not in (a, b):
            return None
        levels.append(a if a == b else "+")
    return None


def covers(wide: str, narrow: str) -> bool:
    """Whether one filter matches every topic that another does."""
    for outer, inner in zip_longest(wide.split("/"), narrow.split("/")):
        if outer == "#":
            return True
        if outer is None or inner in (None, "#") or outer not in ("+", inner):
            return False
    return True
