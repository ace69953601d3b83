"""No command replaces a file that is not uvkbench's own output, and each says so before it does any work."""

import os
import shutil
import subprocess
from pathlib import Path

import harness
import pytest
from harness import cli
from own_shaders import write_shader
from report_samples import AWKWARD_TEXTS, fleet, row, write

from uvkbench.cli import main
from uvkbench.engine.policies.ab.comparison import Comparison
from uvkbench.model.errors import UsageError
from uvkbench.report import ab, inspection, page
from uvkbench.report.files import check_outputs, write_output
from uvkbench.report.tables import as_markdown
from uvkbench.results.folder import RunFolder
from uvkbench.results.recognition import is_own_output

FIXTURE = Path(__file__).parents[1] / "fixtures/schema-1"
# As the first release's `tune --header` wrote it.
OLD_HEADER = """\
// Chosen by uvkbench tune, in run 20261230-072721-678b63.

// blur n=4096 on llvmpipe
#define TUNED_BLUR_LOCAL_SIZE 64

// Configurations by vendor and subgroup size, chosen by uvkbench. This compiles as C and as GLSL.
// Give each macro VkPhysicalDeviceProperties::vendorID and the subgroup size that the pipeline will have.
// UVK_NONE means that the configuration does not have the axis, or that there is no configuration.
#define UVK_NONE (-1)

// blur n=4096 timer=timestamp clocks=hold cache=hot
//   Mesa, 8: local_size=64: too noisy to tell on llvmpipe (software)
//   any other: local_size=64
#define UVK_BLUR_LOCAL_SIZE(vendor, size) ((vendor) == 0x10005 && (size) == 8 ? 64 : 64)
"""
THEIRS = {
    "blur.glsl": "#version 450\nvoid main() {}\n",
    "common.inc": "// uvkbench tunes this\n#define N 4\n",
    "no_suffix": "\x00\x01\xff",
    "weights.csv": "benchmark,weight\nblur,1\n",
    "config.json": '{"tables": [{"name": "mine"}]}',
    "notes.md": "# uvkbench report\n\nWhat I think of it.\n",
    "index.html": "<!doctype html>\n<title>Mine</title>\n",
    "template.html": (Path(page.__file__).with_name("assets") / "frame.html").read_text(),
    "pasted.glsl": OLD_HEADER + "void main() {}\n",
    "added.h": OLD_HEADER.replace("64\n\n", "64\n#define TILE 8\n\n"),
    "added_macro.h": OLD_HEADER + "#define UVK_TWICE(x) (2 * (x))\n",
    "commented.h": OLD_HEADER + "\n// Do not go over 64 on Mali.\n",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "rows.csv", [row()])


def refused(capsys, *arguments):
    assert main(list(arguments)) == 2
    return capsys.readouterr().err


@pytest.mark.parametrize("name", THEIRS)
def test_a_users_file_is_left_alone_under_any_of_its_names(name, capsys):
    Path(name).write_text(THEIRS[name])
    Path("link").symlink_to(name)
    Path("hard").hardlink_to(name)
    for output in (name, "link", "hard", f"missing/../{name}"):
        assert "did not write" in refused(capsys, "report", "rows.csv", "--json", "new.json", "--header", output)
    assert Path(name).read_text() == THEIRS[name] and not Path("new.json").exists()


@pytest.mark.parametrize(
    "command",
    [
        *(f"report rows.csv --{option}" for option in ("html", "csv", "pivot", "markdown", "json")),
        *(f"compare rows.csv rows.csv --{option}" for option in ("csv", "markdown")),
        *(f"ab argmax --between variant=grid,loop --{option}" for option in ("csv", "markdown")),
        "inspect argmax --csv",
    ],
)
def test_every_output_of_every_command_is_checked(command, capsys):
    Path("blur.glsl").write_text(THEIRS["blur.glsl"])
    assert "did not write" in refused(capsys, *command.split(), "blur.glsl")


def test_tune_spares_its_shader_and_rewrites_the_header_that_the_shader_includes(tmp_path):
    source = '#include "tuned.glsl"\nlayout(binding = 0) buffer Y { uint y; };\nvoid main() { y = 1u; }\n'
    before = write_shader(tmp_path, source, "blur.glsl").read_text()
    Path("tuned.glsl").write_text(OLD_HEADER)
    Path("bench_blur.py").write_text(
        "from uvkbench import *\n"
        "def test_blur(gpu_benchmark):\n"
        "    gpu_benchmark(Kernel(Dispatch('blur.glsl', [Output(1, 'u32', reference=lambda: [1])])))\n"
    )
    done = cli("tune", "bench_blur.py", "--header", "blur.glsl")
    assert done.returncode == 2 and Path("blur.glsl").read_text() == before and not Path("results").exists()
    assert cli("tune", "bench_blur.py", "--header", "tuned.glsl", "--out=o", "--json=o/tune.json").returncode == 0
    assert Path("tuned.glsl").read_text() != OLD_HEADER
    assert is_own_output(Path("tuned.glsl")) and is_own_output(Path("o/tune.json"))


def test_every_kind_of_its_own_output_may_be_replaced():
    write(Path("rows.csv"), [*fleet(), *(row(benchmark="odd", variant=text, device=text) for text in AWKWARD_TEXTS)])
    kinds = ("html", "csv", "pivot", "markdown", "json", "header")
    assert main(["report", "rows.csv", *(f"--{kind}=own/{kind}" for kind in kinds)]) == 0
    assert main(["compare", "rows.csv", "rows.csv", "--csv=own/changes.csv", "--markdown=own/changes.md"]) == 0
    pair = [Comparison({"benchmark": "blur", "verdict": "only in A", "reason": "B has no such case"})]
    texts = [ab.csv_text(pair), as_markdown(ab.document(pair, ["A is a."], 0.01)), inspection.csv_text([])]
    for number, text in enumerate([*texts, "", OLD_HEADER, OLD_HEADER.replace("\n", "\r\n")]):
        write_output(f"own/{number}", text)
    assert [path.name for path in Path("own").iterdir() if not is_own_output(path)] == []
    assert main(["report", "rows.csv", "--header=own/4"]) == 0 and "UVK_ARGMAX" in Path("own/4").read_text()


def test_a_run_keeps_its_files_but_its_page_may_be_made_again(capsys):
    shutil.copytree(FIXTURE, "run")
    Path("link").symlink_to("run/results.csv")
    for output in ("run/results.csv", "run/run.json", "run/benchmark-0.json", "run/tune.json", "link"):
        assert "part of a run folder" in refused(capsys, "report", "rows.csv", "--csv", output)
    Path("hard").hardlink_to("run/results.csv")
    assert "one of the inputs" in refused(capsys, "report", "run", "--csv", "hard")
    assert main(["report", "rows.csv", "--csv", "hard"]) == 0
    assert Path("run/results.csv").read_bytes() == (FIXTURE / "results.csv").read_bytes()
    assert [main(["report", "rows.csv", "--html", "run/report.html"]) for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("output", ["rows.csv/table.h", "x" * 300, "loop", "folder/", "."], ids=lambda name: name[:16])
def test_what_cannot_be_written_is_refused_first(output, capsys):
    Path("loop").symlink_to("loop")
    assert output in refused(capsys, "report", "rows.csv", "--json", "new.json", "--header", output)
    assert not Path("new.json").exists()


def test_a_file_that_appears_during_the_work_is_left_alone():
    check_outputs(["late.h"], [])
    Path("late.h").write_text("mine")
    with pytest.raises(UsageError, match="did not write"):
        write_output("late.h", OLD_HEADER)


def test_devices_and_pipes_are_written_to():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    assert main(["report", "rows.csv", "--csv", os.devnull, "--json", os.devnull, "--header", "pipe"]) == 0
    assert b"UVK_NONE" in os.read(reader, 4096)
    os.close(reader)
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        subprocess.run(harness.command("report", "rows.csv", "--header", "/dev/stdout"), stdout=log, check=True)
    assert Path("log").read_text().startswith("earlier\n// Configurations")


@pytest.mark.parametrize("name", ["tune.json", "report.html", "results.csv", "benchmark-0.json", ".lock"])
def test_a_run_does_not_start_over_a_users_file(name):
    Path(name).write_text("mine")
    with pytest.raises(UsageError, match="another --out"):
        RunFolder(Path()).start({})
    assert Path(name).read_text() == "mine"


def test_a_run_is_not_resumed_over_a_users_page():
    Path("report.html").write_text("mine")
    with pytest.raises(UsageError, match="move it away"):
        RunFolder(Path()).resume()
