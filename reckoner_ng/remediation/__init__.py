"""This package goes, with no I/O, from an observation to its faults and their repairs."""
