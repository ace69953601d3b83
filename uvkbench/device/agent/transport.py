"""Start a worker on this machine that sends its Vulkan calls to an agent."""

import platform
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from uvkbench.device.agent.build import System, built_agent
from uvkbench.device.pipe import LOADER, START_SECONDS, PipeTransport


def agent_worker(environment: Mapping[str, str], service: str, modules: Sequence[Path] = ()) -> PipeTransport:
    """`service` names the module whose Service answers, and `modules` are the files it needs outside this package.

    The first request must attach the worker to an agent.
    """
    files = [*Path(__file__).parent.glob("*.py"), *modules]
    return PipeTransport([sys.executable, "-c", LOADER], environment, service=service, modules=files)


@dataclass(frozen=True)
class LocalAgentHost:
    """This Linux machine's own drivers, reached through an agent. Only scripts/agent_check.py uses it."""

    name = "agent"
    machine = None

    def connect(self, environment: Mapping[str, str]) -> PipeTransport:
        agent = built_agent(System(platform.machine(), android=False))
        worker = agent_worker(environment, f"{__package__}.service")
        worker.request(START_SECONDS, "attach_locally", str(agent))
        return worker
