"""How often `bisect` names the guilty changes among 20, on a model with real noise.

python -m benchmarks.bisection RERUNS [--trials 240] [--whole 6]
    RERUNS is a recorded.jsonl.gz of repeated requests: series, run, id, prompt, reference, response
python -m benchmarks.bisection      four lines added to a real local model's prompt

A trial draws 1,000 cases from one series. An unchanged model answers a case with one of its
recorded replies, at random. Guilty changes make 10 to 100 cases fail, of those that the series
mostly gets right. The search alone runs `--trials` times for each kind of fault. `--whole` trials
go through two stored runs, the diff of their prompts and `evalkeel.bisect`.
"""

import asyncio
import gzip
import json
import logging
from argparse import ArgumentParser
from collections import Counter, defaultdict
from pathlib import Path
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory
from time import process_time

import evalkeel
from evalkeel import EvalPipeline
from evalkeel.analysis.bisection.edits import Edit
from evalkeel.analysis.bisection.finding import Bisection, with_results
from evalkeel.analysis.bisection.search import Search

CASES, CHANGES = 1000, 20
LOCAL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
FAULTS = ("one", "together", "either", "separate", "partial", "vendor", "none")
current = None
"""The trial that `model` plays."""


def verdicts(path, folder):
    """By series, each case's recorded verdicts, as evalkeel scores them."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    cases = [
        {"id": str(n), **{key: row[key] for key in ("prompt", "reference", "response")}}
        for n, row in enumerate(rows)
    ]
    [report] = evalkeel.score(cases, dir=folder)
    found = defaultdict(lambda: defaultdict(list))
    for scored in evalkeel.RunRecord(Path(folder) / report["run_id"]).rows():
        row = rows[int(scored.id)]
        found[row["series"]][row["id"]].append(bool(scored.passed))
    return {name: list(by_id.values()) for name, by_id in found.items()}


class Trial:
    def __init__(self, fault, series, seed, *, repeatable=False):
        """A `repeatable` model gives one answer to one prompt, and another to any other."""
        self.fault, self.random, self.repeatable = fault, Random(f"{fault} {seed}"), repeatable
        self.replies = self.random.choices(series, k=CASES)
        sound = [n for n, replies in enumerate(self.replies) if fmean(replies) > 0.5]
        hit = self.random.sample(sound, min(len(sound), self.random.randint(10, 100)))
        self.hit = {case: n % 3 == 0 for n, case in enumerate(hit)}
        count = {"one": 1, "partial": 1, "vendor": 0, "none": 0}.get(fault, 2)
        self.guilty = self.random.sample(range(CHANGES), count)
        self.vendor_changed, self.given = False, {}

    def passes(self, case, undone):
        if not (self.repeatable and (case, undone) in self.given):
            self.given[case, undone] = self.random.choice(self.replies[case])
        return self.given[case, undone] and not (case in self.hit and self.breaks(case, undone))

    def breaks(self, case, undone):
        made = [change not in undone for change in self.guilty]
        if self.fault == "separate":
            return made[self.hit[case]]
        if self.fault == "partial":
            return made[0] and self.random.random() < 0.7
        if self.fault == "vendor":
            return self.vendor_changed
        return all(made) if self.fault == "together" else any(made)


def searched(trial):
    everything = frozenset(range(CHANGES))
    before = [trial.passes(case, everything) for case in range(CASES)]
    trial.vendor_changed = True
    moves = [trial.passes(case, frozenset()) - before[case] for case in range(CASES)]
    broken = [str(case) for case in range(CASES) if moves[case] < 0]
    trial.random.shuffle(broken)

    async def ask(undone, cases, times):
        return [(case, trial.passes(int(case), undone)) for case in cases for _ in range(times)]

    search = Search(CHANGES, broken, ask, wording=range(3, CHANGES))
    asyncio.run(search.run())
    edits = [Edit("system", "added", new=str(n)) for n in range(CHANGES)]
    runs = {"base": "", "new": "", "digests": (None, None), "metric": None, "beyond": []}
    planned = Bisection(outcome="dry_run", changes=edits, broken=len(broken), **runs)
    found = with_results(planned, search, fixed=moves.count(1))
    return {int(cause.change) for cause in found.causes}, found, search.answers


RULES = [
    *("Quote yuan.", "Round up to cents.", "Avoid jargon.", "Mention deadlines.", "Be calm."),
    *("Skip greetings.", "Check stock levels.", "Prefer short words.", "Explain every fee."),
    *("Cite sources.", "Drop emoji.", "Name the branch.", "Use metric units.", "List options."),
    *("Trust the catalogue.", "Doubt old prices.", "Sort by date."),
]


def rules(undone):
    """Changes 3 to 19. The odd ones add a line, and the even ones delete one."""
    kept = (rule for n, rule in enumerate(RULES, 3) if (n in undone) == (n % 2 == 0))
    return "\n".join(["You work in a shop.", *kept])


class Model(evalkeel.ModelRunner):
    version = "new"

    def __init__(self, top_k=1, style="a"):
        self.top_k, self.style = top_k, style

    async def complete(self, request):
        system, question = (message["content"] for message in request.messages)
        old = [self.version == "old", self.top_k == 1, self.style == "a"]
        old += [(rule in system) == (n % 2 == 0) for n, rule in enumerate(RULES, 3)]
        undone = frozenset(n for n, is_old in enumerate(old) if is_old)
        return evalkeel.Completion("yes" if current.passes(int(question), undone) else "no")


class OldModel(Model):
    version = "old"


def whole(trial):
    from benchmarks import bisection  # as `python:` imports it, which is not as `__main__`

    bisection.current = trial
    cases = [{"id": str(n), "prompt": str(n), "reference": "yes"} for n in range(CASES)]
    sides = (("OldModel", 1, "a", range(CHANGES)), ("Model", 2, "b", ()))
    with TemporaryDirectory() as folder:
        runs = []
        for name, top_k, style, undone in sides:
            model = {"model": f"python:benchmarks.bisection:{name}", "top_k": top_k, "style": style}
            pipeline = EvalPipeline(cases, model, "exact", folder, system=rules(undone))
            runs.append(pipeline.run()["run_id"])
            trial.vendor_changed = True
        found = evalkeel.bisect(*runs, dir=folder)
    assert len(found.changes) == CHANGES, found.changes
    names = ["model", "top_k", "style", *RULES]
    named = {
        names.index(cause.where or cause.kind.replace("system", "") or cause.change)
        for cause in found.causes
    }
    return named, found, found.calls


def table(title, results):
    print(f"\n{title}")
    print("fault     trials  all found  false cause  calls: mean, most  share in its interval")
    for fault, outcomes in results.items():
        found = fmean(named >= set(trial.guilty) for trial, named, _, _ in outcomes)
        false = fmean(bool(named - set(trial.guilty)) for trial, named, _, _ in outcomes)
        calls = [calls for *_, calls in outcomes]
        covered = [
            cause.ci95[0] <= true <= cause.ci95[1] + 1e-9
            for trial, _, result, _ in outcomes
            for cause, true in zip(result.causes, (2 / 3, 1 / 3), strict=False)
            if fault == "separate"
        ]
        shares = [cause.explains for _, _, result, _ in outcomes for cause in result.causes]
        said = Counter(
            result.outcome if result.broken else "nothing_broken" for _, _, result, _ in outcomes
        )
        print(
            f"{fault:9} {len(outcomes):6} {f'{found:.1%}' if outcomes[0][0].guilty else '-':>10}",
            f"{false:12.1%} {fmean(calls):12.0f} {max(calls):5}",
            f"{f'{fmean(covered):.1%}' if covered else '-':>10}",
            f" mean share {fmean(shares):.2f}" if shares else "",
            dict(said),
        )


def local():
    suite = Path(evalkeel.__file__).parent / "starter" / "demo" / "suite.yaml"
    templates = (
        "Be accurate.\n{{ prompt }}",
        "Be accurate.\nUse plain words.\nBe brief.\nDo not guess.\n{{ prompt }}\n"
        "Start by greeting the customer.",
    )
    with TemporaryDirectory() as folder:
        how = {"output_dir": folder, "max_tokens": 14}
        base, new = (
            EvalPipeline(suite, LOCAL, prompt=evalkeel.Prompt(template=template), **how).run()
            for template in templates
        )
        started = process_time()
        found = evalkeel.bisect(base["run_id"], new["run_id"], dir=folder)
    print(f"Accuracy {base['accuracy']:.1%} -> {new['accuracy']:.1%}. {found.summary['en']}")
    print(f"The search took {process_time() - started:.0f} s of CPU.")


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("reruns", nargs="?", type=Path)
    parser.add_argument("--trials", type=int, default=240)
    parser.add_argument("--whole", type=int, default=6)
    parser.add_argument("--seed", type=int, default=1000)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    if not args.reruns:
        local()
        return
    with TemporaryDirectory() as folder:
        series = list(verdicts(args.reruns, folder).values())
    flips = [fmean(2 * fmean(each) * (1 - fmean(each)) for each in one) for one in series]
    print("verdicts that change between two runs:", *(f"{share:.1%}" for share in flips))

    def results(method, faults, count, pool=series, **how):
        def trials(fault):
            return (Trial(fault, pool[n % len(pool)], args.seed + n, **how) for n in range(count))

        return {fault: [(each, *method(each)) for each in trials(fault)] for fault in faults}

    noisiest = [series[flips.index(max(flips))]]
    table("The search, on all series", results(searched, FAULTS, args.trials))
    table("On the noisiest series", results(searched, FAULTS, args.trials, noisiest))
    repeatable = results(searched, FAULTS[:4], args.trials, repeatable=True)
    table("One answer to one prompt, and another to any other", repeatable)
    if args.whole:
        table("Through stored runs", results(whole, FAULTS[:2], args.whole))


if __name__ == "__main__":
    main()
