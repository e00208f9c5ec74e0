import asyncio

import pytest

from evalkeel.base.errors import InputError
from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion
from evalkeel.evaluators.base import EvaluatorError
from evalkeel.evaluators.rules.math import Math


def verdict(reply, reference, prompt="", **options):
    case = EvalSample(prompt=prompt, reference=reference)
    return asyncio.run(Math(**options).evaluate(case, Completion(reply)))


@pytest.mark.parametrize(
    ("reply", "reference"),
    [
        (r"Thus \boxed{\frac{2}{5}}", "2/5"),
        ("0.4", r"\boxed{\frac{2}{5}}"),
        (r"The answer is $\frac{1}{\sqrt{2}}$.", r"\frac{\sqrt2}{2}"),
        ("The answer is sqrt(8).", r"2\sqrt{2}"),
        ("答案是2√2。", r"\sqrt{8}"),
        ("所以面积为 4π", r"4\pi"),
        (r"It is $2\pi \approx 6.28$.", r"2\pi"),
        ("(x+1)²", "x^2 + 2x + 1"),
        ("x**10 + 2*x", "$2x + x^{10}$"),
        ("The derivative is 2x + cos(x).", r"\cos x + 2x"),
        ("We expand:\n\\[\n(a+b)^2 =\na^2 + 2ab + b^2\n\\]", "b^2 + a^2 + 2ab"),
        ("So $x = 3$.", 3),
        ("So x = 2 or x = -2.", r"\pm 2"),
        ("The roots are $3$ and $-1$.", "-1, 3"),
        (r"\boxed{3} and \boxed{-1}", r"\{-1, 3\}"),
        (r"解集为 \((-\infty, 1]\)。", "(-∞, 1]"),
        ("x ≥ 2", r"x \ge 2"),
        (r"\boxed{\frac{5!}{2}}", 60),
        (r"\boxed{\begin{pmatrix} 1 \\ 2/2 \end{pmatrix}}", r"\begin{pmatrix}1\\1\end{pmatrix}"),
        (r"\boxed{12 \text{ cm}}", 12),
        (r"**Final answer:** $\dfrac{\pi}{2}$, since $\sin x = 1$.", "pi/2"),
        (r"\boxed{2x}", ["x", "x + x"]),
    ],
)
def test_equivalent_expressions(reply, reference):
    Math().check(EvalSample(reference=reference))
    assert verdict(reply, reference).score == 1


@pytest.mark.parametrize(
    ("reply", "reference"),
    [
        ("x^2 - 1", "x^2 + 1"),
        ("x < 3", "x > 3"),
        ("\\boxed{2ab}", 2),
        ("\\boxed{5 \\text{ m}}", "5 \\text{ km}"),
        ("(0, 1)", "(0, 1]"),
        ("(2, 1)", "(1, 2)"),
        ("3.14", r"\pi"),
        ("0.0000001", "0.0000002"),
        ("x = 2", "2, -2"),
        (r"$\frac{1}{2}$ or $\frac{\pi}{2}$", r"\frac{\pi}{2}"),
        (r"\boxed{\sqrt{2}} or \boxed{\sqrt{3}}", r"\sqrt{3}"),
        (r"It is not $\sqrt{2}$.", r"\sqrt{2}"),
        (r"\boxed{2 +* )}", 2),
    ],
)
def test_different_expressions(reply, reference):
    assert verdict(reply, reference).score == 0


@pytest.mark.parametrize(
    ("prompt", "reply", "reference", "score"),
    [
        ("Factor x^2 - 4.", "It stays $x^2 - 4$.", "(x-2)(x+2)", 0),
        ("Factor x^2 - 4.", "$x^2 - 4 = (x+2)(x-2)$", "(x-2)(x+2)", 1),
        ("Which line?", "It is y = 1 + 3x, with slope 3.", "y=3x+1", 1),
        (
            "写出动能公式。",
            "公式为 $E=mv^2/2$。其中 $m$ 是质量。$v$ 越大越多。",
            r"E=\\frac{mv^2}{2}",
            1,
        ),
        ("", "{3, 2, 1}", "{1, 2, 3}", 1),
        ("", "(3, 2)", "(2, 3)", 0),
    ],
)
def test_the_question_and_the_words_around_a_formula(prompt, reply, reference, score):
    assert Math().score(reply, reference, prompt=prompt) == score


def test_the_verdict_shows_what_was_read_and_how():
    found = verdict(r"so \boxed{x+1}", "1+x")
    assert (found.extracted, found.detail) == ("x+1", {"rule": "boxed"})
    assert verdict("I cannot solve this.", "x").flags == ("no_answer",)


def test_an_answer_is_never_run_as_code(tmp_path):
    code = f"__import__('pathlib').Path('{tmp_path}/ran').touch()"
    for reply in (code, rf"\boxed{{{code}}}", rf"$\text{{{code}}}$", f"The answer is 1+{code}"):
        assert verdict(reply, "x").score == 0
    assert not (tmp_path / "ran").exists()


def test_an_endless_comparison_is_unscored_and_the_next_one_works():
    with pytest.raises(EvaluatorError, match="more than 1 seconds"):
        verdict(r"\boxed{9^{9^{9^{9}}} + x}", "x + 1", timeout=1)
    assert verdict("1 + x", "x + 1").score == 1


def test_only_a_missing_key_is_refused():
    with pytest.raises(InputError, match="Write an expression"):
        Math().check(EvalSample(reference=None))
    for key in (r"\frac{1}{", "the larger of the two"):
        Math().check(EvalSample(reference=key))
        found = verdict(r"\boxed{x}", key)
        assert (found.score, found.flags) == (0, ("unsure",))
    assert verdict(r"\boxed{\text{The larger of the two}}", "the larger of the two").score == 1
