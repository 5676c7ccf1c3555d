"""Keeping each value of the tag `sweep` to one sweep, so that a filter on it never mixes two."""

import re
from collections.abc import Iterator
from typing import Any

from analysis.mlflow_store import GROUP_TAG, PARENT_TAG, SETTING_TAG
from sweeps.tracking.client import NAME_TAG, SWEEP_TAG


def search_all(client: Any, experiment: str, condition: str) -> Iterator[Any]:
    """Yields the runs of every page, newest first."""
    token = None
    while True:
        page = client.search_runs([experiment], condition, page_token=token)
        yield from page
        token = page.token
        if not token:
            return


def _tagged(client: Any, experiment: str, name: str) -> list[Any]:
    # MLflow's filters cannot escape a quote, so each doubtful character becomes LIKE's wildcard.
    pattern = re.sub(r"[^A-Za-z0-9-]", "_", name)
    runs = search_all(client, experiment, f"tags.`{NAME_TAG}` LIKE '{pattern}'")
    return [run for run in runs if run.data.tags[NAME_TAG] == name]


def _parent_of(run: Any) -> str | None:
    """Returns the id of its sweep's parent run. A run of the user's own has none."""
    tags = run.data.tags
    if SWEEP_TAG in tags:
        return run.info.run_id
    return tags.get(PARENT_TAG) if SETTING_TAG in tags or GROUP_TAG in tags else None


def _earlier_name(name: str, parent: str) -> str:
    return f"{name}-{parent[:8]}"


def take_name(client: Any, experiment: str, name: str, parent: str) -> None:
    """Gives the name to this parent's runs alone. Any other sweep that has it gets its own id added."""
    for run in _tagged(client, experiment, name):
        other = _parent_of(run)
        if other not in (None, parent):
            client.set_tag(run.info.run_id, NAME_TAG, _earlier_name(name, str(other)), synchronous=True)
    for run in _tagged(client, experiment, _earlier_name(name, parent)):
        if _parent_of(run) == parent:
            client.set_tag(run.info.run_id, NAME_TAG, name, synchronous=True)
