"""Every deck and example runs, shows what the manual says, and ends the same if it is killed.

A new script is picked up by itself. One that is too large as it stands needs a line in SMALL, in
shipped.py.
"""

import json
import re
import shutil
import signal
import sys

import numpy as np
import pytest
import shipped
from shipped import SMALL
from support.outcomes import differing, outcome
from support.ranks import ROOT, launcher, run_command

import pyf3d as pf

pytestmark = pytest.mark.slow

FILES = {
    f"{folder}/{path.name}"
    for folder in ("decks", "examples")
    for path in (ROOT / folder).glob("*.*")
}
SCRIPTS = sorted(name for name in FILES if name.endswith(".py"))
NEEDS = {"decks/hohlraum_beam.py": "examples/make_snapshot.py"}
RESUMED_BY = dict.fromkeys(
    ["decks/speckled_beam.py", "decks/rayleigh_taylor_multimode.py"], launcher(2)
)
CLAIMS = {}


def claim(*scripts):
    """The function checks these scripts' unbroken runs, from the folder and what was printed."""
    return lambda check: CLAIMS.update(dict.fromkeys(scripts, check)) or check


def run(script, folder, leg="straight", settings=None, status=0):
    folder.mkdir(exist_ok=True)
    settings = SMALL.get(script, "") if settings is None else settings
    found, out, err = shipped.launch(folder, ROOT / script, leg, *settings.split())
    assert found == status, out + err
    assert "Traceback" not in err and not re.search(r"\w+Warning", err), err
    return out


def results(folder):
    arrays = dict(np.load(folder / "fields.npz"))
    for directory in directories(folder):
        arrays |= {f"{directory} {name}": v for name, v in outcome(folder / directory).items()}
    return arrays


def directories(folder):
    return json.loads((folder / "runs.json").read_text())


def printed(folder):
    """The script's own lines, without the random part of any file's name."""
    text = "".join(path.read_text() for path in folder.glob("printed.txt"))
    return set(re.sub(r"-[0-9a-f]{12}\.h5", "", text).splitlines())


def test_the_tables_name_only_what_is_shipped():
    assert {*SMALL, *NEEDS, *RESUMED_BY, *CLAIMS} <= set(SCRIPTS)
    # The batch script is run in test_checkpoint_runs.py.
    assert FILES - set(SCRIPTS) == {"decks/gas_bag.csv", "examples/requeue.sbatch"}


@pytest.mark.timeout(400)
@pytest.mark.parametrize(
    ("script", "mpiexec"), [(s, RESUMED_BY.get(s)) for s in SCRIPTS], ids=SCRIPTS
)
def test_a_script_ends_the_same_when_it_is_killed_and_repeated(script, mpiexec, tmp_path):
    straight, cut = tmp_path / "straight", tmp_path / "cut"
    if script in NEEDS:
        run(NEEDS[script], straight)
        shutil.copytree(straight, cut)
    out = run(script, straight)
    if script in CLAIMS:
        CLAIMS[script](straight, out)
    if not (runs := directories(straight)):
        assert printed(straight)  # it has no simulation to cut
        return
    for directory in runs:
        assert (straight / directory / "summary.png").read_bytes().startswith(b"\x89PNG")

    which = len(runs) // 2
    steps = pf.open_run(straight / runs[which]).history.sizes["time"]
    run(script, cut, f"{which}:{steps * 4 // 7 | 1}", status=-signal.SIGKILL)
    assert pf.open_run(cut / runs[which]).status == "died"
    if mpiexec:
        words = [shipped.__file__, ROOT / script, "straight", *SMALL[script].split()]
        result = run_command([*mpiexec, sys.executable, *words], cut, 150)
        assert result.returncode == 0, result.stdout + result.stderr
        assert (cut / runs[which] / "summary.png").exists()
    else:
        run(script, cut, "again")
    assert steps / 2 < pf.open_run(cut / runs[which]).launches[-1]["first_step"] < steps
    found, expected = results(cut), results(straight)
    for name in differing(found, expected):
        assert mpiexec and "rayleigh_taylor" in script, name  # whose rounding depends on the ranks
        np.testing.assert_allclose(found[name], expected[name], 1e-11, 1e-11, err_msg=name)
    assert printed(cut) == printed(straight)


@claim("decks/filamentation.py")
def an_intense_beam_sprays_and_a_weak_one_does_not(folder, out):
    weak = run("decks/filamentation.py", folder / "weak", settings="depth=0 intensity=1e13")
    assert float(re.search(r"exit, ([\d.]+)%", weak)[1]) < 1
    assert float(re.search(r"exit, ([\d.]+)%", out)[1]) > 20


@claim("decks/smoothing.py")
def smoothing_raises_the_threshold_of_sbs(folder, out):
    plate, polarisation, both = map(float, re.findall(r"1% at (\S+) W", out))
    assert 1.3 * plate < polarisation < both / 1.1
    assert (folder / "runs/smoothing/threshold.png").exists()


@claim("decks/srs_bursts.py")
def srs_comes_in_bursts_that_drain_the_pump(folder, out):
    history = pf.open_run(folder / "runs/srs_bursts").history.sel(time=slice(8, None))
    assert history["srs_reflectivity"].max() > 5 * history["srs_reflectivity"].min() > 0
    assert history["transmission"].mean() < 0.6


@claim("decks/srs_inflation.py")
def trapping_lowers_the_threshold_of_srs(folder, out):
    linear, trapping = map(float, re.findall(r"1% at (\S+) W", out))
    assert trapping < 0.9 * linear
    assert (folder / "runs/srs_inflation/threshold.png").exists()


@claim("decks/crossing_beams.py")
def the_redder_quad_takes_power_from_its_neighbours(folder, out):
    assert float(re.search(r"inner quad has ([\d.]+)% transmitted", out)[1]) > 110
    assert "laser2 gives" in out and "laser3 gives" in out


@claim("decks/probe_gain.py")
def the_probe_has_the_kinetic_gain(folder, out):
    gain, shift = map(float, re.search(r"peaks at ([\d.]+), at a shift of ([\d.]+)", out).groups())
    assert (gain, shift) == pytest.approx((1.066, 2.39), abs=0.035)


@claim("decks/speckled_beam.py")
def both_kinds_of_backscatter_rise_from_noise(folder, out):
    history = pf.open_run(folder / "runs/speckled_beam").history
    assert history["sbs_reflectivity"][-1] > 0 and history["srs_reflectivity"][-1] > 0
    assert abs(history["energy_error"]).max() < 1e-3


@claim("decks/rayleigh_taylor_single_mode.py", "decks/rayleigh_taylor_multimode.py")
def the_fluids_mix_and_keep_their_mass(folder, out):
    assert (folder / "err.txt").read_text() == ""
    assert "Mixing width" in out and " ps" not in out
    mixed = pf.open_run(folder / directories(folder)[0])
    assert mixed.history["mixing_width"][-1] > 2 * mixed.history["mixing_width"][0]
    assert abs(mixed.history["energy_error"]).max() < 0.01
    masses = [float(mixed.field("density", time=t).mean()) for t in (0, 1.5)]
    assert masses[1] == pytest.approx(masses[0], rel=1e-12)


@claim("examples/gain_spectrum.py")
def the_measured_gain_is_that_of_theory(folder, out):
    theory, measured = map(float, re.findall(r": a gain of ([\d.]+)", out))
    assert measured == pytest.approx(theory, rel=0.01)


@claim("examples/several_beams.py")
def each_beam_has_its_own_history(folder, out):
    assert "transmission_1" in out


@claim("examples/smoothing.py")
def each_kind_of_smoothing_lowers_the_contrast_further(folder, out):
    means = re.findall(r"([\d.]+) over time", out)
    assert len(means) == 4
    assert means == sorted(means, reverse=True)


@claim("examples/restart.py")
def the_edit_is_made_once(folder, out):
    assert "Te is 2.20 keV" in out


@claim("examples/callback.py")
def the_callback_acts_once(folder, out):
    assert out.count("halving the intensity") == 1
