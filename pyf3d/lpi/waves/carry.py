"""Carries a run's waves over to those of a revised plan, on the same boxes."""

from collections.abc import Callable

import numpy as np

from pyf3d.lpi.backends.device import Array, Device
from pyf3d.lpi.waves.arrays import kept_name, quanta_rows, shared_deposit_rows
from pyf3d.lpi.waves.ring import Ring, positions
from pyf3d.lpi.waves.state import Waves
from pyf3d.lpi.waves.table import Beams, LightWave


def _resample(old: Ring, new: Waves, light: LightWave, in_zones: Array) -> None:
    """Collective. Each position of the new ring takes the light that is about to enter the next
    block, which keeps its power everywhere."""
    ring, parts, count = new.rings[light.name], new.parts, new.block_planes
    from_below = new.device.zeros((1, *in_zones.shape[1:]))
    below, above = parts.neighbours(0, periodic=False)
    if parts.counts[0] > 1:
        new.device.exchange(parts.lines[0], in_zones[-1:], above, from_below, below)
    places = positions(new.optics, light.carrier, count)
    ahead = np.searchsorted(places, ring.first + np.arange(ring.count))
    edges = (ahead if ring.forward else len(places) - 1 - ahead) * count
    sources = np.minimum(edges, new.optics.reach(light.carrier)) - 1
    for position, source in enumerate(sources.tolist()):
        if source >= parts.box.start[0]:
            ring.planes[position] = in_zones[source - parts.box.start[0]]
        elif source >= 0:
            ring.planes[position] = from_below[0]
        elif not ring.forward:
            ring.planes[position] = old.leaving[0]


def _phases(old: Waves, new: Waves, light: LightWave, between: bool = False) -> np.ndarray:
    """What a new reference density adds to the light's phase where it couples in each plane. It is
    counted from where the light enters. Only the beams cross a zone before they couple in it,
    and not where they couple `between` the planes."""
    carrier, optics = light.carrier, new.optics
    steps = (old.optics.index(carrier) - optics.index(carrier)) * optics.wavenumber
    steps = steps[:: carrier.direction] * optics.grid.spacing[2]
    phases = np.cumsum(steps) - (0 if isinstance(light.source, Beams) and not between else steps)
    return np.asarray(phases[:: carrier.direction][new.parts.box.slices[0]])


def _turn(pairs: Array, phases: np.ndarray, device: Device) -> None:
    """Turn each plane's complex rows by its phase, in place."""
    if phases.any():
        cosines, sines = (device.upload(f(phases).astype(np.float32)) for f in (np.cos, np.sin))
        for plane, cosine, sine in zip(pairs, cosines, sines, strict=True):
            real, imaginary = plane[0::2].copy(), plane[1::2].copy()
            plane[0::2] = cosine * real - sine * imaginary
            plane[1::2] = sine * real + cosine * imaginary


def carry_light(old: Waves, new: Waves, observe: Callable[[LightWave], Array]) -> None:
    """Collective. `observe` gives the old light in the zones. A new envelope starts dark."""
    earlier = {(light.process, light.carrier): light for light in old.table.lights}
    is_alike = new.block_planes == old.block_planes and new.optics is old.optics
    for light in new.table.lights:
        new.rings[light.name].turns = old.laser.turns if is_alike else 0  # all turn together
        if (was := earlier.get((light.process, light.carrier))) is None:
            continue
        ring = old.rings[was.name]
        if is_alike:
            new.rings[light.name].planes[...] = ring.planes
            kept = old.volumes.get(kept_name(was))
        else:
            kept = observe(was)
            _turn(kept, _phases(old, new, light), new.device)
            _resample(ring, new, light, kept)
        if kept_name(light) in new.volumes:
            new.volumes[kept_name(light)][...] = kept


def carry_plasma_waves(old: Waves, new: Waves, rephase: bool) -> None:
    """And what they and the light have deposited. A new wave starts from nothing, and its noise
    fills it. With `rephase`, a wave keeps its phase against the light's beat."""
    if deposited := "deposits" in new.volumes:
        shared = slice(min(shared_deposit_rows(each.table) for each in (old, new)))
        new.volumes["deposits"][:, shared] = old.volumes["deposits"][:, shared]
    earlier = {wave.stream: wave.name for wave in old.table.waves}
    for wave in new.table.waves:
        if (was := earlier.get(wave.stream)) is None:
            continue
        states, pair = new.volumes[wave.name], new.table.couplings_of(wave)[0]
        own = new.plasma_waves[wave.name].response.planes
        if states.shape == old.volumes[was].shape:
            states[own] = old.volumes[was][own]
        else:
            new.plasma_waves[wave.name].assign(old.plasma_waves[was].density(), True)
        if wave.trapping:
            new.trapped[wave.name].values[own] = old.trapped[was].values[own]
        if rephase:
            beat = _phases(old, new, pair.pump, wave.between)
            beat -= _phases(old, new, pair.daughter, wave.between)
            _turn(states[own], beat[own], new.device)
        if deposited and wave.kind == "ion":
            quanta = old.volumes["deposits"][:, quanta_rows(old.table)[was]]
            new.volumes["deposits"][:, quanta_rows(new.table)[wave.name]] = quanta
