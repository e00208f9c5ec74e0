import asyncio

import pytest

from evalkeel import EvalPipeline, Prompt
from evalkeel.base.errors import InputError
from evalkeel.record.directory import RunRecord, list_runs
from evalkeel.record.verification import verify
from evalkeel.settings.project import Settings
from evalkeel.workflows.reasking import reasker_for

CASES = [{"id": f"c{n}", "prompt": f"Say {n}", "reference": str(n)} for n in range(4)]


def test_cases_are_asked_again_with_another_prompt_and_paid_for_once(tmp_path):
    calls = []

    def model(messages):
        calls.append(messages)
        return "none" if messages[0]["role"] == "system" else messages[-1]["content"][-1]

    settings = Settings().override(dir=tmp_path, cache=True)
    EvalPipeline(CASES, model, "exact", settings=settings).run("first")
    record, folder = RunRecord(tmp_path / "first"), tmp_path / "first" / "again" / "1"
    digest = record.digest()

    async def ask(ids, folder, **changes):
        reasker = reasker_for(record, settings, model=model)
        try:
            return await reasker.ask(reasker.plan(ids, **changes), folder)
        finally:
            await reasker.aclose()

    for _ in range(2):
        rows = asyncio.run(ask(["c3", "c1"], folder))
        assert [(row.id, row.passed) for row in rows] == [("c1", True), ("c3", True)]
        assert len(calls) == 6
    rows = asyncio.run(ask(["c0"], folder.with_name("2"), prompt=Prompt(system="Be brief.")))
    assert [row.passed for row in rows] == [False]
    with pytest.raises(InputError, match="something else"):
        asyncio.run(ask(["c0"], folder))
    assert record.digest() == digest and verify(RunRecord(folder)).ok
    assert [run.run_id for run in list_runs(tmp_path)] == ["first"]
