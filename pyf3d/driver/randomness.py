"""Random numbers that are the same in every version of NumPy, as a resumed run needs."""

from collections.abc import Sequence

import numpy as np


class Uniform:
    """A stream of numbers from 0 to 1. NumPy promises PCG64's bits, but not a Generator's use of
    them."""

    def __init__(self, seed: Sequence[int]) -> None:
        self._bits = np.random.PCG64(seed)

    def take(self, count: int) -> np.ndarray:
        return (self._bits.random_raw(count) >> np.uint64(11)) * 2.0**-53


def mixed(word: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64 (Steele, Lea and Flood, 2014), in place on uint64."""
    word ^= word >> 30
    word *= 0xBF58476D1CE4E5B9
    word ^= word >> 27
    word *= 0x94D049BB133111EB
    word ^= word >> 31
    return word
