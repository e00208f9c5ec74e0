"""What asking again finds and costs, and the false alarms of both tests together.

python -m benchmarks.confirmation [--reruns JSONL_GZ] [--years N] [--trials N] [PART ...]
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.drift_simulation import BROKEN, World, broken, shipped
from benchmarks.measuring import print_table
from benchmarks.verdicts import scored_reruns
from evalkeel.analysis.confirmation.breaks import find_breaks, suspects
from evalkeel.record.confirmation import ASKS
from evalkeel.settings.drift import DriftSettings
from evalkeel.workflows.confirming import default_cap

RUNS_IN_A_YEAR, RUNS_BEFORE = 730, 20
SETTINGS = DriftSettings()
SMALL, LARGE = World(), World(cases=250)


def answers(world, random, chances, holding=0.0):
    """Run by asking by case. All askings of a run fall in the same hour.

    `holding` is the share of runs in which a tenth of the cases fail however often they are asked.
    """
    runs, cases = chances.shape
    scores = world.scores(random, np.tile(chances, 1 + ASKS)).reshape(runs, 1 + ASKS, cases)
    held = (random.random((runs, 1, 1)) < holding) & (random.random((runs, 1, cases)) < 0.1)
    return np.where(held, 0, scores)


def ask_again(drawn):
    """As `confirm` does after each run: the recorded scores, and those asked for again."""
    scores, again = drawn[:, 0], defaultdict(dict)
    for run in range(1, len(drawn)):
        left = default_cap(scores.shape[1])
        for column in suspects(scores[: run + 1], SETTINGS.window_size):
            if scores[run, column] < 0.5 and left >= ASKS:
                own = drawn[run, 1:, column]
                passes = np.flatnonzero(own >= 0.5)
                again[run][column] = own[: passes[0] + 1 if len(passes) else ASKS].tolist()
                left -= len(again[run][column])
    return scores, again


def breaks(world, scores, again):
    names = [str(column // world.cases) for column in range(scores.shape[1])]
    return find_breaks(scores, again, names, [None] * len(names), SETTINGS)


def alarms(world, drawn):
    """Those of the recorded runs, and those that asking again adds; and the share of more calls."""
    scores, again = ask_again(drawn)
    recorded = shipped(world, scores)
    added = [
        (each.category, each.raised, each.ended or len(scores))
        for each in breaks(world, scores, again)
        if not any(name == each.category and a <= each.raised < b for name, a, b in recorded)
    ]
    calls = sum(len(own) for run in again.values() for own in run.values())
    return recorded, added, calls / scores.size


def _a_year(name, world, draw, years):
    random = np.random.default_rng(1)
    found = [alarms(world, draw(random)) for _ in range(years)]
    recorded, added = (np.mean([len(year[part]) for year in found]) for part in (0, 1))
    calls = np.mean([year[2] for year in found])
    return name, f"{recorded:.2f}", f"{added:.2f}", f"{recorded + added:.2f}", f"{calls:.1%}"


_ALARMS = ("recorded runs", "added by asking again", "in all", "more calls")


def false_alarms(args):
    noisy = {"shared_shock": 0.3, "bad_hours": 0.01}
    scenarios = [
        ("4 x 50", SMALL, 0),
        ("4 x 250", LARGE, 0),
        ("4 x 50, graded", SMALL.but(graded=True), 0),
        ("4 x 50, shared noise and bad hours", SMALL.but(**noisy), 0),
        ("4 x 250, shared noise and bad hours", LARGE.but(**noisy), 0),
        ("4 x 50, hours whose failures hold", SMALL, 0.01),
    ]

    def row(name, world, holding):
        def draw(random):
            return answers(world, random, world.chances(random, RUNS_IN_A_YEAR), holding)

        return _a_year(name, world, draw, args.years)

    print_table(("false alarms a year", *_ALARMS), (row(*each) for each in scenarios))


def _found(world, draw, trials):
    """The shares of trials with an alarm in the first category: first run and two, each twice."""
    random, hits = np.random.default_rng(2), np.zeros((2, 2))
    for _ in range(trials):
        drawn = draw(random)
        for runs in (1, 2):
            recorded, added, _ = alarms(world, drawn[: RUNS_BEFORE + runs])
            hits[:, runs - 1] += [
                any(name == "0" and end > RUNS_BEFORE for name, _, end in own)
                for own in (recorded, recorded + added)
            ]
    return (f"{count / trials:.1%}" for count in hits.ravel())


_FOUND = ("recorded: first run", "two runs", "asking again: first run", "two runs")


def detection(args):
    def row(name, world):
        def draw(random):
            chances = world.chances(random, RUNS_BEFORE + 2)
            broken(world, random, chances, RUNS_BEFORE, 5)
            return answers(world, random, chances)

        return name, *_found(world, draw, args.trials)

    noisy = SMALL.but(shared_shock=0.3, bad_hours=0.01)
    worlds = ("4 x 50", SMALL), ("4 x 250", LARGE), ("4 x 50, shared noise and bad hours", noisy)
    print_table(("5 points broken", *_FOUND), (row(*each) for each in worlds))


def one_case(args):
    def row(name, world, chance):
        random, named = np.random.default_rng(3), np.zeros(2)
        for _ in range(args.trials):
            chances = world.chances(random, RUNS_BEFORE + 2)
            column = random.choice(np.flatnonzero(chances[0] == 0.99))
            chances[RUNS_BEFORE:, column] = chance
            found = breaks(world, *ask_again(answers(world, random, chances)))
            raised = [each.raised for each in found if column in each.columns]
            named += [any(run < RUNS_BEFORE + runs for run in raised) for runs in (1, 2)]
        return name, *(f"{count / args.trials:.1%}" for count in named)

    noisy = LARGE.but(shared_shock=0.3, bad_hours=0.01)
    scenarios = [
        ("never passes again", LARGE, 1e-9),
        ("passes 2% of the time", LARGE, BROKEN),
        ("never passes again, shared noise and bad hours", noisy, 1e-9),
    ]
    headings = ("one steady case in 1,000", "named in the first run", "within two")
    print_table(headings, (row(*each) for each in scenarios))


def _replayed(verdicts, random, runs, whole):
    """Each answer is one of the case's recorded ones. If `whole`, all come from one run."""
    shape = runs, 1 + ASKS, verdicts.shape[1]
    picks = random.integers(len(verdicts), size=(runs, 1, 1) if whole else shape)
    return verdicts[np.broadcast_to(picks, shape), np.arange(shape[2])]


def reruns(args):
    if not args.reruns:
        return
    series = {
        name: (World(cases=verdicts.shape[1], categories=1), verdicts.astype("f4"))
        for name, verdicts in scored_reruns(args.reruns).items()
    }

    def year(name, whole):
        world, verdicts = series[name]
        return _a_year(
            name, world, lambda r: _replayed(verdicts, r, RUNS_IN_A_YEAR, whole), args.years
        )

    def planted(name):
        world, verdicts = series[name]

        def draw(random):
            drawn = _replayed(verdicts, random, RUNS_BEFORE + 2, whole=False)
            chances = verdicts.mean(axis=0, keepdims=True).repeat(2, axis=0)
            broken(world, random, chances, 1, 5)
            hit = chances[1] != chances[0]
            drawn[RUNS_BEFORE:, :, hit] = random.random((2, 1 + ASKS, hit.sum())) < BROKEN
            return drawn

        return f"{name} ({world.cases} cases)", *_found(world, draw, args.trials // 5)

    print_table(("reruns, each answer drawn anew", *_ALARMS), (year(n, False) for n in series))
    print_table(("reruns, asking again repeats it", *_ALARMS), (year(n, True) for n in series))
    print_table(("reruns, 5 points broken", *_FOUND), map(planted, series))


PARTS = (detection, one_case, false_alarms, reruns)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--reruns", type=Path)
    parser.add_argument("--years", type=int, default=50)
    parser.add_argument("--trials", type=int, default=1000)
    given = parser.parse_args()
    for part in PARTS:
        if part.__name__ in given.parts or not given.parts:
            part(given)
