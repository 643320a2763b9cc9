"""Which build of llama.cpp is used, and when a new one is kept."""

import io
import os
import tarfile
from pathlib import Path

import pytest

from agent import AgentError
from agent.core.events import discard
from agent.models import native_build
from agent.models.downloads import LocalModel
from agent.models.engine_builds import builds_to_try, native_server
from agent.models.engine_speed import Speed


def program(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}")
    path.chmod(0o755)
    return path


def servers(named=None):
    return [build.server for build in builds_to_try(named)]


def test_a_named_engine_is_the_only_one_and_the_bundled_one_comes_last(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert servers() == [None]
    on_path, built = program(tmp_path / "bin/llama-server"), program(native_server())
    assert servers() == [built, None]
    assert servers("bin/llama-server") == [on_path]
    assert servers("bundled") == [None]
    with pytest.raises(AgentError, match="nowhere is not a program; set AGENTSM_ENGINE"):
        servers("nowhere")


@pytest.mark.parametrize(("speed", "kept"), [(20, "new"), (10.2, "old"), (5, "old")])
def test_a_new_build_is_kept_only_if_it_is_faster(speed, kept, monkeypatch):
    program(native_server(), "old")

    def speed_of(builds, *_):
        return Speed(*[10 if builds[0].server == native_server() else speed] * 2)

    monkeypatch.setattr(native_build, "_compile", lambda folder, *_: program(folder / "s", "new"))
    monkeypatch.setattr(native_build, "_speed_of", speed_of)
    native_build.build_engine(LocalModel("m", Path("m.gguf")), discard)
    assert native_server().read_text().endswith(kept)
    assert not [each for each in native_server().parent.iterdir() if each.is_dir()]


def test_the_source_is_unpacked_with_no_filter_and_stays_in_its_folder(tmp_path, monkeypatch):
    monkeypatch.delattr(tarfile.TarFile, "extractall")
    with tarfile.open("x.tar.gz", "w:gz") as archive:
        for name, kind in (("x/a.sh", b"0"), ("x/link", tarfile.SYMTYPE), ("../out", b"0")):
            member = tarfile.TarInfo(name)
            member.type, member.mode, member.linkname = kind, 0o755, ".."
            archive.addfile(member, io.BytesIO())
    with pytest.raises(AgentError, match="outside its folder"):
        native_build._unpack(Path("x.tar.gz"), tmp_path / "source")
    assert [*Path("source/x").iterdir()] == [Path("source/x/a.sh")] and not Path("out").exists()
    assert os.access("source/x/a.sh", os.X_OK)
