"""The policy behind `uvkbench capture`: from what the layer recorded to a folder of benchmarks."""
