"""Buffers and shared memory."""

from typing import Any, NamedTuple

import numpy as np

from uvkbench.emulator.journal import Journal
from uvkbench.emulator.ordering import BUFFERS, DEVICE
from uvkbench.shader.evaluation.causes import SILENT, Cause, cause_of
from uvkbench.shader.evaluation.values import Lanes, anywhere

# The rows of a memory's records.
WRITES, READS = (0, 1), (2, 3)


class Memory:
    """Bytes. If `watched`, each cell of them has records of two of its writers and two of its readers.

    If `blank`, those that nothing has written are undefined.
    """

    def __init__(self, data: Lanes, watched: bool = False, blank: bool = False) -> None:
        self.data, self.blank = data, blank
        self._views: dict[Any, Lanes] = {}
        # For each byte, once an undefined value has been written to any. `causes` keeps theirs alive.
        self.origins: Lanes = None
        self.causes: list[Cause] = []
        self.watch(watched)

    def watch(self, watched: bool) -> None:
        """Forget the accesses so far, which a barrier between dispatches has put before all to come."""
        self.watched = watched
        # A cell is as large as the smallest scalar that has been accessed.
        self._cell = 0
        self.records: Lanes = None
        # The times of the latest write and of the latest read, or 0.
        self.latest = {WRITES: 0, READS: 0}
        # The narrowest level up to which a write has made itself available.
        self.least_reach = DEVICE
        # The atomic instructions that have been used on it, by name.
        self.atomics: set[str] = set()

    def typed(self, dtype: Any) -> Lanes:
        if dtype not in self._views:
            self._views[dtype] = self.data[: len(self.data) - len(self.data) % dtype.itemsize].view(dtype)
        return self._views[dtype]

    def cells(self, offsets: Lanes, size: int) -> list[Lanes]:
        """The cells that scalars at these offsets cover: their first ones, their second ones and so on."""
        if not self._cell:
            self._cell, self.records = size, np.zeros((4, len(self.data) // size + 1), np.int64)
        elif size < self._cell:
            self._cell, self.records = size, self.records.repeat(self._cell // size, axis=1)
        first = offsets >> self._cell.bit_length() - 1
        return [first] if size == self._cell else [first + further for further in range(size // self._cell)]

    def origins_at(self, offsets: Lanes, size: int) -> Lanes:
        if self.origins is None:
            return np.int64(0)
        return np.maximum.reduce([self.origins[offsets + byte] for byte in range(size)])

    def set_origins(self, offsets: Lanes, size: int, origins: Lanes) -> None:
        if self.origins is None and anywhere(origins):
            self.origins = np.zeros(len(self.data), np.int64)
        for byte in range(size if self.origins is not None else 0):
            self.origins[offsets + byte] = origins

    def put(self, offset: int, data: Lanes) -> None:
        """Bytes from the host or a Fill, which are defined."""
        self.data[offset : offset + len(data)] = data
        if self.origins is not None:
            self.origins[offset : offset + len(data)] = 0
            if not anywhere(self.origins):
                self.origins, self.causes = None, []

    def copy_from(self, source: "Memory", start: int, offset: int, size: int) -> None:
        """From `start` in the source to `offset` here. What is undefined stays so."""
        self.put(offset, source.data[start : start + size])
        if source.origins is not None:
            self.set_origins(np.arange(offset, offset + size), 1, source.origins[start : start + size])
            self.causes = list({*self.causes, *source.causes})

    def taken(self, offset: int, size: int, journal: Journal) -> Lanes:
        """Bytes for the host, or for the device's own use. An undefined one is a fault at last."""
        if self.origins is not None:
            origins = self.origins[offset : offset + size]
            for cause in map(cause_of, np.unique(origins[origins > SILENT]).tolist()):
                assert cause and cause.fault
                journal.add(cause.fault, cause)
        return self.data[offset : offset + size]

    def copy(self) -> "Memory":
        twin = Memory(np.empty_like(self.data))
        twin.copy_from(self, 0, 0, len(self.data))
        return twin


class Region(NamedTuple):
    """A memory as a shader knows it. Of shared memory, each workgroup of the batch has `size` bytes, `stride` apart.

    `kind` says which barriers order it. `can_be_robust` is whether robust buffer access covers it.
    `start` is where it begins in the memory, if a binding sees only a part of a buffer.
    """

    name: str
    memory: Memory
    size: int
    kind: int = BUFFERS
    stride: int = 0
    can_be_robust: bool = False
    start: int = 0
