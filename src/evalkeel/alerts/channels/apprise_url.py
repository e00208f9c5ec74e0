"""Any of the services that apprise knows, by its URL."""

import re

import apprise

from evalkeel.alerts.channels.base import Channel, DeliveryError, Digest, defuse
from evalkeel.base.errors import InputError
from evalkeel.base.redaction import remember_secret

_URL_PART = re.compile(r"[^/?&=@:]{12,}")


class AppriseUrl(Channel):
    def __init__(self, url: str) -> None:
        for secret in (url, *_URL_PART.findall(url)):
            remember_secret(secret)
        self._service = apprise.Apprise()
        if not self._service.add(url):
            raise InputError("apprise does not know this URL. See its list of services.")

    def send(self, digest: Digest) -> None:
        title, body = defuse(digest.title), defuse(digest.body)
        result = self._service.notify(body, title, body_format=apprise.NotifyFormat.TEXT)
        if not result:
            said = "; ".join(entry.message for entry in result.logs())
            raise DeliveryError(f"apprise could not deliver the message: {said}")
