import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalkeel.base.errors import InputError
from evalkeel.evaluators.sandbox.evaluator import UnitTest
from evalkeel.evaluators.sandbox.extraction import extract_code
from tests.support.files import read_rows, write_jsonl

RIGHT = "def double(n):\n    return n * 2\n"
WRONG = "def double(n):\n    return n + 1\n"
STARTER = 'from operator import mul\n\n\ndef double(n):\n    """Twice n."""\n'


def fenced(code, language="python"):
    return f"```{language}\n{code}```\n"


@pytest.mark.parametrize(
    "answer",
    [
        RIGHT,
        RIGHT.replace("\n", "\r\n"),
        f"First try:\n{fenced(WRONG)}That is off. Mended:\n{fenced(RIGHT)}",
        fenced(RIGHT)
        + "用法：\n"
        + fenced("x = double(int(input()))\nprint(x)\n")
        + fenced("4\n", "text"),
        fenced("TWO = 2\nfrom operator import mul\n") + fenced("double = lambda n: mul(n, TWO)\n"),
        f"代码如下：```python\n{RIGHT.rstrip()}```\n就是这样。",
        f"```py\n{RIGHT}",
        fenced(RIGHT) + "Line by line:\n" + fenced("def double(n):\n") + fenced("return n * 2\n"),
        fenced("def double(n):\n    while n: pass\nx = double(1)\n") + fenced(RIGHT),
        "1. Write it:\n   ~~~\n   def double(n):\n       return n * 2\n   ~~~",
        f"Sure, here it is.\n\n{RIGHT}\nIt multiplies by two.",
        'def double(n):\n    """Use:\n    ```\n    double(1)\n    ```\n    """\n    return n * 2',
        f'{RIGHT}if __name__ == "__main__":\n    print(double(int(input())))',
        f"{RIGHT}print(double(int(input())))",
        f"{RIGHT}print(double(None))  # raises TypeError",
        f"{RIGHT}import unittest\nunittest.main()",
        f"{RIGHT}HERE = __file__\nCODES = {{'f_code': 1}}",
        f"代码如下\n{RIGHT}以上就是全部代码",
        "Use `def double(n): return n * 2` for that.",
        fenced(RIGHT) + "To try it:\n" + fenced("def double(n):\n    ...  # as above\ndouble(1)\n"),
        fenced("def double(n):\n    m = n\n    return m * 2\n")
        + fenced("def double(n):\n    m = n\n"),
        fenced(RIGHT) + "It prints:\n" + fenced("double = 4\ndone\n", ""),
        fenced("def double(n):\n    return times(n, TWO)\n")
        + fenced("TWO = 2\ndef times(a, b):\n    return a * b\n"),
        f"{RIGHT}import doctest\ndoctest.testmod()",
        "def sum(a, b):\n    return a + b\ndef double(n):\n    return sum(n, n)",
        f"from dataclasses import dataclass\n@dataclass\nclass A:\n    x: 'int'\n{RIGHT}",
    ],
)
def test_finds_the_code(verdict, answer):
    assert verdict(answer).detail["reason"] == "the tests passed"


@pytest.mark.parametrize(
    "example",
    [
        "print(double(your_number))",
        "import sys\nn = int(sys.stdin.readline())\nprint(double(n))",
        "import sys\nprint(double(int(sys.argv[1])))",
        "with open('numbers.txt') as file:\n    numbers = file.read()\nprint(double(numbers))",
        "import made_up\nmade_up.plot(double(1))",
        "n = ...\nresult = double(\n    n\n); print('结果', result + 1)",
        "def main():\n    while True:\n        double(1)\nraise SystemExit(main())",
        "def half(n):\n    return n / 2\nprint(half(yours))",
        "results = []\nfor n in yours:\n    results.append(double(n))\nprint(results[0])",
    ],
)
def test_a_usage_example_decides_nothing(verdict, example):
    assert (verdict(RIGHT + example).score, verdict(WRONG + example).score) == (1, 0)


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        (f"{RIGHT}print(double(None))\n{WRONG}", 0),
        (f"{RIGHT}double = cached(double)", 0),
        ("K = 2\ndef double(n):\n    return n * K\nK = double(unknown)", 0),
        ("def double(n):\n    return n * K\nprint(double(1))\nK = 2", 1),
        ("T = {}\ndef double(n):\n    return T.get(n, 0)\nT[2] = double(0) + 4", 1),
        ("T = {}\ndef double(n):\n    return T.get(n, 4)\nT.update({2: double(0) + 1})", 0),
        ("def double(n):\n    return K\ndef start(k):\n    global K\n    K = k\nstart(4)", 1),
        ("T = []\ndef double(n):\n    return T[0]\ndef fill(t):\n    t.append(4)\nfill(T)", 1),
        ("T = []\ndef double(n):\n    T.append(n)\n    return 2 * sum(T)\nprint(double(7))", 1),
    ],
)
def test_all_that_the_function_depends_on_runs_and_no_example_does(verdict, answer, score):
    assert verdict(answer).score == score


@pytest.mark.parametrize(
    ("between", "counts"),
    [
        ("One typical pitfall looks like this:", "first"),
        ("That is right. Don't write it like this:", "first"),
        ("### Incorrect version", "first"),
        ("For contrast, the following does not work:", "first"),
        ("注意，下面是错误的写法：", "first"),
        ("不要这样写：", "first"),
        ("Sorry, I made a mistake:", "last"),
        ("That was a common mistake. Try this:", "last"),
        ("To avoid this common mistake, write:", "last"),
        ("The code above would fail for 2, so here is the fix:", "last"),
        ("The version above will fail for 2:", "last"),
        ("If you would rather not use a loop:", "last"),
        ("上面是错误的写法，应改为：", "last"),
    ],
)
def test_a_counter_example_is_not_the_solution_but_a_correction_is(between, counts):
    for first, last in ((RIGHT, WRONG), (WRONG, RIGHT)):
        code = extract_code(f"{fenced(first)}{between}\n{fenced(last)}", "double")
        assert code.text == {"first": first, "last": last}[counts].strip()


def test_a_comment_can_mark_a_counter_example(verdict):
    for form in (fenced("{}# Wrong:\n{}"), fenced("{}") + fenced("# 错误示例\n{}")):
        scores = [verdict(form.format(*codes)).score for codes in ((RIGHT, WRONG), (WRONG, RIGHT))]
        assert scores == [1, 0]


def test_the_last_definition_counts_even_if_a_draft_was_right(verdict):
    result = verdict(fenced(RIGHT) + "Or better:\n" + fenced(WRONG))
    assert (result.score, result.extracted) == (0, WRONG.strip())
    assert result.detail["failed_test"] == "assert double(2) == 4"
    assert result.detail["reason"] == "AssertionError (the last call gave 3)"


@pytest.mark.parametrize(
    "answer",
    [
        "    return mul(n, 2)\n",
        "return mul(n, 2)",
        "m = mul(n, 2)\n    return m",
        fenced("    return mul(n, 2)\n"),
        "    return mul(n, 2)\n```\nThat is all.",
        "    def double(m):\n        return m + m\n    return double(n)",
        fenced("from __future__ import annotations\ndef double(n):\n    return mul(n, 2)\n"),
    ],
)
def test_an_answer_may_continue_or_restate_the_starter(verdict, answer):
    assert verdict(answer, starter=STARTER).score == 1


def test_a_wrong_example_fails_only_an_answer_to_a_starter(verdict):
    answer = f"{RIGHT}assert double(3) == 7"
    assert (verdict(answer).score, verdict(answer, starter=STARTER).score) == (1, 0)


def test_methods_continue_a_class(verdict):
    answer = "    def double(self, n):\n        return n * 2"
    assert verdict(answer, "assert Sums().double(2) == 4", starter="class Sums:\n").score == 1


@pytest.mark.parametrize("ending", ["1 / 0", "def f():\n    open('absent')\nf()", "import made_up"])
def test_code_that_fails_outside_its_examples_fails(verdict, ending):
    assert verdict(RIGHT + ending).score == 0


def test_an_answer_without_code_is_flagged(verdict):
    result = verdict("Multiply it by two.")
    assert (result.score, result.flags) == (0, ("no_answer",))


def test_a_syntax_error_is_the_codes_fault(verdict):
    result = verdict(fenced("def double(n)\n    return n * 2\n"))
    assert result.score == 0 and "SyntaxError" in result.detail["reason"]


METHOD = "    def test_it(self):\n        assert double(2) == 4\n"
UNITTEST = """\
import unittest
class Doubling(unittest.TestCase):
    def setUp(self):
        self.n = 2
    def test_it(self):
        with self.subTest():
            self.assertEqual(double(self.n), 4)
"""


@pytest.mark.parametrize(
    "tests",
    [
        ("assert double(1) == 2", "assert double(2) == 4, f'得到 {double(2)}'"),
        "def check(candidate):\n    assert candidate(2) == 4",
        "def check(f):\n    assert f(2) == 4\ncheck(double)",
        "def test_one():\n    assert double(1) == 2\ndef test_two():\n    assert double(2) == 4",
        "async def test_it():\n    assert double(2) == 4",
        "def verify():\n    assert double(2) == 4\ndef main():\n    verify()",
        "if __name__ == '__main__':\n    assert double(2) == 4",
        "from solution import double\nassert len('四个汉字') == double(2)",
        "class TestIt:\n    def test_it(self):\n        assert double(2) == 4",
        "import sys\ndef test_it():\n    assert double(2) == 4\nsys.exit(0)",
        UNITTEST,
        UNITTEST + "    def test_later(self):\n        self.skipTest('not yet')",
        UNITTEST + "unittest.main()",
        UNITTEST + "unittest.TextTestRunner().run(Doubling('test_it'))",
    ],
)
def test_tests_of_every_style_really_run(verdict, tests):
    assert (verdict(RIGHT, tests).score, verdict(WRONG, tests).score) == (1, 0)


def test_the_answer_can_use_a_class_that_the_tests_define(verdict):
    tests = "class Box:\n    size = 4\nassert double(2).size == 4"
    assert verdict("def double(n):\n    return Box()", tests).score == 1


@pytest.mark.parametrize(
    ("tests", "message"),
    [
        ("", "no tests"),
        ((), "no tests"),
        ("double(2) == 4", "assert nothing"),
        ("def verify():\n    assert double(2) == 4", "would never run"),
        ("assert (double(2) == 4, 'twice')", "always true"),
        ("assert triple(2) == 6", "never use 'double'"),
        ("assert double(2 == 4", "not Python"),
        ("def test_it(a, b):\n    assert double(a) == b", "nothing calls"),
        ("def test_it():\n    assert double(2) == 4\n    yield", "Remove its 'yield'"),
        (f"class Checks:\n{METHOD}", "must start with 'Test'"),
        (f"class TestIt:\n{METHOD}{METHOD}", "two are named 'test_it'"),
        (f"class TestIt:\n    def __init__(self): pass\n{METHOD}", "constructor"),
        (UNITTEST.replace("def test", "async def test"), "IsolatedAsyncioTestCase"),
        (f"{RIGHT}assert double(2) == 4", "in place of the answer's"),
    ],
)
def test_tests_that_could_not_run_or_fail_are_refused(tests, message):
    with pytest.raises(InputError, match=message):
        UnitTest(test_function="double", tests=tests)


def coding_suite(**fields):
    config = {"method": "unit_test", "test_function": "double", "tests": ["assert double(2) == 4"]}
    return write_jsonl(
        "code.jsonl", [{"prompt": "Double it.", "evaluator_config": config | fields}]
    )


def test_a_run_scores_each_repeat(verdict, cli, server):
    verdict(RIGHT)
    answers = iter([fenced(RIGHT), fenced(WRONG)])
    server.reply = lambda call: next(answers)
    model = ["--model", "openai:m", "--base-url", server.url]
    report = cli("run", coding_suite(), *model, "--repeats", 2, "--json").json
    assert sorted(row["score"] for row in read_rows(report["run_id"])) == [0, 1]


def test_without_a_sandbox_no_model_is_called(server):
    command = [sys.executable, "-m", "evalkeel", "run", coding_suite(sandbox="bubblewrap")]
    done = subprocess.run(
        [*command, "--model", "openai:m", "--base-url", server.url],
        env=os.environ | {"PATH": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and "bubblewrap" in done.stderr and not server.calls


PIECES = ["```", "python", "\n", "\r", "    ", "def double(n):", "return n", "(", "'", "好", "\0"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from(["", STARTER]))
def test_extraction_takes_any_text(answer, starter):
    if code := extract_code(answer, "double", starter):
        assert code.program.endswith(code.text)
