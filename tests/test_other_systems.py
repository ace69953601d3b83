"""What Windows and macOS do differently, imitated on Linux."""

import errno
import importlib.util
import os
import subprocess
import sys
import time
from pathlib import Path, PureWindowsPath as Windows

import numpy as np
import psutil
import pytest

import uvkbench
from uvkbench.cli import main, streams
from uvkbench.device.selection import select
from uvkbench.device.startup import MissingLoader
from uvkbench.engine.checking.differences import difference
from uvkbench.engine.checking.tally import Tally
from uvkbench.model import memory, system
from uvkbench.model.errors import ShaderError, UsageError
from uvkbench.report.files import check_outputs
from uvkbench.results import writing
from uvkbench.shader import glsl, module

SHADER = "#version 450\nlayout(local_size_x = 1) in;\n{}\nvoid main() {{}}\n"


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")


def test_the_memory_is_known_without_sysconf(monkeypatch):
    monkeypatch.delattr(os, "sysconf")
    assert 0 < memory.memory_bytes() <= psutil.virtual_memory().total


def test_a_loader_is_found_where_dlopen_does_not_look(tmp_path, monkeypatch):
    """The `vulkan` package's own steps, with the one name that macOS has."""
    real = Path(importlib.util.find_spec("vulkan").origin).parent
    (package := tmp_path / "vulkan").mkdir()
    (package / "__init__.py").write_text(
        f"""__path__ = [{str(real)!r}]
import vulkan._vulkancache
from vulkan._vulkancache import ffi
ffi.dlopen("libvulkan.dylib")
from vulkan._vulkan import *
"""
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (tmp_path / "lib").mkdir()
    loader = next(Path("/usr/lib").glob("*/libvulkan.so.1"))
    for name in ("libvulkan.dylib", loader.name):
        (tmp_path / "lib" / name).symlink_to(loader)
    with pytest.raises(UsageError, match=r"libvulkan\.dylib"):
        select(["lavapipe"], {"VULKAN_SDK": "", "HOMEBREW_PREFIX": ""})
    with uvkbench.open_device("lavapipe", environment={"HOMEBREW_PREFIX": str(tmp_path)}) as device:
        assert uvkbench.evaluate(device, "argmax", np.float32([1, 3, 2]), backend="vulkan") == 1


@pytest.mark.parametrize(("platform", "advice"), [("darwin", "molten-vk"), ("win32", "vendor's driver")])
def test_the_advice_for_a_missing_driver_suits_the_system(platform, advice, monkeypatch):
    monkeypatch.setattr(system, "sys", type("sys", (), {"platform": platform}))
    with pytest.raises(UsageError, match=f"install .*{advice}") as caught:
        select([], {"VK_ICD_FILENAMES": "absent.json", "VK_DRIVER_FILES": "absent.json"})
    assert "mesa" not in str(caught.value) and not isinstance(caught.value, MissingLoader)
    assert advice in system.install_advice("driver", is_far=True)


def test_a_worker_reads_no_request_from_standard_input():
    """On Windows a library that looks at it while it loads would wait for that read for ever."""
    with uvkbench.open_device("lavapipe") as device:
        assert not device.why_backend_cannot_start("vulkan")
        assert Path(f"/proc/{device.worker_pid}/fd/0").readlink() == Path(os.devnull)


def test_redirected_output_is_utf8_with_its_own_line_ends(tmp_path, windows, monkeypatch):
    with (tmp_path / "out").open("w", encoding="cp1252", newline="\r\n") as redirected:
        for name in ("stdout", "__stdout__"):
            monkeypatch.setattr(sys, name, redirected)
        streams.prepare_streams()
        print("µs ─\r\n", end="", flush=True)
    assert (tmp_path / "out").read_bytes() == "µs ─\r\n".encode()


def test_an_invalid_write_counts_as_a_reader_that_has_gone():
    # An event descriptor answers a short write as Windows does one to a closed pipe, with EINVAL.
    with streams._WindowsOutput(os.eventfd(0), "w") as output, pytest.raises(BrokenPipeError):
        output.write(b"x")


@pytest.mark.parametrize(
    ("write", "refused", "expected"), [(writing.append_to_file, "open", b"ab"), (writing.replace_file, "replace", b"b")]
)
def test_a_file_that_a_spreadsheet_holds_is_waited_for(
    write, refused, expected, tmp_path, windows, monkeypatch, capsys
):
    (path := tmp_path / "results.csv").write_bytes(b"a")
    real, refusals = getattr(Path, refused), [1000]

    def held(*arguments, **named):
        refusals[0] -= 1
        if refusals[0] >= 0:
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(*arguments, **named)

    monkeypatch.setattr(time, "sleep", lambda _: None)
    monkeypatch.setattr(Path, refused, held)
    with pytest.raises(PermissionError, match=r"holds results\.csv open"):
        write(path, b"b")
    refusals[0] = 20
    write(path, b"b")
    assert path.read_bytes() == expected and list(tmp_path.iterdir()) == [path]
    assert capsys.readouterr().err.count("waiting for another program") == 2


@pytest.mark.parametrize(
    ("platform", "names", "words"),
    [("win32", ["lavapipe:8.csv"], "allows no :"), ("darwin", ["a.csv", "A.csv"], "given for two outputs")],
)
def test_outputs_that_the_file_system_would_lose_are_refused(platform, names, words, tmp_path, monkeypatch):
    check_outputs(outputs := [str(tmp_path / name) for name in names], [])
    monkeypatch.setattr(sys, "platform", platform)
    with pytest.raises(UsageError, match=words):
        check_outputs(outputs, [])
    assert not list(tmp_path.iterdir())


def test_command_lines_keep_their_backslashes(windows):
    words = [r"C:\Program Files\naga.exe", r"-IC:\shaders", "#version 450", "{source}"]
    line = " ".join(map(system.quoted, words))
    assert "'" not in line and system.words_of(line) == words
    assert system.words_of(r"tools\dxc {source}") == [r"tools\dxc", "{source}"]


def test_a_crash_is_named_on_every_system():
    names = [system.crash_name(status) for status in (0xC0000005, 0xC0000094, -11, 0, 3)]
    assert names == ["access violation", "exception 0xc0000094", "Segmentation fault", None, None]


def test_what_needs_linux_says_so(tmp_path, monkeypatch, capsys):
    (tmp_path / ".recording").mkdir()
    monkeypatch.setattr(sys, "platform", "darwin")
    assert main(["capture", "--out", str(tmp_path)]) == 2 and "only on Linux" in capsys.readouterr().err
    with pytest.raises(UsageError, match="mesa:navi21 works only on Linux"):
        select(["mesa:navi21"])


def test_glslang_gets_short_paths_and_its_errors_name_the_real_ones(tmp_path, monkeypatch):
    (folder := tmp_path / ("long" * 30) / ("name" * 30) / "parts").mkdir(parents=True)
    (folder / "bad.h").write_text("nonsense;\n")
    (source := folder.with_name("main.comp")).write_text(SHADER.format('#include "parts/bad.h"'))
    real, lengths = subprocess.run, []

    def run(command, **options):
        lengths.extend(map(len, command))
        return real(command, **options)

    monkeypatch.setattr(subprocess, "run", run)
    with pytest.raises(ShaderError) as caught:
        glsl.compile_glsl(source)
    assert f"{folder}/bad.h:1:" in str(caught.value) and max(lengths) < 260


def test_either_slash_in_glslangs_log_is_known():
    originals = {Windows(r"C:\Temp\~0"): Windows(r"D:\mine"), Windows(r"D:\a.comp"): Windows(r"D:\a.comp")}
    assert glsl._with_real_names("C:/Temp/~0/k.h:1 D:/a.comp:2", originals) == r"D:\mine/k.h:1 D:\a.comp:2"


def test_strings_get_no_carriage_returns_from_spirv_dis(tmp_path, monkeypatch):
    (source := tmp_path / "a.comp").write_text(SHADER.format("// two\n// lines"))
    spirv, real = glsl.compile_glsl(source, build=glsl.Build(flags=("-g",))), module.run_tool
    monkeypatch.setattr(module, "run_tool", lambda *arguments: real(*arguments).replace(b"\n", b"\r\n"))
    monkeypatch.setattr(os, "linesep", "\r\n")
    assert "// two\n// lines" in module.Module(spirv).find("Source")[0].operands[-1]


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_large_integers_are_told_apart_without_a_long_double(dtype, monkeypatch):
    monkeypatch.setattr(np, "longdouble", np.float64)
    expected = np.array([2**62, 2**62 + 2**32], dtype)
    got = expected - dtype(3)
    tally = Tally(difference(got, expected, np.array(0), 0, 0), np.zeros_like(got), False)
    assert tally.offsets.only_value == -3
