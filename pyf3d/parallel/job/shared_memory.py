"""The file in /dev/shm through which MPICH 5 joins the ranks of a node.

MPICH removes the file only at a proper end, and uses any file that it finds under the job's name.
Under gforker that name comes from the launcher's process id, and ids come round again. Ranks that
take over a killed job's file read its old messages, and crash as they start. A job of one rank
reads none, and the other launchers do not name a job by a process id alone.

If a user starts gforker by hand, the leftover is removed only where the ranks are its children, and
import pyf3d before mpi4py.
"""

import os
import re
from contextlib import suppress
from functools import cache

from pyf3d.errors import RunError


def _job_number(launcher: int) -> int:
    """The FNV-1a hash of what gforker calls the job."""
    digest = 2166136261
    for byte in b"kvs_%d_0" % launcher:
        digest = (digest ^ byte) * 16777619 % 2**32
    return digest


def remove_leftover(launcher: int) -> None:
    """Remove the file that the ranks of the gforker with this process id would take over.

    Any rank may call this before it starts MPI: none opens the file until all have exchanged the
    names of their hosts. There are several files if MPICH takes this machine for several nodes.
    """
    nodes = os.environ.get("MPIR_CVAR_NUM_CLIQUES", "")
    for node in range(int(nodes) if nodes.isdecimal() else 1):
        path = f"/dev/shm/mpich_shm_{_job_number(launcher):x}_{node}"
        try:
            os.unlink(path)
        except OSError as error:
            if os.path.lexists(path):
                raise RunError(
                    f"MPI cannot start: another job has left {path}, and it cannot be removed "
                    f"({error.strerror}). Start the job again, or have its owner remove it."
                ) from None


@cache
def unlink_own() -> None:
    """Once MPI has started here, which it does only when all the node's ranks have the file open.

    The memory stays mapped, and is freed with the last rank, however that ends.
    """
    with suppress(OSError), open("/proc/self/maps", errors="replace") as maps:
        for path in set(re.findall(r" (/dev/shm/mpich_shm_\w+)$", maps.read(), re.MULTILINE)):
            with suppress(OSError):
                os.unlink(path)
