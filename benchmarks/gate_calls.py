"""How many cases the gate asks, on simulated runs and on real pairs of models.

python -m benchmarks.gate_calls [CORRECTNESS_MATRIX_CSV] [--trials N]
"""

import argparse
import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.measuring import print_table
from benchmarks.simulation import compared, gated, paired, simulate, stopped_rule
from evalkeel.core.score import UNNAMED

CASES = 2000
HEADINGS = ["gate", "gate --early-pass", "compare: regressed"]


def simulated(trials: int) -> Iterator[list[object]]:
    for categories in (1, 4, 20):
        for drop in (0.1, 0.05, 0.03, 0):
            rng, runs, verdicts, covered = np.random.default_rng(3), [], [], []
            for seed in range(trials):
                pairs = simulate(rng, CASES, categories, drop).pairs
                runs.append(_both_ways(pairs, seed))
                verdicts.append(compared(pairs))
                if (rule := stopped_rule(pairs, seed, early_pass=True)).outcome:
                    low, high = rule.changes()[UNNAMED][0].ci95
                    covered.append(low <= -drop <= high)
            figures = _figures(runs, verdicts, CASES)
            yield [categories, f"{100 * drop:g}", *figures, f"{np.mean(covered):.1%}"]


def real(path: Path, trials: int) -> Iterator[list[object]]:
    """From the best model, the pairs whose change is nearest to each of a few sizes."""
    with path.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    categories = [row["category"] for row in rows]
    scores = {name: [[float(row[name])] for row in rows] for name in list(rows[0])[2:]}
    means = {name: float(np.mean(own)) for name, own in scores.items()}
    changes = {(a, b): means[b] - means[a] for a in means for b in means if a != b}
    for size in (-0.2, -0.1, -0.05, -0.005, 0.005, 0.05):
        base, new = min(changes, key=lambda names: abs(changes[names] - size))
        pairs = paired(scores[base], scores[new], categories)
        runs = [_both_ways(pairs, seed) for seed in range(trials)]
        figures = _figures(runs, [compared(pairs)], len(rows))
        yield [base, new, f"{100 * changes[base, new]:+.1f}", *figures]


def _both_ways(pairs: Sequence, seed: int) -> list[tuple[str, int]]:
    return [gated(pairs, seed, early_pass) for early_pass in (False, True)]


def _figures(runs: Sequence, verdicts: Sequence[str], cases: int) -> Iterator[str]:
    """For each way to gate: median calls, how many times fewer, and the share that regressed."""
    for own in zip(*runs, strict=True):
        calls = median(asked for _, asked in own)
        regressed = np.mean([verdict == "regressed" for verdict, _ in own])
        yield f"{calls:,.0f} ({cases / calls:.1f}x), {regressed:.0%}"
    yield f"{verdicts.count('regressed') / len(verdicts):.0%}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("matrix", type=Path, nargs="?")
    parser.add_argument("--trials", type=int, default=400)
    args = parser.parse_args()
    headings = ["categories", "drop in points", *HEADINGS, "interval covers, if stopped"]
    print_table(headings, simulated(args.trials))
    if args.matrix:
        print_table(["base", "new", "change", *HEADINGS], real(args.matrix, args.trials // 10))
