import pytest

from evalkeel.base.errors import InputError
from evalkeel.core.completion import Flag
from evalkeel.runners.providers.anthropic import AnthropicRunner
from evalkeel.runners.providers.openai import OpenAIRunner
from evalkeel.runners.providers.presets import AzureRunner, OpenRouterRunner, VllmServerRunner
from evalkeel.runners.registry import build_runner
from evalkeel.settings.models import ModelSpec
from tests.support.server import chat_reply
from tests.support.wire import ask, chunk, raw_reply, sse, streamed


@pytest.mark.parametrize("provider", ["deepseek", "dashscope", "gemini", "openrouter"])
def test_each_preset_takes_its_own_key_and_no_other(server, monkeypatch, provider):
    variable = f"{provider.upper()}_API_KEY"
    monkeypatch.setenv("OPENAI_API_KEY", "openai-canary")
    with pytest.raises(InputError, match=variable):
        build_runner(ModelSpec(model=f"{provider}:m")).prepare()
    monkeypatch.setenv(variable, "preset-canary")
    ask(build_runner(ModelSpec(model=f"{provider}:a/b:c", base_url=server.url)))
    assert server.calls[0].headers["Authorization"] == "Bearer preset-canary"
    assert server.calls[0].body["model"] == "a/b:c"


@pytest.mark.parametrize(
    ("typed", "path"),
    [
        ("/", "/openai/v1/chat/completions"),
        ("/openai/v1/", "/openai/v1/chat/completions"),
        ("?api-version=7", "/openai/deployments/prod/chat/completions?api-version=7"),
        (
            "/openai/deployments/other/chat/completions?api-version=7",
            "/openai/deployments/other/chat/completions?api-version=7",
        ),
    ],
)
def test_azure_addresses_as_the_portal_shows_them(server, monkeypatch, typed, path):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.origin + typed)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-canary")
    ask(AzureRunner("prod"))
    assert (server.calls[0].path, server.calls[0].headers["api-key"]) == (path, "azure-canary")


def test_azure_needs_an_address_and_a_key(monkeypatch):
    monkeypatch.delenv("AZURE_OPENAI_ENDPOINT", raising=False)
    with pytest.raises(InputError, match="AZURE_OPENAI_ENDPOINT"):
        AzureRunner("prod")
    with pytest.raises(InputError, match="AZURE_OPENAI_API_KEY"):
        AzureRunner("prod", "team.openai.azure.com").prepare()


def test_a_vllm_server_needs_no_key(server):
    assert ask(VllmServerRunner("m", server.url)).text == "hello"


def test_an_answer_that_vllm_stopped_in_a_loop_is_cut_off(server):
    server.reply = raw_reply(chat_reply("好的好的好的", "repetition"))
    assert ask(VllmServerRunner("m", server.url)).flags == (Flag.CUT_OFF,)


UPSTREAM = {"cost_details": {"upstream_inference_cost": 0.5}}


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 0.25, "is_byok": False, **UPSTREAM}, 0.25),
        ({"cost": 0.25, "is_byok": True, **UPSTREAM}, 0.75),
        ({"cost": 0}, 0),
        ({"cost": 0.25, "is_byok": True}, None),
        *(({"cost": odd}, None) for odd in (-1, "1", True, float("nan"), {"total": 1}, None)),
    ],
)
@pytest.mark.parametrize("stream", [False, True])
def test_only_openrouters_cost_is_taken_as_dollars(server, usage, cost, stream):
    events = sse(chunk("stop", content="a"), {"choices": [], "usage": usage}, "[DONE]")
    server.reply = streamed(events) if stream else raw_reply(chat_reply("a", usage=usage))
    assert ask(OpenRouterRunner("m", server.url, stream=stream)).usage.cost == cost
    assert ask(OpenAIRunner("m", server.url, stream=stream)).usage.cost is None


def test_the_tier_is_the_one_that_the_service_billed(server):
    asked = {"extra_body": {"service_tier": "priority"}}
    server.reply = raw_reply(chat_reply("a") | {"service_tier": "default"})
    assert ask(OpenAIRunner("m", server.url, **asked)).service_tier == "default"
    server.reply = streamed(sse(chunk(content="a") | {"service_tier": "flex"}, chunk("stop")))
    assert ask(OpenAIRunner("m", server.url, stream=True)).service_tier == "flex"
    for speed, tier in (("standard", "priority"), ("fast", "fast")):
        usage = {"service_tier": "priority", "speed": speed}
        server.reply = raw_reply({"content": [], "usage": usage})
        assert ask(AnthropicRunner("m", server.origin)).service_tier == tier
