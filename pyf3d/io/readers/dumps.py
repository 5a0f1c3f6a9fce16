"""A pyf3d run's dumps, as the input of another run."""

import dataclasses
import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from pyf3d.errors import InputError
from pyf3d.io.dumps import tree
from pyf3d.io.dumps.manifest import MAGIC, FieldAxis, is_at, read_manifest, read_summary, time_from
from pyf3d.io.readers.variable import Section, Variable, sample_of
from pyf3d.io.run_directory.directory import RunDirectory
from pyf3d.io.strategies.reader import Reader

_OF_PLASMA = ("ne", "Te", "Ti", "ux", "uy", "uz")


def no_such_time(path: Path | str, time: float, times: Sequence[float]) -> InputError:
    nearest = min(times, key=lambda each: abs(each - time))
    return InputError(
        f"{path} holds nothing at {time:g} ps. Its nearest time is {nearest:.6g} ps, of "
        f"{len(set(times))} from {min(times):.6g} to {max(times):.6g}. Give one of them as time=."
    )


def is_dump(path: Path) -> bool:
    with path.open("rb") as stream:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - len(MAGIC)))
        return stream.read() == MAGIC


def choose_dump(path: Path, time: float | None, known: Callable[[str], str]) -> Path:
    """The index of the dump to read, if `path` is a run's directory; or else `path`.

    Of the dumps at `time`, or of all, it is the one with most `known` fields, then the fullest,
    then the latest. An instant is better than an average.
    """
    if not os.path.isfile(path / "run.json"):
        return path
    folder = path / tree.DUMPS
    run_id = RunDirectory(path).run_id()
    summaries = {
        index: read_summary(index, run_id)
        for series in tree.names_in(folder)
        for index in tree.all_indexes(folder / series)
    }
    useful = {index: s for index, s in summaries.items() if any(map(known, s["fields"]))}
    if not useful:
        held = sorted({name for summary in summaries.values() for name in summary["fields"]})
        raise InputError(
            f"The run in {path} has no dump of its plasma. It has: {', '.join(held) or 'no dumps'}."
            ' A deck asks for one with sim.add(pf.Snapshot(["ne", "Te", "Ti"], every=...)).'
        )

    def merit(index: Path) -> tuple[float, ...]:
        summary = useful[index]
        fields = [facts for name, facts in summary["fields"].items() if known(name)]
        nearness = summary["step"] if time is None else -time_from(summary, time)
        return len(fields), fields[0]["points"], not fields[0]["averaged"], nearness

    near = [index for index, s in useful.items() if time is None or is_at(s, time)]
    if time is not None and not near:
        times = [each for summary in useful.values() for each in summary["times"]]
        raise no_such_time(path, time, times)
    return max(near, key=merit)


def dump_section(index: Path, time: float | None) -> Section:
    """The real fields of a dump, at `time` or its last, and their coordinates."""
    summary = read_summary(index)
    manifest = read_manifest(index)
    if time is not None and not is_at(summary, time):
        raise no_such_time(index, time, summary["times"])
    times = np.array(summary["times"])
    sample = len(times) - 1 if time is None else int(abs(times - time).argmin())
    reader = Reader(index.parent, manifest["files"])

    def read(name: str, window: tuple[slice, ...]) -> np.ndarray:
        wanted = [range(part.start, part.stop) for part in window]
        return reader.select(name, wanted).astype(np.float64)

    variables = {}
    for name, field in manifest["fields"].items():
        if np.dtype(field["dtype"]).kind != "f":
            continue
        axes, unit = field["axes"], field["unit"]
        if unit == "nc":  # of the beam of that run, which need not be this one's
            unit = f"{field['attributes']['critical_density']!r} cm^-3"
        shape = tuple(len(axis["centres"]) for axis in axes)
        dims = tuple(axis["name"] for axis in axes)
        whole = Variable(name, shape, dims, unit, functools.partial(read, name))
        if name not in _OF_PLASMA:
            whole = dataclasses.replace(whole, role="")
        variables[name] = sample_of(whole, dims.index("time"), sample) if "time" in dims else whole
        variables |= {axis["name"]: _coordinate(axis) for axis in axes if axis["name"] != "time"}
    return Section(str(index), list(variables.values()), moment=float(times[sample]))


def _coordinate(axis: FieldAxis) -> Variable:
    name, centres, zone = axis["name"], np.array(axis["centres"], np.float64), axis["spacing"]
    # A finer grid of the same width has centres up to a whole zone further along x and y.
    reach = (centres[0] - zone / 2, centres[-1] + (zone / 2 if name == "z" else zone))
    return Variable(name, centres.shape, (name,), axis["unit"], centres.__getitem__, reach=reach)
