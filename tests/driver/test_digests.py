"""A resumed deck's inputs may be rounded differently, as on another machine, but not changed."""

import numpy as np
import pytest
import xarray as xr

import pyf3d as pf
from pyf3d.driver.randomness import Uniform, mixed
from pyf3d.driver.restart import digests


def digest(values):
    return digests.of_parts([digests.part_sums(values, (0, 0, 0))])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(5))
def test_a_digest_passes_over_rounding_and_sees_one_zone_change(dtype, seed):
    random = np.random.default_rng(seed)
    values = random.uniform(-1, 1, (40, 30, 50)).astype(dtype)
    whole = digest(values)
    halves = digests.part_sums(values[..., :7], (0, 0, 0))
    assert digests.of_parts([halves, digests.part_sums(values[..., 7:], (0, 0, 7))]) == whole
    rounded, altered = values.copy(), values.copy()
    rounded.flat[:300] = np.nextafter(values.flat[:300], dtype(2))
    altered.flat[random.integers(values.size)] *= 1.001
    assert digests.agree(whole, digest(rounded))
    for other in (altered, -values, values[::-1], np.roll(values, 1, 2), values * dtype(1 + 1e-6)):
        assert not digests.agree(whole, digest(other))


def stored_sums(values, start):
    """The sums as every release has stored them."""
    single = values.dtype == np.float32
    whole, cut, floor = (np.int32, 0, np.float32(2**-20)) if single else (np.int64, 20, 2.0**-10)
    sizes = ((abs(values) + floor).view(whole) - np.array(floor).view(whole)) >> cut
    counts = np.where(values < 0, -sizes, sizes).astype(np.int64)
    z, y, x = (np.indices(values.shape) + np.reshape(start, (3, 1, 1, 1)) + 1).astype(np.uint64)
    key = mixed(mixed(mixed(z) + y) + x).view(np.int64)
    return [(counts * weights).sum() for weights in (1, key >> 56, key << 8 >> 56)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(5, 7, 33), (9, 1, 1), (1, 1, 300), (0, 3, 3)])
def test_the_sums_are_those_that_runs_have_stored(dtype, shape):
    random = np.random.default_rng(3)
    values = (random.normal(size=shape) * 10.0 ** random.integers(-42, 30, shape)).astype(dtype)
    values.flat[:4] = 0.0, -0.0, np.inf, -np.inf
    for each in (values, values[::2, :, ::-1]):
        assert digests.part_sums(each, (3, 0, 70000)) == stored_sums(each, (3, 0, 70000))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_digest_passes_over_rounding_at_the_foot_of_a_ramp(dtype):
    step = np.tanh(np.linspace(-25, 25, 1000)).reshape(-1, 1, 1)
    whole = digest((0.05 * (1 + step)).astype(dtype))
    for way in (-2, 2):
        assert digests.agree(whole, digest((0.05 * (1 + np.nextafter(step, way))).astype(dtype)))
    assert not digests.agree(whole, digest((0.05 * (1 + step) + 1e-10).astype(dtype)))


def test_the_random_stream_is_pcg64s():
    raw = np.random.PCG64([7, 1]).random_raw(5).tolist()
    stream = Uniform([7, 1])
    assert [*stream.take(2), *stream.take(3)] == [(word >> 11) / 2**53 for word in raw]


def laser(folder, ne=1, Te=1, profile=1, pulse=1, Ti=1):
    """Each argument scales a part of one input."""
    z = np.linspace(0, 20, 5)
    plasma = pf.Plasma(
        lambda x, y, z: 0.1 * np.where((z > 10) & (z < 12), ne, 1),
        xr.DataArray(Te * np.exp(z / 50), {"z": z}),
        Ti * 0.7,
        {"H": 1},
    )
    beam = pf.Beam(
        0.351,
        1e14,
        lambda x, y: 1 + 0.123456785 * profile * (x == 0) + 0 * y,
        pulse=lambda t: 0.5 * pulse,
    )
    return pf.Simulation(pf.Grid((8, 8, 20), (8, 1, 8)), plasma, [beam], directory=folder)


@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
def test_a_run_resumes_when_its_inputs_round_differently(tmp_path):
    with laser(tmp_path) as sim:
        sim.step()
    for name in ("ne", "Te", "profile", "pulse", "Ti"):
        with pytest.raises(pf.Error, match=rf"\.{name}: "):
            laser(tmp_path, **{name: 1.001}).step(2)
    with laser(
        tmp_path, ne=1 + 1e-7, Te=1 + 4e-16, profile=1 + 1e-7, pulse=1 + 1e-7, Ti=1 + 4e-16
    ) as sim:
        sim.step(2)
    assert pf.open_run(tmp_path).launches[-1]["first_step"] == 1


def amplifier(folder, curvature=0.1, wavelength=0.3517):
    beam = pf.Beam(0.351, 1e14, lambda x, y: np.exp(1j * curvature * x**2) + 0 * y)
    grid, plasma = pf.Grid((8, 8, 20), (8, 1, 8)), pf.Plasma(0.1, 2, 1, {"H": 1})
    return pf.Simulation(grid, plasma, [beam], [pf.SBS(wavelength=wavelength)], directory=folder)


@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
def test_a_resume_sees_a_reversed_phase_and_passes_over_a_rounded_wavelength(tmp_path):
    with amplifier(tmp_path) as sim:
        sim.step()
    with pytest.raises(pf.Error, match=r"\.profile: "):
        amplifier(tmp_path, curvature=-0.1).step(2)
    with pytest.raises(pf.Error, match="wavelength"):
        amplifier(tmp_path, wavelength=0.35171).step(2)
    with amplifier(tmp_path, wavelength=0.3517 * (1 + 4e-16)) as sim:
        sim.step(2)
    assert pf.open_run(tmp_path).launches[-1]["first_step"] == 1
