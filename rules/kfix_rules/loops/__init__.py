"""Rules for scalar loops on the CPU."""
