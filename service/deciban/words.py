"""Numbers and lists as people read them: in a terminal, on a plot and on the page."""

import math
from collections.abc import Iterable


def counted(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def listed(names: Iterable[str], most: int = 8) -> str:
    parts = list(names)
    if len(parts) > most:
        parts[most - 1 :] = [f"{len(parts) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def percent(share: float) -> str:
    """With enough digits that a near certainty does not read as a certainty."""
    if share <= 1e-6 or share >= 1 - 1e-6:
        return "under 0.001%" if share < 0.5 else "over 99.999%"
    return f"{share:.{max(1, -1 - math.floor(math.log10(min(share, 1 - share))))}%}"


def decimals(value: float, digits: int = 3) -> int:
    """How many it takes to show some significant digits."""
    return max(digits - 1 - math.floor(math.log10(value) + 1e-9), 0) if value > 0 else 0


def rate(chance: float, digits: int = 3) -> str:
    """A percentage, with some digits of how far it is from never, or from always."""
    if 0 < 100 * chance < 1e-5:
        return f"{100 * chance:.{digits - 1}e}%"
    return f"{100 * chance:.{min(decimals(100 * min(chance, 1 - chance), digits), 7)}f}%"


def signed_percent(change: float) -> str:
    return f"{change:+,.0%}" if abs(change) >= 0.1 else f"{round(100 * change, 9) + 0:+.2g}%"


def figure(value: float) -> str:
    """Four digits, and no exponent unless it is tiny."""
    return f"{value:,.0f}" if abs(value) >= 1_000 else f"{value:.4g}"


def odds(log_odds: float) -> str:
    """The larger side's odds: "12 to 1"."""
    if abs(log_odds) > math.log(1e9):
        return "over a billion to 1"
    ratio = math.exp(abs(log_odds))
    return f"{ratio:,.{1 if ratio < 9.95 else 0}f} to 1"


def chance_label(log_odds: float) -> str:
    """For an axis or a cell: two digits of the distance from certainty, and never 0 or 100."""
    doubt = float(f"{100 / (1 + math.exp(min(abs(log_odds), 700))):.2g}")
    if doubt < 1e-4:
        return ">99.9999%" if log_odds > 0 else "<0.0001%"
    return f"{100 - doubt if log_odds > 0 else doubt:.8g}%"


def factor_label(log_odds: float) -> str:
    """The same for a Bayes factor: "1,000 : 1"."""
    size = float(f"{math.exp(min(abs(log_odds), 700)):.2g}")
    text = f"{size:,g}"
    for unit, name in ((1e6, "million"), (1e9, "billion")):
        text = f"{size / unit:g} {name}" if size >= unit else text
    text = "over a trillion" if size >= 1e12 else text
    return f"{text} : 1" if log_odds > 0 else f"1 : {text}"
