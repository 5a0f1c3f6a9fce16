"""One of the deck's functions, and the values that it reads, from call to call of `run`."""

from collections.abc import Mapping
from typing import Any

from pyf3d.driver.past import recipe
from pyf3d.driver.past.comparison import Comparison
from pyf3d.driver.past.parts import FILE
from pyf3d.hashes import short_hash

_MOST_ASSIGNMENTS = 200  # the later ones are recorded together


class Watched:
    """The deck may assign a function's variables between its calls of `run`, and a resumed deck
    must assign the same. A variable that changes during a call is the run's own from then on:
    callbacks do not fire in a replay, so it cannot be compared."""

    def __init__(self, function: Any, user: dict[str, Any]) -> None:
        self.function = function
        self._user = user
        self.recipe = recipe.of_function(function, user)
        self.first = dict(self.recipe.parts)
        self._latest = self.recipe.parts
        self.moved: dict[str, int] = {}  # by name, the step from which it is the run's own
        self._own: set[str] = set()  # those of them whose step has come
        self.assigned: list[list[Any]] = []  # [step, name, value]
        self._later = ""  # a digest of those that `assigned` has no room for
        self._compared = 0  # the step up to which `assigned` has been compared

    def _changes(self, step: int) -> dict[str, str]:
        self._own |= {name for name, since in self.moved.items() if since < step}
        before = self._latest
        now = recipe.of_function(self.function, self._user, self._own, with_files=False).parts
        self._latest = now
        names = (name for name in {**before, **now} if name not in self._own)
        return {
            name: now.get(name, "")
            for name in names
            if before.get(name) != now.get(name) and not name.startswith(FILE)
        }

    def begin_call(self, step: int) -> None:
        for name, value in self._changes(step).items():
            if len(self.assigned) < _MOST_ASSIGNMENTS:
                self.assigned.append([step, name, value])
            else:
                self._later = short_hash(ascii([self._later, step, name, value]))

    def end_call(self, first_step: int) -> None:
        for name in self._changes(first_step):
            self.moved.setdefault(name, first_step)

    def as_plain(self) -> dict[str, Any]:
        return {
            "recipe": self.first,
            "moved": self.moved,
            "assigned": self.assigned,
            "later": self._later,
        }

    def carry_on(self, old: Mapping[str, Any]) -> None:
        self.moved = dict(old["moved"])

    def other_assignments(
        self, old: Mapping[str, Any], step: int, is_last: bool, comparison: Comparison, kind: str
    ) -> list[str]:
        """How the deck's assignments before this step differ from the earlier run's, in words."""
        was, now = (
            {
                f"{name} at step {at}": value
                for at, name, value in assigned
                if self._compared <= at < step and at <= self.moved.get(name, at)
            }
            for assigned in (old["assigned"], self.assigned)
        )
        self._compared = step
        if is_last:
            was["a value that the deck assigns later"] = f"#{old['later']}"
            now["a value that the deck assigns later"] = f"#{self._later}"
        return comparison.recipes(was, now, kind)
