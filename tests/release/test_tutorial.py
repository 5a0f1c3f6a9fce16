"""docs/tutorial.md, command by command."""

import os
import re

import pytest
from support.ranks import BIN, ROOT, run_command

PAGE = (ROOT / "docs" / "tutorial.md").read_text()
DECK = ROOT / "decks" / "hohlraum_beam.py"


def test_the_page_quotes_the_deck():
    assert re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1] in DECK.read_text()


@pytest.mark.thorough
@pytest.mark.ranks
@pytest.mark.timeout(900)
def test_the_tutorial_runs_as_it_is_written_and_gives_its_figures(tmp_path):
    script = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL))
    path = {"PATH": f"{BIN}:{os.environ['PATH']}"}
    result = run_command(["bash", "-ec", script], tmp_path, 800, path)
    assert result.returncode == 0, result.stdout + result.stderr

    def printed(pattern):
        return float(re.search(pattern.replace("#", r"([-+.\de]*\d)"), result.stdout)[1])

    assert printed("SBS gain +peak #") == pytest.approx(10.1, abs=0.05)
    assert printed("SRS has a gain of #") == pytest.approx(11.4, abs=0.05)
    assert printed(r"1.0e\+15 W/cm.2: SBS #") == pytest.approx(0.01, rel=0.2)
    assert 5.7e14 < printed("rises through 0.01 at intensity = #") < 6.1e14
    assert printed(r"confidence\), from # runs") <= 12
    assert "The deck: NOT converged. The answer changes: box twice as wide." in result.stdout
    assert printed("peaking at #") == pytest.approx(printed(r"SBS gain +peak \S+ at #"), abs=0.15)
    measured = printed("FABS: #") + printed("NBI: #")
    assert measured == pytest.approx(printed("Backscattered: #"), rel=0.05)
    assert "over ('r', 'z')" in result.stdout or "over ('z', 'r')" in result.stdout
    made = ("hohlraum_beam-check.png", "threshold/threshold.png", "converge/convergence.csv")
    for name in (
        *made,
        "threshold/report.html",
        "report.html",
        "fabs.png",
        "history.csv",
        "feedback.nc",
    ):
        assert (tmp_path / "runs" / "study" / name).stat().st_size > 100
