"""Rules for CUDA kernels."""
