"""Applying rules to the kernels of a file, until none has more to offer."""
