"""The driver in one process, on the toy physics."""

import json
import os
import random
import signal
import subprocess
import sys

import numpy as np
import pytest
from support.toy import contents, every_step, toy

import pyf3d as pf
from pyf3d.driver import fields
from pyf3d.driver.hook import Hook
from pyf3d.driver.job.life_cycle import Phase
from pyf3d.driver.restart.checkpoint import daly_interval
from pyf3d.driver.schedules import Due
from pyf3d.parallel.box import Box


def steps_of(sim):
    return sim.history.sizes["time"]


@pytest.mark.parametrize(
    ("until", "steps"), [(0, 0), (0.3, 3), (0.3 + 5e-8, 3), (0.3 + 2e-7, 4), ("250 fs", 3)]
)
def test_run_stops_at_the_first_step_that_reaches_until(until, steps):
    sim = toy()
    sim.run(until)
    assert steps_of(sim) == steps
    assert sim.time == steps * sim.dt


@pytest.mark.parametrize("seed", range(10))
def test_schedules_fire_at_the_right_steps_however_the_run_is_cut(seed):
    chance = random.Random(seed)
    tenths, count = chance.choice([3, 7, 10, 25, 30, 64]), chance.randint(1, 9)
    by_time, by_steps = [], []
    sim = toy()
    sim.add(pf.Callback(lambda sim: by_time.append(steps_of(sim)), every=tenths / 100))
    sim.add(pf.Callback(lambda sim: by_steps.append(steps_of(sim)), every=pf.Steps(count)))
    while steps_of(sim) < 60:
        sim.step(min(chance.randint(0, 12), 60 - steps_of(sim)))
    assert by_time == [n for n in range(1, 61) if 10 * n // tenths > 10 * (n - 1) // tenths]
    assert by_steps == list(range(count, 61, count))


def test_steps_are_taken_in_chunks_and_wall_time_schedules_cut_them():
    sim = toy()
    sim.step(3000)
    assert len(sim._solver.calls) < 100
    seen = []
    sim = toy(pause=0.01)
    sim.add(pf.Callback(lambda sim: seen.append(steps_of(sim)), every=pf.WallTime("50 ms")))
    sim.step(30)
    assert max(np.diff([0, *seen])) <= 10  # five steps take at least the interval


def test_a_hook_ends_chunks_and_acts_after_the_callbacks_of_its_step():
    seen = []

    class EveryThird(Hook):
        def before_chunk(self):
            return Due(step=(sim._solver.step // 3 + 1) * 3)

        def after_chunk(self, news):
            if sim._solver.step % 3 == 0:
                seen.append(("hook", sim._solver.step, news.arrived))
            return news

    sim = toy()
    sim.add(pf.Callback(lambda sim: seen.append(("callback", sim._solver.step)), pf.Steps(6)))
    sim._started()._hooks.append(EveryThird())
    sim.step(9)
    assert seen == [("hook", 3, False), ("callback", 6), ("hook", 6, False), ("hook", 9, True)]


def test_a_run_goes_through_its_phases_and_stays_closed(tmp_path):
    def fail_once(sim):
        if sim._solver.step == 2:
            raise ZeroDivisionError

    sim = toy(directory=tmp_path)
    sim.add(pf.Callback(fail_once, pf.Steps(1)))
    life = sim._started().life
    assert life.phase is Phase.NEW
    with pytest.raises(ZeroDivisionError):
        sim.step(3)
    assert life.phase is Phase.MID_STEP and not life.in_call
    sim.step()
    assert life.phase is Phase.UNFINISHED
    sim.run(until=1)
    assert life.phase is Phase.FINISHED
    sim.close()
    life.enter(Phase.UNFINISHED)
    assert life.phase is Phase.CLOSED


def test_fields_have_coordinates_and_change_only_by_an_edit_that_ends_well():
    sim = toy()
    before = sim.gather("u")
    assert (before.dims, before.units, before.z.units) == (("z", "y", "x"), "kg", "um")
    assert list(sim.state) == ["u", "twice"]
    with pytest.raises(ValueError, match="read-only"):
        sim.state["u"].values[0] = 0
    with pytest.raises(ZeroDivisionError), sim.edit("u") as u:
        u[...] = 0
        raise ZeroDivisionError
    assert sim.state["u"].identical(before)
    with sim.edit("u") as u:
        u *= u.z / 10
    np.testing.assert_array_equal(sim.state["twice"], 2 * before * (before.z / 10))


def test_pieces_of_a_gather_tile_the_box_and_fit_a_message():
    box = Box((3, 0, 5), (6, 20001, 30006))
    pieces = list(box.pieces(fields._MESSAGE // 8))
    assert sum(piece.size for piece in pieces) == box.size
    assert max(piece.size for piece in pieces) * 8 < 2**31 < box.size * 8
    assert all(a.overlap(b).size == 0 for n, a in enumerate(pieces) for b in pieces[:n])


def test_history_is_a_read_only_dataset_that_later_steps_leave_alone():
    sim = toy()
    sim.step(3)
    early = sim.history
    copy = early.copy(deep=True)
    with pytest.raises(ValueError, match="read-only"):
        early["peak"].values[0] = 0
    early["extra"] = early["peak"]
    assert sim.history.identical(copy)
    sim.step(50)
    assert sim.history.isel(time=slice(3)).identical(early.drop_vars("extra"))
    assert (sim.history.time.units, sim.history["tally"].units) == ("ps", "J")


def step_inside_edit(sim):
    with sim.edit("u"):
        sim.step()


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda sim: sim.histroy, "'history'"),
        (lambda sim: setattr(sim, "tmie", 3), "'time'"),
        (lambda sim: setattr(sim, "dt", 3), "sim.set"),
        (lambda sim: sim.run(untl=3), "'until'"),
        (lambda sim: sim.run(-1), "negative"),
        (lambda sim: sim.run(float("nan")), "finite"),
        (lambda sim: sim.run("3 um"), "until"),
        (lambda sim: sim.step(1.5), "whole number"),
        (lambda sim: sim.gather("twise"), "'twice'"),
        (lambda sim: sim.state["U"], "'u'"),
        (lambda sim: sim.state.__setitem__("u", 0), "sim.edit"),
        (lambda sim: sim.edit("twice").__enter__(), "These can be: u"),
        (step_inside_edit, "inside"),
        (lambda sim: sim.set("rate"), "takes a dict"),
        (lambda sim: sim.add(print), "Callback"),
        (lambda sim: sim.add(pf.Checkpoint(every=1)), "directory"),
        (lambda sim: (sim.add(every_step(lambda sim: sim.step())), sim.step()), "callback"),
        (lambda sim: (sim.close(), sim.step()), "closed"),
        (lambda sim: pf.Callback(lambda: 0, every=1), "one argument"),
        (lambda sim: pf.Callback(print, every=0), "above zero"),
        (lambda sim: pf.Steps(0), "at least 1"),
        (lambda sim: pf.WallTime("3 um"), "WallTime"),
        (lambda sim: pf.Checkpoint(evry=1), "'every'"),
        (lambda sim: pf.Checkpoint(keep=0), "keep"),
        (lambda sim: toy(restart="frseh"), "'fresh'"),
        (lambda sim: toy(directory=""), "directory"),
        (lambda sim: toy(ranks=4), "3 values"),
        (lambda sim: toy(threads=0), "threads"),
        (lambda sim: toy(random_seed=-1), "random_seed"),
        (lambda sim: toy(filesystem="lustr").step(), "'lustre'"),
        (lambda sim: toy(allow_changes=["map.rat"]).step(), "'map.rate'"),
    ],
)
def test_mistakes_are_named(mistake, words):
    with pytest.raises(pf.Error, match=words):
        mistake(toy())


def test_a_run_until_the_past_warns():
    sim = toy()
    sim.run(1)
    with pytest.warns(pf.ModelWarning, match="not a duration"):
        sim.run(0.5)
    assert steps_of(sim) == 10


def test_threads_come_from_the_deck_then_the_environment_then_the_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3,2")
    assert (toy(threads=5)._solver.threads, toy()._solver.threads) == (5, 3)
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(6), raising=False)
    monkeypatch.setattr("pyf3d.parallel.job.host.core_quota", lambda: 64.0)
    assert toy()._solver.threads == 6


def test_nothing_is_written_before_the_first_step_or_without_a_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sim = toy(directory="run")
    sim.add(pf.Checkpoint(every=1))
    assert (sim.dt, sim.state["u"].size, steps_of(sim)) == (0.1, 42, 0)
    sim.close()
    toy().run(1)
    assert os.listdir() == []


def test_a_run_reports_once_and_many_short_calls_stay_quiet(tmp_path, capsys):
    with toy(directory=tmp_path) as sim:
        sim.run(1)
        said = capsys.readouterr().out
        for words in ("A logistic map", "peak 9", "Tally", "ns per zone-step", str(tmp_path)):
            assert said.count(words) == 1
        assert "\r" not in said
        for n in range(11, 211):
            sim.run(n / 10)
        for _ in range(200):
            sim.step()
    assert len(capsys.readouterr().out.splitlines()) < 40
    assert len(os.listdir(tmp_path / "history")) < 40
    assert (tmp_path / "summary.png").read_text() == "410 steps"


def test_a_terminal_gets_a_bar_that_fits(monkeypatch, capsys):
    monkeypatch.setenv("PYF3D_TERMINAL", "60")
    monkeypatch.setenv("TERM", "xterm")
    toy().run(1)
    bars = capsys.readouterr().out.split("\n")[1].split("\r")[1:]
    assert bars[-1].startswith("100% |")
    assert all("left" in bar and "peak" in bar and len(bar) < 60 for bar in bars)


def test_the_directory_follows_the_run_and_survives_a_move(tmp_path):
    lengths = []
    with toy(directory=tmp_path / "a") as sim:
        sim.add(every_step(lambda sim: lengths.append(steps_of(pf.open_run(tmp_path / "a")))))
        sim.step(3)
        sim.set({"rate": "3.7"})
        sim.step(2)
        assert pf.open_run(tmp_path / "a").status == "running"
    assert lengths == [1, 2, 3, 4, 5]
    run = pf.open_run((tmp_path / "a").rename(tmp_path / "b"))
    assert run.history.identical(sim.history)
    assert [(change["step"], change["settings"]) for change in run.changes] == [(3, {"rate": 3.7})]
    assert run.launches[0]["versions"]["pyf3d"] == pf.__version__
    assert (run.status, (run.directory / "pyf3d.lock").exists()) == ("finished", False)
    with pytest.raises(pf.Error, match="holds the runs b"):
        pf.open_run(tmp_path)


@pytest.mark.parametrize("fault", ["cut", "altered", "first missing", "last missing", "newer"])
def test_a_damaged_history_is_named(tmp_path, fault):
    with toy(directory=tmp_path) as sim:
        sim.run(1)
        sim.run(2)
    first, *_, last = sorted((tmp_path / "history").iterdir())
    data, named = first.read_bytes(), first.name[:14]
    if fault == "cut":
        first.write_bytes(data[:-30])
    elif fault == "altered":
        value = sim.history["peak"].values[0].tobytes()
        first.write_bytes(data.replace(value, bytes(8)))
    elif fault == "first missing":
        first.unlink()
    elif fault == "last missing":
        last.unlink()
        named = last.name[:14]
    else:
        record = json.loads((tmp_path / "run.json").read_text())
        (tmp_path / "run.json").write_text(json.dumps(record | {"version": 2}))
        named = "newer pyf3d"
    with pytest.raises(pf.Error, match=named):
        _ = pf.open_run(tmp_path).history


@pytest.mark.parametrize("name", ["summary.png", "run.json", "history/notes.txt"])
def test_foreign_files_are_never_written_over(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    (tmp_path / "deck.py").write_text("also mine")
    before = contents(tmp_path)
    with pytest.raises(pf.Error, match="rate"):  # the deck's own faults come first
        toy(rate=5, directory=tmp_path).step()
    with pytest.raises(pf.Error, match="would write over"):
        toy(directory=tmp_path).step()
    assert contents(tmp_path) == before
    toy(directory=tmp_path, restart="fresh").run(1)
    assert (tmp_path / "set-aside/0001" / name).read_text() == "mine"
    assert (tmp_path / "deck.py").read_text() == "also mine"
    with pytest.raises(pf.Error, match="is a file"):
        toy(directory=tmp_path / "deck.py" / "run").step()


def test_fresh_sets_the_whole_run_aside_but_not_for_a_bad_deck(tmp_path):
    toy(directory=tmp_path).run(1)
    before = contents(tmp_path)
    bad = toy(directory=tmp_path, restart="fresh")
    bad.add(pf.Snapshot(["v"], every=1))
    with pytest.raises(pf.Error, match="no field 'v'"):
        bad.run(1)
    assert contents(tmp_path) == before
    toy(rate=3.5, directory=tmp_path, restart="fresh").run(0.5)
    assert contents(tmp_path / "set-aside/0001") == before
    assert steps_of(pf.open_run(tmp_path)) == 5


def test_a_run_of_no_steps_dumps_its_start_and_a_dropped_run_frees_its_directory(tmp_path):
    sim = toy(directory=tmp_path)
    sim.add(pf.Snapshot(["u"], every=1))
    sim.run(0)
    np.testing.assert_array_equal(pf.open_run(tmp_path).field("u", 0), sim.state["u"])
    sim.run(1)
    assert (tmp_path / "pyf3d.lock").exists()
    del sim
    assert not (tmp_path / "pyf3d.lock").exists()


def test_a_history_that_cannot_be_saved_stops_the_run(tmp_path):
    sim = toy(directory=tmp_path, pause=0.01)
    sim.step()
    (tmp_path / "history").write_text("in the way")
    with pytest.raises(pf.Error, match=r"Cannot make the directory.*history"), sim:
        sim.run(1000)
    assert steps_of(sim) < 10000


def test_a_rerun_cell_takes_over_its_own_lock_and_loses_no_step(tmp_path):
    old = toy(directory=tmp_path)
    old.step(7)
    new = toy(directory=tmp_path)
    new.run(1)
    assert sum(new._solver.calls) == 3
    with pytest.raises(pf.Error, match="taken over"):
        old.step()


def lock_of(folder, **holder):
    from pyf3d.io.run_directory.lock import this_host

    usual = {"host": this_host(), "user": os.getuid(), "token": "t", "processes": [[1, "0"]]}
    (folder / "pyf3d.lock").write_text(json.dumps(usual | holder))


def test_a_lock_from_another_host_holds_while_it_beats_and_then_expires(tmp_path, monkeypatch):
    monkeypatch.setattr("pyf3d.io.run_directory.lock.EXPIRY", 1.0)
    lock_of(tmp_path, host="node17 elsewhere")
    beat = "import os, time\nprint(flush=True)\nwhile 1: os.utime('pyf3d.lock'); time.sleep(0.02)"
    with subprocess.Popen([sys.executable, "-c", beat], cwd=tmp_path, stdout=-1) as holder:
        try:
            holder.stdout.readline()
            with pytest.raises(pf.Error, match=r"in use.*node17"):
                toy(directory=tmp_path, restart="fresh").step()
        finally:
            holder.kill()
    toy(directory=tmp_path).run(1)
    assert steps_of(pf.open_run(tmp_path)) == 10


def test_a_lock_whose_process_id_was_reused_has_expired(tmp_path):
    lock_of(tmp_path, processes=[[os.getppid(), "1"]])
    toy(directory=tmp_path).run(1)
    assert steps_of(pf.open_run(tmp_path)) == 10


def test_a_run_that_has_lost_its_lock_writes_no_more(tmp_path):
    sim = toy(directory=tmp_path)
    sim.run(1)
    lock_of(tmp_path, host="node17")
    with pytest.raises(pf.Error, match="lost its lock"):
        sim.run(2)
    sim.close()
    assert steps_of(pf.open_run(tmp_path)) == 10
    assert "node17" in (tmp_path / "pyf3d.lock").read_text()


def test_an_interrupt_stops_at_the_end_of_a_step_and_the_run_carries_on_exactly():
    handler, reference, sim = signal.getsignal(signal.SIGINT), toy(), toy()
    reference.run(2)
    sim.add(every_step(lambda sim: steps_of(sim) == 4 and signal.raise_signal(signal.SIGINT)))
    with pytest.raises(KeyboardInterrupt):
        sim.run(2)
    assert steps_of(sim) in (4, 5)
    sim.run(2)
    assert sim.history.identical(reference.history)
    assert signal.getsignal(signal.SIGINT) is handler


@pytest.mark.parametrize(("cost", "mtbf"), [(1, 86400), (60, 3600), (300, 900)])
def test_dalys_interval_minimises_the_expected_run_time(cost, mtbf):
    intervals = np.geomspace(1, 2 * mtbf, 100000)
    best = intervals[np.argmin(np.expm1((intervals + cost) / mtbf) / intervals)]
    assert daly_interval(cost, mtbf) == pytest.approx(best, rel=0.005)
