"""The files of a new project."""

from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

import msgspec

from evalkeel import __version__
from evalkeel.base.files import write_text
from evalkeel.base.redaction import MASK, redact

_STARTER = Path(__file__).parents[1] / "starter"
_WORKFLOWS = {"github-gate.yml": "eval-gate.yml", "github-schedule.yml": "eval-schedule.yml"}
_IGNORED = b"eval_results/*\n!eval_results/baselines/\n"


def init_project(folder: Path) -> tuple[list[Path], list[Path]]:
    """The files written, and the files left as they were."""
    written, kept = [], []
    for name, text in _files():
        path = folder / name
        if path.exists():
            kept.append(path)
        else:
            write_text(path, text)
            written.append(path)
    ignore = folder / ".gitignore"
    before = ignore.read_bytes() if ignore.exists() else b""
    if b"eval_results" not in before:
        gap = b"\n" if before and not before.endswith(b"\n") else b""
        ignore.write_bytes(before + gap + _IGNORED)
        written.append(ignore)
    return written, kept


def _files() -> Iterator[tuple[Path, str]]:
    project = _STARTER / "project"
    for path in sorted(project.rglob("*.yaml")):
        yield path.relative_to(project), path.read_text("utf-8")
    for source, name in _WORKFLOWS.items():
        yield Path(".github", "workflows", name), (_STARTER / source).read_text("utf-8")
    yield Path("requirements-eval.txt"), _requirements()


def _requirements() -> str:
    """CI should install what the user did. A bare name could fetch a stranger's package."""
    heading = "# What the GitHub workflows install.\n"
    origin = msgspec.json.decode(distribution("evalkeel").read_text("direct_url.json") or "{}")
    url = redact(origin.get("url", "")).replace(f"{MASK}@", "")
    if (vcs := origin.get("vcs_info")) and not url.startswith("file:"):
        return f"{heading}evalkeel @ {vcs['vcs']}+{url}@{vcs['commit_id']}\n"
    return (
        f"{heading}# Name a copy of evalkeel that CI can reach, by a Git URL or a wheel:\n"
        "# evalkeel @ git+https://github.com/YOUR-ORG/evalkeel@main\n"
        f"# ./vendor/evalkeel-{__version__}-py3-none-any.whl\n"
    )
