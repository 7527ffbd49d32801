"""This package fetches the values of a course's `secrets`. `backends` says how to add a source of them."""
