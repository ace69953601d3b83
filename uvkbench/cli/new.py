"""`uvkbench new`: writes a starter shader and its benchmark, or a benchmark for an existing shader."""

import argparse
import os
import re
from contextlib import ExitStack
from importlib import resources
from pathlib import Path
from string import Template

from uvkbench.engine.policies.draft.benchmark import draft
from uvkbench.model.errors import NeedsArgument, ShaderError, Unsupported, UsageError
from uvkbench.model.kernel import Dispatch
from uvkbench.model.system import words_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", metavar="NAME", help="the kernel's name: NAME.comp and bench_NAME.py are written to the current folder"
    )
    parser.add_argument(
        "--from",
        dest="shader",
        metavar="SHADER",
        help="write only the benchmark, for this existing shader or .spv file",
    )
    add = parser.add_argument_group("how to compile the shader of --from").add_argument
    add(
        "-D",
        dest="defines",
        action="append",
        default=[],
        metavar="MACRO[=VALUE]",
        help="define a macro; may be repeated",
    )
    add(
        "-I",
        dest="folders",
        action="append",
        default=[],
        metavar="FOLDER",
        help="also look for included files in this folder; may be repeated",
    )
    add(
        "--flag",
        dest="flags",
        action="append",
        default=[],
        metavar="FLAG",
        help="pass a flag to glslang or Slang, as in --flag=-O; may be repeated",
    )
    add("--entry", metavar="FUNCTION", help="the entry point (default: main, or the only one)")
    add("--compiler", metavar="COMMAND", help='compile with this command, as in "naga -g {source} {output}"')
    add(
        "--preamble",
        default="",
        metavar="TEXT",
        help='text that your program inserts at the top of a GLSL shader, as in "#version 450"',
    )
    add("--vulkan", choices=["1.1", "1.2", "1.3"], help="the version of Vulkan to compile for (default: 1.1)")


def execute(args: argparse.Namespace) -> int:
    name = args.name
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,99}", name):
        raise UsageError(f"{name!r} cannot name a kernel: use a letter, then up to 99 letters, digits, _ or -")
    bench, identifier = Path(f"bench_{name}.py"), name.replace("-", "_")
    if args.shader is not None:
        _write({bench: _drafted(identifier, args)})
        print(f"Wrote {bench}, with placeholders for its sizes, values and references. Next:\n  uvkbench run {bench}")
        return 0
    if args.defines or args.folders or args.flags or args.entry or args.vulkan or args.compiler or args.preamble:
        options = "-D, -I, --flag, --entry, --vulkan, --compiler and --preamble"
        raise UsageError(f"{options} say how a shader is built: name it with --from")
    shader, folder = Path(f"{name}.comp"), resources.files(__package__) / "templates"
    _write(
        {
            path: Template((folder / file).read_text(encoding="utf-8")).substitute(name=name, identifier=identifier)
            for path, file in ((shader, "shader.comp.in"), (bench, "bench.py.in"))
        }
    )
    print(f"Wrote {shader} and {bench}. Next:\n  uvkbench run {bench}\n  uvkbench tune {bench}")
    return 0


def _drafted(identifier: str, args: argparse.Namespace) -> str:
    try:
        dispatch = _dispatch(args)
    except ValueError as error:
        raise UsageError(str(error) if isinstance(error, ShaderError) else f"--compiler: {error}") from None
    try:
        return draft(identifier, dispatch)
    except NeedsArgument as error:
        raise UsageError(f"{error}. For `uvkbench new`, add {error.option}") from None
    except Unsupported as error:
        raise UsageError(f"{args.shader}: {error}") from None


def _dispatch(args: argparse.Namespace) -> Dispatch:
    return Dispatch(
        args.shader,
        defines={name: value if sign else "1" for name, sign, value in (one.partition("=") for one in args.defines)},
        include_dirs=args.folders,
        compiler_flags=args.flags,
        entry=args.entry or "main",
        vulkan=args.vulkan or "1.1",
        preamble=args.preamble,
        compiler=None if args.compiler is None else words_of(args.compiler),
        folder=Path(),
    )


def _write(texts: dict[Path, str]) -> None:
    """Write all of the files, or none of them. An existing file is never replaced."""
    if taken := [str(path) for path in texts if os.path.lexists(path)]:
        raise UsageError(f"this folder already has {' and '.join(taken)}, so nothing was written: choose another name")
    with ExitStack() as undo:
        for path, text in texts.items():
            with path.open("x", encoding="utf-8") as file:
                undo.callback(path.unlink)
                file.write(text)
        undo.pop_all()
