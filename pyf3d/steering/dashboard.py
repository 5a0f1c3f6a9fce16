"""A live view of a run in Jupyter, with its controls.

It is a task on the kernel's event loop, so it works whenever no cell is running. A simulation in
this process is stepped there too; calls to any other wait in a thread.
"""

import asyncio
import io
import os
import signal
import sys
import threading
import traceback
import warnings
import weakref
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from functools import partial
from importlib.util import find_spec
from time import monotonic
from typing import Any, TypeVar

from pyf3d import units
from pyf3d.description import checked_keywords
from pyf3d.driver.simulation import Driver
from pyf3d.errors import Error, InputError, ModelWarning, RunError, UnknownNameError, suggestion
from pyf3d.steering import needs_extra
from pyf3d.steering.attach import attach
from pyf3d.steering.driven import FOR_EVER, Driven, Local
from pyf3d.steering.handle import Handle, Status, caught

T = TypeVar("T")

_STRETCH = 0.2  # s of stepping between the kernel's other business
_BREATH = 0.015  # s for that business
_REFRESH = 0.7  # s between pictures, at least
_DRAWING = 0.25  # the most of the time that goes on them

_TYPING = 0.3  # s for the last keys, which the front end holds back while the kernel is busy
_UNSEEN = 1.0  # s without a view: a cell that is moved loses its views for a moment

_open: "weakref.WeakSet[Dashboard]" = weakref.WeakSet()


def _cell() -> tuple[Any, Any]:
    """The notebook's cell that is running, and which run of it this is."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    message = getattr(shell, "get_parent", dict)() or {}
    return message.get("metadata", {}).get("cellId"), message.get("header", {}).get("msg_id")


def _interrupt(*_: object) -> None:
    for board in list(_open):
        board._post(partial(board._halt, "Interrupted"))


def _hear_interrupts() -> None:
    """Between cells the kernel ignores an interrupt. It keeps any handler that it finds there."""
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, _interrupt)


class Dashboard:
    """From `dashboard`. It shows itself as a cell's result, and works until it is closed."""

    def __init__(self, handle: Handle, until: Any, field: str | None, spectrum: str | None) -> None:
        from pyf3d.steering.panel import OF_THE_SLICE, Panel

        self._handle, self._loop, self._cell = handle, asyncio.get_running_loop(), _cell()
        remark = handle._ask("open")["remark"] if isinstance(handle, Driven) else ""
        self._outline = handle._ask("outline")
        self._columns, fields = self._outline["columns"], list(self._outline["fields"])
        spectra = [OF_THE_SLICE, *self._outline["spectra"]]
        for kind, name, names in (("field", field, fields), ("spectrum", spectrum, spectra)):
            if name is not None and name not in names:
                hint = suggestion(name, names)
                raise UnknownNameError(f"dashboard: this run has no {kind} {name!r}. {hint}")
        unit = self._columns[0]["unit"]
        self._until = None if until is None else units.positive(until, unit, "dashboard: until")
        panel = self._panel = Panel(
            self._outline, field or self._outline["first_field"], spectrum or spectra[-1]
        )
        self._actions: list[Callable[[], str]] = []
        self._wake = asyncio.Event()
        self._drawn: dict[str, Any] = {}
        self._entered: Any = None  # the setting and value that we last put in the entry
        self._trouble = ""
        self._suggested = self._is_scale_chosen = False  # for the slice: by us, and by the user
        self._typed = 0.0  # when a value was last entered
        self._unseen: float | None = None  # since when it has had no view, if it has had one
        for button, action in (
            (panel.run, self._run),
            (panel.pause, lambda: f"Paused at step {handle.pause().step}."),
            (panel.checkpoint, lambda: f"Wrote the checkpoint {handle.checkpoint().checkpoint}."),
        ):
            button.on_click(lambda _, action=action: self._post(action))
        panel.set.on_click(lambda _: self._enter())
        panel.shades.observe(self._choose_scale, "value")
        panel.on_enter(self._enter)
        panel.observe(self._count_views, "_view_count")
        panel.checkpoint.disabled = not self._outline["directory"]
        for name in ("setting", "logarithmic", "source", "field", "axis", "place", "shades"):
            getattr(panel, name).observe(lambda _: self._post(None), "value")
        _open.add(self)
        for earlier in list(_open):  # a cell that is run again leaves its old one unseen
            if self._cell[0] and earlier._cell[0] == self._cell[0] and earlier._cell != self._cell:
                earlier.close()
        panel.say(remark)
        self._present(self._fetch())  # the run may have ended before the task gets its turn
        if until is not None:
            self._actions.append(self._start)
        self._task = self._loop.create_task(self._keep_up())

    def close(self) -> None:
        """Stop following the run, and leave the last pictures. A simulation in this process stops
        stepping, unless it has another dashboard; any other goes on."""
        _open.discard(self)
        if isinstance(handle := self._handle, Local) and not self._has_others():
            handle._aim(handle._goal, paused=True)
        self._loop.call_soon_threadsafe(self._task.cancel)
        for button in (self._panel.run, self._panel.pause, self._panel.checkpoint, self._panel.set):
            button.disabled = True

    def _post(self, action: Callable[[], str] | None) -> None:
        """JupyterLab may deliver a click to another thread than the one that runs the cells."""
        self._actions += [action] if action else []
        self._loop.call_soon_threadsafe(self._wake.set)

    def _has_others(self) -> bool:
        """Whether the run has another dashboard, which can be seen."""
        boards = (board for board in _open if board is not self and board._unseen is None)
        return any(board._handle is self._handle for board in boards)

    def _count_views(self, change: Any) -> None:
        self._unseen = None if change["new"] else monotonic()
        self._post(None)

    def _choose_scale(self, change: Any) -> None:
        self._is_scale_chosen |= change["new"] != self._suggested

    def _enter(self) -> None:
        self._typed = monotonic()
        self._post(partial(self._set, self._panel.setting.value))

    def _is_short_of_goal(self) -> bool:
        return self._until is not None and self._handle.status().time < self._until * (1 - 1e-9)

    def _start(self) -> str:
        if self._is_short_of_goal():
            return self._run()
        return f"It has already reached t = {self._until:.6g}. Run goes on until it is paused."

    def _run(self) -> str:
        handle = self._handle
        with handle._between_steps():
            if isinstance(handle, Driven):
                handle._ask("begin")
                if handle._goal is None or self._until is not None:
                    handle._aim(self._until if self._is_short_of_goal() else FOR_EVER, paused=True)
                handle._by_button = True
                handle._tell(self._panel.say)
            if (source := self._panel.source.value) in self._outline["spectra"]:
                handle._ask("spectrum", name=source)
            return f"Running from step {handle.resume().step}."

    def _halt(self, why: str) -> str:
        """Pause a run that a dashboard has set going. A job, or a cell's run, is not ours."""
        handle = self._handle
        if isinstance(handle, Driven) and handle._by_button and handle._is_running:
            return f"{why}, so paused at step {handle.pause().step}."
        return ""

    def _set(self, name: str) -> str:
        text = self._panel.entry.value
        status = self._handle.set({name: text})
        self._entered = None
        return f"Set {name} = {status.settings.get(name, text):.6g} at step {status.step}."

    async def _call(self, work: Callable[[], T]) -> T:
        """What it prints or warns of goes under the pictures."""
        if not isinstance(self._handle, Local):
            return await asyncio.to_thread(work)
        said = io.StringIO()
        try:
            with redirect_stdout(said), warnings.catch_warnings():
                warnings.simplefilter("always", ModelWarning)
                warnings.showwarning = lambda message, *_, **__: self._panel.warn([str(message)])
                return work()
        finally:
            self._panel.say(said.getvalue())

    async def _act(self, action: Callable[[], str | None]) -> None:
        caught.set(warned := list[str]())
        try:
            said = await self._call(action)
            self._panel.say(said or "")
            self._panel.warn(warned)
        except KeyboardInterrupt:
            self._panel.say("Interrupted.")
            _interrupt()
        except Exception as error:
            self._panel.say(_worded(error))

    async def _keep_up(self) -> None:
        due = 0.0
        while True:
            try:
                due = await self._take_turn(due)
            except KeyboardInterrupt:  # if a cell is awaiting something, it can land anywhere
                _interrupt()

    async def _take_turn(self, due: float) -> float:
        """Act, draw if that is `due`, and step or wait. Returns when it is next due."""
        handle = self._handle
        _hear_interrupts()
        if self._wake.is_set() or self._actions:
            due = 0.0
            self._wake.clear()
        while self._actions:
            await asyncio.sleep(self._typed + _TYPING - monotonic())
            await self._act(self._actions.pop(0))
        if self._unseen is not None and monotonic() > self._unseen + _UNSEEN:
            if not self._has_others():
                await self._act(partial(self._halt, "Its output was cleared"))
            await self._wake.wait()
            return 0.0
        if (began := monotonic()) >= due:
            self._present(await self._call(self._fetch))
            due = monotonic() + max(_REFRESH, (monotonic() - began) * (1 / _DRAWING - 1))
        if isinstance(handle, Local) and handle._is_running:
            if not self._actions:
                await self._act(partial(handle.stretch, _STRETCH))
            await asyncio.sleep(_BREATH)
            return due if handle._is_running else 0.0
        timer = self._loop.call_later(max(due - monotonic(), 0), self._wake.set)
        await self._wake.wait()
        timer.cancel()
        return due

    def _spectrum(self, source: str) -> Any:
        """What the run's probe has seen; or else, of backscatter, what the run has kept."""
        if source not in self._outline["spectra"]:
            return None
        found = self._handle._ask("spectrum", name=source).get("spectrum")
        if (found and len(found["power"])) or not self._outline["directory"]:
            return found
        from pyf3d.analysis.run import open_run

        light, _, face = source.partition("_")
        with suppress(Error):
            if face.startswith("entrance"):
                return open_run(self._outline["directory"]).fabs(light)["spectrum"]
        return found

    def _fetch(self) -> dict[str, Any]:
        """The status, and what the pictures that are out of date need."""
        handle, panel, found = self._handle, self._panel, dict[str, Any]()
        (name, part), source = panel.wanted(), panel.source.value
        style = panel.logarithmic.value, panel.shades.value
        earlier = caught.set(found.setdefault("warned", []))
        key: tuple[Any, ...]
        try:
            with handle._between_steps():
                status = found["status"] = handle.status()
                moment = status.step, status.change_count
                if self._drawn.get("history") != (key := (moment, style)):
                    found["history"] = key, handle.history
                if self._drawn.get("slice") != (key := (moment, name, part, source, style)):
                    found["slice"] = key, handle.field(name, **part), source, self._spectrum(source)
        except Exception as error:
            found["trouble"] = _worded(error)
            key = str(error), style
            if "status" not in found and self._drawn.get("history") != key:
                with suppress(Error):
                    found["history"] = key, handle.history  # of a job that has ended
        finally:
            caught.reset(earlier)
        return found

    def _draw(self, found: dict[str, Any]) -> None:
        from pyf3d.driver.console.scales import grows
        from pyf3d.steering import plots

        panel = self._panel
        if "history" in found:
            self._drawn["history"], samples = found["history"]
            panel.draw("history", plots.history(samples, self._columns, panel.logarithmic.value))
        if "slice" not in found:
            return
        self._drawn["slice"], part, source, spectrum = found["slice"]
        if not self._is_scale_chosen and "z" in part.dims:
            self._suggested = grows(abs(part.values) if part.dtype.kind == "c" else part.values)
            panel.shades.value = self._suggested
        panel.draw("slice", plots.field(part, panel.shades.value))
        if source not in self._outline["spectra"]:
            panel.draw("spectrum", plots.wavenumbers(part))
        elif spectrum is None or isinstance(spectrum, dict):
            panel.draw("spectrum", plots.frequencies(source, spectrum, self._columns[0]["unit"]))
        else:
            panel.draw("spectrum", plots.wavelengths(spectrum))

    def _present(self, found: dict[str, Any]) -> None:
        panel, trouble = self._panel, found.get("trouble", "")
        try:
            self._draw(found)
        except Exception as error:
            trouble = _worded(error)
        panel.warn([*self._handle._warned, *found["warned"]])
        if "status" in found:
            self._show(found["status"])
        else:
            panel.headline(trouble.splitlines()[0])
        if trouble != self._trouble:
            panel.say(trouble)
        self._trouble = trouble

    def _show(self, status: Status) -> None:
        panel = self._panel
        shares = (
            f"{column['label']} {100 * status.latest[column['name']]:.3g}%"
            for column in self._columns
            if column["label"] and status.latest
        )
        panel.headline("; ".join([status._headline(), *shares]))
        now = panel.setting.value, status.settings.get(panel.setting.value)
        if now != self._entered and now[1] is not None:
            self._entered, panel.entry.value = now, f"{now[1]:.6g}"

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self._panel._repr_mimebundle_(**options) | {"text/plain": "<pyf3d dashboard>"}


def _worded(error: Exception) -> str:
    return str(error) if isinstance(error, Error) else "".join(traceback.format_exception(error))


@checked_keywords
def dashboard(
    run: Any,
    *,
    until: float | str | None = None,
    field: str | None = None,
    spectrum: str | None = None,
) -> Dashboard:
    """A live view of a run, with controls, to end a Jupyter cell with. Not collective.

    run: a Simulation, one from `Cluster.simulation`, a job from `attach`, or a job's directory.
    until: start a simulation now, and run it to this time, in ps or with a unit. Otherwise its Run
        button steps until it is paused. One with a checkpoint opens there.
    field, spectrum: the field to slice at first, and the one whose spectrum is shown.

    The slice has up to 512 x 512 points, and shows the modulus of a complex field. The spectrum is
    that of the slice's wavenumbers, or of the frequencies of a complex field on a face, over the
    last 512 steps at 64 points. Those frequencies are recorded only while a dashboard asks for
    them; until then, backscatter shows the spectrum in the run's directory.

    If the notebook's cells made sets or edits in the checkpointed run, the dashboard waits for
    those cells to be run again. Several dashboards of one simulation share its controls, and
    running a dashboard's cell again closes the earlier one. A run that a dashboard started is
    paused if the kernel is interrupted, or if the output of its last dashboard is cleared. A job,
    or a run from `start`, goes on. Closing the browser stops nothing.

    For example, ``dashboard(sim, until=40, field="sbs_intensity")``.
    """
    if not find_spec("ipywidgets"):
        needs_extra("pf.dashboard")
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        raise RunError(
            "pf.dashboard works only in Jupyter. From a terminal, use `pyf3d status RUN`."
        ) from None
    handle = Local.of(run) if isinstance(run, Driver) else run
    handle = attach(run) if isinstance(run, str | os.PathLike) else handle
    if not isinstance(handle, Handle):
        raise InputError(f"dashboard takes a simulation, a job or a job's directory, not {run!r}.")
    if until is not None and not isinstance(handle, Driven):
        raise InputError("dashboard: a job runs as far as its deck says. Leave `until` out.")
    return Dashboard(handle, until, field, spectrum)
