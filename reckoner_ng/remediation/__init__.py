"""Pure decisions: observation to diagnosis to repair."""
