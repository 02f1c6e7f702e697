"""Kernels and arguments as data, which another process can bring back."""
