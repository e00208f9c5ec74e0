"""Find the citations in an answer, each with the sentence that it backs."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from evalkeel.base.language import HAN

_LONGEST_RANGE = 50
_WORD = (
    r"(?:source|passage|document|doc|ref(?:erence)?|citation|cite|chunk|context|id)s?(?![a-z_-])"
    r"|参考(?:资料|文献|来源)?|来源|出处|引用|文档|资料|段落|文献|片段"
)
_LABEL = re.compile(rf"(?:see |见|参见)?(?:{_WORD}) ?[:#.]? ?", re.IGNORECASE)
_NUMBERS = r"\d{1,3}(?!\d|\.\d)(?:(?: and |, ?|[、和与及])\d{1,2}(?![\d%年月日]|\.\d| [a-z]+s\b))*"
_MARKER = re.compile(
    r"(?P<code>```.*?(?:```|\Z)|`[^`\n]*`)"
    r"|\[{1,2}(?P<link>[^\[\]\n]{1,200})\]{1,2}\((?P<address>[^()\s]{1,2000})\)"
    r"|[\[【［〔]{1,2}(?P<square>[^\[\]【】［］〔〕\n]{1,200})[\]】］〕]{1,2}"
    r"|[(（](?P<round>[^()（）\[【\n]{1,200})[)）]"
    r"|<(?:sup|cite|ref)>\[?(?P<tag>[^<>\[\]\n]{1,200})\]?</(?:sup|cite|ref)>"
    r"|(?P<raised>(?<=[.,。，])[⁰¹²³⁴-⁹]{1,2}|(?<=[^\W\d]{4})[⁰¹²³⁴-⁹]{1,2}"
    rf"|(?<=[{HAN}])(?<!米)[⁰¹²³⁴-⁹]{{1,2}}|(?<=[^\s:：;；。，,])[①-⑳]{{1,9}}(?=[。，.,]|$))"
    rf"|(?:\b(?:source|passage|document)s? |(?:文档|资料|段落|来源) ?)(?P<prose>{_NUMBERS})",
    re.IGNORECASE | re.DOTALL | re.MULTILINE,
)
_SEPARATOR = re.compile(r" ?(?:[,;、]| and |[和与及](?=\d)) ?")
_RANGE = re.compile(r"(\d{1,3}) ?[-–~至] ?(\d{1,3})")
_SMALL_NUMBER = re.compile(r"[1-9]\d{0,2}")
_ID_LIKE = re.compile(r"(?=.*[a-z])(?=.*[\d_./#:-])[!-~]+", re.IGNORECASE)
_CLOSES = re.compile(r"[ \t]*(?:[.。!！?？;；\[【\n]|\Z)")
_SHORT_WORDS = "".join(
    rf"(?<!\b{word})" for word in ("Mr", "Mrs", "Ms", "Dr", "St", "vs", "No", "approx", "[A-Za-z]")
)
_SENTENCE_END = re.compile(rf"(?:[\n。！？]|[!?](?=\s)|{_SHORT_WORDS}\.(?=\s))[”’\"')）」*]*")
_CLOSING_LIST = re.compile(
    rf"^[#* \t]{{0,9}}(?:{_WORD})[*:： ]{{0,9}}\n(?=\s{{0,9}}(?:[-*\[【]|\d+[.、)]))"
    rf"|^[#* \t]{{0,9}}(?:{_WORD})\**[:：](?=[^\n]{{1,2000}}+\s*+\Z)|^\[\^?\w+\]:",
    re.IGNORECASE | re.MULTILINE,
)
_ONE_WORD = re.compile(r"\w{2,}")
_PAGE = re.compile(r"(?:pp?\.|pages?|第) ?\d[\d–-]* ?页?", re.IGNORECASE)


class Statement(NamedTuple):
    """A sentence, and the passages that it cites: their ids or numbers, as written."""

    start: int
    end: int
    names: list[str]


class _Marker(NamedTuple):
    start: int
    end: int
    names: list[str]
    in_prose: bool
    """As in "according to passage 2", which is part of its sentence."""


def cited_statements(text: str, ids: Collection[str] = ()) -> list[Statement]:
    """`ids` are those of the retrieved passages.

    A closing list of sources states nothing. With no citation before it, it backs the whole answer.
    """
    markers = list(_markers(text, ids))
    closing = _CLOSING_LIST.search(text)
    body = text[: closing.start()] if closing and text[: closing.start()].strip() else text
    inline = [marker for marker in markers if marker.end <= len(body)]
    if not (sentences := _sentences(body, inline)):
        return []
    starts = [start for start, _ in sentences]
    if not inline:
        names = dict.fromkeys(name for marker in markers for name in marker.names)
        return [Statement(starts[0], sentences[-1][1], list(names))] if names else []
    cited: dict[tuple[int, int], dict[str, None]] = {}
    for marker in inline:
        # A marker after the full stop belongs to the sentence before it, unless it opens a line.
        index = max(0, bisect_right(starts, marker.start) - 1)
        if index + 1 < len(starts) and sentences[index][1] <= marker.start:
            line_break = body.rfind("\n", sentences[index][1], starts[index + 1])
            index += 0 <= line_break < marker.start
        cited.setdefault(sentences[index], {}).update(dict.fromkeys(marker.names))
    return [Statement(*span, list(names)) for span, names in cited.items()]


def _markers(text: str, ids: Collection[str]) -> Iterator[_Marker]:
    for match in _MARKER.finditer(text):
        kind = match.lastgroup or ""
        written = match[kind]
        if kind == "address":  # a link cites by its address or by its text
            names = [written] if written in ids else _names(match["link"], ids)
            if not names and any("://" in name for name in ids):
                names = [written]
        elif kind == "raised":
            names = _names(",".join(written) if "①" <= written[0] <= "⑳" else written, ids)
        elif kind == "code":
            continue
        else:
            closes = kind == "square" and bool(_CLOSES.match(text, match.end()))
            names = _names(written, ids, needs_label=kind == "round", closes=closes)
        if names:
            yield _Marker(*match.span(), names, kind == "prose")


def _names(
    written: str, ids: Collection[str], *, needs_label: bool = False, closes: bool = False
) -> list[str]:
    """The ids or numbers in a pair of brackets, or none if it holds something else.

    An unknown word counts only at the close of a sentence, so that "[sic]" is no citation.
    """
    if written.strip() in ids and not (needs_label and written.strip().isdecimal()):
        return [written.strip()]
    plain = unicodedata.normalize("NFKC", written).strip("^ ").partition("†")[0]
    by_plain = {unicodedata.normalize("NFKC", name): name for name in ids}
    names: list[str] = []
    labelled = False
    for part in [plain] if _unlabelled(plain) in by_plain else _SEPARATOR.split(plain):
        name = part if part in by_plain else _unlabelled(part)
        labelled = labelled or name != part
        # "(source: the manual)" names a source, and "(context matters)" does not.
        is_named = bool(name) and ":" in part.removesuffix(name)
        if _PAGE.fullmatch(part) and names:
            continue
        if needs_label and not labelled and (name.isdecimal() or name not in by_plain):
            return []
        if name in by_plain:
            names.append(by_plain[name])
        elif (run := _RANGE.fullmatch(name)) and 0 < int(run[2]) - int(run[1]) < _LONGEST_RANGE:
            names += map(str, range(int(run[1]), int(run[2]) + 1))
        elif _SMALL_NUMBER.fullmatch(name) or is_named or (labelled and name.isdecimal()):
            names.append(name)
        elif ids and (_ID_LIKE.fullmatch(part) or (closes and _ONE_WORD.fullmatch(part))):
            names.append(part)
        else:
            return []
    return names


def _unlabelled(part: str) -> str:
    label = _LABEL.match(part)
    return part[label.end() :] if label else part


def _sentences(text: str, markers: Sequence[_Marker]) -> list[tuple[int, int]]:
    """The start and end of each sentence, without the markers around it."""
    pieces, taken = [], 0
    for marker in markers:
        if not marker.in_prose:
            pieces += [text[taken : marker.start], " " * (marker.end - marker.start)]
            taken = marker.end
    blanked = "".join([*pieces, text[taken:]])
    ends = [end.end() for end in _SENTENCE_END.finditer(blanked)]
    spans = []
    for start, end in zip([0, *ends], [*ends, len(text)], strict=True):
        sentence = blanked[start:end]
        if any(map(str.isalnum, _unlabelled(sentence.strip("*# \n").replace("：", ":")))):
            spans.append((end - len(sentence.lstrip()), start + len(sentence.rstrip())))
    return spans
