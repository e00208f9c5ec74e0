"""`trajectory` against tau-bench's rewards, and pass^k from those rewards, both through `score`.

python -m benchmarks.trajectories DATA
"""

import sys
from collections.abc import Iterator
from math import comb
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.agreement.harness import read_rows
from benchmarks.measuring import print_table
from evalkeel import RunRecord, score

CHANGES_STATE = [
    "book_reservation",
    "cancel_reservation",
    "send_certificate",
    "update_reservation_baggages",
    "update_reservation_flights",
    "update_reservation_passengers",
]
WRITES = {"only": CHANGES_STATE, "failed": "^Error"}
# Each has its options, and whether a task's expected outputs are given as `says`.
RULES = {
    "only, failed, says": (WRITES, True),
    "only, failed": (WRITES, False),
    "only, failed, match: ordered": (WRITES | {"match": "ordered"}, False),
    "only": ({"only": CHANGES_STATE}, False),
    "match: include": ({"match": "include"}, False),
    "match: ordered": ({"match": "ordered"}, False),
}


def agreement(runs: list[dict], options: dict, says: bool, folder: str) -> list[object]:
    rows = [
        {
            "id": run["id"],
            "trial": run["trial"],
            "transcript": run["messages"],
            "reference": run["expected_actions"],
            "evaluator_config": {"says": run["expected_outputs"]} if says else {},
        }
        for run in runs
    ]
    (report,) = score(rows, {"method": "trajectory", **options}, dir=folder)
    rewards = rewards_by_task(runs)
    pairs = [
        (row.passed, rewards[row.id][row.repeat])
        for row in RunRecord(Path(folder, report["run_id"])).rows()
    ]
    agreed = sum(passed == reward for passed, reward in pairs)
    wrong = pairs.count((True, False)), pairs.count((False, True))
    return [f"{agreed} of {len(runs)}", f"{agreed / len(runs):.1%}", *wrong]


def rewards_by_task(runs: list[dict]) -> dict[str, list[bool]]:
    rewards: dict[str, list[bool]] = {}
    for run in runs:
        rewards.setdefault(run["id"], []).append(run["reward"] == 1)
    return rewards


def pass_hat(runs: list[dict], folder: str) -> Iterator[list[object]]:
    rows = [
        {"id": run["id"], "trial": run["trial"], "response": f"{run['reward']:g}", "reference": "1"}
        for run in runs
    ]
    (report,) = score(rows, "exact", dir=folder)
    tasks = rewards_by_task(runs).values()
    for k, found in report["pass_hat_k"].items():
        defined = fmean(comb(sum(task), int(k)) / comb(len(task), int(k)) for task in tasks)
        yield [k, f"{found:.3f}", f"{defined:.3f}"]


def main(data: Path) -> None:
    runs = read_rows(data / "trajectories" / "tau_airline_gpt-4o.jsonl.gz")
    with TemporaryDirectory() as folder:
        print_table(
            ["options", "agrees", "share", "wrongly passes", "wrongly fails"],
            [[name, *agreement(runs, *rule, folder)] for name, rule in RULES.items()],
        )
        print_table(["k", "pass^k in the report", "by its definition"], pass_hat(runs, folder))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
