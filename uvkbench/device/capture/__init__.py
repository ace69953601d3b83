"""The Vulkan layer behind `uvkbench capture`, the program that runs under it, and the files that it leaves."""
