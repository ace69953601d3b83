from uvkbench import powers_of_two, sweep
from uvkbench.kernels import vote
from uvkbench.kernels.common.chains import scaled

LATENCY = {"n": [1024], "steps": scaled(1024)}
THROUGHPUT = {"n": scaled(2**20), "steps": scaled(256)}


@sweep(
    dtype=["i32"],
    op=["count"],
    variant=vote.VARIANTS,
    local_size=[256],
    quick={"n": [1024], "steps": scaled(512), "local_size": [32, 256]},
    full=[
        {**LATENCY, "local_size": powers_of_two(5, 10)},
        {**LATENCY, "op": ["and", "or"]},
        {**LATENCY, "steps": scaled(2048)},
        {**THROUGHPUT, "local_size": powers_of_two(5, 10)},
        {**THROUGHPUT, "steps": scaled(512)},
    ],
    describe={
        "ballot": "a ballot, and one shared atomic per subgroup",
        "atomic": "a shared atomic from each invocation that is counted",
        "tree": "a sum in shared memory, halved at each level",
    },
)
def test_vote(gpu_benchmark, gpu_input):
    """A barrier that tells every invocation whether all, any or how many of its workgroup voted yes."""
    gpu_benchmark(vote.kernel, gpu_input > 0)
