"""Replies that repeat themselves. `benchmarks.rule_speed --growth` measures the time they take."""

import pytest

from evalkeel.evaluators.judge.reading import read_verdict
from evalkeel.evaluators.judge.scale import Scale
from evalkeel.evaluators.rules.choice import Choice
from evalkeel.evaluators.rules.short_answer import ShortAnswer


@pytest.mark.parametrize(("reference", "score"), [("北京", 1), ("上海", 0)])
def test_a_repeated_cue(reference, score):
    assert ShortAnswer().score("答案是" * 80_000 + "北京。", reference) == score


def test_a_repeated_option():
    assert Choice().score("Answer: 1" + "(B) " * 200, "A", choices=["Oslo", "Lima"]) == 0


def test_no_part_of_an_endless_number_is_an_answer():
    assert ShortAnswer().score("It is 1" + ",000" * 30_000 + " or so.", 0) == 0


def test_a_repeated_verdict():
    assert read_verdict("[[3]] " * 5000, Scale(), "a long answer " * 5000).grade == 3


def test_a_judges_reasoning_holds_no_verdict():
    assert read_verdict('[THINK]{"score": 5}[/THINK]Score: 1', Scale()).grade == 1
