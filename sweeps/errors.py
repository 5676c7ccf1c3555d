"""Failures that are not the input's fault, and need no traceback."""


class SweepError(RuntimeError):
    """The sweep could not be completed. Finished packs are kept."""
