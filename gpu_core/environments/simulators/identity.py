"""A hash of all that a simulator's results depend on, so that an edited one never reuses them."""

import hashlib
from typing import Any

from gpu_core.compiler.identity import Description
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.version import SIMULATOR_VERSION

IGNORED_ATTRIBUTES = ("_np_random_seed",)
UNREAD = ("__init__", "render", "close")  # what they leave behind is in the attributes


def hashed(simulator: Simulator, *code: Any) -> str:
    observed = simulator.observations.layout, [each[1:] for each in simulator.observations.dimensions]
    options = simulator.kind, simulator.precision, observed, Description("").of(simulator.action_values)
    return hashlib.sha256(repr((SIMULATOR_VERSION, code, options, simulator.has_masks)).encode()).hexdigest()[:16]


def of_compiled(env: Any) -> Any:
    """Its syntax trees, helpers and constants, and those of its attributes that any code could read."""
    description = Description(type(env).__module__.partition(".")[0], UNREAD)
    described = [description.of(type(env))]
    description.seen[id(env)] = -1, env
    attributes = {name: value for name, value in sorted(vars(env).items()) if name not in ("spec", *IGNORED_ATTRIBUTES)}
    return described, [(name, description.of(value)) for name, value in attributes.items()], description.of_modules()
