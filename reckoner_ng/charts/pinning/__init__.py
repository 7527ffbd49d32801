"""These modules read, write and check a course's lock file."""
