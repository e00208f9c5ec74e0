import asyncio
import json
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from evalkeel.alerts.timetable import next_due
from evalkeel.settings.schedule import ScheduledJob
from evalkeel.workflows.scheduling import alone
from tests.support.files import echo_suite
from tests.support.needs import ROOT, program

WORKFLOW = ROOT / "src/evalkeel/starter/github-schedule.yml"


def configure(server, *jobs, **more):
    settings = {"suite": "suite.jsonl", "model": "openai:m", "base_url": server.url, **more}
    Path("evalkeel.yaml").write_text(json.dumps(settings | {"schedule": jobs}))


def finished():
    return len(list(Path("eval_results").glob("*/report.json")))


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, Path("log").read_text()
        time.sleep(0.05)


@contextmanager
def scheduler():
    with Path("log").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "evalkeel", "schedule"], stdout=log, stderr=log
        )
    try:
        yield
    finally:
        process.terminate()
        assert process.wait(30) == 0


@pytest.mark.parametrize(
    ("cron", "zone", "after", "due"),
    [
        ("0 2,14 * * *", "UTC", "2026-01-01T02:00", "2026-01-01T14:00"),
        ("0 9 * * MON", "Asia/Shanghai", "2026-01-01T00:00", "2026-01-05T01:00"),
        ("30 2 * * *", "America/New_York", "2026-03-08T00:00", "2026-03-08T07:00"),  # no 2:30
        ("30 1 * * *", "America/New_York", "2026-11-01T05:31", "2026-11-02T06:30"),  # two 1:30s
        ("30 1 * * *", "America/New_York", "2026-11-01T06:10", "2026-11-02T06:30"),  # between them
    ],
)
def test_when_a_job_is_due(cron, zone, after, due):
    after, due = (datetime.fromisoformat(text).replace(tzinfo=UTC) for text in (after, due))
    assert next_due(ScheduledJob(cron=cron, timezone=zone), after) == due


@pytest.mark.parametrize(
    ("jobs", "remedy"),
    [
        ([], "no jobs"),
        ([{"cron": "twice daily"}], "0 2,14 * * *"),
        ([{"cron": "0 2 * * *", "timezone": "Asia/Shanghi"}], "Asia/Shanghai"),
    ],
)
def test_a_bad_schedule_is_refused_at_the_start(cli, server, jobs, remedy):
    configure(server, *jobs)
    outcome = cli("schedule")
    assert outcome.status == 2
    assert remedy in outcome.err


def test_a_job_never_uses_the_cache_and_is_followed_by_a_check(cli, server):
    echo_suite(20)
    configure(server, {"cron": "0 2 * * *"}, cache=True)
    assert cli("run").status == cli("schedule", "--once").status == 0
    server.reply = lambda _: "wrong"
    outcome = cli("schedule", "--once", "--json")
    assert (outcome.status, len(server.calls)) == (1, 60 + 4 * 20)
    assert outcome.lines[-1]["alerts"][0]["kind"] == "drift"


def test_jobs_do_not_overlap(cli, server):
    configure(server, {"cron": "0 2 * * *"})
    with alone(Path("eval_results"), "job"):
        assert "another job is running" in cli("schedule", "--once").err


def test_the_suite_is_pulled_first_and_a_failed_pull_does_not_stop_the_run(cli, server):
    def git(*words):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run([program("git"), *who, *words], check=True, capture_output=True)

    def commit(cases):
        echo_suite(cases, "origin/suite.jsonl")
        git("-C", "origin", "add", ".")
        git("-C", "origin", "commit", "-m", "cases")

    git("init", "origin")
    commit(1)
    git("clone", "origin", "clone")
    commit(3)
    configure(server, {"cron": "0 2 * * *", "suite": "clone/suite.jsonl", "git_pull": True})
    assert cli("schedule", "--once", "--json").lines[0]["total_samples"] == 3
    Path("origin").rename("moved")
    outcome = cli("schedule", "--once")
    assert (outcome.status, finished()) == (0, 2)
    assert "git pull failed" in outcome.err


@pytest.mark.slow
def test_the_scheduler_outlives_failed_jobs_and_runs_one_at_a_time(cli, server):
    async def slowly(call):
        await asyncio.sleep(1.2)
        return call.prompt

    server.reply = slowly
    configure(server, {"cron": "* * * * * *"})
    with scheduler():
        wait_for(lambda: "ended with status 2" in Path("log").read_text())
        assert "another scheduler" in cli("schedule").err
        echo_suite(1)
        wait_for(lambda: finished() >= 2)
    assert server.most_in_flight == 1


@pytest.mark.slow
def test_turns_missed_while_it_was_down_are_made_up_once(server):
    echo_suite(1)
    configure(server, {"cron": "0 0 1 1 *"})
    state = Path("eval_results/schedule.json")
    with scheduler():
        wait_for(state.exists)
    assert finished() == 0
    state.write_text(
        json.dumps(dict.fromkeys(json.loads(state.read_text()), "2020-01-01T00:00:00Z"))
    )
    with scheduler():
        wait_for(lambda: Path("log").read_text().count("is due at") == 2)
    assert finished() == 1


def test_the_github_workflow_passes_actionlint():
    linted = subprocess.run([program("actionlint"), WORKFLOW], capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout


@pytest.mark.slow
def test_the_github_workflow_s_commands_work_in_a_new_project(cli, server, monkeypatch):
    cli("init")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    steps = yaml.safe_load(WORKFLOW.read_text())["jobs"]["evaluate"]["steps"]
    commands = [step["run"].split() for step in steps if step.get("run", "").startswith("evalkeel")]
    assert [words[1] for words in commands] == ["run", "confirm", "check", "report"]
    for words in commands:
        outcome = cli(*words[1:])
        assert outcome.status in (0, 1), outcome.err
    assert Path("site/index.html").exists()


def test_a_bad_time_zone_costs_no_call(cli, server):
    configure(server, {"cron": "0 2 * * *", "timezone": "Asia/Beijing"})
    outcome = cli("schedule", "--once")
    assert (outcome.status, "Asia/Shanghai" in outcome.err, server.calls) == (2, True, [])
