"""Where a run came from."""

import platform
import subprocess
import sys
from pathlib import Path

from evalkeel import __version__

# The libraries whose version can change an answer or a verdict.
_PACKAGES = (
    "aiohttp",
    "msgspec",
    "regex",
    "cn2an",
    "sympy",
    "torch",
    "transformers",
    "sentence_transformers",
    "vllm",
    "jinja2",
)


def git_revision(folder: Path) -> str | None:
    """The commit that `folder` is at, with `-dirty` after it if tracked files differ."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.strip() or None


def package_versions() -> dict[str, str]:
    """Of the packages in use. Asking the installer's records would cost every run 30 ms."""
    loaded = {name: getattr(sys.modules.get(name), "__version__", None) for name in _PACKAGES}
    versions = {name: str(version) for name, version in loaded.items() if version}
    return {"evalkeel": __version__, "python": platform.python_version(), **versions}
