"""What a service's error means: for this case, for a moment, or for the whole run.

Services share no error codes, so their words count as well as the status.
"""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC
from typing import Any

from evalkeel.base.redaction import redact
from evalkeel.base.text import as_text
from evalkeel.runners.errors import Failure, ModelError

_LONGEST_EXCERPT = 500
_LONGEST_SEARCH = 20_000


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_FILTERED = _any_of(
    r"content_filter|content_policy_violation|ResponsibleAIPolicyViolation",  # OpenAI, Azure
    r"flagged as potentially violating|invalid_prompt",
    r"(bio|cyber)_policy|misalignment_policy_violation",
    r"content (filtering|management) policy",  # Anthropic, Azure
    r"data_?inspection_?failed",  # DashScope
    r"Content Exists Risk",  # DeepSeek
    r"requires moderation|flagged_input",  # OpenRouter
    r"PROHIBITED_CONTENT",  # Gemini
    r"不安全或敏感内容",  # Zhipu
)
_TOO_LONG = _any_of(
    r"context[ _](length|size|window|limit)|maximum model length",
    r"(prompt|input) is too long|input (length|token count)",
)
_CUT_OFF = _any_of(r"output (token )?limit (was|has been) reached")
_CROWDED = _any_of(r"Context size has been exceeded")  # llama-server
_OVER_A_MINUTES_TOKENS = _any_of(r"Request too large")
_NO_QUOTA = _any_of(
    r"insufficient_quota|(spend|usage)_limit_(exceeded|reached)|credit[ _]balance",
    r"billing_(error|hard_limit|not_active)",
    r"reached your specified (workspace )?API usage limits",  # Anthropic
    r"Arrearage|FreeTierOnly|Free allocated quota",  # DashScope
    r"limit: 0\b(?!\.\d)",  # Gemini, for a model that the plan leaves out
    r"exceeded_current_quota|insufficient (balance|credits)|余额不足",
)
# OpenRouter holds credit for each request in flight, and frees it when the request ends.
_CREDIT_ON_HOLD = _any_of(r"in_flight_budget_exhausted")
# These come as 400 or 429, like the fault of one case or of one minute.
_ACCOUNT_BARRED = _any_of(
    r"organization_(on_hold|type_not_supported)|organization has been disabled",  # Anthropic
    r"cmek_(key_disabled|key_network_blocked|not_approved)|storage_not_approved",
    r"key_creator_not_member|inference_geo_required|user_profile_(required|not_found)",
    r"(account|organization)_deactivated|access_terminated|data_residency_mismatch",  # OpenAI
)
# DashScope also answers `insufficient_quota` when only the minute's tokens are used up.
_TOKEN_RATE = _any_of(r"(?<!Free )Allocated quota exceeded", r"error-code#token-limit")
_DAILY_LIMIT = _any_of(r"per[ _-]?day|daily")
_BAD_KEY = _any_of(r"invalid_api_key|API_KEY_INVALID|API key not valid|pass a valid API key")
_NO_MODEL = _any_of(r"model_not_found|Model Not Exist|not a valid model|Invalid model name")
_RETRY_DELAY = re.compile(r'"retryDelay": "(\d{1,9}(?:\.\d+)?)s"')  # Gemini's Retry-After
_NOT_ABOUT_CONTENT = (401, 404, 429, 502, 503, 504)
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}


class ServiceError(ModelError):
    """An error that the service itself reported, by its status or inside a reply."""

    def __init__(
        self,
        status: int,
        document: Any,
        headers: Mapping[str, str],
        heading: str,
        sent: bytes = b"",
    ) -> None:
        self.status = status
        self._sent = sent
        self._fields = _error_fields(document)
        self.words = _message(self._fields) or as_text(document)
        """The service's own message, which may hold a secret."""
        self._everything = as_text(document)[:_LONGEST_SEARCH]
        self._codes = " ".join(map(str, _codes(self._fields)))[:_LONGEST_SEARCH]
        self._heading = heading
        wait = retry_after(headers)
        failure, remedy = self._diagnosis(headers, told_to_wait=wait is not None)
        if wait is None and (delay := _RETRY_DELAY.search(self._everything)):
            wait = float(delay[1])
        super().__init__(self._text(remedy), failure, wait)

    @classmethod
    def from_reply(
        cls, status: int, body: bytes, headers: Mapping[str, str], url: str, sent: bytes
    ) -> "ServiceError":
        document: Any = body.decode(errors="replace")
        with suppress(ValueError, RecursionError):
            document = json.loads(document)
        request_id = headers.get("x-request-id") or headers.get("request-id")
        heading = f"HTTP {status} from {url}"
        heading += f" (request {excerpt(request_id)})" if request_id else ""
        return cls(status, document, headers, heading, sent)

    @classmethod
    def inside_reply(cls, error: Any) -> "ServiceError":
        """An error that came after HTTP 200. One that names no cause counts as the server's."""
        fields = _error_fields(error)
        labels = [str(fields.get(key)) for key in ("code", "status", "type")]
        status = next(filter(None, map(_status_of, labels)), 500)
        return cls(status, error, {}, "an error inside HTTP 200")

    @property
    def param(self) -> str | None:
        """The request's field that the service blames."""
        param = self._fields.get("param")
        return param if isinstance(param, str) else None

    @property
    def filtered(self) -> bool:
        """A content filter blocked the prompt or the answer."""
        return self.status not in _NOT_ABOUT_CONTENT and self.says(_FILTERED)

    @property
    def cut_off(self) -> bool:
        """The model used up its output limit, and the service sent none of what it wrote."""
        return self.status not in _NOT_ABOUT_CONTENT and self.says(_CUT_OFF)

    @property
    def crowded(self) -> bool:
        """Requests that each fit the server's context have overfilled it together."""
        return self.status >= 500 and self.says(_CROWDED)

    @property
    def from_firewall(self) -> bool:
        """Whether a 403 came as a web page, and so from a firewall rather than the API."""
        return self.status == 403 and self._everything.lstrip().startswith("<")

    @property
    def too_long(self) -> bool:
        words = _OVER_A_MINUTES_TOKENS if self.status == 429 else _TOO_LONG
        return self.says(words) and not self.crowded

    def says(self, pattern: re.Pattern[str]) -> bool:
        """Whether the error matches `pattern`, other than in words quoted from the request."""
        if pattern.search(self._codes):
            return True
        found = {match[0] for match in pattern.finditer(self._everything)}
        return any(words.encode() not in self._sent for words in found)

    def treated_as(self, failure: Failure, remedy: str = "") -> ModelError:
        """The same error, for a runner that knows better what it means."""
        return ModelError(self._text(remedy), failure, self.retry_after)

    def _text(self, remedy: str) -> str:
        words = excerpt(self.words).rstrip(".") or "no reason given"
        return f"{self._heading}: {words}. {remedy}".rstrip()

    def _diagnosis(self, headers: Mapping[str, str], *, told_to_wait: bool) -> tuple[Failure, str]:
        if self.crowded or self.says(_CREDIT_ON_HOLD):
            return Failure.THROTTLED, ""
        if remedy := self._what_user_must_do(headers, told_to_wait=told_to_wait):
            return Failure.FATAL, remedy
        advice = headers.get("x-should-retry")
        if self.filtered or self.too_long or advice == "false":
            return Failure.CASE, ""
        if self.status == 429:
            return Failure.THROTTLED, ""
        if self.status in (408, 409) or self.status >= 500 or advice == "true":
            return Failure.PASSING, ""
        return Failure.CASE, ""

    def _what_user_must_do(self, headers: Mapping[str, str], *, told_to_wait: bool) -> str | None:
        if self.status < 400:
            target = excerpt(headers.get("Location", "").partition("?")[0])
            return f"Redirects are not followed, to keep the key safe. It points to '{target}'."
        if self.status == 402 or (self.says(_NO_QUOTA) and not self.says(_TOKEN_RATE)):
            return "The account has no quota or credit left."
        if self.says(_ACCOUNT_BARRED):
            return "No request can work until the account's owner mends this."
        if self.status == 429 and self.says(_DAILY_LIMIT) and not (told_to_wait or self.too_long):
            return "The day's quota is used up."
        if self.filtered:
            return None
        if self.status in (401, 403, 407) or self.says(_BAD_KEY):
            return "Check the key, and that it may use this model."
        if self.status in (404, 405) or self.says(_NO_MODEL):
            return "Check the model's name, and the URL: a base URL often ends in /v1."
        return None


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a reply asks to wait, given as milliseconds, seconds or a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit) and seconds >= 0:
                return seconds

    from email.utils import parsedate_to_datetime

    with suppress(KeyError, ValueError, OverflowError):
        moment = parsedate_to_datetime(headers["retry-after"])
        return max(0.0, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time())
    return None


def excerpt(text: str) -> str:
    """One short line of a server's text. Secrets are masked before it is cut."""
    safe = redact(text).strip()
    line = " ".join(safe[:_LONGEST_EXCERPT].split()).encode(errors="replace").decode()
    return f"{line}…" if len(safe) > _LONGEST_EXCERPT else line


def _error_fields(document: Any) -> Mapping[str, Any]:
    if isinstance(document, list) and document:  # Gemini
        document = document[0]
    if isinstance(document, dict) and document.get("error"):
        inner = document["error"]
        return inner if isinstance(inner, dict) else {"message": inner, **document}
    return document if isinstance(document, dict) else {}


def _codes(fields: Mapping[str, Any]) -> list[Any]:
    """The service's labels for an error, which never quote the request."""
    details = fields.get("details")
    finer = details.get("error_code") if isinstance(details, dict) else None
    return [fields.get("code"), fields.get("type"), finer]


def _status_of(label: str) -> int | None:
    if re.fullmatch(r"[45]\d\d", label):
        return int(label)
    # The Responses API has a code for each thing that can be wrong with an image.
    return 400 if "image" in label.split("_") else _STATUS_OF_TYPE.get(label)


def _message(fields: Mapping[str, Any]) -> str:
    return as_text(fields.get("message") or fields.get("detail") or "")
