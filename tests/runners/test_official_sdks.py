"""The makers' own clients as oracles: both sides talk to one server, and must agree."""

import json

import anthropic
import ollama
import openai
import pytest

from evalkeel.core.completion import Request, Usage
from evalkeel.core.message import ToolCall
from evalkeel.runners.errors import Failure
from evalkeel.runners.providers.anthropic import AnthropicRunner
from evalkeel.runners.providers.ollama import OllamaRunner
from evalkeel.runners.providers.openai import OpenAIRunner
from evalkeel.runners.providers.presets import AzureRunner
from tests.support.server import chat_reply
from tests.support.wire import TOOL_TURNS, WEATHER, ask, chunk, error_of, raw_reply, sse, streamed

KEY = "sdk-canary-key"
HELLO = [{"role": "user", "content": "hello"}]
CALL = {
    "id": "c",
    "type": "function",
    "function": {"name": "weather", "arguments": '{"city":"沪"}'},
}
OPENAI_USAGE = {
    "prompt_tokens": 100,
    "completion_tokens": 40,
    "total_tokens": 140,
    "prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 7},
    "completion_tokens_details": {"reasoning_tokens": 30},
}
MESSAGE = {
    "id": "msg_1",
    "type": "message",
    "role": "assistant",
    "model": "claude-served",
    "stop_reason": "tool_use",
    "content": [
        {"type": "thinking", "thinking": "要查一下", "signature": "s"},
        {"type": "text", "text": "稍"},
        {"type": "text", "text": "等"},
        {"type": "tool_use", "id": "t", "name": "weather", "input": {"city": "沪"}},
    ],
    "usage": {
        "input_tokens": 10,
        "cache_read_input_tokens": 60,
        "cache_creation_input_tokens": 7,
        "output_tokens": 40,
        "output_tokens_details": {"thinking_tokens": 30},
    },
}


@pytest.fixture(autouse=True)
def keys(project, monkeypatch):
    for vendor in ("OPENAI", "AZURE_OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{vendor}_API_KEY", KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


@pytest.fixture
def openai_sdk(server):
    with openai.OpenAI(base_url=server.url, max_retries=0) as client:
        yield client


@pytest.fixture
def anthropic_sdk(server):
    with anthropic.Anthropic(base_url=server.origin, max_retries=0) as client:
        yield client


def assert_same_request(server, *headers):
    theirs, ours = server.calls[:2]
    assert (ours.path, ours.body) == (theirs.path, theirs.body)
    for name in ("Content-Type", *headers):
        assert ours.request.headers[name] == theirs.request.headers[name]


def assert_same_as_openai(ours, theirs):
    choice, usage = theirs.choices[0], theirs.usage
    functions = [call.function for call in choice.message.tool_calls]
    assert (ours.text, ours.finish_reason) == (choice.message.content, choice.finish_reason)
    assert ours.tool_calls == tuple(ToolCall(f.name, json.loads(f.arguments)) for f in functions)
    assert ours.served_model == theirs.model
    assert ours.usage == Usage(
        usage.prompt_tokens,
        usage.completion_tokens,
        usage.prompt_tokens_details.cached_tokens,
        usage.prompt_tokens_details.cache_write_tokens,
        usage.completion_tokens_details.reasoning_tokens,
    )


def assert_same_as_anthropic(ours, theirs):
    blocks, usage = theirs.content, theirs.usage
    cached, written = usage.cache_read_input_tokens, usage.cache_creation_input_tokens
    assert ours.text == "".join(block.text for block in blocks if block.type == "text") == "稍等"
    assert ours.reasoning == blocks[0].thinking
    assert ours.tool_calls == (ToolCall(blocks[-1].name, blocks[-1].input),)
    assert (ours.finish_reason, ours.served_model) == (theirs.stop_reason, theirs.model)
    assert ours.usage == Usage(
        usage.input_tokens + cached + written,
        usage.output_tokens,
        cached,
        written,
        usage.output_tokens_details.thinking_tokens,
    )


def test_openai_request_and_reply(server, openai_sdk):
    reply = chat_reply("稍等", "tool_calls", usage=OPENAI_USAGE, tool_calls=[CALL])
    openai.types.chat.ChatCompletion.model_validate(reply)
    server.reply = raw_reply(reply)
    settings = {"temperature": 0.5, "top_p": 0.9, "max_tokens": 9, "seed": 1, "stop": ["。"]}
    tools = [{"type": "function", "function": WEATHER}]
    theirs = openai_sdk.chat.completions.create(
        model="m", messages=TOOL_TURNS, tools=tools, **settings
    )
    ours = ask(OpenAIRunner("m", server.url, **settings), Request(TOOL_TURNS, (WEATHER,)))
    assert_same_request(server, "Authorization")
    assert_same_as_openai(ours, theirs)


def test_openai_stream(server, openai_sdk):
    def call(index, arguments, **head):
        function = {"arguments": arguments} | ({"name": "weather"} if head else {})
        return chunk(tool_calls=[{"index": index, "function": function, **head}])

    events = [
        chunk(role="assistant", content="稍"),
        chunk(content="等"),
        call(0, '{"city"', id="a", type="function"),
        call(1, "", id="b", type="function"),
        call(0, ': "沪"}'),
        call(1, '{"city": "杭"}'),
        chunk("tool_calls"),
        chunk() | {"choices": [], "usage": OPENAI_USAGE},
    ]
    server.reply = streamed(sse(*events, "[DONE]"))
    with openai_sdk.chat.completions.stream(
        model="m", messages=HELLO, temperature=0, stream_options={"include_usage": True}
    ) as stream:
        theirs = stream.get_final_completion()
    ours = ask(OpenAIRunner("m", server.url, stream=True))
    assert_same_request(server)
    assert_same_as_openai(ours, theirs)


def test_openai_error_in_a_stream(server, openai_sdk):
    server.reply = streamed(sse(chunk(content="1"), {"error": {"message": "it broke"}}))
    with pytest.raises(openai.APIError) as theirs:
        list(openai_sdk.chat.completions.create(model="m", messages=HELLO, stream=True))
    ours = error_of(OpenAIRunner("m", server.url, stream=True))
    assert theirs.value.message in str(ours) and ours.failure is Failure.PASSING


def test_azure_classic_url(server):
    version = {"api_version": "2024-10-21"}
    with openai.AzureOpenAI(azure_endpoint=server.origin, **version) as client:
        client.chat.completions.create(model="prod-a", messages=HELLO, temperature=0)
    ask(AzureRunner("prod-a", server.origin, **version))
    assert_same_request(server, "api-key")


def test_anthropic_request_and_reply(server, anthropic_sdk):
    anthropic.types.Message.model_validate(MESSAGE)
    server.reply = raw_reply(MESSAGE)
    pairs = (("a", "杭州", "小雨"), ("b", "苏州", "晴"))
    uses = [
        anthropic.types.ToolUseBlock(type="tool_use", id=i, name="weather", input={"city": city})
        for i, city, _ in pairs
    ]
    results = [{"type": "tool_result", "tool_use_id": i, "content": said} for i, _, said in pairs]
    theirs = anthropic_sdk.messages.create(
        model="m",
        max_tokens=4096,
        system="Be brief.",
        messages=[
            TOOL_TURNS[1],
            {"role": "assistant", "content": uses},
            {"role": "user", "content": results},
        ],
        tools=[{"name": "weather", "description": "查天气", "input_schema": WEATHER["parameters"]}],
        stop_sequences=["。"],
        extra_body={"temperature": 0},
        extra_headers={"anthropic-version": "2023-06-01"},
    )
    ours = ask(AnthropicRunner("m", server.origin, stop="。"), Request(TOOL_TURNS, (WEATHER,)))
    assert_same_request(server, "anthropic-version")
    assert server.calls[1].headers["x-api-key"] == KEY
    assert_same_as_anthropic(ours, theirs)


def anthropic_events():
    def block(index, start, *deltas):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for kind, field, piece in deltas:
            delta = {"type": f"{kind}_delta", field: piece}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}

    thinking, text, _, use = MESSAGE["content"]
    usage = MESSAGE["usage"] | {"output_tokens": 1}
    start = MESSAGE | {"content": [], "stop_reason": None, "usage": usage}
    totals = {"output_tokens": 40, "input_tokens": None}
    return [
        {"type": "message_start", "message": start},
        {"type": "ping"},
        *block(0, thinking, ("thinking", "thinking", "吧"), ("signature", "signature", "s")),
        *block(1, text | {"text": ""}, ("text", "text", "稍"), ("text", "text", "等")),
        *block(
            2,
            use | {"input": {}},
            *(("input_json", "partial_json", piece) for piece in ("", '{"city', '": "沪"}')),
        ),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": totals},
        {"type": "message_stop"},
    ]


def test_anthropic_stream(server, anthropic_sdk):
    server.reply = streamed(sse(*anthropic_events(), named=True))
    with anthropic_sdk.messages.stream(model="m", max_tokens=4096, messages=HELLO) as stream:
        theirs = stream.get_final_message()
    ours = ask(AnthropicRunner("m", server.origin, temperature=None, stream=True))
    assert_same_request(server)
    assert_same_as_anthropic(ours, theirs)
    assert ours.first_token_s is not None


def test_anthropic_error_in_a_stream(server, anthropic_sdk):
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    server.reply = streamed(sse(*anthropic_events()[:8], error, named=True))
    with pytest.raises(anthropic.APIStatusError, match="Overloaded"):
        list(anthropic_sdk.messages.create(model="m", max_tokens=9, messages=HELLO, stream=True))
    ours = error_of(AnthropicRunner("m", server.origin, stream=True))
    assert "Overloaded" in str(ours) and ours.failure is Failure.PASSING


@pytest.mark.parametrize("status", [400, 401, 403, 404, 408, 409, 413, 422, 429, 500, 503, 529])
def test_both_sdks_retry_what_we_retry(server, openai_sdk, anthropic_sdk, status):
    body = {"type": "error", "error": {"type": "some_error", "message": "it broke"}}
    server.reply = raw_reply(body, status, {"retry-after-ms": "1"})
    pairs = [
        (openai_sdk.with_options(max_retries=1).chat.completions, OpenAIRunner("m", server.url)),
        (anthropic_sdk.with_options(max_retries=1).messages, AnthropicRunner("m", server.origin)),
    ]
    for api, runner in pairs:
        server.calls.clear()
        with pytest.raises((openai.APIStatusError, anthropic.APIStatusError), match="it broke"):
            api.create(model="m", max_tokens=9, messages=HELLO)
        they_retried = len(server.calls) == 2
        ours = error_of(runner)
        assert (ours.failure in (Failure.PASSING, Failure.THROTTLED)) == they_retried
        assert (ours.status, ours.words, ours.retry_after) == (status, "it broke", 0.001)


@pytest.mark.parametrize("host", ["{port}", "127.0.0.1{port}", "http://127.0.0.1{port}/under/"])
def test_ollama_request(server, monkeypatch, host):
    monkeypatch.setenv("OLLAMA_HOST", host.format(port=":" + server.origin.rpartition(":")[2]))
    server.reply = raw_reply({"message": {"role": "assistant", "content": "好"}, "done": True})
    tools = [{"type": "function", "function": WEATHER}]
    options = {"temperature": 0, "num_predict": 9, "num_ctx": 512, "top_k": 3}
    theirs = ollama.Client().chat("m", HELLO, tools=tools, options=options, think=False)
    runner = OllamaRunner(
        "m", max_tokens=9, num_ctx=512, think=False, extra_body={"options": {"top_k": 3}}
    )
    ours = ask(runner, Request(HELLO, (WEATHER,)))
    server.calls[0].body.update(truncate=False, shift=False)
    assert_same_request(server)
    assert ours.text == theirs.message.content
