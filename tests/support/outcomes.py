"""All that a run has left in its directory, to compare with another's."""

from contextlib import suppress

import numpy as np

import pyf3d as pf
from pyf3d.io.run_directory import samples


def kept_light(run):
    """What the run has kept of each step for its spectra, by name."""
    arrays = {}
    for block in samples.read_all(run.directory, run._directory.run_id(), 0):
        for name, rows in block.arrays.items():
            key = f"kept {name} of {block.streams}"
            arrays[key] = np.concatenate([arrays.get(key, rows[:0]), rows])
    return arrays


def outcome(directory):
    """The history, the light kept for spectra, and every dump with its times, by name."""
    run = pf.open_run(directory)
    arrays = {f"history {name}": column.values for name, column in run.history.variables.items()}
    arrays |= kept_light(run)
    for series in sorted(path.name for path in run.directory.glob("dumps/*")):
        held = {}
        for name in run.field_names:
            with suppress(pf.Error):  # it is in another series
                held[name] = run.field_series(name, series=series)
        assert held, f"nothing can be read of {series}"
        for name, dumps in held.items():
            arrays[f"{series} {name}"] = dumps.values
            arrays[f"{series} times"] = dumps.time.values
    return arrays


def differing(found, expected):
    """The names whose arrays are not the same in every bit."""

    def bits(array):
        return None if array is None else (array.shape, np.ascontiguousarray(array).tobytes())

    return [name for name in expected | found if bits(found.get(name)) != bits(expected.get(name))]
