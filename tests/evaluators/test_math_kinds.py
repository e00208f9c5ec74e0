"""Each kind of answer in mathematics: what must pass, what must fail, and what is in doubt."""

import asyncio
import random

import pytest

from evalkeel.core.case import EvalSample
from evalkeel.core.completion import Completion
from evalkeel.evaluators.rules.math import Math
from evalkeel.evaluators.rules.numeric import Numeric
from evalkeel.reading.expression_notation import is_mathematics


def outcome(reply, key, question=""):
    case = EvalSample(prompt=question, reference=key)
    verdict = asyncio.run(Math().evaluate(case, Completion(reply)))
    assert ("unsure" in verdict.flags) == ("unsure" in verdict.detail)
    return ("pass" if verdict.score else "fail") + "?" * ("unsure" in verdict.flags)


def table(rows):
    """Each line is: outcome :: answer :: key, and perhaps :: question."""
    cells = [[*line.strip().split(" :: "), ""][:4] for line in rows.strip().splitlines()]
    return pytest.mark.parametrize(("expected", "answer", "key", "question"), cells)


@table(r"""
    fail :: \frac{1}{30!} :: \frac{1}{31!}
    fail :: e^{-400} :: e^{-401}
    fail :: 0 :: 2^{-\sqrt{9999}}
    fail :: \frac{x}{10^{20}} :: \frac{x}{10^{21}}
    fail :: 2^{200} + 1 :: 2^{200}
    fail :: \sqrt{10^{40} + 1} :: 10^{20}
    pass :: \frac{1}{e^{70}} :: e^{-70}
    pass :: 3e-12 :: 3 \times 10^{-12}
    pass :: \sqrt{3 + 2\sqrt2} - \sqrt2 - 1 :: 0
    pass :: 5! :: 120
    fail :: \binom{9}{2} :: 36 :: Compute $\binom{9}{2}$.
    pass :: 3\binom{4}{2} :: 18
    pass :: \ln 4/2 :: \ln 2
    pass :: C_6^2 :: 15
    pass :: 0.1\overline{6} :: \frac16
    pass :: 2\frac{1}{3} :: \frac{7}{3}
    pass :: 2 1/2 :: \frac{5}{2}
    pass :: 2(4) :: 8
    pass :: \sqrt[3]{-27} :: -3
    pass :: 5^{1/3} :: \sqrt[3]{5}
    pass :: ∛5 :: \sqrt[3]{5}
    fail :: \sqrt{5} :: \sqrt[3]{5}
    pass :: (1+i)^2 :: 2i
    pass :: 45^\circ :: \frac{\pi}{4}
    pass :: 45 :: 45^{\circ}
    pass :: \sin 30° :: \frac12
    fail :: \pi^\circ :: \pi
    pass :: \frac{1}{8} :: 12.5\%
    pass :: 12,\!500 :: 1.25 \times 10^4
    pass :: 12,500 :: 125 \cdot 100
    pass :: 42 :: 042
    pass :: \lg 1000 :: 3
    pass :: \frac{5}{2} :: 5:2
    fail :: 1:3:2 :: 1:2:3
    pass :: 1101 :: 1101_2
    fail :: 1101_3 :: 1101_2
    fail :: -\infty :: \infty
    pass :: +∞ :: \infty
    pass :: \varnothing :: \emptyset
    pass :: \text{No solution} :: \emptyset
    fail? :: 7!! :: 7!
""")
def test_values(expected, answer, key, question):
    assert outcome(rf"So \boxed{{{answer}}}.", key, question) == expected


@table(r"""
    pass :: 1 - 2\sin^2 t :: \cos 2t
    fail :: r - R :: R - r
    pass :: da - cb :: ad - bc
    pass :: \binom{n}{2} :: \frac{n(n-1)}{2}
    pass :: \lfloor (n+1)/2 \rfloor :: \lceil n/2 \rceil
    fail :: \lfloor n/2 \rfloor :: n/2
    fail :: \sin(\pi x) :: 0
    fail :: y + 1 :: x + 1
    fail :: \min(n, 60) :: n
    fail :: \lfloor x/90 \rfloor :: 0
    pass :: \frac{2}{n} :: \frac{2\mathrm{N}}{\mathrm{n}\mathrm{N}}
    fail? :: x :: |x|
    pass? :: \sqrt{2a^2} :: a\sqrt{2}
    pass? :: 2n\pi, n \in \mathbb{Z} :: 2k\pi
    pass? :: \ln x :: \log x
    pass :: (x+1)(x-3) :: (x-3)(x+1) :: Factor the polynomial.
    fail :: -2x - 3 + x^2 :: (x-3)(x+1) :: Factor the polynomial.
    fail :: (x-3)(x+1) :: x^2 - 2x - 3 :: Expand the product.
""")
def test_formulas(expected, answer, key, question):
    assert outcome(rf"So \boxed{{{answer}}}.", key, question) == expected


@table(r"""
    fail :: 7 :: x + 2y = 7 :: Find the equation of the line.
    fail :: x - y = 7 :: x + 2y = 7
    fail :: 0 :: x^2 + y^2 - 1 = 0
    pass :: 14 - 4y - 2x = 0 :: x + 2y = 7
    pass :: y = (7 - x)/2 :: x + 2y = 7
    pass :: 3x - y + 1 = 0 :: y = 3x + 1
    pass :: x = y - 1 :: y = x + 1
    pass :: 3x + 1 :: y = 3x + 1
    pass :: y = 3x :: f(x) = 3x
    fail :: y = 5 :: x = 5
    fail :: 5 :: x = 5 :: Find the equation of the asymptote.
    pass :: 5 :: x = 5 :: Solve the equation for x.
    pass :: 7 :: a + b = 7 :: What is $a+b$?
    pass :: a + b = 7 :: 7 :: What is $a+b$?
    fail? :: 2x = 7 :: 7 :: What is x?
    pass :: 3 + 4 = 7 :: 7
    fail :: x = x :: x + y = 1
    pass :: 2y < x :: x - 2y > 0
    fail :: 2y > x :: x - 2y > 0
""")
def test_equations(expected, answer, key, question):
    assert outcome(rf"So \boxed{{{answer}}}.", key, question) == expected


@table(r"""
    pass :: 8, -3, 1 :: -3,1,8 :: Find all values of t.
    fail :: 8, -3 :: -3,1,8 :: Find all values of t.
    fail :: 8, -3, 1, 0 :: -3,1,8 :: Find all values of t.
    fail :: 4 :: 4 or 9
    fail :: 4 \text{ or } 9 :: 4
    pass :: t = 9 \text{ or } t = 4 :: 4或9
    pass :: x_1 = 9, x_2 = 4 :: x_1 = 4, x_2 = 9 :: Solve it.
    pass :: \{2 - \sqrt3, 2 + \sqrt3\} :: 2 \pm \sqrt{3} :: Solve it.
    fail :: 2 + \sqrt3 :: 2 \pm \sqrt{3}
    fail :: 1, 2, 2 :: 1, 1, 2
    fail :: 9, 4 :: 4, 9 :: Give the width and the height, respectively.
    fail :: 9, 4 :: 4, 9 :: 把它们从小到大排列。
    fail? :: 9, 4 :: 4, 9 :: Find $p$ and $q$.
    pass? :: 9, 4 :: 4, 9 :: What are the numbers?
    pass :: q = 9, p = 4 :: p = 4, q = 9
    fail :: p = 9, q = 4 :: p = 4, q = 9
    fail :: a_1 = 9, a_2 = 4 :: a_1 = 4, a_2 = 9
    fail :: y_{min} = 9, y_{max} = 4 :: y_{min} = 4, y_{max} = 9
    pass :: (a) 2, 1 (b) 7 :: (a) 1, 2; (b) 7 :: Solve both.
    pass :: q = 9, p = 4 :: (4, 9) :: Find (p, q).
    fail :: q = 4, p = 9 :: (4, 9) :: Find (p, q).
    fail :: q = 4, p = 9 :: 4, 9 :: Find p and q.
    fail :: (9, 4) :: (4, 9)
    pass :: (3, 1), (1, 2) :: (1, 2), (3, 1) :: Find all pairs.
    pass :: x=3, y=1 \text{ or } x=1, y=2 :: (1, 2), (3, 1) :: Find all pairs.
    fail :: x=3, y=2 \text{ or } x=1, y=1 :: (1, 2), (3, 1) :: Find all pairs.
    fail :: (0, 1), (\frac12, 3) :: (0, 1), (\frac12, 4)
    pass :: (2, 1/2) :: \begin{pmatrix} 2 \\ 0.5 \end{pmatrix}
    fail :: \begin{bmatrix}1&3\\2&4\end{bmatrix} :: \begin{pmatrix}1&2\\3&4\end{pmatrix}
    pass :: \begin{bmatrix}1&2\\3&2^2\end{bmatrix} :: \begin{pmatrix}1&2\\3&4\end{pmatrix}
    pass :: (a) 300 cm, (b) 12 s :: a) 3 m; b) 12 s
    pass :: 3, 12 :: (a) 3 m (b) 12 s
    fail :: 12, 3 :: (a) 3 m (b) 12 s
    fail :: (a) 3 m, (b) 13 s :: (a) 3 m, (b) 12 s
    fail :: 3 m :: (a) 3 m, (b) 12 s
""")
def test_several_values(expected, answer, key, question):
    assert outcome(rf"So \boxed{{{answer}}}.", key, question) == expected


@table(r"""
    pass :: (3,\infty) \cup (-\infty,1) :: (-∞, 1) ∪ (3, +∞)
    pass :: x < 1 \text{ or } x > 3 :: (-∞, 1) ∪ (3, +∞)
    pass :: x \ne 1 :: (-∞, 1) ∪ (1, +∞)
    pass :: \{x \mid 1 < x \leq 3\} :: (1, 3]
    pass :: x > 0 \text{ and } x \neq 1 :: (0, 1) \cup (1, \infty)
    pass :: \frac{\sqrt5 - 1}{2} < m < 2 :: (\frac{-1+\sqrt5}{2}, 2)
    pass :: \mathbb{R} :: (-\infty, \infty)
    pass :: x \in [0, 2a] :: [0, a + a]
    pass :: -a < x < a :: (-a, a)
    fail :: x > 1 \text{ or } x < 3 :: (1, 3)
    fail :: 1 \le x \le 3 :: (1, 3]
    fail :: x > 3 :: 3
    fail :: \le 3 :: 3
    fail? :: x + y = 3 :: x \in \{3\}
    fail :: y > 3 :: x > 3
    fail :: (0, 5), (1, \infty) :: (1, 5)
    fail :: 1, 3 :: (1, 3) :: Solve the inequality.
    fail :: 1, 3 :: [1, 3]
    fail :: (3, \infty) :: (-∞, 1) ∪ (3, +∞)
""")
def test_intervals(expected, answer, key, question):
    assert outcome(rf"So \boxed{{{answer}}}.", key, question) == expected


@table(r"""
    pass :: 72 :: 72\text{ square meters}
    pass :: 6\pi :: 6\pi \mbox{ cm}^2
    pass :: 2\sqrt3 \text{ inches} :: \sqrt{12}
    pass :: 2\sqrt3 :: 2√3 米
    pass :: 1.5 \text{ hours} :: 90 \text{ minutes}
    fail :: 90 \text{ hours} :: 90 \text{ minutes}
    fail :: 9 \text{ kg} :: 9 \text{ m}
    fail :: 4 \text{ million} :: 4
    fail :: 2 :: 2 m :: A set has $m$ members. How many has the other?
    fail :: 2 :: 2 x
    fail :: 2 :: 2 ab
    fail :: 2 :: 2 mgh
    fail :: 1 + 2 :: 1 + 2 h
    fail? :: 6 \text{ a.m.} :: 6 \text{ p.m.}
    fail? :: 4 \text{ or more} :: 4
    pass :: 9 :: 9th
    fail :: 0.4\% :: 0.4
    fail :: 20°F :: 20°C
    pass :: 20 :: 20°C
    fail? :: 2 \text{ hours } 30 \text{ minutes} :: 2
    pass :: \frac{22}{7} :: 3.143
    pass :: \sqrt{2} :: 1.4 :: Round to the nearest tenth.
    pass :: 2.46 :: \approx 2.5
    fail :: 2.46 :: 2.5
    fail :: 2.9 :: 2.5 :: Round to the nearest tenth.
    fail :: 2.4 :: 2
    pass :: 1.414214 :: \sqrt2
    pass? :: 1.414 :: \sqrt2
    fail? :: 1.414 :: \sqrt2 :: Give the exact value.
    fail :: 1.4 :: \sqrt2
    pass :: 1.41 :: \sqrt2 \approx 1.41
""")
def test_units_and_rounding(expected, answer, key, question):
    assert outcome(rf"So \boxed{{{answer}}}.", key, question) == expected


@pytest.mark.parametrize(
    ("expected", "reply", "key"),
    [
        ("pass", r"答案是 $\sqrt[5]{y-2}$", r"\sqrt[5]{y-2}"),
        ("pass", r"$3\sqrt[3]{2}$", r"\sqrt[3]{54}"),
        ("pass", "The answer is 2 times the square root of 5.", r"\sqrt{20}"),
        ("fail", "The values are 3, 4 and 8.", "3 and 4"),
        ("pass", "The values are 3 and 4.", "3 and 4"),
        ("pass", "(a) The depth is 3 m.\n(b) It takes 12 s.", "(a) 3 m, (b) 12 s"),
        ("fail", "(a) The depth is 4 m.\n(b) It takes 12 s.", "(a) 3 m, (b) 12 s"),
        ("pass", r"(a) So \boxed{3}. Next:" "\n" r"(b) We get \boxed{12}.", "(a) 3 m, (b) 12 s"),
        ("pass?", r"The least is \boxed{1}, while the greatest is \boxed{5}.", "1, 5"),
        ("fail", r"It is \boxed{1}. Wait, that was wrong: \boxed{5}.", "1, 5"),
        ("pass", r"\boxed{2\pi} and \boxed{2\pi}", r"\pi + \pi"),
        ("fail", r"First \boxed{2\pi}." "\n" r"Answer: $3\pi$", r"2\pi"),
    ],
)
def test_whole_replies(expected, reply, key):
    assert outcome(reply, key) == expected


@pytest.mark.parametrize(
    ("expected", "reply", "key"),
    [
        ("pass", "答案是2倍根号3。", r"\sqrt{12}"),
        ("fail", "答案是根号5。", "5"),
        ("pass", "So cos(x) + isin(x).", "e^{ix}"),
        ("pass?", r"\boxed{3, \sqrt{8}}", r"The sides are $3$ cm and $2\sqrt2$ cm long."),
        ("fail?", r"\boxed{3, 4}", r"The sides are $3$ cm and $2\sqrt2$ cm long."),
        ("fail?", r"\boxed{3}", "The side is not $3$."),
    ],
)
def test_words_in_the_answer_or_the_key(expected, reply, key):
    assert outcome(reply, key) == expected


@pytest.mark.parametrize(
    ("reply", "key", "score"),
    [
        (r"\boxed{5!}", 120, 1),
        (r"\boxed{5!}", 5, 0),
        (r"The answer is $\sqrt{49}$.", 7, 1),
        (r"$\binom{6}{2}$", 15, 1),
        (r"\boxed{3\cos t}", 3, 0),
        (r"\boxed{\sqrt{64} \text{ or more}}", 8, 0),
    ],
)
def test_a_number_key_meets_a_formula(reply, key, score):
    assert Numeric().score(reply, key) == score


def test_which_keys_are_mathematics():
    formulas = ["-2,-7", "3或8", "(-∞, 0) ∪ (1, +∞)", "y=2x", "3π", "(a) 1 m, (b) 2 s", r"\sqrt2"]
    others = ["42", "1,200", "1,00,000", "30°C", "C++", "2020-01-02", "N/A", "(a) red, (b) blue"]
    assert [key for key in formulas + others if is_mathematics(key)] == formulas


def test_any_jumble_of_signs_gets_a_verdict_and_equals_no_plain_key():
    signs = r"2 x ( ) [ \{ \} , = < \in \cup \pm / ^ ! : \frac \infty \text{ or (a) (b) \int"
    rng = random.Random(5)
    for _ in range(150):
        jumble = " ".join(rng.choices(signs.split(), k=rng.randint(1, 6)))
        key = rng.choice(["7", "x + y = 7", "(7, 9]", "7, 9"])
        assert outcome(rf"\boxed{{{jumble}}}", key).startswith("fail"), jumble
        assert outcome(key, jumble).startswith("fail"), jumble
