"""`uvkbench devices`: show each device's subgroup sizes, limits and features."""

import argparse
import json
from typing import Any

from uvkbench.device.client import Device
from uvkbench.device.selection import Target, select
from uvkbench.engine.recording.manifest import describe_device
from uvkbench.engine.running.widths import usual_width
from uvkbench.engine.survey.remembered import surveyed
from uvkbench.model.capabilities import BACKENDS
from uvkbench.model.errors import DeviceError, UsageError
from uvkbench.model.job import ROBUST_FEATURES
from uvkbench.model.sizes import size_text
from uvkbench.shader.needs import KNOWN_FEATURES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--device", action="append", metavar="D", help="a device, named as for `run`; may be repeated (default: all)")
    add("--json", action="store_true", help="print every field as JSON")


def execute(args: argparse.Namespace) -> int:
    targets = select(args.device or ["all"])
    found = [_examine(surveyed(target)) for target in targets]
    print(json.dumps(found, indent=1) if args.json else "\n\n".join(map(_text, found)))
    return 0


def _examine(target: Target) -> dict[str, Any]:
    fields = {"index": target.index, **describe_device(target.capabilities)}
    with Device(target) as device:
        fields["backends"] = {backend: device.why_backend_cannot_start(backend) or "ready" for backend in BACKENDS}
        try:
            fields["subgroup_size_measured"] = usual_width(device, None, "vulkan").measured
        except (UsageError, DeviceError):
            # A device can be listed without a compiler, and one broken driver should not hide the others.
            fields["subgroup_size_measured"] = None
    for backend, state in fields["backends"].items():
        if state != "ready":
            fields["enabled"][backend] = []
    return fields


def _text(device: dict[str, Any]) -> str:
    kinds = {"cpu": "software driver", "emulator": "emulated"}
    kind = kinds.get(device["device_type"], f"{device['device_type']} GPU")
    vendor = device["vendor"] if device["vendor_id"] else "no vendor"
    sizes = ", ".join(map(str, device["subgroup_sizes"])) or "none"
    order = "start in order" if device["starts_groups_in_order"] else "may start in any order"
    timestamps = f"{device['timestamp_bits']}-bit timestamps" if device["timestamp_bits"] else "no timestamps"
    lines = [
        f"{device['index']}: {device['name']}",
        "  {}, {}, Vulkan {}.{}, {}".format(vendor, kind, *device["api_version"], device["driver"]),
        f"  subgroup size: {device['subgroup_size']} reported, {device['subgroup_size_measured'] or 'not'} measured; "
        f"can be requested: {sizes}",
        f"  cores: {device['cores']} {device['cores_from']}; workgroups {order}",
        f"  limits: {device['max_invocations']} invocations, {size_text(device['max_shared_bytes'])} shared memory, "
        f"{size_text(device['max_buffer_bytes'])} per buffer, {timestamps}",
        *(f"  {backend} back end: {state}" for backend, state in device["backends"].items()),
        f"  {'feature':<48}{'supported':<11}enabled on: kompute  vulkan",
    ]
    for feature in sorted({*KNOWN_FEATURES, *device["features"]}):
        lists = device["features"], *(device["enabled"][backend] for backend in BACKENDS)
        supported, kompute, vulkan = ("yes" if feature in names else "no" for names in lists)
        vulkan = "if asked" if feature in ROBUST_FEATURES and supported == "yes" else vulkan
        lines.append(f"  {feature:<48}{supported:<23}{kompute:<9}{vulkan}")
    return "\n".join(lines)
