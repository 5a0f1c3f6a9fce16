"""The laser-plasma simulation that a deck builds."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from pyf3d import units
from pyf3d.description import checked_keywords
from pyf3d.driver.grid import Grid
from pyf3d.driver.package import Column, Problem, Resources
from pyf3d.driver.simulation import Driver
from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.diagnostics.columns import history_columns, with_reduction
from pyf3d.lpi.dimensions import reduced
from pyf3d.lpi.problem import LaserProblem
from pyf3d.lpi.processes import KINDS
from pyf3d.plasma.description import Plasma
from pyf3d.plasma.process import Process

if TYPE_CHECKING:
    import xarray as xr

    from pyf3d.driver.forecast import Forecast, PlannedJob
    from pyf3d.lpi.solver import LightSolver


class BuildableProblem(LaserProblem, Problem):
    """The deck's problem as the driver takes it. What it imports late is heavy."""

    corrections = (
        "This run was begun by pyf3d 0.1.0, and goes on with the corrected physics. CHANGELOG.md "
        "says which results change, and how to get the textbook's settings.",
    )

    @property
    def columns(self) -> Sequence[Column] | None:
        if len(self.beams) > 1 or len(self.draft.by_process()) < len(self.draft.lights):
            return None
        return with_reduction(history_columns(self.draft, 0), self.reduction)

    def forecast(self, job: "PlannedJob") -> "Forecast":
        from pyf3d.lpi.plan.forecast import forecast

        return forecast(self, job)

    def build(self, resources: Resources, choices: Mapping[str, Any] | None) -> "LightSolver":
        from pyf3d.lpi.solver import LightSolver

        return LightSolver(self, resources, choices)


class Simulation(Driver):
    """Laser beams in a plasma. Building one allocates and writes nothing until first use.

    grid, plasma, beams: the problem. Densities are shares of the first beam's critical density.
    physics: the processes that are on. Diffraction and refraction always are.
    dimensions: "1d", "2d" (x and z) or "slab" (a few speckles along y) cuts the grid down, at the
        same intensity and with the same noise in the aperture. "3d" leaves it as it is.
    directory: where output goes. Without one, no file is written.
    random_seed: fixes the speckle and the thermal noise.
    planes_per_step: how many planes light crosses in a step, or "auto" for the most that is safe,
        which is lowered if the run outgrows it.
    ranks: the layout (np, nq, nr) along x, y and z. By default planes stay whole while they can.
    placement: for each rank of the layout, the job's rank that takes it.
    threads: per rank. By default OMP_NUM_THREADS, or else this rank's share of the cores.
    device: "cpu", or "cuda" for one NVIDIA GPU per rank.
    filesystem: how output is written: a profile's name or path, or a `FileSystem`.
    restart: "auto" resumes from the newest good checkpoint, "fresh" sets the earlier run aside,
        and a checkpoint's name resumes from that one.
    allow_changes: the settings that may differ from the checkpoint's.

    The directory is first touched by the first `run` or `step`, and a refusal changes nothing in
    it. Files with names that a run does not use are left alone. Foreign files with names that it
    does use are refused, unless `restart` is "fresh", which moves them to set-aside/. A directory
    with a live run is always refused. A dead run's lock expires at once on the same host, and after
    30 s on another. If the directory is moved, removed or taken over, the run stops with an error.

    `restart` may be "step000001200" for that checkpoint of this directory, each time that the deck
    is run. It may also be the path of another run, or of one of its checkpoints, which makes a
    branch. A branch gets its parent's history but not its dumps, and repeating its command resumes
    the branch. Output later than the starting point moves to set-aside/. With "auto", a run that
    died before its first checkpoint starts from zero; one whose checkpoints are all damaged or
    gone, or that finished without one, is refused. A job that `--retries` or Slurm launches again
    resumes its own work, whatever `restart` says.

    `allow_changes` takes the names that a refusal shows. They are settings, such as
    "beams[0].intensity"; input files, such as "pulse.txt"; callbacks, such as "callbacks.ease_off";
    and "physics[1]" or "solver" for the code of a process or a package of your own. A name covers
    all that lies under it, so "plasma" covers "plasma.Te". "edits" keeps the checkpoint's sets and
    edits, and passes over new ones during the replay, with a warning. "all" allows everything but a
    change in the zones along z, the envelopes or the shapes of the stored arrays. A value that was
    set or edited, or a field that has evolved, stays as the checkpoint has it, with a warning.

    If a change of `planes_per_step` is allowed, the light is carried over to the new step. A step
    that does not divide the old one begins when the plasma next takes a step, and slabs must end on
    the blocks of both.

    A script's input files are compared by name and checksum; in a notebook only the values sampled
    from them are. A pulse that is a function is compared at every step up to the checkpoint, and
    may change after that. Differences of rounding, as between processors, count as no change,
    except in an edit before the first step, which may then need "edits".

    A run is bound only by what its deck stated. If a later release changes a default that the deck
    leaves out, the run goes on with the new one and says so once; state the old value to keep it.
    An argument may be added to the deck or taken out if its value stays the same. One that is newer
    than the run must have its default, or the value that does as before, such as
    relativistic=False. In the files of release 0.1.0, and among this class's own keywords, a value
    that equals its default counts as left out. That release kept no recipes, so until its run has a
    new checkpoint, pulses, callbacks and edits are held to their text and to the parameters that
    they name.

    In a layout, shares may be uneven. A rank needs one zone along x and y, and one block of
    `planes_per_step` planes along z. The automatic layout keeps planes whole while every rank has a
    block, then keeps each slab within a node, and then gives the busiest rank the least work. A
    rank with under 4,096 zones takes only one thread.

    A slab has at least 8 zones along y, and no rim. In 1D and 2D the noise is scaled to the modes
    that the grid lacks. At low gain, the four `dimensions` then agree within their errors of 1% to
    3%, and lie within about 10% of `estimate`. A beam that points along a missing axis is refused.

    Making one is not collective, but its first use is.

    >>> sim = pf.Simulation(
    ...     grid=pf.Grid(size=(100, 100, 140), zones=(1, 1, 70)),
    ...     plasma=pf.Plasma(ne=0.1, Te=2.0, Ti=1.0, ions={"C": 1, "H": 1}),
    ...     beams=[pf.Beam(wavelength=0.351, intensity=1e15)],
    ...     physics=[pf.SBS()],
    ... )
    >>> sim.step(10)
    """

    @checked_keywords
    def __init__(
        self,
        grid: "Grid",
        plasma: "Plasma",
        beams: "Sequence[Beam] | Beam",
        physics: "Sequence[Process]" = (),
        *,
        dimensions: str = "3d",
        directory: Any = None,
        random_seed: int = 0,
        planes_per_step: int | str = "auto",
        ranks: tuple[int, int, int] | None = None,
        placement: Sequence[int] | None = None,
        threads: int | None = None,
        device: str = "cpu",
        filesystem: Any = "auto",
        restart: Any = "auto",
        allow_changes: Iterable[str] = (),
    ) -> None:
        whole = LaserProblem(grid, plasma, beams, physics, planes_per_step, device)
        self._whole = whole.grid, whole.beams  # before `dimensions` cuts them down
        grid, beams = reduced(whole.grid, whole.beams, dimensions)
        problem = BuildableProblem(grid, plasma, beams, physics, planes_per_step, device)
        problem.is_slab = grid is not whole.grid
        super().__init__(
            problem,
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
    def _light(self) -> "LightSolver":
        return cast("LightSolver", self._solver)

    @property
    def grid(self) -> "Grid":
        """The deck's grid, cut down to its `dimensions`. Not collective."""
        return cast(LaserProblem, self._problem).grid

    @property
    def planes_per_step(self) -> int:
        """How many planes light now crosses in a step. Collective on first use, as `dt` is."""
        return round(self.dt / self._light.plan.optics.step_length(1))

    @checked_keywords
    def gain_spectrum(
        self,
        process: str,
        wavelength: Any = None,
        *,
        x: Any = 0.0,
        y: Any = 0.0,
        beam: int | str | None = None,
        pump: int | str | None = None,
    ) -> "xr.DataArray":
        """The kinetic linear intensity gain exponent across the box. Collective.

        `process` is "sbs", "srs", "forward_srs" or "cbet", and need not be listed in `physics`. The
        gain is taken in the plasma of the line through (x, y), in um, at the beams' mean
        intensities, which are absorbed on their way if `Absorption` is on.
        The coordinate `wavelength` is in um, in vacuum. Unless one or several are given, it spans
        the resonances on the line and includes the peak.

        With crossing beams, scattered light goes along `beam`, by default the first. For "cbet",
        `beam` is the probe, by default the second envelope, and the coordinate `shift` is its
        wavelength less the pump's. All the envelopes amplify the light, unless `pump` names one.
        Each takes a beam's number or an envelope's name, such as "laser2".

        The gain of "cbet" is a mean over 256 pairs of rays and colours, and over the probe's spot.
        Every pulse is taken at its peak. With more than two envelopes of the laser, the plasma is
        sampled at 768 points along z over their number. The gain of "forward_srs" is that of three
        waves, without the anti-Stokes light that a run has.

        >>> peak = float(sim.gain_spectrum("sbs").max())
        """
        from pyf3d.lpi.linear.gain_spectrum import gain_spectrum, wanted_wavelengths
        from pyf3d.lpi.linear.line import present_line

        with self._collective("sim.gain_spectrum"):
            process = units.choice(process, [*KINDS, "cbet"], "gain_spectrum process")
            x = units.number(x, "um", "gain_spectrum x")
            y = units.number(y, "um", "gain_spectrum y")
            wanted = wanted_wavelengths(wavelength)
            solver = self._light
            self._check_readable("sim.gain_spectrum")
            line = present_line(solver.plan, solver.settings, x, y)
            return gain_spectrum(line, process, wanted, beam, pump)

    def estimate(self) -> "xr.Dataset":
        """The steady state along the axis, from kinetic gain, noise, seeds, absorption and pump
        depletion. Collective. It takes no step, and allocates nothing of the grid's size.

        The result has the history's shares, such as `sbs_reflectivity`; `laser_share` and
        `sbs_share` over `z` in um; and `sbs_spectrum` and `sbs_gain` over `sbs_wavelength` in um.
        SRS has the same. The beam has its mean intensity: speckles lower the threshold. Crossing
        beams trade power first, and their shares, such as `transmission_laser2`, are there too.

        Noise is Te (w_j / w_r) dw / (2 pi) for each transverse mode. A phase plate has a mode for
        each (f lambda)^2 of its spot, so the result is the light within the aperture. Any other
        beam has one mode. Seeds enter at the far end, and are not in the spectra. Only what
        `physics` lists is on. The beams of an envelope count as one, at the first one's frequency.
        The gain is evaluated at up to 384 points along z. Once the simulation has been built, the
        estimate uses the plasma, the beams and the seeds as they are then.

        With crossing beams, each envelope's mean intensity moves along its axis, with the transfer
        and the absorption, and backscatter is taken to deplete all the beams alike. The turning of
        polarisations and the spreading of spots are left out, and so is the light that a shared ion
        wave passes from one lens to another. For two plane waves at 20 and -20 degrees, a seed
        along one gains 6.4 in a run and 5.2 here.

        >>> reflectivity = float(sim.estimate()["sbs_reflectivity"])
        """
        from pyf3d.lpi.linear.estimate import estimate
        from pyf3d.lpi.linear.line import present_line

        self._world.meet("sim.estimate")
        line = None
        if self._built is not None:
            self._check_readable("sim.estimate")
            line = present_line(self._light.plan, self._light.settings)
        return estimate(cast(LaserProblem, self._problem), line, self._world)

    def save_beam(self, path: Any) -> None:
        """Write the laser on the entrance plane to a new file for `BeamFile`. Collective.

        >>> sim.save_beam("speckle.h5")
        """
        from pyf3d.lpi.beams.saving import save_entrance

        with self._collective("sim.save_beam"):
            solver = self._light
            rings, beams = solver.waves.lasers, solver.settings.beams
            entering = [ring.entering for ring in rings if ring.has_entry]
            save_entrance(path, solver.entrance, beams, entering, solver.waves.device, solver.world)
