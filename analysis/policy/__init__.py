"""A policy to deploy. This package is copied into each MLflow model under another name, so its imports are relative."""

from .columns import Columns, column_names
from .masks import mask_size
from .observations import layers_of, normalised
from .policy import Policy, kind_of_policy
from .untrained import is_unchanged

__all__ = [
    "Columns",
    "Policy",
    "column_names",
    "is_unchanged",
    "kind_of_policy",
    "layers_of",
    "mask_size",
    "normalised",
]
