"""A game as a part of an agent's program. One thread plays all its players."""
