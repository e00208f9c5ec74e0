"""Tables and lines for a terminal. Text is never read as markup."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from evalkeel.report.text import printable

Cell = str | Text
_WIDTH_IN_A_LOG = 160


def show(*items: RenderableType) -> None:
    """Print each item on standard output."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _WIDTH_IN_A_LOG
    for item in items:
        plain = isinstance(item, str | Text)
        console.print(printable(item) if isinstance(item, str) else item, soft_wrap=plain)


def styled(text: str, style: str) -> Text:
    return Text(printable(text), style)


def table(
    headings: Sequence[str], rows: Iterable[Sequence[Cell]], *, text_columns: int = 1
) -> Table:
    """The first `text_columns` are aligned left, and the figures after them right."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, heading in enumerate(headings):
        justify_left = index < text_columns
        grid.add_column(
            styled(heading, ""), justify="left" if justify_left else "right", overflow="fold"
        )
    for row in rows:
        grid.add_row(*(styled(cell, "") if isinstance(cell, str) else cell for cell in row))
    return grid
