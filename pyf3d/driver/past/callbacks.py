"""The deck's callbacks: which of them can change the run, and whether those are as they were.

One that only looks is a diagnostic, and may come, go or change.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from time import monotonic_ns
from typing import Any

from pyf3d.driver.callback import Callback
from pyf3d.driver.past.comparison import Comparison, listed
from pyf3d.driver.past.deck_text import CALLBACKS
from pyf3d.driver.past.parts import CODE
from pyf3d.driver.past.recipe import Recipe, overlap
from pyf3d.driver.past.watched import Watched
from pyf3d.driver.restart.change_log import ChangeLog
from pyf3d.driver.restart.portable import portable
from pyf3d.driver.schedules import Clock, next_due
from pyf3d.io import broadcast, opened

_ANY_TIME = 1e300  # s: a schedule by the wall clock may have come due at any step


def name_of(function: Any) -> str:
    inner = getattr(function, "func", function)  # of a partial
    return str(getattr(inner, "__name__", type(inner).__name__))


class _WatchedCallback(Watched):
    def __init__(self, callback: Callback, clock: Clock, user: dict[str, Any]) -> None:
        super().__init__(callback.function, user)
        self.callback = callback
        self.name = name_of(callback.function)
        self.added = int(clock.step)
        self.first["its schedule"] = portable(callback.every)
        self.first_due = next_due(callback.every, clock, 0.0)
        self.steers = self.recipe.steers
        self.feeds = False  # it changes what a pulse reads, or a callback that steers
        self.fired: int | None = None  # the first step at which it was called
        self.acted: int | None = None  # the first at which it made a set or an edit
        self.files: set[str] = set()  # that it has read
        self._began = monotonic_ns()
        self.earlier: Mapping[str, Any] | None = None  # its record in the checkpoint
        self.changes: list[str] = []  # since then, in words

    def as_plain(self) -> dict[str, Any]:
        read = sorted(self.files) if self.steers else []
        paths = [path for path in read if not opened.is_written(path, self._began)]
        here = os.path.join(os.getcwd(), "") if paths else ""
        return super().as_plain() | {
            "name": self.name,
            "added": self.added,
            "fired": self.fired,
            "acted": self.fired if self.feeds else self.acted,
            "user_keys": sorted(self.recipe.user_keys) if self.recipe.writes_user else [],
            "files": {path.removeprefix(here): opened.checksum(path) for path in paths},
        }

    def carry_on(self, old: Mapping[str, Any]) -> None:
        super().carry_on(old)
        self.earlier = old
        self.fired = old["fired"]
        self.acted = old["acted"]
        self.steers |= self.acted is not None
        for given, was in old["files"].items():
            path = str(broadcast.locate(given))
            self.files.add(path)
            if (now := opened.checksum(path)) and was and now != was:
                self.changes.append(f"{given} has changed")


class Callbacks:
    def __init__(self, user: dict[str, Any]) -> None:
        self._user = user
        self._waiting: list[Callback] = []  # for the next call that steps
        self._watched: list[_WatchedCallback] = []
        self._unmatched: list[Mapping[str, Any]] = []  # the checkpoint's, until they are added
        self._order = -1  # the checkpoint's number for the last matched callback that steers
        self._doubtful: dict[str, set[str]] = {}  # the keys of sim.user of those that have changed

    def add(self, callback: Callback) -> None:
        self._waiting.append(callback)

    def expect(self, comparison: Comparison) -> None:
        self._unmatched = list(comparison.record.get("callbacks", []))

    def begin_call(
        self, clock: Clock, pulses: Sequence[Recipe], comparison: Comparison | None
    ) -> None:
        for each in self._watched:
            if each.steers:
                each.begin_call(int(clock.step))
        new = [_WatchedCallback(callback, clock, self._user) for callback in self._waiting]
        self._waiting = []
        self._watched += new
        for _ in self._watched if new else ():  # one may feed another that feeds a third
            for each in self._watched:
                fed = (o.recipe for o in self._watched if o.steers and o is not each)
                each.feeds |= any(map(each.recipe.feeds, [*pulses, *fed]))
                each.steers |= each.feeds
        if comparison and new and "callbacks" in comparison.record:
            self._match(new, comparison)

    def end_call(self, first_step: int) -> None:
        for each in self._watched:
            if each.steers:
                each.end_call(first_step)

    @contextmanager
    def firing(self, callback: Callback, step: int, log: ChangeLog) -> Iterator[None]:
        count = len(log.made)
        files: set[str] = set()
        try:
            with opened.noting(files):
                yield
        finally:
            for each in self._watched:
                if each.callback is callback:
                    each.fired = each.fired or step
                    if len(each.files) < opened.MOST_FILES:
                        each.files |= files
                    if len(log.made) > count:
                        each.acted = each.acted or step
                        each.steers = True

    def as_plain(self) -> list[dict[str, Any]]:
        return [each.as_plain() for each in self._watched]

    def _match(self, new: list[_WatchedCallback], comparison: Comparison) -> None:
        """Pair each with the earlier run's: first those that are the same, then by name."""
        for by_name in (False, True):
            for each in (each for each in new if each.earlier is None):
                for old in (old for old in self._unmatched if old["added"] == each.added):
                    is_alike = each.steers or old["recipe"].get(CODE) == each.first.get(CODE)
                    if by_name and not (is_alike and old["name"] == each.name):
                        continue
                    changes = comparison.recipes(old["recipe"], each.first, CALLBACKS, not by_name)
                    if by_name or not changes:
                        each.changes = changes
                        each.carry_on(old)
                        self._unmatched = [other for other in self._unmatched if other is not old]
                        break
        records = comparison.record["callbacks"]
        for each in new:
            if each.earlier is None:
                each.changes = [f"the earlier run did not add it at step {each.added}"]
            elif each.steers:
                place = next(n for n, old in enumerate(records) if old is each.earlier)
                if place < self._order:
                    each.changes.append("the callbacks are in another order")
                self._order = max(place, self._order)

    def compare(self, clock: Clock, is_last: bool, comparison: Comparison) -> None:
        """Find what may have made the steps up to this one go otherwise."""
        if "callbacks" not in comparison.record:
            self._compare_passages(comparison)
            return
        for each in self._watched:
            old = each.earlier
            if old and each.steers:
                step = int(clock.step)
                each.changes += each.other_assignments(old, step, is_last, comparison, CALLBACKS)
            has_fired = bool(old and old["fired"] and old["fired"] <= clock.step)
            if not each.changes or not (has_fired or each.first_due.is_reached(clock, _ANY_TIME)):
                continue
            if each.steers:
                words = f"the callback {each.name}, which can change the run"
                comparison.find(f"{CALLBACKS}.{each.name}", f"{words}: {listed(each.changes)}")
            elif each.recipe.writes_user:
                self._doubt(each.name, each.recipe.user_keys)
        for old in self._unmatched:
            if old["acted"] is not None and old["acted"] <= clock.step:
                comparison.find(
                    f"{CALLBACKS}.{old['name']}",
                    f"the callback {old['name']} changed the run at step {old['acted']}, and this "
                    f"deck does not add it as it was, at step {old['added']}",
                )
            elif old["user_keys"] and old["fired"] and old["fired"] <= clock.step:
                self._doubt(old["name"], old["user_keys"])

    def _compare_passages(self, comparison: Comparison) -> None:
        """For a checkpoint of release 0.1.0, which has only the deck's text and parameters."""
        changes = comparison.passages(CALLBACKS)
        in_force = sum(each.recipe.steers for each in self._watched)
        if "passages" in comparison.record and comparison.has_more(CALLBACKS, in_force):
            changes.append("one has been added")
        if changes:
            comparison.find(CALLBACKS, f"the callbacks that can change the run: {listed(changes)}")

    def _doubt(self, name: str, keys: Iterable[str]) -> None:
        self._doubtful.setdefault(name, set()).update(keys)

    def doubted(self, keys: set[str]) -> list[str]:
        """The callbacks that only look, have changed, and keep one of these keys of sim.user."""
        return [name for name, own in self._doubtful.items() if overlap(own, keys)]
