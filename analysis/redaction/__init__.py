"""Keeping secrets out of all that is stored or shown.

A sweep holds none once it has been read: `withhold` puts `${env:NAME}` in the place of each, and the values come back
only to build an environment. What the user's code or a library then says of them is caught by `hiding_secrets`.
"""

from analysis.redaction.known import KNOWN, Secrets, hide_from
from analysis.redaction.older_folders import Leftovers
from analysis.redaction.output import hiding_secrets
from analysis.redaction.patterns import REFERENCE, is_secret, mentions_secret, with_password_escaped, without_password
from analysis.redaction.withholding import (
    NUMBER_PREFIX,
    TEXT_PREFIX,
    map_scalars,
    references_in,
    with_messages_hidden,
    withhold,
)

__all__ = [
    "KNOWN",
    "NUMBER_PREFIX",
    "REFERENCE",
    "TEXT_PREFIX",
    "Leftovers",
    "Secrets",
    "hide_from",
    "hiding_secrets",
    "is_secret",
    "map_scalars",
    "mentions_secret",
    "references_in",
    "with_messages_hidden",
    "with_password_escaped",
    "withhold",
    "without_password",
]
