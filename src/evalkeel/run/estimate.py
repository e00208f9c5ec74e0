"""What a run would use, without calling anything."""

import msgspec

from evalkeel.core.completion import Usage
from evalkeel.record.meta import RunMeta
from evalkeel.run.answers import ModelAnswers
from evalkeel.run.plan import Plan
from evalkeel.runners.client.client import ModelClient
from evalkeel.runners.client.cost import estimate_tokens

_ANSWER_TOKENS = 300
_JUDGE_INSTRUCTION_TOKENS = 350
_JUDGE_REPLY_TOKENS = 120


class Estimate(msgspec.Struct, frozen=True):
    model: str
    calls: int
    judge_calls: int
    input_tokens: int
    output_tokens: int
    """The model's limit for each answer where one is set, and 300 tokens where not."""
    cost: float | None


def estimate(plan: Plan, meta: RunMeta) -> Estimate:
    assert isinstance(plan.answers, ModelAnswers)
    client = plan.answers.client
    answer_tokens = client.meter.output_limit or _ANSWER_TOKENS
    total, judge_calls = Usage(0, 0, cost=0.0), 0
    for case in plan.suite:
        request = plan.answers.request(case, 0)
        asked = estimate_tokens(request.text + (str(request.tools) if request.tools else ""))
        total += _priced(client, asked, answer_tokens)
        shown = asked + answer_tokens + estimate_tokens(str(case.reference or ""))
        for judge in plan.scoring.scorer(case).evaluator.paid_calls():
            total += _priced(judge, _JUDGE_INSTRUCTION_TOKENS + shown, _JUDGE_REPLY_TOKENS)
            judge_calls += 1
    repeats = meta.repeats
    return Estimate(
        model=meta.model_info.name,
        calls=len(plan.suite) * repeats,
        judge_calls=judge_calls * repeats,
        input_tokens=(total.input_tokens or 0) * repeats,
        output_tokens=(total.output_tokens or 0) * repeats,
        cost=None if total.cost is None else round(total.cost * repeats, 10),
    )


def _priced(client: ModelClient, input_tokens: int, output_tokens: int) -> Usage:
    cost = client.meter.cost(Usage(input_tokens, output_tokens))
    return Usage(input_tokens, output_tokens, cost=cost)
