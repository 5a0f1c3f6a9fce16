"""What `sim.add` takes: a description in the deck, and the recorder that is built from it.

The life of a recorder, in which every call is collective::

    diagnostic._build(context)  # checks; writes nothing, for the run may yet be refused
    recorder.restore_state(s)   # only on a resume from a checkpoint that holds its key
    recorder.start(resumed)     # the directory is locked and ready; the clock is right
    recorder.sample()           # after each step that `sample_every` names; before `fire`
    recorder.fire()             # after each step that `every` names, in the order of `sim.add`
    recorder.flush()            # before a checkpoint, at the end of `run`, and at `close`
    recorder.save_state()       # for a checkpoint, after `flush`

Before `start`, the driver has set aside all output later than the step that it resumes from, with
`io.dumps.tree.set_aside_after`, whether or not the deck still has the diagnostic that wrote it.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyf3d import units
from pyf3d.description import Description
from pyf3d.driver.restart.portable import portable
from pyf3d.driver.schedules import Clock, Schedule
from pyf3d.errors import InputError
from pyf3d.hashes import short_hash

if TYPE_CHECKING:  # making a Simulation must not start MPI
    from pyf3d.driver.registry import Registry
    from pyf3d.parallel.world import World


@dataclass(frozen=True)
class Context:
    """What a recorder may know of its run."""

    world: "World"
    registry: "Registry"
    clock: Clock  # the live step, time and dt
    directory: Path | None  # absolute; it may not exist before `start`
    run_id: str  # hexadecimal; unique to the run, and kept when the run resumes
    filesystem: Any  # as `Simulation` was given it
    key: str  # unique among the run's diagnostics, and the same when the deck is run again
    simulation: Callable[[], Any] = lambda: None  # a weak reference, for callbacks
    permit: Callable[[], None] = lambda: None  # on rank 0: raises if the directory's lock is lost


class Recorder:
    """A diagnostic at work. Running averages go in `context.registry` as Stored arrays, under
    names that begin with `context.key`."""

    every: Schedule | None = None
    sample_every: Schedule | None = None

    def start(self, resumed: bool) -> None:
        """`resumed` says that `restore_state` was called, so the present step has been seen."""

    def sample(self) -> None:
        """Take in the present state, between firings."""

    def fire(self) -> None:
        """Act on the present state."""

    def flush(self) -> None:
        """Make all output up to now durable."""

    def save_state(self) -> dict[str, Any]:
        """Plain data, the same on every rank."""
        return {}

    def restore_state(self, state: dict[str, Any]) -> None:
        """Called after the stored arrays have been written back."""


def has_unit(value: Any) -> bool:
    """Whether a number, or any of those in a dict, a pair or a slice, is given with a unit."""
    if isinstance(value, slice):
        value = value.start, value.stop
    if isinstance(value, Mapping | list | tuple):
        return any(map(has_unit, value.values() if isinstance(value, Mapping) else value))
    return units.split(value, "A place or a time")[1] is not None


class Diagnostic(Description):
    """Base of what a deck gives to `sim.add`. The methods are the driver's, hence private."""

    def __post_init__(self, _left_out: None) -> None:
        given = {name: vars(self).get(name) for name in ("every", "at", "region")}
        super().__post_init__(_left_out)
        vars(self)["_given_units"] = [name for name, value in given.items() if has_unit(value)]

    @property
    def _with_units(self) -> list[str]:
        """The keywords that were converted to ps or um, which a package without units refuses."""
        return vars(self)["_given_units"]

    def _describe(self) -> str:
        """Its settings. Ranks compare these, to see that they were given the same deck."""
        return portable(self)

    def _key(self) -> str:
        """What its state is saved under, fit for a file's name. By default, a diagnostic with any
        setting changed is a new one. The driver numbers diagnostics whose keys are equal."""
        return f"{type(self).__name__.lower()}-{short_hash(self._describe())[:12]}"

    def _build(self, context: Context) -> Recorder:
        """Collective. Check the settings against the registry, and allocate. Write nothing."""
        raise NotImplementedError


def as_diagnostics(given: Iterable[Any]) -> list[Diagnostic]:
    """The arguments of `sim.add`, with any lists among them opened up."""
    added = [one for each in given for one in (each if isinstance(each, list | tuple) else [each])]
    for one in added:
        if not isinstance(one, Diagnostic):
            raise InputError(
                "sim.add takes a Snapshot, a Checkpoint, a Callback(function, every) or the like, "
                f"not {one!r}."
            )
    return added
