"""Composition, ionisation and time in labelled files; pyf3d's own dumps; boxes that do not fit."""

import re
import runpy
import sys

import numpy as np
import pytest
import xarray as xr
from support.plasmas import BLOCK, LINE, assert_close, fields_of, mesh
from support.ranks import ROOT, run_command

import pyf3d as pf
from pyf3d.plasma.composition import mixture

WARM = {"Te": 2, "Ti": 1}
Z = LINE.z.reshape(-1, 1, 1)


def table(tmp_path, text):
    (tmp_path / "table").write_text(text)
    return tmp_path / "table"


def test_shares_and_charges_by_name(tmp_path):
    text = "z, ne, n He [cm^-3], n Au [m^-3], Z Au [e]\n0, .1, 1e20, 0, 30\n100, .1, 1e20, 1e26, 50"
    ions = {"He": "n He", "Au": ("n Au", "Z Au")}
    found = fields_of(pf.Plasma.from_file(table(tmp_path, text), ions, **WARM))
    assert_close(found["share_Au"], Z / (100 + Z))
    assert_close(found["charge_Au"], 30 + Z / 5)
    assert "charge_He" not in found
    with pytest.raises(
        pf.Error, match=r"no 'n Ag', which ions asks for.* It has: 'z', 'ne', 'n He"
    ):
        fields_of(pf.Plasma.from_file(tmp_path / "table", {"Ag": "n Ag"}, **WARM))


def test_a_mean_charge_strips_the_lightest_species_first(tmp_path):
    path = table(tmp_path, "z ne Zbar\n0 0.1 0.5\n100 0.1 5")
    mean = 0.5 + 0.045 * Z
    found = fields_of(pf.Plasma.from_file(path, {"Si": 1, "H": 2, "C": 1}, **WARM))
    assert_close(found["charge_H"], np.minimum(mean, 1))
    assert_close(found["charge_C"], np.clip(2 * mean - 1, np.minimum(mean, 1), 6))
    assert_close((found["charge_Si"] + found["charge_C"] + 2 * found["charge_H"]) / 4, mean)
    found = fields_of(pf.Plasma.from_file(path, {"Si": 1, "H": (1, 1)}, **WARM))
    assert_close(found["charge_Si"], 2 * mean - 1)
    assert len(fields_of(pf.Plasma.from_file(path, "CH", names={"Zbar": None}, **WARM))) == 6
    with pytest.warns(pf.ModelWarning, match="Zbar .* not used"):
        assert len(fields_of(pf.Plasma.from_file(path, {"C": (1, 4)}, **WARM))) == 6


def test_materials_that_share_an_element(tmp_path):
    path = table(tmp_path, "z ne gas shell\n0 0.1 0.5 0.5\n100 0.1 0.5 0.5")
    found = fields_of(pf.Plasma.from_file(path, materials={"gas": "H", "shell": "CH"}, **WARM))
    carbon = 1 / (12.011 + 1.008)
    assert_close(found["share_C"], carbon / (2 * carbon + 1 / 1.008))


def test_materials_in_unlike_units_are_refused(tmp_path):
    def carbon(heading):
        path = table(tmp_path, f"z,ne,{heading}\n0,0.1,1,1\n100,0.1,1,1")
        plasma = pf.Plasma.from_file(path, materials={"gas": "H", "shell": "C"}, **WARM)
        return fields_of(plasma)["share_C"]

    assert_close(carbon("gas [g/cc],shell [g/cm^3]"), 1.008 / (1.008 + 12.011))
    for heading in ("gas [mg/cc],shell [g/cc]", "gas [%],shell"):
        with pytest.raises(pf.Error, match="the materials' units are"):
            carbon(heading)


def test_the_names_of_materials_do_not_load_pint(tmp_path):
    table(tmp_path, "z ne helium gold\n0 0.1 1 1\n100 0.1 1 1")
    script = """
import sys, pyf3d as pf
plasma = pf.Plasma.from_file("table", materials={"helium": "He", "gold": "Au"}, Te=2, Ti=1)
pf.Simulation(pf.Grid((9, 9, 100), (1, 1, 8)), plasma, [pf.Beam(0.351, 1e12)], []).dt
print("pint" in sys.modules)
"""
    assert run_command([sys.executable, "-c", script], tmp_path).stdout == "False\n"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "needs one of ions"),
        ({"ions": "H", "materials": {"a": "H"}}, "needs one of ions"),
        ({"materials": ["a"]}, "must map the file's variables"),
        ({"materials": {"a": "C", "b": {"C": (1, 4)}}}, "two charges"),
        ({"ions": "H", "time": "3 um"}, "time"),
    ],
)
def test_bad_arguments(options, words):
    with pytest.raises(pf.Error, match=words):
        pf.Plasma.from_file("absent", **options)


def test_one_moment_of_several(tmp_path):
    coords = {"z": [0, 100], "time": ("time", [1e-9, 2e-9], {"units": "s"})}
    xr.Dataset({"ne": (("z", "time"), [[0.1, 0.2], [0.1, 0.3]])}, coords).to_netcdf(tmp_path / "a")
    found = fields_of(pf.Plasma.from_file(tmp_path / "a", "H", time="2 ns", **WARM))
    assert_close(found["ne"], 0.2 + Z / 1000)
    with pytest.raises(pf.Error, match=r"nothing at 1400 ps\. Its nearest time is 1000 ps"):
        fields_of(pf.Plasma.from_file(tmp_path / "a", "H", time=1400, **WARM))


def test_a_run_starts_from_another_runs_dump(tmp_path):
    ions = {"H": lambda x, y, z: z, "C": (lambda x, y, z: 100 - z, lambda x, y, z: 4 + z / 50)}
    plasma = pf.Plasma(lambda x, y, z: 0.1 + z / 1e3 + x / 500, 2, 1, ions, flow=(0.1, 0, 0.3))
    beams = [pf.Beam(0.527, 1e12)]
    sim = pf.Simulation(
        grid=BLOCK, plasma=plasma, beams=beams, physics=[], directory=tmp_path / "a"
    )
    names = ["ne", "Te", "Ti", "ux", "uz", "laser", "share_H", "share_C", "charge_C"]
    sim.add(pf.Snapshot(names, every=0.5, name="all"))
    sim.add(pf.Snapshot("ne", every=0.1, stride=2))
    sim.run(until=0.7)
    with sim.edit("Te") as Te:
        Te[...] = 3
    sim.run(until=1.3)
    sim.close()
    finer = pf.Grid(BLOCK.size, (24, 4, 40))
    x, _, z = mesh(finer)
    ne = (0.1 + np.clip(z, 5, 95) / 1e3 + np.minimum(x, 4) / 500) * (0.351 / 0.527) ** 2
    first = min((tmp_path / "a/dumps/all").glob("*/step*.h5"))
    for path, time, Te in [(tmp_path / "a", None, 3), (tmp_path / "a", 0.5, 2), (first, None, 2)]:
        found = fields_of(pf.Plasma.from_file(path, ["C", "H"], time=time), finer)
        assert_close(found["share_H"], np.clip(z, 5, 95) / 100)
        assert_close(found["charge_C"], 4 + np.clip(z, 5, 95) / 50)
        for name, expected in {"ne": ne, "Te": Te, "ux": 0.1, "uy": 0, "uz": 0.3}.items():
            assert_close(found[name], expected)
    with pytest.warns(pf.ModelWarning, match="composition in .* is not used"):
        fields_of(pf.Plasma.from_file(first, "CH"))
    with pytest.raises(pf.Error, match="nothing at 7 ps"):
        fields_of(pf.Plasma.from_file(tmp_path / "a", "CH", time=7))
    next((tmp_path / "a/dumps/all").glob("*/data/**/seq000000/*.h5")).write_bytes(b"")
    with pytest.raises(pf.Error, match="Restore it"):
        fields_of(pf.Plasma.from_file(first, ["C", "H"]))


def length_that_fits(plasma, grid, words):
    """The length that the refusal gives, once a box of that length has been seen to load."""
    with pytest.raises(pf.Error, match=words) as refusal:
        fields_of(plasma, grid)
    length = float(re.search(r"up to (\S+) um long would fit", str(refusal.value))[1])
    fields_of(plasma, pf.Grid((*grid.size[:2], length), (*grid.zones[:2], 500)))
    return length


def test_a_box_that_does_not_fit_is_told_the_length_that_would(tmp_path):
    def from_table(text, **options):
        return pf.Plasma.from_file(table(tmp_path, text), "H", **WARM, **options)

    plasma = from_table("z ne\n0 0.1\n73.219 0.2")
    assert length_that_fits(plasma, LINE, "does not cover") == 73.21
    plasma = from_table("z ne\n0 0.1\n80 2")  # it reaches critical before it leaves
    assert length_that_fits(plasma, LINE, "does not cover") == 37.89
    plasma = from_table("z ne\n0 0.1\n41 0.1\n41.1 9.1\n41.2 0.1\n100 0.1")  # between two zones
    assert length_that_fits(plasma, LINE, "critical") == 41.0
    plasma = from_table("r ne\n0 1.5\n90 0", origin=(0, 0, 80))
    assert length_that_fits(plasma, BLOCK, "critical") == 49.99
    plasma = pf.Plasma(lambda x, y, z: (z + x + 7) / 50, 2, 1, "H")
    assert length_that_fits(plasma, BLOCK, "critical") == 38.99


def test_the_example_hohlraum(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "snapshot.nc")])
    runpy.run_path(ROOT / "examples/make_snapshot.py")
    deck = {"pf": pf}
    exec(capsys.readouterr().out.split("\n", 1)[1], deck)
    plasma = deck["plasma"]
    assert 5000 < length_that_fits(plasma, pf.Grid((100, 100, 6000), (4, 1, 60)), "cover") < 5750
    found = fields_of(plasma, pf.Grid((100, 100, 5300), (1, 1, 53)))
    mean = mixture(plasma.ions, found).mean_charge.ravel()
    assert_close(mean[:35], 2, rtol=0.01)
    assert mean[-1] > 40
    assert found["uz"][0].item() == pytest.approx(-0.866 * 0.5, rel=0.05)  # out of the hole
