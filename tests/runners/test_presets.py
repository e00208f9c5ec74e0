import pytest

from evalkeel.base.errors import InputError
from evalkeel.runners.presets import AzureRunner, VllmServerRunner
from evalkeel.runners.registry import build_runner
from evalkeel.settings.models import ModelSpec
from tests.support.wire import ask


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
