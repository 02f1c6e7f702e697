"""What a kernel's text tells before any value is known: definitions, uses and kinds of test."""
