"""Mathematics as text: one LaTeX spelling for it, and its division into parts. Needs no sympy."""

import re
from typing import NamedTuple

from evalkeel.base.language import HAN
from evalkeel.reading.normalising import standardize

FUNCTIONS = "sqrt|arcsin|arccos|arctan|sinh|cosh|tanh|sin|cos|tan|cot|sec|csc|log|lg|ln|exp|pi"
OR = r"\lor"
RELATION = r"\\(?:le|ge|ne|in)(?![a-z])|[=<>]"
_GREEK = "alpha beta gamma theta lambda mu rho sigma phi omega"
_NAME = r"(?:\\(?:angle |triangle )?[A-Za-z]+|[A-Za-z]|[A-Z]{2,3})'?(?:_\{[^=]*\}|_?\d+|_\w)?"
NAME = re.compile(rf"(?!\\pi\b){_NAME}(?:\([\w ,]+\))?")
"""What a value may be given to: x, a_n, f(x), AB."""

_LONGEST_KEY = 600
_GROUP = r"\(((?:[^()]|\([^()]*\))*)\)"
_SYMBOLS = {"π": r"\pi ", "×": r"\times ", "·": r"\cdot ", "÷": r"\div ", "∞": r"\infty "}
_SYMBOLS |= dict.fromkeys(("≤", "⩽", "<="), r"\le ") | dict.fromkeys(("≥", "⩾", ">="), r"\ge ")
_SYMBOLS |= {"≠": r"\ne ", "±": r"\pm ", "∪": r"\cup ", "∈": r"\in ", "∅": r"\emptyset "}
_SYMBOLS |= {"**": "^", "√": "sqrt", "∛": "cbrt", "°": r"^\circ ", "≈": r"\approx "}
_SYMBOLS |= {"\\$": "", "$": "", "\\%": "%", "{,}": "", ",\\!": "", "~": " ", "ℝ": r"\mathbb{R}"}
_SYMBOLS |= {sign: f"\\{name} " for sign, name in zip("αβγθλμρσφω", _GREEK.split(), strict=True)}
# In JSON or YAML with single backslashes, the start of \frac or \times becomes a control character.
_SYMBOLS |= {"\frac": r"\frac", "\times": r"\times", "\text": r"\text", "\beta": r"\beta"}
_SYMBOLS |= {"<sup>": "^{", "</sup>": "}", "<sub>": "_{", "</sub>": "}"}
_COMMANDS = {
    "": "left right big Big bigl bigr Bigl Bigr displaystyle quad qquad , ; : ! ( ) [ ]",
    r"\frac": "dfrac tfrac cfrac",
    r"\binom": "dbinom tbinom",
    r"\text": "mbox textrm textbf textit mathrm",
    r"\le ": "leq leqslant",
    r"\ge ": "geq geqslant",
    r"\ne ": "neq",
    r"\emptyset": "varnothing",
    r"\log_{10}": "lg",
    r"^\circ": "degree",
    "<": "lt",
    ">": "gt",
    "|": "mid vert lvert rvert",
    "(": "langle",
    ")": "rangle",
}
_SYNONYMS = {name: usual or " " for usual, names in _COMMANDS.items() for name in names.split()}
_COMMAND = re.compile(r"\\([A-Za-z]+|.)")
_FIRST_PART = re.compile(r"\(?(?:a|i|1)\)(?: -\d| ?[^-+*/^,()])")
_PART = re.compile(r"(?:^|[\s,;:。]\s?)\(?([a-h]|[iv]{1,3}|[1-9])\)(?! ?(?:[+*/^,)]|$)):? ?")
_REWRITES = [
    (r"\\text ?\{ ?([a-eiknxyz]|[^{}]*[,:]|\(?\w\)|[-\d.]+) ?\}", r"\1"),
    (r"^(?:\\text ?\{)?(?:[Nn]o (?:real )?(?:solution|root)s?|无实?数?[解根])\}?$", r"\\emptyset"),
    (r",? ?(?:\\text ?\{ ?(?:or|或者?) ?\}|\bor\b(?![^{}]{0,60}(?<!\\)\})|或者?) ?", r" \\lor "),
    (r",? ?(?:\\text ?\{ ?(?:and|[和且]) ?\}|\band\b(?![^{}]{0,60}(?<!\\)\})|[和且、;]) ?", ", "),
    (r"(?:\\text ?\{ ?)?\(?\bfor (?:all|any|every|some)\b.*", ""),
    (r",? ?\(?[a-z] ?\\in ?(?:\\mathb[bf] ?\{?)?[ZN]\b[}^*+{]* ?\)?(?= ?(?:\\\})?$)", ""),
    (r"(?:^|(?<==)|(?<== )|(?<=cup ))\{([^{}]*[,|][^{}]*)\}", r"\\{\1\\}"),
    (rf"(?<!\\)sqrt ?(?:{_GROUP}|([\d.]+|[a-z]))", r"\\sqrt{\1\2}"),
    (rf"cbrt ?(?:{_GROUP}|([\d.]+|[a-z]))", r"\\sqrt[3]{\1\2}"),
    (rf"\^(?:{_GROUP}|(-?\d[\d.]*\d|-\w))", r"^{\1\2}"),
    (r"\^ ?\{ ?\\circ ?\}", r"^\\circ"),
    (rf"(?<![\\a-z])({FUNCTIONS})(?![a-z]{{2}})(?<!sec(?=[ .]*(?:\}}|$)))", r"\\\1 "),
    (r"(?<![\\A-Za-z])([a-z])(sin|cos|tan|ln|log)\(", r"\1\\\2("),
    (r"\\lg ", r"\\log_{10} "),
    (r"(?<=\d)[eE]([-+]?\d+)\b(?<![eE][-+]\d)", r"\\times 10^{\1}"),
    (r"\s+", " "),
    (r"(?<=[(\[]) | (?=[)\],])|(?<=\\\{) | (?=\\\})", ""),
]
_SPOKEN = {
    r"倍?根号下?": "√",
    r" times(?= (?:the )?square root| pi\b)": "*",
    r"(?:\bthe )?\bsquare root of (?=[\d(])": "sqrt",
    r"(?<=\d) squared\b": "^2",
    r"(?<=\d) cubed\b": "^3",
}
_REWRITE = [(re.compile(pattern), new) for pattern, new in _REWRITES]
_BRACKET = r"(?P<open>\\begin|\\?[{]|[(\[])|(?P<close>\\end|\\?[}]|[)\]])"

_LATEX = re.compile(r"^(?![A-Z]:\\).*\\(?:[a-z]{2}|[({[%])|\$[^$]*[^$\s]\$(?!\w)", re.S | re.ASCII)
_ALGEBRA = re.compile(
    r"(?:\\[a-z]++|\\[{}]|[A-Za-z]{1,2}(?![A-Za-z])|[\d\s.,+*/^()\[\]=<>{}|!_%:-])+"
)
_OPERATION = re.compile(
    r"\\(?!lor|circ)(?:[a-z]{2}|\{)|[\w)}] ?[+*^=<>] ?[-\w({]|[\d)]!|\d[a-z] ?[-/] ?\w"
    r"|^[a-z] ?/ ?\d|\b[a-z] ?- ?\d|\d ?- ?[nxy]$|\)\(|^-?\d+[a-z]?\([^()]*[-+][^()]*\)$"
)
_NUMBER = r"[-+]?(?:\d+(?:[./]\d+)?)"
_NUMBERS = re.compile(rf"[(\[]?{_NUMBER}(?:[)\]]?(?:, ?| \\lor )[(\[]?{_NUMBER})+[)\]]?")
_ONE_NUMBER = re.compile(r"[-+]?(?:\d{1,3}(?:,\d\d)*(?:,\d{3})+(?:\.\d+)?|\d{1,3}(?:\.\d{3})+,\d+)")
THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}(?:,\d{3})+(?![\d,])")
WORDS = re.compile(rf"\\text|(?<![\\A-Za-z{{])[A-Za-z][a-z]{{3}}|[{HAN}]")
"""In LaTeX, a sign of text that is no formula."""


class Part(NamedTuple):
    """One of the values of an answer, such as "x = 2" or "(b) 40 s"."""

    label: str
    """The letter or the words that it is listed under, if any."""
    sides: list[str]
    relations: list[str]
    """The signs between the sides."""

    @property
    def name(self) -> str:
        """The x of "x = 2"."""
        is_named = self.relations[:1] in (["="], [r"\in"]) and NAME.fullmatch(self.sides[0])
        return re.sub(r"[\s{}_]|\\angle|\\text", "", self.sides[0]) if is_named else ""

    @property
    def is_inequality(self) -> bool:
        return not {"=", r"\in", r"\approx"}.issuperset(self.relations)


def is_mathematics(key: str) -> bool:
    """Whether a key is a formula, an interval, or several numbers. One plain number is not."""
    if len(key) > _LONGEST_KEY or (key.isalnum() and key.isascii()):
        return False
    if _LATEX.search(key):
        return True
    latex = to_latex(key)
    if len(sections := lettered_sections(latex)) > 1:
        return all(re.match(r"[-\d\\]|\w ?=", section) for section in sections)
    if _NUMBERS.fullmatch(latex):
        return not _ONE_NUMBER.fullmatch(latex)
    # Capitals run together in codes and in chemistry.
    is_name = re.search(r"[A-Z][A-Za-z\d]|O\(", latex) and not re.search(r"=.*[a-z]\^", latex)
    return bool(_ALGEBRA.fullmatch(latex) and _OPERATION.search(latex) and not is_name)


def to_latex(written: str) -> str:
    """One spelling for each sign, so that sqrt(2), √2 and $\\sqrt{2}$ come out alike."""
    text = f"${written}" if written[:1].isspace() else written
    if "\\begin" not in text:  # escaped twice, unless the two backslashes end a matrix's row
        text = re.sub(r"\\(\\[a-z]{2})", r"\1", text)
    text = in_signs(standardize(text))
    for symbol, latex in _SYMBOLS.items():
        text = text.replace(symbol, latex)
    text = _COMMAND.sub(lambda name: _SYNONYMS.get(name[1], name[0].replace("\\ ", " ")), text)
    for pattern, new in _REWRITE:
        text = pattern.sub(new, text)
    return re.sub(r"\.(?=[)\]]$)", "", text.lstrip(" ,").rstrip(" .,。"))


def in_signs(text: str) -> str:
    """With "5 squared" as 5^2, and the like."""
    for words, sign in _SPOKEN.items():
        text = re.sub(words, sign, text)
    return text


def lettered_sections(text: str) -> list[str]:
    """What follows (a), (b) and so on. Of a letter that comes twice, the later."""
    pieces = _PART.split(text)
    sections = dict(zip(pieces[1::2], pieces[2::2], strict=True))
    is_lettered = list(sections)[:2] in (["a", "b"], ["i", "ii"], ["1", "2"])
    return list(sections.values()) if is_lettered else []


def split(text: str, separator: str) -> list[str]:
    """Pieces and separators in turn. A separator inside brackets divides nothing."""
    pieces, start, depth = [], 0, 0
    for token in re.finditer(f"(?P<separator>{separator})|{_BRACKET}", text):
        depth += bool(token["open"]) - bool(token["close"])
        if token["separator"] is not None and depth == 0:
            pieces += [text[start : token.start()].strip(), token[0].strip()]
            start = token.end()
    return [*pieces, text[start:].strip()]


def bracketed(text: str) -> tuple[str, list[str]] | None:
    """The brackets and members of a point, an interval, a set, a ratio or a matrix."""
    if matrix := re.fullmatch(r"\\begin\{[pb]?matrix\}(.*?)(?:\\\\)? ?\\end\{\w+\}", text):
        rows = [row.split("&") for row in matrix[1].split("\\\\")]
        shape = "()" if 1 in (len(rows), len(rows[0])) else f"{len(rows)} rows"
        return shape, [cell.strip() for row in rows for cell in row]
    if len(terms := split(text, ":")[::2]) > 1:
        return ":", terms
    ends = re.fullmatch(r"(\\\{|[(\[])(.*?)(\\\}|[)\]])", text)
    if not ends or len(split(text, r"(?<=[)\]}])(?=.)")) > 1:
        return None
    members = split(ends[2], ",")[::2]
    return (ends[1][-1] + ends[3][-1], members) if len(members) > 1 or "{" in ends[1] else None


def parts(latex: str) -> list[Part]:
    """The values that an answer lists, with each ± written out."""
    if _FIRST_PART.match(latex) and (sections := lettered_sections(latex)):
        return [_part(section, str(place)) for place, section in enumerate(sections)]
    found = []
    for piece in split(latex, r",|\\lor")[::2]:
        labelled = re.fullmatch(rf"((?:\\text ?\{{)?[A-Za-z{HAN}][\w ]+)[}} ]*: ?\}}?(.+)", piece)
        label, piece = labelled.groups() if labelled else ("", piece)
        found += [_part(signed, label.removeprefix("\\text{")) for signed in _signed(piece)]
    return found


def _signed(text: str) -> list[str]:
    """With each ± free, as in (±1, ±1), unless a ∓ ties the signs together."""
    if r"\mp" in text:
        return [text.replace(r"\pm", a).replace(r"\mp", b) for a, b in ("+-", "-+")]
    if not 0 < text.count(r"\pm") <= 4:
        return [text]
    return [each for sign in "+-" for each in _signed(text.replace(r"\pm", sign, 1))]


def _part(text: str, label: str) -> Part:
    pieces = split(text, rf"\\approx|{RELATION}")
    if pieces[:2] in (["", "="], ["", r"\approx"]):
        pieces = pieces[2:]
    # An exact value outranks the rounded one after it.
    if pieces[-2:-1] == [r"\approx"] and not NAME.fullmatch(pieces[-3]):
        pieces = pieces[:-2]
    return Part(label, pieces[::2], [sign.replace(r"\approx", "=") for sign in pieces[1::2]])
