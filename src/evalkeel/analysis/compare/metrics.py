"""Compare two runs metric by metric, and combine the verdicts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from statistics import fmean
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from evalkeel.analysis.compare.changes import Change, Changes, Verdict, paired_changes
from evalkeel.analysis.compare.comparison import (
    EXAMPLES,
    CaseChange,
    Comparison,
    Definition,
    MetricComparison,
    compare_results,
)
from evalkeel.analysis.compare.differences import UnsureChange, unsure_change
from evalkeel.analysis.compare.sufficiency import (
    too_few_alike,
    too_few_scored,
    too_few_shared,
    too_little,
)
from evalkeel.analysis.pairing import NO_BASE, Pair, Pairing, pairs_by_metric, scored_pairs
from evalkeel.analysis.results import CaseResult, RunResults
from evalkeel.core.score import UNNAMED
from evalkeel.record.confirmation import by_outcome, rank

_NO_METRIC = "the runs have no metric in common."


class _Column(msgspec.Struct):
    """One metric of the new run, paired with its counterpart in the base."""

    pairing: Pairing
    base_names: Counter[str]

    @property
    def has_base(self) -> bool:
        return bool(self.pairing.pairs)

    def definition(self, name: str) -> Definition:
        if not self.base_names:
            return "added"
        if any(pair.base.evaluator_hash != pair.new.evaluator_hash for pair in self.pairing.pairs):
            return "changed"
        return "same" if self.base_names.keys() & {name, UNNAMED} else "renamed"

    def sides(self, base: RunResults, new: RunResults) -> tuple[RunResults, RunResults]:
        pairs = self.pairing.pairs
        return (
            replace(base, cases=[pair.base for pair in pairs] + self.pairing.only_base),
            replace(new, cases=[pair.new for pair in pairs] + self.pairing.only_new),
        )


def compare_runs(
    base: RunResults,
    new: RunResults,
    pairing: Pairing,
    tolerance: float,
    min_coverage: float | None,
    *,
    incomplete: str | None = None,
    examples: int = EXAMPLES,
    changes: Mapping[str, Changes] | None = None,
) -> Comparison:
    """Test each metric on its own, with Bonferroni's correction, which allows any dependence.

    `incomplete` is a reason that the caller already has. A gate that stopped early gives no
    `min_coverage`, and brings `changes` by metric from its sequential tests.
    """
    if not _has_metrics(base, new):
        if min_coverage is not None:
            incomplete = incomplete or too_little(base, new, pairing, min_coverage)
        own = None if changes is None else changes.get(UNNAMED, (Change(), {}))
        return compare_results(
            base, new, pairing, tolerance, incomplete=incomplete, examples=examples, changes=own
        )
    columns, dropped = _columns(pairing, new.meta.evaluator_info.metric_names)
    tests = max(1, sum(column.has_base for column in columns.values()))

    def compare_metric(name: str, column: _Column) -> MetricComparison:
        before, after = column.sides(base, new)
        reason = incomplete
        if min_coverage is not None and column.has_base:
            reason = reason or too_little(before, after, column.pairing, min_coverage)
        found = compare_results(
            *(before, after, column.pairing, tolerance),
            incomplete=reason,
            examples=examples,
            changes=None if changes is None else changes.get(name, (Change(), {})),
            metrics=tests,
        )
        marked: dict[str, Any] = {
            key: [replace(case, metric=name) for case in getattr(found, key)]
            for key in ("broken_cases", "fixed_cases")
        }
        return MetricComparison(
            **asdict(found) | marked,
            definition=column.definition(name),
            base_name=max(column.base_names, key=column.base_names.__getitem__, default=None),
        )

    metrics = {name: compare_metric(name, column) for name, column in columns.items()}
    if min_coverage is not None:
        incomplete = incomplete or _why_incomplete(new, pairing, metrics, min_coverage)
    rows = [_shared_metrics(pair) for pair in pairing.pairs]
    means = paired_changes([(row.base, row.new) for row in rows if row], tolerance)
    whole = compare_results(
        base, new, pairing, tolerance, incomplete=incomplete, examples=0, changes=means
    )
    return _combined(whole, metrics, dropped, rows, examples)


def why_incomparable(
    base: RunResults, new: RunResults, pairing: Pairing, min_coverage: float
) -> str | None:
    """Why no answers to the new run's cases could be compared with this base."""
    if not _has_metrics(base, new):
        return too_few_scored(base, min_coverage) or too_few_alike(pairing, min_coverage)
    if reason := too_few_shared(pairing):
        return reason
    columns, _ = _columns(pairing, ())
    known = {name: column for name, column in columns.items() if column.has_base}
    for name, column in known.items():
        reason = too_few_scored(column.sides(base, new)[0], min_coverage)
        if reason := reason or too_few_alike(column.pairing, min_coverage):
            return _of_metric(name, reason)
    return None if known else _NO_METRIC


def _has_metrics(*runs: RunResults) -> bool:
    return any(run.meta.evaluator_info.metric_names for run in runs)


def _columns(pairing: Pairing, names: Iterable[str]) -> tuple[dict[str, _Column], dict[str, int]]:
    """The new run's metrics, and on how many cases each of the base's has no counterpart."""
    columns: defaultdict[str, _Column] = defaultdict(
        lambda: _Column(Pairing([], [], []), Counter())
    )
    dropped: Counter[str] = Counter()
    for pair in pairing.pairs:
        left = {metric.name for metric in pair.base.metrics} or {UNNAMED}
        for name, (base_name, own) in pairs_by_metric(pair).items():
            column = columns[name]
            if own.base is NO_BASE:
                column.pairing.only_new.append(own.new)
            else:
                column.pairing.pairs.append(own)
            if base_name:
                column.base_names[base_name] += 1
                left.discard(base_name)
        if pair.base.evaluator_hash and pair.new.evaluator_hash:
            dropped.update(sorted(left))
    for case in pairing.only_new:
        for name, result in case.by_metric().items() if case.evaluator_hash else ():
            columns[name].pairing.only_new.append(result)
    for case in pairing.only_base:
        for base_name, result in case.by_metric().items():
            for column in columns.values():
                if base_name in column.base_names:
                    column.pairing.only_base.append(result)
    return {name: columns[name] for name in (*names, *columns) if name in columns}, dict(dropped)


def _why_incomplete(
    new: RunResults, pairing: Pairing, metrics: Mapping[str, Comparison], min_coverage: float
) -> str | None:
    """A metric is named, unless the trouble is the whole run's."""
    own = [_of_metric(name, each.incomplete) for name, each in metrics.items() if each.incomplete]
    whole = too_few_scored(new, min_coverage) or too_few_shared(pairing)
    if own and not (whole and len(own) == len(metrics)):
        return own[0]
    return whole or (None if any(each.paired for each in metrics.values()) else _NO_METRIC)


def _of_metric(name: str, reason: str) -> str:
    return f"for the metric '{name}', {reason}"


class _SharedMetrics(msgspec.Struct, gc=False):
    """A case in both runs, as the mean of the metrics that can be compared."""

    base: CaseResult
    new: CaseResult
    broken: bool
    """Some metric went from pass to fail, whatever the others did."""
    fixed: bool
    unsure: UnsureChange


def _shared_metrics(pair: Pair) -> _SharedMetrics | None:
    if not (scored := scored_pairs(own for _, own in pairs_by_metric(pair).values())):
        return None
    base, new = (
        replace(side[0], scores=(fmean(each.score for each in side),))
        for side in zip(*scored, strict=True)
    )
    moves = {after.passes - before.passes for before, after in scored}
    return _SharedMetrics(base, new, -1 in moves, 1 in moves, unsure_change(scored))


def _unsure(cases: Sequence[UnsureChange]) -> UnsureChange:
    """From each case's own, over its metrics."""
    return UnsureChange(
        sum(case.cases > 0 for case in cases),
        sum(case.broken > 0 for case in cases),
        sum(case.fixed > 0 for case in cases),
        round(sum(case.delta for case in cases) / max(1, len(cases)), 12),
    )


def _combined(
    whole: Comparison,
    metrics: dict[str, MetricComparison],
    dropped: dict[str, int],
    rows: Sequence[_SharedMetrics | None],
    examples: int,
) -> Comparison:
    """`whole` describes the mean of the metrics. Every verdict comes from the metrics alone."""
    each = metrics.values()
    gone = dropped.keys() - {metric.base_name for metric in each}
    doubt: list[Verdict] = ["inconclusive"] if gone or whole.incomplete else []
    broken = Counter(row.new.category for row in rows if row and row.broken)
    fixed = Counter(row.new.category for row in rows if row and row.fixed)

    def category(name: str, change: Change) -> Change:
        own = [metric.categories[name] for metric in each if name in metric.categories]
        return replace(
            change,
            verdict=worst(part.verdict for part in own),
            adjusted_p_value=_least_p_value(own),
            broken=broken[name],
            fixed=fixed[name],
            cases_needed=None,
        )

    ids = by_outcome(
        (case_id, outcome)
        for metric in each
        for outcome, own in metric.outcomes().items()
        for case_id in own
    )
    left_out = rows.count(None)
    unscored = min(left_out, whole.unpaired.unscored)
    return replace(
        whole,
        verdict=worst([*(metric.verdict for metric in each), *doubt]),
        total_verdict=worst([*(metric.total_verdict for metric in each), *doubt]),
        adjusted_p_value=_least_p_value(each),
        broken=broken.total(),
        fixed=fixed.total(),
        detectable_drop=None,
        cases_needed=None,
        categories={name: category(name, change) for name, change in whole.categories.items()},
        broken_cases=_examples(each, "regressed", examples),
        fixed_cases=_examples(each, "improved", examples),
        confirmed=ids["confirmed"],
        unsettled=ids["unsettled"],
        flicker=ids["flicker"],
        unchecked=sorted({name for metric in each for name in metric.unchecked}),
        unpaired=replace(whole.unpaired, unscored=unscored, scored_unlike=left_out - unscored),
        rescored=max((metric.rescored for metric in each), default=0),
        unsure=_unsure([row.unsure for row in rows if row]),
        metrics=metrics,
        dropped_metrics=dropped,
    )


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """So a rise hides neither a drop nor a doubt, and `unchanged` takes every metric."""
    found = set(verdicts)
    order: tuple[Verdict, ...] = ("regressed", "inconclusive", "improved", "unchanged")
    return next((verdict for verdict in order if verdict in found), "inconclusive")


def _least_p_value(changes: Iterable[Change]) -> float | None:
    known = (change.adjusted_p_value for change in changes)
    return min((p_value for p_value in known if p_value is not None), default=None)


def _examples(metrics: Iterable[Comparison], verdict: Verdict, most: int) -> list[CaseChange]:
    """Each case once, from the metrics in turn. The confirmed lead, then those of this verdict."""

    def in_turn(decisive: bool) -> Iterator[CaseChange]:
        lists = (
            metric.broken_cases if verdict == "regressed" else metric.fixed_cases
            for metric in metrics
            if (metric.verdict == verdict) == decisive
        )
        return (case for cases in zip_longest(*lists) for case in cases if case)

    found: dict[str, CaseChange] = {}
    cases = *in_turn(decisive=True), *in_turn(decisive=False)
    for case in sorted(cases, key=lambda case: rank(case.outcome)):
        found.setdefault(case.id, case)
    return list(found.values())[:most]
