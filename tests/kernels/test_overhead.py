import pytest
from harness import check

from uvkbench import evaluate
from uvkbench.kernels import overhead
from uvkbench.model.errors import WrongResult


@pytest.mark.parametrize(
    ("op", "timer"),
    [("dispatch", "timestamp"), ("submit", "submit"), ("pipeline", "pipeline"), ("cached_pipeline", "pipeline")],
)
@pytest.mark.parametrize("backend", ["vulkan", "kompute"])
def test_each_cost_has_its_timer(lavapipe, op, timer, backend):
    found = check(lavapipe, overhead.kernel(op), backend)
    assert found.timer == timer
    assert min(found.durations) > 0


def test_each_dispatch_of_a_chain_sees_the_one_before(device):
    assert evaluate(device, "overhead", op="barrier", dispatches=37, groups=3).tolist() == [37]


@pytest.mark.parametrize(("op", "distinct"), [("pipeline", 3), ("cached_pipeline", 1)])
def test_only_the_uncached_pipeline_is_new_each_time(lavapipe, monkeypatch, op, distinct):
    jobs, prepare = [], lavapipe.prepare
    monkeypatch.setattr(lavapipe, "prepare", lambda job, *rest: jobs.append(job) or prepare(job, *rest))
    check(lavapipe, overhead.kernel(op))
    assert len(set(jobs[-3:])) == distinct


@pytest.mark.parametrize(
    ("op", "old", "new"), [("barrier", "result + 1u", "1u"), ("dispatch", ".x == 0u", ".x == 99u")]
)
def test_the_benchmark_catches_a_broken_shader(lavapipe, mutate, op, old, new):
    mutate("overhead/step.comp", old, new)
    with pytest.raises(WrongResult):
        check(lavapipe, overhead.kernel(op))
