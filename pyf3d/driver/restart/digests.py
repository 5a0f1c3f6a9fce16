"""Short records of sampled inputs, by which a resumed run sees that its deck has changed.

A checksum would not do: another processor or a later NumPy rounds a few values differently, and the
run could then not resume. So a digest is some sums over the values, each with a tolerance. They are
stored (io/run-format.md), so what they are for given values must never change.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pyf3d.native import core

Digest = list[list[float]] | str  # [value, tolerance] pairs; or text, which must match exactly

SLACK = 8192  # of a sum: a thousand values may differ in their last place
RELATIVE = 1e-6


def agree(one: Any, other: Any) -> bool:
    if not (isinstance(one, list) and isinstance(other, list) and len(one) == len(other)):
        return bool(one == other)
    return all(abs(a - b) <= slack for (a, slack), (b, _) in zip(one, other, strict=True))


def near(value: float, scale: float) -> list[float]:
    """Return a digest's entry for a number that was computed in double precision from numbers of
    size `scale`. It is rounded, so it is usually identical for any layout."""
    return [float(f"{value:.8g}"), float(f"{RELATIVE * abs(scale):.2g}")]


def part_sums(values: np.ndarray, start: tuple[int, ...]) -> list[int]:
    """Sum a (z, y, x) box that begins at `start`: plainly, and twice with weights from -128 to 127
    that hash each zone's place. The sums are exact, so any split into boxes gives one total."""
    dtype = np.float32 if values.dtype == np.float32 else np.float64
    return list(core.digest_sums(np.ascontiguousarray(values, dtype), start))


def of_parts(parts: Iterable[list[int]]) -> Digest:
    """Add up every rank's `part_sums`, modulo 2^64, to make the digest."""
    return [[(sum(each) + 2**63) % 2**64 - 2**63, SLACK] for each in zip(*parts, strict=True)]
