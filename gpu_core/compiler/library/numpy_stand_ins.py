"""NumPy's functions that are written in terms of others. They are translated as `stand_ins` are."""
