"""run, show, list, export and init, as they look to a user."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from evalkeel.cli.main import COMMANDS
from tests.support.files import echo_suite, write_jsonl
from tests.support.processes import start
from tests.support.server import error_reply


@pytest.fixture
def mixed_run(cli, server):
    answers = {"0": "0", "1": "=HYPERLINK(2)", "2": "[red]\x1b[2J面积 5m²"}
    server.reply = lambda call: answers.get(call.prompt) or error_reply(400, "too long")
    words = ["--model", "openai:m", "--base-url", server.url, "--run-id", "r"]
    return cli("run", echo_suite(4, category="算术"), *words)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_and_the_common_flags(cli, command):
    outcome = cli(command, "--help")
    assert outcome.status == 0
    assert "--dir" in outcome.out
    assert "--json" in outcome.out


def test_help_and_a_plain_run_import_nothing_slow(server):
    slow = {"numpy", "scipy", "pydantic", "sympy", "torch", "jinja2", "sqlalchemy", "yaml", "rich"}
    run = ["run", echo_suite(1), "--model", "openai:m", "--base-url", server.url, "--json"]
    for words, unwanted in ((["--help"], slow | {"aiohttp", "msgspec"}), (run, slow)):
        command = [sys.executable, "-X", "importtime", "-m", "evalkeel", *words]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "argparse" in imported
        assert not imported & unwanted


@pytest.mark.parametrize(("flags", "status"), [([], 0), (["--min-accuracy", 0.5], 1)])
def test_a_low_score_fails_only_under_a_floor(cli, flags, status):
    path = write_jsonl("s.jsonl", [{"prompt": "1+1", "reference": 2, "response": "3"}])
    assert cli("score", path, *flags).status == status


def test_low_coverage_exits_3_and_names_an_error(mixed_run, cli):
    assert (mixed_run.status, "too long" in mixed_run.err) == (3, True)
    assert cli("resume", "r", "--min-coverage", 0.7).status == 0


def test_show_lists_the_worst_cases_and_errors_as_plain_text(mixed_run, cli):
    shown = cli("show", "r").out
    assert all(text in shown for text in ("2 failed cases", "[red]", "算术", "too long"))
    assert "\x1b" not in shown + cli("show", "r", "--case", "c2").out
    data = cli("show", "r", "--json", "--worst", 1).json
    assert [case["row"]["id"] for case in data["worst"]] == ["c1"]
    assert [(e["category"], e["count"]) for e in data["errors_by_category"]] == [("算术", 1)]


def test_a_gbk_console_changes_nothing(mixed_run):
    environment = os.environ | {"PYTHONIOENCODING": "gbk"}
    process = start("show", "r", env=environment, encoding="gbk")
    assert "面积 5m?" in process.communicate()[0]
    assert process.returncode == 0


def test_csv_keeps_text_as_text(mixed_run, cli):
    cli("export", "r", "--output", "rows.csv")
    assert Path("rows.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with Path("rows.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["prediction"] for row in rows[:2]] == ["0", "'=HYPERLINK(2)"]
    assert (rows[3]["status"], rows[3]["score"]) == ("model_error", "")


def test_metrics_are_exported_across_runs(mixed_run, cli):
    cli("rescore", "r", "--run-id", "again")
    lines = list(csv.DictReader(cli("export").out.splitlines()))
    assert [(line["run_id"], line["category"], line["coverage"]) for line in lines] == [
        (run, category, "0.75") for run in ("r", "again") for category in ("", "算术")
    ]


def test_a_users_noise_stays_out_of_the_json_and_a_hung_call_does_not_hold_the_exit():
    Path("app.py").write_text(
        "import os, time\n"
        "def answer(prompt):\n"
        "    print('noise'); os.system('echo more')\n"
        "    time.sleep(3600 * int(prompt))\n"
        "    return prompt\n"
    )
    words = ["--model", "python:app:answer", "--timeout", 2, "--retries", 0, "--json"]
    out = start("run", echo_suite(2), *words).communicate(timeout=120)[0]
    assert json.loads(out)["coverage"] == 0.5


@pytest.mark.parametrize(
    "words",
    [["run"], ["run", "absent.jsonl", "--model", "openai:m"], ["show", "x"], ["verify", "latest"]],
)
def test_bad_input_exits_2_with_one_line(cli, words):
    outcome = cli(*words)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)


def test_init_writes_a_project_that_runs_and_replaces_nothing(cli, server):
    Path(".gitignore").write_text("mine")
    assert cli("init").status == 0
    assert cli("run", "--base-url", server.url, "--json").json["coverage"] == 1
    Path("evalkeel.yaml").write_text("limit: 1")
    assert cli("init", "--json").json == {"files": []}
    assert Path("evalkeel.yaml").read_text() == "limit: 1"
    assert Path(".gitignore").read_text().split() == [
        "mine",
        "eval_results/*",
        "!eval_results/baselines/",
    ]


@pytest.mark.parametrize("output", ["suite.jsonl", ".", "rows.xlsx"])
def test_a_bad_output_is_refused_before_any_call(cli, server, output):
    words = ["--model", "openai:m", "--base-url", server.url, "--output", output]
    assert (cli("run", echo_suite(1), *words).status, server.calls) == (2, [])


def test_a_new_users_slips(cli, server):
    Path("题.csv").write_text("序号,测试问题,标准答案\n1,7,7\n2,,\n3,,\n", "utf-8")
    words = ["run", "--base-url", server.url, "--json", "--model", "openai:m", "题.csv"]
    assert cli(*words, "--min-accuracy", "80%").json["total_samples"] == 1
    assert "0.8 or 80%" in cli(*words, "--min-accuracy", 80).err
    assert "hf:org/name" in cli("run", "题.csv", "--model", "org/name").err
    assert "Did you mean 'compare'" in cli("comprae").err


def test_a_narrow_terminal_breaks_no_id_or_verdict(cli, monkeypatch):
    rows = [{"id": n, "prompt": f"{n}", "reference": 1, "response": "1"} for n in range(3)]
    path = write_jsonl("support-questions.jsonl", rows)
    ids = [cli("score", path, "--name", "gpt-4o-mini", "--json").json["run_id"] for _ in "ab"]
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "80")
    assert all(run_id in cli("list").out for run_id in ids)
    assert "inconclusive" in cli("compare", *ids).out
