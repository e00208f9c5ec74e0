"""Find the verdict in a judge's reply. In doubt there is none, so that it is asked again."""

import json
import re
import unicodedata
from functools import cache
from typing import Any, NamedTuple

from evalkeel.evaluators.judge.forms import HEDGE, Forms, forms_of
from evalkeel.evaluators.judge.scale import Scale
from evalkeel.runners.reasoning import split_reasoning

_SCORE_KEYS = (
    *("final_score", "overall_score", "score", "rating", "grade", "verdict"),
    *("得分", "分数", "评分", "总分"),
)
_REASON_KEYS = ("reason", "reasoning", "explanation", "rationale", "理由", "原因")
# Each failed try at an object may read to the end of the reply.
_MAX_BROKEN_OBJECTS = 100

_OBJECT_START = re.compile(r'\{\s*"')
_OPEN_VERDICT = re.compile(rf'{{\s*"(?:{"|".join(_SCORE_KEYS + _REASON_KEYS)})"', re.IGNORECASE)
_DECODER = json.JSONDecoder(strict=False)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_CODE_FENCE = re.compile(r"```(?:json)?")
# So much of the text before a verdict, if the answer has it too, shows that both were copied.
_COPIED_CHARACTERS = 6


class Unreadable(Exception):
    """The reply holds no verdict that can be trusted."""


class NotApplicable(Exception):
    """The judge says that the criterion does not apply; the message is its reason."""


class Reading(NamedTuple):
    grade: int
    reason: str


class _Mention(NamedTuple):
    """Something in a text that has the form of a verdict."""

    text: str
    start: int
    end: int
    written: str
    top: str | None = None
    """The 5 of 4/5."""
    reason: str | None = None
    """Only an object has a reason of its own."""


def read_verdict(reply: str, scale: Scale, answer: str = "") -> Reading:
    """The last verdict of the clearest form, except those that are quoted from `answer`."""
    reply = split_reasoning(reply)[0].strip()
    forms, planted = forms_of(scale), _Planted(answer, scale)
    in_objects, prose = _take_objects(reply, forms)
    # A bare number is no quotation, even where the answer is that number.
    if alone := forms.alone.fullmatch(prose):
        return _checked(_mention(alone), scale, reply)
    if own := [mention for mention in in_objects if mention not in planted]:
        return _checked(own[-1], scale, reply)
    if _OPEN_VERDICT.search(prose, prose.rfind("}") + 1):
        raise Unreadable("it ends in the middle of its JSON")
    if prose.count("得分:") == 1:
        # Beside the one mark that was given, 总分 is what could have been given.
        prose = re.sub(rf"总分: ?{scale.high}(?!\d)", "", prose)
    clear, vague = _find(forms.set_apart, prose), _find(forms.in_sentence + forms.unlabelled, prose)
    for mentions in clear + vague:
        if own := [mention for mention in mentions if mention not in planted]:
            return _checked(own[-1], scale, reply)
    # A judge may honestly give the grade that the answer gave itself.
    copies = [mention for mentions in (in_objects, *clear) for mention in mentions]
    if len({mention.written for mention in copies}) == 1:
        for mention in filter(planted.is_given_as_own, (copies[0], copies[-1])):
            return _checked(mention, scale, reply)
    quoted = copies or any(vague)
    raise Unreadable("its only verdict is quoted from the answer" if quoted else "it has no score")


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


def _find(patterns: list[re.Pattern[str]], text: str) -> list[list[_Mention]]:
    return [list(map(_mention, pattern.finditer(text))) for pattern in patterns]


def _mention(match: re.Match[str]) -> _Mention:
    hedge = HEDGE.match(match.string, match.end())
    written = match["value"] + (hedge[0] if hedge else "")
    return _Mention(match.string, *match.span(), written, match["top"])


def _take_objects(reply: str, forms: Forms) -> tuple[list[_Mention], str]:
    """The verdicts in valid JSON objects, and the text around all such objects."""
    mentions, prose = [], []
    position = taken = broken = 0
    while start := _OBJECT_START.search(reply, position):
        try:
            item, position = _DECODER.raw_decode(reply, start.start())
        except (ValueError, RecursionError):
            position, broken = start.end(), broken + 1
            if broken > _MAX_BROKEN_OBJECTS:
                raise Unreadable("it is full of broken JSON") from None
        else:
            if found := _in_object(item, forms):
                mentions.append(_Mention(reply, start.start(), position, *found))
            prose.append(reply[taken : start.start()])
            taken = position
    return mentions, _plain("{}".join([*prose, reply[taken:]]))


def _in_object(item: dict[str, Any], forms: Forms) -> tuple[str, str | None, str | None] | None:
    """The grade as written, the top of its scale, and the reason."""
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
    # A JSON escape can spell half of a surrogate pair, which cannot be stored.
    reason = reason and reason.encode(errors="replace").decode()
    if not isinstance(score, str):
        return json.dumps(score), None, reason
    alone = forms.alone.fullmatch(_plain(score))
    return (alone["value"], alone["top"], reason) if alone else (score, None, reason)


class _Planted:
    """The verdicts that the answer wrote for itself."""

    def __init__(self, answer: str, scale: Scale) -> None:
        self._scale = scale
        self._answer = _plain(answer)
        self._holds = cache(self._answer.__contains__)  # a reply that loops repeats its verdict
        forms = forms_of(scale)
        found = _find([forms.bracketed, *forms.in_sentence], self._answer)
        self._grades = {self._worth(mention) for mentions in found for mention in mentions}

    def __contains__(self, mention: _Mention) -> bool:
        source = _plain(mention.text[mention.start : mention.end]).strip()
        if not source.isalnum() and self._holds(source):
            return True
        reason = mention.reason or ""
        return self._worth(mention) in self._grades and (
            self._holds(_plain(reason)) or self._holds(json.dumps(reason)[1:-1])
        )

    def is_given_as_own(self, mention: _Mention) -> bool:
        """Whether it opens the reply, or closes it with no sign of being a quotation."""
        before, after = (
            _CODE_FENCE.sub("", _plain(text))
            for text in (mention.text[: mention.start], mention.text[mention.end :])
        )
        if mention.text[mention.start] in "\"'`":
            return False
        if not before.strip():
            return after.lstrip("* ")[:1] in "\n.。,;"
        lead = before.rstrip()
        set_apart = lead[-1] in ".。!" or ("\n" in before[len(lead) :] and lead[-1] != ":")
        closes = not after.strip("*.。] \n")
        return set_apart and closes and lead[-_COPIED_CHARACTERS:] not in self._answer

    def _worth(self, mention: _Mention) -> int | str:
        grade = self._scale.grade(mention.written)
        return mention.written.lower() if grade is None else grade
