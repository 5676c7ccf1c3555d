"""What a failed check reports, with what Python does there. A `try` needs to know that."""

from typing import Self


class Problem(str):
    """The text of a fault. A plain text serves as well, but for code in a `try`, which is then not compiled.

    Attributes:
        error: What Python raises there. It is None where Python goes on, and only compiled code has met a limit.
        may_raise: What Python may raise there, where the check cannot tell whether it does.
    """

    error: type[Exception] | None
    may_raise: tuple[type[Exception], ...]

    def __new__(
        cls, text: str, error: type[Exception] | None = None, may_raise: tuple[type[Exception], ...] = ()
    ) -> Self:
        problem = super().__new__(cls, text)
        problem.error = error
        problem.may_raise = may_raise
        return problem


OVERFLOW = Problem("an integer passed 2,147,483,647 in size. Hold it as a float")
SUM_OVERFLOW = Problem("a sum or a product of integers passed 2,147,483,647 in size. Hold them as floats")
LONG_SHIFT = "a shift was negative, or past 31 bits"
WIDE_OVERFLOW = Problem("an integer passed 64 bits. Hold it as a float, or take a remainder sooner")
TOO_WIDE_FOR_FLOAT = Problem("an integer of over 2^53 in size was used as a float. Take a remainder of it first")
NO_SUCH_KEY = Problem("a dict has no such key", KeyError)
NOT_IN_LIST = Problem("index() was given a value that the list lacks", ValueError)
NEGATIVE_ROOT = Problem("math.sqrt was given a negative number", ValueError)
LOG_OF_NO_SIZE = Problem("math.log was given a number that is not positive", ValueError)
EXP_TOO_LARGE = Problem("the result of math.exp was too large for a float", OverflowError)
LARGEST_OF_NOTHING = Problem("max() was given no values", ValueError)
LEAST_OF_NOTHING = Problem("min() was given no values", ValueError)
NO_NEXT_ITEM = Problem("next() found no item", StopIteration)
NO_INTEGER = Problem("a float that is NaN or too large was made an integer", may_raise=(ValueError, OverflowError))
NEEDED_IS_NONE = Problem("a value that is needed is None", may_raise=(TypeError, AttributeError, ValueError))
NAN_MEETS_NAN = Problem("NaN met NaN in a collection or a dataclass, and Python then asks if they are one object")
NAN_IN_ORDER = Problem("NaN was among the values to sort, and Python's order then depends on where it stands")

# Code with integers of 64 bits may go on where these stop it.
PAST_32_BITS = (OVERFLOW, SUM_OVERFLOW, LONG_SHIFT, NO_INTEGER)
