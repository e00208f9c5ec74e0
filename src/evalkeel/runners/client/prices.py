"""Vendors' list prices, from the genai-prices package, without the network."""

import os
import re
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from evalkeel.base.errors import InputError
from evalkeel.base.redaction import expand_variables
from evalkeel.runners.address import parse_url
from evalkeel.settings.models import ModelSpec, Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_VENDORS = {
    "openai": "openai",
    "anthropic": "anthropic",
    "azure": "azure",
    "deepseek": "deepseek",
    "gemini": "google",
    "openrouter": "openrouter",
}
# Nobody else can host these, so an unknown server that answers to the name is a gateway.
_CLOSED_MODEL = re.compile(r"gpt-\d|chatgpt|o\d\b|claude|gemini|grok|deepseek-(chat|reasoner)")
_FIELDS = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached_input": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
}


class ListedPrice:
    """A model's list price, which may depend on the prompt's length, the hour and the tier."""

    def __init__(self, model: "ModelInfo") -> None:
        self._model = model

    def for_call(
        self, input_tokens: int, service_tier: str | None = None, moment: datetime | None = None
    ) -> Price:
        """The rates for one call. The library's `calc_price` is too slow to call for each row."""
        from genai_prices.types import calc_unit_price

        context = {"service_tier": service_tier, "speed": service_tier} if service_tier else None
        listed = vars(self._model.get_prices(moment or datetime.now(UTC), context))
        return Price(
            **{
                name: float(calc_unit_price(listed[key], 1, input_tokens, 1))
                for name, key in _FIELDS.items()
                if listed.get(key) is not None
            }
        )


def listed_price(spec: ModelSpec, address: str | None = None) -> ListedPrice | None:
    """None where the price is unknown, as it is for every model that runs locally.

    A runner that was passed as an object has no provider, and is priced by its `address`.
    """
    if spec.provider in _VENDORS:
        model = spec.model_id.lower()
        url = _address(spec) if spec.provider in ("openai", "anthropic") else None
    elif spec.provider == "object" and address:
        model, url = spec.label.lower(), address
    else:
        return None
    if not (url is None or url.startswith("https://") or _CLOSED_MODEL.match(model)):
        return None
    return _look_up(model, _VENDORS[spec.provider] if url is None else None, url or "")


def _address(spec: ModelSpec) -> str | None:
    typed = spec.base_url or os.environ.get(f"{spec.provider.upper()}_BASE_URL")
    try:
        return parse_url(expand_variables(typed)).geturl() if typed else None
    except InputError:  # building the runner reports it
        return ""


def _look_up(model: str, vendor: str | None, url: str) -> ListedPrice | None:
    from genai_prices.data_snapshot import get_snapshot  # slow to import

    snapshot = get_snapshot()
    vendor = vendor or next(
        (p.id for p in snapshot.providers if re.match(p.api_pattern, url)), None
    )
    if not (vendor or _CLOSED_MODEL.match(model)):
        return None
    try:
        found = snapshot.find_provider_model(model, None, vendor, None)[1]
    except LookupError:
        return None
    rates = found.get_prices(datetime.now(UTC))
    by_tokens_alone = not (rates.requests_kcount or rates.output_reasoning_mtok)
    return (
        ListedPrice(found) if rates.input_mtok and rates.output_mtok and by_tokens_alone else None
    )
