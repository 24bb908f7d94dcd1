"""What one would write in place of `replay`. Usage: FILE."""

import csv
import json
import math
import sys

STEP = {str(n): math.log(p * 6) for n, p in enumerate([0.05, 0.15, 0.15, 0.15, 0.15, 0.35], 1)}
START, LOWER, UPPER = math.log(1 / 99), math.log(1 / 9999), math.log(199)


def main(path):
    log_odds = {}
    with open(path, newline="") as file:  # noqa: PTH123
        for row in csv.DictReader(file):
            odds = log_odds.get(row["die"], START)
            if LOWER < odds < UPPER:
                log_odds[row["die"]] = odds + STEP[row["face"]]
    for die, odds in log_odds.items():
        print(json.dumps({"die": die, "log_odds": odds}))


main(sys.argv[1])
