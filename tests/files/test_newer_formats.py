"""A file of a later format is refused by all that read it, and is never mended or set aside."""

import json
import os
import runpy
import struct

import h5py
import numpy as np
import pytest
from stored_runs import FOLDER, unpack
from support.commands import command
from support.toy import contents

import pyf3d as pf
from pyf3d.io.checkpoints.sealed import read_sealed, write_sealed
from pyf3d.io.run_directory import lock

NEWER = "format version 99, and this pyf3d reads only up to version .* newer pyf3d"


def record(path):
    """All that a later version is sure to keep is its name and number."""
    path.write_text(json.dumps({"format": f"pyf3d-{path.stem}", "version": 99}))


def segment(path):
    np.savez(path, about=b'{"format": "pyf3d-history", "version": 99}')


def index(path):
    path.write_bytes(bytes(100) + struct.pack("<Q", 99) + b"pyf3dump")


def envelope(path):
    path.write_text('{"pyf3d_checkpoint_format": 99}')


def state(path):
    manifest = read_sealed(path)
    manifest["state"] = {"dict": {"format": "pyf3d-state", "version": 99}}
    write_sealed(path, manifest)


def resume(folder):
    runpy.run_path("deck.py")


def branch(folder):
    grid = pf.Grid((1, 1, 1), (8, 1, 16))
    pf.mixing.Simulation(grid, 1.0, directory="branch", restart="run").step()


def replay(folder):
    pf.mixing.Simulation(pf.Grid((1, 1, 1), (8, 1, 16)), 1.0).replay("run")


def plasma(folder):
    plasma = pf.Plasma.from_file("run", {"H": 1})
    pf.Simulation(pf.Grid((1, 1, 1), (1, 1, 2)), plasma, [pf.Beam(0.351, 1e14)]).step()


def attach(folder):
    pf.attach("run")


def reading(name, *arguments):
    def read(folder):
        found = getattr(pf.open_run("run"), name)
        return found(*arguments) if arguments else found

    return read


def checkpoints(action):
    return lambda folder: command(folder, "checkpoints", action, "run")


MANIFEST = "checkpoints/step*/manifest.json"
DUMP_READERS = [reading("field_names"), reading("field", "uz"), reading("field_series", "uz")]
CASES = {
    "run": ("run.json", record, [reading("directory"), attach, replay]),
    "status": ("status.json", record, [reading("status"), reading("history"), attach]),
    "changes": ("changes.json", record, [reading("changes"), replay]),
    "steering": ("steering.json", record, []),
    "warnings": ("warnings.json", record, [reading("warnings")]),
    "launch": ("launches/*/launch.json", record, [reading("launches"), reading("parameters")]),
    "history": ("history/*.npz", segment, [reading("history")]),
    "dump": ("dumps/density*/vol000/step*.h5", index, [*DUMP_READERS, plasma]),
    "manifest": (MANIFEST, envelope, [branch, checkpoints("list"), checkpoints("verify")]),
    "state": (MANIFEST, state, [branch]),
    "cached": ("checkpoints/step000000040.cached.json", envelope, [checkpoints("scavenge")]),
    "caches": ("checkpoints/caches.json", envelope, [checkpoints("scavenge")]),
    "damaged": ("checkpoints/damaged.json", envelope, [checkpoints("list")]),
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return unpack(FOLDER / pf.__version__ / "mixing.tar.xz", tmp_path)


def make_newer(folder, kind):
    pattern, alter, _ = CASES[kind]
    alter(max((folder / "run").glob(pattern), default=folder / "run" / pattern))


@pytest.mark.parametrize("kind", CASES)
def test_each_file_of_a_run(kind, folder):
    make_newer(folder, kind)
    before = contents(folder)
    for reader in (*CASES[kind][2], resume):
        with pytest.raises(pf.Error, match=NEWER):
            reader(folder)
        assert contents(folder) == before


def test_a_fresh_start_sets_a_newer_run_aside_whole(folder):
    for kind in CASES.keys() - {"state", "caches"}:  # it empties the caches, and drops their list
        make_newer(folder, kind)
    for link in folder.glob("run/checkpoints/ledger-*"):  # each checkpoint has its own
        link.unlink()
    before = contents(folder / "run")
    grid = pf.Grid((1, 1, 1), (8, 1, 16))
    with pf.mixing.Simulation(grid, 1.0, dt=0.1, directory="run", restart="fresh") as sim:
        sim.step()
    assert contents(folder / "run/set-aside/0001") == before


def test_a_newer_lock_holds_by_its_heartbeat_alone(folder):
    dead = {"host": lock.this_host(), "user": os.getuid(), "token": "t", "processes": [[1, "x"]]}
    for version, held in ((1, False), (99, True)):
        (folder / "run" / lock.NAME).write_text(json.dumps(dead | {"version": version}))
        assert lock.is_held(folder / "run") == held


def test_a_scans_records(folder):
    scan = {"deck": "deck.py", "working_directory": ".", "axes": {}, "settings": []}
    scan |= {"format": "pyf3d-scan", "version": 1, "seeds": 1, "converge": False}
    (case := folder / "scan/cases/deck/seed0").mkdir(parents=True)
    (folder / "scan/scan.json").write_text(json.dumps(scan))
    record(case / "outcome.json")
    status, said = command(folder, "scan", "scan")
    assert status == 1 and "newer pyf3d" in said
    for path, words in (
        (case / "case.json", ["--case", case]),
        (folder / "scan/scan.json", ["scan"]),
    ):
        record(path)
        with pytest.raises(pf.Error, match=NEWER):
            command(folder, "scan", *words)


@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
def test_an_export_does_not_replace_a_newer_one(folder):
    run = pf.open_run(unpack(FOLDER / pf.__version__ / "laser.tar.xz", folder / "laser") / "run")
    exports = {
        "back.nc": lambda: run.export_feedback("back.nc"),
        "fields/*.h5": lambda: run.export("fields", "fields", fields="ne", time=0),
    }
    for pattern, export in exports.items():
        export()
        (path,) = folder.glob(pattern)
        with h5py.File(path, "r+") as file:
            assert file.attrs["version"] == 1
            file.attrs["version"] = 99
        with pytest.raises(pf.Error, match=NEWER):
            export()
