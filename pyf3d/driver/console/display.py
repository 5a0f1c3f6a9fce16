"""Rows for the tables by which a simulation and a stored run show themselves in a notebook."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from pyf3d.description import brief, in_force


def latest(columns: Sequence[Mapping[str, Any]], row: Sequence[float]) -> list[tuple[str, str]]:
    """Return rows for the time, and for the shares that the progress line shows."""
    time = ("time", f"{row[0]:.6g} {columns[0]['unit']}".strip())
    labelled = ((c, value) for c, value in zip(columns, row, strict=True) if c["label"])
    return [time, *((column["title"], f"{100 * value:.3g}%") for column, value in labelled)]


def without_samples(value: Any) -> Any:
    """A function is recorded by its values at a few fixed points, which may lie outside the box."""
    is_function = isinstance(value, str) and value.startswith("a function giving")
    return "a function" if is_function else value


def setting_rows(
    settings: Mapping[str, Any], changes: Sequence[Mapping[str, Any]]
) -> list[tuple[str, str]]:
    """Return a row for each part of the deck, and one for each thing changed since."""
    rows, changed = [], {}
    values = {name: without_samples(value) for name, value in in_force(settings).items()}
    used = [(*name.partition(".")[::2], v) for name, v in values.items() if v is not None]
    for part, members in groupby(used, key=lambda setting: setting[0]):
        words = (f"{name} = {brief(v)}" if name else brief(v) for _, name, v in members)
        rows.append((part, ", ".join(words)))
    for change in changes:
        when = f"at t = {change['time']:.6g}"
        for name, value in change.get("settings", {}).items():
            changed[name] = f"set to {brief(value)} {when}"
        if "edited" in change:
            changed[change["edited"]] = f"edited {when}"
    return rows + list(changed.items())
