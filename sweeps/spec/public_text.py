"""A sweep file's text without its secrets, with its layout and its comments."""

import json
import re
from collections.abc import Mapping
from typing import Any

import yaml

from analysis.redaction import Secrets, map_scalars, mentions_secret, withhold
from gpu_core import InputError
from sweeps.spec.yaml_text import parse, scalars_in

ANCHOR_OR_ALIAS = re.compile(r"""&[\w-]+ +(?=["'\w$[{])|(?<=\s)\*[\w-]+""")
SAID_IN_WORDS = re.compile(r"(?i)\b((?:password|token|secret|key) (?:is|was) +)(?=\S*\d)\S{6,}")


def _scalars_of(value: Any) -> list[Any]:
    found = []

    def note(keys: tuple[str, ...], scalar: Any) -> Any:
        found.append(scalar)
        return scalar

    map_scalars(note, value)
    return found


def _spelt(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def public_text(text: str, typed: Any, public: Any, withheld: Mapping[str, Any]) -> str | None:
    """Returns the text rewritten so that it reads as `public` where it read as `typed`; None where that fails."""
    if not withheld and not mentions_secret(text) and not SAID_IN_WORDS.search(text):
        return text
    secrets = Secrets()
    for value in withheld.values():
        secrets.add(str(value))
    before, after = _scalars_of(typed), _scalars_of(public)
    if len(before) != len(after):  # a list of secret numbers has become one of texts
        return None
    changes = {old: new for old, new in zip(before, after, strict=True) if old != new}

    try:
        scalars = list(scalars_in(text))
    except (yaml.YAMLError, InputError):  # it is read only once `parse` has mended its tabs or its spaces
        return None
    pieces = []
    position = 0
    for start, stop, value, is_key in scalars:
        pieces.append(_without_secrets_in_comments(text[position:start], secrets))
        source = text[start:stop]
        position = stop
        if value in changes and not (is_key and value in withheld.values()):
            ending = "\n" if source.endswith("\n") else ""  # a block takes in its line's end
            source = _spelt(changes[value]) + ending
        pieces.append(source)
    rewritten = "".join([*pieces, _without_secrets_in_comments(text[position:], secrets)])
    try:
        if parse(rewritten, "the sweep")[0] != public:
            return None
    except InputError:
        return None
    # A secret may be in the text alone, as is a merged value that is overridden, or one that is read as an anchor.
    values_only = ANCHOR_OR_ALIAS.sub("", rewritten)
    return rewritten if Secrets().hide(values_only) == values_only else None


def _without_secrets_in_comments(gap: str, secrets: Secrets) -> str:
    """Hide the secrets in comments, which often hold a line that was in use before, with an older secret."""
    return re.sub(r"#.*", lambda comment: SAID_IN_WORDS.sub(r"\1***", secrets.hide(comment[0])), gap)


def public_file(text: str) -> str:
    """Return a results folder's sweep file, which may be the user's own, without secrets. Raises InputError."""
    typed = parse(text, "the sweep")[0]
    public, withheld = withhold(typed)
    return public_text(text, typed, public, withheld) or yaml.safe_dump(public, sort_keys=False)
