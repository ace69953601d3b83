"""The policy of `uvkbench ab`: two kernels, verified and then timed in alternating rounds."""
