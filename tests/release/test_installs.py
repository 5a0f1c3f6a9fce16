"""The sdist, the wheel and a git URL, each installed outside the checkout and run on two ranks."""

import sys
import tarfile
import zipfile

import pytest
from shipped import SMALL
from support.ranks import BIN, OPEN_MPI, ROOT, run_command

import pyf3d as pf

UV = BIN / "uv"
pytestmark = [
    pytest.mark.thorough,
    pytest.mark.timeout(1800),
    pytest.mark.skipif(
        not (UV.exists() and (ROOT / ".git").exists()),
        reason="needs the git checkout, and the environment that `make test` sets up",
    ),
]


def succeeds(folder, *command):
    result = run_command(command, folder, 1200)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A folder with the sdist, and the wheel that was built from it."""
    folder = tmp_path_factory.mktemp("dist")
    succeeds(folder, UV, "build", "--python", sys.executable, "-o", folder, ROOT)
    return folder


def test_the_sdist_is_the_tracked_files_and_the_wheel_is_the_package(built):
    tracked = set(succeeds(ROOT, "git", "ls-files").splitlines())
    with tarfile.open(next(built.glob("*.tar.gz"))) as sdist:
        assert {name.partition("/")[2] for name in sdist.getnames()} == tracked | {"PKG-INFO"}
    with zipfile.ZipFile(next(built.glob("*.whl"))) as wheel:
        names = {name for name in wheel.namelist() if not name.endswith("/")}
    metadata = f"pyf3d_lpi-{pf.__version__}.dist-info"
    assert {name.partition("/")[0] for name in names} == {"pyf3d", metadata}
    assert f"{metadata}/licenses/LICENSE" in names
    for name in tracked:
        if name.startswith("pyf3d/"):
            assert name in names
        elif name.startswith(("io/", "decks/")) and name.endswith((".py", ".toml", ".md")):
            assert f"pyf3d/share/{name}" in names


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
@pytest.mark.skipif(bool(OPEN_MPI), reason="it tries the mpich extra")
def test_an_installed_copy_runs_crossing_beams_on_two_ranks(source, request, tmp_path):
    url = f"git+{ROOT.as_uri()}"  # its last commit
    if source != "git":
        pattern = "*.whl" if source == "wheel" else "*.tar.gz"
        url = next(request.getfixturevalue("built").glob(pattern)).as_uri()
    environment = tmp_path / "environment"
    python, command = environment / "bin" / "python", environment / "bin" / "pyf3d"
    succeeds(tmp_path, UV, "venv", "--python", sys.executable, environment)
    succeeds(tmp_path, UV, "pip", "install", "--python", python, f"pyf3d-lpi[mpich] @ {url}")
    home = succeeds(tmp_path, python, "-c", "import pyf3d; print(pyf3d.__file__)")
    assert home.startswith(str(environment))

    succeeds(tmp_path, command, "new", "crossing_beams.py")
    small = [f"--set={setting}" for setting in SMALL["decks/crossing_beams.py"].split()]
    assert "2 ranks" in succeeds(tmp_path, command, "run", "crossing_beams.py", "-n", "2", *small)
    (record,) = tmp_path.glob("runs/**/run.json")
    run = pf.open_run(record.parent)
    assert run.status == "finished"
    assert run.history["transmission_laser1"].max() > 1.1  # it takes power from its neighbours
    assert abs(run.history["energy_error"]).max() < 1e-3
    # In the checkout's root, the source folder hides the installed package.
    succeeds(ROOT, python, "-c", "import pyf3d.lpi.solver")
