"""`retrieval`, through `score`, against pytrec_eval's recorded value for every query.

python -m benchmarks.retrieval DATA
"""

import gzip
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.agreement.harness import read_rows
from benchmarks.measuring import print_table
from evalkeel import RunRecord, score

MIN_GRADES = {"scifact": 1, "lecard_zh": 3}
MEASURES: dict[str, dict[str, Any]] = {
    **{f"recall_{k}": {"measure": "recall", "k": k} for k in (1, 5, 10, 100)},
    "P_5": {"measure": "precision", "k": 5},
    "recip_rank": {"measure": "mrr"},
    "ndcg_cut_10": {"measure": "ndcg", "k": 10},
}
# The recorded values have six decimals.
ROUNDING = 5.1e-7


def recorded_rows(qrels: Path, run: Path) -> list[dict[str, Any]]:
    """A row for each query of a run in TREC's format."""
    relevant: dict[str, dict[str, int]] = defaultdict(dict)
    retrieved: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for query, _, passage, grade in map(str.split, qrels.read_text().splitlines()):
        relevant[query][passage] = int(grade)
    with gzip.open(run, "rt") as lines:
        for query, _, passage, _, value, _ in map(str.split, lines):
            retrieved[query].append({"id": passage, "score": float(value)})
    return [{"id": q, "relevant": relevant[q], "retrieved": retrieved[q]} for q in retrieved]


def agreement(data: Path, folder: str) -> Iterator[list[object]]:
    for name, min_grade in MIN_GRADES.items():
        source = data / "retrieval" / name
        expected = {
            (row["run"], row["id"]): row for row in read_rows(source / "per_query.jsonl.gz")
        }
        metrics = {
            key: {"method": "retrieval", "min_grade": min_grade, **options}
            for key, options in MEASURES.items()
        }
        for path in sorted(source.glob("run_*.trec.gz")):
            run = path.name.removeprefix("run_").removesuffix(".trec.gz")
            (report,) = score(
                recorded_rows(source / "qrels.txt", path), metrics=metrics, dir=folder
            )
            gaps = [
                1 if got.score is None else abs(got.score - expected[run, row.id][key])
                for row in RunRecord(Path(folder, report["run_id"])).rows()
                for key, got in row.metric_scores().items()
            ]
            wanted = len(MEASURES) * sum(key[0] == run for key in expected)
            yield [name, run, f"{sum(gap < ROUNDING for gap in gaps)}/{wanted}", f"{max(gaps):.1e}"]


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        print_table(
            ["set", "run", "values equal", "largest gap"], agreement(Path(sys.argv[1]), scratch)
        )
