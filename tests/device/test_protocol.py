"""The protocol and the transport interface, apart from any one transport."""

import inspect
import pickle
import sys
from dataclasses import dataclass

import pytest

import uvkbench
from uvkbench.device import selection
from uvkbench.device.pipe import PipeTransport
from uvkbench.device.transport import RequestFailed
from uvkbench.device.worker.boot import GREETING
from uvkbench.device.worker.protocol import Requests
from uvkbench.device.worker.service import Service

WRITTEN = {name for name in vars(Requests) if not name.startswith("_")}


def test_the_worker_answers_the_written_requests_and_no_others():
    assert {name for name in vars(Service) if not name.startswith("_")} == WRITTEN
    assert all(inspect.signature(vars(Service)[name]) == inspect.signature(vars(Requests)[name]) for name in WRITTEN)


class InProcess:
    alive, pid = True, None

    def __init__(self):
        self.service = Service()

    def request(self, timeout, name, *arguments):
        assert name in WRITTEN
        try:
            return getattr(self.service, name)(*arguments)
        except Exception as error:
            raise RequestFailed(type(error).__name__, str(error)) from None

    def kill(self):
        self.alive = False


@dataclass
class Here:
    name, machine = "here", None

    def connect(self, environment):
        return InProcess()


def test_a_new_transport_is_an_addition(monkeypatch):
    monkeypatch.setenv("MESA_SHADER_CACHE_DIR", "")
    monkeypatch.setattr(selection, "HOSTS", {"here://": lambda rest: (Here(), rest), **selection.HOSTS})
    x = uvkbench.random_array(999)
    with uvkbench.open_device("here://lavapipe") as device:
        assert device.name.endswith(" @ here")
        assert uvkbench.evaluate(device, "argmax", x, backend="vulkan") == x.argmax()


def far_end_that_sends(data):
    program = f"import sys; sys.stdout.buffer.write({data!r}); sys.stdout.flush(); sys.stdin.buffer.read()"
    return PipeTransport([sys.executable, "-c", program], {}, "far")


def test_an_answer_cannot_name_a_class():
    transport = far_end_that_sends(GREETING + pickle.dumps(("value", Here)))
    with pytest.raises(uvkbench.DeviceError, match="the link to far ended"):
        transport.request(30, "close")
    assert not transport.alive


def test_a_login_that_prints_is_named():
    with pytest.raises(uvkbench.DeviceError, match="the login prints text"):
        far_end_that_sends(b"Welcome\n" + GREETING)
