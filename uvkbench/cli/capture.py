"""`uvkbench capture`. All that it says goes to standard error, so that the program's own output stays as it is."""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import filelock

from uvkbench.device.capture.build import built_layer, require_linux, switched_on
from uvkbench.device.capture.program import Ending, given_environment, run_program
from uvkbench.device.capture.spool import Spool
from uvkbench.engine import interrupts
from uvkbench.engine.policies.capture.kernels import Warden
from uvkbench.model.errors import UsageError
from uvkbench.model.memory import memory_bytes
from uvkbench.model.sizes import size_text
from uvkbench.report.tables import Block, Item, as_text
from uvkbench.shader.tools import require_tools

_SPOOL = ".recording"
_MOST_MIB = 1 << 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --out DIR [--only NAME] [--skip N] [--disk MIB] -- COMMAND..."
    add = parser.add_argument
    add("--out", required=True, metavar="DIR", help="a new or empty folder for the benchmarks, shaders and arrays")
    only = "capture only the kernels of this name, in which * and ? are wildcards; may be repeated"
    add("--only", action="append", default=[], metavar="NAME", help=only)
    add("--skip", type=int, default=0, metavar="N", help="leave out the first N dispatches, as a warm-up")
    add("--disk", type=float, default=1024, metavar="MIB", help="the most that DIR may hold (default: %(default)s)")
    add("words", nargs=argparse.REMAINDER, metavar="COMMAND", help="the program and its arguments")


def execute(args: argparse.Namespace) -> int:
    require_linux()
    command, folder = args.words[args.words[:1] == ["--"] :], Path(args.out)
    if not 0 <= args.skip < 1 << 63:
        raise UsageError("--skip takes a number of dispatches, from 0 up")
    if not 0 < args.disk <= _MOST_MIB:
        raise UsageError(f"--disk takes MiB, above 0 and up to {_MOST_MIB:,}")
    if not args.out or not all(args.only):
        raise UsageError("--out and --only each need a name, and one of them is empty")
    spool, size = Spool(folder / _SPOOL), int(args.disk * 2**20)
    _require_usable(folder, spool, command)
    layer = built_layer() if command else None
    require_tools()
    new_folders = [one for one in (folder, *folder.parents) if not one.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        if layer:
            size = _affordable(size, folder)
            # Samples wait in memory until their command buffer is reset, each with its arrays before and after.
            spool.create(args.only, args.skip, size, max(min(4 << 30, memory_bytes() // 4), 4 * size))
        with filelock.FileLock(spool.folder / "lock", timeout=0):
            ending = _record(command, layer, spool, size) if layer else Ending(0)
            with interrupts.held():
                said = _finish(spool, args, size, ending)
                shutil.rmtree(spool.folder, ignore_errors=True)
                _say(said)
    except filelock.Timeout:
        raise UsageError(f"another capture is still recording into {folder}") from None
    finally:
        if not spool.devices:
            shutil.rmtree(spool.folder, ignore_errors=True)
        with suppress(OSError):
            for one in new_folders:
                one.rmdir()
        if spool.folder.exists():
            _say([f"What was recorded is kept. `uvkbench capture --out {folder}` writes it out."])
    return ending.status


def _require_usable(folder: Path, spool: Spool, command: list[str]) -> None:
    if spool.folder.is_dir():
        if command:
            raise UsageError(f"{folder} holds a capture that is not finished: give no command to finish it")
    elif not command:
        raise UsageError("name the program after --, as in `uvkbench capture --out taken -- ./my-program`")
    elif os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not an empty folder, so the program was not run: give --out a new one")
    elif any(marks in str(folder.resolve()) for marks in ("[", "::")):
        raise UsageError(
            f"pytest could not run a file whose path has `[` or `::`, as {folder.resolve()} has: change --out"
        )


def _affordable(size: int, folder: Path) -> int:
    """The samples and the benchmarks take three times the budget between them, and the program may need room too."""
    if size <= (most := shutil.disk_usage(folder).free // 4):
        return size
    _say([f"The capture will keep at most {size_text(most)}, a quarter of what is free on the disk."])
    return most


def _record(command: list[str], layer: Path, spool: Spool, size: int) -> Ending:
    with tempfile.TemporaryDirectory(prefix="uvkbench-layer-") as scratch:
        environment = switched_on(layer, spool.folder, Path(scratch), given_environment())
        # Samples get twice the room, since they also hold the outputs' old contents, which few benchmarks need.
        return run_program(command, environment, Warden(spool, 2 * size).patrol)


def _finish(spool: Spool, args: argparse.Namespace, size: int, ending: Ending) -> list[Block]:
    # These imports are slow, so they wait until the program has ended.
    from rich.console import Console

    from uvkbench.engine.policies.capture.folder import write_benchmarks
    from uvkbench.report import capture
    from uvkbench.results.writing import replace_file

    said: list[Block] = [f"The program was ended by a signal: {ending.signal_name}."] * bool(ending.signal_name)
    with Console(stderr=True).status("") as status:
        outcomes = write_benchmarks(
            spool,
            spool.folder.parent,
            size,
            not ending.is_hurried,
            lambda done, total: status.update(f"Writing out kernel {done + 1} of {total}"),
        )
    if not outcomes:
        return [*said, *_what_to_look_at(spool, args.skip)]
    replace_file(spool.folder.with_name(capture.CSV_NAME), capture.csv_text(outcomes).encode())
    return [*said, *capture.summary(outcomes, args.out)]


def _what_to_look_at(spool: Spool, skip: int) -> list[Block]:
    if any(tally.level != "OF_ALL" for tally in spool.tallies()):
        why = f"none came after the {skip:,} of --skip" if skip else "it submitted none of them"
        return [f"Nothing was captured: the program recorded dispatches, but {why}."]
    if spool.devices:
        return [
            "Nothing was captured: the program opened a Vulkan device, but made no compute dispatch. Check whether "
            "it ended early, only draws, or was told to do its work on the CPU (llama.cpp needs -ngl)."
        ]
    causes = (
        "It may have used another API or the CPU. wgpu takes WGPU_BACKEND_TYPE=Vulkan, and llama.cpp passes over a "
        "software driver without GGML_VK_VISIBLE_DEVICES=0.",
        "It may load its driver without the Vulkan loader, as ncnn does if VK_DRIVER_FILES or VK_ICD_FILENAMES is set.",
        "It may not have got this environment: sudo, a container or a sandbox drops it, and so does a launcher that "
        "hands the work to a process that is already running. A 32-bit program cannot load the layer.",
        "VK_LOADER_LAYERS_DISABLE may switch the layer off. With VK_LOADER_DEBUG=layer the loader says what it loads.",
    )
    return ["Nothing was captured: the program made no dispatch, and no Vulkan device was seen.", *map(Item, causes)]


def _say(blocks: Iterable[Block]) -> None:
    # The terminal may have gone.
    with suppress(OSError):
        print(as_text(blocks), end="", file=sys.stderr, flush=True)
