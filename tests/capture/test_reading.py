"""The parts of a capture that need no program: bytes as values, samplers, and the care of the disk."""

import subprocess
import xml.etree.ElementTree as ET
from dataclasses import replace

import harness
import numpy as np
import pytest
from capturing import PROGRAM
from hypothesis import given, settings, strategies as st
from own_shaders import write_shader

from uvkbench import Dispatch
from uvkbench.device.capture import spool
from uvkbench.device.capture.build import built_layer, enumeration, switched_on
from uvkbench.device.capture.spool import Resource, Sample, Sampling, Shader, Spool
from uvkbench.device.formats import texel_bytes
from uvkbench.engine.binding import packing
from uvkbench.engine.binding.compiling import spirv_of
from uvkbench.engine.policies.capture import values
from uvkbench.engine.policies.capture.folder import LACKS
from uvkbench.engine.policies.capture.kernels import Warden
from uvkbench.engine.policies.capture.reading import reflected, replica_of
from uvkbench.engine.policies.capture.replay import doubts, replay
from uvkbench.engine.policies.capture.replica import NotCaptured, Repeats
from uvkbench.engine.policies.capture.writing import Namer, written
from uvkbench.shader import types

MIXED = """#extension GL_EXT_shader_explicit_arithmetic_types : require
struct Inner { vec3 place; int16_t small; float16_t half_; };
layout(push_constant) uniform Push { mat3x2 turn; Inner inner[2]; double wide; uint64_t count; float last; };
layout(binding = 0) buffer Y { float y; };
void main() { y = last; }
"""
SAMPLED = """
layout(binding = 0) uniform sampler2D picture;
layout(binding = 1) writeonly buffer Y { vec4 y; };
void main() { y = textureLod(picture, vec2(0.5), 0.0); }
"""
TWO_VIEWS = """
layout(binding = 0) readonly buffer A { uint a[]; };
layout(binding = 1) buffer B { uint b[]; };
void main() { b[0] += a[a.length() - 1]; }
"""
USUAL = Sampling("NEAREST", "NEAREST", "NEAREST", ("REPEAT",) * 3, "INT_OPAQUE_WHITE", False, False, (0, 0))


def shader_of(folder, source, name="mine"):
    return Shader(name, "main", spirv_of(Dispatch(write_shader(folder, source))), {}, None, False)


def resource(before, after=None, start=0, holder=1, **more):
    data, plain = np.frombuffer(before.tobytes(), np.uint8), ("", "2D", (2, 2, 1), range(1), range(1), False, None)
    after = None if after is None else np.frombuffer(after.tobytes(), np.uint8)
    return replace(Resource((holder, 0), range(start, start + len(data)), data, after, *plain), **more)


def sample_of(*resources):
    return Sample((1, 1, 1), False, b"", {(0, binding, 0): one for binding, one in enumerate(resources)})


def replayed(folder, driver, shader, *resources, device="emulator:4"):
    replica = replica_of(shader, sample_of(*resources))
    (file := folder / "mine.spv").write_bytes(replica.shader.spirv)
    replay(replica, file, driver(device), Namer())
    return replica


def test_spelt_members_keep_every_bit(tmp_path):
    block = reflected(shader_of(tmp_path, MIXED))[1].push
    size, spelt = types.extent(block.type), []

    @settings(max_examples=200)
    @given(st.binary(min_size=size, max_size=size))
    def round_trip(data):
        if text := values.members(block.type, data):
            spelt.append(again := packing.push_constants(block, eval(text)).data)
            for offset, leaf in types.leaves(block.type):
                assert again[offset:][: types.extent(leaf)] == data[offset:][: types.extent(leaf)]

    round_trip()
    assert len(spelt) > 100 and values.members(block.type, b"\xff" * size) is None


def test_ranges_that_overlap_anywhere_replay_as_they_ran(tmp_path, driver):
    shader = shader_of(tmp_path, TWO_VIEWS)

    @given(*[st.tuples(st.integers(0, 6), st.integers(1, 9))] * 2)
    def replays(read, changed):
        before = np.arange(1, 17, dtype=np.uint32) ** 3
        after, (a, b) = before.copy(), (slice(start, start + count) for start, count in (read, changed))
        after[b.start] += before[a][-1]
        replica = replayed(
            tmp_path, driver, shader, *(resource(before[one], after[one], 4 * one.start) for one in (a, b))
        )
        assert [one.repeats for one in replica.outputs] == [Repeats.EXACTLY]

    replays()


def test_a_result_that_the_replay_does_not_give_is_marked(tmp_path, driver):
    shader, words = shader_of(tmp_path, TWO_VIEWS, '"""\nimport os #'), np.arange(4, dtype=np.uint32)
    replica = replayed(tmp_path, driver, shader, resource(words, words), resource(words, words + 9, holder=2))
    text = written(replica, "mine", "mine.spv", [shader.name], Namer()).text
    assert "# This output does not repeat the program's result" in text and "reference=load(" in text
    exec(text, names := {})
    assert "os" not in names
    with pytest.raises(NotCaptured, match="did nothing, as under conditional rendering"):
        replayed(tmp_path, driver, shader, resource(words, words), resource(words, words, holder=2))
    idle = replayed(tmp_path, driver, shader, resource(0 * words, 0 * words), resource(words, words, holder=2))
    assert "doing nothing would pass too" in doubts(idle)[0] and not doubts(replica)


@pytest.mark.parametrize(("value", "kept"), [("1000", 16), ("y.length()", 1000)])
def test_an_outputs_unwritten_end_is_cut_off_unless_the_shader_asks_for_its_length(tmp_path, driver, value, kept):
    source = f"""layout(local_size_x = 16) in;
    layout(binding = 0) writeonly buffer Y {{ int y[]; }};
    void main() {{ y[gl_LocalInvocationIndex] = {value}; }}"""
    # An earlier run has left the same results there.
    contents = np.int32([1000] * 16 + [5] * 984)
    [output] = replayed(tmp_path, driver, shader_of(tmp_path, source), resource(contents, contents)).outputs
    assert output.after.tolist() == contents[:kept].tolist()
    assert output.before is None if kept == 16 else (output.before != contents).sum() == 16


def test_an_order_that_repeats_only_by_chance_is_found_out(tmp_path, driver):
    source = """layout(local_size_x = 4) in;
    layout(binding = 0) buffer List { uint count, ids[]; };
    void main() { ids[atomicAdd(count, 1)] = 7 + gl_LocalInvocationIndex; }"""
    listed = resource(np.zeros(5, "u4"), np.uint32([4, 7, 8, 9, 10]))
    [output] = replayed(tmp_path, driver, shader_of(tmp_path, source), listed, device="lavapipe8").outputs
    assert output.repeats is Repeats.IN_ANY_ORDER


def test_an_image_of_another_format_than_is_declared_replays_as_it_was_bound(tmp_path, driver):
    source = "layout(binding = 0, rgba8) writeonly uniform image2D y; void main() { imageStore(y, ivec2(1), vec4(1)); }"
    grey = resource(np.zeros(4, "u1"), np.uint8([0, 0, 0, 255]), format="R8_UNORM")
    replica = replayed(tmp_path, driver, shader_of(tmp_path, source), grey)
    assert replica.outputs[0].repeats is Repeats.EXACTLY and "declares rgba8 where" in replica.notes[0]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format": "R8G8B8A8_SRGB"}, "has the format R8G8B8A8_SRGB"),
        ({"format": "A2B10G10R10_UNORM_PACK32"}, "has the format"),
        ({"format": "R8G8B8A8_USCALED"}, "has the format"),
        ({"is_swizzled": True}, "swizzles"),
        ({"sampling": USUAL._replace(minify="LINEAR")}, "has two filters"),
        ({"sampling": USUAL._replace(is_unusual=True)}, "compares"),
        ({"sampling": USUAL._replace(address=("REPEAT", "CLAMP_TO_EDGE", "REPEAT"))}, "for each axis"),
        ({"sampling": USUAL._replace(address=("CLAMP_TO_BORDER",) * 3)}, "opaque border"),
        ({"sampling": USUAL._replace(address=("MIRROR_CLAMP_TO_EDGE",) * 3)}, "MIRROR_CLAMP_TO_EDGE"),
    ],
)
def test_an_image_that_would_be_read_otherwise_is_refused(tmp_path, change, words):
    shader, y = shader_of(tmp_path, SAMPLED), resource(np.zeros(4, "f4"), np.ones(4, "f4"), holder=2)
    # What a 2D image of one level cannot show does not count.
    harmless = USUAL._replace(address=("REPEAT", "REPEAT", "CLAMP_TO_BORDER"), between_levels="LINEAR")
    picture = resource(np.arange(16, dtype="u1"), format="R8G8B8A8_UNORM", sampling=harmless)
    assert 'address="repeat"' in replica_of(shader, sample_of(picture, y)).bound[(0, 0), 0]
    with pytest.raises(NotCaptured, match=words):
        replica_of(shader, sample_of(replace(picture, **change), y))


def storing(folder, kind, value, before, after):
    source = f"""#extension GL_EXT_shader_explicit_arithmetic_types : require
    #extension GL_KHR_shader_subgroup_basic : require
    layout(binding = 0) readonly buffer X {{ float16_t x; }};
    layout(binding = 1) writeonly buffer Y {{ {kind} y[]; }};
    void main() {{ y[gl_SubgroupSize] = {value}; }}"""
    half = np.ones(2, "f2")
    return replica_of(shader_of(folder, source), sample_of(resource(half, half), resource(before, after, holder=2)))


@pytest.mark.parametrize(("value", "rtol"), [("2.0 * float(x)", 1e-4), ("float(x * x)", 1e-2)])
def test_the_tolerance_follows_the_arithmetic_and_the_smaller_results(tmp_path, value, rtol):
    def tolerance(*parts):
        # What the kernel has left alone says nothing of its results.
        after = np.concatenate([*parts, np.linspace(1e-20, 2e-20, 5000)], dtype="f4")
        [output] = storing(tmp_path, "float", value, after * (after > 0) * (after < 1e-19), after).outputs
        return output.rtol, output.atol

    results = np.random.default_rng(1).uniform(280, 320, 100)
    assert tolerance(results) == tolerance(results, np.full(3000, -1e30)) == (rtol, pytest.approx(300 * rtol))
    assert tolerance(results, results * 1e6, results * 2e6)[1] < 30_000 * rtol


def test_floats_behind_integers_are_pointed_out(tmp_path):
    floats, blank = np.linspace(1, 9, 50, dtype="f4"), np.zeros(50, "u4")
    replicas = [storing(tmp_path, "uint", "floatBitsToUint(float(x))", blank, one) for one in (floats, blank + 7)]
    assert [(one.outputs[0].rtol, len(one.notes)) for one in replicas] == [(0, 1), (0, 0)]


def test_the_sizes_of_texels_are_the_registrys():
    registry = harness.FORGE / "share/vulkan/registry/vk.xml"
    harness.require(registry.exists(), "Vulkan's registry (scripts/install-test-extras.sh)")
    sizes = {one.get("name"): int(one.get("blockSize")) for one in ET.parse(registry).iterfind("formats/format")}
    ours = {name: texel_bytes(name) for value, name in enumeration("FORMAT").items() if value < 256}
    assert sum(map(bool, ours.values())) == 123
    assert all(size in (0, sizes.get(f"VK_FORMAT_{name}")) for name, size in ours.items())


def test_every_lack_of_the_layers_has_words():
    assert set(LACKS) == set(spool._records().typeof("enum lack").relements)


def test_the_cheapest_samples_make_room_and_one_that_turns_costly_is_asked_for_again(tmp_path):
    recorded = Spool(tmp_path / "spool")
    recorded.create([], 0, 1 << 20, 1 << 20)
    variables = switched_on(built_layer(), recorded.folder, tmp_path, harness.environment())
    subprocess.run([*PROGRAM, "threads"], env=variables, check=True, capture_output=True)
    [file] = recorded.folder.glob("*/tallies")
    entries = spool._records().from_buffer("struct tally[]", np.memmap(file, np.uint8), require_writable=True)
    counted = {one.shader().name[-1]: one for one in recorded.tallies() if one.runs}

    def entry(name):
        return entries[int(counted[name].sample_folder.name)]

    def patrolled(**runs):
        for name in counted:
            entry(name).runs, entry(name).nanoseconds = runs[f"of_{name}"], [1000] * len(entry(name).nanoseconds)
        warden.patrol()
        return [name for name in sorted(counted) if counted[name].has_sample]

    # Each has an array of 1 KiB before and another after.
    warden = Warden(recorded, 5000)
    assert patrolled(of_0=1, of_1=4, of_2=2, of_3=3) == ["1", "3"]
    assert len(list(recorded.folder.glob("arrays/*"))) == 4
    patrolled(of_0=9, of_1=4, of_2=2, of_3=3)
    assert [entry(name).state for name in "012"] == [0, 1, 1]
