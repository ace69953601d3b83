"""From a `--device` value to the devices that it names."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from uvkbench.device.android.host import AdbHost
from uvkbench.device.emulated import EmulatorHost
from uvkbench.device.hosts import LocalHost, SshHost
from uvkbench.device.mesa.host import MesaHost
from uvkbench.device.startup import start_worker, stop_worker
from uvkbench.device.transport import Host, Transport
from uvkbench.model.capabilities import Capabilities, MatrixShape
from uvkbench.model.errors import UsageError
from uvkbench.model.system import install_advice

# A parser for each prefix of a `--device` value. It takes the rest, and returns a host and the name of a device there.
HOSTS: dict[str, Callable[[str], tuple[Host, str]]] = {
    "ssh://": SshHost.parse,
    "adb://": AdbHost.parse,
    "mesa:": MesaHost.parse,
    "emulator": EmulatorHost.parse,
    "": lambda rest: (LocalHost(), rest),
}

_LAVAPIPE_WIDTHS = ("4", "8", "16")
_PREFERENCE = ("discrete", "integrated", "virtual", "other", "cpu", "emulator", "compiler")


@dataclass(frozen=True)
class Target:
    """A device that has been found, with all that is needed to open it. Its name is unique within a run."""

    host: Host
    environment: Mapping[str, str]
    index: int
    capabilities: Capabilities

    @property
    def name(self) -> str:
        return self.capabilities.name


# Is called with each worker that was started to list devices, and may stop it or keep it.
Retire = Callable[[Transport], None]


def devices_of(host: Host, environment: Mapping[str, str], retire: Retire = stop_worker) -> list[Target]:
    transport, descriptions = start_worker(host, environment)
    retire(transport)
    targets: list[Target] = []
    names: list[str] = []
    for index, fields in enumerate(descriptions):
        names.append(fields["name"])
        number = names.count(fields["name"])
        name = fields["name"] + (f" #{number}" if number > 1 else "") + (f" @ {host.name}" if host.name else "")
        shapes = tuple(MatrixShape(*shape) for shape in fields["matrix_shapes"])
        capabilities = replace(Capabilities(**fields), name=name, matrix_shapes=shapes)
        targets.append(Target(host, environment, index, capabilities))
    if not targets:
        where = f" on {host.name}" if host.name else ""
        raise UsageError(f"no Vulkan 1.1 device{where}: {install_advice('driver', bool(where))}")
    return targets


def select(
    selectors: Sequence[str], environment: Mapping[str, str] | None = None, retire: Retire = stop_worker
) -> list[Target]:
    """The devices named, each once. With no selector, the best real GPU, or else a software driver."""
    found = [target for selector in selectors or [""] for target in _select(selector, dict(environment or {}), retire)]
    return list({target.name: target for target in found}.values())


def _select(selector: str, environment: dict[str, str], retire: Retire) -> list[Target]:
    scheme = next(scheme for scheme in HOSTS if selector.startswith(scheme))
    host, selector = HOSTS[scheme](selector.removeprefix(scheme))
    wanted = selector.strip().casefold()
    driver, colon, lanes = wanted.partition(":")
    if driver == "lavapipe":
        wanted = "llvmpipe"
        if colon:
            if lanes not in _LAVAPIPE_WIDTHS:
                raise UsageError(f"unknown device {selector!r}: lavapipe has 4, 8 or 16 lanes, one per --device")
            environment["LP_NATIVE_VECTOR_WIDTH"] = str(32 * int(lanes))
    targets = devices_of(host, environment, retire)
    if wanted == "all":
        return targets
    if not wanted:
        return [min(targets, key=lambda target: _PREFERENCE.index(target.capabilities.device_type))]
    # A long number, such as 4090, is part of a name.
    if wanted.isdecimal() and len(wanted) < 3:
        matches = [target for target in targets if target.index == int(wanted)]
    else:
        exact = [target for target in targets if wanted == target.name.casefold()]
        matches = exact or [target for target in targets if wanted in target.name.casefold()]
    if len(matches) == 1 or (matches and driver == "lavapipe"):
        return matches[:1]
    listing = "; ".join(f"{target.index}: {target.name}" for target in matches or targets)
    problem = f"{selector!r} matches several devices" if matches else f"unknown device {selector!r}"
    raise UsageError(f"{problem} ({listing})")
