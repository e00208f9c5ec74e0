import pytest

from evalkeel.core.message import ToolCall
from evalkeel.core.transcript import replies_of, steps_of


def calling(*calls):
    return {
        "role": "assistant",
        "content": None,
        "tool_calls": [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": "{}"}}
            for call_id, name in calls
        ],
    }


def result(call_id, content):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


@pytest.mark.parametrize(
    ("transcript", "results"),
    [
        ([calling(("x", "a")), result("x", "1"), calling(("x", "b")), result("x", "2")], "12"),
        ([calling(("x", "a"), ("y", "b")), result("y", "2"), result("x", "1")], "12"),
        ([calling(("x", "a"), ("x", "b")), result("x", "1"), result("x", "2")], "12"),
        ([calling((None, "a")), calling((None, "b")), result(None, "1"), result("z", "2")], "12"),
        (
            [calling(("x", "a")), {"role": "user"}, calling(("x", "b")), result("x", "2")],
            [None, "2"],
        ),
        ([result("x", "0"), calling(("x", "a"), ("y", "b")), result("y", "2")], [None, "2"]),
    ],
)
def test_each_call_takes_the_next_result_of_its_id(transcript, results):
    steps = steps_of(transcript)
    assert [(step.number, step.call.name) for step in steps] == [(1, "a"), (2, "b")]
    assert [step.result for step in steps] == list(results)


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ([{"type": "text", "text": "ok"}], "ok"),
        ({"error": "没有"}, '{"error":"没有"}'),
        ([{"id": 1}], '[{"id":1}]'),
        ([], "[]"),
        (None, ""),
    ],
)
def test_a_result_is_always_text(content, text):
    assert steps_of([calling(("x", "a")), result("x", content)])[0].result == text


def test_the_answers_own_calls_count_once():
    transcript = [calling(("x", "a")), result("x", "1"), calling(("y", "b"))]
    last = [ToolCall("b", {})]
    assert steps_of(transcript, last) == steps_of(transcript[:2], last) == steps_of(transcript)


def test_arguments_that_are_not_json_stay_text():
    turn = {"role": "assistant", "function_call": {"name": "a", "arguments": "{oops"}}
    assert steps_of([turn])[0].call == ToolCall("a", "{oops")


def test_replies_end_with_the_answer_once():
    transcript = [{"role": "assistant", "content": "Hi"}, {"role": "user", "content": "Bye"}]
    assert replies_of(transcript, "Hi") == ["Hi"]
    assert replies_of(transcript, "Done") == ["Hi", "Done"]
