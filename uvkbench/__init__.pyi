from .device.client import Device as Device
from .engine.api import evaluate as evaluate, measure as measure, open_device as open_device
from .engine.policies.ab.api import ab as ab
from .engine.policies.ab.comparison import Comparison as Comparison
from .engine.result import Result as Result
from .engine.sweeps import by_device as by_device, powers_of_two as powers_of_two, sweep as sweep
from .model.arrays import (
    DTYPES as DTYPES,
    MAX_ARRAY_BYTES as MAX_ARRAY_BYTES,
    Array as Array,
    checked_input as checked_input,
    dtype_name as dtype_name,
    to_dtype as to_dtype,
)
from .model.capabilities import Capabilities as Capabilities, MatrixShape as MatrixShape
from .model.errors import (
    DeviceError as DeviceError,
    IllegalAxis as IllegalAxis,
    ShaderError as ShaderError,
    Unsupported as Unsupported,
    UsageError as UsageError,
    WrongResult as WrongResult,
)
from .model.family import family as family
from .model.faults import Fault as Fault
from .model.kernel import (
    Copy as Copy,
    Dispatch as Dispatch,
    Expected as Expected,
    Fill as Fill,
    Indirect as Indirect,
    Input as Input,
    Kernel as Kernel,
    Output as Output,
    Part as Part,
    Reader as Reader,
    Resource as Resource,
    Sampler as Sampler,
    Scratch as Scratch,
    Step as Step,
    Texture as Texture,
    ceil_div as ceil_div,
    require_at_most as require_at_most,
    require_choice as require_choice,
    require_positive as require_positive,
)
from .model.problem_cache import per_problem as per_problem
from .model.random_arrays import random_array as random_array, random_floats as random_floats
from .model.status import Flag as Flag, Status as Status
from .results.load import load as load

__version__: str
