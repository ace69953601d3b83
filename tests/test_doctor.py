import subprocess
import sys
import tomllib

import harness
import pytest
from harness import cli

from uvkbench.cli import doctor, main
from uvkbench.model import paths


def test_a_healthy_machine_passes_and_a_missing_compiler_for_a_chip_is_only_named(tmp_path):
    done = cli("doctor", env={"UVKBENCH_MESA": str(tmp_path)})
    assert done.returncode == 0
    assert [line.split()[0] for line in done.stdout.splitlines()][:5] == ["ok"] * 5
    assert "mesa:adreno740 needs Mesa's freedreno driver" in done.stdout


@pytest.mark.parametrize(
    ("env", "mend"), [({"PATH": ""}, "glslang-tools"), (harness.only_driver("absent.json"), "mesa-vulkan-drivers")]
)
def test_what_is_missing_comes_with_its_mend(env, mend):
    done = cli("doctor", env=env)
    assert done.returncode == 1
    assert f"install {mend}" in done.stdout


def test_without_kompute_runs_go_direct_and_doctor_says_how_to_build_it(tmp_path, monkeypatch, capsys):
    (tmp_path / "kp.py").write_text("raise ImportError('libfmt.so.9: cannot open shared object file')")
    # Only the worker imports kp, and it inherits this.
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert main(["doctor"]) == 0
    said = capsys.readouterr().out
    assert "libfmt.so.9" in said and doctor.kompute_build_command() in said
    assert main(["run", "argmax", "--axis=n=9", "--axis=variant=loop", "--max-time=0.001", f"--out={tmp_path}"]) == 0
    assert ",vulkan,argmax," in (tmp_path / "results.csv").read_text()


def test_doctor_builds_kompute_as_the_project_does():
    uv = tomllib.loads((paths.ROOT / "pyproject.toml").read_text())["tool"]["uv"]
    assert uv["extra-build-variables"]["kp"] == doctor.KOMPUTE_BUILD_VARIABLES
    assert tuple(uv["extra-build-dependencies"]["kp"]) == doctor.KOMPUTE_BUILD_TOOLS


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "uvkbench", "--help"], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "uvkbench.cli" in imported
    assert not {"numpy", "pandas", "pytest"} & imported
