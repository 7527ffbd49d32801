"""These are the things that a step is given: the connection, its time, its lock and a place for results."""
