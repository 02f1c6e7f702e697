"""Compiles a recorded kernel with line numbers, and reads what the compiler made of it."""
