"""Survey a deck without taking a step: gains, zones, cost, and where the model may fail.

The deck runs as far as the first use of its Simulation, in one process and
with little memory, however large the grid. Theory is along the box's axis, at
the beams' mean intensity at their pulses' peak. With crossing beams, the gain
of backscatter is that along the beam for which it is highest. The figure
shades the band that the run's envelopes carry; outside it the run gains less
than the curve shows.

The filamentation figure of merit, for phase plates, is

    (I / 1e13 W/cm^2) (lambda / um)^2 (n/nc) (3 keV / Te) (f / 8)^2

It is a rule of thumb, and ignores smoothing. At 1, a speckle of area (f
lambda)^2 and 15 times the mean intensity carries the critical power for
self-focusing, 32 MW (Te / keV) / (n/nc).

The zones that it proposes across the box reach twice as far in angle as the
apertures. Along z they are the finest that the step's limits, an eighth of the
depth of focus and half of the narrowest resonance ask for. Crossing beams may
need more. Memory and time are as for `pyf3d plan`. The disk counts dumps
before compression, the most checkpoints that exist at once, and the history.

It warns if a process is off that would matter: SBS or SRS with a gain over 5,
absorption over 10%, a figure of merit over 1, or a gain over 0.1 between
beams. It warns of nonlinear waves: an intensity that may be past linear
damping, without `trapping`; k lambda_De over 0.29 or under 0.2 where SRS gains
over 5; or a steady reflectivity over 30% without `saturation`.

It also warns if the step or a zone is too long, SRS is damped too weakly to
stay convective, the density passes 0.2 nc, Z* v_osc^2 / v_e^2 is over 1, ne or
Te varies by over 20% across the box, the run is shorter than four crossings of
the box, or the run does not fit this machine. Warnings leave the exit status
0. What a run would refuse is refused here too, but the names of dumped fields
are not checked.
"""

import argparse
import math
import os
import sys
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyf3d import units
from pyf3d.cli.arguments import add_settings, check_alone, count
from pyf3d.errors import Error, InputError, ModelWarning, StorageError
from pyf3d.files import absolute
from pyf3d.io import durable
from pyf3d.own_files import check_own, is_picture, picture_metadata
from pyf3d.wording import counted, shape_in_words

if TYPE_CHECKING:
    from pyf3d.study.check.inflation import Inflation
    from pyf3d.study.check.survey import Crossing, Spectrum, Survey

FORMATS = (".png", ".pdf", ".svg")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("deck", metavar="DECK", help="the Python file to check")
    add_settings(parser)
    add("-n", "--ranks", type=count, metavar="N", help="the ranks that the run will have")
    add("--until", metavar="TIME", help="the run's end in ps (default: that of the first sim.run)")
    add("-o", "--output", metavar="FILE", help="the figure (default: DECK-check.png, here)")
    add("--no-figure", action="store_true", help="write nothing at all")


def _figure_path(arguments: argparse.Namespace) -> Path | None:
    if arguments.no_figure:
        return None
    given = arguments.output or f"{Path(arguments.deck).stem}-check.png"
    path = absolute(given)
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"The figure's name, {given}, must end in one of {', '.join(FORMATS)}.")
    if not os.access(path.parent, os.W_OK) or not path.parent.is_dir() or path.is_dir():
        raise StorageError(f"Cannot write {path}. Choose another place with -o, or --no-figure.")
    check_own(path, "figure of pyf3d's", is_picture)
    return path


def _range(values: Any, digits: int = 3) -> str:
    return " to ".join(dict.fromkeys(f"{v:.{digits}g}" for v in (values.min(), values.max())))


def _problem(survey: "Survey", until: float | None) -> Iterator[tuple[str, str]]:
    from pyf3d.lpi.diagnostics.report import input_files, pulses

    axis = survey.axis
    grid = axis.problem.grid
    line = axis.conditions
    size, spacing = (" x ".join(f"{v:.4g}" for v in each) for each in (grid.size, grid.spacing))
    yield "box", f"{size} um, in {shape_in_words(grid.zones)} zones of {spacing} um"
    yield "laser", f"{axis.intensity:.3g} W/cm^2, {axis.power:.3g} W"
    plasma = f"ne {_range(line.ne)} nc, Te {_range(line.Te)} keV, Ti {_range(line.Ti)} keV"
    yield "on the axis", plasma
    yield "step", f"{survey.plan.dt:.3g} ps, planes_per_step = {survey.plan.block_planes}"
    for note in survey.plan.entrance.notes:
        yield "note", note
    pulse_files = survey.plan.entrance.pulse_files
    yield from input_files(survey.plan)
    for text in pulses(pulse_files.loaded(axis.problem.beams), until or math.inf):
        yield "pulse", text.removeprefix("pulse").strip()


def _gain(survey: "Survey", spectrum: "Spectrum") -> str:
    if spectrum.peak < 0.01:
        return "no gain"
    laser = 1000 * survey.axis.problem.wavelength
    strong = spectrum.strong
    digits = 3 if spectrum.kind._kind == "ion" else 1
    best, first, last = (
        f"{laser / frequency:.{digits}f}"
        for frequency in (spectrum.frequencies[spectrum.gain.argmax()], strong.max(), strong.min())
    )
    start, end = spectrum.span()
    text = (
        f"peak {spectrum.peak:.3g} at {best} nm; over half of that from {first} to {last} nm; "
        f"80% of it from z = {start:.0f} to {end:.0f} um"
    )
    if (matters := spectrum.matters()).any():
        text += f"; k lambda_De {_range(spectrum.k_debye()[matters], 2)}"
    if survey.crossings:
        text += f"; along {spectrum.along}, which gains most"
    return text + ("" if spectrum.listed else "; not in physics")


def _crossing(crossing: "Crossing") -> str:
    names, best = f"{crossing.probe} from {crossing.pump}", crossing.gains.argmax()
    if crossing.gains[best] < 0.001:
        return f"{names}: none at any shift"
    return (
        f"{names}: {crossing.gain:.3g} at the deck's shift of {1e4 * crossing.shift:.3g} angstrom; "
        f"peak {crossing.gains[best]:.3g} at {1e4 * crossing.shifts[best]:.3g}"
    )


def _theory(survey: "Survey", estimate: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for spectrum in survey.spectra:
        yield f"{spectrum.kind._title} gain", _gain(survey, spectrum)
    for crossing in survey.crossings:
        yield "CBET gain", _crossing(crossing)
    if (merit := survey.filamentation()) is not None:
        place = survey.spectra[0].local.z[merit.argmax()]
        yield "filamentation", f"figure of merit up to {merit.max():.2g}, at z = {place:.0f} um"
    if estimate:
        shares = [
            f"{lights[0].process_title} {estimate[f'{name}_reflectivity']:.3g}"
            for name, lights in survey.plan.table.by_process().items()
            if f"{name}_share" in estimate and f"{name}_reflectivity" in estimate
        ]
        shares += [f"{name} {estimate[name]:.3g}" for name in ("transmission", "absorption")]
        yield "steady estimate", ", ".join(shares)
    titles = {"transmission": "transmission", "sbs_reflectivity": "SBS", "srs_reflectivity": "SRS"}
    for laser in survey.axis.lasers if estimate and survey.crossings else ():
        own = {title: estimate.get(f"{name}_{laser.name}") for name, title in titles.items()}
        shares = [f"{title} {value:.3g}" for title, value in own.items() if value is not None]
        yield f"  of {laser.name}", ", ".join(shares)


def _trapping(found: "Inflation") -> tuple[str, str]:
    low, high = found.onset
    text = f"linear damping holds up to about {low:.2g} W/cm^2"
    if math.isinf(found.smooth):
        text = "linear damping holds at any intensity"
    elif not found.smooth:
        text = "linear damping holds at no intensity"
    elif found.speckled:
        text = (
            f"linear damping fails between {low:.2g} and {high:.2g} W/cm^2 in speckles, sooner in "
            f"a shorter plasma; and at {found.smooth:.2g} in a smooth beam"
        )
    return f"{found.kind._title} trapping", text


def _proposals(survey: "Survey") -> Iterator[tuple[str, str]]:
    from pyf3d.study.check.advice import proposed_zones

    zones, cause = proposed_zones(survey)
    size = survey.axis.problem.grid.size
    spacing = " x ".join(f"{length / n:.3g}" for length, n in zip(size, zones, strict=True))
    yield "zones", f"zones={zones} or more, of {spacing} um; dz is set by {cause}"
    for lights in list(survey.plan.table.by_process().values())[1:]:
        listed = ", ".join(dict.fromkeys(f"{light.carrier.wavelength:.5f}" for light in lights))
        envelopes = counted(len(lights), "envelope")
        yield lights[0].process_title, f"at this dz the run takes {envelopes}, at {listed} um"


def _print(title: str, rows: Iterable[tuple[str, str]]) -> None:
    wrapper = textwrap.TextWrapper(100, subsequent_indent=" " * 19, break_on_hyphens=False)
    print(title)
    for name, text in rows:
        wrapper.initial_indent = f"  {name:<17}"
        print(wrapper.fill(text))


def main(arguments: argparse.Namespace) -> None:
    from pyf3d.lpi.linear.estimate import backscatter_bands, estimate_variables
    from pyf3d.lpi.linear.thresholds import Thresholds
    from pyf3d.lpi.plan.checks import check_zones
    from pyf3d.lpi.problem import LaserProblem
    from pyf3d.study.capture import capture
    from pyf3d.study.check.advice import doubts
    from pyf3d.study.check.cost import costs
    from pyf3d.study.check.inflation import inflation_thresholds, untrapped
    from pyf3d.study.check.survey import survey

    check_alone("check")
    path = _figure_path(arguments)
    until = None if arguments.until is None else units.positive(arguments.until, "ps", "--until")
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", ModelWarning)
        captured = capture(arguments.deck, arguments.set)
        if not isinstance(problem := captured.simulation._problem, LaserProblem):
            raise InputError(
                "pyf3d check surveys a laser in a plasma, so it needs a pf.Simulation."
            )
        found = survey(problem)
        thresholds = Thresholds(found.plan)
        estimate, inflation = {}, []
        try:
            known = backscatter_bands(found.axis)
            inflation = inflation_thresholds(found, known[1])
            estimate = {name: v[1] for name, v in estimate_variables(found.axis, known).items()}
        except Error as error:
            warnings.warn(f"There is no steady estimate. {error}", ModelWarning, stacklevel=1)
        until = until or captured.until or (captured.steps or 0) * found.plan.dt or None
        said = [str(each.message) for each in raised if issubclass(each.category, ModelWarning)]
        said += doubts(found, estimate, until) + untrapped(found, inflation)
        cost = list(costs(captured, found, arguments.ranks, until, said))
    _print("Problem", _problem(found, until))
    _print("\nLinear theory along the axis, at the mean intensity", _theory(found, estimate))
    limits = [(each.title, each.text) for each in thresholds.limits]
    _print("\nWhere the model ends", [*limits, *map(_trapping, inflation)])
    _print("\nProposed", _proposals(found))
    _print("\nCost, predicted", cost)
    print("\nWarnings" if said else "\nNo warnings.")
    for message in dict.fromkeys(said):
        print(textwrap.fill(message, 100, initial_indent="  - ", subsequent_indent="    "))
    sys.stdout.flush()
    if path:
        from pyf3d.study.check.figure import check_figure

        figure = check_figure(found, estimate)
        kind = path.suffix[1:].lower()
        with durable.replacing(path) as partial:
            figure.savefig(partial, dpi=100, format=kind, metadata=picture_metadata(kind))
        print(f"\nWrote {path}.", flush=True)
    check_zones(found.plan, problem.beams)
    thresholds.check_start(found.plan, resumed=False)
