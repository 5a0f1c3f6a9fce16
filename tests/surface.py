"""Finds pyf3d's public surface, by looking at the package and at tiny runs of it."""

import argparse
import contextlib
import dataclasses
import functools
import inspect
import io
import pkgutil
import tempfile
import warnings
from pathlib import Path

import pyf3d as pf
from pyf3d import cli

PACKAGES = {"pf": pf, "pf.mixing": pf.mixing, "pf.placement": pf.placement}
# What calls return. The classes' own names are private, so each goes by what users call it.
RETURNED = {
    "run": ("pf.open_run", "analysis.run:Run"),
    "average": ("run.reflectivity", "plasma.time_means:Average"),
    "job": ("pf.attach", "steering.attach:AttachedJob"),
    "status": ("job.status", "steering.handle:Status"),
    "remote": ("pf.Cluster.simulation", "steering.remote:RemoteSimulation"),
    "dashboard": ("pf.dashboard", "steering.dashboard:Dashboard"),
    "parameters": ("pf.parameters", "driver.deck.parameters:Parameters"),
    "timing": ("sim.timing", "driver.console.timing:Timing"),
    "prediction": ("pf.placement.Mapping.predict", "placement.prediction:Prediction"),
}
ENVIRONMENT = {
    "PYF3D_PROFILES": "Folders of file-system profiles, separated by colons",
    "PYF3D_TRACEBACK": "With 1, an error in the input shows its whole traceback",
    "PYF3D_VECTOR": "The kernels' vector variant, in place of the best that the processor has",
}
PROTOCOLS = ("__enter__", "__float__", "__getitem__", "__iter__", "__len__")


def names():
    """The classes and functions in the three packages."""
    found = {f"{at}.{n}": getattr(home, n) for at, home in PACKAGES.items() for n in home.__all__}
    return {name: value for name, value in found.items() if not inspect.ismodule(value)}


def returned():
    return {name: pkgutil.resolve_name(f"pyf3d.{home}") for name, (_, home) in RETURNED.items()}


def members(kind):
    """The methods and properties that pyf3d gives a class."""
    found = {}
    for base in reversed(kind.__mro__):
        for name, member in vars(base).items() if base.__module__.startswith("pyf3d") else ():
            member = getattr(member, "__func__", member)
            wanted = isinstance(member, property) or inspect.isfunction(member)
            if wanted and not name.startswith("_"):
                found[name] = member
    return dict(sorted(found.items()))


def attributes(kind):
    """What an object of the class holds."""
    if dataclasses.is_dataclass(kind):
        held = [field.name for field in dataclasses.fields(kind)]
    else:
        place = pf.placement
        box, torus = place.Box((2,)), place.Torus((2,))
        samples = box, torus, place.Hierarchy((2,)), place.Mapping(torus, "XT"), _mixing()
        held = [name for each in (*samples, _laser()) if type(each) is kind for name in vars(each)]
    return [name for name in held if not name.startswith("_")]


def signature(function):
    if isinstance(function, type) and issubclass(function, Exception):
        return None
    listed = inspect.signature(function).parameters.values()
    own = [p.replace(annotation=p.empty) for p in listed if p.name not in ("self", "cls")]
    return inspect.Signature(own)


def commands():
    """Each command's summary and arguments."""
    found = {}
    for name, summary in cli._SUMMARIES.items():
        cli._module(name).add_arguments(parser := argparse.ArgumentParser(add_help=False))
        shown = [action for action in parser._actions if action.help != argparse.SUPPRESS]
        found[name] = summary, shown
    return found


def _laser(beams=None, physics=(), ions=None, **options):
    plasma = pf.Plasma(0.1, 2, 1, ions or {"H": 1})
    grid = pf.Grid((5, 5, 12), (8, 8, 8))
    return pf.Simulation(grid, plasma, beams or [pf.Beam(0.351, 1e14)], physics, **options)


def _mixing():
    return pf.mixing.Simulation(pf.Grid((1, 1, 1), (8, 1, 8)), 1.0, dt=0.1)


def _described(array):
    units, title = (array.attrs.get(key, "") for key in ("units", "long_name"))
    return ", ".join(array.dims), units, title


def _contents(data):
    """Of a dataset, or of one array and its coordinates."""
    whole = data if hasattr(data, "data_vars") else data.to_dataset()
    return {name: _described(array) for name, array in whole.variables.items()}


def _shown_by(sims, package):
    fields, history = {}, {}
    for sim in sims:
        sim.step()
        registry = sim._solver.registry
        for name, array in sim.state.items():
            axes, units, title = _described(array)
            fields[name] = axes, units, title + "; may be edited" * bool(registry.find(name).write)
        history |= _contents(sim.history)
    return {f"{package} field": fields, f"{package} history": history}


@functools.cache
def data():
    """For each kind of result, its arrays by name: (axes, unit, title)."""
    plate = pf.PhasePlate(4)
    speckled = pf.Beam(0.351, 1e15, plate)
    with (
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        warnings.simplefilter("ignore", pf.ModelWarning)
        physics = [pf.Absorption(), pf.SBS(), pf.SRS(), pf.ForwardSRS()]
        ions = {"H": 1, "Au": (lambda x, y, z: 0.01 + z / 1000, lambda x, y, z: 40 + z / 10)}
        crossing = [pf.Beam(0.351, 1e14, angle=(angle, 0)) for angle in (-4.3, 4.3)]
        several = [pf.SRS(wavelength=0.55), pf.SRS(wavelength=0.56)]
        variants = [
            _laser([speckled], physics),
            _laser(crossing, [pf.SBS()], ions),
            _laser(physics=several),
            _laser([pf.Beam(0.351, 1e14, plate, polarisation_smoothing=True)]),
            _laser(physics=[pf.Hydro(), pf.HeatConduction()]),
        ]
        found = _shown_by(variants, "laser") | _shown_by([mixing := _mixing()], "mixing")

        (snapshot := Path(folder, "plasma.csv")).write_text("z (um),ne (nc)\n-9,0.1\n40,0.1\n")
        plasma = pf.Plasma.from_file(snapshot, {"H": 1}, Te=2, Ti=1)
        place = Path(folder, "run")
        with pf.Simulation(variants[0].grid, plasma, speckled, physics[:3], directory=place) as sim:
            fields = ["laser_intensity", "electron_heating", "ion_heating", "light_force"]
            sim.add(pf.PlaneDump(), pf.Snapshot(fields, pf.Steps(20), average=True))
            sim.step(40)
        run = pf.open_run(place)
        results = {
            "sim.estimate()": sim.estimate(),
            "sim.gain_spectrum()": sim.gain_spectrum("sbs"),
            "mixing sim.spectrum()": mixing.spectrum(),
            **{f"run.{n}()": getattr(run, n)() for n in ("fabs", "nbi", "transmitted", "speckle")},
            "run.export_feedback()": run.export_feedback(Path(folder, "feedback.nc")),
        }
    return found | {name: _contents(result) for name, result in results.items()}


def settings():
    """What `sim.set` takes."""
    from pyf3d.lpi.beams.description import changeable
    from pyf3d.mixing.settings import Settings

    beam = [f"beams[i].{name}" for name in changeable(pf.Beam(0.351, 1e14))]
    mixing = [field.name for field in dataclasses.fields(Settings)]
    return {"laser": [*beam, "physics[i].seed"], "mixing": mixing}


def _call_promises(name, function):
    """The first line has all that a call must give, so that a new demand changes it."""
    if (found := signature(function)) is None:
        yield f"{name} is a {function.__base__.__name__}"
        return
    listed = list(found.parameters.values())
    needed = [p.name for p in listed if p.default is p.empty and "*" not in str(p)]
    yield f"{name}({', '.join(needed)})"
    for place, each in enumerate(listed, 1):
        by_position = each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
        yield f"{name} takes {each}" + f" in place {place}" * by_position


def _class_promises(name, kind):
    for member, value in members(kind).items():
        if isinstance(value, property):
            yield f"{name}.{member}"
        else:
            yield from _call_promises(f"{name}.{member}", value)
    yield from (f"{name}.{each}" for each in attributes(kind))
    yield from (f"{name} has {each}" for each in PROTOCOLS if hasattr(kind, each))


def _command_promises(name, actions):
    needed = [each.metavar or each.dest for each in actions if each.required and each.nargs != "*"]
    yield " ".join(["pyf3d", name, *needed])
    for place, each in enumerate([a for a in actions if not a.option_strings], 1):
        yield f"pyf3d {name} takes {each.metavar or each.dest} in place {place}"
    for each in actions:
        count = {None: "a value", 0: "no value", "+": "values"}.get(
            each.nargs, f"{each.nargs} values"
        )
        usual = f", by default {each.default}" * bool(each.default)
        yield from (
            f"pyf3d {name} takes {flag} with {count}{usual}" for flag in each.option_strings
        )


def promises():
    """One line for each, so that an addition leaves every other line as it is."""
    lines = ["pf.__version__", "pyf3d --version"]
    for name, value in names().items():
        lines += _call_promises(name, value)
    for name, value in (names() | returned()).items():
        lines += _class_promises(name, value) if isinstance(value, type) else []
    for name, (_, actions) in commands().items():
        lines += _command_promises(name, actions)
    for kind, arrays in data().items():
        for name, (axes, units, title) in arrays.items():
            lines.append(f"{kind} {name}({axes})" + f" in {units}" * bool(units))
            lines += [f"{kind} {name} may be edited"] * title.endswith("may be edited")
    lines += [f"{package} setting {n}" for package, listed in settings().items() for n in listed]
    return {*lines, *(f"environment {name}" for name in ENVIRONMENT)}
