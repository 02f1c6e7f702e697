"""What is plain to see of a call from Python. The workload has to vouch for the rest."""
