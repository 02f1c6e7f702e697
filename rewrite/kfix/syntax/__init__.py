"""Building and printing code.

Rules read and build `ast` trees, which are quick to analyse. Each node remembers the source it
came from, and `printer` turns the finished tree into text with LibCST, once for each kernel.
"""
