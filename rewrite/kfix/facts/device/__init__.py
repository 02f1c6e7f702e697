"""Proofs and estimates about the threads of a CUDA launch."""
