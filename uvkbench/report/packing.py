"""Pack tables into the page. Their numbers stay binary, since printing them would take longer than all the rest."""

import base64
import gzip

import numpy as np
import pandas as pd


class Packer:
    """Gathers the arrays of several tables. `assets/start.js` unpacks them."""

    def __init__(self) -> None:
        self._codes, self._floats = bytearray(), bytearray()

    def table(self, frame: pd.DataFrame) -> list[dict[str, object]]:
        """For each column, its distinct values, and each row's place among them (-1 for an empty cell)."""
        return [self._column(frame[name]) for name in frame]

    def payloads(self) -> dict[str, str]:
        # Compressing the floats is slow and gains little.
        return {"codes": compressed(bytes(self._codes), level=1), "floats": base64.b64encode(self._floats).decode()}

    def _column(self, column: pd.Series) -> dict[str, object]:
        codes, values = pd.factorize(np.asarray(column) if column.dtype == "str" else column)
        narrowest = np.min_scalar_type(-len(values) - 1)
        packed = {"name": column.name, "codes": _append(codes.astype(narrowest), self._codes)}
        if values.dtype in (np.float32, np.float64):
            return {**packed, "floats": _append(np.asarray(values), self._floats)}
        return {**packed, "values": values.tolist()}


def compressed(content: bytes, level: int = 3) -> str:
    return base64.b64encode(gzip.compress(content, compresslevel=level, mtime=0)).decode()


def _append(array: np.ndarray, buffer: bytearray) -> tuple[str, int, int]:
    """Add the array to `buffer`, aligned, and return its type, offset and length."""
    buffer += bytes(-len(buffer) % array.itemsize)
    offset = len(buffer)
    buffer += array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    return array.dtype.name, offset, len(array)
