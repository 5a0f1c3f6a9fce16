"""Nodes under levels of switches: fat trees and dragonflies."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyf3d import units
from pyf3d.description import checked_keywords
from pyf3d.errors import InputError
from pyf3d.placement.machine import BANDWIDTH, LATENCY, NODE_BANDWIDTH, Links, Machine, members
from pyf3d.wording import shape_in_words

MOST_GROUPS = 2048


def _leftovers(units_of: np.ndarray, size: int) -> np.ndarray:
    """Whether each node is left over when every unit's nodes are dealt into sets of `size`."""
    order = np.argsort(units_of, kind="stable")
    position = np.empty_like(order)
    position[order] = np.arange(len(order)) - np.searchsorted(units_of[order], units_of[order])
    return position >= np.bincount(units_of)[units_of] // size * size


class Hierarchy(Machine):
    """Nodes under switches, under further levels of switches.

    shape: (nodes on a switch, switches in a group, groups), or any other number of levels.
    uplinks: for each level of switches but the top, how many links go up from one switch or
        group. By default as many as it has nodes. Traffic spreads evenly over them.
    dragonfly: the groups are joined pair by pair, each sharing its uplinks evenly among the
        others, and messages take the direct link. Otherwise a top level of switches joins them.

    The other arguments are as for `Torus`. A node's coordinates follow `shape`.

    >>> Hierarchy((16, 8), ranks_per_node=32, uplinks=[8]).capacity
    4096
    """

    @checked_keywords
    def __init__(
        self,
        shape: Sequence[int],
        ranks_per_node: int = 1,
        *,
        uplinks: Sequence[float] | None = None,
        dragonfly: bool = False,
        hosts: Any = None,
        nodes: Any = None,
        bandwidth: float = BANDWIDTH,
        latency: float = LATENCY,
        node_bandwidth: float = NODE_BANDWIDTH,
    ) -> None:
        super().__init__(shape, ranks_per_node, hosts, nodes, bandwidth, latency, node_bandwidth)
        self._sizes = [math.prod(self.shape[:level]) for level in range(len(self.shape))]
        given = self._sizes[1:] if uplinks is None else uplinks
        name = "uplinks, a number for each level of switches but the top,"
        counts = units.items(given, name, len(self.shape) - 1)
        self.uplinks = tuple(units.positive(count, "", "uplinks") for count in counts)
        self.dragonfly = units.flag(dragonfly, "dragonfly")
        if self.dragonfly and not (len(self.shape) > 1 and 2 <= self.shape[-1] <= MOST_GROUPS):
            raise InputError(
                f"A dragonfly's shape must end with from 2 to {MOST_GROUPS} groups, as in "
                f"(16, 32, 8) for nodes on a switch, switches in a group, groups; not {self.shape}."
            )

    def _title(self) -> str:
        return f"{'dragonfly' if self.dragonfly else 'tree'} of {shape_in_words(self.shape)} nodes"

    def _route(self, senders: np.ndarray, receivers: np.ndarray) -> list[Links]:
        links = []
        for level, (size, width) in enumerate(zip(self._sizes, (1, *self.uplinks), strict=True)):
            count, rate = self._size // size, width * self.bandwidth
            sent, received = members(senders // size, count), members(receivers // size, count)
            if self.dragonfly and level == len(self.shape) - 1:
                pairs = (received.T @ sent).toarray()
                np.fill_diagonal(pairs, 0)
                links.append(Links("global", rate / (count - 1), pairs))
                continue
            inside = sent.multiply(received).sum(axis=0)
            up = sent.sum(axis=0) * receivers.shape[1] - inside
            down = received.sum(axis=0) * senders.shape[1] - inside
            ways = np.array([way.reshape(self.shape[level:], order="F") for way in (up, down)])
            links.append(Links(f"level {level} switch" if level else "node", rate, ways))
        return links

    def _least(self, groups: np.ndarray) -> float:
        """However ranks are placed, some node has its share of them, and each of those has at
        most a node's worth of its partners beside it."""
        fullest = math.ceil(groups.size / len(self._allocated))
        return fullest * max(0, groups.shape[1] - self.ranks_per_node)

    def _link_name(self, kind: str, index: tuple[int, ...]) -> str:
        if kind == "global":
            return f"from group {index[1]} to group {index[0]}"
        return f"{('up from', 'down to')[index[0]]} {kind} ({', '.join(map(str, index[1:]))})"

    def _fullest_first(self, nodes: np.ndarray) -> list[np.ndarray]:
        """Keys for lexsort: the fullest groups first, and in each its fullest switches."""
        keys = [nodes]
        for size in self._sizes[1:]:
            keys += [nodes // size, -np.bincount(nodes // size)[nodes // size]]
        return keys

    def _compact_sets(self, count: int, slab_nodes: int) -> list[np.ndarray]:
        everything = np.arange(len(self._allocated))
        return [walk[:count] for walk in self._walks(everything, slab_nodes).values()]

    def _walks(self, chosen: np.ndarray, slab_nodes: int) -> dict[str, np.ndarray]:
        nodes = self._allocated[chosen]
        keys = self._fullest_first(nodes)
        order = np.lexsort(keys)
        # The level at which each node joins a whole slab: what a switch leaves goes to its group.
        joins, left = np.zeros(len(nodes), int), order
        for size in self._sizes[1:]:
            left = left[_leftovers(nodes[left] // size, slab_nodes)]
            joins[left] += 1
        return {
            "whole slabs under a switch": np.lexsort([*keys, joins]),
            "the fullest first": order,
        }
