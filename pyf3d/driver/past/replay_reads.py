"""What a resumed deck reads while it is replayed, and so may act on: sim.replaying and sim.user."""

import os
from collections.abc import Sequence
from types import CodeType, FrameType
from typing import Any

from pyf3d.driver.past import deck_text, recipe, sources
from pyf3d.driver.past.bytecode import ANY_KEY, loaded_between, read_function, read_top_level
from pyf3d.driver.past.comparison import Comparison, listed
from pyf3d.driver.restart.change_log import Change
from pyf3d.driver.restart.settings import EDITS
from pyf3d.parallel.job.reports import users_frames


class ReplayReads:
    def __init__(self, user: dict[str, Any]) -> None:
        self._user = user
        self.user_keys: set[str] = set()  # of sim.user, that the deck may have read
        self._asked: set[int] = set()  # the steps at which it has read sim.replaying
        self._guarded: set[int] = set()  # those at which a set or an edit depended on that
        self._first_calls: dict[CodeType, int] = {}  # the offset of each caller's first call
        self._searched: set[tuple[CodeType, int]] = set()

    def note_replaying(self, step: int, frame: FrameType, comparison: Comparison) -> None:
        """The code in this frame has learnt that it is being replayed, and may pass over a set or
        an edit for that reason. So it must be the same code as before."""
        self._asked.add(step)
        made_from = sources.running()
        path = os.path.normpath(frame.f_code.co_filename)
        if path not in deck_text.texts(made_from):
            if read_function(frame.f_code).steers:
                self._guarded.add(step)
            return
        for each in deck_text.passages(made_from):
            if (each.kind, each.path) == (deck_text.GUARDED, path) and frame.f_lineno in each.lines:
                self._guarded.add(step)
                earlier = comparison.earlier_passages(each.kind)
                changes = comparison.from_nearest(each.parts, earlier, backward=True)
                if changes and "passages" in comparison.record:
                    where = f"the set or edit that depends on sim.replaying, line {frame.f_lineno}"
                    comparison.find(EDITS, f"{where}: {listed(changes)}")

    def unexplained(self, omitted: Sequence[Change], comparison: Comparison) -> list[Change]:
        """Those of the sets and edits that the deck has left out, but not for being replayed."""
        left = [each for each in omitted if each.step not in self._guarded]
        if any(each.step in self._asked for each in left) and comparison.has_same_sources:
            return [each for each in left if each.step not in self._asked]
        return left

    def note_user(self, frame: FrameType) -> None:
        """The code in this frame has taken sim.user."""
        self.user_keys |= read_top_level(frame.f_code).user_keys or {ANY_KEY}

    def note_call(self, is_later: bool, searches: bool) -> None:
        """At a call of `run` or `step`, which `is_later` if it began after step 0.

        Between its calls, the deck may have read a list of sim.user's through a variable. If this
        `searches`, it looks for such variables in the code since the first call.
        """
        for frame in users_frames():
            code, here = frame.f_code, frame.f_lasti
            first = self._first_calls.setdefault(code, 0 if is_later else here)
            if is_later and searches and (code, here) not in self._searched:
                self._searched.add((code, here))
                scope = frame.f_globals | dict(frame.f_locals)
                names = loaded_between(code, first, here) & scope.keys()
                held = {name: scope[name] for name in names}
                self.user_keys |= recipe.of_values(held, self._user).user_keys
