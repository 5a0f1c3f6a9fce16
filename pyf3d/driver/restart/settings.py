"""Comparing a run's settings: between ranks, and with those of the run that it resumes."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from pyf3d.description import Default, in_force, marked
from pyf3d.driver.restart import digests
from pyf3d.driver.restart.change_log import Change
from pyf3d.driver.restart.first_defaults import IMPLIED, first_default
from pyf3d.errors import InputError, RunError, suggestion
from pyf3d.hashes import short_hash
from pyf3d.parallel import plain
from pyf3d.parallel.world import World

EDITS = "edits"  # in `allow_changes`: the deck's edits and sets before the checkpoint
CALLBACKS = "callbacks"  # likewise; "callbacks.NAME" is one of them
SOLVER = "solver"  # likewise: the code of a physics package that is the user's own
_SHOWN = 12
_ROUNDING = 1e-13  # by which a setting that a deck computes may differ on another machine


def record(described: Mapping[str, Any], random_seed: int) -> dict[str, Any]:
    """What a run keeps of a problem's `describe()`: the values in force, the names that have their
    defaults, and those among them that the deck left out."""
    flat = {**described, "random_seed": marked(random_seed, 0)}
    defaults = {name: value for name, value in flat.items() if isinstance(value, Default)}
    left_out = [name for name, default in defaults.items() if not default.stated]
    return {"settings": in_force(flat), "at_default": list(defaults), "left_out": left_out}


def lasting(deck: Mapping[str, Any]) -> dict[str, Any]:
    """A record's settings in a form that neither a new argument nor a changed default alters."""
    found: dict[str, Any] = {}
    for name, value in deck["settings"].items():
        first = first_default(found, name)
        if name in deck["left_out"]:
            found |= first
        elif first or name not in deck["at_default"]:
            found[name] = value
    return found


def _left_out(deck: Mapping[str, Any]) -> set[str]:
    """The settings that a deck did not state. Release 0.1.0 did not record that, so in its files
    they are those that have its defaults."""
    if "left_out" in deck:
        return set(deck["left_out"])
    flat = deck["settings"]
    return {name for name in flat if not differing(first_default(flat, name), {name: flat[name]})}


def _due_to_release(old: Mapping[str, Any], new: Mapping[str, Any]) -> set[str]:
    """The settings that may differ between two runs though their decks say the same."""
    before, after, left_out = old["settings"], new["settings"], _left_out(old)
    as_it_was = [name for name, value in IMPLIED.items() if after.get(name) == value]
    gained = {name for name in (*new["at_default"], *as_it_was) if name not in before}
    return gained | (left_out - after.keys()) | (left_out & _left_out(new))


def _changed_defaults(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, str]:
    """A remark for each default that both decks rely on, and that is no longer what it was."""
    before, after, unstated = old["settings"], new["settings"], _due_to_release(old, new)
    return {
        name: f"The default of {name} was {_brief(before, name)} and is now "
        f"{_brief(after, name)}, with which the run goes on."
        for name in differing(before, after)
        if name in unstated and name in before and name in after
    }


def _brief(settings: Mapping[str, Any], name: str) -> str:
    value = settings.get(name)
    text = repr(value) if name in settings else "(not set)"
    if isinstance(value, float) and len(text) > 12 and float(f"{value:.8g}") == value:
        text = f"{value:.8g}"
    return text if len(text) <= 300 else f"{text[:297]}..."


def differing(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    return [
        name
        for name in {**one, **other}
        if name not in one or name not in other or not _same(one[name], other[name])
    ]


def resampled(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    """The names whose digests differ by more than rounding can explain."""
    return [name for name in {**one, **other} if not digests.agree(one.get(name), other.get(name))]


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    if isinstance(one, float) and isinstance(other, float) and math.isfinite(one):
        return math.isclose(one, other, rel_tol=_ROUNDING)
    numbers = isinstance(one, int | float) and isinstance(other, int | float)
    return (numbers and one == other) or plain.encode(one) == plain.encode(other)


def _listed(lines: list[str]) -> str:
    more = [f"and {len(lines) - _SHOWN} more"] if len(lines) > _SHOWN else []
    return "".join(f"\n  {line}" for line in lines[:_SHOWN] + more)


def check_ranks_agree(world: World, settings: dict[str, Any]) -> None:
    """Collective. Refuse ranks that have built different decks."""
    if world.size == 1:
        return
    sums = world.all_gather(short_hash(plain.encode(settings)))
    odd = next((rank for rank, each in enumerate(sums) if each != sums[0]), None)
    if odd is None:
        return
    first, other = world.broadcast(settings), world.broadcast(settings, odd)
    lines = [
        f"{name}: {_brief(first, name)} on rank 0, {_brief(other, name)} on rank {odd}"
        for name in differing(first, other)
    ]
    if lines:
        raise RunError(
            f"The ranks have built different decks:{_listed(lines)}\nEvery rank must describe the "
            "same run. Look for values that depend on the rank, the clock or unseeded random "
            "numbers."
        )


def _covers(allowed: str, name: str) -> bool:
    return re.fullmatch(rf"{re.escape(allowed)}([.\[].*)?", name) is not None


def is_allowed(name: str, allowed: Iterable[str]) -> bool:
    return any(_covers(word, name) or word == "all" for word in allowed)


def check_allowed_names(allowed: Iterable[str], names: Iterable[str]) -> None:
    known = [*names, EDITS, CALLBACKS, SOLVER, "all"]
    for word in allowed:
        is_callback = word.startswith(f"{CALLBACKS}.")  # which the deck may have yet to add
        if not is_callback and not any(_covers(word, name) for name in known):
            stems = {name[: cut.start()] for name in known for cut in re.finditer(r"[.\[]|$", name)}
            hint = suggestion(word, sorted(stems))
            raise InputError(f"allow_changes: this run has no setting or input '{word}'. {hint}")


def by_file_name(inputs: Mapping[str, str]) -> dict[str, list[str]]:
    """The inputs' checksums without their folders, which change when a run is moved."""
    named: dict[str, list[str]] = {}
    for path, checksum in sorted(inputs.items(), key=lambda item: item[1]):
        named.setdefault(os.path.basename(path), []).append(checksum)
    return named


def changes(old: Mapping[str, Any], new: Mapping[str, Any], part: str) -> dict[str, str]:
    """A line for each name that differs in the "settings", "digests" or "inputs" of two runs."""
    before, after = old[part], new[part]
    if part == "digests":
        return {name: f"{name}: its values have changed" for name in resampled(before, after)}
    if part == "settings":
        what = ""
        unstated = _due_to_release(old, new)
        names = [name for name in differing(before, after) if name not in unstated]
    else:
        # A file that only one of them has read by now is no change. It may share its name with
        # another, as when a script runs several cases from their own folders.
        what = "the file's checksum "
        sums = {name: (set(before[name]), set(after.get(name, ()))) for name in before}
        names = [name for name, (was, now) in sums.items() if was - now and now - was]
    return {
        name: f"{name}: {what}was {_brief(before, name)}, is now {_brief(after, name)}"
        for name in names
    }


def _changed_edits(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Edits before the first step. Their checksums can be compared only for equal rank counts."""
    lines = []
    for name, (ranks, was) in old.get("edits", {}).items():
        size, now = new["edits"].get(name, (0, was))
        if size == ranks and now != was:
            lines.append(
                f"sim.edit({name!r}) before the first step: the values' checksum was {was!r}, "
                f"is now {now!r}"
            )
    return lines


def overruled(
    old: Mapping[str, Any], new: Mapping[str, Any], made: list[Change], starting: Mapping[str, str]
) -> list[str]:
    """Warnings of the deck's changes that the earlier run's sets, edits and evolved fields will
    write over. `starting` is the solver's `starting_values`."""
    messages = {}
    for name in changes(old, new, "settings") | changes(old, new, "digests"):
        whole = next((each for each in starting if _covers(each, name)), name)
        held = ["that field as it has evolved"] if whole in starting else []
        for change in made:
            if name in (change.settings or ()) or change.edited == name.split(".")[-1]:
                held.append(f"the result of {change.call}")
        if held:
            effect = f"alters only {starting[whole]}" if starting.get(whole) else "has no effect"
            messages[whole] = (
                f"The change of {whole} {effect}: the checkpoint holds {held[-1]}. Use a set or an "
                "edit after the checkpoint's time."
            )
    return list(messages.values())


def refusal(
    source: str, lines: Iterable[str], names: Iterable[str], causes: list[str]
) -> InputError:
    """The error for a deck that differs from the checkpoint `source`. `names` would allow that,
    and `causes` are what is known to have changed in its text, files and parameters."""
    since = f"Since that run: {'; '.join(causes[:_SHOWN])}.\n" if causes else ""
    return InputError(
        f"{source} is of an earlier run, and this deck differs from it:{_listed(list(lines))}\n"
        f'{since}Nothing has been changed. To start again, give restart="fresh" (--fresh), which '
        "sets the earlier run aside, or another directory. To keep the steps so far, and carry on "
        f"with the changes, give allow_changes={list(dict.fromkeys(names))[:_SHOWN]}."
    )


def compares_first_edits(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """Whether `check_changes` compares the very values of the edits before the first step."""
    counts = {ranks for deck in (old, new) for ranks, _ in deck.get("edits", {}).values()}
    parts = ("settings", "inputs", "digests")
    return len(counts) <= 1 and not any(changes(old, new, part) for part in parts)


def check_changes(
    old: Mapping[str, Any],
    new: Mapping[str, Any],
    allowed: tuple[str, ...],
    source: str,
    causes: list[str],
) -> list[str]:
    """Refuse changes that are not allowed. Returns lines for those that are."""
    found, files = changes(old, new, "settings"), changes(old, new, "inputs")
    sampled, defaults = changes(old, new, "digests"), _changed_defaults(old, new)
    refused = {name: line for name, line in found.items() if not is_allowed(name, allowed)}
    # An allowed change of a setting, a default or a file changes the sampled values too.
    for name, line in sampled.items():
        explained = [
            other for other in found | defaults if _covers(name, other) or _covers(other, name)
        ]
        by_file = any(is_allowed(file, allowed) for file in files)
        if not (explained or by_file or is_allowed(name, allowed)):
            refused[name] = line
    if refused or not sampled:
        refused |= {name: line for name, line in files.items() if not is_allowed(name, allowed)}
    remarks = list(defaults.values())
    if not (found or files or sampled) and (edits := _changed_edits(old, new)):
        if is_allowed(EDITS, allowed):
            return remarks + [f"Passed over, so the checkpoint's values stay: {e}" for e in edits]
        refused[EDITS] = "\n  ".join(edits)
    if refused:
        raise refusal(source, refused.values(), refused, causes)
    return remarks + [f"Allowed to change: {line}" for line in (sampled | found | files).values()]
