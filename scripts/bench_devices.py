"""Print the --device options of `make bench`: none if there is a GPU, else lavapipe at its three subgroup widths."""

import sys
from contextlib import suppress

from uvkbench.device.selection import select
from uvkbench.model.errors import UsageError

# `uvkbench run` itself says what is missing.
with suppress(UsageError):
    if select([])[0].capabilities.is_software and select(["lavapipe"]):
        print("No GPU found: comparing the software driver lavapipe at subgroup sizes 4, 8 and 16.", file=sys.stderr)
        print("--device lavapipe:4 --device lavapipe:8 --device lavapipe:16")
