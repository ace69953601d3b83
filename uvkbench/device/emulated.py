"""The device `emulator:N`: requests are answered in this process, by the SPIR-V interpreter and no driver."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from uvkbench.device.profiles.device import Profile, read_profile
from uvkbench.device.profiles.files import split_location
from uvkbench.device.transport import RequestFailed
from uvkbench.emulator.backend import Emulator
from uvkbench.emulator.capabilities import FEATURES, describe
from uvkbench.emulator.refusals import lacks
from uvkbench.emulator.settings import OPTIONS, Settings
from uvkbench.model.errors import UsageError
from uvkbench.model.job import Job

_PROFILE = ":profile="
_SELECTOR = re.compile(r"(?::(\d{1,9})(?:/(\d{1,9}))?)?((?::[^:]*)*)")
_FORMS = f"emulator:N, emulator:N/M to report N lanes and run M, or emulator:profile=FILE, then {OPTIONS} if wanted"


def at_each_size(selector: str) -> list[str]:
    """Expand `emulator:profile=FILE` into one selector for each subgroup size. Any other selector stays as it is."""
    rest = selector.removeprefix("emulator")
    if rest == selector or re.match(r":\d", rest) or not (profile := EmulatorHost.parse(rest)[0].profile):
        return [selector]
    return [f"emulator:{size}{rest}" for size in profile.sizes]


@dataclass(frozen=True)
class EmulatorHost:
    settings: Settings
    profile: Profile | None = None
    name: str = ""

    @classmethod
    def parse(cls, rest: str) -> tuple[Self, str]:
        """Parse what follows `emulator` in a selector."""
        unknown = UsageError(f"unknown device {'emulator' + rest!r}: write {_FORMS}")
        head, has_profile, tail = rest.strip().partition(_PROFILE)
        location, further = split_location(tail) if has_profile else (None, "")
        if not (match := _SELECTOR.fullmatch(head + further)):
            raise unknown
        profile = read_profile(location) if location else None
        if not (size := match[1] or (profile and profile.usual_size)):
            raise unknown
        settings = Settings(int(size), int(match[2] or size))
        for option in match[3].split(":")[1:]:
            if not (changed := settings.with_option(option)):
                raise unknown
            settings = changed
        if profile:
            profile.require_size(settings.reported)
            settings = replace(settings, max_groups=profile.fields["max_groups"])
        return cls(settings, profile), ""

    @property
    def machine(self) -> Hashable:
        return None

    def connect(self, environment: Mapping[str, str]) -> "EmulatorTransport":
        return EmulatorTransport(self.settings, self.profile)


class EmulatorTransport:
    """A request may raise the emulator's Fault or Unsupported. It has a limit on steps in place of a timeout."""

    pid = None

    def __init__(self, settings: Settings, profile: Profile | None) -> None:
        self.alive = True
        self._settings, self._profile = settings, profile
        self._emulator = Emulator(settings)
        # By a job's handle, the subgroup size that it asks for.
        self._pinned: dict[int, int | None] = {}

    def request(self, timeout: float, name: str, *arguments: Any) -> Any:
        if name == "start":
            own = describe(self._settings)
            return [asdict(self._profile.imposed_on(own) if self._profile else own)]
        if name == "open" and arguments[0] == "kompute":
            raise RequestFailed("Unsupported", "the emulator is not a Vulkan driver")
        if name == "prepare":
            self._admit(*arguments[1:])
        if name == "submit":
            _, plans, timestamps = arguments
            return [self._submit(plan, timestamps) for plan in plans]
        if name in ("open", "keep_busy"):
            return None
        # The first argument of a request names a back end, which means nothing to the emulator.
        return getattr(self._emulator, name)(*arguments[1:])

    def kill(self) -> None:
        self.alive = False
        self._emulator.close()

    def _admit(self, handle: int, job: Job) -> None:
        """Refuse a job that needs a feature which the profile's device has and the emulator lacks."""
        if missing := job.features - set(FEATURES):
            raise lacks(", ".join(sorted(missing)))
        self._pinned[handle] = next((launch.subgroup_size for launch in job.launches), None)

    def _submit(self, plan: list[int], timestamps: bool) -> Any:
        size = next(filter(None, map(self._pinned.get, plan)), self._settings.reported)
        is_usual = size == self._settings.reported
        self._emulator.settings = self._settings if is_usual else replace(self._settings, reported=size, running=size)
        return self._emulator.submit(plan, timestamps)
