"""Telling a secret by the key that it is under, or by its place in an address or a connection string."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote

REFERENCE = re.compile(r"\$\{env:([A-Za-z_][A-Za-z0-9_]*)\}")

# How a key's name ends, once it is in lower case and has lost all but its letters.
CREDENTIAL = re.compile(
    r"(.*(password|passwd|passphrase|passcode|credential|(api|access|secret|private|account|auth|licen[cs]e)key)s?"
    r"|.*(authorization|authheader|accesskeyid)|token|secret)"
)
# These are also words of RL, as in cost_per_token: 0.5, so a small number under one is no secret.
LIKELY_ENDINGS = ("token", "secret", "secrets")
LIKELY_WORDS = ("pass", "pw", "pwd", "auth", "bearer", "cookie")
LEAST_SECRET_NUMBER = 1000
# Anywhere in a key, these mark a value only if it looks as if a machine had drawn it.
POSSIBLE_WORDS = frozenset({"token", "tokens", "secret", "key", "keys", "auth", "sig", "signature"})
DESCRIBING_WORDS = ("file", "path", "dir", "folder", "url", "uri", "name", "type", "env", "var", "column")
NAME_LIKE = re.compile(r"[A-Za-z]?[a-z]{0,19}(_([a-z]+|\d+))*")
CLASS_LIKE = re.compile(r"[A-Z][a-z][A-Za-z0-9-]*")  # or a Gymnasium id, and unlike an environment variable

# A password may hold any character, so it runs to the last @ that is in this address and before its query.
_USER = r"(?P<scheme>[A-Za-z][\w+.-]{1,30})://(?P<user>[^\s:/\[?]{0,256})"
_IN_ADDRESS = r"(?:(?!://|[?&;]\w+=)\S)"
_TO_FIRST_AT = r"(?:(?!://)[^\s@])*|(?!\d+\b|\s)(?:(?!://)[^\n@]){1,100}"  # with spaces, unless it begins as a port
WITH_PASSWORD = re.compile(rf"{_USER}:(?P<secret>(?:{_TO_FIRST_AT})(?:@{_IN_ADDRESS}*(?=@))?)@")
WITH_TOKEN = re.compile(r"\bhttps?://(?P<secret>(?=[\w-]*\d)[\w-]{16,})@")
WITHOUT_SCHEME = re.compile(r"(?<![^\s'\"=])(?!mailto:)[\w.-]+:(?P<secret>[^\s/:@]\S{0,256})@(?=\w)")
# Oracle's user/password@host:port/service. A path with an @ in it, such as data/prices@2024.csv, has neither ending.
ORACLE = re.compile(r"(?<![^\s'\"=:])\w+/(?P<secret>[^\s/@]{1,256})@(?://)?[\w.-]+(?::\d+|/\w+(?![\w./]))")
# SQLAlchemy takes a whole connection string as one escaped option.
ESCAPED = re.compile(r"(?i)(?:pwd|password)%3D(?P<secret>(?:(?!%3B)[^&\s])*)(?:%3B)?")
BEARER = re.compile(r"\b(?:Bearer|Basic) +(?P<secret>(?![A-Za-z][a-z]*\b)[\w.~+/=-]{8,})")
KEY = re.compile(r"(?<![\w.-])(?P<key>[\w.-]{2,80})(?P<sign>['\"]?[ \t]*=(?!=)[ \t]*|['\"]:[ \t]*|:[ \t]+)")
SCHEME_WORD = re.compile(r"(?i:bearer|basic|token) +")
QUOTED = re.compile(r"""b?(['"])((?:\\.|(?!\1).)*)\1?""")
KEYED_SCHEMES = ("s3", "gs", "gcs")  # whose user's name is half of a key, and no use without the other

Span = tuple[int, int]


@lru_cache(maxsize=4096)
def _words_of(key: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", key)] or [""]


def _is_credential(key: str) -> bool:
    return bool(CREDENTIAL.fullmatch("".join(_words_of(key))))


def _is_secret_key(key: str) -> bool:
    words = _words_of(key)
    if _is_credential(key) or "".join(words).endswith(LIKELY_ENDINGS) or words[-1] in LIKELY_WORDS:
        return True
    return "password" in words and words[-1] not in DESCRIBING_WORDS


def _may_be_secret_key(key: str) -> bool:
    words = _words_of(key)
    return not POSSIBLE_WORDS.isdisjoint(words) and words[-1] not in DESCRIBING_WORDS


def _looks_drawn(text: str) -> bool:
    return len(text) >= 8 and not re.search(r"\s", text) and not NAME_LIKE.fullmatch(text)


def is_secret(keys: Sequence[str], value: Any) -> bool:
    """Says whether a text or a number is a secret. `keys` are those that it is under, the innermost last."""
    if not keys or isinstance(value, bool) or not isinstance(value, str | int | float):
        return False
    if isinstance(value, str) and re.fullmatch(r"<[A-Za-z]+>", value):  # as a stored sweep names an object
        return False
    if isinstance(value, str):
        return any(map(_is_secret_key, keys)) or (_may_be_secret_key(keys[-1]) and _looks_drawn(value))
    return _is_credential(keys[-1]) or (abs(value) >= LEAST_SECRET_NUMBER and any(map(_is_secret_key, keys)))


def _masked(text: str) -> str:
    """Return a text of the same length, with no reference whose colon could be taken for an address's."""
    return REFERENCE.sub(lambda match: "x" * len(match[0]), text)


def _value_after(key: re.Match[str]) -> Span:
    """Find the value of `key=value` or `key: value`, in a query, a connection string, a header or a repr."""
    text = key.string
    start = key.end()
    if scheme := SCHEME_WORD.match(text, start):
        start = scheme.end()
    if quoted := QUOTED.match(text, start):
        return quoted.span(2)
    before = text[max(0, key.start() - 2) : key.start()]
    if before.endswith(("?", "&")):
        pattern = r"""(?:(?!['"](?:\W|$))[^&\s])*"""
    elif "=" not in key["sign"]:
        pattern = r"(?![\[{])\S*?(?=[,}\]]*(?:\s|$))|"
    elif ";" in before:
        pattern = r"\{[^}]*\}|[^;\n]*"
    else:
        pattern = r"\{[^}]*\}|[^;\n=]*(?=;)|\S*"
    value = re.compile(pattern).match(text, start)
    assert value
    return value.span()


def _assignments(text: str) -> Iterator[tuple[re.Match[str], Span]]:
    """Yields each key in the text that has a secret value, with the place of that value."""
    for key in KEY.finditer(text):
        if not (_is_secret_key(key["key"]) or _may_be_secret_key(key["key"])):
            continue
        # Errors begin with "env NAME: ", and a class may well be called KeyMaze or TokenGame.
        is_class = text.endswith("env ", 0, key.start()) and key["sign"] == ": " and CLASS_LIKE.fullmatch(key["key"])
        if is_class and not _is_secret_key(key["key"]):
            continue
        start, stop = _value_after(key)
        value: Any = text[start:stop]
        is_sentence = key["sign"].startswith(":") and value.isalpha() and re.match(r" [a-z]", text[stop : stop + 2])
        if re.fullmatch(r"\d{1,20}(\.\d+)?", value):
            value = float(value)
        if start < stop and not is_sentence and is_secret([key["key"]], value):
            yield key, (start, stop)


def _spans(text: str) -> Iterator[Span]:
    if "@" in text:
        for pattern in (WITH_PASSWORD, WITH_TOKEN, WITHOUT_SCHEME, ORACLE):
            for match in pattern.finditer(text):
                if "://" not in match["secret"]:
                    yield match.span("secret")
    for pattern in (ESCAPED, BEARER):
        for match in pattern.finditer(text):
            yield match.span("secret")
    for _, span in _assignments(text):
        yield span


def secret_spans(text: str, keys: Sequence[str] = ()) -> list[Span]:
    """Returns the places of the secrets in a text, in order. A `${env:NAME}` is never part of one."""
    marks = bytearray(len(text))
    spans = list(_spans(_masked(text)))
    if REFERENCE.search(text) and is_secret(keys, ""):
        scheme = SCHEME_WORD.match(text)
        spans.append((scheme.end() if scheme else 0, len(text)))
    elif not REFERENCE.search(text) and is_secret(keys, text):
        spans.append((0, len(text)))
    for start, stop in spans:
        marks[start:stop] = b"\1" * (stop - start)
    for reference in REFERENCE.finditer(text):
        marks[reference.start() : reference.end()] = bytes(len(reference[0]))
    found = [run.span() for run in re.finditer(b"\1+", marks)]
    if REFERENCE.search(text):  # what only joins two references is none
        found = [(start, stop) for start, stop in found if re.search(r"\w", text[start:stop])]
    return found


def mentions_secret(text: str) -> bool:
    """Says whether a text that cannot be parsed may hold a secret, on any of its lines."""
    return bool(secret_spans(text)) or any(map(_is_secret_key, re.findall(r"\b([\w-]{2,80})['\"]?\s*[:=]", text)))


def without_password(text: str) -> str:
    """Returns the text with its addresses fit to be printed, and to be typed again with the password given apart."""

    def without(address: re.Match[str]) -> str:
        keeps_user = address["user"] and address["scheme"] not in KEYED_SCHEMES
        return f"{address['scheme']}://{address['user']}@" if keeps_user else f"{address['scheme']}://"

    text = WITH_PASSWORD.sub(without, text)
    text = WITH_TOKEN.sub(lambda address: address[0].replace(f"{address['secret']}@", ""), text)
    kept = []
    position = 0
    for key, (_, stop) in _assignments(text):
        if key.start() < position:
            continue
        # One separator goes with it: the next, so that a query keeps its question mark, or else the one before.
        if text.startswith(("&", ";"), stop):
            kept.append(text[position : key.start()])
            position = stop + 1
        else:
            kept.append(text[position : key.start()].rstrip("?&;"))
            position = stop
    return ESCAPED.sub("", "".join([*kept, text[position:]]))


def with_password_escaped(address: str) -> str:
    """Escape an address's password. AWS's secret keys often hold a slash, which a parser takes for the path's."""
    match = WITH_PASSWORD.match(address)
    if not match:
        return address
    start, stop = match.span("secret")
    return address[:start] + quote(unquote(match["secret"]), safe="") + address[stop:]
