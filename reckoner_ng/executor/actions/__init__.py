"""Everything that changes a release is here. An action is given a Writer, and decides nothing."""
