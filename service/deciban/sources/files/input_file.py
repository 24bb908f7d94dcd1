"""One file that is being read: what every reader needs, and how it speaks to the user."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from deciban.errors import InputError
from deciban.inference.models.catalogue import Catalogue
from deciban.protocol.commands import Bulk, Command
from deciban.sources.files.options import Options

SHOWN_SKIPS = 5
Record = tuple[int, object]
"""A line of JSON, and its value or the InputError that says why it has none."""


class Parsed(NamedTuple):
    """What readers yield. `lines` has each command's line, unless they have all been checked."""

    commands: Sequence[Command | Bulk]
    lines: Sequence[int] = ()


class Export(NamedTuple):
    records: Iterator[Record]


Found = Iterator[Parsed | Export]


@dataclass
class InputFile:
    label: str
    """What messages call the file."""
    options: Options
    say: Callable[[str], None] = lambda _: None
    die: str = ""
    """The die's name, if the file gives none."""
    catalogue: Catalogue = field(default_factory=Catalogue)
    to_send: bool = False
    """Whether the throws will be sent on, so that their times and their order matter."""
    spellings: dict[str, str] = field(default_factory=dict)
    """By folded name: how a table first spelled each die."""
    unit: str = "line"
    separator: str = ""
    reading: str = ""
    """How its table is laid out."""
    arms: set[str] = field(default_factory=set)
    """Those that it has had."""
    units: dict[str, str] = field(default_factory=dict)
    """By a column's name: what a row of units has under it."""
    skipped: int = 0
    is_export: bool = False
    _said: set[str] = field(default_factory=set)
    _lines: dict[InputError, int] = field(default_factory=dict)

    def are_arms(self, names: Sequence[str]) -> bool:
        """Whether some files or sheets are named after the model's arms."""
        arms = self.catalogue.default and self.catalogue.default.arms
        return bool(arms and len(names) > 1 and None not in map(arms.find, names))

    def note(self, text: str, subject: str = "") -> None:
        """Each text is said once, and so is each subject."""
        if (subject or text) not in self._said:
            self._said.add(subject or text)
            self.say(f"{self.label}: {text}")

    def at(self, line: int, reason: str | InputError) -> InputError:
        error = InputError(reason) if isinstance(reason, str) else reason
        self._lines[error] = line
        return error

    def refuse(self, line: int, reason: str | InputError) -> None:
        """Stop at a bad row, or count it and go on. That is never advised: the rows that are bad
        are seldom a random sample."""
        if not self.options.skip_invalid:
            raise self.at(line, reason)
        self.skipped += 1
        if self.skipped <= SHOWN_SKIPS:
            self.say(f"{self.label}, {self.unit} {line}: skipped: {reason}")

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            line = f", {self.unit} {self._lines[error]}" if error in self._lines else ""
            error.args = (f"{self.label}{line}: {error}",)
            raise
