import asyncio

import pytest

from evalkeel.base.errors import InputError
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion, Usage
from evalkeel.core.score import Verdict
from evalkeel.evaluators.base import Evaluator, EvaluatorError
from evalkeel.evaluators.metrics import MetricSet
from evalkeel.evaluators.registry import EVALUATORS
from evalkeel.evaluators.scoring import Scoring
from evalkeel.runners.pool import ModelPool
from tests.support.files import read_rows, write_jsonl

CASE = EvalSample(prompt="Capital of Norway?", reference="Oslo")


class Billed(Evaluator):
    def __init__(self, fails: bool = False):
        self.fails = fails

    async def evaluate(self, case, answer):
        if self.fails:
            raise EvaluatorError("unreadable", usage=Usage(5, 1))
        return Verdict(0.5, usage=Usage(10, 2))


def weighted(*parts, case=CASE):
    chosen = MetricSet.of({"method": "weighted", "evaluators": list(parts)})
    return Scoring(ModelPool(), chosen).metrics(case)[0].scorer


@pytest.fixture
def scorer(monkeypatch):
    monkeypatch.setitem(EVALUATORS._factories, "billed", Billed)
    return weighted


def test_parts_are_weighed_and_shown(cli):
    parts = [{"method": "contains", "weight": 3}, "exact"]
    config = {"method": "weighted", "evaluators": parts}
    row = {"prompt": "q", "reference": "Oslo", "response": "In Oslo"}
    lenient = row | {"prompt": "r", "evaluator_config": config | {"pass_mark": 0.7}}
    write_jsonl("rows.jsonl", [row | {"evaluator_config": config}, lenient])
    assert cli("score", "rows.jsonl", "--run-id", "r").status == 0
    rows = read_rows("r")
    assert [(row["score"], row["passed"]) for row in rows] == [(0.75, False), (0.75, True)]
    shown = [(part["method"], part["score"]) for part in rows[0]["detail"]["parts"]]
    assert shown == [("contains", 1), ("exact", 0)]


def test_the_pass_mark_follows_the_parts(scorer):
    assert scorer("exact", "f1").evaluator.pass_mark == 0.75


def test_a_part_without_a_method_is_picked_by_the_case():
    case = EvalSample(prompt="5 + 7?", reference=12)
    verdict = asyncio.run(
        weighted("auto", "exact", case=case).verdict(case, Completion("It is 12"))
    )
    assert [(part["method"], part["score"]) for part in verdict.detail["parts"]] == [
        ("numeric", 1),
        ("exact", 0),
    ]


def test_usage_is_summed_even_when_a_part_fails(scorer):
    verdict = asyncio.run(scorer("billed", "billed", "exact").verdict(CASE, Completion("Oslo")))
    assert verdict.usage == Usage(20, 4)
    failing = scorer("billed", {"method": "billed", "fails": True})
    with pytest.raises(EvaluatorError, match="billed: unreadable") as caught:
        asyncio.run(failing.verdict(CASE, Completion("Oslo")))
    assert caught.value.usage == Usage(15, 3)


def test_the_hash_covers_weights_options_and_revisions(scorer, monkeypatch):
    hashes = [
        scorer("billed", "exact").hash,
        scorer("billed", {"method": "exact", "weight": 2}).hash,
        scorer("billed", {"method": "exact", "normalize": False}).hash,
    ]
    assert scorer("billed", {"method": "exact", "weight": 1}).hash == hashes[0]
    monkeypatch.setattr(Billed, "revision", 2)
    assert len({*hashes, scorer("billed", "exact").hash}) == 4


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([], "empty"),
        ([{"method": "exact", "weight": 0}], "weight of part 1"),
        (["exakt"], "Did you mean 'exact'"),
        (["exact"], "part 'exact': it has no 'reference'"),
    ],
)
def test_bad_parts_are_refused(parts, message):
    with pytest.raises(InputError, match=message):
        weighted(*parts).evaluator.check(EvalSample(prompt="q"))


def test_a_judge_can_be_a_part(cli, server):
    server.reply = lambda call: '{"reason": "Right.", "score": 4}'
    config = {"method": "weighted", "evaluators": ["llm_judge", "contains"]}
    row = {"prompt": "q", "reference": "Oslo", "response": "In Oslo", "evaluator_config": config}
    write_jsonl("rows.jsonl", [row])
    judge = ("--judge", "openai:judge", "--base-url", server.url)
    assert cli("score", "rows.jsonl", *judge, "--run-id", "r").status == 0
    (scored,) = read_rows("r")
    assert (scored["score"], scored["passed"]) == (0.9, True)
    assert len(server.calls) == 1
