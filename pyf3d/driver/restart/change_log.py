"""The log of a run's sets and edits: those that it has made, and those that it has yet to make.

The deck, its callbacks, clients and `sim.replay` all make changes. Three things rely on the log:

- A resumed deck runs again from the top, and must skip the changes that its checkpoint holds.
- A run that resumes from before a client's set must make that set again, at the same step.
- `sim.replay` makes another run's sets, at the steps at which that run made them.
"""

import dataclasses
import json
import math
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

from pyf3d.driver.restart.portable import set_call
from pyf3d.errors import InputError, RunError, StorageError
from pyf3d.io import durable
from pyf3d.io.run_directory.directory import RunDirectory

REPLAYED = "replayed"  # the `request` of a set that `sim.replay` has made


@dataclass(frozen=True)
class Change:
    """One set or edit, as changes.json and checkpoints hold it (io/run-format.md)."""

    step: int
    time: float
    call: str  # as the deck would write it; never evaluated
    in_callback: bool = False
    settings: dict[str, Any] | None = None  # of a set: the new values
    edited: str | None = None  # of an edit: the field's name
    request: str | None = None  # the ID of the client's request, or REPLAYED

    @classmethod
    def from_plain(cls, entry: Mapping[str, Any]) -> Self:
        known = {field.name for field in dataclasses.fields(cls)}
        return cls(**{name: value for name, value in entry.items() if name in known})

    def as_plain(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    @property
    def is_the_decks(self) -> bool:
        """Whether the deck made it between its calls, and so makes it again when it resumes."""
        return not self.in_callback and self.request is None

    @property
    def effect(self) -> str:
        """What it did, as text that is the same after a trip through JSON."""
        return json.dumps([self.settings, self.edited], default=repr, sort_keys=True)


def read_changes(path: Path, own: Path | None) -> list[dict[str, Any]]:
    """Read the changes of the run in `path`, for a simulation in `own` to replay."""
    directory = RunDirectory(path)
    directory.identity()
    if own and path.resolve() == own.resolve():
        raise InputError(
            f"sim.replay: {path} is this simulation's own directory, and the replay would "
            "write over its log. Give the simulation another directory, or none."
        )
    return (directory.read("changes") or {"changes": []})["changes"]


class ChangeLog:
    """Nothing here is collective. Only rank 0 saves the log, and only it logs new requests."""

    def __init__(self) -> None:
        self.made: list[Change] = []
        self.on_add: Callable[[], None] = lambda: None
        self._saved = 0  # how many of `made` are in changes.json
        self._requests: list[dict[str, Any]] = []  # of every kind, as in steering.json
        self._deck = ""  # a checksum of the settings, which ties steering.json to this deck
        # By step, the calls that the deck has yet to skip.
        self._held: OrderedDict[int, list[Change]] = OrderedDict()
        self._steered: list[Change] = []  # clients' sets that are to be made again
        self._followed: dict[int, list[Change]] = {}  # by step, the changes of another run
        self._followed_steps: list[int] = []
        self._followed_run: Path | None = None

    def add(self, change: Change) -> None:
        self.made.append(change)
        self.on_add()

    def as_plain(self) -> list[dict[str, Any]]:
        return [change.as_plain() for change in self.made[:]]  # another thread may be adding

    # What a resumed deck must skip

    def expect(self, changes: Sequence[Change]) -> None:
        """Note a checkpoint's changes. The deck is about to repeat the calls that made its own."""
        self._held = OrderedDict()
        for change in changes:
            if change.is_the_decks:
                self._held.setdefault(change.step, []).append(change)

    def repeats(self, step: int, call: str) -> bool:
        """Whether the checkpoint holds this call at this step. Each call is matched only once."""
        held = self._held.get(step, [])
        place = next((n for n, change in enumerate(held) if change.call == call), None)
        if place is None:
            return False
        # An earlier set of the same names was written over, so it cannot be repeated after this.
        names = (held[place].settings or {}).keys()
        held[: place + 1] = [
            c for c in held[:place] if not (c.settings and c.settings.keys() <= names)
        ]
        return True

    def unrepeated(self, step: int) -> list[str]:
        """List the checkpoint's calls at this step that the deck has not repeated."""
        return [f"{change.call} at step {step}" for change in self._held.get(step, [])]

    def expected(self) -> list[Change]:
        """The checkpoint's calls that the deck has yet to repeat."""
        return [change for held in self._held.values() for change in held]

    def stop_expecting(self, last: int) -> list[Change]:
        """Forget the calls up to this step. Returns those that the deck has left out."""
        omitted: list[Change] = []
        while self._held and next(iter(self._held)) <= last:
            omitted += self._held.popitem(last=False)[1]
        return [change for change in omitted if not self._is_set_again(change)]

    def _is_set_again(self, change: Change) -> bool:
        """Whether a later set at the same step has written over all of this one."""
        later = takewhile(
            lambda each: each is not change and each.step == change.step, reversed(self.made)
        )
        names = {name for each in later for name in each.settings or ()}
        return bool(change.settings and change.settings.keys() <= names)

    def first_unshared(self, held: Sequence[Change], step: int) -> Change | None:
        """The first set before this step that only one of two runs has: the run that
        `sim.replay` follows, and the one that made the `held` changes."""
        followed = [each for at in self._followed_steps if at < step for each in self._followed[at]]
        replayed = [each for each in held if each.request == REPLAYED and each.step < step]
        were, are = ({(each.step, each.effect) for each in some} for some in (held, followed))
        others = [each for each in followed if (each.step, each.effect) not in were]
        others += [each for each in replayed if (each.step, each.effect) not in are]
        return min(others, key=lambda each: each.step, default=None)

    # What the run has yet to make

    def carry_on(
        self, deck: str, requests: list[dict[str, Any]], step: int, held: Sequence[Change]
    ) -> list[str]:
        """Take over earlier launches' requests, for a run that starts at `step` with the `held`
        changes made. The other sets will be made again. Returns a remark on each of those."""
        self._deck = deck
        self._requests = requests
        made = {change.request for change in held}
        remarks = []
        for request in sorted(requests, key=lambda request: request["step"]):
            if "settings" in request and request["step"] >= step and request["id"] not in made:
                settings, at = request["settings"], request["step"]
                call = set_call(settings)
                self._steered.append(
                    Change(at, request["time"], call, settings=settings, request=request["id"])
                )
                words = ", ".join(f"{name} = {value!r}" for name, value in settings.items())
                remarks.append(f"Steered earlier, and to be set again at step {at}: {words}")
        return remarks

    def follow(self, run: Path, changes: Sequence[Mapping[str, Any]]) -> None:
        """Plan to make the sets of another run, as `read_changes` gives them."""
        self._followed_run = run
        self._followed = {}
        for change in map(Change.from_plain, changes):
            self._followed.setdefault(change.step, []).append(change)
        self._followed_steps = sorted(self._followed)

    def next_step(self, step: int) -> float:
        """The next step after this one at which a set is planned, or infinity."""
        later = bisect_right(self._followed_steps, step)
        steps = self._followed_steps[later : later + 1] + [c.step for c in self._steered[:1]]
        return min(steps, default=math.inf)

    def due(self, step: int, just_stepped: bool) -> Iterator[Change]:
        """Yield the sets to make at this step. Make each one before asking for the next."""
        while self._steered and self._steered[0].step <= step:
            yield self._steered[0]
            self._steered.pop(0)
        if step in self._followed:
            yield from self._followed_sets(step, just_stepped)

    def _followed_sets(self, step: int, just_stepped: bool) -> list[Change]:
        """Clients' sets were made as soon as the step was over, and so are these. The other sets
        wait for the next step, since this deck may make them itself between its calls."""
        logged = self._followed[step]
        if just_stepped:
            ends = [n for n, change in enumerate(logged, 1) if change.request is not None]
            logged = logged[: max(ends, default=0)]
        here = takewhile(lambda change: change.step == step, reversed(self.made))
        own = [change.effect for change in here][::-1]
        same = 0
        while same < min(len(own), len(logged)) and own[same] == logged[same].effect:
            same += 1
        for change in logged[same:]:
            if change.settings is None and change.effect not in own:
                raise RunError(
                    f"The run in {self._followed_run} made {change.call} at step {step}, and its "
                    "log does not hold the values. Repeat the edit here, at that step."
                )
        sets = (change for change in logged[same:] if change.settings is not None)
        return [dataclasses.replace(change, request=REPLAYED) for change in sets]

    # The two files

    def save(self, directory: RunDirectory) -> None:
        """Write changes.json, if there is anything new."""
        if len(self.made) > self._saved:
            changes = self.as_plain()
            directory.write("changes", {"changes": changes})
            self._saved = len(changes)

    def add_request(self, directory: RunDirectory, facts: dict[str, Any]) -> None:
        """Log a client's request in steering.json. This comes before the client is answered, so a
        set that it has heard of is never lost in a crash."""
        self._requests.append(facts | {"when": datetime.now(UTC).isoformat(timespec="seconds")})
        self._save_requests(directory)

    def _save_requests(self, directory: RunDirectory) -> None:
        if self._requests:
            directory.write("steering", {"deck": self._deck, "requests": self._requests})

    def set_aside_later(self, directory: RunDirectory, aside: Path) -> None:
        """As a launch begins, move aside either file if it has more than this log carries on."""
        try:
            record = directory.read("changes")
            is_superseded = record is not None and len(record["changes"]) > len(self.made)
        except StorageError:
            is_superseded = True
        if is_superseded:
            durable.move(directory.path / "changes.json", aside / "changes.json")
        if record := directory.read("steering"):
            if record["requests"] == self._requests:
                return
            durable.move(directory.path / "steering.json", aside / "steering.json")
        self._save_requests(directory)
