"""Tell from a broken case's two traces which stage went wrong first."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Literal

import msgspec

from evalkeel.analysis.results import Trace, TracedCall, TracedSearch

Stage = Literal["retrieval", "tools", "generation", "unknown"]
STAGES: tuple[Stage, ...] = ("retrieval", "tools", "generation")

# Another passage stands in for the one that was lost if it fits the case nearly as well.
_NEARLY = 0.9
# A transcript does not say which tools only read, so their names must.
_READING = re.compile(
    r"\b(?:get|list|search|find|lookup|look|query|read|fetch|retrieve|check|view|show|describe"
    r"|browse|calculate|calculator|think|status|info|details)\b|查|搜|检索|获取|读取"
)
_WRITING = re.compile(
    r"\b(?:set|update|modify|edit|change|create|add|delete|remove|cancel|send|write|submit)\b"
)
_WORD_BREAK = re.compile("_|(?<=[a-z])(?=[A-Z])")

Numbered = list[tuple[int, TracedCall]]


class Diagnosis(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Where one case first went wrong."""

    stage: Stage
    cause: str
    """What was seen there. docs/stages.md lists the values."""
    tool: str | None = None
    """What the new run called at `step`."""
    base_tool: str | None = None
    step: int | None = None
    base_step: int | None = None
    turn: int | None = None
    """The first turn of a conversation that failed its check."""


UNKNOWN = Diagnosis("unknown", "unknown")


def diagnose(base: Trace | None, new: Trace | None) -> Diagnosis:
    """None stands for a run that kept no passages or steps at all."""
    if new is None:
        # A model that has stopped calling tools leaves nothing to keep.
        return diagnose(base, Trace()) if base and base.calls else UNKNOWN
    found = _from_both(base, new) if base else _from_new_alone(new)
    return msgspec.structs.replace(found, turn=new.turn)


def count_stages(diagnoses: Iterable[Diagnosis]) -> dict[str, int]:
    counts = Counter(each.stage for each in diagnoses)
    return {str(stage): counts[stage] for stage in dict.fromkeys([*STAGES, *counts])}


def _from_both(base: Trace, new: Trace) -> Diagnosis:
    if base.search and new.search and _lost_passage(base.search, new.search):
        return Diagnosis("retrieval", "lost")
    if _check_broke(base, new, "retrieval"):
        return Diagnosis("retrieval", "ranked")
    found = _tools(base, new)
    if new.limit_reached and new.calls and (not found or found.cause in ("skipped", "checked")):
        found = Diagnosis("tools", "limit")
    if found and not _after_failing_turn(found, base, new):
        return found
    if not new.search:
        if base.search:
            return Diagnosis("retrieval", "lost")
        return Diagnosis("generation", "calls_held" if new.calls else "answer")
    if not (
        new.search.gain or new.search.holds_reference or (base.search and base.search.passages)
    ):
        return Diagnosis("generation", "answer")
    if base.search and base.search.source < new.search.source:
        return Diagnosis("generation", "had_lower")
    return Diagnosis("generation", "had")


def _after_failing_turn(found: Diagnosis, base: Trace, new: Trace) -> bool:
    """Calls that differ after a wrong reply follow from it."""
    calls, step = (new.calls, found.step) if found.step else (base.calls, found.base_step)
    return bool(new.turn and step and calls[step - 1].turn > new.turn)


def _from_new_alone(new: Trace) -> Diagnosis:
    search = new.search
    if search and (not search.passages or (search.gain == 0 and not search.holds_reference)):
        return Diagnosis("retrieval", "lost")
    if new.checks.get("retrieval") is False:
        return Diagnosis("retrieval", "ranked")
    if new.checks.get("tools") is False:
        return _faulted(new)
    if new.search and (new.search.gain or new.search.holds_reference):
        return Diagnosis("generation", "had")
    return Diagnosis("generation", "calls_held") if new.checks.get("tools") else UNKNOWN


def _check_broke(base: Trace, new: Trace, stage: Stage) -> bool:
    return new.checks.get(stage) is False and base.checks.get(stage) is not False


def _lost_passage(base: TracedSearch, new: TracedSearch) -> bool:
    if base.gain is not None and new.gain is not None and base.gain != new.gain:
        return new.gain < base.gain
    if not base.passages or base.passages[base.source] in new.passages:
        return False
    if base.holds_reference != new.holds_reference:
        return base.holds_reference
    if (new.gain and new.holds_reference) or set(base.quotes) & set(new.quotes):
        return False
    return not (base.overlap or new.gain) or new.overlap < _NEARLY * base.overlap


def _tools(base: Trace, new: Trace) -> Diagnosis | None:
    if new.checks.get("tools") is False:
        if not _check_broke(base, new, "tools"):
            return _actions(base, new) or _lookups(base, new)
        missing, extra = _unmatched(base, new, lambda call: True)
        if new.step:  # the evaluator's step, and the base's call that it took the place of
            at = next((each for each in extra if each[0] == new.step), None)
            return _in_place_of(at, missing, extra) if at else _faulted(new)
        return _actions(base, new) or _parting(missing, extra) or _faulted(new)
    # Calls that passed their own check are right, though what they got back may not be.
    return (None if new.checks.get("tools") else _actions(base, new)) or _lookups(base, new)


def _in_place_of(
    at: tuple[int, TracedCall], missing: Numbered, extra: Numbered
) -> Diagnosis | None:
    """One of the new run's calls, against the base's call that it replaced, if any."""
    call, still_called = at[1], {each.name for _, each in extra}
    namesakes = [each for each in missing if each[1].name == call.name]
    dropped = [
        each
        for each in missing
        if each[1].name not in still_called and _is_lookup(each[1]) == _is_lookup(call)
    ]
    return _parting(namesakes or dropped, [at])


def _actions(base: Trace, new: Trace) -> Diagnosis | None:
    """The first difference among the calls that may change something."""
    missing, extra = _unmatched(base, new, lambda call: not _is_lookup(call))
    if base.state is not None and base.state == new.state:
        # The world ended the same, so other arguments and more calls did no harm.
        called = {call.name for _, call in extra if not call.failed}
        missing = [each for each in missing if each[1].name not in called]
    elif first := next((each for each in extra if not each[1].failed), None):
        return _in_place_of(first, missing, extra)
    return _parting(missing, extra) if missing else None


def _lookups(base: Trace, new: Trace) -> Diagnosis | None:
    """What the base found out and the new run did not. Extra lookups are no cause."""
    if any(call.holds_reference and not call.failed for call in new.calls):
        return None
    if new.search and (new.search.gain or new.search.holds_reference):
        return None
    missing, extra = _unmatched(base, new, _is_lookup)
    for source in _numbered(base):
        if source[1].holds_reference and not source[1].failed:
            again = [each for each in _numbered(new) if each[1].name == source[1].name]
            return _parting([source], again or extra)
    if new.checks.get("tools"):
        names = {(call.name, call.arguments) for _, call in extra if call.failed}
        missing = [each for each in missing if (each[1].name, each[1].arguments) in names]
    return _parting(missing, extra) if missing else None


def _numbered(trace: Trace) -> Numbered:
    return list(enumerate(trace.calls, 1))


def _unmatched(
    base: Trace, new: Trace, counts: Callable[[TracedCall], bool]
) -> tuple[Numbered, Numbered]:
    """The base's successful calls that the new run lacks, and the new run's others."""
    extra = [each for each in _numbered(new) if counts(each[1])]
    missing = []
    for number, call in _numbered(base):
        if not counts(call):
            continue
        if twin := next((each for each in extra if _same(call, each[1])), None):
            extra.remove(twin)
        elif not call.failed and not (_is_lookup(call) and any(_same(call, c) for c in new.calls)):
            missing.append((number, call))
    return missing, extra


def _same(base: TracedCall, new: TracedCall) -> bool:
    """A lookup in other words that finds the same is the same lookup."""
    if (base.name, base.failed) != (new.name, new.failed):
        return False
    found_the_same = base.result is not None and base.result == new.result and _is_lookup(base)
    return base.arguments == new.arguments or found_the_same


def _parting(missing: Numbered, extra: Numbered) -> Diagnosis | None:
    """What the new run did in place of the first call that is missing."""
    if not missing:
        return Diagnosis("tools", "extra", extra[0][1].name, step=extra[0][0]) if extra else None
    base_step, was = missing[0]
    namesakes = [each for each in extra if each[1].name == was.name]
    namesakes.sort(key=lambda each: (each[1].arguments != was.arguments, each[1].failed))
    others = sorted(extra, key=lambda each: each[1].failed)
    if not (namesakes or others):
        return Diagnosis("tools", "skipped", base_tool=was.name, base_step=base_step)
    step, now = (namesakes or others)[0]
    if now.name != was.name:
        cause = "other_tool"
    elif now.arguments != was.arguments:
        cause = "arguments"
    else:
        cause = "failed" if now.failed else "result"
    return Diagnosis("tools", cause, now.name, was.name, step, base_step)


def _faulted(new: Trace) -> Diagnosis:
    """Only the evaluator can tell what is wrong, such as the order or the final state."""
    if new.step and new.step <= len(new.calls):
        return Diagnosis("tools", "wrong_step", new.calls[new.step - 1].name, step=new.step)
    return Diagnosis("tools", "checked")


def _is_lookup(call: TracedCall) -> bool:
    words = _WORD_BREAK.sub(" ", call.name).lower()
    reads, writes = _READING.search(words), _WRITING.search(words)
    return reads is not None and (writes is None or reads.start() < writes.start())
