"""One moment of a file that holds several. Moments are never merged."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyf3d.errors import InputError
from pyf3d.io.readers.dumps import no_such_time
from pyf3d.io.readers.headings import Vocabulary, key, kind_of, listing
from pyf3d.io.readers.variable import Section, Variable, sample_of
from pyf3d.plasma.from_file.axes import MOST_NODES
from pyf3d.plasma.from_file.description import PlasmaFile
from pyf3d.plasma.from_file.naming import Labeller, scale_of, title_of

NEAR = 5e-3  # how well the deck must give a stored time
MOST_LISTED = 8
_COUNTERS = ("cycle", "step", "timestep", "iteration", "dump", "frame")


class _Clock(NamedTuple):
    """A section's times, in the file's `unit`."""

    variable: Variable
    times: np.ndarray
    unit: str


def _axis_along(clock: Variable, variable: Variable) -> int | None:
    """The axis of the variable along which the clock runs, if there is one. An axis with no name
    is known by its length, but only in an array that has another axis too."""
    if not clock.long_axes:
        return None
    (own,) = clock.long_axes
    if clock.dims[own] and clock.dims[own] in variable.dims:
        return variable.dims.index(clock.dims[own])
    if variable is clock:
        return own
    named = [n for n, dim in enumerate(variable.dims) if key(dim) in ("t", "time", key(clock.name))]
    unnamed = [n for n in variable.long_axes if not variable.dims[n] and variable.long_axes[1:]]
    found = [n for n in named or unnamed if variable.shape[n] == clock.shape[own]]
    if not found and len(variable.long_axes) == 1 and max(variable.shape) == clock.shape[own]:
        (n,) = variable.long_axes  # in a list of points, times repeat
        if not variable.dims[n] and np.unique(clock.whole()).size < clock.shape[own]:
            return n
    return found[0] if len(found) == 1 else None


def _find_clock(
    file: PlasmaFile, section: Section, vocabulary: Vocabulary, used: Sequence[Variable]
) -> Variable | None:
    """The variable of time: one value, or a list that some `used` variable follows."""
    lists = [v for v in section.variables if len(v.long_axes) < 2 and not v.is_complex]
    lists = [v for v in lists if 0 < v.size <= MOST_NODES]
    if "time" in file.names:
        name = file.names["time"]
        found = [] if name is None else vocabulary.named(name, lists)
    else:
        found = [v for v in lists if vocabulary.role(v) == "time"]
        parts = ((v, *vocabulary.parts(v)) for v in lists if v.long_axes)
        timed = (v for v, name, unit in parts if kind_of(unit) == "time" or key(name) in _COUNTERS)
        # A collision time, say, has a value for each place.
        found += [v for v in timed if _is_shared_by_places(v, used)]
    followed = [v for v in found if any(_axis_along(v, u) is not None for u in used if u is not v)]
    return next(iter(followed or [v for v in found if not v.long_axes]), None)


def _is_shared_by_places(variable: Variable, used: Sequence[Variable]) -> bool:
    if variable.lines is not None:
        return 1 < np.unique(variable.whole()).size <= variable.lines.size / 2
    followers = [each for each in used if _axis_along(variable, each) is not None]
    return bool(followers) and all(len(each.long_axes) > 1 for each in followers)


def _rows_of(variable: Variable, rows: np.ndarray) -> Variable:
    def read(window: tuple[slice, ...]) -> np.ndarray:
        return variable.whole().ravel()[rows][window]

    lines = None if variable.lines is None else variable.lines[rows]
    return dataclasses.replace(variable, shape=rows.shape, dims=("row",), read=read, lines=lines)


def _at(section: Section, clock: Variable, samples: np.ndarray, is_list: bool) -> Section:
    """A list of points keeps all those of the moment. An array keeps the last that was stored."""
    variables = []
    for variable in section.variables:
        axis = _axis_along(clock, variable)
        if is_list and axis is not None and len(variable.long_axes) == 1:
            moment = _rows_of(variable, samples)
        else:
            moment = variable if axis is None else sample_of(variable, axis, int(samples[-1]))
        variables.append(dataclasses.replace(moment, role="time") if variable is clock else moment)
    return section._replace(variables=variables)


def _several(title: str, times: list[float], clock: Variable) -> InputError:
    words = [f"{time:.6g}" for time in times]
    if len(words) > MOST_LISTED:
        words[MOST_LISTED - 2 : -1] = ["..."]
    other = f" If '{clock.name}' is no time, say names={{\"time\": None}}." if clock.shape else ""
    is_axis = clock.shape and clock.lines is None
    where = f", along an axis '{clock.name}' of length {max(clock.shape)}" if is_axis else ""
    return InputError(
        f"{title} holds {len(times)} moments{where}. Their times are {', '.join(words)} ps. Choose "
        f"one, as in time={times[0]:.6g}.{other}"
    )


def choose_moment(
    file: PlasmaFile, title: str, sections: list[Section], vocabulary: Vocabulary
) -> list[Section]:
    """The sections at the deck's `time`, or at their only one. Each says its `moment`."""

    def used(section: Section) -> list[Variable]:
        numbers = [name for name in file.names.values() if isinstance(name, int)]
        return [
            variable
            for variable in section.variables
            if variable.column in numbers
            or vocabulary.known(vocabulary.parts(variable)[0])
            or vocabulary.role(variable)
        ]

    if (name := file.names.get("time")) is not None:
        variables = [variable for section in sections for variable in section.variables]
        if not vocabulary.named(name, variables):
            vocabulary.asked_for(title, "names['time']", name, variables)
    clocks: dict[int, _Clock] = {}
    for n, section in enumerate(sections):
        if section.moment is None and (v := _find_clock(file, section, vocabulary, used(section))):
            unit = Labeller(file, vocabulary).label(section, "time", v).unit
            clocks[n] = _Clock(v, v.whole().ravel(), unit)
    if not clocks:
        if file.time is not None and all(section.moment is None for section in sections):
            raise InputError(
                f"{title} has no named axis of time. If a variable holds the times, say which, as "
                'in names={"time": "tout"}; or else leave time= out. '
                f"{listing(sections[0].variables)}"
            )
        return sections
    stored = {(repr(t), c.unit) for c in clocks.values() for t in np.unique(c.times).tolist()}
    if file.time is None and len(stored) == 1 and not _is_convertible(next(iter(clocks.values()))):
        return sections
    times = {n: _in_ps(sections[n], clock) for n, clock in clocks.items()}
    moment = _chosen(file, title, times, clocks)
    kept, others = [], []
    for n, section in enumerate(sections):
        if n not in clocks:
            kept.append(section)
        elif (samples := np.flatnonzero(times[n] == moment)).size:
            is_list = all(len(variable.long_axes) < 2 for variable in used(section))
            kept.append(_at(section, clocks[n].variable, samples, is_list)._replace(moment=moment))
        else:
            others.append(n)
    roles = {_identity(v, vocabulary) for section in kept for v in used(section)}
    for n in others:
        if lost := [v for v in used(sections[n]) if _identity(v, vocabulary) not in roles]:
            raise InputError(
                f"In {sections[n].path}, '{lost[0].name}' is at {times[n][0]:.6g} ps, and is not "
                f"given at {moment:.6g} ps. Give all the variables at one time, or take them as "
                'they are with names={"time": None} and no time=.'
            )
    return kept


def _is_convertible(clock: _Clock) -> bool:
    """Whether its times can be given in ps. A file's only time is not refused if it cannot."""
    has_usable_unit = kind_of(clock.unit) == "time" or not clock.unit
    return has_usable_unit and bool(np.isfinite(clock.times).all())


def _identity(variable: Variable, vocabulary: Vocabulary) -> str:
    return vocabulary.role(variable) or key(vocabulary.parts(variable)[0])


def _in_ps(section: Section, clock: _Clock) -> np.ndarray:
    """To twelve figures, so that times which were stored in different units can be equal."""
    scale = scale_of("time", clock.unit, 1.0, title_of(section, "time", clock.variable))
    lines = clock.variable.lines
    if lines is not None and not (finite := np.isfinite(clock.times)).all():
        raise InputError(
            f"In {section.path}, '{clock.variable.name}' is not a number at line "
            f"{lines[finite.argmin()]}. Give each row its time."
        )
    distinct, index = np.unique(clock.times, return_inverse=True)
    return np.array([float(f"{time * scale:.11e}") for time in distinct.tolist()])[index]


def _chosen(
    file: PlasmaFile, title: str, times: dict[int, np.ndarray], clocks: dict[int, _Clock]
) -> float:
    every = np.unique(np.concatenate(list(times.values())))
    every = every[np.isfinite(every)].tolist()
    clock = next(iter(clocks.values()))
    if not every:
        raise InputError(f"In {title}, '{clock.variable.name}' holds no times. Save it again.")
    if file.time is None:
        if len(every) > 1:
            raise _several(title, every, clock.variable)
        return float(every[0])
    nearest = min(every, key=lambda time: abs(time - file.time))
    if abs(nearest - file.time) > NEAR * abs(file.time):
        unlabelled = ' Its times have no unit; to give one, say units={"time": "s"}.'
        raise InputError(
            f"{no_such_time(title, file.time, every)}{'' if clock.unit else unlabelled}"
        )
    return float(nearest)
