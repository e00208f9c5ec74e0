"""Check a run against `limits`: outright bounds, floors, and increases over a baseline.

How a command uses this:

- Before any call: `refuse_uncheckable(settings.limits, meta, categories, priced=..., base=...)`.
  `priced` says whether the model has a price: `plan.answers.client.meter.price is not None`.
- Afterwards: `checks = check_limits(settings.limits, new, base, pairing.pairs)`. Keep them in the
  result as `limits`, for JSON. They are empty when no limit is set.
- `limits_status(checks)` is the exit status that they call for: 1 if one failed, else 3 if one
  could not be checked. `report/limits.py` puts them into words.
- A gate must not pass early if `settings.limits.has_floors`: a floor takes every case.
- Flags: `cli.options.add_limits(parser, against_baseline=True)`, which `add_floors` also calls.

Only the test of an increase imports numpy, so `run` can use the rest.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from statistics import fmean, geometric_mean, median, stdev
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from evalkeel.analysis.pairing import Pair
from evalkeel.analysis.results import INSTANT_S, CaseResult, RunResults
from evalkeel.base.errors import ExitStatus, InputError
from evalkeel.base.validation import suggest
from evalkeel.core.score import UNNAMED
from evalkeel.record.meta import ModelInfo, RunMeta
from evalkeel.settings.limits import EVERY, Limits

ALPHA = 0.01
"""The chance that noise alone fails any of the limits on increases. They share it."""

SHORTEST_LATENCY_S = 0.005
"""Quicker calls count as this long in the test: such times measure the machine, not the model."""

_OUTRIGHT = {
    "max_latency_p50": "latency_p50_s",
    "max_latency_p95": "latency_p95_s",
    "max_cost": "cost",
    "max_cost_per_call": "cost",
    "max_mean_input_tokens": "input_tokens",
    "max_mean_output_tokens": "output_tokens",
}
_INCREASES = {
    "max_latency_increase": "latency_s",
    "max_cost_increase": "cost",
    "max_input_tokens_increase": "input_tokens",
    "max_output_tokens_increase": "output_tokens",
}

Reason = Literal[
    "no_latency",
    "no_cost",
    "no_tokens",
    "not_in_base",
    "too_few_pairs",
    "no_such_name",
    "not_scored",
    "stopped_early",
    "filtered_out",
    "no_baseline",
]


class LimitCheck(msgspec.Struct, frozen=True):
    """One limit, and what the run did about it."""

    key: str
    """As in the settings, such as `max_cost_increase`."""
    limit: float
    status: Literal["met", "failed", "unchecked", "skipped"]
    """`unchecked` is no pass. `skipped` is a limit that is not meant for this run."""
    name: str | None = None
    """The category or metric of a floor."""
    value: float | None = None
    """The new run's figure. For an increase it is for one call, on the paired cases."""
    base: float | None = None
    increase: float | None = None
    """As a share of `base`: 1.0 is twice as much. None where `base` is 0."""
    proven_increase: float | None = None
    """What is left of it when noise is taken off. It fails if this is over the limit."""
    cases: int | None = None
    """How many paired cases an increase rests on."""
    reason: Reason | None = None
    """Why it is `unchecked` or `skipped`."""


def check_limits(
    limits: Limits, new: RunResults, base: RunResults | None = None, pairs: Sequence[Pair] = ()
) -> list[LimitCheck]:
    """A check for each limit that is set. With no `base`, those on increases are skipped."""
    checks = [_outright(key, bound, new) for key, bound in _given(limits, _OUTRIGHT).items()]
    increases = _given(limits, _INCREASES)
    for key, allowed in increases.items():
        check = LimitCheck(key, allowed, "skipped", reason="no_baseline")
        if base:
            check = _increase(check, new, base, pairs, ALPHA / len(increases), limits.latency_noise)
        checks.append(check)
    return [*checks, *_floors(limits, new)]


def limits_status(checks: Iterable[LimitCheck]) -> ExitStatus:
    found = {check.status for check in checks}
    if "failed" in found:
        return ExitStatus.QUALITY_FAILED
    return ExitStatus.INCOMPLETE if "unchecked" in found else ExitStatus.OK


def refuse_uncheckable(
    limits: Limits,
    meta: RunMeta,
    categories: Collection[str],
    *,
    priced: bool = True,
    base: RunResults | None = None,
) -> None:
    """Raise for each limit that the run described by `meta` could never check."""
    faults = []
    if not meta.dataset_info.filters:  # they may have left the name out
        faults += unknown_floors(limits, categories, meta.evaluator_info.metric_names)
    increases = _given(limits, _INCREASES) if base else {}
    faults += unknown_costs(limits, meta.model_info, priced=priced, increases=bool(base))
    faults += [
        f"limits: '{key}' needs a figure that the baseline '{base.meta.run_id}' lacks. "
        "Promote a run that has it: one without the cache, and with a price for cost."
        for key in increases
        if base and _overall(base, _INCREASES[key]) is None
    ]
    if faults:
        raise InputError(*faults)


def unknown_costs(
    limits: Limits, model: ModelInfo | None = None, *, priced: bool = False, increases: bool = False
) -> list[str]:
    """A fault for each limit on a cost that will be unknown. Recorded answers have no `model`."""
    if not (model and model.spec):
        why = "recorded answers have no cost. --no-limits leaves out the settings' limits."
    elif priced or _may_report_cost(model):
        return []
    else:
        why = (
            f"the price of '{model.name}' is unknown. Add it to the model's settings, in dollars "
            "per million tokens: price: {input: 0.15, output: 0.6}"
        )
    keys = _given(limits, _OUTRIGHT | (_INCREASES if increases else {}))
    return [f"limits: '{key}' cannot be checked: {why}" for key in keys if "cost" in key]


def unknown_floors(
    limits: Limits, categories: Collection[str], metrics: Collection[str]
) -> list[str]:
    """A fault for each floor on a name that no case has."""
    named = [] if set(metrics) == {UNNAMED} else metrics
    return [
        f"limits: '{key}' names '{name}', which no case has. {suggest(name, names)}"
        for key, names in (("min_category_accuracy", categories), ("min_metric_accuracy", named))
        for name in getattr(limits, key)
        if name not in names and not (name == EVERY and names)
    ]


def _may_report_cost(model: ModelInfo) -> bool:
    """A user's own application can say what a call cost, and so does OpenRouter."""
    own = model.spec is not None and model.spec.provider in ("python", "object", "http")
    return own or "openrouter.ai" in (model.address or "")


def _given(limits: Limits, keys: Iterable[str]) -> dict[str, float]:
    return {key: bound for key in keys if (bound := getattr(limits, key)) is not None}


def _unknown(key: str) -> Reason:
    return "no_latency" if "latency" in key else "no_cost" if "cost" in key else "no_tokens"


def _exceeds(value: float, bound: float) -> bool:
    """By more than the six digits that a baseline keeps."""
    return value > bound and not math.isclose(value, bound, rel_tol=1e-5, abs_tol=1e-12)


def _outright(key: str, bound: float, run: RunResults) -> LimitCheck:
    value = getattr(run.calls, _OUTRIGHT[key])
    if value is None or ("latency" in key and "latency_s" not in run.case_calls.columns):
        return LimitCheck(key, bound, "unchecked", reason=_unknown(key))
    if key == "max_cost":  # neither the cache nor an early stop makes the model cheaper
        value *= run.meta.dataset_info.size * run.meta.repeats
    return LimitCheck(key, bound, "failed" if _exceeds(value, bound) else "met", value=value)


def _floors(limits: Limits, run: RunResults) -> Iterator[LimitCheck]:
    if floors := limits.min_category_accuracy:
        categories = defaultdict(list)
        for case in run.cases:
            categories[case.category].append(case)
        yield from _against("min_category_accuracy", floors, categories, run.meta)
    if floors := limits.min_metric_accuracy:
        metrics = {name: own.cases for name, own in run.by_metric().items()}
        yield from _against("min_metric_accuracy", floors, metrics, run.meta)


def _against(
    key: str, floors: dict[str, float], slices: dict[str, list[CaseResult]], meta: RunMeta
) -> Iterator[LimitCheck]:
    if EVERY in floors and slices:
        named = {name: floor for name, floor in floors.items() if name != EVERY}
        floors = dict.fromkeys(sorted(slices), floors[EVERY]) | named
    for name, floor in floors.items():
        check, cases = LimitCheck(key, floor, "unchecked", name), slices.get(name, ())
        if meta.stopped_early:
            yield replace(check, reason="stopped_early")
        elif not cases and meta.dataset_info.filters:
            yield replace(check, status="skipped", reason="filtered_out")
        elif not (scored := sum(len(case.scores) for case in cases)):
            yield replace(check, reason="not_scored" if cases else "no_such_name")
        else:
            accuracy = sum(case.passed for case in cases) / scored
            yield replace(check, status="failed" if accuracy < floor else "met", value=accuracy)


class _Estimate(NamedTuple):
    base: float
    new: float
    log_ratio: float
    error: float
    """The standard error of `log_ratio`."""
    units: int
    """Independent ones: a group of cases is one."""


def _increase(
    check: LimitCheck,
    new: RunResults,
    base: RunResults,
    pairs: Sequence[Pair],
    alpha: float,
    latency_noise: float,
) -> LimitCheck:
    """It fails if the lower end of the ratio's one-sided interval is above the allowance."""
    figure, check = _INCREASES[check.key], replace(check, status="unchecked")
    if figure not in new.case_calls.columns:
        return replace(check, reason=_unknown(check.key))
    units, before, after = _paired_values(figure, base, new, pairs)
    overall = _overall(base, figure)
    same_cases = len(pairs) == len(base.cases) == len(new.cases)
    if figure not in base.case_calls.columns and not (overall and same_cases):
        return replace(check, reason="not_in_base")
    if len(set(units)) < 2:
        return replace(check, reason="too_few_pairs")
    if overall and figure not in base.case_calls.columns:
        found = _unpaired(figure, overall, after, len(set(units)))
    else:
        found = (_latency_ratio if figure == "latency_s" else _ratio_of_sums)(units, before, after)
    check = replace(check, value=found.new, base=found.base, cases=len(after), reason=None)
    if not found.base:
        return replace(check, status="failed" if found.new else "met")
    least = math.exp(found.log_ratio - _t_quantile(1 - alpha, found.units - 1) * found.error)
    if figure == "latency_s":
        # A busy hour slows every call alike, and two runs cannot tell that from a slower model.
        least /= 1 + latency_noise
    return replace(
        check,
        status="failed" if _exceeds(least, 1 + check.limit) else "met",
        increase=found.new / found.base - 1,
        proven_increase=max(0.0, least - 1),
    )


def _overall(run: RunResults, figure: str) -> float | None:
    value: float | None = getattr(run.calls, "latency_p50_s" if figure == "latency_s" else figure)
    return value


def _paired_values(
    figure: str, base: RunResults, new: RunResults, pairs: Sequence[Pair]
) -> tuple[list[str | int], list[float], list[float]]:
    """Each pair's unit and two figures. Those of a base that keeps none by case are 0."""
    was, now = (
        dict(zip(calls.ids, calls.columns.get(figure, ()), strict=False))
        for calls in (base.case_calls, new.case_calls)
    )
    units: list[str | int] = []
    before, after = [], []
    for number, pair in enumerate(pairs):
        old, value = was.get(pair.base.id, math.nan) if was else 0.0, now.get(pair.new.id, math.nan)
        if not math.isnan(old + value):
            units.append(number if pair.new.group is None else pair.new.group)
            before.append(old)
            after.append(value)
    return units, before, after


def _latency_ratio(units: list[str | int], before: list[float], after: list[float]) -> _Estimate:
    """The geometric mean of the cases' ratios: a few stalled calls barely move it."""
    logs = [_log_latency(new) - _log_latency(old) for old, new in zip(before, after, strict=True)]
    mean = fmean(logs)
    old, new = (geometric_mean(max(s, INSTANT_S) for s in side) for side in (before, after))
    return _Estimate(old, new, mean, *_error(units, ((x - mean) / len(logs) for x in logs)))


def _log_latency(seconds: float) -> float:
    return math.log(max(seconds, SHORTEST_LATENCY_S))


def _ratio_of_sums(units: list[str | int], before: list[float], after: list[float]) -> _Estimate:
    """The ratio of the bills, in which a long answer weighs as much as it costs."""
    old, new = math.fsum(before), math.fsum(after)
    if not (old and new):
        return _Estimate(fmean(before), fmean(after), -math.inf, 0.0, len(set(units)))
    influences = (a / new - b / old for b, a in zip(before, after, strict=True))
    return _Estimate(fmean(before), fmean(after), math.log(new / old), *_error(units, influences))


def _error(units: list[str | int], influences: Iterable[float]) -> tuple[float, int]:
    """An estimate's standard error, from how far each case moves it, and the number of units."""
    sums: defaultdict[str | int, float] = defaultdict(float)
    for unit, influence in zip(units, influences, strict=True):
        sums[unit] += influence
    return math.hypot(*sums.values()) * math.sqrt(len(sums) / (len(sums) - 1)), len(sums)


def _unpaired(figure: str, base: float, after: list[float], units: int) -> _Estimate:
    """Against a baseline of format 1, which has one median or mean, taken to be as noisy."""
    if figure == "latency_s":
        new = median(after)
        log_ratio = _log_latency(new) - _log_latency(base)
        spread = stdev(map(_log_latency, after)) * math.sqrt(math.pi / 2)  # that of a median
    elif new := fmean(after):
        log_ratio, spread = math.log(new / base), stdev(after) / new
    else:
        log_ratio, spread = -math.inf, 0.0
    return _Estimate(base, new, log_ratio, spread * math.sqrt(2 / units), units)


def _t_quantile(share: float, degrees: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees, share))
