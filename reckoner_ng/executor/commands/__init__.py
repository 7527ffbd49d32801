"""Each command is a function from a Request to its product. It handles the run as a whole."""
