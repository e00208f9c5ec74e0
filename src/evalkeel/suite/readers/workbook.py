"""A sheet of an xlsx workbook, as the text that its cells show.

openpyxl is used because it gives a cell's number format: without it, 35% reads as 0.35.
"""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from openpyxl import load_workbook
from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import REL_NS
from openpyxl.xml.functions import fromstring

from evalkeel.base import documents, limits
from evalkeel.base.errors import InputError
from evalkeel.suite.readers.rows import Rows
from evalkeel.suite.readers.spellings import holds_images
from evalkeel.suite.readers.tables import HEAD_ROWS, Record, known_columns, table_rows

_LAST_ROW = 1 << 20
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})"')
_LITERALS = re.compile(r'"[^"]*"|\\.|_.')


@contextmanager
def open_sheet(
    path: Path, columns: Mapping[str, str], wanted: str | int | None
) -> Iterator[tuple[Rows, list[str]]]:
    """The rows of the wanted sheet, or else the first visible one with known columns; and notes."""
    with documents.open_bytes(path) as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of styles and extensions, which are not needed
        file = io.BytesIO(stream.read()) if documents.is_gzipped(path) else stream
        with _parsing():
            _check_archive(file)
            book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            if wanted is not None:
                sheets = [_named_sheet(book.worksheets, sheets, str(wanted))]
            heads = {
                sheet: [cells for _, cells in islice(_records(sheet), HEAD_ROWS)]
                for sheet in sheets
            }
            known = {
                sheet: min(2, max(known_columns(cells, columns) for cells in head))
                for sheet, head in heads.items()
                if head
            }
            if not known:
                raise InputError(
                    "its sheets are empty." if wanted is None else "that sheet is empty."
                )
            chosen = max(known, key=known.__getitem__)
            others = ", ".join(f"'{sheet.title}'" for sheet in known if sheet is not chosen)
            note = f"read the sheet '{chosen.title}', and not {others}. Choose one with --sheet."
            _refuse_pasted_images(chosen, heads[chosen], columns)
            records = _unmerged(_records(chosen), _merges(chosen))
            yield table_rows(records, columns, padded=True), [note] if others else []


def _named_sheet(sheets: list[Any], visible: list[Any], name: str) -> Any:
    """The sheet with this name, or else the visible one at this position, counted from 1."""
    known = {str(number): sheet for number, sheet in enumerate(visible, 1)}
    known |= {sheet.title.strip().casefold(): sheet for sheet in sheets}
    if (sheet := known.get(name.strip().casefold())) is None:
        titles = ", ".join(f"'{each.title}'" for each in sheets)
        raise InputError(f"it has no sheet '{name}'. Give --sheet one of: {titles}.")
    return sheet


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # a damaged workbook can fail anywhere in zip, XML or openpyxl
        raise InputError(
            f"it is not an xlsx workbook, or is damaged or has a password ({error!s:.80}). "
            "Save it again as .xlsx or CSV."
        ) from None


def _check_archive(file: IO[bytes]) -> None:
    """Refuse a workbook that unpacks too far. `zipfile` never exceeds the declared sizes."""
    with zipfile.ZipFile(file) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        limits.check_size(unpacked, limits.MAX_WORKBOOK_BYTES)
        limits.check_expansion(unpacked, sum(each.compress_size for each in archive.infolist()))


def _records(sheet: Any) -> Iterator[Record]:
    sheet.reset_dimensions()  # many programs state a wrong size
    with _parsing():
        for number, row in enumerate(islice(sheet.iter_rows(), _LAST_ROW), 1):
            cells = ["" if cell.value is None else _shown(cell) for cell in row]
            if any(cells):
                yield number, cells


def _merges(sheet: Any) -> dict[tuple[int, int], int]:
    """The last row of each merge, by its first row and column. Streaming openpyxl omits them."""
    merges, tail = {}, b""
    with _parsing(), sheet._get_source() as source:
        for piece in iter(partial(source.read, limits.MB), b""):
            for area in _MERGED.findall(tail + piece):
                left, top, _, bottom = range_boundaries(area.decode())
                merges[top, left - 1] = bottom
            tail = piece[-64:]
    return merges


def _refuse_pasted_images(sheet: Any, head: list[list[str]], columns: Mapping[str, str]) -> None:
    """A picture that floats over a cell leaves it blank, and its case would be asked without it."""
    titles = max(head, key=lambda cells: known_columns(cells, columns))
    if not (places := {at for at, title in enumerate(titles) if holds_images(title, columns)}):
        return
    archive, links = sheet.parent._archive, get_rels_path(sheet._worksheet_path)
    if links not in archive.namelist():
        return
    with _parsing():
        for drawing in get_dependents(archive, links).find(f"{REL_NS}/drawing"):
            for anchor in fromstring(archive.read(drawing.target)):
                column = int(anchor.findtext("{*}from/{*}col", "-1"))
                if column in places and anchor.find(".//{*}pic") is not None:
                    raise InputError(
                        f"a picture is pasted over the column '{titles[column]}'. Save each as a "
                        "file beside the workbook, and put its path in the cell in its place."
                    )


def _unmerged(records: Iterator[Record], merges: dict[tuple[int, int], int]) -> Iterator[Record]:
    """The rows, with the value of a vertically merged cell repeated in each of them."""
    running: dict[int, tuple[int, str]] = {}
    for number, cells in records:
        for column, (last, text) in running.items():
            if number <= last:
                cells += [""] * (column + 1 - len(cells))
                cells[column] = text
        for column, text in enumerate(cells if merges else ()):
            if (number, column) in merges:
                running[column] = merges[number, column], text
        yield number, cells


def _shown(cell: Any) -> str:
    value = cell.value
    if cell.data_type == "e":
        raise InputError(f"cell {cell.coordinate} holds the error {value}. Mend its formula.")
    if isinstance(value, str):
        return str(unescape(value)).replace("\r\n", "\n")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return _number(value, _LITERALS.sub("", cell.number_format))
    return _moment(value, cell.number_format.lower())


def _number(value: float, style: str) -> str:
    """The number as text, to the 15 digits that Excel keeps."""
    number = Decimal(f"{value:.15g}") if isinstance(value, float) else Decimal(value)
    if "%" in style:
        return f"{(number * 100).normalize():f}%"
    return f"{number:f}".zfill(len(style) if set(style) == {"0"} else 0)


def _moment(value: Any, style: str) -> str:
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, time):
        return value.isoformat("seconds" if value.second or "s" in style else "minutes")
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value)
