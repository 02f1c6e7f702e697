"""Changes to loops and calls that are not particular to one rule."""
