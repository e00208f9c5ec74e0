"""Runners by provider name."""

from collections.abc import Callable
from typing import Any

from evalkeel.base.redaction import expand_variables
from evalkeel.base.registry import Registry
from evalkeel.base.validation import build, parameters
from evalkeel.runners.base import ModelRunner
from evalkeel.runners.providers.python import adapt
from evalkeel.settings.models import ModelSpec

RunnerSource = ModelSpec | ModelRunner | Callable[..., Any]

CHAT_RUNNERS = {
    "openai": "evalkeel.runners.providers.openai:OpenAIRunner",
    "anthropic": "evalkeel.runners.providers.anthropic:AnthropicRunner",
    "ollama": "evalkeel.runners.providers.ollama:OllamaRunner",
    "azure": "evalkeel.runners.providers.presets:AzureRunner",
    "deepseek": "evalkeel.runners.providers.presets:DeepSeekRunner",
    "dashscope": "evalkeel.runners.providers.presets:DashScopeRunner",
    "gemini": "evalkeel.runners.providers.presets:GeminiRunner",
    "openrouter": "evalkeel.runners.providers.presets:OpenRouterRunner",
    "hf": "evalkeel.runners.local.hf:HFRunner",
    "vllm": "evalkeel.runners.local.vllm:vllm_runner",
}
"""Those that give only a reply: no passages, transcript or state."""
RUNNERS = Registry[ModelRunner](
    "runner",
    {
        **CHAT_RUNNERS,
        "http": "evalkeel.runners.providers.custom_http:CustomHttpRunner",
        "python": "evalkeel.runners.providers.python:python_runner",
    },
)


def build_runner(spec: ModelSpec) -> ModelRunner:
    """A factory gets `model`, the spec's options, and `base_url` if it has such a parameter."""
    factory = RUNNERS[spec.provider]
    options = {"model": spec.model_id, **spec.options}
    if spec.base_url and "base_url" in parameters(factory):
        options["base_url"] = spec.base_url
    return build(factory, expand_variables(options), f"model '{spec.label}'")


def as_runner(source: RunnerSource) -> ModelRunner:
    return adapt(build_runner(source) if isinstance(source, ModelSpec) else source)
