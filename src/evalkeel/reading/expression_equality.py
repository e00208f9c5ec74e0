"""Whether an answer in mathematics is the key's: as lists, as sets of numbers, part by part."""

import re
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import sympy

from evalkeel.base.language import HAN
from evalkeel.reading.expression_notation import (
    FUNCTIONS,
    NAME,
    OR,
    THOUSANDS,
    Part,
    bracketed,
    parts,
    split,
)
from evalkeel.reading.expression_values import (
    Formula,
    UnreadableError,
    equal,
    factors,
    parse,
    ratio_sign,
    real_value,
)
from evalkeel.reading.found import best
from evalkeel.reading.normalising import normalize, plain
from evalkeel.reading.numbers import read_number
from evalkeel.reading.quantities import Quantity
from evalkeel.reading.question import read_question
from evalkeel.reading.tolerance import Target

_ASKS_ORDER = re.compile(
    r"respectively|\b(?:in|ing|that|this) order\b(?! (?:to|for))|\bsort|(?:least|smallest) to"
    r"|(?:greatest|largest) to|分别|依次|顺序|排[序列]|从[大小]到",
    re.I,
)
_ASKS_ALL = re.compile(r"\b(?:all|solve|roots|solutions|zeros|possible)\b|所有|[解根]|可能", re.I)
_ASKS_SEVERAL = re.compile(r"(?:\)|\b[A-Za-z]),? ?(?:and|和|与) ?[A-Za-z]\b|\beach\b", re.ASCII)
_ASKS_EQUATION = re.compile(r"\bequations? (?:of|for) \w\w|的\w{0,4}方程", re.I)
_ASKS_EXACT = re.compile(r"\bexact|simplest|radical|in terms of|fraction|精确值|最简|根号", re.I)
_ASKS_RANGE = re.compile(r"inequalit|interval|\brange|domain|不等式|区间|范围|[值义]域", re.I)
_ASKS_FACTORS = re.compile(r"\bfactor(?:i[sz]e)?\b(?! of)|因式分解|分解因式", re.I)
_ASKS_EXPANSION = re.compile(r"\bexpand|展开(?!式)", re.I)
_QUALIFIES = re.compile(r"\b(?:or|least|most|than|not|wrong)\b|以[上下内]|至[少多]|不")
_UNIT = re.compile(
    r"(?:(?<=[\d})a-z]) ?\\text ?\{ ?[^\d{}]+\}"
    r"(?:[ /]|\^-?\d|\^\{-?\d\}|\\cdot|\\text ?\{[^\d{}]+\})*"
    rf"|(?<=[\d}})])(?: ?[{HAN}]+|(?:st|nd|rd|th)\b[A-Za-z ]*|_\{{?\d+\}}?"
    rf"| (?!{FUNCTIONS})[A-Za-z]+(?:[ /][A-Za-z]+)*(?:\^\{{?[23]\}}?)?))$"
)
_DECIMAL = re.compile(r"-?(\d*)(?:\.(\d+))?(?: ?\\(?:times|cdot) ?10\^\{?(-?\d{1,3})\}?)?( ?%)?")
_MARK = re.compile(r" ?(?:%|\^\\circ(?: ?[CF])?)$")
_IS_TEXT = re.compile(rf"[A-Za-z]{{2}} [a-z]{{2}}|\\text|[{HAN}]|dots|\.\.")
_SIGNS = {"<": "<", ">": ">", r"\le": "<=", r"\ge": ">=", r"\ne": "!=", "=": "=="}
_FLIPPED = {"<": ">", ">": "<", r"\le": r"\ge", r"\ge": r"\le", r"\ne": r"\ne", "=": "="}


class Match(NamedTuple):
    equal: bool
    unsure: str = ""
    """Why `equal` is only a best guess."""


SAME, DIFFERENT = Match(True), Match(False)
_UNREADABLE = Match(False, "the answer or the key cannot be read as mathematics")


def compare(answer: str, key: str, question: str) -> Match:
    """The answer and the key are from `to_latex`."""
    asked = read_question(question)
    comparison = _Comparison(asked.text, asked.asking, key)
    # 1,250 is one number or two.
    joined = [THOUSANDS.sub(lambda n: n[0].replace(",", ""), text) for text in (answer, key)]
    readings = dict.fromkeys([(answer, key), (joined[0], joined[1])])
    try:
        return _best(comparison.answers(*reading) for reading in readings)
    except Exception:  # what sympy raises on nonsense has no common type
        return _UNREADABLE


def sole_value(latex: str) -> Fraction | None:
    """The number that an answer comes to, without its unit. None unless it is one real number."""
    found = parts(THOUSANDS.sub(lambda number: number[0].replace(",", ""), latex))
    if len(found) > 1 or found[0].is_inequality:
        return None
    formula, unit = _without_unit(found[0].sides[-1], "")
    if _QUALIFIES.search(unit):
        return None
    value, scale = real_value(parse(_MARK.sub("", formula))), read_number(f"1 {plain(unit)}")
    return value * scale.number if value and scale else value


def _best(matches: Iterable[Match]) -> Match:
    return Match(*best(matches))


def _every(matches: Iterable[Match]) -> Match:
    """The worst: a sure failure, else a doubtful one, else a doubtful pass."""
    return min(matches, key=lambda match: (match.equal, match.equal != bool(match.unsure)))


def _bare(text: str) -> str:
    return re.sub(r"\\text|[\s{}]", "", text)


class _Comparison(NamedTuple):
    question: str
    asking: str
    key: str

    def answers(self, answer: str, key: str) -> Match:
        said, wanted = _listed(answer), _listed(key)
        if re.search(r"[<>]|\\(?:le|ge|ne|cup|in|mathbb)", answer + key):
            regions = _region(said, OR in answer), _region(wanted, OR in key)
            if None not in regions:
                return Match(regions[0] == regions[1] and len(_variables(said + wanted)) < 2)
        said, wanted = _as_points(said), _as_points(wanted)
        is_set = OR in key or key.startswith("\\{")
        if (len(said) == 1) != (len(wanted) == 1) and not is_set:
            spread = _coordinates(said), _coordinates(wanted)
            if len(spread[0]) == len(spread[1]):
                is_interval = len(spread[0]) == 2 and _ASKS_RANGE.search(self.asking)
                return DIFFERENT if is_interval else self._lists(*spread, is_ordered=True)
        is_asked = wanted[0].label == "0" or bool(_ASKS_ORDER.search(self.asking))
        return self._lists(said, wanted, is_ordered=is_asked or (False if is_set else None))

    def _lists(self, said: list[Part], wanted: list[Part], *, is_ordered: bool | None) -> Match:
        """`is_ordered` is None where neither the key nor the question has settled it."""
        if len(said) > len(wanted) and not is_ordered:  # a reply may say a value twice
            said = [part for place, part in enumerate(said) if part not in said[:place]]
        if len(said) != len(wanted):
            is_text = any(_IS_TEXT.search(part.sides[-1]) for part in said + wanted)
            return _UNREADABLE if is_text else DIFFERENT
        if len(wanted) == 1:
            return self._parts(said[0], wanted[0])
        if _has_names(said) and _has_names(wanted):
            return _paired(said, wanted, self._parts)
        if asked := self._as_asked(said) or self._as_asked(wanted):
            said, wanted = (asked, wanted) if _has_names(said) else (said, asked)
            is_ordered = True
        in_order = _every(map(self._parts, said, wanted))
        if in_order.equal or is_ordered:
            return in_order
        any_order = _paired(said, wanted, self._parts)
        is_named = _has_names(said) or _has_names(wanted)
        is_free = is_ordered is False or (_ASKS_ALL.search(self.asking) and not is_named)
        if is_free or not any_order.equal:
            return any_order
        has_roles = is_named or _ASKS_SEVERAL.search(self.asking[-60:])
        return Match(not has_roles, "the values are the key's, in another order")

    def _as_asked(self, listed: list[Part]) -> list[Part]:
        """Named values in the order in which the question asks for them, if it names them all."""
        asking = re.sub(r"[{}_]", "", self.asking)
        places = {
            part.name: found.start()
            for part in (listed if _has_names(listed) else [])
            for found in re.finditer(rf"(?<![\w\\]){re.escape(part.name)}(?!\w)", asking, re.ASCII)
        }
        return sorted(listed, key=lambda p: places[p.name]) if len(places) == len(listed) else []

    def _parts(self, said: Part, wanted: Part) -> Match:
        if said.is_inequality or wanted.is_inequality:
            return _relations(_as_bounds(said, wanted), _as_bounds(wanted, said))
        if _is_equation(wanted) and not self._is_asked(wanted):
            return _relations(said, wanted)
        match = _every([self._values(said.sides[-1], wanted.sides[-1]), self._names(said, wanted)])
        if _is_equation(said) and not self._is_asked(said):
            if wanted.relations:
                return _relations(said, wanted)
            return Match(False, "the answer is an equation, and the key a value" * match.equal)
        if not match.equal and said.name and wanted.name and said.name != wanted.name:
            return _best([match, _relations(said, wanted)])
        is_line = wanted.name in ("x", "y") and not re.search("[xy]", wanted.sides[-1])
        if is_line and not said.relations and _ASKS_EQUATION.search(self.asking):
            return DIFFERENT
        return match

    def _is_asked(self, part: Part) -> bool:
        """After "Find x + y", x + y = 4 gives a value. After "Find the line", it is an equation."""
        is_mentioned = re.search(rf"{re.escape(_bare(part.sides[0]))}(?![-+=])", _bare(self.asking))
        return bool(is_mentioned) and not _ASKS_EQUATION.search(self.asking)

    def _names(self, said: Part, wanted: Part) -> Match:
        """x = 2 is not y = 2, but y = 2x is f(x) = 2x, and x_1 = 2 is x = 2."""
        short, long = sorted((said.name, wanted.name), key=len)
        if not short or re.fullmatch(rf"{re.escape(short)}(?:\d|\\?max|\\?min)?", long):
            return SAME
        if re.fullmatch(r"([xyz])\d\1\d", short + long) or (short == "y" and "(" in long):
            return SAME
        is_taken = said.name in (part.name for part in _listed(self.key))
        if is_taken or {short, long} <= set("xyz"):
            return DIFFERENT
        return Match(True, "the answer gives its value another name than the key does")

    def _values(self, answer: str, key: str) -> Match:
        if answer.replace(" ", "") == key.replace(" ", ""):
            return SAME
        if len(split(key, ",")) > 1:  # a lettered part that has several values
            return self.answers(answer, key)
        if len(pieces := split(key, r"\\cup")[::2]) > 1:
            return _paired(split(answer, r"\\cup")[::2], pieces, self._values)
        said, wanted = bracketed(answer), bracketed(key)
        if said and wanted:
            if said[0] != wanted[0] or len(said[1]) != len(wanted[1]):
                return DIFFERENT
            if wanted[0] == "{}":
                return _paired(said[1], wanted[1], self._values)
            return _every(
                self._parts(*parts(a)[:1], *parts(k)[:1])
                for a, k in zip(said[1], wanted[1], strict=True)
            )
        if group := said or wanted:
            if group[0] != ":" or len(group[1]) != 2:
                return DIFFERENT
            quotient = r"\frac{{{}}}{{{}}}".format(*group[1])
            answer, key = (quotient, key) if said else (answer, quotient)
        try:
            return self._quantities(answer, key)
        except UnreadableError:
            texts = {normalize(re.sub(r"[{}()]", "", plain(text))) for text in (answer, key)}
            is_same = len(texts) == 1 and re.fullmatch(r"[\w ,']+", texts.pop())
            return SAME if is_same else _UNREADABLE

    def _quantities(self, answer: str, key: str) -> Match:
        """A unit that only one side has is taken to be meant by both."""
        said, unit = _without_unit(answer, self.question)
        wanted, key_unit = _without_unit(key, self.question)
        if _bare(unit) == _bare(key_unit):
            return self._marked(said, wanted)
        if _QUALIFIES.search(unit + key_unit):
            raise UnreadableError
        one, other = (read_number(f"1 {plain(name)}") for name in (unit, key_unit))
        if one and other and (one.number != other.number or (one.unit and other.unit)):
            if one.unit and other.unit and one.unit.kind != other.unit.kind:
                return DIFFERENT
            both = one.unit and other.unit
            sizes = [q.in_base_units if both else q.number for q in (one, other)]
            scale = Fraction(*sizes)
            return self._formulas(parse(said) * sympy.Rational(scale), parse(wanted), "", wanted)
        match = self._marked(said, wanted)
        if not (match.equal and unit and key_unit):
            return match
        initials = {plain(name)[:1].lower() for name in (unit, key_unit)}
        is_alike = len(initials) == 1 or unit.isascii() != key_unit.isascii()
        is_base = unit.startswith("_")
        return DIFFERENT if is_base else Match(is_alike, "the unit is not written as the key's")

    def _marked(self, answer: str, key: str) -> Match:
        """60° is π/3, and also 60. Likewise 25% is 1/4, and also 25."""
        said, wanted = ("".join(_MARK.findall(text)).replace(" ", "") for text in (answer, key))
        if {said[-1:], wanted[-1:]} == {"C", "F"}:
            return DIFFERENT
        readings = [] if r"\circ" in said and r"\circ" in wanted else [(answer, key)]
        # A share of 0.25 is 25%, so it cannot be 0.25% as well.
        is_share = said == "%" and key.startswith(("0.", ".", r"\frac"))
        if not readings or (
            bool(said) != bool(wanted) and not is_share and r"\pi" not in answer + key
        ):
            readings.append((_MARK.sub("", answer), _MARK.sub("", key)))
        return _best(self._formulas(parse(a), parse(k), a, k) for a, k in readings)

    def _formulas(self, said: Formula, wanted: Formula, answer: str, key: str) -> Match:
        if equal(said, wanted):
            if _ASKS_FACTORS.search(self.asking) and factors(said) < factors(wanted):
                return DIFFERENT
            if _ASKS_EXPANSION.search(self.asking) and factors(said) > factors(wanted) == 1:
                return DIFFERENT
            if not said.free_symbols | wanted.free_symbols or equal(said, wanted, sign=-1):
                return SAME
            has_bars = said.has(sympy.Abs) != wanted.has(sympy.Abs)
            return Match(not has_bars, "the formulas are equal only for positive values")
        if not said.free_symbols and not wanted.free_symbols:
            values = real_value(said), real_value(wanted)
            if values[0] is not None and values[1] is not None:
                return self._rounded(values[0], values[1], answer, key)
        own = said.free_symbols - wanted.free_symbols
        missing = wanted.free_symbols - said.free_symbols
        free = "kmn" if wanted.has(sympy.pi) else "cCK"
        is_renamed = len(own) == len(missing) == 1 and all(str(s) in free for s in own | missing)
        if is_renamed and equal(said.subs(own.pop(), missing.pop()), wanted):
            return Match(True, "the answer has another letter for the free constant")
        if re.search(r"\\log(?! ?_)", answer + key) and r"\ln" in answer + key:
            natural = [re.sub(r"\\log(?! ?_)", r"\\ln", text) for text in (answer, key)]
            if equal(*map(parse, natural)):
                return Match(True, "the formulas are equal if log is the natural logarithm")
        return DIFFERENT

    def _rounded(self, said: Fraction, wanted: Fraction, answer: str, key: str) -> Match:
        """Two unequal numbers, one of which may be the other rounded."""
        if _DECIMAL.fullmatch(key) and (number := read_number(key)):
            # In the key's own unit, which may be per cent.
            value = Quantity(said * number.number / wanted if wanted else said, number.unit)
            written = self.key if self.key.startswith(r"\approx") else key
            match = Match(*Target(number, written, self.question).check(value, answer))
            # Without a decimal point or a word of rounding, it could only be a float's error.
            is_slip = "." not in key and abs(said - wanted) < abs(wanted) / 10**9
            return DIFFERENT if is_slip else match
        digits = _digits_if_rounded(answer, said, wanted)
        if digits >= 6 and not _ASKS_EXACT.search(self.asking):
            return SAME
        is_fine = digits >= 4 and not _ASKS_EXACT.search(self.asking)
        return Match(is_fine, "the answer is the key, rounded") if digits >= 3 else DIFFERENT


def _without_unit(latex: str, question: str) -> tuple[str, str]:
    """The formula, and its unit or the base of its digits."""
    if not (found := _UNIT.search(latex)):
        return latex, ""
    formula, unit = latex[: found.start()], found[0].strip()
    is_unit = not unit.startswith("_") or formula.isalnum()
    if re.fullmatch(r"(?!(?:st|nd|rd|th)$)[A-Za-z]{1,3}(?:\^.*)?", unit):
        # "2 m" is a product if the letter is no unit, or if it stands among other variables.
        quantity = read_number(f"1 {plain(unit)}")
        letters = re.search(rf"(?<![\w'])(?<!\d ){unit.partition('^')[0]}(?![A-Za-z])", question)
        is_algebra = re.search(r"(?<![\\a-z])[a-z]|[\d}] ?[-+]", formula)
        is_unit = bool(quantity and quantity.unit and not letters and not is_algebra)
    return (formula, unit) if is_unit else (latex, "")


def _digits_if_rounded(written: str, rounded: Fraction, exact: Fraction) -> int:
    """The significant digits of a decimal, if it is `exact` rounded to its last place. Else 0."""
    if "." not in written or not (decimal := _DECIMAL.fullmatch(written)):
        return 0
    whole, places, exponent, percent = decimal.groups("")
    step = Fraction(10) ** (int(exponent or 0) - len(places) - 2 * bool(percent))
    return len((whole + places).lstrip("0")) if 2 * abs(exact - rounded) <= step else 0


def _paired(said: Sequence[Any], wanted: Sequence[Any], same: Callable[[Any, Any], Match]) -> Match:
    """Each value of the key against the answer's value that fits it best."""
    if len(said) != len(wanted):
        return DIFFERENT
    left, matches = list(said), []
    for value in wanted:
        found = [same(candidate, value) for candidate in left]
        matches.append(_best(found))
        if matches[-1].equal:
            left.pop(found.index(matches[-1]))
    return _every(matches)


def _listed(latex: str) -> list[Part]:
    """The parts. Those of "x ∈ {1, 2}" are its members, and of "(x, y) = (1, 2)" its names."""
    found = parts(latex)
    if len(found) > 1 or found[0].is_inequality:
        return found
    group, names = bracketed(found[0].sides[-1]), bracketed(found[0].sides[0])
    if group and group[0] == "{}":
        members = ", ".join(group[1])
        builder = re.fullmatch(rf"{NAME.pattern}(?: ?\\in ?\S+?)? ?[|:] ?(.+)", members)
        return parts(builder[1] if builder else members)
    if group and names and found[0].relations and len(group[1]) == len(names[1]):
        return [Part("", list(sides), ["="]) for sides in zip(names[1], group[1], strict=True)]
    return found


def _has_names(listed: list[Part]) -> bool:
    """Whether each value is of another thing, as in "a = 1, b = 2". x_1 and x_2 are of one."""
    names = {re.sub(r"(?<=^[xyz])\d$", "", part.name) for part in listed}
    return "" not in names and len(names) == len(listed)


def _as_points(listed: list[Part]) -> list[Part]:
    """Turns "x = 1, y = 2 or x = 2, y = 1" into (1, 2), (2, 1), so that pairs stay together."""
    names = list(dict.fromkeys(part.name for part in listed))
    size, count = len(names), len(listed) // len(names)
    if size < 2 or count < 2 or "" in names or [part.name for part in listed] != names * count:
        return listed
    rows = (
        sorted(listed[at : at + size], key=lambda p: p.name) for at in range(0, len(listed), size)
    )
    return [Part("", [f"({', '.join(part.sides[-1] for part in row)})"], []) for row in rows]


def _coordinates(listed: list[Part]) -> list[Part]:
    point = bracketed(listed[0].sides[-1]) if len(listed) == 1 else None
    return parts(", ".join(point[1])) if point and point[0] == "()" else listed


def _is_equation(part: Part) -> bool:
    """Whether it relates variables, rather than names a value or works one out."""
    if part.relations != ["="] or part.name:
        return False
    try:
        left, right = map(parse, part.sides)
        return bool(left.free_symbols | right.free_symbols) and not equal(left, right)
    except UnreadableError:
        return False


def _relations(said: Part, wanted: Part) -> Match:
    """Equations or inequalities are the same if, with all on one side, one is a multiple."""

    def steps(part: Part) -> list[tuple[Formula, str]]:
        sides = [parse(side) for side in part.sides]
        return [(sides[at] - sides[at + 1], sign) for at, sign in enumerate(part.relations)]

    def same(one: tuple[Formula, str], other: tuple[Formula, str]) -> Match:
        sign = ratio_sign(one[0], other[0])
        return Match(bool(sign) and other[1] == (one[1] if sign > 0 else _FLIPPED.get(one[1])))

    try:
        return _paired(steps(said), steps(wanted), same)
    except UnreadableError:
        return SAME if _bare(str(said[1:])) == _bare(str(wanted[1:])) else _UNREADABLE


def _as_bounds(part: Part, other: Part) -> Part:
    """An interval such as (-a, a], written in the way of the other side's -a < x ≤ a."""
    brackets, ends = bracketed(part.sides[-1]) or ("", [])
    if len(ends) != 2 or len(brackets) != 2 or len(other.sides) != 3:
        return part
    signs = ["<" if bracket in "()" else r"\le" for bracket in brackets]
    return Part("", [ends[0], other.sides[1], ends[1]], signs)


def _variables(listed: list[Part]) -> set[str]:
    sides = (side for part in listed if part.relations for side in part.sides)
    return {side for side in sides if NAME.fullmatch(side)} - {"e", r"\infty"}


def _region(listed: list[Part], is_union: bool) -> Any:
    """The real numbers that intervals or bounds on one variable cover. None for anything else."""
    variables = _variables(listed)
    try:
        sets = [_numbers(part, variables) for part in listed]
    except UnreadableError:
        return None
    if len(variables) > 1:
        return None
    common = sympy.Intersection(*sets)
    is_union = is_union or not all(part.is_inequality for part in listed)
    return sympy.Union(*sets) if is_union or common.is_empty else common


def _numbers(part: Part, variables: set[str]) -> Any:
    if not part.is_inequality:
        if part.relations and not part.name:
            raise UnreadableError
        return sympy.Union(*map(_interval, split(part.sides[-1], r"\\cup")[::2]))
    covered = sympy.Reals
    for left, sign, right in zip(part.sides, part.relations, part.sides[1:], strict=False):
        if right in variables:
            left, sign, right = right, _FLIPPED.get(sign, ""), left
        if (left and left not in variables) or sign not in _FLIPPED:
            raise UnreadableError
        covered &= sympy.Rel(sympy.Symbol("x", real=True), _bound(right), _SIGNS[sign]).as_set()
    return covered


def _interval(latex: str) -> Any:
    if re.fullmatch(r"(?:\\mathb[bf] ?)?\{?R\}?", latex):
        return sympy.Interval(-sympy.oo, sympy.oo)
    brackets, members = bracketed(latex) or ("{}", [latex])
    ends = [_bound(member) for member in members]
    if brackets == "{}":
        return sympy.FiniteSet(*ends)
    if len(brackets) != 2 or len(ends) != 2 or ends[0] >= ends[1]:
        raise UnreadableError
    return sympy.Interval(*ends, brackets[0] == "(", brackets[1] == ")")


def _bound(latex: str) -> Formula:
    formula = parse(latex)
    if formula.doit() in (sympy.oo, -sympy.oo):
        return formula.doit()
    if (value := real_value(formula)) is None:
        raise UnreadableError
    return sympy.Rational(value)
