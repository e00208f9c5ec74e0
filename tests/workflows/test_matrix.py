"""Several models, prompts and settings in one command."""

import json
from pathlib import Path

import pytest

from tests.support.files import echo_suite, read_meta, read_rows, write_jsonl
from tests.support.server import error_reply


@pytest.fixture
def run(cli, server):
    def run(suite, *flags):
        models = [] if {"--model", "--models"} & set(flags) else ["--model", "openai:m"]
        return cli("run", suite, *models, "--base-url", server.url, *flags)

    return run


def sent(server):
    return [[(m["role"], m["content"]) for m in call.body["messages"]] for call in server.calls]


def test_every_cell_is_a_run_and_they_end_side_by_side(run, cli, server):
    Path("plain.j2").write_text("{{ prompt }}")
    Path("polite.j2").write_text("Please: {{ prompt }}")
    flags = ["--model", "openai:a", "openai:b", "--prompt", "plain.j2", "polite.j2"]
    outcome = run(echo_suite(1), *flags, "--vary", "max_tokens=8,16", "--output", "all.json")
    assert "Side by side" in outcome.out
    names = [report["model"] for report in json.loads(Path("all.json").read_text())]
    assert (len(set(names)), names[-1]) == (8, "b (polite, max_tokens=16)")
    assert len({json.dumps(call.body) for call in server.calls}) == 8


@pytest.mark.parametrize(
    "text",
    [
        '[{"model": "openai:a", "name": "first", "max_tokens": 5}, "openai:second"]',
        "first: {model: 'openai:a', max_tokens: 5}\nsecond: openai:b",
        "models:\n  - {model: 'openai:a', name: first, max_tokens: 5}\n  - openai:second",
    ],
)
def test_models_come_from_a_file(run, text):
    path = Path("models.json" if text.startswith("[") else "models.yaml")
    path.write_text(text)
    reports = run(echo_suite(1), "--models", path, "--run-id", "r", "--json").lines
    assert [(r["run_id"], r["model"]) for r in reports] == [("r-1", "first"), ("r-2", "second")]
    assert 5 in read_meta("r-1")["model_info"]["settings"].values()


def test_a_fault_in_the_last_cell_costs_no_call(run, server):
    outcome = run(echo_suite(1), "--model", "openai:a", "opnai:b")
    assert (outcome.status, "Did you mean 'openai'" in outcome.err, server.calls) == (2, True, [])


def test_one_stopped_model_does_not_stop_the_next(run, server):
    server.reply = lambda call: error_reply(401) if call.body["model"] == "a" else call.prompt
    outcome = run(echo_suite(2), "--model", "openai:a", "openai:b", "--json")
    assert (outcome.status, [r["coverage"] for r in outcome.lines]) == (3, [0, 1])


@pytest.mark.parametrize(
    ("flags", "calls", "label"),
    [
        ([], 1, "one answer per case"),
        (["--repeats", 3], 3, "mean of 3 answers per case"),
        (["--temperature", 0.8], 5, "mean of 5 samples per case"),
        (["--sample", "--repeats", 2], 2, "mean of 2 samples per case"),
    ],
)
def test_sampling_is_explicit_and_labelled(run, server, flags, calls, label):
    assert label in run(echo_suite(1), *flags).out
    assert len(server.calls) == calls
    assert (server.calls[0].body["temperature"] > 0) == ("sample" in label)


def test_data_is_never_rendered_as_a_template(run, server):
    Path("p.j2").write_text("Translate to {{ language }}: {{ prompt }}")
    case = {"prompt": "{{7*7}} {# x", "language": "{{ prompt }}", "reference": "x"}
    run(write_jsonl("s.jsonl", [case]), "--prompt", "p.j2")
    assert sent(server) == [[("user", "Translate to {{ prompt }}: {{7*7}} {# x")]]


@pytest.mark.parametrize(
    "template",
    ["{{ tone }}", "{{ reference }}", "{% if %}", "{prompt}", "{{ prompt.__class__.__mro__ }}"],
)
def test_a_bad_template_is_refused_before_any_call(run, server, template):
    Path("p.j2").write_text(template)
    outcome = run(echo_suite(2), "--prompt", "p.j2")
    assert (outcome.status, "template" in outcome.err, server.calls) == (2, True, [])


def test_system_text_examples_and_conversations(run, server):
    Path("p.yaml").write_text(
        "system: 你是{{ role }}。\nexamples: [{prompt: 一, answer: 壹}, {prompt: 二, answer: 贰}]"
    )
    turns = [("user", "你好"), ("assistant", "你好！"), ("user", "三")]
    messages = [{"role": role, "content": text} for role, text in turns]
    case = {"messages": messages, "reference": "叁", "metadata": {"role": "会计"}}
    run(write_jsonl("s.jsonl", [case]), "--prompt", "p.yaml", "--shots", 1, "--run-id", "r")
    assert sent(server) == [[("system", "你是会计。"), ("user", "一"), ("assistant", "壹"), *turns]]
    assert read_rows("r")[0]["prompt"] == "三"


def test_options_and_context_are_shown_to_the_model(run, server):
    case = {"prompt": "Who?", "choices": ["Ann", "Bo"], "context": "Bo did.", "reference": "B"}
    run(write_jsonl("s.jsonl", [case]))
    assert sent(server) == [[("user", "Bo did.\n\nWho?\nA. Ann\nB. Bo")]]


def test_a_prompt_changes_its_own_hash_alone_and_resume_needs_no_file(run, cli, server):
    run(echo_suite(1), "--run-id", "plain")
    Path("p.j2").write_text("Say {{ prompt }}")
    server.reply = lambda _: error_reply(400)
    run("suite.jsonl", "--run-id", "new", "--prompt", "p.j2")
    hashes = [
        {part: read_meta(name)[f"{part}_info"]["hash"] for part in ("prompt", "model", "dataset")}
        for name in ("plain", "new")
    ]
    assert [part for part in hashes[0] if hashes[0][part] != hashes[1][part]] == ["prompt"]
    Path("p.j2").unlink()
    Path("suite.jsonl").unlink()
    cli("resume", "new")
    assert sent(server)[-1] == [("user", "Say 0")]


def test_only_metadata_that_the_template_reads_is_in_the_case_hash(run):
    Path("p.j2").write_text("{{ prompt }} in {{ unit }}")
    for name, unit, note in (("a", "km", "x"), ("b", "km", "y"), ("c", "m", "x")):
        run(echo_suite(1, unit=unit, note=note), "--prompt", "p.j2", "--run-id", name)
    a, b, c = (read_rows(name)[0]["case_hash"] for name in "abc")
    assert a == b != c
