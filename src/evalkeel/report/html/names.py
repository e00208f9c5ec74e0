"""Models' names for narrow places. What tells two apart is usually at the end."""

import re
from collections.abc import Iterable

from evalkeel.report.text import one_line

_OWNER = re.compile(r"[\w.-]+/")
_COMMIT = re.compile(r"(@[0-9a-f]{7})[0-9a-f]{33}\b")
_LONGEST_READ, _LONGEST_SHOWN = 200, 60


def short_model(name: str, among: Iterable[str] = ()) -> str:
    """Without its owner, unless only that tells it from another."""
    bare = _bare(name)
    shared = any(other != name and _bare(other) == bare for other in among)
    return one_line(name if shared else bare, _LONGEST_SHOWN)


def short_version(version: str | None, model: str) -> str:
    """To stand beside the model's name, and so without that name."""
    name, at, revision = (version or "").partition("@")
    return short_model(at + revision if name == model else version or "")


def _bare(name: str) -> str:
    return _COMMIT.sub(r"\1", _OWNER.sub("", one_line(name, _LONGEST_READ))) or name
