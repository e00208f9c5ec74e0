import math

import numpy as np
import pytest
from scipy import optimize, stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from evalkeel.analysis.paired import (
    SignFlipTest,
    adjust,
    detectable_drop,
    interval,
    interval_for_test,
)


def flips(broken, fixed, same=0):
    return np.array([-1.0] * broken + [1.0] * fixed + [0.0] * same)


def plain_interval(differences):
    return interval(differences, np.ones(len(differences)))


@pytest.mark.parametrize("counts", [(10, 0), (0, 0), (3, 3), (1, 7), (476, 147), (5200, 5000)])
def test_pass_and_fail_is_mcnemars_exact_test(counts):
    broken, fixed = counts
    expected = mcnemar([[0, broken], [fixed, 0]], exact=True).pvalue
    assert SignFlipTest(flips(broken, fixed, 50)).p_value == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("seed", range(10))
def test_graded_scores_agree_with_a_full_permutation_test(seed):
    differences = np.random.default_rng(seed).beta(0.5, 3, 12) - 0.2
    expected = stats.permutation_test(
        (differences,), np.mean, permutation_type="samples", n_resamples=np.inf
    )
    assert SignFlipTest(differences).p_value == pytest.approx(expected.pvalue, abs=0.002)


@pytest.mark.parametrize("cases", [100, 3000])
def test_many_graded_scores_agree_with_the_paired_t_test(cases):
    differences = np.random.default_rng(1).normal(-0.1 / math.sqrt(cases), 0.2, cases)
    expected = stats.ttest_1samp(differences, 0)
    assert SignFlipTest(differences).p_value == pytest.approx(expected.pvalue, abs=0.01)
    assert plain_interval(differences) == pytest.approx(expected.confidence_interval(), abs=0.01)


def tango(broken, fixed, cases):
    """The score interval from its closed form for the restricted estimate."""

    def z(delta):
        b = -broken - fixed + (2 * cases - fixed + broken) * delta
        down = (math.sqrt(b * b + 8 * cases * broken * delta * (1 - delta)) - b) / (4 * cases)
        return (fixed - broken - cases * delta) / math.sqrt(
            cases * (2 * down + delta * (1 - delta))
        )

    seen, critical = (fixed - broken) / cases, stats.norm.ppf(0.975)
    return (
        optimize.brentq(lambda delta: z(delta) - critical, -1 + 1e-9, seen - 1e-9),
        optimize.brentq(lambda delta: z(delta) + critical, seen + 1e-9, 1 - 1e-9),
    )


@pytest.mark.parametrize("counts", [(10, 0, 200), (0, 0, 10), (4, 1, 12), (476, 147, 1000)])
def test_the_interval_for_pass_and_fail_is_tangos(counts):
    broken, fixed, cases = counts
    found = plain_interval(flips(broken, fixed, cases - broken - fixed))
    assert found == pytest.approx(tango(*counts), abs=1e-5)


def test_with_nothing_fixed_the_lower_end_is_wilsons():
    _, high = proportion_confint(10, 200, method="wilson")
    assert plain_interval(flips(10, 0, 190))[0] == pytest.approx(-high, abs=1e-5)


def test_an_interval_stays_within_what_is_possible():
    low, high = plain_interval(flips(10, 0))
    assert low == pytest.approx(-1)
    assert -1 < high < 0


@pytest.mark.parametrize("cases", [10, 30, 100])
def test_intervals_cover_every_true_change(cases):
    """Summed over all outcomes, so there is no sampling error."""
    outcomes = [(b, f) for b in range(cases + 1) for f in range(min(12, cases - b) + 1) if b < 50]
    ends = np.array([plain_interval(flips(b, f, cases - b - f)) for b, f in outcomes])
    counts = [(b, f, cases - b - f) for b, f in outcomes]
    for down, up in [(0.05, 0.05), (0.08, 0.04), (0.15, 0.04), (0.3, 0.03), (0.1, 0.01)]:
        chances = stats.multinomial.pmf(counts, cases, [down, up, 1 - down - up])
        covered = (ends[:, 0] <= up - down) & (up - down <= ends[:, 1])
        assert chances[covered].sum() >= 0.93


def test_the_correction_is_never_harsher_than_holms_and_nears_it_on_many_cases():
    tests = [SignFlipTest(flips(5000 + extra, 5000)) for extra in (300, 240, 200, 0)]
    p_values = [test.p_drop for test in tests]
    holm = multipletests(p_values, method="holm")[1]
    assert np.all(adjust(p_values, tests) <= holm * (1 + 1e-9))
    assert adjust(p_values, tests) == pytest.approx(holm, rel=0.05)


def test_categories_that_could_prove_nothing_cost_the_others_nothing():
    tests = [SignFlipTest(flips(7, 0)), *(SignFlipTest(flips(1, 1, 40)) for _ in range(19))]
    assert adjust([test.p_drop for test in tests], tests)[0] == pytest.approx(2**-7)


@pytest.mark.parametrize(("cases", "noise"), [(100, 0), (1000, 0.05)])
def test_the_detectable_drop_is_found_about_four_times_in_five(cases, noise):
    each_way = round(cases * noise)
    drop = detectable_drop(flips(each_way, each_way, cases - 2 * each_way), np.ones(cases))
    draws = np.random.default_rng(0).multinomial(
        cases, [noise + drop, noise, 1 - 2 * noise - drop], 1000
    )
    power = np.mean([SignFlipTest(flips(b, f)).p_drop <= 0.025 for b, f, _ in draws])
    assert 0.73 <= power <= 0.86


@pytest.mark.parametrize("size", [6, 10, 300])
@pytest.mark.parametrize("sign", [-1, 1])
def test_a_proven_small_change_has_an_interval_without_zero(size, sign):
    differences = sign * np.random.default_rng(0).uniform(0.001, 0.004, size)
    ends = interval_for_test(differences, np.ones(size), SignFlipTest(differences).p_value)
    student = stats.ttest_1samp(differences, 0).confidence_interval()
    assert min(ends, key=abs) == pytest.approx(min(student, key=abs), rel=0.005)
