"""The keywords that every physics package's Simulation shares, checked."""

import copy
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from pyf3d import units
from pyf3d.driver.job.placing import as_placement
from pyf3d.errors import InputError, nearest
from pyf3d.files import absolute
from pyf3d.io.filesystem import as_filesystem


def _path_text(value: Any, name: str, example: str) -> str:
    text = os.fspath(value) if isinstance(value, str | os.PathLike) else None
    if not isinstance(text, str) or not text.strip() or "\0" in text:
        raise InputError(f"{name} must be {example}, not {value!r}.")
    return text


def as_directory(value: Any, name: str, example: str) -> Path:
    return absolute(_path_text(value, name, example))


def _restart(value: Any) -> str:
    example = '"auto", "fresh", a checkpoint\'s name, or the path of a checkpoint or of a run'
    text = _path_text(value, "restart", example)
    if isinstance(value, str) and text.lower() in ("auto", "fresh"):
        return text.lower()
    close = nearest(text, ("auto", "fresh"))
    if close and text.isalpha() and not os.path.exists(text):
        raise InputError(f"restart must be {example}, not {text!r}. Did you mean '{close}'?")
    return text


def _names(value: Any) -> tuple[str, ...]:
    if value is None or isinstance(value, bool):
        return ("all",) if value else ()
    names = [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)
    if not all(isinstance(name, str) for name in names):
        raise InputError(
            f'allow_changes takes names of settings, such as ["beams[0].intensity"], not {value!r}.'
        )
    return tuple(sorted(names))


class Options:
    def __init__(
        self,
        directory: Any,
        random_seed: Any,
        ranks: Any,
        threads: Any,
        filesystem: Any,
        restart: Any,
        allow_changes: Any,
        placement: Any,
    ) -> None:
        self.directory: Path | None = None
        if directory is not None:
            example = "a folder's path, or None for no files"
            self.directory = as_directory(directory, "directory", example)
        self.random_seed = units.whole(random_seed, "random_seed", 0)
        self.ranks: tuple[int, int, int] | None = None
        if ranks is not None:
            name = "ranks=(np, nq, nr)"
            across, down, along = (units.whole(n, name) for n in units.items(ranks, name, 3))
            self.ranks = (across, down, along)
        self.threads = None if threads is None else units.whole(threads, "threads")
        self.filesystem = as_filesystem(filesystem)
        self.restart = _restart(restart)
        self.allow_changes = _names(allow_changes)
        self.placement = as_placement(placement)
        self.picture = True  # whether the run ends by drawing summary.png

    @property
    def named_start(self) -> str | None:
        """The checkpoint or the run that `restart` names, if it names one."""
        return None if self.restart in ("auto", "fresh") else self.restart

    @property
    def deck_reader(self) -> int:
        """The run's rank that has read the deck: the job's rank 0, wherever that is placed."""
        return self.placement.index(0) if self.placement else 0

    def without_directory(self) -> Self:
        """Return a copy for a run that neither reads nor writes a directory."""
        options = copy.copy(self)
        options.directory = None
        options.restart = "auto"
        options.allow_changes = ()
        return options
