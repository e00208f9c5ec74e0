import json
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from threading import Barrier

import numpy as np
import pytest

from evalkeel import DriftAlerter, EvalPipeline, EvalResultStore, InputError, rescore, score
from evalkeel.history import database as database_module
from tests.support.files import echo_suite, write_jsonl
from tests.support.history import Series, first
from tests.support.needs import free_port
from tests.support.server import error_reply

SERIES = ("suite", "m")


def query(sql, location=None):
    with EvalResultStore(location).database.reading() as session:
        return session.run(sql)


def test_a_finished_run_is_in_the_view_for_sql_users(database):
    row = {"id": "007", "prompt": "首都？", "reference": "北京", "response": "北京"}
    row |= {"category": "地理", "latency_s": 0.25, "input_tokens": 3, "output_tokens": 2}
    path = write_jsonl("qa.jsonl", [row])
    score(path, "exact", name="m", run_id="a", model_version="v1", at="2026-03-01T08:00+08:00")

    [(*figures, timestamp, detail)] = query(
        "SELECT run_id, case_id, category, difficulty, score, latency_s, input_tokens, "
        "output_tokens, model_name, model_version, test_suite, timestamp, detail FROM eval_results"
    )
    assert figures == ["a", "007", "地理", "medium", 1, 0.25, 3, 2, "m", "v1", "qa"]
    assert datetime.fromisoformat(str(timestamp)) == datetime(2026, 3, 1, tzinfo=UTC)
    assert isinstance(json.loads(detail), dict)


def test_saving_again_by_any_reference_counts_once(database):
    report = Series(size=3).add(run_id="a")
    Path("report.json").write_text(json.dumps(report))
    store = EvalResultStore()
    for run in ("a", "latest", report, Path("eval_results/a"), store.find("a"), "report.json"):
        assert store.save(run) == "a"
    assert query("SELECT count(*) FROM eval_results") == [(6,)]


def test_a_store_of_its_own_takes_a_report_from_any_folder():
    report = Series(size=3, dir="elsewhere").add(["math-0"])
    Series(model="other").add()
    store = EvalResultStore("own.db")
    assert store.get_trend("math") == []
    store.save(report)
    assert [(p["model"], p["count"]) for p in store.get_trend("math")] == [("m", 3)]


def test_a_resumed_run_replaces_its_rows(database, server, cli):
    server.reply = lambda call: error_reply(400) if call.prompt == "1" else call.prompt
    cli("run", echo_suite(3), "--model", "openai:m", "--base-url", server.url, "--run-id", "a")
    assert query("SELECT count(*), count(score) FROM eval_results") == [(3, 2)]
    server.reply = lambda call: call.prompt
    assert cli("resume", "a").status == 0
    assert query("SELECT count(*), count(score) FROM eval_results") == [(3, 3)]


def test_nul_and_quotes_in_text(database):
    odd = "a\0'b?%s\\"
    rows = [{"id": odd, "prompt": "q", "reference": "x", "response": odd, "category": odd}]
    score(write_jsonl("suite.jsonl", rows), "exact", name="m")
    store = EvalResultStore()
    assert [point["count"] for point in store.get_trend(odd)] == [1]
    assert [row.score for row in store.case_history(SERIES, odd)] == [0]


def test_trend_is_daily_in_utc_and_keeps_series_apart(database):
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    start = (midnight - timedelta(days=2, hours=-11)).astimezone(timezone(timedelta(hours=8)))
    series = Series(size=4, start=start)
    series.add(latency_s=1)
    series.add(first(2), latency_s=2)
    series.add(first(4))
    Series(size=4, start=start, model="other").add()
    Series(size=4, start=start - timedelta(days=40)).add()

    days = [str((midnight - timedelta(days=n)).date()) for n in (2, 1)]
    points = EvalResultStore().get_trend("math")
    assert [(p["date"], p["model"], p["score"], p["count"], p["latency"]) for p in points] == [
        (days[0], "m", 0.75, 8, 1.5),
        (days[0], "other", 1, 4, None),
        (days[1], "m", 0, 4, None),
    ]
    assert len(EvalResultStore().get_trend("math", days=60, model="m")) == 3


def test_filtered_and_rescored_runs_are_stored_but_not_in_trends(database):
    whole = Series(size=4).add()["run_id"]
    Series(size=4, limit=2).add()
    rescore(whole)
    store = EvalResultStore()
    assert len(store.runs()) == 3
    assert [run.run_id for run in store.runs(SERIES)] == [whole]
    assert [(info.series, info.runs) for info in store.series()] == [(SERIES, 1)]
    assert [point["count"] for point in store.get_trend("math")] == [4]


def test_runs_are_ordered_by_when_they_were_answered(database):
    Series(size=1).add(run_id="new")
    Series(size=1, start=datetime(2023, 3, 1, tzinfo=UTC)).add(["math-0"], run_id="old")
    store = EvalResultStore()
    assert [run.run_id for run in store.runs(SERIES)] == ["old", "new"]
    assert [run.run_id for run in store.runs(SERIES, last=1)] == ["new"]
    history = store.case_history(SERIES, "math-0")
    assert [row.row(store.results_dir).prediction for row in history] == ["no", "yes"]


def test_the_grid_follows_cases_by_content_across_parts(database):
    series = Series(["math"], size=1200)
    series.add(["math-0", "math-1100"], run_id="a")
    series.ids.reverse()
    series.add(edited=["math-5"], run_id="b")
    grid = EvalResultStore().grid(["a", "b"])
    before = {case.id: value for case, value in zip(grid.cases, grid.scores[0], strict=True)}
    assert np.isnan(before.pop("math-5"))
    assert {id_ for id_, value in before.items() if value != 1} == {"math-0", "math-1100"}


def test_the_grid_averages_repeats_and_can_leave_cached_rows_out(server):
    answers = iter(["0", "0", "0", "wrong"])
    server.reply = lambda _: next(answers)
    pipeline = EvalPipeline(echo_suite(1), "openai:m", base_url=server.url, repeats=4, cache=True)
    pipeline.run("fresh")
    pipeline.run("again")
    store = EvalResultStore()
    assert store.grid(["fresh", "again"]).scores.tolist() == [[0.75], [0.75]]
    assert np.isnan(store.grid(["fresh", "again"], cached=False).scores).tolist() == [
        [False],
        [True],
    ]


def test_concurrent_first_writers_lose_nothing(database):
    series = Series(size=5, database="scratch.db")
    runs = [series.add()["run_id"] for _ in range(6)] * 2
    together = Barrier(len(runs))

    def save(run):
        together.wait()
        EvalResultStore().runs()
        return EvalResultStore().save(run)

    with ThreadPoolExecutor(len(runs)) as threads:
        assert list(threads.map(save, runs)) == runs
    assert query("SELECT count(*) FROM eval_results") == [(60,)]


def test_a_later_migration_is_applied_and_a_newer_schema_is_refused(database, monkeypatch, cli):
    Series(size=1).add()
    with monkeypatch.context() as newer:
        step = ("ALTER TABLE eval_runs ADD COLUMN note TEXT",)
        newer.setattr(database_module, "MIGRATIONS", (*database_module.MIGRATIONS, step))
        assert query("SELECT note FROM eval_runs") == [(None,)]
    for command in ("trend", "check", "reindex"):
        outcome = cli(command)
        assert outcome.status == 2
        assert "Upgrade evalkeel" in outcome.err


def test_a_database_that_is_down_costs_one_warning_and_no_run(cli):
    pytest.importorskip("psycopg")
    url = f"postgresql://me:hunter2-secret@127.0.0.1:{free_port()}/evals"
    rows = [{"id": "a", "prompt": "q", "reference": "x", "response": "x", "model": m} for m in "ab"]
    outcome = cli("score", write_jsonl("suite.jsonl", rows), "--database", url, "--json")
    assert (outcome.status, len(outcome.lines)) == (0, 2)
    assert outcome.err.count("a later command will index it") == 1
    checked = cli("check", "--database", url)
    assert checked.status == 3
    assert "hunter2" not in outcome.err + checked.err

    Series(size=1, database="back.db").add()
    assert len(EvalResultStore("back.db").runs()) == 3


@pytest.mark.slow
def test_a_database_that_never_answers_does_not_hold_the_run(caplog):
    pytest.importorskip("psycopg")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://me@127.0.0.1:{silent.getsockname()[1]}/evals"
        assert Series(size=1, database=url).add(times=3)["accuracy"] == 1
    assert caplog.text.count("timeout") == 1


@pytest.mark.slow
def test_a_locked_database_does_not_hold_the_run(database, caplog):
    with EvalResultStore().database.writing():
        Series(size=1).add()
    assert "a later command will index it" in caplog.text
    assert len(EvalResultStore().get_trend()) == 2


@pytest.mark.parametrize("url", ["mysql://me:hunter2@db/x", "postgresql://me:hunter2%zz@[/x"])
def test_a_bad_url_is_refused_without_its_password(url, cli):
    outcome = cli("trend", "--database", url)
    assert outcome.status == 2
    assert "hunter2" not in outcome.err


def test_copied_folders_are_picked_up_and_a_damaged_one_is_named(cli):
    series = Series(size=2, dir="elsewhere")
    for run_id in "abc":
        series.add(run_id=run_id)
        shutil.copytree(f"elsewhere/{run_id}", f"eval_results/{run_id}")
    Path("eval_results/b/raw_results.jsonl").write_text("{")
    outcome = cli("trend", "--category", "math", "--json")
    assert sum(point["runs"] for point in outcome.lines) == 2
    assert "run 'b' fails its digest" in outcome.err


def test_reindex_follows_the_folder_but_spares_a_shared_database(cli):
    series = Series(size=2)
    series.add(run_id="kept")
    series.add(run_id="gone")
    cli("reindex", "--database", "shared.db")
    shutil.rmtree("eval_results/gone")
    assert cli("reindex", "--database", "shared.db", "--json").json["removed"] == 0
    assert cli("reindex", "--database", "shared.db", "--prune", "--json").json["removed"] == 1
    assert cli("reindex", "--database", "shared.db", "--prune", "--dir", "typo").status == 2
    assert cli("reindex", "--json").json["removed"] == 1
    assert query("SELECT DISTINCT run_id FROM eval_results") == [("kept",)]


def test_a_damaged_database_says_how_to_rebuild_it(cli):
    Series(size=2).add()
    Path("eval_results/eval_results.db").write_bytes(b"rubbish" * 1000)
    assert "evalkeel reindex" in cli("trend").err


def test_looking_at_an_empty_history_writes_nothing(cli):
    assert cli("check", "--json").json["alerts"] == []
    assert cli("trend").status == cli("alerts").status == cli("metrics").status == 0
    assert not Path("eval_results").exists()


def test_an_unfinished_run_is_refused():
    Series(size=1).add(run_id="a")
    Path("eval_results/a/report.json").unlink()
    with pytest.raises(InputError, match="evalkeel resume"):
        EvalResultStore().save("a")


def test_the_database_alone_carries_history_and_alerts_to_a_new_machine(database, server):
    server.reply = lambda _: {}
    alerter = DriftAlerter(channels=[{"type": "webhook", "url": server.url}])
    series = Series()
    series.add(times=3)
    series.add(first(12))
    with ThreadPoolExecutor(3) as threads:
        checks = list(threads.map(lambda _: alerter.check(), range(3)))
    shutil.rmtree("eval_results")
    assert checks == [alerter.check()] * 3
    assert (len(checks[0]), len(server.calls)) == (1, 1)
