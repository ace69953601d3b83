"""The tests' handle on `sandbox.py`: its phones, and commands that run inside its network."""

import ctypes
import functools
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import harness
import psutil
import sandbox

UNSHARE = ["unshare", *(["--map-root-user"] if os.getuid() else []), "--net", "--mount", "--pid", "--fork"]
PROPERTIES = {
    "ro.product.manufacturer": "Acme",
    "ro.product.model": "Phone 7",
    "ro.soc.model": "AC8550",
    "ro.build.version.release": "14",
    "ro.build.version.sdk": "34",
    "ro.product.cpu.abi": {"aarch64": "arm64-v8a"}.get(os.uname().machine, os.uname().machine),
}
COMMANDS = {
    "getprop": 'cat "/data/properties/$1" 2>/dev/null',
    # Each call takes one thermal status from the list, until the last.
    "dumpsys": """if [ "$1" = power ]; then echo "  mWakefulness=$(cat /data/screen)"; exit; fi
        set -- $(cat /data/thermal); echo "Thermal Status: $1"; [ $# = 1 ] || { shift; echo "$@" >/data/thermal; }""",
    "cmd": '[ "$(getprop ro.build.version.sdk)" -ge 30 ] && echo "$3" >>/data/modes',
}


def why_not_isolated():
    """Also tries a mount, which some containers refuse after they have allowed the namespaces."""
    try:
        trial = subprocess.run([*UNSHARE, "--mount-proc", "true"], capture_output=True, text=True)
    except FileNotFoundError:
        return "unshare is not installed"
    return trial.stderr.strip() if trial.returncode else None


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


class Lab:
    def __init__(self, folder):
        self.folder, self.phones = folder, []
        command = [*UNSHARE, "--kill-child", "--mount-proc", sys.executable, sandbox.__file__, folder]
        with (folder / "sandbox.log").open("w") as log:
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True
            )
        self.order("adb", "version")

    def close(self):
        self._process.communicate()

    def order(self, *words):
        print(json.dumps(words), file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        assert answer, (self.folder / "sandbox.log").read_text()
        return json.loads(answer)

    def processes(self, name):
        found = []
        for process in psutil.Process(self._process.pid).children(recursive=True):
            with suppress(psutil.Error):
                found += [process] if process.name().startswith(name) and process.status() != "zombie" else []
        return found

    def start(self, *arguments, env=None, **options):
        """Python, in the sandbox's network, where the only adb server is its own."""
        server = {"ADB_SERVER_SOCKET": "", "ANDROID_ADB_SERVER_ADDRESS": ""}
        server["ANDROID_ADB_SERVER_PORT"] = str(sandbox.SERVER_PORT)
        entering = functools.partial(_enter_network_of, self._process.pid)
        return harness.start_python(*arguments, cwd=self.folder, env=server | (env or {}), prepare=entering, **options)

    def cli(self, *arguments, **options):
        return harness.finished(self.start("-m", "uvkbench", *arguments, **options))

    def python(self, program):
        done = harness.finished(self.start("-c", program))
        assert not done.returncode, done.stderr
        return done


def _enter_network_of(pid):
    """Only root can enter it without the user namespace that owns it."""
    for kind in ["user", "net"] if os.getuid() else ["net"]:
        with Path(f"/proc/{pid}/ns/{kind}").open("rb") as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
                raise OSError(ctypes.get_errno(), f"cannot enter the sandbox's {kind} namespace")


class Phone:
    def __init__(self, lab):
        self._lab, self.folder = lab, lab.folder / f"phone{len(lab.phones)}"
        lab.phones.append(self)
        for name in (
            "root",
            "data/local/tmp",
            "data/properties",
            "data/cache",
            "system/bin",
            "sys/class/kgsl/kgsl-3d0",
        ):
            (self.folder / name).mkdir(parents=True)
        for name, script in COMMANDS.items():
            (self.folder / "system/bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        self.reset()
        for path in self.folder.rglob("*"):
            path.chmod(0o777)
        self.serial = lab.order("add", str(self.folder))
        self.selector = f"adb://{self.serial}"

    def reset(self):
        (self.folder / "sys/class/kgsl/kgsl-3d0/gpuclk").write_text("680000000\n")
        for name, value in PROPERTIES.items():
            self.set(f"properties/{name}", value)
        for name, value in {"thermal": "0", "screen": "Awake", "modes": ""}.items():
            self.set(name, value)

    def set(self, name, value):
        (self.folder / "data" / name).write_text(value)

    def cable(self, order, *arguments):
        return self._lab.order(order, self.serial, *arguments)

    @property
    def modes(self):
        """What fixed-performance mode has been set to, in order."""
        return (self.folder / "data/modes").read_text().split()

    @property
    def files(self):
        return list((self.folder / "data/local/tmp").iterdir())
