"""The audit of a whole sweep, which its winners must pass before the folder names them."""

from collections.abc import Sequence
from typing import Any

from analysis.redaction import KNOWN
from gpu_core.engine import Disagreement
from sweeps.environments.base import Agent, Environment
from sweeps.errors import AuditError

# For the whole sweep. The budget is in steps, so that the summary is the same each time: about a second's worth.
# The clock is only a guard against a very slow class.
STEPS = 8_000
MOST_SECONDS = 5


def audit(environments: Sequence[Environment], agents: Sequence[Sequence[Agent]]) -> list[dict[str, Any] | None]:
    """Return each environment's `audit`, for the summary, or raise AuditError. `agents` has the winners' in each."""
    pairs = list(zip(environments, agents, strict=True))
    total = sum(len(own) for environment, own in pairs if environment.has_class_to_compare)
    audits = []
    for environment, own in pairs:
        share = len(own) / max(total, 1)
        try:
            audits.append(environment.audit(own, round(share * STEPS), share * MOST_SECONDS))
        except Disagreement as error:
            cause = KNOWN.hide(str(error))  # it goes to MLflow too
            raise AuditError(f"the audit failed, so there is no winner: {cause}") from error.__cause__
    return audits
