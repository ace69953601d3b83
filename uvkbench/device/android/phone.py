"""The shell commands that are run on a phone. No text from a phone or a user is ever put into one."""

import re
import secrets
from dataclasses import dataclass

from uvkbench.device.agent.build import OLDEST_API_LEVEL, System
from uvkbench.device.android.adb import Ended, Shell, printable
from uvkbench.device.transport import Condition
from uvkbench.model.errors import UsageError

# `dumpsys` may take ten seconds by itself.
ANSWER_SECONDS = 15.0

_PROCESSORS = {"arm64-v8a": "aarch64", "aarch64": "aarch64", "x86_64": "x86_64"}
# A Linux board that runs adbd has no such folder.
_IN_TEMPORARY_FOLDER = '{ cd /data/local/tmp 2>/dev/null || cd "${TMPDIR:-/tmp}"; }'
_PROPERTIES = {
    "maker": "ro.product.manufacturer",
    "model": "ro.product.model",
    "chip": "ro.soc.model",
    "board": "ro.board.platform",
    "android": "ro.build.version.release",
    "api_level": "ro.build.version.sdk",
    "abi": "ro.product.cpu.abi",
    "serial": "ro.serialno",
}
# Adreno, Pixel, Exynos, and any other by the kernel's usual interface.
_CLOCK_FILES = (
    "/sys/class/kgsl/kgsl-3d0/gpuclk /sys/class/misc/mali0/device/cur_freq /sys/kernel/gpu/gpu_clock "
    "/sys/class/devfreq/*mali*/cur_freq /sys/class/devfreq/*gpu*/cur_freq"
)
_FACTS = "; ".join(
    [
        *(f'echo "{name}=$(getprop {key})"' for name, key in _PROPERTIES.items()),
        f'for file in {_CLOCK_FILES}; do cat "$file" >/dev/null && echo "clock_file=$file" && break; done',
        'echo "processor=$(uname -m)"; [ -e /system/bin/linker64 ] && echo bionic=yes; true',
    ]
)
# Each `dumpsys` may be silent until it times out. The empty line between them shows that the phone is still there.
_CONDITION = "dumpsys thermalservice | grep 'Thermal Status:'; echo; dumpsys power | grep 'mWakefulness='; true"

# The phone's shell turns the mode off when its input ends, and so also after a kill or a pulled cable. If Android ends
# that shell first, its marker file stays, and the next connection finds the file and turns the mode off.
_SET_MODE = "cmd power set-fixed-performance-mode-enabled"
_MARK = "uvkbench-fixed-performance"
_HOLD_MODE = (
    f"trap '' HUP PIPE; {_IN_TEMPORARY_FOLDER} && echo $$ >{_MARK} || exit 1; "
    f"if {_SET_MODE} true >&2; then echo; cat >/dev/null; {_SET_MODE} false >/dev/null 2>&1; fi; rm -f {_MARK}"
)
_MEND_MODE = (
    f'{_IN_TEMPORARY_FOLDER} && [ -e {_MARK} ] && ! [ -d "/proc/$(cat {_MARK})/fd" ] && {_SET_MODE} false && rm {_MARK}'
)


@dataclass(frozen=True)
class Facts:
    """`shown` is what is recorded of the phone. `serial` is its own, which is the same by cable and by Wi-Fi."""

    system: System
    is_android: bool
    serial: str
    shown: dict[str, str]
    clock_file: str | None


def facts(serial: str) -> Facts:
    """Raises UsageError for a system that the agent cannot run on."""
    return parse_facts(serial, Shell(serial, f"{_MEND_MODE} >&2; {_FACTS}", ANSWER_SECONDS).finish())


def parse_facts(serial: str, output: bytes) -> Facts:
    said = {
        printable(name): printable(value) for name, _, value in (line.partition(b"=") for line in output.split(b"\n"))
    }
    found = {name: said.get(name, "") for name in (*_PROPERTIES, "processor", "bionic", "clock_file")}
    # A 32-bit Android may run on a 64-bit kernel, so Android's answer is preferred to the kernel's.
    processor = found["abi"] or found["processor"]
    if processor not in _PROCESSORS:
        raise UsageError(f"{serial} runs a system for {processor!r}, and uvkbench needs 64-bit arm64 or x86-64")
    level = int(found["api_level"]) if re.fullmatch(r"[0-9]{1,4}", found["api_level"]) else None
    if level is not None and level < OLDEST_API_LEVEL:
        raise UsageError(f"{serial} runs Android {found['android']}, and Vulkan 1.1 needs Android 9 or newer")
    shown = {
        "model": f"{found['maker']} {found['model']}".strip(),
        "chip": found["chip"] or found["board"],
        "android": found["android"],
    }
    system = System(_PROCESSORS[processor], bool(found["bionic"]))
    known = {name: value for name, value in shown.items() if value}
    return Facts(system, level is not None, found["serial"] or serial, known, found["clock_file"] or None)


def condition(serial: str) -> Condition:
    return parse_condition(Shell(serial, _CONDITION, ANSWER_SECONDS).finish())


def parse_condition(output: bytes) -> Condition:
    status = re.search(rb"Thermal Status: ([0-6])\b", output)
    wakefulness = re.search(rb"mWakefulness=(\w+)", output)
    return Condition(
        thermal_status=int(status[1]) if status else None,
        screen_off=bool(wakefulness and wakefulness[1] in (b"Asleep", b"Dozing")),
    )


def parse_clock(contents: bytes) -> float | None:
    """The GPU clock in MHz, from the contents of the kernel's file for it, or None if that holds no number."""
    clock = re.fullmatch(rb"\s*([0-9]{1,12})\s*", contents)
    megahertz = float(clock[1]) if clock else 0
    # The files are in Hz, kHz or MHz, and no GPU runs at 10 GHz.
    while megahertz >= 10_000:
        megahertz /= 1000
    return megahertz or None


def push(serial: str, agent: bytes) -> str:
    """Copy the agent to the phone, and return the command that starts it. It removes its own file as it starts."""
    name = f"./uvkbench-agent-{secrets.token_hex(6)}"
    shell = Shell(serial, f"{_IN_TEMPORARY_FOLDER} && cat >{name} && chmod 700 {name}", ANSWER_SECONDS)
    try:
        shell.send(agent)
        shell.finish()
    except Ended as error:
        raise UsageError(f"cannot write to the temporary folder of {serial} ({error})") from None
    return f"{_IN_TEMPORARY_FOLDER} && trap 'rm -f {name}' EXIT && {name} once"


def hold_fixed_performance(serial: str) -> Shell:
    """The mode lasts until the shell is finished or closed."""
    shell = Shell(serial, _HOLD_MODE, ANSWER_SECONDS)
    try:
        shell.receive(1)
    except Ended:
        shell.close()
        raise UsageError(f"{serial} has no fixed-performance mode, which came with Android 11") from None
    return shell


def answers(serial: str, timeout: float) -> None:
    """Raises LinkLost if the phone does not answer in time."""
    Shell(serial, "true", timeout).finish()
