"""Run at the start of every Python process that the tests start, since this folder is on its path."""

import gc

# Importing and compiling make millions of small objects, and by default Python would look for cycles after every 700.
gc.set_threshold(50_000, 20, 20)
