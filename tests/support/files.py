import json
from pathlib import Path


def write_jsonl(path, rows):
    path = Path(path)
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8")
    return path


def read_rows(run_id, results="eval_results"):
    text = Path(results, run_id, "raw_results.jsonl").read_text("utf-8")
    return [json.loads(line) for line in text.split("\n") if line]


def read_meta(run_id, results="eval_results"):
    return json.loads(Path(results, run_id, "meta.json").read_text("utf-8"))


def echo_suite(count, path="suite.jsonl", **fields):
    """Cases that a server passes by echoing the prompt."""
    cases = ({"id": f"c{n}", "prompt": f"{n}", "reference": n, **fields} for n in range(count))
    return write_jsonl(path, cases)
