"""The search for a good mapping: choose nodes, lay the slabs on them, then improve on the best."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pyf3d import units
from pyf3d.description import checked_keywords
from pyf3d.errors import InputError
from pyf3d.placement.box import Box, axis_letters, divisors, morton_order
from pyf3d.placement.machine import Machine, as_machine
from pyf3d.placement.mapping import Mapping, as_pattern
from pyf3d.placement.pattern import Pattern
from pyf3d.placement.prediction import predict
from pyf3d.placement.torus import Torus, factorings
from pyf3d.wording import shape_in_words

MOST_TRIES = 100_000
MOST_TILINGS = 1000
IMPROVED = 3  # how many of the best boxes are tilted


class Candidate(NamedTuple):
    name: str
    places: np.ndarray
    # If the nodes form a box: the ranks in it, and the place of each of its cells.
    box: Box | None = None
    cells: np.ndarray | None = None


def _on_cells(name: str, box: Box, cells: np.ndarray) -> Candidate:
    return Candidate(name, cells.ravel()[np.argsort(box.ranks, axis=None)], box, cells)


def _axis_orders(count: int) -> list[tuple[int, ...]]:
    if count <= 4:
        return list(itertools.permutations(range(count)))
    turns = [tuple(np.roll(range(count), shift).tolist()) for shift in range(count)]
    return turns + [turn[::-1] for turn in turns]


def _in_turn(sources: list[Iterator[Candidate]]) -> Iterator[Candidate]:
    return (each for row in itertools.zip_longest(*sources) for each in row if each is not None)


class _Search:
    def __init__(self, pattern: Pattern, machine: Machine) -> None:
        self.pattern, self.machine = pattern, machine
        self.slots, self.slab = machine.ranks_per_node, math.prod(pattern.layout[:2])
        self.letters = axis_letters(len(machine.shape)) + "T"
        self.tried = 0
        self.best: list[tuple[tuple[float, ...], Candidate]] = []
        self._scores: dict[int, tuple[float, ...]] = {}

    def judge(self, candidate: Candidate) -> tuple[float, ...]:
        """Keeps the best few. Mappings that differ only in their slots are alike."""
        key = hash((candidate.places // self.slots).tobytes())
        if key not in self._scores:
            found = predict(self.pattern, self.machine, candidate.places, bounded=False)
            score = self._scores[key] = tuple(float(f"{x:.9g}") for x in (found.time, found.hops))
            self.best = sorted([*self.best, (score, candidate)], key=lambda pair: pair[0])
            del self.best[IMPROVED:]
            self.tried += 1
        return self._scores[key]

    def filling(self, chosen: np.ndarray, spread: bool) -> np.ndarray:
        """Whether each slot of these nodes is taken. As launchers do, later nodes get fewer."""
        index = np.arange(len(chosen) * self.slots)
        return index.reshape(-1, self.slots, order="F" if spread else "C") < self.pattern.ranks

    def walked(self, chosen: np.ndarray, taken: np.ndarray) -> Iterator[Candidate]:
        """Ranks dealt along paths through any set of nodes."""
        points, letters = self.machine.nodes[chosen], self.letters
        places = chosen[:, None] * self.slots + np.arange(self.slots)
        walks = {"the launcher's order": np.arange(len(chosen))}
        walks |= self.machine._walks(chosen, math.ceil(self.slab / taken[0].sum()))
        walks["a Morton curve"] = morton_order(points)
        for axes in _axis_orders(points.shape[1]):
            walks["T" + "".join(letters[a] for a in axes)] = np.lexsort(points.T[list(axes)])
        np_, nq, nr = self.pattern.layout
        for name, walk in walks.items():
            yield Candidate(name, places[walk][taken[walk]])
        for name, walk in walks.items():
            by_columns = places[walk][taken[walk]].reshape(nr, np_, nq).swapaxes(1, 2).ravel()
            yield Candidate(f"{name}, y before x", by_columns)
            yield Candidate(f"{name}, a rank to each node in turn", places[walk].T[taken[walk].T])

    def cells(self, chosen: np.ndarray, taken: np.ndarray) -> np.ndarray | None:
        """The places as an array (*sides, slot), if the nodes form a box and are filled alike."""
        along = [np.unique(each, return_inverse=True) for each in self.machine.nodes[chosen].T]
        sides = [len(values) for values, _ in along]
        if math.prod(sides) != len(chosen) or (taken != taken[0]).any():
            return None
        nodes = np.empty(sides, int)
        nodes[tuple(index for _, index in along)] = chosen
        return nodes[..., None] * self.slots + np.flatnonzero(taken[0])

    def ordered(self, cells: np.ndarray) -> Iterator[Candidate]:
        for axes in _axis_orders(cells.ndim):
            order = "".join(self.letters[axis] for axis in axes)
            yield _on_cells(order, Box(cells.shape, order, axes=self.letters), cells)

    def tiled(self, cells: np.ndarray) -> Iterator[Candidate]:
        """A slab to a tile; the roundest tiles of whole nodes first."""
        options = [divisors(side) for side in cells.shape]
        tiles = list(itertools.islice(factorings(self.slab, options), MOST_TILINGS))
        places, count = Box(cells.shape, axes=self.letters), self.pattern.layout[2]
        for tile in sorted(tiles, key=lambda tile: (-tile[-1], sum(tile[:-1]))):
            name, box = f"slabs on tiles of {shape_in_words(tile)}", places.tile(tile)
            for order in (self.letters, "T" + self.letters[:-1]):
                slabs = Box((*tile, count), order + "S", axes=self.letters + "S").tile((*tile, 1))
                yield _on_cells(f"{name} as {order}", box.map(slabs), cells)

    def moves(self, start: Candidate) -> Iterator[Candidate]:
        """Each way to tilt, zigzag or reorder the pieces of a box, or the whole of it."""
        assert start.box is not None and start.cells is not None
        boxes = {"": start.box.whole()}
        if len(start.box.pieces) > 1:
            boxes = {"each ": start.box} | boxes
        axes = [axis for axis, side in enumerate(start.box.shape) if side > 1]
        for move in (Box.tilt, Box.zigzag):
            for scope, box in boxes.items():
                for axis, way in itertools.permutations(axes, 2):
                    name = f"{scope}{move.__name__}({self.letters[axis]}, {self.letters[way]})"
                    yield _on_cells(f"{start.name}, {name}", move(box, axis, way), start.cells)
        yield _on_cells(f"{start.name}, zorder", start.box.zorder(), start.cells)

    def improve(self, start: Candidate, tries: int) -> None:
        """Take the best move for as long as there is a better one."""
        while start.box is not None:
            moves = itertools.takewhile(lambda _: self.tried < tries, self.moves(start))
            best = min(moves, key=self.judge, default=start)
            if self.judge(best) >= self.judge(start):
                return
            start = best

    def swap(self, attempts: int) -> None:
        """Exchange the ranks of two nodes, or two ranks, at random; keep what helps."""
        random, name = np.random.default_rng(0), f"{self.best[0][1].name}, with swaps"
        for attempt in range(attempts):
            places = self.best[0][1].places.copy()
            a, b = random.integers(len(places), size=2)
            nodes = places // self.slots
            one, other = (np.flatnonzero(nodes == nodes[rank]) for rank in (a, b))
            if attempt % 2 or len(one) != len(other):
                one, other = np.array([a]), np.array([b])
            places[one], places[other] = places[other], places[one]
            self.judge(Candidate(name, places))


@checked_keywords
def search(
    pattern: Pattern, machine: Machine, *, spares: bool = False, tries: int = 200
) -> Mapping:
    """The mapping with the least predicted time, and then the fewest hops, of about `tries`.

    With `spares`, it fills a compact set of the allocation's nodes and leaves the rest idle.
    Without, it spreads the ranks evenly over all. The result is never worse than the launcher's
    order on those nodes. It is the same on every call, so every rank may search for itself.

    It tries array orders, curves through the nodes and slabs on tiles, then tilts the best, and
    last swaps nodes and ranks. The result is good, but not proven best. On a torus, a compact set
    is a box without holes or the nodes nearest to a centre. On a hierarchy it is the fullest
    switches, with whole slabs under one where they fit.

    >>> machine = Hierarchy((4, 3), ranks_per_node=2, nodes=[0, 1, 4, 5, 6, 7, 9])
    >>> search(Pattern.step((2, 4, 1), (256, 256, 8)), machine, spares=True, tries=10).idle
    [0, 1, 6]
    """
    state = _Search(as_pattern(pattern), as_machine(machine))
    spares, tries = units.flag(spares, "spares"), units.whole(tries, "tries")
    ranks, nodes = pattern.ranks, len(machine.nodes)
    needed = math.ceil(ranks / state.slots)
    if tries > MOST_TRIES:
        raise InputError(f"tries may be at most {MOST_TRIES:,}, not {tries}.")
    if needed > nodes:
        raise InputError(
            f"The layout {pattern.layout} has {ranks} ranks, and {nodes} node(s) of {state.slots} "
            f"hold only {machine.capacity}. It takes {needed} nodes, or {math.ceil(ranks / nodes)} "
            "ranks on each."
        )
    if ranks < nodes and not spares:
        raise InputError(
            f"{ranks} rank(s) cannot occupy all {nodes} nodes. Allow spares (spares=True, or "
            "--spares), or list fewer nodes."
        )
    sets = [np.arange(nodes)]
    if spares and needed < nodes:
        # Scattered nodes may seem to have more links, but those are shared with other jobs.
        compact = machine._compact_sets(needed, math.ceil(state.slab / state.slots))
        sets = [np.sort(chosen) for chosen in compact]
    sources = []
    for chosen in sets:
        taken = state.filling(chosen, spread=not spares)
        sources.append(state.walked(chosen, taken))
        if (cells := state.cells(chosen, taken)) is not None:
            sources += [state.ordered(cells), state.tiled(cells)]
    tilting = isinstance(machine, Torus) and len(sources) > len(sets)  # some set is a box
    for candidate in itertools.islice(_in_turn(sources), 8 * tries):
        state.judge(candidate)
        if state.tried >= (tries // 2 if tilting else tries):
            break
    for _, candidate in state.best if tilting else ():
        state.improve(candidate, tries)
    state.swap(tries - state.tried)
    best = state.best[0][1]
    return Mapping(machine, best.places, name=best.name)
