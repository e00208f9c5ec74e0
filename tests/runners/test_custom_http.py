import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalkeel.base.errors import InputError
from evalkeel.core.completion import Flag, Request, Usage
from evalkeel.core.message import ToolCall
from evalkeel.runners.errors import Failure
from evalkeel.runners.providers.custom_http import BodyTemplate
from evalkeel.runners.registry import build_runner
from evalkeel.settings.models import ModelSpec
from tests.support.files import echo_suite, read_meta
from tests.support.wire import WEATHER, ask, error_of, raw_reply, sse, streamed

TURNS = [
    {"role": "system", "content": "规则"},
    {"role": "user", "content": "一"},
    {"role": "assistant", "content": "二"},
    {"role": "user", "content": "三"},
]


@pytest.fixture
def api(server):
    server.reply = raw_reply({"data": [{"text": "ok"}]})

    def build(**options):
        fields = {"model": "http:bot", "url": server.url, "answer_path": "data[0].text"}
        return build_runner(ModelSpec.from_fields(fields | options))

    return build


def test_a_run_from_settings_alone(cli, server, project, monkeypatch):
    monkeypatch.setenv("BOT", "bot-canary")
    (project / "evalkeel.yaml").write_text(
        """
models:
  bot:
    model: http:bot
    url: /chat
    headers: {X-App: "${BOT}"}
    body: {query: "{{ prompt }}", session: "{{uuid}}"}
    answer_path: $.data.answer
"""
    )
    server.reply = lambda call: {"data": {"answer": call.body["query"]}}
    flags = ("--model", "bot", "--base-url", server.origin, "--run-id", "r", "--json")
    assert cli("run", echo_suite(3), *flags).json["accuracy"] == 1
    assert {(call.path, call.headers["X-App"]) for call in server.calls} == {
        ("/chat", "bot-canary")
    }
    assert len({call.body["session"] for call in server.calls}) == 3
    assert "canary" not in json.dumps(read_meta("r"))


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.sampled_from(['"', "\\1", "\n", "{{model}}", "${HOME}", "}", "中"])).map("".join)
)
def test_data_stays_data(text):
    template = BodyTemplate(
        '{"a": "{{prompt}}", "b": ["Q: {{prompt}} {{model}}", 1]}', ["prompt", "model"]
    )
    assert template.fill({"prompt": text, "model": "m"}) == {"a": text, "b": [f"Q: {text} m", 1]}


@pytest.mark.parametrize(
    ("places", "sent"),
    [
        (["prompt"], ["system: 规则\n\nuser: 一\n\nassistant: 二\n\nuser: 三"]),
        (["system", "prompt"], ["规则", "user: 一\n\nassistant: 二\n\nuser: 三"]),
        (["system", "history", "prompt"], ["规则", TURNS[1:3], "三"]),
        (["messages"], [TURNS]),
    ],
)
def test_no_turn_is_lost_or_sent_twice(server, api, places, sent):
    ask(api(body=[f"{{{{{name}}}}}" for name in places]), Request(TURNS))
    assert server.calls[0].body == sent


def test_tools_need_a_place(server, api):
    assert "{{tools}}" in str(error_of(api(), Request(TURNS, (WEATHER,))))
    assert server.calls == []


def test_other_facts_are_read_by_path(server, api):
    facts = {
        "reasoning": "想",
        "tool_calls": [{"name": "weather", "arguments": {"city": "沪"}}],
        "finish_reason": "length",
        "input_tokens": 3,
        "output_tokens": 4,
        "model": "v7",
    }
    server.reply = raw_reply({"data": [{"text": {"total": 5}}], "meta": facts})
    answer = ask(api(paths={name: f"meta.{name}" for name in facts}))
    assert (answer.text, answer.reasoning, answer.served_model) == ('{"total":5}', "想", "v7")
    assert (answer.usage, answer.flags) == (Usage(3, 4), (Flag.CUT_OFF,))
    assert answer.tool_calls == (ToolCall("weather", {"city": "沪"}),)


def test_paths_may_locate_the_answer(server, api):
    server.reply = raw_reply({"data": {"text": "好", "docs": ["甲"]}})
    paths = {"answer": "data.text", "retrieved": "data.docs"}
    runner = api(answer_path=None, paths=paths)
    answer = ask(runner)
    assert (answer.text, answer.retrieved[0].text) == ("好", "甲")
    assert runner.describe() == api(answer_path="data.text").describe()
    with pytest.raises(InputError, match="differ"):
        api(answer_path="text", paths=paths)


def test_with_no_path_the_reply_is_the_answer(server, api):
    server.reply = raw_reply("纯文本".encode())
    assert ask(api(answer_path=None)).text == "纯文本"


def test_an_error_inside_http_200(server, api):
    server.reply = raw_reply({"code": 5001, "message": "系统繁忙", "data": [{"text": ""}]})
    error = error_of(api(paths={"error": "code"}))
    assert error.failure is Failure.PASSING and "系统繁忙" in str(error)


@pytest.mark.parametrize("code", [0, "0", 200, "OK", None])
def test_a_code_that_means_success(server, api, code):
    server.reply = raw_reply({"code": code, "data": [{"text": "ok"}]})
    assert ask(api(paths={"error": "code"})).text == "ok"


def test_a_path_that_never_matches_stops_the_run(api):
    runner = api(answer_path="data.reply")
    errors = [error_of(runner) for _ in range(10)]
    assert [error.failure for error in errors] == [Failure.CASE] * 9 + [Failure.FATAL]
    assert "'data.reply'" in str(errors[0]) and '"text":"ok"' in str(errors[0])


def test_a_stream_is_joined_and_must_reach_its_end(server, api):
    runner = api(stream=True, answer_path="piece", paths={"finish_reason": "end"})
    events = sse({"piece": "你"}, {"ping": 1}, {"piece": "好"}, {"end": "stop"})
    server.reply = streamed(events)
    answer = ask(runner)
    assert answer.text == "你好" and answer.first_token_s is not None
    server.reply = streamed(events[:-1])
    assert error_of(runner).failure is Failure.PASSING


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"url": ""}, "add the option 'url'"),
        ({"body": {"q": "{{promt}}"}}, "Did you mean 'prompt'"),
        ({"body": {"q": "fixed"}}, "must hold"),
        ({"body": '{"q": {{prompt}}}'}, "Quote each place"),
        ({"temperature": 0.7}, "would not be sent"),
        ({"answer_path": "a..b"}, "not a path"),
        ({"answer_path": None, "stream": True}, "answer_path"),
        ({"paths": {"eror": "e"}}, "Did you mean 'error'"),
    ],
)
def test_bad_settings(api, options, remedy):
    with pytest.raises(InputError, match=remedy):
        api(**options)


def test_a_null_answer_is_an_error_unless_the_model_was_cut_off(server, api):
    runner = api(paths={"finish_reason": "end"})
    server.reply = raw_reply({"msg": "内部错误", "data": [{"text": None}]})
    assert "内部错误" in str(error_of(runner))
    server.reply = raw_reply({"end": "length", "data": [{"text": None}]})
    assert ask(runner).flags == (Flag.CUT_OFF,)


@pytest.mark.parametrize(
    ("label", "encoding"), [("GBK", "gbk"), ('"big5"', "big5"), ("ISO-8859-1", "utf-8")]
)
def test_a_reply_in_a_chinese_charset(server, api, label, encoding):
    headers = {"Content-Type": f"application/json; charset={label}"}
    server.reply = raw_reply('{"data": [{"text": "北京"}]}'.encode(encoding), headers=headers)
    assert ask(api()).text == "北京"
