"""Whether `clusters` finds a blind spot that is planted across the topics of real questions.

python -m benchmarks.blind_spots [CMMLU_TEST_FOLDER] [--trials N]
"""

import argparse
import csv
import random
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.measuring import print_table
from evalkeel.analysis.clusters.topics import CaseFailures, find_clusters

PHRASES = ("至少", "不超过")
_TOPICS = (
    "仓库里有{0}箱苹果，每辆货车装{1}箱，需要{2}几辆货车？",
    "一个长方形的长是{0}厘米，宽是{1}厘米，它的面积{2}是多少？",
    "列车每小时行驶{0}公里，{1}小时之后{2}走了多远？",
    "班里有{0}名学生，每组{1}人，可以分成{2}几个小组？",
    "商店把原价{0}元的外套降价{1}元，顾客{2}要付多少钱？",
)
_ENGLISH = (
    "Translate order number {0} and invoice {1} into French.",
    "Summarize chapter {0} of the novel in {1} sentences.",
)


def made_up_questions(rng: random.Random, count: int = 400) -> list[str]:
    """Word problems on several topics, a sixth of which hold one of the phrases."""
    return [
        rng.choice(_TOPICS + _ENGLISH).format(
            rng.randrange(20, 999), rng.randrange(2, 19), rng.choice([*PHRASES, *[""] * 10])
        )
        for _ in range(count)
    ]


def is_planted(question: str) -> bool:
    return any(phrase in question for phrase in PHRASES)


def _real_questions(folder: Path, rng: random.Random) -> list[str]:
    """One in twelve gets a phrase after its first clause."""
    questions = []
    for path in sorted(folder.glob("*.csv")):
        with path.open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                first, comma, rest = row["Question"].partition("，")
                phrase = rng.choice(PHRASES) if rng.random() < 1 / 12 else ""
                questions.append(f"{first}{comma}{phrase}{rest}")
    return questions


def trials(folder: Path | None, count: int) -> Iterator[Sequence[object]]:
    for inside, outside in ((0.9, 0.1), (0.7, 0.2), (0.2, 0.2)):
        found = flagged = 0
        for seed in range(count):
            rng = random.Random(seed)
            questions = _real_questions(folder, rng) if folder else made_up_questions(rng)
            chances = (inside if is_planted(question) else outside for question in questions)
            cases = [
                CaseFailures(str(n), question, [float(rng.random() < chance)], [0])
                for n, (question, chance) in enumerate(zip(questions, chances, strict=True))
            ]
            clusters = find_clusters(cases, ["run"]).clusters
            found += set(PHRASES) <= set(clusters[0].keywords)
            flagged += any(cluster.blind_spot for cluster in clusters)
        yield [f"{inside:.0%} / {outside:.0%}", f"{found} of {count}", f"{flagged} of {count}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--trials", type=int, default=20)
    args = parser.parse_args()
    headings = ["failing with / without a phrase", "worst cluster names both", "any blind spot"]
    print_table(headings, trials(args.folder, args.trials))
