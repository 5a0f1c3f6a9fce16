"""How the processes of a deck add their rows to the table of waves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pyf3d.driver.grid import Grid
from pyf3d.errors import InputError
from pyf3d.lpi.crossing.bundles import Bundle, nearest_bundle, sines_of
from pyf3d.lpi.waves.table import FORWARD, Beams, Carrier, Coupling, LightWave, Seed, WaveTable
from pyf3d.plasma.process import Process

APART = -1  # in place of a lens: the seed has an envelope of its own


@dataclass(frozen=True)
class Need:
    """The light that a process wants envelopes for."""

    process: str
    title: str
    kind: str  # of its plasma wave
    direction: int
    count: int | None = None  # of envelopes; None for as many as it takes
    noise: bool = True
    seed_wavelength: float | None = None
    lights: int = 1  # light waves that each envelope takes along each of the laser's


class Site:
    """What a process may ask while it adds its rows.

    This one knows nothing of the plasma, so it gives a draft: the wavelengths that the run will
    choose are NaN, and a process whose number of waves it will choose is in `uncounted`.

    `lasers` are the laser's envelopes. `tilts` has their (kx, ky), if those are known.
    """

    def __init__(
        self,
        wavelength: float,
        physics: Sequence[Process],
        grid: Grid,
        bundles: Sequence[Bundle],
        tilts: Sequence[tuple[float, float]] = (),
    ) -> None:
        self.lasers = [
            LightWave(
                "laser",
                "laser",
                Carrier(wavelength, 1.0, FORWARD, *(tilts[lens] if tilts else bundle.sines)),
                Beams(bundle.beams),
                lens + 1 if len(bundles) > 1 else None,
                lens=lens,
            )
            for lens, bundle in enumerate(bundles)
        ]
        self.laser = self.lasers[0]
        self.physics = physics
        self._grid, self._bundles = grid, bundles
        self.seed_lenses: dict[str, int | None] = {}
        self.uncounted: set[str] = set()
        self.couplings: list[Coupling] = []

    def light(self, name: str) -> LightWave:
        """A light wave that another process has added."""
        for each in self.couplings:
            if each.daughter.name == name:
                return each.daughter
            if each.daughter.process == name:
                raise InputError(
                    f"A process needs the one light wave {name!r}, but that takes several "
                    "envelopes. Give it a wavelength, or waves=1."
                )
        raise InputError(
            f"A process needs the light wave {name!r}, but nothing in physics adds it."
        )

    def saved_wavelengths(self, process: str) -> list[float]:
        """Those that the process's light already has, in the run or in its checkpoint."""
        return []

    def saved_seeded(self, process: str, wavelength: float) -> int | None:
        """Which of those carries the process's seed, if one does and that has this wavelength."""
        return None

    def seed_lens(self, key: str, seed: Seed, direction: int) -> int | None:
        """The laser's envelope along which this seed goes. If there is none it is APART, unless it
        has no power. `key` tells the seed from others."""
        if key not in self.seed_lenses:
            x, y = (direction * sine for sine in sines_of(seed.angle))
            lens = nearest_bundle(self._bundles, (x, y), self._grid, self.laser.carrier.wavelength)
            self.seed_lenses[key] = APART if lens is None and seed.share else lens
        return self.seed_lenses[key]

    def entering_index(self, wavelength: float, direction: int) -> float:
        """The wavenumber of light at the end where it enters, over the laser's in vacuum."""
        return self.laser.carrier.wavelength / wavelength

    def resonant_ratio(self, wavelength: float) -> float:
        """The wavenumber of Raman light over the laser's, where it resonates."""
        return self.laser.carrier.wavelength / wavelength

    def meeting(self, one: int, other: int) -> tuple[int, int] | None:
        """The first and the stop of the planes where two of the laser's envelopes overlap."""
        return 0, self._grid.zones[2]

    def may_trade(self, one: int, other: int) -> bool:
        """Whether the beat of two of the laser's envelopes can resonate with an ion wave."""
        return True

    def halves_zones(self, one: int, other: int) -> bool:
        """Whether two of the laser's envelopes must trade twice in each zone."""
        return False

    def gives_back(self, lights: Sequence[LightWave], noise: bool) -> bool:
        """Whether this Brillouin light gives enough back to the laser to need the opposite wave."""
        return False

    def peak(self, kind: str, direction: int) -> float:
        """The wavelength in um that gains most, when the laser scatters off this kind of wave."""
        return math.nan

    def cover(self, need: Need) -> list[float]:
        """The wavelengths of envelopes that share out that gain. Those it already has are first."""
        if need.count is None:
            self.uncounted.add(need.process)
        return [math.nan] * (need.count or 1)


class WaveProcess(Process):
    """Base of the processes that add rows to the table of waves."""

    def _couplings(self, site: Site) -> list[Coupling]:
        """Its rows: these couplings, and the light waves and plasma waves that they name."""
        raise InputError(f"{type(self).__name__} needs a method _couplings, which gives its rows.")

    def _order(self) -> tuple[float, float, str]:
        """Processes add their rows in this order, so that the deck's own order changes nothing."""
        return math.inf, 0, type(self).__name__


def make_table(site: Site) -> WaveTable:
    listed = [(n, each) for n, each in enumerate(site.physics) if isinstance(each, WaveProcess)]
    seed_settings: dict[str, str] = {}
    for number, process in sorted(listed, key=lambda pair: pair[1]._order()):
        for coupling in process._couplings(site):
            site.couplings.append(coupling)
            for light in (coupling.pump, coupling.daughter):
                if light.seed:
                    seed_settings.setdefault(light.name, f"physics[{number}].seed")
    return WaveTable(site.lasers, site.couplings, seed_settings)
