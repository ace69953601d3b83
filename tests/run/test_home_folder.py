"""Nothing that is made to be shared names the user's home folder."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from harness import cli
from own_shaders import read_rows, write_shader

import uvkbench
from uvkbench.engine.failure import outcome
from uvkbench.engine.policies.inspection import Inspected
from uvkbench.model.errors import DeviceError, ShaderError, Unsupported, WrongResult
from uvkbench.report.inspection import csv_text
from uvkbench.results.privacy import without_home

WINDOWS = r"C:\Users\Al B"


@pytest.mark.parametrize(
    ("home", "text", "shared"),
    [
        ("/home/al", "no '/home/al/x.npy' in /home/al.", "no '~/x.npy' in ~."),
        ("/home/al/", "-I/home/al/a:/home/al/b", "-I~/a:~/b"),
        ("/home/al", "/home/alice/x /home/al.smith /home/al-2", None),
        ("/home/al", "file:///home/al/x", "file://~/x"),
        ("/home/a l", "file:///home/a%20l/x", "file://~/x"),
        ("/home/zoë", f"{'/home/zoë/x'.encode()!r} {'/home/zoë'!a}", "b'~/x' '~'"),
        ("/home/a+(b", "/home/a+(b/x", "~/x"),
        ("/root", "/root/x -I/root /srv/root/x /rooted", "~/x -I~ /srv/root/x /rooted"),
        ("/home/jsmithson", "'/home/jsmiths...s_file.npy' '/x=/h...mithson/a'", "'~...s_file.npy' '/x=/h...~/a'"),
        ("/home/jsmithson", "/home/js /home/jo... ...on/a", None),
        ("/root", "ssh://root@host file:///root/x", "ssh://root@host file://~/x"),
        ("/", "/usr/lib and 1/2", None),
        (WINDOWS, rf"{WINDOWS}\x {WINDOWS!r} c:/users/al b/x", r"~\x '~' ~/x"),
        (WINDOWS, r"file:///C:/Users/Al%20B/x C:\Users\Al Bo", r"file:///~/x C:\Users\Al Bo"),
        ("C:\\", r"C:\x", None),
    ],
)
def test_every_spelling_goes_and_other_folders_stay(monkeypatch, home, text, shared):
    monkeypatch.setenv("HOME", home)
    assert without_home(text) == (shared or text)


@pytest.mark.parametrize("kind", [OSError, ShaderError, DeviceError, Unsupported, WrongResult])
def test_a_reason_loses_it_before_it_is_cut_short(monkeypatch, kind):
    monkeypatch.setenv("HOME", "/home/someone")
    assert "/home" not in outcome(kind("x" * 478 + " /home/someone/data.npy"))[1]


def test_what_inspect_writes_can_be_shared(monkeypatch):
    monkeypatch.setenv("HOME", "/home/al")
    case = SimpleNamespace(
        target=SimpleNamespace(name="A"), benchmark=SimpleNamespace(name="b"), axes={"f": "/home/al"}
    )
    assert "f=~,error,~/x," in csv_text([Inspected(case, [], *outcome(ShaderError("/home/al/x")))])


def test_an_older_file_loses_it_when_it_is_read(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", "/home/al")
    names = "device,benchmark,status,median_us,reason,problem_axes,tunable_axes,file"
    cells = "A,b,error,,/home/al/x,file,"
    (tmp_path / "results.csv").write_text(f"{names},schema_version\n{cells},/home/al/y,1\n")
    assert uvkbench.load(tmp_path)[["reason", "file"]].to_numpy().tolist() == [["~/x", "~/y"]]


BENCH = """
from pathlib import Path
from uvkbench import *

HERE = Path(__file__).parent

@sweep(n=[8], variant=["right", "missing", "broken"], shader=[str(HERE / "mine.comp"), "other"], tunable=["shader"])
def test_mine(gpu_benchmark, gpu_input, variant, shader):
    if variant == "missing":
        open(Path.home() / "missing.npy")
    y = Output(8, reference=lambda: gpu_input + 1)
    shader = HERE / "broken.comp" if variant == "broken" else shader
    gpu_benchmark(Kernel(Dispatch(shader, [gpu_input, y], local_size=8, push=[8])))
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """In a home folder that is a link. Both of its names hold the word `secret`."""
    folder = tmp_path / "disk/secret/project"
    folder.mkdir(parents=True)
    (tmp_path / "secret").symlink_to(folder.parent)
    monkeypatch.setenv("HOME", str(tmp_path / "secret"))
    write_shader(folder)
    write_shader(folder, '#include "gone.glsl"\n', "broken.comp")
    (folder / "bench_mine.py").write_text(BENCH)
    np.save(folder / "x.npy", np.arange(8, dtype=np.float32))
    return folder


def assert_shareable(*files):
    for file in files:
        assert "secret" not in file.read_text().lower(), file.name


def test_a_whole_run_folder_can_be_shared_and_still_be_resumed(project, tmp_path):
    out, header = tmp_path / "out", tmp_path / "tuned.h"
    options = ["--axis", f"shader={project}/mine.comp", "--input", project / "x.npy", "--label", f"from {project}"]
    options += ["--max-time=0.001"]
    assert cli("tune", project / "bench_mine.py", *options, "--out", out, "--header", header).returncode == 1
    rows = read_rows(out)
    assert [row["status"] for row in rows] == ["ok", "error", "error"] and "'~/missing.npy'" in rows[1]["reason"]
    assert {row["shader"] for row in rows} == {"~/project/mine.comp"}
    assert json.loads((out / "run.json").read_text())["asked"] == ["~/project/bench_mine.py"]
    assert_shareable(header, *out.iterdir())

    (out / "results.csv").write_bytes(b"".join((out / "results.csv").read_bytes().splitlines(keepends=True)[:2]))
    done = cli("run", "--resume", "--out", out)
    assert [row["variant"] for row in read_rows(out)] == ["right", "missing", "broken"], done.stderr
    assert_shareable(*out.iterdir())


def test_what_ab_writes_can_be_shared(project, tmp_path):
    files = tmp_path / "ab.csv", tmp_path / "ab.md"
    options = ["--against", project, "-k", "missing", "--csv", files[0], "--markdown", files[1]]
    cli("ab", project / "bench_mine.py", *options)
    assert "~/missing.npy" in files[0].read_text()
    assert_shareable(*files)
