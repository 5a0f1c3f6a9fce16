"""`pyf3d check`: its numbers against theory and against the run that it foretells."""

import re

import numpy as np
import pytest
from support.cases import HE, beam, line, plasma, simulation
from support.commands import command

import pyf3d as pf
from pyf3d.study.check.advice import doubts, proposed_zones
from pyf3d.study.check.figure import check_figure
from pyf3d.study.check.survey import survey

DECK = """
import pyf3d as pf
p = pf.parameters(zones=(16, 16, 32), width=22.0, ne=0.1)
sim = pf.Simulation(
    pf.Grid((p.width, p.width, 140), p.zones),
    pf.Plasma(p.ne, 2, 1, {"C": 1, "H": 1}, coulomb_log=7, relativistic=False),
    pf.Beam(0.351, 1e15, profile=pf.PhasePlate(8)),
    [pf.SBS()],
    directory="run",
)
sim.add(pf.Snapshot(["laser", "ne"], every=2), pf.PlaneDump(every=pf.Steps(2)))
sim.add(pf.Snapshot("sbs_intensity", every=1, at={"y": 0}))
sim.run(until=6)
"""


def number(pattern, text):
    return float(re.search(pattern.replace("#", r"([-+.\de]+)"), text)[1])


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "deck.py").write_text(DECK)
    return tmp_path


def test_a_deck_far_too_large_for_this_machine(folder):
    vast = ["--set", "zones=8192,8192,4096", "--set", "width=2000", "-n", "4096"]
    status, text = command(folder, "check", "deck.py", *vast, "--no-figure")
    assert status == 0
    assert [path.name for path in folder.iterdir()] == ["deck.py"]
    assert number("SBS gain peak #", text) == pytest.approx(35.16 * 0.14, rel=0.005)
    assert number(r"SBS gain peak \S+ at #", text) == pytest.approx(351.7086, abs=0.004)
    assert number(r"SRS gain peak \S+ at #", text) == pytest.approx(553.095, abs=0.2)
    assert number("SRS gain.*? k lambda_De #", text) == pytest.approx(0.30, abs=0.011)
    assert "80% of it from z = 14 to 126 um" in text
    assert number("merit up to #", text) == pytest.approx(100 * 0.351**2 * 0.1 * 1.5, rel=0.03)
    assert "zones=(1440, 1440," in text
    for words in ("TB of memory", "fill the disk", "Add pf.SRS()", "Add pf.Hydro()"):
        assert words in text


def test_it_foretells_the_step_and_the_disk(folder, monkeypatch):
    text = command(folder, "check", "deck.py", "--no-figure")[1]
    monkeypatch.chdir(folder)
    names = {}
    exec(DECK, names)
    names["sim"].close()
    run = pf.open_run("run")
    assert number("planes_per_step = #", text) == names["sim"].planes_per_step
    assert number("# steps to 6 ps", text) == run.history.sizes["time"]
    dumped = sum(run.field_series(name).nbytes for name in run.field_names)
    assert number("dumps # kB", text) * 1e3 == pytest.approx(dumped, rel=0.01)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--set", "zones=4,4,32"], "too coarse"),
        (["--set", "ne=1.2"], "critical"),
        (["--set", "nee=1"], "Did you mean 'ne'"),
        (["-o", "deck.py"], "must end in"),
        (["-o", "absent/check.png"], "Cannot write"),
        (["--until", "3 um"], "--until"),
    ],
)
def test_refusals(words, message, folder):
    with pytest.raises(pf.Error, match=message):
        command(folder, "check", "deck.py", *words)
    assert [path.name for path in folder.iterdir()] == ["deck.py"]


def surveyed(*arguments, **keywords):
    return survey(simulation(*arguments, **keywords)._problem)


def test_the_survey_gives_the_kinetic_gain_through_a_gradient():
    medium = plasma(HE, flow=(0, 0, lambda x, y, z: z / 1000 - 0.5))
    found = surveyed(line(1000, 128), [pf.SBS()], medium)
    sbs, seed = found.spectra[0], 0.351 / 0.3519153
    assert np.interp(seed, sbs.frequencies, sbs.gain) == pytest.approx(3.62, rel=0.005)
    for axes in check_figure(found, {}).axes:
        assert axes.get_ylabel()


def test_following_the_proposals_silences_the_warnings_about_the_step():
    medium, laser = plasma(HE, ne=lambda x, y, z: 0.1 + z / 1e4), beam(6e14)

    def about_step(zones, physics):
        found = surveyed(line(300, zones), physics, medium, laser)
        said = doubts(found, {}, None)
        return found, [each for each in said if "a step of" in each or "a band of" in each]

    coarse, complaints = about_step(32, [pf.SRS(waves=1)])
    assert complaints
    assert not about_step(200, [pf.SRS()])[1]
    assert not about_step(proposed_zones(coarse)[0][2], [pf.SRS()])[1]


def test_a_resonance_narrower_than_a_zone_is_named():
    medium = plasma(HE, Ti=0.1, flow=(0, 0, lambda x, y, z: z / 500))
    for zones, narrow in ((16, True), (256, False)):
        said = " ".join(doubts(surveyed(line(400, zones), [pf.SBS()], medium), {}, None))
        assert ("a resonance only" in said) == narrow


@pytest.mark.filterwarnings("ignore:SRS has no resonance")
@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, None),
        ({"ne": 0.3}, "two-plasmon"),
        ({"Te": 0.2, "Ti": 0.1, "ions": {"Au": (1, 40)}}, "Add pf.Absorption()"),
        ({"Te": 0.2, "Ti": 0.1, "ions": {"Au": (1, 40)}}, "flattens the electrons"),
        ({"Te": 0.7}, "stay convective"),
        ({"Te": 0.7}, "Langmuir decay"),
    ],
)
def test_each_failing_assumption_is_named(changes, words):
    found = surveyed(line(40, 32), [pf.SBS(), pf.SRS()], plasma(**changes))
    said = " ".join(doubts(found, {}, 20))
    assert words in said if words else not said


TRAPS = """
import pyf3d as pf
p = pf.parameters(intensity=2.5e15, trapping=False)
sim = pf.Simulation(
    pf.Grid((64, 64, 300), (1, 1, 240)),
    pf.Plasma(0.1, 2.55, 1, "He"),
    pf.Beam(0.351, p.intensity),
    [pf.SRS(trapping=p.trapping, detrapping=10)],
)
sim.run(until=8)
"""


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
def test_it_foretells_the_intensity_at_which_linear_damping_fails(tmp_path, capsys):
    (tmp_path / "deck.py").write_text(TRAPS)
    text = command(tmp_path, "check", "deck.py", "--no-figure")[1]
    assert "Use pf.SRS(trapping=True)" in text
    threshold = number("SRS trapping linear damping holds up to about # W", text)
    for factor, words in ((0.85, "linear damping held"), (1.15, "Linear damping did not hold")):
        exec(TRAPS.replace("2.5e15", repr(factor * threshold)), {})
        assert words in capsys.readouterr().out
    trapping = command(tmp_path, "check", "deck.py", "--no-figure", "--set", "trapping=True")[1]
    assert "trapping=True" not in trapping


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
@pytest.mark.parametrize(
    ("length", "zones", "until"), [(60, 16, 15), (200, 32, 15), (1000, 64, 60)]
)
def test_in_speckles_linear_damping_fails_within_its_range(length, zones, until, tmp_path, capsys):
    """The 200 um are those of the first run."""
    deck = f"""import pyf3d as pf
grid, plasma = pf.Grid((32, 32, {length}), (32, 32, {zones})), pf.Plasma(0.1, 2, 1, "CH")
laser = pf.Beam(0.351, 2e15, profile=pf.PhasePlate(8))
pf.Simulation(grid, plasma, laser, [pf.Absorption(), pf.SBS()]).run(until={until})
"""
    (tmp_path / "deck.py").write_text(deck)
    text = " ".join(command(tmp_path, "check", "deck.py", "--no-figure")[1].split())
    assert "Use pf.SBS(trapping=True)" in text
    ends = re.search(r"fails between (\S+) and (\S+) W", text).groups()
    for intensity, words in zip(ends, ("damping held", "damping did not hold"), strict=True):
        exec(deck.replace("2e15", intensity), {})
        assert words in capsys.readouterr().out
