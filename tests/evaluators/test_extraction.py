"""What holds for every extractor, whatever the reply."""

import random

import pytest

from evalkeel.core.case import EvalSample
from evalkeel.evaluators.rules.boolean import Boolean
from evalkeel.evaluators.rules.choice import Choice
from evalkeel.evaluators.rules.date import Date
from evalkeel.evaluators.rules.numeric import Numeric
from evalkeel.reading.expressions import extract_expression

SIGNS = "0 1 12 3.5 1,000 1/0 10^999 1e999 % $ - + = ( ) { } [ ] ** , . 。 ² ½ İ ٣ ① \ue000 \ue019"
WORDS = "万 亿 千 零 十 一 点 分之 百分之 年 月 日 May 2024 km hours half 答案： 错 A B (C) d."
MORE = r"\boxed{ \frac{ \text{ \( \) hundred wait, so or not yes Question:"
PIECES = [*SIGNS.split(), *WORDS.split(), *MORE.split(), "answer is", "\n", " "]
RULES = [
    (Numeric(), "3 km"),
    (Choice(), "B"),
    (Choice(), "1.B 2.A"),
    (Boolean(), "no"),
    (Date(), "2024-05"),
]


def check_all(reply, prompt):
    extract_expression(reply, prompt)
    for rule, reference in RULES:
        found = rule.verdict(EvalSample(prompt=prompt, reference=reference), reply)
        assert found.score in (0, 1) and found.detail["rule"], reply
        assert (found.extracted is None) == ("no_answer" in found.flags), reply


def test_any_reply_gets_a_verdict():
    rng = random.Random(4)
    for _ in range(600):
        reply = rng.choice(["", " "]).join(rng.choices(PIECES, k=rng.randint(0, 14)))
        check_all(reply, rng.choice(["", "How many km? A. 1 B. 12 C. 3.5", reply + "\nA. x\nB. y"]))


@pytest.mark.parametrize(
    "piece", ["9", "1, ", "\\boxed{", "answer is ", "A ", "一", "1万", "(", "\n"]
)
def test_a_reply_that_loops_gets_a_verdict(piece):
    check_all(piece * 10_000, "A. 1 B. 2")
