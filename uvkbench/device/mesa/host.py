"""Starts a worker on one of Mesa's GPU drivers, with a stub in place of the Linux kernel's driver."""

import os
import platform
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from uvkbench.device.native import built
from uvkbench.device.pipe import LOADER, PipeTransport
from uvkbench.device.transport import RequestFailed
from uvkbench.model.errors import Unsupported, UsageError


class Chip(NamedTuple):
    """`shim` is mesa-drm-shim's stub of the kernel's driver. `variables` tell Mesa which chip to compile for."""

    description: str
    cores: int
    driver: str
    shim: str | None
    variables: dict[str, str]


def _amd(description: str, cores: int, name: str, null_device: str) -> Chip:
    # An older RADV has a null device instead, and needs no shim.
    return Chip(description, cores, "radeon", "amdgpu", {"AMDGPU_GPU_ID": name, "RADV_FORCE_FAMILY": null_device})


CHIPS = {
    "navi31": _amd("AMD RDNA 3", 96, "navi31", "gfx1100"),
    "navi21": _amd("AMD RDNA 2", 80, "navi21", "navi21"),
    "vega10": _amd("AMD GCN 5", 64, "vega10", "vega10"),
    "tgl": Chip("Intel Tiger Lake", 6, "intel", None, {"INTEL_NO_HW": "1"}),
    "adreno740": Chip("Adreno 740", 6, "freedreno", "freedreno", {"FD_GPU_ID": "740"}),
}
USUAL_CHIP = "navi21"

_ADVICE = "install mesa-vulkan-drivers and mesa-drm-shim, or set UVKBENCH_MESA to a folder with both unpacked"
# The memory and the cores that a shim reports are made up. The memory must not refuse a case.
_MADE_UP = {"device_type": "compiler", "memory_bytes": 1 << 40, "cores_from": "assumed"}
_REQUESTS = ("start", "open", "inspect_ahead", "inspect", "close")


def _root() -> Path:
    return Path(os.environ.get("UVKBENCH_MESA") or "/").absolute()


def _libraries() -> Path:
    return _root() / f"usr/lib/{platform.machine()}-linux-gnu"


def _intel_stub() -> Path:
    source = Path(__file__).with_name("intel_stub.c")
    return built(source, f"{platform.machine()}-linux-gnu", ["libc.so.6", "libdl.so.2"], ["-shared"], "mesa:tgl")


@dataclass(frozen=True)
class MesaHost:
    chip: str
    name = ""
    machine = None

    @classmethod
    def parse(cls, text: str) -> tuple[Self, str]:
        """Parse the text after `mesa:` in a device's name."""
        if (chip := text.strip().casefold()) not in CHIPS:
            raise UsageError(f"unknown device {'mesa:' + text!r}: the chips are {', '.join(CHIPS)}")
        return cls(chip), ""

    def variables(self) -> dict[str, str]:
        """The environment variables that make the loader open this chip. Raises UsageError if Mesa lacks a part."""
        if sys.platform != "linux":
            raise UsageError(f"mesa:{self.chip} works only on Linux")
        chip = CHIPS[self.chip]
        names = f"{chip.driver}_icd.{platform.machine()}.json", f"{chip.driver}_icd.json"
        manifests = [_root() / "usr/share/vulkan/icd.d" / name for name in names]
        if not (manifest := next(filter(Path.exists, manifests), None)):
            raise UsageError(f"mesa:{self.chip} needs Mesa's {chip.driver} driver: {_ADVICE}")
        shim = _libraries() / f"lib{chip.shim}_noop_drm_shim.so" if chip.shim else _intel_stub()
        variables = {**chip.variables, "VK_DRIVER_FILES": str(manifest), "VK_ICD_FILENAMES": str(manifest)}
        # The layer that orders devices would load the other drivers.
        variables["NODEVICE_SELECT"] = "1"
        if shim.exists():
            variables.pop("RADV_FORCE_FAMILY", None)
            variables["LD_PRELOAD"] = str(shim)
        elif "RADV_FORCE_FAMILY" not in variables:
            raise UsageError(f"mesa:{self.chip} needs {shim.name}: {_ADVICE}")
        return variables

    def connect(self, environment: Mapping[str, str]) -> "MesaTransport":
        variables, libraries = self.variables(), _libraries()
        command = [sys.executable, "-c", LOADER]
        # Packages of a newer system run only under that system's own C library.
        if _root() != Path("/") and (loader := next(libraries.glob("ld-linux*.so.*"), None)):
            command = [str(loader), "--library-path", str(libraries), "--argv0", sys.executable, *command]
        settings = [f"{name}={value}" for name, value in variables.items()]
        return MesaTransport(self.chip, PipeTransport(["env", *settings, *command], environment))


class MesaTransport:
    """Passes on requests to compile, and refuses those that need hardware, since their answers would be made up."""

    def __init__(self, chip: str, worker: PipeTransport) -> None:
        self._chip, self._worker = chip, worker

    @property
    def alive(self) -> bool:
        return self._worker.alive

    @property
    def pid(self) -> int:
        return self._worker.pid

    def request(self, timeout: float, name: str, *arguments: object) -> Any:
        if name not in _REQUESTS:
            raise Unsupported(f"mesa:{self._chip} only compiles, and runs nothing: use it with `uvkbench inspect`")
        if name == "open" and arguments[0] == "kompute":
            raise RequestFailed("Unsupported", "there is no hardware")
        if name != "start":
            return self._worker.request(timeout, name, *arguments)
        try:
            [fields, *_] = self._worker.request(timeout, name, *arguments)
        except (RequestFailed, ValueError):
            advice = _ADVICE if CHIPS[self._chip].shim else "it is known to start in Mesa 22.3, and not in 26.2"
            raise UsageError(f"Mesa's driver does not start for mesa:{self._chip}: {advice}") from None
        chip = CHIPS[self._chip]
        return [fields | {"name": f"mesa:{self._chip} ({chip.description})", "cores": chip.cores, **_MADE_UP}]

    def kill(self) -> None:
        self._worker.kill()
