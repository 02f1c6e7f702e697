"""Rules for the types that a kernel is compiled for and computes in."""
