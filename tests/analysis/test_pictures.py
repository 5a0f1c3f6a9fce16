"""Pictures show the growth of scattered light and every burst, and cut off no words."""

import re
from itertools import pairwise

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from support import cases

import pyf3d as pf
from pyf3d.lpi.solver import LightSolver
from pyf3d.steering import plots

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::pyf3d.errors.ModelWarning")]
DRAW = LightSolver.draw  # which the other tests switch off


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """A run in which the light that leaves outshines the falling pulse, and its pictures."""
    folder, saved, save = tmp_path_factory.mktemp("pictures"), [], Figure.savefig
    beam = cases.beam(3e15, profile=pf.PhasePlate(8), pulse=[(0, 1), (5, 1), (5.1, 0.02)])
    ramp = cases.plasma(ne=lambda x, y, z: 0.08 + 1e-4 * z)
    grid = pf.Grid((30, 30, 200), (24, 1, 48))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Figure, "savefig", lambda it, *a, **k: (saved.append(it), save(it, *a, **k)))
        patch.setattr(LightSolver, "draw", DRAW)
        with cases.simulation(grid, [pf.SBS()], ramp, beam, directory=folder) as sim:
            sim.add(pf.Snapshot(["laser_intensity", "sbs_intensity"], every=5))
            sim.run(until=5.3)
        run = pf.open_run(folder)
        columns = run._directory.identity()["columns"]
        part = sim.field("sbs_intensity", y=0)
        plots.history(run.history, columns, True)
        plots.field(part, True)
        plots.field(part, False)
        plots.field(part.isel(x=[3]), False)
        plots.wavenumbers(part)
        plots.wavelengths(run.fabs().spectrum)
    return run, saved


def test_scattered_light_is_not_mostly_black(drawn):
    run, (summary, *_) = drawn
    linear = run.plot("sbs_intensity", log=False).axes[0].images[0]
    assert np.mean(linear.norm(linear.get_array()) < 0.1) > 0.7
    for image in (summary.axes[1].images[0], run.plot("sbs_intensity").axes[0].images[0]):
        assert np.mean(image.norm(image.get_array()).filled(0) < 0.1) < 0.2
    assert run.plot("laser_intensity").axes[0].images[0].norm.vmin == 0


def test_no_burst_and_no_word_is_cut_off(drawn):
    run, (summary, *others) = drawn
    peak = float(run.history.sbs_reflectivity.max())
    assert summary.axes[2].get_ylim()[1] > peak > 2
    for figure in (summary, *others, *map(run.plot, ("history", "fabs", "sbs_intensity"))):
        (canvas := FigureCanvasAgg(figure)).draw()
        ink, (width, height) = figure.get_tightbbox(canvas.get_renderer()), figure.get_size_inches()
        assert min(ink.x0, ink.y0, width - ink.x1, height - ink.y1) > -0.01
        for axes in figure.axes:
            boxes = [tick.get_window_extent() for tick in axes.get_xticklabels() if tick.get_text()]
            assert not any(a.padded(2).overlaps(b) for a, b in pairwise(boxes))
    assert all(figure.axes[0].get_ylabel() for figure in others)


def test_the_dashboards_history_shows_each_of_two_crossing_beams(tmp_path, monkeypatch):
    saved = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: saved.append(figure))
    beams = [pf.Beam(0.351, 1e14, angle=(angle, 0)) for angle in (12, -12)]
    grid = pf.Grid((40, 40, 100), (16, 1, 16))
    with pf.Simulation(grid, cases.plasma(), beams, [pf.CBET()], directory=tmp_path) as sim:
        sim.step(3)
    plots.history(sim.history, pf.open_run(tmp_path)._directory.identity()["columns"], True)
    titles = [line.get_label() for line in saved[-1].axes[0].lines]
    assert titles == ["transmission", "transmission of laser1", "transmission of laser2"]


def test_the_report_gives_a_profiles_range_inside_the_box(drawn):
    page = drawn[0].report().read_text()
    ends = re.search(r"plasma\.ne</td><td>from (\S+) to (\S+) in the box: a function<", page)
    assert [float(end) for end in ends.groups()] == pytest.approx([0.0802, 0.0998], abs=1e-4)
    assert "function giving" not in page + drawn[0]._repr_html_()
