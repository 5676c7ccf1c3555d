"""The front end turns a Python function into instructions."""
