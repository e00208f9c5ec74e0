"""What the pages say, in each language."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from evalkeel.report.comparison.explanation import LANGUAGES


@cache
def all_words() -> dict[str, list[str]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


class Words:
    def __init__(self, language: str) -> None:
        self._column = LANGUAGES.index(language)

    def __call__(self, key: str, /, **values: Any) -> str:
        """In `one|many`, the value `n` chooses."""
        forms = all_words()[key][self._column].split("|")
        return forms[0 if values.get("n") == 1 else -1].format_map(values)

    def name(self, kind: str, name: str) -> str:
        """For a name that a user's own code may have made up, such as a flag."""
        key = f"{kind}_{name}"
        return self(key) if key in all_words() else name
