"""Preconditions: what a caller must keep to, so that a rule has the facts it needs."""
