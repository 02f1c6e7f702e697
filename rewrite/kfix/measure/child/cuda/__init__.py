"""Recording, running and counting CUDA kernels, with or without a GPU."""
