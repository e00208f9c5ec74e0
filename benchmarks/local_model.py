"""hf: against one `generate` per prompt, and against lm-eval's hf back end, in float32 on the CPU.

python -m benchmarks.local_model DATA [--lm-eval ENVIRONMENT] [--prompts N]

DATA holds gsm8k/test.jsonl, mgsm/mgsm_zh.tsv and nq301/judged.jsonl.
"""

import argparse
import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import measure, print_table

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTENDER = Path(__file__).parent / "peers/local_generation.py"
MAX_NEW_TOKENS = 64
SHOTS = 5
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}

Conversation = list[dict[str, str]]


def lines(path: Path) -> list[str]:
    return path.read_text("utf-8").strip().split("\n")


def turn(role: str, content: str) -> dict[str, str]:
    return {"role": role, "content": content}


def mixed(data: Path, count: int) -> list[Conversation]:
    """Half short questions, and half word problems in English or Chinese."""
    chance = random.Random(0)
    short = sorted({json.loads(line)["prompt"] for line in lines(data / "nq301/judged.jsonl")})
    problems = [json.loads(line)["question"] for line in lines(data / "gsm8k/test.jsonl")]
    problems += [line.split("\t")[0] for line in lines(data / "mgsm/mgsm_zh.tsv")]
    prompts = chance.sample(short, count // 2) + chance.sample(problems, count - count // 2)
    return [[turn("user", prompt)] for prompt in chance.sample(prompts, count)]


def few_shot(data: Path, count: int) -> list[Conversation]:
    rows = random.Random(0).sample(lines(data / "gsm8k/test.jsonl"), SHOTS + count)
    pairs = [
        [turn("user", row["question"]), turn("assistant", row["answer"])]
        for row in map(json.loads, rows)
    ]
    examples = [message for pair in pairs[:SHOTS] for message in pair]
    return [[*examples, question] for question, _ in pairs[SHOTS:]]


def race(conversations: list[Conversation], rivals: dict[str, list]) -> Iterator[list[str]]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        work = {"model": MODEL, "limit": MAX_NEW_TOKENS, "conversations": conversations}
        (folder / "work.json").write_text(json.dumps(work))
        ours = None
        for label, command in (
            {"evalkeel": [sys.executable, CONTENDER, "evalkeel"]} | rivals
        ).items():
            process = measure(command, folder, OFFLINE)
            if process.status:
                sys.exit(f"{label} failed:\n{process.output}")
            result = json.loads((folder / "result.json").read_text()) | {"whole": process.seconds}
            ours = ours or result
            same = sum(a == b for a, b in zip(ours["texts"], result["texts"], strict=True))
            times = ("seconds", "cpu_seconds", "whole")
            yield [
                label,
                *(f"{result[key]:.1f} ({result[key] / ours[key]:.1f}x)" for key in times),
                f"{process.megabytes:.0f}",
                f"{same} of {len(conversations)}",
            ]


def lm_eval_rivals(environment: Path | None, *batch_sizes: int) -> dict[str, list]:
    if environment is None:
        return {}
    command = [environment.absolute() / "bin/python", CONTENDER, "lm_eval"]
    return {f"lm-eval, batch {size}": [*command, size] for size in batch_sizes}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--lm-eval", type=Path, help="a virtual environment with lm-eval[hf]")
    parser.add_argument("--prompts", type=int, default=64, help="the few-shot work takes a quarter")
    options = parser.parse_args()
    if (count := options.prompts) < 16:
        parser.error("--prompts must be at least 16")
    columns = ["seconds", "CPU seconds", "whole process", "MB", "same text"]
    rivals = {"one generate per prompt": [sys.executable, CONTENDER, "one_by_one"]}
    rivals |= lm_eval_rivals(options.lm_eval, count // 4, count // 2, count)
    print_table([f"{count} mixed prompts", *columns], race(mixed(options.data, count), rivals))
    if rivals := lm_eval_rivals(options.lm_eval, count // 16, count // 4):
        work = few_shot(options.data, count // 4)
        print_table([f"{len(work)} prompts, {SHOTS}-shot", *columns], race(work, rivals))
