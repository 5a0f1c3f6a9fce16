"""Profiles given on a mesh, and their linear interpolation to the zones."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pyf3d.driver.grid import Grid
from pyf3d.errors import InputError
from pyf3d.parallel.box import Box
from pyf3d.plasma import quantities
from pyf3d.plasma.frame import Frame
from pyf3d.plasma.profiles import Points, shape_of, spread_points

LARGEST_WINDOW = 1 << 20  # values of the mesh that a rank holds at once
SURVEY = (1025, 6, 6)  # zones along (z, y, x) at which coverage is checked beforehand
_ON_NODE = 1e-7  # a point nearer a node than this share of a cell has no need of the next node

# Some value of a whole profile lies in this range, in the deck's units. One wholly below it is
# taken to be mislabelled only if its unit is a small one, such as K or m^-3.
_PLAUSIBLE = {
    "ne": (1e-6, quantities.DENSEST),
    **dict.fromkeys(("Te", "Ti"), (5e-4, quantities.HOTTEST)),
}
_SMALL_UNIT = 1e-4


class Bracket(NamedTuple):
    """For each point, the nodes on either side and the share that the second one has."""

    near: np.ndarray
    far: np.ndarray
    weight: np.ndarray


@dataclass(frozen=True)
class MeshAxis:
    """A coordinate (x, y, z or r) with two or more nodes, strictly rising or falling.

    `own` holds the nodes as the file has them, in a `unit` of `scale` um. `reach` is the span that
    it covers in that unit, where that is known to pass its outermost nodes.
    """

    name: str
    own: np.ndarray
    scale: float = 1.0
    unit: str = "um"
    reach: tuple[float, float] | None = None

    @functools.cached_property
    def nodes(self) -> np.ndarray:
        """In um, as is all that follows."""
        return self.own * self.scale

    @property
    def span(self) -> tuple[float, float]:
        if self.reach:
            return self.reach[0] * self.scale, self.reach[1] * self.scale
        rising = self._rising()
        central = self.name == "r" and rising[0] <= rising[1] - rising[0]  # the innermost cell
        return 0.0 if central else rising[0], rising[-1]

    def covers(self, position: np.ndarray) -> np.ndarray:
        low, high = self.span
        slack = 2e-7 * max(abs(low), abs(high))  # coordinates are often in single precision
        return (position >= low - slack) & (position <= high + slack)

    def bracket(self, position: np.ndarray) -> Bracket:
        rising = self._rising()
        near = np.clip(np.searchsorted(rising, position, "right") - 1, 0, rising.size - 2)
        weight = (position - rising[near]) / (rising[near + 1] - rising[near])
        near += weight > 1 - _ON_NODE
        between = (weight >= _ON_NODE) & (weight <= 1 - _ON_NODE)
        far = near + between
        if rising is not self.nodes:
            near, far = rising.size - 1 - near, rising.size - 1 - far
        return Bracket(near, far, weight * between)

    def _rising(self) -> np.ndarray:
        return self.nodes if self.nodes[0] < self.nodes[-1] else self.nodes[::-1]


def check_nodes(nodes: np.ndarray, title: str) -> None:
    """Refuse coordinates that a MeshAxis cannot have."""
    if not np.isfinite(nodes).all():
        raise InputError(
            f"{title} is NaN or infinite at index {np.isfinite(nodes).argmin()}. "
            "Give every point a finite coordinate."
        )
    onward = np.diff(nodes) * (1 if nodes[-1] > nodes[0] else -1) > 0
    if not onward.all():
        i = int(onward.argmin()) + 1
        raise InputError(
            f"{title} repeats or turns back at index {i} ({nodes[i]:g} um). "
            "Coordinates must rise or fall throughout."
        )


def check_label(
    name: str,
    title: str,
    remedy: str,
    label: str,
    scale: float,
    shape: tuple[int, ...],
    read: Callable[[tuple[slice, ...]], np.ndarray],
) -> None:
    """Refuse a unit that the values as a whole cannot be in. The first piece usually settles it."""
    if name not in _PLAUSIBLE:
        return
    lowest, highest = _PLAUSIBLE[name]
    if scale > _SMALL_UNIT:
        lowest = 0.0
    least, most = math.inf, 0.0
    for piece in Box.whole(shape).pieces(LARGEST_WINDOW):
        values = np.asarray(read(piece.slices))
        values = values[np.isfinite(values) & (values > 0)]
        least, most = values.min(initial=least), values.max(initial=most)
        if least * scale < highest and most * scale >= lowest:
            return
    if not most:
        return
    unit = quantities.deck_unit(name)
    guess = quantities.likely_unit(name, least) if least >= highest else unit
    raise InputError(
        f"{title} {f'is labelled {label!r}' if label else 'has no unit'}, but its values, "
        f"{least:.3g} to {most:.3g}, cannot be in {label or unit}. Are they in {guess}? "
        f"{remedy.replace('{unit}', guess)}."
    )


@dataclass
class Meshed:
    """A variable on the nodes of some axes. `read` gives a window of it, in its own unit.

    `cite` may add to the place of a node, from its index: a line of a table, say.
    """

    name: str
    title: str
    remedy: str
    axes: Sequence[MeshAxis]
    read: Callable[[tuple[slice, ...]], np.ndarray]
    scale: float
    frame: Frame
    cite: Callable[[tuple[int, ...]], str] = lambda index: ""

    def survey(self, grid: Grid) -> tuple[int, ...]:
        points = spread_points(grid, SURVEY)
        brackets = self._brackets(points)
        if len(self.axes) == 1:
            self._check_all(_window(brackets))
            self._check_underdense(brackets)
        return _shape(brackets)

    def at(self, points: Points) -> np.ndarray:
        brackets = self._brackets(points)
        window = _window(brackets)
        shape = _shape(brackets)
        if math.prod(part.stop - part.start for part in window) > LARGEST_WINDOW:
            return self._by_halves(points, shape)
        nodes = self.read(window)
        brackets = [
            Bracket(near - part.start, far - part.start, weight)
            for (near, far, weight), part in zip(brackets, window, strict=True)
        ]
        aligned = _is_aligned(brackets)
        self._check(nodes, window, brackets)
        values = _axis_by_axis(nodes, brackets) if aligned else _point_by_point(nodes, brackets)
        return values.reshape(shape) * self.scale

    def check_between(self, corners: Points) -> None:
        """Refuse bad nodes between the zones' centres too, if the box's edges follow the mesh."""
        straight = all(np.count_nonzero(vector) == 1 for vector in self.frame.basis)
        if len(self.axes) == 1 or (straight and not self.frame.radial and self.axes):
            brackets = self._brackets(corners)
            self._check_all(_window(brackets))
            self._check_underdense(brackets)

    def _check_underdense(self, brackets: Sequence[Bracket]) -> None:
        """Refuse an overdense node among the zones: a thin foil may miss all their centres."""
        if self.name != "ne":
            return
        inside = tuple(
            slice(int(np.maximum(near, far).min()), int(np.minimum(near, far).max()) + 1)
            for near, far, _ in brackets
        )
        if any(part.stop <= part.start for part in inside):
            return
        for window in _pieces_of(inside):
            values = self.read(window) * self.scale
            place = functools.partial(self._place, window)
            quantities.check_values("ne", values, place, self.title, self.remedy)

    def _check_all(self, window: tuple[slice, ...]) -> None:
        for piece in _pieces_of(window):
            self._check(self.read(piece), piece, None)

    def _by_halves(self, points: Points, shape: tuple[int, ...]) -> np.ndarray:
        axis = max(range(3), key=lambda n: np.ptp(points[2 - n]) if shape[n] > 1 else -1)
        halves = []
        for half in np.array_split(points[2 - axis], 2, axis):
            x, y, z = (half if n == 2 - axis else points[n] for n in range(3))
            halves.append(self.at((x, y, z)))
        return np.concatenate(halves, axis)

    def _brackets(self, points: Points) -> list[Bracket]:
        return list(map(MeshAxis.bracket, self.axes, self.positions(points)))

    def positions(self, points: Points) -> list[np.ndarray]:
        """Where the points lie along each axis. They must lie within the mesh."""
        positions = []
        for axis in self.axes:
            position = self.frame.position(axis.name, points)
            covered = axis.covers(position)
            if not covered.all():
                raise InputError(
                    f"{self.title} does not cover the box: it covers {axis.name} from "
                    f"{axis.span[0]:g} to {axis.span[1]:g} um, but the box's zones lie "
                    f"from {position.min():g} to {position.max():g} um. Shrink or move the "
                    "box, extend the profile, or check the unit of its coordinates."
                )
            positions.append(position)
        return positions

    def _check(
        self, nodes: np.ndarray, window: tuple[slice, ...], used: list[Bracket] | None
    ) -> None:
        """Refuse a bad node of the window, or only of those that the brackets use."""
        good = np.asarray(quantities.is_physical(self.name, nodes))
        if used is not None and not good.all():
            needed = np.zeros(nodes.shape, bool)
            for corner in itertools.product(*(bracket[:2] for bracket in used)):
                needed[corner] = True
            good = good | ~needed
        if good.all():
            return
        local = quantities.first_false(good)
        place = f" at {self._place(window, local)}" if self.axes else ""
        problem = quantities.unphysical(self.name, float(nodes[local]), place)
        raise InputError(f"{self.title} {problem}")

    def _place(self, window: tuple[slice, ...], local: tuple[int, ...]) -> str:
        index = tuple(i + part.start for i, part in zip(local, window, strict=True))
        words = [f"{a.name} = {a.nodes[i]:g} um" for a, i in zip(self.axes, index, strict=True)]
        return ", ".join(words) + self.cite(index)


def _pieces_of(window: tuple[slice, ...]) -> Iterator[tuple[slice, ...]]:
    box = Box(tuple(part.start for part in window), tuple(part.stop for part in window))
    return (piece.slices for piece in box.pieces(LARGEST_WINDOW))


def _shape(brackets: Sequence[Bracket]) -> tuple[int, ...]:
    """Of the values at the brackets' points."""
    return np.broadcast_shapes((1, 1, 1), *(bracket.near.shape for bracket in brackets))


def _window(brackets: Sequence[Bracket]) -> tuple[slice, ...]:
    return tuple(
        slice(int(min(near.min(), far.min())), int(max(near.max(), far.max())) + 1)
        for near, far, _ in brackets
    )


def _is_aligned(brackets: Sequence[Bracket]) -> bool:
    """Whether each axis of the mesh follows at most one of the box's, and no two the same."""
    varies = np.array([bracket.near.shape for bracket in brackets]).reshape(-1, 3) > 1
    return bool((varies.sum(0) <= 1).all() and (varies.sum(1) <= 1).all())


# These two do the same arithmetic in the same order, so they agree bit for bit.
def _axis_by_axis(nodes: np.ndarray, brackets: Sequence[Bracket]) -> np.ndarray:
    for axis, (near, far, weight) in enumerate(brackets):
        first, second = nodes.take(near.ravel(), axis), nodes.take(far.ravel(), axis)
        nodes = first + weight.reshape(-1, *[1] * (nodes.ndim - axis - 1)) * (second - first)
    followed = [np.argmax(bracket.near.shape) for bracket in brackets]
    return nodes.transpose(np.argsort(followed).tolist())


def _point_by_point(nodes: np.ndarray, brackets: Sequence[Bracket], *index: Any) -> np.ndarray:
    if not brackets:
        return nodes[index]
    *inner, (near, far, weight) = brackets
    first = _point_by_point(nodes, inner, near, *index)
    return first + weight * (_point_by_point(nodes, inner, far, *index) - first)


@dataclass
class Rotated:
    """The flow along one of the beam's axes, from its components along a mesh's axes."""

    title: str
    remedy: str
    components: dict[str, Meshed]
    beam_axis: int

    def survey(self, grid: Grid) -> tuple[int, ...]:
        points = spread_points(grid, SURVEY)
        shapes = [component.survey(grid) for component in self.components.values()]
        if "r" in self.components:
            shapes.append(self.components["r"].frame.position("r", points).shape)
        return tuple(np.minimum(np.max(shapes, axis=0), shape_of(points)).tolist())

    def check_between(self, corners: Points) -> None:
        for component in self.components.values():
            component.check_between(corners)

    def at(self, points: Points) -> np.ndarray:
        total = np.zeros((1, 1, 1))
        for axis, part in self.components.items():
            total = total + part.frame.share(axis, self.beam_axis, points) * part.at(points)
        return total
