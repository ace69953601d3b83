"""Add the measured cores and workgroup order to a GPU's capabilities.

Launches are chosen by these answers, so they are kept in a file, and every run and process gets the same ones.
"""

import json
import os
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from uvkbench.device.client import Device
from uvkbench.device.selection import Target
from uvkbench.engine.survey.cache_files import device_file
from uvkbench.engine.survey.cores import measure_cores
from uvkbench.engine.survey.order import starts_groups_in_order
from uvkbench.model.capabilities import Capabilities

# Raise it with any change to a probe that could change its answer.
_PROBES_VERSION = 1
_TIMEOUT = 10.0
_FIELDS = {"cores": int, "cores_from": str, "starts_groups_in_order": bool}

_Facts = Mapping[str, Any]

# Keyed by the cache file. They also remember what no file holds: failures, and answers that could not be written.
_of_this_process: dict[Path, _Facts] = {}
_failures: dict[Path, str] = {}


def surveyed(target: Target) -> Target:
    """The target with its answers, from the cache or else measured. A probe that fails gives only a warning."""
    capabilities = target.capabilities
    if not capabilities.is_real_gpu:
        return target
    file = _file_of(capabilities)
    if file not in _of_this_process:
        _of_this_process[file] = _read(file) or _measured(target, file)
    return replace(target, capabilities=replace(capabilities, **_of_this_process[file]))


def failed_probe(capabilities: Capabilities) -> str | None:
    """What went wrong in `surveyed`, if anything did."""
    return _failures.get(_file_of(capabilities))


def as_recorded(target: Target, devices: Iterable[Mapping[str, Any]]) -> Target | None:
    """The target with the answers in a run's `run.json`, or None if it has none. A resumed run must keep them."""
    facts = next((_facts_in(device) for device in devices if device.get("name") == target.name), None)
    return replace(target, capabilities=replace(target.capabilities, **facts)) if facts else None


def _file_of(capabilities: Capabilities) -> Path:
    return device_file(capabilities, _PROBES_VERSION, ".json")


def _measured(target: Target, file: Path) -> _Facts:
    capabilities = target.capabilities
    facts: dict[str, Any] = {"cores": capabilities.cores, "cores_from": capabilities.cores_from}
    if capabilities.cores_from == "assumed":
        facts["cores"] = 4 if capabilities.is_mobile else 8 if capabilities.device_type == "integrated" else 32
    try:
        # A worker of its own, so that a probe which crashes the driver leaves no trace on a measurement.
        with Device(target, _TIMEOUT) as device:
            if capabilities.cores_from == "assumed":
                facts = {"cores": measure_cores(device), "cores_from": "measured"}
            facts["starts_groups_in_order"] = starts_groups_in_order(device, facts["cores"])
    except Exception as error:
        _failures[file] = f"a probe of its cores or their order failed, so its defaults may be slow ({error})"
        print(f"uvkbench: a probe of {target.name} failed, so its defaults may be slow: {error}", file=sys.stderr)
        return facts
    _write(file, {"name": capabilities.name, "driver": capabilities.driver, **facts})
    return _read(file) or facts


def _facts_in(fields: object) -> _Facts | None:
    if isinstance(fields, Mapping) and all(type(fields.get(name)) is kind for name, kind in _FIELDS.items()):
        return {name: fields[name] for name in _FIELDS} if fields["cores"] >= 1 else None
    return None


def _read(file: Path) -> _Facts | None:
    with suppress(OSError, ValueError):
        return _facts_in(json.loads(file.read_bytes()))
    return None


def _write(file: Path, fields: _Facts) -> None:
    """If several processes measure at once, the file of the first to finish stays. Only a damaged one is replaced."""
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder, file.name)
            draft.write_text(json.dumps(fields, indent=1), encoding="utf-8")
            with suppress(OSError):
                os.link(draft, file)
            if not _read(file):
                draft.replace(file)
