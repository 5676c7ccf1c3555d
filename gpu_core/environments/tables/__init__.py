"""Finite MDPs as one table type: where tables come from, how they are checked, and their exact values."""
