"""What released versions stored still opens, whole. The folders here are never regenerated."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from evalkeel import EvalResultStore
from tests.support.history import raise_revisions


@pytest.fixture(autouse=True)
def format_1():
    shutil.copytree(Path(__file__).parent / "1" / "results", "eval_results")


def test_runs_verify_and_can_be_used(cli):
    assert [cli("verify", run).status for run in ("before", "after")] == [0, 0]
    assert cli("show", "after", "--case", "001", "--json").json["prediction"] == "答案是 3。"
    assert cli("rescore", "before", "--json").json["accuracy"] == 1
    assert cli("calibrate", "after", "--json").json["labelled"] == 2
    assert cli("report", "before", "after", "--output", "report.html").status == 0


def test_a_baseline_pairs_with_every_case_without_its_run(cli):
    shutil.rmtree("eval_results/before")
    (baseline,) = Path("eval_results/baselines").glob("*.jsonl")
    found = cli("compare", baseline, "after", "--json").json
    assert (found["verdict"], found["paired"], found["broken"]) == ("regressed", 14, 12)


def test_the_database_keeps_its_rows_and_alerts_without_the_runs():
    shutil.move("eval_results/eval_results.db", "history.db")
    shutil.rmtree("eval_results")
    store = EvalResultStore("history.db")
    (day,) = store.get_trend("算术", days=36500)
    assert (day["score"], day["count"]) == (0.5, 24)
    assert ("drift", "算术") in {(alert.kind, alert.category) for alert in store.alerts.read()}
    with closing(sqlite3.connect("history.db")) as database:
        assert database.execute("SELECT count(*) FROM eval_results").fetchone() == (28,)


def test_alerts_come_back_from_their_copy(cli):
    before = cli("alerts", "--json").out
    Path("eval_results/eval_results.db").unlink()
    cli("reindex")
    assert "drift" in before
    assert cli("alerts", "--json").out == before


def test_history_baseline_alerts_and_labels_survive_new_revisions_of_the_rules(cli, monkeypatch):
    def alerts():
        return [(a["id"], a["kind"], a["drop"]) for a in cli("check", "--json").json["alerts"]]

    before = alerts()
    raise_revisions(monkeypatch)
    done = cli("rescore", "--history", "--json").json
    assert (list(done["rescored"]), done["not_carried"]) == (["before", "after"], [])
    assert done["baselines"] == [done["rescored"]["before"]]
    assert "drift" in str(before)
    assert alerts() == before
    Path("eval_results/eval_results.db").unlink()
    assert alerts() == before
    assert {cli("verify", run).status for run in ("before", "after", "latest")} == {0}
    assert cli("calibrate", done["rescored"]["after"], "--json").json["labelled"] == 2
    assert cli("compare", "baseline", "latest", "--json").json["broken"] == 12
