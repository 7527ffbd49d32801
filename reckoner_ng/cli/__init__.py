"""This package is the command line: flags, commands and exit codes."""
