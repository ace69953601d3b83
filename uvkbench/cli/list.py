"""`uvkbench list`, which shows the benchmarks and their axes without opening a device."""

import argparse
import json
import textwrap

from uvkbench.engine.plan.benchmarks import Wanted
from uvkbench.plugin.embedded import find_benchmarks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME|FOLDER|FILE.py",
        help="list these built-in benchmarks, benchmark files, or folders of bench_*.py files "
        "(default: all built-in benchmarks)",
    )
    parser.add_argument("--json", action="store_true", help="print each benchmark's name, summary and axes as JSON")


def execute(args: argparse.Namespace) -> int:
    benchmarks = find_benchmarks(Wanted.parse(args.names))
    if args.json:
        listed = [{"name": one.name, "summary": one.summary, "axes": one.sweep.values()} for one in benchmarks]
        print(json.dumps(listed, indent=1))
        return 0
    for benchmark in benchmarks:
        print(textwrap.fill(f"{benchmark.name}: {benchmark.summary}", 100, subsequent_indent="    "))
        for axis, values in benchmark.sweep.values().items():
            ordered = sorted(values, key=lambda value: value if isinstance(value, int | float) else 0)
            line = f"{axis}: {', '.join(map(str, ordered))}"
            print(textwrap.fill(line, 100, initial_indent="  ", subsequent_indent="    "))
            for variant, note in benchmark.sweep.descriptions.items() if axis == "variant" else ():
                print(textwrap.fill(f"{variant}: {note}", 100, initial_indent="    ", subsequent_indent="      "))
    print("\n`auto` stands for values that depend on the device. `--axis NAME=V1,V2` chooses an axis's values.")
    return 0
