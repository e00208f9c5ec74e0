from itertools import permutations

import numpy as np
import pytest

from evalkeel.analysis.drift.episodes import Pinned
from evalkeel.analysis.drift.evidence import DriftTest
from evalkeel.analysis.drift.levels import LATENCY, TOKENS, last_breach_of_floor, last_jump
from evalkeel.analysis.drift.series import find_drift
from evalkeel.settings.drift import DriftSettings


def drifts(scores, categories=1, groups=None, pinned=None, accepted=None, **settings):
    width = scores.shape[1]
    names = [str(column * categories // width) for column in range(width)]
    groups = groups or [None] * width
    settings = DriftSettings(**settings)
    return find_drift(
        scores.astype("f4"), names, groups, settings, pinned=pinned, accepted=accepted
    )


def spans(found):
    return [(drift.category, drift.episode.began, drift.episode.ended) for drift in found]


def flickering(seed, runs, cases):
    random = np.random.default_rng(seed)
    return (random.random((runs, cases)) < random.beta(0.6, 0.2, cases)).astype("f4")


@pytest.mark.parametrize("seed", range(6))
def test_evidence_has_mean_one_over_all_orders_of_a_case(seed):
    random = np.random.default_rng(seed)
    history = random.choice([0, 1, 0.3, 0.8, np.nan], 6)
    orders = np.array(list(permutations(history)), "f4")[:, :, None]
    evidence = DriftTest(np.ones(1, "f4"), 6).of_latest(orders, (1, 2, 4))
    assert np.exp(evidence).mean(axis=1) == pytest.approx(1, abs=1e-4)


def test_unchanged_years_raise_under_one_alarm_each():
    assert sum(len(drifts(flickering(seed, 730, 120), 4)) for seed in range(10)) < 10


def test_a_few_steady_cases_that_break_are_found_and_named():
    scores = flickering(1, 24, 100)
    scores[:, :4] = 1
    scores[22:, :4] = 0
    [drift] = drifts(scores, 2)
    assert (drift.category, drift.episode.began, drift.episode.ended) == ("0", 22, None)
    assert set(drift.broken()[:4]) == {0, 1, 2, 3}


def test_the_second_run_can_raise_an_alarm_but_not_for_a_case_or_two():
    scores = np.ones((2, 30))
    scores[1, :2] = 0
    assert drifts(scores) == []
    scores[1, :10] = 0
    [drift] = drifts(scores)
    assert (drift.episode.baseline, drift.episode.current) == pytest.approx((1, 2 / 3))


def test_the_second_run_finds_ten_broken_cases_in_one_category_of_four():
    scores = np.ones((2, 200), np.float32)
    scores[1, :10] = 0
    names = [str(column // 50) for column in range(200)]
    [drift] = find_drift(scores, names, [None] * 200, DriftSettings())
    assert drift.category == "0"


def test_a_drop_outlasts_the_window_then_recovers_and_can_come_again():
    scores = np.ones((200, 40))
    scores[20:150, :8] = scores[190:, :8] = 0
    assert spans(drifts(scores[:149], window_size=10)) == [("0", 20, None)]
    assert spans(drifts(scores, window_size=10)) == [("0", 20, 150), ("0", 190, None)]


def test_a_recovery_that_is_not_yet_proved_does_not_hide_the_drop_s_size():
    scores = np.ones((138, 50))
    scores[:, 20:] = np.indices((138, 30)).sum(axis=0) % 2
    scores[30:130, :4] = 0
    [drift] = drifts(scores)
    assert drift.episode.ended is None
    assert drift.episode.baseline - drift.episode.current == pytest.approx(0.08, abs=0.01)


def test_half_a_recovery_is_none():
    scores = np.ones((60, 100))
    scores[20:, :10] = scores[20:25, :40] = 0
    [drift] = drifts(scores)
    assert (drift.episode.ended, drift.episode.current) == (None, pytest.approx(0.9))


@pytest.mark.parametrize("seed", range(5))
def test_later_runs_never_rewrite_when_an_alarm_was_raised(seed):
    scores = flickering(seed, 60, 100)
    scores[25:40, :20] = 0
    raised = [drift.episode.raised for drift in drifts(scores)]
    assert raised
    for runs in range(1, 60, 3):
        assert [d.episode.raised for d in drifts(scores[:runs])] == [r for r in raised if r < runs]


def test_a_small_shift_in_graded_scores_is_found_but_arithmetic_noise_is_not():
    random = np.random.default_rng(0)
    usual = np.tile(random.uniform(0.6, 0.9, 60), (12, 1))
    late = (np.arange(12) >= 10)[:, None]
    assert drifts(usual - 1e-4 * late) == []
    assert spans(drifts(usual + random.normal(0, 0.02, usual.shape) - 0.05 * late)) == [
        ("0", 10, None)
    ]


def test_an_outage_is_neither_a_drop_nor_a_recovery():
    scores = np.ones((20, 40))
    scores[:, :10] = 0
    scores[8] = scores[9, 10:] = np.nan
    assert drifts(scores) == []
    scores[12:, 10:20] = 0
    scores[18:] = np.nan
    assert spans(drifts(scores)) == [("0", 12, None)]


def test_a_group_counts_as_one_case():
    scores = np.ones((10, 60))
    scores[-1, :20] = 0
    assert drifts(scores)
    assert drifts(scores, groups=[f"g{column // 20}" for column in range(60)]) == []


def test_a_new_model_with_other_mistakes_and_the_same_score_is_no_drift():
    scores = flickering(3, 200, 300)
    scores[:, :60] = 1
    scores[:30, :30] = scores[30:, 30:60] = 0
    assert drifts(scores) == []


def test_a_drop_spread_over_many_small_categories_is_told_once_of_the_suite():
    scores = np.ones((4, 90))
    scores[-1, ::3] = 0
    assert spans(drifts(scores, 30)) == [(None, 3, None)]


def test_a_slow_decline_is_found_past_the_window_and_above_the_threshold():
    scores = np.ones((120, 200))
    for case in range(28):
        scores[8 + 4 * case :, case] = 0
    assert drifts(scores[:60], window_size=6, threshold=0.1) == []
    [drift] = drifts(scores, window_size=6, threshold=0.1)
    assert drift.episode.ended is None
    assert drift.episode.baseline == 1


def test_a_drop_equal_to_the_threshold_counts():
    scores = np.ones((10, 100))
    scores[-1, :10] = 0
    assert drifts(scores, threshold=0.1)
    assert not drifts(scores, threshold=0.11)


def test_a_baseline_from_before_the_history_is_held_against_its_first_run():
    scores = np.zeros((1, 20))
    assert spans(drifts(scores, pinned=Pinned(np.ones(20, "f4"), -1))) == [("0", 0, None)]


def test_pinning_a_sound_run_keeps_each_case_s_history():
    scores = np.ones((22, 50))
    scores[20:, :3] = 0
    assert drifts(scores, pinned=Pinned(np.ones(50, "f4"), 19))


def test_accepting_one_category_leaves_the_others_watched():
    scores = np.ones((30, 80))
    scores[10:, :20] = scores[16:, 40:45] = 0
    assert spans(drifts(scores, 2, accepted={"0": 15})) == [("1", 16, None)]


@pytest.mark.parametrize("seed", range(40))
def test_any_history_gives_sound_figures(seed):
    random = np.random.default_rng(seed)
    runs, cases = random.integers(1, 40), random.integers(1, 60)
    scores = (random.random((runs, cases)) < random.choice([0.1, 0.9, 1], (runs, 1))).astype("f4")
    scores[random.random(scores.shape) < random.choice([0, 0.2, 0.95, 1], (runs, 1))] = np.nan
    pin = int(random.integers(-1, runs))
    pinned = Pinned(scores[pin].copy(), pin) if seed % 2 else None
    window = int(random.integers(2, 20))
    for drift in drifts(scores, int(random.integers(1, 4)), pinned=pinned, window_size=window):
        episode = drift.episode
        assert 0 <= episode.began <= episode.raised < runs
        assert 0 <= episode.current <= 1
        assert 0 <= episode.baseline <= 1
        assert set(drift.broken()) <= set(drift.columns)


def shaken(seed, runs, spread=0.0, kept=1.0):
    """400 cases, a quarter of them flaky. Each run shifts all log odds and keeps some passes."""
    random = np.random.default_rng(seed)
    odds = np.exp(np.tile([5, 5, 5, 0], 100) + random.normal(0, spread, (runs, 1)))
    return random.random((runs, 400)) < odds / (1 + odds) * np.reshape(kept, (-1, 1))


@pytest.mark.parametrize("categories", [1, 4])
def test_noise_that_cases_share_is_learned(categories):
    years = (drifts(shaken(seed, 730, 0.5), categories) for seed in range(3))
    assert sum(drift.episode.raised >= 30 for year in years for drift in year) < 3


def test_a_slow_decline_is_not_learned_as_noise():
    found = drifts(shaken(0, 100, 0.5, np.linspace(1, 0.88, 100)), 4)
    assert any(drift.episode.ended is None for drift in found)


def test_a_dip_across_categories_alerts_only_if_the_next_run_bears_it_out():
    passing = shaken(0, 30, kept=[1] * 20 + [0.88] + [1] * 9)
    assert drifts(passing[:21], 4) == drifts(passing, 4) == []
    found = drifts(shaken(0, 22, kept=[1] * 20 + [0.88] * 2), 4)
    assert {drift.episode.raised for drift in found} == {21}
    assert min(drift.episode.began for drift in found) == 20


def test_a_lone_category_waits_out_dips_once_it_has_had_one():
    kept = np.ones(60)
    kept[[20, 40, 58, 59]] = 0.88
    assert spans(drifts(shaken(0, 60, kept=kept))) == [("0", 20, 21), ("0", 58, None)]


@pytest.mark.parametrize("categories", [1, 4])
def test_a_large_drop_alerts_at_once_however_noisy_the_series(categories):
    scores = shaken(0, 21, 0.8, [1, 0.5, 1, 0.5] + [1] * 16 + [0.6])
    lasting = [d.episode.raised for d in drifts(scores, categories) if d.episode.ended is None]
    assert lasting == [20] * categories


def timings(levels, seed=0):
    noise = np.random.default_rng(seed).lognormal(0, 0.3, (len(levels), 30))
    return (np.array(levels)[:, None] * noise).astype("f4")


@pytest.mark.parametrize(
    ("levels", "rule", "span"),
    [
        ([1, 1, 1, 4, 4], LATENCY, (3, None)),
        ([1, 4, 4, 1], LATENCY, (1, 3)),
        ([1, 1] + [4] * 100, LATENCY, (2, None)),
        ([0.002, 0.002, 0.04], LATENCY, None),
        ([3, 3, 0.5], LATENCY, None),
        ([1, 1.8, 0.6, 1.5, 0.7, 1, 2.3], LATENCY, None),
        ([1] * 10 + [2.4], LATENCY, (10, None)),
        ([200, 200, 4], TOKENS, (2, None)),
        ([2, 2, 4], TOKENS, None),
    ],
)
def test_jumps(levels, rule, span):
    spell = last_jump(timings(levels), rule, 50)
    assert (spell and (spell.began, spell.ended)) == span


def test_adding_slow_cases_is_no_jump():
    values = timings([1] * 6)
    values[:, 8:] *= 20
    values[:4, 8:] = np.nan
    assert last_jump(values, LATENCY, 50) is None


def test_a_mean_that_wobbles_above_the_floor_is_seldom_called_under_it():
    scores = (np.random.default_rng(0).random((300, 30)) < 0.56).astype("f4")
    levels = scores.mean(axis=1)
    assert (levels < 0.5).sum() > 30
    spells = (last_breach_of_floor(0.5, levels[:n], scores[:n], 50) for n in range(300))
    assert len({spell.began for spell in spells if spell}) <= 1
