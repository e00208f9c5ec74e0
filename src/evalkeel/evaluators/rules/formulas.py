"""Work on formulas, done in worker processes: sympy is slow to import, and cannot be stopped."""

from fractions import Fraction

from evalkeel.evaluators.workers import call_in_process, in_process

SECONDS = 10.0
_IMPORTS = ("evalkeel.reading.expression_equality",)


def value_of(latex: str) -> Fraction | None:
    """24 for "4!" or "n = 4!". None for "6\\sin x", or for anything else that is not one number.

    For a number key, `latex` is what `stated_formula` found. An irrational has 40 digits.
    """
    return call_in_process(_value_of, latex, seconds=SECONDS, imports=_IMPORTS)


async def same_answer(answer: str, key: str, question: str, seconds: float) -> tuple[bool, str]:
    """Whether they are equal, and the reason if that is only a best guess."""
    return await in_process(_compare, answer, key, question, seconds=seconds, imports=_IMPORTS)


def _value_of(latex: str) -> Fraction | None:
    from evalkeel.reading.expression_equality import sole_value

    return sole_value(latex)


def _compare(answer: str, key: str, question: str) -> tuple[bool, str]:
    from evalkeel.reading.expression_equality import compare
    from evalkeel.reading.numbers import read_number
    from evalkeel.reading.question import Question

    match = compare(answer, key, question, Question(question).asking, read_number)
    return match.equal, match.unsure  # a Match would bring sympy into the parent
