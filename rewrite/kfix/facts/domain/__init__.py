"""The abstract values that the analysis computes with, and the state that holds them."""
