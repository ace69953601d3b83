"""Reads the array that `--input` names, and says which benchmarks can take it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uvkbench.engine.sweeps import Sweep
from uvkbench.model.array_identity import freeze
from uvkbench.model.arrays import MAX_ARRAY_BYTES, Array, dtype_name, to_dtype
from uvkbench.model.errors import UsageError
from uvkbench.results.schema import Cell


@dataclass(frozen=True)
class UserInput:
    array: Array
    # A digest of the values, which tells this problem from others of its size.
    identity: str

    @classmethod
    def read(cls, name: str) -> "UserInput":
        path = Path(name)
        try:
            if not path.stat().st_size:
                raise UsageError(f"{name} is empty")
            # Mapping checks the header and the length without reading the data, and never unpickles.
            mapped = np.lib.format.open_memmap(path, mode="r")
        except UsageError:
            raise
        except OSError as error:
            raise UsageError(f"cannot read {name}: {error.strerror}") from None
        except Exception as error:
            raise UsageError(f"{name} {_fault(str(error))}") from None
        if not mapped.size:
            raise UsageError(f"{name} holds an empty array")
        if mapped.nbytes > MAX_ARRAY_BYTES:
            raise UsageError(f"{name} is over Vulkan's 4 GiB per buffer")
        array = freeze(np.array(mapped, to_dtype(mapped.dtype), order="C", ndmin=1))
        return cls(array, f"sha256:{hashlib.sha256(array.view(np.uint8).data).hexdigest()[:12]}")

    @property
    def axes(self) -> dict[str, list[Cell]]:
        n = self.array.shape[-1]
        return {"dtype": [dtype_name(self.array.dtype)], "n": [n], "rows": [self.array.size // n]}

    def why_illegal(self, sweep: Sweep) -> str | None:
        """Why a benchmark with these axes cannot take the array, if so."""
        values = sweep.values()
        dtypes = values.get("dtype", ["f32"])
        if dtype_name(self.array.dtype) not in dtypes:
            return f"it holds {self.array.dtype}, not {' or '.join(map(str, dtypes))} (convert it with astype)"
        if self.array.ndim > (most := 2 if "rows" in values else 1):
            return f"it has {self.array.ndim} dimensions, and the most is {most} (reshape it)"
        return None


def _fault(complaint: str) -> str:
    if "Python objects" in complaint:
        return "holds pickled Python objects, not numbers"
    if "magic string is not correct" in complaint:
        return "is not a .npy file (pickles and .npz archives are not read): write one with numpy.save"
    if "file size" in complaint or "EOF" in complaint:
        return "is truncated"
    return f"is not a valid .npy file: {complaint.splitlines()[0] if complaint else 'its header is damaged'}"
