"""`uvkbench doctor`: check the tools and drivers that uvkbench needs, and say how to install what is missing."""

import argparse
import importlib.util
import re
import shlex
import shutil
import sys
import sysconfig
from contextlib import suppress

from uvkbench import evaluate, random_array
from uvkbench.device import native
from uvkbench.device.client import Device
from uvkbench.device.mesa.host import CHIPS, MesaHost
from uvkbench.device.selection import Target, select
from uvkbench.device.startup import MissingLoader
from uvkbench.engine.policies.self_test.assumptions import try_assumptions
from uvkbench.engine.policies.self_test.diagnostics import failed_diagnostics
from uvkbench.engine.policies.self_test.finding import Outcome, SelfTest
from uvkbench.engine.survey.remembered import surveyed
from uvkbench.engine.survey.tried import note_self_test
from uvkbench.model.errors import DeviceError, ShaderError, Unsupported, UsageError
from uvkbench.report.files import STDOUT, check_outputs, write_output
from uvkbench.report.self_test import as_json
from uvkbench.report.wording import terminal_text
from uvkbench.shader import glsl, slang
from uvkbench.shader.tools import compiler, require_tools

# kp has no wheels. Its default build clones its dependencies, fails on CMake 4 and pins NumPy below 2.
KOMPUTE_BUILD_TOOLS = ("cmake>=3.22,<4", "pybind11[global]>=3,<4")
KOMPUTE_BUILD_VARIABLES = {
    "KOMPUTE_OPT_USE_BUILT_IN_VULKAN_HEADER": "OFF",
    "KOMPUTE_OPT_USE_BUILT_IN_FMT": "OFF",
    "KOMPUTE_OPT_USE_BUILT_IN_PYBIND11": "OFF",
    "KOMPUTE_OPT_DISABLE_VULKAN_VERSION_CHECK": "ON",
    "KOMPUTE_OPT_DISABLE_VK_DEBUG_LAYERS": "ON",
    "KOMPUTE_OPT_INSTALL": "OFF",
    "KOMPUTE_PYTHON_NUM_PARALLEL_THREADS": "2",
}

_INSTALL_KOMPUTE_PACKAGES = "sudo apt-get install g++ make libvulkan-dev libfmt-dev python3-dev"
_INSTALL_ADB = {
    "linux": "sudo apt-get install adb",
    "darwin": "brew install --cask android-platform-tools",
    "win32": "winget install Google.PlatformTools",
}
# Before 1.3 MoltenVK ignores an array size that is a specialisation constant, and 1.3 hands Metal no constant for it.
_OLDEST_MOLTENVK = 1, 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    device = "a device to check, named as for `run`; may be repeated (default: the best GPU)"
    add("--device", action="append", metavar="D", help=device)
    add("--self-test", action="store_true", help="also test that times and checks of outputs can be trusted there")
    add("--report", metavar="FILE", help="run the self-test, and write its findings as JSON for a bug report")


def kompute_build_command() -> str:
    """A POSIX shell command that builds kp into this Python environment."""
    python = shlex.quote(sys.executable)
    # kp's setup.py fails to tell CMake which Python to build for, and pybind11 then looks at VIRTUAL_ENV.
    settings = {"VIRTUAL_ENV": sys.prefix, **KOMPUTE_BUILD_VARIABLES}
    variables = " ".join(f"{name}={shlex.quote(value)}" for name, value in settings.items())
    steps = [
        *([] if importlib.util.find_spec("pip") else [f"{python} -m ensurepip"]),
        f"{python} -m pip install setuptools wheel {shlex.join(KOMPUTE_BUILD_TOOLS)}",
        f'PATH={shlex.quote(sysconfig.get_path("scripts"))}:"$PATH" {variables} '
        f"{python} -m pip install --no-build-isolation --no-deps --no-cache-dir --force-reinstall kp==0.9.0",
    ]
    return " && ".join(steps)


def _say(state: str, part: str, detail: str, *mends: str) -> None:
    print(f"{state:<8} {part}: {terminal_text(detail)}", flush=True)
    for mend in mends:
        print(f"         run: {mend}")


def _check_compiler() -> bool:
    try:
        require_tools()
    except UsageError as error:
        _say("missing", "glslang", str(error))
        return False
    _say("ok", "glslang", f"{glsl.release()} at {compiler()}")
    return True


def _check_drivers(selectors: list[str]) -> list[Target]:
    try:
        targets = select(selectors)
    except UsageError as error:
        _say("missing", "loader" if isinstance(error, MissingLoader) else "driver", str(error))
        return []
    _say("ok", "loader", "found")
    for device in (target.capabilities for target in targets):
        _say("ok", "driver", f"{device.name}, {device.driver}{' (software, not a GPU)' if device.is_software else ''}")
        release = tuple(map(int, re.findall(r"\d+", device.driver)[:2]))
        if device.runs_on_metal and release < _OLDEST_MOLTENVK:
            detail = "shaders that size an array by a constant or by the workgroup need MoltenVK 1.4"
            _say("missing", "a newer MoltenVK", detail, "brew upgrade molten-vk")
    return targets


def _dispatch_problem(device: Device, backend: str) -> str | None:
    if problem := device.why_backend_cannot_start(backend):
        return problem
    x = random_array(1000)
    try:
        index = evaluate(device, "argmax", x, variant="shared", local_size=64, backend=backend)
    except (Unsupported, DeviceError, ShaderError) as error:
        return str(error)
    return None if index == x.argmax() else f"an argmax gave {index} instead of {x.argmax()}"


def _check_dispatch(device: Device) -> bool:
    """Whether the direct back end works. Kompute is tried too, but is optional."""
    direct, kompute = _dispatch_problem(device, "vulkan"), _dispatch_problem(device, "kompute")
    passed = f"an argmax on {device.name} is right"
    _say("failed" if direct else "ok", "direct back end", direct or passed)
    if kompute:
        is_local_linux = sys.platform == "linux" and not device.target.host.name
        mends = [_INSTALL_KOMPUTE_PACKAGES, kompute_build_command()] if is_local_linux else []
        _say("missing", "Kompute (optional)", kompute, *mends)
    else:
        _say("ok", "Kompute", passed)
    return not direct


def _check_diagnostics(device: Device) -> None:
    """A case is still timed if one of these probes fails, so a failure does not change the exit status."""
    with suppress(Unsupported):
        for failure in (failures := failed_diagnostics(device)):
            _say("failed", "probes (optional)", failure)
        if not failures:
            _say("ok", "probes", "the driver runs all of uvkbench's own probe shaders")


def _self_test(device: Device) -> SelfTest:
    print(f"\nSelf-test of {terminal_text(device.name)}", flush=True)
    findings = []
    for assumption, finding in try_assumptions(device):
        findings.append((assumption, finding))
        _say(finding.outcome, assumption.claim, finding.detail)
        if finding.outcome is not Outcome.SKIPPED:
            print(f"         {'So' if finding.outcome is Outcome.FAILED else 'If not,'} {assumption.if_false}.")
    note_self_test(device.capabilities)
    return SelfTest(device.target, findings)


def _check_extras() -> None:
    """Check the optional tools, which only Slang shaders, phones, `capture` and `inspect` need."""
    try:
        _say("ok", "Slang", slang.program()[-1])
    except ShaderError:
        _say("missing", "Slang (optional)", ".slang files need slangc or slangpy", slang.INSTALL_COMMAND)
    if native.can_build() and shutil.which("adb"):
        _say("ok", "phones", "adb and ziglang are installed")
    else:
        adb = _INSTALL_ADB.get(sys.platform, _INSTALL_ADB["linux"])
        mends = [adb] * (not shutil.which("adb")) + [native.install_command()] * (not native.can_build())
        _say("missing", "phones (optional)", "--device adb:// needs adb and ziglang", *mends)
    if sys.platform != "linux":
        _say("missing", "capture (optional)", "`uvkbench capture` works only on Linux")
    elif native.can_build():
        _say("ok", "capture", "ziglang is installed")
    else:
        _say("missing", "capture (optional)", "`uvkbench capture` needs ziglang", native.install_command("capture"))
    for chip in CHIPS:
        try:
            MesaHost(chip).variables()
        except UsageError as error:
            _say("missing", "inspect (optional)", str(error))
        else:
            _say("ok", "inspect", f"Mesa's compiler for mesa:{chip} is installed")


def execute(args: argparse.Namespace) -> int:
    is_self_test = args.self_test or args.report is not None
    if args.report in ("", STDOUT):
        raise UsageError("--report needs the name of a file")
    check_outputs([args.report], [])
    can_compile, targets = _check_compiler(), _check_drivers(args.device or [])
    if not (can_compile and targets):
        return 1
    is_well, tested = True, []
    for target in map(surveyed, targets):
        with Device(target) as device:
            is_well &= (dispatches := _check_dispatch(device))
            if is_self_test:
                tested.append(_self_test(device))
                is_well &= tested[-1].has_passed
            elif dispatches:
                _check_diagnostics(device)
    if not is_self_test:
        _check_extras()
    if args.report:
        write_output(args.report, as_json(tested))
        print(f"\nAttach {args.report} to a bug report. It names no user, machine or serial number.")
    return 0 if is_well else 1
