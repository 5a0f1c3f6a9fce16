"""Whatever users type or save gives a result or a clear error.

FUZZ=100 in the environment makes a hundred times as many variations, and FUZZ_SEED makes others.
"""

import math
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from support.flash_files import write_flash
from support.fuzzing import check_each, damaged, dice, mangled, refused_within, saved
from support.plasmas import BLOCK, LINE, fields_of
from support.ranks import ROOT

import pyf3d as pf
from pyf3d import placement
from pyf3d.driver.deck import launch_options
from pyf3d.io import broadcast
from pyf3d.io.filesystem import read_profile

slow = pytest.mark.slow

QUANTITIES = ["351 nm", "1.5e15 W/cm^2", "9x10^{20} cm**-3", "2 keV", "3 km s-1", "1 W/(cm2)"]
UNITS = ["um", "THz", "nc", "degC", "furlong", "dB", "per ", "^9", "^-9", "10^999", "Pm", "fm"]
TABLES = [
    "\n".join((ROOT / "decks/gas_bag.csv").read_text().splitlines()[:11]),
    "z  ne  Te  Ti\n(um) (nc) (eV) (keV)\n0 .1 2.0D+03 1\n50 .1 2.1D+03 1 ! note\n100 .2 2200 1\n",
    'Shot 3\r\n"z [mm]";"ne [nc]";Te;Ti\r\n0;0,1;2;1\r\n0,05;0,11;2;1\r\n0,1;0,1;2;1\r\ntotal;1',
    "x,z,ne,Te,Ti\n" + "".join(f"{x},{z},0.1,2,1\n" for x in (-9, 9) for z in (0, 50, 100)),
]
HEADINGS = ["x", "y", "r", "ur", "u", "Zbar", "[m^-3]", "(K)", "[degC]", "[Pm]", "share_C", "time"]


@pytest.fixture(autouse=True)
def leave_no_record(monkeypatch):
    for record in ("_parameters", "_inputs"):
        monkeypatch.setattr(broadcast, record, {})


def test_quantities():
    def read(text):
        errors = []
        for make in (
            lambda: pf.Grid((1, 1, text), (1, 1, 1)).size[2],
            lambda: pf.Beam(0.351, intensity=text).intensity,
            lambda: pf.Beam(0.351, 1e14, detuning=text).detuning,
            lambda: pf.Grid((1, 1, 1), (1, 1, text)).zones[2],
            lambda: pf.Plasma(text, 2, 1, "H") and 0,
            lambda: pf.Plasma(0.1, text, 1, "H") and 0,
        ):
            try:
                assert math.isfinite(make())
            except pf.Error as error:
                errors.append(error)
        if len(errors) == 6:
            raise max(errors, key=lambda error: len(str(error)))

    check_each(read, (mangled(each, each.choice(QUANTITIES), UNITS) for each in dice(500)))


def test_formulas():
    texts = (mangled(each, "C5H12", ["He3", "Au", "D", "0.5"]) for each in dice(200))
    check_each(lambda text: pf.Plasma(0.1, 2, 1, text), texts)


def test_values_of_set(monkeypatch):
    kinds = [(1, "12"), (1.5, "2e3 nm"), (True, "no"), ((1, 2.0), "(3, 4)"), ([(0, 1)], "[(2, 3)]")]
    kinds += [(None, "{'a': [1]}"), ({}, "{'a': 1}"), ("1 um", "3"), (Path(), "a/b"), (1j, "2+3j")]

    def read(given):
        options = launch_options.LaunchOptions(["--set", given[1]])
        monkeypatch.setattr(launch_options, "_options", options)
        pf.parameters(a=given[0])

    chosen = ((each, *each.choice(kinds)) for each in dice(600))
    check_each(read, ((default, mangled(each, f"a={text}")) for each, default, text in chosen))


def read_plasma(path, grid=LINE, **options):
    fields = fields_of(pf.Plasma.from_file(path, ions="CH", **options), grid)
    assert all(np.isfinite(values).all() for values in fields.values())


def test_tables(tmp_path):
    def read(data):
        (tmp_path / "plasma.csv").write_bytes(data)
        try:
            read_plasma(tmp_path / "plasma.csv")
        except pf.Error as error:  # one that stands for another would be a fault in our parser
            raise error.__cause__ or error from None

    texts = ((each, mangled(each, each.choice(TABLES), HEADINGS)) for each in dice(200))
    check_each(read, (saved(each, text) for each, text in texts))


def snapshot():
    z, x = np.linspace(0, 100, 4), np.linspace(-9, 9, 3)
    units = {"ne": ("nc", 0.1), "Te": ("keV", 2), "Ti": ("eV", 1e3), "uz": ("km/s", 9)}
    fields = {n: (("z", "x"), np.full((4, 3), v), {"units": u}) for n, (u, v) in units.items()}
    return xr.Dataset(fields, {"z": ("z", z, {"units": "um"}), "x": x})


@slow
def test_classic_netcdf_files(tmp_path):
    def read(data):
        (tmp_path / "plasma.nc").write_bytes(data)
        read_plasma(tmp_path / "plasma.nc", BLOCK)

    good = bytes(snapshot().to_netcdf(engine="scipy"))
    check_each(read, (damaged(each, good) for each in dice(300)))


SAMPLES = ROOT / "tests/inputs/files/plasmas"
LAID_OUT = {
    "lineout.npz": {},
    "lineout.mat": {},
    "lagrangian_helios_like.exo": {"time": 1000},
    "three_curves.curve": {"units": {"z": "cm", "ne": "cm^-3", "Te": "K", "Ti": "K"}},
    "two_times_column.csv": {"time": 1000},
    "units_in_comment.csv": {},
}


@slow
@pytest.mark.parametrize("name", LAID_OUT)
def test_other_layouts(tmp_path, name):
    def read(data):
        (tmp_path / name).write_bytes(data)
        read_plasma(tmp_path / name, **LAID_OUT[name])

    good = (SAMPLES / name).read_bytes()
    if name.endswith((".csv", ".curve")):
        files = (saved(each, mangled(each, good.decode(), HEADINGS)) for each in dice(150))
    else:
        files = (damaged(each, good) for each in dice(150))
    check_each(read, files)


ODD_ATTRIBUTES = [
    *(0, -1.0, np.nan, np.inf, 1e308, 1e-320, 2**62, 1j, True, "", "x" * 5000, b"\xff", "1 1"),
    *([], [0.0] * 2, [np.nan] * 3, [1e308] * 3, [-1.0] * 3, [0.0] * 3, [[1.0]], h5py.Empty("f")),
    *([b"t", b"x"], [b"t", b"t", b"r"], [b"r", b"t"], "thetaMode", "Pm^9"),
]
ATTRIBUTES = ["units", "scale_factor", "add_offset", "_FillValue", "axisLabels", "NAME", "CLASS"]
ODD_SHAPES = [(), (0,), (1,), (1, 1), (3, 0), (2, 2, 2, 2), (1, 1, 1), (2**40,), (2**20,) * 3]


def disfigure(random, path):
    """Changes one attribute or array of an HDF5 file, as another program might. Returns how."""
    with h5py.File(path, "r+") as file:
        names = []
        file.visit(names.append)
        item = file[name := random.choice(["/", *names])]
        if not isinstance(item, h5py.Dataset) or random.random() < 0.5:
            key = random.choice(random.choice([list(item.attrs) or ATTRIBUTES] * 3 + [ATTRIBUTES]))
            item.attrs.pop(key, None)
            if (value := random.choice([None, *ODD_ATTRIBUTES])) is not None:
                item.attrs[key] = value
            return name, key, value
        values, attributes = item[()], dict(item.attrs)
        change = random.choice(["remove", "link", "value", "value", "shape", "shape", "type"])
        del file[name]
        if change == "link":
            how = file[name] = random.choice([h5py.SoftLink(f"/{name}"), h5py.SoftLink("/none")])
        elif change == "remove":
            how = None
        else:
            shape, kind, how = values.shape, values.dtype, None
            if change == "value" and kind.kind in "fci" and values.size:
                odd = [0, -1, 2**30] if kind.kind == "i" else [0, -1, np.nan, np.inf, 3e38]
                how = random.choice(odd)
                values.flat[random.choice([random.randrange(values.size), slice(None)])] = how
                file[name] = values
            else:  # what has not been written takes no room, so a small file can claim any size
                longer = [(*shape[:n], 2**31, *shape[n + 1 :]) for n in range(len(shape))]
                shape = random.choice(ODD_SHAPES + longer) if change == "shape" else shape
                kind = random.choice(["S3", "?", "c8", "u1", "f2"]) if change == "type" else kind
                chunks = tuple(min(n, 4) for n in shape) if shape and all(shape) else None
                file.create_dataset(name, shape, kind, chunks=chunks)
                how = shape, kind
            file[name].attrs.update(attributes)
        return name, change, how


def check_hdf5_files(read, path, count):
    read(path)
    good = path.read_bytes()

    def changes():
        for each in dice(count):
            path.write_bytes(good)
            yield disfigure(each, path)

    check_each(lambda _: read(path), changes())


@slow
def test_hdf5_plasmas(tmp_path):
    snapshot().to_netcdf(tmp_path / "plasma.h5", engine="h5netcdf")
    check_hdf5_files(lambda path: read_plasma(path, BLOCK), tmp_path / "plasma.h5", 100)


@slow
def test_openpmd_plasmas(tmp_path):
    (path := tmp_path / "plasma.h5").write_bytes((SAMPLES / "density_openpmd.h5").read_bytes())
    check_hdf5_files(lambda path: read_plasma(path, Te=2, Ti=1), path, 150)


@pytest.mark.thorough
def test_flash_files(tmp_path):
    values = {"dens": 3e-3, "ye": 0.5, "tele": 2e7, "tion": 1e7}
    fields = {name: lambda x, value=value: value + 0 * x for name, value in values.items()}
    write_flash(tmp_path / "plot", fields, (0.01,), lambda low, high, level: level < 2)
    check_hdf5_files(lambda path: read_plasma(path, direction=(1, 0, 0)), tmp_path / "plot", 40)


def with_beam(beam):
    return pf.Simulation(pf.Grid((12, 8, 2), (12, 8, 1)), pf.Plasma(0.1, 2, 1, "H"), [beam])


@slow
@pytest.mark.parametrize("kind", ["envelope", "modes", "array"])
def test_beam_files(tmp_path, kind):
    def read(path):
        sim = with_beam(pf.Beam(0.351, 1e14, profile=pf.BeamFile(path)))
        sim.step()
        assert np.isfinite(sim.history["transmission"]).all()

    path = tmp_path / "beam.h5"
    if kind == "envelope":
        with_beam(pf.Beam(0.351, 1e14)).save_beam(path)
    elif kind == "modes":
        with h5py.File(path, "w") as file:
            spot = np.exp(-((np.arange(12) / 5) ** 2))
            file["E"] = np.outer([1j, 1j, 0, 0, 0, 0], spot).reshape(3, 2, -1)
            file["E"].attrs.update(geometry="thetaMode", axisLabels=["t", "r"])
            file["E"].attrs.update(gridSpacing=[1e-12, 5e-7], gridGlobalOffset=[0, 0])
            file["E"].attrs["angularFrequency"] = 2 * np.pi * 299792458 / 0.351e-6
    else:
        with h5py.File(path, "w") as file:
            file.update(beam=np.ones((5, 7), complex), x=np.arange(-6, 7, 2.0))
            file["y"] = np.arange(-4, 5, 2.0)
    check_hdf5_files(read, path, 80)


def check_text_files(read, path, texts, words, count):
    def written():
        for each in dice(count):
            path.write_bytes(data := saved(each, mangled(each, each.choice(texts), words)))
            yield data

    check_each(lambda _: read(path), written())


def test_profiles(tmp_path):
    texts = [path.read_text() for path in sorted((ROOT / "io").glob("*.toml"))]
    texts = ["\n".join(n for n in text.splitlines() if not n.startswith("#")) for text in texts]
    words = ["group", "true", "1979-05-27", "[planes]", "a.", "{a=", "types", "0x7"]
    check_text_files(read_profile, tmp_path / "site.toml", texts, words, 300)


def test_node_files(tmp_path):
    def read(path):
        nodes = placement.read_nodes(path)
        if isinstance(nodes, dict):
            placement.Torus((4, 4), nodes=nodes)

    texts = ["nid[0040-0047,9]\nrack[1-2]n[0-3],login # and\n", "a 0 0\nb 1, 0\nc.d 3 2\n"]
    check_text_files(read, tmp_path / "nodes", texts, ["999", "[0-9]", "[0-9999999]"], 300)


def test_node_lists():
    texts = (mangled(each, "n[01-03,7],r[1-2]c[0-1]", ["[0-9999999]"]) for each in dice(300))
    check_each(lambda text: placement.Torus((4, 2), hosts=text), texts)


def test_mapping_files(tmp_path):
    machine = placement.Torus((2, 2), ranks_per_node=2)
    texts = ["0 0 0\n1 0 0\n0 1 1\n1 1 0 # last\n"]
    check_text_files(
        lambda path: placement.Mapping.read(machine, path), tmp_path / "map", texts, [], 300
    )


@pytest.mark.parametrize(
    ("read", "text", "words"),
    [
        (read_plasma, ("\r", 3 << 20), "over 2,097,152 lines"),
        (read_plasma, ("1 " * 1001 + "\n", 100), "limit is 1000"),
        (placement.read_nodes, ("\n", 5 << 20), "over 4,194,304 lines"),
        (placement.read_nodes, ("n[0-999999999999]", 100_000), "16 pairs of brackets"),
        (placement.read_nodes, ("n[0-999999999999999999]", 1), "over 1,048,576 nodes"),
        (placement.read_nodes, ("1 ", 1 << 20), "over 64 numbers"),
        (read_profile, ("a=" + "9" * 5000, 1), "not valid TOML"),
        (read_profile, ("a=" + "[" * 10_000, 1), "not valid TOML"),
        (read_profile, ("a." * 10_000 + "a=1", 1), "16 KiB"),
    ],
    ids=range(9),
)
def test_a_text_past_its_limits_is_refused_before_it_takes_memory(tmp_path, read, text, words):
    (tmp_path / "file").write_text(text[0] * text[1], newline="")
    with refused_within(80, words):
        read(tmp_path / "file")


@pytest.mark.parametrize(
    "text", ["1 m^999999999", "1 " + "Pm^9 " * 30, "1e999999999 m", "(" * 9999]
)
def test_giant_powers_are_not_worked_out(text):
    with refused_within(1, "Grid size"):
        pf.Grid((1, 1, text), (1, 1, 1))


@pytest.mark.parametrize(
    ("shape", "words"),
    [((1, 1, 1 << 31), "too large"), ((1 << 30, 1, 1), "too large"), ((1, 9000, 9000), "written")],
)
def test_a_small_beam_file_cannot_claim_much_memory(tmp_path, shape, words):
    with_beam(pf.Beam(0.351, 1e14)).save_beam(path := tmp_path / "beam.h5")
    with h5py.File(path, "r+") as file:
        name = file.visititems(lambda name, item: name if hasattr(item, "shape") else None)
        attributes = dict(file.pop(name).attrs)
        file.create_dataset(name, shape, complex, chunks=(1, 1, 1)).attrs.update(attributes)
    with refused_within(20, words):
        with_beam(pf.Beam(0.351, profile=pf.BeamFile(path))).step()


def test_a_flash_file_cannot_claim_a_billion_levels(tmp_path):
    write_flash(tmp_path / "plot", {"dens": np.ones_like}, (0.01,), lambda *_: False)
    with h5py.File(tmp_path / "plot", "r+") as file:
        file["refine level"][0] = 1 << 30
    with refused_within(20, "over 50 levels"):
        read_plasma(tmp_path / "plot")


@pytest.mark.parametrize("name", ["z", "Te"])
def test_a_netcdf_array_may_have_been_replaced_with_h5py(tmp_path, name):
    """That leaves references to a deleted coordinate, or more of them than the array has axes."""
    snapshot().to_netcdf(path := tmp_path / "plasma.nc", engine="h5netcdf")
    with h5py.File(path, "r+") as file:
        old = file.pop(name)
        file[name] = old[:] if name == "z" else [2.0, 2.3, 2.6, 2.9]
        file[name].attrs.update(old.attrs)
    expected = 2 + 0.009 * BLOCK.z * (name == "Te")
    found = fields_of(pf.Plasma.from_file(path, ions="CH"), BLOCK)["Te"]
    assert np.allclose(found, expected[:, None, None])
