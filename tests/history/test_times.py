"""A wrong date hides nothing."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from evalkeel import DriftAlerter, EvalResultStore
from tests.support.files import write_jsonl
from tests.support.history import Series, first
from tests.support.recorded import answers

FAR = datetime(2062, 1, 1, tzinfo=UTC)


@pytest.fixture
def misdated(monkeypatch):
    """Add a run to a series as versions did that took any date."""

    def add(series, *failing, at=FAR, **options):
        with monkeypatch.context() as patch:
            patch.setattr("evalkeel.workflows.recorded.parse_past_time", lambda _: at)
            return series.add(*failing, **options)

    return add


@pytest.mark.parametrize(
    "at", ["2062-01-01", "9999-12-31T23:59-08:00", "0001-01-01T00:00+08:00", "0026-03-01"]
)
def test_an_impossible_time_is_refused(cli, at):
    outcome = cli("score", write_jsonl("a.jsonl", answers(2)), "--at", at)
    assert (outcome.status, at in outcome.err, EvalResultStore().runs()) == (2, True, [])


def test_a_clock_that_is_a_minute_ahead_is_no_fault(cli):
    soon = (datetime.now(UTC) + timedelta(minutes=1)).isoformat()
    assert cli("score", write_jsonl("a.jsonl", answers(2)), "--at", soon).status == 0


@pytest.mark.parametrize("backdated", [True, False])
@pytest.mark.parametrize("at", [FAR, datetime.max.replace(tzinfo=UTC)])
def test_a_stored_future_run_hides_no_drop(cli, database, misdated, backdated, at):
    series = Series(["math"])
    misdated(series, at=at, run_id="ahead")
    for _ in range(3):
        if not backdated:
            series.next_time = datetime.now(UTC)
        last = series.add(first(36))["run_id"]
    for _ in range(2):
        found = cli("check", "--json").json
        assert found["alerts"][0]["kind"] == "drift"
        assert found["series"][0]["latest_run"] == last
        days = [point["date"] for point in cli("trend", "--json").lines]
        assert max(days) <= datetime.now(UTC).date().isoformat()
        cli("reindex")
    assert cli("verify", "ahead").status == cli("report", "--site", "site").status == 0


def test_the_migration_redates_a_run_whose_folder_is_gone(misdated):
    series = Series(["math"], database="history.db")
    misdated(series, run_id="ahead")
    series.add(run_id="later")
    with closing(sqlite3.connect("history.db")) as database:
        database.executescript(
            "UPDATE eval_runs SET timestamp = claimed; ALTER TABLE eval_runs DROP COLUMN claimed;"
            "UPDATE eval_categories SET day = '2062-01-01' WHERE run_no = 1;"
            "DROP VIEW eval_metric_results; DROP TABLE eval_scores;"
            "DROP INDEX eval_runs_by_original; ALTER TABLE eval_runs DROP COLUMN replaces;"
            "ALTER TABLE eval_columns DROP COLUMN metric;"
            "DELETE FROM eval_migrations WHERE version > 1"
        )
    store = EvalResultStore("history.db")
    assert [run.run_id for run in store.runs()] == ["ahead", "later"]
    assert [point["runs"] for point in store.get_trend()] == [2]


def test_an_accepted_alert_with_a_future_date_silences_no_later_one(misdated):
    series, alerter = Series(["math"], size=40), DriftAlerter()
    series.add(times=3)
    misdated(series, first(40))
    assert "floor" in [alert["kind"] for alert in alerter.check()]
    accepted = alerter.accept()
    for alert in accepted:
        alert.began_at = alert.latest_at = FAR
    alerter.store.alerts.write(accepted)
    series.add(times=3)
    series.add(first(40))
    assert "floor" in [alert["kind"] for alert in alerter.check()]


def test_the_id_baseline_is_refused_and_a_stored_one_opens(cli, monkeypatch):
    score = ("score", write_jsonl("a.jsonl", answers(9)), "--run-id")
    assert cli(*score, "baseline").status == 2
    with monkeypatch.context() as patch:
        patch.setattr("evalkeel.record.directory.PINNED", "")
        assert cli(*score, "baseline").status == 0
    cli(*score, "new")
    assert (
        json.loads(cli("compare", "baseline", "new", "--json").out)["base"]["run_id"] == "baseline"
    )
