"""A hash of all that a simulator's results depend on, so that an edited one never reuses them."""

import hashlib
from typing import Any

from gpu_core.compiler.identity.description import Description
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.version import SIMULATOR_VERSION


def hashed(simulator: Simulator, *code: Any) -> str:
    observed = simulator.observations.layout, [each[1:] for each in simulator.observations.dimensions]
    options = simulator.kind, simulator.precision, observed, Description("").of(simulator.action_values)
    if simulator.has_masks and (simulator.mask_form.parts or simulator.mask_form.key):
        code = (*code, simulator.mask_form)
    return hashlib.sha256(repr((SIMULATOR_VERSION, code, options, simulator.has_masks)).encode()).hexdigest()[:16]
