import random

import pytest

from evalkeel.base.errors import InputError
from evalkeel.evaluators.rules.contains import Contains
from evalkeel.evaluators.rules.f1 import F1


@pytest.mark.parametrize(
    ("options", "reference", "answer", "score"),
    [
        ({}, "cat", "A CAT.", 1),
        ({}, "cat", "A category", 0),
        ({"whole_words": False}, "cat", "A category", 1),
        ({"case_sensitive": True}, "cat", "A CAT", 0),
        ({}, "退款", "我们会退款给您", 1),
        ({}, "API", "请调用ＡＰＩ接口", 1),
        ({}, 14, "3.14 or 140", 0),
        ({}, "a.c", "abc", 0),
        ({}, ["tea", "milk"], "milk", 1),
        ({"mode": "all"}, ["tea", "milk"], "milk", 0.5),
        ({"mode": "none"}, ["tea", "milk"], "milk", 0),
        ({}, {"drink": "tea", "size": "large"}, "tea", 0.5),
        ({"all": ["a1", "b1"], "any": ["c1", "d1"]}, "unused", "a1 b1 d1", 1),
        ({"all": ["a1"], "any": ["c1", "d1"]}, None, "a1", 0.5),
        ({"none": "密码"}, "退款", "退款需要密码", 0),
        ({"none": "密码"}, "退款", "你好", 0),
        ({"none": "密码"}, None, "你好", 1),
        ({"none": "密码"}, None, " ", 0),
    ],
)
def test_contains(options, reference, answer, score):
    assert Contains(**options).score(answer, reference) == score


@pytest.mark.parametrize("reference", [None, ["a", " "]])
def test_contains_needs_something_to_look_for(reference):
    with pytest.raises(InputError, match="look for"):
        Contains().score("a", reference)


@pytest.mark.parametrize(
    ("answer", "reference", "score"),
    [
        ("明天刮风", "明天刮风", 1),
        ("明天刮风。", "明天台风", 0.75),
        ("The red fox!", "red fox", 1),
        ("red red red", "red fox", 0.4),
        ("用Python写", "用 python 写", 1),
        ("-5", "5", 0),
        ("1,200", 1200, 1),
        ("C++", "C#", 0),
        ("A", "a", 1),
        ("", "fox", 0),
        ("?", "!", 0),
        ("fox", ["dog", "fox"], 1),
    ],
)
def test_f1(answer, reference, score):
    assert F1().score(answer, reference) == pytest.approx(score)


def test_f1_is_symmetric_and_full_for_equal_texts():
    rng = random.Random(2)
    pieces = ["the ", "fox ", "雨", "雪", "3.5 ", "-", "，", "é"]
    for _ in range(500):
        one, other = ("".join(rng.choices(pieces, k=rng.randint(1, 6))) for _ in range(2))
        assert F1().score(one, one) == 1
        assert 0 <= F1().score(one, other) == F1().score(other, one) <= 1


@pytest.mark.parametrize(
    ("phrase", "answer", "score"),
    [
        ("30 days", "Within **30** days.", 1),
        ("**Note**", "**Note** this.", 1),
        ("5", "It takes 3-5 days.", 1),
        ("20", "Of 10,20,30", 1),
        ("5", "It is -5.", 0),
        ("100", "1,100 or 100,000", 0),
        ("C", "Use C++.", 0),
        ("can", "You can't.", 0),
    ],
)
def test_a_phrase_is_found_whole_and_through_emphasis(phrase, answer, score):
    assert Contains().score(answer, phrase) == score
