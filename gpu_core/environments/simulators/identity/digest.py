"""A hash of all that a simulator's results depend on, so that an edited one never reuses them."""

import hashlib

from gpu_core.compiler.identity.description import Description
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.version import SIMULATOR_VERSION

DIGITS = 16


def digest_of(simulator: Simulator, *behaviour: object) -> str:
    """Return the digest of a simulator. `behaviour` is whatever stands for its `reset` and `step`.

    It hashes a repr, so any change to the order or the nesting here makes every user's folder train again.
    """
    if simulator.seeds_once:
        behaviour += ("seeded once",)
    if simulator.info:
        behaviour += (simulator.info,)
    # Where a mask is simply one flag for each action, the actions say all that its form would.
    if simulator.has_masks and (simulator.mask_form.parts or simulator.mask_form.key):
        behaviour += (simulator.mask_form,)
    unnamed_dimensions = [dimension[1:] for dimension in simulator.observations.dimensions]
    observed = simulator.observations.layout, unnamed_dimensions
    actions = Description("").of(simulator.action_values)
    options = simulator.kind, simulator.precision, observed, actions
    described = SIMULATOR_VERSION, behaviour, options, simulator.has_masks
    return hashlib.sha256(repr(described).encode()).hexdigest()[:DIGITS]
