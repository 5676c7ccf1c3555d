"""A small table that stands in for a simulator, in the check of a user's learner."""

from collections import defaultdict

from gpu_core.environments.simulators.encoding import Encoding, coordinates, state_number
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import at_random, play
from gpu_core.environments.tables.building import LIMITS
from gpu_core.environments.tables.parts.stand_ins import Seen, table_of
from gpu_core.environments.tables.table import Table

STEPS = 200  # of random play
LONGEST_EPISODE = 100
MOST_TILED_STATES = 4096


def table_for_simulator(simulator: Simulator, encoding: Encoding) -> Table:
    """Return the steps of some random play, between the states that the encoding sees."""
    # With tiles a state's number is no row, and can be vast.
    states = min(encoding.states, LIMITS["states"] if encoding.tilings == 1 else MOST_TILED_STATES)
    horizon = min(simulator.time_limit or LONGEST_EPISODE, LONGEST_EPISODE)
    seen: Seen = defaultdict(lambda: defaultdict(list))
    starts = []
    for episode in play(simulator, at_random(simulator.actions), horizon, STEPS):
        path = [state_number(encoding, coordinates(encoding, row)) % states for row in episode.observations.tolist()]
        starts.append(path[0])
        for step, (action, reward) in enumerate(zip(episode.actions.tolist(), episode.rewards.tolist(), strict=True)):
            is_last = step + 1 == len(path)
            # An episode that was cut short goes round again.
            next_state = path[0] if is_last else path[step + 1]
            seen[path[step]][action].append((next_state, reward, is_last and episode.has_ended))
    return table_of(simulator.name, seen, starts, states, simulator.actions, simulator.time_limit)
