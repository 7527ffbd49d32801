"""These modules lead one release through a command: they observe, ask for a decision, and act on it."""
