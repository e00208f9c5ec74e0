"""The texts that an answer could rest on."""

import msgspec

from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion
from evalkeel.core.transcript import steps_of
from evalkeel.evaluators.base import EvaluatorError


def needed_sources(case: EvalSample) -> tuple[str, ...]:
    """The outputs that could hold an answer's sources, unless the case brings its own."""
    has_results = any(step.result is not None for step in steps_of(case.messages))
    return () if case.context or has_results else ("retrieved", "transcript")


def sources_of(case: EvalSample, answer: Completion) -> list[str]:
    """What the answer could rest on: its passages and tools' results, or else the `context`.

    The list is empty only if the application searched and found nothing.
    """
    passages = [passage.text or "" for passage in answer.retrieved]
    results = [
        f"{step.call.name}({msgspec.json.encode(step.call.arguments).decode()})\n{step.result}"
        for step in steps_of([*case.messages, *answer.transcript])
        if step.result is not None
    ]
    # Once the application has searched, `context` is what it should have found, not what it saw.
    given = passages if answer.searched else case.context or ()
    if sources := [*filter(str.strip, dict.fromkeys(given)), *results]:
        return sources
    if passages:
        raise EvaluatorError("the retrieved passages have no 'text' to check the answer against.")
    if not answer.searched:
        raise EvaluatorError(
            "there is nothing to check the answer against. Have the application return "
            "'retrieved' or a transcript with tools' results, or give the case a 'context'."
        )
    return []
