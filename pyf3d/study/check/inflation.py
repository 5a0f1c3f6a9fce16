"""The intensity at which trapping starts to lower a plasma wave's damping, along the axis.

Runs without trapping fell to 90% of their damping at these multiples of the smooth beam's
threshold. The helium is at 2.55 keV and the CH at 2 keV, both at 0.1 nc:

    SRS, 300 um of He, a plane wave, detrapping=10     0.97
    SBS from a seed of 1e-4, the same plane wave       1.03
    SRS, 300 um of He, f/8 speckles in 2D; in 3D       0.36; 0.42
    SRS, 200 um of CH, f/8 speckles in 3D              0.30
    SBS, 60 um of CH, f/8 speckles in 3D               0.17
    the same in 200 um; in 1000 um                     0.25; 0.65

In a plasma that is shorter than a speckle, the brightest speckles scatter at their own intensity.
In a long one, the light passes through many speckles, and gains at nearer the mean.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from pyf3d.lpi.linear.estimate import Band
from pyf3d.lpi.optics import INTENSITY_SCALE, Optics
from pyf3d.lpi.processes import Scatter
from pyf3d.lpi.waves import trapped
from pyf3d.lpi.waves.response import Response
from pyf3d.native import core
from pyf3d.plasma.kinetic.linear_damping import HOLDS
from pyf3d.study.check.survey import Spectrum, Survey

LOWEST, HIGHEST = 1e10, 1e17  # W/cm^2
MOST_GAIN = 40.0
IN_SPECKLES = (0.15, 0.7)  # of a smooth beam's threshold: the range of the runs above


class Inflation(NamedTuple):
    kind: type[Scatter]
    smooth: float  # the threshold in a smooth beam, in W/cm^2
    speckled: bool

    @property
    def onset(self) -> tuple[float, float]:
        """Linear damping holds below the first intensity, and fails above the second."""
        low, high = IN_SPECKLES if self.speckled else (1, 1)
        return low * self.smooth, high * self.smooth


def _photons(band: Band, pump: np.ndarray, factor: float) -> np.ndarray:
    """Those that each stretch scatters, over the laser's, at this multiple of its intensity. The
    pump's depletion only caps their sum."""
    gain = np.maximum(band.gain, 0) * (pump * factor)
    gain *= min(1, MOST_GAIN / max(gain.sum(axis=1).max(), 1))
    source, grown = band.source / factor, np.expm1(gain)
    beyond = gain.sum(axis=1, keepdims=True) - gain.cumsum(axis=1)
    added = source * grown * np.exp(-beyond - gain)
    entering = np.exp(beyond) * (
        band.seed[:, None] + added[:, ::-1].cumsum(axis=1)[:, ::-1] - added
    )
    photons = (1 / band.frequencies) @ ((entering + source) * grown)
    return np.asarray(photons / (1 + photons.sum()))


def _along_axis(survey: Survey, spectrum: Spectrum) -> tuple[np.ndarray, np.ndarray]:
    """In each stretch: the rows of trapping, and |N|^2 for each unit of scattered |b|^2."""
    axis, plan, edges = survey.axis, survey.plan, spectrum.local.edges
    grid, ne = axis.medium.grid, axis.conditions.ne
    optics = Optics(grid, axis.problem.wavelength, ne)
    rows, level = np.zeros((core.TRAP_ROWS, len(ne))), np.zeros(len(ne))
    for each in plan.table.scatterings:
        if each.daughter.process != spectrum.kind._name or each.wave.planes:
            continue
        openness = plan.responses[each.wave.name].openness
        response = Response(axis.medium, optics, each.wave, 1, poles=1, openness=openness)
        table = response.table[..., 0].T.astype(float)
        owned = (table[core.KICK] >= 0) & (table[core.DRIVE] > 0) & (level == 0)
        rows[:, owned] = response.trapping_rows(slice(None))[:, owned, 0, 0]
        level[owned] = table[core.DRIVE, owned] / (table[core.DAMPING] * ne)[owned]
    zones = ((edges[1:] + edges[:-1]) / (2 * grid.spacing[2])).astype(int)
    return rows[:, zones], 2 * level[zones] / (optics.wavenumber * np.diff(edges))


def _threshold(survey: Survey, spectrum: Spectrum, band: Band) -> float:
    """The beams' mean intensity, in W/cm^2, above which linear damping no longer holds where a
    smooth beam would make this backscatter. Infinite if it always holds."""
    if not band.frequencies.size:
        return math.inf
    rows, level = _along_axis(survey, spectrum)
    pump, own = spectrum.local.pump_left(), survey.axis.intensity

    def margin(logarithm: float) -> float:
        intensity = math.exp(logarithm)
        photons = np.maximum(_photons(band, pump, intensity / own), 0)
        size = np.sqrt(level * photons * (intensity / INTENSITY_SCALE))
        lost = 1 - trapped.damping_left(rows, trapped.slope_left(rows, size))
        return float(1 - HOLDS - photons @ lost / (photons.sum() or 1))

    low, high = math.log(LOWEST), math.log(HIGHEST)
    if margin(high) > 0:
        return math.inf
    return 0.0 if margin(low) <= 0 else math.exp(brentq(margin, low, high, xtol=1e-3))


def inflation_thresholds(survey: Survey, bands: list[Band]) -> list[Inflation]:
    """For each kind of backscatter that the deck lists, in the direction that gains most."""
    rising = sorted(bands, key=lambda band: band.linear.max(initial=0))
    best = {band.light.process: band for band in rising}
    speckled = survey.filamentation() is not None
    return [
        Inflation(each.kind, _threshold(survey, each, best[each.kind._name]), speckled)
        for each in survey.spectra
        if each.kind._name in best
    ]


def untrapped(survey: Survey, thresholds: list[Inflation]) -> list[str]:
    """A warning for each process that may be past its threshold, and does not trap."""
    scatterings = survey.plan.table.scatterings
    linear = {each.daughter.process for each in scatterings if not each.wave.trapping}
    return [
        f"Above about {each.onset[0]:.2g} W/cm^2, trapped particles may lower the damping of "
        f"{each.kind._title}. Use pf.{each.kind.__name__}(trapping=True)."
        for each in thresholds
        if each.kind._name in linear and each.onset[0] < survey.axis.intensity
    ]
