"""A run without its text: what comparisons need, and what a baseline file keeps."""

from array import array
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, filterfalse, groupby, pairwise
from math import isnan, nan
from operator import attrgetter
from statistics import fmean, geometric_mean
from typing import TYPE_CHECKING, Any

import msgspec

from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Flag
from evalkeel.core.score import UNNAMED, Score
from evalkeel.record.confirmation import Outcome
from evalkeel.record.meta import RunMeta
from evalkeel.record.row import Row, combined_hash
from evalkeel.record.summary import percentiles, scores_by_metric

if TYPE_CHECKING:
    from evalkeel.evaluators.scoring import Metric


@lru_cache(4096)
def _one_copy(value: Any) -> Any:
    """A million cases have only a few categories, evaluators and scores among them."""
    return value


class MetricResult(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One named metric of one case, over its repeats."""

    name: str
    evaluator_hash: str
    scores: tuple[float, ...]
    passed: int
    flags: tuple[str, ...] = ()
    """The evaluator's own."""


class TracedSearch(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """What an application retrieved for one answer."""

    passages: tuple[str, ...] = ()
    """A hash of each, best first."""
    source: int = 0
    """The index of the one that a right answer would rest on."""
    quotes: tuple[str, ...] = ()
    """Where that one holds the reference: hashes of it with the words on each side."""
    overlap: float = 0.0
    """The share of the question's and the reference's terms that it has."""
    gain: float | None = None
    """The sum of the passages' grades, where the case has `relevant`."""

    @property
    def holds_reference(self) -> bool:
        return bool(self.quotes)


class TracedCall(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One tool call. Its arguments and result are hashes."""

    name: str
    arguments: str
    result: str | None = None
    failed: bool = False
    holds_reference: bool = False
    turn: int = 1


class Trace(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """How an answer came about, without any text but the tools' names."""

    search: TracedSearch | None = None
    calls: tuple[TracedCall, ...] = ()
    state: str | None = None
    """A hash of the final state."""
    checks: dict[str, bool] = {}
    """For each stage that has metrics of its own, whether they all passed."""
    step: int | None = None
    """The first call that `trajectory` found fault with."""
    turn: int | None = None
    """The first turn that failed its check."""
    limit_reached: bool = False


def has_trace(row: Row) -> bool:
    """Whether the row shows how its answer came about."""
    if row.retrieved or row.transcript or row.tool_calls or row.state is not None:
        return True
    return bool(row.flags) and Flag.NOTHING_RETRIEVED in row.flags


class CaseResult(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    case_hash: str
    evaluator_hash: str
    category: str
    scores: tuple[float, ...]
    """Of the repeats that were scored; there may be none."""
    passed: int
    """How many of those passed."""
    group: str | None = None
    flags: tuple[str, ...] = ()
    """Those of every repeat, so one may come several times."""
    metrics: tuple[MetricResult, ...] = ()
    """Empty where the case has just its one evaluator."""
    must_pass: bool = False
    must_pass_failed: bool = False
    trace: Trace | None = None
    """Only a baseline file keeps it. A run's is made from its rows when the case breaks."""

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "CaseResult":
        """From the rows of one case."""
        first = rows[0]
        evaluator_hash, scores, passed, flags = _over_repeats(rows)
        by_name = scores_by_metric(rows).items() if first.scores else ()
        return cls(
            first.id,
            first.case_hash,
            _one_copy(evaluator_hash),
            _one_copy(first.category),
            _one_copy(scores),
            passed,
            first.group,
            flags and _one_copy(flags),
            _one_copy(tuple(MetricResult(n, *_over_repeats(s)) for n, s in by_name))
            if by_name
            else (),
            first.must_pass,
            first.must_pass and any(row.must_pass_failed for row in rows),
        )

    @classmethod
    def unasked(
        cls, case: EvalSample, meta: RunMeta, metrics: Sequence["Metric"] = ()
    ) -> "CaseResult":
        """A case without answers. `metrics` are those that would score it, where known."""
        named = () if [metric.name for metric in metrics] == [UNNAMED] else metrics
        return cls(
            case.id,
            case.content_hash(meta.prompt_info.variables),
            combined_hash([metric.hash for metric in metrics]) if metrics else "",
            case.category,
            (),
            0,
            case.group,
            metrics=_one_copy(tuple(MetricResult(each.name, each.hash, (), 0) for each in named)),
            must_pass=case.must_pass or any(metric.must_pass for metric in metrics),
        )

    def by_metric(self) -> dict[str, "CaseResult"]:
        """The case as each of its metrics alone scores it. An only evaluator is `UNNAMED`."""
        if not self.metrics:
            return {UNNAMED: self}
        evaluators = {flag for metric in self.metrics for flag in metric.flags}
        answers = tuple(flag for flag in self.flags if flag not in evaluators)
        return {
            each.name: CaseResult(
                *(self.id, self.case_hash, each.evaluator_hash, self.category),
                *(each.scores, each.passed, self.group, answers + each.flags),
            )
            for each in self.metrics
        }

    def scored_by(self, evaluator_hash: str) -> "CaseResult | None":
        """Its result from this evaluator, whatever the metric was called then."""
        results = self.by_metric().values()
        return next((each for each in results if each.evaluator_hash == evaluator_hash), None)

    @property
    def score(self) -> float:
        return sum(self.scores) / len(self.scores)

    @property
    def passes(self) -> bool:
        """Whether most of its scored repeats passed."""
        return 2 * self.passed > len(self.scores)


def _over_repeats(
    outcomes: Sequence[Row | Score],
) -> tuple[str, tuple[float, ...], int, tuple[str, ...]]:
    """The evaluator's hash, the scores, the number that passed, and the flags."""
    scores: tuple[float, ...] = ()
    flags: tuple[str, ...] = ()
    passed = 0
    evaluator_hash = first = outcomes[0].evaluator_hash
    for outcome in outcomes:
        flags += outcome.flags
        if outcome.score is not None:
            scores += (outcome.score,)
            passed += outcome.passed or 0
        if outcome.evaluator_hash != first:  # it changed before a resume
            evaluator_hash = f"{first}+{outcome.evaluator_hash}"
    return evaluator_hash, scores, passed, flags


class CallFigures(msgspec.Struct, frozen=True):
    """Tokens and cost are means for one call. Cached rows say nothing of latency or cost."""

    latency_p50_s: float | None
    latency_p95_s: float | None
    input_tokens: float | None
    output_tokens: float | None
    cost: float | None = None
    """US dollars for the model alone, without its judges."""


FIGURES = ("latency_s", "cost", "input_tokens", "output_tokens")
_figures_of = attrgetter(*FIGURES)
_SPENT_BY_A_CALL = ("latency_s", "cost")
_MOSTLY = 0.95
INSTANT_S = 1e-6
"""Stands for a latency of 0, which has no logarithm."""


class CaseCalls(msgspec.Struct, frozen=True):
    """Each case's `FIGURES` over its repeats, NaN where unknown.

    They are columns apart from `CaseResult`, which two runs share wherever their scores agree.
    """

    ids: list[str] = []
    columns: dict[str, "array[float]"] = {}


class _CallTally:
    def __init__(self) -> None:
        self._values = array("d")
        """The `FIGURES` of one row after another, NaN where unknown."""
        self._ends = array("I")
        """How many rows there are up to the end of each case."""
        self._rows = self._answers = self._cached = 0

    def add_case(self, rows: Sequence[Row]) -> None:
        for row in rows:
            latency, cost, sent, received = _figures_of(row)
            self._answers += row.prediction is not None
            if row.flags and Flag.CACHED in row.flags:
                self._cached += 1
                latency = cost = None
            self._values.extend(
                (
                    nan if latency is None else latency,
                    nan if cost is None else cost,
                    nan if sent is None else sent,
                    nan if received is None else received,
                )
            )
        self._rows += len(rows)
        self._ends.append(self._rows)

    def finish(self, cases: Sequence[CaseResult]) -> tuple[CallFigures, CaseCalls]:
        columns, means = {}, {}
        for place, figure in enumerate(FIGURES):
            values = self._values[place :: len(FIGURES)]
            known = array("d", filterfalse(isnan, values))
            if figure == "latency_s":
                latency = percentiles(known)
            # A stray reply without its usage is borne. With many, the rest may not be typical.
            due = self._answers - self._cached * (figure in _SPENT_BY_A_CALL)
            if len(known) >= max(1, _MOSTLY * due):
                columns[figure], means[figure] = self._by_case(figure, values), fmean(known)
        per_call = map(means.get, ("input_tokens", "output_tokens", "cost"))
        return (
            CallFigures(latency["p50"], latency["p95"], *per_call),
            CaseCalls([case.id for case in cases] if columns else [], columns),
        )

    def _by_case(self, figure: str, values: "array[float]") -> "array[float]":
        if self._rows == len(self._ends):
            return array("f", values)
        column = array("f")
        for start, end in pairwise(chain([0], self._ends)):
            if not (known := list(filterfalse(isnan, values[start:end]))):
                column.append(nan)
            elif figure == "latency_s":  # its expected logarithm is the same for any repeats
                column.append(geometric_mean([max(value, INSTANT_S) for value in known]))
            else:
                column.append(fmean(known))
        return column


class RunResults(msgspec.Struct, frozen=True):
    meta: RunMeta
    digest: str | None
    calls: CallFigures
    cases: list[CaseResult]
    case_calls: CaseCalls = CaseCalls()
    traced: bool = False
    """Some row has passages, steps or a state."""
    outcomes: dict[tuple[str, str], Outcome] = {}
    """Of the cases that were asked again, by id and evaluator's hash."""

    @classmethod
    def of(
        cls,
        meta: RunMeta,
        rows: Iterable[Row],
        digest: str | None,
        beside: "RunResults | None" = None,
    ) -> "RunResults":
        """A case's rows must come together. What it has in common with `beside` is shared."""
        cases, calls, traced = [], _CallTally(), False
        twins = {case.id: case for case in beside.cases} if beside else {}
        for _, together in groupby(rows, attrgetter("id")):
            case_rows = list(together)
            case = CaseResult.of(case_rows)
            if (twin := twins.get(case.id)) and twin.case_hash == case.case_hash:
                case.id, case.case_hash = twin.id, twin.case_hash
            cases.append(twin if twin and twin == case else case)
            calls.add_case(case_rows)
            traced = traced or any(map(has_trace, case_rows))
        figures, by_case = calls.finish(cases)
        return cls(meta, digest, figures, cases, by_case, traced)

    def by_metric(self) -> dict[str, "RunResults"]:
        """The run as each metric alone scores it, on the cases that have it. Empty with none."""
        columns: dict[str, list[CaseResult]] = {
            n: [] for n in self.meta.evaluator_info.metric_names
        }
        for case in self.cases if columns else ():
            for name, result in case.by_metric().items():
                if name in columns:
                    columns[name].append(result)
        return {name: msgspec.structs.replace(self, cases=own) for name, own in columns.items()}

    @property
    def coverage(self) -> float:
        rows = len(self.cases) * self.meta.repeats
        return sum(len(case.scores) for case in self.cases) / max(1, rows)


def mean_score(cases: Iterable[CaseResult]) -> float | None:
    """The headline score: repeats are averaged first, and unscored cases left out."""
    scores = array("d", (case.score for case in cases if case.scores))
    return fmean(scores) if scores else None
