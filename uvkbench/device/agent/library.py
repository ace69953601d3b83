"""Stands in for the Vulkan loader under the `vulkan` package, and forwards every call to an agent.

Calls are collected in a frame, which is sent only when the result of one is needed. On this side a Vulkan handle is
the number of the slot in which the agent will keep the real handle, so even a call that creates one need not wait.
"""

import functools
import importlib.util
import itertools
import struct
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from uvkbench.device.agent.frames import (
    DLOPEN,
    DLSYM,
    GREETING,
    NO_SUCH_FUNCTION,
    Argument,
    Channel,
    Frame,
    Offset,
    Slot,
)
from uvkbench.device.agent.structures import Allocations, Copy, is_handle
from uvkbench.device.worker.library import Library

# These return nothing but handles. vkAllocateMemory is awaited, since the host recovers from a lack of memory.
_UNAWAITED = ("vkCmd", "vkCreate", "vkDestroy", "vkFree", "vkBind", "vkUpdate", "vkReset", "vkBegin", "vkEnd")
_UNAWAITED_TOO = ("vkQueueSubmit", "vkWaitForFences", "vkAllocateDescriptorSets", "vkAllocateCommandBuffers")
# Its output is read only after `seconds`, which sends the frame and so brings that output too.
_ANSWERED_LATER = "vkGetQueryPoolResults"
_MAKE_HANDLES = ("vkCreate", "vkAllocate", "vkEnumeratePhysicalDevices", "vkGetDeviceQueue")
_LARGEST_WAITING_FRAME = 1 << 20
_LOADERS = ("libvulkan.so.1", "libvulkan.so")
_RTLD_NOW, _CLOCK_MONOTONIC, _O_RDONLY, _VK_TIMEOUT = 2, 1, 0, 2
_WATCHED_BYTES = 32


class NoVulkan(Exception):
    """The agent's machine has no Vulkan loader, or its loader lacks a function."""


@dataclass
class _Reading:
    nanoseconds: int | None = None

    def take(self, timespec: memoryview) -> None:
        seconds, nanoseconds = struct.unpack("<2q", timespec)
        self.nanoseconds = seconds * 10**9 + nanoseconds


class FarLibrary(Library):
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._slots = map(Slot, itertools.count(DLSYM.number + 1))
        self.frame = Frame()
        self._functions: dict[str, Slot] = {}
        # A file to read while the next submission runs, and what takes its opening bytes.
        self.watched: tuple[str, Callable[[memoryview], None]] | None = None
        self._descriptor = self.new_slot()
        if channel.receive(len(GREETING)) != GREETING:
            raise ConnectionError("something other than the agent answered")

    def load(self, environment: dict[str, str]) -> None:
        """Open the far loader under these variables, and import `vulkan` so that it calls that one."""
        for name, value in environment.items():
            self._call_c("setenv", self.frame.text(name), self.frame.text(value), 1)
        for name in _LOADERS:
            self.loader = self.kept_result(DLOPEN, self.frame.text(name), _RTLD_NOW)
            if self.is_set(self.loader):
                break
        else:
            raise NoVulkan("it has no Vulkan loader")
        # The package opens its library as it is imported, through the `ffi` of a module that can be loaded before it.
        package = importlib.util.find_spec("vulkan")
        assert package and package.loader
        self._vk = sys.modules["vulkan"] = importlib.util.module_from_spec(package)
        types: Any = importlib.import_module("vulkan._vulkancache")
        types.ffi = _Ffi(types.ffi, self)
        package.loader.exec_module(self._vk)

    def now(self) -> _Reading:
        frame, reading = self.frame, _Reading()
        timespec = frame.add(bytes(16))
        self._call_c("clock_gettime", _CLOCK_MONOTONIC, timespec)
        frame.want(timespec, 16, reading.take)
        return reading

    def seconds(self, start: _Reading, end: _Reading) -> float:
        if end.nanoseconds is None:
            self.flush()
        assert start.nanoseconds is not None and end.nanoseconds is not None
        return (end.nanoseconds - start.nanoseconds) / 1e9

    def while_running(self) -> None:
        if self.watched:
            (path, take), self.watched = self.watched, None
            contents = self.frame.add(bytes(_WATCHED_BYTES))
            self.frame.keep(self._call_c("open", self.frame.text(path), _O_RDONLY).at, self._descriptor)
            self._call_c("read", self._descriptor, contents, _WATCHED_BYTES)
            self._call_c("close", self._descriptor)
            self.frame.want(contents, _WATCHED_BYTES, take)

    def repeat(self, calls: Callable[[], None] | None, seconds: float) -> None:
        """Have the agent make these calls again and again after each frame, for that long at most. None ends that."""
        self.flush()
        self.frame.repeat_seconds = seconds
        if calls:
            calls()
        self.flush()

    def write(self, mapped: Any, data: memoryview) -> None:
        self._call_c("memcpy", self._vk.ffi.address(mapped), self.frame.add(data), len(data))
        if len(self.frame.data) > _LARGEST_WAITING_FRAME:
            self.flush()

    def read(self, mapped: Any, size: int) -> memoryview:
        taken: list[memoryview] = []
        self.frame.want(self._vk.ffi.address(mapped), size, taken.append)
        self.flush()
        return taken[0]

    def flush(self) -> None:
        """Send the waiting calls, and raise the first failure among them."""
        if self.frame.is_empty:
            return
        frame, self.frame = self.frame, Frame()
        if failure := frame.exchange(self._channel):
            # The agent stopped at the failure, so it has not looked up the functions that came later.
            self._functions.clear()
        if failure == NO_SUCH_FUNCTION:
            raise NoVulkan("its Vulkan loader is older than 1.1")
        if failure == _VK_TIMEOUT:
            raise TimeoutError("the device did not finish in time")
        if failure:
            raise self._vk.exception_codes.get(failure, RuntimeError(f"VkResult {failure}"))

    def new_slot(self) -> Slot:
        return next(self._slots)

    def kept_result(self, function: Slot, *arguments: Argument) -> Slot:
        frame, slot = self.frame, self.new_slot()
        frame.keep(frame.call(function, arguments).at, slot)
        return slot

    def is_set(self, slot: Slot) -> bool:
        frame, taken = self.frame, list[memoryview]()
        word = frame.add(bytes(8))
        frame.put(word.at, slot)
        frame.want(word, 8, taken.append)
        self.flush()
        return any(taken[0])

    def function(self, library: Slot | int, name: str) -> Slot:
        if name not in self._functions:
            self._functions[name] = self.kept_result(DLSYM, library, self.frame.text(name))
        return self._functions[name]

    def _call_c(self, name: str, *arguments: Argument) -> Offset:
        return self.frame.call(self.function(0, name), arguments)


class _Function:
    """One Vulkan function. `slot` holds its address if vkGet*ProcAddr gave it. Otherwise the loader exports it."""

    def __init__(self, ffi: "_Ffi", far: FarLibrary, name: str, slot: Slot | None = None) -> None:
        self._ffi, self._far, self._name, self._slot = ffi, far, name, slot
        self.ctype = ffi.typeof(f"PFN_{name}")
        self._kinds = [(kind.kind == "pointer", is_handle(kind)) for kind in self.ctype.args]
        self._result = self.ctype.result.cname.removeprefix("enum ")
        self._awaited = not name.startswith((*_UNAWAITED, *_UNAWAITED_TOO, _ANSWERED_LATER))

    def __call__(self, *values: Any) -> Any:
        far, copies = self._far, list[Copy]()
        function, frame = self._slot or far.function(far.loader, self._name), far.frame
        arguments = [self._argument(value, *kind, copies) for value, kind in zip(values, self._kinds, strict=True)]
        if self._name.endswith("ProcAddr"):
            found = far.kept_result(function, *arguments)
            return _Found(found) if far.is_set(found) else self._ffi.NULL
        result = frame.call(function, arguments, checked=self._result == "VkResult" and not self._awaited)
        if self._name.startswith(_MAKE_HANDLES) and self._ffi.address(values[-1]):
            self._promise_handles(copies.pop())
        for copy in copies if self._awaited or self._name == _ANSWERED_LATER else ():
            # The arguments are held until then, so that their memory lasts.
            frame.want(copy.place, len(copy.memory), functools.partial(_take, copy, values))
        if not self._awaited:
            return 0
        taken: list[memoryview] = []
        frame.want(result, 4 if self._result == "VkResult" else 8, taken.append)
        far.flush()
        return int.from_bytes(taken[0], "little", signed=self._result == "VkResult")

    def _argument(self, value: Any, is_pointer: bool, is_handle: bool, copies: list[Copy]) -> Argument:
        if not is_pointer:
            return int(value)
        if isinstance(value, bytes):
            return self._far.frame.add(value + b"\0")
        if not (address := self._ffi.address(value)):
            return 0
        return Slot(address) if is_handle else self._ffi.copy(address, self._far.frame, copies)

    def _promise_handles(self, output: Copy) -> None:
        for offset in range(0, len(output.memory), 8):
            slot = self._far.new_slot()
            self._far.frame.keep(output.place.at + offset, slot)
            output.memory[offset : offset + 8] = slot.number.to_bytes(8, "little")


def _take(copy: Copy, _held: object, data: memoryview) -> None:
    copy.take(data)


@dataclass(frozen=True)
class _Found:
    """What vkGet*ProcAddr returns, to be cast to its type."""

    slot: Slot


class _Loader:
    def __init__(self, ffi: "_Ffi", far: FarLibrary) -> None:
        self._ffi, self._far = ffi, far

    def __getattr__(self, name: str) -> _Function:
        setattr(self, name, function := _Function(self._ffi, self._far, name))
        return function


class _Ffi(Allocations):
    def __init__(self, ffi: Any, far: FarLibrary) -> None:
        super().__init__(ffi)
        self._far = far

    def dlopen(self, _: str) -> _Loader:
        return _Loader(self, self._far)

    def typeof(self, value: Any) -> Any:
        return value.ctype if isinstance(value, _Function) else self._ffi.typeof(value)

    def cast(self, ctype: Any, value: Any) -> Any:
        if isinstance(value, _Found):
            return _Function(self, self._far, ctype.removeprefix("PFN_"), value.slot)
        return self._ffi.cast(ctype, value)
