"""A kernel that adds 3 in three passes, for the tests of times by pass."""

from own_shaders import write_shader

from uvkbench import Dispatch, Kernel, Output, Scratch, ceil_div, random_floats

NAMES = ["mine 1", "middle", "mine 2"]
_BENCHMARK = """
import sys
sys.path.insert(0, {tests!r})
from several_passes import adding_three
from uvkbench import sweep

@sweep({axes})
def test_three(gpu_benchmark, n, local_size):
    gpu_benchmark(adding_three({shader!r}, n, local_size))
"""


def adding_three(shader, n=1000, local_size=64, before=lambda scratch: ()):
    x, first, second = random_floats(n), Scratch(n, "f32"), Scratch(n, "f32")
    y = Output(n, reference=lambda: x + 3, atol=1e-5)
    launch = {"groups": ceil_div(n, local_size), "local_size": local_size, "push": [n]}
    return Kernel(
        *before(first),
        Dispatch(shader, [x, first], **launch),
        Dispatch(shader, [first, second], **launch, name="middle"),
        Dispatch(shader, [second, y], **launch),
    )


def write_benchmark(folder, axes="n=[1000], local_size=[32, 64]"):
    path, tests = folder / "bench_three.py", __file__.removesuffix("several_passes.py")
    path.write_text(_BENCHMARK.format(tests=tests, shader=str(write_shader(folder)), axes=axes))
    return path
