"""When checkpoints are written, as a deck asks for them."""

import dataclasses
import math
import os
from typing import Any

from pyf3d import units
from pyf3d.driver.diagnostic import Diagnostic
from pyf3d.driver.schedules import Schedule, WallTime, as_schedule
from pyf3d.errors import InputError
from pyf3d.io.checkpoints.policy import Policy


def daly_interval(cost: float, mtbf: float) -> float:
    """Return the best working time between checkpoints that take `cost` to write.

    It is Young's sqrt(2 cost mtbf) with the higher terms of J. T. Daly, Future Generation
    Computer Systems 22, 303 (2006).
    """
    ratio = cost / (2 * mtbf)
    if ratio >= 1:
        return mtbf
    return math.sqrt(2 * cost * mtbf) * (1 + math.sqrt(ratio) / 3 + ratio / 9) - cost


def _seconds(value: float | str | WallTime | None, name: str) -> float | None:
    given = value.interval if isinstance(value, WallTime) else value
    return None if given is None else units.positive(given, "s", f"Checkpoint: {name}")


class Checkpoint(Diagnostic):
    """Saves the run, so that repeating the command resumes it. Give it to `sim.add`.

    Without one, a run with a directory is still saved at its end, on a signal, on a halt file and
    ahead of Slurm's time limit. Making one is not collective.

    every: ps, a string with a unit, `Steps(n)` or `WallTime(...)`.
    mtbf: the job's mean time between failures, in s or with a unit. Checkpoints then come at Young
        and Daly's interval, for their measured cost.
    wall_limit: save and exit before the process is this old, in s or with a unit.
    final: whether the run ends with a checkpoint.
    keep: how many durable checkpoints to keep, or "all".
    strategy: "n-to-n", "n-to-m", "baton" or "n-to-1"; by default the file-system profile's.
    writers: how many may write to the shared file system at once; 0 is no limit.
    cache: a folder on each node's own storage, such as "/dev/shm" or "$TMPDIR".
    protection: of the cache against a lost node: "xor" (the default), "partner" or "single".
    flush_every: every n-th cached checkpoint is made durable in the background; 10 by default.

    Several Checkpoints give several schedules for one series of files. A deck that ends in an
    exception writes no final checkpoint, and a state with NaN is never written. The run stops ahead
    of a time limit by the cost of three checkpoints, two chunks of steps, and a tenth of the limit
    (from 1 to 60 s). Slurm's limit comes from SLURM_JOB_END_TIME, or else from `squeue`.

    A durable checkpoint is a folder in the run's directory, such as checkpoints/step000001200. It
    is complete in itself, and may be copied elsewhere. An old one is removed only after a newer one
    is whole, so allow room for `keep` + 1. Each stays for as long as the `keep` that it was written
    under asks, so those of keep="all" are never removed.

    With a `cache`, each rank writes a file on its own node, and the run goes on as soon as other
    nodes guard that file. The method follows LLNL's Scalable Checkpoint/Restart library. "single"
    takes no extra space, and survives a dead process. "partner" takes as much space again, and
    survives the loss of any nodes but two neighbours. "xor" forms sets of n nodes, with n at most
    8. It takes 1/(n - 1) more space, and survives the loss of one node in each set. A job on one
    node has a single copy.

    A thread on each rank copies the first cached checkpoint, and then every `flush_every`-th, to
    the run's directory, as a file for each rank. The run waits only if the next copy falls due
    first. The checkpoint at the end of a run, or at a stop, goes straight to the directory. The
    cache holds up to three checkpoints, and a RAM disk counts against the node's memory. If the
    cache fills or fails, the run warns, and writes that checkpoint to the directory.

    The next job may have other nodes and any number of ranks. It finds the cached files, and
    rebuilds those that are lost or damaged. If too much is lost, it takes the last durable
    checkpoint. The cache is the folder pyf3d-UID-KEY, which only its user can read. It is removed
    when the run ends or stops. After a crash it stays until the run is resumed or scavenged on
    those nodes. A new run at the same path clears it too, so scavenge a crashed run before you move
    it.

    >>> Checkpoint(every=WallTime("30 min"), wall_limit="12 h").wall_limit
    43200.0
    """

    every: Schedule | None = None
    _: dataclasses.KW_ONLY
    mtbf: float | str | None = None
    wall_limit: float | str | None = None
    final: bool = True
    keep: int | str = 2
    strategy: str | None = None
    writers: int | None = None
    cache: str | os.PathLike | None = None
    protection: str | None = None
    flush_every: int | None = None

    def _validate(self) -> None:
        if self.every is not None:
            self.every = as_schedule(self.every, "Checkpoint: every")
        self.mtbf = _seconds(self.mtbf, "mtbf")
        self.wall_limit = _seconds(self.wall_limit, "wall_limit")
        self.final = units.flag(self.final, "Checkpoint: final")
        policy = Policy(**{name: getattr(self, name) for name in _STORAGE})
        for name in _STORAGE:
            setattr(self, name, getattr(policy, name))


_STORAGE: dict[str, Any] = {field.name: field.default for field in dataclasses.fields(Policy)}


def common_policy(checkpoints: list[Checkpoint]) -> Policy:
    """Merge the storage options: a run may have several schedules, but one series of files."""
    chosen = {}
    for name, default in _STORAGE.items():
        values = list({getattr(checkpoint, name): None for checkpoint in checkpoints})
        values = [value for value in values if value != default]
        if len(values) > 1:
            raise InputError(
                f"Two Checkpoints give {name}={values[0]!r} and {name}={values[1]!r}. A run has "
                "one series of checkpoints, so give it only once."
            )
        chosen[name] = values[0] if values else default
    return Policy(**chosen)
