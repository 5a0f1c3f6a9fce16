"""What any release has stored opens whole, and resumes. The archives are never made again."""

import json
import re
import runpy
import shutil

import h5py
import numpy as np
import pytest
from stored_runs import DECKS, FOLDER, STEPS, arrays, facts, unpack
from support.commands import command
from support.ranks import BIN, run_command

import pyf3d as pf
from pyf3d.io.checkpoints.sealed import read_sealed

ARCHIVES = sorted(FOLDER.glob("*/*.tar.xz"))
each_archive = pytest.mark.parametrize(
    "archive", ARCHIVES, ids=[f"{path.parent.name}-{path.name}" for path in ARCHIVES]
)
ROUNDING = 1e-4  # of an array's largest value, after 24 steps in single precision
# No setting brings back the one pole, the logarithm for light or the timing of the slow step of the
# first release. In its unresolved deck they move the waves by up to 11%; a lost array does more.
CORRECTED = {FOLDER / "0.1.0" / f"{name}.tar.xz": 0.12 for name in ("laser", "noise")}
# Its noise drove that one pole too, so what grows from noise agrees only in size.
FROM_NOISE = {FOLDER / "0.1.0" / "noise.tar.xz": "sbs|srs|wave"}


@pytest.fixture(autouse=True)
def node_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("NODE_DISK", str(tmp_path / "cache"))  # as noise.py has it


def assert_resumed(archive, folder):
    """Nothing was lost or made again, and the run went on as it did in the release that made it."""
    within = CORRECTED.get(archive, ROUNDING)
    run, found = pf.open_run(folder / "run"), arrays(folder / "run")
    assert not (run.directory / "set-aside").exists()
    assert run.launches[-1]["first_step"] == STEPS
    with np.load(folder / "resumed.npz") as expected:
        for name, values in expected.items():
            if name.startswith("kept"):  # in half precision, and partly of light that is rounding
                continue
            if archive in FROM_NOISE and re.search(FROM_NOISE[archive], name.split()[-1]):
                assert 1 / 3 < np.linalg.norm(found[name]) / np.linalg.norm(values) < 3, name
                continue
            scale = 1 if name.endswith(("energy_error", "correction")) else abs(values).max()
            np.testing.assert_allclose(found[name], values, 0, within * scale, err_msg=name)
    with np.load(folder / "stored.npz") as expected:
        for name in (name for name in expected if name.startswith(("history", "kept"))):
            np.testing.assert_array_equal(found[name][:STEPS], expected[name], err_msg=name)


def with_the_textbooks_settings(archive, folder):
    """Unpack a run, and add to its deck the settings that are nearest to how it began."""
    deck = unpack(archive, folder) / "deck.py"
    if archive in CORRECTED:
        text = deck.read_text().replace(" Ti=", " relativistic=False, Ti=")
        deck.write_text(text.replace("Absorption()", "Absorption(langdon=False)"))
    return folder


def checkpointed(folder):
    """The arrays of the newest checkpoint, read as the format's specification says."""
    name = f"step{STEPS:09d}"
    listed = folder / "run" / "checkpoints"
    (path,) = *listed.glob(f"{name}/manifest.json"), *listed.glob(f"{name}.cached.json")
    manifest = read_sealed(path)
    held = {name: np.zeros(**form) for name, form in manifest["arrays"].items()}
    for entry in manifest["files"]:
        with h5py.File(next(folder.rglob(f"{name}*/{entry['path']}"))) as file:
            for piece in entry["pieces"]:
                box = tuple(map(slice, piece["start"], piece["stop"]))
                held[piece["name"]][box] = file[piece["dataset"]]
    del held["driver/history"]  # which a resumed run shows
    return held


def test_this_version_has_stored_its_runs():
    made = sorted(path.name.partition(".")[0] for path in (FOLDER / pf.__version__).glob("*"))
    assert made == DECKS, "Run python tests/stored_runs.py."


@each_archive
def test_a_stored_run_reads_as_it_did(archive, tmp_path):
    folder = unpack(archive, tmp_path)
    found, told = arrays(folder / "run"), facts(folder / "run")
    with np.load(folder / "stored.npz") as expected:
        assert len(expected["history time"]) == STEPS
        for name, values in expected.items():
            np.testing.assert_array_equal(found[name], values, err_msg=name, strict=True)
    assert told == json.loads((folder / "facts.json").read_text())
    status, said = command(folder, "checkpoints", "verify", "run")
    assert status == 0 and f"{STEPS} (" in said and said.endswith("): good")


@each_archive
@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
def test_every_array_of_a_stored_checkpoint_is_loaded(archive, tmp_path, monkeypatch):
    monkeypatch.chdir(unpack(archive, tmp_path))
    expected, deck = checkpointed(tmp_path), tmp_path / "deck.py"
    deck.write_text(deck.read_text().replace("steps=60", f"steps={STEPS}"))
    with runpy.run_path("deck.py")["sim"] as sim:
        for name, values in expected.items():
            loaded = sim._solver.registry.stored[name].read(0, len(values))
            np.testing.assert_array_equal(loaded, values, err_msg=name, strict=True)


@each_archive
@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
def test_a_stored_run_resumes_on_one_rank(archive, tmp_path, monkeypatch):
    monkeypatch.chdir(with_the_textbooks_settings(archive, tmp_path))
    runpy.run_path("deck.py")["sim"].close()
    assert_resumed(archive, tmp_path)


@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
@pytest.mark.parametrize(
    "archive", sorted(FOLDER.glob("*/noise.tar.xz")), ids=lambda p: p.parent.name
)
def test_a_stored_cache_that_has_lost_a_node_is_rebuilt(archive, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(with_the_textbooks_settings(archive, tmp_path))
    shutil.rmtree(next(tmp_path.glob("cache/*/*-node0")))
    runpy.run_path("deck.py")["sim"].close()
    assert "Rebuilt those files" in capsys.readouterr().out
    assert_resumed(archive, tmp_path)


@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
def test_a_checkpoint_without_trapped_particles_resumes_with_trapping(
    tmp_path, monkeypatch, capsys
):
    """As one of the first release does, whose trapping had no state."""
    monkeypatch.chdir(with_the_textbooks_settings(FOLDER / "0.1.0" / "laser.tar.xz", tmp_path))
    text = (tmp_path / "deck.py").read_text().replace("noise=False", "noise=False, trapping=True")
    allowed = 'allow_changes=["physics"], directory='
    text = text.replace("directory=", allowed).replace("p.steps", "70")
    (tmp_path / "deck.py").write_text(text)
    with runpy.run_path("deck.py")["sim"] as sim:
        assert sim.gather("langmuir_wave_slope").min() < 0.999
    assert pf.open_run("run").launches[-1]["first_step"] == STEPS
    assert not (tmp_path / "run" / "set-aside").exists()
    assert "Where SRS scatters, the bounce number is" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
def test_the_first_releases_checkpoint_loads_whole(tmp_path, monkeypatch):
    monkeypatch.chdir(with_the_textbooks_settings(FOLDER / "0.1.0" / "laser.tar.xz", tmp_path))
    deck, stored = tmp_path / "deck.py", pf.open_run("run")
    names = ("ion_wave", "langmuir_wave", "ne", "Te", "Ti", "ux")
    expected = {name: stored.field(name).load() for name in names}
    faces = {name: stored.field(name).load() for name in ("sbs_entrance_x", "laser_exit_y")}
    deck.write_text(deck.read_text().replace("steps=60", f"steps={STEPS}"))
    with runpy.run_path("deck.py")["sim"] as sim:
        for name, values in (expected | faces).items():
            allowed = 1e-6 * float(abs(values).max())
            np.testing.assert_allclose(sim.gather(name), values, 0, allowed, err_msg=name)


@pytest.mark.parametrize(("name", "remarks"), [("laser", 1), ("mixing", 0)])
@pytest.mark.slow
def test_a_run_of_the_first_release_hears_once_of_corrected_physics(name, remarks, tmp_path):
    folder = unpack(FOLDER / "0.1.0" / f"{name}.tar.xz", tmp_path)
    for steps, expected in ((STEPS + 2, remarks), (STEPS + 4, 0)):
        result = run_command([BIN / "pyf3d", "run", "deck.py", "--set", f"steps={steps}"], folder)
        assert result.returncode == 0, result.stdout + result.stderr
        assert "Resuming from" in result.stdout
        assert result.stdout.count("goes on with the corrected physics") == expected


@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
def test_a_run_that_has_gone_on_with_corrected_physics_keeps_it(tmp_path, monkeypatch):
    monkeypatch.chdir(unpack(FOLDER / "0.1.0" / "laser.tar.xz", tmp_path))
    runpy.run_path("deck.py")["sim"].close()
    deck = tmp_path / "deck.py"
    deck.write_text(deck.read_text().replace("Ti=1\n", "Ti=1, relativistic=False\n"))
    with pytest.raises(pf.Error, match="relativistic: was True, is now False"):
        runpy.run_path("deck.py")


@each_archive
@pytest.mark.slow
def test_a_stored_run_resumes_with_another_processors_rounding(archive, tmp_path):
    features = np._core._multiarray_umath.__cpu_dispatch__
    plain = {"PYF3D_VECTOR": "baseline", "NPY_DISABLE_CPU_FEATURES": " ".join(features)}
    words = [BIN / "pyf3d", "run", "deck.py"]
    result = run_command(words, with_the_textbooks_settings(archive, tmp_path), env=plain)
    assert result.returncode == 0, result.stdout + result.stderr
    assert_resumed(archive, tmp_path)


@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
@pytest.mark.parametrize(
    "archive", sorted(FOLDER.glob("*/laser.tar.xz")), ids=lambda p: p.parent.name
)
def test_a_stored_run_still_feeds_a_plasma_and_the_hydro_code(archive, tmp_path):
    run = pf.open_run(unpack(archive, tmp_path) / "run")
    grid, beam = pf.Grid((5, 2.5, 24), (8, 4, 16)), pf.Beam(0.351, 1e14)
    sim = pf.Simulation(grid, pf.Plasma.from_file(run.directory, {"C": 1, "H": 1}), [beam])
    np.testing.assert_allclose(sim.gather("Te"), run.field("Te"), rtol=1e-6)
    feedback = run.export_feedback(tmp_path / "feedback.nc")
    assert feedback["z"].values.tolist() == [-10, 40]  # as in ramp.csv
    assert feedback["electron_heating"].sum() > 0
