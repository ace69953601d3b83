"""A Vulkan profile as editors and shells save it."""

import json

import pytest

import uvkbench

LIMITS = {"properties": {"VkPhysicalDeviceProperties": {"limits": {"maxPushConstantsSize": 512}}}}
PROFILE = {"api-version": "1.3.0", "capabilities": ["device"], "label": "Acme®"}
TEXT = json.dumps({"capabilities": {"device": LIMITS}, "profiles": {"VP_A": PROFILE}}, indent=1, ensure_ascii=False)


def capabilities(folder, contents):
    (folder / "gpu.json").write_bytes(contents)
    return uvkbench.open_device(f"emulator:profile={folder / 'gpu.json'}").capabilities


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_profile_from_windows_is_read(tmp_path, encoding):
    assert capabilities(tmp_path, TEXT.replace("\n", "\r\n").encode(encoding)).max_push_bytes == 512


DAMAGED = {
    "the file is empty": b"",
    "it starts with 'WARNING: no {layer}'; remove": f"WARNING: no {{layer}}\r\n{TEXT}".encode("utf-16"),
    "it is cut off at line 5": TEXT[: TEXT.index("DeviceProperties")].encode(),
    "not valid utf-16-le text .truncated": TEXT.encode("utf-16")[:-1],
    "not valid utf-8 text": TEXT.encode("cp1252"),
    "keep one JSON document in each file": f"{TEXT}\n{TEXT}".encode(),
    "Expecting value: line 2 column": TEXT.replace('"capabilities":', '"capabilities":,', 1).encode(),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_damaged_profile_is_refused_with_the_cause(tmp_path, cause):
    with pytest.raises(uvkbench.UsageError, match=cause):
        capabilities(tmp_path, DAMAGED[cause])
