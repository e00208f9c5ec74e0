"""Read all of a model but its weights, and refuse one that could not answer."""

from pathlib import Path
from typing import Any

from evalkeel.base.errors import InputError
from evalkeel.base.redaction import describe_error
from evalkeel.runners.local.hf.chat import Chat
from evalkeel.runners.local.hf.generation import Generation
from evalkeel.runners.local.hf.hub import find_model

_GENERATING_HEADS = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")


def open_model(
    name: str, revision: str | None, generation: Generation, context: int | None = None
) -> tuple[Path, Any, Chat]:
    """The model's folder, its configuration, and how to talk to it."""
    folder, version = find_model(name, revision)
    config, tokenizer = _read(folder, name)
    context = context or getattr(config.get_text_config(), "max_position_embeddings", None)
    if config.is_encoder_decoder:
        context = context or tokenizer.model_max_length
    try:
        chat = Chat(tokenizer, generation, version, context, not config.is_encoder_decoder)
    except InputError as error:
        raise error.at(f"model '{name}'") from None
    return folder, config, chat


def _read(folder: Path, name: str) -> tuple[Any, Any]:
    from transformers import AutoConfig, AutoTokenizer, logging

    logging.set_verbosity_error()
    if not (folder / "config.json").is_file():
        raise InputError(f"{name} has no config.json. Name a folder that save_pretrained wrote.")
    try:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(folder, config=config, trust_remote_code=False)
    except Exception as error:
        reason = describe_error(error).splitlines()[0]
        if "trust_remote_code" in str(error):
            reason = "it needs code of its own, which is never run. Serve it, or use python:."
        raise InputError(f"cannot open the model '{name}': {reason}") from None
    for head in config.architectures or ():
        if not head.endswith(_GENERATING_HEADS):
            raise InputError(f"'{name}' is a {head}, which writes no text. Name a language model.")
    return config, tokenizer
