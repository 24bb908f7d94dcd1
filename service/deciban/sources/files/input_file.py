"""One file that is being read: what every reader needs, and how it speaks to the user."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from deciban.errors import InputError
from deciban.inference.models.catalogue import Catalogue
from deciban.protocol.commands import Bulk, Command
from deciban.sources.files.options import Options

SHOWN_SKIPS = 5


class Parsed(NamedTuple):
    """What readers yield. `lines` has each command's line, unless they have all been checked."""

    commands: Sequence[Command | Bulk]
    lines: Sequence[int] = ()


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
    skipped: int = 0
    is_export: bool = False
    _said: set[str] = field(default_factory=set)

    def note(self, text: str) -> None:
        self.say(f"{self.label}: {text}")

    def note_once(self, subject: str, text: str) -> None:
        if subject not in self._said:
            self._said.add(subject)
            self.note(text)

    def error(self, reason: object, line: int | None = None) -> InputError:
        place = f"{self.label}, {self.unit} {line}" if line else self.label
        return InputError(f"{place}: {reason}")

    def refuse(self, reason: object, line: int) -> None:
        """Stop at a bad row, or count it and go on."""
        if not self.options.skip_invalid:
            raise self.error(f"{reason} To go on without it, add --skip-invalid.", line)
        self.skipped += 1
        if self.skipped <= SHOWN_SKIPS:
            self.say(str(self.error(f"skipped: {reason}", line)))
