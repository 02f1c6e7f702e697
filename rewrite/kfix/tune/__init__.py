"""`kfix tune`: what a workload shows becomes a precondition, and what that unlocks is measured."""
