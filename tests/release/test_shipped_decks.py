"""The main deck and the manual's, as a user runs them."""

import re

import pytest
from support.ranks import BIN, ROOT, run_command, run_script

import pyf3d as pf

DECK = ROOT / "decks" / "speckled_beam.py"


def small(*settings):
    settings = ["across=16", "width=22", "along=128", "until=1", *settings]
    return [word for setting in settings for word in ("--set", setting)]


def succeeds(command, folder, timeout=120):
    result = run_command(command, folder, timeout)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def assert_ran(folder, result):
    history = pf.open_run(folder / "runs" / "speckled_beam").history
    assert history["sbs_reflectivity"][-1] > 0
    assert history["srs_reflectivity"][-1] > 0
    assert abs(history["energy_error"]).max() < 1e-3
    assert (folder / "runs/speckled_beam/summary.png").read_bytes().startswith(b"\x89PNG")
    for words in ("SBS reflectivity", "absorbed", "ns per zone-step", "runs/speckled_beam"):
        assert words in result.stdout
    return history


def test_the_main_deck_on_a_real_corona(real_data, tmp_path):
    corona = small(f"profile={real_data / 'corona_lineout.csv'}", "length=1000", "until=4")
    result = succeeds([BIN / "pyf3d", "run", DECK, "-n", "2", *corona], tmp_path)
    assert assert_ran(tmp_path, result)["transmission"][-1] > 0.7
    assert "SRS 3 " in result.stdout  # a corona spreads it far beyond one envelope
    assert "SRS has gain up to" not in result.stderr


@pytest.mark.thorough
@pytest.mark.timeout(600)
def test_the_main_deck_grows_backscatter_from_noise(tmp_path):
    result = succeeds([BIN / "pyf3d", "run", DECK, "-n", "2"], tmp_path, 500)
    history = assert_ran(tmp_path, result)
    backscatter = history["sbs_reflectivity"] + history["srs_reflectivity"]
    assert backscatter.sel(time=0.5, method="nearest") < 1e-6
    assert backscatter.sel(time=slice(12, None)).mean() > 0.05
    assert result.stderr == ""


@pytest.mark.slow
def test_the_manuals_first_deck_runs(tmp_path):
    deck = re.search(r"```python\n(.*?)```", (ROOT / "docs/model.md").read_text(), re.DOTALL)[1]
    assert "SBS reflectivity" in run_script(deck, tmp_path).stdout
