"""What the name of a column says that it holds."""

import re
from enum import Enum
from functools import lru_cache

from deciban.files.cells import folded

_COLOURS = (
    "red|green|blue|white|black|yellow|orange|purple|pink|brown|gr[ae]y|gold|silver|clear|teal"
    "|jade|amber|ivory|violet|cyan|magenta"
)


class Role(Enum):
    """Each with the pattern of its names. The first that matches holds."""

    DIE = r"(die|dice|coin)( (id|name|label|no|number))?"
    FACE = (
        r"((die|dice|roll|face|number|first|second|third) )?"
        r"(faces?|results?|outcomes?|values?|val|side|pips|score|rolled)( \d+)?"
    )
    THROW = (  # A face, unless it numbers the rows.
        r"((die|dice|coin|first|second|third) )?(roll|throw|toss|flip|spin|draw)(e?s)?( \d+)?"
    )
    ONE_DIE = rf"({_COLOURS})( (die|dice|coin))?|(\w+ )?d \d+( \w+)?|(die|dice|coin) \w|die \d+"
    LABEL = r"name|id"  # A die, unless it names rows or faces.
    COUNT = r"counts?|n|freq|frequency|tally|times|occurrences|observed"
    MODEL = r"model"
    SIDES = r"(number of |n )?sides"
    ADVANTAGE = r"(dis)?adv(antage)?"
    TIME = r"time|timestamp|datetime|date time"
    TOTAL = r"total|sum"
    NUMBERING = (
        r"((roll|throw|toss|flip|row|trial) )?(#|no|nr|num|number|index)"
        r"|i|row|line|obs|trial|attempt|unnamed 0"
    )
    ASIDE = (
        r"(\w+ )?(date|day|month|year|hour|minute|session|round|turn|game|seq|seed|modifier|notes?"
        r"|comments?|remarks?|player|operator|station|machine|batch|lot|flag)( (id|no|number))?"
        r"|(is|has) .+"
    )
    UNKNOWN = r"(?s:.*)"


_COUNTED = re.compile(
    r"\b(counts?|freq(uency)?|tally|times|occurrences|how (many|often)|qty|quantity|number of"
    r"|users|visitors|subjects|samples|hits)\b"
)


def key(name: str) -> str:
    """A column's name as it is compared: `Die_ID`, `dieId` and `die id` are the same."""
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=[\d#])", " ", name[:200])
    return " ".join(re.sub(r"[_.:()-]", " ", folded(apart)).split())


@lru_cache(maxsize=1_024)
def role_of(name: str) -> Role:
    text = key(name)
    return next(role for role in Role if re.fullmatch(role.value, text))


def is_known(name: str) -> bool:
    """Whether a cell is surely a column's name. One such as `red` may also be a die's."""
    return role_of(name) not in (Role.UNKNOWN, Role.ONE_DIE, Role.TOTAL, Role.NUMBERING)


def sounds_counted(name: str) -> bool:
    return role_of(name) is Role.COUNT or bool(_COUNTED.search(key(name)))


def sides_in(text: str) -> int | None:
    """The kind of die that a name such as `red d20` states."""
    found = re.search(r"(?i)(?<![a-z\d])1?d(\d{1,3})(?![a-z\d])", text)
    return int(found[1]) if found and int(found[1]) > 1 else None
