"""Send each channel one digest. Channels are tried in parallel, and fail independently."""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import msgspec

from evalkeel.alerts.channels.base import Channel, DeliveryError, Digest
from evalkeel.alerts.channels.registry import build_channel, channel_name
from evalkeel.alerts.wording import Wording
from evalkeel.base.errors import EvalkeelError, InputError
from evalkeel.base.redaction import describe_error, redact
from evalkeel.history.alert_log import Alert
from evalkeel.settings.alerts import AlertSettings

_PAUSES_S = (0.3, 1.0)
_LONGEST_PAUSE_S = 30


class Delivery(msgspec.Struct, frozen=True):
    channel: str
    alerts: int
    error: str | None = None
    misconfigured: bool = False


class Notifier:
    """Sends alerts to the channels in the settings, and records each delivery."""

    def __init__(self, settings: AlertSettings) -> None:
        self._entries = {channel_name(entry): entry for entry in settings.channels}
        if any(self._entries[channel_name(entry)] != entry for entry in settings.channels):
            raise InputError("alerts: two channels have the same name. Rename one.")
        self._wording = Wording(settings.language)
        self._prefix = f"{settings.prefix} " if settings.prefix else ""

    def enqueue(self, alerts: Sequence[Alert]) -> None:
        """Queue each active alert for the channels that have not been sent it."""
        for alert in alerts:
            if alert.status == "active":
                unaware = (name for name in self._entries if name not in alert.delivered)
                alert.undelivered = {name: alert.undelivered.get(name) for name in unaware}

    def deliver(self, alerts: Sequence[Alert]) -> list[Delivery]:
        """Send the queued alerts, and record the outcome on each."""
        owed = {name: [a for a in alerts if name in a.undelivered] for name in self._entries}
        deliveries = self._each(lambda name: self._digest(owed[name]) if owed[name] else None)
        for delivery in deliveries:
            for alert in owed[delivery.channel]:
                if delivery.error:
                    alert.undelivered[delivery.channel] = delivery.error
                else:
                    del alert.undelivered[delivery.channel]
                    alert.delivered = sorted({*alert.delivered, delivery.channel})
        return [delivery for delivery in deliveries if delivery.alerts or delivery.error]

    def send_test(self) -> list[Delivery]:
        if not self._entries:
            raise InputError("there are no channels. List them under 'alerts: channels:'.")
        say = self._wording.say
        return self._each(lambda _: Digest(self._prefix + say("test_title"), say("test_text")))

    def _digest(self, alerts: Sequence[Alert]) -> Digest:
        title = self._prefix + self._wording.title(alerts)
        return Digest(title, self._wording.digest(alerts), alerts)

    def _each(self, digest_for: Callable[[str], Digest | None]) -> list[Delivery]:
        with ThreadPoolExecutor(len(self._entries) or 1) as threads:
            digests = map(digest_for, self._entries)
            return list(threads.map(_attempt, self._entries, self._entries.values(), digests))


def _attempt(name: str, entry: Mapping[str, object], digest: Digest | None) -> Delivery:
    """A channel is built even with nothing to send, so that a fault shows before it matters."""
    count = len(digest.alerts) if digest else 0
    try:
        channel = build_channel(entry)
        if digest:
            _send(channel, digest)
    except EvalkeelError as error:
        return Delivery(name, count, redact(str(error)), isinstance(error, InputError))
    except Exception as error:  # from a plugin, or a library under a channel
        return Delivery(name, count, describe_error(error))
    return Delivery(name, count)


def _send(channel: Channel, digest: Digest) -> None:
    for pause in _PAUSES_S:
        try:
            return channel.send(digest)
        except DeliveryError as error:
            if error.retry_after is None or error.retry_after > _LONGEST_PAUSE_S:
                raise
            time.sleep(max(pause, error.retry_after))
    return channel.send(digest)
