"""False alarms and detection of the alert for a rise in errors, on simulated series.

python -m benchmarks.error_alerts [SERIES]
"""

import sys

import numpy as np

from evalkeel.analysis.drift.errors import ErrorWatch

RUNS_IN_A_YEAR = 730
SHAPES = {"950 + 50": [50, 950], "4 x 50": [50] * 4, "50 x 5": [5] * 50}


def watch_of(sizes):
    cases = np.arange(sum(sizes))
    parts = np.split(cases, np.cumsum(sizes)[:-1])
    return ErrorWatch({str(n): part for n, part in enumerate(parts)}, cases, 50)


def draw(random, sizes, rate):
    return (random.random(sum(sizes)) < rate).astype(np.float32)


def false_alarms(random, sizes, rate):
    watch = watch_of(sizes)
    raised = [bool(watch.add(draw(random, sizes, rate), 1)) for _ in range(RUNS_IN_A_YEAR)]
    return int((np.diff(raised, prepend=0) == 1).sum())


def is_found(random, sizes, rate):
    """After ten runs, 20 cases of the first category fail, or all of a smaller one."""
    watch = watch_of(sizes)
    for _ in range(10):
        watch.add(draw(random, sizes, rate), 1)
    broken = draw(random, sizes, rate)
    broken[: min(20, sizes[0])] = 1
    return "0" in watch.add(broken, 1)


def main(series):
    random = np.random.default_rng(0)
    print(
        "| Cases | Stray errors | False alarms a year | Found in the first run |\n|---|---|---|---|"
    )
    for name, sizes in SHAPES.items():
        for rate in (0.002, 0.01, 0.03):
            alarms = np.mean([false_alarms(random, sizes, rate) for _ in range(series)])
            found = np.mean([is_found(random, sizes, rate) for _ in range(10 * series)])
            print(f"| {name} | {rate:.1%} | {alarms:.2f} | {found:.0%} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
