"""Packed formats and arrays of texel buffers on the emulator, against NumPy and lavapipe."""

import numpy as np
import pytest
from emulation import HEAD, evaluate

import uvkbench
from uvkbench import Dispatch, Kernel, Output

COUNT = 2048
WIDTHS = {"r11f_g11f_b10f": (11, 11, 10), "rgb10_a2": (10, 10, 10, 2), "rgb10_a2ui": (10, 10, 10, 2)}
SHADER = """
layout(local_size_x = 64) in;
layout(binding = 0, FORMAT) uniform IMAGE texels;
layout(binding = 1) buffer Values { VECTOR values[]; };
void main() { int i = int(gl_GlobalInvocationID.x); BODY; }
"""
CHOSEN = """
#extension GL_EXT_nonuniform_qualifier : require
layout(local_size_x = 8) in;
layout(binding = 0) uniform samplerBuffer sampled[2];
layout(binding = 1, r32f) uniform readonly imageBuffer stored[2];
layout(binding = 2) buffer Y { float y[]; };
void main() {
    int i = int(gl_LocalInvocationIndex);
    y[i] = texelFetch(sampled[nonuniformEXT(i % 2)], i).x + imageLoad(stored[nonuniformEXT(i / 4)], i).x;
}
"""


@pytest.fixture
def on_both(tmp_path, driver):
    """The results of the emulator and of lavapipe."""

    def run(text, buffers, **launch):
        (tmp_path / "s.comp").write_text(HEAD + text)
        dispatch = Dispatch(tmp_path / "s.comp", buffers, **launch)
        return evaluate("emulator:8", dispatch), uvkbench.evaluate(driver("new_lavapipe"), Kernel(dispatch))

    return run


def launch(format_, kind, body):
    prefix = "u" * format_.endswith("ui")
    defines = {"FORMAT": format_, "IMAGE": prefix + kind, "VECTOR": f"{prefix}vec4", "BODY": body}
    return {"groups": COUNT // 64, "defines": defines}


def unpacked(format_, words):
    values, start = np.ones((len(words), 4)), 0
    for channel, bits in enumerate(WIDTHS[format_]):
        field, start = words.astype(int) >> start & 2**bits - 1, start + bits
        if format_.endswith("f"):
            exponent, fraction = np.divmod(field / 2 ** (bits - 5), 1)
            finite = np.where(exponent, (1 + fraction) * 2 ** (exponent - 15), fraction * 2.0**-14)
            field = np.where(exponent < 31, finite, np.where(fraction, np.nan, np.inf))
        values[:, channel] = field / (2**bits - 1) if format_ == "rgb10_a2" else field
    return values.astype("u4" if format_.endswith("ui") else "f4")


def every_field(format_):
    """Words in which each channel takes each of its values."""
    rng, starts = np.random.default_rng(1), np.cumsum((0, *WIDTHS[format_]))
    fields = [rng.permutation(COUNT) % 2**bits << start for bits, start in zip(WIDTHS[format_], starts, strict=False)]
    return sum(fields).astype("u4")


@pytest.mark.parametrize("kind", ["image1D", "imageBuffer"])
@pytest.mark.parametrize("format_", WIDTHS)
def test_every_value_of_a_packed_format_is_read_and_written(on_both, format_, kind):
    words = every_field(format_)
    values = unpacked(format_, words)
    load = launch(format_, kind, "values[i] = imageLoad(texels, i)")
    for read in on_both(SHADER, [words, Output(values.shape, values.dtype)], **load):
        np.testing.assert_allclose(read, values, rtol=2e-7)
    store = launch(format_, kind, "imageStore(texels, i, values[i])")
    for written in on_both(SHADER, [Output(COUNT, "u32"), values], **store):
        np.testing.assert_array_equal(unpacked(format_, written), values)


@pytest.mark.parametrize(
    ("format_", "given", "kept"),
    [
        ("r11f_g11f_b10f", [-1, -np.inf, 1e9, 1 + 0.9 / 64], [0, 0, 65024, 1]),
        ("rgb10_a2", [-1, 2, 0.4 / 1023, 0.6 / 1023], [0, 1, 0, 1 / 1023]),
    ],
)
def test_a_value_that_a_packed_format_cannot_hold(on_both, format_, given, kept):
    values = np.resize(np.float32(given), COUNT).repeat(4)
    store = launch(format_, "image1D", "imageStore(texels, i, values[i])")
    for written in on_both(SHADER, [Output(COUNT, "u32"), values], **store):
        np.testing.assert_array_equal(unpacked(format_, written)[:4, 0], np.float32(kept))


def test_each_invocation_chooses_its_texel_buffer(on_both):
    x = np.arange(8, dtype=np.float32)
    for y in on_both(CHOSEN, [[x, 2 * x], [10 * x, 20 * x], Output(8)]):
        np.testing.assert_array_equal(y, x * (1 + x % 2 + 10 + 10 * (x // 4)))
