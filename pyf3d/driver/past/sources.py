"""All that a deck was run from, in short: its text, modules, files, parameters and command line."""

import os
from collections.abc import Mapping
from typing import Any

from pyf3d.driver.deck.launch_options import launch_options
from pyf3d.driver.past import deck_text
from pyf3d.hashes import short_hash
from pyf3d.io import broadcast, opened
from pyf3d.parallel.job.reports import users_frames

# A deck that names one of these may have learnt something that is in none of its sources.
_OUTSIDE = {*opened.UNSEEN_READERS, "subprocess", "sqlite3", "open_run", "stdin", "input", "urllib"}
_OUTSIDE |= {"exists", "isfile", "is_file", "glob", "listdir", "iterdir", "stat", "requests"}


def code_of(made_from: Mapping[str, Any]) -> dict[str, str]:
    """The text of the deck, of what it includes and of its modules, by path."""
    return broadcast.module_texts() | deck_text.texts(made_from)


def running() -> dict[str, Any]:
    """As `provenance`, but with no deck if that has only started another, as with `runpy`."""
    made_from = broadcast.provenance()
    scripts = [
        each.f_code.co_filename for each in users_frames() if each.f_code.co_name == "<module>"
    ]
    is_known = not scripts or os.path.normpath(scripts[0]) in deck_text.texts(made_from)
    return made_from if is_known else made_from | {"deck": None}


def words_of(made_from: Mapping[str, Any]) -> set[str]:
    return set().union(*map(deck_text.words, code_of(made_from).values()))


def sources(made_from: Mapping[str, Any]) -> dict[str, str]:
    """Short texts by name, from `running()`. Empty for a notebook, which has no one text."""
    if not made_from["deck"]:
        return {}
    found: dict[str, str] = {}
    code = {path: deck_text.digest(text) for path, text in code_of(made_from).items()}
    for path, checksum in sorted((made_from["opened"] | made_from["inputs"] | code).items()):
        is_deck = path == made_from["deck"]["path"]
        name = "the deck's text" if is_deck else os.path.basename(path)
        found[name] = f"#{short_hash(found.get(name, '') + checksum)}"
    for name, value in made_from["parameters"].items():
        found[f"the parameter {name}"] = repr(value)
    for name, digest in opened.environment(words_of(made_from)).items():
        found[f"the environment variable {name}"] = f"#{digest}"
    if others := launch_options().others:
        found["the command line"] = f"#{short_hash(ascii(others))}"
    return found


def is_complete(made_from: Mapping[str, Any]) -> bool:
    """Whether the `sources` are all that can have decided the values in this deck."""
    words = words_of(made_from)
    known = made_from["opened"] | made_from["inputs"] | code_of(made_from)
    unseen = (path for path in opened.named_files(words) if path not in known)
    return not words & _OUTSIDE and all(map(opened.is_written, unseen))
