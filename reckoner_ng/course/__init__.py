"""Text to one validated Course, whichever schema it came in."""
