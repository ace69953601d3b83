"""What a release exports, as data. `python surface.py > surface.json` records it: only ever for a release."""

import importlib
import inspect
import json
import re
import subprocess
import sys

import uvkbench

FAMILIES = [
    *("argmax", "compact", "conv2d", "copy", "depthwise_conv2d", "fence", "image", "mad", "matmul", "mmt"),
    *("overhead", "reduce", "scan", "subgroup_ops", "transfer", "unaligned", "vmt", "vote"),
]
COMMANDS = ["run", "tune", "new", "list", "devices", "doctor", "report", "compare"]


def parameters(function):
    """Name, kind and default of each. A default that is not plain data is known only to exist."""
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:
        return []
    plain = str | int | float | None
    return [
        [one.name, one.kind.name]
        + ([] if one.default is one.empty else [one.default if isinstance(one.default, plain) else "..."])
        for one in found
    ]


def flags(*command):
    text = subprocess.run([sys.executable, "-m", *command, "--help"], capture_output=True, text=True).stdout
    return sorted(set(re.findall(r"^ +(?:-h, )?(--[a-z-]+)", text, re.MULTILINE)))


def resolve(name):
    home, _, attribute = name.partition(":")
    return getattr(importlib.import_module(home), attribute)


CALLABLES = [
    *(f"uvkbench:{name}" for name in uvkbench.__all__),
    *(f"uvkbench.kernels.{family}:kernel" for family in FAMILIES),
    *(f"uvkbench.kernels.argmax:{name}" for name in ("loop", "subgroup", "shared", "grid")),
    *(f"uvkbench.report.ranking:{name}" for name in ("rank", "portable_picks", "subgroup_gains")),
]

if __name__ == "__main__":
    recorded = {
        "callables": {name: parameters(resolve(name)) for name in CALLABLES},
        "flags": {command: flags("uvkbench", command) for command in COMMANDS},
        "pytest": [flag for flag in flags("pytest") if flag.startswith("--uvk-")],
    }
    lines = [
        f'"{part}": {{\n' + ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in data.items()) + "}"
        if isinstance(data, dict)
        else f'"{part}": {json.dumps(data)}'
        for part, data in recorded.items()
    ]
    print("{" + ",\n".join(lines) + "}")
