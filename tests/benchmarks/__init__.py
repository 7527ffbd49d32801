"""Whole-process times of reckoner-ng beside helmfile, in one sandbox. Run `python -m tests.benchmarks --help`."""
