"""Which changes to a CUDA kernel may alter the products that fuse with their sums.

NVIDIA's compiler fuses a product with a sum that it finds in the same basic block, and the fused
form rounds once in place of twice. Most products stand beside their sums however the code is
compiled. Others get there only if a loop is unrolled, a branch is flattened or a load stays put,
and any edit can tip that.
"""
