"""Vulkan promises that a subgroup comes together after a branch only if its whole workgroup reached that branch."""

import numpy as np
import pytest
from harness import verify

from uvkbench import random_array
from uvkbench.emulator import flow, shader
from uvkbench.emulator.instructions import subgroups
from uvkbench.kernels import argmax, compact, reduce, rms_norm, scan, topk

X = random_array(700)
KERNELS = {
    "scan": lambda: scan.kernel(X, "lookback", 24, 1),
    "scan in passes": lambda: scan.kernel(X, "subgroup", 24, 1),
    "compact": lambda: compact.kernel(X, "lookback_ballot", 24, 1),
    "reduce": lambda: reduce.kernel(X, variant="subgroup", local_size=24),
    "argmax": lambda: argmax.kernel(X, "grid", 24, 1),
    "argmax in teams": lambda: argmax.kernel(X.reshape(20, 35), "team", 22, 1, team_size=4),
    "rms_norm in teams": lambda: rms_norm.kernel(X.reshape(20, 35), X[:35], 0, "team", 22, 4, team_size=4),
    "topk in teams": lambda: topk.kernel(X.reshape(20, 35), 3, "team", 22, 1, team_size=4),
}


@pytest.fixture
def assumptions(monkeypatch):
    """Collects the source lines of subgroup operations that relied on a reconvergence that Vulkan does not promise."""
    found, parted, branches = set(), {}, flow._branches

    def by_subgroup(batch, mask):
        return mask.bits.reshape(-1, batch.layout.width).any(axis=1)

    def still_parted(batch):
        absent = (batch.layout.exists(batch.lanes) & ~batch.mask.bits).reshape(-1, batch.layout.stride).any(axis=1)
        absent = absent.repeat(batch.layout.stride // batch.layout.width)
        parted[batch] = parted.get(batch, False) & absent
        return absent

    def noting_branches(batch, block):
        taken, unpromised = branches(batch, block), still_parted(batch)
        parted[batch] |= unpromised & (np.sum([by_subgroup(batch, mask) for _, mask in taken], axis=0) > 1)
        return taken

    def watched(context, instruction):
        step = subgroups.BUILDERS[instruction.op](context, instruction)

        def run(batch):
            still_parted(batch)
            if (parted[batch] & by_subgroup(batch, batch.mask)).any():
                found.add(str(instruction.place))
            step(batch)

        return run

    monkeypatch.setattr(flow, "_branches", noting_branches)
    monkeypatch.setattr(shader, "_BUILDERS", shader._BUILDERS | dict.fromkeys(subgroups.BUILDERS, watched))
    shader.load.cache_clear()
    yield found
    shader.load.cache_clear()


@pytest.mark.parametrize("name", KERNELS)
def test_no_shader_relies_on_reconvergence_that_is_not_promised(driver, assumptions, name):
    verify(driver("emulator:8"), KERNELS[name]())
    assert not assumptions


def test_a_shader_that_relies_on_it_is_noticed(driver, assumptions, mutate):
    mutate(
        "scan/lookback.glsl",
        "    atomicStore(statuses[tile].low",
        "    if (subgroupElect()) atomicStore(statuses[tile].low",
    )
    verify(driver("emulator:8"), KERNELS["scan"]())
    assert any("lookback.glsl" in place for place in assumptions)
