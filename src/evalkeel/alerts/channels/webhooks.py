"""Channels that take JSON by HTTP. The whole URL is the credential, so only its host is shown."""

import asyncio
import hmac
import random
import time
from base64 import b64encode
from typing import Any, ClassVar
from urllib.parse import urlencode

import msgspec

from evalkeel.alerts.channels.base import Channel, DeliveryError, Digest, defuse
from evalkeel.base.loop import block_on
from evalkeel.base.redaction import remember_secret
from evalkeel.runners.address import parse_url
from evalkeel.runners.errors import Failure, ModelError
from evalkeel.runners.http.errors import ServiceError, excerpt
from evalkeel.runners.http.transport import Endpoint

_TIMEOUT_S = 15
_RATE_LIMIT_PAUSE_S = (1, 4)
_SHORTEST_TOKEN = 12
_WORTH_RETRYING = (Failure.THROTTLED, Failure.PASSING, Failure.UNREACHABLE)


class _Posting(Channel):
    def __init__(self, url: str) -> None:
        self._url = parse_url(url)
        self._host = self._url.netloc.rpartition("@")[2]
        for part in (url, self._url.path, *self._url.path.split("/")):  # a server may echo them
            if len(part) >= _SHORTEST_TOKEN:
                remember_secret(part)

    def _post(self, body: object, headers: dict[str, str] | None = None, query: str = "") -> bytes:
        url = self._url._replace(query="&".join(filter(None, (self._url.query, query))))
        endpoint = Endpoint(url.geturl(), headers or {})
        endpoint.name = self._host
        try:
            return block_on(_exchange(endpoint, msgspec.json.encode(body)))
        except TimeoutError:
            raise DeliveryError(f"{self._host} did not answer in {_TIMEOUT_S} s") from None
        except ModelError as error:
            said = str(error)
            if isinstance(error, ServiceError):  # its own advice is about models
                said = f"HTTP {error.status} from {self._host}: {excerpt(error.words)}"
            wait = (error.retry_after or 0) if error.failure in _WORTH_RETRYING else None
            raise DeliveryError(said.removesuffix(": "), wait) from None


async def _exchange(endpoint: Endpoint, body: bytes) -> bytes:
    try:
        async with asyncio.timeout(_TIMEOUT_S):
            return await endpoint.post(body)
    finally:
        await endpoint.aclose()


class Webhook(_Posting):
    def __init__(self, url: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(url)
        self._headers = headers

    def send(self, digest: Digest) -> None:
        alerts = [alert.as_dict() for alert in digest.alerts]
        texts = {"title": defuse(digest.title), "text": defuse(digest.body)}
        self._post({**texts, "alerts": alerts}, self._headers)


class Slack(_Posting):
    def send(self, digest: Digest) -> None:
        self._post({"text": digest.chat_text(30_000).replace("&", "&amp;"), "mrkdwn": False})


class _Bot(_Posting):
    """These answer HTTP 200 also when they refuse a message."""

    status_keys: ClassVar[tuple[str, ...]] = ("errcode",)
    rate_limit_codes: ClassVar[tuple[int, ...]] = ()
    """Of the limits that pass within seconds."""

    def _deliver(self, body: object, query: str = "") -> None:
        reply = self._post(body, query=query)
        try:
            fields = msgspec.json.decode(reply, type=dict[str, Any])
        except (msgspec.DecodeError, UnicodeDecodeError):
            fields = {}
        code = next((fields[key] for key in self.status_keys if key in fields), None)
        if code != 0:
            said = excerpt(reply.decode(errors="replace"))
            # Bots are busiest on the hour, so a fixed pause would bring all senders back at once.
            wait = random.uniform(*_RATE_LIMIT_PAUSE_S) if code in self.rate_limit_codes else None
            raise DeliveryError(f"{self._host} refused the message: {said}", wait)


class _SigningBot(_Bot):
    def __init__(self, url: str, secret: str | None = None) -> None:
        super().__init__(url)
        self._secret = secret


class Feishu(_SigningBot):
    status_keys = ("code", "StatusCode")
    rate_limit_codes = (11232,)

    def send(self, digest: Digest) -> None:
        body = {"msg_type": "text", "content": {"text": digest.chat_text(15_000)}}
        if self._secret:
            seconds = str(int(time.time()))
            body |= {"timestamp": seconds, "sign": _signed(f"{seconds}\n{self._secret}", "")}
        self._deliver(body)


class DingTalk(_SigningBot):
    def send(self, digest: Digest) -> None:
        query = {}
        if self._secret:
            milliseconds = str(int(1000 * time.time()))
            sign = _signed(self._secret, f"{milliseconds}\n{self._secret}")
            query = {"timestamp": milliseconds, "sign": sign}
        body = {"msgtype": "text", "text": {"content": digest.chat_text(15_000)}}
        self._deliver(body, urlencode(query))


class WeCom(_Bot):
    def send(self, digest: Digest) -> None:
        self._deliver({"msgtype": "text", "text": {"content": digest.chat_text(2048)}})


def _signed(key: str, message: str) -> str:
    return b64encode(hmac.digest(key.encode(), message.encode(), "sha256")).decode()
