"""The error for results that cannot be read or asked of."""


class ResultsError(ValueError):
    """The message names the folder, setting or column, and what is wrong with it."""
