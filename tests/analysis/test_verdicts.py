"""Short forms of the simulations in benchmarks/."""

from statistics import median

import numpy as np
import pytest

from benchmarks.simulation import KINDS, compared, gated, paired, simulate, simulate_metrics
from benchmarks.verdicts import TINY
from evalkeel.analysis.compare.changes import paired_changes
from evalkeel.analysis.paired import CollapseTest
from evalkeel.analysis.pairing import scored_pairs


def test_false_regressions_are_rare():
    rng = np.random.default_rng(0)
    trials = [simulate(rng, 80, 1 + n % 4, kind=kind).pairs for kind in KINDS for n in range(200)]
    assert np.mean([compared(pairs) == "regressed" for pairs in trials]) <= 0.05
    assert np.mean([gated(pairs, n)[0] == "regressed" for n, pairs in enumerate(trials)]) <= 0.05


def test_false_regressions_are_rare_among_many_tiny_categories():
    rng = np.random.default_rng(0)
    trials = [simulate(rng, len(TINY), TINY, kind="noisy").pairs for _ in range(100)]
    assert np.mean([gated(pairs, n)[0] == "regressed" for n, pairs in enumerate(trials)]) <= 0.05


@pytest.mark.parametrize("units", range(1, 13))
def test_the_collapse_test_keeps_its_level_whatever_each_cases_chance_of_passing(units):
    rng = np.random.default_rng(units)
    claimed = [CollapseTest(-1.0 * (np.arange(units) < n)).p_drop for n in range(units, 0, -1)]
    for chances in (np.full(units, 0.5), *rng.random((50, units)), *rng.beta(9, 9, (50, units))):
        net, flips = np.ones(1), chances * (1 - chances)
        for flip in flips:
            net = np.convolve(net, [flip, 1 - 2 * flip, flip])
        exact = np.cumsum(net)[:units] / (1 - np.prod(1 - 2 * flips))
        assert (exact <= np.multiply(claimed, 1 + 1e-9)).all()


@pytest.mark.parametrize(("size", "before", "after"), [(5, 1.0, 0.0), (8, 1.0, 0.0), (5, 0.9, 0.2)])
def test_a_collapse_is_proven_beside_ten_noisy_categories(size, before, after):
    rng = np.random.default_rng(0)
    names = ["safety"] * size + [str(n % 10) for n in range(500)]
    for _ in range(10):
        base, new = rng.integers(2, size=(2, 500, 1)).astype(float).tolist()
        pairs = paired([[before]] * size + base, [[after]] * size + new, names)
        assert compared(pairs) == "regressed"


@pytest.mark.parametrize("kind", KINDS)
def test_intervals_cover_the_true_change(kind):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(300):
        trial = simulate(rng, 50, 1, 0.05, kind)
        low, high = paired_changes(scored_pairs(trial.pairs), 0.03)[0].ci95
        covered += low <= trial.true_delta <= high
    assert covered >= 0.93 * 300


@pytest.mark.parametrize(("drop", "saving"), [(0.1, 10), (0.05, 4), (0, 2)])
def test_the_gate_saves_calls(drop, saving):
    rng = np.random.default_rng(0)
    runs = [
        gated(simulate(rng, 2000, 1, drop).pairs, seed, early_pass=not drop) for seed in range(60)
    ]
    assert median(calls for _, calls in runs) <= 2000 / saving
    assert sum((verdict == "regressed") == bool(drop) for verdict, _ in runs) >= 55


def test_more_repeats_in_the_base_do_not_pass_for_a_drop():
    """On hard cases the base's mean of five is often a little above a single new answer."""
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(300):
        base, new = ((rng.random((60, k)) < 0.02).astype(float).tolist() for k in (5, 1))
        alarms += compared(paired(base, new, ["hard"] * 60)) == "regressed"
    assert alarms <= 7


@pytest.mark.parametrize("size", [5, 10, 40])
def test_the_gate_finds_a_small_category_that_breaks_while_the_total_holds(size):
    categories = ["small"] * size + ["large"] * (3000 - size)
    pairs = paired([[1.0]] * 3000, [[0.0]] * size + [[1.0]] * (3000 - size), categories)
    assert {gated(pairs, seed, early_pass=True)[0] for seed in range(15)} == {"regressed"}


def test_a_small_category_that_is_proven_broken_ends_the_run():
    pairs = paired([[1.0]] * 3000, [[0.0]] * 8 + [[1.0]] * 2992, ["small"] * 8 + ["large"] * 2992)
    assert median(gated(pairs, seed, early_pass=True)[1] for seed in range(15)) < 300


def test_a_weak_category_that_falls_to_nothing_is_not_cleared():
    categories = ["weak"] * 100 + ["large"] * 2900
    base = [[1.0]] * 15 + [[0.0]] * 85 + [[1.0]] * 2900
    pairs = paired(base, [[0.0]] * 100 + [[1.0]] * 2900, categories)
    assert {gated(pairs, seed, early_pass=True)[0] for seed in range(15)} == {"regressed"}


def test_a_small_category_does_not_make_the_gate_ask_the_large_one_to_its_end():
    pairs = paired([[1.0]] * 3000, [[1.0]] * 3000, ["small"] * 5 + ["large"] * 2995)
    verdict, calls = gated(pairs, 0, early_pass=True)
    assert verdict == "cleared"
    assert calls < 200


@pytest.mark.parametrize("related", [0.0, 0.7])
def test_false_regressions_are_rare_with_five_metrics(related):
    rng = np.random.default_rng(0)
    trials = [simulate_metrics(rng, 100, 1, related) for _ in range(100)]
    assert np.mean([gated(pairs, n)[0] == "regressed" for n, pairs in enumerate(trials)]) <= 0.05
