"""Drift on real noise: each case is answered with one of its recorded replies, at random.

python -m benchmarks.drift_reruns RERUNS_JSONL_GZ
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.drift import RUNS_BEFORE, RUNS_IN_A_YEAR
from benchmarks.drift_simulation import World, shipped
from benchmarks.measuring import print_table
from benchmarks.verdicts import scored_reruns

YEARS, TRIALS, SHARE_BROKEN = 10, 200, 0.05


def row(name, recorded):
    random, cases = np.random.default_rng(7), recorded.shape[1]
    world = World(cases=cases, categories=1)

    def drawn(runs):
        return recorded[random.integers(len(recorded), size=(runs, cases)), range(cases)]

    def found(within):
        scores, passing = drawn(RUNS_BEFORE + within), np.flatnonzero(recorded.mean(axis=0) > 0.5)
        scores[RUNS_BEFORE:, random.choice(passing, round(SHARE_BROKEN * cases), False)] = 0
        return any(end > RUNS_BEFORE for *_, end in shipped(world, scores))

    alarms = np.mean([len(shipped(world, drawn(RUNS_IN_A_YEAR))) for _ in range(YEARS)])
    rates = (np.mean([found(within) for _ in range(TRIALS)]) for within in (1, 2))
    return name, cases, f"{alarms:.1f}", *(f"{rate:.0%}" for rate in rates)


if __name__ == "__main__":
    series = scored_reruns(Path(sys.argv[1]))
    print_table(
        ("series", "cases", "false alarms a year", "5% of cases broken, found in 1 run", "in 2"),
        (row(name, recorded.astype("f4")) for name, recorded in series.items()),
    )
