"""Each kind of alert, as a function of a series' history.

A check gives what is wrong now, and what was wrong and has ended, so that the state can tell a
recovery from an alert that no longer applies.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta

import numpy as np
from msgspec.structs import replace

from evalkeel.alerts.coverage import coverage_findings
from evalkeel.alerts.series import SeriesHistory
from evalkeel.alerts.timetable import feeds, next_due
from evalkeel.analysis.drift.evidence import Scores
from evalkeel.analysis.drift.levels import LATENCY, TOKENS, JumpRule, last_jump, last_spell_under
from evalkeel.analysis.drift.series import Drift, find_drift
from evalkeel.history.alert_log import Alert, Kind
from evalkeel.history.entries import IndexedRun

_CRITICAL_DROP = 0.2
_LEAST_RISE_OF_A_RATE = 0.05
_COVERAGE_TO_JUDGE_A_MEAN = 0.9
_CASES_KEPT = 100
_LEAST_GRACE = timedelta(minutes=5)
# What may have changed with a run, by its field in the history. Drift is blind to the second kind.
_OF_THE_MODEL = {"prompt": "prompt_hash", "settings": "model_hash", "version": "model_version"}
_OF_THE_TEST = {"cases": "suite_hash", "evaluator": "evaluator_hash"}


def findings(history: SeriesHistory) -> list[Alert]:
    grid, drifts = history.grid, _drifts(history)
    return [
        *(_drift(history, drift) for drift in drifts),
        *_floors(history, drifts),
        *coverage_findings(history),
        *_missed_run(history),
        *_served_model(history),
        *_rate(history, "refusals", grid.refused),
        *_rate(history, "cut_offs", grid.cut_off),
        *_jump(history, "latency", grid.latencies, LATENCY),
        *_jump(history, "tokens", grid.output_tokens, TOKENS),
    ]


def _drifts(history: SeriesHistory) -> list[Drift]:
    cases = history.grid.cases
    return find_drift(
        history.grid.scores,
        [case.category for case in cases],
        [case.group for case in cases],
        history.settings.drift,
        pinned=history.pinned,
        accepted=history.accepted("drift"),
    )


def _drift(history: SeriesHistory, drift: Drift) -> Alert:
    before, now = drift.episode.baseline, drift.episode.current
    grave = round(before - now, 6) >= _CRITICAL_DROP or now < history.settings.drift.floor <= before
    alert = _of_cases(history, "drift", drift, before, now)
    if drift.category is not None:
        alert.facts |= _totals(history, drift.episode.began)
    return replace(alert, category=drift.category, severity="critical" if grave else "warning")


def _totals(history: SeriesHistory, began: int) -> dict[str, float | None]:
    """The whole suite's score before and now, where that says more and is like with like."""
    if not (earlier := [place for place in history.sound if place < began]):
        return {}
    pair = [history.runs[earlier[-1]], history.runs[history.sound[-1]]]
    before, now = (run.report["mean_score"] for run in pair)
    several = len(pair[1].report["categories"]) > 1
    if None in (before, now) or not several or _changes(pair, 1, _OF_THE_TEST):
        return {}
    return {"total_before": before, "total_now": now}


def _rate(history: SeriesHistory, kind: Kind, marks: Scores) -> Iterator[Alert]:
    """A rise in refusals is a drop in the score 'answered', so the same test finds it."""
    if not (marks > 0).any():
        return
    cases = history.grid.cases
    for drift in find_drift(
        1 - marks,
        [""] * len(cases),
        [case.group for case in cases],
        replace(history.settings.drift, threshold=_LEAST_RISE_OF_A_RATE),
        accepted={None: _fresh_start(history, kind)},
    ):
        yield _of_cases(history, kind, drift, 1 - drift.episode.baseline, 1 - drift.episode.current)


def _of_cases(history: SeriesHistory, kind: Kind, drift: Drift, before: float, now: float) -> Alert:
    episode, broken = drift.episode, drift.broken()
    earlier = [place for place in history.sound if place < episode.began]
    alert = history.finding(
        kind,
        episode.began,
        episode.ended,
        before,
        now,
        cases=[history.grid.cases[column].id for column in broken[:_CASES_KEPT]],
        facts={
            "broken": len(broken),
            "changed": _changes(history.runs, episode.began, _OF_THE_MODEL),
            "run_before": history.runs[earlier[-1]].run_id if earlier else None,
        },
    )
    return replace(alert, status="lapsed") if episode.accepted else alert


def _changes(runs: Sequence[IndexedRun], began: int, fields: Mapping[str, str]) -> list[str]:
    """What else changed with that run, and so may be the cause."""
    before, after = runs[max(0, began - 1)], runs[began]
    return [what for what, key in fields.items() if getattr(before, key) != getattr(after, key)]


def _jump(history: SeriesHistory, kind: Kind, values: Scores, rule: JumpRule) -> Iterator[Alert]:
    start = _fresh_start(history, kind)
    if spell := last_jump(values[start:], rule, history.settings.drift.window_size):
        ended = None if spell.ended is None else start + spell.ended
        yield history.finding(kind, start + spell.began, ended, spell.baseline, spell.current)


def _fresh_start(history: SeriesHistory, kind: Kind) -> int:
    """Pinning a run as the baseline accepts its latency, tokens and rates as well."""
    return max(history.accepted(kind).get(None, 0), history.pinned.run if history.pinned else 0)


def _floors(history: SeriesHistory, drifts: Sequence[Drift]) -> Iterator[Alert]:
    settings = history.settings.drift
    categories = np.array([case.category for case in history.grid.cases], object)
    for name in history.runs[-1].report["categories"]:
        levels = np.array([_level(run, name) for run in history.runs], float)
        if not (levels < settings.floor).any():
            continue
        scores = history.grid.scores[:, categories == name]
        episodes = (drift.episode for drift in drifts if drift.category == name)
        drifting = {
            run for each in episodes for run in range(each.began, each.ended or len(levels))
        }
        if spell := last_spell_under(
            settings.floor, levels, scores, settings.window_size, drifting
        ):
            changed = _changes(history.runs, spell.began, _OF_THE_TEST)
            yield history.finding(
                "floor",
                spell.began,
                spell.ended,
                spell.baseline,
                spell.current,
                category=name,
                severity="critical",
                once=spell.baseline is None,
                facts={"floor": settings.floor, "changed": changed if spell.baseline else []},
            )


def _level(run: IndexedRun, category: str) -> float | None:
    figures = run.report["categories"].get(category)
    sound = figures and figures["coverage"] >= _COVERAGE_TO_JUDGE_A_MEAN
    return figures["mean_score"] if figures and sound else None


def _missed_run(history: SeriesHistory) -> Iterator[Alert]:
    """A run is missed once half the time to the next has gone by as well."""
    settings, last = history.settings, len(history.runs) - 1
    missed = []
    jobs = [job for job in settings.schedule if feeds(job, settings, history.runs[-1])]
    for job in jobs:
        due = next_due(job, history.runs[-1].timestamp)
        if history.now > due + max(_LEAST_GRACE, (next_due(job, due) - due) / 2):
            missed.append(due)
    if missed:
        yield history.finding("missed_run", last, None, facts={"due": min(missed).isoformat()})
    elif jobs:
        yield history.finding("missed_run", last, last)


def _served_model(history: SeriesHistory) -> Iterator[Alert]:
    """Names that take turns, as behind a load balancer, are news the first time only."""
    window = history.settings.drift.window_size
    named = [(place, run.served_model) for place, run in enumerate(history.runs)]
    served = [(place, name) for place, name in named[-2 * window :] if name]
    for turn in reversed(range(1, len(served))):
        (place, name), before = served[turn], [name for _, name in served[:turn]]
        if name not in before and len(history.runs) - place <= window:
            facts = {"before": before[-1], "now": name}
            yield history.finding("served_model", place, None, once=True, facts=facts)
            return
