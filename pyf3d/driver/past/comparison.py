"""Compares what a resumed deck does with its checkpoint's record, and keeps what it finds."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from pyf3d.driver.past import deck_text, sources
from pyf3d.driver.past.parts import ARRAY, CODE, UNKNOWN

PYTHON = sys.implementation.cache_tag  # compiled code can be compared only where this is equal
Parts = Mapping[str, str]
_MOST_NAMED = 6


def _in_words(name: str, was: str | None, now: str | None) -> str:
    if was is None or now is None or "#" in was + now:
        return f"{name} has changed"
    return f"{name} was {was} and is now {now}"


def _differing(old: Parts, new: Parts) -> list[str]:
    return [name for name in {**old, **new} if old.get(name) != new.get(name)]


def _is_code(name: str) -> bool:
    return name.startswith((CODE, "the code of ", "the module "))


def listed(changes: Sequence[str]) -> str:
    changes = list(dict.fromkeys(changes))
    more = [f"{len(changes) - _MOST_NAMED} more"] if len(changes) > _MOST_NAMED else []
    return "; ".join([*changes[:_MOST_NAMED], *more])


def changed_sources(old: Parts) -> list[str]:
    """In words. A file that this deck has not opened yet is no change."""
    new = sources.sources(sources.running())
    names = [name for name in _differing(old, new) if name in new or name.startswith("the ")]
    return [_in_words(name, old.get(name), new.get(name)) for name in names if old and new]


class Comparison:
    """Of one process's deck with `record`, which is a checkpoint's (io/run-format.md)."""

    def __init__(self, record: Mapping[str, Any], ranks: int) -> None:
        self.record = record
        self._ranks = ranks
        # What differs, in words, with the name that `allow_changes` knows it by.
        self.findings: dict[str, str] = {}

    def find(self, name: str, words: str) -> None:
        self.findings.setdefault(words, name)

    @property
    def has_same_sources(self) -> bool:
        old = self.record.get("sources")
        return bool(old and sources.running()["deck"] and not changed_sources(old))

    def _is_repeat(self) -> bool:
        """Whether nothing at all has changed. A value may differ even so, as a process's id does,
        but then no other run of this deck would be nearer to the first."""
        return self.has_same_sources and sources.is_complete(sources.running())

    def _depends_on_ranks(self, was: str, now: str) -> bool:
        """Whether a value is the number of ranks, or an array whose shape has changed with it."""
        counts = str(self.record["ranks"]), str(self._ranks)
        shapes = [text.partition("#")[0] for text in (was, now) if text.startswith(ARRAY)]
        return counts[0] != counts[1] and ((was, now) == counts or len(set(shapes)) == 2)

    def recipes(self, old: Parts, new: Parts, kind: str, strictly: bool = False) -> list[str]:
        """How two recipes differ, in words. If some of their parts cannot be compared, the deck's
        passages of this `kind` are. Unless `strictly`, a mere repeat of a command has none."""
        names, is_doubtful = [], False
        for name in _differing(old, new):
            was, now = old.get(name, ""), new.get(name, "")
            is_recompiled = _is_code(name) and self.record["python"] != PYTHON
            is_unknown = kind == deck_text.EDITS and any(t.startswith(UNKNOWN) for t in (was, now))
            if is_recompiled or is_unknown or self._depends_on_ranks(was, now):
                is_doubtful = True
            else:
                names.append(name)
        if names and not strictly and self._is_repeat():
            return []
        if any(map(_is_code, names)):  # which explains the names that have come or gone
            names = [name for name in names if _is_code(name) or (name in old and name in new)]
        changes = [_in_words(name, old.get(name), new.get(name)) for name in names]
        return changes or (self.passages(kind) if is_doubtful else [])

    def passages(self, kind: str) -> list[str]:
        """How the earlier deck's passages of this kind differ from this one's, in words."""
        made_from = sources.running()
        new = [each.parts for each in deck_text.passages(made_from) if each.kind == kind]
        old = self.earlier_passages(kind) if made_from["deck"] else []
        return [change for parts in old for change in self.from_nearest(parts, new)]

    def has_more(self, kind: str, in_force: int) -> bool:
        """Whether the deck has more passages of this kind than the earlier one, and uses more."""
        count = sum(each.kind == kind for each in deck_text.passages(sources.running()))
        return min(count, in_force) > len(self.earlier_passages(kind))

    def earlier_passages(self, kind: str) -> list[dict[str, str]]:
        return [parts for each, parts in self.record.get("passages", []) if each == kind]

    @staticmethod
    def from_nearest(old: Parts, among: Sequence[Parts], backward: bool = False) -> list[str]:
        """How a passage differs from the one with its text, if any is `among` these."""
        alike = [parts for parts in among if parts[deck_text.TEXT] == old[deck_text.TEXT]]
        if not alike or old in alike:
            return [] if alike else [f"{deck_text.TEXT} has changed"]
        was, now = (alike[0], old) if backward else (old, alike[0])
        return [_in_words(name, was.get(name), now.get(name)) for name in _differing(was, now)]
