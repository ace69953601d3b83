"""Built-in benchmarks are called before their turn, and their shaders compiled side by side."""

import threading
from unittest.mock import Mock

from own_shaders import adding, write_shader
from without_summary import skip_the_summary

import uvkbench
from uvkbench.cli import main
from uvkbench.engine import look_ahead
from uvkbench.engine.binding import compiling
from uvkbench.engine.race.rounds import Race
from uvkbench.model.errors import Unsupported
from uvkbench.shader import glsl


def looking_ahead(source, cases):
    return look_ahead.LookAhead(source, cases, Mock(), lambda case: False)


def test_shaders_compile_side_by_side_once_each_and_never_during_timing(tmp_path, monkeypatch):
    real_compile, real_sample, both = glsl._run_compiler, Race.run, threading.Barrier(2, timeout=60)
    compiled, threads = [], []

    def compile_(found, options, **more):
        if found.path.parent.name == "argmax":
            compiled.append((found.path, *options))
            if len(compiled) <= 2:
                both.wait()
        return real_compile(found, options, **more)

    def sample(race):
        threads.extend(thread for thread in threading.enumerate() if "ThreadPool" in thread.name)
        real_sample(race)

    skip_the_summary(monkeypatch)
    monkeypatch.setenv("UVKBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(compiling, "cores", lambda: 2)
    monkeypatch.setattr(look_ahead, "_CALLING_SECONDS", 600)
    monkeypatch.setattr(glsl, "_run_compiler", compile_)
    monkeypatch.setattr(Race, "run", sample)
    axes = ["--axis", "n=99", "--axis", "variant=subgroup,shared", "--axis", "local_size=16,32", "--max-time=0.001"]
    assert main(["run", "argmax", *axes, "--device", "lavapipe:8", "--out", str(tmp_path / "out")]) == 0
    assert len(compiled) == len(set(compiled)) == 2 and not threads


def test_a_users_function_waits_for_its_turn_and_each_case_keeps_its_own_failure(tmp_path):
    cases = [Mock(**{"benchmark.is_built_in": built_in}) for built_in in (True, True, True, False, True)]
    kernel, called, taken = adding(write_shader(tmp_path), uvkbench.random_floats(9)), [], []
    in_function, in_binding = ValueError(), Unsupported()

    def build(case, take):
        called.append(cases.index(case))
        return in_function if case is cases[1] else take(kernel)

    source = looking_ahead(Mock(build=build), cases)
    assert source.build(cases[0], taken.append) is None
    assert source.build(cases[1], taken.append) is in_function
    assert source.build(cases[2], Mock(side_effect=in_binding)) is in_binding
    assert called == [0, 1, 2]
    # A case that is built again is called again.
    assert [source.build(cases[number], taken.append) for number in (3, 4, 0)] == [None] * 3
    assert called == [0, 1, 2, 3, 4, 0] and taken == [kernel] * 4


def test_cases_that_were_passed_over_are_not_called():
    cases = [Mock(**{"benchmark.is_built_in": True}) for _ in range(5)]
    source = Mock(**{"build.return_value": ValueError()})
    looking_ahead(source, cases).build(cases[3], Mock())
    assert cases[3] in (called := [call.args[0] for call in source.build.call_args_list])
    assert not set(cases[:3]) & set(called)


def test_another_devices_kernels_are_not_handed_over_even_if_ours_are_all_refused(tmp_path, monkeypatch):
    ours, theirs = (Mock(**{"benchmark.is_built_in": True}) for _ in range(2))
    kernel, batches = adding(write_shader(tmp_path), uvkbench.random_floats(9)), []
    source = Mock(build=lambda case, take: Unsupported() if case is ours else take(kernel))
    monkeypatch.setattr(look_ahead, "compile_ahead", lambda _, kernels: batches.append(kernels))
    looking_ahead(source, [ours, theirs]).build(ours, Mock())
    assert batches == [[]]
