"""Tuning and scoring the user's own rule in a simulator: compiled where it can be, and otherwise in Python."""
