"""This package reads validated keys into the model. Each module reads one group of keys."""
