"""What a column's name says that it holds."""

import re
from enum import Enum
from functools import lru_cache

from deciban.errors import InputError, shown
from deciban.sources.files.cells import KnownFaces, Row, folded
from deciban.sources.files.numbers import whole
from deciban.words import listed

_COLOURS = (
    "red|green|blue|white|black|yellow|orange|purple|pink|brown|gr[ae]y|gold|silver|clear|teal"
    "|jade|amber|ivory|violet|cyan|magenta"
)
_SYNONYMS = (
    re.compile(r"\b(err|fail|defect|reject|5 ?xx|timeout|non ?conform|bad|scrap)"),
    re.compile(r"\b(yes|true|conver|click|purchase|sign ?up|order|bought|subscri|retained)"),
    re.compile(r"\b(ok|pass|succe|good)"),
)


class Role(Enum):
    """Each with the pattern of its names. A name has one role: the first that matches."""

    DIE = r"(die|dice|coin)( (id|name|label|no|number))?"
    FACE = (
        r"((die|dice|roll|face|number|first|second|third) )?"
        r"(faces?|results?|outcomes?|values?|val|side|pips|score|rolled)( \d+)?"
    )
    THROW = (
        r"((die|dice|coin|first|second|third) )?(roll|throw|toss|flip|spin|draw)(e?s)?( \d+)?"
        r"|natural"
    )
    """A face, unless it numbers the rows."""
    ONE_DIE = rf"({_COLOURS})( (die|dice|coin))?|(\w+ )?d \d+( \w+)?|(die|dice|coin) \w|die \d+"
    LABEL = r"name|id"
    """A die, unless it names rows or faces."""
    COUNT = r"counts?|cnt|n|freq|frequency|tally|times|occurrences|observed"
    MODEL = r"model"
    SIDES = r"(number of |n )?sides"
    ADVANTAGE = r"(dis)?adv(antage)?"
    TIME = r"time|time ?stamp|date( ?time)?"
    TOTAL = r"(grand )?(totals?|sum)"
    NUMBERING = (
        r"((roll|throw|toss|flip|row|trial) )?(#|no|nr|num|number|index)"
        r"|i|row|line|obs|trial|attempt|unnamed 0"
    )
    ASIDE = (
        r"(\w+ )?(date|day|month|year|hour|minute|session|round|turn|game|seq|seed|modifier|notes?"
        r"|comments?|remarks?|player|operator|station|machine|batch|lot|flag)( (id|no|number))?"
        r"|(is|has) .+"
    )
    DERIVED = (
        r"(.* )?(cum|cumul\w*|running|so far|to date|share|percent\w*|pct|%|rate|ratio|proportion"
        r"|prob\w*|expected|avg|average|mean|ci|streak|id|uuid|price|cost|revenue|amount|spend"
        r"|usd|eur|yield|payout|winnings|bet|stake|balance|profit)( .*)?|.*[%$€£].*|p|p value"
        r"|.+s ?/ ?(s|sec|min|h)"
    )
    """Worked out from the throws, or about something else."""
    UNKNOWN = r"(?s:.*)"


THROWN = (Role.FACE, Role.THROW, Role.DIE)
ASIDE = (Role.TIME, Role.ASIDE, Role.TOTAL, Role.SIDES, Role.ADVANTAGE, Role.LABEL, Role.MODEL)


class Hint(Enum):
    """What else a name may say, whatever its role."""

    ANNOTATION = r"(\w+ )?(notes?|comments?|remarks?|status|description|source)"
    ARM = r"(\w+ )?(arm|variant|variation|group|version|treatment|track|bucket|cohort)"
    AVERAGE = r".*\b(per|avg|average|mean|rate|arpu|rpv|aov)\b.*"
    BIN = r"le|bins?|upper bound"
    COUNTED = (
        r".*\b(counts?|freq(uency)?|tally|times|occurrences|how (many|often)|qty|quantity|number of"
        r"|users|visitors|subjects|samples|hits)\b.*"
    )
    EXPOSURE = r"exposure|(n |number of )?(units|items|pieces|hours|minutes|seconds)( \w+)?|area"
    FLAG = r"((is|has|was|did|had|user|request|req) )*[^\W\d]+( (\d+|flag|free|up))?"
    """Unlike `cache_ok`, it is about the throw itself."""
    IDENTIFIER = (
        r"(\w+ )*(id|code|status|port|zip|pid|serial|sample|subgroup|week|threads)|uid|userid"
        r"|part|piece"
    )
    IN_THOUSANDS = r".*\b(k|thousands?|millions?|000 ?s?)"
    KIND = r"(\w+ )?(reason|cause|exception)"
    LIMIT = r"(nominal|target|[ul][sc]l|(upper|lower) (spec|limit)|tolerance)( \w+)?"
    MACHINE = (
        r"(machine|station|batch|lot|operator|shift|cavity|spindle|head|line|tool)"
        r"( (id|no|number|name))?"
    )
    OUT_OF = (
        r"(\w+ )?(total|n|size|visitors|visits|users|sessions|requests?|trials|attempts|inspected"
        r"|tested|checked|tossed|tosses|thrown|throws|flips|impressions|views|pageviews|sent"
        r"|samples|subjects|units|produced|exposed)( \w+)?"
    )
    PEOPLE = r"(n |number of |total |unique )?(visitors|users|customers|visits|sessions|traffic)"
    PERIOD = r"(\w+ )?(second|minute|hour|day|date|week|month|year|period|interval|ts)"
    PERSON = (
        r"(user|visitor|customer|client|account|member|anonymous|cookie)( (\w+ )?id|id)?|uu?id"
        r"|(device|distinct) id|e ?mail"
    )
    PIECE = r"((x|obs|observation|reading|meas|measurement|piece|part|sample) )?\d+"
    QUANTITY = (
        r"(characteristic|measure(ment)?|metric|parameter|feature|quantity|variable|dimension|unit)"
        r"( name)?|uo ?m|unit of measure"
    )
    SENDER = r"(pod|instance|host|source|server|replica)( \w+)?|name"
    STATUS = r"(\w+ )?(status|response)( code)?|code"
    WHEN = r"|.*(time|date|day|epoch|\b(ts|at)\b).*"

    def fits(self, name: str) -> bool:
        return bool(re.fullmatch(self.value, key(name)))


@lru_cache(maxsize=10_000)
def key(name: str) -> str:
    """A column's name as it is compared: `Die_ID`, `dieId` and `die id` are the same."""
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=[\d#])", " ", name[:200])
    return " ".join(re.sub(r"[_.:()-]", " ", folded(apart)).split())


@lru_cache(maxsize=1_024)
def role_of(name: str) -> Role:
    return next(role for role in Role if re.fullmatch(role.value, key(name)))


def is_known(name: str) -> bool:
    """Whether a cell is surely a column's name. One such as `red` may also be a die's."""
    doubtful = Role.UNKNOWN, Role.ONE_DIE, Role.TOTAL, Role.NUMBERING, Role.DERIVED
    is_of_an_experiment = any(hint.fits(name) for hint in (Hint.ARM, Hint.PERSON))
    return role_of(name) not in doubtful or (is_of_an_experiment and " " not in name.strip())


def sounds_counted(name: str) -> bool:
    role = role_of(name)
    return role is Role.COUNT or (role is not Role.DERIVED and Hint.COUNTED.fits(name))


def sides_in(text: str) -> int | None:
    """The kind of die that a name such as `red d20` states."""
    found = re.search(r"(?i)(?<![a-z\d])1?d(\d{1,3})(?![a-z\d])", text)
    return int(found[1]) if found and int(found[1]) > 1 else None


def face_meant_by(name: str, faces: KnownFaces) -> str | None:
    """Which of two faces a name such as `failures` stands for."""
    text, names = key(name), faces.model.faces.names
    if faces.size != 2 or re.search(r"\b(not?|non|without) (?!conform)\w", text):
        return None
    words = re.findall(r"[^\W\d]{2,}", text)
    words += [word.removesuffix("s") for word in words]
    said = {names[place] for place in map(faces.place, words) if place is not None}
    if role_of(name) is Role.UNKNOWN and not text.isdigit():
        said |= {face for face in names if key(face) == text}  # Such as `D`, or `retention_7`.
    for synonyms in _SYNONYMS:
        if synonyms.search(text) and not said:
            said = {face for face in names if synonyms.search(key(face))}
    if re.search(r"\w ?(free|less)$", text) and said:  # Such as `error_free`.
        said = set(names) - said
    return said.pop() if len(said) == 1 else None


def place_of(option: str, name: str, header: Row, width: int) -> int:
    """Of the column that an option gives, by its name or by its number from 1."""
    found = [place for place, each in enumerate(header) if each and key(each) == key(name)]
    if len(found) == 1:
        return found[0]
    if 1 <= (number := whole(name) or 0) <= width:
        return number - 1
    names = listed([shown(each.strip()) for each in header if each.strip()], 20)
    how_many = "several columns are" if found else "no column is"
    way = f"Name or number one of {names}." if names else "Give its number."
    raise InputError(f"{option}: {how_many} named {shown(name)}. {way}")
