"""Running saved calls on both sides, to compare and to time them."""
