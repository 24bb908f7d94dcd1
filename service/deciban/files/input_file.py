"""One file on its way into a tracker: what every reader needs, and how it speaks to the user."""

from collections.abc import Callable
from dataclasses import dataclass, field

from deciban.errors import InputError
from deciban.files.options import Options
from deciban.inference.models.catalogue import Catalogue
from deciban.tracking.tracker import Tracker

SHOWN_SKIPS = 5


@dataclass
class InputFile:
    label: str
    """What messages call the file."""
    die: str
    """The die's name, if the file gives none."""
    tracker: Tracker
    options: Options
    say: Callable[[str], None]
    to_send: bool = False
    """Whether the throws will be sent on, so that their times and their order matter."""
    spellings: dict[str, str] = field(default_factory=dict)
    """By folded name: how a table first spelled each die."""
    unit: str = "line"
    throws: int = 0
    """How many throws and readings have been taken."""
    skipped: int = 0

    @property
    def catalogue(self) -> Catalogue:
        return self.tracker.catalogue

    def note(self, text: str) -> None:
        self.say(f"{self.label}: {text}")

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
