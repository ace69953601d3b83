"""The load that a worker repeats between requests."""

import threading
import time
from types import SimpleNamespace

from uvkbench.device.worker import idle_load


def test_it_waits_a_moment_after_a_transfer_and_none_after_other_requests(monkeypatch):
    now, waits, ran = [0.0], threading.Event(), threading.Event()

    def sleep(seconds):
        waits.set()
        time.sleep(seconds)

    monkeypatch.setattr(idle_load, "time", SimpleNamespace(perf_counter=lambda: now[0], sleep=sleep))
    idle = idle_load.IdleLoad()
    with idle.paused():
        idle.load, idle.seconds = ran.set, 5
    assert ran.wait(60) and not waits.is_set()
    with idle.paused(for_transfer=True):
        ran.clear()
    assert waits.wait(60) and not ran.is_set()
    now[0] += idle_load._GRACE_SECONDS
    assert ran.wait(60)
    with idle.paused():
        idle.load = None
