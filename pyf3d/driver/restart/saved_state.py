"""The driver's part of a checkpoint, as io/run-format.md specifies it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pyf3d.driver.registry import Stored
from pyf3d.driver.restart.change_log import Change
from pyf3d.io.versions import check_version, stamp
from pyf3d.parallel.box import Box


@dataclass(frozen=True)
class SavedState:
    """All that a checkpoint holds apart from its arrays."""

    run: dict[str, Any] | None  # `ResumePoint.identity`
    deck: dict[str, Any]  # `DeckRecord.fingerprint`, which a resumed deck is compared with
    choices: dict[str, Any]  # `Solver.choices`
    shares: Any  # `Resources.shares`
    columns: list[str]  # the names of the history's columns
    components: dict[str, dict[str, Any]]  # the state of each of `Registry.components`
    diagnostics: dict[str, dict[str, Any]]  # the state of each recorder, by its key
    changes: list[Change]
    users: list[dict[str, Any]]  # `UserData.save_state`
    past: dict[str, Any] | None  # `Past.as_plain`; release 0.1.0 wrote none
    spans: list[dict[str, Any]] | None  # `DeckRecord.parameter_spans`; release 0.1.0 wrote none
    later_fields: dict[str, list[int]]  # `LiveRun.later_fields`

    def as_plain(self) -> dict[str, Any]:
        record = stamp("state") | vars(self)
        entries = [change.as_plain() for change in record.pop("changes")]
        record["journal"] = {"entries": entries, "users": record.pop("users")}
        return record

    @classmethod
    def from_plain(cls, record: dict[str, Any], checkpoint: str) -> Self:
        check_version(record, "state", f"The checkpoint {checkpoint}")
        return cls(
            run=record.get("run"),
            deck=record["deck"],
            choices=record["choices"],
            shares=record.get("shares"),
            columns=record["columns"],
            components=record["components"],
            diagnostics=record["diagnostics"],
            changes=[Change.from_plain(entry) for entry in record["journal"]["entries"]],
            users=record["journal"]["users"],
            past=record.get("past"),
            spans=record.get("spans"),
            later_fields=record.get("later_fields", {}),
        )


def stored_history(rows: np.ndarray, is_root: bool) -> Stored:
    """The history as an array of the checkpoint, which then needs no other file to resume.

    It is stored as bit patterns: a checkpoint refuses NaN, but a ratio here may rightly be NaN.
    """
    bits = rows.view(np.uint64)

    def write(start: int, part: np.ndarray) -> None:
        bits[start : start + len(part)] = part

    box = Box.whole(rows.shape) if is_root else Box.empty(2)
    return Stored("driver/history", rows.shape, bits.dtype, box, lambda a, b: bits[a:b], write)
