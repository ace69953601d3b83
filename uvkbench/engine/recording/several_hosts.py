"""Different hosts measure at the same time, each in a process of its own, into one record."""

import multiprocessing
import multiprocessing.connection
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from uvkbench.device.selection import Target
from uvkbench.engine import interrupts
from uvkbench.engine.processes import start_process
from uvkbench.engine.recording.entry import Entry
from uvkbench.engine.recording.record import RESUME_ADVICE, Recorder
from uvkbench.model.errors import UsageError
from uvkbench.model.wrong_output import WrongOutput
from uvkbench.results.schema import Row

# Measures on the devices of one host. It is pickled, to be run in that host's process.
Work = Callable[[Sequence[Target], Recorder], None]


class _Relay:
    """Sends a host's results to the command's own process. Only that one writes, so no row comes after a kill."""

    def __init__(self, connection: Any, run_id: str, done: Mapping[str, Row]) -> None:
        self._connection, self.run_id, self.done = connection, run_id, done

    def expect(self, device: str, count: int) -> None:
        self._connection.send(("expect", device, count))

    def begin(self, device: str, title: str) -> None:
        self._connection.send(("begin", device, title))

    def add(self, entry: Entry) -> None:
        self._connection.send(("add", entry))

    def save(self, output: WrongOutput) -> None:
        self._connection.send(("save", output))

    def abandon(self, message: str) -> None:
        self._connection.send(("abandon", message))


def by_host(targets: Sequence[Target]) -> list[list[Target]]:
    groups: dict[object, list[Target]] = {}
    for target in targets:
        groups.setdefault(target.host.machine, []).append(target)
    return list(groups.values())


def _serve(work: Work, targets: Sequence[Target], relay: _Relay) -> None:
    try:
        work(targets, relay)
    except UsageError as error:
        relay.abandon(str(error))


def run_at_once(work: Work, groups: Sequence[Sequence[Target]], record: Recorder) -> None:
    running: dict[Any, tuple[Any, str]] = {}
    try:
        for targets in groups:
            reader, writer = multiprocessing.Pipe(duplex=False)
            process = start_process(partial(_serve, work, targets, _Relay(writer, record.run_id, record.done)))
            writer.close()
            running[reader] = process, targets[0].name
        while running:
            with interrupts.allowed():
                ready = multiprocessing.connection.wait(list(running))
            for reader in ready:  # type: ignore[assignment]
                try:
                    method, *arguments = reader.recv()
                except EOFError:
                    process, device = running.pop(reader)
                    process.join()
                    if process.exitcode:
                        record.abandon(f"The process for {device} died.{RESUME_ADVICE}")
                else:
                    getattr(record, method)(*arguments)
    finally:
        for process, _ in running.values():
            process.kill()
            process.join()
