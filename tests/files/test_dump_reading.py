"""What dumps hold, and how pyf3d, h5py, xarray and the openPMD tools read them."""

import shutil
import subprocess
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import xarray as xr
from support.dump_decks import simulation
from support.ranks import BIN

import pyf3d as pf
from pyf3d.io.openpmd import to_si


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    """A finished run that has since been moved, and its fields after each step."""
    folder = tmp_path_factory.mktemp("dumps")
    sim = simulation(folder / "first")
    every = pf.Steps(20)
    sim.add(pf.Snapshot(["laser", "laser_intensity", "Te", "laser_exit"], every, name="whole"))
    sim.add(pf.Snapshot("laser", every, stride=(2, 3, 4), compress=True, name="strided"))
    sim.add(pf.Snapshot("laser", pf.Steps(5), at={"y": 0}, name="plane"))
    region = {"z": ("0.01 mm", 31), "x": (None, 0)}
    sim.add(pf.Snapshot("laser", every, region=region, name="region"))
    sim.add(pf.Snapshot(["laser", "laser_intensity"], every, average=True, name="mean"))
    sim.add(pf.Snapshot("laser_intensity", every, average=pf.Steps(4), name="sparse"))
    sim.add(pf.PlaneDump(segment=16, name="faces"))
    seen = {name: [] for name in ("laser", "laser_intensity", "laser_exit", "sbs_entrance")}

    def look(*_):
        for name, fields in seen.items():
            fields.append(sim.gather(name).copy())

    sim.add(pf.Callback(look, pf.Steps(1)))
    sim.step(40)
    sim.close()
    directory = (folder / "first").rename(folder / "moved 100%")
    seen = {name: fields[-40:] for name, fields in seen.items()}
    return SimpleNamespace(directory=directory, run=pf.open_run(directory), dt=sim.dt, **seen)


def same(found, expected):
    assert found.dims == expected.dims and np.abs(expected).max() > 0
    assert all(np.array_equal(found[axis], expected[axis]) for axis in found.dims)
    np.testing.assert_array_equal(found, expected)


def test_selections_equal_the_same_cut_of_the_whole(done):
    whole = done.laser[-1]
    same(done.run.field("laser"), whole)
    same(done.run.field("laser", series="strided"), whole[::4, ::3, ::2])
    same(done.run.field("laser", series="plane"), whole.sel(y=[0], method="nearest"))
    same(done.run.field("laser", series="region"), whole.sel(z=slice(10, 31), x=slice(None, 0)))
    assert done.run.field("laser").attrs["wavelength"] == 0.351


def test_averages_are_the_mean_since_the_last_dump(done):
    for series, name, samples in (
        ("mean", "laser", done.laser[20:]),
        ("mean", "laser_intensity", done.laser_intensity[20:]),
        ("sparse", "laser_intensity", done.laser_intensity[23::4]),
    ):
        found = done.run.field(name, series=series)
        expected = np.mean(np.array(samples, complex), axis=0)
        np.testing.assert_allclose(found, expected, atol=2e-7 * np.abs(expected).max())
        assert found.attrs["averaged_from"] == pytest.approx(20 * done.dt)
    assert done.run.field_series("laser", series="mean").sizes["time"] == 2


def test_a_time_finds_the_fullest_dump_within_a_step(done):
    run, dt = done.run, done.dt
    assert run.field("laser", 19.3 * dt).attrs["series"] == "whole"
    same(run.field("laser", f"{20 * dt * 1000} fs"), done.laser[19])
    assert run.field("laser", 10 * dt).attrs["series"] == "plane"
    assert float(run.field("Te", 0).time) == 0
    same(run.field("sbs_entrance", run.history.time[-3]), done.sbs_entrance[-3])
    with pytest.raises(pf.Error, match=rf"no dump of 'Te' at .* nearest is at {20 * dt:.6g}"):
        run.field("Te", 25 * dt)
    with pytest.raises(pf.Error, match="Did you mean 'laser_intensity'"):
        run.field("laser_intensty")
    with pytest.raises(pf.Error, match="Did you mean 'strided'"):
        run.field("laser", series="stride")
    assert {"Te", "laser", "sbs_entrance"} <= set(run.field_names)


def test_plane_dumps_hold_every_step_and_index_like_any_array(done):
    found = done.run.field_series("laser_exit")
    expected = xr.DataArray(np.array(done.laser_exit), dims=("time", "y", "x"))
    np.testing.assert_allclose(found.time, np.arange(1, 41) * done.dt)
    assert len(list(done.directory.glob("dumps/faces/*/step*.h5"))) == 3
    random = np.random.default_rng(0)
    for _ in range(60):
        key = {}
        for axis, n in expected.sizes.items():
            ends = sorted(random.integers(n + 1, size=2))
            choices = [
                int(random.integers(-n, n)),
                slice(*ends, random.integers(1, 4)),
                slice(None, None, -2),
                random.integers(-n, n, 3),
            ]
            key[axis] = choices[random.integers(4)]
        np.testing.assert_array_equal(found.isel(key), expected.isel(key), strict=True)
    np.testing.assert_array_equal(found, expected)


def test_every_index_passes_the_openpmd_validator(done):
    from openpmd_validator.check_h5 import check_file

    indexes = list(done.directory.glob("dumps/*/vol000/step*.h5"))
    assert len(indexes) == 25
    assert all(check_file(str(index), False)[0] == 0 for index in indexes)
    subprocess.run([BIN / "openPMD_check_h5", "-i", indexes[0]], check=True, timeout=60)


def test_h5py_and_xarray_open_an_index_as_global_arrays(done):
    for series, cut in {"whole": np.s_[:], "strided": np.s_[::4, ::3, ::2]}.items():
        index = done.directory / f"dumps/{series}/vol000/step000040.h5"
        with h5py.File(index) as file:
            np.testing.assert_array_equal(file["laser"], done.laser[-1][cut])
            np.testing.assert_array_equal(file["data/40/meshes/laser"], done.laser[-1][cut])
        with xr.open_dataset(index, engine="h5netcdf") as dataset:
            same(dataset["laser"], done.laser[-1][cut])
            assert dataset.z.units == "um" and dataset.laser.units == done.laser[-1].units
    with xr.open_dataset(done.directory / "dumps/faces/vol000/step000040.h5") as dataset:
        same(dataset.laser_exit[-1], done.laser_exit[-1])
        assert float(dataset.time[-1]) == pytest.approx(40 * done.dt)


def test_openpmd_viewer_reads_a_series_in_si_units(done):
    from openpmd_viewer import OpenPMDTimeSeries

    series = OpenPMDTimeSeries(str(done.directory / "dumps/whole/vol000"), backend="h5py")
    np.testing.assert_allclose(series.t, np.array([0, 20, 40]) * done.dt * 1e-12)
    values, grid = series.get_field("laser_intensity", iteration=40)
    expected = done.laser_intensity[-1]
    np.testing.assert_allclose(values, 1e4 * expected, rtol=1e-6)
    for axis in "zyx":
        np.testing.assert_allclose(getattr(grid, axis), 1e-6 * expected[axis])
    assert list(grid.field_attrs["unitDimension"]) == [0, 1, -3, 0, 0, 0, 0]
    amplitude, grid = series.get_field("laser", iteration=40)
    np.testing.assert_allclose(np.abs(amplitude) ** 2, values, rtol=1e-5, atol=1)
    assert list(grid.field_attrs["unitDimension"]) == [0, 0.5, -1.5, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("unit", "scale", "powers"),
    [
        ("kV/m", 1e3, (1, 1, -3, -1, 0, 0, 0)),
        ("T", 1, (0, 1, -2, -1, 0, 0, 0)),
        ("A/cm^2", 1e4, (-2, 0, 0, 1, 0, 0, 0)),
        ("mol/m^3", 1, (-3, 0, 0, 0, 0, 1, 0)),
    ],
)
def test_an_added_fields_unit_keeps_all_its_dimensions(unit, scale, powers):
    assert to_si(unit) == (pytest.approx(scale), powers)


@pytest.mark.slow
def test_yt_puts_the_zones_where_they_are(tmp_path):
    import yt

    with simulation(tmp_path / "run") as sim:
        sim.add(pf.Snapshot("laser_intensity", pf.Steps(20), name="one"))
        sim.step(20)
        expected = sim.gather("laser_intensity")
    data = yt.load(tmp_path / "run/dumps/one/vol000/step000020.h5").all_data()
    for ours, theirs in zip("zyx", "xyz", strict=True):  # yt names the axes by their order
        centres = np.unique(data["index", theirs].to("um").d.round(9))
        np.testing.assert_allclose(centres, expected[ours], atol=1e-8)


@pytest.mark.parametrize("pattern", ["data/seq000020/*.h5", "step000020.h5"])
@pytest.mark.parametrize("damage", ["missing", "cut", "altered"])
def test_a_damaged_file_is_named_and_spoils_no_other_dump(done, tmp_path, pattern, damage):
    shutil.copytree(done.directory, tmp_path / "run")
    (path,) = (tmp_path / "run/dumps/whole/vol000").glob(pattern)
    data = bytearray(path.read_bytes())
    data[len(data) // 4] ^= 1
    path.write_bytes(data[:-100] if damage == "cut" else data)
    if damage == "missing":
        path.unlink()
    run = pf.open_run(tmp_path / "run")
    for read in (lambda: run.field("laser", 20 * done.dt), lambda: run.field_series("laser")):
        with pytest.raises(pf.Error, match=damage) as caught:
            read().load()
        assert str(path) in str(caught.value)
    same(run.field("laser", 40 * done.dt), done.laser[-1])
    if damage == "missing" and pattern.startswith("data"):
        with h5py.File(tmp_path / "run/dumps/whole/vol000/step000020.h5") as index:
            assert np.isnan(index["Te"]).all() and np.isnan(index["laser"][...].real).all()


def test_a_lost_first_last_or_only_index_is_named_and_so_is_a_misplaced_one(done, tmp_path):
    shutil.copytree(done.directory, tmp_path / "run")
    run, volume = pf.open_run(tmp_path / "run"), tmp_path / "run/dumps/whole/vol000"
    first, middle, last = sorted(volume.glob("step*.h5"))
    good = middle.read_bytes()
    last.replace(middle)
    with pytest.raises(pf.Error, match=r"step000020\.h5 has been replaced"):
        run.field("Te", 20 * done.dt)
    middle.write_bytes(good)
    with pytest.raises(pf.Error, match=r"step000040\.h5 is missing"):
        run.field("Te", 40 * done.dt)
    first.unlink()
    with pytest.raises(pf.Error, match=r"step000000\.h5 is missing"):
        run.field_series("Te")
    shutil.rmtree(volume / "data/seq000000")  # the earliest dump, deleted on purpose
    assert run.field_series("Te").sizes["time"] == 1
    middle.unlink()
    with pytest.raises(pf.Error, match=r"step000040\.h5 is missing"):
        run.field("Te")


def test_a_newer_format_is_refused(done, tmp_path):
    shutil.copytree(done.directory, tmp_path / "run")
    path = tmp_path / "run/dumps/whole/vol000/step000040.h5"
    data = bytearray(path.read_bytes())
    data[-16] = 2
    path.write_bytes(data)
    with pytest.raises(pf.Error, match=r"version 2.*newer pyf3d"):
        pf.open_run(tmp_path / "run").field("Te")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fields": "lasre"}, "Did you mean 'laser'"),
        ({"fields": []}, "names of fields"),
        ({"every": 0}, "above zero"),
        ({"strides": 2}, "Did you mean 'stride'"),
        ({"stride": 1.5}, "whole number"),
        ({"stride": (2, 2)}, "3"),
        ({"at": "y"}, "dict by axis"),
        ({"at": {"r": 0}}, "no axis 'r'"),
        ({"at": {"z": 500}}, "outside the grid: z runs from 0 to 68 um"),
        ({"region": {"z": (9, 2)}}, "low end first"),
        ({"region": {"z": (1.1, 1.2)}}, "holds no zone"),
        ({"at": {"z": 5}, "region": {"z": (0, 9)}}, "only one"),
        ({"average": "no"}, "True or False"),
        ({"name": "../elsewhere"}, "directory's"),
        ({"name": "taken"}, "Two dumps are named"),
    ],
)
def test_a_bad_snapshot_is_refused_before_the_first_step(tmp_path, options, words):
    sim = simulation(tmp_path / "run")
    with pytest.raises(pf.Error, match=words):
        sim.add(pf.Snapshot("Te", 1, name="taken"))
        sim.add(pf.Snapshot(**{"fields": "ne", "every": 1} | options))
        sim.step(1)
    assert not (tmp_path / "run" / "dumps").exists()


def test_dumps_need_a_directory_and_plane_dumps_a_face(tmp_path):
    for directory, words in ((None, "give the Simulation a directory"), (tmp_path, "laser_exit")):
        sim = simulation(directory)
        with pytest.raises(pf.Error, match=words):
            sim.add(pf.PlaneDump("ne" if directory else None))
            sim.step(1)
