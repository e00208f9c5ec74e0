"""What kind of answer a written reference is: a key, yes or no, a number, a date, a formula, text.

A reader is imported only once a reference looks like its kind, since compiling its patterns
would slow the start of every run.
"""

import re
from functools import lru_cache

from evalkeel.base.errors import InputError
from evalkeel.base.language import HAN
from evalkeel.core.case import EvalSample
from evalkeel.reading.lexicon import ASKS_WHEN

# A longer run of digits is a telephone, order or identity number.
_LONGEST_COUNT = 10
_MOST_WORDS = 12
_MOST_CHARACTERS = 30
_HAN = re.compile(f"[{HAN}]")
_WORD = re.compile(r"(?<!\S)[^\W\d]{2,}")

_SECOND_LABEL = re.compile(
    r"[BbＢ](?<![A-Za-z].)(?:[.．、:：)）\]】]|(?<=[BＢ]) ?[^\n -~]|(?<=\nB) )"
)
_PLAIN_WORDS = "yes no true false 是 否 不是 是的 对 错 不对 正确 错误 不正确 對 錯 正確 錯誤 √ ×"
_AMBIGUOUS_WORDS = "t f y n correct incorrect 真 假 会 不会 能 不能 可以 不可以 有 没有 需要 不需要"
YES_NO, _YES_NO_IF_ASKED = frozenset(_PLAIN_WORDS.split()), frozenset(_AMBIGUOUS_WORDS.split())
_ASKS_YES_NO = re.compile(
    r"吗|是否|能否|判断|(.)[不没]\1|(?i:true|yes|correct)"
    r"|(?:^|[.\n] ?)(?:Is|Are|Was|Were|Do|Does|Did|Can|Will|Has|Have|Should) [^.?]*\?"
)
_ASKS_MORE = re.compile(r"多少|几|什么|哪|求|算|\b[01]\b|(?i:\b(?:how|what|which|you)\b)")
_ASKS_FORMULA = re.compile(r"(?i:formula|compound|\bgas\b|\bcode\b)|化学式|分子式|气体")
_ASKS_NUMBER = re.compile(r"多少|几|等于|(?i:how many|how much)")
_ASKS_CODE = re.compile(r"(?i:version|release|section|chapter|\bcode\b)|版本|编号|章节|条款")

_STARTS_AS_NUMBER = re.compile(r"[-−+$¥￥€£负.]{0,2} ?\d|\$?\\[dt]?frac|百分之")
_NUMBER_WORDS = re.compile(r"[负零一二两三四五六七八九十百千万亿点分之]+.{0,2}|[a-z]+")
_DATE_LIKE = re.compile(
    r"\d{4}[-/.]\d|\d[-/.]\d{4}|[\d〇一二三四五六七八九十]{4} ?年|月|[A-Za-z]{3}"
)
_IN_WORDS = re.compile(r"[A-Za-z]{3}|月")
_ALTERNATIVES = re.compile(r"/| \| ")
_FUNCTION = r"sqrt|sin|cos|tan|log|ln|exp|pi"
_LATEX = re.compile(r"^(?![A-Z]:\\).*\\(?:[a-z]{2}|[({[])|^\$.+\$$")
_ALGEBRA = re.compile(rf"(?:{_FUNCTION}|[a-z](?![a-z]{{2}})|[\d\s.,+*/^()=<>{{}}√π²³≤≥×-])+")
_NEXT_SOLUTION = re.compile(r"(?: or | and |或|和|，)(?= ?[a-z] ?[=<>≤≥])")
_MEMBER = r" ?[-+]?(?:[\d./]+|∞) ?"
_POINT_OR_INTERVAL = re.compile(
    rf"[(\[]{_MEMBER},{_MEMBER}[)\]]|[({{]{_MEMBER}(?:,{_MEMBER})+[)}}]"
)
_OPERATION = re.compile(
    rf"[\w)²³] ?(?:[+*^=<>≤≥×]|\*\*|[<>]=) ?[-\w(√{{]|[√π²³]|(?:{_FUNCTION}) ?[(/\d]"
    r"|\d[a-z] ?[-/] ?\w|^[a-z] ?/ ?\d|\b[a-z] ?- ?\d|\)\("
)


def method_for_text(reference: str, case: EvalSample) -> str:
    question = case.question
    if _may_list_options(question) and _is_key(reference, question):
        return "choice"
    if reference.isdecimal():
        return _by_digits(reference, case)
    lower = reference.lower().strip("[]【】.。")
    if lower in YES_NO or (lower in _YES_NO_IF_ASKED and _ASKS_YES_NO.search(question)):
        return "short_answer" if reference == "NO" and _ASKS_FORMULA.search(question) else "boolean"
    is_word = reference.isalpha() and len(reference) <= _MOST_CHARACTERS
    if is_word and "月" not in reference and "π" not in reference:
        counts = _NUMBER_WORDS.fullmatch(lower) and _ASKS_NUMBER.search(question)
        return "numeric" if counts and _is_number(reference) else "short_answer"
    method = _by_shape(reference)
    if method == "numeric" and "." in reference and _ASKS_CODE.search(question):
        return "short_answer"
    if method == "date" and _is_remembered(reference, question):
        return "short_answer"
    return "tool_call" if method == "json" and case.tools else method


def _by_digits(digits: str, case: EvalSample) -> str:
    question = case.question
    is_code = len(digits) > _LONGEST_COUNT or (digits[0] == "0" and len(digits) > 1)
    if is_code and isinstance(case.reference, str | list | tuple):
        return "short_answer"
    if len(digits) in (4, 8) and ASKS_WHEN.search(question) and _is_date(digits):
        return "date"
    asks_yes_no = digits in ("0", "1") and not _ASKS_MORE.search(question)
    return "boolean" if asks_yes_no and _ASKS_YES_NO.search(question) else "numeric"


def _is_remembered(date: str, question: str) -> bool:
    """To "When did it open?", people accept the year alone, as `short_answer` does."""
    return bool(ASKS_WHEN.search(question) and _IN_WORDS.search(date))


def _may_list_options(question: str) -> bool:
    # Looking for the letter first is many times as fast as the pattern.
    has_letter = "B" in question or "b" in question or "Ｂ" in question
    return has_letter and _SECOND_LABEL.search(question) is not None


def _is_key(reference: str, question: str) -> bool:
    from evalkeel.evaluators.extraction.keys import read_key
    from evalkeel.evaluators.extraction.options import options_in

    options = options_in(question)
    # A lone letter that is none of the labels is a wrong key, which `choice` will point out.
    is_letter = len(reference) == 1 and "A" <= reference <= "Z"
    return bool(options.lists) and (is_letter or read_key(reference, options) is not None)


@lru_cache(maxsize=4096)
def _by_shape(reference: str) -> str:
    if reference.startswith(('{"', '[{"', "{\n", '{ "')):
        return "json"
    if len(reference) <= 60:
        if _DATE_LIKE.search(reference) and _is_date(reference):
            return "date"
        if _STARTS_AS_NUMBER.match(reference) and _is_number(reference):
            return "numeric"
    if _is_long(reference):
        raise InputError(
            "no rule can score a reference as long as this one. Name an evaluator for free text "
            "(llm_judge, embedding or f1), or shorten the reference to the answer itself."
        )
    return "math" if _is_formula(reference) else "short_answer"


def _is_long(reference: str) -> bool:
    """A run of alternatives, such as "UK/Britain/Great Britain", is as long as its shortest."""
    parts = _ALTERNATIVES.split(reference)
    return all(
        len(_HAN.findall(part)) > _MOST_CHARACTERS or len(_WORD.findall(part)) > _MOST_WORDS
        for part in (parts if len(parts) > 2 and "。" not in reference else [reference])
    )


def _is_date(reference: str) -> bool:
    if not re.search(r"[\d年日号]", reference):
        return False
    from evalkeel.evaluators.extraction.dates import read_date

    return read_date(reference) is not None


def _is_number(reference: str) -> bool:
    """A number, perhaps with a unit. "7 Wonders", "3M" and "5G" are names."""
    from evalkeel.evaluators.extraction.numbers import is_bare_quantity

    return is_bare_quantity(reference)


def _is_formula(reference: str) -> bool:
    reference = _NEXT_SOLUTION.sub(",", reference)
    if _HAN.search(reference) or len(reference) > 600:
        return False
    is_algebra = _ALGEBRA.fullmatch(reference) and _OPERATION.search(reference)
    return bool(is_algebra or _LATEX.search(reference) or _POINT_OR_INTERVAL.fullmatch(reference))
