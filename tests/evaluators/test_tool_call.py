import asyncio

import pytest

from evalkeel.base.errors import InputError
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion, Flag
from evalkeel.core.message import ToolCall
from evalkeel.evaluators.rules.tool_call import ToolCalls

OSLO = {"name": "weather", "arguments": {"city": "Oslo"}}
LIMA = {"name": "weather", "arguments": {"city": "Lima"}}


def tool(**properties):
    return {"name": "weather", "parameters": {"type": "object", "properties": properties}}


def grade(reference, *calls, tools=(), **options):
    answer = Completion("", tool_calls=tuple(ToolCall(**call) for call in calls))
    case = EvalSample(reference=reference, tools=tools)
    return asyncio.run(ToolCalls(**options).evaluate(case, answer))


@pytest.mark.parametrize(
    ("reference", "calls", "options", "score"),
    [
        (OSLO, [OSLO], {}, 1),
        (OSLO, [LIMA], {}, 0),
        (OSLO, [OSLO | {"name": "time"}], {}, 0),
        (OSLO, [OSLO | {"arguments": '{"city": "Os'}], {}, 0),
        (OSLO, [OSLO, OSLO], {}, 0.5),
        ("weather", [LIMA], {}, 1),
        ([OSLO, LIMA], [LIMA, OSLO], {}, 1),
        ([OSLO, LIMA], [LIMA], {}, 0.5),
        (["weather", OSLO], [OSLO, LIMA], {}, 1),
        ([OSLO, LIMA], [LIMA, OSLO], {"match": "ordered"}, 0),
        ([OSLO, LIMA], [LIMA], {"match": "any"}, 1),
        (OSLO | {"arguments": {}}, [OSLO], {}, 1),
        (OSLO | {"arguments": {}}, [OSLO], {"allow_extra": False}, 0),
        ("none", [], {}, 1),
        ([], [OSLO], {}, 0),
    ],
)
def test_calls_are_compared_by_name_and_arguments(reference, calls, options, score):
    assert grade(reference, *calls, **options).score == score


def test_the_verdict_says_what_was_wrong():
    assert grade(OSLO, LIMA).detail["faults"] == ["weather: wrong or missing: city"]
    assert grade(OSLO).flags == (Flag.NO_ANSWER,)


@pytest.mark.parametrize("reference", [OSLO, None])
def test_a_changed_interface_fails_the_old_call(reference):
    assert grade(reference, OSLO, tools=(tool(city={"type": "string"}),)).score == 1
    for changed in (tool(place={}), tool(city={"type": "integer"}), {"name": "forecast"}):
        verdict = grade(reference, OSLO, tools=(changed,))
        assert verdict.score == 0
        assert verdict.detail["faults"][0].startswith("weather: ")


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>\n{"name": "weather", "arguments": {"city": "Oslo"}}\n</tool_call>',
        'I will look.\n```json\n[{"name": "weather", "parameters": {"city": "Oslo"}}]\n```',
        r'{"tool_calls": [{"function": {"name": "weather", "arguments": "{\"city\":\"Oslo\"}"}}]}',
    ],
)
def test_calls_may_be_written_in_the_text(text):
    assert ToolCalls().score(text, OSLO) == 1
    assert ToolCalls().score(text, "none") == 0


def test_data_is_no_call_but_a_broken_call_is():
    assert ToolCalls().score('{"name": "Ada"}', "none") == 1
    assert ToolCalls().score('<tool_call>{"name": "wea', "none") == 0


@pytest.mark.parametrize(
    "reference", [None, 3, "It is sunny", {"city": "Oslo"}, {"name": "f", "argument": {"a": 1}}]
)
def test_a_reference_that_is_no_call_is_refused(reference):
    with pytest.raises(InputError, match="reference"):
        ToolCalls().score("", reference)


def test_a_broken_tool_schema_is_refused():
    with pytest.raises(InputError, match="tool 'weather'"):
        ToolCalls().score("", OSLO, tools=[tool(city={"type": "text"})])


def test_an_agents_action_is_a_call_unless_it_is_the_final_answer():
    action = '{"action": "%s", "action_input": {"city": "Oslo"}}'
    assert ToolCalls().score(action % "find", {"name": "find", "arguments": {"city": "Oslo"}}) == 1
    assert ToolCalls().score(action % "Final Answer", "none") == 1


@pytest.mark.parametrize(
    "text",
    [
        "<tool_call>\n<function=look>\n<parameter=at>\n1\n</parameter>\n</function>\n</tool_call>",
        "<|channel>thought\nHm.<channel|><|tool_call>call:look{at:1}<tool_call|>",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
        '<|channel|>commentary to=functions.look json<|message|>{"at": 1}<|call|>',
    ],
)
def test_a_call_in_a_models_own_notation_counts(text):
    assert ToolCalls().score(text, {"name": "look", "arguments": {"at": 1}}) == 1
    assert ToolCalls().score(text, "none") == 0
