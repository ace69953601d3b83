"""What needs no adbd: the agent's binary, and the parsers of what a phone sends."""

import io
import struct
from contextlib import suppress

import pytest
from elftools.elf.elffile import ELFFile
from harness import mutations

from uvkbench import UsageError
from uvkbench.device.agent.build import System, built_agent
from uvkbench.device.android import adb, phone


@pytest.mark.parametrize(("processor", "machine"), [("aarch64", "EM_AARCH64"), ("x86_64", "EM_X86_64")])
def test_the_android_binary_suits_androids_linker(processor, machine):
    binary = ELFFile(io.BytesIO(built_agent(System(processor, android=True)).read_bytes()))
    assert (binary["e_machine"], binary["e_type"]) == (machine, "ET_DYN")
    [interpreter], [dynamic] = binary.iter_segments("PT_INTERP"), binary.iter_segments("PT_DYNAMIC")
    assert interpreter.get_interp_name() == "/system/bin/linker64"
    assert [tag.needed for tag in dynamic.iter_tags("DT_NEEDED")] == ["libc.so", "libdl.so"]
    assert {segment["p_align"] for segment in binary.iter_segments("PT_LOAD")} == {16384}


@pytest.mark.parametrize(("text", "megahertz"), [("680000000", 680), ("848000", 848), ("572", 572), ("", None)])
def test_an_android_gpu_clock_in_any_unit(text, megahertz):
    assert phone.parse_clock(f"{text}\n".encode()) == megahertz


def test_damaged_android_answers_are_read_or_refused():
    for data in mutations(b"680000000\n"):
        assert 0 < (phone.parse_clock(data) or 1) < 10_000
    for data in mutations(b"Thermal Status: 2\n  mWakefulness=Awake\n"):
        assert phone.parse_condition(data).thermal_status in (None, *range(7))
    for data in mutations(b"model=Phone\napi_level=34\nabi=arm64-v8a\nandroid=14\nbionic=yes\n"):
        with suppress(UsageError):
            assert all(text.isprintable() for text in phone.parse_facts("x", data).shown.values())


class RecordedSocket:
    def __init__(self, data):
        self.makefile = lambda _: io.BytesIO(data)

    def __getattr__(self, name):
        return lambda *_: None


def test_a_damaged_adb_stream_is_read_or_refused(monkeypatch):
    def output(stream):
        monkeypatch.setattr(adb.socket, "create_connection", lambda *_: RecordedSocket(stream))
        return adb.Shell("x", "true").finish()

    whole = b"OKAYOKAY" + struct.pack("<BI5sBI3sBIB", 1, 5, b"hello", 2, 3, b"log", 3, 1, 0)
    assert output(whole) == b"hello"
    for stream in mutations(whole):
        with suppress(adb.LinkLost, adb.Ended):
            assert len(output(stream)) < len(stream)
