"""Build the messages, called frames, that are sent to the agent. `agent.c` describes their format.

The size of each reply is known beforehand, so a faulty phone cannot make this side read or allocate more.
"""

import struct
from array import array
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

GREETING = b"uvkbench"
NO_SUCH_FUNCTION = 0x7FFFFFFF
_POINT, _LOAD, _STORE, _CALL, _REPLY = range(5)
_WORD = (1 << 64) - 1


class Slot(NamedTuple):
    """A word that the agent keeps: a handle, a library or a function."""

    number: int


class Offset(NamedTuple):
    """A pointer into the frame's own data."""

    at: int


DLOPEN, DLSYM = Slot(1), Slot(2)
Argument = int | Slot | Offset


class Channel(Protocol):
    """The agent's standard input and output."""

    def send(self, data: bytes) -> None: ...

    def receive(self, size: int) -> bytes:
        """Exactly that many bytes."""


class Frame:
    """Calls that the agent makes one after another, without waiting for the host between them."""

    def __init__(self) -> None:
        self.data = bytearray()
        # If set, this becomes the frame that the agent repeats, for this many seconds after each other frame.
        self.repeat_seconds: float | None = None
        self._steps = array("Q")
        self._wanted: list[tuple[int, Callable[[memoryview], object]]] = []

    @property
    def is_empty(self) -> bool:
        return not self._steps and self.repeat_seconds is None

    def add(self, data: bytes | memoryview) -> Offset:
        at = len(self.data)
        self.data += data
        self.data += bytes(-len(self.data) % 8)
        return Offset(at)

    def text(self, text: str) -> Offset:
        return self.add(text.encode() + b"\0")

    def put(self, at: int, value: Slot | Offset) -> None:
        self._steps.extend((_LOAD if isinstance(value, Slot) else _POINT, at, value[0]))

    def keep(self, at: int, slot: Slot) -> None:
        self._steps.extend((_STORE, at, slot.number))

    def call(self, function: Slot, arguments: Sequence[Argument], checked: bool = False) -> Offset:
        """Returns where its result will be. If a checked call returns anything but 0, no later call is made."""
        at = self._words((function, *arguments))
        self._steps.extend((_CALL, at, checked))
        return Offset(at)

    def want(self, source: Offset | int, size: int, take: Callable[[memoryview], object]) -> None:
        """`take` gets these bytes when the reply comes. An integer is an address in the agent."""
        self._steps.extend((_REPLY, self._words([source]), size))
        self._wanted.append((size, take))

    def exchange(self, channel: Channel) -> int:
        """Returns the result of the call that failed, or 0."""
        expected = sum(size for size, _ in self._wanted)
        repeat_ns = 0 if self.repeat_seconds is None else max(int(self.repeat_seconds * 1e9), 1)
        header = struct.pack("<4Q", len(self._steps) // 3, len(self.data), expected, repeat_ns)
        channel.send(b"".join((header, self._steps, self.data)))
        reply = memoryview(channel.receive(expected + 8))
        if not (failure := int.from_bytes(reply[expected:], "little", signed=True)):
            for size, take in self._wanted:
                take(reply[:size])
                reply = reply[size:]
        return failure

    def _words(self, values: Sequence[Argument]) -> int:
        at, words = len(self.data), array("Q")
        for value in values:
            if isinstance(value, int):
                words.append(value & _WORD)
            else:
                self.put(at + 8 * len(words), value)
                words.append(0)
        self.data += words
        return at
