import json
import shutil
from pathlib import Path

import pytest

from evalkeel import DriftAlerter, EvalResultStore, rescore_history, score
from tests.support.history import Series, first, raise_revisions
from tests.support.server import chat_reply


def kinds():
    return [alert["kind"] for alert in DriftAlerter().check()]


def history():
    runs = EvalResultStore().runs(("suite", "m"))
    return [(run.run_ids[0], run.timestamp, run.report["mean_score"]) for run in runs]


def test_a_regression_at_a_change_of_rule_is_announced_and_then_found(cli, monkeypatch):
    series = Series()
    cli("baseline", "promote", series.add(times=3)["run_id"])
    raise_revisions(monkeypatch)
    latest = series.add(first(8))["run_id"]
    told, before = cli("check"), history()
    assert told.status == 1
    assert "evalkeel rescore --history" in " ".join(told.out.split())

    done = rescore_history()
    assert (len(done.rescored), done.unchanged, len(done.baselines)) == (3, 1, 1)
    assert (kinds(), history()) == (["drift"], before)
    assert cli("show", "latest", "--json").json["run_id"] == latest
    again = rescore_history()
    assert (again.rescored, again.baselines, again.unchanged) == ({}, [], 4)
    cli("reindex")
    assert (kinds(), history()) == (["drift"], before)


def test_an_accepted_drop_stays_accepted_through_two_changes_and_a_lost_database(monkeypatch):
    series = Series()
    series.add(times=3)
    series.add(first(8))
    assert kinds() == ["drift"]
    DriftAlerter().accept()
    for _ in range(2):
        raise_revisions(monkeypatch)
        assert len(rescore_history().rescored) == 4
    Path("eval_results/eval_results.db").unlink()
    series.add(first(8))
    assert kinds() == []
    series.add(first(20))
    assert kinds() == ["drift"]


def test_deleting_a_rescore_brings_its_original_back(cli, monkeypatch):
    original = Series().add()["run_id"]
    raise_revisions(monkeypatch)
    shutil.rmtree(Path("eval_results", rescore_history().rescored[original]))
    cli("reindex")
    assert [run.run_id for run in EvalResultStore().runs(("suite", "m"))] == [original]


def test_earlier_cases_take_the_evaluators_that_they_name_in_the_latest_run():
    series = Series()
    series.add(evaluator=None, evaluator_config={"method": "contains", "all": ["maybe"]})
    series.add(evaluator=None, evaluator_config="exact")
    assert rescore_history().not_carried == []
    assert [score for *_, score in history()] == [1, 1]
    assert kinds() == []


def test_a_removed_case_that_the_new_evaluator_cannot_score_keeps_its_own():
    sums = [{"id": "sum", "prompt": "1+1", "reference": "2", "response": "It is 2.0"}]
    city = {"id": "city", "prompt": "Capital?", "reference": "Lima", "response": "Lima"}
    score([*sums, city], "exact", name="m")
    score(sums, "numeric", name="m")
    assert rescore_history().not_carried == []
    assert ([score for *_, score in history()], kinds()) == ([1, 1], [])
    assert rescore_history().rescored == {}


def test_a_sentence_that_auto_now_refuses_is_named_and_once_shortened_holds_nothing_back(
    cli, monkeypatch
):
    sums = {"id": "sum", "prompt": "1+1", "reference": "2", "response": "2"}
    sentence = "You may send it back within seven days, and we pay for the postage."
    policy = {"id": "policy", "prompt": "Returns?", "reference": sentence, "response": sentence}
    with monkeypatch.context() as earlier:
        earlier.setattr(
            "evalkeel.evaluators.scoring.pick_method", lambda case, config: "short_answer"
        )
        cli("baseline", "promote", score([sums, policy], name="m")[0]["run_id"])
    [refusal] = rescore_history().not_carried
    assert "case 'policy'" in refusal

    score([sums, policy | {"reference": "seven days"}], name="m")
    done = rescore_history()
    assert (done.not_carried, len(done.baselines), kinds()) == ([], 1, [])
    assert rescore_history().rescored == {}


@pytest.mark.parametrize("place", ["case", "header", "settings"])
@pytest.mark.parametrize("is_list", [True, False])
def test_a_list_that_was_stored_as_weighted_is_carried_as_the_next_run_reads_it(
    cli, place, is_list
):
    checks = ["numeric", {"method": "contains", "none": ["secret"]}]
    weighted = {"method": "weighted", "evaluators": checks}

    def write(config):
        case = {"prompt": "1+1", "reference": "2", "response": "2"}
        suite, settings = {"cases": [case]}, {}
        owner = {"case": case, "header": suite, "settings": settings}[place]
        owner["evaluator" if owner is settings else "evaluator_config"] = config
        Path("sums.json").write_text(json.dumps(suite))
        Path("evalkeel.yaml").write_text(json.dumps(settings))

    write(weighted)  # as format 1 stored both
    cli("score", "sums.json")
    cli("baseline", "promote", "latest")
    write(checks if is_list else weighted)
    done = rescore_history()
    assert (done.not_carried, len(done.baselines)) == ([], is_list)
    assert cli("score", "sums.json").status == 0
    assert (kinds(), rescore_history().rescored) == ([], {})


def test_a_baseline_outside_the_trends_is_carried_too(cli, monkeypatch):
    Series().add()
    pinned = cli("rescore", "latest", "--json").json["run_id"]
    cli("baseline", "promote", pinned)
    raise_revisions(monkeypatch)
    done = rescore_history()
    assert (done.baselines, len(history()), kinds()) == ([done.rescored[pinned]], 1, [])
    assert rescore_history().baselines == []


def test_a_rescore_that_was_interrupted_is_completed(monkeypatch):
    original = Series().add()["run_id"]
    raise_revisions(monkeypatch)
    made = rescore_history().rescored
    Path("eval_results", made[original], "report.json").unlink()
    assert rescore_history().rescored == made
    assert [run.run_id for run in EvalResultStore().runs(("suite", "m"))] == [made[original]]


def test_a_baseline_whose_run_is_gone_is_named(cli, monkeypatch):
    series = Series()
    pinned = series.add()["run_id"]
    cli("baseline", "promote", pinned)
    series.add()
    shutil.rmtree(Path("eval_results", pinned))
    cli("reindex")
    assert cli("rescore", "--history").status == 0
    raise_revisions(monkeypatch)
    outcome = cli("rescore", "--history")
    assert (outcome.status, f"its run '{pinned}' is gone" in outcome.err) == (3, True)
    assert kinds() == ["evaluator_changed"]
    DriftAlerter().accept()
    assert kinds() == []


@pytest.fixture
def judged(server):
    """Adds a run of four cases, scored by a rule and a judge."""
    server.reply = lambda _: chat_reply(JUDGE_REPLY)
    Path("evalkeel.yaml").write_text(
        f"models:\n  j: {{model: 'openai:gpt-4o', base_url: '{server.url}'}}\n"
        "judge: j\njudge_concurrency: 1\n"
    )
    series = Series(size=2)

    def add(criteria, times=1):
        tone = {"method": "llm_judge", "criteria": criteria}
        series.options = {"metrics": {"correct": "exact", "tone": tone}}
        assert series.add(evaluator=None, times=times)["coverage"] == 1
        server.calls.clear()

    return add


JUDGE_REPLY = '{"reason": "fine", "score": 5}'


def test_an_unchanged_judge_is_not_paid_again(judged, server, monkeypatch):
    judged("polite", times=2)
    raise_revisions(monkeypatch)
    done = rescore_history()
    assert (len(done.rescored), done.judge_calls, server.calls) == (2, 0, [])
    assert [score for *_, score in history()] == [1, 1]


def test_a_new_judge_is_priced_first_and_a_spent_budget_loses_nothing(cli, judged, server):
    judged("polite", times=2)
    judged("very polite")
    priced = cli("rescore", "--history", "--dry-run")
    assert ("8 judge calls, for about $0.0" in priced.err, server.calls) == (True, [])

    stopped = cli("rescore", "--history", "--budget", "0.000001")
    assert (stopped.status, len(server.calls), kinds()) == (3, 1, ["evaluator_changed"])
    done = rescore_history()
    assert (done.judge_calls, len(server.calls), done.not_carried, kinds()) == (7, 8, [], [])


def test_rows_that_the_judge_failed_on_are_tried_again(judged, server):
    judged("polite")
    judged("very polite")
    server.reply = lambda _: chat_reply("no verdict")
    assert "4 rows" in rescore_history().not_carried[0]
    server.reply = lambda _: chat_reply(JUDGE_REPLY)
    assert rescore_history().not_carried == []
    assert [score for *_, score in history()] == [1, 1]
