"""Time and memory to load a suite: `python -m benchmarks.loading [CASES]`."""

import csv
import gzip
import json
import random
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import measure, print_table, write_jsonl

# Each prints the CPU seconds of its work, without the imports.
LOAD = """
import sys, time
from evalkeel import EvalSuite
started = time.process_time()
EvalSuite.from_file(sys.argv[1])
print(time.process_time() - started)
"""
BARE = """
import json, sys, time
started = time.process_time()
rows = [json.loads(line) for line in open(sys.argv[1], encoding="utf-8")]
print(time.process_time() - started)
"""
SLOW_FORMAT_CASES = 20_000


def cases(count: int, **extra: object) -> Iterator[dict[str, object]]:
    rng = random.Random(0)
    for number in range(count):
        a, b = rng.randrange(1000), rng.randrange(1000)
        prompt = f"仓库里有 {a} 箱货，又运来 {b} 箱。How many boxes are there now?"
        yield {
            "id": f"q{number}",
            "prompt": prompt,
            "reference": a + b,
            "category": "sums",
            **extra,
        }


def files(folder: Path, count: int) -> Iterator[tuple[str, Path, int]]:
    clean = write_jsonl(folder / "clean.jsonl", cases(count))
    yield "JSONL", clean, count
    with clean.open("rb") as source, gzip.open(folder / "s.jsonl.gz", "wb", 1) as target:
        shutil.copyfileobj(source, target)
    yield "JSONL, gzipped", folder / "s.jsonl.gz", count
    recorded = cases(count, response="共 12 箱。", model="m", label=True)
    yield "JSONL, recorded answers", write_jsonl(folder / "r.jsonl", recorded), count
    yield "JSON", write_json(folder / "s.json", count), count
    with (folder / "s.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(table(count))
    yield "CSV", folder / "s.csv", count
    few = min(count, SLOW_FORMAT_CASES)
    yield "YAML", write_json(folder / "s.yaml", few), few
    yield "xlsx", write_workbook(folder / "s.xlsx", few), few


def table(count: int) -> Iterator[list[object]]:
    yield list(next(cases(1)))
    yield from (list(case.values()) for case in cases(count))


def write_json(path: Path, count: int) -> Path:
    with path.open("w", encoding="utf-8") as file:
        for number, case in enumerate(cases(count)):
            file.write((",\n" if number else "[") + json.dumps(case, ensure_ascii=False))
        file.write("]")
    return path


def write_workbook(path: Path, count: int) -> Path:
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in table(count):
        sheet.append(row)
    book.save(path)
    return path


def timed(script: str, path: Path, count: int) -> tuple[float, float]:
    """Microseconds a case, and the process's peak megabytes."""
    measured = measure([sys.executable, "-c", script, path], path.parent)
    if measured.status:
        raise SystemExit(measured.output)
    return float(measured.output) * 1e6 / count, measured.megabytes


def rows(folder: Path, count: int) -> Iterator[list[str]]:
    bare, megabytes = timed(BARE, write_jsonl(folder / "bare.jsonl", cases(count)), count)
    yield ["json.loads, unchecked", f"{count:,}", f"{bare:.1f}", "1.0", f"{megabytes:.0f}"]
    for name, path, size in files(folder, count):
        each, megabytes = timed(LOAD, path, size)
        yield [name, f"{size:,}", f"{each:.1f}", f"{each / bare:.1f}", f"{megabytes:.0f}"]


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 150_000
    with tempfile.TemporaryDirectory() as folder:
        headings = ["File", "Cases", "µs a case", "Times json.loads", "Peak MB"]
        print_table(headings, rows(Path(folder), count))


if __name__ == "__main__":
    main()
