"""Measure two facts that Vulkan does not report: a GPU's number of cores, and whether it starts workgroups in order.

The families choose their launches by them. They are measured once for each GPU and driver, and then remembered.
"""
