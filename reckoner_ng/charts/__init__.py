"""This package fetches, caches and inspects charts."""
