"""Finds a table's headings and units among the lines above its numbers."""

import re
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple

from pyf3d.errors import InputError
from pyf3d.io.readers.tables.cells import (
    DELIMITERS,
    LEAD_IN,
    SPACE,
    Line,
    row_width,
    row_words,
    time_in,
)
from pyf3d.unit_text import parse_unit

LONGEST_PREAMBLE = 1000  # lines that are not blank, before the first row of numbers
LARGEST_PREAMBLE = 1 << 17  # characters in those

_LABELLED = re.compile(r"[\[({/]|[ _]\S{1,200}$")


class _Candidate(NamedTuple):
    """One way of cutting one line into headings."""

    merit: tuple[bool, int]  # whether it plainly fits the columns; and how many it names
    labelled: int  # how many of the headings have a unit
    line: int
    roles: list[str]
    headings: list[str]


def _candidates(
    lines: list[Line], i: int, first: int, delimiter: str, width: int, known: Callable[[str], str]
) -> Iterator[_Candidate]:
    """Of line i. A header may be cut otherwise than the rows, as with numpy.savetxt."""
    text = LEAD_IN.sub("", lines[i].text)
    wide = [word.strip() for word in re.split(r"\s{2,}|\t", text.strip())]
    others = [row_words(text, other, join=True) for other in DELIMITERS]
    like_rows = row_words(text, delimiter, join=True)
    for headings in (wide, *others, like_rows):
        is_like_rows = headings is like_rows
        roles = [known(heading) for heading in headings[: row_width(headings)]]
        count = sum(map(bool, roles))
        fits = len(roles) == width or (is_like_rows and delimiter != SPACE)
        is_title = is_like_rows and len(roles) <= 1
        if not count or (count == 1 and (not fits or is_title or time_in(text))):
            continue
        if _is_sentence(headings, roles, lines[i].comment or not is_like_rows):
            continue
        labelled = _units_given(headings, lines[i + 1 : first][:1], delimiter)
        merit = (count > 1 and fits, count + (len(roles) == width))
        yield _Candidate(merit, labelled, i, roles, headings)


def find_header(
    lines: list[Line], first: int, delimiter: str, width: int, known: Callable[[str], str]
) -> tuple[int | None, list[str]]:
    """The line above the first row of numbers that is most like a header, and its headings.

    Several lines may name the columns equally well. The last of them that is not a comment decides
    the columns' order, and no comment above it can overrule that. Among the lines that give this
    order, the header is the one with the most units, and then the last.
    """
    sizes = accumulate(len(line.text) for line in reversed(lines[:first][-LONGEST_PREAMBLE:]))
    preamble = range(first - sum(size <= LARGEST_PREAMBLE for size in sizes), first)
    found = [c for i in preamble for c in _candidates(lines, i, first, delimiter, width, known)]
    if not found:
        return None, []
    found.reverse()
    proper = (
        c for c in found if len(c.roles) == width and c.merit[0] and not lines[c.line].comment
    )
    last = max((each.line for each in proper), default=0)
    plain = max(
        (each for each in found if each.line >= last or not lines[each.line].comment),
        key=lambda each: (each.merit, not lines[each.line].comment, each.line),
    )
    alike = (each for each in found if (each.merit, each.roles) == (plain.merit, plain.roles))
    best = max(alike, key=lambda each: each.labelled)
    return best.line, best.headings


def _is_sentence(headings: list[str], roles: list[str], is_unlike_rows: bool) -> bool:
    """Whether they only happen to have a cell for each column, as "shot 7, time in ns" may."""
    unknown = [heading for heading, role in zip(headings, roles, strict=False) if not role]
    if any(heading.lower() in ("in", "is", "are", "of", "the") for heading in unknown):
        return True
    has_phrase = any(re.match(r"[^\[({]*\w\s+\w", heading) for heading in unknown)
    return is_unlike_rows and has_phrase and len(roles) - len(unknown) < 2


def _units_given(headings: list[str], below: list[Line], delimiter: str) -> int:
    """How many headings seem to have a unit, beside them or in the line below."""
    if any(unit_row(line, delimiter, row_width(headings)) for line in below):
        return row_width(headings)
    return sum(bool(_LABELLED.search(heading)) for heading in headings)


def unit_row(line: Line, delimiter: str, width: int) -> list[str] | None:
    for other in (delimiter, *DELIMITERS):
        cells = row_words(line.text, other, join=False)
        labels = [re.sub(r"^[\[({](.*)[\])}]$", r"\1", cell) for cell in cells]
        # A comment may have a word for each column by chance, so most of them must be units.
        few = sum(label not in ("", "-", "1") for label in labels) // 2 if line.comment else 0
        if row_width(labels) <= width <= len(labels) and sum(map(_is_unit, labels)) > few:
            return labels[:width]
    return None


def _is_unit(text: str) -> bool:
    try:
        return bool(parse_unit(text, "", any_case=True).powers)
    except InputError:
        return False
