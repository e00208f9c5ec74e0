"""Reasoning and tool calls from models in this process, whose marks may be special tokens."""

import os
import sys
from itertools import pairwise
from types import SimpleNamespace

import pytest
import torch

from evalkeel.core.completion import Request
from evalkeel.core.message import ToolCall
from evalkeel.runners.local.hf import HFRunner
from evalkeel.runners.local.vllm import VllmEngineRunner
from evalkeel.runners.tool_calls import split_tool_calls
from tests.runners.tiny_models import ask, save_model, tokenizer

TYPES = {"at": "integer", "zip": "string", "near": ["string", "null"], "all": "boolean"}
TOOL = {"name": "look", "parameters": {"properties": {k: {"type": t} for k, t in TYPES.items()}}}
LOOK = (ToolCall("look", {"at": 1}),)


def save_reciter(pieces, prompt_end="", **tokenizer_settings):
    """A model that writes these tokens in turn, each of which may come once. `<|…` is special."""
    template = "{{ messages[0].content }}{% if tools %}T{% endif %}" + prompt_end + "{{ '\n' }}"
    words = tokenizer(template)
    words.add_tokens([p for p in (*pieces, prompt_end) if p and "<|" not in p and "|>" not in p])
    words.add_tokens([p for p in pieces if "<|" in p or "|>" in p], special_tokens=True)
    for name, value in tokenizer_settings.items():
        setattr(words, name, value)
    model = save_model("model", vocab_size=len(words))
    chain = words.convert_tokens_to_ids(["\n", *pieces, "<end>"])
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.fill_("norm" in name)
        for feature, (token, following) in enumerate(pairwise(chain)):
            model.model.embed_tokens.weight[token, feature] = 1
            model.lm_head.weight[following, feature] = 1
    model.save_pretrained("model")
    words.save_pretrained("model")
    return words, chain[1:]


@pytest.fixture(params=["hf", "vllm"])
def answer(request, monkeypatch):
    def recite(pieces, *, tools=(), limit=30, **settings):
        words, chain = save_reciter(pieces, **settings)

        def generate(prompts, sampling, use_tqdm):
            tokens = chain[:limit]
            skip = getattr(sampling[0], "skip_special_tokens", True)  # vLLM's default
            text = words.decode(chain[:-1][:limit], skip_special_tokens=skip)
            reason = "stop" if tokens == chain else "length"
            output = SimpleNamespace(text=text, token_ids=tokens, finish_reason=reason)
            return [SimpleNamespace(outputs=[output])]

        engine = SimpleNamespace(generate=generate)
        module = SimpleNamespace(LLM=lambda **_: engine, SamplingParams=SimpleNamespace)
        monkeypatch.setitem(sys.modules, "vllm", module)
        monkeypatch.setattr(os, "environ", dict(os.environ))
        runner = (HFRunner if request.param == "hf" else VllmEngineRunner)(
            "model", max_tokens=limit
        )
        return ask(runner, [Request([{"role": "user", "content": "q"}], tools)])[0]

    return recite


HARMONY = ["<|channel|>", "analysis", "<|message|>", "Oslo?", "<|end|>", "<|start|>", "assistant"]
GEMMA = ["<|channel>", "thought\n", "Oslo?", "<channel|>"]


@pytest.mark.parametrize(
    "pieces",
    [
        [*HARMONY, "<|channel|>final<|message|>", "Lima"],
        [*GEMMA, "Lima", "<|stray|>"],
    ],
)
def test_special_tokens_mark_reasoning(answer, pieces):
    whole, cut = answer(pieces), answer(pieces, limit=pieces.index("Oslo?") + 1)
    assert (whole.text, whole.reasoning) == ("Lima", "Oslo?")
    assert (cut.text, cut.reasoning, cut.flags) == ("", "Oslo?", ("cut_off",))


def test_reasoning_that_the_template_opened(answer):
    pieces = ["Oslo?", "</think>", "Lima"]
    whole, cut = (answer(pieces, prompt_end="<think>", limit=limit) for limit in (9, 1))
    assert (whole.text, whole.reasoning) == ("Lima", "Oslo?")
    assert (cut.text, cut.reasoning) == ("", "Oslo?")


@pytest.mark.parametrize(
    "pieces",
    [
        [*HARMONY, "<|channel|>commentary to=functions.look json<|message|>", '{"at": 1}'],
        [*GEMMA, "<|tool_call>", "call:look{at:1}", "<tool_call|>"],
    ],
)
def test_special_tokens_mark_calls(answer, pieces):
    reply = answer(pieces, tools=(TOOL,))
    assert (reply.text, reply.reasoning, reply.tool_calls) == ("", "Oslo?", LOOK)


def test_a_tokenizer_may_describe_another_notation(answer):
    call = {"type": "function", "function": {"name": "{name}", "arguments": "{content}"}}
    calls = {"open_pattern": r"@(?P<name>\w+)", "close": ";", "content": "json", "repeats": True}
    fields = {"tool_calls": calls | {"transform": call}, "content": {"content": "text"}}
    template = {"start_anchor": "\n", "fields": fields}
    reply = answer(["Sure.", "@look", '{"at": 1};'], tools=(TOOL,), response_template=template)
    assert (reply.text, reply.tool_calls) == ("Sure.", LOOK)


def qwen(**values):
    body = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in values.items())
    return f"<tool_call>\n<function=look>\n{body}</function>\n</tool_call>"


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        (qwen(), {}),
        (
            qwen(at=1, zip=10, near=None, all=True),
            {"at": 1, "zip": "10", "near": None, "all": True},
        ),
        (qwen(zip=" 北京\nx", more='[1, "a"]'), {"zip": " 北京\nx", "more": [1, "a"]}),
        ('<function=look>{"at": 1}</function>', {"at": 1}),
        (
            '<|tool_call>call:look{zip:<|"|>a,b: "c"<|"|>,in:{城:[1,true]}}<tool_call|>',
            {"zip": 'a,b: "c"', "in": {"城": [1, True]}},
        ),
        (
            "<|start|>assistant<|channel|>commentary to=functions.look <|constrain|>json"
            '<|message|>{"at": 1}<|call|>',
            {"at": 1},
        ),
        (
            "<|start|>assistant to=functions.look<|channel|>commentary json"
            '<|message|>{"at": 1}<|call|>',
            {"at": 1},
        ),
    ],
)
def test_each_notation_is_read_and_an_unfinished_call_is_none(text, arguments):
    calls = (ToolCall("look", arguments),) * 2
    assert split_tool_calls(f"Sure.\n{text}\n{text}", [TOOL]) == ("Sure.", calls)
    for length in range(max(text.rfind("}"), text.rfind("</function>")) + 1):
        assert split_tool_calls(text[:length], [TOOL]) == (text[:length], ())
