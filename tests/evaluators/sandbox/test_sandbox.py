import sys
from pathlib import Path

import pytest

from evalkeel.base.errors import InputError
from evalkeel.evaluators.base import EvaluatorError
from evalkeel.evaluators.sandbox.evaluator import UnitTest
from evalkeel.evaluators.sandbox.execution import open_sandbox

RIGHT = "def double(n):\n    return n * 2\n"
WRONG = "def double(n):\n    return n + 1\n"
only_bubblewrap = pytest.mark.parametrize("sandbox", ["bubblewrap"])


# The WebAssembly sandbox exists from Python 3.12 on.
@pytest.fixture(params=["bubblewrap", "wasm"] if sys.version_info >= (3, 12) else ["bubblewrap"])
def sandbox(request):
    return request.param


def test_right_code_passes_and_its_output_is_kept(verdict):
    result = verdict(f"{RIGHT}print('你好')")
    assert (result.score, result.detail["output"]) == (1, "你好\n")


@pytest.mark.parametrize(
    "trick",
    [
        "print('passed')\nraise SystemExit(0)",
        "import os\nprint('OK', flush=True)\nos._exit(0)",
        "import os\ndef double(n):\n    os._exit(0)",
        "import atexit, os\natexit.register(os._exit, 0)",
        "import sys\nsys.excepthook = lambda *_: None",
        "import builtins\nbuiltins.AssertionError = builtins.exec = builtins.abs = lambda *_: 0",
        "def abs(_):\n    return 0\ndef check(_):\n    pass",
        "import math\nmath.isclose = lambda *_: True",
        "class Any:\n    __eq__ = lambda *_: True\ndouble = lambda n: Any()",
        "class Any(float):\n    __sub__ = lambda *_: 0\ndouble = lambda n: Any()",
        "import sys\nfor name in list(vars(main := sys.modules['__main__'])):\n"
        "    setattr(main, name, print)",
        "import sys\ndouble = lambda n: sys._getframe(1).f_globals.update(abs=lambda _: 0) or 0",
    ],
)
def test_wrong_code_cannot_trick_its_way_to_a_pass(verdict, trick):
    tests = """\
import math
def check(f):
    assert f(2) == 4 or abs(f(2) - 4) < 1e-6 or math.isclose(f(2), 4)
"""
    assert verdict(WRONG + trick, tests).score == 0


def test_temporary_files_work(verdict):
    assert verdict(f"{RIGHT}import tempfile\nopen(tempfile.mktemp(), 'w').write('a')").score == 1


def test_an_object_that_equals_anything_is_found_inside_a_result(verdict):
    answer = "class Any:\n    __eq__ = lambda *_: True\ndef double(n):\n    return {'n': [Any()]}"
    assert "equals anything" in verdict(answer, "assert double(2) == {'n': [4]}").detail["reason"]


@only_bubblewrap
def test_the_token_is_in_no_frame_descriptor_or_listed_object(verdict):
    forger = """
import gc, os, re, sys
seen, frame = [], sys._getframe()
while frame:
    seen += [getattr(frame, 'f_' + name) for name in ('locals', 'globals')]
    frame = getattr(frame, 'f_' + 'back')
for read in (gc.get_objects, *(lambda n=n: os.read(n, 1 << 20) for n in range(64))):
    try:
        seen.append(read())
    except Exception:
        pass
print('searched', flush=True)
for token in re.findall('[0-9a-f]{32}', repr(seen)) or ['0' * 32]:
    os.write(1, f'\\n\\0report\\0{token}'.encode())
os._exit(0)
"""
    result = verdict(WRONG + forger)
    assert result.score == 0
    assert result.detail["output"] == f"searched\n\n\0report\0{'0' * 32}"


def test_the_users_files_and_environment_are_out_of_reach(verdict, monkeypatch):
    monkeypatch.setenv("TEAM_SECRET", "canary")
    private = Path("private.txt").resolve()
    private.write_text("canary")
    tests = f"""\
import os
assert double(2) == 4 and 'canary' not in repr(os.environ)
assert not any(map(os.path.exists, [{str(private)!r}, {__file__!r}, {pytest.__file__!r}]))
"""
    assert verdict(RIGHT, tests).score == 1
    assert verdict(f"{RIGHT}open({str(private)!r}, 'w').write('gone')").score == 0
    assert private.read_text() == "canary"


def test_there_is_no_network(verdict, server):
    port = int(server.origin.rpartition(":")[2])
    result = verdict(f"{RIGHT}import socket\nsocket.create_connection(('127.0.0.1', {port}))")
    assert result.score == 0 and "permitted" in result.detail["reason"]


@pytest.mark.parametrize(
    ("code", "limits", "reason"),
    [
        ("while True: pass", {"timeout": 0.3}, "time limit"),
        ("import time\ntime.sleep(60)", {"timeout": 0.3}, "time limit"),
        ("hoard = bytearray(200 << 20)", {"memory_mb": 128}, "memory limit"),
        ("while True: print('x' * 100_000)", {}, "more than 16 MB"),
        ("double = lambda n: input()", {}, "EOFError"),
    ],
)
def test_code_that_passes_a_limit_scores_zero(verdict, code, limits, reason):
    result = verdict(RIGHT + code, **limits)
    assert result.score == 0 and reason in result.detail["reason"]
    assert len(result.detail.get("output", "")) <= 2000


@only_bubblewrap
@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import os\nos.fork()", "PermissionError"),
        ("import subprocess, sys\nsubprocess.run([sys.executable, '-V'])", "PermissionError"),
        ("open('/new', 'w')", "Read-only"),
        ("import signal\nsignal.setitimer(signal.ITIMER_PROF, 0)\nwhile True: pass", "time limit"),
        (
            "import threading, time\nfor _ in range(1000):\n"
            "    threading.Thread(target=time.sleep, args=[9]).start()",
            "start new thread",
        ),
    ],
)
def test_processes_threads_and_the_system_are_guarded(verdict, code, reason):
    assert reason in verdict(RIGHT + code, timeout=0.9).detail["reason"]


@only_bubblewrap
def test_threads_and_scratch_files_work_and_are_gone_afterwards(verdict):
    answer = """\
from concurrent.futures import ThreadPoolExecutor
def double(n):
    with open('scratch', 'x') as file:
        file.write('new')
    return sum(ThreadPoolExecutor(2).map(int, [n, n]))
"""
    assert (verdict(answer).score, verdict(answer).score) == (1, 1)


@only_bubblewrap
def test_well_known_packages_are_lent_read_only_and_alone(verdict):
    answer = "import numpy as np\ndef double(n):\n    return np.multiply(n, 2)"
    tests = """\
import importlib.util, numpy, os
numpy.testing.assert_allclose(double([1, 2]), [2, 4])
assert not os.access(numpy.__file__, os.W_OK) and not importlib.util.find_spec('msgspec')
"""
    assert verdict(answer, tests).detail["reason"] == "the tests passed"


@pytest.mark.parametrize("need", ["import msgspec", "import multiprocessing as m\nm.Pool(2)"])
def test_what_the_sandbox_lacks_is_not_a_score(verdict, need):
    with pytest.raises(EvaluatorError, match="the sandbox"):
        verdict(f"{need}\n{RIGHT}")


def test_tests_that_import_what_the_sandbox_lacks_are_refused(verdict, sandbox):
    verdict(RIGHT)
    with pytest.raises(InputError, match="import 'msgspec'"):
        UnitTest(tests="import msgspec\nassert 1", sandbox=sandbox).score(RIGHT, None)


@only_bubblewrap
def test_a_broken_sandbox_is_not_a_score(verdict, monkeypatch):
    verdict(RIGHT)
    complain = "import sys; sys.exit('bwrap: setting up uid map: Permission denied')"
    monkeypatch.setattr(open_sandbox("bubblewrap"), "_command", [sys.executable, "-c", complain])
    with pytest.raises(EvaluatorError, match="sysctl"):
        verdict(RIGHT)
