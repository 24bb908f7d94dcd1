"""One `[[pulls]]` table of the config file: what to read, and what its labels mean."""

import base64
import hashlib
import math
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import msgspec

from deciban.errors import InputError, shown
from deciban.inference.labels import Labels
from deciban.inference.models.catalogue import Catalogue
from deciban.protocol.checks import checked_name
from deciban.words import listed
from deciban.worker.outbound import Variable, is_http_url, value_of

LONGEST_SLICE, PLAIN_SLICE = 300, 60
"""Seconds. A longer period is read in equal slices."""
_SELECTOR = re.compile(r"([a-zA-Z_:][\w:]*)\s*(\{.*\})?", re.DOTALL | re.ASCII)


class Label(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    label: str


class PullTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    url: str | Variable
    die: str | Label | list[str | Label]
    counter: str | None = None
    histogram: str | None = None
    arm: str | dict[str, str] | None = None
    face: str | dict[str, str] | None = None
    model: str | None = None
    token: str | Variable | None = None
    username: str | Variable | None = None
    password: str | Variable | None = None
    headers: dict[str, str | Variable] = {}


class Meaning(NamedTuple):
    """Of one series."""

    die: str
    arm: str | None
    face: str | None


class Choice:
    """An arm or a face: always the same; a label's value; or the first name whose pattern matches
    all of that value."""

    def __init__(self, key: str, given: str | Mapping[str, str], names: Labels) -> None:
        self.fixed = given if isinstance(given, str) else None
        patterns = {} if isinstance(given, str) else dict(given)
        self.label = patterns.pop("label", "")
        if self.fixed is None and not self.label:
            raise InputError(f'`{key}` needs the `label` to go by, such as {{ label = "code" }}.')
        for name in patterns if self.fixed is None else [self.fixed]:
            if names.find(name) is None:
                raise InputError(f"the model has no {key} {shown(name)}, only {names}.")
        try:
            self._patterns = {name: re.compile(each) for name, each in patterns.items()}
        except re.error as error:
            raise InputError(f"in `{key}`, {shown(error.pattern)} is wrong: {error}.") from None
        self._key, self._names = key, names
        for name, later in pairwise(patterns):
            if patterns[name] in (".*", ".+"):
                raise InputError(f"in `{key}`, {later} can never match. Put it before {name}.")

    def slip_in(self, series: Sequence[Mapping[str, str]]) -> str | None:
        """A mistake that would make every throw the same face, and so look healthy."""
        values = set(map(self.value_in, series))
        if values == {""} and self.label:
            return f"none of its series has the label {shown(self.label)}, for the {self._key}."
        if values and all(len(each) == 3 and each.isdigit() for each in values):
            for name, pattern in self._patterns.items():
                if not any(pattern.fullmatch(f"{code:03}") for code in range(1_000)):
                    return (
                        f"{name} is {shown(pattern.pattern)}, which fits no code. Try one like 5.."
                    )
        return None

    def value_in(self, labels: Mapping[str, str]) -> str:
        return labels.get(self.label, "")

    def of(self, labels: Mapping[str, str]) -> str | None:
        """As the model spells it."""
        value = self.value_in(labels)
        matching = (name for name, each in self._patterns.items() if each.fullmatch(value))
        name = self.fixed or (next(matching, None) if self._patterns else value)
        place = None if name is None else self._names.find(name)
        return None if place is None else self._names.names[place]


class Pull:
    """Its `headers` hold secrets, and so no message has them."""

    def __init__(self, table: PullTable, catalogue: Catalogue, number: int) -> None:
        self.number, self.model = number, catalogue.named(table.model)
        self.is_histogram = table.histogram is not None
        self.url, self.headers = _address_of(table)
        self.metric, self._matchers = _selector_of(table)
        self._parts = table.die if isinstance(table.die, list) else [table.die]
        self.die = checked_name("die", table.die) if isinstance(table.die, str) else None
        """Unless it comes from labels."""
        self._check_suits(table)
        self.arm = self.model.arms and Choice("arm", table.arm or "", self.model.arms)
        self.face = Choice("face", table.face, self.model.faces) if table.face else None

        period = self.model.period or PLAIN_SLICE
        self.slice = max(1, round(1000 * period / math.ceil(period / LONGEST_SLICE)))
        """In milliseconds."""
        self.group = msgspec.json.encode([self.model.name, self._parts])
        """Pulls with the same one feed the same dice, and so must keep in step."""
        what = self.url, table.counter, table.histogram, table.arm, table.face, self.group
        tenant = sorted(each for each in table.headers.items() if isinstance(each[1], str))
        self.source = f"pull-{hashlib.sha256(repr((what, tenant)).encode()).hexdigest()[:12]}"

    def __str__(self) -> str:
        return f"pull {self.number} ({self.metric})"

    def selector(self, suffix: str = "") -> str:
        return f"{self.metric}{suffix}{self._matchers}"

    def meaning(self, labels: Mapping[str, str]) -> Meaning:
        """Raises InputError for a series that is of no die, or of no arm."""
        parts = []
        for part in self._parts:
            if isinstance(part, Label) and not labels.get(part.label):
                raise InputError(f"it lacks the label {shown(part.label)}, which names the die.")
            parts.append(labels[part.label] if isinstance(part, Label) else part)
        arm = self.arm.of(labels) if self.arm else None
        if self.arm and arm is None:
            value = shown(self.arm.value_in(labels))
            raise InputError(f"its label {shown(self.arm.label)} is {value}, which is no arm's.")
        face = (self.face.of(labels) or self._unknown_face(labels)) if self.face else None
        return Meaning(checked_name("die", " ".join(parts)), arm, face)

    def _unknown_face(self, labels: Mapping[str, str]) -> str:
        assert self.face is not None
        return f"{self.face.label}={self.face.value_in(labels)}"

    def _check_suits(self, table: PullTable) -> None:
        model = self.model
        if self.is_histogram != model.takes_numbers:
            way = "numbers: give it a `histogram`" if model.takes_numbers else "faces: a `counter`"
            raise InputError(f"the model {model.name} takes {way}, or name another `model`.")
        if bool(table.face) == self.is_histogram:
            raise InputError("a `counter` needs a `face`, and a `histogram` takes none.")
        if model.arms and not table.arm:
            raise InputError(f"`arm` is missing: {model.name} has {listed(model.arms.names)}.")
        if table.arm and not model.arms:
            raise InputError(f"the model {model.name} has no arms. Leave out `arm`.")
        if not self._parts:
            raise InputError("`die` is empty.")


def _selector_of(table: PullTable) -> tuple[str, str]:
    if (table.counter is None) == (table.histogram is None):
        raise InputError("give a `counter` or a `histogram`, and not both.")
    if not (match := _SELECTOR.fullmatch((table.counter or table.histogram or "").strip())):
        raise InputError(
            'give a metric and its labels, such as http_requests_total{job="api"}, with no '
            "function around them: rate() and increase() give estimates, not counts."
        )
    return match[1].removesuffix("_bucket") if table.histogram else match[1], match[2] or ""


def _address_of(table: PullTable) -> tuple[str, dict[str, str]]:
    """The URL, with no login in it, and the headers."""
    if not is_http_url(url := value_of(table.url)) or (parts := urlsplit(url)).query:
        raise InputError("its url must be Prometheus's own, such as http://localhost:9090.")
    user = value_of(table.username) if table.username else unquote(parts.username or "")
    password = value_of(table.password) if table.password else unquote(parts.password or "")
    headers = {name: value_of(value) for name, value in table.headers.items()}
    if table.token and (user or password):
        raise InputError("give a `token`, or a `username` and a `password`, but not both.")
    if table.token:
        headers["Authorization"] = f"Bearer {value_of(table.token)}"
    elif user or password:
        login = base64.b64encode(f"{user}:{password}".encode()).decode()
        headers["Authorization"] = f"Basic {login}"
    if not all(text.isascii() and text.isprintable() for each in headers.items() for text in each):
        raise InputError("a token or a header must be ASCII text, on one line.")
    path = parts.path.rstrip("/").removesuffix("/api/v1/query").removesuffix("/api/v1")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}", headers
