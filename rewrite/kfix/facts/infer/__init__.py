"""The abstract interpretation of a kernel, its callees and its module."""
