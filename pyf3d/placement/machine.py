"""What every machine has: an array of nodes, the job's allocation in it, and its speeds."""

import math
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pyf3d import units
from pyf3d.errors import InputError
from pyf3d.placement.box import MOST_RANKS, Box, as_shape, axis_letters, coordinates_of
from pyf3d.placement.node_list import MOST_NODES, checked_name, expand
from pyf3d.wording import shape_in_words

BANDWIDTH = 12.5e9  # bytes/s: 100 Gb/s
LATENCY = 2e-6  # s
NODE_BANDWIDTH = 5e9  # bytes/s


class Links(NamedTuple):
    """One kind of link. `messages` is (way, *the last axes of the machine's shape)."""

    kind: str
    bandwidth: float
    messages: np.ndarray


def members(units_of: np.ndarray, count: int) -> sparse.csr_array:
    """From each member's unit, as (group, member), to how many each group has in each unit."""
    groups, size = units_of.shape
    starts = np.arange(groups + 1) * size
    table = sparse.csr_array((np.ones(groups * size), units_of.flatten(), starts), (groups, count))
    table.sum_duplicates()
    return table


def _listed(given: Any, name: str) -> list[Any]:
    if isinstance(given, str):
        return expand(given, name)
    if isinstance(given, bytes) or not isinstance(given, Sequence | np.ndarray):
        raise InputError(
            f'{name} must be a list, or text such as "n[01-16]"; not {reprlib.repr(given)}.'
        )
    if len(given) > MOST_NODES:
        raise InputError(f"{name} has over {MOST_NODES:,} nodes, which is the limit.")
    return list(given)


def _once_each(items: Sequence[Any], labels: Sequence[Any], name: str) -> dict[Any, int]:
    places: dict[Any, int] = {}
    for place, item in enumerate(items):
        if places.setdefault(item, place) != place:
            raise InputError(
                f"In {name}, entries {places[item] + 1} and {place + 1} are the same node, "
                f"{labels[place]}. List each node once."
            )
    return places


class Machine:
    """`nodes` has the allocation's coordinates as (node, axis), and `hosts` their names or None.

    A place is a slot on a node of the allocation. Places count through a node's slots first.
    """

    def __init__(
        self,
        shape: Sequence[int],
        ranks_per_node: int,
        hosts: Any,
        nodes: Any,
        bandwidth: float,
        latency: float,
        node_bandwidth: float,
    ) -> None:
        self.shape = as_shape(shape, "The machine's shape")
        self.ranks_per_node = units.whole(ranks_per_node, "ranks_per_node")
        self._size = math.prod(self.shape)
        self.bandwidth = units.positive(bandwidth, "", "bandwidth, in bytes per second,")
        self.latency = units.number(latency, "s", "latency")
        self.node_bandwidth = units.positive(
            node_bandwidth, "", "node_bandwidth, in bytes per second,"
        )
        if self.latency < 0:
            raise InputError(f"latency is a time in seconds, and cannot be {self.latency:g}.")
        self._allocated, self.hosts = self._allocation(hosts, nodes)
        if self.capacity > MOST_RANKS:
            raise InputError(f"The machine has over {MOST_RANKS:,} places, which is the limit.")
        self.nodes = coordinates_of(self._allocated, self.shape)

    def _index(self, node: Any, label: str) -> int:
        """Of a node that is given by its coordinates, or by its number."""
        sides = self.shape if isinstance(node, Sequence | np.ndarray) else (self._size,)
        given = node if isinstance(node, Sequence | np.ndarray) else [node]
        place = [units.whole(each, f"A coordinate of {label}", 0) for each in given]
        if len(place) != len(sides) or any(a >= b for a, b in zip(place, sides, strict=True)):
            raise InputError(
                f"{label} is at {reprlib.repr(tuple(place))}, which is not in a machine of "
                f"{shape_in_words(self.shape)} nodes. Coordinates count from 0."
            )
        return sum(each * math.prod(sides[:axis]) for axis, each in enumerate(place))

    def _allocation(self, hosts: Any, nodes: Any) -> tuple[np.ndarray, tuple[str, ...] | None]:
        if isinstance(nodes, Mapping):
            names = [checked_name(name, "nodes") for name in nodes]
            indices = [self._index(nodes[name], f"The node {name}") for name in names]
            labels: list[Any] = [f"{name} at {nodes[name]}" for name in names]
        else:
            every = [] if hosts is None else _listed(hosts, "hosts")
            every = [checked_name(name, f"hosts[{i}]") for i, name in enumerate(every)]
            if hosts is not None and len(every) != self._size:
                raise InputError(
                    f"hosts has {len(every)} names, but a machine of {shape_in_words(self.shape)} "
                    f"has {self._size} nodes. Name them all there, and the job's own in nodes."
                )
            if nodes is None:
                return np.arange(self._size), tuple(_once_each(every, every, "hosts")) or None
            known, labels = _once_each(every, every, "hosts"), _listed(nodes, "nodes")
            for i, node in enumerate(labels):
                if isinstance(node, str) and node not in known:
                    raise InputError(
                        f"In nodes, entry {i + 1} is {reprlib.repr(node)}, which is not in hosts. "
                        "Name all the machine's nodes in hosts, or give each node's coordinates."
                    )
            indices = [
                known[node] if isinstance(node, str) else self._index(node, f"nodes[{i}]")
                for i, node in enumerate(labels)
            ]
            names = [every[index] for index in indices] if every else []
        if not indices:
            raise InputError("nodes is empty. List the job's nodes, or leave it out to have all.")
        _once_each(indices, labels, "nodes")
        return np.array(indices), tuple(names) or None

    @property
    def capacity(self) -> int:
        """How many ranks the allocation holds."""
        return len(self._allocated) * self.ranks_per_node

    def box(self, order: str | None = None) -> Box:
        """All the machine's places, with a node's slots along T. `order` is as for `Box`."""
        letters = axis_letters(len(self.shape)) + "T"
        return Box((*self.shape, self.ranks_per_node), order, axes=letters)

    def __repr__(self) -> str:
        count = len(self._allocated)
        part = f"{count} nodes of " if count < self._size else ""
        return f"<{part}{self._title()}, {self.ranks_per_node} rank(s) on each>"

    def _title(self) -> str:
        raise NotImplementedError

    def _route(self, senders: np.ndarray, receivers: np.ndarray) -> list[Links]:
        """The messages on each link when every sender of a group writes to all its receivers.

        Both are (group, member), and hold the numbers of nodes in the whole machine.
        """
        raise NotImplementedError

    def _least(self, groups: np.ndarray) -> float:
        """A lower bound on the messages through a link of `bandwidth` in these all-to-alls."""
        raise NotImplementedError

    def _link_name(self, kind: str, index: tuple[int, ...]) -> str:
        raise NotImplementedError

    def _compact_sets(self, count: int, slab_nodes: int) -> list[np.ndarray]:
        """Some compact choices of `count` nodes, as indices into the allocation, the best first."""
        raise NotImplementedError

    def _walks(self, chosen: np.ndarray, slab_nodes: int) -> dict[str, np.ndarray]:
        """Orders of the `chosen` nodes that suit this kind of network, as indices into them."""
        raise NotImplementedError


def as_machine(given: Any) -> Machine:
    if not isinstance(given, Machine):
        raise InputError(f"machine must be a Torus or a Hierarchy, not {reprlib.repr(given)}.")
    return given
