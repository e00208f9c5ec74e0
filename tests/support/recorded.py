"""Real runs made from recorded answers, for tests of what reads runs."""

from evalkeel import score
from tests.support.files import write_jsonl


def answers(count, wrong=(), **fields):
    """Cases whose answers are right, except those numbered in `wrong`."""
    wrong = set(wrong)
    return [
        {
            "id": f"c{n}",
            "prompt": f"question {n}",
            "reference": f"answer {n}",
            "response": "no idea" if n in wrong else f"answer {n}",
        }
        | {key: value(n) if callable(value) else value for key, value in fields.items()}
        for n in range(count)
    ]


def scored(run_id, rows, evaluator="exact", name="model", suite="suite", **options):
    path = write_jsonl(f"{suite}.jsonl", rows)
    return score(path, evaluator, name=name, run_id=run_id, **options)[0]
