"""A deck's values and calls as text that is the same in every process, and in every release."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

from pyf3d.description import Description, has_default, stated
from pyf3d.driver.restart.first_defaults import BY_CLASS
from pyf3d.errors import InputError
from pyf3d.hashes import short_hash


def _lasting_arguments(description: Description) -> dict[str, Any]:
    """The arguments in a form that neither a new argument nor a changed default alters.

    One of release 0.1.0 that is left out has the default of that release. A later one is listed
    only if it is stated, and differs from the default that it first had.
    """
    names = [kind.__name__ for kind in type(description).__mro__]
    first = next((BY_CLASS[name] for name in names if name in BY_CLASS), {})
    given, lasting = stated(description), {}
    for field in dataclasses.fields(description):
        name = field.name
        if name in first:
            lasting[name] = given.get(name, first[name])
        elif name in given and "first_default" in field.metadata:
            if given[name] != field.metadata["first_default"]:
                lasting[name] = given[name]
        elif not has_default(description, name):
            lasting[name] = given[name]
    return lasting


def portable(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"({', '.join(map(portable, value))})"
    if isinstance(value, dict):
        return portable(sorted((str(key), portable(item)) for key, item in value.items()))
    if isinstance(value, Description):
        shown = (f"{name}={portable(item)}" for name, item in _lasting_arguments(value).items())
        return f"{type(value).__name__}({', '.join(shown)})"
    if callable(value):
        return str(getattr(value, "__qualname__", type(value).__name__))
    if type(value).__module__ == "numpy" and hasattr(value, "tobytes"):
        return portable(value.tolist()) if value.size <= 8 else short_hash(value.tobytes())
    return re.sub(r" at 0x[0-9a-f]+>", ">", repr(value))


def check_settings(settings: Any, call: str) -> None:
    if not isinstance(settings, Mapping) or not all(isinstance(key, str) for key in settings):
        raise InputError(
            f'{call} takes a dict, such as {{"beams[0].intensity": 1e15}}, not {settings!r}.'
        )


def set_call(settings: Mapping[str, Any]) -> str:
    """How the log words a change of settings."""
    given = ", ".join(f"{key!r}: {portable(settings[key])}" for key in sorted(settings))
    return f"sim.set({{{given}}})"
