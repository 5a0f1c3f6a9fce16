"""One implicit step of electron heat conduction.

It is backward Euler on finite volumes, solved for the change in Te, so that ripples near the
rounding of Te survive. Ripples that decay within a step come out in balance with their heating, and
a slow mode's decay rate is low by rate * step / 2. The sum of ne Te is conserved to rounding, and
Te stays positive. A face takes the arithmetic mean of its two zones' conductivities. These, and the
limiter, are those of the end of the step, so the solve is repeated in passes until they settle.

The nonlocal operator is sqrt(F) div(kappa grad(sqrt(F) Te)), which is symmetric and conservative,
and gives F kappa in a uniform plasma. F has one mean free path for each plane, from its ne, Te and
Z* averaged over its electrons. kappa stays that of each zone.

The linear solver is conjugate gradients. Its preconditioner solves the same equation exactly with
each plane's mean coefficients: a real transform in x and y, then a tridiagonal solve along z,
pipelined through the ranks. The bits do not depend on how z and threads are split.

The contrast across a plane sets the iterations of a step, which level off as the grid grows.
Speckles in a uniform plasma take 1 to 5. A wall, a hot channel or vacuum takes 10 to 70, and up to
several hundred with a flux limit far below the Spitzer-Harm flux. A periodic z takes several times
as many, since the preconditioner leaves out the face that closes it. benchmarks/conduction.py times
a step, and PyAMG's multigrid on the same problem.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyf3d.driver.package import StepError
from pyf3d.parallel.halos import fill_halos
from pyf3d.plasma.constants import ELECTRON_RADIUS, ELECTRON_REST_ENERGY, UM3_PER_CM3
from pyf3d.plasma.heat.description import HeatConduction
from pyf3d.plasma.heat.modes import Modes
from pyf3d.plasma.heat.zones import Zones
from pyf3d.plasma.kinetic.collisions import coulomb_logarithm

TOLERANCE = 1e-4  # of the change, or of the ripples that are left if they are smaller
ROUGH = 0.1  # how far a residual falls before unsettled conductances are found again
NEAR = 0.1  # the most that an iteration is trusted to cut the error by, without being measured
UNSEEN = 1e-10  # of Te: far below its rounding
SETTLED = 0.02  # the most that any conductance may differ from one pass to the next
STILL = 8e-4  # of Te: a pass that moves it less leaves Spitzer's conductances within SETTLED / 10
POOR = 3  # a zone this many times weaker than its plane's mean is also relaxed on its own
THIN = 0.01  # of its plane's density: nonlocal conduction leaves a thinner zone alone
MOST_PASSES = 60
MOST_ITERATIONS = 1000  # in one pass

Plasma = tuple[ArrayLike, ArrayLike, ArrayLike]


def bytes_per_zone(description: HeatConduction, held: bool, split: bool) -> int:
    """The result is counted too. `held`: with a background. `split`: ranks share planes."""
    return 4 * (7 + (description.model != "local") + held + 3 * split)


def mean_free_path(
    ne: np.ndarray, Te: np.ndarray, zstar: np.ndarray, lnL: np.ndarray | float
) -> np.ndarray:
    """lambda_e in um, from ne in cm^-3 and Te in keV."""
    closest = ELECTRON_RADIUS * ELECTRON_REST_ENERGY / Te
    cross_section = 4 * np.pi * closest**2 * np.sqrt(zstar + 1) * lnL
    return np.asarray(UM3_PER_CM3 / (cross_section * ne))


class Overview(NamedTuple):
    """What a step of conduction must know of the plasma as a whole."""

    ne: np.ndarray  # by plane: the mean over all zones
    Te: np.ndarray  # by plane: the mean over electrons
    reach: np.ndarray | None  # by plane: (30 lambda_e)^(4/3)
    vacuum: bool  # whether the grid has any
    thin: bool  # whether it has zones that the nonlocal model counts as thin
    coldest: float
    electrons: float  # the grid's sum of ne
    heat: float  # and of ne Te


class Steady(NamedTuple):
    """What a step of this duration would do to a background."""

    background: Plasma
    duration: float
    outflow: np.ndarray
    Te: np.ndarray
    level: np.ndarray  # Te by plane


class Conduction:
    """Collective to make and to call. No call's result depends on those before it.

    `iterations` and `passes` count the last call's conjugate-gradient steps, and the times that it
    found the conductances.
    """

    def __init__(self, zones: Zones) -> None:
        self._zones = zones
        self._parts = zones.parts
        self._modes = Modes(zones)
        self._steady: Steady | None = None
        self._fall = 1.0  # of the error's square, in the pass's last iteration
        self.iterations = self.passes = 0

    def change(
        self,
        Te: ArrayLike,
        ne: ArrayLike,
        zstar: ArrayLike,
        duration: float,
        background: Plasma | None = None,
    ) -> np.ndarray:
        """What `duration` ps of conduction add to Te, in keV, over this rank's box.

        Te in keV, ne in n/nc and zstar broadcast to the box. `background` is another (Te, ne,
        zstar), whose own conduction is cancelled by a fixed source. Its arrays must not change.
        """
        zones = self._zones
        self.iterations = self.passes = 0
        zones.duration = duration
        zones.change = np.zeros(zones.shape, np.float32)
        try:
            steady_level: ArrayLike = 0.0
            if background is not None:
                steady = self._steady_of(background, duration)
                zones.held = steady.outflow
                zones.steady_Te = steady.Te
                steady_level = steady.level
            overview = self._survey((Te, ne, zstar))
            if overview.electrons > 0:
                if zones.local:  # it all but erases ripples, so start without them
                    zones.shift[:] = overview.Te - steady_level
                    zones.sweep("flatten")
                self._settle(overview)
                # The solver's error must neither empty a cold zone nor make heat.
                made = zones.total("floor", overview.coldest / 2)
                zones.sweep("rescale", -made / (overview.heat + made))
            return zones.change
        finally:
            zones.forget()

    def _steady_of(self, background: Plasma, duration: float) -> Steady:
        zones, steady = self._zones, self._steady
        if steady is None or steady.background is not background or steady.duration != duration:
            steady = self._steady = None  # which frees its memory first
            overview = self._survey(background)
            self._find_outflow(overview)
            outflow = zones.work[zones.inside].copy()
            steady = self._steady = Steady(background, duration, outflow, zones.Te, overview.Te)
        return steady

    def _survey(self, plasma: Plasma) -> Overview:
        """Makes this the plasma that the sweeps see."""
        zones, parts = self._zones, self._parts
        zones.Te, zones.ne, zones.zstar = map(zones.spread, plasma)
        sums = zones.sweep("survey")
        coldest = -parts.world.maximum(sums[:, -1].max())
        count, electrons, heat, charge, _ = totals = parts.total(sums[:, :-1])
        if not (np.isfinite(totals).all() and coldest > 0 and (charge > 0 or not electrons)):
            raise StepError(
                "Heat conduction needs a finite density, and a positive, finite Te and Z* wherever "
                f"there is plasma. The lowest Te is {coldest:g} keV."
            )
        ne, neTe, neZ, ne2 = parts.plane_sums(sums[:, 1:-1]).T
        some = np.where(ne > 0, ne, 1.0)
        Te = (neTe / some).astype(np.float32)
        zones.level[1:-1, 0, 0] = Te
        zones.level[0], zones.level[-1] = Te[0], Te[-1]
        fill_halos(parts, zones.level, 0, 1, zones.periodic[0])
        reach, thin = None, False
        if not zones.local:
            density, warm = np.where(ne > 0, [ne2, neTe], 1.0) / some
            lnL = zones.coulomb_log or coulomb_logarithm(zones.critical * density, warm)
            path = mean_free_path(zones.critical * density, warm, neZ / some, lnL)
            reach = np.minimum((30 * path) ** (4 / 3), 1e20).astype(np.float32)
            zones.thin[:] = THIN * density
            thin = parts.world.maximum(zones.sweep("weigh")[ne > 0, 3].sum()) > 0
        mean = ne / math.prod(parts.shape[1:])
        vacuum = count < math.prod(parts.shape)
        return Overview(mean, Te, reach, vacuum, thin, coldest, electrons, heat)

    def _find_outflow(self, overview: Overview) -> np.ndarray:
        """Finds the conductances at Te + change, and leaves the heat that each zone then loses in
        `work`. Returns the sums over faces."""
        zones, modes, reach = self._zones, self._modes, overview.reach
        zones.sweep("conductivity")
        if reach is not None:
            ripple, conducted = zones.direction[zones.inside], zones.conducted[zones.inside]
            modes.transform(self._filled(overview), conducted)
            modes.times_root(conducted, conducted, reach)
            if zones.streaming:  # the limit is on the flux that the nonlocal factor leaves
                modes.times_root(conducted, ripple, reach)
                modes.transform(ripple, ripple, inverse=True)
                zones.fill_halos(zones.direction)
            modes.transform(conducted, conducted, inverse=True)
        zones.fill_halos(zones.residual, zones.conducted)
        if zones.streaming:
            zones.fill_halos(zones.work)
            zones.mirror(zones.direction)
        sums = zones.sweep("faces", overview.vacuum)
        zones.sweep("outflow")
        if reach is not None:
            modes.smooth(zones.work[zones.inside], zones.work[zones.inside], reach)
            self._drain(overview)
        return sums

    def _filled(self, overview: Overview) -> np.ndarray:
        """`direction` as the nonlocal factor sees it: in thin zones, the plane's mean."""
        zones = self._zones
        if not overview.thin:
            return zones.direction[zones.inside]
        zones.shift[:] = self._per_electron()[0]
        zones.sweep("fill")
        return zones.conducted[zones.inside]

    def _drain(self, overview: Overview) -> None:
        """The transpose: heat that thin zones do not take goes back to the plane's electrons."""
        if overview.thin:
            self._zones.shift[:] = self._per_electron()[1]
            self._zones.sweep("drain")

    def _per_electron(self) -> np.ndarray:
        electrons, *sums = self._parts.plane_sums(self._zones.sweep("weigh")[:, :3]).T
        return np.asarray(sums / np.where(electrons > 0, electrons, np.inf))

    def _settle(self, overview: Overview) -> None:
        """Solves with fixed conductances and finds them again, until they no longer change."""
        zones = self._zones
        unseen = UNSEEN**2 * overview.heat**2 / overview.electrons
        ripples = math.inf
        while self.passes < MOST_PASSES:
            self.passes += 1
            self._fall = 1.0
            sums = self._find_outflow(overview)
            settled = self.passes > 1 and self._parts.world.maximum(sums[:, -1].max()) < SETTLED
            means = self._plane_means(overview, sums[:, :3])
            changed = zones.total("residual")
            error = self._precondition(means, overview.reach)
            if self.passes == 1:
                ripples = error
            goal = max(unseen, TOLERANCE**2 * min(ripples, changed))
            if not settled and self.passes < MOST_PASSES:
                error, moved = self._descend(overview, means, error, max(goal, ROUGH**2 * error))
                settled = not zones.streaming and moved < STILL * overview.coldest
            if settled or self.passes == MOST_PASSES:
                self._descend(overview, means, error, goal, last=True)
            if settled or ripples == 0:
                return
        self._parts.world.warn(
            f"The heat flux has not settled after {MOST_PASSES} passes, so in some zones it is off "
            f"by more than {SETTLED:.0%} for a step. Heat is still conserved. This comes of a "
            "flux limit far below the Spitzer-Harm flux, as in near vacuum or at a jump in Te: "
            "smooth the profile, or set the density there to 0."
        )

    def _plane_means(self, overview: Overview, sums: np.ndarray) -> np.ndarray:
        """The preconditioner's coefficients. Also sets the diagonal that they amount to."""
        zones, parts = self._zones, self._parts
        along_z, along_y, along_x = parts.plane_sums(sums).T / math.prod(parts.shape[1:])
        means = np.stack([overview.ne, along_z[1:], along_y[:-1], along_x[:-1]], axis=1)
        for axis in (1, 2):
            if zones.wide[axis] and not zones.periodic[axis]:
                means[:, axis + 1] *= parts.shape[axis] / (parts.shape[axis] - 1)
        diagonal = np.maximum(overview.ne + along_z[:-1] + means[:, 1:] @ [1, 2, 2], 1e-30)
        zones.covered[:] = POOR / diagonal if zones.local else np.inf
        if parts.box.stop[0] == parts.shape[0]:
            means[-1, 1] = 0  # the tridiagonal solve leaves out the face that closes a periodic z
        return means.astype(np.float32)

    def _precondition(self, means: np.ndarray, reach: np.ndarray | None) -> float:
        """Puts an estimate of the error in `work`, and returns the square of its energy norm."""
        zones, modes = self._zones, self._modes
        work = zones.work[zones.inside]
        modes.transform(zones.residual[zones.inside], work)
        modes.solve(work, means, reach)
        modes.transform(work, work, inverse=True)
        return zones.total("relax")

    def _apply(self, overview: Overview) -> float:
        """Puts the system's matrix times `direction` in `work`, and returns their product."""
        zones, inside, reach = self._zones, self._zones.inside, overview.reach
        if reach is None:
            zones.fill_halos(zones.direction)
            return zones.total("conduct_and_store")
        self._modes.smooth(self._filled(overview), zones.conducted[inside], reach)
        zones.fill_halos(zones.conducted)
        zones.sweep("conduct")
        self._modes.smooth(zones.work[inside], zones.work[inside], reach)
        self._drain(overview)
        return zones.total("store")

    def _descend(
        self, overview: Overview, means: np.ndarray, error: float, goal: float, last: bool = False
    ) -> tuple[float, float]:
        """Preconditioned conjugate gradients. Returns the error that is left, and a bound on how
        far any zone's Te has moved. If this is the step's `last` descent, it does not measure an
        error that falls so fast that it must have met the goal."""
        zones = self._zones
        previous = math.inf
        moved = 0.0
        most = self.iterations + MOST_ITERATIONS
        while not error <= goal:
            zones.sweep("turn", error / previous)
            curvature = self._apply(overview)
            if not 0 < curvature < math.inf or self.iterations == most:
                raise StepError(
                    f"Heat conduction did not converge over {zones.duration:g} ps, after "
                    f"{self.iterations} iterations in {self.passes} passes. Te, ne or Z* varies "
                    "too sharply across a plane, or is out of range. Smooth the plasma's "
                    "transverse profile, or take shorter steps."
                )
            largest = zones.sweep("advance", error / curvature)[:, -1].max()
            moved += self._parts.world.maximum(largest)
            self.iterations += 1
            if last and error * max(self._fall, NEAR**2) <= goal:
                break
            previous, error = error, self._precondition(means, overview.reach)
            self._fall = error / previous
        return error, moved
