"""The folder `wrong/` of a run, with a file of arrays for each distinct wrong output."""

import io
from pathlib import Path

import numpy as np

from uvkbench.model.sizes import size_text
from uvkbench.model.wrong_output import WrongOutput
from uvkbench.results.writing import replace_file

MOST_BYTES = 256 << 20
_FOLDER = "wrong"
# What `remark` adds to a reason.
REMARK = rf"\. (?:See|Its arrays are not saved:) {_FOLDER}/.*$"


class WrongFiles:
    """Saves each wrong output once. If one cannot be saved, its row is still written, and the reason says why."""

    def __init__(self, run_folder: Path) -> None:
        self._folder = run_folder / _FOLDER
        self._remarks: dict[str, str] = {}

    def save(self, output: WrongOutput) -> None:
        if output.name in self._remarks:
            return
        path = self._folder / f"{output.name}.npz"
        try:
            lack = None if path.exists() or self._write(path, output) else f"is limited to {size_text(MOST_BYTES)}"
        except OSError as error:
            lack = f"cannot be written ({error.strerror})"
        held = " and ".join(name for name in ("got", "expected") if name in output.arrays)
        if (start := output.arrays["start"]).any() or tuple(output.arrays["shape"]) != output.arrays["got"].shape:
            sides = zip(start, output.arrays["got"].shape, strict=True)
            held += f" of the part [{', '.join(f'{at}:{at + side}' for at, side in sides)}]"
        saved = f". See {_FOLDER}/{path.name} for {held}"
        self._remarks[output.name] = f". Its arrays are not saved: {_FOLDER}/ {lack}" if lack else saved

    def remark(self, name: str) -> str:
        """The end of the reason, for an output that has been given to `save`."""
        return self._remarks.get(name, "")

    def _write(self, path: Path, output: WrongOutput) -> bool:
        """Returns whether there was room."""
        contents = io.BytesIO()
        np.savez(contents, **output.arrays)  # type: ignore[arg-type]
        if contents.tell() + sum(file.stat().st_size for file in self._folder.glob("*.npz")) > MOST_BYTES:
            return False
        self._folder.mkdir(exist_ok=True)
        replace_file(path, contents.getvalue())
        return True
