"""The error for bad input, and helpers that word it."""

import difflib
import reprlib
from collections.abc import Iterable, Mapping


class InputError(ValueError):
    """Something the caller supplied is wrong. The message names it and says what is allowed."""


def show(value: object) -> str:
    """A value as a sweep file spells it, cut short where it is long."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if value is None or isinstance(value, bool):
        return {None: "empty", True: "true", False: "false"}[value]
    shortener = reprlib.Repr()
    shortener.maxstring = 120
    return shortener.repr(value)


def unknown(kind: str, name: object, known: Iterable[str], aliases: Mapping[str, str] | None = None) -> str:
    """The message for a name that is not one of `known`, with the likely one."""
    names = list(known)
    spelled = str(name).lower().replace("-", "_").replace(" ", "_")
    by_lower_case = {each.lower(): each for each in names}
    close = [by_lower_case[each] for each in difflib.get_close_matches(spelled, by_lower_case, n=1)]
    likely = (aliases or {}).get(spelled) or (close[0] if close else None)
    hint = f" Did you mean {likely}?" if likely else ""
    listed = ", ".join(names[:40]) + (", ..." if len(names) > 40 else "")
    return f"unknown {kind} {show(name)}.{hint} Allowed: {listed or 'none'}."
