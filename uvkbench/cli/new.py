"""`uvkbench new`."""

import argparse
import os
import re
from contextlib import ExitStack
from importlib import resources
from pathlib import Path
from string import Template

from uvkbench.model.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="writes NAME.comp and bench_NAME.py into the current folder")


def execute(args: argparse.Namespace) -> int:
    name = args.name
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,99}", name):
        raise UsageError(f"{name!r} cannot name a kernel: use a letter, then up to 99 letters, digits, _ or -")
    shader, bench = Path(f"{name}.comp"), Path(f"bench_{name}.py")
    if taken := [str(path) for path in (shader, bench) if os.path.lexists(path)]:
        raise UsageError(f"this folder already has {' and '.join(taken)}, so nothing was written")
    with ExitStack() as undo:
        for path, template in ((shader, "shader.comp.in"), (bench, "bench.py.in")):
            text = (resources.files(__package__) / "templates" / template).read_text(encoding="utf-8")
            with path.open("x", encoding="utf-8") as file:
                undo.callback(path.unlink)
                file.write(Template(text).substitute(name=name, identifier=name.replace("-", "_")))
        undo.pop_all()
    print(f"Wrote {shader} and {bench}. Next:\n  uvkbench run {bench}\n  uvkbench tune {bench}")
    return 0
