"""The mixing simulation that a deck builds."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, cast

from pyf3d import units
from pyf3d.description import checked_keywords
from pyf3d.driver.simulation import Driver
from pyf3d.errors import InputError
from pyf3d.mixing.problem import MixingProblem
from pyf3d.mixing.settings import Settings

if TYPE_CHECKING:
    import xarray as xr

    from pyf3d.driver.grid import Grid
    from pyf3d.mixing.solver import MixingSolver


class Simulation(Driver):
    """Two miscible, incompressible fluids between slip walls, periodic in x and y.

    Numbers are bare, in any consistent units. Building one allocates and writes nothing until
    first use. The fields are `density`, `ux`, `uy`, `uz` and `pressure`, which includes the
    weight of the fluid above.

    grid: ny = 1 is 2D.
    density: at the start: an `Interface`, a number, or a function f(x, y, z).
    gravity: its acceleration, toward -z.
    viscosity: the dynamic viscosity mu.
    diffusivity: D, of one fluid into the other.
    velocity: (ux, uy, uz) at the start, each a number or a function f(x, y, z). It is projected so
        that its divergence is that which diffusion requires.
    filter: for under-resolved runs, the share of the grid's shortest wave that a compact filter
        takes away in each step. 0 is off, and True is 1.
    cfl: the automatic step, as a share of the longest stable one.
    dt: a fixed step, in place of that.
    method: for derivatives along an axis that ranks share: "transpose", "direct" or "auto".
    ranks: the layout (np, nq, nr) along x, y and z.
    directory, random_seed, placement, threads, filesystem, restart, allow_changes: as for
        `pf.Simulation`.

    The automatic step follows advection, diffusion and buoyancy, and grows by at most 20% a step.
    After an edit or a change of `diffusivity`, the next step projects the velocity and starts the
    integrator afresh, which costs about as much as ten steps.

    The filter acts after each step along each axis, so shorter steps filter more. It takes sin^8(k
    dx / 2) / (2 + cos(k dx)) of each wave of density and momentum: all of a wave 2 zones long, 3%
    of one of 4 zones, and 0.02% of one of 8. It also shares any density beyond that of the two
    fluids with the neighbouring zones. Both conserve mass, and filter=0.5 halves both. A run stops
    if the density falls to a tenth of the light fluid's, if kinetic energy grows with nothing to
    drive it, or if a field is not finite. No checkpoint is written of that state.

    Both methods give the exact derivative. "transpose" gives each rank whole lines by an
    all-to-all, and returns them by another. "direct" takes 3 halo planes from each neighbour and
    gathers 4 planes from each rank, which needs 4 zones a rank along the axis. "auto" takes the one
    that sends less. With "transpose", the split along z changes no bit of the result. Other layouts
    and methods differ by under 1e-11 in a short run.

    In the history, X is the heavy fluid's share of the volume, and <X> is its mean over a plane.
    The two fluids are the `Interface`'s, or else the least and the largest density at the start.

    mixing_width: h, the integral of 2 min(<X>, 1 - <X>) dz. For a linear profile it is half the
        layer.
    bubble_height, spike_height: from the unmixed interface to the farthest places where <X> is 0.99
        and 0.01.
    mixedness: the integral of <X (1 - X)> over that of <X> (1 - <X>).
    alpha: (dh/dt)^2 / (4 A g h), with A the Atwood number; 0 unless A g > 0.
    mass_correction: the share of the mass that truncation would have added, which is taken out in
        proportion to the size of grad rho. It is under 1e-5 in a resolved run, and about 1e-4 in
        the multimode deck at zones=48.
    kinetic_energy: that of the whole box. In 2D that includes the box's size along y.
    released_energy, pressure_work, dissipated_energy, filtered_energy: since the start, the
        potential energy released, the integral of p div u, and the losses to viscosity and to the
        filter.
    energy_error: the gain in kinetic energy that those four leave unexplained, over the largest
        term so far.

    Making one is not collective, but its first use is.

    >>> sim = pf.mixing.Simulation(
    ...     grid=pf.Grid(size=(1, 1, 2), zones=(32, 1, 64)),
    ...     density=pf.mixing.Interface(1, 3, 0.05, pf.mixing.SingleMode(0.01)),
    ...     gravity=1, viscosity=1e-3, diffusivity=1e-3,
    ... )
    >>> sim.step(10)
    """

    @checked_keywords
    def __init__(
        self,
        grid: "Grid",
        density: Any,
        gravity: float = Settings.gravity,
        viscosity: float = Settings.viscosity,
        diffusivity: float = Settings.diffusivity,
        *,
        velocity: Sequence[Any] = (0.0, 0.0, 0.0),
        filter: float = Settings.filter,
        cfl: float = Settings.cfl,
        dt: float | str = Settings.dt,
        method: str = "auto",
        directory: Any = None,
        random_seed: int = 0,
        ranks: tuple[int, int, int] | None = None,
        placement: Sequence[int] | None = None,
        threads: int | None = None,
        filesystem: Any = "auto",
        restart: Any = "auto",
        allow_changes: Iterable[str] = (),
    ) -> None:
        settings = Settings(gravity, viscosity, diffusivity, filter, cfl, dt)
        super().__init__(
            MixingProblem(grid, density, velocity, settings, method),
            directory=directory,
            random_seed=random_seed,
            ranks=ranks,
            placement=placement,
            threads=threads,
            filesystem=filesystem,
            restart=restart,
            allow_changes=allow_changes,
        )

    @property
    def grid(self) -> "Grid":
        """The grid that the deck gave. Not collective."""
        return cast(MixingProblem, self._problem).grid

    @checked_keywords
    def spectrum(self, name: str = "velocity", *, z: float | None = None) -> "xr.DataArray":
        """Collective. The spectrum of a field on the plane nearest `z`, on every rank.

        It is summed over rings of the horizontal `wavenumber`, and its integral is the field's
        variance on the plane. For "velocity" that is half the sum of the three variances. `z` is by
        default the height of the interface.

        >>> sim.spectrum("density").plot(xscale="log", yscale="log")
        """
        from pyf3d.mixing.spectrum import spectrum

        height = None if z is None else units.number(z, "", "sim.spectrum: z")
        call = f"sim.spectrum({name!r}, z={height!r})"
        with self._collective(call):
            solver = cast("MixingSolver", self._solver)
            self._check_readable(call)
            if height is None:
                height = solver.layer.height(solver.measures, self.grid.spacing[2])
            elif not 0 <= height <= (depth := self.grid.size[2]):
                raise InputError(f"sim.spectrum: z = {height:g} is not between 0 and {depth:g}.")
            found = spectrum(solver.grid, solver.decomposition, solver.registry, name, height)
            return found.assign_coords(time=solver.time)
