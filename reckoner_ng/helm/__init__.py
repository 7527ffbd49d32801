"""This package runs Helm, and reads and writes its records."""
