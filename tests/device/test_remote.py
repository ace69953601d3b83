"""Through a real sshd on loopback, whose Python has `vulkan` and nothing else."""

import getpass
import importlib.util
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import venv
from pathlib import Path

import harness
import psutil
import pytest
from harness import cli

import uvkbench
from uvkbench.device.hosts import SshHost
from uvkbench.model.errors import UsageError

SMALL = ["argmax", "--axis", "n=4096", "--axis", "variant=subgroup"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def make_python(folder, packages):
    venv.create(folder, symlinks=True)
    [site] = folder.glob("lib/*/site-packages")
    for name in packages:
        origin = Path(importlib.util.find_spec(name).origin)
        origin = origin.parent if origin.name == "__init__.py" else origin
        (site / origin.name).symlink_to(origin)
    return str(folder / "bin/python")


class Server:
    def __init__(self, folder):
        sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
        harness.require(sshd and shutil.which("ssh"), "OpenSSH's server")
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        self.folder, self.port = folder, free_port()
        for key in ("host", "user"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        variables = " ".join(f"{name}={value}" for name, value in harness.system_lavapipe().items())
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
            f"StrictModes no\nPasswordAuthentication no\nPidFile none\nSetEnv {variables}\n"
        )
        (folder / "config").write_text(
            f"Host phone\nHostName 127.0.0.1\nPort {self.port}\nHost *\nIdentityFile {folder}/user\nBatchMode yes\n"
            f"UserKnownHostsFile {folder}/known\nStrictHostKeyChecking no\nLogLevel ERROR\n"
        )
        # Stands in for the user's own ~/.ssh/config.
        (folder / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/config "$@"\n')
        (folder / "ssh").chmod(0o755)
        self.python = make_python(folder / "remote", ["vulkan", "_cffi_backend", "cffi"])
        self.env = {"PATH": f"{folder}:{os.environ['PATH']}", "UVKBENCH_REMOTE_PYTHON": self.python}
        self.url = f"ssh://{getpass.getuser()}@127.0.0.1:{self.port}"
        self._command = [sshd, "-D", "-f", folder / "sshd_config"]
        self.start()

    def start(self):
        self.process = subprocess.Popen(self._command)
        while self.process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.05)
        pytest.fail("sshd did not start")

    def stop(self):
        """Also cuts the connections that are open."""
        sessions = psutil.Process(self.process.pid).children()
        self.process.kill()
        self.process.wait()
        for session in sessions:
            session.kill()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    running = Server(tmp_path_factory.mktemp("sshd"))
    yield running
    running.stop()


def test_the_far_side_needs_no_numpy(server, monkeypatch):
    assert subprocess.run([server.python, "-I", "-c", "import numpy"], capture_output=True).returncode
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    x = uvkbench.random_array(2**20 + 1, "f16")
    with uvkbench.open_device("ssh://phone/lavapipe:16") as device:
        assert device.capabilities.subgroup_size == 16
        assert uvkbench.evaluate(device, "argmax", x) == x.argmax()


def test_every_kind_of_binding_travels(server, tmp_path):
    examples = Path(__file__).parents[2] / "examples/bindings/bench_bindings.py"
    options = ["--device", f"{server.url}/lavapipe", "--max-time", "0.001", "--out", tmp_path]
    done = cli("run", examples, *options, env=server.env)
    assert done.returncode == 0, done.stdout + done.stderr
    assert uvkbench.load(tmp_path)["status"].tolist() == ["ok"] * 8


MEETING = """
import time
from pathlib import Path
from uvkbench import random_array, sweep
from uvkbench.kernels import argmax

@sweep(local_size=[32, 64])
def test_meeting(gpu_benchmark, gpu_capabilities, local_size):
    mine, other = ("far", "near") if "@" in gpu_capabilities.name else ("near", "far")
    Path(mine).touch()
    deadline = time.monotonic() + 60
    while not Path(other).exists():
        assert time.monotonic() < deadline, "the other host never started"
        time.sleep(0.05)
    gpu_benchmark(argmax.subgroup(random_array(999), local_size=local_size))
"""


def test_hosts_run_at_once_into_one_table(server, tmp_path):
    devices = ["--device", f"{server.url}/lavapipe:4", "--device", "lavapipe:4", "--device", "lavapipe:8"]
    (tmp_path / "bench_meeting.py").write_text(MEETING)
    done = cli(
        "run", "bench_meeting.py", *devices, "--max-time", 0.001, "--out", tmp_path, cwd=tmp_path, env=server.env
    )
    assert done.returncode == 0, done.stderr
    rows = uvkbench.load(tmp_path)
    assert set(rows["status"]) == {"ok"}
    assert rows.groupby("device").size().tolist() == [2, 2, 2]
    remote = rows["device"].str.endswith(f"@ 127.0.0.1:{server.port}")
    assert set(rows["backend"][remote]) == {"vulkan"}
    assert rows["subgroup_size_measured"][~remote].tolist() == [4, 4, 8, 8]
    assert len(list(tmp_path.glob("benchmark*.json"))) == 3


def test_ctrl_c_at_the_terminal_stops_every_host_and_keeps_the_rows(server, tmp_path):
    sizes = ",".join(map(str, range(1, 100)))
    devices = ["--device", server.url, "--device", "lavapipe"]
    command = harness.command("run", *SMALL, "--axis", f"n={sizes}", *devices, "--out", tmp_path)
    options = {"env": harness.environment(server.env), "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **options) as run:
        assert run.stderr.readline().startswith("[1/")
        os.killpg(run.pid, signal.SIGINT)
        # The lanes share this pipe, so it ends only when they have.
        assert "Traceback" not in run.stderr.read()
    assert run.returncode == 130 and set(uvkbench.load(tmp_path)["status"]) == {"ok"}
    assert (tmp_path / "report.html").exists()


def test_a_dropped_link_keeps_its_rows_and_resumes(server, tmp_path):
    axes = ["--axis=local_size=8", "--axis=rows=1", f"--axis=n={','.join(map(str, range(1, 80)))}"]
    run = harness.start_cli("run", *SMALL, *axes, "--device", server.url, "--out", tmp_path, env=server.env)
    assert run.stderr.readline().startswith("[1/80]")
    server.stop()
    output, errors = run.communicate()
    server.start()
    assert run.returncode == 1
    assert "is gone" in output and "Connection refused" in output and "Traceback" not in errors
    kept = uvkbench.load(tmp_path)["status"].tolist()
    assert kept[0] == "ok" and kept[-1] == "error" and len(kept) < 80
    resumed = cli("run", "--resume", "--out", tmp_path, env=server.env)
    assert not resumed.stderr.startswith("uvkbench:"), resumed.stderr
    assert uvkbench.load(tmp_path)["n"].tolist() == [4096, *range(1, 80)]


def test_what_is_missing_there_is_named(server, tmp_path):
    for device, python, message in [
        (f"ssh://127.0.0.1:{free_port()}", sys.executable, "Connection refused"),
        (server.url, make_python(tmp_path / "bare", []), "pip install vulkan"),
        (server.url, "no-such-python", "no-such-python: command not found"),
        (server.url, "/no such/python", "/no such/python: No such file"),
        (server.url, "$(python)", "must be a plain path"),
        (f"{server.url}/Adreno", server.python, "unknown device 'Adreno'"),
    ]:
        env = {**server.env, "UVKBENCH_REMOTE_PYTHON": python}
        done = cli("run", *SMALL, "--device", device, "--out", tmp_path / "out", env=env)
        assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
        assert message in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("text", ["", "-V", "-u@host", "u@-h", "a b", "a;b", "$(a)", "`a`", "h:0", "h:99999", "h\n"])
def test_a_host_is_never_an_option_or_shell_text(text):
    with pytest.raises(UsageError, match="is not a host"):
        SshHost.parse(text)


def test_the_host_follows_the_end_of_options():
    assert SshHost.parse("u0_a1@[::1]:8022")[0].command()[-7:-1] == ["-p", "8022", "-l", "u0_a1", "--", "::1"]
