"""What this process is: a deck being run as a script, or a notebook, a prompt or a test runner."""

import builtins
import os
import sys

from pyf3d.parallel.job.host import process_facts

_TEST_RUNNERS = ("pytest", "py.test", "unittest")


def is_script() -> bool:
    """Whether the process ends when the deck does, so that its arguments and its exit are ours."""
    if sys.flags.inspect or hasattr(sys, "ps1") or hasattr(builtins, "__IPYTHON__"):
        return False
    program = getattr(sys, "argv", [""])[0]
    folder, name = os.path.split(program)
    if name == "__main__.py":
        name = os.path.basename(folder)
    in_test_worker = name == "-c" and "xdist" in sys.modules
    return bool(name) and name not in _TEST_RUNNERS and not in_test_worker


def is_command() -> bool:
    """Whether this process is the `pyf3d` command, by its script or as `python -m pyf3d`."""
    if sys.argv[0] == "-m":
        return sys.orig_argv[-len(sys.argv)] in ("pyf3d", "-mpyf3d")
    return os.path.basename(sys.argv[0]) == "pyf3d"


def _script_path() -> str | None:
    path = getattr(sys.modules.get("__main__"), "__file__", None)
    return os.path.abspath(path) if path and path != "<stdin>" else None


_first_path = _script_path()  # made absolute now, before the deck can change directory


def deck_path() -> str | None:
    """The absolute path of the running deck, if there is one."""
    return _first_path if is_script() else None


def set_deck_path(path: str) -> None:
    global _first_path
    _first_path = os.path.abspath(path)


# How launchers tell a process how many were started. The first is `pyf3d run -n`.
LAUNCHED_RANKS = "PYF3D_LAUNCHED_RANKS"
_SIZE_VARIABLES = (LAUNCHED_RANKS, "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE")
_RANK_VARIABLES = ("PMIX_RANK", "PMI_RANK", "PMI_ID", "PALS_RANKID")  # some give only one of these
# What an mpirun sets, and srun does not. The last two are MPICH's.
_MPIRUN_VARIABLES = (
    LAUNCHED_RANKS,
    "OMPI_COMM_WORLD_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "MPI_LOCALNRANKS",
    "MPI_APPNUM",
)
_LAUNCHER_PREFIXES = (
    "PMI_",
    "PMIX_",
    "OMPI_COMM_WORLD_",
    "MV2_COMM_WORLD_",
    "MPI_APPNUM",
    "PALS_RANKID",
    "SLURM_STEP_NUM_",
    "SLURM_PTY_",
)
_RANK_PROCESS = "PYF3D_RANK_PROCESS"
RECEIPT = "PYF3D_RECEIPT_FD"


def _is_under_mpirun() -> bool:
    return any(name in os.environ for name in _MPIRUN_VARIABLES)


def is_under_gforker() -> bool:
    """Whether the launcher is MPICH's gforker, which alone sets this variable."""
    return "MPI_APPNUM" in os.environ


def is_only_slurm_task() -> bool:
    return os.environ.get("SLURM_STEP_NUM_TASKS") == "1" and not _is_under_mpirun()


def _is_in_slurm_shell() -> bool:
    """Whether this command was typed in a shell from `srun --pty`, and so is none of its tasks.

    The tasks of an srun that is typed there inherit SLURM_PTY_PORT too, but have no terminal.
    """
    if "SLURM_PTY_PORT" not in os.environ or _is_under_mpirun():
        return False
    task = os.environ.get("SLURM_TASK_PID", "")
    if task == str(os.getpid()) or os.environ.get("SLURM_PROCID", "0") != "0":
        return False
    try:
        return not task.isdecimal() or process_facts(task)[4] != b"0"
    except (OSError, IndexError):  # a container hides it
        return True


def leave_launcher() -> None:
    """Forget the launcher's variables, so that MPI starts this process as a job of its own."""
    for name in os.environ.keys() - without_launcher(dict(os.environ)).keys():
        del os.environ[name]


def leave_slurm_shell() -> None:
    if _is_in_slurm_shell():
        leave_launcher()
        os.environ.pop("SLURM_STEP_ID", None)  # by which Open MPI knows a task of srun


def launched_sizes() -> dict[str, int]:
    """What the environment says of the number of ranks, by variable. It may say nothing."""
    if _is_in_slurm_shell():
        return {}
    sizes = {name: os.environ.get(name, "") for name in _SIZE_VARIABLES}
    if not any(sizes.values()):  # an mpirun under Slurm starts its daemons as a step of their own
        steps = os.environ.get("SLURM_STEP_NUM_TASKS", "")
        sizes = {"SLURM_STEP_NUM_TASKS": steps} if steps != "1" else {}
    return {name: int(size) for name, size in sizes.items() if size.isdecimal()}


def launched_size() -> int:
    return max(launched_sizes().values(), default=1)


def has_launcher() -> bool:
    """Whether a launcher started this process, even one that leaves MPI to tell the job's size."""
    has_rank = any(name in os.environ for name in _RANK_VARIABLES)
    return bool(launched_sizes()) or (has_rank and not _is_in_slurm_shell())


def without_launcher(environment: dict[str, str]) -> dict[str, str]:
    """The environment for a process that is not one of this job's ranks."""
    return {
        name: value
        for name, value in environment.items()
        if not name.startswith((*_LAUNCHER_PREFIXES, LAUNCHED_RANKS, RECEIPT, _RANK_PROCESS))
    }


def send_receipt() -> None:
    """Tell `pyf3d run -n`, if it asked, that every rank has come to its end."""
    if RECEIPT in os.environ:
        os.write(int(os.environ.pop(RECEIPT)), b".")


def claim_rank() -> bool:
    """Whether a launcher started this process. A rank's own child inherits the launcher's
    variables, but is no rank: it loses them here."""
    leave_slurm_shell()
    if os.environ.get(_RANK_PROCESS) == str(os.getppid()):
        leave_launcher()
    if has_launcher():
        os.environ[_RANK_PROCESS] = str(os.getpid())
    return has_launcher()
