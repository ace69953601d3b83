"""The process that builds and verifies side A of `ab --against`, inside A's checkout, when `ab_baseline.py` asks.

It judges no times, so it starts without importing pandas.
"""

import copyreg
import sys
import threading
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from uvkbench.device.client import Device
from uvkbench.device.selection import Target
from uvkbench.engine import stages
from uvkbench.engine.binding.compiling import files_of
from uvkbench.engine.checking.edge_cases import Bound
from uvkbench.engine.devices import Devices
from uvkbench.engine.failure import CodeFailed
from uvkbench.engine.plan.benchmarks import Wanted
from uvkbench.engine.plan.cases import Plan
from uvkbench.engine.plan.settings import Settings
from uvkbench.engine.policies.ab.checkout import Checkout
from uvkbench.engine.policies.ab.isolation import Isolation
from uvkbench.engine.running.holding import unload
from uvkbench.engine.sealer import Sealer
from uvkbench.engine.source import Source
from uvkbench.engine.trial import Trial
from uvkbench.model.errors import UsageError
from uvkbench.model.kernel import Kernel
from uvkbench.plugin.embedded import with_cases

if sys.platform == "win32":
    from multiprocessing.connection import PipeConnection as Connection
else:
    from multiprocessing.connection import Connection


def serve(
    connection: Connection, checkout: Checkout, settings: Settings, targets: Sequence[Target], wanted: Wanted
) -> None:
    copyreg.pickle(memoryview, lambda view: (_view_of, (view.tobytes(),)))
    # The command's own process keeps the GPU's clock up. A second load on the GPU would disturb its timing.
    plan = Plan(replace(settings, clocks="as-is"), targets, adds_defaults=False)
    isolation = Isolation(checkout)
    try:
        with Devices(settings.timeout) as devices:
            answer = partial(_answer_requests, connection, checkout, isolation, plan, devices)
            with_cases(plan, wanted, answer, check=False)
    except UsageError as error:
        connection.send(UsageError(". ".join(filter(None, [str(error), isolation.why_not_apart(error)]))))
    except (EOFError, ConnectionError):
        # The command was killed. This process now ends by itself, once it has removed the checkout.
        threading.Event().wait()


def _answer_requests(
    connection: Connection, checkout: Checkout, isolation: Isolation, plan: Plan, devices: Devices, source: Source
) -> None:
    sealer = Sealer(plan, source, devices)
    connection.send([(case.benchmark.name, case.benchmark.path, case.axes) for case in source.cases])
    while message := connection.recv():
        request, number, *arguments = message
        case = source.cases[number]
        if request == "seal":
            backend, held = arguments
            files: list[Path] = []
            trial = sealer.seal(case, backend, partial(_verify_noting_files, files))
            unload(devices.get(case.target), trial.work, trial.backend)
            isolation.note_read(files)
            if reason := isolation.why_not_apart(trial.error) or checkout.why_shared(files):
                sealer.fail(case, trial, CodeFailed(reason))
            connection.send((_for_sending(trial, held), reason))
        else:
            try:
                sealer.review(case, *arguments)
            except Exception as error:
                connection.send(error)
            else:
                connection.send(None)


def _verify_noting_files(files: list[Path], device: Device, bound: Bound, trial: Trial) -> None:
    files += shader_files(bound.program.kernel)
    stages.verify(device, bound, trial)


def shader_files(kernel: Kernel) -> list[Path]:
    return [file for dispatch in kernel.dispatches for file in files_of(dispatch)]


def _for_sending(trial: Trial, held: Collection[str]) -> Trial:
    """The trial, without the contents of the inputs that the command's process already holds."""
    if work := trial.work:
        contents = {buffer: data[:0] if buffer.key in held else data for buffer, data in work.contents.items()}
        work = replace(work, contents=contents)
    return replace(trial, work=work)


def _view_of(data: bytes) -> memoryview:
    return memoryview(data)
