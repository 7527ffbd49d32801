"""These modules only read. They are given a Reader, which cannot change the cluster."""
