"""Find a profile in a file, and gather what it and the profiles that it requires state."""

import functools
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from uvkbench.device.profiles import minimums
from uvkbench.device.profiles.facts import Facts, Malformed, both, either, facts_of, members
from uvkbench.model.errors import UsageError

# A device's report has about 300 KB.
_MOST_BYTES = 32 << 20
_WRITE_AGAIN = "write the file again with `vulkaninfo --json -o FILE`"


class Location(NamedTuple):
    """`name` is all or part of a profile's name, or empty."""

    file: str
    name: str = ""

    def __str__(self) -> str:
        return f"{self.file}#{self.name}" if self.name else self.file


class Stated(NamedTuple):
    name: str
    version: minimums.Version
    facts: Facts


def split_location(text: str) -> tuple[Location, str]:
    """Split `FILE[#NAME][:OPTION...]` into a location and options. FILE is the longest prefix that names a file."""
    for end in reversed([*(found.start() for found in re.finditer("[:#]", text)), len(text)]):
        # Unlike Path's, these raise nothing for a name that is too long or a user who is unknown.
        if os.path.isfile(os.path.expanduser(text[:end])):  # noqa: PTH111, PTH113
            name, colon, options = text[end:].removeprefix("#").partition(":")
            return Location(text[:end], name), colon + options
    raise UsageError(f"there is no file {text!r}: profile= takes a Vulkan Profiles file, as `vulkaninfo --json` writes")


def stated_at(location: Location) -> Stated:
    path = Path(location.file).expanduser()
    try:
        document = _read(path)
        return _Gatherer().gather(path, document, _chosen(location, list(document["profiles"])))
    except (Malformed, RecursionError) as error:
        cause = error if isinstance(error, Malformed) else "it is nested too deeply"
        raise UsageError(f"cannot use the profile {location}: {cause}") from None


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise Malformed(f"it has over {_MOST_BYTES >> 20} MiB, which is too large for a profile")
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise Malformed(error.strerror) from None
    except Malformed:
        raise
    except json.JSONDecodeError as error:
        raise Malformed(f"it is not JSON: {_fault_in(error)}") from None
    except UnicodeDecodeError as error:
        raise Malformed(f"it is not valid {error.encoding} text ({error.reason}): {_WRITE_AGAIN}") from None
    except ValueError as error:
        raise Malformed(f"it is not JSON: {error}") from None
    parts = [document.get(name) for name in ("profiles", "capabilities")] if isinstance(document, dict) else [None]
    if not all(isinstance(part, dict) for part in parts) or not parts[0]:
        raise Malformed(
            'it needs the objects "capabilities" and "profiles", as vulkaninfo 1.3 or newer writes with --json'
        )
    return dict(document)


def _fault_in(error: json.JSONDecodeError) -> str:
    """Names what commonly goes wrong when a profile is saved. Any other fault keeps the parser's own words."""
    text, rest = error.doc.strip(), error.doc[error.pos :].strip()
    if not text:
        return f"the file is empty, as it is if vulkaninfo's output is redirected with >; {_WRITE_AGAIN}"
    if not text.startswith("{"):
        return f"it starts with {text.splitlines()[0][:60]!r}; remove all text above the opening {{, or {_WRITE_AGAIN}"
    if error.msg == "Extra data":
        return f"more follows the profile at line {error.lineno} ({rest[:20]!r}); keep one JSON document in each file"
    if "\n" not in rest and not rest.endswith("}"):
        return f"it is cut off at line {error.lineno}; {_WRITE_AGAIN}"
    return str(error)


def _chosen(location: Location, names: list[str]) -> str:
    matches = [name for name in names if name == location.name]
    matches = matches or [name for name in names if location.name.casefold() in name.casefold()]
    if len(matches) == 1:
        return matches[0]
    problem = "it holds several profiles" if matches else f"it has no profile {location.name!r}"
    raise Malformed(f"{problem}; write profile={location.file}#NAME with one of {', '.join(matches or names)}")


class _Gatherer:
    def __init__(self) -> None:
        # None while a profile's own requirements are being gathered.
        self._gathered: dict[str, Stated | None] = {}

    def gather(self, path: Path, document: dict[str, Any], name: str) -> Stated:
        if name in self._gathered:
            if not (known := self._gathered[name]):
                raise Malformed(f"{name} requires itself")
            return known
        self._gathered[name] = None
        profile = members(document["profiles"][name], name)
        version = _version(profile.get("api-version"), name)
        parts = [_one_of(document, entry) for entry in _listed(profile.get("capabilities"), f"{name}'s capabilities")]
        for required in _listed(profile.get("profiles", []), f"{name}'s profiles"):
            other = self.gather(*_holder_of(str(required), path, document), str(required))
            # An older profile may state a limit that the newer version has raised.
            parts.append(both(other.facts, minimums.of_version(version)) if other.version < version else other.facts)
            version = max(version, other.version)
        self._gathered[name] = stated = Stated(name, version, functools.reduce(both, parts, {}))
        return stated


def _version(text: object, name: str) -> minimums.Version:
    if not (match := re.fullmatch(r"([1-9])\.(\d{1,4})(\.\d+)*", str(text))):
        raise Malformed(f'{name} needs an "api-version" such as "1.3.204", not {text!r:.40}')
    return int(match[1]), int(match[2])


def _listed(value: object, name: str) -> list[Any]:
    if not isinstance(value, list):
        raise Malformed(f"{name} must be a list, not {value!r:.40}")
    return value


def _one_of(document: dict[str, Any], entry: object) -> Facts:
    """An entry names a block of capabilities, or lists alternatives."""
    names: list[Any] = entry if isinstance(entry, list) and entry else [entry]
    if unknown := [name for name in names if not isinstance(name, str) or name not in document["capabilities"]]:
        raise Malformed(f'"capabilities" has no block named {unknown[0]!r:.60}')
    return functools.reduce(either, (facts_of(members(document["capabilities"][name], name)) for name in names))


def _holder_of(name: str, path: Path, document: dict[str, Any]) -> tuple[Path, dict[str, Any]]:
    """The file that holds a required profile: this one, or one beside it. Khronos names most after their profile."""
    if name in document["profiles"]:
        return path, document
    for other in sorted(path.parent.glob("*.json"), key=lambda other: (other.stem != name, other)):
        with suppress(Malformed, RecursionError):
            if other.is_file() and name in (found := _read(other))["profiles"]:
                return other, found
    raise Malformed(f"it requires the profile {name}, which no readable .json file in its folder holds")
