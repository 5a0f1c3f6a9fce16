"""`pyf3d run --retries N`: launches a job again when it dies, and rescues its cache at the end."""

import argparse
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

from pyf3d.errors import InputError
from pyf3d.io.checkpoints import relaunch
from pyf3d.io.checkpoints.catalogue import Catalogue
from pyf3d.io.durable import storage_errors
from pyf3d.io.run_directory import lock
from pyf3d.parallel.job import reports, session
from pyf3d.parallel.job.children import (
    STOPPING,
    die_with_parent,
    handling,
    relayed_output,
    shell_status,
    wait_awake,
)
from pyf3d.parallel.job.launch import launch

_FRUITLESS = 2  # launches in a row that fail without a later checkpoint
_SETTLING = 1.0  # s for the ranks of a dead launcher to notice, and go


class _Launcher:
    """Starts jobs, and passes on the signals that ask them to stop."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.received: list[int] = []
        self._ranks = arguments.ranks or 1
        self._job: subprocess.Popen | None = None
        try:
            self.site = shlex.split(arguments.launcher or "")
        except ValueError as error:
            raise InputError(f"--launcher {arguments.launcher!r}: {error}.") from None
        if self.site and arguments.ranks:
            raise InputError(
                'Give the ranks to the launcher, not to pyf3d: --launcher "srun -n 4".'
            )

    def note(self, number: int) -> None:
        self.received.append(number)
        if self._job:
            # Launchers pass only SIGUSR1 on safely; for the others they may kill the ranks.
            gently = self.site and len(self.received) == 1
            self._job.send_signal(signal.SIGUSR1 if gently else number)

    def run(self, command: list[str]) -> int:
        if self._ranks > 1:
            return launch(command, self._ranks, self.received)
        with relayed_output() if self.site else nullcontext((None, None)) as (out, err):
            try:
                self._job = subprocess.Popen(
                    [*self.site, *command],
                    stdout=out,
                    stderr=err,
                    start_new_session=True,
                    preexec_fn=die_with_parent,
                )
            except OSError as error:
                reason = f"{error.filename}: {error.strerror}"
                raise InputError(f"Cannot run the launcher {reason}.") from None
            status = wait_awake(self._job)
        self._job = None
        return shell_status(status)


def _has_advanced(folder: Path, reached: dict[str, int]) -> bool:
    """Whether any of the job's directories has a later checkpoint than it has `reached` before."""
    advanced = False
    for directory, step in relaunch.reported(folder).items():
        before = reached.get(directory, step)
        reached[directory] = max(before, Catalogue(Path(directory)).last_step())
        advanced |= reached[directory] > before
    return advanced


def _relaunching(launcher: _Launcher, command: list[str], retries: int, folder: Path) -> int:
    reached: dict[str, int] = {}
    used = fruitless = 0
    while True:
        relaunch.announce(folder)
        status = launcher.run(command)
        if status == 0 and launcher.site:  # some say 0 when ranks are killed, which leaves a lock
            status = int(any(Path(run, lock.NAME).exists() for run in relaunch.reported(folder)))
        if status == 0 or launcher.received:
            return status
        fruitless = 0 if _has_advanced(folder, reached) else fruitless + 1
        time.sleep(_SETTLING)
        died = f"pyf3d: The job died with status {status}"
        if launcher.received:
            return status
        if fruitless == _FRUITLESS:
            reports.say(f"{died}, twice in a row without progress. Giving up.")
            return status
        if used == retries:
            reports.say(
                f"{died}, and no retries are left. Repeat the command to resume, leaving out any "
                '--fresh or restart="fresh".'
            )
            return status
        used += 1
        reports.say(f"{died}. Launching it again: retry {used} of {retries}.")


def supervise(command: list[str], arguments: argparse.Namespace) -> int:
    """Run the ranks' command until it succeeds or is hopeless. Returns its last exit status."""
    if arguments.retries is None:
        raise InputError("--launcher is for --retries. Otherwise run `srun pyf3d run deck.py`.")
    if session.launched_size() > 1:
        raise InputError(
            "--retries has to outlive the ranks, so it cannot be one of them. Turn the command "
            'round: pyf3d run deck.py --retries 3 --launcher "srun -n 4".'
        )
    launcher = _Launcher(arguments)
    shared = Path.cwd() if launcher.site else None  # rank 0 may be on another node
    with storage_errors("write in", shared or tempfile.gettempdir()):
        folder = tempfile.TemporaryDirectory(prefix=".pyf3d-retries-", dir=shared)
    with folder, handling(STOPPING, launcher.note):
        status = _relaunching(launcher, command, arguments.retries, Path(folder.name))
        for directory in relaunch.reported(Path(folder.name)):
            if Catalogue(Path(directory)).caches():
                scavenge = [sys.executable, "-P", "-m", "pyf3d", "checkpoints", "scavenge"]
                rescue = launcher.run([*scavenge, directory])
                status = status or rescue
    return status
