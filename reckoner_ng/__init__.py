"""Deploy many Helm charts in order, wait until they work, and repair stuck releases."""
