"""A run's beam files. Rank 0 reads them, and hands each rank of the first slab its patch.

It alone imports what reads and resamples, which needs h5py and SciPy.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack

import numpy as np

from pyf3d.driver.restart.digests import near
from pyf3d.errors import InputError
from pyf3d.lpi.beams.description import Beam
from pyf3d.lpi.beams.from_file.facts import FileFacts, Timing
from pyf3d.lpi.beams.from_file.playback import Recording
from pyf3d.lpi.beams.patch import Patch
from pyf3d.lpi.beams.pattern import Pattern
from pyf3d.lpi.beams.polarisation import Polarisation
from pyf3d.lpi.beams.profiles import BeamFile
from pyf3d.parallel.box import Box
from pyf3d.parallel.memory import check_memory
from pyf3d.parallel.world import World

Maker = Callable[[tuple[np.ndarray, float]], Pattern]  # make_pattern, given a moment of the file


def _survey(files: list[BeamFile]) -> list[FileFacts]:
    from pyf3d.lpi.beams.from_file.survey import survey

    return list(map(survey, files))


def _scatter(sample: Callable[[Box], np.ndarray] | None, arrays: int, patch: Patch) -> np.ndarray:
    """Collective in the slab. Rank 0's `sample` of each rank's patch, as (array, y, x)."""
    own = np.empty((arrays, *patch.shape), complex)
    if sample is None:
        patch.slab.comm.Recv(own, 0)
        return own
    for rank, box in enumerate(patch.boxes()):
        if rank:
            patch.slab.comm.Ssend(np.ascontiguousarray(sample(box), complex), rank)
        else:
            own[...] = sample(box)
    return own


def _record(
    timing: Timing, moment: Callable[[int], Pattern | None], brightest: Pattern, patch: Patch
) -> Pattern:
    """Collective in the slab. Record all the moments. The field of the result is the root of their
    mean brightness, and its facts are of them all."""
    field, facts, _ = brightest
    needed = timing.moments * field.nbytes
    check_memory(patch.slab, needed, "Give the beam file fewer moments, or split the planes.")
    moments = np.zeros((timing.moments, *field.shape), field.dtype)
    energy = np.zeros(field.shape)
    lit = []
    for number in range(timing.moments):
        if made := moment(number):
            moments[number] = made.field
            energy += abs(made.field) ** 2
            lit.append(made.facts)
    watts = np.array([each.watts_per_intensity for each in lit])
    typical = watts.max() if timing.is_pulse else watts.sum() / timing.moments
    phases = np.mean([each.digest[1][0] for each in lit])
    facts = facts._replace(
        watts_per_intensity=float(typical),
        brightness=float(np.average([each.brightness for each in lit], weights=watts)),
        digest=[*facts.digest, near(float(phases), math.sqrt(facts.brightness))],
    )
    mean = np.sqrt(energy * (typical / watts.sum())).astype(field.dtype)
    return Pattern(mean, facts, Recording(moments, timing))


class BeamFiles:
    """Collective. Each method also takes a beam that has no file."""

    def __init__(self, beams: Sequence[Beam], world: World) -> None:
        files = [beam.profile for beam in beams if isinstance(beam.profile, BeamFile)]
        files = list(dict.fromkeys(files))
        found = world.on_root(lambda: _survey(files)) if files else []
        self._facts = {
            file: FileFacts(*plain)._replace(timing=plain[-1] and Timing(*plain[-1]))
            for file, plain in zip(files, found, strict=True)
        }
        timings = [facts.timing for facts in self._facts.values() if facts.timing]
        self.flicker = any(not timing.is_pulse for timing in timings)

    def _of(self, beam: Beam) -> FileFacts | None:
        return self._facts[beam.profile] if isinstance(beam.profile, BeamFile) else None

    def _timing(self, beam: Beam) -> Timing | None:
        return facts.timing if (facts := self._of(beam)) else None

    def polarisations(self, beam: Beam) -> list[Polarisation]:
        return facts.polarisations if (facts := self._of(beam)) else []

    def band(self, beam: Beam) -> float:
        """What the file adds to the beam's, in rad/ps."""
        return timing.band if (timing := self._timing(beam)) else 0.0

    def level(self, beam: Beam) -> float:
        """The mean of speckles, or the peak of a smooth beam, over the beam's `intensity`."""
        return facts.level / facts.nominal if (facts := self._of(beam)) else 1.0

    def notes(self, beams: Sequence[Beam]) -> list[str]:
        return [
            f"beams[{number}]: from {beam.profile.path}; {facts.note}"
            for number, beam in enumerate(beams)
            if (facts := self._of(beam)) and facts.note
        ]

    def check_lasts(self, beams: Sequence[Beam], time: float) -> None:
        """Refuse to let light in at a time in ps for which a file has none."""
        for beam in beams:
            timing = self._timing(beam)
            if timing and not timing.ending and time > timing.duration * (1 + 1e-9):
                raise InputError(
                    f"{beam.profile.path} lasts {timing.duration:.4g} ps, and the run goes on to "
                    f'{time:.4g} ps. Save a longer file, or give BeamFile play="repeat" to loop '
                    'it, play="once" for darkness after it, or time= to hold one moment.'
                )

    def pattern(
        self, beam: Beam, name: str, patch: Patch, squeeze: np.ndarray, make: Maker
    ) -> Pattern:
        """Collective in the slab. As `make_pattern`, for a beam that has a file. `squeeze` is
        that of the beam's aim."""
        facts, slab = self._facts[beam.profile], patch.slab
        if not facts.has_intensity and beam.intensity is None and beam.power is None:
            raise InputError(
                f"{beam.profile.path} has no intensity of its own. Give {name} an intensity or a "
                "power."
            )
        with ExitStack() as stack:
            source = None
            with slab.agreeing():
                if slab.rank == 0:
                    from pyf3d.lpi.beams.from_file.resampling import resampled

                    source = stack.enter_context(resampled(beam, facts, patch, squeeze))

            def fields_at(number: int) -> tuple[np.ndarray, float]:
                with slab.agreeing():
                    sample = source.at(number) if source else None
                return _scatter(sample, len(facts.polarisations), patch), facts.scale or 0.0

            def moment(number: int) -> Pattern | None:
                fields = fields_at(number)
                return make(fields) if patch.sums(abs(fields[0]) ** 2)[0] else None

            made = make(fields_at(facts.moment))
            if facts.timing:
                made = _record(facts.timing, moment, made, patch)
            gain = slab.broadcast(source and source.gain()) / facts.nominal
            spread = slab.broadcast(source and source.spread)
        # Scaled last, so that the digest is of the file's own values.
        field, known, recording = made
        known = known._replace(
            watts_per_intensity=known.watts_per_intensity * gain,
            brightness=known.brightness * gain,
            own_intensity=known.own_intensity * (facts.nominal / spread),  # a tilt keeps the power
        )
        if recording:
            recording.moments[...] *= np.float32(math.sqrt(gain))
        return Pattern(field * np.float32(math.sqrt(gain)), known, recording)
