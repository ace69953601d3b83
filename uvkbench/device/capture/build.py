"""Build the layer, and switch it on for one command through its environment."""

import functools
import importlib.util
import json
import os
import platform
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from uvkbench.device.native import built
from uvkbench.model.errors import UsageError

SOURCES = Path(__file__).with_name("layer")
# What the loader searches if XDG_DATA_DIRS is not set.
_USUAL_DATA_FOLDERS = "/usr/local/share:/usr/share"


def vulkan_header() -> Path:
    """The `vulkan` package's declarations. Importing the package would load the drivers."""
    package = importlib.util.find_spec("vulkan")
    assert package and package.origin
    return Path(package.origin).with_name("vulkan.cdef.h")


@functools.cache
def enumeration(name: str) -> dict[int, str]:
    """The members of one of Vulkan's enumerations by their values, without the prefix: `name` is FORMAT, say."""
    found = re.findall(
        rf"^ +VK_{name}_(?!FEATURE)(\w+) = (\d+),", vulkan_header().read_text(encoding="utf-8"), re.MULTILINE
    )
    return {int(value): member for member, value in found}


def require_linux() -> None:
    if sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64"):
        raise UsageError(
            f"capture works only on Linux, on x86-64 or 64-bit Arm, and this is {platform.system()} on "
            f"{platform.machine()}. A folder that was captured there can be run here"
        )


def built_layer() -> Path:
    return built(
        SOURCES / "layer.c",
        f"{platform.machine()}-linux-gnu",
        ["libc.so.6", "libpthread.so.0"],
        ["-shared", "-Bsymbolic", "-z", "nodelete"],
        "capture",
        included=[*sorted(SOURCES.glob("*.[ch]")), vulkan_header()],
        extra="capture",
    )


def switched_on(layer: Path, spool: Path, scratch: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """The environment with the layer in it. Its manifest is written under `scratch`.

    As an implicit layer it needs no recent loader, and lies above any validation layer, which thus sees what it adds.
    """
    manifests = scratch / "vulkan/implicit_layer.d"
    manifests.mkdir(parents=True)
    described = {
        "name": "VK_LAYER_UVKBENCH_capture",
        "type": "GLOBAL",
        "library_path": str(layer),
        "api_version": "1.4.0",
        "implementation_version": "1",
        "description": "uvkbench capture",
        "disable_environment": {"UVKBENCH_NO_CAPTURE": "1"},
    }
    text = json.dumps({"file_format_version": "1.1.2", "layer": described}, ensure_ascii=False)
    (manifests / "uvkbench.json").write_bytes(os.fsencode(text))
    added = {
        "UVKBENCH_SPOOL": str(spool.absolute()),
        "XDG_DATA_DIRS": f"{environment.get('XDG_DATA_DIRS') or _USUAL_DATA_FOLDERS}:{scratch}",
    }
    # Where this is set, the loader searches nowhere else.
    if (only := environment.get("VK_IMPLICIT_LAYER_PATH")) is not None:
        added["VK_IMPLICIT_LAYER_PATH"] = f"{only}:{manifests}"
    return {**environment, **added}
