"""A SPIR-V interpreter in NumPy that runs compute shaders at any subgroup size and reports their faults.

Its modules share these words:

lane: the place of one invocation in the arrays. A scalar is an array with an element for each lane.
batch: the lanes of some workgroups, which run in lock step. A mask says which of them are active.
step: an instruction, turned into a Python function. Its site is the instruction that a fault is blamed on.
cause, origin: why an instruction gave an undefined value, and the number by which a lane carries that cause.
record: the time and lane of one access to memory, kept to find races.
level: a subgroup, a workgroup or the device. An access's reach is the level within which it is coherent.
suspect: a line whose result may differ on a GPU, and so may be to blame for a wrong output.
"""
