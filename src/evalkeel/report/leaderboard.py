"""A leaderboard in a terminal, as Markdown and as CSV."""

from collections.abc import Iterator, Sequence

from evalkeel.analysis.leaderboard import Entry, Leaderboard
from evalkeel.report.export import markdown
from evalkeel.report.text import one_line, percent, percent_range, seconds

_HEADINGS = ("#", "model", "score", "95% interval", "coverage", "latency p50")
_MODELS_ACROSS = 4
_MOST_NAMED = 10


def print_leaderboard(board: Leaderboard) -> None:
    from evalkeel.report.terminal.console import show, styled, table

    rows = ([_rank(board, entry), entry.name, *_figures(entry)] for entry in board.entries)
    title = styled(f"{board.suite}, {board.cases:,} cases", "bold")
    show(title, table(_HEADINGS, rows, text_columns=2), "")
    # A terminal is narrow, so metrics and categories go down the page, for a few models at a time.
    metrics = {name: one_line(name, 30) for name in board.entries[0].metrics}
    for heading, field, labels in (
        ("metric", "metrics", metrics),
        ("category", "categories", _categories(board)),
    ):
        for start in range(0, len(board.entries) if labels else 0, _MODELS_ACROSS):
            entries = board.entries[start : start + _MODELS_ACROSS]
            lines = (
                [label, *(percent(getattr(entry, field)[name].score) for entry in entries)]
                for name, label in labels.items()
            )
            show(table((heading, *(entry.name for entry in entries)), lines), "")
    show(*_footnotes(board))


def leaderboard_markdown(board: Leaderboard) -> str:
    categories = _categories(board)
    headings = (
        *_HEADINGS,
        *map(markdown.code, board.entries[0].metrics),
        *map(markdown.prose, categories.values()),
    )
    rows = (
        [
            _rank(board, entry),
            markdown.code(entry.name),
            *_figures(entry),
            *(percent(metric.score) for metric in entry.metrics.values()),
            *(percent(entry.categories[name].score) for name in categories),
        ]
        for entry in board.entries
    )
    blocks = (
        f"### {markdown.code(board.suite)}, {board.cases:,} cases",
        markdown.table(headings, rows, text_columns=2),
        "\n".join(f"- {markdown.prose(note)}" for note in _footnotes(board)),
    )
    return "\n\n".join(blocks) + "\n"


def leaderboard_table(board: Leaderboard) -> tuple[Sequence[str], Iterator[Sequence[object]]]:
    about = ("rank", "model", "model_version", "run_id", "score")
    rows = (
        (
            *(getattr(entry, name) for name in about),
            *(entry.ci95 or (None, None)),
            *(metric.score for metric in entry.metrics.values()),
            *(entry.categories[name].score for name in board.weights),
            entry.coverage,
            "; ".join(entry.tied_with),
        )
        for entry in board.entries
    )
    metrics = (f"metric:{name}" for name in board.entries[0].metrics)  # a category may share a name
    return (
        *about,
        "ci95_low",
        "ci95_high",
        *metrics,
        *board.weights,
        "coverage",
        "tied_with",
    ), rows


def _categories(board: Leaderboard) -> dict[str, str]:
    """The label of each, unless there is only one."""
    return {
        name: one_line(name, 30) + (f" ({share:.0%})" if board.weighted else "")
        for name, share in board.weights.items()
        if len(board.weights) > 1
    }


def _rank(board: Leaderboard, entry: Entry) -> str:
    shared = sum(other.rank == entry.rank for other in board.entries) > 1
    return f"{entry.rank}=" if shared else str(entry.rank)


def _figures(entry: Entry) -> list[str]:
    return [
        percent(entry.score),
        percent_range(entry.ci95),
        percent(entry.coverage),
        seconds(entry.latency_p50_s),
    ]


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _footnotes(board: Leaderboard) -> Iterator[str]:
    yield "A rank is one more than the number of models that a paired test proves better."
    if board.metric:
        yield f"Scores and ranks are by the metric '{board.metric}' alone."
    for entry in board.entries:
        if failed := entry.must_pass_failed:
            yield f"{entry.name} failed cases that must pass: {_some(failed)}."
    for index, entry in enumerate(board.entries):
        tied = set(entry.tied_with)
        if below := [other.name for other in board.entries[index + 1 :] if other.name in tied]:
            yield f"{entry.name} is statistically tied with {_some(below)}."
    for run_id, reason in board.left_out.items():
        yield f"Run '{run_id}' is left out: {reason}"
