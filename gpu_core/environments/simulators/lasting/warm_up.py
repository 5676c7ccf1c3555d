"""The copy that random play has taken through a budget. A process makes it once, and a worker makes its own."""

from typing import Any
from weakref import WeakKeyDictionary

from gpu_core.environments.simulators.lasting.compiled_player import CompiledPlayer
from gpu_core.environments.simulators.lasting.player import Player
from gpu_core.environments.simulators.lasting.python_player import PythonPlayer
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.errors import InputError

_kept: WeakKeyDictionary[Simulator, dict[int, Any]] = WeakKeyDictionary()


def player_of(simulator: Simulator) -> Player:
    return CompiledPlayer(simulator) if simulator.code else PythonPlayer(simulator)


def keep_warm(player: Player) -> Any:
    """Returns the state that the player has wandered to, and remembers it. The player must then be restarted."""
    steps = player.steps
    kept = player.keep()
    return _kept.setdefault(player.simulator, {}).setdefault(steps, kept)


def warmed_up(simulator: Simulator, steps: int) -> Any:
    """Returns the state after so many steps of random play, as the simulator's kind of player keeps it."""
    if steps not in _kept.get(simulator, {}):
        player = player_of(simulator)
        with player.running():
            player.restart()
            player.wander(steps)
            if player.has_failed:
                raise InputError(f"env {simulator.name} failed in the random play that leads to where it is scored.")
            keep_warm(player)
    return _kept[simulator][steps]
