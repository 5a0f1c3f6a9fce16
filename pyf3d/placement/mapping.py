"""Where each rank of a layout runs."""

import os
import reprlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyf3d import units
from pyf3d.description import checked_keywords
from pyf3d.errors import InputError
from pyf3d.placement import rank_files
from pyf3d.placement.box import Box
from pyf3d.placement.machine import Machine, as_machine
from pyf3d.placement.node_list import read_lines, whole_numbers
from pyf3d.placement.pattern import Pattern
from pyf3d.placement.prediction import Prediction, predict
from pyf3d.wording import shape_in_words

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def as_pattern(given: Any) -> Pattern:
    if not isinstance(given, Pattern):
        raise InputError(f"Give a Pattern, such as Pattern.step(...), not {reprlib.repr(given)}.")
    return given


def _from_box(machine: Machine, box: Box) -> np.ndarray:
    shape = (*machine.shape, machine.ranks_per_node)
    if shape not in (box.shape, (*box.shape, 1)):  # one slot needs no axis
        raise InputError(
            f"A Box of {shape_in_words(box.shape)} is not this machine's {shape_in_words(shape)} "
            "places. Start from machine.box(), and `map` the ranks onto it."
        )
    ranks = box.ranks.reshape(-1, machine.ranks_per_node, order="F")
    return np.argsort(ranks[machine._allocated], axis=None)


def _from_list(machine: Machine, given: Any, labels: Sequence[str] | None = None) -> np.ndarray:
    if isinstance(given, bytes) or not isinstance(given, Sequence | np.ndarray) or not len(given):
        raise InputError(
            "places must be a Box, an order such as 'TXYZ', or a list of each rank's place; not "
            f"{reprlib.repr(given)}."
        )
    slots = machine.ranks_per_node
    holders: dict[int, int] = {}  # the rank in each place
    allocated = {tuple(node): number for number, node in enumerate(machine.nodes.tolist())}

    def label(rank: int) -> str:
        return f"rank {rank}" + (f" ({labels[rank]})" if labels else "")

    for rank, item in enumerate(given):
        name = f"The place of {label(rank)}"
        if isinstance(item, list | tuple | np.ndarray):
            *node, slot = [units.whole(each, name, 0) for each in item] or [slots]
            if tuple(node) not in allocated or slot >= slots:
                raise InputError(
                    f"{name}, {reprlib.repr((*node, slot))}, is not in the allocation. Give a "
                    f"node's {len(machine.shape)} coordinate(s) and then a slot under {slots}."
                )
            place = allocated[tuple(node)] * slots + slot
        elif (place := units.whole(item, name, 0)) >= machine.capacity:
            raise InputError(
                f"{name} is {place}, but places count from 0 to {machine.capacity - 1}."
            )
        if holders.setdefault(place, rank) != rank:
            where = f"slot {place % slots} of node {tuple(machine.nodes[place // slots].tolist())}"
            raise InputError(
                f"The mapping is not one to one: {label(holders[place])} and {label(rank)} are "
                f"both in {where}. Give each rank a place of its own."
            )
    return np.array(list(holders))


class Mapping(Sequence[int]):
    """A place on a machine for each rank of a layout.

    places: one of
        an array order such as "TXYZ", whose first letter counts fastest, and which skips holes;
        a `Box` of the machine's shape, made from `machine.box()`;
        for each rank, its node's coordinates and then its slot; or node * ranks_per_node + slot,
        with nodes counted in the allocation's order.

    As a sequence it is what `Simulation(placement=...)` takes: for each rank of the layout, the
    job's rank, if the job is started on the occupied places in their order.

    That placement reorders the communicator, and `sim.rank` and `sim.comm` follow the layout's
    order. Use a rank file or a placement, never both.

    >>> list(Mapping(Torus((3,), ranks_per_node=2), "XT"))
    [0, 2, 4, 1, 3, 5]
    """

    @checked_keywords
    def __init__(self, machine: Machine, places: Any, *, name: str | None = None) -> None:
        self.machine = as_machine(machine)
        self.name = str(name or (places.upper() if isinstance(places, str) else "a given mapping"))
        if isinstance(places, str):
            places = machine.box(places)
        convert = _from_box if isinstance(places, Box) else _from_list
        self.places: np.ndarray = convert(machine, places)
        self.places.flags.writeable = False
        self._job_ranks: list[int] = np.argsort(np.argsort(self.places)).tolist()

    @classmethod
    @checked_keywords
    def read(cls, machine: Machine, path: str | os.PathLike) -> "Mapping":
        """From a Blue Gene map file: a line for each rank, with its coordinates and its slot."""
        lines = read_lines(path)
        if not lines:
            raise InputError(f"{path} places no ranks. Give a line for each.")
        rows = [whole_numbers(line, where) for where, line in lines]
        places = _from_list(as_machine(machine), rows, [where for where, _ in lines])
        return cls(machine, places, name=os.path.basename(path))

    def __len__(self) -> int:
        return len(self._job_ranks)

    def __getitem__(self, rank: Any) -> Any:
        return self._job_ranks[rank]

    def __iter__(self) -> Iterator[int]:
        return iter(self._job_ranks)

    def __repr__(self) -> str:
        return f"<Mapping of {len(self)} ranks: {self.name}>"

    @property
    def coordinates(self) -> np.ndarray:
        """A row for each rank: its node's coordinates, and then its slot."""
        nodes, slots = divmod(self.places, self.machine.ranks_per_node)
        return np.column_stack([self.machine.nodes[nodes], slots])

    @property
    def idle(self) -> list[int]:
        """The nodes that hold no rank, by their numbers in the allocation."""
        used = self.places // self.machine.ranks_per_node
        return np.setdiff1d(np.arange(len(self.machine.nodes)), used).tolist()

    def predict(self, pattern: Pattern) -> Prediction:
        """The link loads and the time of one step's messages.

        A step is a series of phases. In each, all messages travel at once, and take

            max(the busiest link's bytes / bandwidth, a rank's bytes from its node / node_bandwidth)
            + latency * the messages from a rank

        On a torus a message takes the shortest way along X, then Y, and so on; half-way round a
        ring, half goes each way. On a tree it climbs only as far as it must, spread evenly over the
        uplinks. On a dragonfly it takes the direct link between groups. The model has no adaptive
        routing, packet overhead, other jobs' traffic, or overlap of messages with work. It has not
        been compared with pyf3d on a real network.

        The result's `bound` makes the cut of `all_to_all_bound` through the middle of each group's
        box, for any number of ranks on a node. It does not apply to a box that covers over half of
        a ring but not all, since messages then leave the box. On a hierarchy it is what must leave
        a node under any mapping.
        """
        if as_pattern(pattern).ranks != len(self):
            raise InputError(
                f"The layout {pattern.layout} has {pattern.ranks} ranks, and this mapping places "
                f"{len(self)}. Give the machine just enough nodes, or let `search` choose them."
            )
        return predict(pattern, self.machine, self.places)

    @checked_keywords
    def write(self, path: str | os.PathLike, launcher: str, *, cores_per_rank: int = 1) -> str:
        """Write the rank file of "slurm", "openmpi", "cray" or "bluegene".

        Only Open MPI's uses `cores_per_rank`. Returns the start of a command that uses the file.
        """
        kind = rank_files.as_launcher(launcher)
        cores = units.whole(cores_per_rank, "cores_per_rank")
        text = rank_files.rank_file(kind, self.machine, self.places, cores)
        written = rank_files.write_file(path, text.encode(), kind)
        return rank_files.launch_line(kind, self.machine, self.places, written)

    @checked_keywords
    def plot(self, pattern: Pattern, path: str | os.PathLike | None = None) -> "Figure":
        """A Matplotlib figure of the ranks on the nodes and of the link loads, saved if given a
        path that ends in .png, .pdf or .svg."""
        from pyf3d.placement import picture

        found = self.predict(pattern)
        figure = picture.draw(self.machine, self.coordinates, pattern.layout, self.name, found)
        if path is not None:
            picture.save(figure, path)
        return figure
