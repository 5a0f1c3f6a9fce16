"""The MPI library: loading it, and checking that the launcher belongs to it."""

import os
import sys
from importlib import import_module
from typing import Any

from pyf3d.errors import RunError
from pyf3d.parallel.job import session, shared_memory

# Shared memory only: a job on one machine then opens no network port.
LOCAL_TRANSPORT = {"UCX_TLS": "self,sm"}
OPEN_MPI_TRANSPORT = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "^tcp,ofi,uct,openib,usnic"}
# Such a job need not look for network drivers, devices and caches: 400 system calls a rank.
_NO_DEVICES = {"UCX_MODULES": "^ib,rdmacm", "HWLOC_COMPONENTS": "-linux"}


def _start_up_settings() -> dict[str, str]:
    """Variables that hold only while MPI starts, unless the user has set them."""
    if not session.has_launcher():
        return LOCAL_TRANSPORT | _NO_DEVICES if _has_mpich_wheel() else OPEN_MPI_TRANSPORT
    is_local = LOCAL_TRANSPORT.items() <= os.environ.items()
    return _NO_DEVICES if is_local and session.is_command() else {}


def _load_wheels_libraries() -> None:
    """By their paths, each after those that it needs: the loader would search 45 places."""
    import ctypes

    folder = os.path.join(sys.prefix, "lib", "mpich")
    own = ("libucm.so.0", "libucs.so.0", "libuct.so.0", "libucp.so.0", "libfabric.so.1")
    system = ("libdl.so.2", "libpthread.so.0", "librt.so.1")
    dlopen = ctypes.CDLL(None).dlopen  # lazily, for libucm and libucs call each other
    for path in (*system, *(os.path.join(folder, name) for name in own)):
        dlopen(os.fsencode(path), os.RTLD_LAZY)  # if this fails, the loader searches after all


def load_mpi() -> Any:
    """The module mpi4py.MPI. The first call starts MPI, which waits for the other ranks."""
    if "mpi4py.MPI" not in sys.modules:
        _import_mpi()
    if running_ranks():
        shared_memory.unlink_own()
    return sys.modules["mpi4py.MPI"]


def _import_mpi() -> None:
    session.leave_slurm_shell()
    if session.is_only_slurm_task() and _has_mpich_wheel():
        session.leave_launcher()
    if "PMIX_RANK" in os.environ and "PMI_RANK" not in os.environ and _has_mpich_wheel():
        raise RunError(  # this MPICH would abort the process, with no remedy named
            "The launcher (Open MPI's mpirun, or srun --mpi=pmix) is from another MPI than the one "
            "that mpi4py loads, the mpich wheel. Use `pyf3d run deck.py -n N`; or, to run on the "
            "site's MPI, `pip uninstall mpich` or set MPI4PY_LIBMPI to its libmpi.so."
        )
    if session.is_under_gforker():
        shared_memory.remove_leftover(os.getppid())
    settings = _start_up_settings()
    lent = settings.keys() - os.environ.keys()
    os.environ.update({name: settings[name] for name in lent})
    if session.is_command() and _has_mpich_wheel():
        _load_wheels_libraries()
    try:
        import_module("mpi4py.MPI")
    except (ImportError, RuntimeError) as error:
        raise RunError(
            f"No MPI library could be loaded ({' / '.join(str(error).splitlines()[:2])}). "
            "On a workstation, `pip install mpich` provides one. On a cluster, load the site's "
            "MPI module, or set MPI4PY_LIBMPI to the path of its libmpi.so."
        ) from None
    finally:
        for name in lent:
            del os.environ[name]


def running_ranks() -> int:
    """How many ranks this process's MPI has; 0 if it has not started, or has ended."""
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi and mpi.Is_initialized() and not mpi.Is_finalized():
        return mpi.COMM_WORLD.Get_size()
    return 0


def _has_mpich_wheel() -> bool:
    """Whether mpi4py will find the MPICH that pip installs."""
    beside_python = os.path.join(sys.prefix, "lib", "mpich", "ucx")
    return "MPI4PY_LIBMPI" not in os.environ and os.path.isdir(beside_python)


def check_launcher() -> None:
    """Refuse to run as one of several copies that each believe they are the whole job."""
    mpi = load_mpi()
    size = mpi.COMM_WORLD.Get_size()
    for variable, launched in session.launched_sizes().items():
        if launched != size and size == 1:
            vendor, version = mpi.get_vendor()
            raise RunError(
                f"The launcher started {launched} processes ({variable}={launched}), but MPI sees "
                f"only this one: the launcher is from another MPI than the one that mpi4py loads, "
                f"{vendor} {'.'.join(map(str, version))}. Use `pyf3d run deck.py -n {launched}` "
                "or that MPI's own mpirun; or set MPI4PY_LIBMPI to the launcher's libmpi.so. "
                "With srun, choose the matching --mpi=pmi2 or --mpi=pmix."
            )
