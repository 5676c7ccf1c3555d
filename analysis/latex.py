"""Text and tables as LaTeX that pdflatex compiles with no package but booktabs."""

import re
import unicodedata
from collections.abc import Sequence

SYMBOLS = {
    **{special: f"\\{special}" for special in "#$%&_{}"},
    # The \\ that ends a row, and a rule, would take these as their own argument.
    "[": "{[}",
    "*": "{*}",
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    # The default font has other glyphs in the places of these.
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    "–": "{--}",
    "—": "{---}",
    "\N{LEFT SINGLE QUOTATION MARK}": "{`}",
    "\N{RIGHT SINGLE QUOTATION MARK}": "{'}",
    "“": "{``}",
    "”": "{''}",
    "…": r"\dots{}",
    "£": r"\pounds{}",
    "€": r"\texteuro{}",
    "°": r"$^\circ$",
    "²": "$^2$",
    "³": "$^3$",
    "−": "$-$",
    "×": r"$\times$",
    "±": r"$\pm$",
    "·": r"$\cdot$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "→": r"$\to$",
    "∞": r"$\infty$",
    "\N{MICRO SIGN}": r"$\mu$",
    "\N{LATIN SMALL LETTER DOTLESS I}": r"\i{}",
}
LETTERS = {"ß": "ss", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L"}
SYMBOLS |= {letter: f"\\{command}{{}}" for letter, command in LETTERS.items()}
GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
for command in GREEK.split():
    case = "SMALL" if command.islower() else "CAPITAL"
    spelling = command.upper().replace("LAMBDA", "LAMDA")  # Unicode's
    SYMBOLS[unicodedata.lookup(f"GREEK {case} LETTER {spelling}")] = f"$\\{command}$"

ACCENTS_ABOVE = {
    "\u0300": "`",
    "\u0301": "'",
    "\u0302": "^",
    "\u0303": "~",
    "\u0304": "=",
    "\u0306": "u",
    "\u0307": ".",
    "\u0308": '"',
    "\u030a": "r",
    "\u030b": "H",
    "\u030c": "v",
}
ACCENTS = ACCENTS_ABOVE | {"\u0323": "d", "\u0327": "c"}
NUMBER = r"-?\d[\d,]*(\.\d+)?(e[-+]\d+)?"
NUMERIC_CELL = re.compile(rf"=?{NUMBER}( to {NUMBER})?|-|all seeds alike")


def _character(character: str) -> str | None:
    """Return LaTeX for one character, or None if its default fonts have nothing for it."""
    if character in SYMBOLS:
        return SYMBOLS[character]
    if character.isspace():
        return " "
    if character.isascii() and character.isprintable():
        return character
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if not (letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in ACCENTS):
        return None
    if letter in "ij" and accents[0] in ACCENTS_ABOVE:
        letter = f"\\{letter}"  # without its dot
    return f"\\{ACCENTS[accents[0]]}{{{letter}}}"


def unprintable(text: str) -> list[str]:
    """Return the characters that `escaped` can give only as their code points."""
    return [character for character in unicodedata.normalize("NFC", text) if _character(character) is None]


def escaped(text: str) -> str:
    """Return LaTeX, in ASCII, that prints this text and does nothing else."""
    text = re.sub(r"(?<![^ =(])-(?=\d)", "−", unicodedata.normalize("NFC", text))
    pieces = []
    previous = ""
    for character in text:
        if character == previous and character in "-',":  # or the pair would be set as one dash or quotation mark
            pieces.append("{}")
        pieces.append(_character(character) or f"{{[}}U+{ord(character):04X}]")
        previous = character
    return "".join(pieces)


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(escaped, cells)) + r" \\"


def tabular(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Return a booktabs table of these texts. Columns of numbers are set to the right."""
    alignments = ["r" if all(map(NUMERIC_CELL.fullmatch, column)) else "l" for column in zip(*rows, strict=True)]
    lines = [
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{{''.join(alignments)}}}",
        r"\toprule",
        _row(header),
        r"\midrule",
        *map(_row, rows),
        r"\bottomrule",
        r"\end{tabular}%",  # or \input would add a space beside it
    ]
    return "\n".join(lines) + "\n"
