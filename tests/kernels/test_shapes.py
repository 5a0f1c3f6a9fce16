"""The poles that stand for a plasma wave, against the kinetic gain at every frequency.

The largest miss at any frequency, in % of the peak, with the tables' and the bins' errors included.
Each row of ions is 300 random plasmas with Ti / Te from 0.1 to 1 and k lambda_De up to 0.6, drawn
and measured by the functions here. docs/kinetic.md has the rows for He, CH and C5H12; for He with
0.003 to 0.2 of Au to an atom; and for backward SRS in 144 plasmas at 0.04 to 0.21 nc and 1 to 5
keV.

    poles                                         1     2     3
    H                                             20    8.0   2.9
    He, with 0.1 to 1 each of C and H to an atom  16    5.9   2.2
    He, with 0.2 to 5 of Au to an atom            33    3.9   1.0
    C5H12, with 0.1 to 10 of Au to a molecule     45    9.4   3.1
    H, with 0.03 to 0.4 of C to an atom           70    10    6.0
"""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.special import kve, wofz
from support.cases import plasma_wave

import pyf3d as pf
from pyf3d.errors import InputError
from pyf3d.lpi.optics import INTENSITY_SCALE, Optics
from pyf3d.lpi.waves import response as response_module
from pyf3d.lpi.waves.response import Response
from pyf3d.native import core
from pyf3d.parallel.box import Box
from pyf3d.parallel.world import job_world
from pyf3d.plasma import constants
from pyf3d.plasma.composition import mixture
from pyf3d.plasma.kinetic.collisions import collision_rate
from pyf3d.plasma.medium import Medium

REFERENCE, SBS, REST_ENERGY = 0.02, 0.998, 510.99895
NODES, WEIGHTS = np.polynomial.legendre.leggauss(200)
X = np.sinh(np.linspace(-1, 1, 601) * math.asinh(300))  # half widths from the peak


@pytest.fixture(autouse=True)
def plain_ends(monkeypatch):
    """A line's zones are plasmas that have nothing to do with each other, and no ramp."""
    monkeypatch.setattr(response_module, "quieten_ends", lambda *_: None)


def line_of(ne, Te, Ti, ions, threads=1, variant=None):
    """A medium with a zone for each entry of the arrays, which may be among the ions' shares."""
    given = [ne, Te, Ti, *(ions.values() if isinstance(ions, dict) else [])]
    count = max(len(each) for each in given if isinstance(each, np.ndarray))

    def profile(values):
        if not isinstance(values, np.ndarray):
            return values
        return lambda x, y, z: values[np.clip(np.asarray(z).astype(int), 0, count - 1)]

    if isinstance(ions, dict):
        ions = {k: (profile(v), 50) if k == "Au" else profile(v) for k, v in ions.items()}
    plasma = pf.Plasma(profile(ne), profile(Te), profile(Ti), ions)
    grid = pf.Grid((1, 1, count), (1, 1, count))
    variant = variant or core.variants()[-1]
    return Medium(plasma, grid, 0.351, Box.whole(grid.shape), job_world(), variant, threads)


def response_of(medium, kind="ion", frequency=SBS, forward=False, **options):
    optics = Optics(medium.grid, 0.351, np.full(medium.grid.zones[2], REFERENCE))
    return Response(medium, optics, plasma_wave(kind, frequency, forward), 1, **options)


def shapes_of(response):
    """s, r, n and d, each as (zones, poles)."""
    index = response.medium.zones_of(response.table)[core.SHAPE].ravel().astype(int)
    return np.moveaxis(response.shapes[index].view(np.complex64).astype(complex), -1, 0)


def maxwellian(speed, thermal):
    """1 + zeta Z(zeta), at a phase speed."""
    zeta = speed / (math.sqrt(2) * thermal)
    return 1 + 1j * math.sqrt(math.pi) * zeta * wofz(zeta)


def relativistic(speed, thermal):
    """The same for Juttner's electrons. The integrand's pole is taken out and done exactly."""
    mu = thermal**-2

    def weight(beta):
        energy = mu / np.sqrt(1 - beta**2)
        return beta * np.exp(mu - energy) * (2 + 2 * energy + energy**2) / (2 * mu**2 * kve(2, mu))

    at_pole = (speed.real < 0.9) * weight(np.where(speed.real < 0.9, speed, 0))
    smooth = (weight(NODES) - at_pole[:, None]) / (NODES - speed[:, None])
    return smooth @ WEIGHTS + at_pole * (np.log(speed - 1) - np.log(speed + 1))


@dataclass
class Gains:
    """k^2 Im K / k_1 of a zone, for light that beats at each frequency. Units are w_0 and c."""

    frequency: np.ndarray
    kinetic: np.ndarray
    model: np.ndarray
    area: float  # the model's, over all frequencies
    width: float  # nu / w_r
    offset: float  # of the light that resonates, from the envelope
    debye: float  # k lambda_De there

    @property
    def miss(self):
        return abs(self.model - self.kinetic).max() / self.kinetic.max()


def gains_in(response, zone):
    medium, laser, beat = response.medium, response.optics.frequency, response.wave.carrier
    fields = {
        k: np.broadcast_to(v, medium.box.shape)[zone].item() for k, v in medium.fields.items()
    }
    n, envelope = fields["ne"], beat.lower.frequency
    sign = -1 if beat.forward_scatter else 1
    nu, detuning, drive = response.table[zone, :3, 0].astype(float) / laser
    speed = response.speed[zone, 0] / constants.LIGHT_SPEED
    k2 = math.sqrt(1 - REFERENCE) + sign * math.sqrt(envelope**2 - REFERENCE)

    def wavenumbers(w):
        k1 = np.sqrt((1 - w) ** 2 - n)
        return math.sqrt(1 - n) + sign * k1, k1

    refracted = wavenumbers(1 - envelope)[0] - k2
    slowness = sign * envelope / math.sqrt(envelope**2 - REFERENCE)
    peak = 1 - envelope + detuning + speed * refracted / (1 + speed * slowness)

    def resonance(w):
        """Of the wave that the light of this beat drives, and that moves at its group speed."""
        return peak + speed * (wavenumbers(w)[0] - wavenumbers(peak)[0])

    w = peak + nu * X
    thermal = math.sqrt(fields["Te"] / REST_ENERGY)
    if response.wave.kind == "ion":
        w = w[(w > 0) & (w < 0.15 * wavenumbers(peak)[0] * thermal)]
    else:
        w = w[(w > 0.2 * peak) & (w < 1 - 1.05 * math.sqrt(n))]
    k, k1 = wavenumbers(w)
    s, r, _, _ = shapes_of(response)[:, zone]
    g = drive * constants.relativistic_intensity(0.351) / INTENSITY_SCALE
    height = 2 * n * g / (nu * math.sqrt(envelope**2 - n))
    model = height * (r / (s - 1j * (w - resonance(w))[:, None] / nu)).sum(axis=1).real

    ions = mixture(medium.plasma.ions, medium.fields, slice(zone, zone + 1))
    collisions, electrons = 0.0, maxwellian
    if response.wave.kind == "langmuir":
        electrons = relativistic
        collisions = (
            np.ravel(collision_rate(n * medium.critical, fields["Te"], ions, None))[0] / laser
        )
    chi_e = n / (k * thermal) ** 2 * electrons((w + 0.5j * collisions) / k, thermal)
    chi_i = charge = 0
    for ion in medium.plasma.ions:
        share = fields.get(f"share_{ion.symbol}", ion.share)
        mass = ion.mass / constants.ELECTRON_MASS_AMU
        own = math.sqrt(fields["Ti"] / REST_ENERGY / mass)
        chi_i += share * ion.charge**2 / mass * n / (k * own) ** 2 * maxwellian(w / k, own)
        charge += share * ion.charge
    chi_i /= charge
    kinetic = k**2 / k1 * (chi_e * (1 + chi_i) / (1 + chi_e + chi_i)).imag
    stretch = 1 - (resonance(peak + nu) - resonance(peak - nu)) / (2 * nu)
    return Gains(
        w,
        kinetic,
        model,
        math.pi * nu * height * r.sum().real / stretch,
        nu / peak,
        1 - peak - envelope,
        wavenumbers(peak)[0] * thermal / math.sqrt(n),
    )


def area_miss(gains):
    """An ion wave's area has no sharp end: it may stop anywhere in the electrons' continuum."""
    top = gains.kinetic.argmax()
    valley = top + gains.kinetic[top:].argmin() + 1
    least = np.trapezoid(gains.kinetic[:valley], gains.frequency[:valley])
    most = np.trapezoid(gains.kinetic, gains.frequency)
    return max(gains.area / most - 1, 1 - gains.area / least)


def all_gains(response):
    return [gains_in(response, zone) for zone in range(len(response.table))]


def drawn(seed, count, ions, lowest=0.1, highest=1.0):
    """Plasmas with k lambda_De of SBS from 0.15 to 0.6. Shares given as pairs are drawn too."""
    rng = np.random.default_rng(seed)
    Te = rng.uniform(1, 4, count)
    ne = np.minimum(1 / (1 + (rng.uniform(0.15, 0.6, count) / 2) ** 2 * REST_ENERGY / Te), 0.4)
    Ti = Te * np.exp(rng.uniform(math.log(lowest), math.log(highest), count))
    if isinstance(ions, dict):
        ions = {
            symbol: np.exp(rng.uniform(*np.log(share), count)) if np.ndim(share) else share
            for symbol, share in ions.items()
        }
    return ne, Te, Ti, ions


@pytest.mark.parametrize(
    "ions",
    ["H", "He", "CH", "C5H12", {"He": 1, "C": (0.1, 1), "H": (0.1, 1)}, {"He": 1, "Au": (0.2, 5)}],
    ids=["H", "He", "CH", "C5H12", "He to CH", "He to Au"],
)
def test_an_ion_wave_has_the_kinetic_gain_at_every_frequency(ions):
    medium = line_of(*drawn(1, 60, ions))
    found = all_gains(response_of(medium, poles=3))
    assert max(gains.miss for gains in found) < 0.03
    assert max(area_miss(gains) for gains in found) < 0.02
    assert max(gains.miss for gains in all_gains(response_of(medium, poles=1))) > 0.1


@pytest.mark.parametrize("ions", [{"He": 1, "Au": (0.003, 0.2)}, {"C": (0.03, 0.4), "H": 1}])
def test_a_trace_of_heavy_ions_is_fitted_less_well_when_they_are_hot(ions):
    """Three poles cannot follow both a broad fast mode and a narrow slow one."""
    for hottest, within in ((0.2, 0.03), (1.0, 0.1)):
        found = all_gains(response_of(line_of(*drawn(2, 30, ions, 0.1, hottest)), poles=3))
        assert max(gains.miss for gains in found) < within
        assert max(area_miss(gains) for gains in found) < 0.02


def test_a_weakly_damped_ion_wave_is_fitted_closely_with_two_poles():
    response = response_of(line_of(*drawn(3, 40, "He", 0.02, 0.1)))
    found = all_gains(response)
    assert response.poles == 2 and max(gains.width for gains in found) < 0.015
    assert max(gains.miss for gains in found) < 0.005
    assert max(area_miss(gains) for gains in found) < 0.01


@pytest.mark.parametrize(
    ("envelope", "forward"), [(0.55, False), (0.62, False), (0.67, False), (0.65, True)]
)
def test_a_langmuir_wave_has_the_gain_of_each_frequency_at_its_own_wavenumber(envelope, forward):
    rng = np.random.default_rng(4)
    medium = line_of(rng.uniform(0.04, 0.21, 120), rng.uniform(1, 5, 120), 1, "CH")
    found = all_gains(response_of(medium, "langmuir", envelope, forward, poles=3))
    # Farther from the envelope, the peak's own height is 0.5% off: its k is only nearly resonant.
    found = [gains for gains in found if abs(gains.offset) < 0.03 and gains.debye < 0.6]
    assert len(found) > 10
    for gains in found:
        assert gains.miss < (0.005 if gains.width < 0.005 else 0.02)
        assert area_miss(gains) < 0.03


@pytest.mark.parametrize("varies", [False, True], ids=["fixed", "mixed"])
def test_the_gain_is_right_where_the_peak_jumps_between_two_ion_modes(varies):
    Ti = 2 * np.linspace(0.245, 0.27, 250)
    ions = {"C": 5, "H": np.linspace(12, 12.01, 250)} if varies else "C5H12"
    response = response_of(line_of(0.1, 2, Ti, ions))
    damping, detuning = response.table[:, :2, 0].T
    assert response.poles == 3 and abs(np.diff(detuning) / damping[1:]).max() > 0.4
    found = all_gains(response)
    assert max(gains.miss for gains in found) < 0.03
    assert max(area_miss(gains) for gains in found) < 0.02


@pytest.mark.parametrize(("ions", "poles"), [("CH", 2), ("CH", 3), ("C5H12", 3)])
def test_the_fast_ion_mode_stays_first_while_the_dampings_cross(ions, poles):
    response = response_of(line_of(0.1, 2, 2 * np.geomspace(0.1, 0.5, 400), ions), poles=poles)
    damping, detuning = response.table[:, :2].transpose(1, 0, 2)
    places = detuning - 1j * damping * shapes_of(response)[0]
    narrowest = places.imag.argmax(axis=1)
    assert narrowest[0] == 0 and narrowest[-1] > 0
    first = places[:, 0]
    assert (first.real > places[:, 1:].real.max(axis=1)).all()
    assert (abs(np.diff(first)) < abs(first - places[:, 1])[1:] / 2).all()


@pytest.mark.parametrize("poles", [1, 2, 3])
@pytest.mark.parametrize("kind", ["ion", "langmuir"])
def test_every_shape_is_passive_even_in_extreme_plasmas(kind, poles):
    rng = np.random.default_rng(5)
    ne, Te = 10 ** rng.uniform(-4, -0.3, 60), 10 ** rng.uniform(-2, 1.5, 60)
    medium = line_of(ne, Te, 10 ** rng.uniform(-3, 1.5, 60), {"H": 1, "Ne": 0.2})
    response = response_of(medium, kind, SBS if kind == "ion" else 0.65, poles=poles)
    shapes = response.shapes
    assert shapes.dtype == np.float32 and shapes.shape[1:] == (poles, 8)
    assert (len(shapes) > 20) == (poles > 1)
    s, r, n, d = np.moveaxis(shapes.view(np.complex64).astype(complex), -1, 0)
    assert np.isfinite(shapes).all() and (s.real > 0).all()
    assert (shapes[0, 0] == [1, 0] * 4).all() and not shapes[0, 1:, 1:].any()
    assert (s[n == 0] == 1).all() and not r[n == 0].any() and not d[n == 0].any()
    np.testing.assert_allclose(r * d, n, rtol=1e-6)
    assert abs(r).max() < 30 and abs(n).max() < 30
    assert (abs(d) < 30 + abs(s)).all()
    terms = 1 / (s - 1j * X[:, None, None])
    squared = abs((n * terms).sum(axis=-1)) ** 2
    np.testing.assert_allclose((r * terms).sum(axis=-1).real, squared, atol=1e-5)
    np.testing.assert_allclose(r.sum(axis=-1).imag, 0, atol=1e-5)


@pytest.mark.parametrize("kind", ["ion", "langmuir"])
@pytest.mark.parametrize("ions", ["C5H12", {"He": 1, "Au": (0.02, 0.03)}], ids=["fixed", "mixed"])
def test_a_shape_depends_on_its_zone_alone(ions, kind):
    """Not on the order of the zones, their number, or the threads that share the palette."""
    ne, Te, Ti, ions = drawn(6, 400, ions, 0.24, 0.28)
    ne, envelope = 0.1 + ne / 10, SBS if kind == "ion" else 0.6
    whole = response_of(line_of(ne, Te, Ti, ions), kind, envelope, poles=3)
    assert len(whole.shapes) > 30
    for count, threads in ((400, 3), (37, 1)):
        some = np.random.default_rng(7).permutation(400)[:count]
        medium = line_of(ne, Te, Ti, ions, threads)
        for values in medium.fields.values():
            values[:] = values[np.resize(some, 400)] if len(values) > 1 else values
        found = shapes_of(response_of(medium, kind, envelope, poles=3))
        assert np.array_equal(found[:, :count], shapes_of(whole)[:, some])


def test_threads_that_meet_a_shape_together_give_it_one_index():
    """The light's kernels round differently where neighbours' indices differ. Both threads have
    the same run of plasmas, in a new mixture, so they fit the same shapes at the same time."""
    Ti = np.tile(np.repeat(np.linspace(0.2, 1.5, 20), 16), 2)
    for hydrogen in np.linspace(1.21, 1.29, 16):
        response = response_of(line_of(0.1, 2, Ti, {"C": 1, "H": hydrogen}, threads=2), poles=3)
        first, second = response.medium.zones_of(response.table)[core.SHAPE].reshape(2, -1)
        assert len(set(first)) > 10 and np.array_equal(first, second)


def test_every_vector_width_finds_the_shapes():
    for variant in core.variants():
        medium = line_of(*drawn(8, 21, "CH"), variant=variant)
        assert max(gains.miss for gains in all_gains(response_of(medium, poles=3))) < 0.02


def test_the_fewest_poles_are_chosen_that_fit_where_the_gain_matters():
    def poles(Ti, ions, **options):
        return response_of(line_of(0.1, 2, np.array(Ti), ions), **options).poles

    assert response_of(line_of(np.array([0.2]), 1, 1, "He"), "langmuir", 0.55).poles == 1
    assert [poles([Ti], "He") for Ti in (0.6, 1.6)] == [2, 3]
    assert poles([0.6, 1.6], "He") == 3
    assert poles([0.2, 1.6], "He") == 2  # the hot zone has under a tenth of the other's gain
    assert poles([0.8], "He") == 2 and poles([0.8], "He", evolves=True) == 3
    assert poles([0.2], "He", evolves=True) == 2
    assert poles([1.6], "He", poles=2) == 2


def test_a_full_palette_starts_again_and_one_that_is_too_small_is_refused(monkeypatch):
    monkeypatch.setattr(response_module, "MOST_SHAPES", 22)
    medium = line_of(0.1, 2, np.linspace(0.3, 0.9, 20), "CH")
    response = response_of(medium, poles=3)
    medium.fields["Ti"] += 1
    response.refresh()
    fresh = response_of(line_of(0.1, 2, medium.fields["Ti"].ravel(), "CH"), poles=3)
    assert len(response.shapes) == len(fresh.shapes) > 5
    assert np.array_equal(shapes_of(response), shapes_of(fresh))
    monkeypatch.setattr(response_module, "MOST_SHAPES", 5)
    medium.fields["Ti"] -= 1
    with pytest.raises(InputError, match="over 5 shapes"):
        response.refresh()
