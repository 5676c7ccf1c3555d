"""A simulator's real class in the scored state, for stepped agents, baselines and the random policy."""

from dataclasses import replace
from functools import lru_cache, partial

from gpu_core.environments.simulators.compiled import with_enough_room
from gpu_core.environments.simulators.lasting.python_player import PythonPlayer
from gpu_core.environments.simulators.lasting.scored_code import warm_state
from gpu_core.environments.simulators.lasting.scored_state import ScoredState
from gpu_core.environments.simulators.lasting.warm_up import warmed_up
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import Stepper


def _in_compiled_state(simulator: Simulator, steps: int) -> Simulator:
    """Return a simulator whose fresh copies are given the state of the compiled code after a warm-up.

    Python would take too long over the warm-up itself, and would meet other luck.
    """
    assert simulator.check
    memory = warm_state(simulator, steps)
    player = PythonPlayer(simulator)
    with player.running():
        env = simulator.prototype.fresh(0)
        twin = simulator.check.methods.twin(env)
        player.take_over(Stepper(simulator, 0, env))
        player.trace([0], horizon=1)  # which makes the attributes that the constructor does not
        twin.restore(memory)
        return player.pickled()


@lru_cache(16)
def scored_class(simulator: Simulator, scored: ScoredState) -> Simulator:
    """Return a simulator for a `Stepper`, whose fresh copies play the episodes of one scoring."""
    if scored.warm_up_steps and simulator.code:
        simulator = with_enough_room(simulator, partial(_in_compiled_state, steps=scored.warm_up_steps))
    elif scored.warm_up_steps:
        simulator = warmed_up(simulator, scored.warm_up_steps)
    return replace(simulator, spread=scored.spread) if scored.spread else simulator
