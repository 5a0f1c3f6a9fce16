"""Where the model ends: at the instabilities of quarter critical, and where ions collide.

With L = n / |grad n| and I_r = 1.368e18 W/cm^2 / (lambda / um)^2, the thresholds are

    absolute SRS:       I / I_r = 2^(1/3) / sqrt(3) (c / (w_0 L))^(4/3)
    two-plasmon decay:  I / I_r = 16.5 Te / (m c^2) c / (w_0 L)

The first is within 6% of the mode's exact threshold in cold plasma. Both allow for the laser's
swelling. At 351 nm, in 1e14 W/cm^2, they are 1720 / L^(4/3) and 201 Te / L. Without its leading
factor the first would be 2370 / L^(4/3), and without the swelling the second would be 233 Te / L. I
is the beams' summed mean intensity at their pulses' peak, after absorption and without refraction.
Speckles lower the real thresholds and bandwidth raises them, and both are left out. docs/sources.md
has the formulas' authors.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pyf3d.errors import InputError
from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.linear.lit_plasma import LitPlasma, lit_plasma
from pyf3d.lpi.optics import index
from pyf3d.lpi.plan.choices import Plan
from pyf3d.lpi.processes import Scatter
from pyf3d.plasma.composition import mixture
from pyf3d.plasma.constants import (
    ELECTRON_REST_ENERGY,
    LIGHT_SPEED,
    angular_frequency,
    relativistic_intensity,
)
from pyf3d.plasma.kinetic.collisions import collision_rate
from pyf3d.plasma.medium import Medium

QUARTER, NEAR_QUARTER = 0.25, 0.2  # n/nc
GLIMMER = 1e-3  # of the highest intensity: light that may drive an absolute instability
BRIGHT = 0.1  # likewise: light whose SBS matters
COLLISIONAL = 3.0  # k times an ion's mean free path
NOTABLE = 0.1  # the share of the electrons that come from a species whose collisions count


class Limit(NamedTuple):
    """For `check` and the report. `value` is None where the limit does not apply."""

    name: str
    title: str
    value: float | None
    text: str


class QuarterCritical(NamedTuple):
    """The place that is furthest over the threshold of absolute SRS, or least under it."""

    reached: bool  # False if the box ends short of it, and the ratios are for a ramp that goes on
    srs: float  # the intensity over the threshold
    two_plasmon: float  # the same, wherever that is largest
    place: str
    longest_box: float  # um, in which the light meets nothing that is over the threshold of SRS

    @property
    def excess(self) -> float:
        return self.srs if self.reached else 0.0


def _thresholds(
    medium: Medium, plasma: LitPlasma, slopes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of absolute SRS and of two-plasmon decay, in W/cm^2, at |grad ne| in nc/um."""
    wavelength = medium.wavelength
    steepness = slopes / QUARTER * wavelength / (2 * math.pi)  # c / (w_0 L)
    srs = 2 ** (1 / 3) / math.sqrt(3) * steepness ** (4 / 3)
    two_plasmon = 4 * 4.134 * plasma.at.Te / ELECTRON_REST_ENERGY * steepness
    # On a flat profile, both grow once k_0 v_osc / 4 tops nu_ei / 2.
    damped = 8 / math.sqrt(3) * (medium.collisions(plasma.at) / angular_frequency(wavelength)) ** 2
    scale, least = relativistic_intensity(wavelength), np.maximum(damped, 1e-20)
    return scale * np.maximum(srs, least), scale * np.maximum(two_plasmon, least)


def _at_quarter_critical(plasma: LitPlasma) -> np.ndarray:
    """The points that, out to halfway to their neighbours, hold such plasma. It begins where the
    light of SRS is at 0.96 of its own critical density, and the model fades it out."""
    ne = plasma.at.ne
    padded, least, most = np.pad(ne, 1, "edge"), ne, ne
    for axis in range(3):
        for step in (-1, 1):
            halfway = (ne + np.roll(padded, step, axis)[1:-1, 1:-1, 1:-1]) / 2
            least, most = np.minimum(least, halfway), np.maximum(most, halfway)
    begins = np.maximum(0.245 - 1.4 * plasma.at.Te / ELECTRON_REST_ENERGY, NEAR_QUARTER)
    return np.asarray((least <= QUARTER) & (most >= begins))


def _quarter_critical(medium: Medium, plasma: LitPlasma) -> QuarterCritical | None:
    ne, z = plasma.at.ne, plasma.places[0]
    gradient = [
        np.gradient(ne, places, axis=axis) if len(places) > 1 else np.zeros(ne.shape)
        for axis, places in enumerate(plasma.places)
    ]
    counts = _at_quarter_critical(plasma) & plasma.lit(GLIMMER)
    if not (reached := bool(counts.any())):
        # A ramp counts if it would get there within another length of the box.
        beyond = ne[-1] + gradient[0][-1] * medium.grid.size[2]
        counts[-1] = (ne[-1] >= NEAR_QUARTER) & (ne[-1] < QUARTER) & (beyond > QUARTER)
        counts &= plasma.lit(GLIMMER)
    if not counts.any():
        return None
    slopes = np.linalg.norm(gradient, axis=0)
    srs, two_plasmon = (
        np.where(counts, plasma.intensity / each, -1)
        for each in _thresholds(medium, plasma, slopes)
    )
    worst = np.unravel_index(srs.argmax(), srs.shape)
    place = ", ".join(
        f"{letter} = {plasma.places[axis][worst[axis]]:.4g} um"
        for axis, letter in ((2, "x"), (1, "y"), (0, "z"))
        if letter == "z" or np.ptp(ne, axis=axis).any()
    )
    profile = "is flat"
    if slopes[worst] > 1e-7:
        profile = f"has a scale length of {QUARTER / slopes[worst]:.3g} um"
    place += f", where the light has {plasma.intensity[worst]:.2g} W/cm^2 and the density {profile}"
    first = int((srs > 1).any(axis=(1, 2)).argmax())
    longest = math.floor(z[first - 1]) if first else 0
    return QuarterCritical(reached, float(srs.max()), float(two_plasmon.max()), place, longest)


def _ion_collisions(medium: Medium, plasma: LitPlasma) -> Limit:
    """k is that of the ion wave of SBS. A mean free path is sqrt(Ti / m) over Braginskii's rate."""
    at, name, title = plasma.at, "ion_collisions", "ion collisions"
    ions, electrons = mixture(medium.plasma.ions, at.composition), at.ne * medium.critical
    counts = plasma.lit(BRIGHT) & (at.ne > 1e-3)
    if not counts.any():
        return Limit(name, title, None, "the light meets no plasma")
    k = 4 * math.pi / medium.wavelength * index(1.0, at.ne)
    # For lnL = Z = 1, an ion goes sqrt(2) times as far as an electron at the same temperature.
    rate = collision_rate(np.maximum(electrons, 1), at.Ti, ions, 1)
    path = LIGHT_SPEED * np.sqrt(2 * at.Ti / ELECTRON_REST_ENERGY) / rate
    crowding = np.sqrt(ions.effective_charge * np.maximum(electrons, 1)) / (1e3 * at.Ti) ** 1.5
    least = {}
    for ion in ions.species:
        logarithm = np.maximum(23 - np.log(ion.charge**2 * crowding), 2)
        notable = counts & (ion.share * ion.charge >= NOTABLE * ions.mean_charge)
        least[ion.symbol] = np.where(notable, k * path / (ion.charge**2 * logarithm), np.inf)
    symbol = min(least, key=lambda each: least[each].min())
    if not math.isfinite(value := float(least[symbol].min())):
        return Limit(name, title, None, "no one species gives a tenth of the electrons")
    text = f"k times the mean free path of {symbol} falls to {value:.3g}"
    z = plasma.places[0][(np.min(list(least.values()), axis=0) < COLLISIONAL).any(axis=(1, 2))]
    if not z.size:
        return Limit(name, title, value, f"{text}, so they do not matter")
    text += (
        f". From z = {z[0]:.4g} to {z[-1]:.4g} um it is under {COLLISIONAL:g}, so ion-ion "
        "collisions, which the model lacks, change the damping of ion waves and the gain of SBS"
    )
    return Limit(name, title, value, text)


def _instability(found: QuarterCritical | None, name: str, title: str, ratio: float) -> Limit:
    if found is None:
        return Limit(name, title, None, "the light does not come to quarter critical")
    text = f"{ratio:.3g} times its threshold"
    if not found.reached:
        text += " beyond the box, if the ramp goes on to quarter critical"
    return Limit(name, title, ratio, text)


class Thresholds:
    """Collective throughout. `limits` are of the plan's plasma and beams when this was made."""

    def __init__(self, plan: Plan) -> None:
        problem, medium = plan.problem, plan.medium
        # The kinds of SRS whose wavelength is left to the run. Only those are refused.
        self._unchosen = [
            type(each).__name__
            for each in problem.physics
            if isinstance(each, Scatter) and each._kind == "langmuir" and not each.wavelength
        ]
        plasma = lit_plasma(plan, problem.beams, medium.fields)
        self._found = found = self._survey(medium, plasma)
        ions = medium.world.on_root(lambda: plasma and _ion_collisions(medium, plasma))
        srs = _instability(found, "absolute_srs", "absolute SRS", found.srs if found else 0)
        if found:
            srs = srs._replace(text=f"{srs.text}; judged at {found.place}")
        ratio = found.two_plasmon if found else 0
        decay = _instability(found, "two_plasmon_decay", "two-plasmon", ratio)
        self.limits = [srs, decay, Limit._make(ions or ())]

    @staticmethod
    def _survey(medium: Medium, plasma: LitPlasma | None) -> QuarterCritical | None:
        found = medium.world.on_root(lambda: plasma and _quarter_critical(medium, plasma))
        return QuarterCritical._make(found) if found else None

    def _over(
        self, plan: Plan, beams: Sequence[Beam], fields: Mapping[str, np.ndarray]
    ) -> QuarterCritical | None:
        """The place, if a run that must stay under the threshold of absolute SRS is over it."""
        medium = plan.medium
        if not self._unchosen or medium.world.maximum(fields["ne"].max()) < NEAR_QUARTER:
            return None
        found = self._survey(medium, lit_plasma(plan, beams, fields))
        return found if found and found.excess > 1 else None

    def _complaint(self, found: QuarterCritical) -> str:
        shorter = "No shorter box avoids that: use a density under 0.23 nc"
        if found.longest_box:
            shorter = f"End the box at z = {found.longest_box} um or sooner"
        named = " and ".join(f"{kind}(wavelength=...)" for kind in dict.fromkeys(self._unchosen))
        return (
            f"laser meets quarter critical at {found.srs:.3g} times the threshold of absolute "
            f"SRS, at {found.place}. The model lacks that instability, so its SRS would be far too "
            f"low. {shorter}. Or, to follow only the convective SRS of chosen light, give {named}."
        )

    def check_start(self, plan: Plan, resumed: bool) -> None:
        """Refuse a new run that is over the threshold. One that has begun is only warned."""
        if self._unchosen and self._found and self._found.excess > 1:
            if not resumed:
                raise InputError(f"The {self._complaint(self._found)}")
            plan.medium.world.warn(f"The {self._complaint(self._found)}")

    def check_change(
        self,
        plan: Plan,
        before: Sequence[Beam],
        after: Sequence[Beam],
        edited: Mapping[str, np.ndarray],
    ) -> None:
        """Refuse beams or fields that take the run over the threshold, or further over it."""
        fields = plan.medium.fields
        if found := self._over(plan, after, {**fields, **edited}):
            now = self._over(plan, before, fields)
            if now is None or found.srs > now.srs * (1 + 1e-6):
                raise InputError(f"This change is refused. With it, the {self._complaint(found)}")

    def check_evolved(self, plan: Plan, beams: Sequence[Beam], given: set[tuple[str, str]]) -> None:
        """Warn if the plasma has moved over the threshold, unless `given` says that was done."""
        cause = ("absolute", "")
        if cause not in given and (found := self._over(plan, beams, plan.medium.fields)):
            given.add(cause)
            plan.medium.world.warn(f"As the plasma has evolved, the {self._complaint(found)}")
