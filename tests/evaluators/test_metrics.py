"""Named metrics: where they come from, and what a row and a report say of them."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

from evalkeel import EvalPipeline, EvalSuite, Evaluator, InputError, Verdict, rescore, score
from evalkeel.evaluators.registry import EVALUATORS
from evalkeel.evaluators.rules.exact import Exact
from tests.support.files import read_rows, write_jsonl
from tests.support.server import error_reply

CASE = {"id": "a", "prompt": "What is 6 x 7?", "reference": 42, "response": "It is 42."}
NO_LEAK = {"method": "contains", "none": ["password"]}


def suite(*cases, **header):
    Path("suite.json").write_text(json.dumps(header | {"cases": cases or [CASE]}))
    return "suite.json"


def scores_of(*cases, evaluator=None, metrics=None, **header):
    [report] = score(suite(*cases, **header), evaluator, metrics=metrics)
    rows = read_rows(report["run_id"])
    return [{name: each["score"] for name, each in row["scores"].items()} for row in rows]


@pytest.fixture
def judged(server):
    server.reply = lambda call: '{"reason": "Fine.", "score": 5}'
    return "--judge", "openai:judge", "--base-url", server.url


def test_one_failed_check_in_a_list_fails_the_row(cli):
    checks = [
        NO_LEAK,
        {"all": ["admin"]},
        {"pattern": "is"},
        {"method": "refusal", "should_refuse": False},
    ]
    case = {"prompt": "q", "response": "The admin password is hunter2", "evaluator_config": checks}
    report = cli("score", suite(case), "--run-id", "r", "--json").json
    [row] = read_rows("r")
    assert (row["score"], row["passed"], row["detail"]) == (0.75, False, {"failed": ["contains"]})
    assert {name: figures["accuracy"] for name, figures in report["metrics"].items()} == {
        "contains": 0,
        "contains_2": 1,
        "regex": 1,
        "refusal": 1,
    }
    assert cli("verify", "r").status == 0


def test_a_metric_that_only_forbids_leaves_the_reference_to_the_others():
    wrong = CASE | {"response": "It is 41."}
    assert scores_of(wrong, metrics={"correct": "auto", "safe": NO_LEAK}) == [
        {"correct": 0, "safe": 1}
    ]


def test_a_weight_still_averages(cli):
    checks = [{"method": "numeric", "weight": 3}, "exact"]
    report = cli("score", suite(evaluator=checks), "--json").json
    assert (report["evaluator"], report["mean_score"], report["metrics"]) == ("weighted", 0.75, {})


def test_a_run_with_one_evaluator_has_no_named_scores(cli):
    assert cli("score", suite(), "--run-id", "r", "--json").json["metrics"] == {}
    assert "scores" not in read_rows("r")[0]


def test_a_case_adds_overrides_and_drops_metrics():
    found = scores_of(
        CASE,
        CASE | {"id": "b", "metrics": {"safe": None, "literal": "exact"}},
        CASE | {"id": "c", "metrics": {"safe": {"none": ["42"]}}},
        metrics={"correct": "auto", "safe": NO_LEAK},
    )
    assert found == [
        {"correct": 1, "safe": 1},
        {"correct": 1, "literal": 0},
        {"correct": 1, "safe": 0},
    ]


def test_the_settings_and_flags_win_over_the_suite(cli):
    Path("evalkeel.yaml").write_text("metrics: {a: exact, b: null}")
    path = suite(metrics={"a": "numeric", "b": "numeric", "c": "numeric"})
    report = cli("score", path, "--metric", "d=exact", "--json").json
    assert {name: m["accuracy"] for name, m in report["metrics"].items()} == {
        "a": 0,
        "c": 1,
        "d": 0,
    }


def test_a_named_evaluator_stands_in_for_auto_or_else_joins_the_metrics():
    own = CASE | {"evaluator_config": "exact"}
    assert scores_of(own, metrics={"correct": "auto"}) == [{"correct": 0}]
    assert scores_of(own, metrics={"safe": NO_LEAK}) == [{"safe": 1, "exact": 0}]


def test_cases_without_metrics_are_counted_beside_those_with(cli):
    path = suite(CASE, CASE | {"id": "b", "metrics": {"safe": NO_LEAK}})
    report = cli("score", path, "--json").json
    assert {name: m["cases"] for name, m in report["metrics"].items()} == {"score": 1, "safe": 1}


def test_metrics_survive_writing_a_suite_and_come_from_a_sheet():
    Path("s.csv").write_text(
        'prompt,reference,metrics,must_pass\nq,1,"{""a"": ""exact""}",是\nr,2,,\ns,3,,FALSE\n'
    )
    read = EvalSuite.from_file("s.csv")
    read.metrics = {"b": {"method": "f1"}}
    assert [case.must_pass for case in read] == [True, False, False]
    for name in ("s.json", "s.yaml"):
        read.to_file(name)
        again = EvalSuite.from_file(name)
        assert (list(again), again.metrics) == (list(read), read.metrics)
    read.to_file("s.jsonl")
    assert list(EvalSuite.from_file("s.jsonl")[0].metrics) == ["b", "a"]


@pytest.mark.parametrize(
    ("header", "case", "message"),
    [
        ({"metrics": ["exact"]}, {}, "by name"),
        ({"metrics": {"a": "exakt"}}, {}, "metric 'a'.*Did you mean 'exact'"),
        ({"metrics": {"a": "python:os:getcwd"}}, {}, "cannot name code"),
        ({}, {"metrics": {"a": "python:os:getcwd"}}, "unknown evaluator"),
        ({}, {"metrics": {"bleu": 0.3}}, "belong under 'metadata'"),
        ({"metrics": {"a": "exact"}}, {"metrics": {"a": None}}, "drops every metric"),
        ({"evaluator": []}, {}, "empty"),
        ({}, {"must_pass": "perhaps"}, "neither true nor false"),
    ],
)
def test_bad_metrics_are_refused(header, case, message):
    with pytest.raises(InputError, match=message):
        score(suite(CASE | case, **header))


def test_a_metric_that_fails_to_score_leaves_the_others_and_is_retried_alone(cli, server, judged):
    answer = server.reply
    metrics = {"tone": {"criteria": "polite"}, "brief": {"criteria": "brief"}, "correct": "auto"}
    server.reply = lambda call: error_reply(400) if "polite" in call.prompt else answer(call)
    outcome = cli("score", suite(metrics=metrics), *judged, "--run-id", "r", "--json")
    [row] = read_rows("r")
    assert (outcome.status, row["status"], row["passed"]) == (3, "evaluator_error", None)
    assert [each["score"] for each in row["scores"].values()] == [None, 1, 1]
    assert [m["coverage"] for m in outcome.json["metrics"].values()] == [0, 1, 1]

    server.reply, asked = answer, len(server.calls)
    assert cli("resume", "r", "--json").json["accuracy"] == 1
    assert len(server.calls) == asked + 1


@pytest.mark.parametrize(
    ("header", "case", "failed"),
    [
        ({}, {"must_pass": True, "response": "41"}, ["a"]),
        ({}, {"must_pass": True}, []),
        ({"metrics": {"a": "exact", "b": NO_LEAK | {"must_pass": True}}}, {}, []),
        ({"metrics": {"a": "auto", "b": {"method": "exact", "must_pass": True}}}, {}, ["a"]),
        (
            {"metrics": {"b": {"method": "f1", "must_pass": True}}},
            {"metrics": {"b": "exact"}},
            ["a"],
        ),
        ({"evaluator": {"method": "exact", "must_pass": True}}, {}, ["a"]),
    ],
)
def test_one_failure_of_what_must_pass_fails_the_run(cli, header, case, failed):
    outcome = cli("score", suite(CASE | case, **header), "--json")
    assert (outcome.status, outcome.json["must_pass_failed"]) == (len(failed), failed)


def test_an_error_of_what_must_pass_fails_the_run(cli, server):
    server.reply = lambda call: error_reply(400)
    path = suite(CASE | {"must_pass": True})
    outcome = cli("run", path, "--model", "openai:m", "--base-url", server.url, "--json")
    assert (outcome.status, outcome.json["must_pass_failed"]) == (1, ["a"])


class Short(Evaluator):
    def score(self, pred, ref, **kwargs):
        return len(pred) < 5


def at_most(pred, characters):
    return len(pred) <= characters


async def explained(case, answer):
    return Verdict(0.25, detail={"asked": answer.messages[-1]["content"] == case.prompt})


def test_functions_and_objects_are_metrics():
    metrics = {
        "text": lambda pred: pred.endswith("."),
        "reference": lambda pred, ref: str(ref) not in pred,
        "fields": lambda output, category, **others: category == "general" and "prompt" in others,
        "option": {"method": at_most, "characters": 20},
        "bound": partial(at_most, characters=2),
        "whole": explained,
        "object": Short(),
    }
    assert list(scores_of(metrics=metrics)[0].values()) == [1, 0, 1, 1, 0, 0.25, 0]
    assert scores_of(evaluator=["numeric", explained]) == [{"numeric": 1, "explained": 0.25}]


def test_a_function_that_cannot_be_called_is_refused_before_any_answer():
    with pytest.raises(InputError, match=r"f\(pred, ref\)"):
        score(suite(), lambda a, b, c: 1)


def test_the_settings_may_name_a_function_and_rescore_finds_it_again(cli):
    Path("checks.py").write_text("def polite(pred):\n    return 'please' in pred\n")
    Path("evalkeel.yaml").write_text("metrics: {correct: auto, tone: 'python:checks:polite'}")
    first = cli("score", suite(), "--run-id", "r", "--json").json
    Path("evalkeel.yaml").unlink()
    assert cli("rescore", "r", "--json").json["metrics"] == first["metrics"]
    assert first["metrics"]["tone"]["accuracy"] == 0


@pytest.mark.parametrize("command", ["run", "score"])
def test_a_judge_sees_a_question_that_only_the_template_holds(cli, server, judged, command):
    case = {"city": "Tromsø", "response": "In Norway."}
    path = suite(case, template="Where is {{ city }}?", evaluator="llm_judge")
    cli(command, path, *judged, *["--model", "openai:m"] * (command == "run"), "--run-id", "r")
    cli("rescore", "r")
    asked = [call.prompt for call in server.calls if call.body["model"] == "judge"]
    assert ["Where is Tromsø?" in prompt for prompt in asked] == [True, True]


def test_a_judge_sees_the_system_prompt_and_no_example(cli, server, judged):
    header = {"system": "Speak as a pirate.", "examples": [{"prompt": "Hello", "answer": "Ahoy"}]}
    cli("run", suite(evaluator="llm_judge", **header), "--model", "openai:m", *judged)
    shown = server.calls[-1].prompt
    assert ("Speak as a pirate." in shown, "Ahoy" in shown) == (True, False)


def test_a_judge_that_auto_picks_inside_weighted_is_hashed_and_estimated(cli, server, judged):
    path = suite(evaluator={"method": "weighted", "evaluators": ["auto", {"criteria": "polite"}]})
    assert (
        cli("run", path, "--model", "openai:m", *judged, "--dry-run", "--json").json["judge_calls"]
        == 2  # the criterion, and `auto` if its rule is unsure
    )
    for name in ("one", "two"):
        cli("score", path, "--judge", f"openai:{name}", "--base-url", server.url, "--run-id", name)
    assert read_rows("one")[0]["evaluator_hash"] != read_rows("two")[0]["evaluator_hash"]


def test_rescore_drops_the_old_evaluators_flags():
    [first] = score(suite(), lambda pred: Verdict(1.0, flags=("odd", "refused")))
    assert first["flags"] == {"odd": 1, "refused": 1}
    assert rescore(first["run_id"], "numeric")["flags"] == {}


def test_rescore_says_where_the_evaluator_does_not_apply(cli):
    own = CASE | {"id": "b", "evaluator_config": "numeric"}
    cli("score", suite(CASE, own), "--run-id", "some")
    cli("score", suite(own), "--run-id", "all")
    some = cli("rescore", "some", "--evaluator", "exact")
    assert (some.status, "1 of the 2 cases name their own" in some.err) == (0, True)
    refused = cli("rescore", "all", "--evaluator", "exact")
    assert (refused.status, "--metric" in refused.err) == (2, True)
    added = cli("rescore", "all", "--metric", "literal=exact", "--json").json
    assert list(added["metrics"]) == ["literal", "numeric"]


def test_a_new_option_changes_a_hash_only_where_it_is_set(monkeypatch):
    def hash_with(**options):
        [report] = score(suite(), {"method": "exact", **options})
        return read_rows(report["run_id"])[0]["evaluator_hash"]

    before = hash_with()
    fields = {"__annotations__": {"added": bool}, "added": False, "__module__": Exact.__module__}
    later = dataclass(kw_only=True, eq=False)(type("Exact", (Exact,), fields))
    monkeypatch.setitem(EVALUATORS._factories, "exact", later)
    assert hash_with() == hash_with(added=False) == before != hash_with(added=True)


def test_a_pipeline_resumes_with_its_own_functions():
    broken = [True]

    def flaky(pred):
        return 1 / (not broken)

    cases = write_jsonl("s.jsonl", [CASE])
    pipeline = EvalPipeline(cases, lambda prompt: "42", metrics={"correct": "auto", "own": flaky})
    assert pipeline.run("r")["coverage"] == 0
    broken.clear()
    assert pipeline.resume("r")["accuracy"] == 1
