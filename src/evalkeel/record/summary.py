"""`report.json`: a pure function of a run's meta and rows, in one pass and little memory."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, TypedDict

from evalkeel.record.meta import RunMeta
from evalkeel.record.row import Row
from evalkeel.record.tally import Figures, Tally

_PASS_AT = (1, 2, 3, 5, 10, 20, 50, 100)


class Latency(TypedDict):
    mean: float | None
    p50: float | None
    p90: float | None
    p95: float | None
    p99: float | None


class Report(Figures):
    run_id: str
    timestamp: str
    suite: str
    model: str
    model_version: str | None
    evaluator: str
    partial: bool
    stop_error: str | None
    repeats: int
    sampled: bool
    score_label: str
    consistency: float | None
    """With repeats: the chance that two answers to one case are the same."""
    pass_at_k: dict[str, float]
    aggregate: Any
    categories: dict[str, Figures]
    difficulties: dict[str, Figures]
    tags: dict[str, Figures]
    errors: dict[str, int]
    flags: dict[str, int]
    latency: Latency
    first_token: Latency
    tokens: dict[str, int | None]
    cost: float | None
    """US dollars for the model and its judges; None if any part is unknown."""
    judge_cost: float | None
    digest: str | None


def summarise(meta: RunMeta, rows: Iterable[Row], digest: str | None) -> Report:
    """The rows of one case must come together."""
    cells: defaultdict[tuple[str, str, tuple[str, ...]], Tally] = defaultdict(Tally)
    calls, repeats = _Calls(), _Repeats(meta.repeats)
    for _, together in groupby(rows, attrgetter("id")):
        case_rows = list(together)
        scored = passed = 0
        score_sum = 0.0
        for row in case_rows:
            calls.add(row)
            if row.score is not None:
                scored += 1
                passed += row.passed or 0
                score_sum += row.score
        cell = cells[row.category, row.difficulty, row.tags]
        cell.add_case(len(case_rows), scored, passed, score_sum, row.group)
        if meta.repeats > 1:
            repeats.add(case_rows, scored, passed)

    def sliced(names_of: Any) -> dict[str, Figures]:
        slices: defaultdict[str, Tally] = defaultdict(Tally)
        for key, tally in cells.items():
            for name in names_of(*key):
                slices[name].merge(tally)
        return {name: slices[name].figures() for name in sorted(slices)}

    # A rescore pays for its judges alone.
    model_cost = 0.0 if meta.kind == "rescore" else calls.cost
    return Report(
        run_id=meta.run_id,
        timestamp=meta.timestamp.isoformat(),
        suite=meta.dataset_info.name,
        model=meta.model_info.name,
        model_version=meta.model_version,
        evaluator=meta.evaluator_info.name,
        **sliced(lambda *_: [""]).get("", Tally().figures()),
        partial=meta.partial,
        stop_error=meta.stop_error,
        repeats=meta.repeats,
        sampled=meta.sampled,
        score_label=_score_label(meta),
        consistency=_mean(repeats.agreement),
        pass_at_k={str(k): _mean(chances) or 0.0 for k, chances in repeats.pass_at.items()},
        aggregate=meta.evaluator_info.aggregate,
        categories=sliced(lambda category, _, __: [category]),
        difficulties=sliced(lambda _, difficulty, __: [difficulty]),
        tags=sliced(lambda _, __, tags: set(tags)),
        errors={status: calls.errors[status] for status in ("model_error", "evaluator_error")},
        flags=dict(sorted(calls.flags.items())),
        latency=percentiles(calls.latencies),
        first_token=percentiles(calls.first_tokens),
        tokens={kind: calls.tokens.get(kind) for kind in _TOKEN_KINDS},
        cost=_dollars(model_cost + calls.judge_cost),
        judge_cost=_dollars(calls.judge_cost),
        digest=digest,
    )


def _score_label(meta: RunMeta) -> str:
    kind = "sample" if meta.sampled else "answer"
    return (
        f"one {kind} per case" if meta.repeats == 1 else f"mean of {meta.repeats} {kind}s per case"
    )


_TOKEN_KINDS = ("input", "output", "cached", "reasoning", "judge_input", "judge_output")


class _Calls:
    """Errors, time, tokens and money. An unknown cost is NaN here, which spreads to the sum."""

    def __init__(self) -> None:
        self.errors: Counter[str] = Counter()
        self.flags: Counter[str] = Counter()
        self.tokens: defaultdict[str, int] = defaultdict(int)
        self.latencies = array("d")
        self.first_tokens = array("d")
        self.cost = self.judge_cost = 0.0

    def add(self, row: Row) -> None:
        if row.status != "scored":
            self.errors[row.status] += 1
        if row.flags:
            self.flags.update(row.flags)
        if row.latency_s is not None:
            self.latencies.append(row.latency_s)
        if row.first_token_s is not None:
            self.first_tokens.append(row.first_token_s)
        if row.prediction is not None:
            self.cost += math.nan if row.cost is None else row.cost
        counts = [row.input_tokens, row.output_tokens, row.cached_tokens, row.reasoning_tokens]
        if judges := row.judge_usage:
            counts += judges.input_tokens, judges.output_tokens
            self.judge_cost += math.nan if judges.cost is None else judges.cost
        for kind, count in zip(_TOKEN_KINDS, counts, strict=False):
            if count is not None:
                self.tokens[kind] += count


class _Repeats:
    def __init__(self, repeats: int) -> None:
        self._sizes = sorted({k for k in _PASS_AT if k < repeats} | {repeats})
        self.agreement = array("d")
        self.pass_at: defaultdict[int, array[float]] = defaultdict(lambda: array("d"))

    def add(self, rows: list[Row], scored: int, passed: int) -> None:
        answers = Counter(
            (row.prediction.strip(), repr(row.tool_calls))
            for row in rows
            if row.prediction is not None
        )
        if pairs := math.comb(answers.total(), 2):
            self.agreement.append(sum(math.comb(same, 2) for same in answers.values()) / pairs)
        for k in self._sizes:
            if k <= scored:
                self.pass_at[k].append(1 - math.comb(scored - passed, k) / math.comb(scored, k))


def _dollars(amount: float) -> float | None:
    return None if math.isnan(amount) else round(amount, 10)


def _mean(values: Sequence[float]) -> float | None:
    return round(math.fsum(values) / len(values), 12) if values else None


def percentiles(values: Sequence[float]) -> Latency:
    ordered = sorted(values)

    def at(share: float) -> float | None:
        """Interpolated between neighbours, as numpy and pandas do."""
        if not ordered:
            return None
        position = share * (len(ordered) - 1)
        low, high = ordered[math.floor(position)], ordered[math.ceil(position)]
        return round(low + (high - low) * (position % 1), 6)

    return Latency(mean=_mean(ordered), p50=at(0.5), p90=at(0.9), p95=at(0.95), p99=at(0.99))
