"""The functions that are translated directly. Each file maps some of them to their translations."""
