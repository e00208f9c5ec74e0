"""Work on formulas, done in worker processes: sympy is slow to import, and cannot be stopped."""

from fractions import Fraction

from evalkeel.evaluators.base import EvaluatorError
from evalkeel.evaluators.workers import call_in_process, in_process
from evalkeel.reading.found import Outcome

SECONDS = 10.0
_IMPORTS = ("evalkeel.reading.expression_equality",)


def value_of(latex: str) -> Fraction | None:
    """24 for "4!" or "n = 4!". None for "6\\sin x", or for anything else that is not one number.

    For a number key, `latex` is what `stated_formula` found. An irrational has 40 digits.
    Raises `EvaluatorError` if it cannot be read, or takes too long.
    """
    return call_in_process(_value_of, latex, seconds=SECONDS, imports=_IMPORTS)


async def same_answer(answer: str, key: str, question: str, seconds: float) -> Outcome:
    """Whether they are equal, and the reason if that is only a best guess."""
    return await in_process(_compare, answer, key, question, seconds=seconds, imports=_IMPORTS)


def _value_of(latex: str) -> Fraction | None:
    from evalkeel.reading.expression_equality import sole_value

    try:
        return sole_value(latex)
    except Exception:  # what sympy raises on nonsense has no common type
        raise EvaluatorError("the answer cannot be read as mathematics.") from None


def _compare(answer: str, key: str, question: str) -> Outcome:
    from evalkeel.reading.expression_equality import compare

    match = compare(answer, key, question)
    return match.equal, match.unsure  # a Match would bring sympy into the parent
