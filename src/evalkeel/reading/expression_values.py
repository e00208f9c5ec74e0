"""The value of one formula, and whether two formulas have the same value.

Formulas are evaluated at sample points rather than simplified: that is quick, and also shows when
they differ. A hostile formula can still take for ever, so this module is for worker processes.
"""

import random
import re
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy
from latex2sympy2_extended import NormalizationConfig, latex2sympy  # type: ignore[import-untyped]
from latex2sympy2_extended.latex2sympy2 import ConversionConfig  # type: ignore[import-untyped]
from sympy.core.function import AppliedUndef

from evalkeel.reading.expression_notation import WORDS

Formula = Any
"""A sympy expression."""

_POINTS = 12
_WHOLE_NUMBERS = frozenset("kmn")
_PIECEWISE = (sympy.floor, sympy.ceiling, sympy.Min, sympy.Max, sympy.Abs, sympy.Mod)
_DIGITS = 40
_NORMALIZATION = NormalizationConfig(
    basic_latex=True, units=False, malformed_operators=True, nits=False, boxed="none"
)
_CONVERSION = ConversionConfig(lowercase_symbols=False)
# What the parser would misread or refuse.
_REWRITES = [
    (r"\\frac ?(\d) ?(\d|\{[^{}]*\})|\\frac ?(\{[^{}]*\}) ?(\d)", r"\\frac{\1\3}{\2\4}"),
    (r"(?<![\w.^}])(\d+)(?: ?\\frac ?\{(\d+)\}\{(\d+)\}| (\d+)/(\d+))",
     r"(\1+\\frac{\2\4}{\3\5})"),
    (r"(?<=\d) (?=\d{3}\b)", ""),
    (r"(?<!\d)\.(?=\d)", "0."),
    (r"([\d.]+) ?\^\\circ", r"(\\frac{\1\\pi}{180})"),
    (r" ?\^\\circ", r"\\cdot\\frac{\\pi}{180}"),
    (r" ?%", r"\\cdot\\frac{1}{100}"),
    (r"C_\{?(\w+)\}?\^\{?(\w+)\}?", r"\\binom{\1}{\2}"),
    (r"(?<![\\A-Za-z])([A-Za-z])(\d+)", r"\1_{\2}"),
    (r"(?<![\\A-Za-z])([a-z]?)d(?= ?[a-z\\])", r"\1{d}"),
    (r"(\\(?:ln|log(?:_\w|_\{\w+\})?)) ?([\d.]+|[a-z])(?= ?(?:/|\\cdot|\\times))", r"\1(\2)"),
    (r"(\\(?:sin|cos|tan)) ?(\d?[a-z]|\\theta|\\alpha)(?= ?(?:\\cdot|\\times))", r"\1(\2)"),
]  # fmt: skip
# The parser takes any two numbers side by side for a mixed number: to it, 2(3) is 5.
_SIDE_BY_SIDE = re.compile(
    r"(\\(?:log|sum|prod|int|lim|sin|cos|tan|cot|sec|csc|ln)(?: ?[_^](?:\{[^{}]*\}|\w))+)"
    r"|[\d)}] ?(?=\(|\\binom|\\frac)|[)}] ?(?=\d)"
)
_REPEATING = re.compile(r"(\d*\.(\d*))\\(?:overline|bar|dot) ?\{(\d+)\}")
_UNSUPPORTED = re.compile(r"!!|(?<![\w^])\d+_|\\[lc]?dots|\.\.")


class UnreadableError(Exception):
    """The text is no formula, or it has no value."""


@lru_cache(maxsize=4096)
def parse(latex: str) -> Formula:
    """By a LaTeX grammar, so that no text is run as code. Decimals become exact fractions."""
    latex = re.sub(r"\\text ?\{ ?([A-Za-z]) ?\}", r" \1", latex)
    if WORDS.search(latex) or _UNSUPPORTED.search(latex):
        raise UnreadableError
    latex = _REPEATING.sub(
        lambda r: rf"({r[1]}0+\frac{{{r[3]}}}{{{'9' * len(r[3])}{'0' * len(r[2])}}})", latex
    )
    for pattern, new in _REWRITES:
        latex = re.sub(pattern, new, latex)
    latex = _SIDE_BY_SIDE.sub(lambda left: left[1] or rf"{left[0]}\cdot ", latex)
    try:
        formula = latex2sympy(
            latex, normalization_config=_NORMALIZATION, conversion_config=_CONVERSION
        )
    except Exception as error:  # the parser raises Exception itself
        raise UnreadableError from error
    if not isinstance(formula, sympy.Expr) or formula.is_Matrix:
        raise UnreadableError
    known = {number: sympy.Rational(str(number)) for number in formula.atoms(sympy.Float)}
    known |= {call: sympy.Symbol(str(call)) for call in formula.atoms(AppliedUndef)}
    known |= {symbol: sympy.I for symbol in formula.free_symbols if str(symbol) == "i"}
    return formula.xreplace(known).replace(
        _is_odd_root_of_negative, lambda p: -((-p.base) ** p.exp)
    )


def _is_odd_root_of_negative(formula: Formula) -> bool:
    """To sympy the cube root of -8 is complex, and at school it is -2."""
    is_root = formula.is_Pow and formula.exp.is_Rational and formula.exp.p * formula.exp.q % 2
    return bool(is_root and formula.exp.q > 1 and formula.base.is_negative)


def real_value(formula: Formula) -> Fraction | None:
    """Exact if it is rational, or else to 40 digits. None if it is no real number."""
    if formula.free_symbols:
        return None
    value = formula.doit()
    if not value.is_Rational:
        value = value.evalf(_DIGITS + 20)
        if not value.is_Float or not 1e-300 < abs(value) < 1e300:
            return None
        value = sympy.Rational(str(value.evalf(_DIGITS)))
    return Fraction(value.p, value.q)


def factors(formula: Formula) -> int:
    """How many sums and variables it multiplies, as it is written."""
    if formula.is_Mul:
        return sum(map(factors, formula.args))
    if formula.is_Pow and formula.exp.is_Integer:
        return abs(int(formula.exp)) * factors(formula.base)
    return int(bool(formula.free_symbols))


def equal(one: Formula, other: Formula, sign: int = 1) -> bool:
    """Whether they agree wherever both have a value. With `sign` -1, for negatives too."""
    return one == other or _all_zero([a - b for a, b in _samples(one, other, sign)])


def ratio_sign(one: Formula, other: Formula) -> int:
    """1 or -1 if one is a constant multiple of the other, by the constant's sign. Otherwise 0."""
    samples = list(_samples(one, other, 1))
    if any(_is_zero(a) != _is_zero(b) for a, b in samples):
        return 0
    ratios = [a / b for a, b in samples if not _is_zero(b)]
    if not _all_zero([ratio - ratios[0] for ratio in ratios]):
        return 0
    return 1 if sympy.re(ratios[0].evalf()) > 0 else -1


def _samples(one: Formula, other: Formula, sign: int) -> Iterator[tuple[Formula, Formula]]:
    symbols = sorted(one.free_symbols | other.free_symbols, key=str)
    counts = any(f.has(sympy.factorial, sympy.binomial, sympy.Sum) for f in (one, other))
    # Such functions may part ways only far from zero, where a power would take too long.
    has_steps = any(f.has(*_PIECEWISE) for f in (one, other))
    has_powers = any(p.exp.free_symbols for p in (one - other).atoms(sympy.Pow))
    reach = 4 if has_steps and not (counts or has_powers) else 1
    choose = random.Random(0)
    for turn in range(_POINTS * reach if symbols else 1):
        scale = 10 ** (turn % reach)
        point = {
            symbol: sympy.Integer(choose.randint(2, 17 * scale))
            if counts or str(symbol) in _WHOLE_NUMBERS
            else sympy.Rational(choose.randint(1, 97 * scale), 13) * choose.choice((1, sign))
            for symbol in symbols
        }
        values = one.subs(point).doit(), other.subs(point).doit()
        if not any(value.has(sympy.nan, sympy.zoo) for value in values):
            yield values


def _all_zero(differences: list[Formula]) -> bool:
    if not differences:
        raise UnreadableError
    return all(map(_is_zero, differences))


def _is_zero(number: Formula) -> bool:
    """At a higher precision a rounding error shrinks, but a tiny number keeps its size."""
    if number.is_Number:
        return bool(number == 0)
    rough, fine = abs(number.evalf(30, maxn=100)), abs(number.evalf(90, maxn=300))
    if not (rough.is_Number and fine.is_Number):
        raise UnreadableError
    return bool(fine == 0 or fine < rough * 1e-20)
