"""An agent is made of parts, which compose into a program that any device runs."""
