"""The method as a textbook would write it: one die, one throw at a time, in floats.

It shares no code with the package, so that the two can check each other.
"""

from math import comb, exp, inf, lgamma, log
from operator import add, mul

MULTIPLIERS = (0.25, 0.5, 0.7, 1.4, 2, 4)


def log_mean_exp(values):
    top = max(values)
    return top + log(sum(exp(value - top) for value in values) / len(values))


class Round:
    """Faces are places, from 0."""

    def __init__(self, fair, alternatives, likeliest, min_throws=0, max_throws=inf):
        self.fair, self.alternatives, self.likeliest = fair, alternatives, likeliest
        self.min_throws, self.max_throws = min_throws, max_throws
        self.decision, self.throws, self.late = "open", 0, 0
        self.counts = [0] * len(fair)
        self.history, self.alerts = [], {}
        self.seen, self.streak = [0] * len(fair), 0
        self.bets = [0.0] * len(MULTIPLIERS)
        self.sums = [0.0] * len(alternatives)

    def throw(self, face):
        self.watch(face)
        if self.decision != "open":
            self.late += 1
            return
        self.throws += 1
        self.counts[face] += 1
        decision = self.look(face)
        if self.throws >= self.min_throws:
            self.decision = decision
        if self.decision == "open" and self.throws >= self.max_throws:
            self.decision = "inconclusive"

    def watch(self, face):
        number = sum(self.seen) + 1
        has_a_neighbour = self.streak > 0
        repeat = has_a_neighbour and face == self.history[-1]
        self.look_for_a_change([int(each == face) for each in range(len(self.fair))])
        self.streak = self.streak + 1 if repeat else 1
        if self.likeliest[face] ** (self.streak - 1) < 1e-9:
            self.alerts.setdefault("stuck", number)
        if has_a_neighbour:
            last = self.history[-1]
            share = (self.seen[last] - 1 + self.fair[last]) / sum(self.seen)
            for place, multiplier in enumerate(MULTIPLIERS):
                self.bets[place] += log(multiplier**repeat / (1 - share + multiplier * share))
            if log_mean_exp(self.bets) >= log(1e6):
                self.alerts.setdefault("dependent", number)
        self.history.append(face)
        self.seen[face] += 1

    def look_for_a_change(self, counts):
        if self.decision in ("reject", "inconclusive") and "changed" not in self.alerts:
            gains = [exp(sum(map(mul, ratios, counts))) for ratios in self.alternatives]
            pairs = zip(self.sums, gains, strict=True)
            self.sums = [(old + sum(counts)) * gain for old, gain in pairs]
            if sum(self.sums) >= 1e9 * len(gains):
                self.alerts["changed"] = sum(self.seen) + sum(counts)


class KnownRound(Round):
    def __init__(self, fair, loaded, start, lower, upper, **limits):
        self.ratios = [log(b / a) for a, b in zip(fair, loaded, strict=True)]
        super().__init__(fair, [self.ratios], list(map(max, fair, loaded)), **limits)
        self.log_odds, self.lower, self.upper = start, lower, upper

    def look(self, face):
        self.log_odds += self.ratios[face]
        return self.side()

    def tally(self, counts):
        """A block has no order, and is looked at once."""
        self.look_for_a_change(counts)
        self.seen, self.streak = list(map(add, self.seen, counts)), 0
        if self.decision != "open":
            self.late += sum(counts)
            return
        self.throws, self.counts = self.throws + sum(counts), list(map(add, self.counts, counts))
        self.log_odds += sum(map(mul, self.ratios, counts))
        self.decision = self.side()

    def side(self):
        if self.log_odds >= self.upper - 1e-9:
            return "accept"
        return "reject" if self.log_odds <= self.lower + 1e-9 else "open"


class UnknownRound(Round):
    def __init__(
        self, fair, tolerance, alpha, beta, suspect=("any", "one face"), clear=None, **limits
    ):
        faces = range(len(fair))
        one_face = [
            [log((m if other == face else 1) / (1 + fair[face] * (m - 1))) for other in faces]
            for face in faces
            for m in ((1 + tolerance) ** j for j in (1, 2, 4, 8, -1, -2, -4, -8))
        ]
        highest = [p * (1 + tolerance) if p * (1 + tolerance) < 1 else p for p in fair]
        super().__init__(fair, one_face, highest, **limits)
        self.alpha, self.beta, self.suspect, self.log_odds = alpha, beta, suspect, 0.0
        sides = [
            [
                [log(q / p) if other == face else log((1 - q) / (1 - p)) for other in faces]
                for face, p in enumerate(fair)
                if (q := p * (1 + sign * tolerance)) < 1
            ]
            for sign in (1, -1)
        ]
        together = clear != "separately" and len(set(fair)) == 1
        self.edges = sides if together else [[edge] for side in sides for edge in side]
        self.standing = self.edges

    def mixed(self, alternatives):
        return log_mean_exp([sum(map(mul, steps, self.counts)) for steps in alternatives])

    def look(self, face):
        self.standing = [each for each in self.standing if self.mixed(each) > log(self.beta) + 1e-9]
        size = len(self.fair)
        pairs = [{face, size - 1 - face} for face in range((size + 1) // 2)]
        families = {
            "any": self.dirichlet([{face} for face in range(size)], (1, 10, 100, 1000)),
            "one face": self.mixed(self.alternatives),
            "opposite faces": self.dirichlet(pairs, (6, 60, 600)),
        }
        self.log_odds = log_mean_exp([families[name] for name in self.suspect])
        if self.log_odds >= -log(self.alpha) - 1e-9:
            is_inside = all(self.mixed(each) <= log(self.beta) + 1e-9 for each in self.edges)
            return "reject" if is_inside else "accept"
        return "open" if self.standing else "reject"

    def dirichlet(self, groups, scales):
        cells = [
            [sum(each[f] for f in group) for each in (self.fair, self.counts)] for group in groups
        ]
        return log_mean_exp(
            [
                lgamma(weight)
                - lgamma(weight + self.throws)
                + sum(lgamma(weight * p + n) - lgamma(weight * p) - n * log(p) for p, n in cells)
                for weight in (scale * len(groups) for scale in scales)
            ]
        )


def two_arms(messages, tolerance):
    """The log-odds for both sides, after each (arm, others, events)."""
    odds = [(1 + tolerance) ** j for j in (1, 2, 4, -1, -2, -4)]
    logs, block = [0.0] * len(odds), [[0, 0], [0, 0]]
    for arm, *counts in messages:
        block[arm] = counts if sum(counts) > 1 else list(map(add, block[arm], counts))
        first, second, events = *map(sum, block), block[0][1] + block[1][1]
        if first and second:
            ways = {x: comb(second, x) * comb(first, events - x) for x in range(events + 1)}
            for place, ratio in enumerate(odds):
                total = sum(count * ratio**x for x, count in ways.items())
                logs[place] += log(ratio ** block[1][1] * sum(ways.values()) / total)
            block = [[0, 0], [0, 0]]
        yield log_mean_exp(logs)


def tub(**limits):
    loaded = [0.05, 0.15, 0.15, 0.15, 0.15, 0.35]
    return KnownRound([1 / 6] * 6, loaded, log(1 / 99), log(1 / 9999), log(199), **limits)


def agrees(report, plain):
    """Whether a detailed report says what a plain round does, which knows no recovery."""
    alerts = {alert.kind: alert.throw for alert in reversed(report.alerts)}
    alerts.pop("refused", None)  # About a message, which a plain round never sees.
    end = min(alerts.get("changed", inf), alerts.pop("recovered", inf))
    return (
        (report.decision, report.throws, report.late) == (plain.decision, plain.throws, plain.late)
        and list(report.counts.values()) == plain.counts
        and abs(report.log_odds - plain.log_odds) < 2e-6
        and {k: at for k, at in alerts.items() if at <= end}
        == {k: at for k, at in plain.alerts.items() if at <= end}
    )
