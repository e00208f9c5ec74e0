"""How well `audit` ranks wrong references, beside counting the models that agree.

python -m benchmarks.audit DATA    (the folder that holds MMLU-Redux, as mmlu_redux.jsonl.gz)

The ranking was developed on the questions whose id has an even CRC-32. It sees no label. Questions
that people marked as unclear, or left open, are audited but not counted.
"""

import gzip
import json
import logging
import sys
import zlib
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.metrics import average_precision_score

from evalkeel import Settings, audit, score


def audited(questions, folder, fields):
    """The suspects, likeliest first, after each model's answers were scored as a run."""
    settings = Settings(dir=str(folder))
    for model in sorted({model for question in questions for model in question["answers"]}):
        rows = [
            {key: question[key] for key in fields} | {"response": question["answers"][model] or ""}
            for question in questions
            if model in question["answers"]
        ]
        score(rows, "choice", name=model, settings=settings)
    return [suspect.id for suspect in audit(settings=settings).suspect_references]


def agreeing(question):
    others = Counter(a for a in question["answers"].values() if a and a != question["reference"])
    return max(others.values(), default=0)


def main(data):
    logging.disable(logging.WARNING)
    with gzip.open(Path(data, "mmlu_redux.jsonl.gz"), "rt", encoding="utf-8") as file:
        questions = [json.loads(line) for line in file]
    judged = [question for question in questions if question["key_wrong"] is not None]
    wrong = np.array([question["key_wrong"] for question in judged])
    even = np.array([zlib.crc32(question["id"].encode()) % 2 == 0 for question in judged])
    rankings = {"models that agree": np.array([agreeing(question) for question in judged])}
    fields = ("id", "prompt", "choices", "reference")
    for name, given in {"audit": (*fields, "category"), "audit, no categories": fields}.items():
        with TemporaryDirectory() as folder:
            ranks = {id_: -at for at, id_ in enumerate(audited(questions, folder, given))}
        rankings[name] = np.array([ranks.get(q["id"], -len(questions)) for q in judged])

    parts = {"developed on": even, "held out": ~even, "all": even | ~even}
    print(f"{'average precision':24}", *(f"{name:>14}" for name in parts), "  gain on all (95%)")
    print(f"{'wrong references':24}", *(f"{wrong[part].sum():14}" for part in parts.values()))
    draws = np.random.default_rng(0).integers(len(judged), size=(300, len(judged)))
    counted = [average_precision_score(wrong[d], rankings["models that agree"][d]) for d in draws]
    for name, ranking in rankings.items():
        figures = (average_precision_score(wrong[p], ranking[p]) for p in parts.values())
        gains = np.subtract([average_precision_score(wrong[d], ranking[d]) for d in draws], counted)
        low, high = np.percentile(gains, [2.5, 97.5])
        print(f"{name:24}", *(f"{f:14.3f}" for f in figures), f"  {low:+.3f} to {high:+.3f}")
    listed = int((rankings["audit"] > -len(questions)).sum())
    for first in (20, 50, listed):
        found = wrong[np.argsort(-rankings["audit"])[:first]].sum()
        print(f"wrong among audit's first {first} suspects: {found}")


if __name__ == "__main__":
    main(sys.argv[1])
