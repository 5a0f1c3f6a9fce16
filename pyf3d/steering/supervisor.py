"""The process that supervises a cluster: it starts ipyparallel's controller and the ranks, and ends
them when the notebook's kernel has gone, however that went.

    python -m pyf3d.steering.supervisor FOLDER KERNEL RANKS ADDRESS [LAUNCHER ...]
"""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from pyf3d.errors import RunError
from pyf3d.parallel.job import session
from pyf3d.parallel.job.children import die_with_parent, wait_awake
from pyf3d.parallel.job.launch import launch

GRACE = 5.0  # s that the ranks have to end by themselves


def connection_file(folder: Path, role: str) -> Path | None:
    """The controller's file for a "client" or an "engine", once it is whole."""
    path = folder / "security" / f"ipcontroller-{role}.json"
    try:
        json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return path


def _ipyparallel(program: str, folder: Path, *options: str) -> list[str]:
    common = [f"--profile-dir={folder}", "--log-level=50"]
    return [sys.executable, "-P", "-m", f"ipyparallel.{program}", *common, *options]


def _configure(folder: Path, address: str) -> None:
    """In a file, which only the user can reach: a command line would show the key to all."""
    settings = {
        "IPController.ip": address,
        "IPController.location": address,
        "IPController.enable_curve": True,
        "Session.key": os.urandom(24).hex().encode(),
        "HeartMonitor.period": 1000,  # ms: an engine joins at its first beat
        "HeartMonitor.max_heartmonitor_misses": 30,
    }
    lines = (f"get_config().{name} = {value!r}\n" for name, value in settings.items())
    (folder / "ipcontroller_config.py").write_text("".join(lines))


def _kill_group() -> None:
    """End our own process group: the controller forks. The ranks die with their launcher."""
    os.killpg(os.getpid(), signal.SIGKILL)


def _follow(kernel: int, folder: Path) -> None:
    """The kernel closes our input to end the cluster. Its forked children may hold that open."""
    while os.getppid() == kernel and not select.select([0], [], [], 0.25)[0]:
        pass
    os.kill(os.getpid(), signal.SIGTERM)  # goes on to the ranks, so a run writes a checkpoint
    time.sleep(0.5)
    shutil.rmtree(folder, ignore_errors=True)  # which recalls one that has no directory
    time.sleep(GRACE)
    _kill_group()


def _run_by(site: list[str], command: list[str]) -> int:
    try:
        job = subprocess.Popen(
            [*site, *command],
            stdin=subprocess.DEVNULL,
            env=session.without_launcher(dict(os.environ)),
            preexec_fn=die_with_parent,
        )
    except OSError as error:
        raise RunError(f"Cannot run the launcher {site[0]}: {error.strerror}.") from None
    signal.signal(signal.SIGTERM, lambda *_: job.terminate())  # srun then cancels its job
    return wait_awake(job)


def main(folder: Path, kernel: int, ranks: int, address: str, site: list[str]) -> None:
    """It must lead a session of its own."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    _configure(folder, address)
    controller = subprocess.Popen(
        _ipyparallel("controller", folder, "--usethreads", "--nodb"),
        stdin=subprocess.DEVNULL,
        preexec_fn=die_with_parent,
    )
    try:
        threading.Thread(target=_follow, args=(kernel, folder), daemon=True).start()
        while not (file := connection_file(folder, "engine")):
            if controller.poll() is not None:
                raise RunError(f"ipyparallel's controller could not listen at {address}.")
            time.sleep(0.05)
        options = ["--mpi", f"--file={file}", "--IPEngine.enable_nanny=False", "--timeout=60"]
        engine = _ipyparallel("engine", folder, *options)
        if site:
            _run_by([*site, "-n", str(ranks)], engine)
        else:
            launch(engine, ranks)
    except RunError as error:
        print(error, file=sys.stderr, flush=True)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        _kill_group()


if __name__ == "__main__":
    _, where, parent, count, ip, *words = sys.argv
    main(Path(where), int(parent), int(count), ip, words)
