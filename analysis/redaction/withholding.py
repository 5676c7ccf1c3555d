"""Taking the secrets that were typed out of a sweep, and leaving `${env:NAME}` in their places."""

import re
from collections.abc import Callable, Mapping
from itertools import chain, count
from pathlib import PurePath
from typing import Any

from analysis.redaction.known import COMMONPLACE, KNOWN, Secrets
from analysis.redaction.patterns import REFERENCE, is_secret, secret_spans

# A variable holds only text, so its name says whether a number was typed.
TEXT_PREFIX, NUMBER_PREFIX = "QSWEEP_SECRET_", "QSWEEP_NUMBER_"
MESSAGE_KEYS = ("message", "why_stepped", "audit_failure", "overflows")  # of a summary

Keys = tuple[str, ...]


def map_scalars(change: Callable[[Keys, Any], Any], value: Any, keys: Keys = ()) -> Any:
    """Returns the value with each text and number changed. What holds no change is the same object as before.

    `change` is also given the keys above. A mapping's keys are changed too, and count as being under none.
    """
    if isinstance(value, PurePath):
        text = str(value)
        changed = change(keys, text)
        return value if changed is text else changed
    if isinstance(value, str | int | float):
        return change(keys, value)
    if _is_transition_table(value):
        return value
    if isinstance(value, Mapping):
        old = list(value.items())
        new = [(map_scalars(change, key), map_scalars(change, item, (*keys, str(key)))) for key, item in old]
        is_same = all(left is right for left, right in zip(chain(*old), chain(*new), strict=True))
        return value if is_same else dict(new)
    if not isinstance(value, list | tuple) or _is_numeric_data(value, keys):
        return value
    # As in ["--password", "x"], or a header's name and its value.
    is_pair = len(value) == 2 and isinstance(value[0], str) and value[0].lower().endswith(("authorization", "-key"))
    items = []
    flag: Keys = ()
    for item in value:
        items.append(map_scalars(change, item, (*keys, *flag)))
        flag = (item,) if isinstance(item, str) and (is_pair or re.fullmatch(r"--[\w-]+", item)) else ()
    if all(left is right for left, right in zip(value, items, strict=True)):
        return value
    return items if isinstance(value, list) else tuple(items)


def _is_transition_table(value: Any) -> bool:
    """Says whether it begins as Gymnasium's `P` does, which may have a million states and holds no secret."""
    for _ in ("states", "actions", "outcomes"):
        if not isinstance(value, Mapping | list | tuple) or not value:
            return False
        value = next(iter(value.values() if isinstance(value, Mapping) else value))
    is_outcome = isinstance(value, tuple) and len(value) == 4
    return is_outcome and isinstance(value[0], int | float) and isinstance(value[3], bool)


def _is_numeric_data(items: Any, keys: Keys) -> bool:
    """Say whether a list is only public numbers. A sweep may hold a million, which are passed over at once."""
    return {int, float, bool}.issuperset(map(type, items)) and not is_secret(keys, "")


def references_in(value: Any) -> list[str]:
    """Returns the names of the variables that it refers to, each once."""
    names: dict[str, None] = {}

    def note(keys: Keys, scalar: Any) -> Any:
        if isinstance(scalar, str):
            names.update(dict.fromkeys(REFERENCE.findall(scalar)))
        return scalar

    map_scalars(note, value)
    return list(names)


def withhold(sweep: Any) -> tuple[Any, dict[str, Any]]:
    """Returns the sweep without its secrets, and those by the names of the variables that stand for them.

    A name comes from the key and never from the value, so that the sweep reads the same once a key has been rotated.
    """
    withheld: dict[str, Any] = {}

    def reference_to(secret: Any, keys: Keys) -> str:
        words = re.sub(r"[^A-Z0-9]+", "_", keys[-1].upper()).strip("_")[:40] if keys else "KEY"
        stem = (TEXT_PREFIX if isinstance(secret, str) else NUMBER_PREFIX) + words
        for number in count(1):
            name = stem if number == 1 else f"{stem}_{number}"
            if name not in taken and withheld.setdefault(name, secret) == secret:
                break
        return f"${{env:{name}}}"

    def without_secrets(keys: Keys, scalar: Any) -> Any:
        # Outside kwargs a key is qsweep's own, or names a state, a parameter or a baseline.
        users_keys = keys[keys.index("kwargs") + 1 :] if "kwargs" in keys else ()
        if not isinstance(scalar, str):
            return reference_to(scalar, keys) if is_secret(users_keys, scalar) else scalar
        for start, stop in reversed(secret_spans(scalar, users_keys)):
            scalar = scalar[:start] + reference_to(scalar[start:stop], keys) + scalar[stop:]
        return scalar

    def without_copies(keys: Keys, scalar: Any) -> Any:
        """Replace a secret that is under another key too, as by a YAML alias."""
        if not isinstance(scalar, str):
            return scalar
        for name, secret in withheld.items():
            if isinstance(secret, str) and secret in REFERENCE.sub("\0", scalar) and not COMMONPLACE.fullmatch(secret):
                scalar = scalar.replace(secret, f"${{env:{name}}}")
        return scalar

    taken = references_in(sweep)
    public = map_scalars(without_secrets, sweep)
    if withheld:
        public = map_scalars(without_copies, public)
    return public, withheld


def with_messages_hidden(summary: Mapping[str, Any], secrets: Secrets = KNOWN) -> dict[str, Any]:
    """Return the summary with no secret in its messages, which may quote the user's class."""

    def hidden(keys: tuple[str, ...], scalar: Any) -> Any:
        is_message = isinstance(scalar, str) and keys and keys[-1] in MESSAGE_KEYS and keys[0] != "sweep"
        return secrets.hide(scalar) if is_message else scalar

    return dict(map_scalars(hidden, summary))
