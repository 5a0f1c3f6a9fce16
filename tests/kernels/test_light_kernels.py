"""The local physics and the moves of the plasma waves, against plain NumPy twins."""

import numpy as np
import pytest
from support.cases import departure

from pyf3d.lpi.waves.table import Carrier
from pyf3d.native import core
from pyf3d.parallel.vectors import aligned_zeros

ROTATIONS = [(10, 26), (11, 21), (13, 27), (23, 5), (6, 20), (17, 11), (25, 10), (18, 20)]


def threefry(counter, key):
    key = np.array([*key, np.bitwise_xor.reduce([0x1BD11BDA, *key])], np.uint32)
    x = np.array(np.broadcast_arrays(*counter), np.uint32).reshape(4, -1) + key[:4, None]
    for round_ in range(13):
        pairs = ((0, 3), (2, 1)) if round_ % 2 else ((0, 1), (2, 3))
        for (a, b), bits in zip(pairs, ROTATIONS[round_ % 8], strict=True):
            x[a] += x[b]
            x[b] = (x[b] << bits | x[b] >> 32 - bits) ^ x[a]
        if round_ % 4 == 3:
            x += np.roll(key, -(round_ + 1) // 4)[:4, None]
            x[3] += (round_ + 1) // 4
    return x


def phasors(i, plane, step, seed, stream):
    counter = (i // 128 * 16 + i % 16, plane, step % 2**32, step >> 32)
    words, j = threefry(counter, (seed % 2**32, seed >> 32, stream, 0)), i % 128 // 16
    re, im = 1 - 2.0 * (words[:2] >> (31 - j) & 1)
    return (re + 1j * im) / 2**0.5


def test_the_twin_generator_gives_the_published_answer():
    published = [0x531C7E4F, 0x39491EE5, 0x2C855A92, 0x3D6ABF9A]
    assert threefry([0] * 4, [0] * 4)[:, 0].tolist() == published


class Plateau:
    """csrc/light/trapping.h."""

    def __init__(self, rows, held, wave, is_ion, nu, area):
        bounce, escape, diffusion, self.lasting, self.lowering, breadth, raising = rows.astype(
            float
        )
        self.peak, self.breadth, self.raising = nu * area, breadth / area, raising * bool(is_ion)
        root = abs(wave) ** 0.5
        widest = np.maximum(root, held)
        b, loss = bounce * widest, escape + diffusion / widest**2
        rate, steady = 1.5 * bounce * root + loss / 4, b**3 / ((loss + b) * (loss**2 + b**2))
        self.held = (held + rate * root) / (1 + rate)
        share = np.maximum(self.held, held) / widest
        self.flat, self.depth = steady * share**8, root * share**4 * steady * (4 - steady) / 3
        self.noise = np.sqrt(1 - self.flat * (1 - self.lasting))

    def rates(self, damping):
        landau = np.maximum(damping - self.lasting * self.peak, 0)
        left = damping - self.flat * landau
        was, now = (np.minimum(self.breadth * each, 1) for each in (damping, left))
        shift = (self.lowering * landau - self.raising) * self.depth + (was + now) * (
            damping - left
        )
        return left * (1 + now**2) / (np.maximum(1 - self.breadth * shift, 0) ** 2 + was**2), shift

    def measured(self, lost, left):
        ratio = lost / (lost + 2 * left)
        return ratio * (1 + ratio**2 / 4)

    def handed_back(self, wave, lost):
        left, shift = self.rates(damping := self.measured(lost, abs(wave) ** 2))
        rate = np.maximum(damping - left, -1) + 1j * shift
        return wave * rate / (1 - rate / 2)


# Each light wave's (frequency, direction, kx, ky); and each plasma wave's couplings.
STAR = [(1, 1), (0.6, -1), (0.9, -1)], [[(0, 1)], [(0, 2)]]
FORWARD_STAR = [(1, 1), (0.6, 1), (0.9, -1)], [[(0, 1)], [(0, 2)]]
# A wave that two pairs share, two waves on one pair, a backward pump, and tilted carriers.
NETWORK = (
    [(1, 1), (1, 1), (0.7, 1, 0.1, -0.2), (0.9, -1, 0.3), (0.9, -1, 0.3)],
    [[(0, 2)], [(0, 3), (1, 4)], [(0, 3)], [(4, 2)]],
)


@pytest.mark.parametrize("variant", core.variants())
@pytest.mark.parametrize("uniform", [True, False])
@pytest.mark.parametrize("zones", [1, 15, 130, 2500])
@pytest.mark.parametrize(
    ("rows", "polarisations", "extras"),
    [
        (STAR, 1, False),
        (STAR, 1, None),
        (FORWARD_STAR, 1, True),
        (FORWARD_STAR, 2, True),
        (NETWORK, 1, False),
        (NETWORK, 2, True),
    ],
)
def test_one_plane_of_local_physics(variant, uniform, zones, rows, polarisations, extras):
    """The extras are a split plane, deposits, saturation and trapping. None is trapping alone."""
    traps, extras = extras is not False, bool(extras)
    random, pitch = np.random.default_rng(zones), -(-zones // 16) * 16
    seed, step, wave_count = 2**40 + 5, 2**33 + 9, len(rows[1])
    index = random.integers(0, 5000, pitch, np.uint32) if extras else np.arange(pitch)

    def field(components=polarisations):
        planes = aligned_zeros((1, 2 * components, pitch))
        planes[0, :, :zones] = random.normal(size=(2 * components, zones))
        return planes

    def value(planes):
        return planes[0, ::2, :zones].astype(float) + 1j * planes[0, 1::2, :zones]

    def ring(carrier):
        path = np.array([[*random.random(2) * (3, 0.05), 1, 1, 1 + random.random()]])
        one = {"ring": field(), "position": np.zeros(1, np.int64), "path": path, "reach": 1}
        beams = carrier.frequency == 1
        one |= {"tilt": (carrier.kx, carrier.ky)}
        return one | {"carrier": carrier, "cutoff": 0 if beams else 1.2, "of_beams": beams}

    def table(rows):
        return random.random((1, rows, 1 if uniform else pitch), np.float32)

    def shapes(poles):
        """Three passive ones: s, r, n and d, each as (shape, pole)."""
        s = random.uniform(0.5, 1.5, (3, poles)) + 1j * random.normal(size=(3, poles))
        n = 0.5 * np.exp(1j * random.uniform(-1, 1, (3, poles)))
        r = n * np.sum(2 * n.conj()[:, None] / (s[..., None] + s.conj()[:, None]), 2)
        return np.stack([s, r, n, n / r], -1)

    def packed(shape):
        return shape.astype(np.complex64).view(np.float32)

    def coefficients():
        rows = table(5)
        # A push far larger than the wave leaves it as a difference of large terms, in each in turn.
        rows[:, 2] /= wave_count
        rows[:, 4] = np.floor(3 * rows[:, 4])
        rows[:, 4, 128:384] = 1  # whole strands of one shape; and of those, some hardly damped
        rows[:, 0, 256:384] *= 1 if traps else 0.02
        rows[:, 1, 256:384] *= 0.03
        return rows

    palettes = [shapes(poles) for poles in (3, 1, 2, 2)]
    medium, rim = table(2), random.random(pitch, np.float32)
    medium[..., 128:384] = medium[..., 128:384] * [[0.001], [0.15]] + [[0.5], [0]]  # gentle strands
    medium[:, 0, 128:256] = 0.5 + 10 * (medium[:, 0, 128:256] - 0.5)
    lights = [ring(Carrier(1.0, *carrier)) for carrier in rows[0]]
    waves = [
        {"amplitude": field(palettes[i].shape[1]), "shapes": packed(palettes[i])}
        | {"coefficients": coefficients(), "noisy": 1, "turns_light": False, "stream": i}
        | {"upper": lights[pairs[0][0]]["carrier"], "lower": lights[pairs[0][1]]["carrier"]}
        | {"couplings": [(*pair, None, None) for pair in pairs], "tally": 0}
        | {"length": 0.5 if rows is NETWORK and i == 2 else 1, "between": False}
        | {"quanta_row": [None, 2, 4, None][i]}
        | {"live": np.ones(1, bool), "saturation": 0.1 * extras}
        | {"trapping": table(core.TRAP_ROWS) if traps else None, "trapped": abs(field(1)[:, :1])}
        for i, pairs in enumerate(rows[1])
    ]
    (n, collisions), expected = medium[0, :, :zones].astype(float), np.zeros(3)
    left = np.zeros((5, zones))

    def k(carrier):
        across = carrier.kx**2 + carrier.ky**2
        return np.sqrt(np.maximum(carrier.frequency**2 - across - n, 0.04 * carrier.frequency**2))

    def fade(light):
        t = np.clip((1 - n * light["cutoff"]) * 25, 0, 1)
        return t * t * (3 - 2 * t)

    def through(b, light):
        (refraction, opacity), carrier = light["path"][0, :2], light["carrier"]
        out = b * np.exp(2j * np.pi * refraction * (n - 0.5) - opacity * collisions) * fade(light)
        powers = [np.sum(abs(each) ** 2, 0) for each in (b, out, out * rim[:zones])]
        expected[:2] -= np.diff(np.sum(powers, 1)) * carrier.frequency
        left[0] += (powers[0] + powers[1]) / 2 / k(carrier)
        left[1] += (powers[0] - powers[1]) * carrier.frequency
        left[3] += (powers[0] - powers[1]) * k(carrier) * carrier.direction
        return out * rim[:zones]

    b = [value(light["ring"]) for light in lights]
    b = [through(v, one) if one["of_beams"] else v for v, one in zip(b, lights, strict=True)]
    amplitudes, followed = [], []
    order = [0, 3, 2, 1] if rows is NETWORK else range(len(waves))  # two beams, and an odd step
    for wave, palette in ((waves[i], palettes[i]) for i in order):
        nu, turns, g, kick, shape = wave["coefficients"][0, :, :zones].astype(float)
        s, r, noise, d = palette[shape.astype(int)].transpose(2, 1, 0)
        y, (upper, lower) = value(wave["amplitude"]), (wave["upper"], wave["lower"])
        N = y[0].copy()
        y[0] -= y[1:].sum(0)
        flux = fade(lights[wave["couplings"][0][1]]) / (k(upper) * k(lower)) ** 0.5
        pairs = [(b[pump], b[daughter]) for pump, daughter, *_ in wave["couplings"]]
        beat = flux * sum(np.sum(b0 * b1.conj(), 0) for b0, b1 in pairs)
        strength = 0.3 * n * wave["length"]
        lead = strength * flux**2 * sum(np.sum(abs(b0) ** 2 - abs(b1) ** 2, 0) for b0, b1 in pairs)
        share = (3 * r / (6 + nu * s)).sum(0).real
        known, divisor = N - 1j * share * g * beat, np.maximum(1 - share * g * lead, 0.5)
        most = nu * wave["saturation"] * abs(known) ** 2
        extra = most / (divisor + share * most) ** 2
        met = known / (divisor + share * extra)
        h, push = strength * flux * met, -extra * met
        cos, sin = (1 - abs(h) ** 2) / (1 + abs(h) ** 2), 2 * h / (1 + abs(h) ** 2)
        for pump, daughter, *_ in wave["couplings"]:
            b0, b1 = b[pump], b[daughter]
            b[pump], b[daughter] = cos * b0 - 1j * sin * b1, cos * b1 - 1j * sin.conj() * b0
            push += -1j * g * flux * np.sum((b0 + b[pump]) * (b1 + b[daughter]).conj(), 0) / 4
            photons = np.sum(abs(b[daughter]) ** 2 - abs(b1) ** 2)
            expected[2] += photons * (upper.frequency - lower.frequency)
        decay = (1 - nu * s / 3) / (1 + 2 * nu * s / 3 + (nu * s) ** 2 / 6)  # Pade's exp(-nu s)
        pushed, mean = y + r * push, (1 - decay) / (nu * s)
        damped = nu * abs(np.sum(d * (y + 3 * r * push / (6 + nu * s)), 0)) ** 2
        if traps:
            area, held = r.sum(0).real, wave["trapped"][0, 0, :zones]
            plateau = Plateau(
                wave["trapping"][0, :, :zones], held, met, wave["quanta_row"], nu, area
            )
            lost = 2 * nu * area * abs(np.sum(d * mean * pushed, 0)) ** 2
            measured = plateau.measured(lost, np.maximum(abs(pushed.sum(0)) ** 2 - lost, 0))
            damped = plateau.rates(measured)[0] * abs(met) ** 2 / area
            kick = kick * plateau.noise
            followed.append(plateau.held)
        damped = damped + extra * abs(met) ** 2
        within = np.clip((2.8 - 2 * np.pi * turns) / 0.5, 0, 1)
        damped -= np.maximum(damped - 2 * abs(met * push), 0) * (1 - within**2 * (3 - 2 * within))
        quanta = 4 * damped * 0.3 * n / g
        if wave["quanta_row"]:
            left[wave["quanta_row"]] += quanta
        else:
            left[1] += quanta * (upper.frequency - lower.frequency)
            left[3] += quanta * (upper.direction * k(upper) - lower.direction * k(lower))
        kicks = noise * kick * phasors(index[:zones], 7, step, seed, wave["stream"])
        y = np.exp(-2j * np.pi * turns) * (decay * pushed + mean * kicks)
        if traps:
            y += r / area * plateau.handed_back(y.sum(0), lost)
        amplitudes.append([y.sum(0), *y[1:]])
    b = [v if one["of_beams"] else through(v, one) for v, one in zip(b, lights, strict=True)]

    layout = {"zones": zones, "pitch": pitch, "planes": 1, "first_plane": 7, "block_planes": 1}
    layout |= {"uniform": uniform, "seed": seed, "medium": medium, "rim": rim, "coupling": 0.3}
    layout |= {"polarisations": polarisations, "zone_index": index if extras else None}
    layout |= {"reference": np.float32([0.5]), "deposit_rows": 5, "temperature": None}
    layout |= {"tally_count": 3, "tilted": False}
    kernel = core.Light(layout, lights, waves, False)
    assert kernel.star == (rows is not NETWORK)
    kernel.use_cpu(variant, 1)
    deposits = np.zeros((1, 5, pitch), np.float32) if extras else None
    kernel.begin_step(step, 0, tallies := np.zeros((1, 3)), None, deposits)
    kernel.interact(core.Mode.CLASSICAL, 0)
    assert departure(value(lights[0]["ring"]), b[0]) < 3e-6
    for light, twin in zip(lights, b, strict=True):
        np.testing.assert_allclose(value(light["ring"]), twin, atol=3e-5)
    for wave, twin in zip((waves[i] for i in order), amplitudes, strict=True):
        assert departure(value(wave["amplitude"]), twin) < 3e-6
    for wave, twin in zip((waves[i] for i in order), followed, strict=False):
        assert departure(wave["trapped"][0, 0, :zones], twin) < 3e-6
    np.testing.assert_allclose(tallies[0], expected, atol=1e-5 * zones)
    if extras:
        assert departure(deposits[0, :, :zones], left) < 3e-6


@pytest.mark.parametrize("variant", core.variants())
@pytest.mark.parametrize("uniform", [True, False])
@pytest.mark.parametrize("shape", [(1, 1, 1), (4, 2, 3), (3, 1, 37), (5, 19, 17), (9, 7, 1)])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_move_is_interpolation_through_six_upwind_zones(variant, uniform, shape, axis):
    """Along z, the ramp of each zone's resonant light is taken out, and dead planes stay."""
    (nz, ny, nx), random = shape, np.random.default_rng(axis)
    pitch, poles = -(-nx * ny // 16) * 16, 1 + nz % 3
    wave = random.normal(size=(nz + 6, 2 * poles, pitch)).astype(np.float32)
    courant, turns = random.uniform(-1, 1, (2, nz, 1 if uniform else pitch)).astype(np.float32)
    delay = (random.choice([-1, 1]) * np.cumsum(random.integers(0, 3, nz + 6))).astype(np.intc)
    live = random.random(nz) < 0.7 if axis == 2 else np.ones(nz, bool)

    def states():
        parts = wave[..., : nx * ny].reshape(-1, poles, 2, ny, nx).astype(float)
        return parts[:, :, 0] + 1j * parts[:, :, 1]

    old, expected = states(), 0
    c, turn = (
        np.broadcast_to(each[:, : nx * ny], (nz, nx * ny)).reshape(nz, 1, ny, nx)
        for each in (courant, turns * (axis == 2))
    )
    for nodes, upwind in ((range(-3, 3), c > 0), (range(-2, 4), c <= 0)):
        for node in nodes:
            weight = np.prod([(-c - other) / (node - other) for other in nodes if other != node], 0)
            slots = (np.roll(delay, -node) - delay)[3:-3, None, None, None]
            level = np.roll(old, -node, (3, 2, 0)[axis])[3:-3] * np.exp(-2j * np.pi * turn * slots)
            expected += upwind * weight * level
    expected[~live] = old[3:-3][~live]
    core.move_wave(variant, wave, 2 * courant, 0.5, None, (turns, delay, live), nx, ny, axis, 2)
    assert departure(states()[3:-3], expected) < 1e-6


@pytest.mark.parametrize("variant", core.variants())
@pytest.mark.parametrize("uniform", [True, False])
@pytest.mark.parametrize("shape", [(1, 1, 1), (4, 2, 3), (9, 19, 37)])
def test_trapped_particles_move_upwind_along_z_and_as_a_wave_across(variant, uniform, shape):
    (nz, ny, nx), random = shape, np.random.default_rng(0)
    pitch, live = -(-nx * ny // 16) * 16, random.random(nz) < 0.7
    held = random.random((nz + 6, 1, pitch), np.float32)
    courant = random.uniform(-1, 1, (nz, 1 if uniform else pitch)).astype(np.float32)
    old, c = held[:, 0].copy(), courant * live[:, None]
    core.move_wave(variant, held, courant, 1, None, (None, None, live), nx, ny, 2, 2)
    expected = old[3:-3] + abs(c) * (np.where(c > 0, old[2:-4], old[4:-2]) - old[3:-3])
    assert departure(held[3:-3, 0, : nx * ny], expected[:, : nx * ny]) < 1e-6
    pair = np.repeat(held, 2, axis=1)
    for axis in (0, 1):
        for each in (held, pair):
            core.move_wave(variant, each, courant, 1, None, None, nx, ny, axis, 2)
    assert np.array_equal(held, pair[:, :1])


@pytest.mark.parametrize("poles", [1, 2, 3])
def test_trapping_never_adds_to_the_energy_of_any_states(poles):
    """For any passive shape, step and rows. The energy is the form that damping alone lowers."""
    random, zones = np.random.default_rng(poles), 4096
    s = random.uniform(0.2, 3, poles) + 2j * random.normal(size=poles)
    n = np.exp(1j * random.uniform(-1, 1, poles))
    form = 2 / (s.conj()[:, None] + s)
    r = n * (n.conj() @ form)
    form *= np.outer((n / r).conj(), n / r)
    states, table = aligned_zeros((1, 2 * poles, zones)), aligned_zeros((1, 5, zones))
    states[...] = random.normal(size=states.shape)
    table[0, :2] = 10 ** random.uniform(-3, 0.5, (2, zones))
    rows = random.random((1, core.TRAP_ROWS, zones), np.float32)
    rows *= random.random(rows.shape) < 0.5
    rows[0, core.BOUNCE] = 10

    def energy():
        y = states[0, ::2].astype(float) + 1j * states[0, 1::2]
        y[0] -= y[1:].sum(0)
        return np.einsum("pz,pq,qz->z", y.conj(), form, y).real

    carriers = Carrier(1.0, 1, 1), Carrier(1.0, 0.6, -1)
    ring = {"position": np.zeros(1, np.int64), "path": np.ones((1, 5)), "reach": 1, "cutoff": 0}
    lights = [
        ring
        | {
            "ring": aligned_zeros((1, 2, zones)),
            "carrier": c,
            "of_beams": c.forward,
            "tilt": (0, 0),
        }
        for c in carriers
    ]
    wave = {
        "amplitude": states,
        "coefficients": table,
        "trapping": rows,
        "noisy": 0,
        "turns_light": False,
        "stream": 0,
    }
    wave |= {"shapes": np.stack([s, r, n, n / r], -1)[None].astype(np.complex64).view(np.float32)}
    wave |= {"trapped": np.full((1, 1, zones), 3, np.float32), "live": np.ones(1, bool)}
    wave |= {"upper": carriers[0], "lower": carriers[1], "couplings": [(0, 1, None, None)]}
    wave |= {"quanta_row": 2, "saturation": 0, "tally": 0, "length": 1, "between": False}
    layout = {"zones": zones, "pitch": zones, "planes": 1, "first_plane": 0, "block_planes": 1}
    layout |= {"uniform": False, "seed": 0, "medium": aligned_zeros((1, 2, zones)), "rim": None}
    layout |= {"coupling": 0, "polarisations": 1, "zone_index": None, "temperature": None}
    layout |= {"reference": np.float32([0]), "deposit_rows": 4, "tally_count": 3, "tilted": False}
    kernel = core.Light(layout, lights, [wave], False)
    kernel.use_cpu(core.variants()[-1], 1)
    for step in range(5):
        before = energy()
        kernel.begin_step(step, 0, np.zeros((1, 3)), None, None)
        kernel.interact(core.Mode.CLASSICAL, 0)
        assert 1 - 1e-4 < (energy() / before).max() < 1 + 1e-5


def test_an_array_that_would_need_a_copy_is_refused():
    courant = np.zeros((2, 1), np.float32)
    for wave in (np.zeros((8, 2, 16)), np.zeros((8, 2, 32), np.float32)[..., ::2]):
        with pytest.raises(ValueError, match="wave has the wrong type or order"):
            core.move_wave("baseline", wave, courant, 1, None, None, 4, 4, 2, 1)
