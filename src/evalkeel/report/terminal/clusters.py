"""Clusters in a terminal."""

from collections.abc import Iterator

from evalkeel.analysis.clusters.topics import Clusters, Failures, PromptCluster
from evalkeel.report.terminal.console import Cell, show, styled, table
from evalkeel.report.text import UNKNOWN, count, one_line, percent, percent_range

_CLUSTERS_WITH_EXAMPLES = 3


def print_clusters(found: Clusters) -> None:
    metric = f" {found.metric}" if found.metric else ""
    runs = [f"failing{metric} in {run_id}" for run_id in found.runs]
    rows = [_row(number, cluster) for number, cluster in enumerate(found.clusters, 1)]
    size = sum(cluster.size for cluster in found.clusters)
    rows.append(["", styled("all", "bold"), count(size), *map(_rate, found.runs.values())])
    show(table(("#", "keywords", "cases", *runs), rows, text_columns=2), *_notes(found))


def _row(number: int, cluster: PromptCluster) -> list[Cell]:
    keywords = styled(", ".join(cluster.keywords) or UNKNOWN, "red" if cluster.blind_spot else "")
    label = f"{number}{'*' if cluster.blind_spot else ''}"
    return [label, keywords, count(cluster.size), *map(_rate, cluster.runs.values())]


def _rate(failures: Failures) -> str:
    errors = f", {failures.errors:,} not scored" if failures.errors else ""
    return f"{percent(failures.failure_rate)} ({percent_range(failures.ci95)}){errors}"


def _notes(found: Clusters) -> Iterator[Cell]:
    if any(cluster.blind_spot for cluster in found.clusters):
        yield "* A blind spot: its first keywords go with failing more than chance allows."
    else:
        yield "No word goes with failing more than chance allows."
    for number, cluster in enumerate(found.clusters[:_CLUSTERS_WITH_EXAMPLES], 1):
        if failing := [example for example in cluster.examples if example.failed]:
            yield styled(f"\nFailing in cluster {number}", "bold")
            yield from (f"- {one_line(each.id)}  {one_line(each.prompt, 120)}" for each in failing)
