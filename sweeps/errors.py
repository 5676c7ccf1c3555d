"""Failures that are not the input's fault, and need no traceback."""


class SweepError(RuntimeError):
    """The sweep could not be completed. Finished packs are kept."""


class AuditError(SweepError):
    """The winners were trained on something that differs from the user's class. Running it again would not help."""
