"""Translate SPIR-V as MoltenVK does, and read the result for faults that spirv-cross leaves to Apple's compiler."""

import re
import shutil
import subprocess
from collections import Counter

import harness

# MoltenVK's choices for a compute pipeline on macOS 13.
OPTIONS = ("--msl", "--msl-version", "30000", "--msl-texture-buffer-native", "--msl-fixed-subgroup-size", "32")
BUFFERS = 31
# spirv-cross puts a function's head on one line, and its braces at the start of others.
_FUNCTION = re.compile(r"^(\w[^\n(]*) (\w+)\(([^\n]*)\)\n\{$(.*?)^\}", re.MULTILINE | re.DOTALL)


def complaint(spirv, entry="main"):
    """Why Metal would refuse the module, or "" if no reason is found."""
    harness.require(shutil.which("spirv-cross"), "spirv-cross")
    done = subprocess.run(["spirv-cross", *OPTIONS, "--entry", entry, "-"], input=spirv, capture_output=True)
    if done.returncode or done.stderr:
        return done.stderr.decode() or f"spirv-cross ended with status {done.returncode}"
    return "; ".join(faults_in(done.stdout.decode()))


def faults_in(source):
    functions = _FUNCTION.findall(source)
    [(kernel, parameters, body)] = [rest for head, *rest in functions if head.endswith("kernel void")]
    # The names that start with spv are those of spirv-cross's own templates.
    others = [rest for head, *rest in functions if not head.endswith("kernel void") and not rest[0].startswith("spv")]
    signatures = (name + "(" + re.sub(r"\w+(?=,|$|\)\[)", "", given) + ")" for name, given, _ in others)
    yield from (f"{signature} is defined twice" for signature in _repeated(signatures))
    globals_ = re.findall(r"^(?:struct|constant \S+) (\w+)", source, re.MULTILINE)
    if kernel in (*globals_, *(name for name, *_ in others)):
        yield f"{kernel} names the kernel and something else"
    elif re.search(rf"^ .*\b{kernel}\(", source, re.MULTILINE):
        yield f"the kernel {kernel} is called"
    # Metal has no global variables, so the kernel declares them and must hand them down.
    # Debian's spirv-cross overlooks those that a function only updates atomically. MoltenVK's has not since 1.2.6.
    others = [(name, given, re.sub(r"atomic_fetch_\w+\(\([\w ]+\*\)&\w+", "", code)) for name, given, code in others]
    for variable in re.findall(r"^    threadgroup .*?(\w+)(?:\[.*\])?;$", body, re.MULTILINE):
        for name, given, code in others:
            is_declared = re.search(rf"(?<!return)[\w>&*] {variable}\b|\(&{variable}\)", given + code)
            if re.search(rf"(?<![.\w]){variable}\b", code) and not is_declared:
                yield f"{name} is not given {variable}"
    indices = re.findall(r"\[\[buffer\((\d+)\)\]\]", parameters)
    yield from (f"buffer {index} is taken twice" for index in _repeated(indices))
    yield from (f"there is no buffer {index}" for index in indices if int(index) >= BUFFERS)


def _repeated(items):
    return [item for item, count in Counter(items).items() if count > 1]
