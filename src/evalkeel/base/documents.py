"""Read a user's text, JSON or YAML file."""

from pathlib import Path
from typing import Any

from evalkeel.base.errors import InputError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def read_document(path: Path) -> Any:
    """The data in a JSON or YAML file."""
    import yaml

    return yaml.safe_load(read_text(path))
