import hashlib
import json
import subprocess
from pathlib import Path

import pytest

from tests.support.files import echo_suite, read_meta, read_rows

RUN = Path("eval_results/r")
ROW_KEYS = {
    *("id", "repeat", "case_hash", "prompt", "reference", "prediction", "category", "difficulty"),
    *("tags", "status", "score", "passed", "extracted", "flags", "detail", "error", "latency_s"),
    *("input_tokens", "output_tokens", "timestamp"),
}


@pytest.fixture
def run(cli, server):
    def run(*flags):
        return cli("run", echo_suite(4), "--model", "openai:m", "--base-url", server.url, *flags)

    return run


def test_the_directory_holds_what_was_run_and_how(run):
    for words in (["init"], ["-c", "user.name=t", "-c", "user.email=t@example.com", "commit"]):
        extra = ["--allow-empty", "-m", "x"] if "commit" in words else []
        subprocess.run(["git", *words, *extra], check=True, capture_output=True)
    run("--run-id", "r")
    meta = read_meta("r")
    assert (meta["format_version"], meta["model_version"]) == (2, "served-1")
    assert meta["timestamp"].endswith("Z")
    assert all(meta[f"{part}_info"]["hash"] for part in ("dataset", "model", "evaluator", "prompt"))
    assert meta["model_info"]["settings"]["temperature"] == 0
    assert len(meta["git_revision"]) == 40
    assert {"evalkeel", "python", "aiohttp"} <= meta["packages"].keys()
    assert all(row.keys() >= ROW_KEYS for row in read_rows("r"))
    assert {row["evaluator"] for row in read_rows("r")} == {"numeric"}


def test_a_typed_model_version_wins_over_the_servers(run):
    assert run("--model-version", "v7", "--json").json["model_version"] == "v7"


def test_the_digest_can_be_checked_without_evalkeel(run):
    report = run("--run-id", "r", "--json").json
    listing = "".join(
        f"{hashlib.sha256((RUN / name).read_bytes()).hexdigest()}  {name}\n"
        for name in ("meta.json", "cases.jsonl", "raw_results.jsonl")
    )
    assert report["digest"] == "sha256:" + hashlib.sha256(listing.encode()).hexdigest()
    assert json.loads((RUN / "report.json").read_text()) == report


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("raw_results.jsonl", '"score":1.0', '"score":0.5'),
        ("raw_results.jsonl", '"prediction":"2"', '"prediction":"two"'),
        ("raw_results.jsonl", "}\n", "}}\n"),
        ("cases.jsonl", '"reference":1', '"reference":9'),
        ("meta.json", "served-1", "served-2"),
        ("meta.json", "{", "["),
        ("report.json", '"accuracy": 1.0', '"accuracy": 0.9'),
        ("report.json", '"cases"', '"renamed"'),
    ],
)
def test_verify_finds_any_edit(run, cli, name, old, new):
    run("--run-id", "r")
    assert cli("verify", "r", "--json").json["ok"]
    text = (RUN / name).read_text()
    assert old in text
    (RUN / name).write_text(text.replace(old, new, 1))
    outcome = cli("verify", "r", "--json")
    assert (outcome.status, outcome.json["ok"]) == (1, False)


def test_verify_checks_a_digest_that_was_kept_elsewhere(run, cli):
    digest = run("--run-id", "r", "--json").json["digest"]
    assert cli("verify", "r", "--digest", digest).status == 0
    assert cli("verify", "r", "--digest", "sha256:" + "0" * 64).status == 1


def test_resume_does_not_launder_an_edit(run, cli):
    run("--run-id", "r")
    rows = RUN / "raw_results.jsonl"
    rows.write_text(rows.read_text().replace('"score":1.0', '"score":0.5'))
    assert cli("resume", "r").status == 2
    assert cli("verify", "r").status == 1


def test_resuming_a_complete_run_changes_nothing(run, cli, server):
    report = run("--run-id", "r", "--json").json
    assert cli("resume", "r", "--json").json == report
    assert len(server.calls) == 4


@pytest.mark.parametrize("run_id", ["../x", "a/b", ".hidden", "latest", "", "a b", "x\n"])
def test_unsafe_run_ids_are_refused_before_any_call(run, server, run_id):
    assert (run("--run-id", run_id).status, server.calls) == (2, [])


def test_runs_in_one_second_do_not_collide_and_latest_is_the_last(run, cli):
    ids = [run("--json").json["run_id"] for _ in range(3)]
    assert [line["run_id"] for line in cli("list", "--json").lines] == ids
    assert len(set(ids)) == 3
    for name in ("latest", f"eval_results/{ids[-1]}", f"eval_results/{ids[-1]}/report.json"):
        assert cli("show", name, "--json").json["run_id"] == ids[-1]


def test_a_newer_format_is_refused(run, cli):
    run("--run-id", "r")
    (RUN / "meta.json").write_text(json.dumps(read_meta("r") | {"format_version": 99}))
    outcome = cli("show", "r")
    assert (outcome.status, "Upgrade" in outcome.err) == (2, True)
