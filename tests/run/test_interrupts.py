"""Ctrl-C at the moments where Python handles it worst. The benchmark file presses it, so that each moment is exact."""

import pytest
from harness import cli

import uvkbench

BENCH = """
import signal, sys
from uvkbench import random_array, sweep
from uvkbench.kernels import argmax

def press():
    signal.raise_signal(signal.SIGINT)

def press_in(function):
    def watch(frame, event, _):
        if event == "call" and frame.f_code.co_qualname == function:
            sys.setprofile(None)
            press()
    sys.setprofile(watch)

def press_and_lose():
    try:
        press()
    except KeyboardInterrupt:
        pass

def press_and_disguise():
    try:
        press()
    except KeyboardInterrupt:
        raise ImportError("a library's own story") from None

class PressWhenFreed:
    def __del__(self):
        press()

{on_import}

@sweep(n=[1, 2, 3, 4], local_size=[16], tunable=["local_size"])
def test_mine(gpu_benchmark, n, local_size):
    gpu_benchmark(argmax.subgroup(random_array(n), local_size=local_size))
    if n == 3:
        {in_third_case}
"""


def interrupted(folder, command, on_import="", in_third_case="pass"):
    (folder / "bench_mine.py").write_text(BENCH.format(on_import=on_import, in_third_case=in_third_case))
    done = cli(command, "bench_mine.py", "--backend", "vulkan", "--max-time=0.001", "--out", "out", cwd=folder)
    assert done.returncode == 130 and done.stderr.endswith("uvkbench: interrupted\n")


@pytest.mark.parametrize(
    ("command", "moment", "finished"),
    [
        ("run", "press_in('CaptureManager.suspend_global_capture')", [1, 2]),
        ("tune", "press_in('CaptureManager.suspend_global_capture')", [1, 2, 3]),
        ("run", "press_in('RunFolder.append')", [1, 2, 3]),
        ("tune", "press_in('RunFolder.append')", [1, 2, 3]),
        ("run", "press_in('write_page')", [1, 2, 3, 4]),
        ("run", "PressWhenFreed()", [1, 2]),
        ("run", "press_and_disguise()", [1, 2]),
    ],
)
def test_a_press_keeps_every_finished_case_and_blames_none(tmp_path, command, moment, finished):
    interrupted(tmp_path, command, in_third_case=moment)
    rows = uvkbench.load(tmp_path / "out")
    assert rows["n"].tolist() == finished and set(rows["status"]) == {"ok"}
    assert (tmp_path / "out/report.html").exists()


@pytest.mark.parametrize(("command", "moment"), [("tune", "press_and_lose()"), ("run", "press_and_disguise()")])
def test_a_press_that_an_import_hides_still_stops_the_command(tmp_path, command, moment):
    interrupted(tmp_path, command, on_import=moment)
    assert not (tmp_path / "out").exists()


def test_a_second_press_does_not_wait_for_the_report(tmp_path):
    interrupted(tmp_path, "run", in_third_case="press_in('write_page'); press()")
    assert uvkbench.load(tmp_path / "out")["n"].tolist() == [1, 2]
    assert not (tmp_path / "out/report.html").exists()
