"""Analysis follows the run's table of waves, whatever the waves and their processes are called."""

import csv
import json
import random
import shutil
from contextlib import suppress
from copy import deepcopy

import pytest
from msgspec import structs
from support.fuzzing import altered
from support.measured_runs import SEED, approx, run_of, seeded

import pyf3d as pf
from pyf3d.analysis.laser_run import waves_of
from pyf3d.study.scan import results, written
from pyf3d.study.scan.cases import Scan
from pyf3d.study.scan.tabulation import Tabulation

pytestmark = pytest.mark.filterwarnings("ignore::pyf3d.errors.ModelWarning")

LASER = {"name": "laser", "title": "laser", "column": "transmission"}
ECHO = {"name": "echo7", "title": "echo SBS", "column": "echo_back"}
GLOW = {"name": "glow", "title": "glow", "column": "glow_through"}
SRS = {"name": "srs", "title": "SRS", "column": "srs_reflectivity"}
SRS1 = {"name": "srs1", "title": "SRS 1", "column": "srs1_reflectivity"}
SRS2 = {"name": "srs2", "title": "SRS 2", "column": "srs2_reflectivity"}
RENAMED_COLUMNS = {
    "sbs_reflectivity": "echo_back",
    "sbs_reflectivity_in_lens": "echo_back_in_lens",
    "forward_srs_transmission": "glow_through",
}


def light(wave, process, wavelength, way):
    return wave | {"process": process, "wavelength": wavelength, "carrier": [0.0, 0.0, way]}


# The waves keep the names of their dumps, which now say nothing of their processes.
TABLE = {
    "light": [
        light(LASER, LASER, 0.351, 1),
        light(ECHO | {"name": "sbs"}, ECHO, 0.3515, -1),
        light(SRS1, SRS, 0.55, -1),
        light(SRS2, SRS, 0.56, -1),
        light(GLOW | {"name": "forward_srs"}, GLOW, 0.52, 1),
    ],
    "plasma": [{"name": "ion_wave", "title": "ion wave", "kind": "ion"}],
    "couplings": [{"pump": "laser", "daughter": "sbs", "wave": "ion_wave"}],
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    kinds = [(pf.SBS, 0.3515), (pf.SRS, 0.55), (pf.SRS, 0.56), (pf.ForwardSRS, 0.52)]
    physics = [seeded(kind, wavelength, wavelength) for kind, wavelength in kinds]
    return run_of(tmp_path_factory.mktemp("waves") / "run", physics=physics)


def rewrite_launch(run, **changes):
    path = run.directory / "launches" / "0001" / "launch.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def copy(original, tmp_path):
    return pf.open_run(shutil.copytree(original.directory, tmp_path / "run"))


@pytest.fixture
def renamed(copy):
    rewrite_launch(copy, records={"waves": TABLE})
    record = json.loads((copy.directory / "run.json").read_text())
    for column in record["columns"]:
        column["name"] = RENAMED_COLUMNS.get(column["name"], column["name"])
    (copy.directory / "run.json").write_text(json.dumps(record))
    return copy


def rows_in(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def test_a_launch_without_a_table_gives_the_waves_that_it_chose(original, copy):
    """As release 0.1.0 wrote it, which had no anti-Stokes light."""
    choices = copy.launches[0]["choices"]
    del choices["wavelengths"]["anti_stokes"]
    rewrite_launch(copy, records={}, choices=choices)
    found = [(w.name, w.title, w.column, w.process.name, w.carrier) for w in waves_of(copy).light]
    assert found == [
        ("laser", "laser", "transmission", "laser", (0, 0, 1)),
        ("forward_srs", "forward SRS", "forward_srs_transmission", "forward_srs", (0, 0, 1)),
        ("sbs", "SBS", "sbs_reflectivity", "sbs", (0, 0, -1)),
        ("srs1", "SRS 1", "srs1_reflectivity", "srs", (0, 0, -1)),
        ("srs2", "SRS 2", "srs2_reflectivity", "srs", (0, 0, -1)),
    ]
    recorded = {wave for wave in waves_of(original).light if wave.name != "anti_stokes"}
    assert set(waves_of(copy).light) == {structs.replace(wave, beams=()) for wave in recorded}


def test_the_instruments_find_a_process_by_the_table(original, renamed):
    for aperture in (False, True):
        expected = original.reflectivity("sbs", aperture=aperture)
        assert renamed.reflectivity("Echo7", aperture=aperture) == expected
    assert renamed.reflectivity().value == approx(3 * SEED, rel=0.01)
    assert renamed.reflectivity("srs2") == original.reflectivity("srs2")
    assert renamed.fabs("echo7").equals(original.fabs("sbs"))
    assert renamed.nbi("echo7").equals(original.nbi("sbs"))
    assert renamed.nbi("echo7").whole_image.long_name == "echo SBS power per pixel"
    assert renamed.transmitted("glow").equals(original.transmitted("forward_srs"))
    with pytest.raises(pf.Error, match="Did you mean 'echo7'"):
        renamed.fabs("echo")
    with pytest.raises(pf.Error, match="no backscatter named 'glow'"):
        renamed.reflectivity("glow")


def test_the_balance_and_the_feedback_count_every_process(renamed, tmp_path):
    rows = rows_in(*renamed.export("balance", tmp_path / "balance.csv"))
    shares = {row["fate"]: float(row["share"]) for row in rows}
    assert shares["backscattered by echo SBS"] == approx(SEED, rel=0.01)
    assert shares["scattered forward by glow"] == approx(SEED, rel=0.01)
    assert "backscattered by SBS" not in shares
    assert shares["change of the light in the box, less seeds"] == approx(-4 * SEED, rel=0.01)
    data = renamed.export_feedback(tmp_path / "back.nc")
    assert data.sbs_power.item() == 0
    assert data.echo7_power.item() == approx(SEED * data.incident_power.item(), rel=0.01)
    assert data.backscattered_power.item() == approx(3 * data.echo7_power.item(), rel=0.01)


@pytest.mark.slow
def test_the_report_and_the_scan_have_every_process(renamed, tmp_path):
    page = renamed.report().read_text()
    assert "<h3>echo SBS</h3>" in page and "<h3>SRS</h3>" in page and "<h3>SBS" not in page

    def finished(case):
        result = results.Result(case, "finished")
        results._measure(result, str(renamed.directory), None, None)
        return result

    scan = Scan("deck.py", str(tmp_path), {"intensity": ["1", "2"]}, [], 1, False)
    text = written.write_results(
        Tabulation(scan, tmp_path, list(map(finished, scan.cases(tmp_path))))
    )
    assert "echo SBS into the lens" in text and "echo SBS stays below 0.01" in text
    row = rows_in(tmp_path / "table.csv")[0]
    assert row["sbs"] == ""
    assert float(row["echo7_aperture"]) == approx(SEED, rel=0.01)


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"records": {"waves": None}}, "Expected `object`"),
        ({"records": {"waves": {"light": []}}}, "no laser"),
        ({"records": {"waves": {"light": [light(LASER, LASER, 0.351, 0)]}}}, r"carrier\[2\]"),
        ({"records": {"waves": TABLE}}, "no column for 'sbs'"),
        ({"records": {}, "choices": {"wavelengths": {"sbs": "red"}}}, "Expected `float`"),
        ({"records": {}, "choices": {"wavelengths": {"echo": 0.4}}}, "echo"),
    ],
)
def test_a_damaged_table_is_explained(copy, changes, fault):
    rewrite_launch(copy, **changes)
    with pytest.raises(pf.Error, match=f"launch.json .* is damaged: .*{fault}"):
        copy.reflectivity()


def test_any_edit_of_the_table_gives_a_balance_or_a_clear_error(renamed, tmp_path):
    for seed in range(60):
        rewrite_launch(renamed, records={"waves": altered(random.Random(seed), deepcopy(TABLE))})
        with suppress(pf.Error):
            renamed.export("balance", tmp_path / "balance.csv")
            renamed.reflectivity()
