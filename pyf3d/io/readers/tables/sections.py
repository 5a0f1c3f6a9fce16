"""The variables of a text table: of its one block of rows, of each moment, or of each curve."""

import itertools
import os
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from pyf3d.errors import InputError
from pyf3d.io.readers.headings import Vocabulary
from pyf3d.io.readers.tables import ecsv
from pyf3d.io.readers.tables.cells import Line, time_in
from pyf3d.io.readers.tables.parsing import LARGEST_TABLE, Table, parse_table
from pyf3d.io.readers.variable import POSITION, Note, Section, Variable, check_count, in_memory

MOST_NOTES = 2000


def table_sections(path: Path, stream: IO[bytes], vocabulary: Vocabulary) -> list[Section]:
    if stream.seek(0, os.SEEK_END) > LARGEST_TABLE:
        raise InputError(
            f"{path} is neither HDF5 nor netCDF, and is too large for a text table, whose limit "
            f"is {LARGEST_TABLE >> 20} MiB. Save it as netCDF or HDF5."
        )
    stream.seek(0)
    data = stream.read()
    table = parse_table(data, str(path), vocabulary.known)
    notes = [Note(f"line {line.number}", line.text) for line in table.notes[:MOST_NOTES]]
    if table.notes and table.notes[0].text.startswith("%ECSV"):
        notes = [note for note in notes if "unit:" not in note.text]
        stated = ecsv.column_units(data, str(path))
        table.units = [stated.get(heading, "") for heading in table.headings]
    above: dict[int, list[Line]] = {}  # the notes just above a row
    for line in table.notes:
        above.setdefault(int(np.searchsorted(table.lines, line.number)), []).append(line)
    above.pop(len(table.lines), None)
    titles = _curve_titles(table, above, vocabulary)
    times = {row: time for row, lines in above.items() if (time := _last_time(lines))}
    if any(vocabulary.known(heading) == "time" for heading in table.headings):
        times = {}
    starts = sorted({0, *titles, *times})
    check_count(len(starts) * len(table.headings), path)
    sections = []
    time = None
    title = ""
    for start, stop in itertools.pairwise([*starts, len(table.lines)]):
        time = times.get(start, time)
        title = titles.get(start, title)
        variables = _columns(path, table, slice(start, stop), title)
        if times and not time:
            raise InputError(
                f"{path}, line {table.lines[min(times)]}, begins the rows of a stated time, but "
                "those before it have none. Put a line such as '# time = 1 ns' above each block."
            )
        if time:
            variables.append(in_memory("time", np.array(time[0]), time[1]))
        sections.append(Section(str(path), variables, notes))
    return sections


def _last_time(lines: list[Line]) -> tuple[float, str] | None:
    return next(filter(None, (time_in(line.text) for line in reversed(lines))), None)


def _curve_titles(
    table: Table, above: dict[int, list[Line]], vocabulary: Vocabulary
) -> dict[int, str]:
    """Each curve's title by its first row, in a file of pairs of numbers under "# name" lines."""
    if table.is_headed or len(table.headings) != 2:
        return {}
    titles = {}
    for row, lines in above.items():
        texts = [line.text.strip() for line in lines if line.comment and not time_in(line.text)]
        # VisIt puts the operator's path before a name.
        texts = [text.removeprefix("operators/Lineout/") for text in texts]
        if texts:
            titles[row] = next(filter(vocabulary.known, reversed(texts)), texts[-1])
    return titles if any(map(vocabulary.known, titles.values())) else {}


def _columns(path: Path, table: Table, rows: slice, title: str) -> list[Variable]:
    """In a pair of columns with no header, the first is a position, and the second goes by the
    curve's `title` or else by the file's name."""
    lines = table.lines[rows]

    def read(column: int, window: tuple[slice, ...]) -> np.ndarray:
        return table.column(column)[rows][window]

    headings, units = (["0", title], ["", ""]) if title else (table.headings, table.units)
    is_pair = len(headings) == 2 and not table.is_headed
    return [
        Variable(
            heading,
            lines.shape,
            ("row",),
            unit,
            partial(read, column),
            lines,
            column=column,
            role=POSITION if is_pair and not column else None,
            alias=path.name if is_pair and column and not title else "",
        )
        for column, (heading, unit) in enumerate(zip(headings, units, strict=True))
    ]
