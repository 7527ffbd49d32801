"""This package speaks to the Kubernetes API, in plain JSON."""
