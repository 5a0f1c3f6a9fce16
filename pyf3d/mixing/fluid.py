"""The fluid's arrays on one rank, its equations, and a step of them.

    d(rho)/dt = -u . grad rho - rho S,      div u = S = -div((D / rho) grad rho)
    d(rho u)/dt = div(tau - rho u u) - grad p - (rho - <rho>) g z^

<rho> is the mean over a plane, whose weight is left out of p. Vectors' components are along z, y
and x. Every method is collective.
"""

import math
from typing import Any

import numpy as np

from pyf3d.mixing.compact import CURVATURE, EVEN, ODD, Compact
from pyf3d.mixing.integrator import PredictorCorrector
from pyf3d.mixing.poisson import Poisson
from pyf3d.mixing.settings import Settings
from pyf3d.parallel.decomposition import Decomposition
from pyf3d.parallel.sums import ordered_sum
from pyf3d.parallel.vectors import aligned_zeros

ARRAYS = 48  # that a step needs at once, with the transforms' and the transposes' own
PARITIES = (ODD, EVEN, EVEN)
# What a projection may leave of the error in its estimate of u. Extrapolating that estimate from
# step to step is stable if the two projections together leave less than a third.
STEP_RESIDUE = 0.5
_START_RESIDUE = 1e-8


def projection_passes(ratio: float, residue: float) -> tuple[int, float]:
    """How many passes leave this share of the error in u, and the relaxation between them.

    A pass multiplies the error by an operator whose eigenvalues lie near the imaginary axis, and
    reach ln(ratio) / pi there, for this ratio of the densities.
    """
    largest = math.log(ratio) / math.pi
    if largest <= residue:
        return 1, 1.0
    shrinking = largest / math.hypot(1, largest)
    return 1 + math.ceil(math.log(residue / largest, shrinking)), 1 / (1 + largest**2)


class Fluid:
    def __init__(
        self,
        kernels: Any,
        decomposition: Decomposition,
        compact: Compact,
        poisson: Poisson,
        settings: Settings,
    ) -> None:
        self.kernels = kernels
        self.decomposition = decomposition
        self.compact = compact
        self.poisson = poisson
        self.settings = settings

        def zeros(*components: int) -> np.ndarray:
            return aligned_zeros((*components, *decomposition.box.shape), np.float64)

        self.state = zeros(4)
        self.density, self.momentum = self.state[0], self.state[1:]
        self.integrator = PredictorCorrector(kernels, self.state)
        self.velocity, self.old_velocity = zeros(3), zeros(3)
        self.span = 1.0  # of time between those two
        self.pressure, self.mean_pressure = zeros(), zeros()  # now, and over the last step
        self.gradient, self.expansion = zeros(3), zeros()  # grad rho and S
        self.dissipation = np.zeros(len(self.density))  # summed over this rank's part of a plane
        self.bounds = [0.0, math.inf]  # within which the equations keep the density
        self.leak = 0.0  # the sum over the grid that was taken out of d(rho)/dt
        self._impulse = zeros()
        self._work = zeros(9)

    def refresh(self) -> None:
        """All that follows from the state alone."""
        self._differentiate_density()
        self.kernels.per_mass(self.momentum, self.density, self.velocity)
        self._rates(self.integrator.rate)

    def _differentiate_density(self) -> None:
        self.compact.gradient(self.density, self.gradient)
        if self.settings.diffusivity:
            self.kernels.per_mass(self.gradient, self.density, self._work[:3])
            self.compact.divergence(self._work, self.expansion, -self.settings.diffusivity)
        else:
            self.expansion[...] = 0

    def _density_rate(self, rate: np.ndarray) -> np.ndarray:
        """Fills in d(rho)/dt, and returns each plane's mean density.

        The rate sums to zero only as far as the grid resolves the flow. What is left is taken out
        by moving all surfaces of equal density along their normals, which keeps pure fluid pure.
        """
        parts = self.decomposition
        slope = self._work[0]
        own = self.kernels.density_balance(
            self.density, self.expansion, self.velocity, self.gradient, rate, slope
        )
        sums = parts.plane_sums(own)
        _, self.leak, slopes = ordered_sum(parts.lines[0], sums)
        if slopes > 0:
            self.kernels.combine(rate, [(1.0, rate), (-self.leak / slopes, slope)])
        return sums[:, 0] / math.prod(parts.shape[1:])

    def _rates(self, rate: np.ndarray) -> None:
        """d(state)/dt, but for the pressure."""
        tensor = self._work
        self.kernels.buoyancy(
            self.density, self._density_rate(rate[0]), self.settings.gravity, rate[1]
        )
        viscosity = self.settings.viscosity
        unused = [flat or not viscosity for flat in self.compact.flat]
        for i, j in np.ndindex(3, 3):
            if not unused[j]:
                self.compact.derivative(self.velocity[i], j, PARITIES[i], tensor[3 * i + j])
        self.dissipation = self.kernels.momentum_flux(
            self.density, self.velocity, viscosity, unused, tensor
        )
        for i in range(3):
            row = [tensor[3 * min(i, j) + max(i, j)] for j in range(3)]
            self.compact.divergence(row, rate[1 + i], add=i == 0, parity=-PARITIES[i])

    def _project(
        self,
        momentum: np.ndarray,
        velocity: np.ndarray,
        expansion: np.ndarray,
        passes: tuple[int, float],
        total: np.ndarray,
        add: bool,
    ) -> None:
        """Takes grad phi from the momentum, where lap phi = div(rho u) - rho S - u . grad rho.

        `velocity` comes as the estimate of u, and leaves as u. phi goes into `total`.
        """
        kernels = self.kernels
        source = self._work[3]
        count, relaxation = passes
        for number in range(count):
            if number:
                kernels.per_mass(momentum, self.density, self._work[:3])
                kernels.combine(
                    velocity, [(1 - relaxation, velocity), (relaxation, self._work[:3])]
                )
            kernels.density_rate(self.density, expansion, velocity, self.gradient, source)
            self.compact.divergence(momentum, source, add=True)
            phi = self.poisson.solve(source)
            self.compact.gradient(phi, momentum, -1.0, add=True)
            kept = [(1.0, total)] if add or number > 0 else []
            kernels.combine(total, [(1.0, phi), *kept])
        kernels.per_mass(momentum, self.density, velocity)

    def begin(self, ratio: float, span: float) -> None:
        """Make the present state a start: project it, and find its acceleration and pressure.

        `ratio` is that of the largest density to the least, and `span` about a step.
        """
        kernels = self.kernels
        passes = projection_passes(ratio, _START_RESIDUE)
        self._differentiate_density()
        kernels.per_mass(self.momentum, self.density, self.velocity)
        self._project(self.momentum, self.velocity, self.expansion, passes, self._impulse, False)
        self._rates(self.integrator.rate)

        # rho du/dt = d(rho u)/dt - u d(rho)/dt is projected in the same way, with dS/dt for S.
        rate, spare = self.integrator.rate, self.integrator.trial_rate
        force, growth = spare[1:], spare[0]
        acceleration = self.old_velocity
        self.compact.gradient(rate[0] / self.density, force)
        self.compact.divergence(force, growth, -self.settings.diffusivity)
        np.multiply(self.velocity, rate[0], out=force)
        np.subtract(rate[1:], force, out=force)
        kernels.per_mass(force, self.density, acceleration)
        self._project(force, acceleration, growth, passes, self.pressure, False)
        self.mean_pressure[...] = self.pressure
        kernels.combine(self.old_velocity, [(1.0, self.velocity), (-span, acceleration)])
        self.span = span
        self.integrator.last_step = 0.0

    def step(self, h: float, ratio: float) -> np.ndarray:
        """Returns what the filter did to this rank's part of each plane: the changes of the sums of
        density and of kinetic energy."""
        kernels = self.kernels
        integrator = self.integrator
        passes = projection_passes(ratio, STEP_RESIDUE)
        ahead = h / self.span
        behind = h / (h + integrator.last_step)
        kernels.combine(
            self.old_velocity, [(1 + ahead, self.velocity), (-ahead, self.old_velocity)]
        )
        self.velocity, self.old_velocity = self.old_velocity, self.velocity
        self.span = h

        integrator.predict(h)
        self._differentiate_density()
        self._project(self.momentum, self.velocity, self.expansion, passes, self._impulse, False)
        self._rates(integrator.trial_rate)

        integrator.correct(h)
        filtered = self._filter()
        self._differentiate_density()
        self._project(self.momentum, self.velocity, self.expansion, passes, self._impulse, True)
        self._rates(integrator.rate)

        terms = [((1 + behind) / h, self._impulse), (-behind, self.mean_pressure)]
        kernels.combine(self.pressure, terms)
        kernels.combine(self.mean_pressure, [(1 / h, self._impulse)])
        return filtered

    def _filter(self) -> np.ndarray:
        if not self.settings.filter:
            return np.zeros((len(self.density), 2))
        before = self.kernels.contents(self.state)
        for values, parity in zip(self.state, (EVEN, *PARITIES), strict=True):
            self.compact.filter(values, parity, self.settings.filter)
        self._spread_overshoots()
        return self.kernels.contents(self.state) - before

    def _spread_overshoots(self) -> None:
        """Density beyond the fluids' own is the ringing of a front that is too sharp, and buoyancy
        feeds it. Sharing it with the neighbouring zones conserves mass, and leaves u as it is."""
        excess, allowed = self._work[:2]
        self.kernels.split_density(self.density, *self.bounds, allowed, excess)
        self.compact.filter(excess, EVEN, self.settings.filter, CURVATURE)
        self.kernels.join_density(allowed, excess, self.state)
