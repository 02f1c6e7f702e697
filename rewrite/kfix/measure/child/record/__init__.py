"""Watching a workload: which kernels it calls, and with what."""
