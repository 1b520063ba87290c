"""A CSV file that can be written back in the form in which it came."""

import csv
import io
import re
import statistics
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import charset_normalizer

from tapelab.common.bad_input import BadInput

_DELIMITERS = ",;\t:|"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # how .xlsx, .ods and .xls files start
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")


class Table:
    def __init__(self, path: Path) -> None:
        self.path, content = path, path.read_bytes()
        decoded = charset_normalizer.from_bytes(content).best()
        if decoded is None or content.startswith(_WORKBOOKS):
            raise BadInput(f"{path} is not a CSV file. Export the gradebook as CSV or plain text.")
        text = str(decoded).removeprefix("\ufeff")
        self._encoding = decoded.encoding
        if decoded.encoding in ("ascii", "utf_8"):
            self._encoding = "utf-8-sig" if decoded.bom else "utf-8"
        self._newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
        try:
            self._delimiter = max(_DELIMITERS, key=lambda one: _usual_width(_parsed(text, one)))
            self._rows = _parsed(text, self._delimiter, strict=True)
        except csv.Error as error:
            raise BadInput(f"{path} cannot be read as CSV: {error}.") from None
        # A title or an empty line has fewer cells.
        filled = [i for i, row in enumerate(self._rows) if sum(map(bool, map(str.strip, row))) > 1]
        if not filled:
            raise BadInput(f"{path} is not a gradebook: it has no row of column names.")
        self.header = [name.strip() for name in self._rows[filled[0]]]
        self.lines = [i for i in range(filled[0] + 1, len(self._rows)) if self._has_text(i)]

    def find(self, name: str) -> int | None:
        """The first column of that name."""
        names = [name.casefold() for name in self.header]
        return names.index(name.casefold()) if name.casefold() in names else None

    def cell(self, line: int, column: int) -> str:
        row = self._rows[line]
        return row[column].strip() if column < len(row) else ""

    @cached_property
    def has_decimal_commas(self) -> bool:
        return any(re.fullmatch(r"\d+,\d\d?", cell.strip()) for row in self._rows for cell in row)

    def with_cells(self, column: int, cells: Mapping[int, str]) -> bytes:
        """The file again, with these cells of one column replaced, by line."""
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self._delimiter, lineterminator=self._newline)
        for line, row in enumerate(self._rows):
            if line in cells:
                row = [*row, *[""] * (column + 1 - len(row))]
                row[column] = cells[line]
            writer.writerow(row)
        return text.getvalue().encode(self._encoding)

    def _has_text(self, line: int) -> bool:
        return any(map(str.strip, self._rows[line]))


def number_in(cell: str) -> float | None:
    """With a decimal point or a decimal comma."""
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def _parsed(text: str, delimiter: str, strict: bool = False) -> list[list[str]]:
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=strict))


def _usual_width(rows: list[list[str]]) -> float:
    return statistics.median([len(row) for row in rows if row] or [0])
