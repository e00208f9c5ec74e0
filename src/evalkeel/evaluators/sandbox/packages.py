"""The installed packages that a sandbox may lend, read-only."""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

# Only well-known public ones, since any other may be the user's own code.
DISTRIBUTIONS = {
    "bs4": "beautifulsoup4",
    "dateutil": "python-dateutil",
    "more_itertools": "more-itertools",
    "networkx": "networkx",
    "numpy": "numpy",
    "pandas": "pandas",
    "pydantic": "pydantic",
    "pytest": "pytest",
    "pytz": "pytz",
    "regex": "regex",
    "requests": "requests",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
    "sortedcontainers": "sortedcontainers",
    "sympy": "sympy",
    "typing_extensions": "typing-extensions",
    "yaml": "pyyaml",
}
_IMPORT = re.compile(r"(?:^|[;:])[ \t]*(?:from +(\w+)|import +([\w., ]+))", re.MULTILINE)


def imported_by(source: str) -> set[str]:
    """The top-level modules that the source seems to import."""
    lists = (one or several for one, several in _IMPORT.findall(source))
    return {re.split(r"[. ]", name.strip())[0] for names in lists for name in names.split(",")}


def is_real(module: str) -> bool:
    """Whether the module exists outside the sandbox, and so was not made up."""
    return module in DISTRIBUTIONS or (module.isidentifier() and find_spec(module) is not None)


@cache
def files_of(module: str) -> frozenset[Path]:
    """The files and folders of a lent package and of all it requires; none if it is not there."""
    from importlib import metadata

    paths: set[Path] = set()
    names = [DISTRIBUTIONS[module]] if module in DISTRIBUTIONS else []
    for name in names:  # It grows on the way.
        for found in metadata.distributions(name=name):
            tops = {file.parts[0] for file in found.files or ()} - {"..", "__pycache__"}
            paths |= {Path(str(found.locate_file(top))) for top in tops}
            needed = (
                text for text in found.requires or () if "extra" not in text.partition(";")[2]
            )
            names += {re.split(r"[^\w.-]", text)[0] for text in needed} - set(names)
            break
    return frozenset(filter(Path.exists, paths))
