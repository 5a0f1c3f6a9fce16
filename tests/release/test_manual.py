"""What the manual shows is what the product does."""

import re
import shlex
import sys
from importlib.metadata import version

import numpy as np
import pytest
import validation_pictures
import validation_tables
from matplotlib.figure import Figure
from support.ranks import BIN, ROOT, run_command, run_script

import pyf3d as pf
from pyf3d import cli


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def typed(script, folder):
    """Runs a page's shell commands, with pyf3d on the path."""
    result = run_command(["bash", "-ec", f'PATH="{BIN}:$PATH"\n{script}'], folder, 150)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def test_the_readme_shows_the_deck_that_pyf3d_new_copies():
    assert (ROOT / "decks" / "first_run.py").read_text().endswith(blocks("README.md", "python")[0])


def test_a_commands_help_ends_with_the_details_that_the_reference_gives(capsys):
    with pytest.raises(SystemExit):
        cli.main(["check", "--help"])
    last = " ".join(capsys.readouterr().out.split("\n\n")[-1].split())
    assert "Warnings leave the exit status 0." in last
    assert last.replace("*", r"\*") in (ROOT / "docs/reference.md").read_text()


def test_every_record_of_the_version_agrees():
    cited = re.search(r"^version: (.*)", (ROOT / "CITATION.cff").read_text(), re.MULTILINE)[1]
    assert cited == version("pyf3d-lpi") == pf.__version__


def test_the_validation_page_sums_up_its_record():
    record = validation_tables.recorded()
    assert validation_tables.PAGE.read_text() == validation_tables.page(record)


@pytest.mark.slow
def test_the_validation_pages_picture_of_cbet_has_its_runs_on_the_curve():
    panels = Figure().subplots(1, 2)
    validation_pictures.cbet(*panels)
    for curve, runs in (axes.lines for axes in panels):
        expected = np.interp(runs.get_xdata(), *curve.get_data())
        assert runs.get_ydata() == pytest.approx(expected, abs=0.025 * curve.get_ydata().max())


def printed_by(page, capsys):
    """The last number that a page's first deck prints."""
    exec(blocks(page, "python")[0], {})
    return float(capsys.readouterr().out.split()[-1])


def test_the_seed_of_the_kinetic_page_traps_electrons(capsys):
    assert 0 < printed_by("docs/kinetic.md", capsys) < 0.9


def test_the_speckles_of_the_flow_page_dig_channels(capsys):
    assert 0.08 < printed_by("docs/flow.md", capsys) < 0.098


def test_the_plasma_pages_table_reads_as_it_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lineout.csv").write_text(blocks("docs/plasma.md", "text")[0])
    deck = {}
    exec(blocks("docs/plasma.md", "python")[0], deck)
    grid, beam = pf.Grid((10, 10, 1000), (1, 1, 5)), pf.Beam(0.351, 1e14)
    for plasma, Te, uz in (("plasma", 2.0, -0.3), ("from_a_file", 2.85, -0.715)):
        sim = pf.Simulation(grid, deck[plasma], [beam])
        middle = [float(sim.gather(name).sel(z=500).squeeze()) for name in ("Te", "uz")]
        assert middle == pytest.approx([Te, uz], rel=1e-5)


@pytest.mark.slow
def test_the_first_run_prints_what_its_page_says(tmp_path):
    page = "docs/first-run.md"
    run, report, *again = (text for text in blocks(page, "sh") if text.startswith("pyf3d"))
    result = typed(run + report, tmp_path)
    assert result.stderr == ""
    number = r"\d[\d.]*(?:e[-+]\d+)?"
    for line in blocks(page, "text")[0].splitlines():
        pattern = f"({number})".join(r"\s+".join(map(re.escape, re.split(r"\s+", words)))
                                     for words in re.split(number, line))  # fmt: skip
        found = [float(text) for text in re.search(pattern, result.stdout).groups()]
        assert found == pytest.approx([float(text) for text in re.findall(number, line)], rel=0.02)
    (tmp_path / "look.py").write_text(blocks(page, "python")[0])
    longer, fresh = again
    shorter = f"{fresh.strip()} --set until=0.5"
    result = typed(f"{sys.executable} look.py\n{longer}{shorter}", tmp_path)
    assert "Resuming" in result.stdout
    for name in ("sbs.png", "runs/first_run/set-aside/0001/summary.png"):
        assert (tmp_path / name).read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_the_example_package_diffuses_and_resumes_on_other_ranks(tmp_path):
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    assert "Resuming" in typed(blocks("docs/extending.md", "sh")[1], tmp_path).stdout
    run = pf.open_run(tmp_path / "runs" / "diffusion")
    (change,) = run.changes
    time, u = run.history.time.values, run.field("u", time=0.02)
    share = np.where(time <= change["time"], 1 / 6, 1 / 12)  # D dt / dz^2
    decay = np.cumprod(1 - 4 * share * np.sin(np.pi / 32) ** 2)  # of the one mode, step by step
    np.testing.assert_allclose(run.history["variance"], decay**2 / 2, rtol=1e-12)
    np.testing.assert_allclose(u.squeeze(), np.sin(2 * np.pi * u.z) * decay[-1], atol=1e-12)


@pytest.mark.slow
def test_the_page_on_decks_builds_up_one_deck_that_runs(tmp_path):
    result = run_script("\n".join(blocks("docs/decks.md", "python")), tmp_path)
    assert result.returncode == 0, result.stderr
    run = pf.open_run(tmp_path / "runs" / "ramp")
    assert [change["time"] for change in run.changes[:2]] == pytest.approx([10, 10], abs=0.1)
    assert float(run.history.time[-1]) == pytest.approx(14, abs=0.1)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The SBS power has fewer than 10 independent samples")
def test_the_page_on_results_works_on_the_first_run(tmp_path, monkeypatch):
    page = "docs/results.md"
    typed("pyf3d new deck.py; pyf3d run deck.py", tmp_path)
    monkeypatch.chdir(tmp_path)
    opening, _, fields, spectrum, _ = blocks(page, "python")
    names = {}
    for block in (opening, fields, spectrum):
        exec(block + "\nimport matplotlib.pyplot; matplotlib.pyplot.close('all')", names)
    assert names["peaks"].dims == ("time",)
    (tmp_path / "fabs.csv").write_text(blocks(page, "text")[0])
    lines = "".join(blocks(page, "sh")).splitlines()
    for line in (line for line in lines if "runs/first_run" in line):
        assert cli.main(shlex.split(line, comments=True)[1:]) == 0, line
    made = {path.suffix for path in [*tmp_path.glob("*"), *tmp_path.glob("fields/*")]}
    assert made >= {".png", ".gif", ".csv", ".xmf"}
