"""Questions about loops: dependences, invariants, and what code may move."""
