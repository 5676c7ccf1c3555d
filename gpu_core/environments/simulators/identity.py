"""A hash of all that a simulator's results depend on, so that an edited one never reuses them."""

import ast
import hashlib
from pathlib import Path
from typing import Any

from gpu_core.compiler.identity import Description, syntax
from gpu_core.environments.adapter import layers_of
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import at_random, play
from gpu_core.version import SIMULATOR_VERSION

PROBE_STEPS = 300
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


def of_stepped(simulator: Simulator, env: Any, kwargs: dict[str, Any] | None) -> Any:
    """The user's modules and classes, and the arguments; or where those are None, its attributes."""
    description = Description("")
    files = [Path(module.__file__) for _, module in sorted(simulator.prototype.modules.items()) if module.__file__]
    modules = [syntax(ast.parse(file.read_bytes())) for file in files]
    layers = layers_of(env)
    made_from = description.of(layers if kwargs is None else [sorted(kwargs.items()), *map(type, layers)])
    return modules, made_from, description.of_modules()


def probe(simulator: Simulator) -> list[str]:
    """Seeded random play, which shows most changes to data files and libraries. Rounded, as machines round apart."""
    episodes = play(
        simulator, at_random(simulator.actions), min(simulator.time_limit or PROBE_STEPS, PROBE_STEPS), PROBE_STEPS
    )
    return [f"{value:.5g}" for each in episodes for value in (*each.observations.ravel(), *each.rewards)]
