"""The dashboard in JupyterLab, in a real browser.

Set PYF3D_SCREENSHOT=docs/dashboard.png to renew the manual's picture.
"""

import json
import os
import re
import secrets
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import nbformat
import pytest
from support.browser import needs_browser, new_page
from support.live import wait_for
from support.ranks import environment

import pyf3d as pf

CELL = """import pyf3d as pf

sim = pf.Simulation(
    grid=pf.Grid(size=(90, 90, 300), zones=(128, 1, 192)),
    plasma=pf.Plasma(ne=0.1, Te=2.0, Ti=1.0, ions={"C": 1, "H": 1}),
    beams=[pf.Beam(0.351, intensity=1.5e15, profile=pf.PhasePlate(f_number=8))],
    physics=[pf.Absorption(), pf.SBS()],
    directory="run",
)
pf.dashboard(sim)"""
LOOK = 'print("steps", "so far:", sim.history.sizes["time"])'


@contextmanager
def jupyterlab(folder):
    """On loopback, with a token, and with no settings but its own. Gives the notebook's address."""
    token, home = secrets.token_hex(16), folder / ".jupyter"
    places = {f"JUPYTER_{name}_DIR": str(home / name) for name in ("CONFIG", "DATA", "RUNTIME")}
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    with (
        open(folder / "lab.log", "w") as log,
        subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *options],
            cwd=folder,
            env=environment(JUPYTER_TOKEN=token, IPYTHONDIR=str(home / "ipython"), **places),
            stdout=log,
            stderr=log,
        ) as server,
    ):

        def port():
            assert server.poll() is None, (folder / "lab.log").read_text()
            for file in home.glob("RUNTIME/jpserver-*.json"):
                with suppress(ValueError):
                    return json.loads(file.read_text())["port"]

        try:
            yield f"http://127.0.0.1:{wait_for(port, 120)}/lab/tree/live.ipynb?token={token}"
        finally:
            server.send_signal(signal.SIGTERM)  # it ends its kernels
            with suppress(subprocess.TimeoutExpired):
                server.wait(30)
            server.kill()


@pytest.mark.slow
@pytest.mark.timeout(600)
@needs_browser
def test_a_run_is_watched_paused_and_dimmed_in_the_browser(tmp_path):
    from playwright.sync_api import expect

    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    notebook = nbformat.v4.new_notebook(
        cells=list(map(nbformat.v4.new_code_cell, (CELL, LOOK))), metadata=kernel
    )
    nbformat.write(notebook, tmp_path / "live.ipynb")
    expect.set_options(timeout=120_000)
    with jupyterlab(tmp_path) as address, new_page(1400, 1300) as page:
        page.set_default_timeout(120_000)
        page.goto(address)
        expect(page.get_by_text(re.compile(r"Python 3.*\| Idle"))).to_be_visible()
        page.locator(".jp-Cell .cm-content").first.click()
        page.keyboard.press("Control+Enter")
        status, remarks = page.locator(".pyf3d-status"), page.locator(".pyf3d-remarks")
        expect(status).to_contain_text("idle at step 0")

        def shown(pattern):
            found = re.search(pattern + r"(?: \(2D\))? ([\d.e+-]*\d)", status.inner_text())
            return float(found[1]) if found else 0.0

        def picture(name):
            return page.locator(f"img.pyf3d-{name}").screenshot()

        def press(name):
            page.locator(f"button.pyf3d-{name}").click()

        press("run")
        wait_for(lambda: shown("step") > 0, 120)
        early, before = shown("step"), picture("history")
        wait_for(lambda: shown("step") > early and shown("t =") > 12, 120)
        page.locator(".jp-Cell .cm-content").nth(1).click()
        page.keyboard.press("Control+Enter")
        expect(page.get_by_text("steps so far:")).to_be_visible()
        press("pause")
        expect(status).to_contain_text("paused")
        assert picture("history") != before
        paused, reflected, when = shown("step"), shown("SBS"), shown("t =")
        assert reflected > 10

        before = picture("slice")
        page.locator(".pyf3d-field select").select_option("sbs_intensity")
        wait_for(lambda: picture("slice") != before)
        page.locator(".pyf3d-shades input").check()
        page.locator(".pyf3d-value input").fill("")
        page.keyboard.type("0.5 PW/cm^2\n")
        expect(remarks).to_contain_text(f"intensity = 5e+14 at step {paused:.0f}.")
        assert shown("step") == paused

        press("run")
        wait_for(lambda: shown("t =") > when + 15, 120)
        press("pause")
        expect(status).to_contain_text("paused")
        assert shown("SBS") < reflected / 10
        press("checkpoint")
        expect(remarks).to_contain_text("Wrote the checkpoint")
        if path := os.environ.get("PYF3D_SCREENSHOT"):
            page.locator(".jp-Cell").first.screenshot(path=path)

        page.set_viewport_size({"width": 900, "height": 1300})
        is_cut = "all => all.some(each => each.scrollWidth > each.clientWidth)"
        rows = "button[class*=pyf3d-], .widget-hbox"
        wait_for(lambda: page.locator(".pyf3d-status").bounding_box()["x"] + 300 < 900)
        assert not page.locator(rows).evaluate_all(is_cut)
        assert page.locator("img[class*=pyf3d-]").evaluate_all(
            "all => all.map(i => i.naturalWidth)"
        ) == [460, 460, 920]
        assert page.locator("img.pyf3d-history").bounding_box()["width"] >= 380
        page.screenshot(path=tmp_path / "narrow.png")

        press("run")
        expect(status).to_contain_text("running")
        page.locator(".jp-Cell .cm-content").first.click(button="right")
        page.get_by_role("menuitem", name="Clear Cell Output").click()
        expect(status).to_have_count(0)
        job = pf.attach(tmp_path / "run")

        def is_still():
            step = job.status().step
            time.sleep(1.5)
            return job.status().step == step

        wait_for(is_still)

    run = pf.open_run(tmp_path / "run")
    assert [(change["step"], change["settings"]) for change in run.changes] == [
        (paused, {"beams[0].intensity": 5e14})
    ]
    power = run.history["incident_power"]
    assert power[-1] / power[int(paused) - 1] == pytest.approx(1 / 3)
