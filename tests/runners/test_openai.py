import json
import random

import pytest

from evalkeel.base.errors import InputError
from evalkeel.core.completion import Flag, Request, Usage
from evalkeel.core.message import ToolCall
from evalkeel.runners.errors import Failure
from evalkeel.runners.providers.openai import ChunkStream, OpenAIRunner
from tests.support.server import chat_reply, error_reply
from tests.support.wire import ask, ask_all, chunk, error_of, raw_reply, sse, streamed


def answer_to(server, reply):
    server.reply = raw_reply(reply)
    return ask(OpenAIRunner("m", server.url))


def stream_from(server, *events, **how):
    server.reply = streamed(sse(*events), **how)
    return OpenAIRunner("m", server.url, stream=True)


def refusing(name, message, **fields):
    return lambda call: error_reply(400, message, **fields) if name in call.body else "ok"


def test_only_what_was_set_is_sent(server):
    ask(OpenAIRunner("m", server.url))
    ask(OpenAIRunner("m", server.url, temperature=None))
    plain = {"model": "m", "messages": [{"role": "user", "content": "hello"}]}
    assert [call.body for call in server.calls] == [plain | {"temperature": 0}, plain]


def test_describe_gives_what_shapes_the_answer_and_not_the_address(server):
    runner = OpenAIRunner("m", server.url, stop="END", stream=True, extra_body={"top_k": 3})
    assert runner.describe() == {"temperature": 0, "stop": ["END"], "top_k": 3}
    assert OpenAIRunner("m", max_tokens=9).describe()["max_completion_tokens"] == 9


def test_extra_body_cannot_replace_the_case():
    with pytest.raises(InputError, match="messages"):
        OpenAIRunner("m", extra_body={"messages": []})


def test_a_fixed_seed_differs_between_repeats(server):
    runner = OpenAIRunner("m", server.url, seed=7)
    ask_all(runner, [Request(Request.of("a").messages, repeat=n) for n in range(3)])
    assert sorted(call.body["seed"] for call in server.calls) == [7, 8, 9]
    assert runner.describe()["seed"] == 7


@pytest.mark.parametrize(
    ("name", "message", "fields"),
    [
        ("temperature", "Unsupported value: 0 is not taken", {"param": "temperature"}),
        ("temperature", "'temperature' does not support 0.0 with this model.", {}),
        ("temperature", "`temperature` is deprecated for this model.", {}),
        ("temperature", "invalid temperature: only 1 is allowed for this model", {}),
        ("seed", 'Invalid JSON payload received. Unknown name "seed"', {}),
        ("stop", "Unsupported parameter: 'stop' is not supported with this model.", {}),
    ],
)
def test_a_refused_setting_is_dropped_once(server, caplog, name, message, fields):
    server.reply = refusing(name, message, **fields)
    runner = OpenAIRunner("alias", server.url, seed=1, stop="END")
    assert {answer.text for answer in ask_all(runner, [Request.of("a")] * 20)} == {"ok"}
    assert set(runner.describe()) == {"temperature", "seed", "stop"} - {name}
    assert len(runner.notes()) == len(caplog.records) == 1
    assert runner.notes()[0].startswith(f"{name} is not sent")
    server.calls.clear()
    ask(runner)
    assert len(server.calls) == 1


def test_the_limit_is_renamed_and_never_dropped(server):
    message = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    server.reply = refusing("max_tokens", message)
    runner = OpenAIRunner("m", server.url, max_tokens=50)
    ask_all(runner, [Request.of("a")] * 10)
    assert runner.describe() == {"temperature": 0, "max_completion_tokens": 50}
    assert server.calls[-1].body["max_completion_tokens"] == 50

    server.calls.clear()
    server.reply = lambda call: error_reply(400, "Unsupported", param=list(call.body)[-1])
    assert error_of(OpenAIRunner("m", server.url, max_tokens=50)).failure is Failure.FATAL
    assert len(server.calls) == 2


def test_a_setting_that_is_blamed_but_was_not_sent_ends_the_attempt(server):
    server.reply = lambda call: error_reply(400, "temperature is not supported")
    assert error_of(OpenAIRunner("m", server.url)).failure is Failure.CASE
    assert len(server.calls) == 2


def test_a_value_out_of_range_stops_the_run_and_is_not_dropped(server):
    server.reply = refusing("temperature", "Expected a value <= 2, but got 5", param="temperature")
    runner = OpenAIRunner("m", server.url, temperature=5)
    assert error_of(runner).failure is Failure.FATAL
    assert (runner.describe(), runner.notes()) == ({"temperature": 5}, [])


@pytest.mark.parametrize(("limit", "failure"), [(8000, Failure.FATAL), (100, Failure.CASE)])
def test_a_limit_that_fills_the_context_is_no_fault_of_a_case(server, limit, failure):
    server.reply = refusing("max_tokens", "This model's maximum context length is 2048 tokens.")
    assert error_of(OpenAIRunner("m", server.url, max_tokens=limit)).failure is failure


def test_a_model_that_only_streams_is_streamed(server):
    stream = streamed(sse(chunk("stop", content="好"), "[DONE]"))
    refusal = "This model only support stream mode, please enable the stream parameter"
    server.reply = lambda call: stream(call) if "stream" in call.body else error_reply(400, refusal)
    runner = OpenAIRunner("m", server.url)
    assert [answer.text for answer in ask_all(runner, [Request.of("a")] * 5)] == ["好"] * 5
    assert len(runner.notes()) == 1


def test_a_server_that_refuses_stream_options_or_does_not_stream(server):
    server.reply = refusing("stream_options", "Unknown parameter: 'stream_options'")
    answer = ask(OpenAIRunner("m", server.url, stream=True))
    assert (answer.text, answer.first_token_s) == ("ok", None)


@pytest.mark.parametrize(
    ("reply", "text", "flags"),
    [
        (chat_reply("half", "length"), "half", {Flag.CUT_OFF}),
        (chat_reply(None, refusal="I can't."), "I can't.", {Flag.REFUSED}),
        (chat_reply("par", "content_filter"), "par", {Flag.FILTERED, Flag.REFUSED}),
        ({"choices": [{"finish_reason": "content_filter"}]}, "", {Flag.FILTERED, Flag.REFUSED}),
        (chat_reply("ok", "eos_token"), "ok", set()),
        (chat_reply("ok", None, tool_calls=None, error=None), "ok", set()),
        (chat_reply([{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]), "ab", set()),
        (chat_reply("半\ud83d个"), "半\ufffd个", set()),
        (b'\n\n{"choices": [{"message": {"content": "a\xe4\xb8"}}], "x": NaN}', "a\ufffd", set()),
    ],
)
def test_answers(server, reply, text, flags):
    answer = answer_to(server, reply)
    assert (answer.text, set(answer.flags)) == (text, flags)


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_reasoning_is_kept_apart(server, field):
    answer = answer_to(server, chat_reply("4", **{field: "2 + 2"}))
    assert (answer.text, answer.reasoning, answer.served_model) == ("4", "2 + 2", "served-1")


@pytest.mark.parametrize("reason", ["error", "aborted", "insufficient_system_resource"])
def test_a_service_that_gave_up_gave_no_answer(server, reason):
    server.reply = raw_reply(chat_reply("The tot", reason))
    assert error_of(OpenAIRunner("m", server.url)).failure is Failure.PASSING


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        (None, Usage()),
        ({"prompt_tokens": -1, "completion_tokens": "many"}, Usage()),
        (
            {"prompt_tokens": 3.0, "completion_tokens": 0, "prompt_tokens_details": None},
            Usage(3, 0),
        ),
        (
            {"prompt_tokens": 9, "completion_tokens": 1, "prompt_cache_hit_tokens": 8},
            Usage(9, 1, 8),
        ),
        (
            {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 30},
            Usage(9, 21, reasoning_tokens=20),
        ),
    ],
)
def test_usage(server, usage, expected):
    assert answer_to(server, chat_reply("ok") | {"usage": usage}).usage == expected


def test_arguments_that_are_not_json_stay_as_written(server):
    calls = [{"function": {"name": "f", "arguments": text}} for text in ('{"a": ', "", {"b": 1})]
    answer = answer_to(server, chat_reply(None, "tool_calls", tool_calls=calls))
    assert [call.arguments for call in answer.tool_calls] == ['{"a": ', {}, {"b": 1}]


def test_the_first_token_is_timed_from_output_and_not_from_the_role(server):
    answer = ask(stream_from(server, chunk(role="assistant", content=""), chunk("stop")))
    assert answer.first_token_s is None
    answer = ask(stream_from(server, chunk(reasoning_content="嗯"), chunk("stop", content="好")))
    assert (answer.reasoning, answer.text) == ("嗯", "好")
    assert 0 < answer.first_token_s <= answer.latency_s


@pytest.mark.parametrize("hang_up", [False, True])
def test_a_stream_that_stops_early_is_discarded(server, hang_up):
    runner = stream_from(server, chunk(content="It costs 1"), hang_up=hang_up)
    assert error_of(runner).failure is Failure.PASSING


def test_an_emoji_split_between_events_is_joined(server):
    runner = stream_from(server, chunk(content="\ud83d"), chunk("stop", content="\ude00"))
    assert ask(runner).text == "😀"


def test_streamed_calls_without_an_index_stay_apart(server):
    calls = [{"function": {"name": "f", "arguments": f'{{"n": {n}}}'}} for n in (1, 2)]
    runner = stream_from(server, *(chunk(tool_calls=[call]) for call in calls), chunk("stop"))
    assert ask(runner).tool_calls == (ToolCall("f", {"n": 1}), ToolCall("f", {"n": 2}))


@pytest.mark.parametrize("seed", range(40))
def test_a_stream_reads_the_same_however_it_is_framed_and_cut(seed):
    rng = random.Random(seed)
    pieces = rng.choices(["北京", "😀", "\n\n", "data: x", "[DONE]", '"', "\u2028", " "], k=30)
    events = [*(chunk(content=piece) for piece in pieces), chunk("stop")]
    lead, indent = rng.choice(["data: ", "data:"]), rng.choice([None, 1])
    text = "".join(
        rng.choice(["", ": keep-alive\n\n", "event: chunk\nid: 1\n", "\n"])
        + "".join(
            f"{lead}{line}\n"
            for line in json.dumps(event, ensure_ascii=False, indent=indent).split("\n")
        )
        + "\n"
        for event in events
    )
    text += rng.choice(["", f"{lead}[DONE]", f"{lead}[DONE]\n\n"])
    raw = text.replace("\n", rng.choice(["\n", "\r\n"])).encode()
    stream = ChunkStream(lambda fingerprint: None)
    while raw:
        size = rng.choice([1, 7, 200, 5000])
        stream.feed(raw[:size])
        raw = raw[size:]
    assert stream.close().text == "".join(pieces)


@pytest.mark.parametrize("events", [[], [{"output": {"text": "4"}}], [chat_reply("4")]])
def test_a_stream_of_another_shape_is_no_empty_answer(server, events):
    assert error_of(stream_from(server, *events, "[DONE]")).failure is Failure.PASSING


def test_a_whole_stream_counts_though_the_connection_then_breaks(server):
    runner = stream_from(server, chunk("stop", content="4"), "[DONE]", hang_up=True, pause=0.1)
    assert ask(runner).text == "4"


def test_a_whole_stream_counts_though_the_server_never_closes_it(server):
    server.reply = streamed([b"".join(sse(chunk("stop", content="4"), "[DONE]"))], pause=3600)
    assert ask(OpenAIRunner("m", server.url, stream=True)).text == "4"


def test_cached_tokens_beside_the_prompt_are_added_to_it(server):
    usage = {"prompt_tokens": 5, "prompt_tokens_details": {"cached_tokens": 2000}}
    assert answer_to(server, chat_reply("4", usage=usage)).usage.input_tokens == 2005
