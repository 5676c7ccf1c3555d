"""A table as a part of an agent's program."""
