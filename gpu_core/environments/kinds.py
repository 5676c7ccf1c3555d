"""The kinds of environment, and the one place that picks among their traits."""

from gpu_core.environments.games.game import Game
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.tables.table import Table
from gpu_core.environments.traits import Traits

Environment = Table | Simulator | Game


def traits_of(env: Environment) -> Traits:
    """Return what differs by kind. Each kind's is imported when first needed, so a sweep pays only for its own."""
    match env:
        case Table():
            from gpu_core.environments.tables.traits import table_traits

            return table_traits(env)
        case Simulator():
            from gpu_core.environments.simulators.traits import simulator_traits

            return simulator_traits(env)
        case Game():
            from gpu_core.environments.games.traits import game_traits

            return game_traits(env)
