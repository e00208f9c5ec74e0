import pytest

from evalkeel.base.errors import InputError
from evalkeel.core.completion import Flag, Request
from evalkeel.runners.errors import Failure
from evalkeel.runners.providers.anthropic import AnthropicRunner
from tests.support.server import error_reply
from tests.support.wire import ask, error_of, raw_reply, sse, streamed

HALF = {"content": [{"type": "text", "text": "半"}], "stop_reason": "end_turn"}


@pytest.fixture(autouse=True)
def answering(server):
    server.reply = raw_reply(HALF)


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/messages"])
def test_the_base_url_may_hold_part_of_the_path(server, path):
    ask(AnthropicRunner("m", server.origin + path))
    assert server.calls[0].path == "/v1/messages"


def test_a_token_stands_in_for_a_key(server, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
    with pytest.raises(InputError, match="ANTHROPIC_API_KEY"):
        AnthropicRunner("m").prepare()
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "token-canary")
    AnthropicRunner("m").prepare()
    ask(AnthropicRunner("m", server.origin))
    assert server.calls[0].headers["Authorization"] == "Bearer token-canary"


@pytest.mark.parametrize(
    ("reason", "flags"),
    [
        ("max_tokens", (Flag.CUT_OFF,)),
        ("model_context_window_exceeded", (Flag.CUT_OFF,)),
        ("refusal", (Flag.REFUSED,)),
        ("something_new", ()),
    ],
)
def test_stop_reasons(server, reason, flags):
    server.reply = raw_reply(HALF | {"stop_reason": reason})
    answer = ask(AnthropicRunner("m", server.origin))
    assert (answer.text, answer.flags, answer.usage.input_tokens) == ("半", flags, None)


def test_output_that_broke_its_schema_is_no_answer(server):
    server.reply = raw_reply(HALF | {"stop_reason": "schema_enforcement_failed"})
    assert ask(AnthropicRunner("m", server.origin)).text == ""


def test_settings_that_cannot_be_sent_are_noted(server):
    refusal = "`temperature` is deprecated for this model."
    server.reply = lambda call: error_reply(400, refusal) if "temperature" in call.body else HALF
    runner = AnthropicRunner("m", server.origin, seed=3)
    ask(runner)
    assert runner.describe() == {"max_tokens": 4096} and "seed" not in server.calls[-1].body
    assert [note.split()[0] for note in runner.notes()] == ["seed", "temperature"]


def test_a_limit_above_the_models_stops_the_run(server):
    server.reply = lambda call: error_reply(400, "max_tokens: 9000 > 8192, which is the maximum")
    assert error_of(AnthropicRunner("m", server.origin, max_tokens=9000)).failure is Failure.FATAL


def test_a_long_answer_is_streamed_and_must_reach_its_end(server):
    delta = {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "1"}}
    server.reply = streamed(sse(delta, named=True))
    error = error_of(AnthropicRunner("m", server.origin, max_tokens=32_000))
    assert server.calls[0].body["stream"] and error.failure is Failure.PASSING


def test_images_are_sent_in_the_apis_own_shape(server):
    urls = ("data:image/png;base64,AAAA", "https://pictures.test/a.png")
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    ask(AnthropicRunner("m", server.origin), Request([{"role": "user", "content": parts}]))
    assert [block["source"] for block in server.calls[0].body["messages"][0]["content"]] == [
        {"type": "base64", "media_type": "image/png", "data": "AAAA"},
        {"type": "url", "url": urls[1]},
    ]
