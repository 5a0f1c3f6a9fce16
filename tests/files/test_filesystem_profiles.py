"""Profiles are found, checked and overruled, and `pyf3d io-tune` writes one that a run can use."""

import os

import pytest
from support.dump_decks import simulation
from support.ranks import BIN, run_command

import pyf3d as pf
from pyf3d.io import filesystem
from pyf3d.io.filesystem import choose_scheme, filesystem_type
from pyf3d.parallel.world import job_world


@pytest.fixture(autouse=True)
def no_site_profiles(monkeypatch, tmp_path):
    monkeypatch.delenv("PYF3D_PROFILES", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


def scheme(given, purpose="snapshots"):
    return choose_scheme(job_world(), given, ".", purpose)


def test_the_deepest_mount_gives_the_type(tmp_path):
    mounts = tmp_path / "mounts"
    mounts.write_text("a / ext4 rw\nb /p/big\\040disk lustre rw\nc /p autofs rw\nd /p nfs4 rw\n")
    places = ["/p/big disk/not/yet", "/p/big disks", "/proj"]
    assert [filesystem_type(place, mounts) for place in places] == ["lustre", "nfs4", "ext4"]


@pytest.mark.parametrize(
    ("kind", "name"),
    [("lustre", "lustre"), ("gpfs", "GPFS"), ("panfs", "panasas"), ("nfs4", "nfs"), ("?", "local")],
)
def test_a_profile_is_picked_from_the_type(monkeypatch, kind, name):
    monkeypatch.setattr(filesystem, "filesystem_type", lambda directory: kind)
    assert scheme("auto") == scheme(name)
    assert (scheme("auto") == scheme("local")) == (name == "local")
    assert scheme(name, "checkpoints").strategy == "n-to-n"


def test_a_site_adds_a_profile_and_a_deck_overrules_it(monkeypatch, tmp_path):
    text = f'types = ["{filesystem_type(".")}"]\r\nwriters = 7\r\n[planes]\r\nwriters = 3\r\n'
    (tmp_path / "ours.toml").write_bytes(text.encode("utf-8-sig"))
    monkeypatch.setenv("PYF3D_PROFILES", f"/nowhere{os.pathsep}{tmp_path}")
    assert scheme("auto") == scheme("ours") == scheme(tmp_path / "ours.toml")
    assert (scheme("ours").writers, scheme("ours", "planes").writers) == (7, 3)
    own = pf.FileSystem("ours", writers=0, strategy="baton", checkpoint_strategy="n-to-1")
    assert (scheme(own).writers, scheme(own).strategy) == (0, "baton")
    assert scheme(own, "checkpoints").strategy == "n-to-1"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("writer = 1", "Did you mean 'writers'"),
        ("[snapshot]", "Did you mean 'snapshots'"),
        ("strategy = 'n-to-2'", "strategy cannot be"),
        ("group = 0", "at least 1"),
        ("stripe_bytes = 1000", "multiple of 65536"),
        ("version = 2", "newer pyf3d"),
        ("version = '1'", "version is the format's"),
        ("writers =", "not valid TOML"),
    ],
)
def test_a_bad_profile_is_named(tmp_path, text, words):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(pf.Error, match=rf"bad\.toml.*{words}"):
        scheme(tmp_path / "bad.toml")


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("luster", "Did you mean 'lustre'"),
        ("absent.toml", r"absent\.toml: No such file"),
        (pf.FileSystem(group=lambda rank: 1 / rank), "failed for rank 0"),
        (pf.FileSystem(group=lambda rank: rank / 2), "gave 0.0 for rank 0"),
    ],
)
def test_a_bad_choice_is_refused_before_any_dump(tmp_path, given, words):
    with pytest.raises(pf.Error, match=words):
        sim = simulation(tmp_path / "run", filesystem=given)
        sim.add(pf.Snapshot("ne", 1))
        sim.step(1)
    assert not (tmp_path / "run" / "dumps").exists()


def test_lustre_is_asked_for_its_stripes_before_any_data_is_written(monkeypatch, tmp_path):
    lfs = tmp_path / "lfs"
    lfs.write_text(f'#!/bin/sh\necho "$@" $(ls "$6") >> {tmp_path}/asked\n')
    lfs.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    sim = simulation(tmp_path / "run", filesystem=pf.FileSystem("lustre", stripe_count=8))
    sim.add(pf.Snapshot("ne", pf.Steps(1), name="ne"))
    sim.step(1)
    sim.close()
    expected = f"setstripe -c 8 -S 4194304 {tmp_path}/run/dumps/ne/vol000"
    assert expected in (tmp_path / "asked").read_text().splitlines()


@pytest.mark.slow
def test_io_tune_prints_its_table_and_leaves_only_a_profile(tmp_path):
    result = run_command([BIN / "pyf3d", "io-tune", ".", "-n", 2, "--mebibytes", 1], tmp_path, 170)
    assert result.returncode == 0, result.stderr
    for words in ("raw write", "n-to-1, shared", "baton, by node, per-group"):
        assert result.stdout.count(words) >= 3
    assert os.listdir(tmp_path) == ["tuned.toml"]
    for purpose in filesystem.PURPOSES:
        strategy = scheme(tmp_path / "tuned.toml", purpose).strategy
        assert f"Chosen for {purpose}: {strategy}" in result.stdout


def test_io_tune_writes_over_no_file_of_the_users(tmp_path):
    (tmp_path / "tuned.toml").write_text("writers = 1")
    result = run_command([BIN / "pyf3d", "io-tune", "."], tmp_path)
    assert result.returncode != 0 and "not an earlier profile" in result.stderr
    assert os.listdir(tmp_path) == ["tuned.toml"]
    assert (tmp_path / "tuned.toml").read_text() == "writers = 1"
