"""False alarms of `compare` and `gate`, and the coverage of intervals, by simulation.

python -m benchmarks.verdicts [--trials N] [--kind KIND]
"""

import argparse
from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.measuring import print_table
from benchmarks.simulation import KINDS, compared, gated, simulate
from evalkeel.analysis.changes import judge
from evalkeel.analysis.pairing import judged_of
from evalkeel.run.tally import Mean

SIZES = ((10, 1), (50, 1), (50, 4), (200, 1), (200, 20), (2000, 1), (2000, 20))
DROPS = (0.0, 0.03, 0.1, 0.3)


def false_alarms(kinds: Sequence[str], trials: int) -> Iterator[list[str]]:
    for kind in kinds:
        rng, cells = np.random.default_rng(1), []
        for cases, categories in SIZES:
            by_compare = by_gate = 0
            for seed in range(trials):
                pairs = simulate(rng, cases, categories, kind=kind).pairs
                by_compare += compared(pairs) == "regressed"
                by_gate += gated(pairs, seed)[0] == "regressed"
            cells.append(f"{100 * by_compare / trials:.1f} / {100 * by_gate / trials:.1f}")
        yield [kind, *cells]


def coverage(kinds: Sequence[str], trials: int) -> Iterator[list[str]]:
    """Over the drops in turn: of the change, and of the new run's own score."""
    for kind in kinds:
        rng, cells = np.random.default_rng(2), []
        for cases in sorted({cases for cases, _ in SIZES}):
            change = score = 0
            for number in range(trials):
                trial = simulate(rng, cases, 1, DROPS[number % len(DROPS)], kind)
                low, high = judge(judged_of(trial.pairs), 0.03)[0].ci95
                change += low <= trial.true_delta <= high
                truth = {"noisy": 0.5, "skewed": 0.95}.get(kind, 0.7465) + trial.true_delta
                low, high = _own_interval(trial.pairs)
                score += low <= truth <= high
            cells.append(f"{100 * change / trials:.1f} / {100 * score / trials:.1f}")
        yield [kind, *cells]


def _own_interval(pairs: Sequence) -> list[float]:
    units: dict[str, list[float]] = {}
    for pair in pairs:
        units.setdefault(pair.new.group or pair.new.id, []).append(pair.new.score)
    mean = Mean()
    for scores in units.values():
        mean.add(sum(scores), len(scores))
    return mean.interval()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--kind", choices=KINDS, nargs="+", default=KINDS)
    args = parser.parse_args()
    sizes = (f"{cases} in {categories}" for cases, categories in SIZES)
    print_table(["% regressed: compare / gate", *sizes], false_alarms(args.kind, args.trials))
    counts = map(str, sorted({cases for cases, _ in SIZES}))
    print_table(["% covered: change / one run", *counts], coverage(args.kind, args.trials))
