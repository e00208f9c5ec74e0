import pytest

from evalkeel.base.errors import InputError
from evalkeel.core.case import EvalSample
from evalkeel.evaluators.rules.constraints.evaluator import KINDS, Constraints

GERMAN = "wir gehen heute nicht in die schule, weil das wetter so schlecht ist und es regnet."
ENGLISH = "we are not going to school today, because the weather is so bad."

# The kind's short name, its arguments, answers that follow it, and answers that do not.
EXAMPLES = [
    ("existence", {"keywords": ["tea", "茶"]}, ["Tea 是茶"], ["tea"]),
    ("frequency", {"keyword": "c++", "relation": "at least", "frequency": 2}, ["C++ c++"], ["cc"]),
    ("forbidden_words", {"forbidden_words": ["cat", "猫"]}, ["category"], ["A Cat.", "小猫咪"]),
    (
        "letter_frequency",
        {"letter": "#", "let_relation": "less than", "let_frequency": 2},
        ["#a"],
        ["#a #b"],
    ),
    ("response_language", {"language": "de"}, [GERMAN, f"\x00{GERMAN}"], [ENGLISH, "123"]),
    ("response_language", {"language": "zh-CN"}, ["用 Python 写很方便。"], ["今日は雨ですね。"]),
    (
        "number_words",
        {"relation": "exactly", "num_words": 4},
        ["One, two; three four.", "我爱 Python 啊！"],
        ["今天天气很好"],
    ),
    ("number_characters", {"relation": "at most", "num_characters": 3}, ["你 好。"], ["你好吗？"]),
    (
        "number_sentences",
        {"relation": "exactly", "num_sentences": 2},
        ["Dr. Li paid 3.5 in the U.S. today. Why?", "下雨了。“真的吗？！”", "1. Go.\n2. Stop"],
        ["One.", "一。二！三"],
    ),
    ("number_paragraphs", {"num_paragraphs": 2}, ["a\n***\nb"], ["a\n\nb", "a *** *** b"]),
    ("number_paragraphs", {"num_paragraphs": 2, "divider": "\n\n"}, ["甲\n\n乙"], ["甲\n乙"]),
    (
        "nth_paragraph_first_word",
        {"num_paragraphs": 2, "nth_paragraph": 2, "first_word": "elm"},
        ['Oak.\n\n"Elm, too."'],
        ["Oak.\n\nElms.", "Oak.\n\nElm\n\nAsh"],
    ),
    ("number_placeholders", {"num_placeholders": 2}, ["[name] 【地址】"], ["[name] [x"]),
    ("postscript", {"postscript_marker": "P.S."}, ["Bye\np.s. hi", "P. S. hi"], ["Maps. Bye"]),
    ("number_bullet_lists", {"num_bullets": 2}, ["**T**\n* a\n---\n- b"], ["* a", "- a\n- b\n- c"]),
    ("constrained_response", {}, ["My answer is no.", "我的答案是也许。"], ["No."]),
    ("number_highlighted_sections", {"num_highlights": 2}, ["*a* **乙**"], ["**a**", "* a\n* b"]),
    (
        "multiple_sections",
        {"section_spliter": "部分", "num_sections": 2},
        ["第一部分 甲\n第二部分 乙", "部分 1\n部分 2"],
        ["第一部分 大部分"],
    ),
    ("json_format", {}, ['```json\n{"a": 1}\n```'], ['Here: {"a": 1}']),
    ("title", {}, ["<<Rain>>\nIt falls.", "《雨》"], ["<< >>", "Rain"]),
    ("two_responses", {}, ["a\n******\nb"], ["a ****** a", "a"]),
    ("repeat_prompt", {"prompt_to_repeat": "写诗，要短"}, ["写诗,要短\n好"], ["好。写诗，要短"]),
    ("end_checker", {"end_phrase": "Any more?"}, ['"Done. any more?"\n'], ["Any more? Bye"]),
    ("quotation", {}, ['"Hi"', "“你好”"], ['"', '"Hi" there']),
    (
        "capital_word_frequency",
        {"capital_relation": "exactly", "capital_frequency": 2},
        ["DON'T Go NOW", "用GPU和CPU"],
        ["McDONALD Is HERE"],
    ),
    ("english_capital", {}, [ENGLISH.upper()], [ENGLISH, GERMAN.upper(), "你好"]),
    ("english_lowercase", {}, [ENGLISH, "ok"], ["Ok", GERMAN]),
    ("no_comma", {}, ["甲、乙"], ["a, b", "甲，乙"]),
]
IDS = {kind.partition(":")[2]: kind for kind in KINDS}


@pytest.mark.parametrize(("name", "arguments", "following", "breaking"), EXAMPLES)
def test_each_kind_of_instruction(name, arguments, following, breaking):
    evaluator = Constraints(instructions=[{"id": IDS[name], **arguments}])
    assert [text for text in following if evaluator.score(text, None) != 1] == []
    assert [text for text in [*breaking, " "] if evaluator.score(text, None) != 0] == []


def test_every_kind_has_an_example():
    assert {name for name, *_ in EXAMPLES} == set(IDS)


def test_the_score_is_the_share_followed():
    unused = {"id": "startend:quotation", "num_words": None}
    verdict = Constraints(instructions=["punctuation:no_comma", unused]).verdict(EvalSample(), "a")
    assert verdict.score == 0.5
    assert [result["followed"] for result in verdict.detail["instructions"]] == [True, False]


def test_loose_mode_forgives_a_preamble():
    answer = 'Sure:\n"Hi"'
    assert Constraints(instructions=["startend:quotation"]).score(answer, None) == 0
    assert Constraints(instructions=["startend:quotation"], loose=True).score(answer, None) == 1


@pytest.mark.parametrize(
    ("instruction", "message"),
    [
        ("punctuation:no_commas", "Did you mean 'punctuation:no_comma'"),
        ({"id": IDS["number_words"], "relation": "at least"}, "num_words"),
        ({"id": IDS["number_words"], "relation": "at least", "num_word": 3}, "Did you mean"),
        ({"id": IDS["response_language"], "language": "Elvish"}, "unknown language"),
    ],
)
def test_a_bad_instruction_is_refused(instruction, message):
    with pytest.raises(InputError, match=message):
        Constraints(instructions=[instruction])
