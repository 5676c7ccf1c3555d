"""Places in the user's source."""

from typing import NamedTuple


class SourceLine(NamedTuple):
    """The line of the user's from which an instruction was translated. It is only shown, and changes no code."""

    file: str
    line: int


class Site(NamedTuple):
    """A place in the user's code where something can go wrong. Compiled code reports one by its number, from 1."""

    file: str
    line: int
    problem: str

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}: {self.problem}"
