"""Flags in, exit code out. Heavy modules are imported inside commands, so that --help stays quick."""
