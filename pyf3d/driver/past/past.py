"""Keeps the record of what the deck's own code has done to a run, and holds a resumed deck to it.

Settings and sampled fields are compared before a replay begins (restart/settings.py). The rest is
known only as the deck runs: its pulses, callbacks, edits and sets. `Callback` states the rules.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import islice, tee
from time import monotonic_ns
from types import FrameType
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np

from pyf3d.driver.callback import Callback
from pyf3d.driver.options import Options
from pyf3d.driver.past import deck_text, recipe, sources
from pyf3d.driver.past.bytecode import ANY_KEY, read_top_level
from pyf3d.driver.past.callbacks import Callbacks, name_of
from pyf3d.driver.past.comparison import PYTHON, Comparison, changed_sources, listed
from pyf3d.driver.past.edits import SET, Edits
from pyf3d.driver.past.parts import of_files
from pyf3d.driver.past.replay_reads import ReplayReads
from pyf3d.driver.past.time_functions import TimeFunction
from pyf3d.driver.restart import settings
from pyf3d.driver.restart.change_log import Change, ChangeLog
from pyf3d.driver.restart.settings import CALLBACKS, EDITS
from pyf3d.driver.schedules import Clock
from pyf3d.io import opened
from pyf3d.parallel.job.reports import users_frames
from pyf3d.parallel.world import World

if TYPE_CHECKING:
    import xarray as xr


TimeFunctions = Mapping[str, Callable[[float], Any]]  # as `Solver.time_functions` gives them

_MOST_ITEMS = 100_000  # of an iterator, which may have no end
_ONLY_REPORT = ("outline", "summary", "draw", "review", "controls")  # methods of a solver


def record_of_launch(launches: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The part of the record that comes from the last launch's deck. A checkpoint of release 0.1.0
    has no record, so this is all that is known of its run."""
    if not (launches and launches[-1]["deck"]):
        return {}
    return {"passages": [[each.kind, each.parts] for each in deck_text.passages(launches[-1])]}


class Past:
    """One rank does the work: the one that has read the deck. A method is collective only if it
    says so."""

    def __init__(self, world: World, options: Options, user: dict[str, Any]) -> None:
        self._world = world
        self._allowed = options.allow_changes
        self._user = user
        self.reader = options.deck_reader
        can_resume = options.directory or options.named_start
        self._is_kept = bool(can_resume) and world.rank == self.reader
        self._functions: dict[str, TimeFunction] | None = None
        self._callbacks = Callbacks(user)
        self._lost: set[str] = set()  # callbacks that steer, and that a replay will not add
        self._classes: dict[str, dict[str, str]] = {}
        self._edits = Edits()
        self._arrays = WeakValueDictionary[int, Any]()  # that edits have handed out, by id
        self._first_edits: list[tuple[str, list[int], dict[str, str]]] = []
        self._first_user: dict[str, str] = {}  # the entries that the deck's sets and edits may read
        self._waived: list[list[Any]] = []  # [step, call] of what a resumed deck need not repeat
        self._call_began: int | None = None  # the first step of the call that is under way

        self._comparison: Comparison | None = None  # on a resume
        self._source = ""  # the checkpoint, in words
        self._times = np.zeros(1)  # of the checkpoint's steps, and 0
        self._held_first: set[str | None] = set()  # the fields that it edited before step 1
        self._reads = ReplayReads(user)
        self._told = 0  # how many findings have been remarked on
        if self._is_kept:
            opened.watch()

    # Keeping the record

    def note_classes(self, objects: Mapping[str, object]) -> None:
        """Note the code of any of these parts of the physics that the user has written."""
        for name, each in objects.items() if self._is_kept else ():
            if parts := recipe.of_class(type(each), _ONLY_REPORT).parts:
                self._classes[name] = parts

    def add_callback(self, callback: Callback, by_callback: bool) -> None:
        if self._is_kept and not by_callback:
            self._callbacks.add(callback)
        elif self._is_kept and recipe.of_function(callback.function, self._user).steers:
            self._lost.add(name_of(callback.function))

    def firing(self, callback: Callback, step: int, log: ChangeLog) -> AbstractContextManager[None]:
        return self._callbacks.firing(callback, step, log) if self._is_kept else nullcontext()

    @contextmanager
    def editing(
        self, array: "xr.DataArray", step: int, is_held: bool, frame: FrameType
    ) -> Iterator[None]:
        """Wraps the body of a `with sim.edit`. `is_held` says that the checkpoint has the edit."""
        if not self._is_kept:
            yield
            return
        files: set[str] = set()
        self._arrays[id(array)] = array
        parts = recipe.of_block(frame, self._user, set(self._arrays)).parts
        began = monotonic_ns()
        with opened.noting(files):
            yield
        parts |= of_files(path for path in files if not opened.is_written(path, began))
        self._note_edit(str(array.name), step, parts, is_held)

    def _note_edit(self, field: str, step: int, parts: dict[str, str], is_held: bool) -> None:
        place = self._edits.add(field, step, parts)
        if is_held and self._comparison:
            Edits.compare(field, place, parts, self._comparison)
        elif self._functions is None:
            self._first_edits.append((field, place, parts))

    def note_set(self, given: Mapping[str, Any], step: int, is_held: bool) -> dict[str, Any]:
        """Note any values of a set that its words in the log do not spell out, such as a `zip`.

        Returns the settings, for use in place of those `given`."""
        usable = dict(given)
        unspelt = {}
        for name, value in given.items() if self._is_kept else ():
            if isinstance(value, Iterator):
                usable[name], copy = tee(value)
                unspelt[name] = list(islice(copy, _MOST_ITEMS))
            elif getattr(value, "shape", None) and type(value) is not np.ndarray:
                unspelt[name] = value
        if unspelt:
            self._note_edit(SET, step, recipe.of_values(unspelt, {}).parts, is_held)
        return usable

    def waive(self, step: int, call: str) -> None:
        """Note a set that was made by hand, and that no deck will repeat."""
        self._waived.append([step, call])

    def begin_call(self, functions: TimeFunctions, clock: Clock, is_replay: bool) -> None:
        """Before a call of `run` or `step` that moves the clock."""
        if not self._is_kept:
            return
        step = int(clock.step)
        comparison = self._comparison if is_replay else None
        if self._functions is None:
            self._functions = self._begin(functions, comparison)
        else:
            for each in self._functions.values():
                each.begin_call(step)
        pulses = [each.recipe for each in self._functions.values()]
        self._callbacks.begin_call(clock, pulses, comparison)
        self._call_began = step

    def end_call(self) -> None:
        self._note_moved()
        self._call_began = None

    def _begin(
        self, given: TimeFunctions, comparison: Comparison | None
    ) -> dict[str, TimeFunction]:
        """At the first call, note the deck's functions of time and what it reads in sim.user."""
        readings = [read_top_level(frame.f_code) for frame in users_frames()]
        if any(each.steers for each in readings):
            keys = set().union(*(each.looked_up for each in readings))
            self._first_user = recipe.of_user(keys, self._user).parts
        if comparison:
            old = comparison.record.get("user", {})
            names = [name for name in old if name in self._first_user]
            was, now = ({name: each[name] for name in names} for each in (old, self._first_user))
            if changes := comparison.recipes(was, now, deck_text.EDITS):
                comparison.find(EDITS, f"what the deck's sets and edits read: {listed(changes)}")
        functions = {
            name: TimeFunction(name, function, self._user) for name, function in given.items()
        }
        for each in functions.values():
            if comparison:
                each.compare(self._times, comparison)
            else:
                each.take([0.0])
        return functions

    def _note_moved(self) -> None:
        if self._call_began is not None and self._functions is not None:
            for each in self._functions.values():
                each.end_call(self._call_began)
            self._callbacks.end_call(self._call_began)

    def note_steps(self, functions: TimeFunctions, times: np.ndarray) -> None:
        """Note the steps that have just been taken, before any callback fires."""
        if self._functions:
            for name in functions.keys() & self._functions.keys():
                self._functions[name].take(times)

    def as_plain(self) -> dict[str, Any]:
        """Collective. The record, for a checkpoint (io/run-format.md)."""
        record = {}
        if self._is_kept:
            self._note_moved()
            made_from = sources.running()
            record = record_of_launch([made_from]) | {
                "python": PYTHON,
                "ranks": self._world.size,
                "sources": sources.sources(made_from),
                "functions": {n: each.as_plain() for n, each in (self._functions or {}).items()},
                "callbacks": self._callbacks.as_plain(),
                "edits": self._edits.recipes,
                "lost": sorted(self._lost),
                "classes": self._classes,
                "user": self._first_user,
                "waived": self._waived,
            }
        return self._world.broadcast(record, self.reader)

    # Holding a resumed deck to it

    def expect(
        self, record: Mapping[str, Any], source: str, times: np.ndarray, changes: Sequence[Change]
    ) -> None:
        """Begin a replay of the checkpoint `source`, with its record, times and changes."""
        self._source = source
        if not self._is_kept:
            return
        comparison = self._comparison = Comparison(record, self._world.size)
        self._told = 0
        self._times = np.concatenate([[0.0], times])
        self._waived = [*record.get("waived", []), *self._waived]
        self._callbacks.expect(comparison)
        for name in record.get("lost", []):
            comparison.find(
                f"{CALLBACKS}.{name}",
                f"the callback {name}, which can change the run, was added by a callback and would "
                "be lost; add it after a sim.run up to the checkpoint's time",
            )
        for name in self._classes.keys() & record.get("classes", {}).keys():
            if found := comparison.recipes(record["classes"][name], self._classes[name], name):
                comparison.find(name, f"{name}: {listed(found)}")
        self._held_first = {each.edited for each in changes if not each.step}

    def compare_first_edits(self, by_values: bool) -> None:
        """Compare the edits that the deck made before its first call of `run` or `step`, unless
        that has been done `by_values`."""
        for field, place, parts in self._first_edits:
            if self._comparison and (field == SET or (field in self._held_first and not by_values)):
                Edits.compare(field, place, parts, self._comparison)

    def allow(self, names: Iterable[str]) -> None:
        self._allowed = (*self._allowed, *names)

    def find(self, name: str, words: str) -> None:
        """Note a difference that was found elsewhere, with its name in `allow_changes`."""
        if self._comparison:
            self._comparison.find(name, words)

    def note_replaying(self, step: int, frame: FrameType) -> None:
        """The code in this frame has read sim.replaying, and found it true."""
        if self._comparison:
            self._reads.note_replaying(step, frame, self._comparison)

    def note_user(self, frame: FrameType) -> None:
        """The code in this frame has taken sim.user, at a step that is being replayed."""
        if self._comparison:
            self._reads.note_user(frame)

    def compare(self, clock: Clock, is_last: bool) -> None:
        """Find what may have made the steps go otherwise, up to where the replay has come."""
        if not (comparison := self._comparison):
            return
        for each in (self._functions or {}).values():
            each.compare_assignments(int(clock.step), is_last, comparison)
        self._callbacks.compare(clock, is_last, comparison)
        in_doubt = bool(self._callbacks.doubted({ANY_KEY}))
        self._reads.note_call(is_later=bool(self._call_began), searches=in_doubt)
        for name in self._callbacks.doubted(self._reads.user_keys):
            comparison.find(
                f"{CALLBACKS}.{name}",
                f"the callback {name} has changed, and the deck uses what it keeps in sim.user",
            )

    def _not_waived(self, changes: Sequence[Change]) -> list[Change]:
        waived = {(step, call) for step, call in self._waived}
        return [each for each in changes if (each.step, each.call) not in waived]

    def note_omitted(self, omitted: Sequence[Change]) -> None:
        """The checkpoint holds these sets and edits, and the deck has passed their steps."""
        if not (omitted and (comparison := self._comparison)):
            return
        left = self._reads.unexplained(self._not_waived(omitted), comparison)
        # If `allow_changes` lets the run go on without them, a later resume will not need them.
        self._waived += [[each.step, each.call] for each in left]
        if left and EDITS not in comparison.findings.values():
            comparison.find(
                EDITS,
                f"the earlier run made {left[0].call} at step {left[0].step}, and this deck does "
                "not; its effect would stay in force",
            )

    def awaited(self, expected: Sequence[Change]) -> str:
        """Collective. The first of these calls without which the checkpoint would be refused."""
        calls = [each.call for each in self._not_waived(expected)]
        is_needed = calls and not settings.is_allowed(EDITS, self._allowed)
        return str(self._world.broadcast(calls[0] if is_needed else "", self.reader))

    def stale_user(self) -> list[str]:
        """Remarks on entries of sim.user that a callback has made which is no longer as it was."""
        return [
            f"The callback {name} has changed or gone. Up to the checkpoint, sim.user has what the "
            "earlier deck put there."
            for name in self._callbacks.doubted({ANY_KEY})
        ]

    def causes(self, record: Mapping[str, Any]) -> list[str]:
        """Collective. What has changed in the deck's text, files and parameters, in words."""
        own = changed_sources(record.get("sources", {})) if self._is_kept else None
        return self._world.broadcast(own, self.reader) or []

    def verdict(self) -> list[str]:
        """Collective. Refuse the differences found so far, now and at each later call, unless they
        are allowed. Returns remarks on those that are, each once."""
        if not self._source:
            return []
        own = list(self._comparison.findings.items()) if self._comparison else []
        findings = self._world.broadcast(own, self.reader)
        refused = [
            (w, name) for w, name in findings if not settings.is_allowed(name, self._allowed)
        ]
        if refused:
            causes = self.causes(self._comparison.record if self._comparison else {})
            lines, names = zip(*refused, strict=True)
            raise settings.refusal(self._source, lines, names, causes)
        new = findings[self._told :]
        self._told = len(findings)
        return [f"Allowed to change, from the checkpoint on: {words}" for words, _ in new]

    def last_verdict(self) -> list[str]:
        """Collective. As `verdict`, before a new step. There is nothing to compare after that."""
        remarks = self.verdict()
        self._source = ""
        self._comparison = None
        return remarks
