"""What a run would use, without calling anything."""

import msgspec

from evalkeel.core.completion import Request, Usage
from evalkeel.record.meta import RunMeta
from evalkeel.run.plan import Plan
from evalkeel.runners.client.client import ModelClient
from evalkeel.runners.client.cost import estimate_tokens, prompt_tokens

_ANSWER_TOKENS = 300
_JUDGE_INSTRUCTION_TOKENS = 350
_JUDGE_REPLY_TOKENS = 120


class Estimate(msgspec.Struct, frozen=True):
    model: str
    calls: int
    judge_calls: int
    """At most: `auto` calls a judge only where a rule is unsure, which the answers decide."""
    input_tokens: int
    output_tokens: int
    """The model's limit for each answer where one is set, and 300 tokens where not."""
    cost: float | None


def estimate(plan: Plan, meta: RunMeta) -> Estimate:
    client = plan.answers.client
    assert client, "only a run that asks a model has an estimate"
    answer_tokens = client.meter.output_limit or _ANSWER_TOKENS
    total, judge_calls = Usage(0, 0, cost=0.0), 0
    for case in plan.suite:
        request = Request(plan.answers.messages(case), case.tools)
        asked = prompt_tokens(request) + estimate_tokens(str(request.tools or ""))
        total += _priced(client, asked, answer_tokens)
        shown = asked + answer_tokens + estimate_tokens(str(case.reference or ""))
        evaluators = (metric.scorer.evaluator for metric in plan.scoring.metrics(case))
        for judge in (judge for each in evaluators for judge in each.paid_calls()):
            total += judge_usage(judge, shown)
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


def judge_usage(judge: ModelClient, shown_tokens: int) -> Usage:
    """What one call would use that shows the judge so much of a case and its answer."""
    return _priced(judge, _JUDGE_INSTRUCTION_TOKENS + shown_tokens, _JUDGE_REPLY_TOKENS)


def _priced(client: ModelClient, input_tokens: int, output_tokens: int) -> Usage:
    cost = client.meter.cost(Usage(input_tokens, output_tokens))
    return Usage(input_tokens, output_tokens, cost=cost)
