"""Numbers as people and spreadsheets write them, with either decimal mark."""

import re
from contextlib import suppress

import numpy as np

from gpu_core.validation import Array

# A currency sign, a spreadsheet's opening quote, or a space or apostrophe between thousands.
DECORATION = re.compile(r"[$€£¥]|^'|(?<=\d)[\s'’](?=\d{3})")  # noqa: RUF001
ACCOUNTING_NEGATIVE = re.compile(r"\((.*)\)|([\d.,]+)-")  # (5), or 5-
FRACTION = re.compile(r"([-+]?\d+) ?/ ?([1-9]\d*)")
THOUSANDS_OR_DECIMALS = re.compile(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*")  # 1,200
THOUSANDS_MARKS = {".": ",", ",": ".", None: " "}  # by the decimal mark


def certain_decimal_marks(lines: str) -> list[str]:
    """Return those of the point and the comma that, in some line, stand where they cannot be separating thousands."""
    marks = []
    for mark in ".,":
        by_what_is_before = rf"(?:^\D*0?|\d{{4}})[{mark}]\d"  # no digit, a lone zero, or four digits
        by_what_is_after = rf"[{mark}](?!\d{{3}}(?![\deE]))\d"  # digits, but not just three
        if re.search(f"{by_what_is_before}|{by_what_is_after}", lines, re.MULTILINE):
            marks.append(mark)
    return marks


def read_numbers(texts: Array, decimal: str | None) -> Array:
    """Return `read_number` of each text, quickly where they are all written as Python writes them."""
    if decimal != ",":
        with suppress(ValueError):
            return texts.astype(np.float64)
    return np.array([read_number(text, decimal) for text in texts])


def read_number(text: str, decimal: str | None) -> float:
    """Return the number that a text spells, or NaN. `decimal` is the decimal mark, if that is known.

    It takes 1/3, 25%, (5) for −5, currency signs and separated thousands.
    """
    text = DECORATION.sub("", text.replace("−", "-").replace("–", "-")).strip()
    if negative := ACCOUNTING_NEGATIVE.fullmatch(text):
        return -read_number(negative[1] or negative[2] or "", decimal)
    if text.endswith("%"):
        return read_number(text[:-1], decimal) / 100
    if fraction := FRACTION.fullmatch(text):
        return float(fraction[1]) / float(fraction[2])
    if decimal is None and "," in text and "." in text:
        decimal = max(".,", key=text.rfind)  # whichever comes last
    thousands = THOUSANDS_MARKS[decimal]
    if re.fullmatch(rf"[-+]? ?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+([{decimal or '.'}]\d*)?", text):
        text = text.replace(thousands, "")
    text = re.sub(r"^([-+]) ", r"\1", text)
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return np.nan
