"""This package converts a v1 course to v2 by editing its text."""

from reckoner_ng.course.convert.conversion import convert, convert_in_place

__all__ = ["convert", "convert_in_place"]
