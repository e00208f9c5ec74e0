"""Services that speak OpenAI's protocol, each with its own address, key and habits."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import quote, urlencode

from evalkeel.base.errors import InputError
from evalkeel.runners.address import join_url, parse_url
from evalkeel.runners.errors import Failure, ModelError
from evalkeel.runners.http.errors import ServiceError
from evalkeel.runners.providers.openai import OpenAIRunner


@dataclass(eq=False, repr=False)
class AzureRunner(OpenAIRunner):
    """`model` is the deployment's name. With an `api_version`, the classic URL is used."""

    api_version: str | None = field(default=None, kw_only=True)

    url_variable = "AZURE_OPENAI_ENDPOINT"
    key_variable = "AZURE_OPENAI_API_KEY"
    vendor_hosts = ("azure.com", "azure.cn", "azure.us")

    def _full_url(self, base: str | None) -> str:
        if base is None:
            raise InputError(
                f"set {self.url_variable} or --base-url to https://RESOURCE.openai.azure.com."
            )
        url = parse_url(base)
        version = self.api_version or os.environ.get("OPENAI_API_VERSION")
        if "/openai/v1" in url.path:
            return join_url(base, self.path)
        if version and "api-version=" not in url.query:
            query = "&".join(filter(None, (url.query, urlencode({"api-version": version}))))
            url = url._replace(query=query)
        if "/deployments/" in url.path:
            return join_url(url.geturl(), self.path)
        classic = "api-version=" in url.query
        api = f"deployments/{quote(self.model, safe='')}" if classic else "v1"
        return join_url(url.geturl(), f"/openai/{api}{self.path}")

    def _api_path(self) -> str:
        # The classic URL of the Responses API names no deployment.
        return "".join(re.findall("/deployments/[^/]+", parse_url(self._url).path)) + self.path

    def _headers(self, key: str | None) -> dict[str, str]:
        return {"api-key": key} if key else {}


class DeepSeekRunner(OpenAIRunner):
    default_url = "https://api.deepseek.com"
    url_variable = "DEEPSEEK_BASE_URL"
    key_variable = "DEEPSEEK_API_KEY"
    vendor_hosts = ("api.deepseek.com",)
    past_reasoning_field = "reasoning_content"
    timeout = 660.0
    """The service may queue a request for ten minutes."""


class DashScopeRunner(OpenAIRunner):
    default_url = "https://dashscope.aliyuncs.com/compatible-mode/v1"
    url_variable = "DASHSCOPE_BASE_URL"
    key_variable = "DASHSCOPE_API_KEY"
    vendor_hosts = ("aliyuncs.com",)

    def _explained(self, error: ServiceError) -> ModelError:
        # Here a 429 is a rate, whatever its code, unless the free allowance has run out.
        if error.status == 429 and not error.too_long and "free" not in error.words.lower():
            return error.treated_as(Failure.THROTTLED)
        return super()._explained(error)


class GeminiRunner(OpenAIRunner):
    default_url = "https://generativelanguage.googleapis.com/v1beta/openai"
    url_variable = "GEMINI_BASE_URL"
    key_variable = "GEMINI_API_KEY"
    vendor_hosts = ("generativelanguage.googleapis.com",)
    past_reasoning_field = "extra_content"


class OpenRouterRunner(OpenAIRunner):
    default_url = "https://openrouter.ai/api/v1"
    url_variable = "OPENROUTER_BASE_URL"
    key_variable = "OPENROUTER_API_KEY"
    vendor_hosts = ("openrouter.ai",)

    def _reports_dollars(self) -> bool:
        return True


class VllmServerRunner(OpenAIRunner):
    default_url = "http://localhost:8000/v1"
    url_variable = "VLLM_BASE_URL"
    key_variable = "VLLM_API_KEY"
    vendor_hosts = ()
    concurrency = 64
    """The server batches what is in flight."""
