"""The fields of the light and the plasma waves, as the registry shows them."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pyf3d.driver.registry import Derived, Registry, grid_axes
from pyf3d.errors import InputError
from pyf3d.lpi import deposits
from pyf3d.lpi.backends.binding import Kernels
from pyf3d.lpi.backends.device import Array
from pyf3d.lpi.beams.entrance import Entrance
from pyf3d.lpi.beams.polarisation import Jones
from pyf3d.lpi.diagnostics.phases import Phases
from pyf3d.lpi.optics import INTENSITY_SCALE, added_squares
from pyf3d.lpi.processes import KINDS
from pyf3d.lpi.waves.ring import Ring
from pyf3d.lpi.waves.state import Waves
from pyf3d.lpi.waves.table import WAVE_TITLES, Beams, LightWave, PlasmaWave, WaveTable
from pyf3d.native import core
from pyf3d.parallel.box import Box
from pyf3d.parallel.plane_fft import PlaneFFT
from pyf3d.plasma import planes
from pyf3d.plasma.fields import place_of
from pyf3d.plasma.fourier.lines import propagator
from pyf3d.plasma.medium import Medium

REAL, COMPLEX = np.dtype(np.float32), np.dtype(np.complex64)
AMPLITUDE = "W^0.5/cm"  # its squared modulus is the intensity
DEPOSIT_FIELDS = {  # the row, the title, the unit, and the factor from deposits.convert's
    "electron_heating": (core.HEAT, "heat given to electrons", "W/cm^3", 1.0),
    "ion_heating": (core.ION_QUANTA, "heat given to ions", "W/cm^3", 1.0),
    "light_force": (core.PUSH, "force along z of absorbed and scattered light", "N/cm^3", 1e-6),
}
TILTED_DEPOSIT_FIELDS = {
    "light_force_x": (core.PUSH_X, "force along x of absorbed and scattered light", "N/cm^3", 1e-6),
    "light_force_y": (core.PUSH_Y, "force along y of absorbed and scattered light", "N/cm^3", 1e-6),
}


@dataclass(frozen=True)
class LightField:
    """One polarisation of a light wave's amplitude: in the zones, or on one face of the box."""

    light: LightWave
    face: str | None  # "entrance" or "exit"
    polarisation: int
    letter: str  # "x" or "y"; or "" if the light has one polarisation

    @property
    def name(self) -> str:
        return "_".join(filter(None, (self.light.name, self.face, self.letter)))

    @property
    def title(self) -> str:
        along = f" along {self.letter}" if self.letter else ""
        where = f" on the {self.face} plane" if self.face else ""
        return f"{light_title(self.light)} amplitude{along}{where}"

    @property
    def rows(self) -> slice:
        return slice(2 * self.polarisation, 2 * self.polarisation + 2)

    @property
    def leaves(self) -> bool:
        return self.face == ("exit" if self.light.carrier.forward else "entrance")


def light_title(light: LightWave) -> str:
    return light.title if isinstance(light.source, Beams) else f"{light.title} light"


def light_fields(table: WaveTable, polarisations: int) -> list[LightField]:
    """Those of each envelope, and then those of each process that has several."""
    firsts = (lights[0] for lights in table.by_process().values())
    wholes = [replace(light, number=None) for light in firsts if light.number]
    return [
        LightField(light, face, number, letter)
        for light in (*table.lights, *wholes)
        for number, letter in enumerate([""] if polarisations == 1 else "xy")
        for face in ((None, "entrance", "exit") if light.carrier.forward else (None, "entrance"))
    ]


def intensity(kernels: Kernels, lights: Sequence[LightWave], box: Box) -> Array:
    """Collective in the slab. The sum over these light waves, as (z, y, x) in W/cm^2."""
    total: Array = None
    for light in lights:
        record = kernels.observe(light)
        record *= math.sqrt(INTENSITY_SCALE * light.carrier.frequency)
        record *= record
        for row in range(record.shape[1]):  # in place, to spare memory
            if total is None:
                total = record[:, row]
            else:
                total += record[:, row]
    return planes.unpadded(total, box)


class WaveFields:
    """Adds the derived fields of a run's waves to its registry. `clock()` is the time in ps.

    A process with several envelopes also has fields of the whole: their sum on the first's carrier.
    """

    def __init__(
        self, registry: Registry, waves: Waves, kernels: Kernels, clock: Callable[[], float]
    ) -> None:
        self._phases = Phases(waves.optics, waves.parts.box, clock)
        self._registry, self._waves, self._kernels = registry, waves, kernels
        self._grid, self._box = waves.optics.grid, waves.parts.box
        self._axes = grid_axes(self._grid, "um")
        self._split = not waves.parts.whole_planes

    def _add_observed(self, name: str, title: str, unit: str, read: Any) -> None:
        field = Derived(name, title, unit, REAL, self._axes, self._box, read)
        self._registry.add(replace(field, collective=self._split))

    def _intensity(self, lights: Sequence[LightWave]) -> np.ndarray:
        return self._waves.device.download(intensity(self._kernels, lights, self._box))

    def _amplitude(self, field: LightField) -> np.ndarray:
        record = self._kernels.observe(field.light)[:, field.rows]
        values = planes.joined(self._waves.device.download(record), self._box)
        values *= math.sqrt(INTENSITY_SCALE * field.light.carrier.frequency)
        return self._phases.tilted(values, field.light.carrier)

    def _face(self, field: LightField, ring: Ring) -> np.ndarray:
        plane = ring.leaving if field.leaves else ring.entering
        values = planes.joined(self._waves.device.download(plane[0, field.rows]), self._box)
        if field.face == "exit":  # the light leaves its ring at the last zone's centre
            fourier = PlaneFFT(self._waves.parts)
            dx, dy, dz = self._grid.spacing
            ky, kx = fourier.wavenumbers(self._grid.shape, dx, dy)
            half_zone = propagator(
                added_squares(kx, ky, ring.tilt), ring.path[-1, core.WAVENUMBER], dz / 2
            )
            values = fourier.inverse(fourier.forward(values) * half_zone)
        values = (values * math.sqrt(INTENSITY_SCALE * ring.frequency)).astype(COMPLEX)
        return self._phases.tilted(values, field.light.carrier, field.face)

    def _add_amplitude(self, field: LightField, on_faces: Mapping[str, Any]) -> None:
        ring = self._waves.rings[field.light.name]
        axes, box = self._axes, self._box
        facts = {"wavelength": self._waves.optics.wavelength / ring.frequency}
        read = partial(self._amplitude, field)
        if field.face and (ring.has_exit if field.leaves else ring.has_entry):
            box, read = Box(box.start[1:], box.stop[1:]), partial(self._face, field, ring)
        elif field.face:
            box, read = Box.empty(2), partial(np.empty, (0, 0), COMPLEX)
        derived = Derived(
            field.name,
            field.title,
            AMPLITUDE,
            COMPLEX,
            axes[1:] if field.face else axes,
            box,
            read,
            attributes={**facts, **on_faces} if field.face else facts,
            collective=self._split and field.face != "entrance",
        )
        self._registry.add(derived)

    def _turn(self, light: LightWave, first: LightWave, face: str | None = None) -> np.ndarray:
        return self._phases.turn(light.carrier, first.carrier, face)

    def _add_whole_light(self, field: LightField, lights: Sequence[LightWave]) -> None:
        parts = [self._registry.derived[replace(field, light=light).name] for light in lights]
        if any(self._waves.parts.world.all_gather(len({part.box for part in parts}) > 1)):
            held = ", ".join(part.name for part in parts)
            self._registry.switched_off[field.name] = f"Its light ends in several places: {held}."
            return

        def read() -> np.ndarray:
            total = np.zeros(parts[0].box.shape, COMPLEX)
            for light, part in zip(lights, parts, strict=True):
                total += part.read() * self._turn(light, lights[0], field.face)
            return total

        names = tuple(part.name for part in parts)
        whole = replace(parts[0], name=field.name, title=field.title, read=read, parts=names)
        self._registry.add(whole)

    def _add_unlettered(self, field: LightField, common: Jones | None) -> None:
        """Of light that has two polarisations. If all the light enters with a `common` one, and
        only crossing beams make the other, the field of that one has the plain name."""
        plain, derived = replace(field, letter=""), self._registry.derived
        if field.name not in derived:
            return
        if common is None:
            remedy = f"The light has two polarisations: use {plain.name}_x and {plain.name}_y."
            self._registry.switched_off[plain.name] = remedy
            return
        x, y = (derived[replace(field, letter=letter).name] for letter in "xy")
        along_x, along_y = np.conjugate(common).astype(COMPLEX)

        def read() -> np.ndarray:
            return np.asarray(along_x * x.read() + along_y * y.read())

        parts = x.parts + y.parts
        self._registry.add(replace(x, name=plain.name, title=plain.title, read=read, parts=parts))

    def _add_fringes(self, whole: LightWave, polarisations: int) -> None:
        """The laser's intensity with the beats between its envelopes."""
        suffixes = [""] if polarisations == 1 else ["_x", "_y"]
        fields = [self._registry.derived[whole.name + suffix] for suffix in suffixes]

        def read() -> np.ndarray:
            return np.sum([abs(field.read()) ** 2 for field in fields], axis=0)

        self._add_observed(f"{whole.name}_intensity", f"{whole.title} intensity", "W/cm^2", read)

    def _add_intensity(self, light: LightWave, summed: Sequence[LightWave]) -> None:
        title = f"{light_title(light)} intensity"
        read = partial(self._intensity, summed)
        self._add_observed(f"{light.name}_intensity", title, "W/cm^2", read)

    def add_light(
        self, entrance: Entrance, lenses: list[dict[str, Any]], bands: Mapping[str, float]
    ) -> None:
        """For the instruments, each face carries the beams' `lenses`, and from `bands` how far the
        light is expected to lie from its envelope, in rad/ps. If any light is tilted,
        each also has its carrier's (kx, ky) in rad/um."""
        table, polarisations = self._waves.table, entrance.polarisations
        fields = light_fields(table, polarisations)
        for light in table.lights:
            self._add_intensity(light, [light])
            on_faces = {"apertures": json.dumps(lenses), "band": bands[light.name]}
            if table.is_tilted:
                on_faces["carrier"] = json.dumps(self._waves.optics.tilt(light.carrier))
            for field in fields:
                if field.light is light:
                    self._add_amplitude(field, on_faces)
        for lights in table.by_process().values():
            if lights[0].number:
                whole = replace(lights[0], number=None)
                for field in fields:
                    if field.light == whole:
                        self._add_whole_light(field, lights)
                if lights == table.lasers and entrance.resolves_tilts:
                    self._add_fringes(whole, polarisations)
                else:
                    self._add_intensity(whole, lights)
        for field in fields:
            if field.letter == "x":
                self._add_unlettered(field, entrance.common)

    def add_plasma_wave(self, wave: PlasmaWave, follow: Callable[[], None]) -> None:
        """`follow` is called after each edit."""
        held, box = self._waves.plasma_waves[wave.name], self._box

        def read() -> np.ndarray:
            return self._phases.tilted_wave(held.density(), wave.carrier)

        def write(values: np.ndarray) -> None:
            self._check_finite(wave.name, values)
            enveloped = self._phases.tilted_wave(np.array(values, COMPLEX), wave.carrier, -1)
            held.assign(enveloped, values != read())
            follow()

        title = f"{'opposite ' if wave.opposite else ''}{WAVE_TITLES[wave.kind]} amplitude, dn/n"
        self._registry.add(Derived(wave.name, title, "1", COMPLEX, self._axes, box, read, write))
        if wave.trapping:
            self._add_slope(wave.name, [wave])
        else:
            remedy = "Give its process trapping=True."
            self._registry.switched_off |= {
                f"{n}_slope": remedy for n in (wave.name, wave.whole) if n
            }

    def _add_slope(self, name: str, waves: Sequence[PlasmaWave]) -> None:
        """Of several waves, it is that of the largest in each zone."""

        def read() -> np.ndarray:
            slope, largest = np.ones(self._box.shape, REAL), np.zeros(self._box.shape, REAL)
            for wave in waves:
                density = self._waves.plasma_waves[wave.name].density()
                own = self._waves.trapped[wave.name].slope(density) if wave.trapping else 1
                np.copyto(slope, own, where=abs(density) > largest)
                largest = np.maximum(largest, abs(density))
            return slope

        title = f"share of the distribution's slope that the {WAVE_TITLES[waves[0].kind]} leaves"
        self._registry.add(Derived(f"{name}_slope", title, "1", REAL, self._axes, self._box, read))

    def add_whole_waves(self) -> None:
        table = self._waves.table
        groups: dict[str, list[PlasmaWave]] = {}
        for wave in table.waves:
            if wave.whole:
                groups.setdefault(wave.whole, []).append(wave)
        for name, waves in groups.items():
            self._add_whole_wave(name, waves)
            if any(wave.trapping for wave in waves):
                self._add_slope(name, waves)

    def _add_whole_wave(self, name: str, waves: Sequence[PlasmaWave]) -> None:
        """Where an edit changes the whole, the largest part takes all of it."""
        parts = [self._registry.derived[wave.name] for wave in waves]
        lights = [self._waves.table.daughter_of(wave) for wave in waves]

        def turn(own: LightWave, other: LightWave) -> np.ndarray:
            """From the wave of the first light to that of the second."""
            return self._turn(own, other) if waves[0].opposite else self._turn(other, own)

        def read() -> np.ndarray:
            total = np.zeros(self._box.shape, COMPLEX)
            for light, part in zip(lights, parts, strict=True):
                total += part.read() * turn(light, lights[0])
            return total

        def write(values: np.ndarray) -> None:
            self._check_finite(name, values)
            changed = values != read()
            largest = np.argmax([abs(part.read()) for part in parts], axis=0)
            for number, (light, part) in enumerate(zip(lights, parts, strict=True)):
                own = np.where(largest == number, values * turn(lights[0], light), 0)
                assert part.write is not None
                part.write(np.where(changed, own, part.read()))

        self._registry.add(replace(parts[0], name=name, read=read, write=write))

    def _check_finite(self, name: str, values: np.ndarray) -> None:
        with self._waves.parts.world.agreeing():
            if not np.isfinite(values).all():
                zone = np.argwhere(~np.isfinite(values))[0] + self._box.start
                place = place_of(self._grid, zone)
                raise InputError(f"The edit makes {name} NaN or infinite at {place}.")

    def add_deposits(self, medium: Medium) -> None:
        def read(row: int, factor: float) -> np.ndarray:
            table = self._waves.device.download(self._kernels.observe_deposits())
            deposits.convert(table, self._waves, medium, 1)
            return planes.unpadded(table[:, row] * np.float32(factor), self._box)

        across = TILTED_DEPOSIT_FIELDS if self._waves.table.is_tilted else {}
        for name, (row, title, unit, factor) in (DEPOSIT_FIELDS | across).items():
            self._add_observed(name, title, unit, partial(read, row, factor))

    def explain_absent(self) -> None:
        """Say what to do when a deck asks for the usual fields of a process, and there are none."""
        processes = self._waves.table.by_process()
        for name, kind in KINDS.items():
            if name not in processes:
                absent = (name, f"{name}_intensity", f"{name}_entrance", kind._field)
                remedy = f"Add pf.{kind.__name__}() to physics."
                self._registry.switched_off |= dict.fromkeys(absent, remedy)
