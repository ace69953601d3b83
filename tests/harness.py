"""The drivers that tests run on, and ways to drive the product."""

import functools
import inspect
import os
import random
import resource
import runpy
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import forked_command
import pytest

from uvkbench import Unsupported
from uvkbench.device.support import why_device_cannot_run
from uvkbench.engine import stages
from uvkbench.engine.api import time_alone
from uvkbench.engine.binding.program import Program
from uvkbench.engine.plan.benchmarks import Benchmark
from uvkbench.engine.race.stopping import Rule
from uvkbench.engine.running.holding import unload
from uvkbench.engine.trial import Conditions, Trial
from uvkbench.kernels import find_family
from uvkbench.model.family import build, build_preferred

FORGE = Path(__file__).parent.parent / ".tools/forge"
SWIFTSHADER = Path("/usr/lib/chromium/vk_swiftshader_icd.json")
VALIDATION_LAYER = Path("/usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json")


def require(present, what):
    """Extras are skipped where they are missing, but CI must have them all."""
    if not present:
        (pytest.fail if os.environ.get("UVKBENCH_TEST_ALL_DRIVERS") == "1" else pytest.skip)(f"{what} is not installed")


def only_driver(manifest):
    return {"VK_ICD_FILENAMES": str(manifest), "VK_DRIVER_FILES": str(manifest)}


def system_lavapipe():
    return only_driver(next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"), ""))


def swiftshader():
    require(SWIFTSHADER.exists(), "SwiftShader (chromium-common)")
    return only_driver(SWIFTSHADER)


def new_lavapipe(bits):
    manifests = list(FORGE.glob("share/vulkan/icd.d/lvp_icd*.json"))
    require(manifests, "conda-forge's lavapipe (scripts/install-test-extras.sh)")
    return {**only_driver(manifests[0]), "LP_NATIVE_VECTOR_WIDTH": str(bits)}


def validation(log):
    """The Khronos layer with its synchronisation checks, writing to `log`."""
    require(VALIDATION_LAYER.exists(), "the validation layer (vulkan-validationlayers)")
    return {
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
        "UVKBENCH_WORKER_LOG": str(log),
    }


def validation_messages(log):
    lines = log.read_text(errors="replace").splitlines() if log.exists() else []
    return [line for line in lines if "Validation Error" in line or "Validation Warning" in line]


def is_komputes_own(message):
    """Kompute never resets its query pool, and puts no barrier on the staging buffer that its ordering copies write."""
    copy_after_copy = (
        "WRITE_AFTER_WRITE for dstBuffer" in message and "prior_usage: SYNC_COPY_TRANSFER_WRITE" in message
    )
    return "QueryNotReset" in message or copy_after_copy


class Checked(NamedTuple):
    width: tuple
    checked_runs: int
    flags: frozenset
    timer: str
    durations: list
    figures: dict
    metrics: dict


def check(device, kernel, backend="vulkan", **conditions):
    """Verify a kernel and race it alone. Raises WrongResult, Unsupported and so on."""
    trial = Trial(Conditions(**conditions), backend)
    try:
        stages.verify(device, bound := stages.bind(device, kernel, trial), trial)
        timing = time_alone(device, bound, trial, Rule(overrun=1))
    finally:
        unload(device, trial.work, trial.backend)
    if trial.error:
        raise trial.error
    timed = timing.timer, timing.durations, timing.figures, timing.metrics
    return Checked(trial.width, trial.seal.checked_runs, trial.flags | timing.flags, *timed)


def verify(device, kernel):
    """`check` without the timing, which is all that the emulator can do."""
    trial = Trial(Conditions(), "vulkan")
    try:
        stages.verify(device, stages.bind(device, kernel, trial), trial)
    finally:
        unload(device, trial.work, "vulkan")


def benchmarks_in(path):
    found = runpy.run_path(str(path)).items()
    return [Benchmark(name.removeprefix("test_"), value, path) for name, value in found if name.startswith("test_")]


def kernel_of(benchmark, arguments):
    """The kernel that a benchmark's function hands over, given these arguments or more."""
    kernels = []

    def capture(kernel, *arrays, **axes):
        offered = {**arguments, "capabilities": arguments.get("gpu_capabilities")}
        kernels.append(build(kernel, arrays, axes, offered) if callable(kernel) else kernel)

    available, wanted = {**arguments, "gpu_benchmark": capture}, inspect.signature(benchmark.function).parameters
    benchmark.function(**{name: available[name] for name in wanted if name in available})
    return kernels[0]


def default_for(capabilities, name, *arrays):
    """The axes that `measure` would add on such a device. Raises Unsupported if the device cannot run the result."""

    def require_runnable(kernel):
        if reason := why_device_cannot_run(Program(kernel, capabilities=capabilities).job, capabilities):
            raise Unsupported(reason)

    kernel, axes = build_preferred(find_family(name), arrays, {}, {"capabilities": capabilities}, require_runnable)
    require_runnable(kernel)
    return axes


def mutations(data, count=500):
    generator = random.Random(len(data))
    for _ in range(count):
        changed = bytearray(data)
        for _ in range(generator.randint(1, 4)):
            at = generator.randrange(len(changed))
            changed[at : at + generator.randint(0, 3)] = generator.randbytes(generator.randint(1, 6))
        yield bytes(changed)


def command(*arguments):
    return [sys.executable, "-m", "uvkbench", *map(str, arguments)]


def environment(env=None):
    """pytest-benchmark records nothing if it sees that this suite runs under pytest-xdist."""
    return {name: value for name, value in {**os.environ, **(env or {})}.items() if "PYTEST_XDIST" not in name}


def start_python(*arguments, cwd=None, env=None, prepare=None, fresh=False):
    """A fork skips how Python starts and exits. It is not used with `fresh`, or if `env` has a variable for Python."""
    if not fresh and not any(name.startswith("PYTHON") for name in env or {}):
        return forked_command.Process(arguments, cwd, environment(env), prepare)
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "preexec_fn": prepare}
    return subprocess.Popen([sys.executable, *map(str, arguments)], cwd=cwd, env=environment(env), **options)


def start_cli(*arguments, **options):
    return start_python("-m", "uvkbench", *arguments, **options)


def finished(process):
    try:
        output, errors = process.communicate(timeout=600)
    finally:
        process.kill()
    assert "Traceback" not in errors, errors
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def cli(*arguments, **options):
    return finished(start_cli(*arguments, **options))


def plain_pytest(*arguments, **options):
    return finished(start_python("-m", "pytest", *arguments, **options))


def memory_limit(size):
    """To give as `prepare`."""
    return functools.partial(resource.setrlimit, resource.RLIMIT_DATA, (size, size))
