"""Profiles ready to be evaluated: numbers and the deck's functions."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from pyf3d import units
from pyf3d.driver.grid import Grid, centres
from pyf3d.errors import InputError
from pyf3d.named_axes import call_on_axes
from pyf3d.plasma.quantities import scale_to_deck

# (x, y, z) in um, with shapes (1, 1, nx), (1, ny, 1) and (nz, 1, 1)
Points = tuple[np.ndarray, np.ndarray, np.ndarray]


class Profile(Protocol):
    title: str  # begins a sentence on its values
    remedy: str  # how to state its unit, as quantities.complaint takes it

    def survey(self, grid: Grid) -> tuple[int, ...]:
        """Refuse what is quickly seen to be wrong. Along (z, y, x), the result exceeds 1 where
        the profile may vary over the grid."""

    def at(self, points: Points) -> np.ndarray:
        """The values in the deck's units: three axes, each full or of length 1."""


def zone_points(grid: Grid, k: Any, j: Any, i: Any) -> Points:
    """The centres of the zones with these global indices along z, y and x."""
    return (
        centres(grid, 0, np.asarray(i)).reshape(1, 1, -1),
        centres(grid, 1, np.asarray(j)).reshape(1, -1, 1),
        centres(grid, 2, np.asarray(k)).reshape(-1, 1, 1),
    )


def spread_points(grid: Grid, most: tuple[int, int, int]) -> Points:
    """At most this many zones along (z, y, x), the ends and the middle among them."""
    indices = [
        sorted({*np.linspace(0, n - 1, min(n, count - 1)).round().tolist(), n // 2})
        for n, count in zip(grid.shape, most, strict=True)
    ]
    return zone_points(grid, *indices)


def shape_of(points: Points) -> tuple[int, ...]:
    return tuple(coordinate.size for coordinate in reversed(points))


def place(points: Points, index: tuple[int, ...], shape: tuple[int, ...]) -> str:
    """Where an element of an array of this shape lies, in words."""
    return ", ".join(
        f"{axis} = {coordinate.flat[i]:g} um"
        for axis, coordinate, i, length in zip("xyz", points, index[::-1], shape[::-1], strict=True)
        if length > 1 or axis == "z"
    )


class Uniform:
    """One value everywhere."""

    remedy = "Check the unit"

    def __init__(self, name: str, given: float | str, wavelength: float) -> None:
        self.title = f"Plasma {name} ({given})"
        magnitude, unit = units.split(given, self.title)
        self.value = magnitude * scale_to_deck(name, unit, wavelength, self.title)

    def survey(self, grid: Grid) -> tuple[int, ...]:
        return (1, 1, 1)

    def at(self, points: Points) -> np.ndarray:
        return np.full((1, 1, 1), self.value)


class Function:
    """A function f(x, y, z) from the deck."""

    remedy = "Convert it, or return a Pint, Astropy or unyt quantity"

    def __init__(self, name: str, function: Callable[..., Any], wavelength: float) -> None:
        self.title = f"The function for Plasma {name}"
        self.name, self.function, self.wavelength = name, function, wavelength

    def survey(self, grid: Grid) -> tuple[int, ...]:
        return self.at(spread_points(grid, (9, 4, 6))).shape

    def at(self, points: Points) -> np.ndarray:
        x, y, z = (coordinate.copy() for coordinate in points)
        try:
            with np.errstate(all="ignore"):  # a NaN is reported, with its place
                result = call_on_axes(self.function, x=x, y=y, z=z)
        except Exception as error:
            raise InputError(
                f"{self.title} raised {type(error).__name__}: {str(error).rstrip('.')}. It is "
                "called as f(x, y, z) with NumPy arrays in um, so use np.exp, np.where and the "
                "like, or wrap it in np.vectorize."
            ) from error
        magnitude, unit = units.split(result, self.title)
        values = real_array(magnitude, self.title)
        shape = shape_of(points)
        if values.size == 1:
            values = values.reshape(1, 1, 1)
        if values.ndim != 3 or any(
            n not in (1, m) for n, m in zip(values.shape, shape, strict=True)
        ):
            raise InputError(
                f"{self.title} returned shape {values.shape} for points of shape {shape}, which "
                "is (z, y, x). Compute the result from x, y and z without reshaping them, or "
                "give an xarray array with named axes."
            )
        return values * scale_to_deck(self.name, unit, self.wavelength, self.title)

    def check_pointwise(self, points: Points, values: np.ndarray) -> None:
        """Refuse a function whose values would depend on how the box is cut into pieces."""
        for end in (0, -1):
            x, y, z = (coordinate.flat[end].reshape(1, 1, 1) for coordinate in points)
            if not abs(self.at((x, y, z)).item() - values.flat[end]) <= 1e-5 * abs(values).max():
                raise InputError(
                    f"{self.title} gives two different values at one point. It is called on "
                    "pieces of the box, so it cannot use z.max(), random numbers or the like. "
                    "Use the box's size, or give an xarray array."
                )


def real_array(values: Any, title: str) -> np.ndarray:
    """In double precision, with masked values as NaN."""
    try:
        array = np.asanyarray(values)
    except (ValueError, TypeError):
        array = np.array(None)
    if array.dtype.kind not in "fiu":
        kind = type(values).__name__ if array.dtype.kind == "O" else array.dtype.name
        raise InputError(f"{title} must give real numbers, not {kind}.")
    array = array.astype(np.float64, copy=False)
    return array.filled(np.nan) if hasattr(array, "filled") else np.asarray(array)
