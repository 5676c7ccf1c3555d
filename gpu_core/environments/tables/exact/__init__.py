"""Exact values by dynamic programming: of a decision process, of one policy's chain, and the horizons they need."""
