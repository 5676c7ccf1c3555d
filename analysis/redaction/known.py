"""Finding secrets by their values, in what the user's code or a library has said."""

import json
import re
from collections.abc import Callable, Mapping
from urllib.parse import quote, quote_plus, unquote

from analysis.redaction.patterns import REFERENCE, SCHEME_WORD, secret_spans, without_password

HIDDEN = "***"
SHORTEST = 3  # a shorter value cannot be told from the rest of a message
# One of these may be in qsweep's own output by chance, where hiding it would spoil a result or a path.
COMMONPLACE = re.compile(r".{0,5}|[A-Za-z][a-z_ ]{0,10}|\d*\.[\d.]*", re.DOTALL)


class Secrets:
    """Values that must not be shown, each with what is shown in its place.

    Attributes:
        in_messages: All of them, which are hidden in errors and warnings.
        everywhere: Those that nothing would say by chance, which are hidden in any output.
        on_adding: Called when one of the latter is added.
    """

    def __init__(self) -> None:
        self.in_messages: dict[str, str] = {}
        self.everywhere: dict[str, str] = {}
        self.on_adding: Callable[[], None] = lambda: None

    def clear(self) -> None:
        self.in_messages = {}
        self.everywhere = {}

    def add(self, value: str, shown: str = HIDDEN, only_in_messages: bool = False) -> None:
        """Adds it in each way that it may be spelt, and any password within it."""
        spellings = {value, repr(value)[1:-1], json.dumps(value)[1:-1]}
        spellings |= {unquote(value), quote(value, safe=""), quote_plus(value)}
        spellings |= {line.strip() for line in value.splitlines()}
        if scheme := SCHEME_WORD.match(value):
            spellings.add(value[scheme.end() :])
        # New dicts, since another thread may be printing.
        self.in_messages = self.in_messages | {text: shown for text in spellings if len(text) >= SHORTEST}
        if not only_in_messages and not COMMONPLACE.fullmatch(value):
            self.everywhere = self.everywhere | {text: shown for text in spellings if not COMMONPLACE.fullmatch(text)}
            self.on_adding()
        if secret_spans(value) != [(0, len(value))]:
            self.add_passwords_in(value)

    def add_passwords_in(self, text: str) -> None:
        for start, stop in secret_spans(text):
            self.add(text[start:stop])
            # A library that takes the password for a port and a path names those apart.
            pieces = re.split(r"[/@?#:]", text[start:stop])
            self.in_messages = {piece: HIDDEN for piece in pieces if len(piece) >= SHORTEST} | self.in_messages

    def hide_in_output(self, text: str) -> str:
        """Hide the secrets in any text at all, which may be JSON."""
        return _replaced(text, self.everywhere)

    def hide(self, message: str) -> str:
        """Hide the secrets in an error or a warning, and also what only looks like one."""
        message = _replaced(_without_cut_values(message, self.in_messages), self.in_messages)
        for start, stop in reversed(secret_spans(message)):
            message = message[:start] + HIDDEN + message[stop:]
        return message


def _pattern_of(value: str) -> str:
    """Return a pattern that finds the value. A word or a number counts only if it is not part of a longer one."""
    if value.isdecimal():
        return rf"(?<![\w.]){value}(?!\w|\.\d)"
    return rf"(?<![^\W_]){re.escape(value)}(?![^\W_])" if COMMONPLACE.fullmatch(value) else re.escape(value)


def _replaced(text: str, secrets: Mapping[str, str]) -> str:
    found = sorted((value for value in secrets if value in text), key=len, reverse=True)
    if not found:
        return text
    pattern = "|".join([REFERENCE.pattern, *map(_pattern_of, found)])
    return re.sub(pattern, lambda match: secrets.get(match[0], match[0]), text)


def _without_cut_values(message: str, secrets: Mapping[str, str]) -> str:
    """Remove a secret's two ends, which are left where a long value is shown with three dots for its middle."""
    parts = message.split("...")
    if len(parts) == 1:
        return message
    for value in secrets:
        if COMMONPLACE.fullmatch(value):
            continue
        sizes = range(min(len(value) - 1, 256), SHORTEST, -1)
        for index in range(len(parts) - 1):
            before, after = parts[index], parts[index + 1]
            parts[index] = before.removesuffix(next((value[:n] for n in sizes if before.endswith(value[:n])), ""))
            parts[index + 1] = after.removeprefix(next((value[-n:] for n in sizes if after.startswith(value[-n:])), ""))
    return "...".join(parts)


def hide_from(message: str, address: str) -> str:
    """Returns a library's message about an address, without that address's password."""
    secrets = Secrets()
    secrets.add_passwords_in(address)
    return secrets.hide(without_password(message))


KNOWN = Secrets()  # those that this process has been given
