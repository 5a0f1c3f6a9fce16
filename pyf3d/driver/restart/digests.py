"""Short records of sampled inputs, by which a resumed run sees that its deck has changed.

A checksum would not do: another processor or a later NumPy rounds a few values differently, and the
run could then not resume. So a digest is some sums over the values, each with a tolerance. They are
stored (io/run-format.md), so what they are for given values must never change.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pyf3d.driver.randomness import mixed

Digest = list[list[float]] | str  # [value, tolerance] pairs; or text, which must match exactly

SLACK = 8192  # of a sum: a thousand values may differ in their last place
RELATIVE = 1e-6
_AT_ONCE = 1 << 14  # values, which stay in the cache


def agree(one: Any, other: Any) -> bool:
    if not (isinstance(one, list) and isinstance(other, list) and len(one) == len(other)):
        return bool(one == other)
    return all(abs(a - b) <= slack for (a, slack), (b, _) in zip(one, other, strict=True))


def near(value: float, scale: float) -> list[float]:
    """Return a digest's entry for a number that was computed in double precision from numbers of
    size `scale`. It is rounded, so it is usually identical for any layout."""
    return [float(f"{value:.8g}"), float(f"{RELATIVE * abs(scale):.2g}")]


def _counts(values: np.ndarray) -> np.ndarray:
    """Map to integers that differ by 1 for neighbouring float32, or float64 cut to 32 places.

    Near zero they go in even steps of about 1e-13: the foot of a ramp such as 1 + tanh(z) is all
    rounding error."""
    single = values.dtype == np.float32
    whole, cut, floor = (np.int32, 0, np.float32(2**-20)) if single else (np.int64, 20, 2.0**-10)
    sizes = ((abs(values) + floor).view(whole) - np.array(floor).view(whole)) >> cut
    return np.where(values < 0, -sizes, sizes).astype(np.int64)


def part_sums(values: np.ndarray, start: tuple[int, ...]) -> list[int]:
    """Sum a (z, y, x) box that begins at `start`: plainly, and twice with weights from -128 to 127
    that hash each zone's place. The sums are exact, so any split into boxes gives one total."""
    nz, ny, nx = values.shape
    x = np.arange(start[2] + 1, start[2] + nx + 1, dtype=np.uint64)
    sums, rows = [0, 0, 0], max(1, _AT_ONCE // max(nx, 1))
    for first in range(0, nz * ny, rows):
        z, y = np.divmod(np.arange(first, min(first + rows, nz * ny)), ny)
        key = mixed((z + start[0] + 1).astype(np.uint64)) + (y + start[1] + 1).astype(np.uint64)
        key = mixed(mixed(key)[:, None] + x).view(np.int64).ravel()
        counts = _counts(values[z, y]).ravel()
        parts = counts.sum(), counts @ (key >> 56), counts @ (key << 8 >> 56)
        sums = [total + int(part) for total, part in zip(sums, parts, strict=True)]
    return sums


def of_parts(parts: Iterable[list[int]]) -> Digest:
    """Add up every rank's `part_sums`, modulo 2^64, to make the digest."""
    return [[(sum(each) + 2**63) % 2**64 - 2**63, SLACK] for each in zip(*parts, strict=True)]
