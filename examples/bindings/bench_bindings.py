"""One benchmark for each way in which a shader takes its data."""

import numpy as np

from uvkbench import (
    Dispatch,
    Fill,
    Indirect,
    Kernel,
    Output,
    Scratch,
    Texture,
    ceil_div,
    random_array,
    random_floats,
    sweep,
)

N, HEIGHT, WIDTH = 10_007, 60, 100


def halved(image):
    return (image[::2, ::2] / 4 + image[1::2, ::2] / 4) + (image[::2, 1::2] / 4 + image[1::2, 1::2] / 4)


def tiles(image):
    return ceil_div(image.shape[1], 8), ceil_div(image.shape[0], 8)


@sweep(n=[N])
def test_uniform_block(gpu_benchmark, n):
    """Buffers are given by name, whatever their set and binding. A matrix is given as a list of rows."""
    points, view = random_floats((n, 4)), random_floats((4, 4), seed=1)
    moved = Output((n, 4), reference=lambda: points @ view.T + [1, 2, 3, 0], atol=1e-5)
    buffers = {"Points": points, "Moved": moved, "camera": {"view": view, "shift": (1, 2, 3), "count": n}}
    gpu_benchmark(Kernel(Dispatch("transform.comp", buffers, groups=ceil_div(n, 64))))


def test_storage_image(gpu_benchmark):
    """Each mip level of an image is an array, which is only read, or an Output."""
    top = random_floats((HEIGHT, WIDTH))
    half = Output((HEIGHT // 2, WIDTH // 2), reference=lambda: halved(top), atol=1e-6)
    quarter = Output((HEIGHT // 4, WIDTH // 4), reference=lambda: halved(halved(top)), atol=1e-6)
    image = Texture([top, half, quarter])
    passes = [Dispatch("halve.comp", [image.level(m), image.level(m + 1)], groups=tiles(half)) for m in (0, 1)]
    gpu_benchmark(Kernel(*passes))


def test_sampled_image(gpu_benchmark):
    picture = random_array((HEIGHT, WIDTH, 4), "u8")
    # Filters work in fixed point, and drivers round differently.
    small = Output((HEIGHT // 2, WIDTH // 2, 4), "u8", reference=lambda: halved(picture), atol=3)
    gpu_benchmark(Kernel(Dispatch("shrink.comp", [Texture(picture, filter="linear"), small], groups=tiles(small))))


@sweep(n=[N])
def test_texel_buffer(gpu_benchmark, n):
    colours = random_array((n, 4), "u8")
    grey = Output(n, reference=lambda: colours / 255 @ [0.25, 0.625, 0.125, 0], atol=1e-3)
    gpu_benchmark(Kernel(Dispatch("luminance.comp", [colours, grey], groups=ceil_div(n, 64))))


@sweep(n=[N])
def test_descriptor_array(gpu_benchmark, n):
    terms = [random_floats(n, seed) for seed in range(3)]
    buffers = {"terms": terms, "Sum": Output(n, reference=lambda: sum(terms), atol=1e-6)}
    gpu_benchmark(Kernel(Dispatch("add_three.comp", buffers, groups=ceil_div(n, 64), push={"n": n})))


@sweep(n=[N])
def test_buffer_address(gpu_benchmark, n):
    x = random_floats(n)
    push = {"source": x, "target": Output(n, reference=lambda: x[::-1]), "n": n}
    gpu_benchmark(Kernel(Dispatch("reverse.comp", groups=ceil_div(n, 64), push=push)))


@sweep(n=[N])
def test_indirect_dispatch(gpu_benchmark, n):
    """The first pass decides how many workgroups the second has."""
    x, work = random_floats(n), Scratch(4 + n)
    y = Output(n, initial=x, reference=lambda: np.where(x > 0, np.sqrt(abs(x)), x), rtol=1e-6)
    listing = Dispatch("positives.comp", [x, work], groups=ceil_div(n, 64), push={"n": n})
    gpu_benchmark(Kernel(Fill(work), listing, Dispatch("roots.comp", [y, work], groups=Indirect(work))))


@sweep(n=[N])
def test_hlsl_structures(gpu_benchmark, n):
    """An array of structures is a NumPy array of records."""
    before = np.zeros(n, [("position", "f4", 3), ("age", "u4")])
    before["position"], before["age"] = random_floats((n, 3)), np.arange(n)
    after = before.copy()
    after["position"] += np.float32([0, -1, 0.5])
    after["age"] += 1
    particles = Output(n, before.dtype, initial=before, reference=lambda: after, atol=1e-6)
    push = {"velocity": (0, -1, 0.5), "count": n}
    gpu_benchmark(Kernel(Dispatch("fall.hlsl", [particles], groups=ceil_div(n, 64), push=push, entry="Fall")))
