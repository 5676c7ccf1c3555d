"""A policy to deploy. This package is copied into each MLflow model under another name, so its imports are relative."""

from .columns import Columns, column_names
from .masks import mask_size
from .observations import layers_of, normalised
from .policy import Policy

__all__ = ["Columns", "Policy", "column_names", "layers_of", "mask_size", "normalised"]
