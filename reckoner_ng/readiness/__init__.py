"""These pure rules go from an object to a verdict. The time is always an argument."""
