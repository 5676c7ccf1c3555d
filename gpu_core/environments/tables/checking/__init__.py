"""Playing an environment beside the table that was read from it: as it is loaded, and again with trained policies."""
