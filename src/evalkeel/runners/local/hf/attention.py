"""Attention for many sequences laid end to end, which may begin with one shared prefix.

Every other layer treats each token alone, so it runs on the packed tokens with no padding.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import torch

_SPARE_COLUMNS = 64


class Store:
    """Keys and values. A layer's are one tensor: (2, row, head, column, feature)."""

    def __init__(self) -> None:
        self.layers: dict[int, torch.Tensor] = {}
        self._rows = self._columns = 0

    def fit(self, rows: int, columns: int) -> None:
        """Grow to hold this much, or shrink where most is unused."""
        columns_wanted = columns + _SPARE_COLUMNS
        wasteful = 4 * rows * columns_wanted < self._rows * self._columns
        if rows <= self._rows and columns <= self._columns and not wasteful:
            return
        kept = (
            slice(None),
            slice(min(rows, self._rows)),
            slice(None),
            slice(min(columns, self._columns)),
        )
        self._rows, self._columns = rows, columns_wanted
        for index, old in self.layers.items():
            self.layers[index] = self._blank(old, old.shape[2], old.shape[4])
            self.layers[index][kept] = old[kept]

    def layer(self, index: int, keys: torch.Tensor) -> torch.Tensor:
        if index not in self.layers:
            self.layers[index] = self._blank(keys, keys.shape[1], keys.shape[3])
        return self.layers[index]

    def move(self, source: int, target: int, columns: int) -> None:
        for layer in self.layers.values():
            layer[:, target, :, :columns] = layer[:, source, :, :columns]

    def _blank(self, like: torch.Tensor, heads: int, features: int) -> torch.Tensor:
        return like.new_zeros(2, self._rows, heads, self._columns, features)


class Span(NamedTuple):
    """The positions `start` to `stop` of the sequence in a store's `row`.

    Its first `shared` positions are the prefix's, and take up none of the row's columns.
    """

    row: int
    shared: int
    start: int
    stop: int


class _Band:
    """Spans of one length in neighbouring rows, which attend in one operation."""

    def __init__(self, spans: Sequence[Span], device: torch.device) -> None:
        self.rows = slice(spans[0].row, spans[-1].row + 1)
        self.shared = max(span.shared for span in spans)
        self.columns = max(span.stop - span.shared for span in spans)
        self.positions = torch.tensor([range(s.start, s.stop) for s in spans], device=device)
        self._shared_by_row = torch.tensor([[span.shared] for span in spans], device=device)
        self._hidden: dict[int | None, torch.Tensor] = {}

    def hidden(self, window: int | None) -> torch.Tensor:
        """What each query must not see: (row, 1, 1, query, the prefix's keys and then its own)."""
        if window not in self._hidden:
            shared, device = self._shared_by_row, self.positions.device
            prefix = torch.arange(self.shared, device=device)
            own = torch.arange(self.columns, device=device) + shared
            # The part of the prefix that a row does not share is put in its far future.
            keys = torch.cat([prefix.where(prefix < shared, 2**40), own], 1)
            age = self.positions[:, None, None, :, None] - keys[:, None, None, None, :]
            self._hidden[window] = (age < 0) | (age >= window) if window else age < 0
        return self._hidden[window]


class Pass:
    """One forward pass: where each packed token belongs, and what it may attend to."""

    def __init__(
        self, bands: Sequence[Sequence[Span]], store: Store, prefix: Store, device: torch.device
    ) -> None:
        self._store, self._prefix = store, prefix
        self._bands = [_Band(spans, device) for spans in bands]
        spans = [span for band in bands for span in band]
        places = [(s.row, p - s.shared, p) for s in spans for p in range(s.start, s.stop)]
        self._rows, self._columns, self.positions = torch.tensor(places, device=device).T
        self.last_tokens = [end - 1 for end in accumulate(s.stop - s.start for s in spans)]

    def attend(
        self,
        index: int,
        queries: torch.Tensor,
        keys: torch.Tensor,
        values: torch.Tensor,
        window: int | None,
    ) -> torch.Tensor:
        """Takes (1, head, token, feature), and gives (1, token, head, feature)."""
        layer = self._store.layer(index, keys)
        layer[:, self._rows, :, self._columns] = torch.cat([keys, values]).permute(2, 0, 1, 3)
        prefix = self._prefix.layers.get(index)
        parts = queries[0].transpose(0, 1).split([b.positions.numel() for b in self._bands])
        results = [
            _attend(band, part, layer, prefix, window)
            for band, part in zip(self._bands, parts, strict=True)
        ]
        return torch.cat(results).view(1, -1, queries.shape[1], queries.shape[3])


def _attend(
    band: _Band, queries: torch.Tensor, layer: torch.Tensor, prefix: Any, window: int | None
) -> torch.Tensor:
    # b: row, h: key head, g: query head within it, q: query, k: key, d: feature
    keys, values = layer[:, band.rows, :, : band.columns]
    _, heads, _, features = keys.shape
    queries = queries.reshape(*band.positions.shape, heads, -1, features)
    scores = torch.einsum("bqhgd,bhkd->bhgqk", queries, keys)
    if band.shared:  # read once for all rows
        shared_keys, shared_values = prefix[:, 0, :, : band.shared]
        scores = torch.cat([torch.einsum("bqhgd,hkd->bhgqk", queries, shared_keys), scores], -1)
    scores.masked_fill_(band.hidden(window), -torch.inf)
    weights = scores.softmax(-1, dtype=torch.float32).to(values.dtype)
    result = torch.einsum("bhgqk,bhkd->bqhgd", weights[..., band.shared :], values)
    if band.shared:
        result += torch.einsum("bhgqk,hkd->bqhgd", weights[..., : band.shared], shared_values)
    return result.flatten(0, 1)


def packed_attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    packed_pass: Pass,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """In the form that transformers' `AttentionInterface` calls."""
    query = query * (scaling or query.shape[-1] ** -0.5)
    return packed_pass.attend(module.layer_idx, query, key, value, sliding_window), None
