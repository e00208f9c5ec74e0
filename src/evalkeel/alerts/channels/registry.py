"""Channels by the `type` that the settings give."""

from collections.abc import Mapping
from typing import Any

from evalkeel.alerts.channels.base import Channel
from evalkeel.base.errors import InputError
from evalkeel.base.hashing import content_hash
from evalkeel.base.redaction import expand_variables
from evalkeel.base.registry import Registry
from evalkeel.base.validation import build, suggest

_HERE = "evalkeel.alerts.channels"

CHANNELS: Registry[Channel] = Registry(
    "channel",
    {
        "webhook": f"{_HERE}.webhooks:Webhook",
        "slack": f"{_HERE}.webhooks:Slack",
        "feishu": f"{_HERE}.webhooks:Feishu",
        "dingtalk": f"{_HERE}.webhooks:DingTalk",
        "wecom": f"{_HERE}.webhooks:WeCom",
        "email": f"{_HERE}.mail:Email",
        "apprise": f"{_HERE}.apprise_url:AppriseUrl",
    },
)


def channel_name(entry: Mapping[str, Any]) -> str:
    """What deliveries are recorded under. It shows nothing of the address."""
    return str(entry.get("name") or f"{entry.get('type', 'channel')}-{content_hash(entry)[:6]}")


def build_channel(entry: Mapping[str, Any]) -> Channel:
    if not isinstance(kind := entry.get("type"), str):
        raise InputError(f"give the channel a 'type'. {suggest('', CHANNELS.names())}")
    options = {key: value for key, value in entry.items() if key not in ("type", "name")}
    return build(CHANNELS[kind], expand_variables(options), f"the {kind} channel")
