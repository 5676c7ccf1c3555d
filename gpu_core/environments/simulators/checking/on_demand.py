"""The audit, for callers that must be importable without the simulators' compiler, as a sweep of tables is."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import Policy

if TYPE_CHECKING:
    from gpu_core.environments.simulators.checking.auditing import SimulatorAudit


def audit_simulator(
    simulator: Simulator, policies: Sequence[Policy], steps: int, horizon: int, seconds: float = math.inf
) -> "SimulatorAudit | None":
    """Import `auditing.audit_simulator`, and call it."""
    from gpu_core.environments.simulators.checking import auditing

    return auditing.audit_simulator(simulator, policies, steps, horizon, seconds)
