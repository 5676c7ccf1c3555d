"""How a folder records a horizon that grew, so that the sweep which began with the default still finds the folder."""

from dataclasses import asdict
from typing import Any

from sweeps.environments import Environment

DEFAULT_KEY = "default_protocol"


def scoring_record(environment: Environment) -> dict[str, Any]:
    """Return its protocol, for the folder's; and where its horizon may grow, the protocol that it began with."""
    record = asdict(environment.protocol)
    if environment.may_lengthen:
        record[DEFAULT_KEY] = asdict(environment.default_protocol or environment.protocol)
    return record


def comparable(stored: dict[str, Any], wanted: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return two environments' records as they compare. A sweep that gives no horizon takes the folder's."""
    if DEFAULT_KEY not in wanted:
        return stored, wanted
    return _as_it_began(stored), _as_it_began(wanted)


def _as_it_began(record: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key != DEFAULT_KEY} | record.get(DEFAULT_KEY, {})
