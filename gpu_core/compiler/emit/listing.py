"""Generated CUDA, with a record of the user's line that each part of it came from.

The record is kept apart from the text, because the text is the key of the compile cache and of saved states. Moving a
project, or editing a comment, changes the user's lines and must change neither of those.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from gpu_core.compiler.ir import SourceLine

# The emitter writes each constant as a hexadecimal float or as an integer with a suffix, and nothing else so.
CONSTANT = re.compile(r"-?\b(0x[0-9a-f.]+p[+-]\d+f?|\d+(ull|ll|u))\b")
HIDDEN_CONSTANT = "***"
OWN_CODE = "qsweep's own code"


def as_comment(text: str) -> str:
    """Return any text as one line of C++ that is a comment and nothing else."""
    # This covers each character that a compiler or an editor takes for a line's end, and those that drive a terminal.
    shown = "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
    shown = shown.rstrip()
    # A last backslash would draw the next line into the comment, and so would ??/, which is its trigraph.
    if shown.endswith(("\\", "/")):
        shown += " ..."
    return f"// {shown}"


@dataclass(frozen=True)
class Listing:
    """Some generated CUDA, and where it came from.

    Attributes:
        text: The source that is compiled. It has no comments, and none of the user's text.
        marks: By the index of a line of the text, the user's line that it and those after it were translated from.
            None stands for our own code.
        calls_python: Whether the code calls back into Python, and so can be compiled only for the CPU.
    """

    text: str
    marks: Mapping[int, SourceLine | None]
    calls_python: bool

    @property
    def sources(self) -> list[SourceLine]:
        """The user's lines that are marked, each once."""
        return list(dict.fromkeys(source for source in self.marks.values() if source is not None))

    def marked(self, describe: Callable[[SourceLine], str], hides_constants: bool = False) -> str:
        """Return the text for a person to read, with a comment at each mark.

        Args:
            describe: Gives the comment's words for one of the user's lines. They may hold any character.
            hides_constants: Whether to leave out every number that was compiled in.
        """
        text = self.text
        if hides_constants:
            text = CONSTANT.sub(HIDDEN_CONSTANT, text)
        comments: dict[SourceLine | None, str] = {source: as_comment(describe(source)) for source in self.sources}
        comments[None] = as_comment(OWN_CODE)
        lines = []
        for index, line in enumerate(text.split("\n")):
            if index in self.marks:
                lines.append(f"  {comments[self.marks[index]]}")
            lines.append(line)
        return "\n".join(lines)
