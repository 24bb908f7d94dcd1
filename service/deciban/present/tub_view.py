"""The demo's live view: the tub, and the odds of the die in hand."""

from collections import deque
from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.text import Text

from deciban.inference.models.model import Model
from deciban.protocol.messages import Progress
from deciban.words import chance_label

_MARKS = {
    "waiting": ("·", "dim"),
    "open": ("?", "bold yellow"),
    "reject": ("-", "green"),
    "inconclusive": ("~", "yellow"),
    "accept": ("!", "bold reverse red"),
}
_ROW, _GAUGE = 25, 40


class TubView:
    def __init__(self, model: Model, dice: Sequence[str]) -> None:
        self._lower, self._upper = model.bounds.lower or -model.bounds.upper, model.bounds.upper
        self._decisions = dict.fromkeys(dice, "waiting")
        self._die, self._log_odds = dice[0], model.prior_log_odds
        self._faces: deque[object] = deque(maxlen=_ROW)
        self._throws = 0

    def watch(self, die: str, faces: list[object], progress: Progress) -> None:
        if die != self._die:
            self._faces.clear()
        self._die, self._log_odds = die, progress.log_odds
        self._decisions[die] = progress.decision
        self._faces += faces
        self._throws += len(faces)

    def __rich__(self) -> RenderableType:
        chance = chance_label(self._log_odds)
        rows = [
            *self._tub(),
            Text("· not thrown   - fair   ? undecided   ! loaded\n", style="dim"),
            Text(f"In hand: {self._die}    chance that it is loaded: {chance}"),
            self._gauge(),
            Text(" ".join(map(str, self._faces.copy())) or " "),
        ]
        title = f"One of these {len(self._decisions)} dice is loaded"
        return Panel(Group(*rows), title=title, subtitle=f"{self._throws:,} throws", width=66)

    def _tub(self) -> list[Text]:
        marks = [Text(*_MARKS[decision]) for decision in list(self._decisions.values())]
        return [Text(" ").join(marks[start : start + _ROW]) for start in range(0, len(marks), _ROW)]

    def _gauge(self) -> Text:
        share = (self._log_odds - self._lower) / (self._upper - self._lower)
        place = round(min(max(share, 0), 1) * _GAUGE)
        needle = "─" * place, ("●", "bold"), "─" * (_GAUGE - place)
        return Text.assemble(("fair ├", "green"), *needle, ("┤ loaded", "red"))
