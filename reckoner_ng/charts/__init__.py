"""Chart sources and their cache."""
