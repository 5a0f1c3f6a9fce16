"""Calls a deck's function of position, whatever the order in which it names the axes."""

import inspect
from collections.abc import Callable
from typing import Any


def call_on_axes(function: Callable[..., Any], /, **coordinates: Any) -> Any:
    """An argument that is called x, y or z gets that coordinate, so `lambda z, y, x` means what it
    says. Arguments with other names get the rest, in order."""
    try:
        signature = inspect.signature(getattr(function, "pyfunc", function))  # of np.vectorize
        bound = signature.bind(*coordinates).arguments
    except (TypeError, ValueError):  # it has no signature, or the call will say what is wrong
        return function(*coordinates.values())
    names = [name for name in bound if isinstance(bound[name], str)]  # not a *rest
    named = {name: name.lower() for name in names if name.lower() in coordinates}
    if all(bound[name] == axis for name, axis in named.items()):
        return function(*coordinates.values())
    rest = [value for axis, value in coordinates.items() if axis not in named.values()]
    values = []
    for name in names:
        default = signature.parameters[name].default
        if name in named:
            values.append(coordinates[named[name]])
        else:
            values.append(rest.pop(0) if default is inspect.Parameter.empty else default)
    return function(*values, *(rest if len(names) < len(bound) else ()))
