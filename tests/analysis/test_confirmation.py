import numpy as np
import pytest

from benchmarks.confirmation import SMALL, answers, ask_again, breaks
from benchmarks.drift_simulation import broken
from evalkeel.analysis.confirmation.breaks import find_breaks, suspects
from evalkeel.settings.drift import DriftSettings

FAILS = [0.0] * 4


def steady(runs, cases=200):
    return np.ones((runs, cases), "f4")


def found(scores, again, settings=None, groups=None, **options):
    size = scores.shape[1]
    names = [f"part{4 * column // size}" for column in range(size)]
    groups = groups or [None] * size
    return find_breaks(scores, again, names, groups, settings or DriftSettings(), **options)


def test_suspects_passed_three_quarters_of_their_history_and_the_steadiest_come_first():
    cases = ["11100", "11110", "11000", "11111", "....0", "1111.", "00000"]
    scores = np.array([[np.nan if c == "." else int(c) for c in case] for case in cases], "f4").T
    assert suspects(scores, 50) == [1, 0]


def test_one_steady_case_in_a_thousand_is_named_and_stays_until_it_passes_twice():
    scores = steady(100, 1000)
    scores[20:90, 7] = 0
    scores[50, 7] = 1
    again = {run: {7: FAILS} for run in range(20, 26)}
    [lasting] = found(scores[:90], again)
    assert (lasting.category, lasting.began, lasting.ended) == ("part0", 20, None)
    assert lasting.columns == [7] and lasting.raised <= 21
    assert [each.ended for each in found(scores, again)] == [90]
    assert found(scores[:90], again, accepted={"part0": 22}) == []
    assert found(scores[:90], again, DriftSettings(threshold=0.05)) == []


@pytest.mark.parametrize("asked", [[1.0], [0.0, 0.0, 0.0, 1.0], []])
def test_flicker_and_silence_prove_nothing(asked):
    scores = steady(41)
    scores[-1, :3] = 0
    assert found(scores, {40: dict.fromkeys(range(3), asked)}) == []
    assert found(scores, {40: dict.fromkeys(range(3), FAILS)})


def test_a_confirmed_case_is_no_news_in_an_hour_that_fails_many():
    scores = steady(41)
    scores[-1, 0] = 0
    assert found(scores, {40: {0: FAILS}})
    scores[-1, ::5] = 0
    assert found(scores, {40: dict.fromkeys(range(5, 200, 5), (1.0,)) | {0: FAILS}}) == []


def test_after_an_hour_whose_failures_held_a_burst_needs_a_second_run():
    scores, again = steady(62), {}
    for run in range(1, 62):
        scores[run, 100 + run], again[run] = 0, {100 + run: [1.0]}
    for runs, columns in (([20], range(5)), ([40], range(10, 15)), ([60, 61], range(20, 25))):
        for run in runs:
            scores[run, columns] = 0
            again[run] |= dict.fromkeys(columns, FAILS)
    assert [(each.began, each.raised) for each in found(scores, again)] == [(20, 20), (60, 61)]


def test_a_bad_hour_in_the_history_makes_a_burst_wait_unless_it_was_flicker():
    scores = steady(41)
    scores[10, 1::10] = scores[40, 2::10] = 0
    burst = {40: dict.fromkeys(range(2, 200, 10), FAILS)}
    assert found(scores, burst) == []
    assert found(scores, burst | {10: dict.fromkeys(range(1, 200, 10), (1.0,))})


def test_where_asking_again_only_repeats_the_answer_it_proves_nothing():
    scores, again = steady(41), {}
    for run in (1, 2, 40):
        scores[run, run], again[run] = 0, {run: FAILS}
    assert found(scores, again) == []


def test_a_group_counts_as_one_case():
    scores = steady(4)
    scores[-1, :8] = 0
    again = {3: dict.fromkeys(range(8), FAILS)}
    assert found(scores, again)
    assert found(scores, again, groups=["one"] * 8 + [None] * 192) == []


def test_breaks_are_found_in_the_first_run_and_noise_is_not():
    random, hits = np.random.default_rng(0), 0
    for _ in range(40):
        chances = SMALL.chances(random, 21)
        broken(SMALL, random, chances, 20, 5)
        raised = breaks(SMALL, *ask_again(answers(SMALL, random, chances)))
        hits += any((each.category, each.raised) == ("0", 20) for each in raised)
    assert hits >= 36
    noisy = SMALL.but(shared_shock=0.3, bad_hours=0.05)
    assert breaks(noisy, *ask_again(answers(noisy, random, noisy.chances(random, 730)))) == []
