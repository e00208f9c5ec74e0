"""python -m benchmarks.rule_speed [NAME ...]: rule evaluators on 1 KB answers, through `score`."""

import argparse
import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.measuring import evalkeel, print_table, write_jsonl

ANSWERS = 10_000
ANSWER_BYTES = 1000
TARGET_S = 3

SENTENCES = {
    "en": (
        "the question gives several facts, and we take them in turn. ",
        "The first survey counted {n} households along the river. ",
        "That figure is not the one that matters here. ",
        "A later report by the Harbour Office put it at {n}, which fits the map. ",
        "Once the totals are compared, little doubt remains.\n",
    ),
    "zh": (
        "题目给出了几个条件，我们逐一分析。",
        "第一次调查在沿河地区统计到{n}户人家。",
        "这个数字并不是我们要找的结果。",
        "后来港务局的报告给出的是{n}，与地图相符。",
        "比较两个总数之后，结论就很清楚了。\n",
    ),
}
_RECORD = {"city": "Oslo", "year": 1624, "tags": ["port", "capital"]}
_SCHEMA = {
    "type": "object",
    "required": ["city", "year"],
    "properties": {
        "city": {"type": "string", "pattern": "^[A-Z]"},
        "year": {"type": "integer", "minimum": 0},
        "tags": {"type": "array", "items": {"type": "string"}},
    },
}
_CALL = {"name": "find", "arguments": _RECORD}
_INSTRUCTIONS = [
    {"id": "language:response_language", "language": "en"},
    {"id": "length_constraints:number_words", "relation": "at least", "num_words": 100},
    {"id": "punctuation:no_comma"},
]


class Workload(NamedTuple):
    config: dict[str, Any]
    english: tuple[Any, str]
    """The reference, and the answer's last words."""
    chinese: tuple[Any, str]
    fields: dict[str, Any] = {}


def _both(reference: Any, ending: str) -> tuple[tuple[Any, str], tuple[Any, str]]:
    return (reference, ending), (reference, ending)


_NAMED = ("Marie Curie", "So it was Marie Curie."), ("北京", "所以这座城市是北京。")
_COUNTED = (1624, "So there are 1,624."), (1624, "所以一共有1624户。")
_DATED = ("14 July 1789", "So it was on July 14, 1789."), ("1949-10-01", "所以是1949年10月1日。")
WORKLOADS = {
    "exact": Workload({"method": "exact"}, *_NAMED),
    "regex": Workload({"method": "regex", "pattern": r"Marie\s+\w+|是北京"}, *_NAMED),
    "contains": Workload({"method": "contains", "none": ["sorry", "抱歉"]}, *_NAMED),
    "short_answer": Workload({"method": "short_answer"}, *_NAMED),
    "short_answer/number": Workload({"method": "short_answer"}, *_COUNTED),
    "short_answer/date": Workload({"method": "short_answer"}, *_DATED),
    "f1": Workload({"method": "f1"}, *_NAMED),
    "refusal": Workload({"method": "refusal", "should_refuse": False}, *_both(None, "")),
    "numeric": Workload({"method": "numeric"}, *_COUNTED),
    "choice": Workload(
        {"method": "choice"},
        ("B", "So B fits best."),
        ("B", "所以选B。"),
        {"choices": ["Bergen", "Oslo", "Lima", "Quito"]},
    ),
    "boolean": Workload({"method": "boolean"}, (True, "So yes, it is."), (True, "所以说法正确。")),
    "date": Workload({"method": "date"}, *_DATED),
    "json": Workload({"method": "json", "schema": _SCHEMA}, *_both(_RECORD, json.dumps(_RECORD))),
    "tool_call": Workload(
        {"method": "tool_call"},
        *_both(_CALL, f"<tool_call>{json.dumps(_CALL)}</tool_call>"),
        {"tools": [{"name": "find", "description": "Finds a city.", "parameters": _SCHEMA}]},
    ),
    "constraints": Workload({"method": "constraints", "instructions": _INSTRUCTIONS}, *_NAMED),
    "weighted": Workload({"method": "weighted", "evaluators": ["contains", "exact"]}, *_NAMED),
}


def rows(workload: Workload) -> Iterator[dict[str, Any]]:
    """Every other one is Chinese."""
    rng = random.Random(0)
    for number in range(ANSWERS):
        language = "zh" if number % 2 else "en"
        reference, ending = workload.chinese if number % 2 else workload.english
        body = ""
        while len((body + ending).encode()) < ANSWER_BYTES:
            body += rng.choice(SENTENCES[language]).format(n=rng.randrange(10, 900))
        yield {
            "prompt": f"Question {number}: what do the reports show?",
            "reference": reference,
            "response": body + ending,
            "evaluator_config": workload.config,
            **workload.fields,
        }


def measure(name: str) -> tuple[object, ...]:
    with tempfile.TemporaryDirectory() as folder:
        path = write_jsonl(Path(folder, "answers.jsonl"), rows(WORKLOADS[name]))
        run = evalkeel(Path(folder), "score", path, "--json")
    report = json.loads(next(line for line in run.output.splitlines() if line.startswith("{")))
    return name, TARGET_S, f"{run.seconds:.2f}", f"{run.cpu_seconds:.2f}", report["accuracy"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(WORKLOADS)}; all by default")
    names = parser.parse_args().names or WORKLOADS
    print_table(("Evaluator", "Target, s", "Seconds", "CPU seconds", "Passed"), map(measure, names))


if __name__ == "__main__":
    main()
