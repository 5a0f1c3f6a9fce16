"""Run a deck, on one rank or on several.

Leave out -n under mpirun or srun. --set, --fresh and --timing also work with
`python deck.py`. The exit status is 0, the deck's own, 1 for an error, 2 for a
bad command line, or 128 plus the number of the signal that killed the job.

-n uses the launcher of the MPI library that mpi4py loads. With the mpich wheel
that is mpiexec.gforker over shared memory, which opens no network port, and
which escapes any character that is not ASCII. Open MPI's ranks also use shared
memory alone, unless they are in a batch job or you set OMPI_MCA_pml or
OMPI_MCA_btl. But its launcher, prterun, listens on every interface.

-n passes SIGUSR1, SIGTERM and Ctrl-C to each rank, and waits for the
checkpoint, which some launchers do not. Between two `step` calls, such a
signal waits up to 10 s for the next call. A second Ctrl-C, over a second after
the first, does not wait for the step or the checkpoint, and a third kills the
job. Under any launcher, ranks exit when the process that started them dies.

An exception or a failing sys.exit on some ranks aborts the job after 2 to 5 s.
An exception on some ranks inside one of pyf3d's collective calls becomes a
pf.Error on all of them, and ranks that are still at work are awaited for up to
10 minutes. A set or an edit that is left half made closes the simulation with
no checkpoint. If all the ranks that have not ended wait for one another for 3
s, the job is aborted, and says what each was doing. A deadlock among the
deck's own MPI calls alone is not detected.

Under `mpirun python deck.py` that protection starts at `import pyf3d`, which
also starts MPI. So put the import first, after any mpi4py.rc options. Python
there hides the status of a bare `raise SystemExit(3)`, so use sys.exit(3). If
the output's pipe closes or its disk fills, the run goes on and only the text
is lost, though Open MPI's launcher aborts a job at a closed pipe.

--retries stays outside the job. It gives up when two launches in a row fail
without a later checkpoint. It never relaunches after SIGUSR1, SIGTERM or
Ctrl-C, the first of which it passes to a --launcher as SIGUSR1. --fresh holds
only until the job has a checkpoint of its own. With --launcher, the working
directory must be writable, and shared with the job's first node.

--stage-libraries copies the extensions of pyf3d, NumPy, h5py, msgspec, xxhash
and the standard library, in under 100 MB, to a folder that only you can enter.
The folder is removed when the job ends, unless the batch system kills every
process at once. If the directory does not allow execution, the originals are
used. Python, MPI and other packages, such as SciPy, are not staged.
"""

import argparse
import os
import sys

from pyf3d.cli.arguments import add_settings, count, whole_number
from pyf3d.errors import InputError
from pyf3d.parallel.job import endings, session


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("deck", metavar="DECK", help="the Python file to run")
    add("-n", "--ranks", type=count, metavar="N", help="start N ranks on this machine")
    add("--threads", type=count, metavar="N", help="threads for each rank")
    add_settings(parser)
    add("--fresh", action="store_true", help="set an earlier run aside, and start from time zero")
    add("--timing", action="store_true", help="end each run with a table of where its time went")
    add(
        "--stage-libraries",
        metavar="DIR",
        help="copy compiled libraries once per node to this local directory, such as /dev/shm",
    )
    add(
        "--retries",
        type=whole_number(0),
        metavar="N",
        help="if the job dies, launch it again up to N times; then rescue its cached checkpoint",
    )
    add(
        "--launcher",
        metavar="COMMAND",
        help='with --retries: what starts the ranks, such as "srun" or "mpirun -n 512"',
    )


def _deck_options(arguments: argparse.Namespace) -> list[str]:
    flags = [f"--{flag}" for flag in ("fresh", "timing") if getattr(arguments, flag)]
    return [f"--set={setting}" for setting in arguments.set] + flags


def _launch(arguments: argparse.Namespace) -> int:
    """Start the ranks, each of which runs this same command without `-n`."""
    from pyf3d.parallel.job.launch import launch

    command = [sys.executable, "-P", "-m", "pyf3d", "run", *_deck_options(arguments)]
    if arguments.stage_libraries:
        command.append(f"--stage-libraries={arguments.stage_libraries}")
    command += ["--", arguments.deck]
    if arguments.retries is not None or arguments.launcher:
        from pyf3d.cli.retries import supervise

        return supervise(command, arguments)
    return launch(command, arguments.ranks)


def _join_ranks() -> None:
    """If the launcher did not tell of other ranks, `import pyf3d` has left this undone."""
    if watch := endings.start_watch():
        from pyf3d.io.imports.serving import serve_imports

        serve_imports(watch, installed=True)


def main(arguments: argparse.Namespace) -> int:
    if arguments.threads:
        os.environ["OMP_NUM_THREADS"] = str(arguments.threads)
    launched = session.launched_size()
    supervised = arguments.retries is not None or arguments.launcher
    if supervised or (launched == 1 and (arguments.ranks or 1) > 1):
        return _launch(arguments)
    if arguments.ranks not in (None, launched):
        raise InputError(
            f"-n {arguments.ranks} contradicts the launcher, which has started {launched} ranks. "
            "Under mpirun or srun, leave -n out."
        )
    if launched == 1 and (session.has_launcher() or arguments.stage_libraries):
        _join_ranks()
    from pyf3d.driver.deck.runner import run_deck

    return run_deck(arguments.deck, _deck_options(arguments), arguments.stage_libraries)
