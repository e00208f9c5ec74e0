"""Whatever a user's code returns, the run stays whole."""

import random

import numpy as np
import pytest
from openai.types.chat import ChatCompletion

from evalkeel import (
    Completion,
    EvalPipeline,
    Evaluator,
    EvaluatorError,
    ModelRunner,
    ToolCall,
    Usage,
    Verdict,
)
from tests.support.files import echo_suite, read_rows, write_jsonl
from tests.support.server import chat_reply

FLAT = {"name": "look", "arguments": {"id": 7}}
NESTED = {"id": "1", "type": "function", "function": {"name": "look", "arguments": '{"id": 7}'}}
REPLY = chat_reply(None, "tool_calls", tool_calls=[NESTED])
SDK = ChatCompletion.model_validate(REPLY)
LOOP = []
LOOP.append(LOOP)
ODD = [None, -1, 1.5, 10**30, float("nan"), True, "x", "\ud800", b"\xff", [], [3], ("a",), {}]
ODD += [{1: 2}, {(1, 2): object()}, object(), LOOP, np.int64(3), np.ones(2), {"a"}, Usage("many")]


class Returning(ModelRunner):
    def __init__(self, values):
        self.values = values

    async def complete(self, request):
        return self.values[int(request.text)]


@pytest.mark.parametrize(
    "value",
    [
        Completion("", tool_calls=(ToolCall("look", {"id": 7}),)),
        Completion("", tool_calls=[FLAT]),
        Completion(None, tool_calls=[NESTED]),
        Completion("", tool_calls=SDK.choices[0].message.tool_calls),
        {"answer": "", "tool_calls": [FLAT]},
        [NESTED],
        FLAT,
        REPLY,
        REPLY["choices"][0]["message"],
        SDK,
        SDK.choices[0].message,
    ],
)
@pytest.mark.parametrize("kind", ["function", "runner"])
def test_tool_calls_in_each_shape(value, kind):
    suite = write_jsonl("suite.jsonl", [{"prompt": "0", "reference": FLAT}])
    model = Returning([value]) if kind == "runner" else lambda prompt: value
    [row] = read_rows(EvalPipeline(suite, model, "tool_call").run()["run_id"])
    assert (row["tool_calls"], row["score"]) == ([FLAT], 1)


def odd_values(kind, first):
    """Each odd value in each field, and then in several at once."""
    fields, draw = kind.__struct_fields__, random.Random(0)
    changes = [{name: value} for name in fields for value in ODD]
    changes += [{name: draw.choice(ODD) for name in draw.sample(fields, 3)} for _ in range(50)]
    return ODD + [kind(**{fields[0]: first} | change) for change in changes]


def test_nothing_that_a_runner_returns_damages_the_run(cli):
    values = odd_values(Completion, "a")
    values += [Completion("a", tool_calls=(ToolCall(value, value),)) for value in ODD]
    values += [Completion("a", tool_calls=(ToolCall("f", value),)) for value in ODD]
    values += [Completion("a", usage=Usage(value, cost=value)) for value in ODD]
    runner = Returning(values)
    runner.notes = lambda: [object(), "\ud800"]
    EvalPipeline(echo_suite(len(values)), runner).run("r")
    assert {row["status"] for row in read_rows("r")} == {"scored", "model_error"}
    assert cli("verify", "r").status == cli("report", "r").status == 0


def test_nothing_that_an_evaluator_returns_damages_the_run(cli):
    values = odd_values(Verdict, 1.0)
    values += [EvaluatorError("\ud800", [value]) for value in ODD]
    values += [EvaluatorError("no", usage=[value]) for value in ODD]

    class Odd(Evaluator):
        async def evaluate(self, case, answer):
            if isinstance(value := values[int(answer.text)], Exception):
                raise value
            return value

    EvalPipeline(echo_suite(len(values)), lambda prompt: prompt, Odd()).run("r")
    assert {row["status"] for row in read_rows("r")} == {"scored", "evaluator_error"}
    assert cli("verify", "r").status == cli("report", "r").status == 0
