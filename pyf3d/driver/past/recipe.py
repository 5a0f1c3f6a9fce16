"""The recipe of a function or an edit: its code, and every value that it reads from outside.

Two with the same recipe do the same to the same run. A recipe is short texts by name, such as
{"its code": "#9f...", "p.limit": "0.05"}, so a difference can be named. It is stored
(io/run-format.md). Making one runs none of the deck's code.
"""

import argparse
import functools
import importlib.util
import os
import sys
from collections import ChainMap, deque
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from types import (
    BuiltinFunctionType,
    FrameType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from pyf3d.description import Description, stated
from pyf3d.driver.deck.parameters import Parameters
from pyf3d.driver.past.bytecode import ANY_KEY, Reading, read_block, read_function
from pyf3d.driver.past.parts import ARRAY, CODE, UNKNOWN, of_array, of_files, of_scalar
from pyf3d.hashes import short_hash
from pyf3d.io import opened
from pyf3d.parallel.job.reports import is_installed

_MOST_PARTS = 200  # any further ones are recorded together
_DEEPEST = 16
_LARGEST_LAZY = 1 << 28  # bytes: a larger array that may lie on disk is not read
_MANY = 16  # numbers in a list, from which it is quicker to take them as an array
# Other libraries' objects, such as files, figures and communicators, count only by their type.
_HOLD_NUMBERS = {"numpy", "scipy", "xarray", "pandas", "pint", "astropy"}
_HOLD_NUMBERS |= {"random", "fractions", "decimal", "itertools", "operator"}
_WRITING = {"w", "a", "r+", "x", "to_netcdf"}  # code with one of these may name its own output
_REACH_ANY_NAME = {"getattr", "vars", "__dict__", "asdict", "astuple", "attrgetter", "eval"}


@dataclass
class Recipe:
    parts: dict[str, str] = field(default_factory=dict)
    steers: bool = False  # it may call sim.set or sim.edit
    user_keys: set[str] = field(default_factory=set)  # of sim.user
    # What it could share with another function: variables' names, and the ids of containers.
    reads: set[str | int] = field(default_factory=set)
    writes: set[str | int] = field(default_factory=set)
    writes_user: bool = False

    def feeds(self, other: "Recipe") -> bool:
        """Whether it may change something that the other reads."""
        through_user = self.writes_user and overlap(self.user_keys, other.user_keys)
        return through_user or bool(self.writes & other.reads)


def overlap(keys: set[str], others: set[str]) -> bool:
    """Whether two sets of keys of sim.user may have one in common."""
    return bool(keys and others and (keys & others or ANY_KEY in keys | others))


def _package(value: Any) -> str:
    return str(getattr(value, "__module__", None)).partition(".")[0]


def _is_by_user(method: Any) -> bool:
    """Whether it is a function of the user's, and not one that `dataclass` or a library made."""
    file = method.__code__.co_filename if isinstance(method, FunctionType) else "<string>"
    return file != "<string>" and not is_installed(file)


class _Walk:
    """Follows names from a piece of code to all that it can reach.

    Of the parameters, a module or an object it takes only the attributes that the code names, so
    a callback that reads `p.limit` does not depend on `p.until`.
    """

    def __init__(
        self, user: dict[str, Any], passed_over: Collection[str] = (), package: str = "pyf3d"
    ) -> None:
        self.recipe = Recipe()
        self.fields: Collection[int] = ()  # the ids of the arrays that edits have handed out
        self._user = user
        self._in_user = {id(value): key for key, value in user.items() if _is_container(value)}
        self._in_user[id(user)] = ANY_KEY
        self._passed_over = passed_over
        # An installed package counts as the user's own if the function itself comes from it.
        is_library = package in ("pyf3d", *_HOLD_NUMBERS) or package in sys.stdlib_module_names
        self._package = None if is_library else package
        self._seen: dict[Any, Any] = {}  # holds each object, so that its id stays its own
        self._labels: set[str] = set()
        self._words: set[str] = set()  # the attributes and the strings that the code has named
        self._writes_in_place = False
        self._unread: list[tuple[str, dict[str, Any]]] = []  # attributes that no code has named

    def _is_new(self, value: Any, *more: Any) -> bool:
        key = (id(value), *more)
        is_new = key not in self._seen
        self._seen[key] = value
        return is_new

    def _is_users(self, value: FunctionType | ModuleType | type) -> bool:
        if isinstance(value, FunctionType):
            return not is_installed(value.__code__.co_filename) or _package(value) == self._package
        name = value.__name__ if isinstance(value, ModuleType) else value.__module__
        root = name.partition(".")[0]
        if root in ("__main__", self._package) or name not in sys.modules:
            return True
        path = vars(sys.modules[name]).get("__file__")
        return isinstance(path, str) and not is_installed(path)

    def add(self, label: str, value: Any) -> None:
        while label in self._labels:
            label += "'"
        self._labels.add(label)
        if label in self._passed_over:
            self._note_container(value)
            return
        try:
            self.recipe.parts[label] = self._text(label, value, 0)
        except Exception:  # an object may refuse in any way, and that must not end the run
            self.recipe.parts[label] = type(value).__name__

    def code(self, label: str, reading: Reading, scope: Mapping[str, Any]) -> None:
        """Add a piece of code, and the variables that it finds in `scope`."""
        recipe = self.recipe
        if label in recipe.parts:
            label = f"{label} ({len(recipe.parts)})"
        recipe.parts[label] = f"#{reading.digest}"
        recipe.steers |= reading.steers
        recipe.user_keys |= reading.user_keys
        recipe.writes |= reading.assigned
        self._writes_in_place |= reading.writes
        self._words |= reading.words
        for name, keys in reading.variables:
            self._words |= {name} & {*_REACH_ANY_NAME, "getenv", "environ"}
            recipe.reads.add(name)
            if name not in scope:
                continue
            value, path = scope[name], name
            for key in keys:
                if type(value) is not dict or value is self._user or key not in value:
                    break
                self._note_container(value)
                value, path = value[key], f"{path}[{key!r}]"
            if self._is_new(value, "as", path):
                self.add(path, value)
        for name in sorted(reading.imports):
            self._import(name)

    def _import(self, name: str) -> None:
        """A module that is imported inside a function may not be loaded yet, so its file counts."""
        root = name.partition(".")[0]
        self._words.add(root)
        if root in ("", "pyf3d", *_HOLD_NUMBERS) or root in sys.stdlib_module_names:
            return
        with suppress(ImportError, ValueError, OSError, SyntaxError):
            path = getattr(importlib.util.find_spec(root), "origin", None)
            if path and not is_installed(path):
                reading = read_function(compile(Path(path).read_bytes(), path, "exec"))
                self.code(f"the module {root}", reading, {})

    def function(self, label: str, function: FunctionType) -> None:
        code, cells = function.__code__, {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # it has not been assigned yet
                cells[name] = cell.cell_contents
        self.code(label, read_function(code), ChainMap(cells, function.__globals__))
        positional = reversed(code.co_varnames[: code.co_argcount])
        defaults = dict(zip(positional, reversed(function.__defaults__ or ()), strict=False))
        for name, value in (defaults | (function.__kwdefaults__ or {})).items():
            self.add(name, value)
        self._unread.append((function.__name__, dict(vars(function))))

    def _note_container(self, value: Any) -> bool:
        """Returns whether it is a part of sim.user, which is recorded by its key."""
        if _is_container(value):
            self.recipe.reads.add(id(value))
        if id(value) in self._in_user:
            self.recipe.user_keys.add(self._in_user[id(value)])
        return id(value) in self._in_user

    def _joined(self, label: str, items: Iterable[tuple[Any, Any]], depth: int) -> str:
        texts = [f"{key!r}:{self._text(f'{label}[{key!r}]', v, depth + 1)}" for key, v in items]
        unknown = f"{UNKNOWN} " if any(f":{UNKNOWN}" in text for text in texts) else ""
        return f"{unknown}#{short_hash(','.join(texts))}"

    def _text(self, label: str, value: Any, depth: int) -> str:
        if id(value) in self.fields:
            return "a field"
        if isinstance(value, np.ndarray | np.generic) and not value.ndim:
            value = value.item()
        if text := of_scalar(value):
            return text
        if isinstance(value, str | bytes | PurePath):  # it may be a secret, so it is not shown
            text = os.fsdecode(value)
            self._words.add(text)
            return f"#{short_hash(os.path.basename(text) if os.path.isabs(text) else text)}"
        if depth > _DEEPEST or (depth and id(value) in self._in_user):
            self._note_container(value)
            return "..."
        if not label.startswith("sim.user[") and self._note_container(value):
            return "a part of sim.user"
        if _is_container(value) and depth and not self._is_new(value, label.partition("[")[0]):
            return "..."
        if isinstance(value, np.memmap) and value.filename and value.nbytes > _LARGEST_LAZY:
            return f"{ARRAY}{value.shape} #{opened.checksum(str(value.filename))}"
        if isinstance(value, np.ndarray) and value.dtype.kind not in "OT":
            unit = getattr(value, "unit", "")  # of an Astropy quantity
            return f"{of_array(np.asarray(value))} {unit}".rstrip()
        if isinstance(value, list | tuple | deque | np.ndarray):
            if len(value) > _MANY and set(map(type, value)) <= {float, int, np.float64}:
                return of_array(np.array(value, float)).removeprefix(ARRAY)
            return self._joined(label, enumerate(value), depth)
        if isinstance(value, dict):
            keys = (key if isinstance(key, str) else self._text("", key, depth) for key in value)
            return self._joined(label, zip(keys, value.values(), strict=True), depth)
        if isinstance(value, set | frozenset):
            texts = sorted(self._text(label, item, depth + 1) for item in value)
            return f"#{short_hash(','.join(texts))}"
        return self._of_object(label, value, depth)

    def _of_object(self, label: str, value: Any, depth: int) -> str:
        kind = type(value)
        if isinstance(value, FunctionType) and self._is_users(value):
            if self._is_new(value):
                self.function(f"the code of {value.__name__}" if label else CODE, value)
            return f"the function {value.__name__}" if label else ""
        if isinstance(value, MethodType):
            self.recipe.steers |= value.__name__ in ("set", "edit") and _package(value) == "pyf3d"
            owner = self._text(label or "self", value.__self__, depth + 1)
            return f"{self._text(label, value.__func__, depth + 1)} of {owner}"
        if isinstance(value, functools.partial):
            for name, given in (*enumerate(value.args, 1), *value.keywords.items()):
                self.add(name if isinstance(name, str) else f"argument {name}", given)
            return self._text(label, value.func, depth + 1)
        if isinstance(value, staticmethod | classmethod | property | functools.cached_property):
            held = (getattr(value, name, None) for name in ("__func__", "fget", "func"))
            return self._text(label, next(filter(None, held), None), depth + 1)
        if isinstance(value, Description):
            return self._joined(label, [(kind.__name__, stated(value))], depth)
        if isinstance(value, ModuleType | type) and self._is_users(value):
            if self._is_new(value):
                self._attributes(label, value)
            return value.__name__
        if isinstance(value, FunctionType | BuiltinFunctionType | ModuleType | type | np.ufunc):
            is_module = isinstance(value, ModuleType)
            self._words.add(value.__name__ if is_module else _package(value))
            inner = vars(value).get("__wrapped__") if isinstance(value, FunctionType) else None
            return self._text(label, inner, depth + 1) if inner else value.__name__
        if isinstance(value, Parameters | SimpleNamespace | argparse.Namespace) or (
            _package(kind) != "pyf3d" and self._is_users(kind)
        ):
            if self._is_new(value):
                self.recipe.reads |= set() if isinstance(value, Parameters) else {id(value)}
                self._attributes(label or "self", value)
            return kind.__name__
        with suppress(Exception):  # a library's object may refuse in any way
            return self._of_library_object(label, value, depth)
        return kind.__name__

    def _of_library_object(self, label: str, value: Any, depth: int) -> str:
        package, name = _package(type(value)), type(value).__name__
        if package == "functools" or isinstance(value, np.vectorize):
            return self._text(label, getattr(value, "pyfunc", None) or value.__wrapped__, depth + 1)
        if package not in _HOLD_NUMBERS or not self._is_new(value, label.partition("[")[0]):
            return name
        if name == "DataArray" and value.nbytes > _LARGEST_LAZY:
            return f"{ARRAY}{value.shape} #"
        if name in ("DataArray", "DataFrame", "Series"):
            return self._text(label, value.values, depth + 1)
        if package == "pint":
            return self._joined(label, [(str(value.units), value.magnitude)], depth)
        return self._joined(label, enumerate(value.__reduce_ex__(4)[1:3]), depth)

    def _attributes(self, label: str, value: Any) -> None:
        found: dict[str, Any] = {}
        if not isinstance(value, ModuleType):
            for kind in reversed((value if isinstance(value, type) else type(value)).__mro__):
                if _package(kind) in _HOLD_NUMBERS:  # whose code may read any of them
                    self._words |= set(getattr(value, "__dict__", ()))
                elif _package(kind) != "pyf3d" and self._is_users(kind):
                    found |= vars(kind)
            for name, slot in list(found.items()):
                if isinstance(slot, MemberDescriptorType) and not isinstance(value, type):
                    found[name] = getattr(value, name, None)
        if not isinstance(value, type):
            found |= getattr(value, "__dict__", {})
        for name in [name for name in found if name.startswith("__") and name.endswith("__")]:
            method = found.pop(name)  # Python calls these without their being named
            is_past = name in ("__init__", "__post_init__") and not isinstance(value, type)
            if name == "__call__" or (_is_by_user(method) and not is_past):
                self.add(f"{label}.{name}", method)
        self._unread.append((label, found))

    def finish(self, with_files: bool = True) -> Recipe:
        """Add the attributes and the keys of sim.user that the code names, and so on from those."""
        recipe = self.recipe
        keys: set[str] = set()
        count = -1
        while count != len(self._labels):  # until a round adds nothing
            count = len(self._labels)
            takes_all = bool(self._words & _REACH_ANY_NAME)
            for label, unread in self._unread:
                for name in [name for name in unread if takes_all or name in self._words]:
                    self.add(f"{label}.{name}", unread.pop(name))
            for key, value in self._user.items():
                if key not in keys and overlap({key}, recipe.user_keys):
                    keys.add(key)
                    self.add(f"sim.user[{key!r}]", value)
        for name, digest in opened.environment(self._words).items():
            recipe.parts[f"the environment variable {name}"] = f"#{digest}"
        if with_files and self._words & opened.UNSEEN_READERS and not self._words & _WRITING:
            recipe.parts |= of_files(opened.named_files(self._words))
        if self._writes_in_place:
            recipe.writes |= {each for each in recipe.reads if isinstance(each, int)}
        recipe.writes_user = self._writes_in_place and bool(recipe.user_keys)
        parts = [(name, text) for name, text in recipe.parts.items() if name and text]
        recipe.parts = dict(parts[:_MOST_PARTS])
        if rest := parts[_MOST_PARTS:]:
            recipe.parts["its other values"] = f"#{short_hash(ascii(rest))}"
        return recipe


def _is_container(value: Any) -> bool:
    return isinstance(value, list | dict | set | deque | np.ndarray)


def of_function(
    function: Any, user: dict[str, Any], passed_over: Collection[str] = (), with_files: bool = True
) -> Recipe:
    """`user` is sim.user. The values that are `passed_over` are left out, however large."""
    inner = function.func if isinstance(function, functools.partial) else function
    walk = _Walk(user, passed_over, _package(inner))
    walk.add("", function)
    walk.recipe.parts["its kind"] = walk.recipe.parts.get("", "")
    return walk.finish(with_files)


def of_block(frame: FrameType | None, user: dict[str, Any], fields: Collection[int]) -> Recipe:
    """Of the body of the `with` statement that this frame is entering. If the body only yields,
    as in a context manager of the deck's own, that of the statement which uses it counts too.

    `fields` are the ids of the arrays that edits have handed out."""
    walk = _Walk(user)
    walk.fields = fields
    while frame:
        if frame.f_globals.get("__name__") != "contextlib":
            reading = read_block(frame.f_code, frame.f_lasti)
            walk.code(CODE, reading, ChainMap(dict(frame.f_locals), frame.f_globals))
            if not reading.yields:
                break
        frame = frame.f_back
    return walk.finish()


def of_class(kind: type, passed_over: Collection[str]) -> Recipe:
    """Of the methods that the user has written for a class, which pyf3d may call."""
    walk = _Walk({})
    for owner in reversed(kind.__mro__):
        for name, member in vars(owner).items():
            method = getattr(member, "fget", None) or getattr(member, "__func__", member)
            if name not in passed_over and _is_by_user(method):
                walk.add(f"{owner.__name__}.{name}", method)
    return walk.finish()


def of_values(values: Mapping[str, Any], user: dict[str, Any]) -> Recipe:
    walk = _Walk(user)
    for name, value in values.items():
        walk.add(name, value)
    return walk.finish()


def of_user(keys: Iterable[str], user: dict[str, Any]) -> Recipe:
    """Of some entries of sim.user."""
    walk = _Walk(user)
    walk.recipe.user_keys = set(keys)
    return walk.finish()
