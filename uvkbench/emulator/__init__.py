"""A SPIR-V interpreter in NumPy that runs compute shaders at any subgroup width and reports their faults.

Many workgroups run in lock step as one batch. A scalar is an array with an element for each lane of the batch, and a
mask says which lanes are active.
"""
