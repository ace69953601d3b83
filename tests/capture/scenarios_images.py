"""Images, samplers and texel buffers. No image can be copied from, so a shader reads each result into a buffer."""

import numpy as np
from vulkan_calls import NULL, WHOLE_SIZE, returned
from vulkan_host import STORAGE, N, checked, floats, scenario, words

WIDTH, HEIGHT = 24, 16
GROUPS = WIDTH // 4, HEIGHT // 4
GENERAL, READ_ONLY = "IMAGE_LAYOUT_GENERAL", "IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL"
COMBINED, STORAGE_IMAGE = "COMBINED_IMAGE_SAMPLER", "STORAGE_IMAGE"
RGBA8, RGBA32F = "R8G8B8A8_UNORM", "R32G32B32A32_SFLOAT"
TILES = """
layout(local_size_x = 4, local_size_y = 4) in;
#define AT ivec2(gl_GlobalInvocationID.xy)
#define SIZE vec2(4 * gl_NumWorkGroups.xy)
#define INDEX (AT.y * 4 * gl_NumWorkGroups.x + AT.x)
"""


def pixels(seed, *layers):
    return (words(seed, (*layers, HEIGHT, WIDTH, 4)) % 256).astype(np.uint8)


def subresource(level, layer):
    where = {"baseMipLevel": level, "levelCount": 1, "baseArrayLayer": layer, "layerCount": 1}
    return {"aspectMask": "IMAGE_ASPECT_COLOR", **where}


def upload(gpu, handle, contents, layout, level, layer):
    staging = gpu.buffer(contents, "TRANSFER_SRC")
    writable, transfer = "IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL", "PIPELINE_STAGE_TRANSFER"
    common = {"image": handle, "subresourceRange": subresource(level, layer)}
    before = {**common, "newLayout": writable, "dstAccessMask": "ACCESS_TRANSFER_WRITE"}
    after = {**common, "oldLayout": writable, "newLayout": layout, "srcAccessMask": "ACCESS_TRANSFER_WRITE"}
    after["dstAccessMask"] = "ACCESS_SHADER_READ|ACCESS_SHADER_WRITE"
    where = {"aspectMask": "IMAGE_ASPECT_COLOR", "mipLevel": level, "baseArrayLayer": layer, "layerCount": 1}
    region = {"imageSubresource": where, "imageExtent": (contents.shape[1], contents.shape[0], 1)}
    with gpu.running() as commands:
        gpu.vk.CmdPipelineBarrier(commands, "PIPELINE_STAGE_TOP_OF_PIPE", transfer, 0, 0, NULL, 0, NULL, 1, before)
        gpu.vk.CmdCopyBufferToImage(commands, staging.handle, handle, writable, 1, region)
        gpu.vk.CmdPipelineBarrier(commands, transfer, "PIPELINE_STAGE_COMPUTE_SHADER", 0, 0, NULL, 0, NULL, 1, after)


def image(gpu, format, *parts, mips=False):
    """Parts are the (contents, layout) of each layer, or of each mip level. It returns a descriptor of each."""
    storage = "|IMAGE_USAGE_STORAGE" if any(layout == GENERAL for _, layout in parts) else ""
    handle = gpu.create(
        "Image",
        imageType="IMAGE_TYPE_2D",
        format=f"FORMAT_{format}",
        extent=(WIDTH, HEIGHT, 1),
        mipLevels=len(parts) if mips else 1,
        arrayLayers=1 if mips else len(parts),
        samples=1,
        usage=f"IMAGE_USAGE_TRANSFER_DST|IMAGE_USAGE_SAMPLED{storage}",
    )
    needed = returned("MemoryRequirements", gpu.vk.GetImageMemoryRequirements, gpu.device, handle)
    gpu.vk.BindImageMemory(gpu.device, handle, gpu.allocate(needed), 0)
    descriptors = []
    for index, (contents, layout) in enumerate(parts):
        where = (index, 0) if mips else (0, index)
        upload(gpu, handle, contents, layout, *where)
        info = {"viewType": "IMAGE_VIEW_TYPE_2D", "format": f"FORMAT_{format}", "subresourceRange": subresource(*where)}
        descriptors.append({"imageView": gpu.create("ImageView", image=handle, **info), "imageLayout": layout})
    return descriptors


def sampler(gpu, filter="NEAREST", address="CLAMP_TO_EDGE", **info):
    modes = {f"addressMode{axis}": f"SAMPLER_ADDRESS_MODE_{address}" for axis in "UVW"}
    return gpu.create("Sampler", magFilter=f"FILTER_{filter}", minFilter=f"FILTER_{filter}", **modes, **info)


def run(gpu, name, source, bindings, resources, groups=GROUPS):
    pipeline = gpu.pipeline(name, TILES + source, bindings)
    gpu.run(pipeline, gpu.sets(pipeline, *resources), groups)


def looked_up(gpu, name, expression, descriptor, binding=COMBINED, groups=GROUPS):
    source = (
        f"layout(binding = 0) uniform sampler2D picture; OUT(1, vec4, y) void main() {{ y[INDEX] = {expression}; }}"
    )
    y = gpu.zeros((4 * groups[1], 4 * groups[0], 4))
    run(gpu, name, source, [binding, STORAGE], [descriptor, y], groups)
    return y.array


def read(gpu, name, descriptor, groups=GROUPS):
    descriptor = {**descriptor, "sampler": sampler(gpu)}
    return looked_up(gpu, f"{name}_read", "texelFetch(picture, AT, 0)", descriptor, groups=groups)


def corners(values, edge):
    """What a linear sampler gives at the lower right corner of each texel."""
    padded = np.pad(values, [(0, 1), (0, 1), (0, 0)], edge)
    return (padded[:-1, :-1] + padded[1:, :-1] + padded[:-1, 1:] + padded[1:, 1:]) / 4


def storage_images(gpu):
    source = """
    layout(binding = 0, rgba8) readonly uniform image2D colours;
    layout(binding = 1, r32f) writeonly uniform image2D grey;
    void main() { imageStore(grey, AT, vec4(dot(imageLoad(colours, AT), vec4(0.25, 0.5, 0.125, 2)))); }"""
    [colours] = image(gpu, RGBA8, (pixels(1), GENERAL))
    [grey] = image(gpu, "R32_SFLOAT", (floats(2, (HEIGHT, WIDTH)), GENERAL))
    run(gpu, "images", source, [STORAGE_IMAGE] * 2, [colours, grey])
    yield checked(read(gpu, "images", grey)[..., 0], pixels(1) / 255 @ [0.25, 0.5, 0.125, 2])

    source = """
    layout(binding = 0, rgba8) readonly uniform image2D colours;
    layout(binding = 1) writeonly uniform image2D halves;
    void main() { imageStore(halves, AT, round(255 * imageLoad(colours, AT).wzyx) / 4); }"""
    [halves] = image(gpu, "R16G16B16A16_SFLOAT", (pixels(3).astype(np.float16), GENERAL))
    run(gpu, "images_no_format", source, [STORAGE_IMAGE] * 2, [colours, halves])
    yield checked(read(gpu, "images_no_format", halves), pixels(1)[..., ::-1] / 4)


def sampled_images(gpu):
    [picture] = image(gpu, RGBA8, (pixels(4), READ_ONLY))
    values, corner = pixels(4) / 255, "textureLod(picture, (AT + 1) / SIZE, 0)"
    # A driver may filter bytes in 8 bits.
    coarse = 2.5 / 255
    result = looked_up(gpu, "images_linear", corner, {**picture, "sampler": sampler(gpu, "LINEAR")})
    yield checked(result, corners(values, "edge"), coarse)

    binding = COMBINED, {"pImmutableSamplers": [sampler(gpu, "LINEAR", "REPEAT")]}
    yield checked(looked_up(gpu, "images_immutable", corner, picture, binding), corners(values, "wrap"), coarse)

    by_texel = {**picture, "sampler": sampler(gpu, "LINEAR", "CLAMP_TO_BORDER", unnormalizedCoordinates=1)}
    result = looked_up(gpu, "images_unnormalised", "textureLod(picture, vec2(AT + 1), 0)", by_texel)
    yield checked(result, corners(values, "constant"), coarse)

    source = """
    layout(binding = 0) uniform texture2D picture;
    layout(binding = 1) uniform sampler repeating;
    OUT(2, vec4, y)
    void main() { y[INDEX] = textureLod(sampler2D(picture, repeating), (AT + vec2(5.25, 3.25)) / SIZE, 0); }"""
    y, repeating = gpu.zeros((HEIGHT, WIDTH, 4)), {"sampler": sampler(gpu, address="REPEAT")}
    run(gpu, "images_separate", source, ["SAMPLED_IMAGE", "SAMPLER", STORAGE], [picture, repeating, y])
    yield checked(y.array, np.roll(values, (-3, -5), (0, 1)))

    [bgra] = image(gpu, "B8G8R8A8_UNORM", (pixels(5), READ_ONLY))
    centre = "textureLod(picture, (AT + 0.5) / SIZE, 0)"
    result = looked_up(gpu, "images_bgra", centre, {**bgra, "sampler": sampler(gpu)})
    yield checked(result, pixels(5)[..., [2, 1, 0, 3]] / 255)


def parts_of_images(gpu):
    source = """
    layout(binding = 0) uniform sampler2D larger;
    layout(binding = 1, rgba32f) writeonly uniform image2D smaller;
    void main() { imageStore(smaller, AT, texelFetch(larger, 2 * AT, 0) + texelFetch(larger, 2 * AT + 1, 0)); }"""
    first, second = floats(6, (HEIGHT, WIDTH, 4)), floats(7, (HEIGHT // 2, WIDTH // 2, 4))
    larger, smaller = image(gpu, RGBA32F, (first, READ_ONLY), (second, GENERAL), mips=True)
    half = WIDTH // 8, HEIGHT // 8
    run(gpu, "images_mip", source, [COMBINED, STORAGE_IMAGE], [{**larger, "sampler": sampler(gpu)}, smaller], half)
    yield checked(read(gpu, "images_mip", smaller, half), first[::2, ::2] + first[1::2, 1::2])

    source = """
    layout(binding = 0, rgba8) uniform image2D layer;
    void main() { imageStore(layer, AT, 1 - imageLoad(layer, AT)); }"""
    layers = image(gpu, RGBA8, *((one, GENERAL) for one in pixels(8, 3)))
    run(gpu, "images_layer", source, [STORAGE_IMAGE], [layers[2]])
    yield checked(read(gpu, "images_layer", layers[2]), 1 - pixels(8, 3)[2] / 255)


@scenario("Features.shaderStorageImageWriteWithoutFormat")
def images(gpu):
    return [*storage_images(gpu), *sampled_images(gpu), *parts_of_images(gpu)]


@scenario()
def texel_buffers(gpu):
    source = """
    layout(binding = 0) uniform samplerBuffer colours;
    layout(binding = 1, r32f) uniform imageBuffer sums;
    void main() {
        int at = int(I);
        imageStore(sums, at, imageLoad(sums, at) + dot(texelFetch(colours, at), vec4(1, 2, 3, 4)));
    }"""
    kinds = ["UNIFORM_TEXEL_BUFFER", "STORAGE_TEXEL_BUFFER"]
    pipeline = gpu.pipeline("texel_buffers", source, kinds)
    expected = floats(2, 3 * N)
    colours, sums = gpu.buffer(words(1, (64 + N, 4)).astype(np.uint8), kinds[0]), gpu.buffer(expected, kinds[1])
    views = [
        gpu.create("BufferView", buffer=colours.handle, format=f"FORMAT_{RGBA8}", offset=256, range=WHOLE_SIZE),
        gpu.create("BufferView", buffer=sums.handle, format="FORMAT_R32_SFLOAT", offset=4 * N, range=4 * N),
    ]
    gpu.run(pipeline, gpu.sets(pipeline, *views))
    expected[N : 2 * N] += colours.array[64:] / 255 @ [1, 2, 3, 4]
    return [checked(sums.array, expected)]
