"""No verdict comes from a run or a baseline that was edited."""

import json
import shutil
from pathlib import Path

import pytest

from evalkeel import EvalResultStore
from tests.support.recorded import answers, scored


@pytest.fixture(autouse=True)
def two_runs():
    scored("old", answers(30))
    scored("new", answers(30, wrong=range(15)))


def edit(path, before, after):
    text = Path(path).read_text("utf-8")
    assert before in text
    Path(path).write_text(text.replace(before, after), "utf-8")


def lower_scores(run):
    edit(f"eval_results/{run}/raw_results.jsonl", '"score":1.0', '"score":0.0')


def change_first_line(path, change):
    first, rest = path.read_text("utf-8").split("\n", 1)
    path.write_text(f"{json.dumps(change(json.loads(first)))}\n{rest}", "utf-8")


@pytest.mark.parametrize(
    "command",
    [
        "compare old new",
        "compare new old",
        "report old new",
        "leaderboard new old",
        "baseline promote old",
        "rescore old",
        "check old",
        "gate suite.jsonl --model python:json:dumps --baseline old",
    ],
)
def test_a_command_names_the_edited_run_and_gives_no_verdict(cli, command):
    lower_scores("old")
    outcome = cli(*command.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert "run 'old' fails its digest" in outcome.err.splitlines()[0]
    assert not Path("report.html").exists()


def test_a_board_of_the_latest_runs_leaves_it_out(cli):
    scored("other", answers(30), name="other")
    lower_scores("other")
    outcome = cli("leaderboard", "--json")
    assert [entry["run_id"] for entry in outcome.json["entries"]] == ["new"]
    assert list(outcome.json["left_out"]) == ["other"]
    assert "run 'other' fails its digest" in outcome.err


def test_a_check_that_had_to_leave_a_run_out_does_not_pass(cli):
    edit("eval_results/new/raw_results.jsonl", '"score":0.0', '"score":1.0')
    assert cli("check").status == 1  # it was indexed before the edit
    for name in ("eval_results.db", "alerts.json"):
        Path("eval_results", name).unlink()
    outcome = cli("check")
    assert outcome.status == 3
    assert "run 'new' fails its digest" in outcome.out.splitlines()[0]


def test_a_check_that_cannot_read_a_run_s_report_does_not_pass(cli):
    shutil.rmtree("eval_results/new")
    cli("reindex")
    Path("eval_results/old/report.json").write_text("{")
    outcome = cli("check", "--json")
    assert (outcome.status, len(outcome.json["left_out"])) == (3, 1)


def test_an_edited_report_changes_no_figure_of_the_history_and_makes_no_page(cli):
    path = Path("eval_results/new/report.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"mean_score": 1.0}))
    cli("reindex")
    assert EvalResultStore().runs()[-1].report["mean_score"] == 0.5
    assert cli("compare", "old", "new").status == 1
    outcome = cli("report", "old", "new")
    assert (outcome.status, "run 'new' was changed" in outcome.err) == (2, True)


def test_a_report_of_one_edited_run_says_so_before_any_figure(cli):
    lower_scores("old")
    cli("report", "old")
    page = Path("report.html").read_text("utf-8")
    assert page.index("Verification failed") < page.index("<h1")


@pytest.mark.parametrize("has_checksum", [True, False])
def test_an_edited_baseline_is_refused(cli, has_checksum):
    cli("baseline", "promote", "old")
    [path] = Path("eval_results/baselines").glob("*.jsonl")
    if has_checksum:
        shutil.rmtree("eval_results/old")
    else:
        change_first_line(path, lambda heading: heading | {"checksum": None, "baseline_format": 1})
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert cli("compare", "baseline", "new").status == 1
    edit(path, '"scores":[1.0],"passed":1', '"scores":[0.0],"passed":0')
    for outcome in (cli("compare", "baseline", "new"), cli("compare", path, "new"), cli("check")):
        assert (outcome.status, f"{path} fails its digest" in outcome.err) == (2, True)


def test_a_baseline_outlives_an_edit_of_its_run_and_quotes_none_of_it(cli):
    cli("baseline", "promote", "old")
    edit("eval_results/old/raw_results.jsonl", '"prediction":"answer', '"prediction":"forged')
    outcome = cli("compare", "baseline", "new", "--json")
    assert (outcome.json["verdict"], "forged" in outcome.out) == ("regressed", False)
    assert "run 'old' fails its digest" in outcome.err
