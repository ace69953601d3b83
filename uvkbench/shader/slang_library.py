"""A script that does what slangc does, through the C interface of Slang's compiler library.

Slang's Python package has that library and no slangc, and its own interface compiles only for a device that it opens.
The arguments are the library, then slangc's, ending in `-depfile FILE -o FILE`. It imports nothing of uvkbench.
"""

import ctypes
import os
import re
import sys
from pathlib import Path


def main(library: str, *arguments: str) -> int:
    *options, _, depfile, _, output = arguments
    slang = ctypes.CDLL(library)
    slang.spCreateSession.restype = slang.spCreateCompileRequest.restype = ctypes.c_void_p
    slang.spGetEntryPointCode.restype = slang.spGetCompileRequestCode.restype = ctypes.c_void_p
    slang.spGetDiagnosticOutput.restype = slang.spGetDependencyFilePath.restype = ctypes.c_char_p
    request = ctypes.c_void_p(slang.spCreateCompileRequest(ctypes.c_void_p(slang.spCreateSession(None))))
    if not any(option.startswith("-matrix-layout") for option in options):
        # That is slangc's default, and the library's is the other.
        options.append("-matrix-layout-column-major")
    encoded = (ctypes.c_char_p * len(options))(*map(os.fsencode, options))
    failed = slang.spProcessCommandLineArguments(request, encoded, len(options)) < 0 or slang.spCompile(request) < 0
    sys.stderr.buffer.write(slang.spGetDiagnosticOutput(request) or b"")
    if failed:
        return 1
    size = ctypes.c_size_t()
    code = slang.spGetCompileRequestCode(request, ctypes.byref(size))
    code = code or slang.spGetEntryPointCode(request, 0, ctypes.byref(size))
    Path(output).write_bytes(ctypes.string_at(code, size.value) if code else b"")
    read = (slang.spGetDependencyFilePath(request, index) for index in range(slang.spGetDependencyFileCount(request)))
    escaped = (re.sub(rb"[ #:\\]", rb"\\\g<0>", name).replace(b"$", b"$$") for name in read)
    Path(depfile).write_bytes(b" ".join([b"-:", *escaped]))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
