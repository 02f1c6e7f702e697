"""What only `kfix tune` measures: a workload's profile, and many rewrites on one recording."""
