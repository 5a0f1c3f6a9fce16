"""A pass of the light's kernels over every block of a rank."""

from collections.abc import Sequence
from typing import Any, Protocol

from pyf3d.lpi.backends.device import Array
from pyf3d.lpi.waves.state import Waves
from pyf3d.native import core


class Diffraction(Protocol):
    waited: float = 0.0  # seconds spent on messages so far

    def diffract(
        self, waves: Sequence[int], planes: Sequence[Array], place: int, tallies: Array | None
    ) -> None:
        """Diffract plane `place` of every block. planes[i] is laid out as the ring of waves[i].
        What evanescent light loses is added to `tallies`."""


class Sweeper:
    """One call of C does the whole pass. `kernel` is a core.Light."""

    def __init__(self, waves: Waves, kernel: Any) -> None:
        self.waves, self.kernel = waves, kernel
        self.rings = list(waves.rings.values())
        self._forward_planes = [ring.planes for ring in self.rings if ring.forward]

    def step(self, step: int, tallies: Array, deposits: Array | None) -> float:
        """Advance every block, adding what the light loses to `tallies` and to `deposits`.
        Returns the seconds that went on messages."""
        self.kernel.begin_step(step, self.waves.laser.turns, tallies, None, deposits)
        self.kernel.sweep()
        return 0.0

    def observe(self, wave: int, record: Array | None, deposits: Array | None) -> None:
        """Record a light wave in mid-zone, or with wave -1 the deposits. The run is not altered."""
        turns = self.waves.laser.turns
        self.kernel.begin_observing(wave, turns, self._forward_planes, record, deposits)
        self.kernel.sweep()
        self.kernel.end()


class StagedSweeper(Sweeper):
    """A pass as stages of diffraction and of local physics, each over one plane of every block."""

    def __init__(self, waves: Waves, kernel: Any, diffraction: Diffraction) -> None:
        super().__init__(waves, kernel)
        self._diffraction = diffraction
        self._forward = range(waves.table.forward_count)
        self._backward = range(waves.table.forward_count, len(self.rings))
        self._record = None
        if waves.block_planes > 1 and self._backward:
            self._record = waves.device.zeros(
                (waves.laser.reach * kernel.recorded, *waves.laser.planes.shape[1:])
            )

    def interact(self, mode: Any, place: int) -> None:
        self.kernel.interact(mode, place)

    def _arrive(
        self, planes: Sequence[Array], mode: Any, place: int, tallies: Array | None
    ) -> None:
        """Bring the forward light to plane `place`, past any waves that lie between planes."""
        self._diffraction.diffract(self._forward, planes, place, tallies)
        if self.waves.table.halves_zones:
            self.kernel.set_between(True)
            self.interact(mode, place)
            self.kernel.set_between(False)
            self._diffraction.diffract(self._forward, planes, place, tallies)

    def step(self, step: int, tallies: Array, deposits: Array | None) -> float:
        diffraction, places = self._diffraction, range(self.waves.block_planes)
        waited = diffraction.waited
        two_sweeps = self._record is not None
        backward_planes = [self.rings[wave].planes for wave in self._backward]
        self.kernel.begin_step(step, self.waves.laser.turns, tallies, self._record, deposits)
        for place in places:
            self._arrive(self._forward_planes, core.Mode.CLASSICAL, place, tallies)
            self.interact(core.Mode.UP if two_sweeps else core.Mode.CLASSICAL, place)
        for place in reversed(places):
            if two_sweeps:
                self.interact(core.Mode.DOWN, place)
            diffraction.diffract(self._backward, backward_planes, place, tallies)
        return diffraction.waited - waited

    def observe(self, wave: int, record: Array | None, deposits: Array | None) -> None:
        copies = [self.waves.device.zeros(planes.shape) for planes in self._forward_planes]
        for copy, planes in zip(copies, self._forward_planes, strict=True):
            copy[...] = planes
        self.kernel.begin_observing(wave, self.waves.laser.turns, copies, record, deposits)
        for place in range(self.waves.block_planes):
            self._arrive(copies, core.Mode.OBSERVE, place, None)
            self.interact(core.Mode.OBSERVE, place)
        self.kernel.end()
