"""The manual's commands and code, taken from its pages and run."""

import ast
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import cli

import uvkbench
from uvkbench.cli import _parse, main
from uvkbench.engine.plan.cases import Plan
from uvkbench.model import paths

PAGES = {page.stem: page for page in [paths.ROOT / "README.md", *(paths.ROOT / "docs").rglob("*.md")]}
FAMILIES = sorted(page.stem for page in (paths.ROOT / "docs/benchmarks").iterdir())


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    """The arguments of each uvkbench command in a block, or in a table's cell of its own."""
    lines = "".join(blocks(page, "sh")).splitlines() + re.findall(
        r"\| `(uvkbench run .*?)` \|", PAGES[page].read_text()
    )
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("uvkbench ")]


def succeeds(arguments):
    done = cli(*arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_every_command_is_understood_and_has_cases(page, monkeypatch, capsys):
    """Those on a built-in family go as far as their first case, which for a full preset would take minutes."""

    class Planned(BaseException):
        pass

    def check(*arguments, **options):
        real_check(*arguments, **options)
        raise Planned

    real_check = Plan.check
    monkeypatch.setattr(Plan, "check", check)
    for arguments in commands(page):
        parsed = _parse(arguments)
        names = getattr(parsed, "names", None)
        # test_quick_preset.py runs the commands that have no option.
        if (
            names
            and arguments[1:] != names
            and set(names) <= set(FAMILIES)
            and not {"--device", "--input"} & set(arguments)
        ):
            with pytest.raises(Planned):
                pytest.fail(f"{arguments} gave {main(arguments)}: {capsys.readouterr().err}")


def test_the_readme(capsys):
    *_, new, tune, check, ab = commands("README")
    succeeds(new)
    succeeds([*tune, "--budget", 1])
    assert "TUNED_BLUR_LOCAL_SIZE" in Path("blur_tuned.h").read_text()
    script = Path("script.py").absolute()
    script.write_text(blocks("README", "python")[0])
    exec(compile(script.read_text(), script, "exec"), {"__file__": str(script)})
    assert capsys.readouterr().out.count(" samples)") == 2
    assert succeeds([*check, "--axis", "local_size=256"]).endswith("passed.\n")
    for step in ("init -q", "add blur.comp bench_blur.py", "-c user.name=a -c user.email=a commit -qm start"):
        subprocess.run(["git", *step.split()], check=True)
    # Twins on a busy CPU can differ by chance.
    succeeds([*ab, "--threshold", 900, "--budget", 0.01])


# How the lines start whose words do not depend on a measured time.
STEADY = re.compile(r"Wrote|  uvkbench|== rms|device +median|The least|error,|wrong,|6 ok|  lanes|#define")


def assert_shows(shown, printed):
    """The steady lines of the manual's output must be in the real one, apart from their numbers and spacing."""

    def words(text):
        return " ".join(re.sub(r"\d[\w,.-]*", "0", text).split())

    lines = [line for line in shown.splitlines() if STEADY.match(line)]
    assert lines and not [line for line in lines if words(line) not in words(printed)], printed


def test_the_tutorial():
    new, first_run, second_run, widths, check, tune = commands("tutorial")
    shader, briefly = Path("rms.comp"), ["--device", "lavapipe", "--max-time", 0.001]
    printed = [succeeds(new), succeeds([*first_run, *briefly])]
    shader.write_text(right := blocks("tutorial", "glsl")[0])
    printed.append(cli(*first_run, *briefly).stdout)
    mismatch = "rms.comp: its push constants take 2 words; the dispatch gives 1 (it declares u32 n, f32 epsilon)"
    assert all(mismatch in " ".join(text.split()) for text in (printed[-1], blocks("tutorial", "text")[2]))
    Path("bench_rms.py").write_text(blocks("tutorial", "python")[0])
    printed.append(succeeds([*second_run, *briefly, "--out", "results/1"]))
    shader.write_text(right.replace("if (i < end)", "if (i + 1u < end)"))
    printed.append(cli(*second_run, *briefly, "--out", "wrong").stdout)
    assert [uvkbench.load(name)["status"].tolist() for name in ("results/1", "wrong")] == [["ok"] * 6, ["wrong"] * 6]
    shader.write_text(right)
    printed.append(succeeds([*widths, "--max-time", 0.001, "--axis", "local_size=32,64", "--axis", "unroll=1"]))
    printed.append(succeeds([*check, "--axis", "local_size=64", "--axis", "unroll=4"]))
    printed.append(succeeds([*tune, "--budget", 1, "--device", "lavapipe"]))
    printed.append(Path("rms_tuned.glsl").read_text())
    for shown, real in zip(blocks("tutorial", "text"), printed, strict=True):
        assert_shows(shown, real)


def test_when_it_is_wrong(capsys):
    (shader := Path("scan.comp")).write_text(blocks("wrong", "glsl")[0])
    (benchmark, looking), (run, *checks) = blocks("wrong", "python"), commands("wrong")
    Path("bench_scan.py").write_text(benchmark)
    printed = [cli(*run, "--max-time", 0.01).stdout]
    exec(looking, {})
    printed.append(capsys.readouterr().out)
    for diff, check in zip(blocks("wrong", "diff"), checks, strict=True):
        old, new = ("".join(line[1:] for line in diff.splitlines(True) if line[0] != sign) for sign in "+-")
        shader.write_text(shader.read_text().replace(old, new))
        printed.append(cli(*check).stdout)
    for shown, real in zip(blocks("wrong", "text"), printed, strict=True):
        assert " ".join(shown.split()) in " ".join(real.split())


@pytest.mark.parametrize("page", ["ab", "usage", "reports", "results"])
def test_the_python_of_a_page_runs(page):
    for name in ("desktop", "phone"):
        shutil.copytree(paths.ROOT / "tests/fixtures/schema-1", f"results/{name}")
    shutil.copy("results/phone/results.csv", "from-phone.csv")
    [code] = blocks(page, "python")
    exec(code, names := {})
    assert names.keys() & {"found", "results", "ranked", "rows"}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_familys_examples_give_what_their_comments_say(family, driver):
    square = uvkbench.random_array((5, 5), "i8")
    # The emulator spares a driver's compiles, but would report the race that fence makes on purpose.
    device = driver("lavapipe4" if family == "fence" else "emulator:32")
    names = {"uvkbench": uvkbench, "np": np, "device": device, "a": square, "b": square}
    names |= {"x": uvkbench.random_array(64), **dict.fromkeys(("logits", "sources"), uvkbench.random_array((2, 64)))}
    for line in filter(None, "".join(blocks(family, "python")).splitlines()):
        if line.startswith("uvkbench.") and (said := re.search(r"  # (?:[a-z ]+: )?([\d\[(][-\d.,\[\]() ]*)$", line)):
            np.testing.assert_allclose(eval(line, names), ast.literal_eval(said[1]), rtol=1e-6)
        elif "coopmat" in line:
            with pytest.raises(uvkbench.Unsupported, match="cooperative"):
                exec(line, names)
        else:
            exec(line, names)
