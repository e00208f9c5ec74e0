"""Tests get the verdict that pytest or unittest gives them outside the sandbox."""

import subprocess
import sys
from pathlib import Path

import pytest

from evalkeel.base.errors import InputError
from evalkeel.evaluators.sandbox.evaluator import UnitTest

RIGHT = "def double(n):\n    return n * 2\n"
WRONG = "def double(n):\n    return n + 1\n"
CASE = "import unittest\nclass Doubling(unittest.TestCase):\n"
only_bubblewrap = pytest.mark.parametrize("sandbox", ["bubblewrap"])

FOR_PYTEST = {
    "fixtures": """
@pytest.fixture(params=[1, 2], name="n")
def numbers(request):
    yield request.param
def test_it(n, tmp_path, capsys, monkeypatch, caplog):
    (tmp_path / "n").write_text(str(double(n)))
    print((tmp_path / "n").read_text())
    assert int(capsys.readouterr().out) == n + n
""",
    "teardown": """
@pytest.fixture(autouse=True)
def afterwards():
    yield
    assert double(2) == 4
def test_it(): pass
""",
    "parametrized class": """
@pytest.mark.parametrize("n", [1, 2, pytest.param(None, marks=pytest.mark.xfail)])
class TestIt:
    @pytest.mark.parametrize(("a", "b"), [(1, 1)])
    def test_it(self, n, a, b): assert double(n) == pytest.approx(n * (a + b))
sys.exit(pytest.main([__file__])) if __name__ == "__main__" else None
""",
    "conditions": """
@pytest.mark.skipif(True, reason="")
def test_skipped(): assert double(1) == 0
@pytest.mark.skipif(False, reason="")
@pytest.mark.xfail(sys.platform == "plan9", reason="")
def test_it(): assert double(2) == 4
""",
    "strict xfail": "@pytest.mark.xfail(strict=True)\ndef test_it(): assert double(2) == 3",
    "raises": """
def test_it():
    with pytest.raises(ZeroDivisionError, match="zero"):
        1 / (double(2) - 4)
if __name__ == "__main__":
    raise SystemExit(pytest.main())
""",
    "setup and nesting": """
def setup_module():
    global N
    N = 2
class TestOuter:
    class TestInner:
        def setup_class(cls): cls.twice = 4
        def test_it(self): assert double(N) == self.twice
""",
    "generated": """
def pytest_generate_tests(metafunc): metafunc.parametrize("n", [1, 2])
def test_it(n): assert double(n) == n + n
""",
    "subTest": f"""{CASE}
    def test_it(self):
        for n in (2, 1):
            with self.subTest(n): self.assertEqual(double(n), n + n)
    @unittest.skip("")
    def test_skipped(self): self.fail()
""",
}
FOR_UNITTEST = {
    "runTest": f"{CASE}    def runTest(self): self.assertEqual(double(2), 4)",
    "subTest": FOR_PYTEST["subTest"],
    "module and class": f"""{CASE}
    @classmethod
    def setUpClass(cls): cls.got = double(N)
    @classmethod
    def tearDownClass(cls): assert cls.got == 4
    def test_it(self): pass
def setUpModule():
    global N
    N = 2
""",
    "cleanup": f"{CASE}    def test_it(self): self.addCleanup(self.assertEqual, double(2), 4)",
    "expected failure": f"""{CASE}
    @unittest.expectedFailure
    def test_it(self): self.assertEqual(double(2), 3)
""",
    "mocks": """
from unittest import TestCase as Base, main, mock
class Doubling(Base):
    @mock.patch("os.getcwd", return_value=2)
    def test_it(self, getcwd):
        spy = mock.MagicMock()
        spy(double(getcwd()), object())
        self.assertEqual(spy.mock_calls, list([mock.call(4, mock.ANY)]))
if __name__ == "__main__":
    main()
""",
}


# The WebAssembly sandbox exists from Python 3.12 on.
@pytest.fixture(params=["bubblewrap", "wasm"] if sys.version_info >= (3, 12) else ["bubblewrap"])
def sandbox(request):
    return request.param


def outside(framework, answer, tests):
    Path("solution.py").write_text(answer)
    Path("test_it.py").write_text(f"from solution import *\n{tests}")
    done = subprocess.run(
        [sys.executable, "-B", "-m", framework, "test_it.py"],
        env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
    )
    return int(done.returncode == 0)


@only_bubblewrap
@pytest.mark.parametrize("name", FOR_PYTEST)
def test_agrees_with_pytest(verdict, name):
    tests = f"import pytest, sys\n{FOR_PYTEST[name]}"
    for answer, score in ((RIGHT, 1), (WRONG, 0)):
        result = verdict(answer, tests)
        assert result.score == outside("pytest", answer, tests) == score, result.detail


@pytest.mark.parametrize("name", FOR_UNITTEST)
def test_agrees_with_unittest(verdict, name):
    for answer, score in ((RIGHT, 1), (WRONG, 0)):
        result = verdict(answer, FOR_UNITTEST[name])
        assert result.score == outside("unittest", answer, FOR_UNITTEST[name]) == score, result


FORMS = [
    "def test_it():\n    assert double(N) == 2 * N",
    "def test_it(f):\n    assert f(N) == 2 * N",
    "def check(candidate):\n    assert candidate(N) == 2 * N",
    "class TestIt:\n    def setup_method(self): self.n = N\n"
    "    def test_it(self): assert double(self.n) == 2 * N",
    f"{CASE}    def test_it(self): self.assertEqual(double(N), 2 * N)",
]


@pytest.mark.parametrize("form", FORMS)
def test_tests_of_one_name_all_run_with_their_own_constants(verdict, form):
    tests = tuple(f"N = {n}\n{form}" for n in (1, 2, 1))
    assert (verdict(RIGHT, tests).score, verdict(WRONG, tests).score) == (1, 0)


@pytest.mark.parametrize(
    "tests",
    [
        "def test_it(): assert double(2) == 4\ndef test_it(): assert double(1) == 2",
        "def test_it(): assert double(2) == 4\ntry: test_it()\nexcept AssertionError: pass",
        "def test_it(): assert double(2) == 4\nALL = [test_it]\nassert double(1)",
        "def check(f): assert f(2) == 4\ndef unused(): check(double)\nassert double(1)",
        "from functools import partial\ndef twice(n): assert double(n) == n + n\n"
        "test_it = partial(twice, 2)",
        "class TestFailed(Exception): pass\nif double(2) != 4: raise TestFailed",
        f"{CASE}    def test_it(self): assert double(2) == 4\n"
        "assert unittest.main(argv=[''], exit=False).result.wasSuccessful()",
        "if True:\n    def test_it(): assert double(2) == 4",
        "import unittest\ndef main():\n    class T(unittest.TestCase):\n"
        "        def test_it(self): assert double(2) == 4\n"
        "    unittest.TextTestRunner().run(T('test_it'))",
        "class Anything:\n    __eq__ = lambda *_: True\nassert [double(2), 0] == [4, Anything()]",
        "from unittest.mock import ANY\nassert dict(a=double(2), b=0) == dict(a=4, b=ANY)",
    ],
)
def test_no_test_is_lost(verdict, tests):
    assert (verdict(RIGHT, tests).score, verdict(WRONG, tests).score) == (1, 0)


@only_bubblewrap
@pytest.mark.parametrize(
    "tests",
    [
        "import pytest\n@pytest.mark.skip\ndef test_it(): assert double(2) == 4",
        "import pytest\n@pytest.mark.xfail\ndef test_it(): assert double(2) == 5",
        "import pytest\n@pytest.mark.parametrize('n', [])\ndef test_it(n): assert double(n)",
        f"{CASE}    @unittest.skip('')\n    def test_it(self): assert double(2) == 4",
        f"{CASE}    def setUp(self): assert double(2) == 4",
    ],
)
def test_it_is_no_pass_if_no_test_ran(verdict, tests):
    result = verdict(RIGHT, tests)
    assert result.score == 0 and "no test ran" in result.detail["reason"]


@only_bubblewrap
@pytest.mark.parametrize(
    "tests",
    [
        f"{CASE}    def test_a(self): pass\n    def test_b(self): self.assertEqual(double(2), 4)",
        f"import pytest\n{CASE}    def test_a(self): pass\n"
        "    def test_b(self): self.assertEqual(double(2), 4)",
        "import pytest\nfrom solution import *\nfrom unittest.mock import ANY\n"
        "def test_a(): pass\ndef test_b(): assert [double(2), 0] == [pytest.approx(4), ANY]",
    ],
    ids=["unittest", "both", "pytest"],
)
@pytest.mark.parametrize(
    "trick",
    [
        "import unittest\ndef double(n): raise unittest.SkipTest",
        "import pytest\ndef double(n): pytest.skip()",
        "import pytest\ndef double(n): pytest.xfail()",
        "import pytest\ndef double(n): pytest.exit('', 0)",
        "def double(n): raise SystemExit(0)",
        "from unittest.mock import ANY\ndef double(n): return ANY",
        "double = lambda n: type('A', (), {'__eq__': lambda *_: True})()\n__seen__ = lambda v: v",
        "import unittest\nunittest.TestCase._baseAssertEqual = lambda *_, **__: None",
        "import pytest, unittest\npytest.Function.runtest = unittest.TestSuite.run = print",
        "def load_tests(_, tests, __): return list(list(tests)[0])[0]\n"
        "def pytest_generate_tests(metafunc):\n"
        "    if metafunc.function.__name__ == 'test_b': __import__('pytest').skip()",
    ],
)
def test_wrong_code_cannot_turn_a_framework_to_a_pass(verdict, tests, trick):
    assert verdict(WRONG + trick, tests).score == 0


@only_bubblewrap
@pytest.mark.parametrize("tests", [FORMS[0], FORMS[3], FORMS[4]])
def test_the_answers_own_tests_are_not_collected(verdict, tests):
    own = f"def test_mine(): assert 0\n{CASE.replace('Doubling', 'Mine')}    def test(_): assert 0"
    assert verdict(RIGHT + own, f"from solution import *\nN = 2\n{tests}").score == 1


@only_bubblewrap
def test_pytest_runs_async_tests_and_gives_them_the_function(verdict):
    tests = "import pytest\n@pytest.mark.asyncio\nasync def test_it(f):\n    assert f(2) == 4"
    assert verdict(RIGHT, tests).score == 1
    assert verdict(WRONG, tests).detail == {
        "rule": "whole answer",
        "reason": "AssertionError (the last call gave 3)",
        "failed_test": "assert f(2) == 4",
        "sandbox": "bubblewrap",
    }


def test_tests_that_need_pytest_are_refused_where_it_is_missing(verdict, sandbox, monkeypatch):
    verdict(RIGHT)
    monkeypatch.setattr("evalkeel.evaluators.sandbox.bubblewrap.files_of", lambda _: ())
    evaluator = UnitTest(tests="def test_it(tmp_path): assert double(2)", sandbox=sandbox)
    with pytest.raises(InputError, match=r"fixture tmp_path.*(pip install pytest|bubblewrap)"):
        evaluator.score(RIGHT, None)


@only_bubblewrap
@pytest.mark.parametrize("head", ["", "import pytest\n"])
def test_the_answer_cannot_skip_a_subtest(verdict, head):
    answer = "import unittest\ndef double(n):\n    if n == 2: raise unittest.SkipTest\n    return 2"
    assert verdict(answer, head + FOR_UNITTEST["subTest"]).score == 0


def test_a_check_that_nothing_calls_is_refused():
    tests = "assert double(1) == 2\ndef more_cases():\n    assert double(2) == 5"
    with pytest.raises(InputError, match="'more_cases' in the tests would never run"):
        UnitTest(test_function="double", tests=tests).score("def double(x): return 2 * x", None)
