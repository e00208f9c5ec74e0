"""How one model is named and called."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec

from evalkeel.base.documents import read_document
from evalkeel.base.errors import InputError
from evalkeel.base.validation import Count, Frozen, Positive, convert

Dollars = Annotated[float, msgspec.Meta(ge=0)]
Retries = Annotated[int, msgspec.Meta(ge=0)]
ModelEntry = str | dict[str, Any]
"""A model as users write it: `provider:model`, a name from the settings, or a mapping."""


class Price(Frozen, frozen=True, kw_only=True):
    """US dollars per million tokens."""

    input: Dollars
    output: Dollars
    cached_input: Dollars | None = None
    cache_write: Dollars | None = None

    def for_call(self, input_tokens: int, service_tier: str | None = None) -> "Price":
        """A price from the settings holds for every call, unlike a list price."""
        return self


class ModelSpec(Frozen, frozen=True, kw_only=True):
    model: str
    """`provider:model`."""
    name: str = ""
    """The name in reports and series; by default the part after the provider."""
    version: str | None = None
    base_url: str | None = None
    concurrency: Count | None = None
    """The most requests in flight; by default the runner's own figure."""
    retries: Retries = 7
    timeout: Positive | None = None
    """Seconds for one whole request; by default the runner's own figure."""
    requests_per_minute: Positive | None = None
    tokens_per_minute: Positive | None = None
    price: Price | None = None
    options: dict[str, Any] = {}
    """The runner's own options, which it checks. `${NAME}` is expanded when it is built."""

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> "ModelSpec":
        """From a mapping in which the runner's options stand beside the common keys."""
        common = {key: value for key, value in fields.items() if key in cls.__struct_fields__}
        own = {key: value for key, value in fields.items() if key not in common}
        where = f"model '{fields.get('name') or fields.get('model', '')}'"
        spec = convert(common, cls, where)
        return msgspec.structs.replace(spec, options=spec.options | own)

    @property
    def provider(self) -> str:
        return self.model.partition(":")[0]

    @property
    def model_id(self) -> str:
        return self.model.partition(":")[2]

    @property
    def label(self) -> str:
        return self.name or self.model_id


def read_models(path: Path) -> list[ModelEntry]:
    """A `--models` file: a list of models, or models by name, bare or under `models`."""
    document = read_document(path)
    if isinstance(document, dict) and set(document) == {"models"}:
        document = document["models"]
    if not document:
        raise InputError(f"{path}: no models. List them like '- model: openai:gpt-5.4-mini'.")
    if isinstance(document, dict):
        named = convert(document, dict[str, ModelEntry], str(path))
        return [{"name": name} | as_fields(entry) for name, entry in named.items()]
    return convert(document, list[ModelEntry], str(path))


def as_fields(entry: ModelEntry) -> dict[str, Any]:
    return {"model": entry} if isinstance(entry, str) else entry
