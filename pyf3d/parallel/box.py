"""A rectangular part of a global index space."""

import itertools
import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Box:
    """The indices start <= i < stop along each axis, slowest axis first. It may be empty."""

    start: tuple[int, ...]
    stop: tuple[int, ...]

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> "Box":
        return cls((0,) * len(shape), tuple(shape))

    @classmethod
    def empty(cls, dimensions: int) -> "Box":
        return cls.whole((0,) * dimensions)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(max(0, b - a) for a, b in zip(self.start, self.stop, strict=True))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def slices(self) -> tuple[slice, ...]:
        """Selects this box from the global array."""
        return tuple(slice(a, a + n) for a, n in zip(self.start, self.shape, strict=True))

    def with_range(self, axis: int, start: int, stop: int) -> "Box":
        return Box(
            (*self.start[:axis], start, *self.start[axis + 1 :]),
            (*self.stop[:axis], stop, *self.stop[axis + 1 :]),
        )

    def overlap(self, other: "Box") -> "Box":
        return Box(tuple(map(max, self.start, other.start)), tuple(map(min, self.stop, other.stop)))

    def pieces(self, room: int, meeting: "Box | None" = None) -> Iterator["Box"]:
        """Cut it into boxes of at most `room` values. Yield all, or those `meeting` a part."""
        part = meeting or self
        if not part.size:
            return
        lengths: list[int] = []
        for count in reversed(self.shape):
            lengths.insert(0, min(count, room))
            room //= lengths[0]
        spans = zip(self.start, part.start, part.stop, lengths, strict=True)
        firsts = [range(a - (a - origin) % n, b, n) for origin, a, b, n in spans]
        for start in itertools.product(*firsts):
            yield Box(start, tuple(map(min, map(operator.add, start, lengths), self.stop)))

    def within(self, outer: "Box") -> tuple[slice, ...]:
        """Selects this box from an array that holds `outer`."""
        return tuple(
            slice(a - origin, a - origin + n)
            for a, origin, n in zip(self.start, outer.start, self.shape, strict=True)
        )
