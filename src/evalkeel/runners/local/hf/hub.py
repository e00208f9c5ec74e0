"""Find a model's files: in a folder, in the hub's cache, or on the hub."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from evalkeel.base.errors import InputError
from evalkeel.base.redaction import describe_error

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


class Snapshot(NamedTuple):
    folder: Path
    version: str
    """The name, with the commit if the model is from the hub."""


def find_model(name: str, revision: str | None) -> Snapshot:
    """Locate the model's files. A cached model is used without a request, so it works offline."""
    if (folder := Path(name).expanduser()).is_dir():
        if revision:
            raise InputError(f"{name} is a folder, so it has no revisions. Remove 'revision'.")
        return Snapshot(folder, name)
    if name.startswith((".", "/", "~")):
        raise InputError(f"there is no folder {name}.")
    folder = _cached(name, revision) or _download(name, revision)
    return Snapshot(folder, f"{name}@{folder.name}")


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
