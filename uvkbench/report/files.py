"""Write a command's output files, and refuse any whose writing would destroy a file of the user's."""

import os
import re
import secrets
import stat
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from uvkbench.model.errors import UsageError
from uvkbench.results.folder import PAGE, is_name_in_a_run
from uvkbench.results.load import results_file
from uvkbench.results.recognition import is_own_output
from uvkbench.results.writing import once_free

STDOUT = "-"


def check_outputs(outputs: Iterable[str | None], inputs: Sequence[str], run_folder: str | None = None) -> None:
    """Refuse, before any work is done, an output that cannot be written or whose writing would destroy something.

    `run_folder` is one that the command is about to make.
    """
    given, sources = list(filter(None, outputs)), [results_file(path) for path in inputs]
    if given.count(STDOUT) > 1:
        raise UsageError(f"standard output ({STDOUT}) is given for two outputs; write one of them to a file")
    folder = Path(os.path.realpath(run_folder)) if run_folder else None
    taken: list[Path] = []
    for output in given:
        try:
            if _is_a_stream(output):
                continue
            path = Path(os.path.realpath(output))
            # With a colon, Windows would hide the text in a stream of another file.
            if sys.platform == "win32" and (mark := re.search(r'[<>:"|?*]', "".join(path.parts[1:]))):
                raise UsageError(f"cannot write {output}: Windows allows no {mark[0]} in a name")
            in_the_run = folder and (folder.is_relative_to(path) or (path.parent == folder and is_name_in_a_run(path)))
            if in_the_run or any(_overlap(path, other) for other in taken):
                raise UsageError(f"{output} is given for two outputs; give each its own file")
            taken.append(path)
            if path.exists() and any(path.samefile(source) for source in sources):
                raise UsageError(f"{output} is one of the inputs; write to another file")
            _require_replaceable(output, path)
            _try_writing(path)
        except OSError as error:
            raise UsageError(f"cannot write {output}: {error.strerror or error}") from None


def write_output(output: str, text: str) -> None:
    if stream := _standard_stream(output):
        encoding = stream.encoding or "utf-8"
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        return
    path = Path(output)
    if not _is_a_stream(output):
        path = Path(os.path.realpath(output))
        # A tuning takes minutes, in which the file may have been made or edited.
        _require_replaceable(output, path)
        path.parent.mkdir(parents=True, exist_ok=True)
        # Writing through a hard link would also change the file's other name, which may be a run's results.
        if path.exists() and path.stat().st_nlink > 1:
            path.unlink()
    once_free(path, lambda: path.write_text(text, encoding="utf-8", newline=""))


def _overlap(*paths: Path) -> bool:
    """Whether one is, or lies in, the other. macOS ignores the case of names, and pathlib does not know that."""
    first, second = (Path(str(path).casefold()) if sys.platform == "darwin" else path for path in paths)
    return first.is_relative_to(second) or second.is_relative_to(first)


def _require_replaceable(output: str, path: Path) -> None:
    if path.is_dir() or output.endswith(("/", os.sep)):
        raise UsageError(f"{output} is a folder; give the name of the file to write")
    # A run's page holds nothing that `report --html` cannot make again.
    if is_name_in_a_run(path) and path.name != PAGE and path.with_name("run.json").exists():
        raise UsageError(f"{output} is part of a run folder; write to another file")
    if path.exists() and not (path.is_file() and is_own_output(path)):
        raise UsageError(
            f"{output} is source code or another file that uvkbench did not write, so it is left alone; "
            "write to another file, or delete that one first"
        )


def _try_writing(path: Path) -> None:
    """Raises OSError as writing would, and leaves nothing behind."""
    if path.is_symlink():
        # It is a loop of links, or it would have been resolved.
        path.stat()
    if path.exists():
        os.close(once_free(path, lambda: os.open(path, os.O_WRONLY)))
    else:
        # In a folder that Windows protects, `tempfile` would try one name after another without end.
        trial = next(folder for folder in path.parents if folder.exists()) / f".uvkbench-{secrets.token_hex(4)}"
        trial.touch(exist_ok=False)
        trial.unlink()


def _is_a_stream(output: str) -> bool:
    """A terminal, a pipe or /dev/null holds nothing that writing could destroy."""
    mode = Path(output).stat().st_mode if Path(output).exists() else 0
    return bool(_standard_stream(output)) or stat.S_ISCHR(mode) or stat.S_ISFIFO(mode)


def _standard_stream(output: str) -> TextIO | None:
    """Opening /dev/stdout anew would empty the file that the shell appends it to."""
    return {STDOUT: sys.stdout, "/dev/stdout": sys.stdout, "/dev/stderr": sys.stderr}.get(output)
