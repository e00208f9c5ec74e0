"""False alarms of `compare` and `gate`, what they detect, and the coverage of intervals.

python -m benchmarks.verdicts [RERUNS_JSONL] [--trials N] [--kind KIND] [--table TABLE] [--cases N]
"""

import argparse
import gzip
import json
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.measuring import print_table
from benchmarks.simulation import KINDS, compared, gated, paired, simulate, simulate_metrics
from evalkeel import score
from evalkeel.analysis.compare.changes import paired_changes
from evalkeel.analysis.pairing import Pair, scored_pairs
from evalkeel.record.directory import RunRecord
from evalkeel.record.tally import Mean

SIZES = ((10, 1), (50, 1), (50, 4), (200, 1), (200, 20), (2000, 1), (2000, 20))
TINY = [str(category) for category in range(50) for _ in range(1 + category % 5)]
DROPS = (0.0, 0.03, 0.1, 0.3)
TABLES = ("alarms", "metrics", "detection", "coverage")


def _regressed(trials: Iterable[Sequence[Pair]]) -> str:
    found = [
        [verdict == "regressed" for verdict in (compared(pairs), gated(pairs, seed)[0])]
        for seed, pairs in enumerate(trials)
    ]
    return " / ".join(f"{100 * share:.1f}" for share in np.mean(found, axis=0))


def false_alarms(kinds: Sequence[str], trials: int, sizes: Sequence[tuple]) -> Iterator[list[str]]:
    for kind in kinds:
        rng = np.random.default_rng(1)
        cells = (
            _regressed(simulate(rng, *size, kind=kind).pairs for _ in range(trials))
            for size in sizes
        )
        yield [kind, *cells]


def five_metrics(trials: int, sizes: Sequence[tuple[int, int]]) -> Iterator[list[str]]:
    for name, related, drop in (
        ("no change, unrelated", 0.0, 0.0),
        ("no change, related", 0.7, 0.0),
        ("one metric falls 15 points", 0.0, 0.15),
    ):
        rng, count = np.random.default_rng(6), trials // 10 if drop else trials
        cells = (
            _regressed(simulate_metrics(rng, *size, related, drop) for _ in range(count))
            for size in sizes
        )
        yield [name, *cells]


def reruns(path: Path, trials: int) -> Iterator[list[object]]:
    """Unchanged hosted models: every ordered pair of runs, and replies drawn from all the runs."""
    rng = np.random.default_rng(4)
    for name, runs in scored_reruns(path).items():
        cases = runs.shape[1]
        real = list(permutations(runs, 2))
        drawn = [
            runs[rng.integers(len(runs), size=(2, cases)), range(cases)] for _ in range(trials)
        ]
        cells = (
            _regressed(
                paired(
                    a[:, None].tolist(), b[:, None].tolist(), [str(n // size) for n in range(cases)]
                )
                for a, b in sides
            )
            for sides, size in ((real, cases), (drawn, cases), (drawn, 5))
        )
        yield [name, cases, len(real), *cells]


def scored_reruns(path: Path) -> dict[str, np.ndarray]:
    """Each series' scores, as runs by cases."""
    series: defaultdict[str, defaultdict[int, list]] = defaultdict(lambda: defaultdict(list))
    with gzip.open(path, "rt", encoding="utf-8") as file:
        for row in map(json.loads, file):
            case = {key: row[key] for key in ("id", "prompt", "reference", "response")}
            series[row["series"]][row["run"]].append(case)

    def scores(cases: list[dict]) -> list[float]:
        with tempfile.TemporaryDirectory() as folder:
            answers = Path(folder, "answers.jsonl")
            answers.write_text("\n".join(map(json.dumps, cases)))
            score(answers, run_id="run", dir=folder)
            rows = sorted(RunRecord(Path(folder, "run")).rows(), key=lambda row: row.id)
            return [row.score for row in rows]

    return {name: np.array(list(map(scores, runs.values()))) for name, runs in series.items()}


def detection(trials: int) -> Iterator[list[object]]:
    """Cases of one category break for good, beside others that hold or are coin tosses."""
    for broken, size, others, categories, noisy in (
        (5, 5, 1900, 1, False),
        (5, 5, 1000, 10, True),
        (8, 8, 1000, 10, True),
        (4, 4, 1000, 10, True),
        (3, 3, 1900, 1, False),
        (8, 100, 900, 1, False),
        (10, 100, 900, 1, False),
    ):
        rng, found = np.random.default_rng(5), []
        names = ["small"] * size + [str(n % categories) for n in range(others)]
        for seed in range(trials):
            base, new = (rng.random((2, others, 1)) < (0.5 if noisy else 1)).astype(float).tolist()
            after = [[float(n >= broken)] for n in range(size)]
            pairs = paired([[1.0]] * size + base, after + new, names)
            found.append(
                [(compared(pairs), len(pairs)), gated(pairs, seed), gated(pairs, seed, True)]
            )
        beside = f"{others:,} coin tosses in {categories}" if noisy else f"{others:,} that hold"
        yield [f"{broken} of {size}", beside, *map(_outcomes, zip(*found, strict=True))]


def _outcomes(runs: Sequence[tuple[str, int]]) -> str:
    verdicts = Counter(verdict for verdict, _ in runs)
    counts = verdicts["regressed"], verdicts["inconclusive"]
    shares = " / ".join(f"{100 * count / len(runs):.0f}" for count in counts)
    return f"{shares}, {median(calls for _, calls in runs):,.0f}"


def coverage(kinds: Sequence[str], trials: int) -> Iterator[list[str]]:
    """Over the drops in turn: of the change, and of the new run's own score."""
    for kind in kinds:
        rng, cells = np.random.default_rng(2), []
        for cases in sorted({cases for cases, _ in SIZES}):
            change = own = 0
            for number in range(trials):
                trial = simulate(rng, cases, 1, DROPS[number % len(DROPS)], kind)
                low, high = paired_changes(scored_pairs(trial.pairs), 0.03)[0].ci95
                change += low <= trial.true_delta <= high
                truth = {"noisy": 0.5, "skewed": 0.95}.get(kind, 0.7465) + trial.true_delta
                low, high = _own_interval(trial.pairs)
                own += low <= truth <= high
            cells.append(f"{100 * change / trials:.1f} / {100 * own / trials:.1f}")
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
    parser.add_argument("reruns", type=Path, nargs="?")
    parser.add_argument("--table", choices=TABLES, nargs="*", default=TABLES)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--kind", choices=KINDS, nargs="+", default=KINDS)
    parser.add_argument("--cases", type=int, nargs="+", help="only these sizes, for the alarms")
    args = parser.parse_args()
    if "alarms" in args.table:
        named = {f"{size[0]} in {size[1]}": size for size in SIZES}
        named["150 in 50"] = len(TINY), TINY
        named = {name: size for name, size in named.items() if size[0] in (args.cases or size[:1])}
        rows = false_alarms(args.kind, args.trials, list(named.values()))
        print_table(["% regressed: compare / gate", *named], rows)
    if "metrics" in args.table:
        sizes = [size for size in SIZES if size[0] in (args.cases or size[:1])]
        headings = ["five metrics, % regressed: compare / gate", *(f"{n} in {k}" for n, k in sizes)]
        print_table(headings, five_metrics(args.trials, sizes))
    if args.reruns:
        headings = ["series", "cases", "pairs of runs", "as recorded", "drawn", "drawn, in fives"]
        print_table(headings, reruns(args.reruns, args.trials))
    if "detection" in args.table:
        headings = ["broken", "beside", "compare", "gate", "gate --early-pass"]
        print_table(headings, detection(args.trials))
    if "coverage" in args.table:
        counts = map(str, sorted({cases for cases, _ in SIZES}))
        print_table(["% covered: change / one run", *counts], coverage(args.kind, args.trials))
