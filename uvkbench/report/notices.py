"""Show the warnings that reading results gives, in the form of a command's other messages."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from uvkbench.report.wording import terminal_text
from uvkbench.results.records import ResultsWarning


@contextmanager
def notices() -> Iterator[None]:
    """Print each warning as one line on standard error."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ResultsWarning)
        yield
    for warning in caught:
        print(f"uvkbench: {terminal_text(str(warning.message))}", file=sys.stderr)
