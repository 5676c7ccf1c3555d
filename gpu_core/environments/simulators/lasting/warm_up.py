"""The copy that random play has taken through a budget. A process makes it once, and a worker makes its own."""

from typing import Any
from weakref import WeakKeyDictionary

from gpu_core.environments.simulators.lasting.compiled_player import CompiledPlayer
from gpu_core.environments.simulators.lasting.player import Kept, Player
from gpu_core.environments.simulators.lasting.python_player import PythonPlayer
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.errors import InputError

# For each simulator: its states after random play, by the steps of that play.
_kept: WeakKeyDictionary[Simulator, dict[int, Any]] = WeakKeyDictionary()


def player_of(simulator: Simulator) -> Player[Any]:
    return CompiledPlayer(simulator) if simulator.code else PythonPlayer(simulator)


def keep_warm(player: Player[Kept]) -> Kept:
    """Return the state that the player has wandered to, and remember it. The player must then be restarted."""
    steps = player.steps
    kept = player.keep()
    by_steps = _kept.setdefault(player.simulator, {})
    return by_steps.setdefault(steps, kept)


def warmed_up(simulator: Simulator, steps: int) -> Any:
    """Return the state after so many steps of random play, as the simulator's kind of player keeps it."""
    if steps not in _kept.get(simulator, {}):
        player = player_of(simulator)
        with player.running():
            player.restart()
            player.wander(steps)
            if player.has_failed:
                raise InputError(f"env {simulator.name} failed in the random play that leads to where it is scored.")
            keep_warm(player)
    return _kept[simulator][steps]
