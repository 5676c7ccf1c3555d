"""Settings and their ids."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpu_core.engine import mix
from gpu_core.parameters import Columns, count_settings, select
from gpu_core.validation import Array


def hash_text(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "big")


def _word_for(name: str, text: str) -> int:
    """Return the 64 bits that stand for a text in an id. A single hidden layer is the number that it is."""
    return int(np.float64(text).view(np.uint64)) if name == "hidden" and text.isdigit() else hash_text(text)


@dataclass(frozen=True)
class Settings:
    ids: Array  # uint64
    columns: Columns

    @classmethod
    def of(cls, columns: Columns) -> "Settings":
        """Give each setting its id. That hashes the values off their defaults, so a new parameter changes none."""
        total = np.zeros(count_settings(columns), np.uint64)
        for name, parameter in columns.declared.items():
            column = columns[name]
            has_default = parameter.default is not None or parameter.player
            given = column != parameter.default_in(columns) if has_default else parameter.used(columns)
            if column.dtype.kind == "U":
                names, codes = np.unique(column[given], return_inverse=True)
                if parameter.base_name == "algorithm":  # a user's is known by what it does, so an edit is a new setting
                    names = np.array([columns.declared.algorithms[text].digest or text for text in names])
                words = np.array([_word_for(name, text) for text in names], np.uint64)[codes]
            else:
                words = column[given].astype(np.float64).view(np.uint64)
            total[given] += mix(mix(words) ^ np.uint64(hash_text(name)))
        return cls(mix(total), columns)

    @classmethod
    def union(cls, parts: Sequence["Settings"]) -> "Settings":
        """Join the parts in order, with each setting once."""
        ids = np.concatenate([part.ids for part in parts])
        declared = parts[0].columns.declared
        columns = {name: np.concatenate([part.columns[name] for part in parts]) for name in declared}
        return cls(ids, Columns(columns, declared))[np.sort(np.unique(ids, return_index=True)[1])]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Array | slice) -> "Settings":
        return Settings(self.ids[rows], select(self.columns, rows))

    def names(self) -> list[str]:
        return self.ids.astype(">u8").tobytes().hex(" ", 8).split()

    def parameters(self, row: int) -> dict[str, float | str]:
        """Return the values that one setting uses."""
        columns = select(self.columns, slice(row, row + 1))
        used = [name for name in self.columns.shown() if columns.declared[name].used(columns)[0]]
        return {name: columns.declared[name].as_given(columns[name])[0].item() for name in used}
