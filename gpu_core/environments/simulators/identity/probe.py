"""A short run of seeded random play. It shows most changes to a simulator's libraries, whose code is not read."""

from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import at_random, play

PROBE_STEPS = 300


def probe(simulator: Simulator) -> list[str]:
    """Return each number that the simulator gives in that play. They are rounded, as machines round apart."""
    horizon = min(simulator.time_limit or PROBE_STEPS, PROBE_STEPS)
    numbers = []
    for episode in play(simulator, at_random(simulator.actions), horizon, PROBE_STEPS):
        numbers += [*episode.observations.ravel(), *episode.rewards]
    return [f"{number:.5g}" for number in numbers]
