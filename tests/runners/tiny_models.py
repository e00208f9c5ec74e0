"""Real transformers models, small and randomly initialised, with a token for each character."""

import asyncio
import string

import torch
import transformers
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

from evalkeel.core.completion import Request

VOCABULARY = ["<pad>", "<end>", "<unk>", *string.ascii_letters, *string.digits, *" :\n北京"]
SHAPE = {
    "vocab_size": len(VOCABULARY),
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 2048,
    # Large weights make each token depend on all before it, so a wrong mask shows.
    "initializer_range": 0.4,
    "tie_word_embeddings": False,
    "pad_token_id": 0,
    "bos_token_id": 0,
    "eos_token_id": 1,
}


def tokenizer(chat_template=None):
    core = Tokenizer(models.WordLevel({t: n for n, t in enumerate(VOCABULARY)}, "<unk>"))
    core.pre_tokenizer = pre_tokenizers.Split(Regex(r"[\s\S]"), "isolated")
    core.decoder = decoders.Fuse()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="<end>", pad_token="<pad>", chat_template=chat_template
    )


def save_model(folder, model_type="llama", chat_template=None, **settings):
    config = transformers.AutoConfig.for_model(model_type, **SHAPE | settings)
    kind = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
    torch.manual_seed(0)
    model = getattr(transformers, kind).from_config(config).eval()
    model.save_pretrained(folder)
    tokenizer(chat_template).save_pretrained(folder)
    return model


def generate_alone(model, words, text, limit, **options):
    """What transformers itself answers to one prompt."""
    prompt = torch.tensor([words.encode(text)])
    tokens = model.generate(
        prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=limit, **options
    )[0]
    answer = tokens if model.config.is_encoder_decoder else tokens[prompt.shape[1] :]
    return words.decode(answer, skip_special_tokens=True, clean_up_tokenization_spaces=False)


def ask(runner, requests):
    """A completion or an exception for each prompt or request, all asked at once."""

    async def gather():
        calls = (runner.complete(Request.of(r) if isinstance(r, str) else r) for r in requests)
        return await asyncio.gather(*calls, return_exceptions=True)

    runner.prepare()
    return asyncio.run(gather())
