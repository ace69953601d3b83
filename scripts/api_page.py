"""Write docs/api.md from the docstrings of the names that uvkbench exports."""

import argparse
import ast
import dataclasses
import enum
import functools
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import uvkbench

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/api.md"

OPENING = """\
<!-- scripts/api_page.py writes this page from the docstrings. Edit those, and run it. -->
# Python API

This page describes every name that can be imported from `uvkbench`. To learn how they fit together, read
[From Python](usage.md#from-python) for scripts and [Your own kernel](own-kernel.md) for benchmark files.

A *family* is a function that makes a `Kernel` from arrays and settings, and those settings are its *axes*. A *problem*
is what is computed, such as a sum of a million floats. A *case* is one problem, solved with one choice of axes on one
device, and it gives one row of results."""

SECTIONS = {
    "Running kernels": "open_device Device measure evaluate ab",
    "Results": "Result Comparison Status Flag load",
    "Describing a kernel": "Kernel Dispatch Copy Fill Indirect ceil_div",
    "Buffers and images": "Output Expected Scratch Input Part Texture Sampler",
    "Input data": "random_array random_floats per_problem",
    "Sweeps and devices": "sweep by_device powers_of_two Capabilities MatrixShape",
    "Writing a family": "family checked_input require_positive require_at_most require_choice",
    "Element types and sizes": "DTYPES to_dtype dtype_name MAX_ARRAY_BYTES",
    "Exceptions": "Unsupported UsageError IllegalAxis ShaderError DeviceError WrongResult Fault",
    "Type aliases": "Array Resource Step Reader",
}
# Users get these from uvkbench and never construct them, so the page shows no constructor.
RECEIVED = {"Device", "Result", "Comparison", "Capabilities", "Status", "Flag"}
# These classes have further methods and properties, which serve only uvkbench itself.
ONLY_MEMBERS = {
    "Device": "close",
    "Kernel": "",
    "WrongResult": "",
    "Fault": "",
    "Capabilities": "vendor is_software is_mobile is_like_a_gpu runs_on_metal has_fixed_subgroup_size subgroup_sizes "
    "max_workgroup",
}


class Entry(NamedTuple):
    """An export, or a method or property of one. `docstring` is empty if it has none of its own."""

    name: str
    docstring: str
    signature: str = ""
    # The parameters or fields that the docstring must describe.
    parts: tuple[str, ...] = ()


def _statements(path: Path) -> list[ast.stmt]:
    return ast.parse(path.read_text(encoding="utf-8")).body


@functools.cache
def exports() -> dict[str, Path]:
    """The file that defines each exported name."""
    return {
        alias.name: ROOT / "uvkbench" / f"{node.module.replace('.', '/')}.py"
        for node in _statements(ROOT / "uvkbench/__init__.pyi")
        if isinstance(node, ast.ImportFrom) and node.module
        for alias in node.names
    }


@functools.cache
def _docstrings(path: Path) -> dict[str, str]:
    """Read from the source, since at run time a constant has none, and a dataclass with none makes one up."""
    found, statements = {}, _statements(path)
    for node, following in zip(statements, [*statements[1:], None], strict=True):
        match node, following:
            case (ast.FunctionDef(name=name) | ast.ClassDef(name=name)) as definition, _:
                found[name] = ast.get_docstring(definition) or ""
            case (
                ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)),
                ast.Expr(value=ast.Constant(value=str(text))),
            ):
                found[name] = inspect.cleandoc(text)
    return found


def _default(value: object, owner: Any, name: str) -> str:
    for field in dataclasses.fields(owner) if dataclasses.is_dataclass(owner) else ():
        if field.name == name and callable(field.default_factory):
            value = field.default_factory()
    # Any other object's repr could hold its address.
    return value.__name__ if inspect.isclass(value) else repr(ast.literal_eval(repr(value))).replace("'", '"')


def _callable(name: str, docstring: str, function: Any) -> Entry:
    """Its signature has no annotations, since most would name types that are not exported."""
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    words: list[str] = []
    for one in parameters:
        if one.kind is one.KEYWORD_ONLY and not any(word.startswith("*") for word in words):
            words.append("*")
        stars = "*" if one.kind is one.VAR_POSITIONAL else "**" if one.kind is one.VAR_KEYWORD else ""
        default = "" if one.default is one.empty else f"={_default(one.default, function, one.name)}"
        words.append(stars + one.name + default)
    return Entry(name, docstring, f"{name}({', '.join(words)})", tuple(one.name for one in parameters))


def entry(name: str) -> Entry:
    value, docstring = getattr(uvkbench, name), _docstrings(exports()[name]).get(name, "")
    if name in RECEIVED:
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        return Entry(name, docstring, parts=tuple(field.name for field in fields))
    if inspect.isclass(value) and issubclass(value, Exception):
        return Entry(name, docstring, f"class {name}({value.__mro__[1].__name__})")
    if getattr(value, "__qualname__", None) == name:
        return _callable(name, docstring, value)
    return Entry(name, docstring)


def members(name: str) -> Iterator[Entry]:
    """The methods and properties of an exported class that are meant for users."""
    value = getattr(uvkbench, name)
    own = vars(value) if inspect.isclass(value) and value.__qualname__ == name else {}
    for member in ONLY_MEMBERS[name].split() if name in ONLY_MEMBERS else own:
        if not member.startswith("_") and isinstance(found := own[member], property):
            yield Entry(member, inspect.cleandoc(found.__doc__ or ""))
        elif not member.startswith("_") and inspect.isfunction(found):
            yield _callable(member, inspect.cleandoc(found.__doc__ or ""), found)


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 120, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def _markdown(text: str) -> str:
    """Turns each mention of a page into a link, and fills the paragraphs and list items again."""
    text = re.sub(r"(?<![\w/(\[])docs/([\w/-]+\.md(?:#[\w-]+)?)", r"[\1](\1)", text)
    paragraphs = []
    for paragraph in text.split("\n\n"):
        items = (" ".join(item.split()) for item in re.split(r"\n(?=- )", paragraph))
        paragraphs.append("\n".join(_wrapped(item, "  " if item.startswith("- ") else "") for item in items))
    return "\n\n".join(paragraphs)


def _blocks(name: str) -> Iterator[str]:
    found, value = entry(name), getattr(uvkbench, name)
    yield f"### {name}"
    if found.signature:
        yield f"```text\n{_wrapped(found.signature, ' ' * (len(name) + 1))}\n```"
    yield _markdown(found.docstring)
    if isinstance(value, enum.EnumType):
        explained: list[Any] = list(value)
        yield _markdown("\n".join(f'- `{one.name}`, `"{one}"`: {one.meaning} {one.advice}' for one in explained))
    if items := [f"- `{one.signature or one.name}`: {' '.join(one.docstring.split())}" for one in members(name)]:
        yield "Properties and methods:"
        yield _markdown("\n".join(items))


def page() -> str:
    contents, body = [], []
    for title, names in SECTIONS.items():
        links = ", ".join(f"[`{name}`](#{name.lower()})" for name in names.split())
        contents.append(_wrapped(f"- {title}: {links}", "  "))
        body += [f"## {title}", *(block for name in names.split() for block in _blocks(name))]
    return "\n\n".join([OPENING, "\n".join(contents), *body]) + "\n"


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and exit 1 if the page is out of date")
    if not parser.parse_args(arguments).check:
        PAGE.write_text(page(), encoding="utf-8", newline="\n")
    elif not PAGE.is_file() or PAGE.read_text(encoding="utf-8") != page():
        print("docs/api.md is out of date: run `python scripts/api_page.py`", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
