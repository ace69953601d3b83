"""Ways to capture vulkan_program.py, and to read what comes of it."""

import runpy
import subprocess
import sys
from pathlib import Path

import harness
import pandas as pd

PROGRAM = [sys.executable, str(Path(__file__).with_name("vulkan_program.py"))]


def capture(folder, *scenarios, options=(), env=None):
    return harness.cli("capture", "--out", folder, *options, "--", *PROGRAM, *scenarios, env=env)


def uncaptured(command, env=None):
    return subprocess.run(command, env=harness.environment(env), capture_output=True, text=True, check=True).stdout


def table(folder):
    return pd.read_csv(folder / "kernels.csv", dtype=dict.fromkeys(["groups", "file", "note"], str)).fillna(
        {"file": "", "note": ""}
    )


def runs(folder):
    return table(folder).groupby("name")["runs"].sum().to_dict()


def kernel_in(file, **constants):
    return runpy.run_path(str(file))["kernel"](**constants)


def said(done):
    return " ".join(done.stderr.split())
