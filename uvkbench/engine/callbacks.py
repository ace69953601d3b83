"""Calls into a benchmark's own code."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def calling_back() -> Iterator[None]:
    """`pytest.fail` and `sys.exit` raise no `Exception`, and would end the whole run instead of their case."""
    try:
        yield
    except (Exception, KeyboardInterrupt):
        raise
    except BaseException as error:
        raise RuntimeError(f"{type(error).__name__}: {error}").with_traceback(error.__traceback__) from None
