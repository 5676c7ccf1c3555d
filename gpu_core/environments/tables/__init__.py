"""Finite MDPs as one table type: where tables come from, and their exact values."""
