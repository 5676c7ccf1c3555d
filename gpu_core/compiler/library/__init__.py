"""Mathematics, operations on arrays and random draws, written once, in the subset, for both cores."""
