"""The data that a deck keeps in `sim.user`, as checkpoints save it and a resumed deck gets it back.

A checkpoint also holds *marks*: copies of `sim.user` from the end of each call that changed it.
While a resumed deck is replayed, they show it the values that it saw the first time.
"""

from bisect import bisect_right
from time import monotonic
from typing import Any

import numpy as np

from pyf3d.driver.restart.shadow import Shadow
from pyf3d.errors import InputError
from pyf3d.hashes import short_hash
from pyf3d.parallel import plain
from pyf3d.parallel.world import World

_MARKS_BYTES = 1 << 18  # the most that the marks may hold in all
_THOROUGH_SHARE = 0.05  # of the time may go on looks that pass over nothing


def _restore(target: Any, saved: Any) -> Any:
    """Return the saved value, in the deck's own container if possible: a callback may hold that."""
    if isinstance(target, dict) and isinstance(saved, dict):
        restored = {key: _restore(target.get(key), item) for key, item in saved.items()}
        target.clear()
        target.update(restored)
    elif isinstance(target, list) and isinstance(saved, list):
        target[:] = [*map(_restore, target, saved), *saved[len(target) :]]
    elif _arrays_match(target, saved):
        target[...] = saved
    else:
        return saved
    return target


def _arrays_match(target: Any, saved: Any) -> bool:
    if not (isinstance(target, np.ndarray) and isinstance(saved, np.ndarray)):
        return False
    return target.flags.writeable and (target.shape, target.dtype) == (saved.shape, saved.dtype)


class UserData:
    def __init__(self, world: World, values: dict[str, Any]) -> None:
        self._world = world
        self._values = values  # sim.user itself
        self._kept = Shadow(dict)  # the copy that the next checkpoint will hold
        self.revision = 0  # how often that has changed
        self._next_thorough = 0.0
        self._keys: set[str] = set()  # all that sim.user has ever had
        self._marks: list[tuple[int, str]] = []
        self._room = _MARKS_BYTES

    def keep(self, thorough: bool = True) -> None:
        """Collective. Copy sim.user for the next checkpoint, or refuse what cannot be saved.

        A deck may call `step` far more often than a large sim.user can be copied. So unless it must
        be `thorough`, this may pass over the insides of old items (`Shadow`).
        """
        began = monotonic()
        thorough = thorough or began >= self._next_thorough
        with self._world.agreeing():
            for key, value in self._values.items():
                if not isinstance(key, str):
                    raise InputError(f"The keys of sim.user must be strings, not {key!r}.")
                if key not in self._keys:
                    _check_plain(key, value)
                    self._keys.add(key)
            try:
                self._kept = self._kept.follow(self._values, thorough)
            except (InputError, RecursionError):
                for key, value in self._values.items():
                    _check_plain(key, value)
                raise
            self.revision += self._kept.has_changed
            if thorough:
                self._next_thorough = began + (monotonic() - began) / _THOROUGH_SHARE

    def _text(self) -> str:
        return plain.encode(self._kept.value()).decode()

    def mark(self, step: int) -> None:
        """Make a mark of the kept copy, for the call that has ended at this step."""
        if self._room < 0:
            return
        text = self._text()
        self._room -= len(text)
        if self._room >= 0 and self._keys:
            self._marks.append((int(step), text))

    def replay(self, users: list[dict[str, Any]], first: int, last: int) -> None:
        """Put in sim.user the last of a checkpoint's marks from these steps, if there is one."""
        own = self._own(users)
        marks = own.get("marks", [])
        found = bisect_right(marks, last, key=lambda mark: mark[0])
        if found and marks[found - 1][0] >= first:
            self._put(marks[found - 1][1], own["keys"])

    def save_state(self) -> list[dict[str, Any]]:
        """Collective. Return one entry if the ranks' data are equal, and else one for each rank."""
        own: dict[str, Any] = {
            "user": self._text(),
            "keys": sorted(self._keys),
            "marks": self._marks,
        }
        if doubted := self._kept.doubted():
            own["doubted"] = doubted
        digests = self._world.all_gather(short_hash(plain.encode(own)))
        return [own] if len(set(digests)) == 1 else self._world.all_gather(own)

    def check_doubts(self, users: list[dict[str, Any]], remedy: str) -> None:
        """Collective. Refuse a copy that may lack a change, unless the replay confirms it."""
        own = self._own(users)
        with self._world.agreeing():
            for key in own.get("doubted", []):
                saved = plain.decode(own["user"].encode())[key]
                if plain.encode(self._values.get(key)) != plain.encode(saved):
                    raise InputError(
                        f"Old items of sim.user[{key!r}] were changed in place as the earlier run "
                        "ended, and its checkpoint lacks that change. That is right only if the "
                        f"change came after the last step. If so, give {remedy}. Otherwise start "
                        'again with restart="fresh" (--fresh).'
                    )

    def restore_state(self, users: list[dict[str, Any]]) -> None:
        if len(users) not in (1, self._world.size):
            self._world.warn(
                f"sim.user differed between the {len(users)} ranks that wrote the checkpoint. "
                f"Each of the {self._world.size} ranks now has rank 0's."
            )
        own = self._own(users)
        self._keys = set(own["keys"])
        self._marks = list(own.get("marks", []))
        self._room = _MARKS_BYTES - sum(len(text) for _, text in self._marks)
        self._put(own["user"], own["keys"])
        self._kept = Shadow(dict).follow(plain.decode(own["user"].encode()), thorough=True)

    def _own(self, users: list[dict[str, Any]]) -> dict[str, Any]:
        return users[self._world.rank if len(users) == self._world.size else 0]

    def _put(self, text: str, known: list[str]) -> None:
        """Restore sim.user from this copy. Keys that the earlier run never had are left alone."""
        new = {key: value for key, value in self._values.items() if key not in known}
        _restore(self._values, plain.decode(text.encode()))
        self._values.update(new)


def _check_plain(key: str, value: Any) -> None:
    try:
        plain.encode(value)
    except (InputError, RecursionError) as error:
        reason = error if isinstance(error, InputError) else "It contains itself."
        raise InputError(f"sim.user[{key!r}] cannot be checkpointed. {reason}") from None
