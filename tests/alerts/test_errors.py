"""More errors than the series' history explains."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from evalkeel import DriftAlerter
from evalkeel.analysis.drift.errors import ErrorWatch
from tests.support.files import write_jsonl

APP = """
from pathlib import Path

def answer(prompt):
    if prompt in Path("failing").read_text().split():
        raise KeyError("policy table")
    return prompt
"""


@pytest.fixture
def run(cli):
    """Cases 0 to 49 are of 'safety', and the other 950 of four categories."""
    Path("erring_app.py").write_text(APP)
    rows = [
        {"prompt": str(n), "reference": str(n), "category": "safety" if n < 50 else f"c{n % 4}"}
        for n in range(1000)
    ]
    suite = write_jsonl("suite.jsonl", rows)

    def make(failing=(), *flags):
        Path("failing").write_text(" ".join(map(str, failing)))
        cli("run", suite, "--model", "python:erring_app:answer", "--evaluator", "exact", *flags)
        return DriftAlerter().check()

    return make


def test_a_category_s_errors_alert_until_they_stop(run, cli):
    assert run() == run([7]) == run([300, 12]) == []
    [alert] = run(range(0, 40, 2))
    assert (alert["kind"], alert["category"]) == ("coverage", "safety")
    assert alert["message"].startswith("20 of the 50 rows of 'safety' ended in an error")
    assert "policy table" in alert["message"]
    for _ in range(5):
        assert [later["id"] for later in run(range(0, 40, 2))] == [alert["id"]]
    assert "50 行中有 20 行出错" in cli("check", "--language", "zh").out
    assert run([3]) == []
    assert cli("alerts", "--all", "--json").json["status"] == "recovered"


def test_errors_spread_over_categories_alert_for_the_suite(run):
    run()
    [alert] = run([*range(100, 1000, 75), 5])
    assert alert["category"] is None
    assert alert["message"].startswith("13 of 1000 rows ended in an error")


def test_an_accepted_level_is_normal_and_a_further_rise_is_news(run):
    run()
    assert run(range(0, 24, 2))
    DriftAlerter().accept()
    assert DriftAlerter().check() == run(range(0, 24, 2)) == []
    assert [alert["category"] for alert in run(range(0, 48, 2))] == ["safety"]


def test_a_baseline_is_history_enough_and_pinning_accepts(run, cli):
    run((), "--run-id", "good")
    cli("baseline", "promote", "good")
    shutil.rmtree("eval_results/good")
    cli("reindex")
    assert [alert["category"] for alert in run(range(0, 40, 2))] == ["safety"]
    cli("baseline", "promote", "latest")
    assert run(range(0, 40, 2)) == []


def test_a_run_under_the_coverage_floor_names_its_commonest_error(run):
    [alert] = run([*range(0, 50, 2), *range(100, 1000, 25)])
    assert "'safety'" in alert["message"]
    assert "policy table" in alert["message"]


def watch_of(categories, size):
    members = {str(n): np.arange(n * size, (n + 1) * size) for n in range(categories)}
    return ErrorWatch(members, np.arange(categories * size), 50)


def test_a_steady_rate_of_errors_is_no_news():
    random, watch = np.random.default_rng(0), watch_of(4, 100)
    runs = (random.random((150, 400)) < 0.02).astype(np.float32)
    assert not any(watch.add(run, 1) for run in runs)


def test_errors_that_creep_up_by_one_a_run_are_found():
    watch = watch_of(4, 50)
    found = [watch.add((np.arange(200) < errors).astype(np.float32), 1) for errors in range(21)]
    assert list(found[-1]) == ["0"]
