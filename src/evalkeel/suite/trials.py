"""Recorded trials: several rows with one id, each another answer to the same case."""

from collections.abc import Sequence

from evalkeel.core.case import EvalSample

_OWN = ("response", "retrieved", "transcript", "state", "metadata", "trials")
_SHARED = [name for name in EvalSample.__struct_fields__ if name not in _OWN]


def trial_of(case: EvalSample) -> str | None:
    """The row's `trial`, if it is a recorded answer and has one."""
    trial = case.metadata.get("trial")
    return str(trial) if case.is_recorded and trial not in (None, "") else None


def first_difference(trial: EvalSample, other: EvalSample) -> str | None:
    """A field that the trials of one case must share, and these do not."""
    return next((name for name in _SHARED if getattr(trial, name) != getattr(other, name)), None)


def as_one_case(trials: Sequence[EvalSample]) -> EvalSample:
    """The case that holds these trials. Its metadata is what they all have in common."""
    first = trials[0]
    common = {
        key: value
        for key, value in first.metadata.items()
        if all(key in trial.metadata and trial.metadata[key] == value for trial in trials)
    }
    shared = {name: getattr(first, name) for name in _SHARED}
    return EvalSample(**shared, metadata=common, trials=tuple(trials))
