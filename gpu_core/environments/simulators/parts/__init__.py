"""A simulator as a part of an agent's program."""
