import asyncio
import json
import random
from collections import Counter

import pytest

from evalkeel import EvalPipeline
from evalkeel.base.errors import InputError
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion
from evalkeel.core.message import ToolCall
from evalkeel.evaluators.base import EvaluatorError
from evalkeel.evaluators.trajectory import Trajectory

LOOK = {"name": "get_order", "arguments": {"order": "A1"}}
REFUND = {"name": "refund", "arguments": {"order": "A1"}}
OTHER = {"name": "refund", "arguments": {"order": "B2"}}
CANCEL = {"name": "cancel", "arguments": {"order": "A1"}}
DENIED = REFUND | {"result": "Error: too late"}


def turns(*events):
    """A text is a reply. Every call has the same id, as in some real logs."""
    for event in events:
        if isinstance(event, str):
            yield {"role": "assistant", "content": event}
            continue
        arguments = event["arguments"]
        written = arguments if isinstance(arguments, str) else json.dumps(arguments)
        call = {"id": "1", "function": {"name": event["name"], "arguments": written}}
        yield {"role": "assistant", "content": None, "tool_calls": [call]}
        yield {"role": "tool", "tool_call_id": "1", "content": event.get("result", "ok")}


def judge(reference, answer, **options):
    evaluator, case = Trajectory(**options), EvalSample(reference=reference)
    evaluator.check(case)
    return asyncio.run(evaluator.evaluate(case, answer))


def grade(reference, events, **options):
    return judge(reference, Completion("", transcript=tuple(turns(*events or [""]))), **options)


@pytest.mark.parametrize(
    ("reference", "events", "options"),
    [
        ([REFUND], [REFUND], {}),
        (json.dumps([REFUND]), [REFUND], {}),
        ([REFUND, OTHER], [OTHER, REFUND], {}),
        (["refund", REFUND], [REFUND, OTHER], {}),
        ([REFUND], [LOOK, REFUND], {"only": "refund"}),
        ([LOOK, REFUND], [REFUND], {"only": ["refund"]}),
        ([REFUND], [LOOK, REFUND, LOOK], {"match": "include"}),
        ([LOOK, REFUND], [LOOK, REFUND], {"match": "ordered"}),
        ([], ["No."], {}),
        ("none", [LOOK], {"only": ["refund"]}),
        ([], [DENIED], {"failed": "^Error"}),
        ([REFUND], [DENIED, REFUND], {"failed": "^Error"}),
        (None, [LOOK, REFUND], {"never": "cancel", "max_steps": 2}),
        ("已退款", [REFUND], {"never": ["cancel"]}),
        ({"status": "refunded"}, [REFUND], {"calls": [REFUND]}),
        (None, ["You get $1,200.00 back.", "Bye"], {"says": [1200, "BACK"]}),
        (None, ["已为您退款１２００元。"], {"says": ["退款", "1,200"]}),
    ],
)
def test_what_passes(reference, events, options):
    verdict = grade(reference, events, **options)
    assert verdict.score == 1
    assert "reason" not in verdict.detail


@pytest.mark.parametrize(
    ("reference", "events", "options", "step", "reason"),
    [
        ([REFUND], [LOOK, REFUND], {}, 1, "list the tools that count under only"),
        ([REFUND], [LOOK, OTHER], {"only": "refund"}, 2, 'refund, but order is "B2", not "A1"'),
        ([REFUND], [LOOK, OTHER], {"match": "include"}, 2, 'order is "B2", not "A1"'),
        ([LOOK, REFUND], [LOOK, CANCEL], {}, 2, "step 2 calls cancel, where refund with"),
        ([REFUND], [REFUND, REFUND], {}, 2, "one call more than expected"),
        ([REFUND, OTHER], [REFUND], {}, None, 'never calls refund with {"order": "B2"}'),
        ([REFUND, REFUND], [REFUND], {"match": "include"}, None, "never calls refund"),
        ([LOOK, REFUND], [REFUND, LOOK], {"match": "ordered"}, 1, "must come first"),
        ([LOOK, REFUND], [LOOK], {"match": "ordered"}, None, "never calls refund"),
        ([LOOK], [LOOK, REFUND], {"match": "ordered"}, 2, "one call more"),
        ([], [REFUND], {}, 1, "one call more"),
        ([REFUND], [DENIED], {"failed": "^Error"}, 1, 'not put right: "Error: too late"'),
        (["refund"], [REFUND | {"arguments": '{"ord'}], {}, 1, "not a JSON object"),
        ([], [DENIED], {"never": "refund", "failed": "Error", "only": "cancel"}, 1, "forbidden"),
        ([REFUND], [LOOK, LOOK, REFUND], {"only": "refund", "max_steps": 2}, 3, "takes 3 steps"),
        ([REFUND], [OTHER, CANCEL], {"never": "cancel"}, 1, '"B2"'),
        (None, ["You get 12,000, or 1200.50."], {"says": 1200}, None, 'no reply says "1200"'),
        (None, ["<think>1200</think>Done."], {"says": 1200}, None, "no reply says"),
        (None, [LOOK | {"result": "1200"}], {"says": 1200}, None, "no reply says"),
    ],
)
def test_a_failure_says_where_it_first_went_wrong(reference, events, options, step, reason):
    verdict = grade(reference, events, **options)
    assert verdict.score < 1
    assert verdict.detail["step"] == step
    assert reason in verdict.detail["reason"]


def test_an_answer_without_a_transcript_is_scored_by_its_own_calls():
    answer = Completion("Refunding.", tool_calls=(ToolCall(**REFUND),))
    assert judge([REFUND], answer, failed="Error", says="refunding").score == 1
    assert judge([], answer).score == 0


def test_each_way_of_matching_agrees_with_counting():
    rng = random.Random(14)
    for _ in range(300):
        wanted, made = (rng.choices(range(3), k=rng.randrange(4)) for _ in range(2))
        reference, events = ([(LOOK, REFUND, OTHER)[n] for n in each] for each in (wanted, made))
        for match, passes in {
            "all": Counter(wanted) == Counter(made),
            "ordered": wanted == made,
            "include": Counter(wanted) <= Counter(made),
        }.items():
            verdict = grade(reference, events, match=match)
            assert (verdict.score == 1) == passes == ("reason" not in verdict.detail)


@pytest.mark.parametrize(
    ("reference", "options", "message"),
    [
        (None, {}, "no calls to expect"),
        ("It is refunded.", {"only": "refund", "max_steps": 3}, "no calls to expect"),
        ([{"name": "refund", "argumens": {}}], {"max_steps": 3}, "unknown key 'argumens'"),
        ('[{"name": "refund"', {"max_steps": 3}, "not a tool call"),
        ([REFUND], {"never": "refund"}, "both expected and under never"),
        ([REFUND], {"failed": "Error|"}, "matches every result"),
        ([REFUND], {"says": [" "]}, "empty"),
    ],
)
def test_a_check_that_could_mislead_is_refused(reference, options, message):
    with pytest.raises(InputError, match=message):
        grade(reference, [], **options)


def test_only_must_name_a_tool_of_the_case():
    case = EvalSample(reference=[REFUND], tools=({"name": "refund"},))
    with pytest.raises(InputError, match="only names none of its tools"):
        Trajectory(only="refunds").check(case)


@pytest.mark.parametrize(
    "turn",
    [
        {"role": "assistant", "content": [{"type": "tool_use", "name": "cancel", "input": {}}]},
        {"type": "function_call", "name": "cancel", "arguments": "{}"},
    ],
)
def test_calls_in_another_shape_are_an_error_and_not_a_pass(turn):
    with pytest.raises(EvaluatorError, match="turn 1 of the transcript"):
        judge(None, Completion("", transcript=(turn,)), never="cancel")


@pytest.mark.parametrize("options", [{"never": "Cancel-Order"}, {"only": "cancel_orders"}])
def test_a_slip_in_a_tools_name_is_an_error_and_not_a_pass(options):
    with pytest.raises(EvaluatorError, match="the tool is 'cancel_order'"):
        judge([], Completion("", tool_calls=(ToolCall("cancel_order", {}),)), **options)


@pytest.mark.parametrize(("shown", "accuracy"), [({}, None), ({"transcript": []}, 1)])
def test_a_conversation_passes_never_only_if_the_app_shows_its_calls(shown, accuracy):
    pipeline = EvalPipeline(
        [{"turns": ["Hello", "Bye"]}], lambda messages: {"answer": "Hi", **shown}, {"never": "x"}
    )
    assert pipeline.run()["accuracy"] == accuracy
