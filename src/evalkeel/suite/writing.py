"""Write a suite as JSON, JSONL or YAML that reads back as the same cases."""

import gzip
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import msgspec

from evalkeel.base.documents import format_of, is_gzipped
from evalkeel.base.errors import InputError
from evalkeel.base.files import replacing
from evalkeel.core.case import EvalSample
from evalkeel.suite.evaluator_config import merge_configs, merge_metrics
from evalkeel.suite.readers.sources import JSON_LINES, YAML

_encode = msgspec.json.encode


def write_suite(path: Path, header: dict[str, Any], cases: Iterable[EvalSample]) -> None:
    kind = format_of(path)
    cases = (row for case in cases for row in case.trials or [case])
    if kind in JSON_LINES:
        pieces = _json_lines(header, cases)
    elif kind in YAML:
        pieces = _yaml(header, cases)
    elif kind == ".json":
        pieces = _json(header, cases)
    else:
        raise InputError(f"{path}: a suite is written as .json, .jsonl or .yaml. Choose one.")
    with (
        replacing(path) as file,
        gzip.GzipFile("", "wb", fileobj=file, mtime=0)
        if is_gzipped(path)
        else nullcontext(file) as target,
    ):
        target.writelines(pieces)


def _json_lines(header: dict[str, Any], cases: Iterable[EvalSample]) -> Iterator[bytes]:
    if header.keys() & {"system", "template", "examples"}:
        raise InputError("JSONL has no place for the suite's prompt. Write .json or .yaml.")
    for case in cases:
        config = merge_configs(header.get("evaluator_config", {}), case.evaluator_config)
        metrics = merge_metrics(header.get("metrics", {}), case.metrics)
        yield (
            _encode(msgspec.structs.replace(case, evaluator_config=config, metrics=metrics)) + b"\n"
        )


def _json(header: dict[str, Any], cases: Iterable[EvalSample]) -> Iterator[bytes]:
    """The suite as JSON with one case on each line, which keeps Git diffs small."""
    yield msgspec.json.format(_encode(header), indent=2).removesuffix(b"\n}") + b',\n  "cases": ['
    for index, case in enumerate(cases):
        yield (b",\n    " if index else b"\n    ") + msgspec.json.format(_encode(case), indent=0)
    yield b"\n  ]\n}\n"


def _yaml(header: dict[str, Any], cases: Iterable[EvalSample]) -> Iterator[bytes]:
    from evalkeel.base.plain_yaml import dump

    yield dump(msgspec.json.decode(_encode(header | {"cases": list(cases)}))).encode()
