"""Environments that are known only by `reset` and `step`: compiled where they can be, and else stepped in Python."""
