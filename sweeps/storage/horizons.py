"""How a folder records a horizon that grew, so that the sweep which began with the default still finds the folder."""

from dataclasses import asdict
from typing import Any

from analysis.format import Folder
from sweeps.environments import Environment
from sweeps.spec.plan import Plan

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


def _stored_horizons(folder: Folder) -> list[int]:
    if not folder.protocol.exists():
        return []
    return [environment["eval_horizon"] for environment in folder.read_protocol()["environments"]]


def recorded_horizons(folder: Folder, plan: Plan) -> dict[int, int]:
    """Return the folder's horizons that are longer than the plan's own, by an environment's index."""
    return {
        index: horizon
        for index, horizon in enumerate(_stored_horizons(folder))
        if horizon > plan.environments[index].protocol.eval_horizon
    }


def has_other_horizons(folder: Folder, plan: Plan) -> bool:
    """Whether the agents of the folder, which the plan has claimed, were scored over other horizons than its own."""
    return _stored_horizons(folder) != [environment.protocol.eval_horizon for environment in plan.environments]
