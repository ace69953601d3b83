import io
import re

import pytest
from report_samples import row

from uvkbench.cli.progress import ShownProgress


@pytest.fixture
def shown(monkeypatch):
    """What a run of 40 cases on each of two devices writes, at a second a case."""

    def run(on_terminal=False, verbose=False, **environment):
        stream, clock = io.StringIO(), [1]
        stream.isatty = lambda: on_terminal
        monkeypatch.setattr("sys.stderr", stream)
        monkeypatch.setattr("time.perf_counter", lambda: clock[0])
        for name, value in {
            "CI": "",
            "NO_COLOR": "",
            "TERM": "xterm-256color",
            "COLUMNS": "100",
            **environment,
        }.items():
            monkeypatch.setenv(name, value) if value else monkeypatch.delenv(name, raising=False)
        progress = ShownProgress(verbose)
        with progress:
            for device in ("GPU [red]A", "GPU B"):
                progress.expect(device, 40)
            for device in ("GPU [red]A", "GPU B"):
                for n in range(40):
                    progress.begin(device, f"argmax {'long_axis=1 ' * 9}n={n}")
                    clock[0] += 1
                    failure = {"status": "wrong", "reason": "index 3 differs"} if n == 7 else {}
                    progress.finish(row(n=n, device=device, flags="", subgroup_size=None, **failure))
        return stream.getvalue()

    return run


@pytest.mark.parametrize("where", [{}, {"on_terminal": True, "CI": "true"}])
def test_a_pipe_or_ci_gets_a_few_plain_lines(shown, where):
    assert shown(**where).splitlines() == [
        "[1/80] argmax on GPU [red]A",
        "[20/80] argmax on GPU [red]A, about 1:00 left",
        "[40/80] argmax on GPU [red]A, about 0:40 left",
        "[60/80] argmax on GPU B, about 0:20 left",
        "[80/80] argmax on GPU B",
    ]


def test_verbose_gives_a_line_per_case(shown):
    lines = shown(verbose=True).splitlines()
    assert len(lines) == 80 and lines[7].endswith("on GPU [red]A: wrong: index 3 differs")


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_bar_per_device_with_the_case_and_the_time_left(shown, no_color):
    text = shown(on_terminal=True, NO_COLOR=no_color)
    plain = re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", text)
    assert re.search(r"GPU \[red\]A .* 30/40 about 0:10 left argmax \.\. .*n=30 *\nGPU B .* 0/40", plain)
    assert plain.count("wrong: index 3 differs") == 2
    assert bool(re.search(r"\x1b\[[0-9;]*[39][0-9][;m]", text)) == (not no_color)
