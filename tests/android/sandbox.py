"""Stand-in phones: Debian's adbd and lavapipe, with scripts for Android's commands, behind cables that can fail.

That adbd has no authentication, and listens on every interface and on vsock. So it runs only here: in private network,
mount and PID namespaces, in a root of its own, with no privilege and with AF_VSOCK denied. adb's server is in the same
network, and no port leads out of it: a test's commands enter it. `android_lab.Lab` starts this file and gives it
orders, one line each. When its input ends, it ends, and all the processes with it.
"""

import errno
import json
import os
import queue
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / ".tools/adb"
PROGRAMS = TOOLS / "usr/lib/android-sdk/platform-tools"
SERVER_PORT = 15037
NOBODY = 65534


def adb_environment(tools):
    libraries = f"{tools}/usr/lib/{os.uname().machine}-linux-gnu"
    quiet = {"ADB_MDNS": "0", "ADB_EMU": "0", "ADB_USB": "0"}
    return {"LD_LIBRARY_PATH": f"{libraries}/android:{libraries}", "ANDROID_ADB_SERVER_PORT": str(SERVER_PORT), **quiet}


def run(*command):
    subprocess.run(list(map(str, command)), check=True, stdout=sys.stderr)


def require_private_namespaces():
    if os.getpid() != 1 or [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("not in private PID and network namespaces")


def deny_vsock():
    import pyseccomp

    rules, denied = pyseccomp.SyscallFilter(pyseccomp.ALLOW), pyseccomp.ERRNO(errno.EPERM)
    rules.add_rule(denied, "socket", pyseccomp.Arg(0, pyseccomp.MASKED_EQ, 0xFFFFFFFF, socket.AF_VSOCK))
    # A ring can make sockets too.
    rules.add_rule(denied, "io_uring_setup")
    rules.load()
    with suppress(PermissionError):
        socket.socket(socket.AF_VSOCK).close()
        sys.exit("AF_VSOCK is not denied")


def be_phone(folder, port):
    """The first process of one phone's own PID and mount namespaces."""
    require_private_namespaces()
    root = folder / "root"
    run("mount", "-t", "tmpfs", "-o", "mode=755", "phone", root)
    shared = {name: Path("/", name) for name in ("usr", "etc", "bin", "sbin", "lib", "lib64", "dev")}
    for name, source in {
        **shared,
        "tools": TOOLS,
        **{name: folder / name for name in ("data", "system", "sys")},
    }.items():
        if source.is_symlink() and name in shared:
            (root / name).symlink_to(source.readlink())
        elif source.exists():
            (root / name).mkdir()
            run("mount", "--rbind", source, root / name)
    (root / "proc").mkdir()
    run("mount", "-t", "proc", "proc", root / "proc")
    # Only the real root can become another user. Any other is already unprivileged outside its namespace.
    is_real_root = Path("/proc/self/uid_map").read_text().split()[2] != "1"
    user = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] if is_real_root else []
    deny_vsock()
    os.chroot(root)
    os.chdir("/")
    environment = {"PATH": "/system/bin:/usr/bin", "ADBD_PORT": port, "MESA_SHADER_CACHE_DIR": "/data/cache"}
    # The phone gets the driver that conftest.py has set up.
    environment |= {name: os.environ[name] for name in ("GALLIVM_PERF", "VK_ICD_FILENAMES", "VK_DRIVER_FILES")}
    unprivileged = ["setpriv", *user, "--no-new-privs", "--bounding-set=-all", "--inh-caps=-all"]
    adbd = Path("/tools") / (PROGRAMS / "adbd").relative_to(TOOLS)
    subprocess.Popen([*unprivileged, adbd], env=environment | adb_environment("/tools"), stdin=subprocess.DEVNULL)
    while True:
        os.wait()


def in_thread(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


class Cable:
    """Carries one phone's connection to the server. `delay` is added to each round trip."""

    def __init__(self, phone_port):
        self.delay, self.bytes_up, self.bytes_down = 0.0, 0, 0
        self.thawed, self.pulled = threading.Event(), False
        self.thawed.set()
        self._phone_port, self._ends = phone_port, []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.serial = f"127.0.0.1:{self._listener.getsockname()[1]}"
        in_thread(self._accept)

    def pull(self):
        self.pulled = True
        while self._ends:
            with suppress(OSError):
                self._ends.pop().shutdown(socket.SHUT_RDWR)

    def _accept(self):
        while True:
            near, _ = self._listener.accept()
            if self.pulled:
                near.close()
            elif not self._phone_port:
                in_thread(ask_for_a_key, near)
            else:
                with suppress(ConnectionRefusedError):
                    far = socket.create_connection(("127.0.0.1", self._phone_port))
                    self._ends += [near, far]
                    in_thread(self._carry, near, far, "bytes_up")
                    in_thread(self._carry, far, near, "bytes_down")
                    continue
                near.close()

    def _carry(self, source, target, counter):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        on_the_way = queue.SimpleQueue()

        def deliver():
            with suppress(OSError):
                while (piece := on_the_way.get())[1]:
                    time.sleep(max(0, piece[0] - time.monotonic()))
                    self.thawed.wait()
                    target.sendall(piece[1])
                target.shutdown(socket.SHUT_RDWR)

        in_thread(deliver)
        with suppress(OSError):
            while data := source.recv(1 << 20):
                setattr(self, counter, getattr(self, counter) + len(data))
                on_the_way.put((time.monotonic() + self.delay / 2, data))
        on_the_way.put((0, b""))


def ask_for_a_key(connection):
    """A phone whose owner has not accepted this computer. Debian's adbd cannot be made to do that."""
    auth, token = int.from_bytes(b"AUTH", "little"), bytes(20)
    with connection, connection.makefile("rb") as incoming, suppress(OSError):
        while len(header := incoming.read(24)) == 24:
            command, kind, _, size, _, _ = struct.unpack("<6I", header)
            incoming.read(size)
            # 3 is the server's public key, after which it waits for the owner.
            if (command, kind) != (auth, 3):
                connection.sendall(struct.pack("<6I", auth, 1, 0, len(token), 0, auth ^ 0xFFFFFFFF) + token)


class Bench:
    """Its methods are the orders."""

    def __init__(self, home):
        self._environment = {**adb_environment(TOOLS), "HOME": str(home)}
        self._cables = {}
        run("ip", "link", "set", "lo", "up")
        self.adb("start-server")

    def adb(self, *arguments):
        command = [PROGRAMS / "adb", *arguments]
        return subprocess.run(command, env=self._environment, capture_output=True, text=True, timeout=60).stdout

    def add(self, folder):
        """With no folder, a phone that is not authorised. Returns the serial."""
        port = 15555 + len(self._cables) if folder else None
        if folder:
            own = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
            phone = subprocess.Popen(
                [*own, sys.executable, __file__, folder, str(port)], stdin=subprocess.DEVNULL, stdout=sys.stderr
            )
            while not is_listening(port):
                if phone.poll() is not None:
                    sys.exit("adbd did not start")
                time.sleep(0.02)
        cable = Cable(port)
        self._cables[cable.serial] = cable
        return cable.serial

    def plug(self, serial):
        self.unplug(serial)
        self._cables[serial].pulled = False
        self.adb("connect", serial)

    def unplug(self, serial):
        self.pull(serial)
        self.adb("disconnect", serial)
        self._cables[serial].thawed.set()

    def pull(self, serial):
        """The server keeps the phone, as offline."""
        self._cables[serial].pull()

    def freeze(self, serial):
        self._cables[serial].thawed.clear()

    def delay(self, serial, seconds):
        self._cables[serial].delay = seconds

    def traffic(self, serial):
        return self._cables[serial].bytes_up, self._cables[serial].bytes_down


def is_listening(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def serve(home):
    require_private_namespaces()
    bench = Bench(home)
    for line in sys.stdin:
        order, *arguments = json.loads(line)
        print(json.dumps(getattr(bench, order)(*arguments)), flush=True)


if __name__ == "__main__":
    if len(sys.argv) > 2:
        be_phone(Path(sys.argv[1]), sys.argv[2])
    else:
        serve(Path(sys.argv[1]))
