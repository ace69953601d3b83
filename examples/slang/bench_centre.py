from uvkbench import Dispatch, Kernel, Output, Scratch, random_floats, sweep


@sweep(n=[50_021], workgroup=[64, 128], groups=[16, 128], tunable=["workgroup", "groups"])
def test_centre(gpu_benchmark, n, workgroup, groups):
    """Two entry points of one Slang file. Both are given every parameter, and each binds those that it uses."""
    x = random_floats(n, seed=1) + 3
    y = Output(n, reference=lambda: x - x.mean(dtype="f8"), atol=1e-4)
    buffers = {"x": x, "shares": Scratch(groups, "f32"), "y": y, "groups": groups}
    launch = {"groups": groups, "push": {"n": n}, "defines": {"WORKGROUP": workgroup}}
    passes = [Dispatch("centre.slang", buffers, entry=entry, name=entry, **launch) for entry in ("add", "subtract")]
    gpu_benchmark(Kernel(*passes, bytes_moved=12 * n))
