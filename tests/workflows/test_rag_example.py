import shutil

import pytest

from tests.support.needs import ROOT


@pytest.mark.parametrize(
    ("change", "worse"), [("titles_only", {"found", "correct"}), ("brief", {"correct"})]
)
def test_each_change_breaks_its_own_stage(cli, change, worse):
    shutil.copytree(ROOT / "examples/rag", ".", dirs_exist_ok=True)
    run = ("run", "suite.yaml", "--model", "python:bot:answer", "--run-id")
    assert cli(*run, "before", "--min-accuracy", 1).status == 0
    cli(*run, "after", "--set", f"{change}=true")
    metrics = cli("compare", "before", "after", "--json").json["metrics"]
    assert {name for name, each in metrics.items() if each["verdict"] == "regressed"} == worse
