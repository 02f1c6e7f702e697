"""What operators and library functions give, and what they may do."""
