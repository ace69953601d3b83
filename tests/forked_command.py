"""Run the command in a fork of a process that has imported the slow libraries, which saves two seconds a time."""

import multiprocessing.forkserver
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["forked_command", "warmed_up"])


def _be_command(arguments, cwd, environment, outputs):
    from uvkbench.cli import main

    assert "warmed_up" in sys.modules
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    sys.argv = ["uvkbench", *arguments]
    sys.exit(main())


def run(arguments, cwd, environment, timeout):
    # The server is not given this process's `sys.path`, and passes over a module that it cannot find.
    with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path)):
        multiprocessing.forkserver.ensure_running()
    with tempfile.TemporaryDirectory() as folder:
        outputs = Path(folder, "out"), Path(folder, "errors")
        process = _CONTEXT.Process(target=_be_command, args=(arguments, cwd or Path.cwd(), environment, outputs))
        process.start()
        process.join(timeout)
        if process.exitcode is None:
            process.kill()
            raise subprocess.TimeoutExpired(arguments, timeout)
        return subprocess.CompletedProcess(arguments, process.exitcode, *(path.read_text() for path in outputs))
