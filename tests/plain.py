"""The method as a textbook would write it: one die, one throw at a time, in floats.

It shares no code with the package, so that the two can check each other.
"""

from math import exp, inf, lgamma, log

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
        self.cusums = [0.0] * len(alternatives)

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
        number = len(self.history) + 1
        repeat = bool(self.history) and face == self.history[-1]
        if self.decision == "reject":
            steps = [ratios[face] for ratios in self.alternatives]
            self.cusums = [max(0, old + step) for old, step in zip(self.cusums, steps, strict=True)]
            if max(self.cusums) >= log(1e6 * len(steps)):
                self.alerts.setdefault("changed", number)
        self.streak = self.streak + 1 if repeat else 1
        if self.likeliest[face] ** (self.streak - 1) < 1e-9:
            self.alerts.setdefault("stuck", number)
        if self.history:
            last = self.history[-1]
            share = (self.seen[last] - 1 + self.fair[last]) / len(self.history)
            for place, multiplier in enumerate(MULTIPLIERS):
                self.bets[place] += log(multiplier**repeat / (1 - share + multiplier * share))
            if log_mean_exp(self.bets) >= log(1e6):
                self.alerts.setdefault("dependent", number)
        self.history.append(face)
        self.seen[face] += 1


class KnownRound(Round):
    def __init__(self, fair, loaded, start, lower, upper, **limits):
        self.ratios = [log(b / a) for a, b in zip(fair, loaded, strict=True)]
        super().__init__(fair, [self.ratios], list(map(max, fair, loaded)), **limits)
        self.log_odds, self.lower, self.upper = start, lower, upper

    def look(self, face):
        self.log_odds += self.ratios[face]
        if self.log_odds >= self.upper - 1e-9:
            return "accept"
        return "reject" if self.log_odds <= self.lower + 1e-9 else "open"


class UnknownRound(Round):
    def __init__(self, fair, tolerance, alpha, beta, **limits):
        edges = [
            [log(q / p) if other == face else log((1 - q) / (1 - p)) for other in range(len(fair))]
            for face, p in enumerate(fair)
            for q in (p * (1 + tolerance), p * (1 - tolerance))
            if q < 1
        ]
        highest = [p * (1 + tolerance) if p * (1 + tolerance) < 1 else p for p in fair]
        super().__init__(fair, edges, highest, **limits)
        self.alpha, self.beta, self.log_odds = alpha, beta, 0.0
        self.standing = dict.fromkeys(range(len(edges)), 0.0)

    def look(self, face):
        moved = {edge: old + self.alternatives[edge][face] for edge, old in self.standing.items()}
        self.standing = {edge: new for edge, new in moved.items() if new > log(self.beta) + 1e-9}
        weights = [len(self.fair) * scale for scale in (1, 10, 100, 1000)]
        self.log_odds = log_mean_exp([self.factor(weight) for weight in weights])
        if self.log_odds >= -log(self.alpha) - 1e-9:
            return "accept"
        return "open" if self.standing else "reject"

    def factor(self, weight):
        return (lgamma(weight) - lgamma(weight + self.throws)) + sum(
            lgamma(weight * p + count) - lgamma(weight * p) - count * log(p)
            for p, count in zip(self.fair, self.counts, strict=True)
        )


def tub(**limits):
    loaded = [0.05, 0.15, 0.15, 0.15, 0.15, 0.35]
    return KnownRound([1 / 6] * 6, loaded, log(1 / 99), log(1 / 9999), log(199), **limits)


def agrees(report, plain):
    """Whether a detailed report says what a plain round does."""
    return (
        (report.decision, report.throws, report.late) == (plain.decision, plain.throws, plain.late)
        and list(report.counts.values()) == plain.counts
        and abs(report.log_odds - plain.log_odds) < 2e-6
        and {alert.kind: alert.throw for alert in report.alerts} == plain.alerts
    )
