"""Warns, once for each cause, when a run leaves the range of the model."""

from collections.abc import Mapping

import numpy as np

from pyf3d.lpi.backends.device import Array
from pyf3d.lpi.diagnostics.columns import process_column
from pyf3d.lpi.diagnostics.fields import light_title
from pyf3d.lpi.diagnostics.meter import edge_shares
from pyf3d.lpi.waves.ring import Ring
from pyf3d.lpi.waves.state import Waves
from pyf3d.lpi.waves.table import Beams, LightWave
from pyf3d.parallel.decomposition import Decomposition
from pyf3d.plasma import planes
from pyf3d.plasma.fields import place_of

CHECK_STEPS = 256
LARGE_WAVE = 0.3  # |dn/n|
AT_THE_EDGE = 0.02  # of a wave's power, beyond what the laser entered with
BRIGHT = 0.01  # of the laser's power: fainter scattered light is noise, which fills every mode
ZONES_AT_ONCE = 1 << 18


def is_due(step: int) -> bool:
    """After 32, 64 and 128 steps, for short runs, and then every CHECK_STEPS."""
    return step % CHECK_STEPS == 0 or step in (32, 64, 128)


def _title(light: LightWave) -> str:
    """Of what scatters into this light."""
    return "CBET" if isinstance(light.source, Beams) else light.title


def _largest_wave(amplitude: Array, parts: Decomposition) -> tuple[float, list[int]]:
    """Collective. The largest |N| and its zone, if it is large."""
    box = parts.box
    found = [(0.0, [0, 0, 0])]
    may_be_large = max(float(amplitude.max()), -float(amplitude.min())) * 2**0.5 >= LARGE_WAVE
    batch = max(1, ZONES_AT_ONCE // planes.zone_count(box))
    for start in range(0, box.shape[0] if may_be_large else 0, batch):
        re, im = planes.unpadded(amplitude[start : start + batch], box).swapaxes(0, 1)
        squares = re * re + im * im
        zone = np.unravel_index(int(squares.argmax()), squares.shape)
        z, y, x = np.add(zone, box.start).tolist()
        found.append((float(squares[zone]) ** 0.5, [z + start, y, x]))
    if parts.world.maximum(max(found)[0]) < LARGE_WAVE:
        return 0.0, []
    return max(tuple(each) for each in parts.world.all_gather(max(found)))


class Validity:
    """Collective throughout. `given` holds the cause and the process of each warning so far."""

    def __init__(self, waves: Waves, flows: bool) -> None:
        self._waves, self._flows = waves, flows
        self._grid = waves.optics.grid
        self._daughters = {wave.name: waves.table.daughter_of(wave) for wave in waves.table.waves}
        self._time = 0.0
        self.given: set[tuple[str, str]] = set()

    def _warn(self, cause: tuple[str, str], message: str) -> None:
        if cause not in self.given:
            self.given.add(cause)
            when = f"At t = {self._time:.4g} ps " if self._time else ""
            self._waves.parts.world.warn(when + message)

    def check(self, step: int, time: float, last_row: Mapping[str, float]) -> None:
        """`last_row` is the latest of the history."""
        self._time = time
        self._check_amplitudes()
        if planes.zone_count(self._grid) > 1:
            self._check_edges(last_row)
        if self._flows and step % (4 * CHECK_STEPS) == 0:
            self.check_resonances()

    def warn_of_step(self, time: float, warnings: Mapping[tuple[str, str], str]) -> None:
        """Give those of the plan's warnings that are new."""
        self._time = time
        for cause, message in warnings.items():
            self._warn(cause, message)

    def check_resonances(self) -> None:
        for name, light in self._daughters.items():
            cause = ("narrow", light.process)
            if cause in self.given:
                continue
            ratio, zone = self._waves.plasma_waves[name].response.narrowest()
            if ratio > 1:
                self._warn(
                    cause,
                    f"{_title(light)} has a resonance narrower than a zone at "
                    f"{place_of(self._grid, zone)}: it moves by {ratio:.3g} widths from one zone "
                    "to the next, so the gain there depends on the grid. It takes "
                    f"{int(self._grid.zones[2] * ratio) + 1} zones along z.",
                )

    def _check_amplitudes(self) -> None:
        for name, light in self._daughters.items():
            cause = ("large", light.process)
            if cause in self.given:
                continue
            size, zone = _largest_wave(self._waves.volumes[name][:, :2], self._waves.parts)
            if size:
                self._warn(
                    cause,
                    f"the plasma wave of {_title(light)} has reached dn/n = {size:.2g} at "
                    f"{place_of(self._grid, tuple(zone))}. The model is linear in that amplitude, "
                    "so it overstates the scatter: see the options saturation and trapping.",
                )

    def _edge_shares(self, ring: Ring, entering: bool) -> list[float]:
        own = (0.0, 0.0)
        if ring.has_entry if entering else ring.has_exit:
            plane = ring.entering if entering else ring.leaving
            own = edge_shares(plane, ring.parts, self._grid, ring.device)
        return [ring.parts.world.maximum(share) for share in own]

    def _is_bright(self, light: LightWave, last_row: Mapping[str, float]) -> bool:
        """The history may have no column for the envelope, so this looks at what leaves it."""
        ring, power = self._waves.rings[light.name], self._waves.device.zeros((1,), np.float64)
        if not last_row["incident_power"] or last_row[process_column(light).name] < BRIGHT:
            return False
        if ring.has_exit:
            ring.device.power(ring.leaving, power)
        total = ring.parts.world.maximum(ring.parts.plane_sums(ring.device.download(power))[0])
        watts = total * ring.frequency * self._waves.optics.watts
        return watts >= BRIGHT * last_row["reference_power"]

    def _check_edges(self, last_row: Mapping[str, float]) -> None:
        grid = self._grid
        lasers = [self._edge_shares(ring, entering=True) for ring in self._waves.lasers]
        for light in self._waves.table.lights:
            if not self._is_bright(light, last_row):
                continue
            entered = lasers[light.lens or 0]
            in_k, in_space = self._edge_shares(self._waves.rings[light.name], entering=False)
            z = grid.size[2] if light.carrier.forward else 0
            where = f"of the {light_title(light)} leaves at z = {z:g} um near the edge of"
            if in_k > entered[0] + AT_THE_EDGE:
                self._warn(
                    ("k-grid", ""),
                    f"{in_k:.0%} {where} the k-grid, beyond which angles wrap round. Use more "
                    "zones across the box.",
                )
            if entered[1] < AT_THE_EDGE / 2 and in_space > entered[1] + AT_THE_EDGE:
                fate = "the rim absorbs it" if grid.rim else "it wraps round to the other side"
                self._warn(
                    ("box", ""), f"{in_space:.0%} {where} the box, where {fate}. Widen the box."
                )
