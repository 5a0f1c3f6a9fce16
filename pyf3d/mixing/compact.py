"""Tenth-order compact derivatives, and an eighth-order compact filter, on any rank layout.

Axes count as an array's do: 0 is z, between walls, and 1 and 2 are y and x, which are periodic. A
slip wall is a mirror half a zone beyond the last centre. That closure keeps the full order, and
makes the derivative of even fields minus the transpose of that of odd ones, so it is stable.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pyf3d.errors import InputError
from pyf3d.mixing.banded import Piece, joining_weights
from pyf3d.parallel.decomposition import Decomposition
from pyf3d.parallel.layout import Layout
from pyf3d.parallel.transpose import finish, to_whole_lines
from pyf3d.parallel.world import MPI

EVEN, ODD = 1, -1
LARGEST_WAVENUMBER = 2.325  # that the derivative returns, times the spacing
FEWEST_DIRECT_ZONES = 4  # on a rank: its two pairs of overlap planes


class Scheme(NamedTuple):
    """The two sides of a compact scheme, as csrc/mixing/compact.h has them."""

    diagonals: tuple[float, float, float]  # 1, alpha and beta
    stencil: tuple[float, ...]
    turn: int  # the result's parity over that of the field


DERIVATIVE = Scheme((1, 1 / 2, 1 / 20), (17 / 12 / 2, 101 / 150 / 4, 1 / 100 / 6), -1)
# What the filter takes away: sin^8(k h / 2) (1 - 2 alpha) / (1 + 2 alpha cos(k h)) of each wave.
_ALPHA = 1 / 4
ROUGHNESS = Scheme((1, _ALPHA, 0), tuple(n * (1 - 2 * _ALPHA) / 256 for n in (-56, 28, -8, 1)), 1)
# What a plain smoothing takes away: sin^2(k h / 2) of each wave.
CURVATURE = Scheme((1, 0, 0), (-1 / 4, 0, 0, 0), 1)

Case = tuple[Scheme, int]  # with the parity of the field, which is 0 along a periodic axis


def _tables(axis: int, lengths: Sequence[int], own: int) -> dict[Case, tuple[Piece, np.ndarray]]:
    """For a line in pieces of these lengths: the piece `own`, and its weights for joining them."""
    piece = functools.cache(Piece)
    last = len(lengths) - 1
    tables = {}
    for scheme in (DERIVATIVE, ROUGHNESS, CURVATURE):
        for parity in (0,) if axis else (EVEN, ODD):
            wall = scheme.turn * parity
            pieces = [
                piece(scheme.diagonals, n, (wall * (place == 0), wall * (place == last)))
                for place, n in enumerate(lengths)
            ]
            tables[scheme, parity] = pieces[own], joining_weights(pieces, own)
    return tables


class WholeLines:
    """An axis that no rank boundary cuts. A periodic line is one piece, joined to itself."""

    def __init__(self, kernels: Any, axis: int, n: int) -> None:
        self._kernels = kernels
        self._axis = axis
        self._tables = _tables(axis, [n], 0)

    def apply(
        self, case: Case, values: np.ndarray, result: np.ndarray, scale: float, add: bool
    ) -> None:
        stencil = [scale * weight for weight in case[0].stencil]
        piece, weights = self._tables[case]
        cut = {"spikes": piece.spikes, "weights": weights} if self._axis else {}
        self._kernels.solve(values, result, self._axis, add, stencil, piece.factors, case[1], **cut)


class Transposed:
    """An all-to-all gives each rank whole lines, and another returns them."""

    def __init__(self, kernels: Any, axis: int, decomposition: Decomposition) -> None:
        others = (other for other in range(3) if other != axis)
        spread = max(others, key=lambda other: decomposition.box.shape[other])
        self._transpose = to_whole_lines(decomposition, axis, spread)
        self._kernels = kernels
        self._lines = WholeLines(kernels, axis, decomposition.shape[axis])

    def apply(
        self, case: Case, values: np.ndarray, result: np.ndarray, scale: float, add: bool
    ) -> None:
        lines = self._transpose.forward(values)
        self._lines.apply(case, lines, lines, scale, False)
        returned = self._transpose.backward(lines)
        kept = [(1.0, result)] if add else []
        self._kernels.combine(result, [(1.0, returned), *kept])


class Direct:
    """Each rank solves its piece of a line, and corrects it from all the pieces' overlap planes."""

    def __init__(self, kernels: Any, axis: int, decomposition: Decomposition) -> None:
        self._kernels = kernels
        self._axis = axis
        self._line = decomposition.lines[axis]
        self._neighbours = decomposition.neighbours(axis, periodic=axis > 0)
        lengths = np.diff(decomposition.layout.edges[axis]).tolist()
        own = self._line.rank
        self._tables = _tables(axis, lengths, own)
        self._edges = np.empty((len(lengths), 4, decomposition.box.size // lengths[own]))

    def _halos(self, values: np.ndarray, reach: int) -> list[np.ndarray | None]:
        along = np.moveaxis(values, self._axis, 0)
        below, above = self._neighbours
        outgoing = [np.ascontiguousarray(part) for part in (along[-reach:], along[:reach])]
        halos = np.empty((2, reach, self._edges.shape[2]))
        comm = self._line.comm
        requests = []
        for way, (to, source) in enumerate([(above, below), (below, above)]):
            requests += [comm.Irecv(halos[way], source, way), comm.Isend(outgoing[way], to, way)]
        for request in requests:
            finish(request)
        return [
            None if rank == MPI.PROC_NULL else halos[way] for way, rank in enumerate((below, above))
        ]

    def apply(
        self, case: Case, values: np.ndarray, result: np.ndarray, scale: float, add: bool
    ) -> None:
        scheme, parity = case
        stencil = [scale * weight for weight in scheme.stencil]
        piece, weights = self._tables[case]
        below, above = self._halos(values, len(stencil))
        own = self._edges[self._line.rank]
        self._kernels.solve(
            values, result, self._axis, add, stencil, piece.factors, parity, below, above, edges=own
        )
        finish(self._line.comm.Iallgather(MPI.IN_PLACE, self._edges))
        self._kernels.join(result, self._axis, piece.spikes, weights, self._edges)


def choose_method(layout: Layout, axis: int, asked: str) -> str:
    """By default the one that sends fewer values. No timing enters, so that a run repeats."""
    edges = layout.edges[axis]
    ranks, n = len(edges) - 1, edges[-1]
    if ranks == 1:
        return "whole"
    fewest = int(np.diff(edges).min())
    if asked == "auto":
        direct = 2 * len(DERIVATIVE.stencil) + 4 * (ranks - 1)  # for each line, on a rank
        transposed = 2 * n * (ranks - 1) / ranks**2
        return "direct" if direct < transposed else "transpose"
    if asked == "direct" and fewest < FEWEST_DIRECT_ZONES:
        raise InputError(
            f"The direct method needs {FEWEST_DIRECT_ZONES} zones on each rank along "
            f"{'zyx'[axis]}, but {n} zones on {ranks} ranks leave only {fewest}. Use fewer ranks "
            'along that axis, or method="transpose" or "auto".'
        )
    return asked


class Compact:
    """Collective, like its methods. `spacing` is along z, y and x.

    `parity` is that of the given field about the walls. An axis of one zone is `flat`.
    """

    def __init__(
        self, kernels: Any, decomposition: Decomposition, spacing: Sequence[float], method: str
    ) -> None:
        self.methods = [choose_method(decomposition.layout, axis, method) for axis in range(3)]
        self.flat = [n == 1 for n in decomposition.shape]
        self._spacing = spacing
        self._axes: dict[int, WholeLines | Transposed | Direct] = {}
        for axis, name in enumerate(self.methods):
            if name != "whole":
                split = Direct if name == "direct" else Transposed
                self._axes[axis] = split(kernels, axis, decomposition)
            elif not self.flat[axis]:
                self._axes[axis] = WholeLines(kernels, axis, decomposition.shape[axis])

    def derivative(
        self,
        values: np.ndarray,
        axis: int,
        parity: int,
        result: np.ndarray,
        scale: float = 1.0,
        add: bool = False,
    ) -> None:
        """`scale` times the derivative replaces `result`, or is added to it."""
        if not self.flat[axis]:
            case = DERIVATIVE, 0 if axis else parity
            self._axes[axis].apply(case, values, result, scale / self._spacing[axis], add)
        elif not add:
            result[...] = 0

    def gradient(
        self, values: np.ndarray, result: np.ndarray, scale: float = 1.0, add: bool = False
    ) -> None:
        """Of an even field."""
        for axis in range(3):
            self.derivative(values, axis, EVEN, result[axis], scale, add)

    def divergence(
        self,
        vector: Any,
        result: np.ndarray,
        scale: float = 1.0,
        add: bool = False,
        parity: int = ODD,
    ) -> None:
        """`parity` is that of the component along z."""
        for axis in range(3):
            self.derivative(vector[axis], axis, parity, result, scale, add or axis > 0)

    def filter(
        self, values: np.ndarray, parity: int, strength: float, scheme: Scheme = ROUGHNESS
    ) -> None:
        """In place. Along each axis, takes away this share of the shortest wave."""
        for axis, lines in self._axes.items():
            lines.apply((scheme, 0 if axis else parity), values, values, -strength, True)
