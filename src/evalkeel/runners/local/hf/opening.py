"""Find a model in a folder or on the hub, and read all of it but its weights."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from evalkeel.base.errors import InputError
from evalkeel.base.redaction import describe_error
from evalkeel.runners.local.hf.chat import Chat
from evalkeel.runners.local.hf.generation import Generation

# Many repositories also hold the same weights in other formats, which are not fetched.
_FILES = (
    "config.json",
    "generation_config.json",
    "model*.safetensors*",
    "tokenizer*",
    "*tokens*.json",
    "*chat_template*",
    "vocab.*",
    "merges.txt",
    "*.model",
)
_GENERATING_HEADS = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")


def open_model(
    name: str, revision: str | None, generation: Generation, context: int | None = None
) -> tuple[Path, Any, Chat]:
    """The model's folder, its configuration, and how to talk to it."""
    folder, version = _find_model(name, revision)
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


def _find_model(name: str, revision: str | None) -> tuple[Path, str]:
    """The folder, and the name with its commit on the hub. A cached model needs no request."""
    if (folder := Path(name).expanduser()).is_dir():
        if revision:
            raise InputError(f"{name} is a folder, so it has no revisions. Remove 'revision'.")
        return folder, name
    if name.startswith((".", "/", "~")):
        raise InputError(f"there is no folder {name}.")
    folder = _cached(name, revision) or _download(name, revision)
    return folder, f"{name}@{folder.name}"


def _cached(name: str, revision: str | None) -> Path | None:
    with suppress(OSError, ValueError):
        if any((folder := _snapshot(name, revision, offline=True)).glob("*.safetensors")):
            return folder
    return None


def _download(name: str, revision: str | None) -> Path:
    try:
        folder = _snapshot(name, revision, offline=False)
    except Exception as error:
        raise InputError(
            f"cannot get '{name}' from the Hugging Face hub, and no folder has that name. Check "
            "the spelling and the revision; a gated model needs HF_TOKEN, and a mirror "
            f"HF_ENDPOINT. ({describe_error(error).splitlines()[0]})"
        ) from None
    if not any(folder.glob("*.safetensors")):
        raise InputError(
            f"'{name}' has no safetensors weights. For GGUF use ollama:; for PyTorch's older "
            "format, download the model and name its folder."
        )
    return folder


def _snapshot(name: str, revision: str | None, *, offline: bool) -> Path:
    from huggingface_hub import snapshot_download

    files = list(_FILES)
    return Path(
        snapshot_download(name, revision=revision, allow_patterns=files, local_files_only=offline)
    )
