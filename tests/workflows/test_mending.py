"""`rescore --suite`, `run --case` and `run --failed-in`."""

import json
from pathlib import Path

import pytest

from evalkeel import EvalPipeline, EvalResultStore
from tests.support.files import read_meta, read_rows, write_jsonl

CASES = [
    {"id": "a", "prompt": "1", "reference": 1},
    {"id": "b", "prompt": "2", "reference": 3},
    {"id": "c", "prompt": "4.1", "reference": 4},
]


@pytest.fixture
def run(cli, server):
    """Run a suite on a model that echoes the prompt."""

    def ask(suite, *words):
        return cli("run", suite, "--model", "openai:m", "--base-url", server.url, "--json", *words)

    return ask


def suite(name, cases, **header):
    Path(name).write_text(json.dumps(header | {"cases": cases}))
    return name


def passed(run_id):
    return {row["id"]: row["passed"] for row in read_rows(run_id)}


def test_mended_references_and_evaluators_apply_with_no_call(cli, run, server):
    run(suite("sums.json", CASES), "--run-id", "old")
    calls = len(server.calls)
    mended = [CASES[0], CASES[1] | {"reference": 2, "category": "even"}, CASES[2]]
    fixed = suite("fixed.json", mended, evaluator={"method": "numeric", "tolerance": 0.2})
    report = cli("rescore", "old", "--suite", fixed, "--run-id", "new", "--json").json
    assert (report["accuracy"], report["partial"], report["suite"]) == (1, False, "sums")
    assert report["categories"].keys() == {"general", "even"}
    assert len(server.calls) == calls
    assert passed("old") == {"a": True, "b": False, "c": False}
    assert cli("verify", "new").status == 0


def test_a_changed_question_takes_no_old_answer(cli, run):
    run(suite("s.json", CASES), "--run-id", "old")
    cases = [CASES[0], {"id": "b", "prompt": "1 + 1", "reference": 2}, {"id": "d", "prompt": "?"}]
    outcome = cli("rescore", "old", "--suite", suite("s.json", cases), "--run-id", "new", "--json")
    assert (passed("new"), outcome.json["partial"]) == ({"a": True}, True)
    changed, new, gone = outcome.err.splitlines()[:3]
    assert ("question changed" in changed, ": b." in changed) == (True, True)
    assert (": d." in new, gone.endswith(": c.")) == (True, True)
    assert cli("rescore", "old", "--suite", suite("s.json", cases[1:])).status == 2


def test_a_changed_template_changes_every_question(cli, run):
    run(suite("s.json", CASES, template="Say {{ prompt }}"), "--run-id", "old")
    assert cli("rescore", "old", "--suite", "s.json").status == 0
    assert cli("rescore", "old", "--suite", suite("s.json", CASES, system="Hi")).status == 2
    outcome = cli("rescore", "old", "--suite", suite("s.json", CASES, template="Add {{ prompt }}"))
    assert (outcome.status, "template" in outcome.err) == (2, True)


def test_cases_without_ids_keep_their_answers(cli, run):
    run(write_jsonl("s.jsonl", [{"prompt": "2", "reference": 3}]), "--run-id", "old")
    fixed = write_jsonl("s.jsonl", [{"prompt": "2", "reference": 2}])
    assert (
        cli("rescore", "old", "--suite", fixed, "--run-id", "new", "--json").json["accuracy"] == 1
    )
    assert cli("verify", "new").status == 0


def test_a_judge_is_asked_only_about_what_changed(cli, run):
    Path("judge.py").write_text(
        "def grade(prompt):\n"
        "    print('.', end='', file=open('asked', 'a'))\n"
        '    return \'{"reason": "fine", "score": 1}\'\n'
    )
    judged = "--evaluator", "llm_judge", "--judge", "python:judge:grade"
    assert run(suite("s.json", CASES), "--run-id", "old", *judged).status == 0
    fixed = suite("s.json", [*CASES[:2], CASES[2] | {"reference": 4.1}])
    assert cli("rescore", "old", "--suite", fixed).status == 0
    assert Path("asked").read_text() == "...."


def test_a_mended_suite_cannot_name_code(cli, run):
    run(suite("s.json", CASES), "--run-id", "old")
    outcome = cli("rescore", "old", "--suite", suite("s.json", CASES, evaluator="python:os:getcwd"))
    assert (outcome.status, "cannot name code" in outcome.err) == (2, True)


def test_a_few_cases_make_a_partial_run(cli, run):
    run(suite("s.json", CASES), "--run-id", "whole")
    assert run("s.json", "--case", "c", "a", "--run-id", "two").json["partial"]
    assert list(passed("two")) == ["a", "c"]
    run("s.json", "--failed-in", "whole", "--run-id", "failed")
    assert list(passed("failed")) == ["b", "c"]
    assert read_meta("failed")["dataset_info"]["filters"] == {"failed_in": "whole"}
    run("s.json", "--failed-in", "two", "--case", "b", "--run-id", "both")
    assert list(passed("both")) == ["b", "c"]
    assert [each.run_id for each in EvalResultStore().runs(("s", "m"))] == ["whole"]


def test_python_chooses_cases_too():
    whole = EvalPipeline(CASES, lambda prompt: prompt).run()
    assert [case.id for case in EvalPipeline(CASES, str, failed_in=whole).suite] == ["b", "c"]
    assert [case.id for case in EvalPipeline(CASES, str, case="a").suite] == ["a"]


def test_nothing_is_asked_for_an_unknown_case_or_a_run_without_failures(run, server):
    run(suite("s.json", CASES), "--case", "a", "--run-id", "good")
    calls = len(server.calls)
    assert "has no case 'aa'" in run("s.json", "--case", "aa").err
    assert "no case failed" in run("s.json", "--failed-in", "good").err
    assert len(server.calls) == calls
