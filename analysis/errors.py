"""The error for results that cannot be read or asked of."""


class ResultsError(ValueError):
    """Results cannot be read, or asked this. The message names the folder, setting or column, and what is wrong.

    Example:
        >>> results.parameter("lr")
        Traceback (most recent call last):
        analysis.errors.ResultsError: unknown parameter 'lr'. This sweep has ...
    """
