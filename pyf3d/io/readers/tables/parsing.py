"""Columns of numbers in a text file, as people, spreadsheets and Fortran write them.

The readers of NumPy and pandas must be told the header's line, the delimiter and the decimal mark.
Finding those is most of the work here.
"""

import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from pyf3d.errors import InputError
from pyf3d.io.readers.tables.cells import (
    DELIMITERS,
    MOST_COLUMNS,
    SPACE,
    Line,
    count_numbers,
    row_cells,
    row_width,
    row_words,
    split_lines,
    time_in,
)
from pyf3d.io.readers.tables.header import find_header, unit_row
from pyf3d.io.readers.tables.numbers import decimal_marks, is_ambiguous, is_number, to_number

LARGEST_TABLE = 32 << 20  # bytes


@dataclass
class Table:
    """`headings` and `units` (from a row of their own) are as written; `lines` numbers the rows.

    `notes` are the lines that are neither rows nor the header. `is_headed` says whether any heading
    is a known one.
    """

    title: str
    headings: list[str]
    units: list[str]
    lines: np.ndarray
    rows: list[list[str]]
    delimiter: str
    notes: list[Line]
    is_headed: bool
    _columns: dict[int, np.ndarray] = field(default_factory=dict)

    def column(self, n: int) -> np.ndarray:
        """The numbers of a column, with NaN for cells that hold none."""
        if n not in self._columns:
            cells = [row[n] for row in self.rows]
            mark = self._decimal_mark(cells)
            self._columns[n] = np.array([to_number(cell, mark) for cell in cells])
        return self._columns[n]

    def _decimal_mark(self, cells: list[str]) -> str:
        """What the column's other cells show the decimal mark to be, or else the table's."""
        doubtful = [i for i, cell in enumerate(cells) if is_ambiguous(cell)]
        if not doubtful:
            return "."
        marks = decimal_marks(cells) or decimal_marks(cell for row in self.rows for cell in row)
        if len(marks) == 1:
            return marks.pop()
        commas = [i for i in doubtful if "," in cells[i]]
        # A spreadsheet parts its cells with semicolons where the decimal mark is a comma.
        if not commas and not marks and self.delimiter != ";":
            return "."
        if not marks and commas == doubtful and self.delimiter == ";":
            return ","
        i = (commas or doubtful)[0]
        raise InputError(
            f"{self.title}, line {self.lines[i]}: '{cells[i]}' could have a decimal mark or a "
            "thousands separator. Save the table with decimal points, and commas between its cells."
        )


def parse_table(data: bytes, title: str, known: Callable[[str], str]) -> Table:
    """The table in a file's bytes. Its header is the line with the most `known` headings.

    Without a header, the headings are the columns' numbers, from 0.
    """
    lines = split_lines(data, title)
    failures = []
    for delimiter in _likely_delimiters(lines, title):
        try:
            return _parse(lines, delimiter, title, known)
        except InputError as error:
            failures.append(error)
    if failures:
        raise failures[0]
    raise InputError(
        f"{title} {'has no rows of numbers' if lines else 'is empty'}. A table has a header such "
        "as 'z [um], ne [cm^-3]', then a row of two or more numbers for each point."
    )


def _sample(lines: list[Line]) -> list[str]:
    """Some lines from all over the file, which are mostly rows of numbers."""
    texts = [line.text for line in lines if not line.comment]
    return texts[:: 1 + len(texts) // 200]


def _likely_delimiters(lines: list[Line], title: str) -> list[str]:
    """Those that best cut the lines into numbers."""
    scores = dict.fromkeys(DELIMITERS, 0.0)
    for text in _sample(lines):
        for delimiter in DELIMITERS:
            cells = [cell for cell in row_cells(text, delimiter) if cell]
            if (count := count_numbers(cells)) > 1:
                scores[delimiter] += count / len(cells)
            if count > MOST_COLUMNS:
                raise InputError(
                    f"{title} has a row of {count} numbers, and the limit is {MOST_COLUMNS}. A "
                    "table has a row for each point, and a column for each variable."
                )
    best = max(scores.values())
    return [delimiter for delimiter, score in scores.items() if best and score > 0.999 * best]


def _parse(lines: list[Line], delimiter: str, title: str, known: Callable[[str], str]) -> Table:
    if delimiter != ";":  # then a semicolon can only begin a comment, as it does in IDL
        lines = [
            Line(line.number, line.text.lstrip("; \t"), True)
            if line.text.lstrip().startswith(";")
            else line
            for line in lines
        ]
    sample = [
        cells for text in _sample(lines) if count_numbers(cells := row_cells(text, delimiter)) > 1
    ]
    usual = statistics.median_high(map(count_numbers, sample))
    width = statistics.median_high(map(row_width, sample))
    plain = [i for i, line in enumerate(lines) if not line.comment]
    first = next(i for i in plain if count_numbers(row_cells(lines[i].text, delimiter)) >= usual)
    at, headings = find_header(lines, first, delimiter, width, known)
    is_headed = at is not None
    if at is None:
        # No heading is known: take whatever words stand just above the numbers.
        while first and _is_damaged(lines[first - 1], delimiter, width):
            first -= 1
        at = first - 1
        headings = row_words(lines[at].text, delimiter, join=True) if first else []
        if row_width(headings) != width or count_numbers(headings):
            headings = [str(n) for n in range(width)]
    width = row_width(headings)
    labels = [""] * width
    notes = lines[: at + (not is_headed)]
    # The header may come again further down, as when files have been joined.
    header = [line.text.split() for line in lines[max(at, 0) : first][:2] if not line.comment]
    if at + 1 < first and (found := unit_row(lines[at + 1], delimiter, width)):
        labels, at = found, at + 1
    rows: dict[int, list[str]] = {}
    between: list[Line] = []  # the notes since the last row
    for line in lines[at + 1 :]:
        number, text, comment = line
        cells = [] if comment else row_cells(text, delimiter)
        if not (comment or any(cells)) or (rows and header and text.split() in header):
            continue
        if comment or (_is_prose(cells) and not _is_damaged(line, delimiter, width)):
            between.append(line)
            continue
        if between and rows:
            _check_interruption(between, title)
        notes += between
        between = []
        if not row_width(cells) <= width <= len(cells):
            raise InputError(
                f"{title}, line {number}, has {row_width(cells)} values, but the table has {width} "
                f"columns ({', '.join(headings[:12])}). Give each row one value for each heading."
            )
        rows[number] = cells
    if not rows:
        raise InputError(f"{title} has no rows of numbers under its header.")
    notes += between
    numbers = np.array(list(rows))
    return Table(
        title, headings[:width], labels, numbers, [*rows.values()], delimiter, notes, is_headed
    )


def _check_interruption(between: list[Line], title: str) -> None:
    """Text may part two rows only if it gives the time of those that follow, or ends a curve."""
    prose = [line for line in between if not line.comment and line.text.strip().lower() != "end"]
    if stray := [line for line in prose if not time_in(line.text)]:
        raise InputError(
            f"{title}, line {stray[0].number}: there is text between the rows of numbers. "
            "Keep one table in the file, and begin notes with #."
        )


def _is_damaged(line: Line, delimiter: str, width: int) -> bool:
    """Whether it is a row with one cell empty or spoilt. With two columns that looks like prose."""
    cells = row_cells(line.text, delimiter)
    if line.comment or len(cells) != width or count_numbers(cells) != width - 1:
        return False
    spoilt = next(cell for cell in cells if not is_number(cell))
    return delimiter != SPACE and (not spoilt or any(map(str.isdigit, spoilt)))


def _is_prose(cells: list[str]) -> bool:
    """Whether a line is a note or a total, rather than a row, even a damaged one."""
    if is_number(cells[0]):
        return False
    filled = [cell for cell in cells if cell]
    summary = re.match(r"(?i)(grand )?total|sum|mean|average|min|max", filled[0])
    return bool(summary) or (not is_number(filled[0]) and 2 * count_numbers(filled) <= len(filled))
