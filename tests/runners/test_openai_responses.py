"""The Responses API, with OpenAI's own client as the oracle."""

import json
from typing import get_args

import openai
import pytest
from openai.types import responses as sdk
from pydantic import TypeAdapter

from evalkeel.core.completion import Flag, Request, Usage
from evalkeel.core.message import ToolCall
from evalkeel.runners.errors import Failure, ModelError
from evalkeel.runners.providers.openai import OpenAIRunner
from evalkeel.runners.providers.presets import AzureRunner
from tests.support.files import read_meta, read_rows, write_jsonl
from tests.support.server import error_reply
from tests.support.wire import TOOL_TURNS, WEATHER, ask, ask_all, error_of, raw_reply, sse, streamed

BLOCKED = (Flag.FILTERED, Flag.REFUSED)
USAGE = {
    "input_tokens": 100,
    "output_tokens": 40,
    "total_tokens": 140,
    "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 7},
    "output_tokens_details": {"reasoning_tokens": 30},
}
THOUGHT = {"id": "r", "type": "reasoning", "summary": [{"type": "summary_text", "text": "要查"}]}
CALL = {"id": "f", "type": "function_call", "call_id": "c", "name": "weather"} | {
    "arguments": '{"city":"沪"}'
}
TOOLS_REFUSED = (
    "Function tools with reasoning_effort are not supported for m in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
)
ONLY_THERE = "This model is only supported in v1/responses and not in v1/chat/completions."
either_way = pytest.mark.parametrize("stream", [False, True])


def said(text, **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    head = {"id": text, "type": "message", "role": "assistant", "status": "completed"}
    return head | {"content": content, **fields}


def response(*output, **fields):
    """A reply that the SDK's own types accept."""
    reply = {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": "served-1",
        "status": "completed",
        "output": list(output),
        "usage": USAGE,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        **fields,
    }
    sdk.Response.model_validate(reply)
    return reply


def events(reply):
    start = reply | {"status": "in_progress", "output": [], "error": None, "usage": None}
    found = [{"type": "response.created", "response": start}]
    for index, item in enumerate(reply["output"]):
        at = {"output_index": index}
        empty = item | {"content": []} if item["type"] == "message" else item
        found.append({"type": "response.output_item.added", "item": empty, **at})
        for part in item.get("content", ()):
            if part["type"] == "output_text":
                place = at | {"item_id": item["id"], "content_index": 0}
                opened = {"type": "response.content_part.added", "part": part | {"text": ""}}
                piece = {"type": "response.output_text.delta", "delta": part["text"]}
                found += [opened | place, piece | place | {"logprobs": []}]
        found.append({"type": "response.output_item.done", "item": item, **at})
    found.append({"type": f"response.{reply['status']}", "response": reply})
    return [event | {"sequence_number": number} for number, event in enumerate(found)]


def serving(reply):
    def serve(call):
        stream = call.body.get("stream")
        return (streamed(sse(*events(reply), named=True)) if stream else raw_reply(reply))(call)

    return serve


def runner(server, **options):
    return OpenAIRunner("m", server.url, api="responses", **options)


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sdk-canary-key")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with openai.OpenAI(base_url=server.url, max_retries=0) as client:
        yield client


@either_way
def test_request_and_reply_agree_with_the_sdk(server, client, stream):
    reply = response(THOUGHT, said("稍"), said("等"), CALL, service_tier="flex")
    for event in events(reply):
        TypeAdapter(sdk.ResponseStreamEvent).validate_python(event)
    server.reply = serving(reply)
    pairs = (("a", "杭州", "小雨"), ("b", "苏州", "晴"))
    schema = {"name": "s", "schema": {"type": "object"}}
    asked = {
        "model": "m",
        "input": [
            *(turn | {"type": "message"} for turn in TOOL_TURNS[:2]),
            *(
                {"type": "function_call", "call_id": i, "name": "weather"}
                | {"arguments": f'{{"city": "{city}"}}'}
                for i, city, _ in pairs
            ),
            *({"type": "function_call_output", "call_id": i, "output": o} for i, _, o in pairs),
        ],
        "tools": [{"type": "function", "strict": False, **WEATHER}],
        "tool_choice": {"type": "function", "name": "weather"},
        "reasoning": {"effort": "low", "summary": "auto"},
        "text": {"format": {"type": "json_schema", **schema}, "verbosity": "low"},
        "max_output_tokens": 99,
        "temperature": 0,
        "store": False,
    }
    if stream:
        with client.responses.stream(**asked) as pieces:
            theirs = pieces.get_final_response()
    else:
        theirs = client.responses.create(**asked)
    in_chat_terms = {
        "reasoning_effort": "low",
        "reasoning": {"summary": "auto"},
        "verbosity": "low",
        "response_format": {"type": "json_schema", "json_schema": schema},
        "tool_choice": {"type": "function", "function": {"name": "weather"}},
    }
    model = runner(
        server, stream=stream, max_tokens=99, seed=1, stop="。", extra_body=in_chat_terms
    )

    ours = ask(model, Request(TOOL_TURNS, (WEATHER,)))

    first, second = server.calls
    assert (second.path, second.body) == (first.path, first.body)
    assert second.headers["Authorization"] == first.headers["Authorization"]
    thought, *_, call = theirs.output
    assert (ours.text, ours.reasoning) == (theirs.output_text, thought.summary[0].text)
    assert ours.tool_calls == (ToolCall(call.name, json.loads(call.arguments)),)
    assert (ours.served_model, ours.service_tier) == (theirs.model, theirs.service_tier)
    assert (ours.usage, ours.flags) == (Usage(100, 40, 60, 7, 30), ())
    assert (ours.first_token_s is not None) == stream
    assert model.describe()["max_output_tokens"] == 99
    assert [note.split()[0] for note in model.notes()] == ["seed", "stop"]


@pytest.mark.parametrize("version", [None, "2025-04-01-preview"])
def test_azure_addresses_agree_with_the_sdk(server, client, monkeypatch, version):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-canary")
    server.reply, path = serving(response(said("a"))), "/openai/v1/responses"
    if version:
        with openai.AzureOpenAI(azure_endpoint=server.origin, api_version=version) as azure:
            azure.responses.create(model="prod", input="hello")
        path = server.calls.pop().path
    ask(AzureRunner("prod", server.origin, api="responses", api_version=version))
    ask(AzureRunner("prod", server.origin + path))
    assert [(c.path, c.headers["api-key"]) for c in server.calls] == [(path, "azure-canary")] * 2


def test_strict_tools_storing_and_images_are_sent_when_asked_for(server):
    server.reply = serving(response(said("a")))
    parts = [{"type": "text", "text": "?"}, {"type": "image_url", "image_url": {"url": "data:,"}}]
    request = Request([{"role": "user", "content": parts}], (WEATHER | {"strict": True},))
    ask(runner(server, extra_body={"store": True}), request)
    body = server.calls[0].body
    assert body["store"] and body["tools"][0]["strict"]
    assert body["input"][0]["content"] == [
        {"type": "input_text", "text": "?"},
        {"type": "input_image", "image_url": "data:,", "detail": "auto"},
    ]


@either_way
def test_commentary_is_not_the_answer(server, stream):
    output = said("It may be 41.", phase="commentary"), said("42", phase="final_answer")
    server.reply = serving(response(*output))
    answer = ask(runner(server, stream=stream))
    assert (answer.text, answer.reasoning) == ("42", "It may be 41.")


@either_way
def test_a_refusal(server, stream):
    server.reply = serving(response(said("", content=[{"type": "refusal", "refusal": "不行"}])))
    answer = ask(runner(server, stream=stream))
    assert (answer.text, answer.flags) == ("不行", (Flag.REFUSED,))


@either_way
@pytest.mark.parametrize(
    "reason",
    get_args(get_args(sdk.response.IncompleteDetails.model_fields["reason"].annotation)[0]),
)
def test_an_incomplete_answer_is_scored_with_a_flag(server, stream, reason):
    reply = response(THOUGHT, said("4"), status="incomplete", incomplete_details={"reason": reason})
    server.reply = serving(reply)
    answer = ask(runner(server, stream=stream))
    assert (answer.text, answer.finish_reason, answer.usage.output_tokens) == ("4", reason, 40)
    assert answer.flags == (BLOCKED if reason == "content_filter" else (Flag.CUT_OFF,))


MEANINGS = {
    "server_error": Failure.PASSING,
    "vector_store_timeout": Failure.PASSING,
    "rate_limit_exceeded": Failure.THROTTLED,
    "data_residency_mismatch": Failure.FATAL,
    "invalid_prompt": BLOCKED,
    "bio_policy": BLOCKED,
    "misalignment_policy_violation": BLOCKED,
    "image_content_policy_violation": BLOCKED,
}


@pytest.mark.parametrize("form", ["whole", "failed event", "error event"])
@pytest.mark.parametrize("code", get_args(sdk.ResponseError.model_fields["code"].annotation))
def test_every_failure_that_the_sdk_lists(server, form, code):
    error = {"code": code, "message": "no"}
    reply = response(said("half"), status="failed", error=error)
    flat = streamed(sse(*events(reply)[:-1], {"type": "error", **error}, named=True))
    server.reply = flat if form == "error event" else serving(reply)
    try:
        answer = ask(runner(server, stream=form != "whole"))
        assert (answer.text, answer.flags) == ("", MEANINGS[code])
    except ModelError as failed:
        assert failed.failure is MEANINGS.get(code, Failure.CASE)


@pytest.mark.parametrize("status", ["failed", "cancelled", "queued", "in_progress"])
def test_an_unfinished_response_is_never_scored(server, status):
    server.reply = raw_reply(response(said("half"), status=status))
    assert status in str(error_of(runner(server)))


def test_a_stream_that_breaks_off_anywhere_is_retried(server):
    whole = events(response(said("42")))
    for length in range(len(whole)):
        for end in ([], ["[DONE]"]):
            server.reply = streamed(sse(*whole[:length], *end))
            assert error_of(runner(server, stream=True)).failure is Failure.PASSING


def test_a_last_event_without_output_is_filled_from_the_finished_items(server):
    *pieces, item_done, last = events(response(said("42")))
    last["response"]["output"] = None
    server.reply = streamed(sse(*pieces, item_done, last))
    assert ask(runner(server, stream=True)).text == "42"
    server.reply = streamed(sse(*pieces, last))
    assert error_of(runner(server, stream=True)).failure is Failure.PASSING


@either_way
def test_cases_with_tools_move_when_the_service_says_so_and_the_others_stay(cli, server, stream):
    def service(call):
        if "temperature" in call.body:
            return error_reply(400, "Unsupported parameter: 'temperature'", param="temperature")
        if call.path == "/v1/responses":
            return serving(response(CALL))(call)
        refused = error_reply(400, TOOLS_REFUSED, param="reasoning_effort")
        return refused if "tools" in call.body else "by chat"

    server.reply = service
    wanted = {"name": "weather", "arguments": {"city": "沪"}}
    kinds = {"tools": [WEATHER], "reference": wanted}, {"expected_pattern": "by chat"}
    write_jsonl("s.jsonl", ({"prompt": str(n), **kinds[n % 2]} for n in range(30)))
    flags = ["--base-url", server.url, "--set", f"stream={str(stream).lower()}", "--run-id", "r"]

    assert cli("run", "s.jsonl", "--model", "openai:m", *flags).status == 0

    assert [row["passed"] for row in read_rows("r")] == [True] * 30
    assert "cases with tools go to the Responses API" in json.dumps(read_meta("r"))
    assert len(server.calls) <= 50


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (404, ONLY_THERE),
        (
            404,
            "This is not a chat model and thus not supported in the v1/chat/completions endpoint",
        ),
        (400, "The chatCompletion operation does not work with the specified model, m."),
    ],
)
def test_a_model_that_exists_only_there(server, status, words):
    there = serving(response(said("42")))
    server.reply = lambda c: there(c) if c.path == "/v1/responses" else error_reply(status, words)
    model = OpenAIRunner("m", server.url)
    assert [answer.text for answer in ask_all(model, [Request.of("?")] * 3)] == ["42"] * 3
    server.calls.clear()
    ask(model)
    assert len(server.calls) == len(model.notes()) == 1
    pinned = error_of(OpenAIRunner("m", server.url, api="chat"))
    assert pinned.failure is Failure.FATAL and "api: chat" in str(pinned)


def test_a_pointer_that_leads_nowhere_is_followed_once(server):
    server.reply = lambda call: error_reply(404, ONLY_THERE)
    assert error_of(OpenAIRunner("m", server.url)).failure is Failure.FATAL
    assert [call.path for call in server.calls] == ["/v1/chat/completions", "/v1/responses"]


@pytest.mark.parametrize(
    ("param", "failure"),
    [
        ("reasoning.effort", Failure.FATAL),
        ("max_output_tokens", Failure.FATAL),
        ("input[0].content", Failure.CASE),
    ],
)
def test_a_wrong_setting_stops_the_run_under_either_name(server, param, failure):
    server.reply = lambda call: error_reply(400, "Invalid value", param=param)
    model = runner(server, max_tokens=1, extra_body={"reasoning_effort": "huge"})
    assert error_of(model).failure is failure


def test_the_api_counts_in_the_hash_only_where_it_is_chosen(server):
    described = [
        OpenAIRunner("m", server.url, max_tokens=9, api=api).describe()
        for api in (None, "chat", "responses")
    ]
    assert described[0] == described[1] == {"temperature": 0, "max_tokens": 9}
    assert described[2] == {"temperature": 0, "max_output_tokens": 9, "api": "responses"}
