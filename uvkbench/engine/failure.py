"""How an exception becomes a row's status and reason."""

import traceback
from pathlib import Path

from uvkbench.device.transport import DeviceGone
from uvkbench.model.errors import DeviceError, ShaderError, Unsupported, WrongResult
from uvkbench.model.status import Status
from uvkbench.results.privacy import without_home


class CodeFailed(Exception):
    """The benchmark's own code raised an exception. The message says which, and where."""


_STATUSES: dict[type[Exception], Status] = {
    Unsupported: Status.UNSUPPORTED,
    WrongResult: Status.WRONG,
    **dict.fromkeys((DeviceGone, DeviceError, ShaderError, CodeFailed), Status.ERROR),
}


def plain(error: BaseException, file: Path | None = None) -> Exception:
    """A copy of the failure that can be pickled. It has no traceback, which would keep the case's arrays alive."""
    if isinstance(error, WrongResult):
        return error.worded()
    if kind := next((kind for kind in _STATUSES if isinstance(error, kind)), None):
        return kind(str(error))
    return CodeFailed(without_home(describe_failure(error, file))[:500])


def outcome(error: BaseException | None, file: Path | None = None) -> tuple[Status, str | None]:
    if error is None:
        return Status.OK, None
    known = plain(error, file)
    # A compiler's lines and columns are kept, so that its carets point at the right place.
    reason = str(known).strip() if isinstance(known, ShaderError) else " ".join(str(known).split())
    return _STATUSES[type(known)], without_home(reason)


def describe_failure(error: BaseException, file: Path | None) -> str:
    """The error in one line, after the last line number of `file` that is in its traceback."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) == file]
    place = f"{file.name}{f':{lines[-1]}' if lines else ''}: " if file else ""
    return " ".join(f"{place}{type(error).__name__}: {error}".split())
