"""A deck's parameters, and how the text of a `--set` becomes the value of one."""

import ast
import math
import numbers
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from pyf3d import units
from pyf3d.driver.deck.launch_options import launch_options
from pyf3d.errors import InputError, UnknownAttributeError, UnknownNameError, suggestion
from pyf3d.io.broadcast import record_parameters

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_WITH_UNIT = re.compile(rf"(?>{_NUMBER})(\s*)(?:[^\W\d_]|[/%°]|1/).*")
_TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True)
_TRUTH |= dict.fromkeys(("false", "no", "off", "0"), False)


def _number(text: str, whole: bool) -> int | float | str:
    """Parse a number. One with a unit stays text, for whatever takes it to convert."""
    if _WITH_UNIT.fullmatch(text) and not re.fullmatch(rf"{_NUMBER}[eE]", text):
        units.split(text, "--set")  # refuses a unit that does not exist
        return text
    if whole and re.fullmatch(r"[-+]?\d+", text):
        return int(text)
    value = float(text)
    if math.isnan(value):
        raise ValueError(text)
    return int(value) if whole and value.is_integer() and abs(value) < 2**53 else value


def _literal(text: str) -> Any:
    if text.lower() in ("none", "true", "false"):
        return _TRUTH.get(text.lower())
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text


def _sequence(text: str, default: Sequence[Any]) -> list[Any]:
    if any(isinstance(item, list | tuple | dict) for item in default):
        if not isinstance(nested := _literal(text), list | tuple):
            raise ValueError(text)
        return list(nested)
    if text[:1] + text[-1:] in ("()", "[]"):
        text = text[1:-1]
    items = [item.strip().strip("'\"") for item in text.split(",")]
    if not items[-1]:
        items.pop()
    models = default if len(default) == len(items) else [next(iter(default), None)] * len(items)
    return [_convert(item, model) for item, model in zip(items, models, strict=True)]


def _convert(given: str, default: Any) -> Any:
    """Convert the text to the default's kind of value, or raise ValueError or KeyError."""
    text = given.strip()
    if getattr(default, "ndim", None) == 0 and not hasattr(default, "unit"):
        default = default.item()
    if isinstance(default, bool):
        return _TRUTH[text.lower()]
    if isinstance(default, complex):
        return complex(text)
    if isinstance(default, numbers.Real):
        return _number(text, isinstance(default, numbers.Integral))
    if hasattr(default, "unit") or hasattr(default, "units"):
        return type(default)(_number(text, False))
    if default is None or (isinstance(default, str) and default == "auto"):
        return _literal(text)
    if isinstance(default, str):
        quantity = _WITH_UNIT.fullmatch(default)
        return float(text) if quantity and quantity[1] and re.fullmatch(_NUMBER, text) else given
    if isinstance(default, os.PathLike):
        return type(default)(given)  # type: ignore[call-arg]
    if isinstance(default, list | tuple):
        items = _sequence(text, default)
        return items if isinstance(default, list) else tuple(items)
    if isinstance(default, dict) and isinstance(_literal(text), dict):
        return _literal(text)
    raise ValueError(text)


def _expected(default: Any) -> str:
    if isinstance(default, bool):
        return "true or false"
    if isinstance(default, numbers.Real):
        return "a number, or a number with a unit such as '351 nm'"
    if isinstance(default, list | tuple):
        return "values separated by commas"
    return f"a {type(default).__name__} written out in full"


def _for_record(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_for_record(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _for_record(item) for key, item in value.items()}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    return getattr(value, "__qualname__", None) or str(value)


class Parameters:
    """The values of a deck's parameters: read-only attributes. `vars(p)` gives them as a dict."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.__dict__.update(values)

    def __getattr__(self, name: str) -> Any:
        hint = suggestion(name, self.__dict__)
        raise UnknownAttributeError(f"The deck has no parameter '{name}'. {hint}")

    def __setattr__(self, name: str, value: Any) -> None:
        getattr(self, name)
        raise UnknownAttributeError(
            f"The parameter '{name}' cannot be assigned. Change its default in pf.parameters, "
            f"or run the deck with --set {name}=VALUE."
        )

    def __getitem__(self, name: str) -> Any:
        if name not in self.__dict__:
            hint = suggestion(name, self.__dict__)
            raise UnknownNameError(f"The deck has no parameter '{name}'. {hint}")
        return self.__dict__[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.__dict__)

    def __repr__(self) -> str:
        return f"parameters({', '.join(f'{name}={self[name]!r}' for name in self)})"


def parameters(**defaults: Any) -> Parameters:
    """Declare the values of a deck that `--set name=value` may change. Not collective.

    A value from the command line takes its default's kind: a number, a truth value, text, or a
    comma-separated sequence. It is never evaluated. A number may carry a unit ("351 nm"), and then
    arrives as that string. In a notebook the defaults stand.

    A truth value is true, false, yes, no, on, off, 1 or 0. A dict is a Python literal, such as
    "{'He': 1}". Where the default is None or "auto", the value is a Python literal, or else text.

    Declare all the parameters in one call. A `--set` for any other name is refused, and so is one
    that is given to a deck with no parameters. The values are saved with the run.

    >>> p = parameters(intensity=5e14, zones=(64, 64, 256))
    >>> p.intensity
    500000000000000.0
    """
    options = launch_options()
    options.declared += defaults
    options.check_settings_used()
    values = dict(defaults)
    for name, text in options.settings.items():
        if name in defaults:
            try:
                values[name] = _convert(text, defaults[name])
            except Exception:  # a unit library raises errors of its own
                raise InputError(
                    f"--set {name}={text}: the default is {defaults[name]!r}, "
                    f"so give {_expected(defaults[name])}."
                ) from None
    record_parameters(_for_record(values))
    return Parameters(values)
