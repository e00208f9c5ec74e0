import random

import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

from evalkeel import EvalPipeline, ModelRunner, score
from evalkeel.record.tally import Tally
from tests.support.files import echo_suite


def figures(cases):
    """Each case is (scores of its repeats, group)."""
    tally = Tally()
    for scores, group in cases:
        tally.add_case(len(scores), len(scores), sum(s >= 0.5 for s in scores), sum(scores), group)
    return tally.figures()


def test_pass_or_fail_gives_wilsons_interval():
    luck = random.Random(0)
    for size in (1, 2, 10, 137, 2000):
        for passed in {0, size, luck.randint(0, size)}:
            found = figures([([float(n < passed)], None) for n in range(size)])
            wilson = proportion_confint(passed, size, method="wilson")
            assert found["ci95"] == pytest.approx(wilson, abs=1e-9)
            assert found["accuracy_ci95"] == found["ci95"]


def test_equal_repeats_and_grouped_copies_add_no_certainty():
    single = [([float(n % 3 > 0)], None) for n in range(30)]
    repeated = [(scores * 5, None) for scores, _ in single]
    grouped = [(scores, f"g{n}") for n, (scores, _) in enumerate(single)] * 4
    for cases in (repeated, grouped):
        assert figures(cases)["ci95"] == pytest.approx(figures(single)["ci95"])


@pytest.mark.parametrize(("a", "b", "size"), [(2, 2, 10), (8, 1, 20), (0.3, 0.1, 50), (5, 2, 300)])
def test_intervals_on_graded_scores_cover(a, b, size):
    samples = np.random.default_rng(0).beta(a, b, (400, size)).tolist()
    intervals = (figures([([s], None) for s in scores])["ci95"] for scores in samples)
    assert np.mean([low <= a / (a + b) <= high for low, high in intervals]) >= 0.93


def test_errors_lower_coverage_and_not_the_score():
    class Patchy(ModelRunner):
        def run(self, prompt, **kwargs):
            if int(prompt) >= 6:
                raise RuntimeError("no answer")
            return prompt if int(prompt) < 3 else "99"

    report = EvalPipeline(echo_suite(10), Patchy()).run()
    assert (report["accuracy"], report["coverage"], report["failed_samples"]) == (0.5, 0.6, 4)
    assert report["accuracy_bounds"] == [0.3, 0.7]


def test_slices_latency_and_tokens():
    rows = [
        {
            "id": n,
            "prompt": f"q{n}",
            "reference": 1,
            "response": "1" if n < 3 else "2",
            "category": "甲" if n < 2 else "乙",
            "difficulty": "easy" if n % 2 else "hard",
            "tags": ["all", "odd"] if n % 2 else ["all"],
            "latency_s": n * 0.3,
            "output_tokens": 7,
        }
        for n in range(5)
    ]
    (report,) = score(rows)
    accuracy = {
        kind: {name: part["accuracy"] for name, part in report[kind].items()}
        for kind in ("categories", "difficulties", "tags")
    }
    assert accuracy == {
        "categories": {"甲": 1, "乙": 1 / 3},
        "difficulties": {"easy": 0.5, "hard": 2 / 3},
        "tags": {"all": 0.6, "odd": 0.5},
    }
    assert report["latency"]["p95"] == pytest.approx(np.percentile([0, 0.3, 0.6, 0.9, 1.2], 95))
    assert (report["tokens"]["output"], report["tokens"]["input"], report["cost"]) == (
        35,
        None,
        None,
    )


def test_repeats_give_consistency_and_pass_at_k():
    class Wavers(ModelRunner):
        concurrency = 1
        answers = iter("0077")

        def run(self, prompt, **kwargs):
            return next(self.answers)

    report = EvalPipeline(echo_suite(1), Wavers(), repeats=4).run()
    assert report["consistency"] == pytest.approx(2 / 6)
    assert report["pass_at_k"] == pytest.approx({"1": 0.5, "2": 5 / 6, "3": 1, "4": 1})
    assert (report["total_samples"], report["cases"]) == (4, 1)
