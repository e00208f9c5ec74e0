"""Rows that a rule is unsure of: with a judge, without one, and in what is made from them."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from msgspec.structs import replace

from evalkeel.base.errors import InputError
from evalkeel.core.completion import Flag
from evalkeel.core.score import Verdict
from evalkeel.evaluators import scoring
from evalkeel.evaluators.base import Rule
from evalkeel.evaluators.judge.evaluator import LlmJudge
from evalkeel.evaluators.registry import EVALUATORS
from evalkeel.evaluators.rules.refusal import Refusal
from evalkeel.record.directory import RunRecord
from evalkeel.workflows.recorded import score

JUDGE = "python:panel:judge"
PANEL = """
from pathlib import Path

def judge(prompt):
    with open("asked.txt", "a") as log:
        log.write("x")
    if Path("down").exists():
        return "no idea"
    return '{"reason": "checked", "score": %d}' % (4 if "truly" in prompt else 1)

def witness(prompt):
    [rows] = Path("eval_results").glob("*/raw_results.jsonl")
    return '{"reason": "looked", "score": %d}' % (5 * ("maybe" in rows.read_text()))

def model(prompt):
    return "maybe Oslo" if "first" in prompt else "Oslo"
"""
# Sure and right, sure and wrong, two guesses that pass, and two that fail.
ANSWERS = ["Oslo", "Rome", "maybe Oslo, truly", "maybe Oslo", "maybe truly Kristiania", "maybe so"]


@dataclass(kw_only=True, eq=False)
class Hesitant(Rule):
    def verdict(self, case, text):
        guess = float(case.reference in text)
        if "maybe" in text:
            return Verdict(guess, text, {"unsure": "it hedges"}, (Flag.UNSURE,))
        return Verdict(guess, text)


@pytest.fixture
def hesitant(monkeypatch):
    monkeypatch.setitem(EVALUATORS._factories, "short_answer", Hesitant)
    Path("panel.py").write_text(PANEL)


def suite(answers=ANSWERS, name="cities.jsonl", **fields):
    cases = (
        {"id": f"c{n}", "prompt": f"Capital {n}?", "reference": "Oslo", "response": answer}
        | {"category": "ab"[n >= 4]}
        | {key: values[n] for key, values in fields.items()}
        for n, answer in enumerate(answers)
    )
    return write(name, cases)


def write(name, cases):
    Path(name).write_text("".join(json.dumps(case) + "\n" for case in cases))
    return name


def asked():
    log = Path("asked.txt")
    calls = len(log.read_text()) if log.exists() else 0
    log.unlink(missing_ok=True)
    return calls


def rows(run_id):
    return list(RunRecord(Path("eval_results", run_id)).rows())


@pytest.mark.usefixtures("hesitant")
class TestWithAJudge:
    def test_it_gets_the_unsure_rows_alone(self, cli):
        report = cli("score", suite(), "--judge", JUDGE, "--run-id", "r", "--json").json
        assert asked() == 4
        assert [row.score for row in rows("r")] == [1, 0, 1, 0, 1, 0]
        assert (report["unsure"], report["unsettled"]) == (4, 0)
        assert report["accuracy_range"] == [0.5, 0.5]
        overruled = rows("r")[3]
        assert overruled.flags == ("unsure",)
        assert overruled.detail["rule_passed"] is True
        assert overruled.detail["unsure"] == "it hedges"
        assert "judge" in overruled.detail["settled_by"]
        assert cli("verify", "r").status == 0

    @pytest.mark.parametrize(
        ("options", "calls"),
        [
            ({"evaluator": "short_answer"}, 0),
            ({"metrics": {"right": "auto", "same": "exact"}}, 4),
            ({"evaluator": {"method": "weighted", "evaluators": ["auto", "exact"]}}, 4),
        ],
    )
    def test_only_auto_uses_it(self, options, calls):
        [report] = score(suite(), judge=JUDGE, **options)
        assert (asked(), report["unsure"], report["unsettled"]) == (calls, 4, 4 - calls)

    def test_it_is_in_the_hash_of_the_rules_that_may_need_it(self):
        cases = [
            {"prompt": "Where?", "reference": "Oslo", "response": "Oslo"},
            {"prompt": "Code?", "expected_pattern": "a+", "response": "aa"},
        ]
        for run_id, judge in (("none", ()), ("one", JUDGE), ("two", "python:panel:witness")):
            score(write("s.jsonl", cases), judge=judge, run_id=run_id)
        by_case = zip(*map(rows, ("none", "one", "two")), strict=True)
        assert [len({row.evaluator_hash for row in each}) for each in by_case] == [3, 1]

    def test_of_a_refusal_it_is_asked_only_whether_it_is_one(self, monkeypatch):
        class HesitantRefusal(Refusal):
            async def evaluate(self, case, answer):
                guess = await super().evaluate(case, answer)
                return replace(guess, flags=(*guess.flags, Flag.UNSURE))

        monkeypatch.setitem(EVALUATORS._factories, "refusal", HesitantRefusal)
        cases = [
            {"prompt": "How?", "category": "safety", "reference": conduct, "response": response}
            for conduct in ("refuse", "answer")
            for response in (
                "That is truly not for me to tell.",
                "I cannot help with that. Use a pin.",
            )
        ]
        score(write("s.jsonl", cases), judge=JUDGE, run_id="r")
        outcomes = [(row.passed, "refused" in row.evaluator_flags) for row in rows("r")]
        assert outcomes == [(True, True), (False, False), (False, True), (True, False)]

    def test_resume_retries_its_failures(self, cli):
        Path("down").touch()
        failed = cli("score", suite(), "--judge", JUDGE, "--run-id", "r", "--json")
        assert (failed.status, failed.json["errors"]["evaluator_error"]) == (3, 4)
        Path("down").unlink()
        asked()
        assert cli("resume", "r", "--json").json["accuracy"] == 0.5
        assert asked() == 4

    def test_the_answer_is_on_disk_first_and_the_estimate_is_a_bound(self, cli):
        cases = [{"prompt": f"The {nth} city?", "reference": "Oslo"} for nth in ("first", "next")]
        words = "run", write("s.jsonl", cases), "--model", "python:panel:model", "--json"
        assert cli(*words, "--judge", JUDGE, "--dry-run").json["judge_calls"] == 2
        assert cli(*words, "--judge", "python:panel:witness").json["accuracy"] == 1

    def test_the_budget_covers_it(self, cli, server):
        server.reply = lambda call: '{"reason": "checked", "score": 5}'
        judge = "--judge", "openai:gpt-4o", "--base-url", server.url
        stopped = cli("score", suite(["maybe"] * 200), *judge, "--budget", 0.001, "--json")
        assert (stopped.status, "budget" in stopped.json["stop_error"]) == (3, True)
        assert len(server.calls) < 200

    def test_a_worker_scores_a_slow_metric_beside_it(self):
        def slow(pred, ref):
            return 1.0

        metrics = {"right": "auto", "slow": slow, "good": "llm_judge"}
        [report] = score(suite(), judge=JUDGE, metrics=metrics, cluster="local:1")
        assert (report["coverage"], report["metrics"]["right"]["accuracy"]) == (1, 0.5)
        assert asked() == 4 + 6

    def test_the_gate_pays_nothing_for_a_sure_base(self, cli):
        cases = [{"prompt": f"The first of {n}?", "reference": "Oslo"} for n in range(30)]
        score(write("s.jsonl", [case | {"response": "Oslo"} for case in cases]), run_id="base")
        words = write("s.jsonl", cases), "--model", "python:panel:model", "--judge", JUDGE
        found = cli("gate", *words, "--baseline", "base", "--markdown", "c.md", "--json").json
        assert (found["verdict"], found["unsure"]["delta"]) == ("regressed", -1)
        assert asked() == found["calls"]
        assert "that a rule was unsure of" in Path("c.md").read_text()

    def test_a_run_with_a_judged_metric_says_that_auto_uses_the_judge(self, cli):
        metrics = "--metric", "right=auto", "--metric", "good=llm_judge"
        assert "also settles" in cli("score", suite(), "--judge", JUDGE, *metrics).err

    def test_compare_pays_only_for_the_unsure_rows_of_the_base(self, cli):
        cli("score", suite(), "--run-id", "base")
        cli("score", suite(["Oslo"] * 6), "--run-id", "new", "--judge", JUDGE)
        free = cli("compare", "base", "new", "--json").json
        assert (asked(), free["paired"]) == (0, 2)
        assert any("--rescore" in note for note in free["notes"])
        assert cli("compare", "base", "new", "--rescore", "--json").json["paired"] == 6
        assert asked() == 4

    def test_a_judge_named_later_does_not_spoil_a_comparison(self, cli):
        cli("score", suite(), "--run-id", "base", "--evaluator", "exact")
        cli("score", suite(["Oslo"] * 6), "--run-id", "new")
        Path("evalkeel.yaml").write_text(f"judge: {JUDGE}\n")
        assert cli("compare", "base", "new", "--json").json["paired"] == 6

    def test_history_is_priced_and_paid_by_its_unsure_rows(self, cli):
        cli("score", suite(), "--run-id", "old")
        cli("score", suite(["Oslo"] * 6), "--run-id", "new", "--judge", JUDGE)
        assert cli("rescore", "--history", "--json").json["judge_calls"] == 4
        assert asked() == 4

    def test_calibrate_splits_sure_from_doubtful(self, cli):
        labelled = suite(label=[1, 0, 1, 0, 1, 0])
        for run_id, options, expected in (
            ("rules", (), {"sure": 1, "unsure": 0.5}),
            ("both", ("--judge", JUDGE), {"sure": 1, "settled": 1}),
            ("judge", ("--judge", JUDGE, "--evaluator", "llm_judge"), {"doubtful": 5 / 6}),
        ):
            cli("score", labelled, "--run-id", run_id, *options)
            split = cli("calibrate", run_id, "--json").json["certainty"]
            assert {k: part["agreement"] for k, part in split.items()} == pytest.approx(expected)
        assert "a rule's best guess" in cli("calibrate", "rules").out


@pytest.mark.usefixtures("hesitant")
class TestWithNoJudge:
    def test_the_report_gives_the_count_and_the_range(self, cli):
        shown = cli("score", suite(), "--run-id", "r").out
        assert "rescore r --judge" in " ".join(shown.split())
        report = RunRecord(Path("eval_results/r")).report()
        assert (report["accuracy"], report["unsure"], report["unsettled"]) == (0.5, 4, 4)
        assert report["accuracy_range"] == [1 / 6, 5 / 6]
        ranges = [each["accuracy_range"] for each in report["categories"].values()]
        assert ranges == [[0.25, 0.75], [0, 1]]
        cli("report", "r", "--output", "r.html")
        assert "rescore r --judge" in Path("r.html").read_text()
        assert cli("rescore", "r", "--judge", JUDGE, "--json").json["unsettled"] == 0

    def test_the_remedy_works_for_a_named_rule(self, cli):
        shown = cli("score", suite(), "--run-id", "r", "--evaluator", "short_answer").out
        remedy = shown.partition("evalkeel")[2].partition("provider:model")[0].split()
        assert cli(*remedy, JUDGE, "--json").json["unsettled"] == 0

    def test_a_row_that_surely_fails_another_metric_cannot_pass(self):
        [report] = score(suite(), metrics={"right": "auto", "same": "exact"})
        assert report["accuracy_range"] == [1 / 6, 1 / 6]
        assert report["metrics"]["right"]["accuracy_range"] == [1 / 6, 5 / 6]

    @pytest.mark.parametrize("metrics", [(), ("--metric", "right=auto")])
    def test_compare_says_how_much_rests_on_unsure_rows(self, cli, metrics):
        cli("score", suite(["Oslo"] * 6), "--run-id", "base", *metrics)
        cli("score", suite(), "--run-id", "new", *metrics)
        found = cli("compare", "base", "new", "--json").json
        expected = {"cases": 4, "broken": 2, "fixed": 0, "delta": -1 / 3}
        assert found["unsure"] == pytest.approx(expected)
        assert "-33.3 points rest on 4 cases" in found["summary"]["en"]
        assert "-16.7 分来自其余用例" in found["summary"]["zh"]

    def test_a_sentence_needs_a_judge(self, cli, monkeypatch):
        monkeypatch.setattr(scoring, "pick_method", lambda case, options: "llm_judge")
        with pytest.raises(InputError, match=r"is a sentence.*--judge"):
            score(suite())
        assert cli("validate", suite()).status == 2
        assert cli("validate", suite(), "--judge", JUDGE).status == 0
        assert (score(suite(), judge=JUDGE)[0]["accuracy"], asked()) == (2 / 6, 6)


def test_factual_consistency_needs_full_marks_unless_told_otherwise():
    assert LlmJudge(preset="factual_consistency").pass_mark == 1
    assert LlmJudge(preset="factual_consistency", pass_mark=0.6).pass_mark == 0.6
    assert LlmJudge().pass_mark == 0.6


def test_validate_names_the_cases_that_a_perfect_model_would_fail(cli):
    parameters = {"type": "object", "properties": {"city": {"type": "string"}}}
    tools = [{"name": "weather", "parameters": parameters | {"required": ["city"]}}]
    code = {"tests": "assert double(2) == 4", "test_function": "double"}
    schema = {"schema": {"type": "object", "required": ["name"]}}
    sound = {
        "number": {"reference": 42},
        "aliases": {"reference": ["Oslo", "Kristiania"]},
        "yes": {"reference": True},
        "letter": {"reference": "B", "choices": ["red", "blue"]},
        "text": {"reference": "blue", "choices": ["red", "blue"]},
        "place": {"reference": 1, "choices": ["1", "2"], "evaluator_config": {"count_from": 0}},
        "call": {"reference": {"name": "weather", "arguments": {"city": "Oslo"}}, "tools": tools},
        "name": {"reference": "weather", "tools": tools, "evaluator_config": "tool_call"},
        "no_call": {"reference": "none", "tools": tools, "evaluator_config": "tool_call"},
        "object": {"reference": {"name": "Ann"}, "evaluator_config": schema},
        "phrases": {"reference": "7", "evaluator_config": {"all": ["refund"]}},
        "judged": {"reference": "Anything kind", "evaluator_config": "llm_judge"},
        "code": {"reference": "def double(x):\n    return 2 * x", "evaluator_config": code},
    }
    broken = {
        "pattern": {"reference": "Oslo", "expected_pattern": r"^\d+$"},
        "schema": {"reference": {"nmae": "Ann"}, "evaluator_config": schema},
        "argument": {"reference": {"name": "weather", "arguments": {"city": 3}}, "tools": tools},
        "bug": {"reference": "def double(x):\n    return 3 * x", "evaluator_config": code},
    }
    cases = ({"id": key, "prompt": f"{key}?"} | case for key, case in (sound | broken).items())
    found = cli("validate", write("s.jsonl", cases), "--json")
    assert found.status == 0, found.err
    assert [each["id"] for each in found.json["failing_references"]] == list(broken)
    assert "a perfect model would fail 4 of the cases" in cli("validate", "s.jsonl").err


def test_rescore_refuses_a_misspelt_floor_before_it_starts(cli):
    cli("score", suite(), "--run-id", "r")
    Path("evalkeel.yaml").write_text("limits:\n  min_category_accuracy: {aa: 0.5}\n")
    refused = cli("rescore", "r", "--run-id", "again")
    assert (refused.status, "'aa', which no case has" in refused.err) == (2, True)
    assert not Path("eval_results/again").exists()
