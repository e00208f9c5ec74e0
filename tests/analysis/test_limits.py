"""Increases over a baseline: real ones fail, and noise does not."""

import json
import random
import shutil
from array import array
from pathlib import Path

import msgspec
import pytest

from evalkeel.analysis.limits import check_limits, limits_status, refuse_uncheckable
from evalkeel.analysis.pairing import pair_cases
from evalkeel.analysis.results import CallFigures, CaseCalls, CaseResult, RunResults
from evalkeel.base.errors import InputError
from evalkeel.history.baselines import promote, read_baseline
from evalkeel.record.directory import RunRecord
from evalkeel.report.limits import limit_lines
from evalkeel.settings.limits import Limits
from tests.support.recorded import answers, scored

RESULTS = Path("eval_results")
NO_INCREASE = Limits(max_latency_increase=0, max_cost_increase=0)


def run_with(latencies, costs, group=lambda n: None):
    cases = [
        CaseResult(f"c{n}", str(n), "e", "all", (1.0,), 1, group(n)) for n in range(len(costs))
    ]
    columns = {"latency_s": array("f", latencies), "cost": array("f", costs)}
    calls = CallFigures(None, None, None, None)
    return RunResults(None, None, calls, cases, CaseCalls([case.id for case in cases], columns))


def two_runs(rng, size, slower=1, dearer=1, shared=0.1):
    """Cases differ widely, each call is noisy, one in twenty stalls, and a run has its own pace."""
    weights = [rng.lognormvariate(0, 1) for _ in range(size)]

    def run(slower, dearer):
        pace = slower * rng.lognormvariate(0, shared)
        stalls = (10 * rng.paretovariate(1.5) if rng.random() < 0.05 else 1 for _ in weights)
        return run_with(
            [
                w * pace * s * rng.lognormvariate(0, 0.4)
                for w, s in zip(weights, stalls, strict=True)
            ],
            [w * dearer * 0.001 * rng.lognormvariate(0, 0.4) for w in weights],
        )

    return run(1, 1), run(slower, dearer)


def checked(limits, base, new):
    return check_limits(limits, new, base, pair_cases(base.cases, new.cases).pairs)


def stored(run_id, rows):
    scored(run_id, rows)
    record = RunRecord(RESULTS / run_id)
    return record, RunResults.of(record.meta, record.rows(), None)


@pytest.mark.parametrize("size", [3, 20, 200])
def test_noise_seldom_fails_even_with_no_allowance(size):
    rng = random.Random(size)
    failed = sum(limits_status(checked(NO_INCREASE, *two_runs(rng, size))) for _ in range(200))
    assert failed <= 10


def test_a_hundred_times_the_latency_and_fifty_times_the_cost_fail():
    rng, limits = random.Random(1), Limits(max_latency_increase=0.5, max_cost_increase=0.2)
    for _ in range(50):
        checks = checked(limits, *two_runs(rng, 20, slower=100, dearer=50))
        assert [check.status for check in checks] == ["failed", "failed"]
    assert "times as much" in limit_lines(checks)[0] and "倍" in limit_lines(checks, "zh")[0]


def test_an_exact_increase_fails_just_over_the_allowance():
    base, new = (run_with([1] * 3, [scale * c for c in (1, 20, 300)]) for scale in (1, 1.2))
    statuses = [checked(Limits(max_cost_increase=x), base, new)[0].status for x in (0.2, 0.19)]
    assert statuses == ["met", "failed"]


def test_one_group_proves_nothing_and_a_free_base_allows_no_cost():
    base, new = (run_with([s] * 9, [s] * 9, group=lambda n: "g") for s in (1, 9))
    assert limits_status(checked(NO_INCREASE, base, new)) == 3
    free, paid = (run_with([1, 1], [cost, cost]) for cost in (0, 0.1))
    assert limits_status(checked(NO_INCREASE, free, free)) == 0
    assert "up from nothing" in limit_lines(checked(NO_INCREASE, free, paid))[0]


def test_a_baseline_file_serves_as_its_run_does_and_guards_its_figures():
    record, base = stored("base", answers(9, latency_s=lambda n: n + 1, output_tokens=10))
    _, new = stored("new", answers(9, latency_s=lambda n: 3 * n + 3, output_tokens=10)[::-1])
    lines = (path := promote(record, RESULTS)).read_text().splitlines()
    limits = Limits(max_latency_increase=1, max_output_tokens_increase=0)
    checks = checked(limits, read_baseline(path), new)
    assert checks == checked(limits, base, new)
    assert [(c.status, round(c.increase, 6)) for c in checks] == [("failed", 2), ("met", 0)]
    slower, _ = stored("slower", answers(9, latency_s=5, output_tokens=12))
    assert promote(slower, RESULTS).read_text().splitlines()[1:] == lines[1:]
    path.write_text("\n".join(lines).replace('"latency_s":[1.0', '"latency_s":[9.0'))
    with pytest.raises(InputError, match="fails its digest"):
        read_baseline(path)


def test_a_format_1_baseline_serves_as_far_as_its_figures_allow():
    shutil.copytree(Path(__file__).parents[1] / "formats/1/results", RESULTS)
    [path] = RESULTS.glob("baselines/*.jsonl")
    assert json.loads(path.read_text("utf-8").splitlines()[0])["baseline_format"] == 1
    with_run, alone = read_baseline(path, RESULTS), read_baseline(path)
    assert "latency_s" in with_run.case_calls.columns and not alone.case_calls.columns
    limits = Limits(max_latency_increase=0.5)
    calls = CaseCalls(with_run.case_calls.ids, {"latency_s": array("f", [9] * len(alone.cases))})
    slow = msgspec.structs.replace(with_run, case_calls=calls)
    for base in (with_run, alone):
        assert [limits_status(checked(limits, base, new)) for new in (with_run, slow)] == [0, 1]
    fewer = msgspec.structs.replace(slow, cases=slow.cases[1:])
    assert checked(limits, alone, fewer)[0].reason == "not_in_base"
    with pytest.raises(InputError, match="lacks"):
        refuse_uncheckable(Limits(max_cost_increase=0), alone.meta, (), base=alone)
