"""Runs releases: observe, decide, act, observe again. Emits events and never prints."""
