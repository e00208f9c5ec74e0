from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from evalkeel import DriftAlerter, EvalResultStore, rescore_history, score

CORRECT, POLITE = ({"method": "contains", "all": [word]} for word in ("yes", "please"))
BOTH = {"correct": CORRECT, "tone": POLITE}


@pytest.fixture
def add():
    hours = count()

    def run(wrong=(), rude=(), metrics=BOTH, evaluator=None, must_pass=(), times=1):
        rows = [
            {
                "id": f"q{n}",
                "prompt": f"question {n}",
                "response": f"{'no' if n in wrong else 'yes'} {'now' if n in rude else 'please'}",
                "must_pass": n in must_pass,
            }
            for n in range(40)
        ]
        for _ in range(times):
            at = datetime.now(UTC) - timedelta(days=20 - next(hours))
            score(rows, evaluator, metrics=metrics, at=at)

    return run


def found():
    return [(alert["kind"], alert["metric"]) for alert in DriftAlerter().check()]


def test_a_metric_that_improves_hides_none_that_fell(database, add):
    add(rude=range(12), times=3)
    add(wrong=range(12))
    [alert] = DriftAlerter(language="zh").check()
    assert (alert["metric"], alert["baseline"], alert["current"]) == ("correct", 1, 0.7)
    assert "指标“correct”" in alert["message"]
    last = EvalResultStore().get_trend()[-1]
    assert {name: own["score"] for name, own in last["metrics"].items()} == {
        "correct": 0.7,
        "tone": 1,
    }
    with EvalResultStore().database.reading() as session:
        assert session.run("SELECT count(*) FROM eval_results") == [(160,)]
        failed = "SELECT metric, count(*) FROM eval_metric_results WHERE NOT passed GROUP BY metric"
        assert sorted(session.run(failed)) == [("correct", 12), ("tone", 36)]


def test_history_and_acceptance_follow_a_metric_through_its_names(cli, add):
    add(metrics={}, evaluator=CORRECT, times=3)
    add(wrong=range(8))
    assert found() == [("drift", "correct")]
    DriftAlerter().accept()
    add(wrong=range(8), metrics={"right": CORRECT, "tone": POLITE})
    assert found() == []
    trend = EvalResultStore().get_trend(metric="right")
    assert [point["score"] for point in trend] == [1, 1, 1, 0.8, 0.8]
    assert "recorded: right" in cli("trend").out
    assert "tone" not in cli("trend", "--metric", "right").out
    assert cli("trend", "--metric", "rigth").status == 2


def test_accepting_one_metrics_drop_leaves_the_others_watched(add):
    add(times=3)
    add(wrong=range(8))
    found()
    DriftAlerter().accept()
    add(wrong=range(8), rude=range(24))
    assert found() == [("drift", "tone"), ("floor", "tone")]


def test_metrics_that_fall_together_are_one_alert_to_a_reader(add):
    add(times=3)
    add(wrong=range(24), rude=range(24))
    lead, *parts = DriftAlerter().check()
    assert (lead["part_of"], [part["part_of"] for part in parts]) == (None, [lead["id"]] * 3)
    DriftAlerter().accept(lead["id"])
    assert found() == []


def test_a_must_pass_failure_alerts_at_once_and_accepting_covers_only_it(cli, add):
    def check():
        outcome = cli("check", "--json")
        return outcome.status, outcome.json["must_pass_failed"]

    add(wrong=[0], must_pass=[0, 1])
    assert (check(), found()) == ((1, ["q0"]), [("must_pass", "correct")])
    DriftAlerter().accept()
    add(wrong=[0], must_pass=[0, 1])
    assert check() == (0, [])
    add(wrong=[0, 1], must_pass=[0, 1])
    assert check() == (1, ["q1"])
    add(wrong=[0], rude=[0], must_pass=[0, 1])
    assert (check(), found()) == ((1, ["q0"]), [("must_pass", "tone")])
    add(must_pass=[0, 1])
    assert check() == (0, [])
    add(wrong=[0], must_pass=[0, 1])
    assert check() == (1, ["q0"])


def test_runs_that_are_scored_again_replace_their_originals(database, add):
    add(metrics={}, evaluator={"method": "contains", "all": ["ye"]}, times=3)
    add(rude=range(8))
    assert found() == [("evaluator_changed", None)]
    assert len(rescore_history().rescored) == 3
    assert found() == [("drift", "tone")]
    EvalResultStore().sync(again=True)
    assert [point["runs"] for point in EvalResultStore().get_trend()] == [1] * 4


def test_errors_of_one_metric_name_it_and_hide_no_drop_in_another(add):
    down = False

    def flaky(answer):
        return 1 / (not down)

    add(metrics={"correct": CORRECT, "flaky": flaky}, times=3)
    down = True
    add(wrong=range(8), metrics={"correct": CORRECT, "flaky": flaky})
    assert {("drift", "correct"), ("coverage", "flaky")} <= set(found())


def test_prometheus_has_a_line_for_each_metric(cli, add):
    add(wrong=range(10))
    lines = cli("metrics").out
    assert 'evalkeel_metric_score{metric="correct",model="recorded",suite="suite"} 0.75' in lines
    assert 'evalkeel_metric_score{metric="tone",model="recorded",suite="suite"} 1.0' in lines
