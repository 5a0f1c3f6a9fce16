"""Steering a live job through its directory, from any machine that can write there."""

import json
import math
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyf3d import units
from pyf3d.description import checked_keywords, html_table
from pyf3d.driver.live import requests
from pyf3d.driver.live.mailbox import launch_token
from pyf3d.driver.options import as_directory
from pyf3d.errors import Error, RunError, StorageError
from pyf3d.files import write_whole
from pyf3d.io import durable
from pyf3d.io.run_directory import lock
from pyf3d.io.run_directory.directory import RunDirectory
from pyf3d.io.versions import check_version
from pyf3d.parallel import plain
from pyf3d.steering.handle import Handle

if TYPE_CHECKING:
    import xarray as xr

SILENCE = 5.0  # s in which a live job shows itself, however long its step is
_BETWEEN_RUNS = 0.5  # s for which a deck may read as finished, between two of its `run` calls
_LOOK = 0.25  # s between checks that the job is alive
_NOT_FRESH = 'leaving out any --fresh or restart="fresh"'


class AttachedJob(Handle):
    """A live job, from `attach`. It holds nothing open: drop it at any time.

    No call is collective. Each returns once all ranks have acted, at one step.
    """

    def __init__(self, directory: Path, timeout: float) -> None:
        self._directory = RunDirectory(directory)
        self._timeout = timeout
        self._token = ""

    @property
    def directory(self) -> Path:
        """The run's directory."""
        return self._directory.path

    @property
    def history(self) -> "xr.Dataset":
        """A dataset over `time`, with a sample for each step so far; or, once the job has ended,
        for each that it saved."""
        from pyf3d.analysis.run import open_run

        try:
            self._follow_launch()
            return super().history
        except RunError:
            if lock.is_held(self.directory):
                raise
        return open_run(self.directory).history

    def _ended(self) -> Error:
        """Return the error that says why there is no job to steer."""
        path = self.directory
        run = self._directory.identity(
            "Check the path, or wait until the job takes its first step."
        )
        status = self._directory.read("status") or {"state": "running"}
        if status["state"] == "running":
            return RunError(
                f"The job in {path} has died. Repeat its command to resume it, {_NOT_FRESH}; "
                "pf.open_run reads what it saved."
            )
        where = f"step {status['step']}, t = {status['time']:.6g} {run['columns'][0]['unit']}"
        if status["state"] == "finished":
            return RunError(
                f"The job in {path} has finished, at {where.strip()}. pf.open_run reads its output."
            )
        return RunError(
            f"The job in {path} was stopped by {status.get('reason')} at {where.strip()}. Repeat "
            f"its command to resume it, {_NOT_FRESH}."
        )

    def _check_steerable(self) -> None:
        limit = time.monotonic() + _BETWEEN_RUNS
        while self._ask("status")["state"] == "idle":
            if (self._directory.read("status") or {}).get("state") not in ("finished", "stopped"):
                return
            if time.monotonic() > limit:  # a notebook keeps its directory after the run
                raise self._ended()
            time.sleep(0.1)

    def _follow_launch(self) -> None:
        """Drop the fetched history if the job has been launched again: it may have gone back."""
        token = launch_token(self.directory)
        if not lock.is_held(self.directory):
            raise self._ended()
        if token != self._token:
            self._token = token
            self._columns = self._rows = None

    def _ask(self, kind: str, **arguments: Any) -> dict[str, Any]:
        self._follow_launch()
        text = requests.encode(self._token, kind, arguments)
        requests.decode(text, self._token)
        request_id = _new_id()
        request = self.directory / requests.file_name("request", request_id)
        reply = self.directory / requests.file_name("reply", request_id)
        try:
            try:
                write_whole(request, text)
            except OSError as error:
                raise StorageError(
                    f"Cannot write in {self.directory}: {error.strerror}. Only those who may write "
                    "a run's directory can steer it; pf.open_run reads it."
                ) from None
            self._await(kind, request, reply)
            if "error" in (answer := _read_reply(reply)):
                raise requests.as_error(answer)
            return answer
        finally:  # a request that the job has not yet taken is withdrawn
            for path in (request, reply):
                with suppress(OSError):
                    path.unlink()

    def _has(self, reply: Path) -> bool:
        with durable.storage_errors("list", self.directory):
            return reply.name in os.listdir(self.directory)  # NFS remembers a name as missing

    def _await(self, kind: str, request: Path, reply: Path) -> None:
        quick = kind in requests.ROOT_ALONE
        patience = SILENCE if quick and self._timeout == math.inf else self._timeout
        began = looked = time.monotonic()
        while not self._has(reply):
            now = time.monotonic()
            if now - looked > _LOOK:
                looked = now
                alive = lock.is_held(self.directory)
                is_same_launch = alive and launch_token(self.directory) == self._token
                if not is_same_launch and not self._has(reply):
                    again = RunError("The job was launched again meanwhile. Repeat the request.")
                    raise again if alive else self._ended()
            if now - began > patience:
                raise self._silence(quick, request, patience)
            time.sleep(min(0.002 + (now - began) / 20, 0.05))

    def _silence(self, quick: bool, request: Path, waited: float) -> RunError:
        silent = f"The job in {self.directory} has not answered in {waited:g} s"
        if quick:
            return RunError(f"{silent}: it has died, or is suspended. See what the scheduler says.")
        try:
            request.unlink()
        except OSError:
            return RunError(f"{silent}, but is carrying the request out. Look at its status.")
        return RunError(f"{silent}, and the request is withdrawn. Give it longer than a step.")

    def __repr__(self) -> str:
        return f"<pyf3d job in {self.directory}>"

    def _repr_html_(self) -> str:
        try:
            status = self.status()
        except Error as error:
            return html_table(str(error), [])
        return html_table(f"Job in {self.directory}: {status._headline()}", status._rows())


def _new_id() -> str:
    """Return a request's ID. They sort by time, and requests are served in their order."""
    return f"{time.time_ns():016x}{os.urandom(8).hex()}"


def _read_reply(path: Path) -> dict[str, Any]:
    with durable.storage_errors("read", path):
        text = path.read_bytes()
    try:
        record = json.loads(text)
        check_version(record, "reply", path)
        return dict(plain.decode(json.dumps(record["reply"]).encode()))
    except (ValueError, KeyError, TypeError, RecursionError):
        raise StorageError(f"The job's reply {path} is damaged. Look at its status.") from None


@checked_keywords
def attach(directory: str | os.PathLike, *, timeout: float | str | None = None) -> AttachedJob:
    """Steer the live job that runs in `directory`, which you must be able to write. Not collective.

    No port is opened. A dead or finished job is an error. A request waits for the end of a step
    for as long as the job lives, or for `timeout`, in s or with a unit.

    `status` and `history` are answered even in the middle of a step. Other requests wait for its
    end, or for 0.15 s of short steps, and follow that step's callbacks. A request is data, of at
    most 64 KiB and 8 levels of nesting. Quantities and descriptions such as `SSD` can be sent, but
    functions cannot. A slice is at most 32 MiB.

    If the client is interrupted or times out, a request that the job has not yet taken is
    withdrawn. If the client dies, its request is carried out. While the deck has been outside `run`
    and `step` for over 10 s, actions are refused. If the job ran on another host and died less than
    30 s ago, `attach` waits 5 s before it reports that.

    Each action is logged in steering.json, with its user and step, before it is acknowledged. A
    resumed job makes the logged sets again at their steps, but does not carry on a pause. `--fresh`
    leaves all the requests behind, and restarting from a named checkpoint leaves the later ones.

    For example, ``attach("runs/speckle").set({"beams[0].intensity": 5e14})``.
    """
    path = as_directory(directory, "attach: directory", "the path of a run's directory")
    seconds = math.inf if timeout is None else units.positive(timeout, "s", "attach: timeout")
    job = AttachedJob(path, seconds)
    job._check_steerable()
    return job
