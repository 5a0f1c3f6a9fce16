"""What became of each variable of an input file, for the outline, `check` and the report."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from pyf3d.io.readers.variable import Variable

UNUSED = "not used"
MOST_UNUSED = 200  # that are recorded
MOST_SHOWN = 40  # of those, in an outline


class Entry(NamedTuple):
    """`unit` is "" for a pure number; `source` says who stated it, and is "" if no one did.

    With no `variable`, `role` is a remark on the whole file, such as what it lacks.
    """

    file: str
    variable: str
    role: str
    unit: str = ""
    source: str = ""

    @classmethod
    def of(cls, file: str, variable: "Variable", role: str, *label: str) -> "Entry":
        name = f"column {variable.name}" if variable.name.isdigit() else variable.name
        return cls(file, name[-80:] or "a column with no heading", role, *label)

    @property
    def unit_in_words(self) -> str:
        if not self.unit or self.source == "its label":
            return self.unit
        return f"{self.unit} ({f'by {self.source}' if self.source else 'no unit is stated'})"


def _in_words(entry: Entry) -> str:
    unit = f" in {entry.unit_in_words}" if entry.unit else ""
    return f"'{entry.variable}' is {entry.role}{unit}"


def account_lines(account: Iterable[Mapping[str, Any]]) -> list[str]:
    """A few for each file, from entries as a run records them."""
    entries = [Entry(**entry) for entry in account]
    lines = []
    for file in dict.fromkeys(entry.file for entry in entries):
        own = [entry for entry in entries if entry.file == file]
        remarks = [entry.role for entry in own if not entry.variable]
        lines.append("; ".join([f"from {file}", *remarks]))
        lines += [_in_words(entry) for entry in own if entry.variable and entry.role != UNUSED]
        if names := [entry.variable for entry in own if entry.role == UNUSED]:
            lines.append(f"{UNUSED}: {_some_of(names)}")
    return lines


def _some_of(names: Sequence[str]) -> str:
    more = ", and more" if len(names) > MOST_SHOWN else ""
    return ", ".join(f"'{name}'" for name in names[:MOST_SHOWN]) + more
