"""Vendors' list prices, from the genai-prices package, without the network.

Loading that package takes about as long as a whole small run, so what was looked up is kept in
the user's cache folder until the package changes.
"""

import os
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from evalkeel import __version__
from evalkeel.base.errors import InputError
from evalkeel.base.files import write_json
from evalkeel.base.hashing import content_hash
from evalkeel.base.redaction import expand_variables
from evalkeel.runners.http_address import parse_url
from evalkeel.settings.models import ModelSpec, Price

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice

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


class _Period(msgspec.Struct, frozen=True):
    tiers: list[tuple[int, Price]]
    """Each holds for a whole call whose prompt has more tokens than its number."""
    since: date = date.min
    hours: tuple[time, time] | None = None

    def covers(self, moment: datetime) -> bool:
        if self.hours is None:
            return moment.date() >= self.since
        start, end = self.hours
        now = moment.timetz()
        return start <= now < end if start <= end else not end <= now < start


class ListedPrice(Price, frozen=True, kw_only=True):
    """The price of a short prompt now. Some vendors charge by a prompt's length, or the hour."""

    periods: list[_Period]

    def for_call(self, input_tokens: int, moment: datetime | None = None) -> Price:
        return _price_at(self.periods, input_tokens, moment)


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
    vendor = _VENDORS[spec.provider] if url is None else ""
    if not (url is None or url.startswith("https://") or _CLOSED_MODEL.match(model)):
        return None
    if not (periods := _remembered(model, vendor, url)):
        return None
    return ListedPrice(**msgspec.structs.asdict(_price_at(periods, 0, None)), periods=periods)


def _address(spec: ModelSpec) -> str | None:
    typed = spec.base_url or os.environ.get(f"{spec.provider.upper()}_BASE_URL")
    try:
        return parse_url(expand_variables(typed)).geturl() if typed else None
    except InputError:  # building the runner reports it
        return ""


def _price_at(periods: list[_Period], input_tokens: int, moment: datetime | None) -> Price:
    moment = moment or datetime.now(UTC)
    period = next((p for p in reversed(periods) if p.covers(moment)), periods[0])
    return next(price for over, price in reversed(period.tiers) if input_tokens > over)


def _remembered(model: str, vendor: str, url: str | None) -> list[_Period]:
    from platformdirs import user_cache_path

    # Reading the package's version would cost more than the rest of this; its files' times do.
    package = find_spec("genai_prices")
    installed = Path(package.origin).stat().st_mtime_ns if package and package.origin else None
    public_url = url if url and url.startswith("https://") else None
    key = content_hash([__version__, installed, model, vendor, public_url])
    path = user_cache_path("evalkeel") / "prices" / f"{key}.json"
    with suppress(OSError, ValueError):
        return msgspec.json.decode(path.read_bytes(), type=list[_Period])
    periods = _look_up(model, vendor, public_url)
    with suppress(OSError):
        write_json(path, periods)
    return periods


def _look_up(model: str, vendor: str, url: str | None) -> list[_Period]:
    from genai_prices.data_snapshot import get_snapshot
    from genai_prices.types import ConditionalPrice, StartDateConstraint

    snapshot = get_snapshot()
    if url and not vendor:
        vendor = next((p.id for p in snapshot.providers if re.match(p.api_pattern, url)), "")
    if not (vendor or _CLOSED_MODEL.match(model)):
        return []
    try:
        prices = snapshot.find_provider_model(model, None, vendor or None, None)[1].prices
    except LookupError:
        return []
    periods = []
    for entry in prices if isinstance(prices, list) else [ConditionalPrice(prices=prices)]:
        if not (tiers := _tiers(entry.prices)):
            return []
        if (when := entry.constraint) is None:
            periods.append(_Period(tiers))
        elif isinstance(when, StartDateConstraint):
            periods.append(_Period(tiers, since=when.start_date))
        else:
            periods.append(_Period(tiers, hours=(when.start_time, when.end_time)))
    return periods


def _tiers(prices: "ModelPrice") -> list[tuple[int, Price]]:
    """None are given for a model that is listed without a price, or not charged by tokens alone."""
    from genai_prices.types import TieredPrices

    if not (prices.input_mtok and prices.output_mtok):
        return []
    if prices.requests_kcount or prices.output_reasoning_mtok:
        return []
    steps: dict[str, dict[int, float]] = {}
    for name, listed_name in _FIELDS.items():
        rate = getattr(prices, listed_name)
        if isinstance(rate, TieredPrices):
            steps[name] = {-1: float(rate.base)} | {t.start: float(t.price) for t in rate.tiers}
        elif rate is not None:
            steps[name] = {-1: float(rate)}
    return [
        (
            over,
            Price(**{n: rates[max(s for s in rates if s <= over)] for n, rates in steps.items()}),
        )
        for over in sorted({start for rates in steps.values() for start in rates})
    ]
