"""What a summary says of its conditions: the kwargs whose values make each environment a problem of its own."""

import json
from collections.abc import Mapping
from typing import Any


def condition_names(summary: Mapping[str, Any]) -> list[str]:
    """Name the kwargs that the conditions set. There are none in a sweep without conditions."""
    return list(summary["environments"][0].get("conditions", ()))


def condition_value(value: Any) -> str:
    """Write a value as a sweep file has it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def condition_words(condition: Mapping[str, Any]) -> str:
    """Write a condition as in lead_time=2 penalty=4. A null is left out, since it stands for the class's default."""
    return " ".join(f"{name}={condition_value(value)}" for name, value in condition.items() if value is not None)


def without_conditions(summary: Mapping[str, Any], label: Mapping[str, Any]) -> dict[str, Any]:
    """Return a group's label without its condition's values, which its `env` names already."""
    names = condition_names(summary)
    return {name: value for name, value in label.items() if name not in names}


def listed_environment(summary: Mapping[str, Any], index: int) -> int:
    """Return the place under the sweep's `env` of the entry that an environment was made from."""
    written = summary["sweep"]["env"]
    listed = len(written) if isinstance(written, list) else 1
    return index // (len(summary["environments"]) // listed)


def written_environment(summary: Mapping[str, Any], index: int) -> Any:
    """Return an environment as it would be written under `env`, with its condition among its kwargs."""
    written = summary["sweep"]["env"]
    if isinstance(written, list):
        written = written[listed_environment(summary, index)]
    kwargs = summary["environments"][index].get("kwargs_of_condition")
    if not kwargs:
        return written
    if isinstance(written, str):
        written = {"id": written}
    return {**written, "kwargs": {**(written.get("kwargs") or {}), **kwargs}}
