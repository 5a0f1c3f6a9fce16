"""Input files: rank 0 reads, the others get the bytes by broadcast, and the run remembers what."""

import io
import os
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from pyf3d.errors import InputError, StorageError, nearest
from pyf3d.hashes import stream_checksum
from pyf3d.io import opened
from pyf3d.parallel.job import endings, session
from pyf3d.parallel.job.reports import is_installed

if TYPE_CHECKING:
    from pyf3d.parallel.world import World

PathLike = str | os.PathLike[str]

_deck_text: dict[str, str] = {}
_included: dict[str, str] = {}
_inputs: dict[str, str] = {}
_modules: dict[str, str] = {}
_module_texts: dict[str, str] = {}
_marks: dict[str, list[int] | None] = {}  # of the inputs and the modules, when they were read
_parameters: dict[str, Any] = {}
_modules_seen = 0  # the length of sys.modules when it was last searched


def locate(path: PathLike) -> Path:
    """The absolute path of an input: from the working directory, else from the deck's folder.

    A file that is in neither place is reported from the working directory. This touches the file
    system, so call it on rank 0 only.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A file's name must be a string or a path, not {path!r}.")
    given = Path(os.path.expanduser(path))
    deck = session.deck_path()
    if deck and not os.path.exists(given) and os.path.exists(Path(deck).parent / given):
        return Path(deck).parent / given
    return given.absolute()


def _why_missing(path: Path) -> str:
    try:
        close = nearest(path.name, set(os.listdir(path.parent)) - {path.name}, likeness=0.75)
    except OSError:
        close = None
    if close:
        return f"Did you mean '{close}'?"
    return "Check the name. A relative path starts at the working directory or the deck's folder."


def read_here(path: PathLike) -> tuple[Path, bytes]:
    """Where the file is, and its bytes, read by this process."""
    found = locate(path)
    try:
        return found, found.read_bytes()
    except FileNotFoundError:
        raise StorageError(f"The file {found} does not exist. {_why_missing(found)}") from None
    except IsADirectoryError:
        raise StorageError(f"{found} is a directory. Give the name of a file.") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise StorageError(
            f"The file {found} cannot be read: {reason}. Check its name and its permissions."
        ) from None


def checksum(data: bytes) -> str:
    """The digest that `record_input` expects."""
    return stream_checksum(io.BytesIO(data))


def read_located(world: "World", path: PathLike) -> tuple[Path, bytes]:
    """Collective. Where rank 0 found the file, and its bytes. No other rank opens it."""
    found, data = Path(), b""
    with world.agreeing():
        if world.rank == 0:
            found, data = read_here(path)
            record_input(world, found, checksum(data))
    return Path(world.broadcast(str(found))), world.broadcast_bytes(data)


def record_input(world: "World", path: PathLike, digest: str) -> None:
    """Note an input's checksum for `provenance`. Not collective: only rank 0's call counts."""
    if world.rank == 0:
        found = str(locate(path))
        _inputs[found] = digest
        _marks[found] = opened.mark(found)


def _as_text(source: bytes) -> str:
    from importlib.util import decode_source

    try:
        return decode_source(source)
    except (SyntaxError, UnicodeError):
        return source.decode(errors="replace")


def record_deck(path: str, source: bytes) -> None:
    _deck_text[path] = _as_text(source)


def record_included(path: str, source: bytes) -> None:
    _included[path] = _as_text(source)


def record_parameters(values: dict[str, Any]) -> None:
    _parameters.update(values)


def _record_own_modules() -> None:
    """Note the checksums of the user's modules that the deck has imported."""
    global _modules_seen
    if _modules_seen == len(sys.modules):
        return
    _modules_seen = len(sys.modules)
    for name, module in list(sys.modules.items()):
        path = vars(module).get("__file__") if type(module) is ModuleType else None
        is_own = path and path.endswith(".py") and not is_installed(path)
        if path and is_own and name not in ("__main__", "__mp_main__") and path not in _modules:
            with suppress(OSError):
                _marks[path] = opened.mark(path)
                source = Path(path).read_bytes()
                _modules[path] = checksum(source)
                _module_texts[path] = _as_text(source)


def module_texts() -> dict[str, str]:
    """The text of each of the "modules" that `provenance` has given."""
    return dict(_module_texts)


def marks() -> dict[str, list[int] | None]:
    """The size and the time of change that each input and module had when it was noted."""
    return dict(_marks)


def provenance() -> dict[str, Any]:
    """What the run was made from, fit for JSON. Not collective; complete on rank 0 only.

    "deck" is None or {"path", "text"}; "included" maps paths to texts, and "parameters" names to
    values. "inputs", the user's "modules" and the files that the deck has "opened" for itself map
    paths to checksums.
    """
    watch = endings.current_watch()
    path = None if watch and watch.rank else session.deck_path()  # only rank 0 may open files
    if path:
        _record_own_modules()
    if path and path not in _deck_text:
        try:
            record_deck(path, Path(path).read_bytes())
        except OSError:
            path = None
    return {
        "deck": {"path": path, "text": _deck_text[path]} if path else None,
        "included": dict(_included),
        "parameters": dict(_parameters),
        "inputs": dict(_inputs),
        "modules": dict(_modules),
        "opened": {name: each.checksum for name, each in opened.files().items()} if path else {},
    }
