"""Questions about how a kernel uses its values, answered from inferred facts."""
