"""A policy to deploy. This package is copied into each MLflow model under another name, so its imports are relative."""

from .columns import Columns, column_names
from .masks import mask_size
from .networks import arrays_of, network_values
from .observations import action_values, normalised
from .policy import Policy, kind_of_policy
from .untrained import is_unchanged

__all__ = [
    "Columns",
    "Policy",
    "action_values",
    "arrays_of",
    "column_names",
    "is_unchanged",
    "kind_of_policy",
    "mask_size",
    "network_values",
    "normalised",
]
