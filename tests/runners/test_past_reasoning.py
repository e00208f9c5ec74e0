"""Earlier turns, for services that want the model's reasoning back and for those that refuse it."""

import copy

import pytest

from evalkeel.base.errors import InputError
from evalkeel.core.completion import Request
from evalkeel.runners.errors import Failure
from evalkeel.runners.providers.ollama import OllamaRunner
from evalkeel.runners.providers.openai import OpenAIRunner
from evalkeel.runners.providers.presets import DeepSeekRunner, GeminiRunner
from evalkeel.suite.readers.conversation import read_messages
from tests.support.files import read_rows, write_jsonl
from tests.support.server import error_reply
from tests.support.wire import TOOL_TURNS, WEATHER, ask, ask_all, error_of, raw_reply

SIGNATURE = {"google": {"thought_signature": "c2lnbmVk"}}
RECORDED = copy.deepcopy(TOOL_TURNS)
RECORDED[2]["reasoning_content"] = "两个城市都要查"
RECORDED[2]["tool_calls"][0]["extra_content"] = SIGNATURE
WANTS_REASONING = "The `reasoning_content` in the thinking mode must be passed back to the API."


def deepseek(call):
    turns = [turn for turn in call.body["messages"] if turn["role"] == "assistant"]
    whole = all(turn.get("reasoning_content") for turn in turns)
    return "ok" if whole else error_reply(400, WANTS_REASONING)


def gemini(call):
    first = call.body["messages"][2]["tool_calls"][0]
    if first.get("extra_content", {}).get("google", {}).get("thought_signature"):
        return "ok"
    return error_reply(400, "Function call is missing a thought_signature in functionCall parts.")


@pytest.mark.parametrize(
    ("service", "runner", "calls"),
    [
        (deepseek, DeepSeekRunner, 3),
        (gemini, GeminiRunner, 3),
        (deepseek, OpenAIRunner, 6),
        (gemini, OpenAIRunner, 6),
    ],
)
def test_calls_written_by_hand_get_a_placeholder_also_behind_a_gateway(
    server, service, runner, calls
):
    server.reply, turns = service, copy.deepcopy(TOOL_TURNS)
    answers = ask_all(runner("m", server.url), [Request(turns, (WEATHER,))] * 3)
    assert [answer.text for answer in answers] == ["ok"] * 3
    assert len(server.calls) == calls and turns == TOOL_TURNS


@pytest.mark.parametrize("provider", ["deepseek", "gemini", "openai"])
def test_recorded_reasoning_goes_from_the_suite_to_the_service(cli, server, provider):
    write_jsonl("s.jsonl", [{"messages": RECORDED, "expected_pattern": "晴"}])
    cli("run", "s.jsonl", "--model", f"{provider}:m", "--base-url", server.url, "--run-id", "r")
    assert read_rows("r")[0]["passed"]
    assert server.calls[0].body["messages"][2] == RECORDED[2] | {"content": ""}


def test_a_conversation_without_tools_is_sent_as_written(server):
    turns = [{"role": role, "content": "hi"} for role in ("user", "assistant", "user")]
    ask(DeepSeekRunner("m", server.url), Request(turns))
    assert server.calls[0].body["messages"] == turns


def test_a_service_that_refuses_the_fields_gets_the_turns_without_them(server):
    def strict(call):
        for name in ("reasoning_content", "extra_content"):
            if name in str(call.body):
                return error_reply(400, f"Unknown parameter: '{name}'", param=f"messages[2].{name}")
        return "ok"

    server.reply, runner = strict, OpenAIRunner("m", server.url)
    assert ask(runner, Request(RECORDED)).text == "ok"
    assert server.calls[-1].body["messages"] == TOOL_TURNS and len(runner.notes()) == 2


def test_a_placeholder_that_does_not_help_costs_one_more_request(server):
    server.reply = lambda call: error_reply(400, WANTS_REASONING)
    assert error_of(OpenAIRunner("m", server.url), Request(TOOL_TURNS)).failure is Failure.CASE
    assert len(server.calls) == 2


def test_ollama_gets_the_reasoning_under_its_own_name(server):
    server.reply = raw_reply({"message": {"content": "ok"}, "done": True})
    ask(OllamaRunner("m", server.origin), Request(RECORDED))
    assert server.calls[0].body["messages"][2]["thinking"] == "两个城市都要查"


def test_reasoning_in_a_suite_must_be_text():
    with pytest.raises(InputError, match=r"message 2.*must be text"):
        read_messages([RECORDED[1], RECORDED[2] | {"reasoning_content": ["a"]}])
