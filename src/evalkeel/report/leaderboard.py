"""A leaderboard in a terminal, as Markdown and as CSV."""

from collections.abc import Iterator, Sequence

from evalkeel.analysis.leaderboard import Entry, Leaderboard
from evalkeel.report import markdown
from evalkeel.report.text import one_line, percent, percent_range, seconds


def print_leaderboard(board: Leaderboard) -> None:
    from evalkeel.report.terminal import show, styled, table

    headings = ("#", "model", "score", "95% interval", *_categories(board), "p50")
    rows = ([_rank(board, entry), entry.name, *_figures(board, entry)] for entry in board.entries)
    show(
        styled(f"{board.suite}, {board.cases:,} cases", "bold"),
        table(headings, rows, text_columns=2),
        *_footnotes(board),
    )


def leaderboard_markdown(board: Leaderboard) -> str:
    categories = map(markdown.prose, _categories(board))
    headings = ("#", "model", "score", "95% interval", *categories, "p50")
    rows = (
        [_rank(board, entry), markdown.code(entry.name), *_figures(board, entry)]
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
            *(entry.categories[name].score for name in board.weights),
            entry.coverage,
            "; ".join(entry.tied_with),
        )
        for entry in board.entries
    )
    return (*about, "ci95_low", "ci95_high", *board.weights, "coverage", "tied_with"), rows


def _categories(board: Leaderboard) -> list[str]:
    if len(board.weights) < 2:
        return []
    return [
        f"{one_line(name, 24)} ({share:.0%})" if board.weighted else one_line(name, 24)
        for name, share in board.weights.items()
    ]


def _rank(board: Leaderboard, entry: Entry) -> str:
    shared = sum(other.rank == entry.rank for other in board.entries) > 1
    return f"{entry.rank}=" if shared else str(entry.rank)


def _figures(board: Leaderboard, entry: Entry) -> list[str]:
    shown = board.weights if len(board.weights) > 1 else ()
    return [
        percent(entry.score),
        percent_range(entry.ci95),
        *(percent(entry.categories[name].score) for name in shown),
        seconds(entry.latency_p50_s),
    ]


def _footnotes(board: Leaderboard) -> Iterator[str]:
    yield "A rank is one more than the number of models that a paired test proves better."
    for index, entry in enumerate(board.entries):
        if below := [e.name for e in board.entries[index + 1 :] if e.name in entry.tied_with]:
            yield f"{entry.name} is statistically tied with {', '.join(below)}."
    for run_id, reason in board.left_out.items():
        yield f"Run '{run_id}' is left out: {reason}"
