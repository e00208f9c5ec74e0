"""A paid answer is never lost, however the process ends."""

import asyncio
import resource
import signal
from collections import Counter
from pathlib import Path

import pytest

from tests.support.files import echo_suite, read_rows
from tests.support.processes import start, wait_until

ROWS = Path("eval_results/r/raw_results.jsonl")


def run_words(server, cases=10, concurrency=1):
    where = ["--base-url", server.url, "--run-id", "r", "--concurrency", concurrency]
    return ["run", echo_suite(cases), "--model", "openai:m", *where]


def answer_until(server, calls):
    async def reply(call):
        if len(server.calls) > calls:
            await asyncio.Event().wait()
        return call.prompt

    server.reply = reply


def lines_written():
    return ROWS.read_bytes().count(b"\n") if ROWS.exists() else 0


def stop_at(server, words, calls, how):
    answer_until(server, calls)
    process = start(*words)
    wait_until(lambda: len(server.calls) > calls)
    process.send_signal(how)
    return process.communicate()[1], process.returncode


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_only_the_request_in_flight_is_paid_twice(cli, server, how):
    stop_at(server, run_words(server), 6, how)
    assert lines_written() == 6
    assert cli("list", "--json").json["state"] == "interrupted"

    server.reply = lambda call: call.prompt
    report = cli("resume", "r", "--json").json
    assert Counter(call.prompt for call in server.calls) == Counter("01234566789")
    assert (report["accuracy"], report["tokens"]["output"]) == (1, 50)
    assert [row["id"] for row in read_rows("r")] == [f"c{n}" for n in range(10)]
    assert cli("verify", "r").status == 0


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_says_how_to_go_on(server, how):
    said, status = stop_at(server, run_words(server), 2, how)
    assert status == 130
    assert "evalkeel resume r" in said
    assert "Traceback" not in said


def test_a_killed_resume_keeps_its_rows_too(cli, server):
    stop_at(server, run_words(server), 6, signal.SIGKILL)
    stop_at(server, ["resume", "r"], 9, signal.SIGKILL)
    server.reply = lambda call: call.prompt
    assert cli("resume", "r", "--json").json["coverage"] == 1
    assert [call.prompt for call in server.calls[10:]] == ["8", "9"]


def test_a_doubled_row_counts_once_and_a_torn_one_is_asked_again(cli, server):
    cli(*run_words(server, cases=2))
    first, second = ROWS.read_bytes().splitlines(keepends=True)
    ROWS.write_bytes(first + first + second[:40])
    report = cli("resume", "r", "--json").json
    assert report["total_samples"] == 2
    assert [call.prompt for call in server.calls[2:]] == ["1"]
    verified = cli("verify", "r")
    assert (verified.status, "had changed" in verified.err) == (0, True)


def test_a_full_disk_stops_the_run_and_it_resumes(cli, server):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))

    process = start(*run_words(server, cases=60, concurrency=4), preexec_fn=small_disk)
    said = process.communicate()[1]
    assert process.returncode == 3
    assert "evalkeel resume r" in said
    assert "Traceback" not in said
    assert cli("resume", "r", "--json").json["accuracy"] == 1
    assert 60 < len(server.calls) <= 60 + 2 * 4


def test_two_processes_cannot_write_one_run(cli, server):
    answer_until(server, 1)
    first = start(*run_words(server))
    try:
        wait_until(lambda: len(server.calls) == 2)
        second = cli("resume", "r")
        assert (second.status, "another process" in second.err) == (2, True)
        assert cli(*run_words(server)).status == 2
        assert cli("show", "r", "--json").json["state"] == "running"
        assert len(server.calls) == 2
    finally:
        first.kill()
        first.communicate()


def test_an_answer_is_on_disk_before_a_slow_evaluator_sees_it(cli, server):
    Path("slow.py").write_text(
        "import os, pathlib\n"
        "from evalkeel import Evaluator\n"
        "class Dies(Evaluator):\n"
        "    def score(self, pred, ref, **kwargs):\n"
        "        if not pathlib.Path('mended').exists():\n"
        "            os._exit(9)\n"
        "        return 1.0\n"
    )
    process = start(*run_words(server, cases=1), "--evaluator", "python:slow:Dies")
    process.communicate()
    assert process.returncode == 9
    Path("mended").touch()
    assert cli("resume", "r", "--json").json["accuracy"] == 1
    assert len(server.calls) == 1
