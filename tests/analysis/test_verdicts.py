"""Short forms of the simulations in benchmarks/."""

from statistics import median

import numpy as np
import pytest

from benchmarks.simulation import KINDS, compared, gated, paired, simulate
from evalkeel.analysis.changes import judge
from evalkeel.analysis.pairing import judged_of


def test_false_regressions_are_rare():
    rng = np.random.default_rng(0)
    trials = [simulate(rng, 80, 1 + n % 4, kind=kind).pairs for kind in KINDS for n in range(200)]
    assert np.mean([compared(pairs) == "regressed" for pairs in trials]) <= 0.05
    assert np.mean([gated(pairs, n)[0] == "regressed" for n, pairs in enumerate(trials)]) <= 0.05


@pytest.mark.parametrize("kind", KINDS)
def test_intervals_cover_the_true_change(kind):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(300):
        trial = simulate(rng, 50, 1, 0.05, kind)
        low, high = judge(judged_of(trial.pairs), 0.03)[0].ci95
        covered += low <= trial.true_delta <= high
    assert covered >= 0.93 * 300


@pytest.mark.parametrize(("drop", "saving"), [(0.1, 10), (0.05, 4), (0, 2)])
def test_the_gate_saves_calls(drop, saving):
    rng = np.random.default_rng(0)
    runs = [gated(simulate(rng, 2000, 1, drop).pairs, seed) for seed in range(60)]
    assert median(calls for _, calls in runs) <= 2000 / saving
    assert sum((verdict == "regressed") == bool(drop) for verdict, _ in runs) >= 55


def test_more_repeats_in_the_base_do_not_pass_for_a_drop():
    """On hard cases the base's mean of five is often a little above a single new answer."""
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(300):
        base, new = ((rng.random((60, k)) < 0.02).astype(float).tolist() for k in (5, 1))
        alarms += compared(paired(base, new, ["hard"] * 60)) == "regressed"
    assert alarms <= 7


@pytest.mark.parametrize("size", [6, 10, 40])
def test_the_gate_finds_a_small_category_that_breaks_while_the_total_holds(size):
    categories = ["small"] * size + ["large"] * (3000 - size)
    pairs = paired([[1.0]] * 3000, [[0.0]] * size + [[1.0]] * (3000 - size), categories)
    assert {gated(pairs, seed)[0] for seed in range(15)} == {"regressed"}


def test_a_small_category_that_is_proven_broken_ends_the_run():
    pairs = paired([[1.0]] * 3000, [[0.0]] * 8 + [[1.0]] * 2992, ["small"] * 8 + ["large"] * 2992)
    assert median(gated(pairs, seed)[1] for seed in range(15)) < 300


def test_a_weak_category_that_falls_to_nothing_is_not_cleared():
    categories = ["weak"] * 100 + ["large"] * 2900
    base = [[1.0]] * 15 + [[0.0]] * 85 + [[1.0]] * 2900
    pairs = paired(base, [[0.0]] * 100 + [[1.0]] * 2900, categories)
    assert {gated(pairs, seed)[0] for seed in range(15)} == {"regressed"}


def test_a_small_category_does_not_make_the_gate_ask_the_large_one_to_its_end():
    pairs = paired([[1.0]] * 3000, [[1.0]] * 3000, ["small"] * 5 + ["large"] * 2995)
    verdict, calls = gated(pairs, 0)
    assert verdict == "cleared"
    assert calls < 200
