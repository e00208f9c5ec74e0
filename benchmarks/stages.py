"""Does `compare` name the stage that broke a RAG application?

python -m benchmarks.stages DATA [--model hf:NAME --questions N --answers FILE]

DATA holds retrieval/squad_en and retrieval/cmrc2018_zh. The application is BM25 and a generator:
one that copies the best sentence, or with --model a language model (English only). Its retriever is
broken, or its generator, or both. Each broken case has a true stage by two definitions:

- gold: `retrieval` if the base retrieved the passage that people wrote the question about, with the
  answer in it, and the new run did not. Otherwise `generation`.
- swap: `retrieval` if the case also fails with the new retriever and the old generator. Otherwise
  `generation`. This one never looks at the passages.
"""

import argparse
import gzip
import json
import math
import random
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.measuring import print_table
from evalkeel import EvalPipeline, compare, score
from evalkeel.record.directory import RunRecord

Item = dict[str, Any]
Search = Callable[[str], list[Item]]
Task = tuple[str, list[Item], bool]
"""A question, its passages, and whether the generator is broken."""
Generator = Callable[[list[Task]], list[str]]

CUT = 0.25
"""A broken generator reads only this share of each passage."""


def tokens(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", text.lower()) + re.findall(r"(?=([\u4e00-\u9fff]{2}))", text)


def bm25(passages: list[Item], k: int) -> Search:
    counts = [Counter(tokens(passage["text"])) for passage in passages]
    spread = Counter(term for own in counts for term in own)
    idf = {term: math.log(1 + (len(counts) - n + 0.5) / (n + 0.5)) for term, n in spread.items()}
    mean = sum(own.total() for own in counts) / len(counts)
    norms = [1.2 * (0.25 + 0.75 * own.total() / mean) for own in counts]

    def search(query: str) -> list[Item]:
        terms = tokens(query)
        scores = [
            sum(idf[term] * own[term] / (own[term] + norm) for term in terms if term in own)
            for own, norm in zip(counts, norms, strict=True)
        ]
        return [passages[n] for n in sorted(range(len(scores)), key=lambda n: -scores[n])[:k]]

    return search


def retrievers(passages: list[Item], k: int) -> dict[str, Search]:
    whole = bm25(passages, k)
    chunks = [
        {"id": passage["id"], "text": passage["text"][start : start + size]}
        for passage in passages
        for size in [len(passage["text"]) // 4 + 1]
        for start in range(0, len(passage["text"]), size)
    ]
    return {
        "sound": whole,
        "stale index": bm25(random.Random(0).sample(passages, len(passages) // 2), k),
        "cut query": lambda query: whole(query[-len(query) // 4 :]),
        "small chunks": bm25(chunks, k),
    }


def read(passages: list[Item], broken: bool) -> list[str]:
    return [p["text"][: int(CUT * len(p["text"])) if broken else None] for p in passages]


def best_sentences(tasks: list[Task]) -> list[str]:
    def answer(question: str, passages: list[Item], broken: bool) -> str:
        split = (re.split(r"(?<=。)|(?<=[.?!]) ", text) for text in read(passages, broken))
        asked = set(tokens(question))
        sentences = [sentence for own in split for sentence in own]
        return max(sentences, key=lambda text: sum(map(len, asked.intersection(tokens(text)))))

    return [answer(*task) for task in tasks]


def language_model(model: str, folder: Path, kept: Path | None) -> Generator:
    answers = json.loads(kept.read_text()) if kept and kept.exists() else {}

    def generate(tasks: list[Task]) -> list[str]:
        prompts = [
            "\n\n".join([*read(passages, broken), f"Answer from the text above. {question}"])
            for question, passages, broken in tasks
        ]
        if missing := sorted(set(prompts) - answers.keys()):
            path = write(
                folder / "prompts.jsonl", [{"prompt": p, "reference": "-"} for p in missing]
            )
            spec = {"model": model, "max_tokens": 32}
            report = EvalPipeline(path, spec, "contains", folder).run()
            rows = RunRecord(folder / report["run_id"]).rows()
            answers.update({row.prompt: row.prediction for row in rows})
            if kept:
                kept.write_text(json.dumps(answers))
        return [answers[prompt] for prompt in prompts]

    return generate


def write(path: Path, rows: list[Item]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


class Application:
    def __init__(self, questions: list[Item], generate: Generator, folder: Path) -> None:
        self.questions, self._generate, self._folder = questions, generate, folder

    def answers(self, search: Search, *, broken: bool = False) -> list[Item]:
        tasks = [(each["prompt"], search(each["prompt"]), broken) for each in self.questions]
        return [
            {"response": text, "retrieved": [{"id": p["id"], "text": p["text"]} for p in task[1]]}
            for task, text in zip(tasks, self._generate(tasks), strict=True)
        ]

    def scored(self, answers: list[Item], *, relevant: bool = False) -> RunRecord:
        rows = [
            {"id": each["id"], "prompt": each["prompt"], "reference": each["references"], **answer}
            | ({"relevant": each["gold_passages"]} if relevant else {})
            for each, answer in zip(self.questions, answers, strict=True)
        ]
        path = write(self._folder / "answers.jsonl", rows)
        [report] = score(path, "contains", dir=self._folder)
        return RunRecord(self._folder / report["run_id"])

    def passing(self, answers: list[Item]) -> set[str]:
        return {row.id for row in self.scored(answers).rows() if row.passed}

    def with_gold(self, answers: list[Item]) -> set[str]:
        return {
            each["id"]
            for each, answer in zip(self.questions, answers, strict=True)
            for passage in answer["retrieved"]
            if passage["id"] in each["gold_passages"]
            and any(reference in passage["text"] for reference in each["references"])
        }


def trials(app: Application, searches: dict[str, Search], folder: Path) -> Iterator[list[object]]:
    passed = app.passing(app.answers(searches["sound"]))
    app.questions = [each for each in app.questions if each["id"] in passed]  # no other can break
    base = app.answers(searches["sound"])
    bases = {relevant: app.scored(base, relevant=relevant) for relevant in (True, False)}
    for name, search in searches.items():
        swapped = app.answers(search)
        lost = {
            "gold": app.with_gold(base) - app.with_gold(swapped),
            "swap": passed - app.passing(swapped),
        }
        for broken in (True,) if name == "sound" else (False, True):
            new = app.answers(search, broken=broken)
            found = [
                compare(before, app.scored(new, relevant=relevant), dir=folder)
                for relevant, before in bases.items()
            ]
            right = [
                sum(
                    why.stage == ("retrieval" if case_id in truth else "generation")
                    for case_id, why in each.broken_stages.items()
                )
                for truth in lost.values()
                for each in found
            ]
            yield [name, "broken" if broken else "sound", found[0].broken, *right]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", help="such as hf:HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--questions", type=int, help="a random sample of so many")
    parser.add_argument("--answers", type=Path, help="keeps the model's answers between runs")
    args = parser.parse_args()
    for name in ("squad_en",) if args.model else ("squad_en", "cmrc2018_zh"):
        source = args.data / "retrieval" / name
        with gzip.open(source / "passages.jsonl.gz") as file:
            passages = list(map(json.loads, file))
        with (source / "questions.jsonl").open("rb") as file:
            questions = list(map(json.loads, file))
        questions = random.Random(0).sample(questions, args.questions or len(questions))
        with TemporaryDirectory() as temporary:
            folder, generate = Path(temporary), best_sentences
            searches = retrievers(passages, 2 if args.model else 3)
            if args.model:
                generate = language_model(args.model, folder, args.answers)
                searches = {key: searches[key] for key in ("sound", "stale index")}
            rows = list(trials(Application(questions, generate, folder), searches, folder))
        broken, *right = (sum(column) for column in list(zip(*rows, strict=True))[2:])
        truths = [f"{t}, {r} relevant" for t in ("gold", "swap") for r in ("with", "without")]
        total = ["all", "", broken, *(f"{n / max(1, broken):.1%}" for n in right)]
        print_table([f"{name}: retriever", "generator", "broken", *truths], [*rows, total])


if __name__ == "__main__":
    main()
