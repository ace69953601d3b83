"""The bytes of buffers and shared memory, with what is needed to find races and undefined values in them."""

from typing import Any, NamedTuple

import numpy as np

from uvkbench.emulator.journal import Journal
from uvkbench.emulator.ordering import BUFFERS, DEVICE
from uvkbench.shader.evaluation.causes import SILENT, Cause, cause_of
from uvkbench.shader.evaluation.values import Lanes, anywhere

# The rows of a memory's records.
WRITES, READS = (0, 1), (2, 3)


class Memory:
    """Bytes. If they are `watched`, each cell of them keeps records of two of its writes and two of its reads.

    If `blank` is set, a byte that nothing has written is undefined.
    """

    def __init__(self, data: Lanes, watched: bool = False, blank: bool = False) -> None:
        self.data, self.blank = data, blank
        self._views: dict[Any, Lanes] = {}
        # Each byte's origin, or None while all are defined. `causes` keeps the origins' causes alive.
        self.origins: Lanes = None
        self.causes: list[Cause] = []
        self.watch(watched)

    def watch(self, watched: bool) -> None:
        """Forget the accesses so far, since a barrier between dispatches orders them before all later ones."""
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
        """Write bytes from the host or from a Fill. They count as defined."""
        self.data[offset : offset + len(data)] = data
        if self.origins is not None:
            self.origins[offset : offset + len(data)] = 0
            if not anywhere(self.origins):
                self.origins, self.causes = None, []

    def copy_from(self, source: "Memory", start: int, offset: int, size: int) -> None:
        """Copy `size` bytes from `start` in the source to `offset` here. Undefined bytes stay undefined."""
        self.put(offset, source.data[start : start + size])
        if source.origins is not None:
            self.set_origins(np.arange(offset, offset + size), 1, source.origins[start : start + size])
            self.causes = list({*self.causes, *source.causes})

    def taken(self, offset: int, size: int, journal: Journal) -> Lanes:
        """Read bytes for the host or for an indirect dispatch, and report the fault of any that is undefined."""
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
    """The part of a memory that a shader's variable stands for.

    stride: in shared memory, the bytes from one workgroup's `size` bytes to the next one's.
    kind: SHARED, BUFFERS or IMAGES, which says what barriers order it.
    can_be_robust: whether robust buffer access covers it.
    start: where it begins in the memory, if a binding sees only a part of a buffer.
    """

    name: str
    memory: Memory
    size: int
    kind: int = BUFFERS
    stride: int = 0
    can_be_robust: bool = False
    start: int = 0
