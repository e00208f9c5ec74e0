"""Replay recorded pairwise judges through `compare(prefer=)`, beside the published figures.

python -m benchmarks.preference DATA    (a folder that holds llmbar, judgebench and pandalm)

The source reads a reply that opens "Output (b) is better." as (a) where a later line starts with
"Output (a)". PaLM2/CoT often writes so, and its published figures differ from ours for that reason.
"""

import json
import logging
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from evalkeel import compare, score
from evalkeel.evaluators.judge.pairwise import FIRST, SECOND, TIE, read_choice
from evalkeel.evaluators.judge.reading import Unreadable

FENCED = re.compile(r"<(question|answer_a|answer_b)-(\w+)>\n(.*?)\n</\1-\2>", re.S)


def lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def replay(pairs, judgments, folder):
    """Output 1 is the base run, and output 2 the new one."""
    replies = {}
    for row in judgments:
        pair = pairs[row["id"]]
        question, one, two = (pair[key].strip() for key in ("prompt", "output_1", "output_2"))
        replies[question, one, two], replies[question, two, one] = row["raw"], row["raw_swapped"]
    for run in ("output_1", "output_2"):
        own = (pairs[row["id"]] for row in judgments)
        rows = [{"id": pair["id"], "prompt": pair["prompt"], "response": pair[run]} for pair in own]
        path = Path(folder, f"{run}.jsonl")
        path.write_text("\n".join(map(json.dumps, rows)), "utf-8")
        score(path, {"pattern": "."}, run_id=run, dir=folder)

    def judge(prompt):
        return replies[tuple(text.strip() for _, _, text in FENCED.findall(prompt))]

    return compare(
        "output_1", "output_2", prefer="Follows the instruction", judge=judge, dir=folder
    )


def llmbar(data):
    pairs = {row["id"]: row for row in lines(data / "pairs.jsonl")}
    published = json.loads((data / "published_statistics.json").read_text("utf-8"))
    cells = defaultdict(list)
    for row in lines(data / "judgments.jsonl"):
        cells[f"{row['category']}|{row['judge']}"].append(row)
    print(f"{'set|judge':34} pairs  published  ours  unjudged  of them, unread in both orders")
    exact = 0
    for name, rows in cells.items():
        with TemporaryDirectory() as folder:
            found = replay(pairs, rows, folder).preference
        agreed = len(rows) - found.unjudged - found.order_flips
        theirs = int(published[name]["equal"].split()[0])
        # The source counts a pair as agreeing if it could read neither reply. Here it is an error.
        unread = sum(choice(row["raw"]) is choice(row["raw_swapped"]) is None for row in rows)
        exact += agreed + unread == theirs
        print(f"{name:34} {len(rows):5} {theirs:10} {agreed:5} {found.unjudged:9} {unread:5}")
    print(f"Counted as the source counts, {exact} of {len(cells)} are the published figure.")


def choice(reply):
    try:
        return read_choice(reply).grade
    except Unreadable:
        return None


def reading(name, replies):
    counts = Counter(
        "unread" if (ours := choice(reply)) is None else "same" if ours == theirs else "different"
        for reply, theirs in replies
        if theirs is not None
    )
    print(f"{name}, beside the source's reading: {dict(counts)}")


def main(data):
    logging.disable(logging.WARNING)
    llmbar(data / "llmbar")
    rows = lines(data / "llmbar/judgments.jsonl")
    reading(
        "llmbar",
        [(row["raw"], {1: FIRST, 2: SECOND}.get(row["winner"])) for row in rows]
        + [(row["raw_swapped"], {2: FIRST, 1: SECOND}.get(row["winner_swapped"])) for row in rows],
    )
    decisions = {"A>B": FIRST, "A=B": TIE, "B>A": SECOND}
    rows = lines(data / "judgebench/judgments.jsonl")
    orders = ("", "_swapped")
    reading(
        "judgebench",
        [(row[f"raw{o}"], decisions.get(row[f"decision{o}"])) for row in rows for o in orders],
    )
    rows = [each for row in lines(data / "pandalm/judged.jsonl") for each in row["judges"].values()]
    winners = {1: FIRST, 0: TIE, 2: SECOND}
    reading(
        "pandalm's reasons without their verdicts",
        [(row["reason"] or "", winners.get(row["winner"])) for row in rows],
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
