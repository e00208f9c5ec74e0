import asyncio
import json
import threading
import weakref
from collections import Counter
from pathlib import Path

import pytest
import torch
from transformers import TopPLogitsWarper

from evalkeel import EvalPipeline
from evalkeel.core.completion import Request
from evalkeel.core.message import ToolCall
from evalkeel.runners.errors import Failure
from evalkeel.runners.local.hf import HFRunner
from evalkeel.runners.local.hf.chat import Chat
from evalkeel.runners.local.hf.generation import Generation
from tests.runners.tiny_models import VOCABULARY, ask, save_model, tokenizer
from tests.support.files import echo_suite, read_meta, read_rows, write_jsonl

pytestmark = pytest.mark.slow

TEMPLATE = (
    "{% for tool in tools or [] %}{{ tool.function.name }}\n{% endfor %}"
    "{% for m in messages %}{{ m.role }}:{{ m.content or m.tool_calls[0].function.arguments.at }}\n"
    "{% endfor %}{% if add_generation_prompt %}{{ opening or 'assistant' }}:{% endif %}"
)
TOOL = {"name": "look", "description": "Looks.", "parameters": {"type": "object"}}
USER = {"role": "user", "content": "北京"}


def on_each_pass(hook):
    """Call `hook` with the tokens and the embedding layer, at each forward pass of any model."""

    def if_embedding(module, inputs):
        if isinstance(module, torch.nn.Embedding):
            hook(inputs[0], module)

    return torch.nn.modules.module.register_module_forward_pre_hook(if_embedding)


def texts(runner, requests):
    return [answer.text for answer in ask(runner, requests)]


def run(cli, *flags, model="model"):
    return cli("run", "suite.jsonl", "--model", f"hf:{model}", "--json", *flags)


def test_a_run_records_settings_tokens_and_cut_offs_with_no_noise(cli):
    model = save_model("model", chat_template=TEMPLATE)
    model.lm_head.weight.data[:3] = 0  # it never ends an answer
    model.save_pretrained("model")
    echo_suite(2)
    outcome = run(cli, "--max-tokens", 3)
    row, model = (
        read_rows(outcome.json["run_id"])[0],
        read_meta(outcome.json["run_id"])["model_info"],
    )
    assert (row["input_tokens"], row["output_tokens"]) == (len("user:0\nassistant:"), 3)
    assert (row["flags"][0], row["finish_reason"]) == ("cut_off", "length")
    assert model["settings"].items() >= {"dtype": "float32", "max_new_tokens": 3}.items()
    assert len(model["settings"]["chat_template"]) == 16
    assert all(outcome.json["run_id"] in line for line in outcome.err.splitlines())


def test_a_model_with_no_template_gets_plain_text_and_the_record_says_so():
    save_model("model")
    runner = HFRunner("model", max_tokens=1)
    assert ask(runner, ["北京"])[0].usage.input_tokens == 2
    assert runner.describe()["chat_template"] is None
    assert "no chat template" in runner.notes()[0]


def test_the_template_gets_tools_past_calls_and_its_own_options():
    words = tokenizer(TEMPLATE)
    chat = Chat(words, Generation(chat_template_kwargs={"opening": "go"}), "m", None)
    call = {"id": "1", "function": {"name": "look", "arguments": '{"at": "sky"}'}}
    request = Request([USER, {"role": "assistant", "content": None, "tool_calls": [call]}], (TOOL,))
    assert words.decode(chat.encode(request)) == "look\nuser:北京\nassistant:sky\ngo:"


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (None, "shows it none"),
        ("{{ messages[0].content }}", "shows it none"),
        ("{% if tools %}{{ raise_exception('no way') }}{% endif %}hi", "no way"),
    ],
)
def test_tools_are_never_dropped_silently(template, message):
    save_model("model", chat_template=template)
    with_tools, plain = ask(HFRunner("model", max_tokens=1), [Request([USER], (TOOL,)), "a"])
    assert message in str(with_tools)
    assert plain.usage.output_tokens == 1


@pytest.mark.parametrize(
    ("text", "rest", "count"),
    [
        ('Sure.\n<tool_call>\n{"name": "look", "arguments": {"at": 1}}\n</tool_call>', "Sure.", 1),
        ('<tool_call>{"name": "look", "arguments": {"at": 1}}</tool_call>\n' * 2, "", 2),
        ('{"name": "look", "parameters": {"at": 1}}', "", 1),
        ('<think><tool_call>{"name": "look", "arguments": {}}</tool_call></think>No', "No", 0),
        ('<tool_call>{"name": "lo', '<tool_call>{"name": "lo', 0),
        ('{"name": "Li"}', '{"name": "Li"}', 0),
        ("42", "42", 0),
    ],
)
def test_tool_calls_are_read_from_the_text(text, rest, count):
    chat = Chat(tokenizer(), Generation(), "m", None)
    answer = chat.completion(Request([USER], (TOOL,)), [], [], text, cut_off=False, latency_s=0)
    assert (answer.text, answer.tool_calls) == (rest, (ToolCall("look", {"at": 1}),) * count)


@pytest.mark.parametrize("model_type", ["llama", "gemma2"])
def test_the_models_own_sampling_settings_are_ignored(model_type):
    model = save_model("model", model_type)
    greedy = texts(HFRunner("model", max_tokens=20), ["abc", "北京"])
    model.generation_config.update(do_sample=True, temperature=5.0, repetition_penalty=9.0)
    model.generation_config.save_pretrained("model")
    assert texts(HFRunner("model", max_tokens=20), ["abc", "北京"]) == greedy


@pytest.mark.parametrize("model_type", ["llama", "gemma2"])
def test_samples_differ_by_repeat_and_seed_and_not_by_batch(model_type):
    save_model("model", model_type)
    repeats = [Request([USER], repeat=repeat) for repeat in range(5)]
    options = {"max_tokens": 12, "temperature": 2.0}
    first = texts(HFRunner("model", **options), repeats)
    assert len(set(first)) == 5
    assert texts(HFRunner("model", batch_size=2, **options), repeats[::-1]) == first[::-1]
    assert not set(first) & set(texts(HFRunner("model", seed=1, **options), repeats))


def test_samples_follow_the_temperature_and_top_p():
    model, draws = save_model("model"), 1500
    prompt = torch.tensor([tokenizer().encode("北京")])
    chances = TopPLogitsWarper(0.7)(prompt, model(prompt).logits[:, -1] / 1.5).softmax(-1)[0]
    names = ["" if name.startswith("<") else name for name in VOCABULARY]
    expected = {name: p for name, p in zip(names, chances.tolist(), strict=True) if p}
    runner = HFRunner("model", max_tokens=1, temperature=1.5, top_p=0.7)
    counts = Counter(texts(runner, [Request([USER], repeat=n) for n in range(draws)]))
    assert {text: n / draws for text, n in counts.items()} == pytest.approx(expected, abs=0.035)


def test_an_answer_ends_before_the_first_stop():
    save_model("model")
    [whole] = texts(HFRunner("model", max_tokens=20), ["abc"])
    stop = whole[5:8]
    [answer] = ask(HFRunner("model", max_tokens=20, stop=["never said", stop]), ["abc"])
    assert (answer.text, answer.flags) == (whole[: whole.index(stop)], ())
    assert answer.usage.output_tokens < 12


def test_an_overlong_prompt_fails_alone_with_both_lengths(cli):
    save_model("model", max_position_embeddings=50)
    write_jsonl("suite.jsonl", [{"id": n, "prompt": "a" * n, "reference": 1} for n in (5, 40, 41)])
    rows = {row["id"]: row for row in read_rows(run(cli, "--max-tokens", 10).json["run_id"])}
    assert [rows[n]["status"] for n in ("5", "40", "41")] == ["scored", "scored", "model_error"]
    assert "has 41 tokens, and the model's context is 50" in rows["41"]["error"]


@pytest.mark.parametrize(
    ("model", "flags", "message"),
    [
        ("model", ["--max-tokens", 8000], "8000 and the model's context is 2048"),
        ("model", ["--max-tokens", 5, "--set", "max_new_tokens=6"], "the same setting"),
        ("model", ["--set", "temprature=1"], "Did you mean 'temperature'?"),
        ("model", ["--set", "batchsize=1"], "Did you mean 'batch_size'?"),
        ("model", ["--set", "trust_remote_code=true"], "trust_remote_code"),
        ("model", ["--set", "top_p=0"], "top_p"),
        ("model", ["--set", "dtype=int3"], "dtype"),
        ("model", ["--set", "device=abacus"], "cannot use the device 'abacus'"),
        ("model", ["--set", "revision=v1"], "no revisions"),
        ("./modle", [], "there is no folder ./modle"),
        ("not/a/hub/name", [], "cannot get 'not/a/hub/name'"),
        (".", [], "has no config.json"),
    ],
)
def test_faults_are_found_before_the_run(cli, model, flags, message):
    save_model("model")
    echo_suite(1)
    outcome = run(cli, *flags, model=model)
    assert (outcome.status, Path("eval_results").exists()) == (2, False)
    assert message in outcome.err


def edit_config(**changes):
    path = Path("model/config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("changes", "status", "message"),
    [
        ({"architectures": ["LlamaModel"]}, 2, "writes no text"),
        ({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}, 2, "is never run"),
        ({"num_hidden_layers": 3}, 3, "lack 9 weights"),
    ],
)
def test_a_model_that_cannot_answer_is_refused(cli, changes, status, message):
    save_model("model")
    Path("model/own.py").write_text("open('ran', 'w')")
    edit_config(**changes)
    echo_suite(2)
    outcome = run(cli)
    assert (outcome.status, Path("ran").exists()) == (status, False)
    assert message in outcome.err


def test_weights_are_not_read_before_the_first_call():
    save_model("model")
    Path("model/model.safetensors").write_text("damaged")
    runner = HFRunner("model")
    runner.prepare()
    assert [error.failure for error in ask(runner, ["a", "b"])] == [Failure.FATAL] * 2


def test_weights_load_once_and_go_with_the_runner():
    save_model("model")
    layers, released = weakref.WeakSet(), threading.Event()
    runner = HFRunner("model", max_tokens=2)
    with on_each_pass(lambda _, layer: layers.add(layer)):
        for _ in range(2):
            EvalPipeline(echo_suite(2), runner).run()
    assert len(layers) == 1
    weakref.finalize(next(iter(layers)), released.set)
    del runner
    assert released.wait(10)


def test_overflowing_numbers_are_an_error_and_not_an_answer():
    model = save_model("model")
    model.lm_head.weight.data[3] = torch.nan
    model.save_pretrained("model")
    assert "overflowed" in str(ask(HFRunner("model"), ["a"])[0])


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision(dtype):
    save_model("model")
    runner = HFRunner("model", max_tokens=1, dtype=dtype)
    assert texts(runner, ["abc"]) == texts(HFRunner("model", max_tokens=1), ["abc"])
    assert runner.describe()["dtype"] == dtype


@pytest.mark.parametrize("model_type", ["llama", "gemma2"])
def test_when_memory_runs_out_batches_shrink_and_only_what_cannot_fit_fails(model_type):
    def limit_memory(tokens, _):
        if tokens.numel() > 12:
            torch.empty(1 << 60, dtype=torch.uint8)

    save_model("model", model_type)
    prompts = [letter * 5 for letter in "abcdef"]
    expected = texts(HFRunner("model", max_tokens=4), prompts)
    runner = HFRunner("model", max_tokens=4)
    with on_each_pass(limit_memory):
        *answers, too_big = ask(runner, [*prompts, "z" * 13])
    assert [answer.text for answer in answers] == expected
    assert "out of memory on a prompt of 13 tokens" in str(too_big)
    assert "Memory ran out" in runner.notes()[-1]


@pytest.mark.parametrize("model_type", ["llama", "gemma2"])
def test_an_answer_arrives_while_others_go_on_and_cancelling_stops_them(model_type):
    save_model("model", model_type, eos_token_id=None)
    plain = texts(HFRunner("model", max_tokens=4), ["abc", "xyz"])
    runner = HFRunner("model", max_tokens=1000, stop=plain[0][0])
    assert plain[0][0] not in plain[1]
    assert len(plain[1]) == 4
    passes, cancelled = [], threading.Event()

    def hold_the_second_pass(tokens, _):
        passes.append(tokens)
        if len(passes) == 2:
            assert cancelled.wait(20)

    async def cancel_the_slower():
        quick, slow = (
            asyncio.ensure_future(runner.complete(Request.of(p))) for p in ("abc", "xyz")
        )
        await quick
        assert slow.cancel()
        await asyncio.wait([slow])
        cancelled.set()
        await runner.complete(Request.of("abc"))

    with on_each_pass(hold_the_second_pass):
        asyncio.run(cancel_the_slower())
    assert len(passes) <= 3
