"""`${env:NAME}` in a sweep: an environment variable, or a secret that was typed and has been withheld."""

import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from analysis.redaction import (
    KNOWN,
    NUMBER_PREFIX,
    REFERENCE,
    TEXT_PREFIX,
    is_secret,
    map_scalars,
    references_in,
    withhold,
)
from gpu_core import InputError, load_environment
from sweeps.environments import Loaded, digest_covers_kwargs

# 007 stays text, since it is more likely an id than a number.
WHOLE_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]{0,17}(_[0-9]{3})*)")
REAL_NUMBER = re.compile(r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]{1,2})?")
TRUTHS = {"true": True, "false": False}
# One of OWASP's settings for scrypt: 32 MiB, and a fraction of a second for each guess.
GUESSING_COST: dict[str, Any] = {"n": 2**15, "r": 8, "p": 3, "maxmem": 2**26}


def _as_typed(text: str) -> Any:
    if WHOLE_NUMBER.fullmatch(text):
        return int(text)
    if REAL_NUMBER.fullmatch(text):
        return float(text)
    return TRUTHS.get(text.lower(), text)


def unset_error(names: list[str]) -> InputError:
    listed = ", ".join(names)
    what = f"variable {listed}, which is" if len(names) == 1 else f"variables {listed}, which are"
    message = f"the sweep needs the environment {what} not set."
    if any(name.startswith((TEXT_PREFIX, NUMBER_PREFIX)) for name in names):
        message += (
            " A secret that was typed in a sweep is not stored with its results, and a variable that is named after"
            " its key stands for it. Set that to the key's value, or for an address to the password alone."
        )
    return InputError(message)


def holds_secret_or_variable(arguments: Any) -> bool:
    """Say whether some arguments of the user's code, as they were written, are unfit to be shown by their values."""
    return bool(references_in(arguments) or withhold({"kwargs": arguments})[1])


class Variables:
    """The values of a sweep's references: the secrets that were withheld from it, and this process's variables."""

    def __init__(self, withheld: Mapping[str, Any] | None = None) -> None:
        self.withheld = dict(withheld or {})
        for name, value in self.withheld.items():
            KNOWN.add(str(value), f"${{env:{name}}}")

    def is_set(self, name: str) -> bool:
        return name in self.withheld or name in os.environ

    def _value(self, name: str, keys: tuple[str, ...]) -> Any:
        """Return a variable's value. A number, true or false is read as that, unless it is a secret: a PIN is text."""
        if name in self.withheld:
            return self.withheld[name]
        text = os.environ[name]
        users_keys = keys[keys.index("kwargs") + 1 :] if "kwargs" in keys else ()
        is_text_secret = name.startswith(TEXT_PREFIX) or (
            is_secret(users_keys, text) and is_secret(users_keys, _as_typed(text))
        )
        value = text if is_text_secret and not name.startswith(NUMBER_PREFIX) else _as_typed(text)
        if isinstance(value, str) or name.startswith(NUMBER_PREFIX):
            # A folder, or the value of one of qsweep's own keys, also belongs in the output.
            is_in_output = not users_keys or os.path.exists(text)  # noqa: PTH110 (Path's own raises on a long text)
            KNOWN.add(text, f"${{env:{name}}}", only_in_messages=is_in_output and not is_text_secret)
        return value

    def expand(self, value: Any) -> Any:
        """Returns it with every reference replaced. What a variable holds is never expanded in its turn."""
        if unset := [name for name in references_in(value) if not self.is_set(name)]:
            raise unset_error(unset)

        def expanded(keys: tuple[str, ...], scalar: Any) -> Any:
            if not isinstance(scalar, str) or "${env:" not in scalar:
                return scalar
            if whole := REFERENCE.fullmatch(scalar):
                return self._value(whole[1], keys)
            return REFERENCE.sub(lambda reference: self._text(reference[1], keys), scalar)

        return map_scalars(expanded, value)

    def _text(self, name: str, keys: tuple[str, ...]) -> str:
        value = self._value(name, keys)
        return str(value) if name in self.withheld else os.environ[name]

    def load_environment(self, env: Any, folder: Path, random_seed: int = 0) -> Loaded:
        """Build an environment with the values of its references. Its name is for show, and so stays as written."""
        expanded = self.expand(env)
        if isinstance(env, Mapping) and "name" in env:
            expanded = {**expanded, "name": env["name"]}
        loaded = load_environment(expanded, folder=folder, random_seed=random_seed)
        if digest_covers_kwargs(loaded) and isinstance(env, Mapping) and self._may_hold_secret(env.get("kwargs")):
            return replace(loaded, digest=_slow_to_guess(loaded.digest))
        return loaded

    def _may_hold_secret(self, kwargs: Any) -> bool:
        """Say whether the kwargs refer to a variable that may be a secret, as any may but a plain number."""
        found = []

        def note(keys: tuple[str, ...], scalar: Any) -> Any:
            if not isinstance(scalar, str):
                return scalar
            for name in REFERENCE.findall(scalar):
                is_withheld = name.startswith((TEXT_PREFIX, NUMBER_PREFIX))
                found.append(is_withheld or scalar != f"${{env:{name}}}" or isinstance(self._value(name, keys), str))
            return scalar

        map_scalars(note, {"kwargs": kwargs})
        return any(found)


@lru_cache(maxsize=128)
def _slow_to_guess(digest: str) -> str:
    """Hash a digest slowly. It is stored, and may depend on a password, against which billions could be tried."""
    return hashlib.scrypt(digest.encode(), salt=b"qsweep", dklen=8, **GUESSING_COST).hex()
