"""File-system profiles, and the deck's own choices of how output is written."""

import dataclasses
import os
import re
import subprocess
import tomllib
from collections.abc import Callable
from dataclasses import KW_ONLY
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyf3d import units
from pyf3d.description import Description
from pyf3d.errors import InputError, suggestion
from pyf3d.files import decode_text
from pyf3d.io.durable import make_directory
from pyf3d.io.strategies.scheme import DIRECTORIES, STRATEGIES, Scheme
from pyf3d.io.versions import refuse_newer

if TYPE_CHECKING:
    from pyf3d.parallel.world import World

FORMAT_VERSION = 1
PURPOSES = ("planes", "snapshots", "checkpoints")
_CHOICES = [field.name for field in dataclasses.fields(Scheme)]
_LEAST = {
    "group": 1,
    "writers": 0,
    "directory_entries": 4,
    "message_bytes": 1,
    "stripe_count": -1,
    "stripe_bytes": 0,
}
_LARGEST_PROFILE = 1 << 14  # bytes: tomllib takes memory as the square of a dotted key's length


def _checked(name: str, value: Any, where: str) -> Any:
    """The value of one choice, or an error that says what it may be."""
    if name not in _CHOICES:
        raise InputError(f"{where} has no setting '{name}'. {suggestion(name, _CHOICES)}")
    if name in ("strategy", "directories"):
        choices = STRATEGIES if name == "strategy" else DIRECTORIES
        return units.choice(value, choices, f"{where}: {name}")
    if name == "group" and callable(value):
        return value
    if name == "group" and isinstance(value, str) and not value.strip()[:1].isdigit():
        return units.choice(value, ("node",), f"{where}: group (or a number of ranks)")
    others = ' (or "node", or a function of the rank)' if name == "group" else ""
    number = units.whole(value, f"{where}: {name}{others}", _LEAST[name])
    if name == "stripe_bytes" and number % 65536:
        raise InputError(f"{where}: stripe_bytes must be a multiple of 65536, not {value}.")
    return number


class FileSystem(Description):
    """How output is written: a profile, and any choices that overrule it.

    Give it to ``Simulation(filesystem=...)``. Making one is not collective and reads nothing.

    profile: "auto" (by the file system's type), a name such as "lustre", or a TOML file's path.
    strategy: for dumps. "n-to-m": each group's leader writes what its members send. "baton": the
        members take turns at the group's file. "n-to-n": a file a rank. "n-to-1": one file, by
        collective MPI-IO.
    group: "node", a number of consecutive ranks, or a function that gives a rank's group label.
    directories: "per-group" gives each group its own; "shared" gives each dump one.
    writers: how many may write at once; 0 is no limit.
    directory_entries: the most entries that a directory of dumps should hold.
    message_bytes: the largest message of "n-to-m", which bounds the memory that it takes.
    stripe_count, stripe_bytes: Lustre's striping; 0 leaves it alone, and a count of -1 is all.
    checkpoint_strategy: as `strategy`, for checkpoints.

    The shipped profiles are "local", "lustre", "gpfs", "panasas" and "nfs". All write dumps by
    "n-to-m" with a group for each node, and checkpoints by "n-to-n". Those for shared file systems
    are starting points, and have not been measured there. io/README.md lists their values, and
    gives the format of a profile of your own.

    By default a directory holds 1000 entries, and a limit of L holds for up to L(L - 2) dumps. A
    message is by default at most 64 MiB, and a leader holds one at a time. A larger part is
    streamed in messages of about 1 MiB, up to 16 MiB ahead. Stripes are set with `lfs setstripe`
    and as MPI-IO hints.

    A run's dumps/, checkpoints/ and history/ may each be a link to a folder on another file system.
    What a resume sets aside is then copied back to the run's directory. A fresh start keeps the
    link, and leaves the earlier output on that file system in .set-aside/, with a link to it from
    set-aside/.

    >>> import pyf3d as pf
    >>> pf.FileSystem("gpfs", strategy="n-to-m", group=32, writers=64).group
    32
    """

    profile: str | os.PathLike = "auto"
    _: KW_ONLY
    strategy: str | None = None
    group: str | int | Callable[[int], int | str] | None = None
    directories: str | None = None
    writers: int | None = None
    directory_entries: int | None = None
    message_bytes: int | None = None
    stripe_count: int | None = None
    stripe_bytes: int | None = None
    checkpoint_strategy: str | None = None

    def _validate(self) -> None:
        if not isinstance(self.profile, str | os.PathLike):
            raise InputError(
                "filesystem must be a profile's name such as \"gpfs\", a profile's path, or "
                f"pf.FileSystem(...), not {self.profile!r}."
            )
        self.profile = os.fspath(self.profile)
        for name in [*_CHOICES, "checkpoint_strategy"]:
            if (value := getattr(self, name)) is not None:
                setattr(self, name, _checked(name.removeprefix("checkpoint_"), value, "FileSystem"))


def site_folders() -> list[Path]:
    """Where a site or a user keeps profiles, in the order in which they are searched."""
    named = os.environ.get("PYF3D_PROFILES", "").split(os.pathsep)
    home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return [*(Path(folder) for folder in named if folder), Path(home) / "pyf3d" / "profiles"]


def _known_profiles() -> dict[str, Path]:
    from pyf3d.native import SHARE

    known: dict[str, Path] = {}
    for folder in [*site_folders(), SHARE / "io"]:
        for path in sorted(folder.glob("*.toml")) if os.path.isdir(folder) else ():
            known.setdefault(path.stem.lower(), path)
    return known


def read_profile(path: Path) -> dict[str, Any]:
    """A profile's "types", and its checked choices for each purpose."""
    from pyf3d.native import SHARE

    try:
        with open(path, "rb") as file:
            data = file.read(_LARGEST_PROFILE + 1)
        if len(data) > _LARGEST_PROFILE:
            raise InputError(f"{path} is over 16 KiB, too large for a file-system profile.")
        is_own = path.parent == SHARE / "io"  # then it is UTF-8, and a run needs no chardet
        table = tomllib.loads(data.decode() if is_own else decode_text(data))
    except OSError as error:
        raise InputError(f"Cannot read the profile {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"The profile {path} is not valid TOML: {error}.") from None
    version, types = table.pop("version", FORMAT_VERSION), table.pop("types", [])
    if type(version) is not int or version < 1:
        raise InputError(f"{path}: version is the format's, {FORMAT_VERSION}; not {version!r}.")
    refuse_newer(path, version, FORMAT_VERSION)
    if not isinstance(types, list) or not all(isinstance(kind, str) for kind in types):
        raise InputError(f'{path}: types must be a list of names, such as ["lustre"].')
    sections = {purpose: table.pop(purpose, {}) for purpose in PURPOSES}
    for name, value in table.items():
        if isinstance(value, dict):
            raise InputError(f"{path} has no section [{name}]. {suggestion(name, PURPOSES)}")
    profile: dict[str, Any] = {"types": types}
    for purpose, section in sections.items():
        if not isinstance(section, dict):
            raise InputError(f"{path}: write {purpose} as a section, [{purpose}].")
        default = {"strategy": "n-to-n" if purpose == "checkpoints" else "n-to-m"}
        shared = {k: v for k, v in table.items() if (purpose, k) != ("checkpoints", "strategy")}
        choices = default | shared | section
        profile[purpose] = {k: _checked(k, value, str(path)) for k, value in choices.items()}
    return profile


def filesystem_type(directory: Path, mounts: Path = Path("/proc/self/mounts")) -> str:
    """The type of the file system that holds, or will hold, the directory; "" if not known."""
    place, deepest, kind = Path(os.path.realpath(directory)), -1, ""
    try:
        lines = mounts.read_text(errors="surrogateescape").splitlines()
    except OSError:
        return kind
    for words in (words for line in lines if len(words := line.split(" ")) > 2):
        point = Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), words[1]))
        if place.is_relative_to(point) and len(point.parts) >= deepest:
            deepest, kind = len(point.parts), words[2]
    return kind


def find_profile(name: str, directory: Path) -> dict[str, Any]:
    if name.endswith(".toml") or os.sep in name:
        return read_profile(Path(name).expanduser())
    known = _known_profiles()
    if name.lower() == "auto":
        kind = filesystem_type(directory)
        profiles = map(read_profile, known.values())
        return next((p for p in profiles if kind in p["types"]), None) or read_profile(
            known["local"]
        )
    if name.lower() not in known:
        raise InputError(
            f"There is no file-system profile '{name}'. {suggestion(name, ['auto', *known])} "
            "A profile's path ends in .toml."
        )
    return read_profile(known[name.lower()])


def as_filesystem(given: Any) -> FileSystem:
    """What `Simulation(filesystem=...)` was given, checked as far as it can be without a read."""
    return given if isinstance(given, FileSystem) else FileSystem(given)


def choose_scheme(world: "World", filesystem: Any, directory: Path, purpose: str) -> Scheme:
    """Collective. The scheme for one of PURPOSES. Only rank 0 reads the profile."""
    given = as_filesystem(filesystem)
    choices = world.on_root(lambda: find_profile(str(given.profile), directory)[purpose])
    own = {name: getattr(given, name) for name in _CHOICES}
    if purpose == "checkpoints":
        own["strategy"] = given.checkpoint_strategy
    elif given.group is not None and choices["strategy"] in ("n-to-n", "n-to-1"):
        choices = choices | {"strategy": "n-to-m"}  # who names groups means to have them
    return Scheme(**choices | {name: value for name, value in own.items() if value is not None})


def make_striped(directory: Path, scheme: Scheme, world: "World") -> None:
    """On rank 0. Make the directory, and have Lustre stripe all that is later made in it."""
    make_directory(directory)
    options = {"-c": scheme.stripe_count, "-S": scheme.stripe_bytes}
    words = [str(word) for option in options.items() if option[1] for word in option]
    if not words:
        return
    command = ["lfs", "setstripe", *words, os.path.abspath(directory)]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60
        )
        reason = (done.stderr.strip() or f"status {done.returncode}") if done.returncode else None
    except (OSError, subprocess.TimeoutExpired) as error:
        reason = str(error)
    if reason is not None and filesystem_type(directory) in ("lustre", ""):
        world.warn(f"{directory} keeps its default striping: `lfs setstripe` failed ({reason}).")
