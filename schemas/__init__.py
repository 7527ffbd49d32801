"""The JSON Schemas of the course file and of the report."""
