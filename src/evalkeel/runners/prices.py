"""Vendors' list prices."""

from evalkeel.settings.models import ModelSpec, Price


def listed_price(spec: ModelSpec) -> Price | None:
    return None
