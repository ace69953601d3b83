"""Make lavapipe behave as other GPUs' drivers do, through a layer whose device time is modelled."""

import json
import platform
import shutil
from pathlib import Path
from typing import NamedTuple

import harness

from uvkbench.device.capture.build import SOURCES as CAPTURE_SOURCES, vulkan_header
from uvkbench.device.native import built

_SOURCES = Path(__file__).with_name("layer")
_LAYER = "VK_LAYER_UVKBENCH_imitation"

# A Pixel 7's clocks. Each has its MHz, the loads in percent under which it falls and over which it rises, and the
# number of slack windows that a fall takes.
PIXEL_LEVELS = (
    *((202, 0, 92, 1), (251, 67, 94, 2), (302, 72, 94, 3), (351, 76, 95, 3), (400, 80, 96, 3), (434, 79, 95, 3)),
    *((471, 78, 95, 3), (510, 83, 97, 3), (572, 85, 96, 2), (633, 80, 95, 2), (701, 76, 94, 1), (762, 81, 97, 1)),
    (848, 85, 100, 1),
)
FLOOR = PIXEL_LEVELS[0][0] / PIXEL_LEVELS[-1][0]

# The model's constants, each of which is also a setting. Costs are at the full clock.
MODEL = {
    "latency_us": 100,  # from a submit to its start on an idle GPU
    "wake_us": 100,  # from its end to the end of the wait
    "barrier_us": 1,
    "copy_us": 2,
    "dispatch_us": 5,  # on top of the work
    "cores": 4,
    "work_ns": 20,  # a step of `spin`
    "busy_ns": 320,  # a step of `busy`
    "chase_ns": 300,
    "sweep_gb_per_s": 32,
    "cached_load_ns": 200,
    "missed_load_ns": 600,
    "kernel_us": 100,  # any other shader, for each `kernel_groups` workgroups or fewer
    "kernel_groups": 64,
    "cold_factor": 1.5,
    "heap_bytes": 256 << 20,
    "window_ms": 20,
    "power_off_ms": 200,  # idle for so long, the clock drops to its floor
    "full_clock": 848_000_000,  # in the unit of `clock_file`
    "overlap_us": 60,
    "timestamp_scale": 1,
    "cap": 1,
    "cap_after_s": 0,
}
# By the setting `executables`.
STATISTICS = {
    "xgl": {
        "numUsedVgprs": 24,
        "numUsedSgprs": 16,
        "ldsSizePerLocalWorkGroup": 65536,
        "ldsUsageSizeInBytes": 512,
        "scratchMemUsageInBytes": 0,
    },
    "true": {"SGPRs": 16, "VGPRs": 24, "Spilled VGPRs": 0, "Code size": 400, "LDS size": 512, "Scratch size": 0},
}
# The first of each is its default.
_CHOICES = {
    "type": ("integrated", "discrete", "cpu"),
    "cache": ("kept", "radv", "always"),
    "timestamps": ("exact", "none", "tiler", "late", "shifted"),
    "governor": (None, "pixel"),
    "executables": (None, *STATISTICS),
    "fail_by": ("error", "crash"),
}
_OFF_BY_DEFAULT = (
    *("vendor", "name", "driver", "sizes", "stated_lanes", "governor_load", "clock_file", "watchdog_ms", "fail", "log"),
)
_CAN_FAIL = (
    *("spin", "busy", "sweep", "empty", "laps", "chase", "checksum", "order", "width"),
    *("twin", "kernel-twin", "inspection", "kernel-inspection"),
)


class Submission(NamedTuple):
    """`sequence` has "stamp" for a timestamp, and for a dispatch its probe's name or "kernel"."""

    time: float  # as time.monotonic() gives it
    clock: float  # as a share of the full clock, at the start
    microseconds: float  # modelled
    sequence: tuple[str, ...]


def imitating(folder, seen_as=None, **settings):
    """Put the layer into `folder`, and return the environment that switches it on over lavapipe.

    `seen_as` is the folder's path for the driver's process, which is also the one that opens `clock_file`.
    """
    settings = {**MODEL, **{name: choices[0] for name, choices in _CHOICES.items()}, **settings}
    _check(settings)
    folder, seen_as = Path(folder), Path(seen_as or folder).absolute()
    _install(folder, seen_as)
    settings["log"] = settings.get("log") and seen_as / "submissions.log"
    settings["levels"] = settings["governor"] and [number for level in PIXEL_LEVELS for number in level]
    settings["statistics"] = [f"{value}={name}" for name, value in STATISTICS.get(settings["executables"], {}).items()]
    return {
        **harness.system_lavapipe(),
        "VK_LAYER_PATH": str(seen_as),
        "VK_INSTANCE_LAYERS": _LAYER,
        **{f"IMITATE_{name.upper()}": _text(value) for name, value in settings.items() if value},
    }


def submissions(folder):
    """What a layer with `log=True` has been given so far."""
    lines = map(str.split, (Path(folder) / "submissions.log").read_text().splitlines())
    return [Submission(int(words[0]) / 1e9, float(words[1]), float(words[2]), tuple(words[3:])) for words in lines]


def wait_as_modelled(device, timestamp_scale):
    """Take the host's waits from the model. A busy machine lengthens real ones, and so hides too fast timestamps."""
    submit = device.submit

    def modelled(one):
        nanoseconds = (one.ticks[-1][-1][1] - one.ticks[0][0][0]) / timestamp_scale
        return one._replace(seconds=nanoseconds / 1e9 + (MODEL["latency_us"] + MODEL["wake_us"]) / 1e6)

    device.submit = lambda plans, timestamps=False: [
        modelled(one) if timestamps else one for one in submit(plans, timestamps)
    ]


def _check(settings):
    if unknown := settings.keys() - {*MODEL, *_CHOICES, *_OFF_BY_DEFAULT}:
        raise ValueError(f"unknown settings: {', '.join(sorted(unknown))}")
    for name, choices in _CHOICES.items():
        if settings[name] not in choices:
            raise ValueError(f"{name} is {settings[name]!r}, and must be one of {choices}")
    if settings.get("fail") and not set(_text(settings["fail"]).split(",")) <= set(_CAN_FAIL):
        raise ValueError(f"fail is {settings['fail']!r}, and may list only {_CAN_FAIL}")


def _text(value):
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return "1" if value is True else str(value)


def _install(folder, seen_as):
    library = built(
        _SOURCES / "imitation.c",
        f"{platform.machine()}-linux-gnu",
        ["libc.so.6", "libpthread.so.0"],
        ["-shared", "-Bsymbolic", "-z", "nodelete"],
        "the imitation layer",
        included=[*sorted(_SOURCES.glob("*.[ch]")), CAPTURE_SOURCES / "system.h", vulkan_header()],
    )
    folder.mkdir(parents=True, exist_ok=True)
    # The name holds a hash of the source, and a copy that a process has loaded must not be written to.
    if not (folder / library.name).exists():
        shutil.copy(library, folder)
    described = {
        "name": _LAYER,
        "type": "GLOBAL",
        "library_path": str(seen_as / library.name),
        "api_version": "1.3.0",
        "implementation_version": "1",
        "description": "imitates other drivers",
    }
    (folder / "imitation.json").write_text(json.dumps({"file_format_version": "1.1.2", "layer": described}))
