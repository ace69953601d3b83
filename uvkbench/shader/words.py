"""A `compiler` command's words, with their placeholders filled in."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from uvkbench.model.errors import ShaderError
from uvkbench.model.system import quoted

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
# What each item of a list is prefixed with, where the command does not say.
_FLAGS = {"defines": "-D", "include_dirs": "-I"}
_REPEATED = re.compile(r"(?:(-\S+) )?([^\s{]*)\{(defines|include_dirs)\}([^\s{]*)")
# These take -D and -I. Any other program might ignore words that it was not meant to get.
_USUAL_COMPILERS = ("dxc", "glslang", "glslangvalidator", "glslc", "slangc")


def placeholders(words: Sequence[str]) -> set[str]:
    return {name for word in words for name in _PLACEHOLDER.findall(word)}


def with_places_for(words: Sequence[str], defines: Mapping[str, object], has_folders: bool) -> list[str]:
    """The command, with a placeholder added if it has none for the defines or the include folders.

    For an unknown compiler that is an error instead, since a define that it ignored would let a sweep time the same
    code under several names.
    """
    found, added = placeholders(words), []
    unplaced = [name for name in defines if name not in found or name in ("source", "output", "depfile", *_FLAGS)]
    wanted = {"defines": unplaced and f"the define {unplaced[0]}", "include_dirs": has_folders and "include_dirs"}
    for name, what in wanted.items():
        if what and name not in found:
            if Path(words[0]).stem.lower() not in _USUAL_COMPILERS:
                item = "NAME=VALUE" if name == "defines" else "FOLDER"
                raise ShaderError(
                    f'{what} cannot reach its compiler: add the word "{{{name}}}" to the command, which becomes '
                    f'{_FLAGS[name]}{item} for each, or a word such as "--option={{{name}}}" for another spelling'
                )
            added.append(f"{{{name}}}")
    return [words[0], *added, *words[1:]]


def filled(words: Sequence[str], values: Mapping[str, str], lists: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Fill in the placeholders. A word that names one of the `lists` is repeated for each item. Other braces stay."""

    def text(match: re.Match[str]) -> str:
        # Within a longer text, such as a shell's script, the items stand side by side.
        if match[1] in lists:
            return " ".join(quoted(_FLAGS[match[1]] + item) for item in lists[match[1]])
        return values.get(match[1], match[0])

    for word in words:
        if repeated := _REPEATED.fullmatch(word):
            flag, before, name, after = repeated.groups()
            for item in lists[name]:
                yield from [flag] if flag else []
                yield (before if flag or before else _FLAGS[name]) + item + after
        else:
            yield _PLACEHOLDER.sub(text, word)
