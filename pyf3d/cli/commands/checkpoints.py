"""List or verify a run's checkpoints, or rescue the newest one from the nodes' caches.

verify ends with status 1 if anything is damaged, or there are no checkpoints.
scavenge refuses a live run; if it fails, the status is 1 and the cache stays.
list also shows the checkpoints that a resume has found to be damaged.
"""

import argparse
import os

from pyf3d.errors import InputError, StorageError, suggestion
from pyf3d.files import absolute
from pyf3d.io.checkpoints.catalogue import FOLDER, Catalogue, Listed
from pyf3d.io.run_directory.lock import Lock, this_process
from pyf3d.io.run_directory.newer import refuse_newer_run
from pyf3d.io.strategies.reader import DamagedFileError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        metavar="{list,verify,scavenge}",
        help="list: show them, reading only their manifests. verify: check every byte, and change "
        "nothing. scavenge: rebuild the newest cached one, make it durable, and empty the cache. "
        "If the cache spans nodes, start verify and scavenge on those with srun or mpirun.",
    )
    parser.add_argument("directory", metavar="RUN", help="the run's directory")


def _row(listed: Listed, level: str) -> str:
    try:
        manifest = listed.manifest(level)
    except DamagedFileError as error:
        return f"{listed.name:<17}{level:<17}damaged: {error.path} {error.fault}"
    size = sum(file["bytes"] for file in manifest["files"]) / 2**20
    kind = f"{level}, {manifest['protection']}" if level == "cached" else level
    numbers = f"{manifest['step']:>10}{manifest['time']:>12.6g}{manifest['ranks']:>7}{size:>11.2f}"
    return f"{listed.name:<17}{kind:<17}{numbers}"


def _list(catalogue: Catalogue) -> None:
    refuse_newer_run(catalogue.directory)
    rows = [_row(listed, level) for listed in catalogue.listed() for level in listed.levels]
    heading = f"{'name':<17}{'level':<17}{'step':>10}{'time':>12}{'ranks':>7}{'MiB':>11}"
    print("\n".join([heading, *rows]) if rows else f"{catalogue.directory} has no checkpoints.")
    for bad in catalogue.damaged():
        print(f"\nA damaged {bad['name']} was passed over, and moved to {bad['moved']}:")
        print("\n".join(f"  {fault}" for fault in bad["faults"]))


def _verify(catalogue: Catalogue) -> None:
    from pyf3d.io.checkpoints.cache import Nodes
    from pyf3d.io.checkpoints.inspection import Copy
    from pyf3d.io.checkpoints.recovery import candidates
    from pyf3d.parallel.world import job_world

    world = job_world()
    nodes = Nodes(world)
    verdicts = []
    for listed in reversed(candidates(world, catalogue)):
        for level in listed.levels:
            copy = Copy(world, nodes, listed, level)
            verdict = "damaged, but can be rebuilt" if copy.usable else "damaged beyond repair"
            if not copy.faults:
                verdict = "good"
            elif world.broadcast(listed.name not in catalogue.names(level)):
                continue  # a live run has replaced it meanwhile
            verdicts.append(verdict)
            if world.rank == 0:
                print(f"{listed.name} ({level}): {verdict}", *copy.faults, sep="\n  ", flush=True)
    if not verdicts:
        raise StorageError(f"{catalogue.directory} has no checkpoints to verify.")
    if bad := sum(verdict != "good" for verdict in verdicts):
        raise StorageError(f"Damaged checkpoints in {catalogue.folder}: {bad} of {len(verdicts)}.")


def _scavenge(catalogue: Catalogue) -> None:
    from pyf3d.io.checkpoints.store import Store
    from pyf3d.parallel.world import job_world

    world = job_world()
    world.on_root(lambda: refuse_newer_run(catalogue.directory))
    if not world.on_root(lambda: bool(catalogue.caches() or catalogue.names("cached"))):
        if world.rank == 0:
            print(f"{catalogue.directory} has nothing in a cache.")
        return
    lock = Lock(catalogue.directory)
    world.on_root(lambda: lock.acquire([this_process()]))
    try:
        name, notes = Store(world, catalogue.directory, lock.verify).scavenge()
        names = world.on_root(lambda: [listed.name for listed in catalogue.listed()])
    finally:
        lock.release()
    safe = f"{name} is durable in {catalogue.folder}." if name else "No checkpoint is durable."
    if names and name != names[-1]:
        remedy = "If the job had other nodes, run this command on all of them with srun or mpirun."
        raise StorageError("\n  ".join([f"{names[-1]} was not rescued. {safe} {remedy}", *notes]))
    if world.rank == 0:
        print(*notes, f"{safe} The cache has been emptied.", sep="\n")


def main(arguments: argparse.Namespace) -> None:
    actions = {"list": _list, "verify": _verify, "scavenge": _scavenge}
    if arguments.action not in actions:
        hint = suggestion(arguments.action, actions)
        raise InputError(f"pyf3d checkpoints cannot '{arguments.action}'. {hint}")
    directory = absolute(arguments.directory)
    if not os.path.isdir(directory):
        raise InputError(f"{directory} is not a directory. Give the directory of a run.")
    for inner in (directory, directory.parent):
        if inner.name == FOLDER and Catalogue(inner.parent).listed():
            directory = inner.parent
    actions[arguments.action](Catalogue(directory))
