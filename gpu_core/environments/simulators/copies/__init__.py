"""Giving each agent a copy of the simulator, with its own class attributes and globals."""
