"""This package turns the text of a course into nodes that know their file and line, and gathers their problems."""
