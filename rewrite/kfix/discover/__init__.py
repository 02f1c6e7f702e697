"""Which functions are kernels, for which target, with which options."""
