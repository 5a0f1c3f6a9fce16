"""A pytest plugin. `agrees` holds a result to theory, and `make validation` records them all."""

import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import validation_tables as tables

CORONA = "A real corona"
# The record's subjects, with the tests/test_*.py that hold the cases of each.
SUBJECTS = {
    "Linear gain": ["gain_spectrum"],
    "Light": ["light", "absorption", "speckle", "smoothing"],
    "Kinetic gain, simulated": ["kinetic_gain", "opposite_wave"],
    "Scattering": ["backscatter", "scatter_options", "anti_stokes"],
    "Crossing beams": ["crossing_beams"],
    "Trapping": ["trapping"],
    "The steady estimate": ["steady_estimate"],
    "Flow and conduction": ["flow", "conduction"],
    "Mixing": ["mixing", "mixing_operators"],
}
SUBJECT_OF = {f"test_{name}": subject for subject, names in SUBJECTS.items() for name in names}


@dataclass
class Result:
    found: float
    theory: float
    allowed: float
    relative: bool

    @property
    def off(self):
        return (self.found - self.theory) / (self.theory if self.relative else 1)

    def cells(self):
        """With digits for a hundredth of what is allowed."""
        margin = self.allowed * (abs(self.theory) if self.relative else 1)
        places = max(0, math.ceil(2 - math.log10(margin)))
        if self.theory == 0:
            return f"{self.found:.1e}", "0", "", f"{self.allowed:.0e}"
        found = f"{self.found:.{places}f}"
        theory = np.format_float_positional(self.theory, places, trim="-")
        if self.relative:
            return found, theory, f"{100 * self.off:+z.2f}%", f"{100 * self.allowed:g}%"
        return found, theory, f"{self.off:+z.{places}f}", f"{self.allowed:.2g}"


results = defaultdict(lambda: defaultdict(list))  # by subject and case


@pytest.fixture
def agrees(request):
    """agrees(case, found, theory, rel= or abs=) asserts as pytest.approx does, and names a case."""
    subject = CORONA if "real_data" in request.fixturenames else SUBJECT_OF[request.path.stem]

    def check(case, found, theory, *, rel=None, abs=None):
        __tracebackhide__ = True
        found, theory = np.broadcast_arrays(np.asarray(found, float), np.asarray(theory, float))
        assert found == pytest.approx(theory, rel=rel, abs=abs or 0), case
        if not request.config.getoption("--write-validation"):
            assert case in tables.recorded().get(subject, {}), "a new case: run `make validation`"
        pairs = zip(found.flat, theory.flat, strict=True)
        results[subject][case] += [Result(*pair, rel or abs, bool(rel)) for pair in pairs]

    return check


def pytest_addoption(parser):
    parser.addoption(
        "--write-validation",
        action="store_true",
        help="run only the tests that use `agrees`, and rewrite docs/validation.csv and its page",
    )


def pytest_collection_modifyitems(config, items):
    if config.getoption("--write-validation"):
        order = list(SUBJECT_OF)
        items[:] = [item for item in items if "agrees" in item.fixturenames]
        items.sort(key=lambda item: order.index(item.path.stem))


def furthest(found):
    return max(found, key=lambda result: abs(result.off) / result.allowed).cells()


def pytest_terminal_summary(terminalreporter, exitstatus, config):
    if not config.getoption("--write-validation"):
        return
    passed = {Path(each.fspath).stem for each in terminalreporter.stats.get("passed", [])}
    if exitstatus != 0 or not results:
        terminalreporter.line("Nothing was written: the cases must run in one process, and pass.")
        return
    for stem in SUBJECT_OF.keys() - passed:  # a subject is rewritten only if all its files ran
        results.pop(SUBJECT_OF[stem], None)
        results.pop(CORONA, None)
    record = tables.recorded()
    for subject, cases in results.items():
        record[subject] = {case: furthest(found) for case, found in cases.items()}
    tables.write(record)
    kept = "" if CORONA in results else f" '{CORONA}' needs its data, and stays as it was."
    count = sum(map(len, results.values()))
    terminalreporter.line(f"Wrote {count} cases to {tables.RECORD}, and its page's tables.{kept}")
