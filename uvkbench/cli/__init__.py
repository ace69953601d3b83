"""The `uvkbench` command. Each subcommand is a module with `add_arguments(parser)` and `execute(args)`."""

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from uvkbench.engine import interrupts
from uvkbench.model.errors import DeviceError, ShaderError, UsageError

COMMANDS = {
    "run": "measure benchmarks and write a run folder",
    "tune": "search a benchmark's tunable axes for the best configuration",
    "new": "write a shader and its benchmark, to start your own kernel from",
    "list": "show the benchmarks and their axes",
    "devices": "show the Vulkan devices and what they can do",
    "doctor": "check the loader, driver, compiler and Kompute, and say how to mend each",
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
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with interrupts.remembered():
            args = _parse(sys.argv[1:] if argv is None else argv)
            status: int = args.execute(args)
            sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader has gone, as with `| head`. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UsageError, ShaderError, OSError) as error:
        print(f"uvkbench: {error}", file=sys.stderr)
        return 2
    except DeviceError as error:
        print(f"uvkbench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("uvkbench: interrupted", file=sys.stderr)
        return 130
