"""Starts ranks on this machine, with the launcher of the MPI that mpi4py loads."""

import contextlib
import ctypes
import os
import select
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from pyf3d.errors import RunError
from pyf3d.parallel.job import host, reports, session, shared_memory
from pyf3d.parallel.job.children import (
    STOPPING,
    die_with_parent,
    handling,
    relayed_output,
    wait_awake,
)
from pyf3d.parallel.job.library import LOCAL_TRANSPORT, OPEN_MPI_TRANSPORT, load_mpi

# In a batch job, Open MPI's launcher spreads the ranks over the job's nodes.
_BATCH_JOBS = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "PE_HOSTFILE")


def _library_path(extension: str) -> Path:
    """The file that gives mpi4py's extension its MPI_Init."""
    info = (ctypes.c_char_p * 4)()  # Dl_info, whose first member is the file's name
    ctypes.CDLL(None).dladdr(ctypes.CDLL(extension).MPI_Init, info)
    return Path(os.fsdecode(info[0] or b"")).resolve()


def _launcher() -> tuple[list[str], dict[str, str]]:
    """The launcher's command, and the environment that keeps its ranks on this machine."""
    import mpi4py

    mpi4py.rc.initialize = False  # this process is no rank
    mpi = load_mpi()
    vendor, library = mpi.get_vendor()[0], _library_path(mpi.__file__)
    transport = {}
    if vendor == "Open MPI":
        if not any(name in os.environ for name in _BATCH_JOBS):
            transport = LOCAL_TRANSPORT | OPEN_MPI_TRANSPORT
        names, options = ["mpiexec.openmpi", "mpiexec"], ["--oversubscribe", "--bind-to", "none"]
    else:
        names, options = ["mpiexec.gforker", "mpiexec.mpich", "mpiexec.hydra", "mpiexec"], []
    folders = [str(prefix / "bin") for prefix in library.parents[1:4]]
    for folder in [*folders, None]:
        for name in names:
            if found := shutil.which(name, path=folder):
                return [found, *options], LOCAL_TRANSPORT if name.endswith("gforker") else transport
    raise RunError(
        f"mpi4py loads {vendor} from {library}, but there is no mpiexec beside it or on PATH. "
        "Start the ranks with the site's launcher: srun -n 4 pyf3d run deck.py."
    )


def _children(parent: int) -> list[int]:
    if not os.path.isdir("/proc/self"):
        listed = subprocess.run(["pgrep", "-P", str(parent)], capture_output=True, check=False)
        return [int(word) for word in listed.stdout.split()]
    found = []
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):
            if int(host.process_facts(pid)[1]) == parent:
                found.append(int(pid))
    return found


def _ranks_under(parent: int, program: str) -> list[int]:
    """The launcher's descendants that run the program, past any daemons in between."""
    ranks = []
    for child in _children(parent):
        try:
            is_rank = Path(f"/proc/{child}/cmdline").read_bytes().startswith(os.fsencode(program))
        except OSError:
            is_rank = True
        ranks += [child] if is_rank else _ranks_under(child, program)
    return ranks


def launch(command: Sequence[str], ranks: int, received: list[int] | None = None) -> int:
    """Run the command on `ranks` local ranks, and return the job's exit status.

    Meanwhile SIGUSR1, SIGTERM and Ctrl-C go to the ranks themselves, once each, since launchers
    differ in what they pass on. A third Ctrl-C kills the job. The signals are added to `received`.
    """
    launcher, transport = _launcher()
    environment = transport | session.without_launcher(dict(os.environ))
    environment[session.LAUNCHED_RANKS] = str(ranks)
    if sys.stderr.isatty() and sys.stdout.isatty():  # the ranks see only the launcher's pipes
        environment["PYF3D_TERMINAL"] = str(shutil.get_terminal_size().columns)
    is_gforker = launcher[0].endswith("gforker")
    receipts, sender = os.pipe()
    if is_gforker:  # which exits with 0 when its ranks are killed, so success needs their receipt
        environment[session.RECEIPT] = str(sender)
    received = [] if received is None else received

    def prepare() -> None:
        die_with_parent()
        if is_gforker:  # for ranks that start MPI without pyf3d, as a notebook's do
            with contextlib.suppress(RunError):  # between fork and exec, it would lose its message
                shared_memory.remove_leftover(os.getpid())

    def forward(number: int) -> None:
        received.append(number)
        targets = _ranks_under(job.pid, command[0] + "\0")
        if received.count(signal.SIGINT) > 2 or (not targets and number != signal.SIGUSR1):
            targets, number = [*targets, job.pid], signal.SIGKILL
        for target in targets:
            with contextlib.suppress(ProcessLookupError):
                os.kill(target, number)

    try:
        with relayed_output() as (out, err):
            job = subprocess.Popen(
                [*launcher, "-n", str(ranks), *command],
                env=environment,
                stdout=out,
                stderr=err,
                pass_fds=[sender],
                start_new_session=True,
                preexec_fn=prepare,
            )
            with handling(STOPPING, forward):
                status = wait_awake(job)
        has_ended_whole = not is_gforker or bool(select.select([receipts], [], [], 0)[0])
    finally:
        os.close(receipts)
        os.close(sender)
    if status > 0 or (status == 0 and has_ended_whole):
        return status
    if received:
        return 128 + received[-1]
    reports.say(
        "RunError: A rank died before the end of the deck: it crashed, or was killed, "
        "perhaps for want of memory."
    )
    return 1
