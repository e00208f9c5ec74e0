"""False alarms and detection of the shipped drift detector, beside two simple rules.

python -m benchmarks.drift [PART ...], where a part is the name of a function in PARTS.
"""

import sys

import numpy as np

from benchmarks.drift_simulation import RULES, World, broken, declining, diffuse, shipped
from benchmarks.measuring import print_table
from evalkeel.analysis.drift.levels import LATENCY, last_jump

YEARS, RUNS_IN_A_YEAR, TRIALS, RUNS_BEFORE = 10, 730, 300, 20
LONG_TRIALS, METRICS = 50, 5
SMALL, LARGE = World(), World(cases=250)


def _alarms_a_year(world, runs=RUNS_IN_A_YEAR, years=YEARS):
    """Each series starts with no history. Its first run is not a chance for an alarm."""
    random = np.random.default_rng(1)
    series = round(years * RUNS_IN_A_YEAR / (runs - 1))
    lengths = {name: [] for name in RULES}
    for _ in range(series):
        scores = world.scores(random, world.chances(random, runs))
        for name, rule in RULES.items():
            lengths[name] += [end - start for _, start, end in rule(world, scores)]
    own = lengths["evalkeel"] or [0]
    rates = (f"{len(found) / years:.2f}" for found in lengths.values())
    return *rates, f"{np.median(own):.0f}, {max(own)}"


def _print_alarms(scenarios):
    headings = ("false alarms a year", *RULES, "evalkeel's length in runs: median, longest")
    print_table(headings, ((name, *_alarms_a_year(*how)) for name, *how in scenarios))


def false_alarms():
    _print_alarms(
        [
            ("4 x 50", SMALL),
            ("4 x 250", LARGE),
            ("1 x 50", SMALL.but(categories=1)),
            ("20 x 50", SMALL.but(categories=20)),
            ("4 x 50, graded", SMALL.but(graded=True)),
            ("4 x 50, 2% missing", SMALL.but(missing=0.02)),
            ("4 x 50, first run pinned", SMALL.but(pinned=True)),
        ]
    )


def one_run():
    _print_alarms([("4 x 50, every check with a history of one run", SMALL, 2, YEARS // 5)])


def young():
    _print_alarms(
        [
            ("4 x 50, a new series every month", SMALL, 60),
            ("the same, log odds shared, sd 0.3", SMALL.but(shared_shock=0.3), 60),
            ("the same at 4 x 250", LARGE.but(shared_shock=0.3), 60),
        ]
    )


def together():
    """Log odds with sd 0.52, and lost passes with sd 0.034, both move a run by 2.6 points."""
    noises = {
        "log odds shared, sd 0.3": {"shared_shock": 0.3},
        "log odds shared, sd 0.52": {"shared_shock": 0.52},
        "every run loses up to 12% of passes": {"lost_passes": 0.034},
        "1% of runs lose a tenth of passes": {"bad_hours": 0.01},
        "sd 0.3 and those bad hours": {"shared_shock": 0.3, "bad_hours": 0.01},
    }
    _print_alarms(
        (f"4 x {world.cases}, {name}", world.but(**noise))
        for name, noise in noises.items()
        for world in (SMALL, LARGE)
    )
    _print_alarms([("1 x 200, those bad hours", World(200, 1, bad_hours=0.01))])


def _found(world, fall, points, within, before=RUNS_BEFORE, trials=TRIALS):
    """The share of trials with an alarm on the falling category during its first runs."""
    random = np.random.default_rng(2)
    hits = dict.fromkeys(RULES, 0)
    for _ in range(trials):
        chances = world.chances(random, before + within)
        fall(world, random, chances, before, points)
        scores = world.scores(random, chances)
        for name, rule in RULES.items():
            hits[name] += any(c == "0" and end > before for c, _, end in rule(world, scores))
    return (f"{count / trials:.1%}" for count in hits.values())


def detection():
    falls = ((broken, 5), (diffuse, 5), (diffuse, 10))
    scenarios = [
        (f"4 x {w.cases}", w, *fall, RUNS_BEFORE) for w in (SMALL, LARGE) for fall in falls
    ]
    scenarios += [
        ("4 x 50, graded", SMALL.but(graded=True), diffuse, 5, RUNS_BEFORE),
        ("4 x 50, history of one run", SMALL, broken, 20, 1),
        ("4 x 50, sd 0.3 shared", SMALL.but(shared_shock=0.3), broken, 5, RUNS_BEFORE),
        ("4 x 250, sd 0.3 shared", LARGE.but(shared_shock=0.3), diffuse, 5, RUNS_BEFORE),
    ]
    print_table(
        ("cases", "drop, found in 2 runs", *RULES),
        (
            (name, f"{points} points {fall.__name__}", *_found(world, fall, points, 2, before))
            for name, world, fall, points, before in scenarios
        ),
    )


def decline():
    rows = (
        (f"4 x {w.cases}", *_found(w, declining, 0.1, 99, trials=LONG_TRIALS))
        for w in (SMALL, LARGE)
    )
    print_table(("0.1 point a run, found before 10 points", *RULES), rows)


def lasting():
    def row(world, fall):
        random, active = np.random.default_rng(3), 0
        for _ in range(LONG_TRIALS):
            chances = world.chances(random, RUNS_BEFORE + 150)
            fall(world, random, chances, RUNS_BEFORE, 5)
            alarms = shipped(world, world.scores(random, chances))
            active += any(name == "0" and end == len(chances) for name, _, end in alarms)
        return f"4 x {world.cases}, 5 points {fall.__name__}", f"{active / LONG_TRIALS:.1%}"

    print_table(("drop", "still active after 150 runs"), (row(SMALL, f) for f in (broken, diffuse)))


def _five_metrics(world, random, shared, runs):
    """Each metric copies the first one's result on a share of the cases."""
    found = [world.scores(random, world.chances(random, runs))]
    for _ in range(METRICS - 1):
        own = world.scores(random, world.chances(random, runs))
        found.append(np.where(random.random(own.shape[1]) < shared, found[0], own))
    return found


def metrics():
    """Every metric's alarm is counted, though those of one drop reach a reader as one."""
    years, trials = 4 * YEARS, TRIALS // 3

    def alarms(name, shared):
        random = np.random.default_rng(5)
        series = (_five_metrics(SMALL, random, shared, RUNS_IN_A_YEAR) for _ in range(years))
        count = sum(len(shipped(SMALL, scores, METRICS)) for each in series for scores in each)
        return name, f"{count / years:.2f}"

    relations = ("unrelated", 0), ("alike on half the cases", 0.5), ("identical", 1)
    print_table(("five metrics, 4 x 50", "false alarms a year"), (alarms(*r) for r in relations))

    def found(world, fall, points):
        random, hits = np.random.default_rng(6), {1: 0, METRICS: 0}
        for _ in range(trials):
            chances = world.chances(random, RUNS_BEFORE + 2)
            fall(world, random, chances, RUNS_BEFORE, points)
            scores = world.scores(random, chances)
            for count in hits:
                raised = shipped(world, scores, count)
                hits[count] += any(name == "0" and end > RUNS_BEFORE for name, _, end in raised)
        name = f"4 x {world.cases}, {points} points {fall.__name__}"
        return name, *(f"{count / trials:.1%}" for count in hits.values())

    drops = (SMALL, broken, 5), (SMALL, diffuse, 10), (LARGE, diffuse, 5)
    headings = "drop, found in 2 runs", "the only metric", "one of five"
    print_table(headings, (found(*drop) for drop in drops))


def latency():
    def row(spread):
        """Each breach is counted by replaying up to where the one after it began."""
        random, alarms = np.random.default_rng(4), 0
        for _ in range(YEARS):
            seconds = random.lognormal(0, spread, (RUNS_IN_A_YEAR, 1))
            seconds = (seconds * random.lognormal(0, 0.5, (RUNS_IN_A_YEAR, 50))).astype("f4")
            while breach := last_jump(seconds, LATENCY, 50):
                alarms, seconds = alarms + 1, seconds[: breach.began]
        return spread, f"{alarms / YEARS:.2f}"

    print_table(("sd of a run's log latency", "latency alarms a year"), map(row, (0.1, 0.3, 0.5)))


PARTS = (false_alarms, one_run, young, together, detection, decline, lasting, metrics, latency)

if __name__ == "__main__":
    for part in PARTS:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
