"""Run a program in a fork of a Python that has imported the slow libraries, which saves two seconds a time."""

import multiprocessing.forkserver
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from unittest import mock

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["forked_command", "warmed_up"])
_TIMEOUT = 600


def _be_python(arguments, cwd, environment, output, errors, prepare):
    assert "warmed_up" in sys.modules
    os.dup2(os.open(output, os.O_WRONLY), 1)
    os.dup2(errors.fileno(), 2)
    errors.close()
    prepare and prepare()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    way, program, *rest = arguments
    sys.argv = [way, *rest]
    if way == "-m":
        runpy.run_module(program, run_name="__main__")
    else:
        exec(program, {"__name__": "__main__"})


class Process:
    """As much of `subprocess.Popen` as the tests use. Only `stderr` can be read while it runs.

    `arguments` are Python's, and start with -m or -c. `prepare` is pickled, and called in the new process first.
    """

    def __init__(self, arguments, cwd, environment, prepare=None):
        # The server is not given this process's `sys.path`, and passes over a module that it cannot find.
        with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path)):
            multiprocessing.forkserver.ensure_running()
        self.args, self._output = list(map(str, arguments)), tempfile.NamedTemporaryFile("r")  # noqa: SIM115
        ours, theirs = _CONTEXT.Pipe(duplex=False)
        with ours, theirs:
            given = self.args, cwd or Path.cwd(), environment, self._output.name, theirs, prepare
            self._process = _CONTEXT.Process(target=_be_python, args=given)
            self._process.start()
            self.stderr = os.fdopen(os.dup(ours.fileno()))
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def communicate(self, timeout=_TIMEOUT):
        errors = []
        reader = threading.Thread(target=lambda: errors.append(self.stderr.read()), daemon=True)
        reader.start()
        reader.join(timeout)
        self._process.join(timeout if errors else 0)
        if not errors or self.returncode is None:
            self.kill()
            raise subprocess.TimeoutExpired(self.args, timeout)
        with self._output, self.stderr:
            return self._output.read(), errors[0]
