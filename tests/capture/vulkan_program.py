"""`python vulkan_program.py SCENARIO...` does on the first Vulkan device what real programs do.

Each scenario checks its results against NumPy, and prints `NAME: DIGEST` or `NAME: unsupported`. Its pipelines are
called `NAME` or `NAME_something`. `crash`, `exit3` and `wait` end the program when they are reached.
"""

import hashlib
import os
import sys
import time

import scenarios_commands  # noqa: F401
import scenarios_descriptors  # noqa: F401
import scenarios_images  # noqa: F401
import scenarios_memory  # noqa: F401
from vulkan_host import SCENARIOS, Gpu


def wait():
    print("waiting", flush=True)
    time.sleep(60)
    sys.exit()


ENDINGS = {"crash": os.abort, "exit3": lambda: sys.exit(3), "wait": wait}


def main(names):
    if unknown := set(names) - {*SCENARIOS, *ENDINGS}:
        sys.exit(f"no scenario is called {', '.join(sorted(unknown))}; there are {', '.join([*SCENARIOS, *ENDINGS])}")
    gpu = Gpu()
    supported = [name for name in names if name in SCENARIOS and all(map(gpu.has, SCENARIOS[name][1]))]
    gpu.open([need for name in supported for need in SCENARIOS[name][1]])
    for name in names:
        if name in ENDINGS:
            ENDINGS[name]()
        results = SCENARIOS[name][0](gpu) if name in supported else None
        digest = results and hashlib.sha256(b"".join(one.tobytes() for one in results)).hexdigest()[:16]
        print(f"{name}: {digest or 'unsupported'}", flush=True)
    gpu.close()


if __name__ == "__main__":
    main(sys.argv[1:])
