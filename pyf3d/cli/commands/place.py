"""Find where to put a job's ranks on a machine, and write the launcher's rank file.

It prints the predicted cost of its mapping beside that of the launcher's own
order, and the command that uses each file. Without a deck, the messages are
those of a laser and one backward wave. --order and --mapping judge a given
mapping in place of the search.

--hosts and --nodes take Slurm's bracket form, and --hosts counts along the
first axis fastest. A node file has lines such as `nid0042 3 0 7`, which also
suits switches of unequal sizes. With --spares the search fills a compact set
of the nodes, and names those that it leaves idle.

The rank files are used like this:

    --slurm     SLURM_HOSTFILE=FILE srun --distribution=arbitrary
    --openmpi   mpirun --rankfile FILE
    --cray      MPICH_RANK_REORDER_METHOD=3 MPICH_RANK_REORDER_FILE=FILE
    --bluegene  as the launcher's map file; --mapping reads it too

The files follow the launchers' documented formats. Slurm's has a host for each
rank. Open MPI's has lines of `rank N=host slot=S`, with a range of cores for
--threads, and +n0, +n1, ... if the hosts have no names. Those two have been
tried with their launchers. Cray's has the ranks of one node on each line, and
names no nodes, so start the job on just the occupied ones.

A machine has at most 2^22 places for ranks, and a torus's nodes times its
longest side are at most 2^24. A list has at most 2^20 nodes, and a name 16
pairs of brackets. A host's name may have only letters, digits, dots, hyphens
and underscores. A file of nodes or a mapping has at most 64 MiB, 2^22 lines,
and 64 numbers on a line.
"""

import argparse
import math
import operator
import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyf3d import placement
from pyf3d.cli import prediction
from pyf3d.cli.arguments import MOST_RANKS, check_alone, count
from pyf3d.cli.prediction import sides, triple
from pyf3d.errors import InputError
from pyf3d.placement.node_list import expand, fold, read_nodes
from pyf3d.wording import seconds_in_words

if TYPE_CHECKING:
    from pyf3d.placement.machine import Machine
    from pyf3d.placement.mapping import Mapping
    from pyf3d.placement.pattern import Pattern

LAUNCHERS = {
    "slurm": "a Slurm host file",
    "openmpi": "an Open MPI rank file",
    "cray": "a Cray MPICH rank order",
    "bluegene": "a Blue Gene map file",
}


def _file(text: str) -> str:
    if not text:  # as from "$PBS_NODEFILE" outside a job
        raise argparse.ArgumentTypeError("the file's name is empty; is a shell variable unset?")
    return text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "deck", nargs="?", metavar="DECK", help="the job's deck; or give --layout and --zones"
    )
    parser.add_argument("--zones", type=triple, metavar="NXxNYxNZ", help="the grid, with no deck")
    prediction.add_job_arguments(parser)

    machine = parser.add_argument_group("the machine")
    kind = machine.add_mutually_exclusive_group().add_argument
    kind("--torus", type=sides, metavar="8x8x8", help="nodes along each axis")
    kind("--mesh", type=sides, metavar="8x8x8", help="likewise, without wrapping round")
    kind("--tree", type=sides, metavar="16x32", help="nodes on a switch, switches, ...")
    kind("--dragonfly", type=sides, metavar="16x32x8", help="nodes, switches in a group, groups")
    add = machine.add_argument
    add("--uplinks", type=sides, metavar="8,64", help="links up from a switch, from a group, ...")
    add("--hosts", metavar="LIST", help="the names of all its nodes, in order, as n[000-511]")
    allocation = machine.add_mutually_exclusive_group().add_argument
    allocation("--nodes", metavar="LIST", help='the job\'s nodes, such as "$SLURM_JOB_NODELIST"')
    allocation(
        "--node-file",
        type=_file,
        metavar="FILE",
        help="the same, or a host and its coordinates a line",
    )

    mapping = parser.add_argument_group("the mapping, which is by default searched for")
    given = mapping.add_mutually_exclusive_group().add_argument
    given("--order", metavar="TXYZ", help="an array order; the first letter counts fastest")
    given(
        "--mapping",
        type=_file,
        metavar="FILE",
        help="a line for each rank, with its coordinates and slot",
    )
    mapping.add_argument("--spares", action="store_true", help="nodes may be left idle")
    mapping.add_argument(
        "--tries", type=count, default=200, metavar="N", help="mappings to try (default: 200)"
    )

    output = parser.add_argument_group("what to write")
    for launcher, title in LAUNCHERS.items():
        output.add_argument(f"--{launcher}", metavar="FILE", help=title)
    output.add_argument("--figure", metavar="FILE", help="the mapping and its link loads")


def _machine(arguments: argparse.Namespace) -> "Machine":
    nodes: Any = read_nodes(arguments.node_file) if arguments.node_file else arguments.nodes
    if isinstance(nodes, str):
        nodes = expand(nodes, "--nodes")
    options = prediction.speeds(arguments) | {"hosts": arguments.hosts, "nodes": nodes}
    slots = arguments.ranks_per_node or 1
    if shape := arguments.torus or arguments.mesh:
        if arguments.uplinks:
            raise InputError("--uplinks is for a --tree or a --dragonfly. Leave it out.")
        return placement.Torus(shape, slots, wraps=not arguments.mesh, **options)
    shape = arguments.tree or arguments.dragonfly
    if not shape:
        if not isinstance(nodes, list) or not nodes:
            raise InputError(
                "Describe the machine with --torus, --mesh, --tree or --dragonfly, or give only "
                "--nodes for nodes on one switch."
            )
        shape = (len(nodes),)
        options["hosts"] = nodes
    options["dragonfly"] = bool(arguments.dragonfly)
    return placement.Hierarchy(shape, slots, uplinks=arguments.uplinks, **options)


def _pattern(arguments: argparse.Namespace, machine: "Machine") -> tuple["Pattern", int]:
    """And the threads of a rank."""
    from pyf3d.study.capture import capture
    from pyf3d.study.outlook import outlook

    if arguments.deck:
        if arguments.zones:
            raise InputError("--zones is for use without a deck. Change a deck with --set.")
        captured = capture(arguments.deck, arguments.set)
        layout = arguments.layout or captured.simulation._options.ranks
        ranks = arguments.ranks or (None if layout else machine.capacity)
        per_node = machine.ranks_per_node
        found = outlook(captured, ranks, layout, arguments.threads, per_node, timed=False)
        return found.forecast.pattern, found.job.threads
    if not (arguments.layout and arguments.zones) or arguments.set:
        raise InputError("Give a deck, or else both --layout and --zones and no --set.")
    threads = arguments.threads or 1
    ranks = math.prod(arguments.layout)
    zones = arguments.zones
    if ranks <= MOST_RANKS and any(map(operator.gt, arguments.layout, zones)):
        from pyf3d.parallel.layout import choose_ranks  # to refuse it with the nearest that fit

        choose_ranks(zones[::-1], ranks, zones[2], arguments.layout, machine.ranks_per_node)
    pattern = placement.Pattern.step(arguments.layout, zones, threads=threads)
    if arguments.ranks not in (None, pattern.ranks):
        raise InputError(f"--layout has {ranks} ranks, not {arguments.ranks}. Drop --ranks.")
    return pattern, threads


def _check_outputs(arguments: argparse.Namespace, machine: "Machine") -> None:
    from pyf3d.placement.rank_files import check_hosts, check_replaceable

    inputs = {"deck": "the deck", "node_file": "--node-file", "mapping": "--mapping"}
    taken = {
        os.path.realpath(path): title
        for name, title in inputs.items()
        if (path := getattr(arguments, name))
    }
    for name in (*LAUNCHERS, "figure"):
        if (path := getattr(arguments, name)) is None:
            continue
        check_hosts(name, machine)
        real = os.path.realpath(os.path.expanduser(path))
        if os.path.isdir(real) or not os.path.isdir(os.path.dirname(real)):
            raise InputError(f"--{name} {path}: give a file's name, in a directory that exists.")
        if taken.setdefault(real, f"--{name}") != f"--{name}":
            raise InputError(f"--{name} {path} would overwrite {taken[real]}. Name another file.")
        check_replaceable(Path(real), name)
    if arguments.figure:
        from pyf3d.placement.picture import picture_format

        picture_format(arguments.figure)


def _mapping(arguments: argparse.Namespace, machine: "Machine", pattern: "Pattern") -> "Mapping":
    if arguments.mapping:
        return placement.Mapping.read(machine, arguments.mapping)
    if arguments.order is not None:
        ordered = placement.Mapping(machine, arguments.order)
        return placement.Mapping(machine, ordered.places[: pattern.ranks], name=ordered.name)
    return placement.search(pattern, machine, spares=arguments.spares, tries=arguments.tries)


def main(arguments: argparse.Namespace) -> int:
    check_alone("place")
    machine = _machine(arguments)
    _check_outputs(arguments, machine)
    pattern, threads = _pattern(arguments, machine)
    mapping = _mapping(arguments, machine, pattern)
    lines = [f"{'Machine':<18}{repr(machine)[1:-1]}", f"{'Layout':<18}{pattern.layout}"]
    lines += [f"{'Mapping':<18}{mapping.name}", str(mapping.predict(pattern))]
    filled = placement.Mapping(machine, range(pattern.ranks))
    launched = filled if mapping.idle else placement.search(pattern, machine, tries=1)
    plain = launched.predict(pattern)
    lines.append(f"{'In launch order':<18}{seconds_in_words(plain.time)} a step, predicted")
    if idle := mapping.idle:
        names = f": {fold(machine.hosts[node] for node in idle)}" if machine.hosts else ""
        lines.append(f"{'Idle':<18}{len(idle)} node(s){names}")
    for launcher in LAUNCHERS:
        if path := getattr(arguments, launcher):
            start = mapping.write(path, launcher, cores_per_rank=threads)
            deck = [arguments.deck or "DECK", *(f"--set={each}" for each in arguments.set)]
            deck += [f"--threads={threads}"] if threads > 1 else []
            lines += ["", f"Wrote {path}. Use it as in:", f"  {start} pyf3d run {shlex.join(deck)}"]
    if arguments.layout:
        lines += ["", f"The deck's Simulation must have ranks={pattern.layout}."]
    if arguments.figure:
        mapping.plot(pattern, arguments.figure)
        lines += ["", f"Drew {arguments.figure}."]
    print("\n".join(lines))
    return 0
