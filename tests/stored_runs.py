"""The runs that each release has stored, in tests/stored/VERSION/, which later ones must open.

    python tests/stored_runs.py

makes those of the present version from the decks in tests/stored/, and never touches an earlier
archive. One holds deck.py and its inputs; run/, stopped at step 36 on two ranks; and what that
release read from it, in stored.npz, and from a copy that it took on to step 60, in resumed.npz.
The run of noise.py was killed instead, and its archive also holds cache/.
"""

import getpass
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from support.live import attached
from support.outcomes import kept_light
from support.ranks import BIN, ROOT, environment

import pyf3d as pf

FOLDER = ROOT / "tests" / "stored"
DECKS = sorted(path.stem for path in FOLDER.glob("*.py"))
STEERED = {  # what a client sets during the first launch
    "crossing": {"beams[1].detuning": -2.5},
    "laser": {"physics[1].seed": 0.02},
    "mixing": {"viscosity": 4e-3},
}
STEPS = 36


def unpack(archive, folder):
    """A cache becomes this user's, and the lock of a killed run is long dead."""
    with tarfile.open(archive) as tar:
        for member in tar:
            path = folder / re.sub(r"^cache/pyf3d-\d+", f"cache/pyf3d-{os.geteuid()}", member.name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(tar.extractfile(member).read())
            if path.suffix == ".lock":
                os.utime(path, (0, 0))
    return folder


def arrays(directory):
    """All the numbers of a run that a user can read, by name."""
    run = pf.open_run(directory)
    found = {f"history {name}": array.values for name, array in run.history.variables.items()}
    for series in sorted(path.name for path in (directory / "dumps").iterdir()):
        for name in run.field_names:
            try:
                field = run.field_series(name, series=series)
            except KeyError:
                continue
            found[f"{series} {name}"] = field.values
            found |= {f"{series} {axis}": field[axis].values for axis in field.dims}
    return found | kept_light(run)


def facts(directory):
    """The rest of what a user can read."""
    run = pf.open_run(directory)
    labelled = {**run.history.variables, **{name: run.field(name) for name in run.field_names}}
    return {
        "units": {name: array.attrs.get("units") for name, array in labelled.items()},
        "decks": [launch["deck"]["text"] for launch in run.launches],
        **{name: getattr(run, name) for name in ("status", "parameters", "changes", "warnings")},
    }


def _laser_inputs(folder):
    (folder / "ramp.csv").write_text("z (um),ne (nc),uz (um/ps)\n-10,0.099,0\n40,0.101,0.02\n")
    beam = pf.Beam(0.351, 1e14, lambda x, y: 1 + 0.3 * np.cos(2 * np.pi * x / 5))
    grid = pf.Grid((5, 2.5, 24), (8, 4, 16))
    pf.Simulation(grid, pf.Plasma(0.1, 2, 1, {"H": 1}), [beam]).save_beam(folder / "beam.h5")


def _launch(folder, *settings, **variables):
    words = [BIN / "pyf3d", "run", "deck.py", "-n", "2", *(f"--set={each}" for each in settings)]
    return subprocess.Popen(words, cwd=folder, env=environment(**variables))


def _make_anonymous(folder):
    """Only these records, which have no checksum, and a cache's say where the run was made."""
    for path in folder.glob("run/launches/*/launch.json"):
        launch = json.loads(path.read_text().replace(str(folder), "/home/user/study"))
        launch |= {"host": "host", "command": ["pyf3d", *launch["command"][1:]]}
        path.write_text(json.dumps(launch, indent=1))
    for path in folder.glob("run/steering.json"):
        log = json.loads(path.read_text())
        log["requests"] = [request | {"user": "user"} for request in log["requests"]]
        path.write_text(json.dumps(log, indent=1))
    for path in folder.glob("run/pyf3d.lock"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"host": "host"}))
        os.utime(path, (0, 0))
    names = platform.node(), getpass.getuser()
    private = [str(ROOT), sys.prefix, *(f'"{name}"' for name in names)]
    if not (folder / "cache").exists():
        private.append(str(folder))
    for path in filter(Path.is_file, folder.rglob("*")):
        if held := [text for text in private if text.encode() in path.read_bytes()]:
            sys.exit(f"{path} holds {held[0]}.")


def _plain(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def make(name, archive, scratch):
    folder, copy = scratch / name, scratch / f"{name}-resumed"
    folder.mkdir()
    shutil.copy(FOLDER / f"{name}.py", folder / "deck.py")
    if name == "laser":
        _laser_inputs(folder)
    if name in STEERED:
        with _launch(folder, "steps=12", "pause=0.5") as first:
            attached(folder / "run").set(STEERED[name])
        assert first.returncode == 0 and _launch(folder, f"steps={STEPS}").wait() == 0
        (folder / "run/summary.png").unlink()  # most of the bytes, and nothing reads it
    else:
        _launch(folder, f"killed_at={STEPS + 1}", MPIR_CVAR_NUM_CLIQUES="2").wait()
        assert (folder / f"run/checkpoints/step{STEPS:09d}.cached.json").exists()
    _make_anonymous(folder)
    shutil.copytree(folder, copy)
    assert _launch(copy).wait() == 0
    np.savez(folder / "stored.npz", **arrays(folder / "run"))
    np.savez(folder / "resumed.npz", **arrays(copy / "run"))
    (folder / "facts.json").write_text(json.dumps(facts(folder / "run"), indent=1))
    archive.parent.mkdir(exist_ok=True)
    with tarfile.open(archive, "x:xz") as tar:
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            tar.add(path, path.relative_to(folder), filter=_plain)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name in DECKS:
            if (archive := FOLDER / pf.__version__ / f"{name}.tar.xz").exists():
                print(f"{archive} exists, and is kept.")
            else:
                make(name, archive, Path(scratch).resolve())
