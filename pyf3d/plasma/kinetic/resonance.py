"""The peak of the ion wave or the Langmuir wave in each zone, as one pole.

k is in rad/um, ne in cm^-3, Te and Ti in keV, and nu_ei in 1/ps; they broadcast. Only the Langmuir
wave feels nu_ei and relativity.

The frequency is the highest maximum of Im K: above wp / 2 for the Langmuir wave, and on the scale
of k c_s for the ion wave. The damping is half the distance between the nearest points on each side
where Im K has half that height. The strength is the damping times that height, and the group
velocity is the frequency's slope against k. So this pole gives the exact gain at the peak.

In a mixture the frequency jumps from the fast ion mode to the slow one when their peaks change
rank, as at Ti / Te = 0.258 in C5H12 with k lambda_De = 0.38. The damping jumps where the valley
between two peaks passes half the height. A table never blends two modes. Within about 0.3% of a
jump's Ti / Te, or 1% where the mixture varies, a zone may get the values of the other side. Where
two modes merge into a flat top, the group velocity is held to twice the phase speed.

The strength fades to 0 as k lambda_De goes from 1.2 to 1.5, and thinner plasma keeps the frequency
and the damping of 1.5. The ion wave's strength also fades as the electrons' continuum rises from
0.4 to 0.5 of its peak, which takes Ti / Te above 2 in hydrogen at k lambda_De near 1; and in any
case from Ti / Te = 500 to 1000. The Langmuir wave's fades as nu_ei goes from 2 to 4 wp. A nu_ei
below 1e-7 wp is raised to that, so that the peak has a width. Single precision holds the frequency
to a few 1e-7 wp, which may be over 0.05 of a damping that is below 1e-5 wp. Above Te = 511 keV, the
electrons are no more relativistic than there.

benchmarks/resonance_tables.py prints the cost of the tables, and their errors against the search.
"""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyf3d.errors import InputError, suggestion
from pyf3d.plasma.kinetic.response import compiled_kinetics, zone_columns

Wave = Literal["ion", "langmuir"]
_WAVES = ("ion", "langmuir")


class Resonance(NamedTuple):
    """The highest peak of Im K on a wave's own scale, zone by zone."""

    frequency: NDArray[np.float64]
    """w_r in rad/ps, where the peak is."""
    damping: NDArray[np.float64]
    """nu in 1/ps, half its full width at half height."""
    strength: NDArray[np.float64]
    """nu Im K(w_r) in 1/ps. It fades to 0 from k lambda_De = 1.2 to 1.5, and where no peak is."""
    group_velocity: NDArray[np.float64]
    """dw_r/dk in um/ps."""


def find_resonance(
    wave: Wave,
    k: ArrayLike,
    ne: ArrayLike,
    Te: ArrayLike,
    Ti: ArrayLike,
    ions: Any,
    nu_ei: ArrayLike,
    tables: Any = None,
    relativistic: bool = False,
) -> Resonance:
    """Each zone's resonance, which depends, bit for bit, on that zone's arguments alone.

    `tables` is `compiled_kinetics(ions, relativistic)`, which tabulates the resonance as far as it
    is asked for. Without it Im K is searched in every zone, which is hundreds of times slower.
    `ions` may be a Mixture, whose arrays broadcast with the rest. `tables` is then that of the same
    species in any fixed shares, and serves only the Langmuir wave, which hardly feels the ions.
    """
    if wave not in _WAVES:
        raise InputError(f"There is no plasma wave {wave!r}. {suggestion(wave, _WAVES)}")
    kinetics = tables or compiled_kinetics(ions, relativistic)
    shape, columns = zone_columns(ions, k, ne, Te, Ti, nu_ei)
    rows = kinetics.resonances(wave == "langmuir", tables is not None, *columns)
    return Resonance(*(row.reshape(shape) for row in rows))
