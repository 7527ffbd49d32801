"""This package holds a tree against the course's JSON Schema, and suggests what a mistake may have meant."""
