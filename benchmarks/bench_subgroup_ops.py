from uvkbench import by_device, powers_of_two, sweep
from uvkbench.kernels import subgroup_ops
from uvkbench.kernels.common.chains import scaled
from uvkbench.kernels.subgroup_ops.model import ARITHMETIC, BALLOTS, FORMS, MOVES

# A step of the variant `shared` is a loop over the lanes, which the emulator takes long over.
QUICK_STEPS = by_device(software=[16], mobile=[256], desktop=[2048])


def ops(*names, forms=("reduce",)):
    return {name: {"form": list(forms)} if name in ARITHMETIC else {} for name in names}


def latency_and_throughput(*grids):
    return [{**grid, "n": n} for grid in grids for n in ([128], scaled(2**18))]


@sweep(
    dtype=["i32"],
    variant=["intrinsic"],
    local_size=[128],
    steps=scaled(2048),
    quick=[
        {"op": ops("add"), "n": [128], "variant": subgroup_ops.VARIANTS, "steps": QUICK_STEPS},
        {"op": ops("add", "max", forms=["inclusive"]), "n": [128]},
    ],
    full=[
        *latency_and_throughput(
            {"op": ops(*ARITHMETIC, forms=["reduce", "inclusive", "clustered"]), "dtype": subgroup_ops.DTYPES},
            {"op": ops("add", forms=FORMS), "dtype": subgroup_ops.DTYPES},
            {"op": ops(*BALLOTS, *MOVES)},
            {"op": ops("broadcast", "shuffle", "quad_horizontal", "none"), "dtype": ["f32", "f16"]},
            {"op": ops("add", "shuffle", forms=FORMS[:2]), "dtype": ["f32", "i32"], "variant": subgroup_ops.VARIANTS},
            # These double the steps of each shader, to show that the time grows with them.
            {"op": ops("add"), "variant": subgroup_ops.VARIANTS, "steps": scaled(4096)},
            {"op": ops("ballot_count", "shuffle"), "steps": scaled(4096)},
        ),
        {"op": ops("shuffle"), "n": scaled(2**18), "local_size": [16, 48, *powers_of_two(5, 10)]},
    ],
    where=lambda op, form, dtype, variant: not subgroup_ops.why_illegal(op, form, dtype, variant),
    describe={
        "intrinsic": "the built-in function",
        "shuffle": "a tree of subgroupShuffle",
        "shared": "a loop over values in shared memory",
    },
)
def test_subgroup_ops(gpu_benchmark):
    """The latency and throughput of each subgroup operation, beside a shuffle tree and a shared-memory loop."""
    gpu_benchmark(subgroup_ops.kernel)
