"""The phases that take the waves' envelopes to the fields that users read.

A field is enveloped on the carrier that goes along z at its own frequency, so it holds its tilt.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pyf3d.lpi.optics import Optics
from pyf3d.lpi.waves.table import Beat, Carrier
from pyf3d.parallel.box import Box


def _along_z(carrier: Carrier) -> Carrier:
    return replace(carrier, kx=0.0, ky=0.0)


class Phases:
    """On this rank's box, or on its part of a face. `clock()` is the time in ps."""

    def __init__(self, optics: Optics, box: Box, clock: Callable[[], float]) -> None:
        self._optics, self._box, self._clock = optics, box, clock

    def _between(self, own: Carrier, other: Carrier, face: str | None) -> np.ndarray:
        """What the first carrier has gained on the second along z, in rad."""
        optics = self._optics
        steps = (optics.index(own) - optics.index(other)) * optics.wavenumber
        steps *= own.direction * optics.grid.spacing[2]
        if face:
            return np.array(steps.sum() if face == "exit" else 0.0)
        return np.asarray(np.cumsum(steps) - steps / 2)[self._box.slices[0], None, None]

    def tilted(
        self, values: np.ndarray, carrier: Carrier, face: str | None = None, sign: int = 1
    ) -> np.ndarray:
        """Multiply the values, in place, by the carrier's tilt; or with `sign` -1, divide them."""
        if carrier.is_tilted:
            grid, k, (_, ys, xs) = self._optics.grid, self._optics.wavenumber, self._box.slices
            for phase in (
                self._between(carrier, _along_z(carrier), face),
                k * carrier.ky * grid.y[ys, None],
                k * carrier.kx * grid.x[xs],
            ):
                turn = np.exp(1j * sign * phase).astype(np.complex64)
                # In single precision, NumPy would round this differently on a rank of one zone.
                np.multiply(values, turn, out=values, dtype=np.complex128)
        return values

    def tilted_wave(self, values: np.ndarray, beat: Beat, sign: int = 1) -> np.ndarray:
        return self.tilted(self.tilted(values, beat.upper, None, sign), beat.lower, None, -sign)

    def turn(self, own: Carrier, other: Carrier, face: str | None = None) -> np.ndarray:
        """What takes the field of the first carrier to the colour of the second."""
        phase = self._between(_along_z(own), _along_z(other), face)
        phase -= (own.frequency - other.frequency) * self._optics.frequency * self._clock()
        return np.asarray(np.exp(1j * phase), np.complex64)
