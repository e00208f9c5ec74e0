"""The answer is equivalent to the reference's expression."""

import logging
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, Any

import msgspec

from evalkeel.base.errors import InputError
from evalkeel.base.validation import Share
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion
from evalkeel.core.score import Verdict
from evalkeel.evaluators.base import Evaluator, EvaluatorError
from evalkeel.evaluators.extraction.expressions import (
    extract_expression,
    read_expression,
    repeats_task,
)
from evalkeel.evaluators.extraction.numbers import is_bare_quantity
from evalkeel.evaluators.rules.numeric import Numeric
from evalkeel.evaluators.workers import call_in_process, in_process
from evalkeel.reading.found import no_answer, read_references, stops_in_working

_WANTED = r'an expression, such as "\frac{\sqrt{2}}{2}", "x^2 + 1" or "(0, 1]"'
_PLAIN_NUMBER = re.compile(
    r"-?(?:[\d.,]+(?:/\d+| ?\\times ?10\^\{?-?\d+\}?)?|\\[dt]?frac\{-?\d+\}\{\d+\})"
    r"(?:\\?%| ?\\text\{[^{}]*\}| [a-z]{2,})?"
)
_UNIT = re.compile(r"(?<=\S)\s*(?:\\,)?\\(?:text|mbox) ?\{[^{}]*\}(?:\^\{?\d\}?)?$")
_SECONDS = 10.0
_IMPORTS = ("math_verify",)
_NUMERIC = Numeric()


@dataclass(kw_only=True, eq=False)
class Math(Evaluator):
    timeout: Annotated[float, msgspec.Meta(ge=0.1, le=3600)] = _SECONDS
    """Seconds for one comparison. An answer that takes longer is left unscored."""
    pass_mark: Share = 1.0

    def check(self, case: EvalSample) -> None:
        for reference in read_references(case, read_expression, _WANTED):
            if not _is_number(reference) and not _is_readable(reference):
                raise InputError(
                    f"cannot read the reference {reference!r:.80} as mathematics. "
                    f"Write {_WANTED}, or use another evaluator."
                )

    async def evaluate(self, case: EvalSample, answer: Completion) -> Verdict:
        found = extract_expression(answer.text, case.question)
        if found is None or stops_in_working(answer, found.rule):
            return no_answer()
        for reference in read_references(case, read_expression, _WANTED):
            if await self._equal(found.value[0], reference, case.question):
                return found.verdict(True)
        return found.verdict(False)

    async def _equal(self, expression: str, reference: str, question: str) -> bool:
        if expression.replace(" ", "") == reference.replace(" ", ""):
            return True
        if repeats_task(expression, question):
            return False
        if _is_number(expression) and _is_number(reference):
            case = EvalSample(prompt=question, reference=reference)
            return _NUMERIC.verdict(case, expression).score == 1
        return await in_process(
            _equivalent, expression, reference, seconds=self.timeout, imports=_IMPORTS
        )


def _is_number(expression: str) -> bool:
    return bool(_PLAIN_NUMBER.fullmatch(expression) and is_bare_quantity(expression))


@lru_cache(maxsize=4096)
def _is_readable(reference: str) -> bool:
    try:
        return call_in_process(_parses, reference, seconds=_SECONDS, imports=_IMPORTS)
    except EvaluatorError:
        return False


def _parses(expression: str) -> bool:
    return bool(_parse(expression))


def _equivalent(expression: str, reference: str) -> bool:
    from math_verify import verify

    return bool(verify(_parse(reference), _parse(expression), timeout_seconds=None))


@lru_cache(maxsize=4096)
def _parse(expression: str) -> list[Any]:
    """By the LaTeX grammar alone: the library's other reader passes text to `eval`."""
    from math_verify import LatexExtractionConfig, parse

    # It warns that its own time limits are off. The worker's limit takes their place.
    logging.getLogger("math_verify").setLevel(logging.ERROR)
    config = LatexExtractionConfig(boxed_match_priority=0)
    # Its own removal of units reads 2ab and 2h as 2.
    keep_letters = replace(config.normalization_config, units=False)
    parsed: list[Any] = parse(
        f"\\boxed{{{_UNIT.sub('', expression)}}}",
        [replace(config, normalization_config=keep_letters)],
        fallback_mode="no_fallback",
        extraction_mode="first_match",
        parsing_timeout=None,
    )
    return parsed
