"""Meshes and tori, routed along one axis after another."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import ndimage

from pyf3d import units
from pyf3d.description import checked_keywords
from pyf3d.errors import InputError
from pyf3d.placement.box import as_shape, axis_letters, coordinates_of, divisors
from pyf3d.placement.machine import BANDWIDTH, LATENCY, NODE_BANDWIDTH, Links, Machine, members
from pyf3d.wording import shape_in_words

MOST_LINE_PAIRS = 1 << 24  # nodes times the longest side
CENTRES, BOXES = 48, 64  # tried in looking for a compact set
LOOSEST = 1.25  # the hops within a box that counts as compact, over those within a ball


def _flags(given: Any, count: int) -> tuple[bool, ...]:
    each = given if isinstance(given, list | tuple) else [given] * count
    return tuple(units.flag(flag, "wraps") for flag in units.items(each, "wraps", count))


@checked_keywords
def all_to_all_bound(
    sides: Sequence[int],
    message_bytes: float,
    bandwidth: float,
    *,
    groups: int = 1,
    wraps: bool | Sequence[bool] = False,
) -> float:
    """The least seconds that all-to-alls can take on a box of nodes with one rank each:

        max(side / lambda) * message_bytes * nodes / (4 * bandwidth * groups)

    The `groups` are spread evenly through the box, whose sides are even or 1. lambda is 2 along an
    axis where the box `wraps` round the torus, and otherwise 1. A link's `bandwidth` is in
    bytes per second each way.

    >>> all_to_all_bound((8, 8, 8), message_bytes=1000, bandwidth=1e9, wraps=True)
    0.000512
    """
    shape = as_shape(sides, "sides")
    if any(side % 2 and side > 1 for side in shape):
        raise InputError(f"The bound holds for even sides, and not for {shape}.")
    pairs = zip(shape, _flags(wraps, len(shape)), strict=True)
    longest = max((side / (1 + wrap) for side, wrap in pairs if side > 1), default=0)
    rate = units.positive(bandwidth, "", "bandwidth") * units.whole(groups, "groups")
    size = units.positive(message_bytes, "", "message_bytes")
    return longest * size * math.prod(shape) / (4 * rate)


def factorings(number: int, options: Sequence[Sequence[int]]) -> Iterator[tuple[int, ...]]:
    """The ways to make `number` as a product of one of each axis's options."""
    if not options:
        if number == 1:
            yield ()
    elif number <= math.prod(max(each) for each in options):
        for side in options[0]:
            if number % side == 0:
                yield from ((side, *rest) for rest in factorings(number // side, options[1:]))


def _bisected(points: np.ndarray, which: np.ndarray, unit: int) -> np.ndarray:
    """Halve along the widest axis, between whole units, until single units are left."""
    if len(which) <= unit:
        return which
    widest_last = np.argsort(np.ptp(points[which], axis=0), kind="stable")
    which = which[np.lexsort(points[which].T[widest_last])]
    cut = -(-len(which) // unit) // 2 * unit
    return np.concatenate([_bisected(points, part, unit) for part in (which[:cut], which[cut:])])


class Torus(Machine):
    """Nodes in a box of any dimension, each linked to its neighbours.

    shape: the nodes along each axis.
    ranks_per_node: the slots on a node.
    wraps: whether each axis, or all, closes into a ring. With False it is a mesh.
    hosts: the names of all the nodes, along the first axis fastest: a list, or "n[000-511]".
    nodes: the job's allocation, in the launcher's order: names, numbers, coordinates, or a dict
        from names to coordinates. By default, all. Messages may pass through the others.
    bandwidth: of a link, in bytes per second each way.
    latency: what each message costs its sender, in seconds.
    node_bandwidth: the bytes per second that a rank takes from others on its node.

    >>> Torus((8, 8, 8), ranks_per_node=4, bandwidth=425e6).capacity
    2048
    """

    @checked_keywords
    def __init__(
        self,
        shape: Sequence[int],
        ranks_per_node: int = 1,
        *,
        wraps: bool | Sequence[bool] = True,
        hosts: Any = None,
        nodes: Any = None,
        bandwidth: float = BANDWIDTH,
        latency: float = LATENCY,
        node_bandwidth: float = NODE_BANDWIDTH,
    ) -> None:
        super().__init__(shape, ranks_per_node, hosts, nodes, bandwidth, latency, node_bandwidth)
        self.wraps = _flags(wraps, len(self.shape))
        if self._size * max(self.shape) > MOST_LINE_PAIRS:
            raise InputError(
                f"A torus of {shape_in_words(self.shape)} is too large to model: its nodes times "
                f"its longest side may be at most {MOST_LINE_PAIRS:,}."
            )

    def _title(self) -> str:
        return f"{'torus' if any(self.wraps) else 'mesh'} of {shape_in_words(self.shape)} nodes"

    def _route(self, senders: np.ndarray, receivers: np.ndarray) -> list[Links]:
        letters = axis_letters(len(self.shape))
        return [
            Links(letters[axis], self.bandwidth, self._along(axis, senders, receivers))
            for axis, side in enumerate(self.shape)
            if side > 1
        ]

    def _along(self, axis: int, senders: np.ndarray, receivers: np.ndarray) -> np.ndarray:
        """A message travels along `axis` at its receiver's earlier coordinates and its sender's
        later ones, so a product of two sparse tables counts all pairs without listing them."""
        side, stride = self.shape[axis], math.prod(self.shape[:axis])
        starts = members(senders // stride, self._size // stride)
        flows = (starts.T @ members(receivers % (stride * side), stride * side)).tocoo()
        (later, start), (end, earlier) = divmod(flows.row, side), divmod(flows.col, stride)
        line = (later.astype(np.int64) * stride + earlier) * 2 * side
        ahead = (end - start) % side
        # The share that goes up the axis. Half-way round a ring, half goes each way.
        up = (1 + np.sign(side - 2 * ahead)) / 2 if self.wraps[axis] else 1.0 * (end > start)
        ways = []
        for share, first, length in ((up, start, ahead), (1 - up, end + 1, -ahead % side)):
            steps = np.bincount(line + first, share * flows.data, 2 * self._size)
            steps -= np.bincount(line + first + length, share * flows.data, 2 * self._size)
            twice_round = steps.reshape(-1, stride, 2 * side).cumsum(axis=2)
            loads = twice_round[..., :side] + twice_round[..., side:]
            ways.append(loads.transpose(1, 2, 0).reshape(self.shape, order="F"))
        return np.array(ways)

    def _least(self, groups: np.ndarray) -> float:
        """What crosses the middle of the groups' bounding boxes, over the links that do. For even
        groups this is `all_to_all_bound`. A box that has a short cut outside it bounds nothing."""
        points, shape = coordinates_of(groups, self.shape), np.array(self.shape)
        corner, sides = points.min(axis=1), np.ptp(points, axis=1) + 1
        rings = (sides == shape) & self.wraps
        closed = (rings | (2 * (sides - 1) < shape) | ~np.array(self.wraps)).all(axis=1)
        low = (points < (corner + sides // 2)[:, None]).sum(axis=1)
        links = sides.prod(axis=1, keepdims=True) / sides * (1 + rings)
        each = low * (groups.shape[1] - low) / links * closed[:, None]
        first = np.ravel_multi_index(tuple(corner.T), self.shape)
        last = np.ravel_multi_index(tuple((corner + sides - 1).T), self.shape)
        box = np.unique(first * self._size + last, return_inverse=True)[1]
        return float(max(np.bincount(box, along).max() for along in each.T))

    def _link_name(self, kind: str, index: tuple[int, ...]) -> str:
        return f"{'+-'[index[0]]}{kind} from node {index[1:]}"

    def _gaps(self, axis: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        gap = abs(a - b)
        return np.minimum(gap, self.shape[axis] - gap) if self.wraps[axis] else gap

    def _spread(self, chosen: np.ndarray) -> float:
        """The hops summed over all pairs of these nodes."""
        total = 0.0
        for axis, along in enumerate(self.nodes[chosen].T):
            values, counts = np.unique(along, return_counts=True)
            total += counts @ self._gaps(axis, values[:, None], values) @ counts
        return total

    def _whole_boxes(self, count: int) -> Iterator[np.ndarray]:
        """A box without holes for each shape that has one, the most nearly cubic first."""
        index = np.full(self.shape, -1)
        index[tuple(self.nodes.T)] = np.arange(len(self.nodes))
        options = [[n for n in divisors(count) if n <= side] for side in self.shape]
        shapes = sorted(itertools.islice(factorings(count, options), 100 * BOXES), key=sum)
        for sides in shapes[:BOXES]:
            free = (index >= 0).astype(np.uint8)
            for axis, side in enumerate(sides):
                mode = "wrap" if self.wraps[axis] else "constant"
                free = ndimage.minimum_filter1d(free, side, axis, mode=mode, origin=-(side // 2))
            if free.any():
                spans = zip(np.argwhere(free)[0], sides, self.shape, strict=True)
                yield index[np.ix_(*((a + np.arange(n)) % m for a, n, m in spans))].ravel()

    def _compact_sets(self, count: int, slab_nodes: int) -> list[np.ndarray]:
        around = []
        for centre in self.nodes[:: -(-len(self.nodes) // CENTRES)]:
            gaps = np.array([self._gaps(a, self.nodes[:, a], at) for a, at in enumerate(centre)])
            around.append(np.argsort((gaps**2).sum(axis=0), kind="stable")[:count])
        ball = min(around, key=self._spread)
        boxes, widest = itertools.islice(self._whole_boxes(count), 2), LOOSEST * self._spread(ball)
        return [*(box for box in boxes if self._spread(box) <= widest), ball]

    def _walks(self, chosen: np.ndarray, slab_nodes: int) -> dict[str, np.ndarray]:
        points = self.nodes[chosen]
        for axis in np.flatnonzero(self.wraps):  # open each ring at its widest gap
            values = np.unique(points[:, axis])
            first = values[np.diff(values, prepend=values[-1] - self.shape[axis]).argmax()]
            points[:, axis] = (points[:, axis] - first) % self.shape[axis]
        later = np.cumsum(points[:, ::-1], axis=1)[:, ::-1] - points
        unit = max(slab_nodes, len(points) // 4096)
        return {
            "a snake": np.lexsort(np.where(later % 2, -points, points).T),
            "bisection": _bisected(points, np.arange(len(points)), unit),
        }
