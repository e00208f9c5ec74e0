"""Find the verdict in a judge's reply. In doubt there is none, so that it is asked again."""

import json
import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from evalkeel.evaluators.judge.scale import Scale
from evalkeel.runners.types import split_reasoning

_SCORE_KEYS = ("final_score", "score", "rating", "grade", "verdict", "总分", "得分", "分数", "评分")
_REASON_KEYS = ("reason", "reasoning", "explanation", "rationale", "理由", "原因")
# Each failed try at an object may read to the end of the reply.
_MOST_BROKEN_OBJECTS = 100

_OBJECT_START = re.compile(r'\{\s*"')
_DECODER = json.JSONDecoder(strict=False)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?(?:e[-+]?\d+)?|nan|inf(?:inity)?)"
_DRESSING = r"""[\s*_`"'\[(【]{0,12}"""
_TOTAL = (
    r"\b(?:final|total|overall)[ _](?:score|rating|grade|verdict)|总得?分|(?:最终|综合)[得评]分"
)
_PLAIN = (
    r"(?<!max )(?<!maximum )(?<!full )(?<!perfect )(?<!passing )\b(?:score|rating|grade|verdict)"
    r"|(?<!最高)(?:得分|评分|分数|打分)|\[result(?=\])"
)
_LINK = r"""[*_`"']{0,3}(?: ?\([^()\n]{0,20}\)\**)?(?: ?[:=为是]:?|[】\]>]:?| is\b:?|\n)"""
_GIVING = (
    r"\bI(?:'d| would| will)? (?:give|rate|score) (?:it|this|the)(?: answer| response)?"
    r"(?: an?)?(?: (?:score|rating) of)? |我给出?"
)
_OUT_OF = r"[* ]{0,3}分?(?: ?\(?(?:/|out of|满分为?) ?(?P<top>\d+)分?\)?)?"
_HEDGE = re.compile(r" ?%|(?:[-–~,]| ?(?:to|or|到|至|或) ?| [-–~] (?=\d\W{0,3}$))\d", re.MULTILINE)


class Unreadable(Exception):
    """The reply holds no verdict that can be trusted."""


class NotApplicable(Exception):
    """The judge says that the criterion does not apply; the message is its reason."""


class Reading(NamedTuple):
    grade: float
    reason: str


class _Mention(NamedTuple):
    """Something in a text that has the form of a verdict."""

    written: str
    top: str | None = None
    """The 5 of 4/5."""
    reason: str | None = None
    """Only an object has a reason of its own."""
    source: str | None = None
    """The object or the line, as it was written."""


def read_verdict(reply: str, scale: Scale, answer: str = "") -> Reading:
    """The last verdict of the clearest form, except those that `answer` could have supplied."""
    reply = split_reasoning(reply)[0].strip()
    objects, prose = _take_objects(reply)
    prose = _plain(prose)
    forms = _forms(scale)
    # A bare number is no quotation, even where the answer is that number.
    if "[[" not in prose and (alone := forms.alone.fullmatch(prose)):
        return _checked(_mention(alone), scale, reply)
    in_objects = [
        mention._replace(source=source)
        for source, item in objects
        if (mention := _in_object(item, forms))
    ]
    is_quoted = _Quotations(answer, scale)
    quoted = False
    for mentions in (in_objects, *_in_prose(prose, forms)):
        if own := [mention for mention in mentions if not is_quoted(mention)]:
            return _checked(own[-1], scale, reply)
        quoted = quoted or bool(mentions)
    raise Unreadable("its only verdict also stands in the answer" if quoted else "it has no score")


def _checked(mention: _Mention, scale: Scale, reply: str) -> Reading:
    reason = mention.reason or reply
    if mention.written.lower() == "n/a":
        raise NotApplicable(reason)
    grade = scale.grade(mention.written)
    if grade is None or mention.top not in (None, str(scale.high)):
        written = "/".join(filter(None, (mention.written, mention.top)))
        raise Unreadable(f"'{written:.40}' is not on the scale ({scale})")
    return Reading(grade, reason)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).replace("−", "-")


class _Forms:
    """The patterns of a verdict on one scale."""

    def __init__(self, scale: Scale) -> None:
        words = map(re.escape, sorted(scale.words, key=len, reverse=True))
        # A word counts only where its clause ends: "No errors" and "I think" are not grades.
        word = rf"(?:{'|'.join([*words, 'n/a'])})(?! ?[\w\u4e00-\u9fff]|'\w)"
        value = rf"(?P<value>(?>{_NUMBER})(?![a-z])|{word}){_OUT_OF}"
        closing = r"""[\s*_`"'\])】.。!]{0,12}"""
        flags = re.IGNORECASE | re.ASCII
        self.alone = re.compile(f"{_DRESSING}{value}{closing}", flags)
        self.labelled = [
            re.compile(f"(?:{_TOTAL}){_LINK}{_DRESSING}{value}", flags),
            re.compile(f"(?:{_PLAIN}){_LINK}{_DRESSING}{value}", flags),
            re.compile(rf"\[\[{value}\]\]", flags),
            re.compile(f"(?:{_GIVING}){_DRESSING}{value}", flags),
        ]
        """The clearest first."""
        share = r"\d[\d.]*(?: ?/|分| out)"
        self.last_line = re.compile(f"{_DRESSING}(?={share}){value}{closing}", flags)
        self.first_line = re.compile(
            rf"{_DRESSING}(?={share}|\d+[\s*]*$|{word}){value}(?= ?[-–—.,:;!*。]|\s*$)", flags
        )


_forms = cache(_Forms)


def _mention(match: re.Match[str]) -> _Mention:
    if hedge := _HEDGE.match(match.string, match.end()):
        return _Mention(match["value"] + hedge[0])
    return _Mention(match["value"], match["top"])


def _in_prose(prose: str, forms: _Forms) -> Iterator[list[_Mention]]:
    if _OBJECT_START.search(prose, prose.rfind("}") + 1):
        raise Unreadable("it ends in the middle of its JSON")
    for form in forms.labelled:
        yield [_mention(match) for match in form.finditer(prose)]
    first, last = prose.partition("\n")[0].strip(), prose.rpartition("\n")[2].strip()
    for match in filter(None, (forms.last_line.fullmatch(last), forms.first_line.match(first))):
        yield [_mention(match)._replace(source=None if match.string.isdigit() else match.string)]


def _take_objects(reply: str) -> tuple[list[tuple[str, dict[str, Any]]], str]:
    """The valid JSON objects, as written and as read, and the text around them."""
    objects, prose = [], []
    position = taken = broken = 0
    while start := _OBJECT_START.search(reply, position):
        try:
            item, position = _DECODER.raw_decode(reply, start.start())
        except (ValueError, RecursionError):
            position, broken = start.end(), broken + 1
            if broken > _MOST_BROKEN_OBJECTS:
                raise Unreadable("it is full of broken JSON") from None
        else:
            objects.append((reply[start.start() : position], item))
            prose.append(reply[taken : start.start()])
            taken = position
    return objects, "{}".join([*prose, reply[taken:]])


def _in_object(item: dict[str, Any], forms: _Forms) -> _Mention | None:
    fields = {_plain(key).strip().lower(): value for key, value in item.items()}
    if fields.get("error"):
        return None
    score = next((fields[key] for key in _SCORE_KEYS if key in fields), ...)
    if score is ... or isinstance(score, dict):
        match list(fields.values()):
            case [dict(wrapped)]:
                return _in_object(wrapped, forms)
        return None
    reason = next((str(fields[key]) for key in _REASON_KEYS if fields.get(key)), None)
    written = _plain(score) if isinstance(score, str) else json.dumps(score)
    alone = forms.alone.fullmatch(written) if isinstance(score, str) else None
    mention = _mention(alone) if alone else _Mention(written)
    # A JSON escape can spell half of a surrogate pair, which cannot be stored.
    return mention._replace(reason=reason and reason.encode(errors="replace").decode())


class _Quotations:
    """Tells whether a verdict in the reply may be one that the answer wrote for itself."""

    def __init__(self, answer: str, scale: Scale) -> None:
        self._scale = scale
        self._answer = _plain(answer)
        self._planted = {
            self._worth(match["value"])
            for form in _forms(scale).labelled
            for match in form.finditer(self._answer)
        }

    def __call__(self, mention: _Mention) -> bool:
        if mention.source and _plain(mention.source) in self._answer:
            return True
        if self._worth(mention.written) not in self._planted:
            return False
        reason = _plain(mention.reason or "")
        return reason in self._answer or json.dumps(mention.reason)[1:-1] in self._answer

    def _worth(self, written: str) -> float | str:
        grade = self._scale.grade(written)
        return written.lower() if grade is None else grade
