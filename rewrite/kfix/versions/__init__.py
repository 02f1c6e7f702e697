"""A file against an earlier version of itself."""
