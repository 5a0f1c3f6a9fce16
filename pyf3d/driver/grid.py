"""The box and its zones."""

from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Any

from pyf3d import units
from pyf3d.description import Description
from pyf3d.errors import InputError

if TYPE_CHECKING:
    import numpy as np

FEWEST_RIM_ZONES = 2
MOST_ZONES = 2**31 - 1  # along one axis


class Grid(Description):
    """A box of equal zones. The laser enters at z = 0, and x = y = 0 is on the box's axis.

    Args:
        size: The lengths along (x, y, z), in um.
        zones: The numbers of zones along (x, y, z). ny = 1 is 2D, and nx = ny = 1 is 1D.
        rim: The width in um of an absorbing rim inside each transverse edge that has more than
            one zone across it. With 0 the box is periodic in x and y.

    An axis with one zone keeps its stated size, which sets the power and the noise. A rim is at
    least 2 zones wide. Light that crosses both rims at an angle of t radians keeps exp(-1.3 / t) of
    its power. For tilted beams the rim is as much stronger as the steepest beam is steeper than 0.1
    rad.

    Keep nx and ny of the form 2^a 3^b 5^c, and nx a multiple of 16. Other primes go through a
    slower library FFT, with a warning. A run that would not fit in memory is refused, with its
    size, before it allocates.

    Making a Grid is not collective, and allocates nothing.

    >>> Grid(size=(90, 90, "0.4 mm"), zones=(128, 128, 256)).spacing
    (0.703125, 0.703125, 1.5625)
    """

    size: tuple[Any, ...]
    zones: tuple[int, ...]
    _: KW_ONLY
    rim: float = 0.0

    def _validate(self) -> None:
        self.size = tuple(
            units.positive(length, "um", f"Grid size along {axis}")
            for axis, length in zip("xyz", units.items(self.size, "Grid size", 3), strict=True)
        )
        self.zones = tuple(
            units.whole(count, f"Grid zones along {axis}")
            for axis, count in zip("xyz", units.items(self.zones, "Grid zones", 3), strict=True)
        )
        if max(self.zones) > MOST_ZONES:
            raise InputError(
                f"This Grid is too large for any memory: an axis has at most {MOST_ZONES} zones."
            )
        self.rim = units.number(self.rim, "um", "Grid rim")
        if self.rim < 0:
            raise InputError(f"Grid rim is a width, and cannot be {self.rim:g} um.")
        for axis, length, count in zip("xy", self.size, self.zones, strict=False):
            if self.rim and count > 1:
                self._check_rim(axis, length, length / count)

    def _check_rim(self, axis: str, length: float, zone: float) -> None:
        if 2 * self.rim + zone > length:
            raise InputError(
                f"A rim of {self.rim:g} um inside each edge leaves no interior in a box "
                f"{length:g} um wide in {axis}. Narrow the rim or widen the box."
            )
        if self.rim < FEWEST_RIM_ZONES * zone * (1 - 1e-9):
            raise InputError(
                f"A rim of {self.rim:g} um spans under {FEWEST_RIM_ZONES} zones in {axis}, and "
                f"would reflect light. Make it at least {FEWEST_RIM_ZONES * zone:g} um, or 0."
            )

    @property
    def spacing(self) -> tuple[float, float, float]:
        """A zone's (dx, dy, dz), in um."""
        dx, dy, dz = (length / count for length, count in zip(self.size, self.zones, strict=True))
        return dx, dy, dz

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape of a field's array: (nz, ny, nx)."""
        nx, ny, nz = self.zones
        return nz, ny, nx

    @property
    def x(self) -> "np.ndarray":
        """The zones' centres in um, with 0 at index nx // 2."""
        return self._all_centres(0)

    @property
    def y(self) -> "np.ndarray":
        """The zones' centres in um, with 0 at index ny // 2."""
        return self._all_centres(1)

    @property
    def z(self) -> "np.ndarray":
        """The zones' centres in um: (k + 1/2) dz."""
        return self._all_centres(2)

    def _all_centres(self, axis: int) -> "np.ndarray":
        import numpy as np

        return centres(self, axis, np.arange(self.zones[axis]))


def centres(grid: Grid, axis: int, index: Any) -> Any:
    """Where the zones of these global indices lie along x, y or z (axis 0, 1 or 2), in um."""
    return (index + (0.5 if axis == 2 else -(grid.zones[axis] // 2))) * grid.spacing[axis]
