"""Reads the spool: the folder in which the capture layer leaves its counts, shaders and copies of resources.

Its files are C structures, which cffi reads by the declarations in layer/records.h.
"""

import functools
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cffi
import numpy as np
import numpy.typing as npt

from uvkbench.device.capture.build import SOURCES, enumeration
from uvkbench.device.formats import texel_bytes
from uvkbench.model.errors import UsageError
from uvkbench.model.job import Triple

Bytes = npt.NDArray[np.uint8]


@functools.cache
def _records() -> Any:
    ffi = cffi.FFI()
    ffi.cdef((SOURCES / "records.h").read_text(encoding="utf-8"))
    return ffi


def _read(kind: str, data: bytes, count: int | None = None) -> Any:
    """Read `count` structures of that kind from the data, or with no count as many whole ones as it holds."""
    size = _records().sizeof(f"struct {kind}")
    return _records().from_buffer(f"struct {kind}[]", data[: size * (len(data) // size if count is None else count)])


def _text(letters: Any) -> str:
    return str(_records().string(letters).decode(errors="replace"))


class Origin(NamedTuple):
    """A device's name, and the program's environment variables that chose its driver."""

    name: str
    variables: tuple[tuple[str, str], ...]


class Shader(NamedTuple):
    """A pipeline. `constants` are bits by id, and `subgroup_size` is the required one, if any."""

    name: str
    entry: str
    spirv: bytes
    constants: dict[int, int]
    subgroup_size: int | None
    is_robust: bool


class Sampling(NamedTuple):
    """Vulkan's names, without their prefixes. `level_range` is what the mip level is clamped to."""

    magnify: str
    minify: str
    between_levels: str
    address: tuple[str, ...]
    border: str
    unnormalized: bool
    is_unusual: bool
    level_range: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Resource:
    """What one descriptor showed. `holder` is an image with its plane, or the memory in which `span` has its bytes.

    An image's contents are its `levels` in turn, and `extent` is the first one's. `after` is None if it was read-only.
    """

    holder: tuple[int, int]
    span: range
    before: Bytes
    after: Bytes | None
    format: str
    view: str
    extent: Triple
    levels: range
    layers: range
    is_swizzled: bool
    sampling: Sampling | None


class Sample(NamedTuple):
    """One dispatch. `resources` are by set, binding and element."""

    groups: Triple
    is_indirect: bool
    push: bytes
    resources: dict[tuple[int, int, int], Resource]


@dataclass(frozen=True, eq=False)
class Tally:
    """The dispatches on one logical device that were alike. `level` and `lack` are names from records.h.

    launch: a key that is equal for tallies which differ only in their push constants.
    groups, push: those of the first dispatch.
    sample_microseconds: the time of the dispatch that was copied, or 0. It is not among `microseconds`.
    """

    device: Origin
    sample_folder: Path
    shader_file: Path
    level: str
    launch: int
    groups: Triple | None
    push: bytes
    runs: int
    microseconds: list[float]
    sample_microseconds: float
    sample_bytes: int
    lack: str

    @property
    def has_sample(self) -> bool:
        return self.sample_folder.is_dir()

    def arrays(self) -> dict[str, int]:
        """The sizes of its sample's files, by names that follow from their contents."""
        return {file.name: file.stat().st_size for file in self.sample_folder.glob("*") if file.name != "record"}

    def drop_sample(self) -> None:
        names = list(self.arrays())
        shutil.rmtree(self.sample_folder)
        for shared in (self.sample_folder.parent.with_name("arrays") / name for name in names):
            with suppress(FileNotFoundError):
                if shared.stat().st_nlink == 1:
                    shared.unlink()

    def ask_for_sample(self) -> None:
        """Have the layer take a new sample at the next dispatch. It has mapped this file, so it sees the change."""
        ffi = _records()
        at = int(self.sample_folder.name) * ffi.sizeof("struct tally") + ffi.offsetof("struct tally", "state")
        with self.sample_folder.with_name("tallies").open("r+b", buffering=0) as file:
            file.seek(at)
            file.write(ffi.buffer(ffi.new("enum state*", ffi.typeof("enum state").relements["WANTED"])))

    def shader(self) -> Shader | None:
        """The shader that these dispatches ran, or None if the layer could not save it."""
        return _shader(self.shader_file)

    def sample(self) -> Sample:
        data = (self.sample_folder / "record").read_bytes()
        launches, resources = _read("launch", data, 1), _read("resource", data[_records().sizeof("struct launch") :])
        launch, found = launches[0], {}
        arrays = {name: np.fromfile(self.sample_folder / name, np.uint8) for name in self.arrays()}
        x, y, z = launch.groups
        for one in resources:
            resource = self._resource(one, arrays)
            if one.type == _records().dlopen(None).INDIRECT_COUNTS:
                x, y, z = map(int, resource.before.view(np.uint32))
            else:
                found[one.set, one.binding, one.element] = resource
        return Sample((x, y, z), bool(launch.indirect), bytes(launch.push), found)

    def _resource(self, one: Any, arrays: dict[str, Bytes]) -> Resource:
        names = map(_text, (one.before, one.after))
        before, after = (arrays[name][one.at : one.at + one.size] if name else None for name in names)
        width, height, depth = one.extent
        return Resource(
            (one.holder, one.aspect),
            range(one.start, one.start + one.size),
            np.empty(0, np.uint8) if before is None else before,
            after,
            enumeration("FORMAT").get(one.format, str(one.format)),
            enumeration("IMAGE_VIEW_TYPE")[one.view_type],
            (width, height, depth),
            range(one.first_level, one.first_level + one.levels),
            range(one.first_layer, one.first_layer + one.layers),
            any(
                enumeration("COMPONENT_SWIZZLE")[given] not in ("IDENTITY", own)
                for given, own in zip(one.components, "RGBA", strict=True)
            ),
            _sampling(one.sampling) if one.sampling.is_set else None,
        )


def _sampling(one: Any) -> Sampling:
    return Sampling(
        enumeration("FILTER").get(one.magnify, ""),
        enumeration("FILTER").get(one.minify, ""),
        enumeration("SAMPLER_MIPMAP_MODE")[one.between_levels],
        tuple(enumeration("SAMPLER_ADDRESS_MODE")[mode] for mode in one.address),
        enumeration("BORDER_COLOR").get(one.border, ""),
        bool(one.unnormalized),
        bool(one.is_unusual),
        (one.least_level, one.most_level),
    )


@functools.lru_cache(maxsize=256)
def _shader(file: Path) -> Shader | None:
    data, start = file.read_bytes() if file.exists() else b"", _records().sizeof("struct shader_record")
    if len(data) < start:
        return None
    records = _read("shader_record", data, 1)
    record, constants = records[0], _read("constant", data[start:], records[0].constant_count)
    return Shader(
        _text(record.name),
        _text(record.entry),
        data[len(data) - record.code_bytes :],
        {one.id: one.bits for one in constants},
        record.subgroup_size or None,
        bool(record.robust),
    )


class Spool:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def create(self, only: Sequence[str], skip: int, most_sample_bytes: int, most_staging_bytes: int) -> None:
        """`only` are patterns for the names of the shaders to take samples of."""
        settings, patterns = _records().new("struct settings*"), b"".join(os.fsencode(one) + b"\0" for one in only)
        if len(patterns) >= len(settings.patterns):
            raise UsageError(f"the names after --only may have {len(settings.patterns) - 1:,} bytes in all")
        settings.skip, settings.patterns = skip, patterns
        settings.most_sample_bytes, settings.most_staging_bytes = most_sample_bytes, most_staging_bytes
        formats = enumeration("FORMAT")
        settings.texel_bytes = [texel_bytes(formats.get(value, "")) for value in range(len(settings.texel_bytes))]
        settings.planar = [
            (value, "_444_" not in name, "_420_" in name) for value, name in formats.items() if "PLANE" in name
        ]
        self.folder.mkdir(mode=0o700)
        (self.folder / "arrays").mkdir()
        (self.folder / "settings").write_bytes(_records().buffer(settings))

    @property
    def devices(self) -> list[Path]:
        """A folder for each logical device that the program or its children have made, the first one first."""
        return [
            file.parent for file in sorted(self.folder.glob("device-*/device"), key=lambda one: one.stat().st_mtime_ns)
        ]

    def stored_bytes(self) -> int:
        """The size of all samples on the disk. A file with several links counts once."""
        return sum(
            {(stat := file.stat()).st_ino: stat.st_size for file in self.folder.glob("device-*/[0-9]*/*")}.values()
        )

    def tallies(self) -> Iterator[Tally]:
        """Every tally, even one with no runs because its dispatches were never submitted or were in the warm-up."""
        ffi = _records()
        for folder in (folder for folder in self.devices if (folder / "tallies").exists()):
            records = _read("device_record", (folder / "device").read_bytes())
            variables = (_text(one).partition("=") for one in records[0].variables)
            origin = Origin(_text(records[0].name), tuple((name, value) for name, _, value in variables if name))
            entries = _read("tally", (folder / "tallies").read_bytes())
            for number, one in enumerate(entries):
                level = ffi.typeof("enum level").elements[one.level]
                x, y, z = one.first.groups
                yield Tally(
                    origin,
                    folder / str(number),
                    folder / f"{one.shader:016x}.shader",
                    level,
                    entries[one.parent].key if level == "OF_PUSH" else one.key,
                    None if one.first.indirect else (x, y, z),
                    bytes(one.first.push),
                    one.runs,
                    [time / 1000 for time in one.nanoseconds if time],
                    one.sample_nanoseconds / 1000,
                    one.sample_bytes,
                    ffi.typeof("enum lack").elements[one.lack],
                )
