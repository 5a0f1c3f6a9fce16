"""Each notebook in a real kernel. A last cell checks that what it teaches is true."""

import nbclient
import nbformat
import pytest
from support.ranks import ROOT, environment

CLAIMS = {
    "first_run": """
        shares = sim.history["sbs_reflectivity"]
        assert shares.sel(time=slice(20, 25)).mean() > 0.05 and shares[-1] < 1e-4
    """,
    "sbs_burst": """
        (strong, bright), (weak, dim), (back, _) = map(late_means, tries.values())
        assert 0.28 < strong < 0.4 and weak < strong / 4 and dim > 0.65 * bright
        assert erased.history["sbs_reflectivity"].sel(time=slice(sim.time, None)).min() < 0.025
        assert back > 0.8 * strong
        assert 0.01 < held.history["sbs_reflectivity"].sel(time=slice(30, None)).mean() < 0.04
    """,
    "tuning_the_shift": """
        assert before > 1.15 and abs(balance[-10:].mean() - 1) < 0.03
        assert abs(sim.user["shift"] - predicted) < 0.3
    """,
    "parallel_run": """
        np.testing.assert_allclose(above[:9], np.exp(-levels[:9]), rtol=0.2)
        assert speckled > 10 * plane
    """,
    "attach_to_a_job": """
        np.testing.assert_allclose(gains, theory, rtol=0.03)
        assert stopped.ranks == 2 and launcher.returncode == 0
        assert again.history.identical(pf.open_run("runs/amplifier").history)
    """,
    "mixing": """
        assert abs(rate / 1.5746 - 1) < 0.01
        assert abs(sim.history["energy_error"]).max() < 0.01 and sim.history["mixedness"][-1] > 0.8
    """,
    "reading_results": """
        assert abs(total - 1) < 0.01
        resonance = float(sim.gain_spectrum("sbs").idxmax()) / 0.351 - 1
        assert abs(red_shift / resonance - 1) < 0.03
    """,
}
ON_RANKS = {"parallel_run", "attach_to_a_job"}
# Their second pass meets what the first has left: a job, or a finished run.
TWICE_IN_CI = {"attach_to_a_job", "reading_results"}
WIDGETS = "application/vnd.jupyter.widget-state+json"
NOTEBOOKS = sorted(path.stem for path in (ROOT / "notebooks").glob("*.ipynb"))


def test_every_claim_has_its_notebook():
    assert set(CLAIMS) <= set(NOTEBOOKS)


def execute(notebook, folder, **options):
    client = nbclient.NotebookClient(notebook, **{"timeout": 300, **options})
    client.km = client.create_kernel_manager()
    client.km.transport, client.km.ip = "ipc", str(folder / "kernel")
    client.execute(cwd=str(folder), env=environment(), cleanup_kc=True)
    nbformat.write(notebook, folder / "executed.ipynb")
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@pytest.mark.slow
def test_an_interrupted_kernel_stops_after_a_step_and_carries_on_exactly(tmp_path):
    cells = [
        f"import sys; sys.path.append({str(ROOT / 'tests')!r})",
        """
        from support.cases import line, pf, simulation

        sim, whole = (simulation(line(300, 4096), [pf.SBS()], planes_per_step=1) for _ in "ab")
        sim.step()
        """,
        "sim.run(until=1e6)",
        """
        sim.step(50)
        whole.run(until=sim.time)
        assert sim.history.identical(whole.history)
        assert sim.state["ion_wave"].identical(whole.state["ion_wave"])
        """,
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    endless = notebook.cells[2]
    endless.metadata["tags"] = ["raises-exception"]
    patience = {"timeout_func": lambda cell: 2 if cell is endless else 120}
    outputs = execute(notebook, tmp_path, interrupt_on_timeout=True, **patience)
    assert [output["ename"] for output in outputs if "ename" in output] == ["KeyboardInterrupt"]
    assert any("Stopped by Ctrl-C at step" in output.get("text", "") for output in outputs)


def run_passes(name, folder, count):
    """Its cells are repeated, with the claim after each pass."""
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
    sources = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    sources = [*sources, CLAIMS.get(name, "")]
    if name == "attach_to_a_job" and count > 1:  # it is first left while its job is paused
        pausing = next(n for n, source in enumerate(sources) if "job.pause()" in source)
        sources = sources[: pausing + 1] + sources * (count - 1)
    else:
        sources *= count
    notebook.cells = list(map(nbformat.v4.new_code_cell, sources))
    outputs = execute(notebook, folder)
    assert any("image/png" in output.get("data", {}) for output in outputs)
    texts = [out.get("text", "").replace("\nWarnings\n", "") for out in outputs]  # check's heading
    assert [text for text in texts if "Warning" in text] == []
    widgets = notebook.metadata.get("widgets", {}).get(WIDGETS, {}).get("state", {})
    pictures = [each for each in widgets.values() if each["model_name"] == "ImageModel"]
    assert len(pictures) == 3 * sum("pf.dashboard(" in source for source in sources)
    assert all(any(part["data"] for part in each.get("buffers", ())) for each in pictures)


def each_notebook(names):
    marked = [pytest.param(name, marks=[pytest.mark.ranks] * (name in ON_RANKS)) for name in names]
    return pytest.mark.parametrize("name", marked)


@pytest.mark.slow
@pytest.mark.timeout(600)
@each_notebook(NOTEBOOKS)
def test_the_notebook_runs_in_a_real_kernel(name, tmp_path):
    run_passes(name, tmp_path, 2 if name in TWICE_IN_CI else 1)


@pytest.mark.thorough
@pytest.mark.timeout(1200)
@each_notebook([name for name in NOTEBOOKS if name not in TWICE_IN_CI or name in ON_RANKS])
def test_the_notebook_runs_twice_in_one_kernel(name, tmp_path):
    run_passes(name, tmp_path, 3 if name in TWICE_IN_CI else 2)
