"""A table's columns: what their names say that they hold, and what their first cells are like."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, lru_cache
from itertools import pairwise

from deciban.errors import InputError, shown
from deciban.sources.files.cells import KnownFaces, Row, folded, is_moment, is_number, most, whole
from deciban.words import listed

_COLOURS = (
    "red|green|blue|white|black|yellow|orange|purple|pink|brown|gr[ae]y|gold|silver|clear|teal"
    "|jade|amber|ivory|violet|cyan|magenta"
)
_REMARKS = re.compile(r"(\w+ )?(notes?|comments?|remarks?|status|description)")
_OF_EXPERIMENTS = re.compile(r"variant|variation|arm|group|(user|visitor|customer) ?id")
_MARKS = re.compile(r"([|/\\ilx*#])(\1|[ /])*", re.IGNORECASE)
_PERIOD = re.compile(r"(\w+ )?(second|minute|hour|day|date|week|month|year|period|interval|ts)")
_AMOUNT = re.compile(r"[+-]?\d+([\s,.']\d{3})*([.,]0*|([.,]\d+)?e[+-]?\d+)?", re.IGNORECASE)
_FORMULA = re.compile(
    r"(?i)\d{0,3}d\d{1,3}((k[hl]?|d[hl]|ro?|!)\d*)?( ?[+-] ?\w+)*|(dis)?advantage|damage"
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
    TIME = r"time|time ?stamp|date ?time"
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
    DERIVED = (  # Worked out from the throws, or about something else.
        r"(.* )?(cum|cumul\w*|running|so far|to date|share|percent\w*|pct|%|rate|ratio|proportion"
        r"|prob\w*|expected|avg|average|mean|ci|streak|id|uuid|price|cost|revenue|amount|spend"
        r"|usd|eur|payout|winnings|bet|stake|balance|profit)( .*)?|.*[%$€£].*|p|p value"
        r"|.+s ?/ ?(s|sec|min|h)"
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
    return bool(_OF_EXPERIMENTS.fullmatch(key(name))) or role_of(name) not in (
        Role.UNKNOWN,
        Role.ONE_DIE,
        Role.TOTAL,
        Role.NUMBERING,
        Role.DERIVED,
    )


def sounds_counted(name: str) -> bool:
    role = role_of(name)
    return role is Role.COUNT or (role is not Role.DERIVED and bool(_COUNTED.search(key(name))))


def place_of(option: str, name: str, header: Row, width: int) -> int:
    """Of the column that an option gives, by its name or by its number from 1."""
    found = [place for place, each in enumerate(header) if each and key(each) == key(name)]
    if len(found) == 1:
        return found[0]
    if 1 <= (number := whole(name) or 0) <= width:
        return number - 1
    names = listed([shown(each.strip()) for each in header if each.strip()], 20)
    raise InputError(
        f"{option}: {'several columns are' if found else 'no column is'} named {shown(name)}. "
        + (f"Name or number one of {names}." if names else "Give its number.")
    )


def sides_in(text: str) -> int | None:
    """The kind of die that a name such as `red d20` states."""
    found = re.search(r"(?i)(?<![a-z\d])1?d(\d{1,3})(?![a-z\d])", text)
    return int(found[1]) if found and int(found[1]) > 1 else None


@dataclass(eq=False)
class Column:
    place: int
    name: str
    """Empty if it has none."""
    cells: list[str]
    """In the table's first rows."""
    is_unique: bool = True
    """Whether no other column has its name."""

    def __str__(self) -> str:
        return shown(self.name) if self.name and self.is_unique else f"column {self.place + 1}"

    @property
    def argument(self) -> str:
        """How an option names it."""
        usable = self.name[:1].isalnum() and self.name.isprintable() and len(self.name) < 40
        return self.name if usable and self.is_unique else str(self.place + 1)

    @cached_property
    def role(self) -> Role:
        return role_of(self.name)

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @cached_property
    def distinct(self) -> set[str]:
        return set(self.filled)

    @property
    def repeats(self) -> bool:
        return len(self.distinct) < len(self.filled)

    @property
    def has_groups(self) -> bool:
        return 1 < len(self.distinct) <= len(self.filled) / 3

    @cached_property
    def is_moments(self) -> bool:
        return most(is_moment(cell) or 10**9 <= (whole(cell) or 0) < 2e12 for cell in self.filled)

    @property
    def is_period(self) -> bool:
        """Whether it says when, by its name or its cells."""
        return self.role is Role.TIME or self.is_moments or bool(_PERIOD.fullmatch(key(self.name)))

    @cached_property
    def could_count(self) -> bool:
        """Whether it holds numbers, even ones such as `1,000` that a count may not be."""
        return not self.is_moments and most(bool(_AMOUNT.fullmatch(cell)) for cell in self.filled)

    @property
    def is_marks(self) -> bool:
        """Whether it holds strokes, such as `||||`."""
        strokes = most(bool(_MARKS.fullmatch(cell)) for cell in self.filled)
        strokes |= set("".join(self.filled)) == {"1"} and max(map(len, self.filled)) > 2
        return strokes and self.role is not Role.DIE and max(map(len, self.filled)) > 1

    @cached_property
    def formulas(self) -> list[str]:
        """Its cells that are dice, as in `d6` or `2d20kh`."""
        return sorted(filter(_FORMULA.fullmatch, self.distinct))

    def is_words(self, faces: KnownFaces) -> bool:
        """Whether nothing in it could be a throw or a count."""
        thrown = (is_number(cell) or faces.are_in(cell) for cell in self.distinct)
        return bool(self.filled) and not self.is_moments and not any(thrown)

    def holds(self, faces: KnownFaces) -> bool:
        return most(cell in faces for cell in self.filled)

    def holds_only(self, faces: KnownFaces) -> bool:
        return bool(self.filled) and all(cell in faces for cell in self.distinct)

    def is_narrow(self, faces: KnownFaces) -> bool:
        """Whether it shows too few of the faces to look like throws, as a flag does."""
        return 3 * self.faces_shown(faces) <= min(faces.size, len(self.filled) / 3)

    def faces_shown(self, faces: KnownFaces) -> int:
        return len(set(map(faces.place, self.distinct)) - {None})

    def grouped(self, by: Sequence["Column"]) -> list[list[str]]:
        groups = defaultdict(list)
        for row, cell in enumerate(self.cells):
            if cell:
                groups[tuple(folded(other.cells[row]) for other in by)].append(cell)
        return list(groups.values())

    def lists(self, faces: KnownFaces, by: Sequence["Column"]) -> bool:
        """Whether it gives no face twice in a group of rows, as a tally does."""
        groups = [list(map(faces.place, group)) for group in self.grouped(by)]
        is_grouped = 0 < 3 * len(groups) <= 2 * len(self.filled)
        return is_grouped and self.holds(faces) and all(len({*g}) == len(g) for g in groups)

    def decides(self, face: "Column") -> bool:
        """Whether each of its values always has the same face, as an item has its rarity."""
        groups = face.grouped([self])
        enough = len(face.filled) - len(groups) >= 8 and len(face.distinct) > 1
        return enough and all(len(set(map(folded, group))) == 1 for group in groups)

    @property
    def is_remarks(self) -> bool:
        return bool(_REMARKS.fullmatch(key(self.name)))

    def could_name_dice(self, faces: KnownFaces, face: "Column") -> bool:
        """Not if the face decides it, as a pocket does its colour: its groups would look loaded."""
        if self.role is Role.DERIVED or self.is_remarks or not all(self.cells):
            return False
        is_free = any(len(set(map(folded, group))) > 1 for group in self.grouped([face]))
        return is_free and self.repeats and self.is_words(faces) and not self.decides(face)

    @cached_property
    def only_rises(self) -> bool:
        """As a running total does, and neither throws nor counts would."""
        numbers = list(map(whole, self.filled))
        steps = [b - a for a, b in pairwise(each for each in numbers if each is not None)]
        is_steady = len(steps) >= 11 and (min(steps) >= 0 or max(steps) <= 0)
        return is_steady and None not in numbers and len(self.distinct) > 3

    def counts_up(self, by: Sequence["Column"]) -> bool:
        """Through the table, or die by die, as throws hardly would."""
        return _counts_up([self.filled]) or (bool(by) and _counts_up(self.grouped(by)))


def _counts_up(groups: list[list[str]]) -> bool:
    steps, firsts = [], set()
    for group in filter(None, groups):
        numbers = [number for cell in group if (number := whole(cell.rstrip(".:)"))) is not None]
        if len(numbers) < max(1, len(group) - 1):
            return False
        steps += [after - before for before, after in pairwise(numbers)]
        firsts.add(numbers[0])
    if len(steps) >= 20 and steps.count(1) >= 0.8 * len(steps):
        return True  # It may start again at each session.
    return min(steps) > 0 if len(steps) >= 7 else set(steps) == {1} and firsts <= {0, 1}
