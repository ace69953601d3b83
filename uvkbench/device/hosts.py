"""This machine, and machines behind ssh."""

import os
import re
import sys
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Self

from uvkbench.device.pipe import LOADER, PipeTransport
from uvkbench.model.errors import UsageError

_SSH_ADDRESS = re.compile(
    r"(?:(?P<user>\w[\w.-]*)@)?(?:(?P<name>\w[\w.-]*)|\[(?P<ipv6>[0-9a-fA-F:]+)\])(?::(?P<port>\d{1,5}))?", re.ASCII
)


@dataclass(frozen=True)
class LocalHost:
    name = ""
    machine = None

    def connect(self, environment: Mapping[str, str]) -> PipeTransport:
        return PipeTransport([sys.executable, "-c", LOADER], environment)


@dataclass(frozen=True)
class SshHost:
    address: str
    user: str | None = None
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> tuple[Self, str]:
        """Only plain names are accepted, since options such as ProxyCommand make ssh hand them to a shell."""
        address, _, device = text.partition("/")
        match = _SSH_ADDRESS.fullmatch(address)
        if not match or not 0 < int(match["port"] or 22) < 65536:
            raise UsageError(f"{address!r} is not a host: write ssh://[user@]host[:port][/device]")
        return cls(match["name"] or match["ipv6"], match["user"], int(match["port"]) if match["port"] else None), device

    @property
    def name(self) -> str:
        return f"{self.address}:{self.port}" if self.port else self.address

    @property
    def machine(self) -> Hashable:
        return self.address, self.port

    def command(self) -> list[str]:
        python = os.environ.get("UVKBENCH_REMOTE_PYTHON", "python3")
        # Double quotes mean the same to a POSIX shell, cmd and PowerShell, as long as none finds anything to expand.
        if re.search(r'["$`%!\n]|\\\\|\\$', python):
            raise UsageError(f"UVKBENCH_REMOTE_PYTHON must be a plain path, not {python!r}")
        if not re.fullmatch(r"[\w./:-]+", python, re.ASCII):
            python = f'"{python}"'
        options = ["-T", "-o", "ConnectTimeout=15"]
        if self.port:
            options += ["-p", str(self.port)]
        if self.user:
            options += ["-l", self.user]
        return ["ssh", *options, "--", self.address, f'{python} -c "{LOADER}"']

    def connect(self, environment: Mapping[str, str]) -> PipeTransport:
        return PipeTransport(self.command(), environment, self.name)
