"""Makes `run.json`, which holds a run's settings, devices and versions, and compares it when the run is resumed."""

import dataclasses
import datetime
import importlib.metadata
import platform
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvkbench
from uvkbench.device.selection import Target
from uvkbench.engine.plan.benchmarks import Benchmark, Wanted
from uvkbench.engine.plan.cases import Plan
from uvkbench.engine.survey.remembered import as_recorded, surveyed
from uvkbench.model.capabilities import BACKENDS, Capabilities
from uvkbench.model.errors import UsageError
from uvkbench.results.folder import read_manifest
from uvkbench.results.privacy import with_home, without_home_in
from uvkbench.results.schema import SCHEMA_VERSION
from uvkbench.shader import glsl

Manifest = dict[str, Any]

# These say how to reach a device or a file, or how a value was typed. What they stand for is compared instead.
_FREE_TO_CHANGE = ("device", "input", "timeout", "axis_text")


def stored_manifest(out: str | None, resume: bool) -> Manifest:
    """Return the manifest of the run to resume. It is empty for a new run, or one killed before it wrote anything."""
    if resume and not out:
        raise UsageError("--resume needs --out, the folder of the run to finish")
    stored = (read_manifest(Path(out)) if resume and out else None) or {}
    if stored:
        settings = stored["settings"]
        stored["asked"] = list(map(with_home, stored.get("asked", [])))
        stored["keyword"] = stored.get("keyword") and with_home(stored["keyword"])
        settings["input"] = settings.get("input") and with_home(settings["input"])
    return stored


def completed(stored: Manifest, target: Target) -> Target:
    """Add the capabilities that are measured. A resumed run takes them from `stored`, so that it keeps its launches."""
    return as_recorded(target, stored.get("devices", ())) or surveyed(target)


def new_manifest(plan: Plan, benchmarks: Sequence[Benchmark], wanted: Wanted | None) -> Manifest:
    now, settings = datetime.datetime.now(datetime.UTC), plan.settings
    return {
        "schema_version": SCHEMA_VERSION,
        "run_id": f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}",
        "started": now.isoformat(timespec="seconds"),
        "asked": list(wanted.names) if wanted else [],
        "keyword": wanted.keyword if wanted else None,
        "benchmarks": [benchmark.name for benchmark in benchmarks],
        "settings": settings.as_dict() | {"input": settings.input and str(Path(settings.input).resolve())},
        "input": plan.input.identity if plan.input else None,
        "versions": versions(),
        "devices": [describe_device(target.capabilities) for target in plan.targets],
    }


def require_unchanged(stored: Manifest, now: Manifest, folder: Path) -> None:
    before = _identity(without_home_in(stored))
    for name, value in _identity(without_home_in(now)).items():
        if before.get(name) != value:
            was = f"without {name}" if before.get(name) is None else f"with {before[name]}"
            raise UsageError(
                f"cannot resume {folder} with different {name}: the run was made {was}, and this command has "
                f"{'none' if value is None else value}. Undo that change, or start a new folder"
            )
    for was, device in zip(stored["devices"], now["devices"], strict=True):
        if was.get("identity", device["identity"]) != device["identity"]:
            raise UsageError(f"cannot resume {folder} on another machine's {device['name']}: start a new folder")


def describe_device(capabilities: Capabilities) -> dict[str, Any]:
    return {
        **dataclasses.asdict(capabilities),
        "vendor": capabilities.vendor,
        "subgroup_sizes": capabilities.subgroup_sizes,
        "enabled": {backend: sorted(capabilities.enabled(backend)) for backend in BACKENDS},
    }


def versions() -> dict[str, str]:
    found = {"uvkbench": uvkbench.__version__, "python": platform.python_version(), "glslang": glsl.release()}
    for package in ("kp", "vulkan", "numpy", "pytest-benchmark"):
        with suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found


def _identity(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """What must not change when a run is resumed."""
    settings = {f"--{name}": value for name, value in manifest["settings"].items() if name not in _FREE_TO_CHANGE}
    return {
        "devices": [f"{device['name']}, {device['driver']}" for device in manifest["devices"]],
        "benchmarks": sorted(manifest["benchmarks"]),
        **{f"version of {name}": manifest["versions"].get(name) for name in ("uvkbench", "glslang")},
        "--input": manifest["input"],
        **{name.replace("_", "-"): value for name, value in settings.items()},
    }
