"""Start a worker on this machine whose driver is behind an agent."""

import platform
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from uvkbench.device.agent.build import System, built_agent
from uvkbench.device.android import adb
from uvkbench.device.pipe import LOADER, START_SECONDS, PipeTransport


def agent_worker(environment: Mapping[str, str]) -> PipeTransport:
    """Its first request must be `attach`."""
    modules = [*Path(__file__).parent.glob("*.py"), Path(adb.__file__)]
    return PipeTransport([sys.executable, "-c", LOADER], environment, service=f"{__package__}.service", modules=modules)


@dataclass(frozen=True)
class LocalAgentHost:
    """This Linux machine's own drivers through an agent, to compare with the direct way. No selector names it."""

    name = "agent"
    machine = None

    def connect(self, environment: Mapping[str, str]) -> PipeTransport:
        agent, worker = built_agent(System(platform.machine(), android=False)), agent_worker(environment)
        worker.request(START_SECONDS, "attach", None, str(agent), None)
        return worker
