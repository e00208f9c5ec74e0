"""Add cases to the end of a suite file. Every byte that it has stays as it is."""

import codecs
import csv
import io
import json
import os
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from evalkeel.base import documents
from evalkeel.base.errors import InputError
from evalkeel.base.files import replacing
from evalkeel.base.plain_yaml import dump
from evalkeel.suite.readers.sources import JSON_LINES, YAML, open_source
from evalkeel.suite.readers.spellings import INDEX, lay_out, meant_field

Written = dict[str, Any]
"""A case as plain data."""
Insertion = tuple[int, str]

TABLES = {".csv": ",", ".tsv": "\t"}
_BOM = "\ufeff"
_FORMULA = re.compile(r"\s*(?:[=+@]|-(?![\d.,]+$))")
_ELSEWHERE = "Add the cases to a .yaml or .jsonl suite."
_SPACE = re.compile(r"[\s,:]*")
_DASH = re.compile(r"^( *)-(?:\s|$)", re.MULTILINE)
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|$)")


class SuiteText:
    """A suite file, which need not exist yet."""

    def __init__(self, path: Path, encoding: str | None, columns: Mapping[str, str]) -> None:
        self.path, self._columns, self._kind = path, columns, documents.format_of(path)
        if documents.is_gzipped(path) or self._kind not in (".json", *JSON_LINES, *YAML, *TABLES):
            raise InputError(
                f"{path}: cases can be added to a .yaml, .json, .jsonl, .csv or .tsv file that is "
                "not gzipped. Save it as one of those."
            )
        self._data, self._encoding = b"", encoding or "utf-8"
        with documents.reading(path):
            if path.exists():
                with documents.open_text(path, encoding) as file:
                    self._encoding = codecs.lookup(file.encoding).name.removesuffix("-sig")
                self._data = path.read_bytes()
                if not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
                    raise InputError("it is read-only. Allow writing, or name another file.")
            if self._encoding == "utf-16":  # which would write this machine's byte order
                self._encoding += "-be" if self._data.startswith(codecs.BOM_UTF16_BE) else "-le"
            text = self._data.decode(self._encoding)
        self._bom, self._text = _BOM * text.startswith(_BOM), text.removeprefix(_BOM)
        self._newline = found[0] if (found := re.search(r"\r\n?|\n", text)) else "\n"
        self.is_blank = not self._text.strip()

    def lacks(self, row: Written) -> list[str]:
        """The fields that a table has no column for."""
        if self._kind not in TABLES or self.is_blank:
            return []
        header, _ = self._header()
        return [field for field in row if not self._cells(header, field, row[field])]

    def append(self, rows: Sequence[Written], check: Callable[[Path], None]) -> None:
        """`check` is given a draft, and raises `InputError` unless that reads as it should."""
        with documents.reading(self.path):
            data = self._with(*self._insertion(rows))
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # Beside the suite, so that its images are found.
        draft = self.path.with_name(f".draft-{os.urandom(4).hex()}{self.path.suffix}")
        try:
            draft.touch(0o600)
            draft.write_bytes(data)
            check(draft)
        except InputError as error:
            faults = (fault.replace(str(draft), str(self.path)) for fault in error.faults)
            lead = f"{self.path} is left as it was, since the cases cannot be added safely:"
            raise InputError(lead, *faults) from None
        finally:
            draft.unlink(missing_ok=True)
        with replacing(self.path) as file:
            if self.path.exists():
                Path(file.name).chmod(self.path.stat().st_mode)
                if self.path.read_bytes() != self._data:
                    raise InputError(f"{self.path} was changed meanwhile. Add the cases again.")
            file.write(data)

    def _with(self, at: int, added: str) -> bytes:
        """The added text is encoded alone: some encodings spell one character in two ways."""
        start = len((self._bom + self._text[:at]).encode(self._encoding))
        try:
            return self._data[:start] + added.encode(self._encoding) + self._data[start:]
        except UnicodeEncodeError as error:
            raise InputError(
                f"its encoding, {self._encoding}, has no {error.object[error.start]!r}. "
                "Save it as UTF-8."
            ) from None

    def _insertion(self, rows: Sequence[Written]) -> Insertion:
        text = self._text
        if self._kind in TABLES:  # a line break inside a cell is the cell's own
            return len(text), _break_after(text).replace("\n", self._newline) + self._table(rows)
        if self._kind in JSON_LINES:
            at, added = len(text), _break_after(text) + "".join(f"{_json(r)}\n" for r in rows)
        elif self._kind in YAML:
            at, added = _into_yaml(text, rows)
        elif self.is_blank:
            at, added = len(text), json.dumps(rows, ensure_ascii=False, indent=2) + "\n"
        else:
            at, added = _into_json(text, rows)
        return at, added.replace("\n", self._newline)

    def _table(self, rows: Sequence[Written]) -> str:
        lines = []
        if self.is_blank:
            header, separator = list({key: 0 for row in rows for key in row}), TABLES[self._kind]
            lines.append(header)
        else:
            header, separator = self._header()
        for row in rows:
            cells = {k: v for item in row.items() for k, v in self._cells(header, *item).items()}
            if formula := next(filter(_FORMULA.match, cells.values()), None):
                raise InputError(
                    f"a spreadsheet would run {formula[:40]!r} as a formula. {_ELSEWHERE}"
                )
            lines.append([cells.get(name, "") for name in header])
        out = io.StringIO()
        csv.writer(out, delimiter=separator, lineterminator=self._newline).writerows(lines)
        return out.getvalue()

    def _header(self) -> tuple[list[str], str]:
        with (
            documents.reading(self.path),
            open_source(self.path, self._encoding, self._columns) as source,
        ):
            first = next((row for _, row in source.rows if isinstance(row, dict)), {})
            separator = source.separator or ","
        lines = io.StringIO(self._text, newline="")
        for record in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            if any(names := [name.strip() for name in record]) and first.keys() <= {*names, INDEX}:
                return names, separator
        raise InputError(f"{self.path} has no row of column names. Add one.")

    def _cells(self, header: Sequence[str], field: str, value: Any) -> dict[str, str]:
        layout = lay_out(list(filter(None, header)), self._columns, ())
        if field == "choices" and 0 < len(value) <= len(layout.options):
            return dict(zip(layout.options, value, strict=False))
        meant = (name for name in layout.unknown if meant_field(name) == field)
        if name := layout.fields.get(field) or next(meant, None):
            return {name: _cell(value)}
        nested = ((inner, key) for outer, inner, key in layout.nested if outer == field)
        return {key: _cell(value[inner]) for inner, key in nested if inner in value}


def _cell(value: Any) -> str:
    return value if isinstance(value, str) else _json(value)


def _json(value: Any, indent: int | None = None) -> str:
    """Without the characters that YAML takes for line breaks."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return re.sub("[\x7f-\x9f\u2028\u2029]", lambda odd: f"\\u{ord(odd[0]):04x}", text)


def _break_after(text: str) -> str:
    return "\n" if text and text[-1] not in "\r\n" else ""


def _into_json(text: str, rows: Sequence[Written]) -> Insertion:
    start = len(text) - len(text.lstrip())
    if text[start] == "{":
        members = list(_json_values(text, start))
        keys = [json.loads(text[slice(*key)]) for key in members[::2]]
        if "cases" not in keys:
            raise InputError(f"it has no 'cases', so it is in a benchmark's own form. {_ELSEWHERE}")
        start = members[2 * keys.index("cases") + 1][0]
    items = list(_json_values(text, start))
    return _into_brackets(text, items[-1] if items else (start + 1, start + 1), rows)


def _json_values(text: str, opening: int) -> Iterator[tuple[int, int]]:
    """Where each item of a list starts and ends, or each key and value of an object."""
    decode, end = json.JSONDecoder().raw_decode, opening + 1
    while (space := _SPACE.match(text, end)) and text[start := space.end()] not in "]}":
        yield start, (end := decode(text, start)[1])


def _into_brackets(text: str, last: tuple[int, int], rows: Sequence[Written]) -> Insertion:
    """After the last item, and laid out as that is."""
    start, end = last
    if start == end:
        return end, "\n" + ",\n".join(f"  {_json(row)}" for row in rows) + "\n"
    margin = text[text.rfind("\n", 0, start) + 1 : start]
    if margin.strip():
        return end, "".join(f", {_json(row)}" for row in rows)
    inner = re.search(r"\n([ \t]*)", text[start:end])
    indent = max(1, len(inner[1]) - len(margin)) if inner else None
    return end, "".join(f",\n{textwrap.indent(_json(row, indent), margin)}" for row in rows)


def _into_yaml(text: str, rows: Sequence[Written]) -> Insertion:
    root = next(yaml.compose_all(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)), None)
    if root is None:
        return len(text), _break_after(text) + dump(list(rows))
    cases: Any = root
    if isinstance(root, yaml.MappingNode):
        cases = next((value for key, value in root.value if key.value == "cases"), None)
    if not isinstance(cases, yaml.SequenceNode):
        raise InputError(f"it has no list of 'cases'. {_ELSEWHERE}")
    first, end = cases.start_mark.index, cases.end_mark.index
    if cases.flow_style:
        if not cases.value:
            return end - 1, "\n" + ",\n".join(f"  {_json(row)}" for row in rows) + "\n  "
        last = cases.value[-1]
        return _into_brackets(text, (last.start_mark.index, last.end_mark.index), rows)
    dash = _DASH.search(text, text.rfind("\n", 0, first) + 1)
    margin = dash[1] if dash else ""
    # The list reaches to the next key. Comments just before that belong to the key.
    lines = _LINE.findall(text, first, end)
    while lines and re.fullmatch(rf"\s*| {{0,{len(margin)}}}#.*\s*", lines[-1]):
        end -= len(lines.pop())
    added = dump(list(rows)).removesuffix("...\n")
    return end, _break_after(text[:end]) + textwrap.indent(added, margin, "\n".__ne__)
