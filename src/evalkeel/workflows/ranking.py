"""Rank runs that can be compared, and refuse those that cannot."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from evalkeel.analysis.compare.sufficiency import too_few_scored
from evalkeel.analysis.leaderboard import Leaderboard, on_metric, rank
from evalkeel.analysis.pairing import pair_cases
from evalkeel.analysis.results import RunResults
from evalkeel.base.documents import read_document
from evalkeel.base.errors import InputError
from evalkeel.base.validation import suggest
from evalkeel.record.directory import ChangedRun, RunRecord, RunReference, list_runs
from evalkeel.settings.project import Settings
from evalkeel.workflows.aligning import hashed_alike
from evalkeel.workflows.metrics import check_metric
from evalkeel.workflows.sources import ComparedRun

WEIGHTS_FILE = Path("weights.yaml")
MOST_ENTRIES = 500

Weights = Mapping[str, float] | str | PathLike[str] | None

log = logging.getLogger(__name__)


def leaderboard(
    runs: Sequence[RunReference] = (),
    *,
    suite: str | None = None,
    weights: Weights = None,
    metric: str | None = None,
    settings: Settings | None = None,
    **options: Any,
) -> Leaderboard:
    """Rank `runs`, or else the latest whole run of each model and version on `suite`.

    Named runs that cannot be compared are an error. Runs that were found are left out, with the
    reason. `suite` defaults to that of the latest run, and `weights` to `weights.yaml`.
    With `metric`, that metric alone ranks the runs, and only it must be scored alike.
    """
    settings = (settings or Settings.load()).override(**options)
    folder = settings.results_dir
    chosen = runs or _latest_runs(folder, suite)
    if len(chosen) > MOST_ENTRIES:
        raise InputError(
            f"a leaderboard tests every two models, so it takes at most {MOST_ENTRIES}, and there "
            f"are {len(chosen):,}. Name the runs to rank. 'evalkeel export' lists all their scores."
        )
    found: list[ComparedRun] = []
    changed = {}
    for run in chosen:
        try:
            found.append(ComparedRun.find(run, folder, beside=found[0] if found else None))
        except ChangedRun as error:
            if runs:
                raise
            log.warning("%s", error)
            changed[RunRecord.find(run, folder).run_id] = "it fails its digest."
    sources = list({source.results.digest or id(source): source for source in found}.values())
    cases = hashed_alike(*((source.results, source.suite) for source in sources))
    results = [replace(s.results, cases=own) for s, own in zip(sources, cases, strict=True)]
    check_metric(metric, *(run.meta for run in results))
    named = [run for run in results if metric in run.meta.evaluator_info.metric_names]
    # The first run sets the standard, so those that have the metric go first.
    ordered = list({id(run): run for run in (*named, *results)}.values())
    ranked = [on_metric(run, metric, ordered[0]) for run in ordered]
    refused = changed | dict(_refusals(ranked, settings.min_coverage))
    kept = [run for run in ordered if run.meta.run_id not in refused]
    if not kept or (runs and refused):
        raise InputError(*(f"run '{run}' cannot be ranked: {why}" for run, why in refused.items()))
    standard = (
        named[0] if named else max(kept, key=lambda r: len(r.meta.evaluator_info.metric_names))
    )
    shares = _checked_weights(weights, {case.category for case in kept[0].cases})
    if shares and not any(shares.get(case.category) for case in ranked[0].cases) and metric:
        raise InputError(f"no category with the metric '{metric}' has a weight. Give one a weight.")
    return replace(rank(kept, shares, metric, standard, settings.min_coverage), left_out=refused)


def _latest_runs(results_dir: Path, suite: str | None) -> list[RunRecord]:
    """The latest whole run of each model and version, the newest first."""
    whole = [run for run in list_runs(results_dir) if run.finished and not run.meta.partial]
    if not whole:
        raise InputError(f"there is no finished run of a whole suite in {results_dir}.")
    names = {run.meta.dataset_info.name for run in whole}
    suite = suite or whole[-1].meta.dataset_info.name
    if suite not in names:
        raise InputError(f"there is no run of the suite '{suite}'. {suggest(suite, names)}")
    latest: dict[tuple[str, str | None], RunRecord] = {}
    for run in reversed(whole):
        if run.meta.dataset_info.name == suite:
            latest.setdefault((run.meta.model_info.name, run.meta.model_version), run)
    return list(latest.values())


def _refusals(runs: Sequence[RunResults], min_coverage: float) -> Iterator[tuple[str, str]]:
    """Each run that cannot be ranked, and why. The first that can sets the standard."""
    standard = None
    for run in runs:
        reason = "a gate stopped it early." if run.meta.stopped_early else None
        reason = reason or too_few_scored(run, min_coverage)
        if reason := reason or (_mismatch(standard, run) if standard else None):
            yield run.meta.run_id, reason
        else:
            standard = standard or run


def _mismatch(standard: RunResults, run: RunResults) -> str | None:
    pairing, other = pair_cases(standard.cases, run.cases), f"run '{standard.meta.run_id}'"
    if pairing.only_base or pairing.only_new:
        return (
            f"its suite differs from that of {other}: it lacks {len(pairing.only_base)} of those "
            f"cases and has {len(pairing.only_new)} others. Run both on one suite."
        )
    pairs = pairing.pairs
    if unlike := sum(pair.base.evaluator_hash != pair.new.evaluator_hash for pair in pairs):
        return (
            f"its evaluator differs from that of {other} on {unlike} cases. "
            "Score both alike with 'evalkeel rescore'."
        )
    if moved := sum(pair.base.category != pair.new.category for pair in pairs):
        return f"{moved} cases are in other categories than in {other}. Run both on one suite."
    return None


def _checked_weights(weights: Weights, categories: set[str]) -> dict[str, float] | None:
    if weights is None and not WEIGHTS_FILE.exists():
        return None
    where = "weights" if isinstance(weights, Mapping) else str(weights or WEIGHTS_FILE)
    given = weights if isinstance(weights, Mapping) else read_document(Path(where))
    if isinstance(given, Mapping) and isinstance(given.get("weights"), Mapping):
        given = given["weights"]
    if not isinstance(given, Mapping):
        raise InputError(f"{where}: write a line for each category, such as 'qa: 0.4'.")
    checked = {str(name): _weight(value, f"{where}: '{name}'") for name, value in given.items()}
    if faults := [
        f"{where}: the suite has no category '{name}'. {suggest(name, categories)}"
        for name in checked
        if name not in categories
    ]:
        raise InputError(*faults)
    if not 0 < sum(checked.values()) < math.inf:
        raise InputError(f"{where}: give at least one category a weight, such as 'qa: 0.4'.")
    if unweighted := sorted(categories - set(checked)):
        log.warning("%s has no weight for %s, so they do not count.", where, ", ".join(unweighted))
    return checked


def _weight(value: object, where: str) -> float:
    text = str(value).strip()
    with suppress(ValueError):
        weight = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if 0 <= weight < math.inf:
            return weight
    raise InputError(f"{where} has the weight {value!r}. Give 0 or more, such as 0.4 or 40%.")
