"""The protocol and the transport interface, apart from any one transport."""

import inspect
import io
import pickle
import resource
import sys
from contextlib import suppress
from dataclasses import dataclass

import psutil
import pytest
from harness import mutations

import uvkbench
from uvkbench.device import pipe, selection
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
    """It ends once it has the three messages of a start and a request, so that nothing waits for it."""
    reading = "[pickle.load(sys.stdin.buffer) for _ in range(3)]"
    program = f"import pickle, sys; sys.stdout.buffer.write({data!r}); sys.stdout.flush(); {reading}"
    return PipeTransport([sys.executable, "-c", program], {}, "far")


def test_an_answer_cannot_name_a_class():
    transport = far_end_that_sends(GREETING + pickle.dumps(("value", Here)))
    with pytest.raises(uvkbench.DeviceError, match="the link to far ended"):
        transport.request(30, "close")
    assert not transport.alive


@pytest.fixture
def capped_memory():
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (256 << 20), before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_AS, before)


@pytest.mark.parametrize("answer", [("value", [(0.5, [[(1, 2**40)]]), b"ab"]), ("failure", ("A", "é")), ("window", 9)])
def test_a_damaged_answer_is_read_or_refused(answer, capped_memory):
    whole = pickle.dumps(answer, protocol=4)
    assert pipe._read_answer(io.BytesIO(whole)) == answer
    for data in mutations(whole, 2000):
        with suppress(pickle.UnpicklingError):
            assert pipe._read_answer(io.BytesIO(data))[0] == answer[0]


@pytest.mark.parametrize("data", [pickle.dumps(7), pickle.dumps(("failure", 7)), b"\x80\x09"])
def test_a_damaged_answer_ends_the_link(data):
    with pytest.raises(uvkbench.DeviceError, match="the link to far ended"):
        far_end_that_sends(GREETING + data).request(30, "close")


def test_a_login_that_prints_is_named():
    with pytest.raises(uvkbench.DeviceError, match="the login prints text"):
        far_end_that_sends(b"Welcome\n" + GREETING)
