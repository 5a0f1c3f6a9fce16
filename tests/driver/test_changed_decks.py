"""A deck that has changed since its checkpoint is refused, or ends as a new run of it would."""

import functools
import shutil
import sys
import threading
import time
from collections import Counter, deque
from fractions import Fraction

import numpy as np
import pint
import pytest
import xarray as xr
from changed_decks import launch, trial
from scipy.interpolate import CubicSpline, interp1d
from stored_runs import FOLDER, unpack
from support.ranks import BIN, NO_PICTURE, ROOT, run_command
from support.toy import contents, every_step, toy

import pyf3d as pf

DECK = """
import numpy as np
import pyf3d as pf
p = pf.parameters(off=13.0, limit=1.0, bump=1.0, until=16.0, first=1.0, allowed="")
sim = pf.Simulation(
    grid=pf.Grid(size=(16, 16, 400), zones=(1, 1, 16)),
    plasma=pf.Plasma(ne=0.1, Te=2.0, Ti=1.0, ions={"C": 1, "H": 1}),
    beams=[pf.Beam(wavelength=0.351, intensity=9e14, pulse=lambda t: float(t < p.off))],
    physics=[pf.SBS(seed=1e-6, noise=False)],
    directory="run",
    allow_changes=p.allowed.split(),
)
def ease(s):
    if s.history["sbs_reflectivity"][-1] > p.limit:
        s.set({"beams[0].intensity": 5e14})
sim.add(pf.Callback(ease, every=0.5))
with sim.edit("Ti") as a:
    a *= p.first
sim.run(until=2.0)
with sim.edit("ne") as a:
    a *= p.bump
sim.run(until=p.until)
"""
CHANGES = {
    "off=10.5": r"beams\[0\].pulse: its values first differ between t = (9|10\.[0-4]).* and 1[01]",
    "limit=1e-3": "the callback ease, which can change the run: p.limit was 1 and is now 0.001",
    "bump=0.5": r"sim.edit\('ne'\) at step \d+: p.bump was 1 and is now 0.5",
    "first=1.1": r"sim.edit\('Ti'\) before the first step",
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    (folder / "deck.py").write_text(DECK)
    launch(folder)
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def new_run(folder, *settings):
    (new := folder.parent / "new").mkdir()
    shutil.copy(folder / "deck.py", new)
    return launch(new, settings=settings)


@pytest.mark.parametrize("until", [12, 16, 20])
@pytest.mark.parametrize("setting", CHANGES)
def test_a_changed_pulse_threshold_or_edit_is_refused_by_name(folder, setting, until):
    before = contents(folder)
    with pytest.raises(pf.Error, match=f"(?s){CHANGES[setting]}.*--fresh.*allow_changes"):
        launch(folder, settings=[setting, f"until={until}"])
    assert contents(folder) == before


def test_a_pulse_may_change_after_the_checkpoint_and_so_may_comments_and_watchers(folder):
    text = DECK.replace("float(t < p.off)", "float(t < p.off or t > 17)")
    text = text.replace("def ease(s):", '# A comment\n\ndef ease(s):\n    """Words."""  # More')
    watcher = "sim.add(pf.Callback(lambda s: print(p.until), 1), pf.Snapshot('ne', 1))\n"
    (folder / "deck.py").write_text(text.replace("sim.add(", watcher + "sim.add("))
    assert launch(folder, settings=["until=19"]) == new_run(folder, "until=19")
    assert pf.open_run(folder / "run").launches[-1]["first_step"] > 0


def test_the_record_says_which_parameters_held_for_which_steps(folder):
    allowed = "allowed=beams[0].pulse callbacks.ease edits"
    changes = ["off=10.5", "limit=0.5", "bump=0.9"]
    launch(folder, settings=[*changes, allowed, "until=18"])
    launch(folder, settings=[*changes, "until=20"])  # a change need be allowed only once
    run = pf.open_run(folder / "run")
    spans, times = run.parameter_history, run.history["time"].values
    assert [span["parameters"]["off"] for span in spans] == [13, 10.5, 10.5]
    assert [span["stop"] for span in spans] == pytest.approx([16, 18, 20], abs=times[0])
    assert [span["first_step"] for span in spans] == [1] + [s["last_step"] + 1 for s in spans[:-1]]
    assert [times[span["last_step"] - 1] for span in spans] == [span["stop"] for span in spans]
    assert run.launches[1]["allow_changes"] == ["beams[0].pulse", "callbacks.ease", "edits"]

    branch = DECK.replace(
        '"run"', f'"branch", restart="run/checkpoints/step{spans[1]["last_step"]:09d}"'
    )
    (folder / "deck.py").write_text(branch)
    launch(folder, settings=[*changes, "until=19"])
    own = pf.open_run(folder / "branch").parameter_history
    assert own[:2] == spans[:2] and own[2]["parameters"]["until"] == 19


def test_one_thing_changed_in_a_random_deck(tmp_path):
    outcomes = Counter(trial(seed, tmp_path / str(seed)) for seed in range(8))
    assert outcomes["refused"] and outcomes["resumed"]


@pytest.mark.thorough
def test_one_thing_changed_in_more_random_decks(tmp_path):
    outcomes = Counter(trial(seed, tmp_path / str(seed)) for seed in range(8, 60))
    assert len(outcomes) == 3


# The rest of the rules, on the toy physics


def play(directory, deck, value, until, **options):
    with toy(directory=directory, **options) as sim:
        deck(sim, value, until)
    return sim


def slow_down(sim, limit):
    if sim.time > limit:
        sim.set({"rate": 3.6})


def added(sim, value, until):
    sim.add([every_step(functools.partial(slow_down, limit=0.5))] if value else [])
    sim.run(until)


def removed(sim, value, until):
    added(sim, not value, until)


def rescheduled(sim, value, until):
    sim.add(pf.Callback(lambda sim: slow_down(sim, 0.5), 0.3 + value / 10))
    sim.run(until)


def reordered(sim, value, until):
    both = [every_step(lambda sim: sim.set({"rate": 3.6})), every_step(lambda s: slow_down(s, 0))]
    sim.add(both[::-1] if value else both)
    sim.run(until)


def assigned_between_calls(sim, value, until):
    limit = 9
    sim.add(every_step(lambda sim: slow_down(sim, limit)))
    sim.run(0.5)
    limit = 9 - 8.3 * value
    sim.run(until)


def kept_in_user(sim, value, until):
    sim.user["rate"] = 3.6 + value / 10
    sim.run(2.1)
    sim.set({"rate": sim.user["rate"]})
    sim.run(until + 1)


def counted_for_the_deck(sim, value, until):
    sim.add(every_step(lambda sim: sim.user.update(late=sim.time > 9 - 8.9 * value)))
    sim.run(0.5)
    if sim.user["late"]:
        sim.set({"rate": 3.6})
    sim.run(until)


def held_for_the_deck(sim, value, until):
    late = sim.user["late"] = []
    sim.add(every_step(lambda sim: sim.time > 9 - 8.9 * value and late.append(1)))
    while sim.time < until - 0.01:
        sim.step(5)
        if late:
            sim.set({"rate": 3.6})


def interpolated(sim, value, until):
    rate = interp1d([0, 9], [3.6, 3.7 + value / 10])
    sim.add(every_step(lambda sim: sim.set({"rate": float(rate(sim.time))})))
    sim.run(until)


def labelled(sim, value, until):
    shape = xr.DataArray(np.linspace(0.9, 0.99 - value / 50, 7), dims="z")
    sim.run(0.5)
    with sim.edit("u") as u:
        u *= shape
    sim.run(until)


def bound_to_the_simulation(sim, value, until):
    act = sim.set
    sim.add(every_step(lambda sim: sim.time > 9 - 8.5 * value and act({"rate": 3.6})))
    sim.run(until)


def sets_swapped(sim, value, until):
    sim.run(0.5)
    for rate in (3.6, 3.7)[:: -1 if value else 1]:
        sim.set({"rate": rate})
    sim.run(until)


def edit_left_out(sim, value, until):
    sim.run(0.5)
    if not value:
        with sim.edit("u") as u:
            u *= 0.9
    sim.run(until)


def last_edit(sim, value, until):
    for _ in range(10 * until):
        sim.step()
        if len(sim.history.time) == 20:
            with sim.edit("u") as u:
                u *= 0.9 - value / 10


STEERING = [added, removed, rescheduled, reordered, assigned_between_calls, kept_in_user]
STEERING += [counted_for_the_deck, held_for_the_deck, interpolated, labelled]
STEERING += [bound_to_the_simulation, sets_swapped, edit_left_out, last_edit]


@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
@pytest.mark.parametrize("deck", STEERING)
def test_other_steering_is_refused_and_the_same_is_extended(tmp_path, deck):
    play(tmp_path, deck, 0, 2)
    before = contents(tmp_path)
    with pytest.raises(pf.Error, match="allow_changes"):
        play(tmp_path, deck, 1, 3)
    assert contents(tmp_path) == before
    assert play(tmp_path, deck, 0, 3).history.identical(play(None, deck, 0, 3).history)
    play(tmp_path, deck, 1, 4, allow_changes=["callbacks", "edits"])


class Axes:
    def set(self, **properties):
        self.properties = properties


def plotting(sim, value, until):
    axes = Axes()
    sim.add(every_step(lambda sim: axes.set(title=f"{value} of {until}")))
    sim.run(until)


def added_at_the_checkpoint(sim, value, until):
    sim.run(2)
    added(sim, value, until)


def first_due_later(sim, value, until):
    sim.add(pf.Callback(lambda sim: slow_down(sim, value), 2.5))
    sim.run(until)


def removed_before_it_acted(sim, value, until):
    sim.add([] if value else every_step(lambda sim: slow_down(sim, 2.5)))
    sim.run(until)


def timed(sim, value, until):
    began, calls = time.monotonic(), []

    def ease(sim):
        calls.append(time.monotonic() - began)
        slow_down(sim, 0.5)

    sim.add(every_step(ease))
    while sim.time < until - 0.01:
        sim.step(5)


def guarded(sim, value, until):
    sim.run(0.5)
    if not sim.replaying:
        sim.set({"rate": 3 + float(sim.gather("u").max()) / 2})
    sim.run(until)


def normalised(sim, value, until):
    sim.run(0.5)
    with sim.edit("u") as u:
        peak = float(u.max())
    with sim.edit("u") as u:
        u *= 0.9 / peak
    sim.run(until)


HARMLESS = [plotting, added_at_the_checkpoint, first_due_later, removed_before_it_acted, timed]


@pytest.mark.parametrize("deck", [*HARMLESS, guarded, normalised])
def test_a_change_that_cannot_have_touched_the_past_is_taken(tmp_path, deck):
    play(tmp_path, deck, 0, 2)
    resumed = play(tmp_path, deck, 1, 3)
    assert sum(resumed._solver.calls) == 10
    assert resumed.history.identical(play(None, deck, 1, 3).history)


def test_a_steering_callback_that_a_callback_added_is_not_lost_in_silence(tmp_path):
    def deck(sim, value, until):
        steering = every_step(functools.partial(slow_down, limit=2.5))
        sim.add(pf.Callback(lambda sim: sim.time < 1 and sim.add(steering), 0.6))
        sim.run(until)

    play(tmp_path, deck, 0, 2)
    with pytest.raises(pf.Error, match=r"slow_down.*was added by a callback"):
        play(tmp_path, deck, 0, 3)


class Unreadable:
    def __getattribute__(self, name):
        raise RuntimeError(name)


def odd_values(scale):
    """Each holds the number, in a way of its own."""
    ring = [scale]
    ring.append(ring)
    units = pint.get_application_registry()
    return [
        ring,
        {(1, 2): {scale}},
        deque([Fraction(scale)]),
        [1] * 20 + [scale],
        np.full((300, 300), scale * 1j, np.complex64)[::2].T,
        np.array([scale, None]),
        np.array([(scale, 1)], "f4,i1"),
        np.random.default_rng(int(10 * scale)),
        xr.Dataset({"a": ("z", [scale, 2.0])}, {"z": [0, 1]}),
        units.Quantity(scale, "um"),
        pf.Beam(0.351, 1e14 * scale),
        np.vectorize(lambda t: t * scale),
        functools.cache(lambda t: t * scale),
        np.poly1d([scale, 1]),
        CubicSpline([0, 1, 2], [0, scale, 0]),
        f"a{scale}",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("number", range(16))
def test_a_change_is_seen_in_any_kind_of_value(tmp_path, number):
    def deck(sim, value, until):
        held = [odd_values(1.5 + value)[number], sys.stdout, sim, sim.comm, threading.Lock()]
        unreadable = Unreadable()
        sim.add(every_step(lambda sim: [held, unreadable] and slow_down(sim, 0.1)))
        sim.run(until)

    play(tmp_path, deck, 0, 0.2)
    with pytest.raises(pf.Error, match=r"can change the run: (held|scale)"):
        play(tmp_path, deck, 1, 0.4)
    play(tmp_path, deck, 0, 0.4)


def test_a_refusal_stands_if_the_call_is_repeated(tmp_path):
    play(tmp_path, added, 0, 2)
    sim = toy(directory=tmp_path)
    for deck in (added, lambda sim, *_: sim.run(3), lambda sim, *_: sim.step()):
        with pytest.raises(pf.Error, match="the callback slow_down"):
            deck(sim, 1, 3)


def test_a_changed_diagnostic_that_keeps_data_in_user_is_taken_with_a_warning(tmp_path):
    def counting(sim, value, until):
        seen = sim.user["seen"] = []
        sim.add(every_step(lambda sim: seen.append(value)))
        sim.run(1)
        sim.set({"rate": 3.6})
        sim.run(until)
        print(seen)

    play(tmp_path, counting, 0, 2)
    with pytest.warns(pf.ModelWarning, match="sim.user has what the earlier deck put there"):
        assert play(tmp_path, counting, 1, 3).user == {"seen": [0] * 20 + [1] * 10}


def test_following_another_runs_sets_is_a_change(tmp_path):
    def following(sim, value, until):
        sim.replay(tmp_path / f"steered{value}")
        sim.run(until)

    for value in (0, 1):
        play(tmp_path / f"steered{value}", rescheduled, value, 3)
    play(tmp_path / "run", following, 0, 2)
    with pytest.raises(pf.Error, match=r"sim.replay: only one of the two runs has sim.set"):
        play(tmp_path / "run", following, 1, 3)
    play(tmp_path / "run", following, 0, 3)


def test_a_pulse_that_a_callback_turns_down_resumes_unless_the_callback_has_changed(tmp_path):
    def deck(directory, limit, until):
        level = {"now": 1.0}
        beam = pf.Beam(0.351, 1e14, pulse=lambda t: level["now"])
        grid, plasma = pf.Grid((9, 9, 60), (1, 1, 8)), pf.Plasma(0.1, 2, 1, "H")
        with pf.Simulation(grid, plasma, [beam], directory=directory) as sim:
            sim.add(every_step(lambda sim: level.update(now=0.5 if sim.time > limit else 1.0)))
            sim.run(until)

    for name, limit in (("acted", 0.3), ("idle", 9)):
        deck(tmp_path / name, limit, 1)
        with pytest.raises(pf.Error, match=f"limit was {limit} and is now 0.5"):
            deck(tmp_path / name, 0.5, 2)
        deck(tmp_path / name, limit, 2)


@pytest.mark.parametrize("start", [0, 0.3])
@pytest.mark.parametrize("kind", ["zip", "xarray"])
def test_a_set_whose_values_do_not_show_in_the_log_is_compared(tmp_path, kind, start):
    def deck(directory, dip, until):
        times = np.linspace(0, 3, 600)
        powers = np.where(abs(times - 0.6) < 0.1, dip, 1.0)
        rows = zip(times, powers, strict=True)
        grid, plasma = pf.Grid((9, 9, 60), (1, 1, 8)), pf.Plasma(0.1, 2, 1, "H")
        with pf.Simulation(grid, plasma, pf.Beam(0.351, 1e14), directory=directory) as sim:
            if start:
                sim.run(start)
            sim.set({"beams[0].pulse": rows if kind == "zip" else xr.DataArray(list(rows))})
            sim.run(until)
        return sim.history

    deck(tmp_path, 0.5, 1)
    with pytest.raises(pf.Error, match=r"sim.set at step \d+: beams\[0\].pulse has changed"):
        deck(tmp_path, 0.6, 2)
    assert deck(tmp_path, 0.5, 2).identical(deck(None, 0.5, 2))


@pytest.mark.filterwarnings("ignore::pyf3d.ModelWarning")
def test_the_code_of_a_process_that_the_deck_adds_is_compared(tmp_path):
    text = (ROOT / "docs" / "new_process.py").read_text().replace("(8, 8, 50)", "(1, 1, 20)")
    (tmp_path / "deck.py").write_text(text)
    launch(tmp_path, settings=["until=0.2"])
    (tmp_path / "deck.py").write_text(text.replace("Seed(self.seed)", "Seed(2 * self.seed)"))
    with pytest.raises(pf.Error, match=r"physics\[1\]: the code of _couplings has changed"):
        launch(tmp_path, settings=["until=0.4"])
    (tmp_path / "deck.py").write_text(text.replace("Brillouin", "Some"))
    launch(tmp_path, settings=["until=0.4"])


# As scripts


def run(folder, *words, **options):
    result = run_command([BIN / "pyf3d", "run", "deck.py", *words], folder, **options)
    return result.returncode, " ".join((result.stdout + result.stderr).split())


SCRIPT = f"""
import os
import numpy as np
import pyf3d as pf
import own
{NO_PICTURE}
p = pf.parameters(until=1.0, late=0.9)
table = np.loadtxt("pulse.txt")
beam = pf.Beam(0.351, 1e14, pulse=lambda t: np.interp(t, *table.T))
grid = pf.Grid((9, 9, 60), (1, 1, 8))
sim = pf.Simulation(grid, pf.Plasma(0.1, 2, 1, "H"), beam, directory="run")
ranks = sim.comm.size
sim.add(pf.Callback(lambda sim: ranks and own.ease(sim), 0.2))
with sim.edit("Ti") as Ti:
    Ti *= p.late
sim.run(0.4)
with sim.edit("Te") as Te:
    Te *= np.full(Te.shape, 1.1)
if not sim.replaying:
    sim.set({{"beams[0].detuning": own.LIMIT * p.late / 10}})
sim.run(p.until)
"""
MODULE = """
LIMIT = 0.5
def ease(sim):
    if sim.time > LIMIT:
        sim.set({"beams[0].intensity": 5e13})
"""


@pytest.mark.slow
def test_a_scripts_files_and_modules_are_named_and_its_ranks_are_free(tmp_path):
    files = {"deck.py": SCRIPT, "own.py": MODULE, "pulse.txt": "0 1\n0.6 1\n0.7 0.5\n"}

    def save(name=None, old="", new=""):
        for each, text in files.items():
            (tmp_path / each).write_text(text.replace(old, new) if each == name else text)
        shutil.rmtree(tmp_path / "__pycache__", ignore_errors=True)

    save()
    assert run(tmp_path)[0] == 0
    assert list(pf.open_run(tmp_path / "run").launches[0]["opened"]) == [f"{tmp_path}/pulse.txt"]
    for edit, words, said in (
        (("pulse.txt", "0.6", "0.65"), [], "Since that run: pulse.txt has changed."),
        (("own.py", "> LIMIT", "> 1.5 * LIMIT"), ["-n", "2"], "the code of ease has changed"),
        (("deck.py", "/ 10", "/ 20"), [], "depends on sim.replaying"),
        ((), ["-n", "2", "--set", "late=0.8"], "p.late was 0.9 and is now 0.8"),
    ):
        save(*edit)
        status, text = run(tmp_path, *words)
        assert status and text.count(said) == 1, text
    save("deck.py", "sim.run(0.4)", "# A comment\nsim.run(0.4)")
    status, text = run(tmp_path, "-n", "2", "--set", "until=1.5")
    assert status == 0, text
    assert pf.open_run(tmp_path / "run").launches[-1]["first_step"] > 0


@pytest.mark.slow
def test_a_mere_repeat_resumes_though_a_callback_holds_its_process_id(tmp_path):
    deck = DECK.replace(
        "def ease(s):", "import os\nown = os.getpid()\ndef ease(s):\n    print(own)"
    )
    (tmp_path / "deck.py").write_text(
        NO_PICTURE + deck.replace("p.limit", "float(os.environ['R'])")
    )
    for limit, status in (("1", 0), ("1", 0), ("0.001", 1)):
        result = run_command([sys.executable, "deck.py"], tmp_path, env={"R": limit})
        assert result.returncode == status, result.stderr
    assert "the environment variable R has changed" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("Ti *= 1.1", "Ti *= 1.2", "sim.edit('Ti') at step 4: its text has changed"),
        ("-t / 0.1)", "-t / 0.1) * (abs(t - 0.2) > 0.02)", "beams[0].pulse: its text has changed"),
        (
            "time.sleep(p.pause)",
            "sim.set({'beams[0].detuning': 1})",
            "the callbacks that can change",
        ),
    ],
)
def test_a_run_of_the_first_release_is_held_to_its_decks_text(tmp_path, old, new, said):
    deck = unpack(FOLDER / "0.1.0" / "laser.tar.xz", tmp_path) / "deck.py"
    assert old in deck.read_text()
    deck.write_text(deck.read_text().replace(old, new))
    status, text = run(tmp_path)
    assert status and said in text, text
    spans = pf.open_run(tmp_path / "run").parameter_history
    assert [(span["first_step"], span["last_step"]) for span in spans] == [(1, 12), (13, 36)]
