"""What a small real model cannot show. The real server is in test_ollama_server.py."""

import json

import pytest
from aiohttp import web

from evalkeel.core.completion import Request, Usage
from evalkeel.core.message import ToolCall
from evalkeel.runners.errors import Failure
from evalkeel.runners.providers.ollama import OllamaRunner
from evalkeel.runners.providers.openai import OpenAIRunner
from tests.support.server import chat_reply
from tests.support.wire import TOOL_TURNS, ask, ask_all, error_of, streamed

LISTING = {"models": [{"name": "m:latest", "digest": "abc", "context_length": 4096}]}
FROM_OLLAMA = chat_reply("ok") | {"system_fingerprint": "fp_ollama"}


def test_tool_turns_thinking_and_calls(server):
    call = {"function": {"name": "weather", "arguments": {"city": "沪"}}}
    message = {"content": "", "thinking": "想", "tool_calls": [call]}
    reply = {"model": "m", "message": message, "done": True, "eval_count": 4}
    server.reply = lambda call: reply if call.path == "/api/chat" else LISTING
    answer = ask(OllamaRunner("m", server.url), Request(TOOL_TURNS))
    sent = server.calls[0].body["messages"]
    assert sent[2]["tool_calls"][0]["function"] == {
        "name": "weather",
        "arguments": {"city": "杭州"},
    }
    assert (sent[2]["content"], sent[3]["tool_name"]) == ("", "weather")
    assert (answer.reasoning, answer.usage, answer.served_model) == (
        "想",
        Usage(0, 4),
        "m@sha256:abc",
    )
    assert answer.tool_calls == (ToolCall("weather", {"city": "沪"}),)


@pytest.mark.parametrize("ending", [b"", b'{"error": "the runner crashed"}\n', b'{"mess'])
def test_a_stream_that_does_not_finish(server, ending):
    server.reply = streamed([json.dumps({"message": {"content": "1"}}).encode() + b"\n", ending])
    assert error_of(OllamaRunner("m", server.origin, stream=True)).failure is Failure.PASSING


def test_short_prompts_through_v1_are_asked_once(server):
    server.reply = lambda call: FROM_OLLAMA if call.path.startswith("/v1") else LISTING
    ask_all(OpenAIRunner("m", server.url), [Request.of("a")] * 8)
    assert sorted(call.path for call in server.calls if call.path.startswith("/api")) == [
        "/api/ps",
        "/api/tags",
        "/api/version",
    ]


@pytest.mark.parametrize(("version", "notes"), [("0.9.6", 1), ("0.24.0", 0), ("0.0.0", 0)])
def test_a_server_too_old_to_refuse_a_long_prompt_is_noted(server, version, notes):
    server.reply = lambda call: {"done": True} if call.body else {"version": version}
    runner = OllamaRunner("m", server.origin)
    ask(runner)
    assert len(runner.notes()) == notes


def test_a_gateway_that_hides_the_native_api_is_noted(server):
    server.reply = lambda c: FROM_OLLAMA if c.path.startswith("/v1") else web.Response(status=404)
    runner = OpenAIRunner("m", server.url)
    assert ask(runner).text == "ok"
    assert "silently cuts" in runner.notes()[0]
