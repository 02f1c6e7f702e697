"""What is known about a kernel at each point: types, shapes, ranges, aliasing and effects.

Rules ask `KernelFacts`. It runs `interpret`, one flow-sensitive abstract interpretation.
"""
