"""The audit of a whole sweep, which its winners must pass before the folder names them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from analysis.redaction import KNOWN
from gpu_core.engine import Disagreement
from sweeps.environments.base import Agent, Environment
from sweeps.errors import AuditError

# For the whole sweep. The budget is in steps, so that the summary is the same each time: about a second's worth.
# The clock is only a guard against a very slow class.
STEPS = 8_000
MOST_SECONDS = 5


class Visit(NamedTuple):
    """Some winners' agents, and one environment that they were trained, scored or tested in."""

    key: str  # of the audit, in the summary
    environment: Environment
    agents: Sequence[Agent]


def _visits(environment: Environment, agents: Sequence[Agent]) -> list[Visit]:
    visits = [Visit("audit", environment, agents)]
    trained_in = environment.loaded.trained_in
    if trained_in:
        places: dict[Any, list[Agent]] = {}
        for agent in agents:
            places.setdefault(trained_in.for_setting(agent.parameters), []).append(agent)
        visits += [Visit("training_audit", replace(environment, loaded=env), own) for env, own in places.items()]
    if environment.held_out:
        visits.append(Visit("test_audit", environment.held_out, agents))
    return visits


def _joined(first: dict[str, Any] | None, second: dict[str, Any] | None) -> dict[str, Any] | None:
    """Join the audits of the environments that several winners trained in."""
    if not (first and second):
        return first or second
    joined = {key: first[key] + second[key] for key in first}
    return joined | {"unreached_lines": sorted(set(joined["unreached_lines"]))}


def audit(environments: Sequence[Environment], agents: Sequence[Sequence[Agent]]) -> list[dict[str, Any]]:
    """Return each environment's audits, by their keys in the summary, or raise AuditError.

    `agents` has the winners' in each.
    """
    planned = [_visits(environment, own) for environment, own in zip(environments, agents, strict=True)]
    total = sum(len(visit.agents) for visits in planned for visit in visits if visit.environment.has_class_to_compare)
    audits = []
    for visits in planned:
        found: dict[str, Any] = {}
        for key, environment, own in visits:
            share = len(own) / max(total, 1)
            try:
                found[key] = _joined(found.get(key), environment.audit(own, round(share * STEPS), share * MOST_SECONDS))
            except Disagreement as error:
                cause = KNOWN.hide(str(error))  # it goes to MLflow too
                where = {"training_audit": " where agents trained", "test_audit": " in test_env"}.get(key, "")
                raise AuditError(f"the audit failed{where}, so there is no winner: {cause}") from error.__cause__
        audits.append(found)
    return audits
