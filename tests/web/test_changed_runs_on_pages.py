from pathlib import Path

from tests.support.recorded import answers, scored


def test_a_run_that_is_edited_while_it_is_served_loses_its_verdicts(dashboard):
    scored("old", answers(30))
    scored("new", answers(30, wrong=range(15)))
    served = dashboard()
    pages = {"": {}, "run": {"run": "new"}, "leaderboard": {}}
    pages["compare"] = {"base": "old", "new": "new"}
    assert not any("its digest" in served.text(page, **query) for page, query in pages.items())

    rows = Path("eval_results/new/raw_results.jsonl")
    rows.write_bytes(rows.read_bytes().replace(b'"score":0.0', b'"score":1.00'))
    for page, query in pages.items():
        assert "fails its digest" in served.get(page, **query).text, page
