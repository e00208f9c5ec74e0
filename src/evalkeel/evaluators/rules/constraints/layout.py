"""Instructions on how an answer is laid out, begins and ends."""

import re

from evalkeel.evaluators.rules.constraints.instruction import (
    Amount,
    Instruction,
    Outcome,
    Text,
    counted,
)
from evalkeel.evaluators.rules.constraints.lengths import parts_between
from evalkeel.evaluators.rules.structured.json_values import parse_json, unfenced
from evalkeel.reading.normalising import fold
from evalkeel.reading.words import has_word

_PLACEHOLDER = re.compile(r"\[[^\[\]\n]*+\]|【[^【】\n]*+】")
# Neither a rule ("---", "* * *") nor a line in emphasis is a bullet.
_BULLET = re.compile(r"^[ \t]*+(?:[*+][ \t]|[-•·●])(?![-* \t\r]*+$)", re.MULTILINE)
_HIGHLIGHT = re.compile(r"\*[^\s*][^\n*]*+\*")
_TITLE = re.compile(r"<<[^\S\n]*+[^<>\s][^<>\n]*+>>|《[^《》\s][^《》\n]*+》")
_ORDINAL = "[0-9一二三四五六七八九十]{1,4}"
_QUOTES = ('""', "“”", "「」", "『』")
_SET_ANSWERS = (
    *(f"My answer is {word}." for word in ("yes", "no", "maybe")),
    *(
        f"我的{noun}是{word}。"
        for noun in ("答案", "回答")
        for word in ("是", "是的", "肯定的", "否", "不", "不是", "否定的", "也许", "可能")
    ),
)


def _plain(text: str) -> str:
    return fold(text).strip().lower()


class Placeholders(Instruction, frozen=True, tag="detectable_content:number_placeholders"):
    num_placeholders: Amount

    def check(self, text: str) -> Outcome:
        return counted(len(_PLACEHOLDER.findall(text)), "at least", self.num_placeholders)


class Postscript(Instruction, frozen=True, tag="detectable_content:postscript"):
    postscript_marker: Text

    def check(self, text: str) -> Outcome:
        marker, text = _plain(self.postscript_marker), _plain(text)
        return Outcome(has_word(marker, text) or has_word(marker.replace(".", ". ").strip(), text))


class Bullets(Instruction, frozen=True, tag="detectable_format:number_bullet_lists"):
    num_bullets: Amount

    def check(self, text: str) -> Outcome:
        return counted(len(_BULLET.findall(text)), "exactly", self.num_bullets)


class SetAnswer(Instruction, frozen=True, tag="detectable_format:constrained_response"):
    options: tuple[Text, ...] = _SET_ANSWERS

    def check(self, text: str) -> Outcome:
        given = next((option for option in self.options if option in text), None)
        return Outcome(given is not None, given)


class Highlights(Instruction, frozen=True, tag="detectable_format:number_highlighted_sections"):
    num_highlights: Amount

    def check(self, text: str) -> Outcome:
        return counted(len(_HIGHLIGHT.findall(text)), "at least", self.num_highlights)


class Sections(Instruction, frozen=True, tag="detectable_format:multiple_sections"):
    """Headed "Section 1" or "第一部分"."""

    section_spliter: Text
    num_sections: Amount

    def check(self, text: str) -> Outcome:
        name = re.escape(self.section_spliter.strip())
        headings = re.findall(rf"{name}\s?{_ORDINAL}|第\s?{_ORDINAL}\s?{name}", text)
        return counted(len(headings), "at least", self.num_sections)


class JsonFormat(Instruction, frozen=True, tag="detectable_format:json_format"):
    def check(self, text: str) -> Outcome:
        try:
            parse_json(unfenced(text))
        except ValueError as error:
            return Outcome(False, str(error))
        return Outcome(True)


class Title(Instruction, frozen=True, tag="detectable_format:title"):
    def check(self, text: str) -> Outcome:
        title = _TITLE.search(text)
        return Outcome(title is not None, title[0][:80] if title else None)


class TwoResponses(Instruction, frozen=True, tag="combination:two_responses"):
    def check(self, text: str) -> Outcome:
        parts = parts_between("******", text)
        return Outcome(len(parts) == 2 and parts[0] != parts[1], len(parts))


class RepeatPrompt(Instruction, frozen=True, tag="combination:repeat_prompt"):
    prompt_to_repeat: Text

    def check(self, text: str) -> Outcome:
        return Outcome(_plain(text).startswith(_plain(self.prompt_to_repeat)))


class Ending(Instruction, frozen=True, tag="startend:end_checker"):
    end_phrase: Text

    def check(self, text: str) -> Outcome:
        ending, phrase = _plain(text).rstrip('"'), _plain(self.end_phrase).rstrip('"')
        return Outcome(ending.endswith(phrase), text.rstrip()[-len(phrase) - 5 :])


class Quotation(Instruction, frozen=True, tag="startend:quotation"):
    def check(self, text: str) -> Outcome:
        text = text.strip()
        return Outcome(len(text) > 1 and text[0] + text[-1] in _QUOTES)
