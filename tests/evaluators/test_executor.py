"""A user's slow `score` uses more than one thread only where that is safe."""

import os
import threading
import time
from pathlib import Path

import pytest

from evalkeel import Evaluator, score
from evalkeel.evaluators import executor

CASES = [{"id": n, "prompt": "?", "reference": 1, "response": "1"} for n in range(24)]


@pytest.fixture(autouse=True)
def short_trial(monkeypatch):
    monkeypatch.setattr(executor, "_TRIAL_SECONDS", 0.01)
    monkeypatch.setattr(executor, "_COMPUTING_SHARE", 0.05)


def compute():
    until = time.thread_time() + 0.01
    while time.thread_time() < until:
        pass


def test_one_that_computes_moves_to_other_processes(monkeypatch):
    monkeypatch.setattr(executor, "_COMPUTING_SHARE", 0)  # a busy machine gives any share
    Path("busy.py").write_text(
        "import os, time\n"
        "from evalkeel import Evaluator\n"
        "class Busy(Evaluator):\n"
        "    def score(self, pred, ref, **kwargs):\n"
        "        sum(range(1_000_000))\n"
        f"        return float(os.getpid() != {os.getpid()})\n"
    )
    (report,) = score(CASES, "python:busy:Busy")
    assert report["coverage"] == 1
    assert report["mean_score"] > 0.5


def test_one_that_waits_moves_to_several_threads():
    class Waits(Evaluator):
        def score(self, pred, ref, **kwargs):
            time.sleep(0.02)
            return float(int(threading.current_thread().name.rpartition("_")[2]) > 2)

    assert score(CASES, Waits())[0]["mean_score"] > 0.2


def test_one_that_keeps_state_sees_every_answer():
    class Counts(Evaluator):
        calls = 0

        def score(self, pred, ref, **kwargs):
            compute()
            self.calls += 1
            return 1.0

    evaluator = Counts()
    score(CASES, evaluator)
    assert evaluator.calls == len(CASES)


def test_one_that_asks_to_stay_stays():
    here = os.getpid()

    class Stays(Evaluator):
        parallel = False

        def score(self, pred, ref, **kwargs):
            compute()
            return float(os.getpid() == here)

    assert score(CASES, Stays())[0]["mean_score"] == 1


SEEN = []


def test_one_that_keeps_state_in_a_global_sees_every_answer():
    class Logs(Evaluator):
        def score(self, pred, ref, **kwargs):
            compute()
            SEEN.append(pred)
            return 1.0

    score(CASES, Logs())
    assert len(SEEN) == len(CASES)
