"""The `uvkbench` command. Each subcommand is a module with `add_arguments(parser)` and `execute(args)`."""

import argparse
import atexit
import gc
import importlib
import sys
from collections.abc import Sequence
from typing import NoReturn

from uvkbench.cli.streams import drop_unwritable_output, prepare_streams
from uvkbench.engine import interrupts
from uvkbench.model.errors import DeviceError, ShaderError, Unsupported, UsageError

COMMANDS = {
    "run": "measure benchmarks and write a run folder",
    "tune": "search a benchmark's tunable axes for the best configuration",
    "ab": "time two variants, or two revisions, in turn, and say whether one is faster",
    "check": "run benchmarks on an emulator at 4 to 128 lanes, and report races and other faults",
    "inspect": "show what a driver's compiler made of each configuration: registers, spills, width",
    "new": "write a benchmark for a shader of yours, or a shader and its benchmark to start from",
    "capture": "run a Vulkan program, and write its compute kernels out as benchmarks",
    "list": "show the benchmarks and their axes",
    "devices": "show the Vulkan devices and what they can do",
    "doctor": "check the loader, driver, compiler and Kompute, or run the self-test",
    "report": "merge runs and say which configuration to choose",
    "compare": "say which cases got faster or slower between two runs",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="uvkbench", description="Verified Vulkan compute benchmarks.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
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
