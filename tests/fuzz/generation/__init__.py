"""Writing a kernel from a label."""
