"""Find the citations in an answer, each with the sentence that it backs."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from evalkeel.base.language import HAN

_LONGEST_RANGE = 50
_WORD = (
    r"(?:source|passage|document|doc|ref(?:erence)?|citation|cite|chunk|context|id)s?(?![a-z_-])"
    r"|参考(?:资料|文献|来源)?|来源|出处|引用|文档|资料|段落|文献|片段"
)
_LABEL = re.compile(rf"(?:see |见|参见)?(?:{_WORD}) ?[:#.]? ?", re.IGNORECASE)
# "According to passages 1 and 2" and "根据文档2", but not "the document 30 days later".
_IN_PROSE = (
    r"(?:\b(?:to|in|from|on|see|per) (?:source|passage|document)s? "
    r"|\b(?-i:Source|Passage|Document)s? |(?:根据|依据|参考|见)(?:文档|资料|段落|来源) ?"
    r"|(?:文档|资料|段落)(?=\d{1,2}(?:中|提到|指出|显示)))"
    r"(?P<prose>\d\d?(?:(?: and |[、和与及])\d\d?){0,9})(?![\d%年月日天]|\.\d)"
)
_MARKER = re.compile(
    r"(?P<code>```.*?(?:```|\Z)|`[^`\n]*`)"
    r"|\[{1,2}(?P<link>[^\[\]\n]{1,200})\]{1,2}\((?P<address>[^()\s]{1,2000})\)"
    r"|[\[【［〔]{1,2}(?P<square>[^\[\]【】［］〔〕\n]{1,200})[\]】］〕]{1,2}"
    r"|[(（](?P<round>[^()（）\[【\n]{1,200})[)）]"
    r"|<(?:sup|cite|ref)>\[?(?P<tag>[^<>\[\]\n]{1,200})\]?</(?:sup|cite|ref)>"
    r"|(?P<raised>(?<=[.,。，])[⁰¹²³⁴-⁹]{1,2}|(?<=[^\W\d]{4})[⁰¹²³⁴-⁹]{1,2}"
    rf"|(?<=[{HAN}])(?<!米)[⁰¹²³⁴-⁹]{{1,2}}|(?<=[^\s:：;；。，,])[①-⑳]{{1,9}}(?=[。，.,]|$))"
    rf"|{_IN_PROSE}",
    re.IGNORECASE | re.DOTALL | re.MULTILINE,
)
_SEPARATOR = re.compile(r" ?(?:[,;、]| and |[和与及](?=\d)) ?")
_RANGE = re.compile(r"(\d{1,3}) ?[-–~至] ?(\d{1,3})")
_SMALL_NUMBER = re.compile(r"[1-9]\d{0,2}")
_DIGITS = re.compile(r"\d+")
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
_ONE_WORD = re.compile(r"(?!0$)\w\S*")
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
    known = _Ids(ids)
    markers = list(_markers(text, known))
    closing = _CLOSING_LIST.search(text)
    body = text[: closing.start()] if closing and text[: closing.start()].strip() else text
    inline = [marker for marker in markers if marker.end <= len(body)]
    if not (sentences := _sentences(body, inline)):
        return []
    starts = [start for start, _ in sentences]
    if not inline:
        lines = (line.strip("-*#.。 ") for line in text[len(body) :].splitlines())
        bare = (_names(line, known, needs_label=True) for line in lines if not markers)
        names = dict.fromkeys(chain(*(marker.names for marker in markers), *bare))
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


class _Ids:
    """The retrieved passages' ids, under the spellings that a model may give them."""

    def __init__(self, ids: Collection[str]) -> None:
        self.exact = ids
        self._by_key = {_key(name): name for name in ids}
        self._series = {_DIGITS.sub("0", key) for key in self._by_key if not key.isdecimal()}

    def named(self, written: str) -> str | None:
        """The id, or `written` if it is made like one: beside doc2, doc1 is no first place."""
        if written in self.exact:
            return written
        key = _key(written)
        if key.isdecimal():  # "1-3" is not the id 13
            return None
        return self._by_key.get(key) or (written if _DIGITS.sub("0", key) in self._series else None)


def _key(name: str) -> str:
    return re.sub(r"[\s_《》-]", "", unicodedata.normalize("NFKC", name)).casefold()


def _markers(text: str, ids: _Ids) -> Iterator[_Marker]:
    for match in _MARKER.finditer(text):
        kind = match.lastgroup or ""
        written = match[kind]
        if kind == "address":  # a link cites by its address or by its text
            names = [written] if written in ids.exact else _names(match["link"], ids)
            if not names and any("://" in name for name in ids.exact):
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
    written: str, ids: _Ids, *, needs_label: bool = False, closes: bool = False
) -> list[str]:
    """The ids or numbers in a pair of brackets, or none if it holds something else.

    An unknown word counts only at the close of a sentence, so that "[sic]" is no citation.
    """
    plain = unicodedata.normalize("NFKC", written).strip("^ ")
    if "†" in plain:  # OpenAI's file search: 【4:0†faq.md】
        number, _, file = plain.partition("†")
        plain = number if number.isdecimal() else f"source: {file}"
    names: list[str] = []
    labelled = False
    for part in [plain] if ids.named(_unlabelled(plain)) else _SEPARATOR.split(plain):
        name = _unlabelled(part)
        labelled = labelled or name != part
        # "(source: the manual)" names a source, and "(context matters)" does not.
        is_named = bool(name) and ":" in part.removesuffix(name)
        if not ids.named(name) and _unlabelled(name).isdecimal():  # 来源：文档1
            name = _unlabelled(name)
        if _PAGE.fullmatch(part) and names:
            continue
        if needs_label and not labelled and (name.isdecimal() or not ids.named(name)):
            return []
        if known := ids.named(part) or ids.named(name):
            names.append(known)
        elif (run := _RANGE.fullmatch(name)) and 0 < int(run[2]) - int(run[1]) < _LONGEST_RANGE:
            names += map(str, range(int(run[1]), int(run[2]) + 1))
        elif _SMALL_NUMBER.fullmatch(name) or is_named or (labelled and name.isdecimal()):
            names.append(name)
        elif ids.exact and closes and _ONE_WORD.fullmatch(part):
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
