"""Copies compiled libraries to each node's own storage, from one reading of them by rank 0."""

import os
import subprocess
import tempfile
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path

from pyf3d.errors import StorageError
from pyf3d.io.imports import elf
from pyf3d.parallel import messages
from pyf3d.parallel.job import endings
from pyf3d.parallel.job.library import load_mpi


def _with_dependencies(extensions: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Each library, and those that it finds relative to itself, such as the ones in numpy.libs."""
    waiting: list[tuple[str, list[str]]] = [(path, []) for path in extensions]
    seen = set(extensions)
    while waiting:
        path, inherited = waiting.pop()
        try:
            image = Path(path).read_bytes()
        except OSError:
            continue  # whoever imports it meets the error then
        yield path, image
        names, own = elf.needs(path, relative_only=True)
        folders = inherited + own
        for name in names:
            for needed in (os.path.normpath(os.path.join(folder, name)) for folder in folders):
                if needed not in seen and os.path.isfile(needed):
                    seen.add(needed)
                    waiting.append((needed, folders))


def _private_folder(parent: str) -> str:
    """A new folder that only this user can enter, removed however this process ends: a shell
    waits to read from a pipe, which closes then."""
    folder = os.path.abspath(tempfile.mkdtemp(prefix="pyf3d-libraries-", dir=parent))
    sweeper = subprocess.Popen(
        ["sh", "-c", 'trap "" HUP INT TERM USR1; read -r line; rm -rf -- "$0"', folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    if watch := endings.current_watch():  # not before: other ranks may still be importing
        watch.afterwards.append(lambda: sweeper.communicate(b"\n"))
    return folder


def _copy_to_node(leaders: object, is_root: bool, extensions: Sequence[str], parent: str) -> str:
    """Collective over the nodes' leaders. The folder of copies; or a NUL, then what went wrong."""
    libraries = _with_dependencies(extensions if is_root else [])
    folder = problem = ""
    while True:
        path, image = next(libraries, ("", b""))
        path = os.fsdecode(messages.broadcast_bytes(leaders, os.fsencode(path)))
        if not path:
            return problem or folder
        image = messages.broadcast_bytes(leaders, image)
        try:
            folder = folder or _private_folder(parent)
            copy = Path(folder + path)  # the same tree, so that relative search paths hold
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(image)
        except OSError as error:
            problem = f"\0{error.strerror} on {os.uname().nodename}"


def stage_libraries(extensions: Sequence[str], parent: str) -> dict[str, str]:
    """Collective. Maps the path of each extension module to that of its copy on this node."""
    mpi = load_mpi()
    world = mpi.COMM_WORLD
    node = world.Split_type(mpi.COMM_TYPE_SHARED, key=world.Get_rank())
    leaders = world.Split(0 if node.Get_rank() == 0 else mpi.UNDEFINED, world.Get_rank())
    folder = ""
    if node.Get_rank() == 0:
        folder = _copy_to_node(leaders, world.Get_rank() == 0, extensions, parent)
        leaders.Free()
    messages.wait(node.Ibarrier())
    folder = os.fsdecode(messages.broadcast_bytes(node, os.fsencode(folder)))
    node.Free()
    failed = array("q", [world.Get_rank() if folder.startswith("\0") else world.Get_size()])
    world.Allreduce(mpi.IN_PLACE, failed, mpi.MIN)
    if failed[0] < world.Get_size():
        reason = os.fsdecode(messages.broadcast_bytes(world, os.fsencode(folder[1:]), failed[0]))
        raise StorageError(
            f"Libraries cannot be staged in {parent}: {reason}. Give --stage-libraries a "
            "writable directory with about 100 MB free on every node, such as /dev/shm or /tmp."
        )
    return {path: folder + path for path in extensions}
