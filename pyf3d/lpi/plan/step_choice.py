"""How long a step may be, and what to tell the user when the step is too long."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pyf3d.driver.grid import Grid
from pyf3d.errors import InputError
from pyf3d.lpi.beams.pulse_pace import SAMPLES_A_SPIKE
from pyf3d.lpi.waves.response import Rates
from pyf3d.lpi.waves.table import LightWave
from pyf3d.plasma.constants import LIGHT_SPEED, angular_frequency

# The automatic step keeps each rate times dt below its figure, and the gain exponent of one block.
DAMPING, GROWTH, CROSSING, BLOCK_GAIN = 0.65, 0.45, 0.8, 1.0
TRAPPED_DAMPING = 0.1  # in place of DAMPING where trapping must hand that damping back
BAND, LONG_BAND = 0.25, 1.0  # the offsets from their envelopes of the beams, and of scattered light
WIDE_BAND = 1.5  # the offset from its envelope, times dt, at which light still gains as it should
BEAT = 1.0  # in place of BAND for the beat of two beams, since no light then comes back a step late
STRAY = 0.03  # of its frequency: light has the diffraction and absorption of its envelope's centre
FAINT_STRAY = 0.045  # in its place for light that is 3 e-folds under the peak, and depletes nothing
# During a run, a rate and a band may pass their figures by these factors before anything is done.
OUTGROWN_RATE, OUTGROWN_BAND = 1.25, 1.1
BURST = 0.021  # growth times dt, per e-fold between the seed and the first burst
UNDAMPED, HOT_SPOT = 10, 4  # growth over damping; a hot spot over the typical intensity
# Damping times dt past which a run is warned of, if the resonance moves right through the band.
TOO_FAST = 0.4
COARSEST_SPIKE = 4  # a step that is this many times what a pulse needs is warned of
MOST_PLANES = 32
FEWEST_BLOCKS = 10  # leaves work for several ranks and threads, and resolves the crossing time
SLOW_PLANES = 48  # that light crosses in one step of the plasma, at most
# Of a zone, that sound may cross meanwhile in x or y. At 0.28, speckled SBS is 6% too low.
SLOW_CROSSING = 0.25
NOISE_SEED = 1e-9  # thermal noise, roughly, as a share of the laser's power


def longest_block(grid: Grid) -> int:
    return max(1, min(MOST_PLANES, grid.zones[2] // FEWEST_BLOCKS))


def threshold(seed: float) -> float:
    """The gain that would bring this seed, or the noise, up to the pump's power."""
    return -math.log(max(seed, NOISE_SEED))


def band_times_step(block_planes: int, gain: float, seed: float, band: float = LONG_BAND) -> float:
    """In the long step the pump meets the backscatter of the step before, turned on by as much as
    its plasma wave has turned. That is wrong by the pump's own offset, and for light far from the
    resonance. It matters only if the pump is depleted, as it first is in hot spots."""
    return band if block_planes > 1 and gain > threshold(seed) / 2 else WIDE_BAND


@dataclass(frozen=True)
class Demand:
    """What one plasma wave asks of the step, at the beams' typical intensity."""

    light: LightWave  # that it scatters into
    rates: Rates
    intensity: float
    gain: float  # the peak of the linear gain exponent across the box
    band: float  # rad/ps from the envelope, over which noise has gain
    farthest: float  # rad/ps from the envelope to the farthest resonance within that
    seed: float  # the share of the laser's power that enters in that light
    of_beams: bool = False  # whether that light is another of the laser's envelopes
    traps: bool = False

    @property
    def title(self) -> str:
        return "CBET" if self.of_beams else self.light.title

    @property
    def exhausts_pump(self) -> bool:
        """Whether Tang's steady reflectivity is over about a half, and bursts reflect everything.

        The long step's two sweeps see each other a step late. That costs little accuracy at a
        moderate reflectivity, but a grating that reflects over 85% then oscillates and makes
        energy, however few the planes in a block. A wave that is hardly damped builds up that far
        in a single hot spot, so it is judged at a hot spot's intensity.
        """
        undamped = self.rates.growth_at(self.intensity) > UNDAMPED * self.rates.damping
        hottest = self.gain * (HOT_SPOT if undamped else 1)
        return not self.light.carrier.forward and hottest > 2 * threshold(self.seed)

    @property
    def steps_per_ps(self) -> float:
        """The fewest that follow its damping, its growth and its gain."""
        growth = self.rates.growth_at(self.intensity)
        gain = self.rates.gain_at(self.intensity) * LIGHT_SPEED
        bursts = self.gain > threshold(self.seed)
        most_growth = min(GROWTH, BURST * max(threshold(self.seed), 1)) if bursts else GROWTH
        beat = self.rates.detuning / BEAT if self.of_beams else 0.0
        damping = self.rates.damping / (TRAPPED_DAMPING if self.traps else DAMPING)
        return max(damping, growth / most_growth, gain / BLOCK_GAIN, beat)

    @property
    def offset(self) -> float:
        """How far its light is expected to lie from the envelope, in rad/ps."""
        return max(self.band, abs(self.light.seed_offset))

    @property
    def widest(self) -> float:
        """The band of its envelope at the shortest step, in rad/ps."""
        return STRAY * angular_frequency(self.light.carrier.wavelength)

    def carried(self, block_planes: int, dt: float) -> float:
        """The band of its envelope at this step, in rad/ps."""
        faint = self.widest * FAINT_STRAY / STRAY
        return min(band_times_step(block_planes, self.gain, self.seed) / dt, faint)


def beams_rate(demands: Sequence[Demand], beam_band: float, pulse_pace: float) -> float:
    """The steps a ps that the beams' band and their pulses ask for."""
    most = BEAT if demands and all(each.of_beams for each in demands) else BAND
    return max(beam_band / most, pulse_pace)


def automatic_planes(grid: Grid, demands: Sequence[Demand], beams: float, slow_step: float) -> int:
    """`beams` is their `beams_rate`. `slow_step` is the plasma's longest step, in ps."""
    if any(demand.exhausts_pump for demand in demands):
        return 1
    limits = [beams, 1 / slow_step]
    for demand in demands:
        limits += [
            demand.steps_per_ps,
            0.0 if demand.of_beams else max(demand.rates.detuning, demand.offset) / LONG_BAND,
            max(demand.rates.crossing) / CROSSING,
        ]
    per_plane = max(limits) * grid.spacing[2] / LIGHT_SPEED
    return max(1, int(1 / max(per_plane, 1 / longest_block(grid)) + 1e-9))


def shortened(block_planes: int, most: float) -> int:
    """Slabs end on block boundaries, so a shorter block must divide the present one."""
    return max(n for n in range(1, block_planes + 1) if block_planes % n == 0 and n <= max(most, 1))


def followed_planes(grid: Grid, demands: Sequence[Demand], beams: float, block_planes: int) -> int:
    """The automatic step of a run that is under way: as it is, until that is outgrown."""
    if any(demand.exhausts_pump for demand in demands):
        return 1
    rate = max([0.0, *(demand.steps_per_ps for demand in demands)])
    band = max([beams, *(demand.offset / LONG_BAND for demand in demands)])
    dt = block_planes * grid.spacing[2] / LIGHT_SPEED
    if rate * dt <= OUTGROWN_RATE and band * dt <= OUTGROWN_BAND:
        return block_planes
    return shortened(block_planes, block_planes / (max(rate, band) * dt))


def longest_slow_step(grid: Grid, sound: float) -> float:
    """In ps, where ion waves travel at up to `sound` um/ps across the beam."""
    across = [grid.spacing[axis] for axis in (0, 1) if grid.zones[axis] > 1 and sound]
    longest = SLOW_PLANES * grid.spacing[2] / LIGHT_SPEED
    return min([longest, *(SLOW_CROSSING * spacing / sound for spacing in across)])


def slow_steps(slow_step: float, dt: float) -> int:
    """Light steps to one of the plasma: a count with many divisors, for the waves' moves."""
    most = slow_step / dt * (1 + 1e-9)
    return max([1, *(n for n in (2, 3, 4, 6, 8, 12, 16, 24, 32, 36, 48) if n <= most)])


def check_carried(grid: Grid, offsets: Mapping[str, float], dt: float) -> None:
    """Refuse light that is too far from its envelope, in rad/ps, for the step."""
    for name, offset in offsets.items():
        if abs(offset) * dt > math.pi / 2:
            raise InputError(
                f"{name} is {offset:.4g} rad/ps from its envelope, which a step of {dt:.3g} ps "
                f"cannot carry. {remedy(grid, WIDE_BAND / abs(offset))}"
            )


def remedy(grid: Grid, longest_step: float, long: bool = True) -> str:
    """What would bring the step under this many ps. `long`: a long step would do as well."""
    distance = longest_step * LIGHT_SPEED
    if distance >= grid.spacing[2]:
        planes = int(distance / grid.spacing[2]) if long else 1
        return f"Use planes_per_step={planes} or fewer." if planes > 1 else "Use planes_per_step=1."
    zones = int(grid.size[2] / distance) + 1
    return f"It takes dz under {distance:.3g} um ({zones} zones along z) and planes_per_step=1."


def step_warnings(
    grid: Grid, demands: Sequence[Demand], beam_band: float, pulse_pace: float, block_planes: int
) -> dict[tuple[str, str], str]:
    """By their cause and their process."""
    dt = block_planes * grid.spacing[2] / LIGHT_SPEED
    found: dict[tuple[str, str], str] = {}
    if pulse_pace * dt > COARSEST_SPIKE:
        found["pulse", ""] = (
            f"A pulse has spikes of about {SAMPLES_A_SPIKE / pulse_pace:.2g} ps, and a step of "
            f"{dt:.3g} ps will misjudge their energy. {remedy(grid, 1 / pulse_pace)}"
        )
    for demand in demands:
        if warning := _wave_warning(grid, demand, block_planes):
            found.setdefault((warning[0], demand.light.process), warning[1])
        carried = band_times_step(block_planes, demand.gain, demand.seed, BAND)
        if beam_band * dt > OUTGROWN_BAND * carried:
            found["laser band", ""] = (
                f"The laser reaches {beam_band:.3g} rad/ps from its envelope, but a step of "
                f"{dt:.3g} ps carries a band of only {carried / dt:.3g} rad/ps, so it will scatter "
                f"too little. {remedy(grid, WIDE_BAND / beam_band, long=False)}"
            )
    return found


def _wave_warning(grid: Grid, demand: Demand, block_planes: int) -> tuple[str, str] | None:
    """The gravest cause, if there is one, why the step or the envelope does not suit the wave."""
    title, rates = demand.title, demand.rates
    dt = block_planes * grid.spacing[2] / LIGHT_SPEED
    if block_planes > 1 and demand.exhausts_pump:
        return "exhausts", (
            f"{title} has a gain of about {demand.gain:.3g}, enough to exhaust the pump, and the "
            "long step may then not conserve energy. Use planes_per_step=1."
        )
    # Past its widest band, light still gains as it should, and the other errors grow slowly.
    carried = min(band_times_step(block_planes, demand.gain, demand.seed) / dt, 2 * demand.widest)
    what = "is seeded" if demand.seed else "has gain"
    offset = abs(demand.light.seed_offset) if demand.seed else demand.farthest
    if offset > OUTGROWN_BAND * carried:
        shorter = ""
        if offset < 2 * demand.widest:
            shorter = f" Or shorten the step. {remedy(grid, WIDE_BAND / offset, long=False)}"
        return "drift", (
            f"{title} {what} up to {offset:.3g} rad/ps from its envelope, which carries a band of "
            f"only {carried:.3g} rad/ps, so light beyond that comes out wrong. "
            f"Leave out its wavelength and waves, and the envelopes will cover it.{shorter}"
        )
    # The classical step bears any damping that fits in its band, unless the resonance also moves
    # through that band: its wings then lose gain where they are faded out. Nor does it when
    # trapping must hand that damping back.
    is_borne = block_planes == 1 and demand.farthest < rates.damping and not demand.traps
    stays = demand.farthest * dt <= OUTGROWN_BAND * LONG_BAND and not demand.traps
    for rate, most, what in (
        (
            rates.damping,
            WIDE_BAND if is_borne else OUTGROWN_RATE * DAMPING if stays else TOO_FAST,
            "damping",
        ),
        (rates.growth_at(demand.intensity), OUTGROWN_RATE * GROWTH, "growth"),
    ):
        if rate * dt > most:
            return "fast", (
                f"The {what} rate of {title}, {rate:.3g} per ps, is too fast for a step of "
                f"{dt:.3g} ps, so bursts and noise will be inaccurate. "
                f"{remedy(grid, most / 2 / rate)}"
            )
    return None
