"""The `uvkbench` command. Each subcommand is a module with `add_arguments(parser)` and `execute(args)`."""

import argparse
import atexit
import gc
import importlib
import sys
from collections.abc import Sequence
from typing import NoReturn

import uvkbench
from uvkbench.cli.streams import drop_unwritable_output, prepare_streams
from uvkbench.engine import interrupts
from uvkbench.model.errors import DeviceError, ShaderError, Unsupported, UsageError

COMMANDS = {
    "run": "verify and time benchmarks, rank their configurations, and write the results to a run folder",
    "tune": "search for a benchmark's fastest configuration without timing every one in full",
    "ab": "time two variants, revisions or devices in alternation, and say whether one is faster",
    "check": "run benchmarks on an emulator at subgroup sizes from 4 to 128, and report data races and other faults",
    "inspect": "show the registers, spills and subgroup size that a driver's compiler gives each configuration",
    "new": "write a benchmark for a shader of yours, or a shader and its benchmark to start from",
    "capture": "run a Vulkan program, and write its compute kernels out as benchmarks",
    "list": "show the benchmarks, and the axes (parameters) that each one sweeps",
    "devices": "show the Vulkan devices and what they can do",
    "doctor": "check that the Vulkan loader, the driver, the shader compiler and Kompute work",
    "report": "merge run folders, and say which configuration to choose on each device",
    "compare": "say which cases got faster or slower between two runs",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="uvkbench",
        description="Verify and time Vulkan compute kernels, and find which configuration is fastest on which GPU.",
        epilog="`uvkbench run argmax` is a quick first run. `uvkbench COMMAND --help` shows a command's options.",
    )
    parser.add_argument(
        "--version", action="version", version=f"uvkbench {uvkbench.__version__}", help="show the version and exit"
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        # Only the chosen command is imported, so that --help does not wait for NumPy and pandas.
        if argv and argv[0] == name:
            module = importlib.import_module(f"uvkbench.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(execute=module.execute)
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    # Python's last collection of garbage would add 0.3 s to a command that has loaded pandas and pytest.
    atexit.register(gc.freeze)
    prepare_streams()
    try:
        with interrupts.remembered():
            args = _parse(sys.argv[1:] if argv is None else argv)
            status: int = args.execute(args)
            sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader has gone, as with `| head`.
        drop_unwritable_output()
        return 141
    except (UsageError, ShaderError, Unsupported, OSError) as error:
        drop_unwritable_output()
        print(f"uvkbench: {error}", file=sys.stderr)
        return 2
    except DeviceError as error:
        print(f"uvkbench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("uvkbench: interrupted", file=sys.stderr)
        return interrupts.exit_status()
