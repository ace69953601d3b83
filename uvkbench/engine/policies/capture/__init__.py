"""The policy behind `uvkbench capture`: from what the Vulkan layer recorded to a folder of benchmarks.

The layer leaves a *spool* folder. It has a *tally* (counts and times) for each kind of dispatch, and for some of those
a *sample*: a copy of one dispatch's resources before and after it ran. A *replica* is a sample in the terms of the
public API, from which a benchmark's text is written.
"""
