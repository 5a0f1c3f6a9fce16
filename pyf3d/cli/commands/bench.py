"""Time the kernels and whole steps on this machine, and find how best to use its cores.

Run it on an idle node, without mpirun or srun, since it starts its own ranks. It needs about 3 GB
of memory, and 12 GB for the rows longer and wider. What does not fit is left out, and so are the
comparisons with pyFFTW unless the bench extra is installed. PYF3D_VECTOR chooses the vector
variant, as it does for a run. Contenders take turns, and each figure is a median.

The section kernels times diffraction, the local physics, a plasma wave's moves, its coefficients,
flow and conduction, each beside the least time that the core's bandwidth and arithmetic allow. The
section steps times whole steps, and vectors times each vector variant against scalar code. The
section scaling tries every split of the cores into ranks and threads, and recommends the fastest,
or one with fewer ranks if that is within 3%.

The section targets runs only when named. Its rows sbs, sbs-srs and diffraction are set beside
pyFFTW, and long-step beside the classical step. The rows production and ramp are whole runs of SBS
with flow and of SRS. The rows threads and ranks compare two cores with one; longer, wider and 2d
compare other grids with the standard one; and set-up is the time to the first step. The exit
status is 0 whether or not the targets are met.

The JSON file is rewritten after each section. It has the versions, the date, the machine and the
options, and under "sections" each section's title, rows and notes. In a row, ns, bytes and flops
are for one zone. A target's row has its value, its bound and verdict, and the figures behind it.
"""

import argparse
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from pyf3d.errors import InputError, suggestion
from pyf3d.io import durable
from pyf3d.own_files import check_own
from pyf3d.parallel.job import session

_USUAL = ("kernels", "steps", "vectors", "scaling")
_SECTIONS = (*_USUAL, "targets")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sections",
        nargs="*",
        metavar="SECTION",
        help=f"any of {', '.join(_SECTIONS)} (default: all but targets)",
    )
    add(
        "--row",
        action="append",
        default=[],
        metavar="NAME",
        help="measure this row of the targets, such as sbs or long-step; may be repeated",
    )
    add("--cores", type=int, metavar="N", help="the most cores that scaling uses (default: all)")
    add(
        "--cpu-time",
        action="store_true",
        help="time work on one thread by the processor's time, for a machine that is not idle",
    )
    add("--quick", action="store_true", help="tiny grids, to see that everything runs")
    add(
        "-o",
        "--output",
        default="bench.json",
        metavar="FILE.json",
        help="the results; the plot goes beside them as FILE.png (default: bench.json)",
    )


def _check_names(given: Iterable[str], known: Iterable[str], what: str) -> None:
    for name in given:
        if name not in known:
            raise InputError(f"pyf3d bench has no {what} '{name}'. {suggestion(name, known)}")


def _check_output(path: Path) -> None:
    """Only an earlier benchmark's files are replaced."""
    if path.suffix != ".json":
        raise InputError(f"--output must name a .json file, not '{path}'.")
    with durable.storage_errors("write", path):
        if not path.parent.is_dir():
            raise InputError(f"{path.parent} is not a directory. Make it first, or name another.")
        tempfile.TemporaryFile(dir=path.parent).close()
    check_own(path, "benchmark", lambda text: b'"format": "pyf3d-bench"' in text[:64])
    has_results = path.exists() and path.stat().st_size > 0
    check_own(path.with_suffix(".png"), "benchmark's plot", lambda _: has_results)


def main(arguments: argparse.Namespace) -> int:
    _check_names(arguments.sections, _SECTIONS, "section")
    if session.launched_size() > 1:
        raise InputError("pyf3d bench starts its own ranks. Run it without mpirun or srun.")
    path = Path(arguments.output)
    _check_output(path)

    from pyf3d.bench import suite, targets
    from pyf3d.bench.trial import Trial
    from pyf3d.driver.job.threads import choose_threads
    from pyf3d.parallel.vectors import vector_variant
    from pyf3d.parallel.world import job_world

    _check_names(arguments.row, targets.ROWS, "row")
    os.environ.pop("OMP_NUM_THREADS", None)  # every run here is told its threads
    available = choose_threads(job_world(), None)
    cores = available if arguments.cores is None else arguments.cores
    if not 1 <= cores <= available:
        raise InputError(f"--cores must be from 1 to {available} here, not {cores}.")
    trial = Trial(vector_variant(job_world()), cores, arguments.quick, arguments.cpu_time)
    sections = [*arguments.sections, "targets"] if arguments.row else arguments.sections
    suite.run(trial, sections or _USUAL, arguments.row, path)
    return 0
