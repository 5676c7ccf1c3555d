"""A searcher's suggestions, kept so that a sweep goes on with the same settings even if the searcher would not."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from sweeps.search.tune_searcher import Suggestion, SuggestionLog
from sweeps.storage.pack_store import PackStore

DECIDING_KEYS = ("method", "parameters", "seeds", "halving", "metric")  # beside the folder's protocol


class StoredSuggestions(SuggestionLog):
    def __init__(self, store: PackStore, written: Mapping[str, Any]) -> None:
        super().__init__()
        self.store = store
        self.key = hashlib.sha256(json.dumps([written[key] for key in DECIDING_KEYS]).encode()).hexdigest()[:16]
        self.rounds = store.folder.read_suggestions(self.key)

    def add(self, suggestions: list[Suggestion]) -> None:
        super().add(suggestions)
        self.store.folder.write_suggestions(self.key, self.rounds)
        self.store.changed(self.store.folder.suggestions(self.key))
