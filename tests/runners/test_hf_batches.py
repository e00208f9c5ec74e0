"""However prompts are batched, each answer is the one that `generate` gives it alone."""

import random
import string

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from evalkeel.runners.local.hf import HFRunner
from evalkeel.runners.local.hf.packed import PACKED_MODEL_TYPES
from tests.runners.tiny_models import ask, generate_alone, save_model

pytestmark = pytest.mark.slow

WINDOW = {"sliding_window": 6}
ONE_OF_EACH = {"layer_types": ["sliding_attention", "full_attention"]}
QWEN_WINDOW = {**WINDOW, "use_sliding_window": True}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
PACKED = {
    "gemma": {},
    "gemma3_text": WINDOW | ONE_OF_EACH,
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
    "granite": {"attention_multiplier": 0.2, "logits_scaling": 3.0},
    "llama": {},
    "mistral": WINDOW,
    "mixtral": WINDOW,
    "olmo2": {},
    "phi3": WINDOW,
    "qwen2": QWEN_WINDOW | ONE_OF_EACH,
    "qwen3": QWEN_WINDOW | ONE_OF_EACH,
    "qwen3_moe": QWEN_WINDOW | EXPERTS,
    "smollm3": QWEN_WINDOW | ONE_OF_EACH | {"no_rope_layer_interval": 2},
}
PADDED = {
    "bloom": {},
    "gemma2": WINDOW,
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "mamba": {},
    "qwen3_5_text": {
        "layer_types": ["linear_attention", "full_attention"],
        **dict.fromkeys(["linear_key_head_dim", "linear_value_head_dim"], 8),
        **dict.fromkeys(["linear_num_key_heads", "linear_num_value_heads"], 2),
    },
    "t5": {
        "d_ff": 48,
        "num_decoder_layers": 2,
        "decoder_start_token_id": 0,
        "initializer_factor": 3.0,
    },
}


def mixed_prompts(seed, count, longest=30):
    """Most start with all or part of one prefix, some with another, and one is a single token."""
    chance = random.Random(seed)

    def text(least, most):
        return "".join(chance.choices(string.ascii_letters, k=chance.randint(least, most)))

    prefix, other = text(longest, longest), text(9, 3 * longest)
    starts = [prefix] * 6 + [prefix[:5], other, ""]
    return [*(chance.choice(starts) + text(1, longest) for _ in range(count)), prefix, prefix, "a"]


def assert_same_as_alone(model, prompts, batch_size, limit=12, **options):
    runner = HFRunner("model", max_new_tokens=limit, batch_size=batch_size, **options)
    # Many end tokens, so that answers end at different steps.
    model.generation_config.eos_token_id = [1, 2]
    model.generation_config.save_pretrained("model")
    words = AutoTokenizer.from_pretrained("model")
    alone = [generate_alone(model, words, text, limit, **options) for text in prompts]
    answers = [answer.text.removesuffix("<unk>") for answer in ask(runner, prompts)]
    assert answers == [text.removesuffix("<unk>") for text in alone]
    assert len(set(alone)) > len(prompts) // 3


@pytest.mark.parametrize("model_type", [*sorted(PACKED_MODEL_TYPES), *PADDED])
def test_each_architecture(model_type):
    model = save_model("model", model_type, **(PACKED | PADDED)[model_type])
    assert_same_as_alone(model, mixed_prompts(0, 10), batch_size=8)


@pytest.mark.parametrize(
    ("batch_size", "count", "longest", "limit"),
    [(1, 3, 30, 8), (3, 12, 10, 90), (20, 40, 30, 20), (4, 6, 600, 6)],
)
def test_any_batch_size_and_length(batch_size, count, longest, limit):
    prompts = mixed_prompts(batch_size, count, longest)
    assert_same_as_alone(save_model("model"), prompts, batch_size, limit)


@pytest.mark.parametrize("model_type", ["llama", "bloom"])
def test_a_repetition_penalty(model_type):
    model = save_model("model", model_type)
    assert_same_as_alone(model, mixed_prompts(1, 4), batch_size=8, repetition_penalty=1.7)


def test_a_shared_prefix_is_read_once_and_nothing_is_padded():
    save_model("model")
    prompts = ["shared examples " * 6 + question for question in ("ab", "cdefgh", "ijkl")]
    read = []

    def count_tokens(module, inputs):
        if isinstance(module, torch.nn.Embedding):
            read.append(inputs[0].numel())

    with torch.nn.modules.module.register_module_forward_pre_hook(count_tokens):
        answers = ask(HFRunner("model", max_new_tokens=40), prompts)
    assert sum(read) == 96 + 12 + sum(answer.usage.output_tokens - 1 for answer in answers)


def test_a_real_instruct_model_with_its_chat_template():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    prompts = ["What is the capital of France?", "中国的首都是哪里？", "Say hi. " * 9]
    answers = ask(HFRunner(name, max_tokens=12, device="cpu"), prompts)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    words = AutoTokenizer.from_pretrained(name)
    for prompt, answer in zip(prompts, answers, strict=True):
        turns = [{"role": "user", "content": prompt}]
        text = words.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
        assert answer.text == generate_alone(model, words, text, 12)
        assert answer.usage.input_tokens == len(words.encode(text))
    assert (answers[0].text, answers[0].flags) == ("The capital of France is Paris.", ())
    assert answers[0].served_model.startswith(f"{name}@")
    assert len(answers[0].served_model) == len(name) + 41
