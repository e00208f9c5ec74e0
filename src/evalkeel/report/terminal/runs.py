"""Runs in a terminal."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from rich.console import RenderableType

from evalkeel.record.directory import RunRecord
from evalkeel.record.summary import Report
from evalkeel.record.tally import Figures
from evalkeel.report.terminal.console import Cell, show, styled, table
from evalkeel.report.text import UNKNOWN, count, dollars, first_ids, percent, percent_range, seconds
from evalkeel.run.estimate import Estimate

_MANY_CUT_OFF = 0.2
_HEADINGS = ("cases", "score", "95% interval", "accuracy", "coverage")


def print_run(report: Report, path: Path) -> None:
    slices = report["categories"] if len(report["categories"]) > 1 else {}
    rows = [_figures(name, figures) for name, figures in slices.items()]
    rows.append([styled(str(cell), "bold") for cell in _figures("all", report)])
    partial = ", part of the suite" if report["partial"] else ""
    show(
        styled(f"{report['model']} on {report['suite']}", "bold").append(
            f"  ({report['score_label']}{partial})", "not bold dim"
        ),
        table(("category", *_HEADINGS), rows),
        *_metric_tables(report),
        *_doubt(report),
        *_footnotes(report),
        styled(f"run {report['run_id']}, in {path}", "dim"),
        "",
    )


def _metric_tables(report: Report) -> Iterator[RenderableType]:
    """A line for each metric, and then their scores by category."""
    if not (metrics := report["metrics"]):
        return
    yield ""
    yield table(("metric", *_HEADINGS), (_figures(name, own) for name, own in metrics.items()))
    if len(metrics) > 1 and len(report["categories"]) > 1:
        rows = (
            [category, *(_score_of(category, own["categories"]) for own in metrics.values())]
            for category in report["categories"]
        )
        yield ""
        yield table(("score by category", *metrics), rows)


def _doubt(report: Report) -> Iterator[RenderableType]:
    """How many rows the rules were unsure of, and how far that leaves the accuracy open."""
    unsure, unsettled = report["unsure"], report["unsettled"]
    if unsure > unsettled:
        yield f"unsure: {unsure - unsettled:,} of the rows, which the judge settled"
    if not unsettled:
        return
    parts: list[tuple[str, Figures]] = [(f"metric {n}", m) for n, m in report["metrics"].items()]
    parts += report["categories"].items() if len(report["categories"]) > 1 else ()
    rows = [
        [name, count(own["unsettled"]), percent_range(own["accuracy_range"])]
        for name, own in parts
        if own.get("unsettled")
    ]
    auto = "" if report["evaluator"] == "auto" or report["metrics"] else " --evaluator auto"
    if rows:
        yield from ("", table(("", "unsure rows", "accuracy range"), rows))
    yield styled(
        f"unsure: {unsettled:,} of the rows, scored by a rule's best guess; the accuracy lies "
        f"within {percent_range(report['accuracy_range'])}. To settle them, score with 'auto' and "
        f"a judge: evalkeel rescore {report['run_id']}{auto} --judge provider:model",
        "yellow",
    )


def _score_of(name: str, slices: Mapping[str, Figures]) -> str:
    return percent(slices[name]["mean_score"]) if name in slices else UNKNOWN


def _figures(name: str, figures: Figures) -> list[Cell]:
    return [
        name,
        count(figures["cases"]),
        percent(figures["mean_score"]),
        percent_range(figures["ci95"]),
        percent(figures["accuracy"]),
        percent(figures["coverage"]),
    ]


def _footnotes(report: Report) -> Iterator[Cell]:
    if failed := report["must_pass_failed"]:
        yield styled(f"must pass, and did not: {first_ids(failed)}", "bold red")
    if report["failed_samples"]:
        kinds = ", ".join(f"{n} {kind}" for kind, n in report["errors"].items() if n)
        bounds = percent_range(report["accuracy_bounds"])
        yield styled(f"not scored: {kinds}; with them the accuracy lies within {bounds}", "yellow")
    if report["flags"]:
        yield "flags: " + ", ".join(f"{n} {flag}" for flag, n in report["flags"].items())
    if report["flags"].get("cut_off", 0) >= _MANY_CUT_OFF * max(1, report["total_samples"]):
        yield styled("many answers reached the token limit; --max-tokens raises it", "yellow")
    if report["repeats"] > 1:
        passes = "".join(f", pass@{k} {percent(p)}" for k, p in report["pass_at_k"].items())
        yield f"consistency {percent(report['consistency'])}{passes}"
        if every := [f"pass^{k} {percent(p)}" for k, p in report["pass_hat_k"].items()]:
            yield f"all k tries pass: {', '.join(every)}"
    if report["aggregate"] is not None:
        yield f"{report['evaluator']}: {report['aggregate']}"
    if calls := "; ".join(_call_facts(report)):
        yield calls


def _call_facts(report: Report) -> Iterator[str]:
    latency, tokens = report["latency"], report["tokens"]
    if latency["p50"] is not None:
        yield f"latency p50 {seconds(latency['p50'])}, p95 {seconds(latency['p95'])}"
    if report["first_token"]["p50"] is not None:
        yield f"first token p50 {seconds(report['first_token']['p50'])}"
    for label, kind in (("tokens", ""), ("judge tokens", "judge_")):
        sent, received = tokens[f"{kind}input"], tokens[f"{kind}output"]
        if received is not None:
            yield f"{label} {count(sent)} in, {count(received)} out"
    if report["cost"]:
        yield f"cost {dollars(report['cost'])}"
    if report["user_cost"]:
        yield f"the simulated user cost {dollars(report['user_cost'])}"


def print_side_by_side(reports: Sequence[Report]) -> None:
    categories = sorted({name for report in reports for name in report["categories"]})
    shown = categories if len(categories) > 1 else []
    metrics = list(dict.fromkeys(name for report in reports for name in report["metrics"]))
    must_pass = ["must_pass failed"] * any(report["must_pass_failed"] for report in reports)

    def row(report: Report) -> list[Cell]:
        return [
            report["model"],
            styled(percent(report["mean_score"]), "bold"),
            percent_range(report["ci95"]),
            *(_score_of(name, report["metrics"]) for name in metrics),
            *(_score_of(name, report["categories"]) for name in shown),
            *(count(len(report["must_pass_failed"])) for _ in must_pass),
            percent(report["coverage"]),
            seconds(report["latency"]["p50"]),
            dollars(report["cost"]),
        ]

    columns = (*(f"{name} (metric)" if shown else name for name in metrics), *shown, *must_pass)
    headings = ("model", "score", "95% interval", *columns, "coverage", "p50", "cost")
    show(styled("Side by side", "bold"), table(headings, map(row, reports), spare=(-2, -1, 2)))


def print_runs(records: Sequence[RunRecord]) -> None:
    def rows(record: RunRecord) -> Iterator[list[Cell]]:
        """The run's line, and under it one for each of its metrics."""
        report, meta, state = record.report(), record.meta, record.state()
        failed = report["must_pass_failed"]
        marks = {
            state: state != "finished",
            "stopped": meta.stop_error,
            meta.kind: meta.kind != "run",
            "partial": meta.partial,
            f"must_pass failed: {first_ids(failed, 3)}": failed,
        }
        yield [
            meta.run_id,
            f"{meta.timestamp:%Y-%m-%d %H:%M}",
            report["suite"],
            report["model"],
            ", ".join(mark for mark, applies in marks.items() if applies),
            *figures(report),
        ]
        for name, own in report["metrics"].items():
            yield [f"  {name}", *[""] * (len(about) - 1), *figures(own)]

    def figures(own: Figures) -> list[Cell]:
        return [
            count(own["total_samples"]),
            percent(own["mean_score"]),
            percent_range(own["ci95"]),
            percent(own["coverage"]),
        ]

    about = ("run", "time (UTC)", "suite", "model", "")
    headings = (*about, "rows", "score", "95% interval", "coverage")
    lines = (line for record in records for line in rows(record))
    show(table(headings, lines, text_columns=len(about), spare=(7, 5, 1, 8)))


def print_estimates(estimates: Sequence[Estimate]) -> None:
    rows = (
        [
            each.model,
            count(each.calls),
            count(each.judge_calls),
            count(each.input_tokens),
            count(each.output_tokens),
            dollars(each.cost),
        ]
        for each in estimates
    )
    show(
        table(("model", "calls", "judge calls", "tokens in", "tokens out", "cost"), rows),
        styled("Estimates from the length of the text. Nothing was called.", "dim"),
    )
    if user_calls := sum(each.user_calls for each in estimates):
        show(styled(f"A simulated user adds up to {count(user_calls)} calls.", "dim"))
    if any(each.judge_calls for each in estimates):
        note = (
            "Judge calls are an upper bound: 'auto' sends only the rows that a rule is unsure of."
        )
        show(styled(note, "dim"))
