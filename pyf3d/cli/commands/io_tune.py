"""Measure the ways of writing dumps in a directory, and write a profile of the best.

It times real dumps by each strategy, size of group and choice of directories,
at three sizes: 16 KiB a rank for plane dumps, a medium size for snapshots, and
--mebibytes a rank for checkpoints. Of the candidates within 10% of the
fastest, it chooses the one with the fewest files. Run it on as many nodes as
your runs use.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from pyf3d.cli.arguments import count
from pyf3d.errors import InputError, StorageError
from pyf3d.io import durable
from pyf3d.io.filesystem import FORMAT_VERSION, choose_scheme, filesystem_type, site_folders
from pyf3d.io.strategies.scheme import Scheme
from pyf3d.own_files import check_own
from pyf3d.parallel.job import session
from pyf3d.parallel.job.launch import launch

if TYPE_CHECKING:
    from pyf3d.parallel.world import World

_HEADING = "# Written by `pyf3d io-tune`"
_DEFAULT_TOTAL = 256  # MiB of a checkpoint-sized dump, unless that leaves a rank under 8
_MARGIN = 1.1  # within this factor of the fastest, the scheme with the fewest files is chosen


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("directory", metavar="DIR", help="where runs will write; it must exist")
    add("-n", "--ranks", type=count, metavar="N", help="start N ranks on this machine")
    add(
        "--mebibytes",
        type=count,
        metavar="M",
        help="a rank's part of a checkpoint-sized dump, in MiB; a medium dump is a sixteenth "
        f"(default: {_DEFAULT_TOTAL} over all ranks, and at least 8 each)",
    )
    add("-o", "--output", metavar="FILE", help="the profile to write (default: DIR/tuned.toml)")


def _prepare(directory: Path, output: Path, needed: int) -> str:
    """Refuse at once what would fail later. Returns a new folder for the trials."""
    for folder in (directory, output.parent):
        if not folder.is_dir():
            raise InputError(f"{folder} is not a directory. Make it first, or name another.")
    check_own(output, "profile of io-tune's", lambda text: text.startswith(_HEADING.encode()))
    with durable.storage_errors("write", output):
        tempfile.TemporaryFile(dir=output.parent).close()
    with durable.storage_errors("write in", directory):
        if (free := shutil.disk_usage(directory).free) < needed:
            raise StorageError(
                f"The trials need {needed >> 20} MiB in {directory}, which has {free >> 20} free. "
                "Give a smaller --mebibytes."
            )
        return os.path.abspath(tempfile.mkdtemp(prefix="io-tune-", dir=directory))


def _profile(best: dict[str, Scheme], kind: str, ranks: int) -> str:
    lines = [f"{_HEADING}; ranks: {ranks}.", f"version = {FORMAT_VERSION}"]
    lines.append(f"types = {json.dumps([kind] if kind else [])}")
    for purpose, scheme in best.items():
        lines += ["", f"[{purpose}]"]
        lines += [f"{name} = {json.dumps(value)}" for name, value in vars(scheme).items()]
    return "\n".join(lines) + "\n"


def _measure(world: "World", folder: Path, part_bytes: int) -> dict[str, Scheme]:
    from pyf3d.io import tuning

    best = {}
    for purpose, title, rank_bytes, dumps in (
        ("planes", "Small", 16 << 10, 4),
        ("snapshots", "Medium", part_bytes // 16, 1),
        ("checkpoints", "Checkpoint-sized", part_bytes, 1),
    ):
        schemes = tuning.candidates(world, choose_scheme(world, "auto", folder, purpose))
        trial = tuning.Trial(world, folder / "trial", rank_bytes)
        timings = list(trial.compare(schemes, dumps, repeats=3))
        fastest = min(timing.seconds for timing in timings[1:])
        pairs = zip(timings[1:], schemes, strict=True)
        close = [pair for pair in pairs if pair[0].seconds <= _MARGIN * fastest]
        best[purpose] = min(close, key=lambda pair: pair[0].files)[1]
        if world.rank == 0:
            print(f"{title} dumps: {trial.bytes / 2**20:.3g} MiB; ranks: {world.size}")
            print(tuning.table(schemes, timings, trial.bytes))
            print(f"Chosen for {purpose}: {tuning.label(best[purpose])}\n", flush=True)
    return best


def main(arguments: argparse.Namespace) -> int:
    directory = Path(arguments.directory)
    output = Path(arguments.output or directory / "tuned.toml")
    launched = session.launched_size()
    if arguments.ranks not in (None, launched):
        if launched > 1:
            raise InputError(f"The launcher has started {launched} ranks already. Leave -n out.")
        command = [sys.executable, "-P", "-m", "pyf3d", "io-tune", f"--output={output}"]
        command += [f"--mebibytes={arguments.mebibytes}"] if arguments.mebibytes else []
        return launch([*command, "--", str(directory)], arguments.ranks)
    from pyf3d.parallel.memory import node_memory
    from pyf3d.parallel.world import job_world

    world = job_world()
    part_bytes = (arguments.mebibytes or max(8, _DEFAULT_TOTAL // world.size)) << 20
    memory = node_memory()
    with world.agreeing():
        if part_bytes * world.node.size > memory // 2:
            raise InputError(
                f"{part_bytes >> 20} MiB on each of {world.node.size} ranks is over half of the "
                f"node's {memory >> 20} MiB of free memory. Give a smaller --mebibytes."
            )
    folder = Path(world.on_root(lambda: _prepare(directory, output, 2 * part_bytes * world.size)))
    try:
        best = _measure(world, folder, part_bytes)
    finally:
        if world.rank == 0:
            shutil.rmtree(folder, ignore_errors=True)
    text = _profile(best, filesystem_type(directory), world.size)
    world.on_root(lambda: durable.write_bytes(output, text.encode()))
    if world.rank == 0:
        print(f"Wrote {output}. Use it with Simulation(filesystem={str(output.absolute())!r}),")
        print(f"or copy it to {site_folders()[0]} for every run on this type of file system.")
    return 0
